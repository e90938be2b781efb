"""Half a head with sharp tissues, made from a fitted CT.

The CT gives a real layout of air, fat and spine, and its fit gives the bone. What is finer than its voxels is
drawn at random: air cells, walls, marrow and fluid. So is what it rarely has: holes, lost teeth and blocked
sinuses.
"""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ...geometry.meshing.raster import voxelise
from ...geometry.procrustes import Pose
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...models.head.atlas import ATLAS_CORNER, ATLAS_MM, AirSpace, Map, TissueAtlas
from ...models.head.prior import HeadPrior
from ...segmentation.labels import Label, fitted_surfaces
from ...segmentation.layout import signed_distance, spread_over
from ...segmentation.mr.classification import Tissue
from ...segmentation.mr.features import VOXEL_MM
from .atlas import EYE_RADIUS_MM, air_threshold, by_the_ears, spine_in

_TILE = 56  # voxels, after which a texture repeats
_BONE_HU = 300.0
_CORTEX_HU, _WALL_HU, _MARROW_HU = 1300.0, 950.0, 450.0
_CT_BLUR = (0.075, 0.85, 0.075)  # with the voxel's own width, 0.6 mm: a clinical CT of the head
_CT_HALO_MM = 0.45  # by which that blur widens dense bone at 300 HU


class Chance:
    """Random numbers and textures for one grid."""

    def __init__(self, random: np.random.Generator, shape: tuple[int, ...]) -> None:
        self.random, self._shape = random, shape

    def even(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def happens(self, chance: float) -> bool:
        return bool(self.random.random() < chance)

    def texture(self, width: float) -> Array:
        """Of unit variance, and smooth over `width` mm."""
        tile = self.random.standard_normal((_TILE,) * 3, np.float32)
        if width:
            tile = ndimage.gaussian_filter(tile, width / VOXEL_MM, mode="wrap", truncate=3)
        return np.pad(tile / tile.std(), [(0, max(n - _TILE, 0)) for n in self._shape], "wrap")[
            tuple(map(slice, self._shape))
        ]


@dataclass(frozen=True, eq=False)
class Phantom:
    """The share of each voxel that a tissue fills. Each lies over those before it."""

    head: Array
    fat: Array
    canal: Array
    cord: Array
    eye_wall: Array
    eye: Array
    cavity: Array
    csf: Array  # of the cavity
    grey: Array  # of the brain
    hole: Array
    bone: Array
    marrow: Array
    air: Array
    truth: Array  # the Tissue of each voxel
    is_known: Array  # False where the CT had no say and the fit is not enough
    in_skin: Array  # mm
    in_cavity: Array  # mm
    places: Array


def share(depth: Array) -> Array:
    """Of a voxel whose centre is this many millimetres inside a surface."""
    return np.clip(depth * np.float32(1 / VOXEL_MM) + np.float32(0.5), 0, 1, dtype=np.float32)


def blurred(voxels: Array, weights: tuple[float, ...] = (0.25, 0.5, 0.25)) -> Array:
    """By three weights along each axis."""
    for axis in range(3):
        rows = np.moveaxis(voxels, axis, 0)
        sums = rows * np.float32(weights[1])
        sides = rows * np.float32(weights[0])
        sums[1:] += sides[:-1]
        sums[:-1] += sides[1:]
        sums[[0, -1]] += sides[[0, -1]]
        voxels = np.moveaxis(sums, 0, axis)
    return voxels


def widely_blurred(voxels: Array, sigma: float) -> Array:
    """By a Gaussian of `sigma` mm, as three products of matrices."""
    for size in voxels.shape:
        weights = ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), sigma / VOXEL_MM)
        voxels = np.tensordot(voxels.astype(np.float32, copy=False), weights, (0, 0))
    return voxels


def _depth_in(mask: Array) -> Array:
    """In voxels; negative outside."""
    steps = sitk.SignedMaurerDistanceMap(sitk.GetImageFromArray(mask.view(np.uint8)), squaredDistance=False)
    return 0.62 - blurred(sitk.GetArrayFromImage(steps))


def distance_to(places: Array, centre: Array, radii: Array | float = 1.0) -> Array:
    scales = np.broadcast_to(radii, 3)
    sided = (np.abs(places[0]), places[1], places[2])
    return np.sqrt(
        sum(
            np.square((row - float(at)) / float(by))
            for row, at, by in zip(sided, centre, scales, strict=True)
        )
    )


