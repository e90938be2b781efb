"""Reading scans, and writing volumes."""

import json
import re
import struct
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError, checked_path, wrong_type
from ...geometry.volume import FlatGridError, Volume
from ..marks import tags_in, tags_of, with_marks
from ..output import written_whole
from .headers import (
    FLIP,
    FORMAT_NAMES,
    NO_ORIENTATION,
    checked_frame,
    image_header,
    known_modality,
    read_frame,
)
from .neuroimaging import read_with_nibabel
from .nifti import is_nifti_2, read_nifti

# Named, since ITK's own choice of reader depends on the letter case.
_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
_NIFTI = (".nii", ".nii.gz")
VOLUME_SUFFIXES = (*_READERS, *_NIFTI, ".mgz", ".mgh", ".hdr", ".hdr.gz", ".mnc", ".mnc.gz")
_WRITTEN = (".nrrd", *_NIFTI, ".mha")
_RIGHT_ANGLES = 1e-4  # the cosine between axes that ITK lets pass in a NIfTI
_DAMAGE = (RuntimeError, EOFError, OSError, ValueError, LookupError, AttributeError, zlib.error, struct.error)


def read_volume(path: str | Path, series: str | int | None = None) -> Volume:
    """Read a scan or a label map.

    Args:
        path: A NRRD, NIfTI, MetaImage, MGZ, Analyze or MINC file; a DICOM folder; or one DICOM file,
            which stands for its series.
        series: Which to read where there are several: a DICOM series by its number, or a frame of a
            4D file, counted from 1.

    Returns:
        The volume, placed in RAS millimetres. Its `notes` say what had to be decided in reading it.

    Raises:
        InputError: The file is missing, damaged or over the limits, slices are missing, or there are
            several scans to choose from. The message then lists them.
        PackageError: The format needs nibabel or h5py, which is not installed.

    Example:
        ```python
        scan = fr.read_volume("dicom-folder", series=4)
        ```
    """
    path = checked_path(path, "path")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        volume = _read(path, None if series is None else str(series))
    except FlatGridError:
        raise InputError(f"{path} has axes that span no volume.") from None
    except _DAMAGE:
        # Without its cause: a reader's message may quote the header, and that may name the patient.
        raise InputError(
            f"{path} could not be read as a scan: it is truncated, damaged, or not DICOM, {FORMAT_NAMES}."
        ) from None
    if volume.voxels.dtype.kind == "c":
        raise InputError(f"{path} has complex values.")
    return volume


def is_dicom(path: Path) -> bool:
    """Whether it is read as DICOM, which has no ending of its own."""
    return path.is_dir() or not (path.name.lower().endswith(VOLUME_SUFFIXES) or _is_half_of_a_pair(path))


def _read(path: Path, series: str | None) -> Volume:
    name = path.name.lower()
    if is_dicom(path):
        from .dicom.series import read_dicom  # only now, since pydicom takes a while to load

        return read_dicom(path, series)
    if path.suffix.lower() in _READERS:
        return _read_with_itk(path, series)
    read = read_nifti if name.endswith(_NIFTI) and not is_nifti_2(path) else read_with_nibabel
    return replace(read(path, series), modality=_sidecar_modality(path))


def _is_half_of_a_pair(path: Path) -> bool:
    """Some scanners name their DICOM files .img too."""
    header = path.name.replace(".img", ".hdr").replace(".IMG", ".HDR")
    return header != path.name and path.with_name(header).is_file()


def _read_with_itk(path: Path, frame: str | None) -> Volume:
    reader = image_header(path, _READERS[path.suffix.lower()])
    volume = read_frame(reader, checked_frame(path, reader, frame))
    if reader.GetImageIO() == "NrrdImageIO" and not reader.HasMetaDataKey("NRRD_space"):
        volume = replace(volume, notes=(NO_ORIENTATION,))
    keys = [key for key in reader.GetMetaDataKeys() if key.endswith("_Tags")]  # of segments
    return with_marks(volume, [tags_in(reader.GetMetaData(key)) for key in keys])


def _sidecar_modality(path: Path) -> str | None:
    """BIDS keeps the DICOM header's facts in a JSON file of the same name."""
    sidecar = path.with_name(re.sub(r"(?i)\.\w+(\.gz)?$", ".json", path.name))
    try:
        return known_modality(json.loads(sidecar.read_bytes())["Modality"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_volume(path: str | Path, volume: Volume, header: Mapping[str, str] | None = None) -> None:
    """Write a scan or a label map. A file that is there is replaced, but only by a whole new one.

    Args:
        path: Ends in .nrrd, .nii, .nii.gz or .mha. Only NRRD keeps the marks of a fit's labels.
        volume: In RAS millimetres. The file gets the frame that its format expects.
        header: More fields for the header of a NRRD or MetaImage file.

    Raises:
        InputError: The name has another ending, or asks for NIfTI of a volume with sheared axes.
        OSError: The file cannot be written.

    Example:
        ```python
        fr.write_volume("labels.nii.gz", fr.fit("t1.nii.gz").segmentation)
        ```
    """
    path = checked_path(path, "path")
    if not isinstance(volume, Volume):
        raise wrong_type("volume", "a Volume", volume)
    suffix = next((one for one in _WRITTEN if path.name.lower().endswith(one)), None)
    if suffix is None:
        raise InputError(f"{path} must end in one of {', '.join(_WRITTEN)}.")
    affine = FLIP @ volume.affine
    directions = affine[:3, :3] / volume.spacing
    if suffix in _NIFTI and np.abs(directions.T @ directions - np.eye(3)).max() > _RIGHT_ANGLES:
        raise InputError(f"{path} would lose the shear of this volume's axes. Save it as .nrrd.")
    voxels = volume.voxels
    image = sitk.GetImageFromArray(voxels.astype(np.uint8) if voxels.dtype == bool else voxels)
    image.SetSpacing(volume.spacing[::-1].tolist())
    image.SetDirection(directions[:, ::-1].ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    if header is None and suffix == ".nrrd" and (tags := tags_of(volume)):
        header = {"FaceReconstruction_Tags": "|".join(f"{name}:{value}" for name, value in tags.items())}
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    with written_whole(path) as draft:
        plain = draft.with_name(f"volume{suffix}")  # ITK knows endings only in lower case
        try:
            sitk.WriteImage(image, str(plain), useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise OSError(f"{path.name} could not be written. Is the disk full?") from error
        plain.replace(draft)
