"""Hounsfield units estimated from an MR's tissues, for attenuation and acoustics. Not for planning a dose.

The values are rounded from the quantiles of each label in CTs of pyCERR, InVesalius and the Visible Human
female. None was fitted to a pair of MR and CT.
"""

import json
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..geometry.volume import Volume, bounding_box
from ..segmentation.labels import Label
from .head import Head
from .nifti import write_nifti, write_status
from .tissues import BONES, Tissue, signal_of, tissues_of

FILE, SIDECAR_FILE = "pseudo-ct.nii.gz", "pseudo-ct.json"
WARNING = "Estimated from MR. Not for dose planning."

_AIR_HU, _INNER_AIR_HU = -1000, -920  # sinuses and air cells hold thin walls
_HU = {Tissue.WHITE_MATTER: 28, Tissue.GREY_MATTER: 36, Tissue.CSF: 15, Tissue.SCALP: 35, Tissue.EYES: 15}
_MUSCLE_TO_FAT = (0.9, 1.5), (35, -90)  # by the signal, in weightings in which fat is bright
_BRIGHT_FAT = ("T1", "PD")
# With no marrow signal and with the most. The face's bones are thinner than a voxel, and so fainter.
_BRAINCASE_HU, _JAW_HU, _OTHER_BONE_HU = (1400, 650), (1200, 500), (800, 350)
_BRAINCASE_MM = 10.0  # from the intracranial space
_BLUR_MM = 0.7  # as a clinical CT's


def pseudo_ct_of(head: Head) -> Volume:
    whole, found = head.labels, np.full(head.labels.voxels.shape, _AIR_HU, np.int16)
    if not whole.voxels.any():
        return whole.holding(found)
    box = bounding_box(whole.voxels > 0, 3)
    labels, tissues, signal = whole.voxels[box], head.once(tissues_of).voxels[box], head.once(signal_of)
    table = np.full(max(Tissue) + 1, _AIR_HU, np.float32)
    table[list(_HU)] = list(_HU.values())
    values = table[tissues]
    values[labels == Label.AIR] = _INNER_AIR_HU
    if head.weighting in _BRIGHT_FAT:
        is_soft = tissues == Tissue.SCALP
        values[is_soft] = np.interp(np.nan_to_num(signal.relative[box][is_soft], nan=1), *_MUSCLE_TO_FAT)

    reach = 2 * np.round(_BRAINCASE_MM / whole.spacing).astype(int) + 1
    is_bone, near = np.isin(labels, BONES), ndimage.maximum_filter(labels == Label.INTRACRANIAL, reach)
    # Blurred, so that no step shows within a bone.
    share = ndimage.uniform_filter(near.astype(np.float32), reach // 2 + 1)[is_bone, None]
    of_bone = labels[is_bone, None]
    ends = _OTHER_BONE_HU + share * (of_bone == Label.CRANIUM) * np.subtract(_BRAINCASE_HU, _OTHER_BONE_HU)
    dark, bright = np.where(of_bone == Label.MANDIBLE, _JAW_HU, ends).T
    values[is_bone] = dark + signal.marrow[box][is_bone] * (bright - dark)

    # A voxel at a boundary holds some of each side, however large it is.
    sigmas = np.maximum(_BLUR_MM / whole.spacing, 0.45)
    found[box] = np.rint(ndimage.gaussian_filter(values, sigmas, mode="nearest", truncate=3))
    return whole.holding(found)


def write_pseudo_ct(folder: Path, head: Head) -> None:
    write_nifti(folder / FILE, head.once(pseudo_ct_of), WARNING, is_labels=False)
    described = {"Description": f"{WARNING} {head.caveat}".strip(), "Units": "HU", "Modality": "CT"}
    (folder / SIDECAR_FILE).write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")
    write_status(folder, head)
