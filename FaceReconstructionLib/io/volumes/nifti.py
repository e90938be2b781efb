"""NIfTI, where ITK alone would misread: it pads a truncated file, and drops the shear of an sform."""

import gzip
import json
import os
import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.vectors import Array, length
from ...geometry.volume import Volume
from .headers import check_size, image_header, known_modality, volume_of

_PERMISSIVE = "ITK_NIFTI_SFORM_PERMISSIVE"
_HEADER_BYTES = 348
_UNITS_MM = {1: 1000.0, 3: 0.001}
_SCANNER = 1


def read_nifti(path: Path) -> Volume:
    was_set = _PERMISSIVE in os.environ
    os.environ.setdefault(_PERMISSIVE, "1")  # only for now, since Slicer's own reader is in this process too
    try:
        reader = image_header(path, "NiftiImageIO")
        check_size(path, reader.GetSize(), reader.GetNumberOfComponents())
        needed = (
            float(reader.GetMetaData("vox_offset"))
            + np.prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) / 8
        )
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            header = file.read(_HEADER_BYTES)
            if file.seek(0, 2) < needed:
                raise EOFError
        return replace(_placed(volume_of(reader.Execute()), header), modality=_sidecar_modality(path))
    finally:
        if not was_set:
            del os.environ[_PERMISSIVE]


def _sidecar_modality(path: Path) -> str | None:
    """BIDS keeps the DICOM header's facts in a JSON file of the same name."""
    sidecar = path.with_name(re.sub(r"(?i)\.\w+(\.gz)?$", ".json", path.name))
    try:
        return known_modality(json.loads(sidecar.read_bytes())["Modality"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _placed(volume: Volume, header: bytes) -> Volume:
    order = next(
        (order for order in "<>" if struct.unpack_from(f"{order}i", header)[0] == _HEADER_BYTES), None
    )
    if order is None:  # NIfTI-2
        return volume
    has_qform, sform_code, *values = struct.unpack_from(f"{order}2h18f", header, 252)
    unit = _UNITS_MM.get(header[123] & 7, 1.0)
    sform = unit * np.reshape(values[6:], (3, 4))
    if sform_code <= 0 or not abs(np.linalg.det(sform[:, :3])) > 0:
        return volume
    by_sform = Volume(volume.voxels, np.vstack([sform[:, [2, 1, 0, 3]], [0, 0, 0, 1]]))
    if has_qform <= 0:
        return by_sform
    qform = unit * _qform(values[:6], struct.unpack_from(f"{order}4f", header, 76))
    corners = np.column_stack(
        [np.indices((2, 2, 2)).reshape(3, -1).T * volume.voxels.shape[::-1], np.ones(8)]
    )
    apart = length(corners @ (sform - qform).T).max()
    if apart < 0.5:
        return by_sform
    # An sform of another code is a registration, perhaps scaled to an atlas. Slicer passes over it too.
    is_shear = np.abs(sform - qform)[:, 3].max() < 0.5 and apart < 0.02 * length(
        qform[:, :3] @ corners[-1, :3]
    )
    used, chosen = ("sform", by_sform) if sform_code == _SCANNER or is_shear else ("qform", volume)
    note = (
        f"The scan's qform and sform disagree by up to {apart:.0f} mm. The results are placed by its {used}."
    )
    return replace(chosen, notes=(note,))


def _qform(values: list[float], steps: tuple[float, ...]) -> Array:
    axis, (handedness, *spacing) = np.array(values[:3]), steps
    rotation = Rotation.from_quat([*axis, np.sqrt(max(1 - axis @ axis, 0))]).as_matrix()
    return np.column_stack([rotation * spacing * [1, 1, -1 if handedness < 0 else 1], values[3:]])
