"""Reading and writing surfaces, with the frame tag that Slicer uses."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.surface import Surface
from ..geometry.texture import Texture
from ..geometry.vectors import Array, unit
from .frames import DEFACED, LPS_FLIP
from .obj import ObjFile, image_of, read_obj
from .truncation import is_whole

_READERS = {
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".vtk": ("vtkIOLegacy", "vtkPolyDataReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
}
MESH_SUFFIXES = (*_READERS, ".obj")
_HEADER_BYTES = 1024


def read_surface(path: Path) -> Surface:
    """A PLY, STL, OBJ, VTK or VTP mesh. As in Slicer, it is LPS unless tagged as RAS."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path} is not a mesh of a known kind ({', '.join(MESH_SUFFIXES)}).")
    if path.suffix.lower() == ".obj":
        contents = _read_obj(path)
        return _checked(path, Surface(contents.vertices, contents.triangles))
    from ..geometry.polydata import surface_from_polydata

    return _checked(path, surface_from_polydata(_read_polydata(path)))


def read_texture(path: Path) -> Texture:
    """The image of an OBJ, and where it lies on the mesh."""
    from PIL import Image

    if path.suffix.lower() != ".obj" or not path.is_file():
        raise InputError(f"A texture is read from an OBJ file, and {path} is not one.")
    contents = _read_obj(path)
    source, covered = image_of(path, contents), (contents.corner_uvs >= 0).all(axis=1)
    try:
        with Image.open(source) as picture:
            image = np.asarray(picture.convert("RGB"))
        u, v = np.moveaxis(contents.uvs()[contents.corner_uvs[covered]], -1, 0)
    except (OSError, ValueError, IndexError, Image.DecompressionBombError) as error:
        raise InputError(f"The texture of {path}, {source.name}, could not be read.") from error
    if not covered.any():
        raise InputError(f"{path} has no texture coordinates.")
    surface = Surface(
        _checked(path, Surface(contents.vertices, contents.triangles)).vertices, contents.triangles[covered]
    )
    return Texture(surface, np.stack([u * image.shape[1], (1 - v) * image.shape[0]], axis=-1), image)


def is_tagged_ras(path: Path) -> bool:
    if path.suffix.lower() == ".vtp":
        field = _read_polydata(path).GetFieldData().GetAbstractArray("SPACE")
        return field is not None and field.GetValue(0) == "RAS"
    return _header_has(path, "SPACE=RAS")


def is_marked_defaced(path: Path) -> bool:
    return path.is_file() and _header_has(path, DEFACED)


def _header_has(path: Path, text: str) -> bool:
    with path.open("rb") as file:
        return text.encode() in file.read(_HEADER_BYTES)


def _checked(path: Path, surface: Surface) -> Surface:
    if not len(surface.triangles):
        raise InputError(f"{path} is an empty mesh: it has no triangles.")
    if surface.triangles.min() < 0 or surface.triangles.max() >= len(surface.vertices):
        raise InputError(f"{path} is damaged: a triangle refers to a vertex that does not exist.")
    surface = replace(surface.without_broken_vertices(), defaced=is_marked_defaced(path))
    return surface if is_tagged_ras(path) else surface.moved_to(surface.vertices * LPS_FLIP)


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} could not be read as a mesh: it is empty, truncated or damaged.")


def _read_obj(path: Path) -> ObjFile:
    try:
        return read_obj(path)
    except (ValueError, IndexError, OverflowError) as error:
        raise _unreadable(path) from error


def _read_polydata(path: Path) -> Any:
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    if not is_whole(path):
        raise _unreadable(path)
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
        raise _unreadable(path)
    return reader.GetOutput()


def write_ply(path: Path, surface: Surface, **per_vertex: Array) -> None:
    """Binary PLY in LPS. Written directly, so that a fit of an MR never waits for VTK to load."""
    properties = "".join(f"property float {name}\n" for name in (*"xyz", *per_vertex))
    header = (
        f"ply\nformat binary_little_endian 1.0\ncomment {_tags(surface)}\nelement vertex "
        f"{len(surface.vertices)}\n{properties}"
        f"element face {len(surface.triangles)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    faces = np.empty(len(surface.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, surface.triangles
    rows = np.column_stack([surface.vertices * LPS_FLIP, *per_vertex.values()]).astype("<f4")
    path.write_bytes(header.encode() + rows.tobytes() + faces.tobytes())


def write_stl(path: Path, surface: Surface) -> None:
    """Binary, in LPS."""
    facets = np.zeros(
        len(surface.triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")]
    )
    facets["normal"], facets["corners"] = unit(surface.area_vectors) * LPS_FLIP, surface.corners * LPS_FLIP
    path.write_bytes(_tags(surface).encode().ljust(80) + len(facets).to_bytes(4, "little") + facets.tobytes())


def _tags(surface: Surface) -> str:
    return "SPACE=LPS" + f" {DEFACED}" * surface.defaced
