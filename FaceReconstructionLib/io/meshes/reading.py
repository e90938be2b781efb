"""Reading surfaces, with the frame tag that Slicer uses."""

import re
from collections.abc import Callable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...errors import InputError, checked_path, wrong_type
from ...geometry.meshing.repair import consistently_wound
from ...geometry.surface import Surface
from ...geometry.texture import Texture
from ...geometry.units import in_millimetres
from ...geometry.vectors import Array
from ..frames import LPS_FLIP
from ..limits import MAX_MESH_BYTES, MAX_TRIANGLES, check_file_size
from .glb import glb_counts, glb_units, read_glb
from .marks import with_marks_of
from .obj import image_of, read_obj
from .ply import read_ply

T = TypeVar("T")

_READERS = {
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".vtk": ("vtkIOLegacy", "vtkPolyDataReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
}
MESH_SUFFIXES = (".ply", *_READERS, ".obj", ".glb")
_HEADER_BYTES = 16384
_END_MARK = "FaceReconstruction.End"
_COUNTS = rb"(?:element (?:vertex|face)|^POINTS|^POLYGONS|NumberOf(?:Points|Polys|Strips)=.) *(\d{1,20})"


def read_surface(path: str | Path, units: str | None = None) -> Surface:
    """Read a triangle mesh.

    As in Slicer, the file is LPS unless it is tagged as RAS. Polygons and strips become triangles, and
    triangles that are wound both ways are all turned outward. The vertices keep their order, except in STL.

    Args:
        path: A PLY, STL, OBJ, VTK, VTP or GLB file.
        units: Those of the file: `mm`, `cm`, `m`, `in` or `um`. By default millimetres, or metres for a
            GLB that is under 3 units across.

    Returns:
        The surface, in RAS millimetres.

    Raises:
        InputError: The file is missing, truncated, damaged, empty or over the limits.

    Example:
        ```python
        skull = fr.read_surface("cranium.obj", units="cm")
        ```
    """
    path = checked_path(path, "path")
    kind = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if kind not in MESH_SUFFIXES:
        raise InputError(f"{path} is not a mesh of a known kind ({', '.join(MESH_SUFFIXES)}).")
    check_file_size(path, MAX_MESH_BYTES)
    _check_count(path, max(_parsed(_counts, path), default=0))
    surface = _checked(path, _as_stored(path))
    if kind == ".glb":
        units = units or glb_units(surface)
    return in_millimetres(consistently_wound(surface), units)


def as_surface(given: object, name: str, units: str | None = None) -> Surface:
    """An argument of that name, which is a mesh or its path, in millimetres."""
    if isinstance(given, Surface):
        return in_millimetres(given, units)
    if not isinstance(given, str | PathLike):
        raise wrong_type(name, "a Surface or a path", given)
    return read_surface(Path(given), units)


def _as_stored(path: Path) -> Surface:
    if path.suffix.lower() == ".glb":
        return _parsed(read_glb, path)
    if path.suffix.lower() not in _READERS:
        contents = _parsed(read_obj, path) if path.suffix.lower() == ".obj" else _parsed(read_ply, path)
        return Surface(contents.vertices, contents.triangles)
    from ...geometry.meshing.polydata import surface_from_polydata

    return surface_from_polydata(_read_with_vtk(path))


def read_texture(path: str | Path, units: str | None = None) -> Texture:
    """Read the image of an OBJ, and where it lies on the mesh.

    Args:
        path: An OBJ file whose material names one image.
        units: Those of the file, as for `read_surface`.

    Returns:
        The `image` (rows, columns, 3) and the `surface` that it covers. `carried` takes named pixels to
        landmarks, and `pixels_of` takes points (n, 3) to pixels (n, 2).

    Raises:
        InputError: The file is no OBJ, or has no image or no texture coordinates.

    Example:
        ```python
        fr.read_texture("face.obj").carried({"tip": (812, 640)})["tip"]
        ```
    """
    from PIL import Image

    path = checked_path(path, "path")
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
    return Texture(
        in_millimetres(surface, units),
        np.stack([u * image.shape[1], (1 - v) * image.shape[0]], axis=-1),
        image,
    )


def is_tagged_ras(path: Path) -> bool:
    if path.suffix.lower() == ".vtp":
        field = _read_with_vtk(path).GetFieldData().GetAbstractArray("SPACE")
        return field is not None and field.GetValue(0) == "RAS"
    return _header_has(path, "SPACE=RAS")


def _header_has(path: Path, text: str) -> bool:
    return text.encode() in _header(path)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _counts(path: Path) -> list[int]:
    """Of vertices and of faces, as far as the header promises them."""
    if path.suffix.lower() == ".glb":
        return glb_counts(path)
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
    surface = with_marks_of(path, surface.without_broken_vertices())
    if not len(surface.triangles):
        raise InputError(f"{path} is an empty mesh: it has no triangles.")
    if _ends_within_a_number(path, surface.triangles):
        raise _unreadable(path)
    return surface if is_tagged_ras(path) else surface.moved_to(surface.vertices * LPS_FLIP)


def _unreadable(path: Path) -> InputError:
    return InputError(f"{path} could not be read as a mesh: it is empty, truncated or damaged.")


def _parsed(read: Callable[[Path], T], path: Path) -> T:
    try:
        return read(path)
    except (ValueError, LookupError, OverflowError, TypeError, AttributeError) as error:
        raise _unreadable(path) from error


def _ends_within_a_number(path: Path, triangles: Array) -> bool:
    """A text that was cut in its last number still parses, but that corner then jumps across the mesh."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 20, 0))
        if not re.search(rb"\d[ \t]+\d+\Z", file.read()):
            return False
    *edge, corner = triangles[-1]
    around_corner = triangles[:-1][(triangles[:-1] == corner).any(axis=1)]
    return corner in edge or (len(around_corner) > 0 and not np.isin(edge, around_corner).any())


def _is_whole_stl(path: Path) -> bool:
    """VTK would return the part that it got."""
    data = path.read_bytes()
    return b"endsolid" in data[-1024:].lower() or len(data) >= 84 + 50 * int.from_bytes(data[80:84], "little")


def _read_with_vtk(path: Path) -> Any:
    from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow

    if path.suffix.lower() == ".stl" and not _is_whole_stl(path):
        raise _unreadable(path)
    module, name = _READERS[path.suffix.lower()]
    reader = getattr(import_module(f"vtkmodules.{module}"), name)()
    is_legacy_text = path.suffix.lower() == ".vtk" and re.match(rb"(?i).*\n.*\n\s*ascii", _header(path))
    if is_legacy_text:
        # VTK 9.7 makes up the numbers that a text lacks. It reaches this array only after whole ones.
        text = path.read_bytes() + f"\nFIELD end 1\n{_END_MARK} 1 0 int\n".encode()
        reader.ReadFromInputStringOn()
        reader.SetBinaryInputString(text, len(text))
    else:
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
    if complaints.GetOutput() or (is_legacy_text and not _has_end_mark(reader.GetOutput())):
        raise _unreadable(path)
    return reader.GetOutput()


def _has_end_mark(mesh: Any) -> bool:
    return any(
        arrays.HasArray(_END_MARK)
        for arrays in (mesh.GetFieldData(), mesh.GetPointData(), mesh.GetCellData())
    )


def read_vertex_maps(path: Path) -> dict[str, Array]:
    """The named values at each vertex of a PLY."""
    return _parsed(read_ply, path).per_vertex
