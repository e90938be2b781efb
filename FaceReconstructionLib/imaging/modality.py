"""Whether a volume is a CT or an MR, and the values that air and soft tissue have in it."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..geometry.vectors import Array
from ..geometry.volume import Volume, large_components

AIR_HU = -1000.0
_SOFT_TISSUE_HU, _DRY_BONE_HU = 30.0, 900.0
_CALIBRATED_AIR, _CALIBRATED_TISSUE = (-1100.0, -900.0), (-120.0, 110.0)  # from fat to contrast agent
_STEP_MM = 3.0  # between the voxels that are looked at
_THICK_MM = 15.0  # soft tissue is thicker than this, and dry bone is not
_LEAST_THICK_SHARE = 0.02
_WALL_MM = 24.0  # scalp and bone together are thinner
_LEAST_LINES = 100
# In units in which air is 0 and soft tissue 1. In CT, fat is 0.87 and even faint bone 1.2.
_IN_BODY, _BRIGHT_BONE, _DARK_BONE = 0.5, 1.2, 0.6
_DIP = 0.83  # of the tissue beyond it; fat under bone in CT is brighter
_FEATURELESS = 0.045  # the usual step between voxels of soft tissue is less in CT, and more in MR
_LEAST_BRIGHT_SHARE = 0.12  # of the lines into a CT; those into neck and shoulders meet no bone
_LEAST_DARK_SHARE = 0.4  # of those into an MR, which has 0.55 to 0.9
_MOST_DARK_IN_CT = 0.3  # sinuses and a mask give about 0.2
_SOLID_SHARE = 0.2  # of a label's voxels, that have neighbours like them; noise leaves an image few
_AMPLE_VOXELS = 16_000_000  # of a larger volume, only some planes are looked at for that
_SATURATED_SHARE = 0.08  # of the body: bone is more, and the fat that an MR clips is less
_APART = 0.15  # of the range of values: padding is further than this from air
_LEAST_PADDED_SHARE = 0.02
_CORNERS = np.ix_([0, -1], [0, -1], [0, -1])


class Modality(StrEnum):
    MR = "MR"
    CT = "CT"


def checked_modality(modality: str | None) -> str | None:
    """As "CT" or "MR", from either in any case. None leaves it to be found."""
    if modality is not None and str(modality).upper() not in Modality.__members__:
        raise InputError(f"The modality must be 'ct' or 'mr', not {modality!r}.")
    return None if modality is None else str(modality).upper()


def with_modality(volume: Volume, modality: str | None) -> Volume:
    """The volume as the user says it is."""
    stated = checked_modality(modality)
    return volume if stated in (None, volume.modality) else replace(volume, modality=stated)


def modality_of(volume: Volume) -> Modality:
    """As the user or the header says, or else as the image shows. A label map does not count as CT."""
    return Modality(volume.modality) if volume.modality else Levels.of(volume).modality


def is_ct(volume: Volume) -> bool:
    """Labels drawn on a CT may keep its header. Unlike a CT of a few densities, they are not negative."""
    if modality_of(volume) is not Modality.CT:
        return False
    return not (volume.modality and is_label_map(volume) and np.nanmin(volume.voxels) >= 0)


@dataclass(frozen=True, eq=False)
class Levels:
    """The values of a volume, as it is stored."""

    modality: Modality
    air: float
    tissue: float  # the usual value inside the body; in a dry skull, that of its bone
    is_dry: bool  # the body is thin everywhere
    padding: float | None  # what fills the space that was not scanned, where that is unlike air

    @classmethod
    def of(cls, volume: Volume) -> "Levels":
        strides = np.maximum(np.round(_STEP_MM / volume.spacing), 1).astype(int)
        values = volume.voxels[:: strides[0], :: strides[1], :: strides[2]].astype(np.float32)
        spacing = strides * volume.spacing
        for air, padding in _candidates_for_air(values):
            filled = np.where(np.isfinite(values) & ~_padded(values, padding), values, air)
            air, tissue, inside = _air_and_tissue(filled, air, spacing)
            if inside is not None or _within(air, _CALIBRATED_AIR):
                break
        if volume.modality:
            return cls(Modality(volume.modality), air, tissue, inside is None, padding)
        shown = None
        if inside is not None and tissue > air:
            shown = _shown_by_bone((filled - air) / (tissue - air), inside, spacing)
        if shown is None or (shown is Modality.CT and is_label_map(volume)):
            shown = Modality.CT if _is_hounsfield(air, tissue, inside is None) else Modality.MR
        return cls(shown, air, tissue, inside is None, padding)

    def without_padding(self, volume: Volume) -> Volume:
        """The padding is NaN. An MR that was masked out of a black background keeps that."""
        if self.padding is None:
            return volume
        if self.modality is Modality.MR and 0 < self.air - self.padding < 0.5 * (self.tissue - self.air):
            return volume
        voxels = volume.voxels.astype(np.float32)
        voxels[voxels == self.padding if self.padding < self.air else _padded(voxels, self.padding)] = np.nan
        return volume.holding(voxels)

    def binned_without_padding(self, volume: Volume, spacing: float) -> Volume:
        """The usual padding of a CT is darker than any tissue, so its value alone gives it away."""
        if self.modality is Modality.CT and self.padding is not None and self.padding < self.air:
            return volume.binned(spacing, self.padding)
        return self.without_padding(volume).binned(spacing)

    def in_hounsfield(self, ct: Volume) -> Volume:
        """With a note, if its values had to be changed."""
        if _is_hounsfield(self.air, self.tissue, self.is_dry):
            return ct
        what, target = ("dry bone", _DRY_BONE_HU) if self.is_dry else ("soft tissue", _SOFT_TISSUE_HU)
        gain = (target - AIR_HU) / max(self.tissue - self.air, 1e-30)
        note = (
            f"The CT is not in Hounsfield units, so it was rescaled: its air ({self.air:.4g}) to "
            f"{AIR_HU:.0f} HU and its {what} ({self.tissue:.4g}) to {target:.0f} HU."
        )
        voxels = (ct.voxels - np.float32(self.air)) * np.float32(gain) + np.float32(AIR_HU)
        return replace(ct, voxels=voxels, notes=tuple(dict.fromkeys((*ct.notes, note))))


def is_label_map(volume: Volume) -> bool:
    """Most labels fill solid blocks. Most values of a measured image are met only in passing."""
    voxels = volume.voxels
    apart = 2 * (voxels.size // _AMPLE_VOXELS + 1)
    first = voxels[:-1:apart, :-1:2, :-1:2]
    solid = (first == voxels[1::apart, :-1:2, :-1:2]) & (first == voxels[:-1:apart, 1::2, :-1:2])
    solid &= first == voxels[:-1:apart, :-1:2, 1::2]
    step = first.size // 300_000 + 1
    _, label, counts = np.unique(first.ravel()[::step], return_inverse=True, return_counts=True)
    return bool(np.median(np.bincount(label, solid.ravel()[::step]) / counts) > _SOLID_SHARE)


def _within(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] < value < limits[1]


def _is_hounsfield(air: float, tissue: float, is_dry: bool) -> bool:
    return _within(air, _CALIBRATED_AIR) and (is_dry or _within(tissue, _CALIBRATED_TISSUE))


def _candidates_for_air(values: Array) -> list[tuple[float, float | None]]:
    """Air and padding, the likelier first. One value that fills the corners is padding, or blanked air."""
    kinds, counts = np.unique(values[_CORNERS], return_counts=True)
    filler, finite = float(kinds[counts.argmax()]), values[np.isfinite(values)]
    rest = finite[finite != filler]
    if not len(rest):
        return [(float(np.nan_to_num(filler)), None)]
    darkest, bright = map(float, np.percentile(rest, [0.5, 98]))
    is_apart = abs(filler - darkest) > _APART * (bright - darkest) and not _within(filler, _CALIBRATED_AIR)
    if len(finite) - len(rest) < _LEAST_PADDED_SHARE * len(finite) or not is_apart:
        return [(float(np.percentile(finite, 0.5)), None)]
    return [(darkest, filler), (min(darkest, filler), None)]


def _padded(values: Array, padding: float | None) -> Array:
    """Tissue may have the padding's value too, but not all the way from a corner."""
    if padding is None:
        return np.zeros(values.shape, bool)
    pieces = ndimage.label(values == padding)[0]
    return np.isin(pieces, pieces[_CORNERS]) & (pieces > 0)


