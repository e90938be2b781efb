"""Scans whose face was removed or hidden to protect a person: knowing them, and not putting it back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...geometry.meshing.raster import voxelise
from ...geometry.procrustes import Similarity, similarity
from ...geometry.vectors import Array, unit
from ...geometry.volume import Volume, large_components
from ...imaging.modality import Levels, Modality
from ...imaging.scan import Scan
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit
from ..placement import placed_cloud
from .front_view import FrontView

_DEFACED = 0.45  # of the face or of the eyes, blank
_CELL_MM = 2.0
_EYES_MM = 24.0  # from the nasion down
_FAINTEST_FILL = 0.15  # of soft tissue
_TISSUE = {Modality.CT: 0.5, Modality.MR: 0.08}  # the least signal of what is not air
_UNDER_SKIN_MM = 9.0  # deeper than one face differs from another


@dataclass(frozen=True, eq=False)
class Blanks:
    """Where a scan has nothing of the person: neither tissue nor the noise that dark tissue has."""

    volume: Volume  # as given, with any empty slices
    level: float
    painted: Volume | None = None  # of booleans: what was put in the place of the face

    @classmethod
    def of(cls, volume: Volume, modality: Modality) -> "Blanks":
        if modality is Modality.CT:
            levels = Levels.of(volume)
            return cls(volume, levels.air + 0.1 * (levels.tissue - levels.air))
        low, high = np.nanpercentile(volume.voxels[::4, ::4, ::4], [0.5, 99])
        return cls(volume, float(low + 0.012 * (high - low)))

    def __call__(self, points: Array) -> Array:
        """False beyond the volume."""
        blank = ~(self.volume.sample(points) > self.level)
        if self.painted is not None:
            blank |= self.painted.sample(points, 0) > 0.5
        return self.volume.covers(points) & blank


def blank_share_of_face(prior: HeadPrior, blanks: Blanks, vertices: Array) -> float:
    """Of the face or of the eyes, whichever is more. They are placed by the vault alone, since a fit
    crams its face into what is left.

    A scan that merely ends, and was padded, is as blank at the back of the head at that height.
    """
    anatomy, mean = prior.anatomy, prior.shape.mean
    marks = anatomy.landmarks(mean)
    below_brow = mean[:, 2] < marks["skin_nasion"][2]
    face = mean[prior.spread(anatomy.face & below_brow & (mean[:, 2] > marks["skin_pogonion"][2]), 6.0)]
    eyes = face[:, 2] > marks["skin_nasion"][2] - _EYES_MM
    face = face - _UNDER_SKIN_MM * unit(face - [0, 30, 0])
    behind = face * [0.3, 0, 1] + [0, -5, 0]
    place = _on_vault(prior, vertices)
    in_scan = blanks.volume.covers(place(face)) & blanks.volume.covers(place(behind)) & ~blanks(place(behind))
    blank = blanks(place(face)) & in_scan
    return max(
        float(blank[part].sum() / max(in_scan[part].sum(), least * part.sum()))
        for part, least in ((np.ones_like(eyes), 0.3), (eyes, 1.0))
    )


@dataclass(frozen=True, eq=False)
class Cut:
    """Where a face was taken off, or painted over."""

    blanks: Blanks
    held: Volume  # of booleans: the head that is left
    mask: Volume  # of booleans: the blank in front of it, and its very edge, which is no skin

    @classmethod
    def find(
        cls, prior: HeadPrior, volume: Volume, scan: Scan, fit: Fit, front: FrontView | None = None
    ) -> "Cut | None":
        """Only the vault of `fit` counts. `front` may be of the scan without padding and the user's mask."""
        front, blanks = front or front_view(prior, scan, fit), Blanks.of(volume, scan.modality)
        is_blank = blank_share_of_face(prior, blanks, fit.vertices) >= _DEFACED
        if not (is_blank or front.is_painted_over or front.lacks_nose):
            return None
        grid = _cells_of(scan.image)
        places = grid.positions()
        signal = scan.signal_at(places)
        painted = front.altered().sample(places, 0) > 0.5
        if front.is_painted_over:
            painted = _with_all_the_fill(painted, front.grain.is_foreign(places, 3), signal)
        blanks = replace(blanks, painted=grid.holding(painted))
        blank = blanks(places)
        held = (signal > _TISSUE[scan.modality]) & ~blank
        # Sinuses and airways are as empty as the cut, but narrow.
        held = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(held, 3), iterations=3))[
            3:-3, 3:-3, 3:-3
        ]
        held = ndimage.binary_dilation(
            ndimage.binary_erosion(held & ~painted, iterations=2, border_value=1), iterations=2
        )
        # Air may be blank everywhere. The cut is what lies well inside where a head with this vault would be.
        anatomy, mean = prior.anatomy, prior.mean_cloud
        inner = (mean.points - _UNDER_SKIN_MM * unit(mean.points - [0, 30, 0]))[anatomy.skin]
        expected = voxelise(anatomy.skin_surface(_on_vault(prior, fit.vertices)(inner)), grid)
        gone = painted | ((is_blank or front.lacks_nose) & large_components(expected & blank & ~held, 0.1))
        return cls(
            blanks,
            grid.holding(held),
            grid.holding(ndimage.binary_dilation(gone, iterations=round(6 / grid.spacing.min()))),
        )

    def flattened(self, prior: HeadPrior, fit: Fit) -> tuple[Array, Array]:
        """The vertices, with those of the missing face laid on the cut; and which those are."""
        marks, head = prior.anatomy.landmarks(fit.shape), placed_cloud(prior, fit)
        _, forward, up = fit.shape.T
        in_front = (forward > marks["skin_tragion_left"][1] + np.where(up < -40, -25, 10)) & (
            up < marks["skull_metopion"][2]
        )
        removed = in_front & (
            self.held.sample(head.points - 2.0 * head.normals * ~prior.on_skull[:, None], 0) < 0.5
        )
        # Skin that the model guessed may also lie just inside the cut, where there never was any.
        removed |= in_front & ~prior.on_skull & (self.mask.sample(head.points, 0) > 0.5)
        # Towards one point in the brain: nearest points would leave triangles across a hollow corner.
        vertices, centre = head.points.copy(), fit.pose(np.array([0.0, 10, 50]))
        inward, steps = unit(centre - vertices[removed]), np.arange(0.0, 150, 1.5)
        reached = np.nan_to_num(self.held.profiles(vertices[removed], inward, steps)) > 0.5
        vertices[removed] += inward * steps[reached.argmax(axis=1), None]
        return vertices, removed


