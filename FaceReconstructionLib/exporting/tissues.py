"""The tissues that models of current and of ultrasound tell apart, numbered as SimNIBS does."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box
from ..imaging.scan import Scan
from ..segmentation.brain import Matter, brain_matter
from ..segmentation.labels import Label
from .head import Head
from .nifti import write_names, write_nifti, write_status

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
BONES = Label.CRANIUM, Label.MANDIBLE, Label.SPINE
_OF_LABEL = {
    Label.SOFT_TISSUE: Tissue.SCALP,
    Label.EYES: Tissue.EYES,
    **dict.fromkeys(BONES, Tissue.COMPACT_BONE),
}
_DIMMEST_MARROW = 0.6  # of soft tissue; where even the brightest bone is darker, there is little marrow
_SPONGY_SHARE = 0.35  # of the marrow's signal


@dataclass(frozen=True, eq=False)
class Signal:
    """What the MR shows, on the input's grid."""

    relative: Array  # 0 in air and about 1 in soft tissue; NaN where the scan shows nothing
    marrow: Array  # in bone, from 0 for the darkest to 1 for the brightest; a half where it is not seen


def signal_of(head: Head) -> Signal:
    assert head.scan is not None
    relative = Scan.of(head.scan).image.interpolated_on(head.labels, np.nan).voxels
    relative[head.status.voxels > 0] = np.nan
    is_bone = np.isin(head.labels.voxels, BONES)
    in_bone, marrow = relative[is_bone], np.zeros_like(relative)
    seen = in_bone[np.isfinite(in_bone)]
    dark, bright = np.percentile(seen, [10, 90]) if len(seen) else (0, 1)
    shares = (in_bone - dark) / max(bright - dark, _DIMMEST_MARROW - dark, 1e-3)
    marrow[is_bone] = np.nan_to_num(shares.clip(0, 1), nan=0.5)
    return Signal(relative, marrow)


def tissues_of(head: Head) -> Volume:
    """The labels as the user left them, with the brain and the bone divided by the image."""
    assert head.scan is not None
    labels, table = head.labels, np.zeros(256, np.uint8)
    table[list(_OF_LABEL)] = list(_OF_LABEL.values())
    tissues = table[labels.voxels]

    cavity = labels.voxels == Label.INTRACRANIAL
    if cavity.any():
        box = bounding_box(cavity, 1)
        image = head.scan.cropped(box).holding(head.scan.voxels[box].astype(np.float32))
        is_unseen = head.status.voxels[box] > 0
        if labels.defaced:  # the rim of the cut is marked too, but holds data
            is_unseen &= ~(image.voxels > np.nanmin(image.voxels))
        image.voxels[is_unseen] = np.nan
        tissues[box] += brain_matter(image, cavity[box], head.weighting, head.from_mean.inverse())

    is_bone = tissues == Tissue.COMPACT_BONE
    if is_bone.any():
        box = bounding_box(is_bone, 1)
        marrow = ndimage.gaussian_filter(head.once(signal_of).marrow[box], 0.5 / labels.spacing)
        # Marrow lies between two tables, which may be thinner than a thick slice.
        is_fine = labels.spacing < 2 * labels.spacing.min()
        cross = ndimage.generate_binary_structure(3, 1)[
            tuple(slice(None) if one else slice(1, 2) for one in is_fine)
        ]
        inside = ndimage.binary_erosion(is_bone[box], cross, border_value=1)
        tissues[box][inside & (marrow > _SPONGY_SHARE)] = Tissue.SPONGY_BONE
    return labels.holding(tissues)


def write_tissues(folder: Path, head: Head) -> None:
    write_nifti(folder / FILE, head.once(tissues_of), "Tissues, numbered as in SimNIBS")
    write_names(folder / NAMES_FILE, ((int(value), *named) for value, named in NAMES.items()))
    write_status(folder, head)
