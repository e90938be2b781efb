"""Reading surfaces, with the frame tag that Slicer uses."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...errors import InputError
from ...geometry.surface import Surface
from ...geometry.texture import Texture
from ...geometry.vectors import Array
from ..frames import DEFACED, LPS_FLIP
from ..limits import MAX_MESH_BYTES, MAX_TRIANGLES, check_file_size
from .obj import image_of, read_obj
from .ply import read_ply

T = TypeVar("T")

_READERS = {
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".vtk": ("vtkIOLegacy", "vtkPolyDataReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
}
MESH_SUFFIXES = (".ply", *_READERS, ".obj")
_HEADER_BYTES = 16384
_COUNTS = rb"(?:element (?:vertex|face)|^POINTS|^POLYGONS|NumberOf(?:Points|Polys|Strips)=.) *(\d{1,20})"


def read_surface(path: Path) -> Surface:
    """A PLY, STL, OBJ, VTK or VTP mesh. As in Slicer, it is LPS unless tagged as RAS."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() not in MESH_SUFFIXES:
        raise InputError(f"{path} is not a mesh of a known kind ({', '.join(MESH_SUFFIXES)}).")
    check_file_size(path, MAX_MESH_BYTES)
    _check_count(path, max(_counts(path), default=0))
    if path.suffix.lower() not in _READERS:
        contents = _parsed(read_obj, path) if path.suffix.lower() == ".obj" else _parsed(read_ply, path)
        return _checked(path, Surface(contents.vertices, contents.triangles))
    from ...geometry.meshing.polydata import surface_from_polydata

    return _checked(path, surface_from_polydata(_read_polydata(path)))


def read_texture(path: Path) -> Texture:
    """The image of an OBJ, and where it lies on the mesh."""
    from PIL import Image

    if path.suffix.lower() != ".obj" or not path.is_file():
        raise InputError(f"A texture is read from an OBJ file, and {path} is not one.")
    contents = _parsed(read_obj, path)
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
    return text.encode() in _header(path)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _counts(path: Path) -> list[int]:
    """Of vertices and of faces, as far as the header promises them."""
    header = _header(path)
    if path.suffix.lower() == ".stl":
        count = int.from_bytes(header[80:84], "little")
        return [count] if path.stat().st_size == 84 + 50 * count else []
    return [int(count) for count in re.findall(_COUNTS, header, re.MULTILINE)]


def _check_count(path: Path, count: int) -> None:
    if count > MAX_TRIANGLES:
        raise InputError(
            f"{path} has {count:,} triangles or vertices, over the limit of {MAX_TRIANGLES:,}. Decimate it."
        )


def _checked(path: Path, surface: Surface) -> Surface:
    _check_count(path, len(surface.triangles))
    if surface.triangles.min(initial=0) < 0 or surface.triangles.max(initial=-1) >= len(surface.vertices):
        raise InputError(f"{path} is damaged: a triangle refers to a vertex that does not exist.")
    surface = replace(surface.without_broken_vertices(), defaced=is_marked_defaced(path))
    if not len(surface.triangles):
        raise InputError(f"{path} is an empty mesh: it has no triangles.")
    return surface if is_tagged_ras(path) else surface.moved_to(surface.vertices * LPS_FLIP)


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} could not be read as a mesh: it is empty, truncated or damaged.")


def _parsed(read: Callable[[Path], T], path: Path) -> T:
    try:
        return read(path)
    except (ValueError, LookupError, OverflowError) as error:
        raise _unreadable(path) from error


def _is_whole_stl(path: Path) -> bool:
    """VTK would return the part that it got."""
    data = path.read_bytes()
    return b"endsolid" in data[-1024:].lower() or len(data) >= 84 + 50 * int.from_bytes(data[80:84], "little")


def _read_polydata(path: Path) -> Any:
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    if path.suffix.lower() == ".stl" and not _is_whole_stl(path):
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


def read_vertex_maps(path: Path) -> dict[str, Array]:
    """The named values at each vertex of a PLY."""
    return _parsed(read_ply, path).per_vertex
