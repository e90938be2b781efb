"""A head scan made ready for fitting: its kind, its tissue level, and the points of its skin and bone."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry.cloud import Cloud
from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box, large_components
from .bone_points import ct_bone_points
from .mp2rage import denoise_mp2rage
from .skin_points import outer_points, within_cuts

_FINE_MM = 1.25
_COARSE_MM = 2.0
_MAX_EXTENT_MM = 2500.0
_MIN_EXTENT_MM = 30.0
_CT_SKIN_HU = -450.0
_MR_SKIN_LEVEL = 0.3  # of the tissue nearby
_MR_SKIN_CONTRAST = 0.35
_CT_AS_MR = ((-900, -100, 80, 600), (0.0, 0.95, 0.95, 0.15))


class Modality(StrEnum):
    MR = "MR"
    CT = "CT"


def modality_of(volume: Volume) -> Modality:
    """Only CT has air far below zero."""
    values = volume.voxels[::3, ::3, ::3]
    # A float, since numpy 2.0 (Slicer 5.10) crashes comparing bytes with an integer that they cannot hold.
    return Modality.CT if np.mean(values < -500.0) > 0.02 else Modality.MR


def working_volume(volume: Volume) -> Volume:
    """Floats at no finer a spacing than fitting can use, with NaN and scanner padding turned to air."""
    extent = volume.spacing * volume.voxels.shape
    if extent.min() < _MIN_EXTENT_MM or extent.max() > _MAX_EXTENT_MM:
        size = " x ".join(f"{side:.3g}" for side in extent[::-1])
        raise InputError(f"The scan measures {size} mm, which cannot hold a head. Check its voxel spacing.")
    fine = volume.binned(_FINE_MM)
    voxels = fine.voxels
    finite = np.isfinite(voxels)
    if not finite.all():
        voxels = np.where(finite, voxels, voxels[finite].min(initial=0))
    # Blank slices around the data would make the cut through a head look like skin.
    filled = voxels > voxels.min()
    if not filled.any():
        raise InputError("The scan is blank: all its voxels have the same value.")
    fine = fine.holding(voxels).cropped(bounding_box(filled))
    if modality_of(volume) is Modality.CT:
        fine = fine.holding(np.maximum(fine.voxels, -1000))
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
        return kinds[modality_of(volume)].prepared(working_volume(volume))

    @classmethod
    def prepared(cls, image: Volume) -> Self:
        raise NotImplementedError

    @property
    def as_mr(self) -> Volume:
        """The image with soft tissue near 1, and with air and bone dark."""
        raise NotImplementedError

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
        body = _without_thin_sheets(coarse.voxels > _CT_SKIN_HU)
        return cls(*_image_and_skin(image, coarse, body, _CT_SKIN_HU, 0.0))

    @property
    def as_mr(self) -> Volume:
        return self.image.holding(np.interp(self.image.voxels, *_CT_AS_MR))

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
        quiet = denoise_mp2rage(image)
        even = correct_bias_field(quiet)
        coarse = _coarse(even)
        # Dark bone can part the scalp from the brain, and either may be the larger.
        body = large_components(coarse.voxels > _MR_SKIN_LEVEL, 0.1)
        even, skin = _image_and_skin(even, coarse, body, _MR_SKIN_LEVEL, _MR_SKIN_CONTRAST)
        return cls(even, skin, is_loud=quiet is not image)

    @property
    def as_mr(self) -> Volume:
        return self.image


def _coarse(image: Volume) -> Volume:
    return image.binned(_COARSE_MM * 1.25).refined(_COARSE_MM)


def _image_and_skin(
    image: Volume, coarse: Volume, body: Array, level: float, contrast: float
) -> tuple[Volume, Cloud]:
    whole = coarse.holding(body)
    image, coarse, uncut = (within_cuts(whole, each) for each in (image, coarse, whole))
    return image, outer_points(uncut, coarse, image, level, contrast)


def _without_thin_sheets(mask: Array) -> Array:
    """The body without the couch, head rest or mask that touches it."""
    core = large_components(ndimage.binary_erosion(mask, border_value=1))
    return ndimage.binary_dilation(core, iterations=3, mask=mask)


def correct_bias_field(image: Volume) -> Volume:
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
    for size in image.voxels.shape:  # each pass interpolates the first axis and moves it last
        known = np.linspace(0, size - 1, len(gain))
        weights = np.stack([np.interp(np.arange(size), known, row) for row in np.eye(len(known))])
        gain = np.tensordot(gain.astype(np.float32), weights.astype(np.float32), (0, 0))
    return image.holding((image.voxels - np.float32(air)) / gain)
