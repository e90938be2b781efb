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


def known_modality(stated: object) -> str | None:
    return str(stated) if stated in ("CT", "MR") else None


def volume_of(image: sitk.Image) -> Volume:
    """Without any axes of length one after the third."""
    count, affine = image.GetDimension(), np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing())[:3, 2::-1]
    affine[:3, 3] = image.GetOrigin()[:3]
    return Volume(sitk.GetArrayFromImage(image).reshape(image.GetSize()[2::-1]), FLIP @ affine)
