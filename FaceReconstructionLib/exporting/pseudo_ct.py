"""Hounsfield units estimated from an MR's tissues, for attenuation and acoustics. Not for planning a dose.

A label of bone ends where a CT falls to 300 HU, and may be a little off. So a voxel's value rests on how much
bone is around it as well as on its signal. The numbers are rounded from those with the least absolute error
on T1s simulated from CTs of pyCERR and the Visible Human female. None was fitted to a pair of MR and CT.
"""

import json
from pathlib import Path

import numpy as np

from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box
from ..segmentation.labels import Label
from .head import Head
from .nifti import write_nifti
from .tissues import FULL, USUAL, Tissue, is_bone, signal_of, softened, tissues_of

FILE, SIDECAR_FILE = "pseudo-ct.nii.gz", "pseudo-ct.json"
WARNING = "Estimated from MR. Not for dose planning."

_AIR_HU, _INNER_AIR_HU, _TISSUE_HU = -1000, -940, 30  # sinuses and air cells hold thin walls
_HU = {Tissue.WHITE_MATTER: 28, Tissue.GREY_MATTER: 36, Tissue.CSF: 15, Tissue.EYES: 15}
_INNER_AIR = max(Tissue) + 1
_MUSCLE_AND_FAT = 30, 90  # percentiles of the soft tissue's signal
_DIMMEST_FAT = 1.6  # of muscle, so that none is found where the scan suppresses it
_MUSCLE_TO_FAT = (0.1, 0.65), (35, -85)  # HU, by the way from the one signal to the other
_BONE_HU = 1400, 500  # in thick bone, with no marrow signal and with the most
_SOLIDITY = (0, 0.25, 0.5, 0.75, 1), (0, 0.1, 0.28, 0.46, 1)  # how much of that, by the share of bone around
_NEAR_MM, _WIDE_MM = 1.0, 2.0  # a CT's blur, and the reach at which a bone counts as thin
_CELLS_MM, _MOST_CELLS = 4.0, 14  # this near a sinus, dark bone may be air cells, and loses up to this share
_FILLED = (0.6, 1.3), (1, 4)  # by its signal, the power of a voxel's share of air: a bright one holds little
_NEITHER = FULL // 2  # between air at 0 and bone at FULL


def pseudo_ct_of(head: Head) -> Volume:
    whole, found = head.layers, np.full(head.labels.voxels.shape, _AIR_HU, np.int16)
    signal = head.once(signal_of)
    labels, is_inner_air = whole.voxels[signal.box], whole.voxels[signal.box] == Label.AIR.value
    sides = is_bone(labels).view(np.uint8) + ((labels > 0) & ~is_inner_air).view(np.uint8)
    near = softened(sides * np.uint8(_NEITHER), _NEAR_MM, whole.spacing)
    around = (near + softened(near, _WIDE_MM, whole.spacing)) >> 1
    if is_inner_air.any():
        box = bounding_box(is_inner_air, round(2 * _CELLS_MM / whole.spacing.min()))
        air = is_inner_air[box] * np.uint8(FULL)
        for reach in (_WIDE_MM, _CELLS_MM):
            air = softened(air, reach, whole.spacing)
        around[box] -= np.minimum(np.minimum(air >> 1, np.uint8(_MOST_CELLS)), around[box])
    np.maximum(around, np.uint8(_NEITHER), out=around)
    np.copyto(around, near, where=near <= _NEITHER)

    tissues = head.once(tissues_of).voxels[signal.box] + is_inner_air * np.uint8(_INNER_AIR)
    soft = _soft_table(signal.levels[::2, ::2, ::2][tissues[::2, ::2, ::2] == Tissue.SCALP.value])
    added = _bone_and_air_table(signal.marrow)
    for plane, *rows, levels in zip(found[signal.box], tissues, around, signal.levels, strict=True):
        of_tissue, of_share = (row * np.int16(FULL + 1) + levels for row in rows)
        np.add(soft.take(of_tissue), added.take(of_share), out=plane)
    np.maximum(found, np.int16(_AIR_HU), out=found)
    return whole.holding(found)


def _soft_table(in_scalp: Array) -> Array:
    """HU by tissue and signal, as if there were no bone or air."""
    table = np.full((_INNER_AIR + 1, FULL + 1), _TISSUE_HU, np.int16)
    for tissue, value in _HU.items():
        table[tissue] = value
    table[_INNER_AIR] += _INNER_AIR_HU - _AIR_HU
    if len(in_scalp):
        muscle, fat = np.percentile(in_scalp, _MUSCLE_AND_FAT)
        fatness = (np.arange(FULL + 1) - muscle) / (max(fat, _DIMMEST_FAT * muscle, muscle + 1) - muscle)
        table[Tissue.SCALP] = np.interp(fatness, *_MUSCLE_TO_FAT)
    return table


def _bone_and_air_table(marrow: Array) -> Array:
    """What they add, by their share around a voxel and its signal."""
    shares = np.arange(FULL + 1) / _NEITHER - 1
    bone = np.outer(np.interp(shares, *_SOLIDITY), np.interp(marrow, [0, 1], _BONE_HU) - _TISSUE_HU)
    air = np.maximum(-shares, 0)[:, None] ** np.interp(np.arange(FULL + 1) / USUAL, *_FILLED)
    return np.rint(bone + air * (_AIR_HU - _TISSUE_HU)).astype(np.int16)


def write_pseudo_ct(folder: Path, head: Head) -> None:
    write_nifti(folder / FILE, head.once(pseudo_ct_of), WARNING, is_labels=False)
    described = {"Description": f"{WARNING} {head.caveat}".strip(), "Units": "HU", "Modality": "CT"}
    (folder / SIDECAR_FILE).write_text(json.dumps(described, indent=2) + "\n", encoding="utf-8")
