"""The formats that nibabel reads for us: FreeSurfer's MGH, MINC, Analyze, and NIfTI-2 or NIfTI in a pair."""

import glob
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import FaceReconstructionError, InputError
from ...geometry.vectors import Array
from ...geometry.volume import Forms, Volume
from ...optional import require
from .headers import NO_ORIENTATION, check_size, chosen_frame
from .nifti import REVERSED_AXES, nifti_placement

_HDF5 = b"\x89HDF"


def read_with_nibabel(path: Path, frame: str | None) -> Volume:
    """A damaged file raises `ValueError`."""
    nibabel = require("nibabel")
    with path.open("rb") as file:
        if file.read(len(_HDF5)) == _HDF5:  # MINC 2
            require("h5py")
    if path.suffix.lower() == ".hdr" and not list(path.parent.glob(f"{glob.escape(path.stem)}.[iI][mM][gG]")):
        raise InputError(f"{path} is only a header: its voxels, {path.stem}.img, are not beside it.")
    try:
        image = nibabel.load(path, mmap=False)
        is_minc = isinstance(image, nibabel.Minc1Image)
        size = image.shape[-3:] + image.shape[:-3] if is_minc else image.shape  # MINC has time first
        check_size(path, size[:3], len(image.get_data_dtype().names or "1"))
        place = np.unravel_index(chosen_frame(path, int(np.prod(size[3:])), frame), size[3:], order="F")
        voxels = image.dataobj[(*place, ...) if is_minc else (..., *place)]
        forms = _forms(image.header) if isinstance(image, nibabel.Nifti1Pair) else None
        affine, notes = _placement(nibabel, image, forms, path)
    except (FaceReconstructionError, MemoryError):
        raise
    except Exception as error:  # nibabel has a kind for each format
        raise ValueError from error
    kind = np.float32 if voxels.dtype.kind == "f" else voxels.dtype.newbyteorder("=")
    return Volume(np.ascontiguousarray(voxels.T, kind), affine[:, REVERSED_AXES], notes=notes, forms=forms)


def _forms(header: Any) -> Forms:
    (qform, qform_code), (sform, sform_code) = header.get_qform(coded=True), header.get_sform(coded=True)
    steps = np.array(header.get_zooms()[:3], float)
    return Forms(steps, int(header["xyzt_units"]), qform, int(qform_code), sform, int(sform_code))


def _placement(nibabel: Any, image: Any, forms: Forms | None, path: Path) -> tuple[Array, tuple[str, ...]]:
    if forms is not None:
        steps = forms.steps.tolist()
        return nifti_placement(
            image.shape[:3], steps, forms.units, forms.qform, forms.sform, forms.sform_code
        )
    # Analyze records no orientation, unless SPM has put one beside it.
    is_unoriented = isinstance(image, nibabel.AnalyzeImage) and not path.with_suffix(".mat").exists()
    return image.affine, (NO_ORIENTATION,) if is_unoriented else ()
