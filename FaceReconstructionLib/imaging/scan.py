"""A head scan made ready for fitting: its kind, its tissue level, and the points of its skin and bone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry.cloud import Cloud
from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box, large_components
from .bone_points import ct_bone_points
from .modality import AIR_HU, Levels, Modality, modality_of
from .noise import denoise
from .skin_points import signal_in_mr, skin_in_ct, skin_in_mr, within_cuts

_FINE_MM = 1.25
_COARSE_MM = 2.0
_PLANES = 4
_MAX_EXTENT_MM = 2500.0
_MIN_EXTENT_MM = 30.0
_CT_SKIN_HU = -450.0
_CT_AS_MR = ((-900, -100, 80, 600), (0.0, 0.95, 0.95, 0.15))


def working_volume(volume: Volume) -> Volume:
    """Floats at no finer a spacing than fitting can use, with NaN and scanner padding turned to air.

    Its modality is filled in, and a CT is in Hounsfield units.
    """
    extent = volume.spacing * volume.voxels.shape
    if extent.min() < _MIN_EXTENT_MM or extent.max() > _MAX_EXTENT_MM:
        size = " x ".join(f"{side:.3g}" for side in extent[::-1])
        raise InputError(f"The scan measures {size} mm, which cannot hold a head. Check its voxel spacing.")
    levels = Levels.of(volume)
    fine = replace(levels.binned_without_padding(volume, _FINE_MM), modality=levels.modality)
    voxels, least, most = fine.voxels, fine.voxels.min(), fine.voxels.max()
    # Blank slices around the data would make the cut through a head look like skin.
    if np.isfinite([least, most]).all():
        filled = voxels > least
    else:
        filled, voxels = voxels > -np.inf, np.where(np.isfinite(voxels), voxels, np.float32(levels.air))
        least, most = voxels.min(), voxels.max()
    if least == most:
        raise InputError("The scan is blank: all its voxels have the same value.")
    fine = fine.holding(voxels).cropped(bounding_box(filled))
    if levels.modality is Modality.CT:
        fine = levels.in_hounsfield(fine)
        fine = fine.holding(np.maximum(fine.voxels, np.float32(AIR_HU)))
    return fine


@dataclass(frozen=True, eq=False)
class Scan:
    """What a CT and an MR have in common. `Scan.of` makes the right one."""

    modality: ClassVar[Modality]
    image: Volume  # NaN where it is to be ignored
    skin: Cloud
    is_masked: bool = False

    @staticmethod
    def of(volume: Volume) -> "Scan":
        kinds: dict[Modality, type[Scan]] = {Modality.CT: CTScan, Modality.MR: MRScan}
        image = working_volume(volume)
        if np.may_share_memory(image.voxels, volume.voxels):
            image = image.holding(image.voxels.copy())
        return kinds[modality_of(image)].prepared(image)

    @classmethod
    def prepared(cls, image: Volume) -> Self:
        """It may overwrite the image."""
        raise NotImplementedError

    @property
    def as_mr(self) -> Volume:
        """The image with soft tissue near 1, and with air and bone dark."""
        raise NotImplementedError

    def signal_at(self, points: Array) -> Array:
        """0 in air and about 1 in soft tissue; NaN beyond the scan."""
        return self.image.sample(points)

    def shows(self, points: Array) -> Array:
        return np.isfinite(self.image.sample(points))

    def without(self, mask: Volume) -> Self:
        if not mask.voxels.any():
            return self
        mask, voxels = mask.cropped(bounding_box(mask.voxels != 0, 1)), self.image.voxels.copy()
        corners = self.image.to_index(
            mask.to_world(np.indices((2, 2, 2)).reshape(3, -1).T * np.array(mask.voxels.shape))
        )
        low, high = np.clip([corners.min(axis=0) - 1, corners.max(axis=0) + 2], 0, voxels.shape).astype(int)
        window = self.image.holding(voxels).cropped(tuple(map(slice, low, high)))
        window.voxels[mask.holding(mask.voxels != 0).sample(window.positions(), 0) >= 0.5] = np.nan
        masked = replace(self, image=self.image.holding(voxels), is_masked=True)
        return replace(masked, skin=self.skin[masked.shows(self.skin.points)])

    @property
    def blur(self) -> float:
        """The typical voxel size, in mm."""
        return float(np.prod(self.image.spacing) ** (1 / 3))


@dataclass(frozen=True, eq=False)
class CTScan(Scan):
    """Its image is in Hounsfield units."""

    modality = Modality.CT

    @classmethod
    def prepared(cls, image: Volume) -> Self:
        coarse = _coarse(image)
        body = coarse.holding(_without_thin_sheets(coarse.voxels > _CT_SKIN_HU))
        body, coarse, image = _uncut(body, coarse, image)
        return cls(image, skin_in_ct(body, coarse, image, _CT_SKIN_HU))

    @property
    def as_mr(self) -> Volume:
        return self.image.holding(np.interp(self.image.voxels, *_CT_AS_MR))

    def signal_at(self, points: Array) -> Array:
        return np.minimum(1 - self.image.sample(points) / AIR_HU, 1)

    @cached_property
    def bone(self) -> Cloud:
        if not self.is_masked:
            return ct_bone_points(self.image)
        bone = ct_bone_points(self.image.holding(np.nan_to_num(self.image.voxels, nan=-1000)))
        return bone[self.shows(bone.points + 2 * bone.normals)]


@dataclass(frozen=True, eq=False)
class MRScan(Scan):
    """Its image is in units of the tissue nearby, with air at zero."""

    modality = Modality.MR
    is_loud: bool = False  # it has noise, and not black, wherever there is no signal

    @classmethod
    def prepared(cls, image: Volume) -> Self:
        quiet = denoise(image)
        even = correct_bias_field(quiet, out=quiet.voxels)
        coarse = _coarse(even)
        body, coarse, even = _uncut(coarse.holding(signal_in_mr(coarse)), coarse, even)
        return cls(even, skin_in_mr(body, coarse, even), is_loud=quiet is not image)

    @property
    def as_mr(self) -> Volume:
        return self.image


def _coarse(image: Volume) -> Volume:
    return image.binned(_COARSE_MM * 1.25).refined(_COARSE_MM)


def _uncut(body: Volume, *others: Volume) -> list[Volume]:
    return [within_cuts(body, each) for each in (body, *others)]


def _without_thin_sheets(mask: Array) -> Array:
    """The body without the couch, head rest or mask that touches it."""
    core = large_components(ndimage.binary_erosion(mask, border_value=1))
    return ndimage.binary_dilation(core, iterations=3, mask=mask)


def correct_bias_field(image: Volume, out: Array | None = None) -> Volume:
    """MR divided by the mean of the tissue nearby, which removes the gain and most of the bias field."""
    small = image.binned(6.0)
    air, bright = np.percentile(small.voxels, [3, 98])
    values = small.voxels - air
    # Neither bright fat nor noise may decide what counts as tissue, so the split is iterated.
    split = 0.25 * (bright - air)
    for _ in range(3):
        split = 0.4 * np.median(values[values >= split])
    tissue = values >= split
    typical = max(np.median(values[tissue]), 1e-12)
    total = small.holding(np.minimum(values, 2.5 * typical) * tissue).blurred(18).voxels
    share = small.holding(tissue).blurred(18).voxels
    gain = np.clip((total + 0.01 * typical) / (share + 0.01), 0.45 * typical, 2 * typical)
    planes, rows, columns = map(_interpolation, gain.shape, image.voxels.shape)
    gain = rows @ gain.astype(np.float32) @ columns.T
    out = np.empty(image.voxels.shape, np.float32) if out is None else out
    for first in range(0, len(out), _PLANES):  # in slabs, since fresh memory is slow
        slab = slice(first, first + _PLANES)
        near = np.flatnonzero(planes[slab].any(axis=0))
        np.subtract(image.voxels[slab], np.float32(air), out=out[slab])
        out[slab] /= np.tensordot(planes[slab, near], gain[near], 1)
    return image.holding(out)


def _interpolation(count: int, size: int) -> Array:
    """The matrix (size, count) that spreads so many values linearly from end to end of an axis."""
    known = np.linspace(0, size - 1, count)
    return np.column_stack([np.interp(np.arange(size), known, row) for row in np.eye(count)]).astype(
        np.float32
    )
