"""Head model files. docs/formats.md describes the layout."""

import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from ..models.head_model import HeadModel
from ..models.shape_model import ShapeModel
from .archive import read_archive, read_header, write_archive

FORMAT = "FaceReconstruction head model"
FORMAT_VERSION = 1
STARTER_MODEL = Path(__file__).parent.parent / "data" / "starter.frmodel"
_FINEST_STEP_MM = 0.006


@dataclass(frozen=True, eq=False)
class _Stored:
    model: HeadModel  # with the shape basis in whole steps, as bytes
    mode_steps: Array  # (k,) mm per step


def write_model(path: Path, model: HeadModel) -> None:
    basis = model.prior.shape.basis
    steps = np.maximum(np.abs(basis).max(axis=(0, 1)) / 127, _FINEST_STEP_MM).astype(np.float32)
    stored = _Stored(_with_basis(model, np.rint(basis / steps).astype(np.int8)), steps)
    write_archive(path, stored, {"format": FORMAT, "version": FORMAT_VERSION})


def read_model(path: Path) -> HeadModel:
    if not path.is_file():
        raise InputError(f"The model {path} does not exist.")
    try:
        header = read_header(path)
        if header["format"] != FORMAT:
            raise InputError(f"{path} is a {header['format']}, not a {FORMAT}.")
        if header["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer FaceReconstruction. Upgrade to open it.")
        stored = read_archive(path, _Stored)
        return _with_basis(stored.model, stored.model.prior.shape.basis * stored.mode_steps)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a {FORMAT}.") from error


def _with_basis(model: HeadModel, basis: Array) -> HeadModel:
    return replace(model, prior=replace(model.prior, shape=ShapeModel(model.prior.shape.mean, basis)))
