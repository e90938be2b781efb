"""What the classifier is told of a voxel: the image around it, the fit and the atlas."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...models.head.atlas import Map, TissueAtlas
from ...threads import together
from ..labels import Label

VOXEL_MM = 1.25
_FULL = 255
_BRIGHTNESS_SCALE = 1.3  # fat, which varies most by scanner, is compressed beyond this
_UNSEEN_SOFT_TISSUE = 0.8
_ALONG_NORMAL = (1.4, 2.6, 4.0, 5.8, 8.5)  # voxels, to either side
_ALONG_AXES = ((0, 1), (1, 3), (2, 7))  # how blurred an image is read, and how many voxels away
_POSSIBLE = 0.15  # the root of an atlas's share
_ASKED_MAPS = [Map.AIR, Map.BONE, Map.SPINE, Map.EYES]
_TOLD_MAPS = slice(Map.WHITE_MATTER)
_LIKELY = 0.6  # likewise a root
_TOO_DEEP = 0.09  # of the step across the inner table: about 0.1 mm of the fit's bias against simulated fluid
# An ellipsoid in the atlas around the petrous ridge, which is sharper than the mesh.
_PETROUS_CENTRE, _PETROUS_RADII = np.array([[42, 3, 22], [28, 20, 16]], np.float32)[..., None]
_LEAST_SAMPLES = 30
_BRIGHT_FLUID = 1.2  # of white matter, as compressed: a T1 is under 1, and a T2 about 1.6


@dataclass(frozen=True, eq=False)
class FittedImage:
    """An MR and its fit on one grid, of `VOXEL_MM` along the head's right, forward and up."""

    image: Array  # in units of the tissue nearby; NaN where it is not seen
    filled: Volume  # the fitted surfaces, as labels
    places: Array  # (3, i, j, k): where each voxel is in the atlas
    scan_axes: Array  # (3, 3): in columns, the edges of one of the scan's own voxels


