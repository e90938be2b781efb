"""What every image format's header is checked for, and ITK's images as ours."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...geometry.volume import Volume
from ..frames import LPS_FLIP
from ..limits import MAX_VOXELS

FLIP = np.diag([*LPS_FLIP, 1.0])
FORMAT_NAMES = "NRRD, NIfTI, MetaImage, MGZ, Analyze or MINC"
NO_ORIENTATION = (
    "The scan's file records no orientation, so left and right are unknown: the results may be mirrored."
)
_MIN_SLICES = 4


def image_header(path: Path, reader_name: str = "") -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(reader_name)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def check_size(path: Path, size: Sequence[int], components: int) -> None:
    text = " x ".join(map(str, size))
    if len(size) < 3 or min(size[:3]) < _MIN_SLICES:
        raise InputError(
            f"{path} is a 2D image ({text}); a 3D scan of at least {_MIN_SLICES} slices is needed."
        )
    if components > 1 or max(size[3:], default=1) > 1:
        raise InputError(f"{path} holds several values per voxel (colour, layers or time); one is needed.")
    if np.prod(size, dtype=float) > MAX_VOXELS:
        raise InputError(f"{path} has {text} voxels, over the limit of {MAX_VOXELS:,}. Crop it to the head.")


def chosen_frame(path: Path, count: int, wanted: str | None) -> int:
    """The index of a 4D file's frame, which users count from 1."""
    if wanted is None and count == 1:
        return 0
    if wanted is not None and wanted.isdecimal() and 1 <= int(wanted) <= count:
        return int(wanted) - 1
    if count == 1:
        raise InputError(f"A series or frame was chosen, but {path} holds just one image.")
    raise InputError(
        f"{path} holds several values per voxel, as {count} frames (times, echoes or colours). "
        f"Choose one from 1 to {count} with --frame, as in --frame 1."
    )


def checked_frame(path: Path, reader: sitk.ImageFileReader, wanted: str | None) -> int:
    """The index of the frame to read, if the file is within the limits."""
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    check_size(path, size[:3], 1)
    count = components * int(np.prod(size[3:]))
    frame = chosen_frame(path, count, wanted)
    if count * np.prod(size[:3], dtype=float) > MAX_VOXELS:
        raise InputError(f"{path} has over the limit of {MAX_VOXELS:,} voxels. Save that frame on its own.")
    return frame


def read_frame(reader: sitk.ImageFileReader, frame: int) -> Volume:
    """Frames lie along a fourth axis or, as Slicer saves a sequence, within each voxel."""
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    index, component = divmod(frame, components)
    image = reader.Execute()
    if components > 1:
        image = sitk.VectorIndexSelectionCast(image, component)
    if np.prod(size[3:]) > 1:
        place = np.unravel_index(index, size[3:], order="F")
        image = image[(slice(None),) * 3 + tuple(slice(int(at), int(at) + 1) for at in place)]
    return volume_of(image)


def known_modality(stated: object) -> str | None:
    return str(stated) if stated in ("CT", "MR") else None


def volume_of(image: sitk.Image) -> Volume:
    """Without any axes of length one after the third."""
    count, affine = image.GetDimension(), np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing())[:3, 2::-1]
    affine[:3, 3] = image.GetOrigin()[:3]
    return Volume(sitk.GetArrayFromImage(image).reshape(image.GetSize()[2::-1]), FLIP @ affine)
