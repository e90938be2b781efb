"""What lines from the front meet where the vault says that a face is, against the rest of the same head.

A real face has a nose that stands out, an edge as sharp as the scalp's, and at least the brain's grain
under it. Whatever is put in its place lacks one of these.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage

from ...geometry.procrustes import Similarity
from ...geometry.vectors import Array, at_most, length
from ...geometry.volume import Volume
from ...imaging.grain import Grain
from ...imaging.scan import Scan
from ...models.head.prior import HeadPrior

# The lines, in mm to the right of, above and before the nasion of the mean head.
_APART_MM = 2.0
_RIGHT, _UP = np.arange(-64.0, 65, _APART_MM), np.arange(-120.0, 33, _APART_MM)
_FORWARD = np.arange(55.0, -55, -1)
_EYES_AND_NOSE = (np.abs(_RIGHT)[:, None] <= 48) & (_UP > -54) & (_UP < 4)
_RIDGE = (np.abs(_RIGHT)[:, None] <= 10) & (_UP > -56) & (_UP < -16)
_BRIDGE, _BROW = (_RIDGE.any(axis=1)[:, None] & (low < _UP) & (low + 12 > _UP) for low in (-32, 18))
_BRAIN = np.mgrid[-45:46:6, -150:-50:6, -12:58:6].reshape(3, -1).T
_SOLID, _SOLID_MM = 0.35, 5  # the signal and depth at which a line has met the head, and not a mask
_ACROSS_EDGE = np.arange(9.0, -9.1, -1)
_SOFT = 2.2  # times the width of the scalp's edge; a real face has up to 1.5
_HIDDEN = 0.45  # of the eyes and nose
_LEAST_VIEW = 0.3  # of the lines through them; fewer say nothing
_BROW_MM, _LIP_MM = 34.0, 24.0  # above and below the tip of the nose
_LEAST_NOSE_MM = 7.5  # out from a line between those; real noses have 13 to 26
_HOLLOW_MM = 14.0  # behind the brow; a real bridge is before it, or nearly
_WHOLE_NOSE = 0.9  # in view; the rest of a nose that the scan cuts may be flat
_IN_PLANE_MM = 1.7  # a brow stands further than this before a cut that takes the whole nose
_UNDER_FILL_MM, _UNDER_CUT_MM = 10, 2


class FrontView:
    """`place` takes the mean head to the scan."""

    def __init__(self, prior: HeadPrior, scan: Scan, place: Similarity) -> None:
        self._scan, self._place = scan, place
        self._nasion = prior.anatomy.landmarks(prior.shape.mean)["skin_nasion"]
        self.grain = Grain.of(scan.image, place(self._nasion + _BRAIN))
        steps = np.array([[_APART_MM, 0, 0], [0, 0, _APART_MM], [0, -1, 0]])
        corner = self._nasion + np.array([_RIGHT[0], _FORWARD[0], _UP[0]])
        affine = np.eye(4)
        affine[:3, 3] = place(corner)
        affine[:3, :3] = (place(corner + steps) - place(corner)).T
        self._lines = Volume(np.zeros((len(_RIGHT), len(_UP), len(_FORWARD)), bool), affine)

        signal = scan.signal_at(self._lines.positions())
        solid = ndimage.minimum_filter1d(signal > _SOLID, _SOLID_MM, origin=-(_SOLID_MM // 2))
        self._first, self._meets = solid.argmax(axis=2), solid.any(axis=2)
        before = np.take_along_axis(signal, np.maximum(self._first - 3, 0)[..., None], axis=2)[..., 0]
        self._has_edge = self._meets & (self._first >= 3) & np.isfinite(before)  # else the scan ends there

    def _under_surface(self, depths: Array) -> Array:
        right, up, forward = np.broadcast_arrays(
            *np.indices((*self._first.shape, 1))[:2], self._first[..., None] + depths
        )
        return self._lines.to_world(np.stack([right, up, forward], axis=-1))

    @cached_property
    def _is_painted(self) -> Array:
        """For each line, whether what it meets is blurred or has a foreign grain."""
        depths = self._scan.image.spacing.max() + np.array([0.0, 2, 4])
        wide = 1 + 2 * int(np.ceil(0.8 * self._scan.blur))  # lines, which span three voxels or more
        painted = self._meets & self.grain.is_foreign(self._under_surface(depths), (wide, wide, 3))[..., 1]
        edges = self._under_surface(np.zeros(1))[self._has_edge, 0]
        widths = np.zeros(painted.shape)
        widths[self._has_edge] = self._edge_widths(edges, self._scan.image.downhill(edges, 2.0))
        return painted | (ndimage.median_filter(widths, 5) > _SOFT * self._width_of_scalp())

    def _edge_widths(self, points: Array, normals: Array) -> Array:
        profiles = self._scan.signal_at(points[:, None] + normals[:, None] * _ACROSS_EDGE[:, None])
        slopes = np.fmax.reduce(np.diff(profiles, axis=1), axis=1, initial=1e-6)
        return np.nan_to_num((np.fmax.reduce(profiles, axis=1) - np.fmin.reduce(profiles, axis=1)) / slopes)

    def _width_of_scalp(self) -> float:
        """Thick slices blur some directions alone, so the part that faces back is measured too."""
        skin = self._scan.skin[at_most(2000, len(self._scan.skin))]
        centre, forward = self._place(self._nasion + _BRAIN.mean(axis=0)), -self._lines.affine[:3, 2]
        skin = skin[((skin.points - centre) @ forward < 30) & (length(skin.points - centre) < 140)]
        if not len(skin):
            return np.inf
        widths, faces_back = self._edge_widths(skin.points, skin.normals), skin.normals @ forward < -0.7
        return float(max(np.median(widths), np.median(widths[faces_back]) if faces_back.any() else 0))

    @cached_property
    def _levelled(self) -> Array:
        """How far forward each line meets the head. A cut opens the airways, and lines fall into them."""
        return ndimage.grey_closing(np.where(self._meets, _FORWARD[self._first], _FORWARD[-1]), 5)

    @cached_property
    def _has_flat_nose(self) -> bool:
        forward = np.where(self._has_edge, self._levelled, np.nan)
        brow, lip = (np.roll(forward, round(mm / _APART_MM), axis=1) for mm in (-_BROW_MM, _LIP_MM))
        relief = (forward - (brow + lip) / 2)[_RIDGE]
        return bool(np.isfinite(relief).mean() > _WHOLE_NOSE and np.nanmax(relief) < _LEAST_NOSE_MM)

    @cached_property
    def _has_hollow_bridge(self) -> bool:
        forward = np.where(self._has_edge, self._levelled, np.nan)
        bridge = np.where(self._meets & ~self._has_edge, np.nan, self._levelled)[_BRIDGE]
        return bool(
            np.isfinite(forward[_BRIDGE]).any() and bridge.max() < np.median(forward[_BROW]) - _HOLLOW_MM
        )

    @cached_property
    def unscanned(self) -> Volume | None:
        """Of booleans: the padding, where the scan's field of view ends in the nose.

        That leaves the nose as flat as defacing does, but in a plane that passes before the brow too.
        """
        if not self._has_flat_nose:
            return None
        heights = _RIDGE.any(axis=0)
        profile = self._levelled[_RIDGE.any(axis=1)].max(axis=0)
        plane = np.polynomial.Polynomial.fit(_UP[heights], profile[heights], 1)(_UP)
        beyond = ndimage.median_filter(self._levelled - plane, 7)  # without markers on the skin
        if beyond[:, _UP[heights][0] <= _UP].max() > _IN_PLANE_MM:
            return None
        is_past = (plane[:, None] - _UNDER_CUT_MM < _FORWARD) & (_UP[heights][0] - _UNDER_CUT_MM <= _UP)[
            :, None
        ]
        return self._lines.holding(np.broadcast_to(is_past, self._lines.voxels.shape))

    @property
    def lacks_nose(self) -> bool:
        """It does not stand out, though the scan has room for it; or its bridge is a hollow."""
        return (self._has_flat_nose and self.unscanned is None) or self._has_hollow_bridge

    @cached_property
    def is_painted_over(self) -> bool:
        seen = max((self._meets & _EYES_AND_NOSE).sum(), _LEAST_VIEW * _EYES_AND_NOSE.sum() / _HIDDEN)
        return bool((self._is_painted & _EYES_AND_NOSE).sum() > _HIDDEN * seen)

    def altered(self) -> Volume:
        """Of booleans: the air before each altered part of the surface, and the layer under it."""
        reach = np.full(self._first.shape, -np.inf)
        if self.lacks_nose:
            reach[ndimage.binary_dilation(_RIDGE, iterations=5) & self._meets] = _UNDER_CUT_MM
        if self.is_painted_over:
            reach[ndimage.binary_closing(self._is_painted, iterations=4) | self._is_painted] = _UNDER_FILL_MM
        return self._lines.holding(np.arange(len(_FORWARD)) < (self._first + reach)[..., None])
