"""A region of space that a user has marked out, in any of the forms that Slicer saves one."""

import json
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.meshing.raster import voxelise
from ..geometry.meshing.repair import repair_mesh
from ..geometry.units import millimetres_in
from ..geometry.volume import FlatGridError, Volume
from .frames import LPS_FLIP
from .meshes.reading import MESH_SUFFIXES, read_surface
from .volumes.segmentations import read_segmentation

_CELLS = 200


def read_region(path: Path, units: str | None = None) -> Volume:
    """Not zero inside a label map's labels, a closed mesh, or the box of a .mrk.json.

    `units` are those of the mesh that it was marked out on.
    """
    if path.suffix.lower() in MESH_SUFFIXES:
        surface = repair_mesh(read_surface(path, units))[0].capped()
        grid = Volume.around(surface.vertices, np.ptp(surface.vertices, axis=0).max() / _CELLS or 1, 1)
        return grid.holding(voxelise(surface, grid).astype(np.uint8))
    region = _read_box(path) if path.suffix.lower() == ".json" else _read_labels(path)
    return Volume(region.voxels, np.diag([*np.full(3, millimetres_in(units)), 1]) @ region.affine)


def _read_labels(path: Path) -> Volume:
    layers = read_segmentation(path).layers
    return layers[0].holding(np.any([layer.voxels for layer in layers], axis=0).astype(np.uint8))


def _read_box(path: Path) -> Volume:
    try:
        (box,) = json.loads(path.read_bytes())["markups"]
        axes = np.reshape(box["orientation"], (3, 3)) * np.array(box["size"], float)
        affine = np.vstack([np.column_stack([axes, box["center"] - axes.sum(axis=1) / 2]), [0, 0, 0, 1]])
        flip = 1 if box.get("coordinateSystem") == "RAS" else np.append(LPS_FLIP, 1)[:, None]
        return Volume(np.ones((2, 2, 2), np.uint8), affine * flip)
    except FlatGridError:
        raise InputError(f"The box in {path} has not been drawn: it has no place, or a side of 0.") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} could not be read as one of Slicer's boxes (an ROI).") from error
