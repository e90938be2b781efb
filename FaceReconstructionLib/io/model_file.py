"""Model files. docs/formats.md describes the layout."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from ..models.head_model import HeadModel
from ..models.shape_model import ShapeModel
from ..models.surface_model import SurfaceModel
from .archive import read_archive, read_header, write_archive
from .digests import digest

T = TypeVar("T")
MODEL_FILE = "model.frmodel"
HEAD_FORMAT = "FaceReconstruction head model"
SURFACE_FORMAT = "FaceReconstruction surface model"
STUDY_FILE, STUDY_FORMAT = "study.frstudy", "FaceReconstruction study"
FORMAT_VERSION = 1
STARTER_MODEL = Path(__file__).parent.parent / "data" / "starter.frmodel"
_FINEST_STEP_MM = 0.011
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError)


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


def write_surface_model(path: Path, model: SurfaceModel) -> None:
    write_archive(path, model, {"format": SURFACE_FORMAT, "version": FORMAT_VERSION}, compress=False)


def read_surface_model(source: Path | str | bytes) -> SurfaceModel:
    return read_versioned(Path(source) if isinstance(source, str) else source, SURFACE_FORMAT, SurfaceModel)


def format_of(path: Path) -> str | None:
    """None for a file that is none of ours."""
    try:
        return read_header(path)["format"]
    except (OSError, *_DAMAGE):
        return None


def read_versioned(source: Path | bytes, wanted: str, kind: type[T]) -> T:
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"The model {source} does not exist.")
    file, name = (source, source) if isinstance(source, Path) else (io.BytesIO(source), "The scene's model")
    try:
        header = read_header(file)
        if header["format"] != wanted:
            raise InputError(f"{name} is a {header['format']}, but a {wanted} is needed.")
        if header["version"] > FORMAT_VERSION:
            raise InputError(f"{name} was saved by a newer FaceReconstruction. Upgrade to open it.")
        return read_archive(file, kind)
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged, or is not a {wanted}.") from error


def _with_basis(model: HeadModel, basis: Array) -> HeadModel:
    return replace(model, prior=replace(model.prior, shape=ShapeModel(model.prior.shape.mean, basis)))
