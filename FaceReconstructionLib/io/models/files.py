"""Model files. docs/formats.md describes the layout."""

import hashlib
import io
import lzma
import struct
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from ...errors import InputError, checked_path, wrong_type
from ...geometry.units import millimetres_in
from ...geometry.vectors import Array
from ...models.head.model import HeadModel
from ...models.shape_model import ShapeModel
from ...models.surface_model import SurfaceModel
from ..archive import read_archive, read_header, write_archive
from ..digests import digest
from ..limits import MAX_MODEL_BYTES
from ..output import replacing
from .statismo import FOREIGN_SUFFIXES, read_foreign_model, write_statismo

T = TypeVar("T")
MODEL_FILE = "model.frmodel"
HEAD_FORMAT = "FaceReconstruction head model"
SURFACE_FORMAT = "FaceReconstruction surface model"
STUDY_FILE, STUDY_FORMAT = "study.frstudy", "FaceReconstruction study"
FORMAT_VERSION = 1
STARTER_MODEL = Path(__file__).parents[2] / "data" / "starter.frmodel"
_MAX_STUDY_BYTES = 16 * MAX_MODEL_BYTES
_MOST_PACKING = 20  # ours shrink by less than half
_ALWAYS_ALLOWED = 50_000_000  # bytes; a small file may pack better than that
_FINEST_STEP_MM = 0.011
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    OSError,
    OverflowError,
    MemoryError,
    struct.error,
    lzma.LZMAError,
)


@dataclass(frozen=True, eq=False)
class _Stored:
    model: HeadModel  # with the shape basis in whole steps, as bytes
    mode_steps: Array  # (k,) mm per step


def write_model(path: Path, model: HeadModel) -> None:
    basis = model.prior.shape.basis
    steps = np.maximum(np.abs(basis).max(axis=(0, 1)) / 127, _FINEST_STEP_MM).astype(np.float32)
    stored = _Stored(_with_basis(replace(model, digest=""), np.rint(basis / steps).astype(np.int8)), steps)
    write_archive(path, stored, {"format": HEAD_FORMAT, "version": FORMAT_VERSION})


def read_model(source: Path | bytes) -> HeadModel:
    stored = read_versioned(source, HEAD_FORMAT, _Stored)
    model = _with_basis(stored.model, stored.model.prior.shape.basis * stored.mode_steps)
    return replace(
        model, digest=digest(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest()
    )


def write_surface_model(path: Path | str, model: SurfaceModel) -> None:
    """Write a shape model alone, without its subjects.

    Args:
        path: NAME.frmodel, or NAME.h5 for statismo's layout. A file that is there is replaced.
        model: A study's `model`, or what `read_surface_model` gives.

    Raises:
        PackageError: It is an .h5, and h5py is missing.

    Example:
        ```python
        fr.write_surface_model("mice.h5", fr.build("scans").model)
        ```
    """
    path = checked_path(path, "path")
    if not isinstance(model, SurfaceModel):
        raise wrong_type("model", "a SurfaceModel", model)
    if path.suffix.lower() == ".h5":
        with replacing(path) as draft:
            write_statismo(draft, model)
    else:
        write_archive(path, model, {"format": SURFACE_FORMAT, "version": FORMAT_VERSION}, compress=False)


def read_surface_model(source: Path | str | bytes) -> SurfaceModel:
    """Read a shape model that `build` made, or one of statismo, Scalismo or the Basel Face Model.

    Args:
        source: A .frmodel, .h5 or .mat file, or the bytes of a .frmodel.

    Returns:
        The model, in RAS millimetres. An imported one keeps its own modes.

    Raises:
        InputError: The file is missing, damaged, of another kind, or from a newer version.
        PackageError: It is an .h5, and h5py is missing.

    Example:
        ```python
        femur = fr.read_surface_model("femur.h5").surface([2, -1])
        ```
    """
    source = source if isinstance(source, bytes) else checked_path(source, "source")
    if isinstance(source, Path) and source.is_file() and source.suffix.lower() in FOREIGN_SUFFIXES:
        return read_foreign_model(source)
    if isinstance(source, Path) and source.name.lower().endswith(".h5.json"):
        raise InputError(f"{source} is Scalismo's HDF5 as JSON, but only the binary .h5 can be read.")
    return read_versioned(source, SURFACE_FORMAT, SurfaceModel)


def model_in_millimetres(path: Path, units: str | None) -> SurfaceModel:
    """statismo's layout records no unit, so a model in it may have to be scaled."""
    factor = millimetres_in(units)
    if path.is_file() and path.suffix.lower() in FOREIGN_SUFFIXES:
        return read_foreign_model(path, factor)
    if factor != 1:
        raise InputError(f"{path} cannot be scaled. Build it again with --units.")
    return read_surface_model(path)


def is_surface_model(path: Path) -> bool:
    return path.suffix.lower() in FOREIGN_SUFFIXES or _format_of(path) == SURFACE_FORMAT


def _format_of(path: Path) -> str | None:
    """None for a file that is none of ours."""
    try:
        _check_unpacked_size(path, path, MAX_MODEL_BYTES)
        return read_header(path)["format"]
    except (InputError, *_DAMAGE):
        return None


def read_versioned(source: Path | bytes, wanted: str, kind: type[T]) -> T:
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"The model {source} does not exist.")
    file, name = (source, source) if isinstance(source, Path) else (io.BytesIO(source), "The scene's model")
    try:
        _check_unpacked_size(file, name, _MAX_STUDY_BYTES if wanted == STUDY_FORMAT else MAX_MODEL_BYTES)
        header = read_header(file)
        if header["format"] != wanted:
            raise InputError(f"{name} is a {header['format']}, but a {wanted} is needed.")
        if header["version"] > FORMAT_VERSION:
            raise InputError(f"{name} was saved by a newer FaceReconstruction. Upgrade to open it.")
        return read_archive(file, kind)
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged, or is not a {wanted}.") from error


def _check_unpacked_size(file: Path | IO[bytes], name: object, limit: int) -> None:
    with zipfile.ZipFile(file) as archive:
        packed = sum(one.compress_size for one in archive.infolist())
        unpacked = sum(one.file_size for one in archive.infolist())
    limit = min(limit, _MOST_PACKING * packed + _ALWAYS_ALLOWED)
    if unpacked > limit:
        raise InputError(
            f"{name} unpacks to {unpacked:,} bytes, over the limit of {limit:,} for such a file."
        )


def _with_basis(model: HeadModel, basis: Array) -> HeadModel:
    return replace(model, prior=replace(model.prior, shape=ShapeModel(model.prior.shape.mean, basis)))
