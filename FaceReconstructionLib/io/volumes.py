"""Reading scans, and writing volumes and segmentations."""

import gzip
import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.volume import Volume
from .frames import DEFACED, LPS_FLIP

VOLUME_SUFFIXES = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd")
MAX_VOXELS = 1_000_000_000
_MIN_SLICES = 4
_FLIP = np.diag([*LPS_FLIP, 1.0])


def read_volume(path: Path, series: str | None = None) -> Volume:
    """A NRRD, NIfTI or MetaImage file, or a folder that holds one DICOM series."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        image = _read_dicom(path) if path.is_dir() else _read_file(path)
    except (RuntimeError, EOFError, OSError, zlib.error) as error:
        raise InputError(
            f"{path} could not be read as a scan: it is truncated, damaged, or not NRRD, NIfTI, "
            "MetaImage or a DICOM folder."
        ) from error
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return Volume(sitk.GetArrayFromImage(image), _FLIP @ affine)


def read_segment_names(path: Path) -> dict[int, str]:
    """The name of each label value in a segmentation that Slicer or `fit` saved; else nothing."""
    if not path.name.lower().endswith((".nrrd", ".nhdr")):
        return {}
    header = _header(path)
    return {
        int(header.GetMetaData(key)): header.GetMetaData(key.replace("LabelValue", "Name"))
        for key in header.GetMetaDataKeys()
        if re.fullmatch(r"Segment\d+_LabelValue", key)
    }


def has_defaced_segments(path: Path) -> bool:
    if not path.name.lower().endswith((".nrrd", ".nhdr")):
        return False
    header = _header(path)
    return any(
        DEFACED in header.GetMetaData(key) for key in header.GetMetaDataKeys() if key.endswith("_Tags")
    )


def _header(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _read_file(path: Path) -> sitk.Image:
    reader = _header(path)
    _check_size(path, reader.GetSize(), reader.GetNumberOfComponents())
    if reader.HasMetaDataKey("nifti_type"):
        _check_nifti_is_whole(path, reader)
    image = reader.Execute()
    return image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)]


def _check_nifti_is_whole(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK fills a truncated NIfTI with zeros and says nothing."""
    needed = float(header.GetMetaData("vox_offset"))
    needed += np.prod(header.GetSize()) * int(header.GetMetaData("bitpix")) / 8
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        if file.seek(0, 2) < needed:
            raise EOFError


def _read_dicom(folder: Path) -> sitk.Image:
    reader = sitk.ImageSeriesReader()
    series = reader.GetGDCMSeriesIDs(str(folder))
    if len(series) != 1:
        raise InputError(f"{folder} holds {len(series)} DICOM series; give a folder with exactly one.")
    files = reader.GetGDCMSeriesFileNames(str(folder), series[0])
    if len(files) == 1:
        return _read_file(Path(files[0]))
    headers = [_header(Path(file)) for file in files]
    _check_size(folder, (*headers[0].GetSize()[:2], len(files)), headers[0].GetNumberOfComponents())
    steps = np.diff([header.GetOrigin() for header in headers], axis=0)
    step = steps.mean(axis=0)
    spacing = float(np.linalg.norm(step))
    if spacing == 0 or np.abs(steps - step).max() > 0.2 * spacing:
        raise InputError(
            f"The slices in {folder} are unevenly spaced: some are missing, damaged or repeated."
        )
    reader.SetFileNames(files)
    image = reader.Execute()
    # ITK stacks slices along their normal, which shears the head if the gantry was tilted.
    directions = np.reshape(image.GetDirection(), (3, 3))
    directions[:, 2] = step / spacing
    image.SetDirection(directions.ravel().tolist())
    image.SetSpacing((*image.GetSpacing()[:2], spacing))
    return image


def _check_size(path: Path, size: Sequence[int], components: int) -> None:
    text = " x ".join(map(str, size))
    if len(size) < 3 or min(size[:3]) < _MIN_SLICES:
        raise InputError(
            f"{path} is a 2D image ({text}); a 3D scan of at least {_MIN_SLICES} slices is needed."
        )
    if components > 1 or max(size[3:], default=1) > 1:
        raise InputError(f"{path} holds several values per voxel (colour, layers or time); one is needed.")
    if np.prod(size, dtype=float) > MAX_VOXELS:
        raise InputError(f"{path} has {text} voxels, over the limit of {MAX_VOXELS:,}. Crop it to the head.")


def write_volume(path: Path, volume: Volume, header: Mapping[str, str] | None = None) -> None:
    affine = _FLIP @ volume.affine
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetSpacing(volume.spacing[::-1].tolist())
    image.SetDirection((affine[:3, :3] / volume.spacing)[:, ::-1].ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    for key, value in (header or {}).items():
        image.SetMetaData(key, value)
    sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)


def write_segmentation(
    path: Path, labels: Volume, segments: Mapping[int, tuple[str, tuple[int, int, int]]]
) -> None:
    """A one-layer .seg.nrrd, from each label's name and colour."""
    header = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, (label, (name, colour)) in enumerate(segments.items()):
        fields = {
            "ID": f"Segment_{label}",
            "Name": name,
            "Color": " ".join(f"{channel / 255:.4f}" for channel in colour),
            "LabelValue": str(label),
            "Layer": "0",
            "Extent": " ".join(f"0 {size - 1}" for size in labels.voxels.shape[::-1]),
        }
        fields |= {"Tags": f"{DEFACED}:1|"} if labels.defaced else {}
        header |= {f"Segment{index}_{field}": value for field, value in fields.items()}
    write_volume(path, labels, header)
