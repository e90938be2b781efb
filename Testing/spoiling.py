"""Scans and skulls spoiled in known ways, and how far a result then lies from the unspoiled one's.

Places are in the head's own frame: right, forward and up. Each kind draws its strength from `random`.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from FaceReconstructionLib import Surface, Volume
from FaceReconstructionLib.geometry.cloud import search_tree
from FaceReconstructionLib.geometry.meshing.raster import voxelise
from FaceReconstructionLib.geometry.procrustes import procrustes
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import dot, length, unit
from FaceReconstructionLib.geometry.volume import bounding_box
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.models.head.growth import with_open_jaw
from FaceReconstructionLib.models.head.regions import JAW_HINGE

MIDDLE = np.array([0.0, 20, 30])
SITES = np.array([[0, 115, 15], [35, 90, 32], [0, 100, -50], [50, 60, -35], [65, 0, 80], [0, 90, 90.0]])


def _bump(points, centre, radius):
    return np.exp(-0.5 * np.square(length(points - centre) / radius))


def _taper(points, axis, share):
    """Wider by this share 100 mm along the axis, and narrower the other way."""
    along = ((points - MIDDLE) @ axis)[..., None]
    return share * along / 100 * (points - MIDDLE - along * axis)


class _Spoiler:
    def __init__(self, prior, fit, random):
        self.prior, self.fit, self.random = prior, fit, random

    def _between(self, low, high):
        return self.random.uniform(low, high)

    def _sign(self):
        return self.random.choice([-1, 1])

    def _site(self):
        return self.random.choice(SITES) * [self._sign(), 1, 1]

    def _direction(self):
        return unit(self.random.standard_normal(3))

    def _squash(self):
        axis = np.eye(3)[self.random.integers(3)]
        return np.eye(3) + self.random.choice([-1, -1, 1]) * self._between(0.15, 0.3) * np.outer(axis, axis)


class SpoiledScan(_Spoiler):
    """Each public method gives a volume."""

    TUNED_ON = (
        *("squashed", "masked", "cut_short", "second_head", "void", "moved_between_slabs", "lump"),
        *("tilt_ignored", "bent_by_gradients", "slices_lost", "ghosts", "hand", "noise", "coil_off"),
    )
    UNSEEN = ("nodded", "slices_repeated", "slices_reversed", "susceptibility", "smeared", "tapered")
    DISTORTING = (
        *("squashed", "moved_between_slabs", "tilt_ignored", "bent_by_gradients", "slices_lost"),
        *("nodded", "slices_repeated", "tapered"),
    )

    def __init__(self, prior, fit, volume, is_ct, random):
        super().__init__(prior, fit, random)
        near = length(volume.positions() - fit.pose(MIDDLE)) < 190
        volume = volume.cropped(bounding_box(near))
        self.volume = volume.holding(volume.voxels.astype(np.float32))
        self.at = fit.pose.inverse()(volume.positions()).astype(np.float32)
        self.inside = voxelise(prior.anatomy.skin_surface(fit.vertices), volume)
        self.air = -1000.0 if is_ct else 0.0
        self.tissue = float(np.median(self.volume.voxels[self.inside]))

    def _blend(self, share, value):
        return self.volume.holding(((1 - share) * self.volume.voxels + share * value).astype(np.float32))

    def _warped(self, shift):
        indices = self.volume.to_index(self.fit.pose(self.at - shift))
        moved = ndimage.map_coordinates(
            self.volume.voxels, np.moveaxis(indices, -1, 0), order=1, mode="nearest"
        )
        return self.volume.holding(moved)

    def _with_header(self, matrix):
        affine, centre = np.eye(4), self.fit.pose(MIDDLE)
        affine[:3, :3], affine[:3, 3] = matrix, centre - matrix @ centre
        return Volume(self.volume.voxels, affine @ self.volume.affine)

    def squashed(self):
        return self._with_header(self._squash())

    def masked(self):
        """A layer lies on the face, and is about as bright as tissue."""
        spacing = self.volume.spacing
        height = ndimage.distance_transform_edt(~self.inside, spacing) - spacing.min() / 2
        share = np.clip((self._between(3.5, 7) - height) / spacing.min() + 0.5, 0, 1)
        share *= (self.at[..., 1] > 45) & (self.at[..., 2] > -80) & ~ndimage.binary_erosion(self.inside)
        layer = self.air + self._between(0.8, 1.1) * (self.tissue - self.air) * share
        return self.volume.holding(np.maximum(self.volume.voxels, layer).astype(np.float32))

    def cut_short(self):
        return self._blend(self.at[..., 2] < self._between(-30, 40), self.air)

    def second_head(self):
        axis = np.abs(self.volume.affine[0, :3]).argmax()
        own = self.volume.cropped(bounding_box(self.inside, 4))
        return own.holding(np.concatenate([own.voxels, np.flip(own.voxels, axis)], axis))

    def void(self):
        return self._blend(np.clip(2 * _bump(self.at, self._site(), self._between(14, 26)), 0, 1), self.air)

    def moved_between_slabs(self):
        shift = unit(self._direction() * [1, 1, 0]) * self._between(6, 16)
        return self._warped((self.at[..., 2:] < self._between(-10, 50)) * shift)

    def lump(self):
        site = self._site()
        return self._warped(_bump(self.at, site, 22)[..., None] * unit(site - MIDDLE) * self._between(8, 18))

    def tilt_ignored(self):
        shear = np.eye(3)
        shear[1, 2] = self._sign() * np.tan(np.radians(self._between(10, 25)))
        return self._with_header(shear)

    def bent_by_gradients(self):
        offsets = (self.at - MIDDLE) / 100
        along, towards = self._direction(), self._direction()
        return self._warped(self._between(8, 22) * np.square(offsets @ along)[..., None] * towards)

    def slices_lost(self):
        """A run of slices is missing, and the rest were stacked as if it were not."""
        axis = np.abs(self.volume.affine[self.random.integers(3), :3]).argmax()
        first = round(self.volume.to_index(self.fit.pose(MIDDLE + self._between(-35, 35)))[axis])
        count = round(self._between(12, 30) / self.volume.spacing[axis])
        return self.volume.holding(np.delete(self.volume.voxels, slice(first, first + count), axis))

    def ghosts(self):
        axis, signal = np.abs(self.volume.affine[1, :3]).argmax(), self.volume.voxels - self.air
        steps = self._sign() * round(self._between(8, 25) / self.volume.spacing[axis])
        return self._blend(self._between(0.25, 0.5), np.roll(signal, steps, axis) + self.air)

    def hand(self):
        """A slab of flesh, as large as a hand, rests on the head."""
        site = self._site()
        near = np.clip(4 * (_bump(self.at, site, self._between(30, 45)) - 0.5), 0, 1)
        height = ndimage.distance_transform_edt(~self.inside, self.volume.spacing)
        return self._blend(near * (height > 0) * (height < self._between(10, 22)), self.tissue)

    def noise(self):
        sd = self._between(0.1, 0.45) * (self.tissue - self.air)
        real, imaginary = self.random.normal(0, sd, (2, *self.inside.shape))
        voxels = self.volume.voxels
        noisy = voxels + 0.4 * real if self.air else np.hypot(voxels + real, imaginary)
        return self.volume.holding(noisy.astype(np.float32))

    def coil_off(self):
        """The signal dies away towards one side."""
        beyond = (self.at - MIDDLE) @ self._direction() - self._between(10, 50)
        return self._blend(np.clip(beyond / 50, 0, self._between(0.8, 1)), self.air)

    def nodded(self):
        """The head turned while the scan went from its top to its jaws."""
        turn = Rotation.from_rotvec(self._direction() * np.radians(self._between(6, 18))).as_matrix()
        later = self.at[..., 2:] < self._between(0, 60)
        return self._warped(later * ((self.at - MIDDLE) @ (turn - np.eye(3))))

    def _run_of_slices(self, least, most):
        axis = np.abs(self.volume.affine[self.random.integers(3), :3]).argmax()
        first = round(self.volume.to_index(self.fit.pose(MIDDLE + self._between(-35, 35)))[axis])
        order = np.arange(self.volume.voxels.shape[axis])
        return axis, np.split(
            order, [first, first + round(self._between(least, most) / self.volume.spacing[axis])]
        )

    def slices_repeated(self):
        axis, (before, run, after) = self._run_of_slices(12, 30)
        return self.volume.holding(self.volume.voxels.take(np.r_[before, run, run, after], axis))

    def slices_reversed(self):
        axis, (before, run, after) = self._run_of_slices(30, 70)
        return self.volume.holding(self.volume.voxels.take(np.r_[before, run[::-1], after], axis))

    def susceptibility(self):
        """Near air or metal, the image is displaced along the phase axis."""
        along = self._sign() * np.eye(3)[self.random.integers(3)] * self._between(8, 20)
        return self._warped(_bump(self.at, self._site(), 28)[..., None] * along)

    def smeared(self):
        """The head drifted during the scan."""
        drift = self._direction() * self._between(8, 24)
        steps = [self._warped(share * drift).voxels for share in np.linspace(0, 1, 5)]
        return self.volume.holding(np.mean(steps, axis=0))

    def tapered(self):
        return self._warped(_taper(self.at, self._direction(), self._between(0.1, 0.25)))


class SpoiledSkull(_Spoiler):
    """Each public method gives a mesh."""

    TUNED_ON = (
        *("squashed", "toothless", "gaping", "second_skull", "lump", "broken_off", "sheared", "twisted"),
        *("misjoined", "crushed", "jaw_displaced", "encrusted", "weathered"),
    )
    UNSEEN = ("tapered", "flattened", "split", "wrong_jaw", "doubled", "warped")
    DISTORTING = ("squashed", "sheared", "twisted", "misjoined", "tapered", "split", "warped")

    def __init__(self, prior, fit, bone, random):
        super().__init__(prior, fit, random)
        self.bone = _kept(bone, length(bone.vertices - fit.pose(MIDDLE)) < 160)
        self.at = fit.pose.inverse()(self.bone.vertices)

    def _at(self, points):
        return self.bone.moved_to(self.fit.pose(points))

    def _on_mandible(self):
        skull = self.prior.anatomy.skull
        gaps, nearest = search_tree(self.fit.shape[skull]).query(self.at)
        return (self.prior.anatomy.parts[skull][nearest] == Part.MANDIBLE) & (gaps < 8)

    def _in_pieces(self, moving, points):
        """Triangles that would span the break are lost."""
        whole = np.ptp(moving[self.bone.triangles].astype(int), axis=1) == 0
        moved = self._at(np.where(moving[:, None], points, self.at))
        return Surface(moved.vertices, moved.triangles[whole]).compacted()

    def squashed(self):
        return self._at(MIDDLE + (self.at - MIDDLE) @ self._squash())

    def toothless(self):
        marks = self.prior.anatomy.landmarks(self.fit.shape)
        low, high = marks["skull_pogonion"][2] + 21, marks["skull_prosthion"][2] + 1
        side, forward, up = self.at.T
        return _kept(self.bone, ~((up > low) & (up < high) & (forward > 56) & (np.abs(side) < 37)))

    def gaping(self):
        opened = with_open_jaw(
            self.at, np.full(len(self.at), Part.MANDIBLE), np.radians(self._between(10, 28))
        )
        return self._in_pieces(self._on_mandible(), opened)

    def second_skull(self):
        turned = Rotation.from_rotvec(self._direction() * self._between(0, 3)).apply(self.at - MIDDLE)
        return joined(self.bone, self._at(turned + MIDDLE + self._direction() * self._between(240, 400)))

    def lump(self):
        site = self._site()
        return self._at(
            self.at + _bump(self.at, site, 22)[:, None] * unit(site - MIDDLE) * self._between(8, 18)
        )

    def broken_off(self):
        return _kept(self.bone, length(self.at - self._site()) > self._between(30, 70))

    def sheared(self):
        along = self._direction()
        towards = unit(np.cross(along, self._direction()))
        return self._at(self.at + self._between(0.18, 0.4) * np.outer((self.at - MIDDLE) @ along, towards))

    def twisted(self):
        axis = np.eye(3)[self.random.integers(3)]
        angles = np.radians(self._between(10, 28)) * ((self.at - MIDDLE) @ axis) / 100
        return self._at(MIDDLE + Rotation.from_rotvec(np.outer(angles, axis)).apply(self.at - MIDDLE))

    def misjoined(self):
        """The face was glued back in the wrong place."""
        turn = Rotation.from_rotvec(self._direction() * np.radians(self._between(4, 14)))
        moved = MIDDLE + turn.apply(self.at - MIDDLE) + self._direction() * self._between(4, 10)
        return self._in_pieces((self.at[:, 1] - 0.6 * self.at[:, 2] > 45) | self._on_mandible(), moved)

    def crushed(self):
        site = self._site()
        return self._at(
            self.at - _bump(self.at, site, 30)[:, None] * unit(site - MIDDLE) * self._between(8, 20)
        )

    def jaw_displaced(self):
        shift = unit(self._direction() * [1, 1, 0]) * self._between(6, 18) + [0, 0, -2]
        return self._in_pieces(self._on_mandible(), self.at + shift)

    def encrusted(self):
        normals = self.bone.normals @ self.fit.pose.rotation * np.sign(self.bone.enclosed_volume)
        return self._at(
            self.at
            + np.clip(2 * _bump(self.at, self._site(), 35), 0, 1)[:, None] * normals * self._between(3, 7)
        )

    def weathered(self):
        holes = self.at[self.random.choice(len(self.at), self.random.integers(20, 70))]
        return _kept(self.bone, np.min([length(self.at - hole) for hole in holes], axis=0) > 17)

    def tapered(self):
        return self._at(self.at + _taper(self.at, self._direction(), self._between(0.1, 0.25)))

    def flattened(self):
        """One side has given way under the soil."""
        axis = self._direction()
        beyond = np.maximum((self.at - MIDDLE) @ axis - self._between(10, 40), 0)
        return self._at(self.at - self._between(0.25, 0.5) * np.outer(beyond, axis))

    def split(self):
        """Two halves, set together with an offset."""
        half = (self.at - MIDDLE) @ self._direction() > self._between(-20, 20)
        return self._in_pieces(half, self.at + self._direction() * self._between(8, 18))

    def wrong_jaw(self):
        """A mandible of another size than the cranium's own."""
        scale = 1 + self._sign() * self._between(0.1, 0.22)
        return self._in_pieces(self._on_mandible(), JAW_HINGE + scale * (self.at - JAW_HINGE))

    def doubled(self):
        """Two passes of a scanner, merged out of register."""
        return joined(self.bone, self._at(self.at + self._direction() * self._between(5, 14)))

    def warped(self):
        waves = [np.sin(self.at @ self._direction() / 35 + self._between(0, 7)) for _ in range(3)]
        return self._at(self.at + self._between(3, 8) * np.column_stack(waves))


def _kept(surface, vertices):
    return Surface(surface.vertices, surface.triangles[vertices[surface.triangles].all(axis=1)]).compacted()


def region_errors(prior, vertices, truth, known, align):
    """For each region, the worse of its skin's and its bone's mean error along the normal, where `known`."""
    if align:
        vertices = procrustes(vertices, truth, (known & prior.on_skull).astype(float))(vertices)
    errors = np.abs(dot(vertices - truth, Surface(truth, prior.anatomy.triangles).normals))
    found = {}
    for region, members in prior.regions.judged.items():
        layers = [prior.spread(members & layer, 4.0) for layer in (prior.on_skin, prior.on_skull)]
        means = [errors[some[known[some]]].mean() for some in layers if known[some].sum() > 0.25 * len(some)]
        found[region] = float(max(means, default=0))
    return found
