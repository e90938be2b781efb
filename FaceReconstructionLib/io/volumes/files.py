"""Reading scans, and writing volumes."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...geometry.volume import Volume
from ..marks import tags_in, with_marks
from .dicom import read_dicom
from .headers import FLIP, check_size, image_header, volume_of
from .nifti import read_nifti

VOLUME_SUFFIXES = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd")
# Named, since ITK's own choice of reader depends on the letter case.
_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}


def read_volume(path: Path, series: str | None = None) -> Volume:
    """A NRRD, NIfTI or MetaImage file, or DICOM. `series` chooses among several in a DICOM folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    is_dicom = path.is_dir() or not path.name.lower().endswith(VOLUME_SUFFIXES)
    if series is not None and not is_dicom:
        raise InputError(f"A series was chosen, but {path} is not DICOM.")
    try:
        if is_dicom:
            volume = read_dicom(path, series)
        elif path.suffix.lower() in _READERS:
            reader = _header(path)
            check_size(path, reader.GetSize(), reader.GetNumberOfComponents())
            keys = [key for key in reader.GetMetaDataKeys() if key.endswith("_Tags")]  # of segments
            volume = with_marks(
                volume_of(reader.Execute()), [tags_in(reader.GetMetaData(key)) for key in keys]
            )
        else:
            volume = read_nifti(path)
    except (RuntimeError, EOFError, OSError, ValueError, zlib.error):
        # Without its cause: ITK's message may quote the header, and that may name the patient.
        raise InputError(
            f"{path} could not be read as a scan: it is truncated, damaged, or not NRRD, NIfTI, "
            "MetaImage or DICOM."
        ) from None
    if volume.voxels.dtype.kind == "c" or not (
        np.isfinite(volume.affine).all() and np.linalg.det(volume.affine)
    ):
        raise InputError(f"{path} has complex values, or axes that span no volume.")
    return volume


def _header(path: Path) -> sitk.ImageFileReader:
    return image_header(path, _READERS[path.suffix.lower()])


def write_volume(path: Path, volume: Volume, header: Mapping[str, str] | None = None) -> None:
    affine = FLIP @ volume.affine
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetSpacing(volume.spacing[::-1].tolist())
    image.SetDirection((affine[:3, :3] / volume.spacing)[:, ::-1].ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    try:
        sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written. Is the disk full?") from error
