"""Writing surfaces, in LPS and with the frame tag that Slicer uses."""

import textwrap
from importlib import import_module
from pathlib import Path

import numpy as np

from ...errors import InputError, checked_path, wrong_type
from ...geometry.meshing.tags import DEFACED, packed
from ...geometry.surface import Surface
from ...geometry.vectors import Array, unit
from ..frames import LPS_FLIP
from ..marks import INFERRED
from ..output import written_whole
from .marks import OBJ_RECORD, STL_FACET, STL_SHIFTS

LOSES_ORDER = (
    "STL does not keep the order of vertices, so meshes saved in it no longer correspond. PLY keeps it."
)
_FACETS_AT_ONCE = 20_000  # the bone of a fine CT has millions


def write_surface(path: str | Path, surface: Surface) -> None:
    """Write a mesh. A file that is there is replaced, but only by a whole new one.

    The file is in LPS and tagged so, as Slicer saves it, and keeps the surface's marks.

    Args:
        path: Ends in .ply, .obj, .vtk, .vtp or .stl. STL loses the order of the vertices.
        surface: In RAS millimetres.

    Raises:
        InputError: The name has another ending.
        OSError: The file cannot be written.

    Example:
        ```python
        fr.write_surface("face.ply", fr.reconstruct("skull.ply").face)
        ```
    """
    path = checked_path(path, "path")
    if not isinstance(surface, Surface):
        raise wrong_type("surface", "a Surface", surface)
    check_mesh_name(path)
    with written_whole(path) as draft:
        _WRITERS[path.suffix.lower()](draft, surface)


def check_mesh_name(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in one of {', '.join(_WRITERS)}.")


def write_ply(path: Path, surface: Surface, **per_vertex: Array) -> None:
    """Binary PLY in LPS. Written directly, so that a fit of an MR never waits for VTK to load."""
    if surface.seen.any() or surface.defaced:  # for a prediction, the header says it all
        per_vertex = per_vertex | surface.maps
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
    count, vertices = len(surface.triangles), np.asfortranarray(surface.vertices * LPS_FLIP)
    with path.open("wb") as file:
        file.write(_tags(surface).encode().ljust(80) + count.to_bytes(4, "little"))
        for first in range(0, count, _FACETS_AT_ONCE):
            triangles = surface.triangles[first : first + _FACETS_AT_ONCE]
            corners = np.stack([axis.take(triangles) for axis in vertices.T], axis=-1)
            facets = np.zeros(len(triangles), STL_FACET)
            if surface.record is not None:
                facets["status"] = (surface.record.status[triangles] << STL_SHIFTS).sum(axis=1)
            facets["normal"] = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
            facets["corners"] = corners
            file.write(facets.data)


def _marks(surface: Surface) -> list[str]:
    marks = {DEFACED: surface.defaced, INFERRED: not surface.seen.all()}
    return [name for name, holds in marks.items() if holds]


def _tags(surface: Surface) -> str:
    return " ".join(["SPACE=LPS", *_marks(surface)])


def _write_obj(path: Path, surface: Surface) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write(f"# {_tags(surface)}\n")
        if surface.record is not None and surface.record.inferred.any():
            for line in textwrap.wrap(packed(status=surface.record.status), 200):  # readers limit a line
                file.write(f"# {OBJ_RECORD} {line}\n")
        np.savetxt(file, surface.vertices * LPS_FLIP, "v %.9g %.9g %.9g")
        np.savetxt(file, surface.triangles + 1, "f %d %d %d")


def _write_with_vtk(path: Path, surface: Surface) -> None:
    from vtkmodules.vtkCommonCore import vtkStringArray

    from ...geometry.meshing.polydata import polydata_from_surface

    mesh = polydata_from_surface(surface.moved_to(surface.vertices * LPS_FLIP))
    if path.suffix.lower() == ".vtk":
        writer = import_module("vtkmodules.vtkIOLegacy").vtkPolyDataWriter()
        writer.SetHeader(_tags(surface))
        writer.SetFileVersion(42)  # as Slicer writes it, since many programs cannot read 5.1
        writer.SetFileTypeToBinary()
    else:
        writer = import_module("vtkmodules.vtkIOXML").vtkXMLPolyDataWriter()
        for name, value in {"SPACE": "LPS", **dict.fromkeys(_marks(surface), "1")}.items():
            tag = vtkStringArray()
            tag.SetName(name)
            tag.InsertNextValue(value)
            mesh.GetFieldData().AddArray(tag)
    writer.SetInputData(mesh)
    writer.SetFileName(str(path))
    if not writer.Write() or writer.GetErrorCode():
        raise OSError(f"{path.name} could not be written. Is the disk full?")


_WRITERS = {
    ".ply": write_ply,
    ".stl": write_stl,
    ".obj": _write_obj,
    ".vtk": _write_with_vtk,
    ".vtp": _write_with_vtk,
}
