"""Shape models in the layout of statismo and Scalismo, and of the Basel Face Model. They are taken as LPS."""

from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry.landmarks import Landmarks
from ...geometry.vectors import Array
from ...models.shape_model import ShapeModel
from ...models.surface_model import SurfaceModel
from ...optional import require
from ..frames import LPS_FLIP
from ..limits import MAX_MODEL_BYTES

FOREIGN_SUFFIXES = (".h5", ".hdf5", ".mat")
_LARGEST_MODE = 1e9  # mm; the square of a larger one would overflow
_EMPTY_MODE = 1e-10  # of the largest variance, which is rounding
_DAMAGE = (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError)


def read_foreign_model(path: Path, scale: float = 1.0) -> SurfaceModel:
    try:
        mean, basis, cells = _basel_2009(path) if path.suffix.lower() == ".mat" else _statismo(path)
        mean = np.asarray_chkfinite(mean, np.float32).reshape(-1, 3)
        basis = np.asarray_chkfinite(basis, np.float32).reshape(len(mean), 3, -1)
        if cells.size and not (cells.shape[1] == 3 and cells.min() >= 0 and cells.max() < len(mean)):
            raise InputError(f"{path} is not a model of a triangle mesh or of points.")
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged, or is not a shape model of statismo, Scalismo or Basel."
        ) from error
    flip = (scale * LPS_FLIP).astype(np.float32)
    shape = ShapeModel(mean * flip, basis * flip[:, None])
    if np.abs(basis).max(initial=0) > _LARGEST_MODE:
        raise InputError(f"{path} is damaged: its modes are impossibly large.")
    # The modes stay as they are, even if not orthogonal, so that coefficients mean what they did at home.
    variances = shape.variances
    if not variances.any():
        raise InputError(f"{path} has no modes of variation.")
    shape = shape.truncate(int(np.flatnonzero(variances > _EMPTY_MODE * variances.max())[-1]) + 1)
    points = (
        Landmarks((), np.zeros((0, 3)))
        if cells.size
        else Landmarks(tuple(map(str, range(1, len(mean) + 1))), shape.mean)
    )
    return SurfaceModel(shape, cells.astype(np.int64).reshape(-1, 3), points, float(variances.sum()), 0)


def _statismo(path: Path) -> tuple[Array, Array, Array]:
    with require("h5py").File(path, "r") as file:
        is_basel = "shape" in file
        root = file["shape"] if is_basel else _catalogued(path, file)

        def values(name: str) -> Array:
            if root[name].nbytes > MAX_MODEL_BYTES:
                raise InputError(f"{path} unpacks to over the limit of {MAX_MODEL_BYTES:,} bytes.")
            return np.asarray(root[name])

        version = (
            tuple(int(np.ravel(file[f"version/{part}Version"])[0]) for part in ("major", "minor"))
            if "version" in file
            else (0, 8)
        )
        if version > (0, 9):
            raise InputError(
                f"{path} is in statismo's version {version[0]}.{version[1]}, but only up to 0.9 is known."
            )
        basis = values("model/pcaBasis")
        if is_basel or version == (0, 9):  # before 0.9 the columns already held their SDs
            basis = basis * np.sqrt(values("model/pcaVariance").ravel().clip(0))
        if "representer/points" not in root and "representer/cells" not in root:
            raise InputError(f"{path} keeps its mesh in statismo's oldest way. Save it again with Scalismo.")
        cells = values("representer/cells").T if "representer/cells" in root else np.zeros((0, 3))
        return values("model/mean"), basis, cells


def _catalogued(path: Path, file: Any) -> Any:
    if "model" in file:
        return file
    places = [np.ravel(entry["modelPath"])[0].decode() for entry in file["catalog"].values()]
    if len(places) != 1:
        raise InputError(
            f"{path} holds {len(places)} models. Save the one that you want in a file of its own."
        )
    return file[places[0]]


def _basel_2009(path: Path) -> tuple[Array, Array, Array]:
    """In micrometres, with SDs for variances and vertices counted from one."""
    from scipy.io import loadmat, matlab

    try:
        file = loadmat(path, variable_names=["shapeMU", "shapePC", "shapeEV", "tl"])
    except matlab.MatReadError as error:
        raise ValueError from error
    return (
        file["shapeMU"] / 1000,
        file["shapePC"] * file["shapeEV"].ravel() / 1000,
        file["tl"].astype(int) - 1,
    )


def write_statismo(path: Path, model: SurfaceModel) -> None:
    """Version 0.9, with modes of unit length. It has no place for landmarks, attributes or groups."""
    shape = model.shape.principal() if model.smooth_modes else model.shape
    variances, mean = shape.variances, (shape.mean * LPS_FLIP).astype("f4")
    basis = (shape.basis * LPS_FLIP[:, None]).reshape(mean.size, -1) / np.sqrt(np.maximum(variances, 1e-30))
    with require("h5py").File(path, "w") as file:
        file["version/majorVersion"], file["version/minorVersion"] = np.int32(0), np.int32(9)
        file["model/mean"], file["model/pcaBasis"] = mean.ravel(), basis.astype("f4")
        file["model/pcaVariance"], file["model/noiseVariance"] = variances.astype("f4"), np.zeros(1, "f4")
        file["representer/points"] = mean.T
        if len(model.triangles):
            file["representer/cells"] = model.triangles.T.astype("i4")
        kind = "POLYGON_MESH" if len(model.triangles) else "POINT_SET"
        texts = {
            "name": "itkStandardMeshRepresenter",
            "datasetType": kind,
            "version/majorVersion": "0",
            "version/minorVersion": "9",
        }
        file["representer"].attrs.update({name: np.bytes_(text) for name, text in texts.items()})
        file["modelinfo/build-time"] = np.bytes_("unknown")