class PhantomMaker:
    def __init__(
        self,
        prior: HeadPrior,
        atlas: TissueAtlas,
        ct: Volume,
        pose: Pose,
        shape: Array,
        grid: Volume,
        chance: Chance,
    ) -> None:
        """`shape` and `grid` are in the head's own frame, which `pose` takes to the CT's."""
        self._prior, self._atlas, self._chance, size = prior, atlas, chance, grid.voxels.shape
        self._places = atlas.warp_from(prior.anatomy, prior.shape.mean, shape).of_grid(grid)
        flat = self._places.reshape(3, -1)
        self._roots, self._spaces = (
            atlas.roots_at(flat).reshape(-1, *size),
            atlas.spaces_at(flat).reshape(size),
        )
        hounsfield = ct.moved_by(pose.inverse().matrix).interpolated_on(grid, np.nan).voxels
        self._shown, hounsfield = np.isfinite(hounsfield), np.nan_to_num(hounsfield, nan=30)
        hounsfield = self._with_bent_neck(hounsfield)
        smooth = widely_blurred(hounsfield, 1.2)
        self._hounsfield = smooth + 0.9 * (
            smooth - widely_blurred(hounsfield, 3.0)
        )  # undoes some of the blur
        self._smooth = smooth
        surfaces = fitted_surfaces(prior.anatomy, shape)
        self._in_skin, self._in_cavity = (
            -spread_over(signed_distance(surfaces[label], grid), grid)
            for label in (Label.SOFT_TISSUE, Label.INTRACRANIAL)
        )
        self._in_bone = self._depth_in_bone(shape, grid)
        self._is_well_shown = widely_blurred(self._shown, 2.0) > 0.95
        # The floor of the braincase has crests that the mesh smooths over.
        crests = (620 - self._hounsfield) / 250 + np.maximum(self._places[2] - 45, 0) / 4
        self._in_cavity = np.where(
            self._in_cavity < 6,
            np.minimum(self._in_cavity, crests * np.where(crests > 0, 4, 1)),
            self._in_cavity,
        )
        self._ears = by_the_ears(self._places)
        self._marks = dict(zip(atlas.landmark_names, atlas.landmarks, strict=True))

    def _with_bent_neck(self, hounsfield: Array) -> Array:
        """Patients in a radiotherapy mask tip the head back. In an MR coil the spine lies further forward."""
        side, forward, up = self._places
        shifts = self._chance.even(-0.05, 0.45) * np.maximum(-8 - up, 0) * np.clip((62 - forward) / 35, 0, 1)
        shifts *= np.clip((42 - np.abs(side)) / 12, 0, 1) / VOXEL_MM
        rows = np.arange(hounsfield.shape[1])[:, None] - np.rint(shifts).astype(int)
        return np.take_along_axis(hounsfield, rows.clip(0, hounsfield.shape[1] - 1), axis=1)

    def _depth_in_bone(self, shape: Array, grid: Volume) -> Array:
        halving = np.diag([0.5, 0.5, 0.5, 1])
        halving[:3, 3] = -0.25
        fine = Volume(np.empty(2 * np.array(grid.voxels.shape), bool), grid.affine @ halving)
        counts = voxelise(self._prior.anatomy.skull_surface(shape), fine).view(np.uint8)
        counts = counts[::2] + counts[1::2]
        counts = counts[:, ::2] + counts[:, 1::2]
        filled = (counts[..., ::2] + counts[..., 1::2]) * np.float32(1 / 8)
        whole = _depth_in(filled > 0.5)
        near = np.where(filled == 1, np.maximum(whole, 0.5), np.minimum(whole, -0.5))
        return VOXEL_MM * np.where((filled > 0) & (filled < 1), filled - 0.5, near)

    def _is_in(self, *spaces: AirSpace) -> Array:
        return np.isin(np.arange(len(AirSpace) + 1), spaces).astype(np.float32).take(self._spaces)

    def __call__(self, fluid: float) -> Phantom:
        """With about `fluid` mm of CSF under the vault."""
        head = share(self._in_skin)
        sinus, air = self._air()
        hole, lost = self._holes(), self._lost_teeth()
        skull, wall, marrow = self._skull(sinus)
        kept = (1 - hole) * (1 - lost)
        skull, wall, marrow = skull * kept, wall * kept, marrow * kept
        spine, spongy_spine, canal, cord = self._spine()
        bone, marrow = np.maximum(np.maximum(skull, wall), spine), np.maximum(marrow, spongy_spine)
        eye, fat = self._eye_depth(), self._fat(sinus, bone)
        csf, grey = self._brain(fluid)
        cavity = share(self._in_cavity)
        air = np.minimum(air, 1 - bone) * (1 - cavity) * share(-eye - 1)

        cortex = _CORTEX_HU * skull + _WALL_HU * (bone - skull)
        ct = blurred(
            cortex + (_MARROW_HU - _CORTEX_HU) * np.minimum(marrow, skull) - 1000 * air + 30, _CT_BLUR
        )
        is_bone, is_spongy, is_spine = (ct > _BONE_HU) | (marrow > 0.5), marrow > 0.5, spine > skull
        is_bone &= cavity < 0.5  # inside, the same blur would take 3% off the intracranial volume
        truth = np.zeros(head.shape, np.uint8)
        for tissue, where in (
            (Tissue.EYE, eye > 0),
            (Tissue.BRAIN, cavity > 0.5),
            (Tissue.CSF, (cavity > 0.5) & (csf > 0.5)),
            (Tissue.AIR, (air > 0.45) & (self._in_skin > 0)),
            (Tissue.COMPACT_BONE, is_bone),
            (Tissue.SPONGY_BONE, is_spongy),
            (Tissue.COMPACT_SPINE, is_bone & is_spine),
            (Tissue.SPONGY_SPINE, is_spongy & is_spine),
        ):
            truth[where] = tissue
        is_known = self._shown | (self._roots[[Map.AIR, Map.SPINE]].max(axis=0) == 0)
        return Phantom(
            head=head,
            fat=fat,
            canal=canal,
            cord=cord,
            eye_wall=share(eye + 0.3),
            eye=share(eye - 0.8),
            cavity=cavity,
            csf=csf,
            grey=grey,
            hole=hole,
            bone=bone,
            marrow=marrow,
            air=air,
            truth=truth,
            is_known=is_known,
            in_skin=self._in_skin,
            in_cavity=self._in_cavity,
            places=self._places,
        )

    def _air(self) -> tuple[Array, Array]:
        """The spaces that have air or should have, and the air in them."""
        chance, in_bone = self._chance, self._in_bone
        ears = self._ears * (in_bone > -1)
        level = (
            air_threshold(self._ears * (in_bone > 0)) + chance.even(-60, 90) + chance.even(-100, 400) * ears
        )
        foam = 40 + 220 * self._is_in(AirSpace.ETHMOID_CELLS) + 130 * self._is_in(AirSpace.NOSE) + 300 * ears
        likely = np.clip(4 * self._roots[Map.AIR] - 0.6, 0, 1)
        depth = (level - self._hounsfield + foam * likely * chance.texture(1.2)) / 220
        depth = np.minimum(depth, self._in_skin - 7 + 9 * likely)  # the CT's blurred skin is no air space
        depth = np.minimum(
            depth, np.where(ears > 0.3, np.maximum(in_bone - 1.1, (-450 - self._smooth) / 220), 9)
        )
        # A frontal sinus lies between two tables, whose blur hides all but its middle from the CT.
        radii = np.array([chance.even(14, 52), 45, chance.even(14, 48)])
        reach = distance_to(self._places, self._marks["skull_glabella"] - [0, 12, 6], radii)
        frontal = np.minimum(20 * (1 - reach) + 2 * chance.texture(4), in_bone - chance.even(0.7, 1.9))
        frontal = np.minimum(frontal, self._places[2] - self._marks["skull_nasion"][2] - 1)
        if chance.happens(0.8):
            depth = np.maximum(depth, frontal)
        depth = np.minimum(depth, np.minimum(-self._in_cavity - 0.8, self._in_skin + 1))
        spaces = share(depth) * (self._spaces > 0) + share(frontal) * (depth == frontal) * (self._spaces == 0)
        lining = chance.even(0, 0.6) * (1 - ears)
        if chance.happens(0.25):  # swollen mucosa, polyps or fluid
            lining = lining + np.maximum(
                chance.even(2, 6) * (chance.texture(8) + chance.even(-1, 0.5)), 0
            ) * (ears == 0)
        air = np.minimum(spaces, share(depth - lining))
        if chance.happens(0.7):  # many of these patients bite on a block
            in_mouth = (self._places[1] > 38) & (self._places[2] < self._marks["skull_subspinale"][2] - 5)
            air *= 1 - in_mouth * self._is_in(AirSpace.THROAT)
        return spaces, air

    def _skull(self, spaces: Array) -> tuple[Array, Array, Array]:
        """Solid bone, thin walls and marrow."""
        chance, roots = self._chance, self._roots
        in_bone = self._depth_by_ct(spaces)
        solid = np.minimum(share(in_bone), 1 - spaces)
        sinuses = spaces * (1 - self._is_in(AirSpace.NOSE, AirSpace.THROAT))
        wall = np.minimum(np.clip(chance.even(2.2, 4.5) * blurred(sinuses), 0, 1), 1 - spaces) * share(
            self._in_bone + 3
        )
        wall *= np.clip(
            1 + 0.3 * chance.texture(4) - 0.55 * self._is_in(AirSpace.ETHMOID_CELLS, AirSpace.NOSE), 0, 1
        )
        # Set so that bone is as bright as in the cohort's T1s. The less dense it is, the thinner its cortex.
        lightness = np.clip((750 - self._smooth) / 350, -1, 1) * np.clip((60 - self._places[2]) / 15, 0, 1)
        cortex = np.maximum(chance.even(0.6, 1.9) * (1 - 0.45 * lightness) + 0.3 * chance.texture(5), 0.3)
        richness = 4 * roots[Map.MARROW] + chance.even(-2.0, 0.8) + 0.6 * chance.texture(4) + lightness
        richness -= 3 * self._ears + 7 * roots[Map.TEETH] + roots[Map.AIR]
        marrow = share(in_bone - cortex) * np.clip(richness, 0, 1) * np.clip(1 - 3 * blurred(spaces), 0, 1)
        return solid, wall, np.minimum(marrow, solid)

    def _depth_by_ct(self, spaces: Array) -> Array:
        """Millimetres inside the bone. Under the vault even a coarse CT knows that better than the mesh.

        The levels were set by a fine CT's bone, after that CT was made as coarse as the cohort's.
        """
        in_mesh, roots, hounsfield = self._in_bone, self._roots, self._hounsfield
        by_air = np.clip(6 * widely_blurred(np.maximum(spaces, self._in_skin < 0), 2.0), 0, 1)
        # A thin wall falls between the CT's samples, and beside air it is darker still.
        is_thin = np.clip(3.5 - 5 * widely_blurred(share(in_mesh), 2.5), 0, 1)
        level = 330 - 35 * in_mesh.clip(-2, 3) - (170 * by_air + 170 * is_thin) * share(in_mesh - 0.5)
        slopes = np.sqrt(sum(np.square(one) for one in np.gradient(hounsfield, VOXEL_MM))).clip(70)
        depth = (hounsfield - level + 35 * self._chance.texture(2)) / slopes - _CT_HALO_MM
        # Beyond the mesh, what is dense by the spine or the teeth is a vertebra or a streak.
        depth = np.minimum(
            depth, in_mesh + 4.5 - 4 * np.clip(3 * roots[[Map.SPINE, Map.TEETH]].max(axis=0), 0, 1)
        )
        # The braincase is closed, however thin; and so is the outside of the frontal and mastoid bone.
        is_closed = (self._is_in(AirSpace.FRONTAL_SINUS) * (self._places[2] > 44) + self._ears * by_air) > 0.5
        depth = np.maximum(depth, np.minimum(in_mesh, np.where(is_closed, 9, self._in_cavity + 1.5)))
        of_mesh = np.maximum(np.clip((self._places[2] - 48) / 12, 0, 1), ~self._is_well_shown)
        depth = np.minimum(depth + of_mesh * (in_mesh - depth), -self._in_cavity)
        return np.where(
            depth > VOXEL_MM / 2, np.maximum(_depth_in(depth > 0) * VOXEL_MM, VOXEL_MM / 2), depth
        )

    def _holes(self) -> Array:
        chance, prior, hole = self._chance, self._prior, np.zeros(self._in_bone.shape, np.float32)
        for _ in range(chance.random.choice(4, p=[0.45, 0.25, 0.2, 0.1])):
            centre = prior.shape.mean[chance.random.choice(np.flatnonzero(prior.anatomy.vault))]
            inside = chance.even(10, 26) - distance_to(self._places, np.array([abs(centre[0]), *centre[1:]]))
            hole = np.maximum(hole, share(inside))
        return hole

    def _lost_teeth(self) -> Array:
        """The crowns, and some of the bone that held them."""
        chance = self._chance
        if chance.happens(0.65):
            return np.zeros(self._in_bone.shape, np.float32)
        near = widely_blurred(self._roots[Map.TEETH] > 0.5, 3.0)
        gone = share((near - chance.even(0.1, 0.4)) * 10) * (near > 0.05)
        return gone if chance.happens(0.6) else gone * share(4 * chance.texture(7))

    def _spine(self) -> tuple[Array, Array, Array, Array]:
        """Its bone, its marrow, the canal and the cord."""
        chance = self._chance
        found = spine_in(self._smooth, self._places, self._in_bone > -2.5)
        levels = (self._hounsfield + 30 * chance.texture(1.5) - chance.even(170, 260)) / 110
        spine = share(levels) * np.clip(6 * blurred(found.astype(np.float32)), 0, 1)
        spine *= share(np.minimum(self._in_skin - 2, -self._in_bone - 1))
        marrow = np.clip((blurred(spine) - chance.even(0.45, 0.9)) * 4, 0, 1) * spine
        # The canal is the hollow in the middle of the bone.
        hollow = (widely_blurred(spine, 10.0) - widely_blurred(spine, 3.0)) * np.clip(
            (14 - np.abs(self._places[0])) / 4, 0, 1
        )
        return (
            spine,
            marrow,
            np.clip((hollow - 0.07) * 20, 0, 1),
            np.clip((hollow - chance.even(0.13, 0.2)) * 25, 0, 1),
        )

    def _eye_depth(self) -> Array:
        weights = self._atlas.levels[Map.EYES].astype(float) ** 2
        centre = ATLAS_CORNER + ATLAS_MM * np.array(ndimage.center_of_mass(weights))
        centre += self._chance.random.normal(0, [1.2, 2.2, 1.2])
        self._orbit = distance_to(self._places, centre - [4, 15, 0], np.array([19, 27, 19]))
        return EYE_RADIUS_MM + self._chance.even(-0.8, 0.8) - distance_to(self._places, centre)

    def _fat(self, spaces: Array, bone: Array) -> Array:
        chance, in_skin = self._chance, self._in_skin
        fat = share((chance.even(-35, 0) - self._smooth + chance.even(4, 22) * chance.texture(1.5)) / 25)
        # The blur of a coarse CT hides the fat beside bone, and passes for fat beside air.
        by_bone = (widely_blurred(bone, 2.5) > 0.06) | ~self._shown
        marbling = share(2 * (chance.texture(chance.even(1.5, 3)) - chance.even(0, 1.9)))
        on_top = share(self._places[2] - 45)
        fat = np.where(by_bone, np.maximum(fat, marbling * (1 - chance.even(0.5, 1) * on_top)), fat)
        fat *= np.clip(1 - 12 * widely_blurred(spaces, 2.5), 0, 1)
        dermis, galea = chance.even(1.2, 3), chance.even(0.4, 2.2) + 0.3 * chance.texture(6)
        under_skin = share(dermis + chance.even(2, 7) - in_skin) * share(-self._in_bone - galea)
        fat = np.maximum(fat * (1 - on_top * share(self._in_bone + galea)), under_skin) * share(
            in_skin - dermis
        )
        orbit = (
            np.clip((1 - self._orbit) * 10, 0, 1) * share(in_skin - 3) * (widely_blurred(spaces, 1.5) < 0.15)
        )
        return np.maximum(fat, orbit * share(2 * chance.texture(2) + 1.8))

    def _brain(self, amount: float) -> tuple[Array, Array]:
        """Its fluid and its grey matter."""
        chance, depth = self._chance, self._in_cavity
        gap = amount * (1 + 0.8 * np.maximum(chance.texture(5), -0.8) + 4 * self._roots[Map.CSF] ** 4)
        folds = np.abs(chance.texture(4.5)) * 6
        cisterns = np.clip(6 * (self._roots[Map.CSF] ** 2 - chance.even(0.45, 0.9)) + 0.5, 0, 1)
        csf = np.maximum(
            np.maximum(share(gap - depth), share(amount * 0.4 - 0.3 - folds) * (depth < 11)), cisterns
        )
        deep = np.clip(5 * self._roots[Map.WHITE_MATTER] - 2.7, 0, 1)
        return csf, np.maximum(share(gap + 3 - depth), share(2.8 - folds)) * (1 - deep)
