"""NIfTI, where ITK alone would misread: it pads a truncated file, and drops the shear of an sform."""

import gzip
import os
import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.meshing.tags import DEFACED
from ...geometry.vectors import Array, length
from ...geometry.volume import Forms, Volume
from ...threads import together
from .headers import FLIP, NO_ORIENTATION, checked_frame, image_header, read_frame

REVERSED_AXES = [2, 1, 0, 3]  # the columns of a matrix, between our order of voxels and NIfTI's
_DESCRIPTION = slice(148, 228)
_PERMISSIVE = "ITK_NIFTI_SFORM_PERMISSIVE"
_HEADER_BYTES = 348
_BLOCK_BYTES = 1 << 20
_SECOND_VERSION = b"n+2\0"
_UNITS_MM = {1: 1000.0, 3: 0.001}
_SCANNER = 1
_HALF_TURN = 1e-7
_AGREEMENT_MM = 0.5
_SLIGHT_SHEAR = 0.02  # of the volume's diagonal


def is_nifti_2(path: Path) -> bool:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        return file.read(8)[4:] == _SECOND_VERSION


def read_nifti(path: Path, frame: str | None) -> Volume:
    """NIfTI-1 in one file, with only what Slicer bundles."""
    was_set = _PERMISSIVE in os.environ
    os.environ.setdefault(_PERMISSIVE, "1")  # only for now, since Slicer's own reader is in this process too
    try:
        reader = image_header(path, "NiftiImageIO")
        needed = (
            float(reader.GetMetaData("vox_offset"))
            + np.prod(reader.GetSize(), dtype=float) * int(reader.GetMetaData("bitpix")) / 8
        )
        volume, header = together(
            partial(read_frame, reader, checked_frame(path, reader, frame)),
            partial(_header_if_whole, path, needed),
        )
    finally:
        if not was_set:
            del os.environ[_PERMISSIVE]
    voxels = volume.voxels
    order = "<" if int.from_bytes(header[:4], "little") == _HEADER_BYTES else ">"
    handedness, *steps = struct.unpack_from(f"{order}4f", header, 76)
    qform_code, sform_code, *values = struct.unpack_from(f"{order}2h18f", header, 252)
    steps = [abs(step) or 1.0 for step in steps]
    qform = _qform(values[:6], steps, handedness) if qform_code > 0 else None
    sform = np.vstack([np.reshape(values[6:], (3, 4)), [0, 0, 0, 1]]) if sform_code > 0 else None
    affine, notes = nifti_placement(voxels.shape[::-1], steps, header[123], qform, sform, sform_code)
    forms = Forms(np.array(steps), header[123], qform, max(qform_code, 0), sform, max(sform_code, 0))
    is_defaced = DEFACED.encode() in header[_DESCRIPTION]  # as our own exports say
    return Volume(voxels, affine[:, REVERSED_AXES], is_defaced, notes, forms=forms)


def _header_if_whole(path: Path, needed_bytes: float) -> bytes:
    """A compressed file is read to its end, which tests its checksum too."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        header, size = file.read(_HEADER_BYTES), path.stat().st_size
        if isinstance(file, gzip.GzipFile):
            size = len(header) + sum(map(len, iter(partial(file.read, _BLOCK_BYTES), b"")))
    if size < needed_bytes:
        raise EOFError
    return header


def nifti_placement(
    size: Sequence[int],
    steps: Sequence[float],
    units: int,
    qform: Array | None,
    sform: Array | None,
    sform_code: int,
) -> tuple[Array, tuple[str, ...]]:
    """The matrix from (i, j, k) to RAS millimetres that Slicer would choose, and what users must be told."""
    to_mm = np.diag([*np.full(3, _UNITS_MM.get(units & 7, 1.0)), 1])
    if sform is None or not abs(np.linalg.det(sform)) > 0:
        if qform is None:
            return to_mm @ FLIP @ np.diag([*steps, 1]), (NO_ORIENTATION,)
        return to_mm @ qform, ()
    if qform is None:
        return to_mm @ sform, ()
    qform, sform = to_mm @ qform, to_mm @ sform
    corners = np.column_stack([np.indices((2, 2, 2)).reshape(3, -1).T * size, np.ones(8)])
    apart = length(corners @ (sform - qform)[:3].T).max()
    if apart < _AGREEMENT_MM:
        return sform, ()
    # An sform of another code is a registration, perhaps scaled to an atlas. Slicer passes over it too.
    same_origin = np.abs(sform - qform)[:, 3].max() < _AGREEMENT_MM
    is_shear = same_origin and apart < _SLIGHT_SHEAR * length(qform[:3, :3] @ size)
    used, chosen = ("sform", sform) if sform_code == _SCANNER or is_shear else ("qform", qform)
    note = (
        f"The scan's qform and sform disagree by up to {apart:.0f} mm. The results are placed by its {used}."
    )
    return chosen, (note,)


def _qform(values: list[float], steps: list[float], handedness: float) -> Array:
    axis = np.array(values[:3])
    rest = 1 - axis @ axis
    # As in the standard's own code, a half turn is not left to the rounding of single precision.
    rotation = Rotation.from_quat([*axis, np.sqrt(rest) if rest > _HALF_TURN else 0]).as_matrix()
    axes = rotation * steps * [1, 1, -1 if handedness < 0 else 1]
    return np.vstack([np.column_stack([axes, values[3:]]), [0, 0, 0, 1]])
