"""The tissues that models of current and of ultrasound tell apart, numbered as SimNIBS does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box
from ..imaging.modality import Levels, Modality
from ..imaging.noise import denoise
from ..imaging.scan import correct_bias_field
from ..segmentation.brain import Matter, brain_matter
from ..segmentation.labels import Label
from ..segmentation.masks import among, shrunk, touching
from .head import Head
from .nifti import write_names, write_nifti

FILE, NAMES_FILE = "tissues.nii.gz", "tissues.tsv"


class Tissue(IntEnum):
    WHITE_MATTER = Matter.WHITE
    GREY_MATTER = Matter.GREY
    CSF = Matter.CSF
    SCALP = 5
    EYES = 6
    COMPACT_BONE = 7
    SPONGY_BONE = 8


NAMES: dict[int, tuple[str, tuple[int, int, int]]] = {
    Tissue.WHITE_MATTER: ("White matter", (230, 230, 230)),
    Tissue.GREY_MATTER: ("Grey matter", (129, 129, 129)),
    Tissue.CSF: ("CSF", (104, 163, 255)),
    Tissue.SCALP: ("Scalp", (255, 166, 133)),
    Tissue.EYES: ("Eyes", (255, 240, 0)),
    Tissue.COMPACT_BONE: ("Compact bone", (255, 239, 179)),
    Tissue.SPONGY_BONE: ("Spongy bone", (255, 138, 57)),
}
_DIMMEST_MARROW = 0.6  # of soft tissue; where even the brightest bone is darker, there is little marrow
_SPONGY_SHARE = 0.35  # of the marrow's signal
_NOISE_MM = 1.0
_MARGIN = 6  # voxels of air around the head, into which its edge may be blurred
FULL = 126  # the greatest byte that `softened` can add to another
USUAL = 40  # the byte for the signal of the tissue nearby, which leaves room for fat


@dataclass(frozen=True, eq=False)
class Signal:
    """What the MR shows in the box around the head, with its bias field taken out."""

    box: tuple[slice, ...]
    levels: Array  # bytes, from 0 in air. Where the scan shows nothing, those of a middling marrow.
    marrow: Array  # for each level in bone, from 0 for the darkest to 1 for the brightest


def signal_of(head: Head) -> Signal:
    assert head.scan is not None
    box, scan = bounding_box(head.labels.voxels > 0, _MARGIN), _quiet(head.scan)
    relative = correct_bias_field(scan.cropped(box)).voxels
    relative *= USUAL
    found, is_seen = relative.clip(0, FULL, out=relative).astype(np.uint8), head.status.voxels[box] == 0
    in_bone = found[::2, ::2, ::2][(is_bone(head.labels.voxels[box]) & is_seen)[::2, ::2, ::2]]
    dark, bright = np.percentile(in_bone, [10, 90]) if len(in_bone) else (0, 0)
    bright = max(bright, _DIMMEST_MARROW * USUAL, dark + 1)
    np.copyto(found, np.uint8((dark + bright) / 2), where=~is_seen)
    return Signal(
        box, softened(found, _NOISE_MM, scan.spacing), np.interp(np.arange(FULL + 1), [dark, bright], [0, 1])
    )


def _quiet(scan: Volume) -> Volume:
    """With air for its padding, its NaN and an MP2RAGE's noise. Most scans need no copy."""
    levels = Levels.of(replace(scan, modality=Modality.MR))
    scan = levels.without_padding(scan)
    if scan.voxels.dtype.kind == "f" and not np.isfinite(scan.voxels).all():
        scan = scan.holding(np.where(np.isfinite(scan.voxels), scan.voxels, np.float32(levels.air)))
    sample = scan.holding(scan.voxels[::2, ::2, ::2].astype(np.float32))
    if denoise(sample) is sample:
        return scan
    return denoise(scan.holding(scan.voxels.astype(np.float32)))


def is_bone(labels: Array) -> Array:
    return among(labels, (Label.CRANIUM, Label.MANDIBLE, Label.SPINE))


def softened(levels: Array, reach: float, spacing: Array) -> Array:
    """Bytes up to `FULL`, blurred over `reach` mm each way. Floats would be far slower."""
    for axis, side in enumerate(spacing):
        step, blurred = max(round(reach / side), 1), levels.copy()
        rows, results = np.moveaxis(levels, axis, 0), np.moveaxis(blurred, axis, 0)[step:-step]
        pairs = rows[step:] + rows[:-step]
        pairs += 1  # rounded up here and down below, so that nothing drifts
        pairs >>= 1
        np.add(pairs[step:], pairs[:-step], out=results)
        results >>= 1
        for _ in range(round(np.log2(side / reach))):  # a larger voxel takes less from its neighbours
            results += rows[step:-step]
            results >>= 1
        levels = blurred
    return levels


def tissues_of(head: Head) -> Volume:
    """The labels as the user left them, with the brain and the bone divided by the image."""
    labels = head.layers
    found, cavity = np.zeros(labels.voxels.shape, np.uint8), labels.voxels == Label.INTRACRANIAL.value
    box = bounding_box(cavity, 1)
    matter = _matter_in(head, cavity[box], box)
    # The label's outermost voxels may be the bone's innermost.
    is_dark, by_bone = cavity[box] & (matter == 0), touching(is_bone(labels.voxels[box]))
    found[box] = matter + is_dark * np.where(by_bone, np.uint8(Tissue.COMPACT_BONE), np.uint8(Tissue.CSF))

    signal = head.once(signal_of)
    around, tissues = labels.voxels[signal.box], found[signal.box]
    bone = is_bone(around)
    # Marrow lies between two tables, which may be thinner than a thick slice.
    inside = shrunk(bone, 1.0, np.where(labels.spacing < 2 * labels.spacing.min(), 1.0, 2.0))
    is_spongy = signal.levels >= int(np.searchsorted(signal.marrow, _SPONGY_SHARE))
    tissues += bone * np.uint8(Tissue.COMPACT_BONE)
    tissues += (inside & is_spongy) * np.uint8(Tissue.SPONGY_BONE - Tissue.COMPACT_BONE)
    tissues += (around == Label.SOFT_TISSUE.value) * np.uint8(Tissue.SCALP)
    tissues += (around == Label.EYES.value) * np.uint8(Tissue.EYES)
    return labels.holding(found)


def _matter_in(head: Head, cavity: Array, box: tuple[slice, ...]) -> Array:
    assert head.scan is not None
    image = head.scan.cropped(box).holding(head.scan.voxels[box].astype(np.float32, order="C"))
    is_unseen = head.status.voxels[box] > 0
    if head.labels.defaced:  # the rim of the cut is marked too, but holds data
        is_unseen &= ~(image.voxels > np.nanmin(image.voxels))
    image.voxels[is_unseen] = np.nan
    return brain_matter(image, cavity, head.weighting, _to_model(head))


def _to_model(head: Head) -> Callable[[Array], Array]:
    """The affine map of this braincase onto the mean head's, which follows a long or a broad brain."""
    wall = np.unique(head.prior.anatomy.cavity_triangles)
    own = np.column_stack([head.meshes.vertices[wall], np.ones(len(wall))])
    matrix = np.linalg.lstsq(own, head.prior.shape.mean[wall])[0]
    return lambda points: points @ matrix[:3] + matrix[3]


def write_tissues(folder: Path, head: Head) -> None:
    write_nifti(folder / FILE, head.once(tissues_of), "Tissues, numbered as in SimNIBS")
    write_names(folder / NAMES_FILE, ((int(value), *named) for value, named in NAMES.items()))
