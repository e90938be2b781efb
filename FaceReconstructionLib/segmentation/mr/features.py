"""What the classifier is told of a voxel: the image around it, the fit and the atlas."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...models.head.atlas import Map, TissueAtlas, Warp
from ...threads import together
from ..labels import Label
from .flat import FULL, extremes, indices_of, pyramid, strides_of

VOXEL_MM = 1.25
UNSEEN = 0
_BRIGHTNESS_SCALE = 1.3  # fat, which varies most by scanner, is compressed beyond this
_UNSEEN_SOFT_TISSUE = 140  # as compressed: 0.8 of the tissue nearby
_ALONG_NORMAL = np.array([1.4, 2.6, 4.0, 5.8, 8.5], np.float32)  # voxels, to either side
_ALONG_AXES = ((0, 1), (1, 3), (2, 7))  # how blurred an image is read, and how many voxels away
_POSSIBLE = 0.15  # the root of an atlas's share
_ASKED_MAPS = [Map.AIR, Map.BONE, Map.SPINE, Map.EYES]
_TOLD_MAPS = slice(Map.WHITE_MATTER)
_LIKELY = 0.6  # likewise a root
_NEAR_BONE, _WITHIN_BONE, _DEEP_IN_CAVITY = 8, 200, 253  # of the fit's masks, blurred by 2 mm
_TOO_DEEP = 0.09  # of the step across the inner table: about 0.1 mm of the fit's bias against simulated fluid
# An ellipsoid in the atlas around the petrous ridge, which is sharper than the mesh.
_PETROUS_CENTRE, _PETROUS_RADII = np.array([[42, 3, 22], [28, 20, 16]], np.float32)[..., None]
_LEAST_SAMPLES = 30
_SAMPLE_STEP = 97  # voxels between those that the scan's contrast is read from
_BRIGHT_FLUID = 1.2  # of white matter, as compressed: a T1 is under 1, and a T2 about 1.6

Contrast = tuple[int, ...]
"""How bright a scan makes fluid, white matter, fat, muscle, bone and air, as `compressed` gives them."""


def compressed(image: Array) -> Array:
    """Bytes from an image in units of the tissue nearby. NaN becomes `UNSEEN`."""
    values = np.maximum(image, np.float32(_BRIGHTNESS_SCALE * 1.5 / FULL))
    values *= np.float32(1 / _BRIGHTNESS_SCALE)
    np.tanh(values, out=values)
    values *= np.float32(FULL)
    return np.fmax(values, np.float32(UNSEEN), out=values).astype(np.uint8)


def standardised(features: Array) -> Array:
    """From bytes to the range of -2 to 2, in which the classifier learns."""
    return features * np.float32(4 / FULL) - np.float32(2)


def _as_bytes(standard: Array) -> Array:
    return (standard * np.float32(FULL / 4) + np.float32(FULL / 2 + 0.5)).clip(0, FULL).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class FittedImage:
    """An MR and its fit on one grid of `VOXEL_MM`, in a frame whose axes are the grid's."""

    image: Array  # as `compressed` gives it
    filled: Volume  # the fitted surfaces, as labels
    warp: Warp  # into the atlas
    head_axes: Array  # (3, 3): in columns, the head's right, forward and up
    scan_sides: Array  # (3,): of one of the scan's own voxels, which lie along the grid
    contrast: Contrast = ()  # the whole scan's, where the grid holds too little of the head to read it from