class Features:
    """Images are kept flat and as bytes, so that a neighbour is one addition and one quick read away."""

    def __init__(self, atlas: TissueAtlas, fitted: FittedImage) -> None:
        self._atlas, self._axes = atlas, fitted.scan_axes.astype(np.float32)
        self._shape, labels = fitted.image.shape, fitted.filled.voxels.ravel()
        self._strides = (self._shape[1] * self._shape[2], self._shape[2], 1)
        self._places, self.seen = fitted.places.reshape(3, -1), np.isfinite(fitted.image).ravel()
        self._in_head, is_bone = labels > 0, (labels == Label.CRANIUM) | (labels == Label.MANDIBLE)
        masks = (is_bone, labels == Label.INTRACRANIAL, self._in_head)
        (self._image, self._extremes), (self._bone, self._cavity, self._head) = together(
            partial(self._read_image, fitted.image.ravel(), self._in_head & ~is_bone),
            lambda: [self._pyramid(mask.view(np.uint8) * np.uint8(_FULL)) for mask in masks],
        )
        self._contrast = self._read_contrast()
        _, fluid, white, *_ = self._contrast
        self.has_bright_fluid = bool(fluid > _BRIGHT_FLUID * white)

    def _read_image(self, image: Array, is_soft: Array) -> tuple[list[Array], list[Array]]:
        """Where nothing is seen, the fit's own picture stands in, so that no edge is made up."""
        values = np.fmax(image, np.float32(0))
        values[is_soft & ~self.seen] = _UNSEEN_SOFT_TISSUE
        values *= np.float32(1 / _BRIGHTNESS_SCALE)
        np.tanh(values, out=values)
        values *= np.float32(_FULL)
        levels, extremes = self._pyramid(values.astype(np.uint8)), []
        for pick in (np.minimum, np.maximum):
            extremes.append(self._most(pick, levels[0], 1))
            extremes.append(self._most(pick, self._most(pick, levels[1], 1), 2))
        return levels, extremes

    def _pyramid(self, flat: Array) -> list[Array]:
        """As it is, and blurred by 0.9, 2 and 4 mm. Rows run on into each other only in the margin."""
        levels = [flat]
        for step in (1, 2, 4):
            sums = levels[-1].astype(np.uint16)
            for stride in self._strides:
                shift = step * stride
                pairs = sums[:-shift] + sums[shift:]
                np.add(pairs[:-shift], pairs[shift:], out=sums[shift:-shift])
                sums[:shift] *= 4
                sums[-shift:] *= 4
            levels.append(((sums + 32) >> 6).astype(np.uint8))
        return levels

    def _most(self, pick: np.ufunc, flat: Array, step: int) -> Array:
        """The least or greatest of each voxel and its 26 neighbours at this step."""
        flat = flat.copy()
        for stride in self._strides:
            shift = step * stride
            pairs = pick(flat[:-shift], flat[shift:])
            pick(pairs[:-shift], pairs[shift:], out=flat[shift:-shift])
        return flat

    def _read_contrast(self) -> Array:
        """How bright this scan makes fluid, white matter, fat, muscle, bone and air."""
        some = np.arange(0, len(self.seen), 37)
        some = some[self.seen[some] & self._in_head[some]]
        values, roots = self._image[0][some], self._atlas.roots_at(self._places[:, some])
        in_cavity, is_clear = self._cavity[0][some] > 0, self._bone[1][some] == 0
        fluid = in_cavity & (roots[Map.CSF] > _LIKELY)  # under the vault too, as ventricles can be slits
        soft = is_clear & ~in_cavity & (self._head[1][some] == _FULL) & (roots[Map.AIR] < _POSSIBLE)
        readings = (
            (fluid, 15, 0.2),
            (fluid, 85, 0.5),
            (in_cavity & (roots[Map.WHITE_MATTER] > _LIKELY), 50, 0.7),
            (soft, 92, 0.85),
            (soft, 30, 0.55),
            (self._bone[0][some] > 0, 15, 0.1),
            (roots[Map.AIR] > _LIKELY, 20, 0.05),
        )
        return np.array(
            [
                np.percentile(values[where], rank) if where.sum() >= _LEAST_SAMPLES else _FULL * in_t1
                for where, rank, in_t1 in readings
            ],
            np.float32,
        )

    def in_doubt(self) -> Array:
        """The flat indices of the voxels that could be other than brain or soft tissue."""
        places = self._places.reshape(3, *self._shape)[:, ::2, ::2, ::2]
        roots = self._atlas.roots_at(places.reshape(3, -1))
        possible = (roots[_ASKED_MAPS].max(axis=0) > _POSSIBLE).reshape(places.shape[1:])
        possible = possible.repeat(2, 2).repeat(2, 1).repeat(2, 0)[tuple(map(slice, self._shape))].ravel()
        asked = possible | (self._bone[2] > 0.03 * _FULL) | (self._cavity[2] > 0)
        return np.flatnonzero(asked & self._in_head & (self._cavity[2] < 0.99 * _FULL))

    def fitted_shares(self, voxels: Array) -> tuple[Array, Array, Array]:
        """Of bone and of the cavity by the fit, and of air by the atlas."""
        bone, cavity = (
            (one[0][voxels] / 3 + one[1][voxels] / 1.5) / _FULL for one in (self._bone, self._cavity)
        )
        return bone, cavity, np.square(self._atlas.roots_at(self._places[:, voxels])[Map.AIR])

    def fitted_cavity(self, voxels: Array) -> tuple[Array, Array]:
        """How far inside the fitted inner table, and how far that can be trusted; each from 0 to 1."""
        inside = self._cavity[1][voxels] * np.float32(1.5 / _FULL) - np.float32(0.25 - _TOO_DEEP)
        places = self._places.take(voxels, axis=1)
        places[0] = np.abs(places[0])
        from_ridge = np.square((places - _PETROUS_CENTRE) / _PETROUS_RADII).sum(axis=0)
        return inside.clip(0, 1), (2 * from_ridge - 1.5).clip(0, 1)

    def __call__(self, voxels: Array) -> Array:
        """(features, n), each from about -2 to 2. The two sides of the head look alike."""

        def read(flat: Array, at: Array = voxels) -> Array:
            return flat.take(at, mode="clip")

        def slopes(flat: Array, step: int) -> Array:
            """Downhill."""
            behind, ahead = (
                [read(flat, voxels + way * step * one) for one in self._strides] for way in (-1, 1)
            )
            return np.subtract(behind, ahead, dtype=np.float32)

        places = self._places.take(voxels, axis=1)
        sideways = np.where(places[0] < 0, -self._strides[0], self._strides[0])
        rows = [read(one) for one in (*self._image, *self._extremes, *self._bone[1:], *self._cavity[1:])]
        rows += [read(self._head[2]), read(self._head[3])]
        for level, step in _ALONG_AXES:
            for stride in (sideways, *self._strides[1:]):
                rows += [read(self._image[level], voxels + way * step * stride) for way in (-1, 1)]
        # Out of the braincase and the skin; where neither is near, forward.
        normals = slopes(self._cavity[3], 3) + 0.5 * slopes(self._head[3], 3)
        normals[1] += 1.25
        normals /= np.sqrt(np.square(normals).sum(axis=0))
        strides = np.array(self._strides, np.float32)
        for distance in _ALONG_NORMAL:
            outward = (strides @ np.rint(distance * normals)).astype(np.intp)
            rows += [read(self._image[1], voxels + outward), read(self._image[1], voxels - outward)]
        levels = np.empty((len(rows) + len(self._contrast), len(voxels)), np.float32)
        levels[: len(rows)], levels[len(rows) :] = rows, self._contrast[:, None]
        levels *= np.float32(4 / _FULL)
        levels -= np.float32(2)

        rise = slopes(self._image[0], 1)
        across_bone = slopes(self._bone[1], 1)
        blur = np.sqrt(np.square(self._axes.T @ normals).sum(axis=0))
        others = [
            (rise * normals).sum(axis=0) / 64,
            (rise * across_bone).sum(axis=0) / 8192,
            blur / 2 - 1,
            np.abs(places[0]) / 25 - 1.5,
            places[1] / 50 - 0.5,
            places[2] / 50 - 0.5,
        ]
        coarseness = np.broadcast_to(
            np.sqrt(np.square(self._axes).sum(axis=1))[:, None] / 2 - 1, normals.shape
        )
        roots = 3 * self._atlas.roots_at(places)[_TOLD_MAPS] - 1
        return np.concatenate([levels, others, coarseness, roots], dtype=np.float32)
