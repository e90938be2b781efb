"""Reading and writing surfaces, with the frame tag that Slicer uses."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.surface import Surface
from .frames import LPS_FLIP
from .truncation import is_whole

_READERS = {
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".vtk": ("vtkIOLegacy", "vtkPolyDataReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
}
MESH_SUFFIXES = tuple(_READERS)
_HEADER_BYTES = 1024


def read_surface(path: Path) -> Surface:
    """A PLY, STL, OBJ, VTK or VTP mesh. As in Slicer, it is LPS unless tagged as RAS."""
    from ..geometry.polydata import surface_from_polydata

    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() not in _READERS:
        raise InputError(f"{path} is not a mesh of a known kind ({', '.join(MESH_SUFFIXES)}).")
    polydata = _read_polydata(path)
    surface = surface_from_polydata(polydata)
    if not len(surface.triangles):
        raise InputError(f"{path} is an empty mesh: it has no triangles.")
    if surface.triangles.min() < 0 or surface.triangles.max() >= len(surface.vertices):
        raise InputError(f"{path} is damaged: a triangle refers to a vertex that does not exist.")
    return surface if _tagged_ras(path, polydata) else surface.moved_to(surface.vertices * LPS_FLIP)


def _read_polydata(path: Path) -> Any:
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    unreadable = InputError(f"{path} could not be read as a mesh: it is empty, truncated or damaged.")
    if not is_whole(path):
        raise unreadable
    module, name = _READERS[path.suffix.lower()]
    reader = getattr(import_module(f"vtkmodules.{module}"), name)()
    reader.SetFileName(str(path))
    # VTK's readers return what they got and complain only to the output window.
    complaints, window = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkOutputWindow.SetInstance(complaints)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        reader.Update()
    finally:
        vtkOutputWindow.SetInstance(window)
        vtkLogger.SetStderrVerbosity(verbosity)
    if complaints.GetOutput():
        raise unreadable
    return reader.GetOutput()


def _tagged_ras(path: Path, polydata: Any) -> bool:
    field = polydata.GetFieldData().GetAbstractArray("SPACE")
    if field is not None:
        return field.GetValue(0) == "RAS"
    with path.open("rb") as file:
        return b"SPACE=RAS" in file.read(_HEADER_BYTES)


def write_ply(path: Path, surface: Surface) -> None:
    """Binary PLY in LPS. Written directly, so that a fit of an MR never waits for VTK to load."""
    header = (
        "ply\nformat binary_little_endian 1.0\ncomment SPACE=LPS\n"
        f"element vertex {len(surface.vertices)}\nproperty float x\nproperty float y\nproperty float z\n"
        f"element face {len(surface.triangles)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    faces = np.empty(len(surface.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, surface.triangles
    path.write_bytes(
        header.encode() + (surface.vertices * LPS_FLIP).astype("<f4").tobytes() + faces.tobytes()
    )