def front_view(prior: HeadPrior, scan: Scan, fit: Fit) -> FrontView:
    return FrontView(prior, scan, _on_vault(prior, fit.vertices))


def _cells_of(image: Volume) -> Volume:
    """An empty grid along the image's axes, no finer than a cut needs."""
    steps = np.clip(_CELL_MM / image.spacing, 1, image.voxels.shape)
    scaling = np.diag([*steps, 1.0])
    scaling[:3, 3] = (steps - 1) / 2
    return Volume(np.zeros((image.voxels.shape / steps + 1e-3).astype(int), bool), image.affine @ scaling)


def _with_all_the_fill(painted: Array, foreign: Array, signal: Array) -> Array:
    """The fill goes on around the sides of the face and into the head, as far as its grain does."""
    foreign = foreign & (ndimage.uniform_filter(np.nan_to_num(signal), 3) > _FAINTEST_FILL)
    # In coarse voxels, specks of real anatomy look like noise too.
    pieces = ndimage.label(ndimage.minimum_filter(foreign, 3))[0]
    fill = np.isin(pieces, pieces[painted & (pieces > 0)])
    return painted | ndimage.maximum_filter(fill, 5)


def _on_vault(prior: HeadPrior, vertices: Array) -> Similarity:
    return similarity(prior.shape.mean[prior.anatomy.vault], vertices[prior.anatomy.vault])