def _air_and_tissue(values: Array, darkest: float, spacing: Array) -> tuple[float, float, Array | None]:
    """Also the thick of the body, if it has any. The split is iterated, lest bone or fat set it."""
    tissue = darkest + 0.35 * (float(np.percentile(values, 99)) - darkest)
    for _ in range(4):
        body = values >= darkest + _IN_BODY * (tissue - darkest)
        tissue = float(np.median(values[body]))
    air = float(np.median(values[values <= max(darkest + 0.25 * (tissue - darkest), values.min())]))
    inside = ndimage.minimum_filter(body, np.ceil(_THICK_MM / spacing).astype(int))
    if inside.sum() <= _LEAST_THICK_SHARE * body.sum() or body.all():
        return air, tissue, None
    return air, float(np.median(values[inside])), inside


def _shown_by_bone(relative: Array, inside: Array, spacing: Array) -> Modality | None:
    """Lines from the air into a head cross bone, which is bright in CT and dark in MR."""
    # Without the couch, behind which air would pass for dark bone.
    near = ndimage.maximum_filter(large_components(inside, 0.1), np.ceil(2 * _WALL_MM / spacing).astype(int))
    body, brightest, darks, brights = near & (relative > _IN_BODY), relative.max(), [], []
    for axis in range(3):
        steps = np.arange(max(int(_WALL_MM / spacing[axis]), 1) + 1)
        for direction in (1, -1):
            lines, entered = (np.moveaxis(each, axis, -1)[..., ::direction] for each in (relative, body))
            first = entered.argmax(axis=-1)
            used = (first > 0) & (first + steps[-1] < lines.shape[-1])
            walls = np.take_along_axis(lines[used], first[used, None] + steps, axis=1)
            walls = walls[walls[:, -1] > _IN_BODY]  # not those that only graze the head
            # A narrow window saturates bone and turns fat black, so there only what lies under it counts.
            under = steps > (walls == brightest).argmax(axis=1)[:, None]
            # Coarse voxels leave of MR's dark bone only a dip under the fat. Under CT's bone there is none.
            dips = (steps > walls.argmax(axis=1)[:, None]) & (walls < _DIP * np.minimum(walls[:, -1:], 1))
            darks.append((((walls < _DARK_BONE) & under) | dips).any(axis=1))
            brights.append(~darks[-1] & (walls.max(axis=1) > _BRIGHT_BONE))
    if sum(map(len, darks)) < _LEAST_LINES:
        return None
    dark, bright = np.concatenate(darks).mean(), np.concatenate(brights).mean()
    texture = np.median(np.abs(relative - np.roll(relative, 1, (0, 1, 2)))[inside])
    is_windowed = np.mean(relative[body] == brightest) > _SATURATED_SHARE
    # A cone-beam CT is noisy, and a mask or a narrow window gives a CT dark layers, so any sign will do.
    is_brighter = bright > dark * (0.8 if is_windowed else 1 if dark < _MOST_DARK_IN_CT else 2)
    if bright > _LEAST_BRIGHT_SHARE and ((texture < _FEATURELESS and dark < _MOST_DARK_IN_CT) or is_brighter):
        return Modality.CT
    return Modality.MR if dark > _LEAST_DARK_SHARE else None