class Features:
    def __init__(self, atlas: TissueAtlas, fitted: FittedImage) -> None:
        self._atlas, self._shape, labels = atlas, fitted.image.shape, fitted.filled.voxels
        self._axes, self._sides = fitted.head_axes.astype(np.float32), fitted.scan_sides.astype(np.float32)
        self._strides, self._given = strides_of(self._shape), fitted.image.ravel()
        is_bone, in_head = (labels == Label.CRANIUM) | (labels == Label.MANDIBLE), labels > 0

        def blurred(mask: Array) -> list[Array]:
            return pyramid(mask.view(np.uint8) * np.uint8(FULL))

        (self._image, self._extremes), self._bone, self._cavity, self._head, _ = together(
            partial(self._read_image, fitted.image, in_head & ~is_bone),
            partial(blurred, is_bone),
            partial(blurred, labels == Label.INTRACRANIAL),
            partial(blurred, in_head),
            partial(self._carry_atlas, fitted),
        )
        self.contrast = fitted.contrast or self._read_contrast()
        coarseness = _as_bytes(np.sqrt(np.square(self._sides) @ np.square(self._axes)) / 2 - 1)
        self.of_scan = np.array([*self.contrast, *coarseness], np.uint8)  # these follow each voxel's own
        _, fluid, white, *_ = self.contrast
        self.has_bright_fluid = bool(fluid > _BRIGHT_FLUID * white)

    def _read_image(self, image: Array, is_soft: Array) -> tuple[list[Array], list[Array]]:
        """Where nothing is seen, the fit's own picture stands in, so that no edge is made up."""
        levels = pyramid(image + (is_soft & (image == UNSEEN)).view(np.uint8) * np.uint8(_UNSEEN_SOFT_TISSUE))
        near, far = self._strides, np.concatenate([self._strides, 2 * self._strides])
        return levels, [
            extremes(pick, level, shifts)
            for pick in (np.minimum, np.maximum)
            for level, shifts in ((levels[0], near), (levels[1], far))
        ]

    def _carry_atlas(self, fitted: FittedImage) -> None:
        """To every second voxel along each axis. From there to the next, the warp is as good as affine."""
        cells = Volume(fitted.image[::2, ::2, ::2], fitted.filled.affine @ np.diag([2, 2, 2, 1]))
        self._cells_shape, self._cell_places = cells.voxels.shape, fitted.warp.of_grid(cells).reshape(3, -1)
        self._voxel_steps = (VOXEL_MM * fitted.warp.matrix[:3].T).astype(np.float32)
        asked = np.flatnonzero(fitted.filled.voxels[::2, ::2, ::2])
        possible = np.zeros(self._cells_shape, bool)
        possible.ravel()[asked] = self._atlas.exceeds(
            self._cell_places.take(asked, axis=1), _ASKED_MAPS, _POSSIBLE
        )
        self._possible = possible.repeat(2, 2).repeat(2, 1).repeat(2, 0)[tuple(map(slice, self._shape))]

    def places(self, voxels: Array) -> Array:
        """(3, n), in the atlas."""
        indices = indices_of(voxels, self._shape)
        planes, rows, columns = indices >> 1
        cells = (planes * self._cells_shape[1] + rows) * self._cells_shape[2] + columns
        return self._cell_places.take(cells, axis=1) + self._voxel_steps @ (indices & 1).astype(np.float32)

    def seen(self, voxels: Array) -> Array:
        return self._given.take(voxels) != UNSEEN

    def _read_contrast(self) -> Contrast:
        some = np.arange(0, len(self._given), _SAMPLE_STEP)
        some = some[self.seen(some) & (self._head[0][some] > 0)]
        values, roots = self._image[0][some], self._atlas.roots_at(self.places(some))
        in_cavity, is_clear = self._cavity[0][some] > 0, self._bone[1][some] == 0
        fluid = in_cavity & (roots[Map.CSF] > _LIKELY)  # under the vault too, as ventricles can be slits
        soft = is_clear & ~in_cavity & (self._head[1][some] == FULL) & (roots[Map.AIR] < _POSSIBLE)
        readings = (
            (fluid, 15, 0.2),
            (fluid, 85, 0.5),
            (in_cavity & (roots[Map.WHITE_MATTER] > _LIKELY), 50, 0.7),
            (soft, 92, 0.85),
            (soft, 30, 0.55),
            (self._bone[0][some] > 0, 15, 0.1),
            (roots[Map.AIR] > _LIKELY, 20, 0.05),
        )
        return tuple(
            int(np.percentile(values[where], rank) if where.sum() >= _LEAST_SAMPLES else FULL * in_t1)
            for where, rank, in_t1 in readings
        )

    def in_doubt(self) -> Array:
        """The flat indices of the voxels that could be other than brain or soft tissue."""
        asked = self._bone[2] >= _NEAR_BONE
        asked |= self._possible.ravel()
        asked |= self._cavity[2] > 0
        asked &= self._cavity[2] < _DEEP_IN_CAVITY
        asked &= self._head[0] > 0
        return np.flatnonzero(asked)

    def fitted_shares(self, voxels: Array) -> tuple[Array, Array, Array]:
        """Of bone and of the cavity by the fit, and of air by the atlas."""
        bone, cavity = (
            (one[0][voxels] / 3 + one[1][voxels] / 1.5) / FULL for one in (self._bone, self._cavity)
        )
        return bone, cavity, np.square(self._atlas.roots_at(self.places(voxels))[Map.AIR])

    def deep_in_bone(self, voxels: Array) -> Array:
        """From 0 to 1, by the fit."""
        return ((self._bone[2].take(voxels) - np.float32(_WITHIN_BONE)) / (FULL - _WITHIN_BONE)).clip(0)

    def fitted_cavity(self, voxels: Array, places: Array) -> tuple[Array, Array]:
        """How far inside the fitted inner table, and how far that can be trusted; each from 0 to 1."""
        inside = self._cavity[1].take(voxels) * np.float32(1.5 / FULL) - np.float32(0.25 - _TOO_DEEP)
        from_ridge = np.square((_folded(places) - _PETROUS_CENTRE) / _PETROUS_RADII).sum(axis=0)
        return inside.clip(0, 1), (2 * from_ridge - 1.5).clip(0, 1)

    def __call__(self, voxels: Array, places: Array) -> Array:
        """(features, n) bytes. The two sides of the head look alike."""

        def on_both_sides(flat: Array, steps: Array) -> Array:
            """(steps, 2, n): behind and ahead."""
            steps = steps.reshape(len(steps), 1, -1)
            return np.concatenate([flat.take(at, mode="clip") for at in (voxels - steps, voxels + steps)], 1)

        def slopes(flat: Array, step: int) -> Array:
            """Downhill."""
            values = on_both_sides(flat, step * self._strides)
            return np.subtract(values[:, 0], values[:, 1], dtype=np.float32)

        here = (*self._image, *self._extremes, *self._bone[1:], *self._cavity[1:], *self._head[2:])
        rows = [one.take(voxels) for one in here]
        for level, step in _ALONG_AXES:
            steps = self._strides @ np.rint(step * self._axes).astype(int)
            values = on_both_sides(self._image[level], steps)
            swap = (values[0, 0] ^ values[0, 1]) * (places[0] < 0)
            values[0] ^= swap
            rows += [*values.reshape(6, -1)]
        # Out of the braincase and the skin; where neither is near, forward.
        normals = slopes(self._cavity[3], 3) + 0.5 * slopes(self._head[3], 3) + 1.25 * self._axes[:, 1:2]
        normals /= np.sqrt(np.square(normals).sum(axis=0)) + np.float32(1e-6)
        outward = self._strides.astype(np.float32) @ np.rint(_ALONG_NORMAL[:, None, None] * normals)
        rows += [*on_both_sides(self._image[1], -outward.astype(np.intp)).reshape(-1, len(voxels))]

        rise = slopes(self._image[0], 1)
        side, forward, up = _folded(places)
        others = [
            (rise * normals).sum(axis=0) / 96,
            (rise * slopes(self._bone[1], 1)).sum(axis=0) / 8192,
            np.sqrt(np.square(self._sides) @ np.square(normals)) / 2 - 1,
            side / 25 - 1.5,
            forward / 60 - 0.2,
            up / 65 - 0.4,
        ]
        roots = self._atlas.roots_at(places)[_TOLD_MAPS] * np.float32(FULL)
        return np.vstack([*rows, _as_bytes(np.array(others)), roots.astype(np.uint8)])


def _folded(places: Array) -> Array:
    """Onto the right side."""
    return np.stack([np.abs(places[0]), places[1], places[2]])
