"""Wavefront OBJ. VTK's reader splits the vertices of a textured file, which loses their order."""

import io
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...geometry.surface import fan_corners
from ...geometry.vectors import Array


@dataclass(frozen=True, eq=False)
class ObjFile:
    vertices: Array
    triangles: Array
    text: str
    corner_uvs: Array  # (m, 3) indices into the texture coordinates, or -1

    def uvs(self) -> Array:
        return _numbers(self.text, "vt", 2)


def read_obj(path: Path) -> ObjFile:
    """Polygons become fans. A damaged file raises `ValueError`."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    unit = re.search(r"#.*1 unit = ([\d.]+) mm", text[:4096])  # as Mimics and 3-matic write it
    text = "\n" + re.sub(r"\\\n|#.*", " ", text)
    text = re.sub(r"\n[ \t]+", "\n", text)
    faces = list(map(str.split, re.findall(r"\nf[ \t](.*)", text)))
    sizes = np.array(list(map(len, faces)), int)
    if (sizes < 3).any():
        raise ValueError("a face with fewer than three corners")
    corners = "\n".join(chain.from_iterable(faces)).replace("//", "/0/").replace("\n", "/0\n") + "/0"
    indices = (
        np.loadtxt(io.StringIO(corners), int, delimiter="/", usecols=(0, 1), ndmin=2)
        if faces
        else np.zeros((0, 2), int)
    )
    if (indices < 0).any():  # counted back from the last one so far
        kinds = np.array(re.findall(r"\n(v|vt|f)[ \t]", text))
        so_far = np.cumsum(kinds[:, None] == ["v", "vt"], axis=0)[kinds == "f"].repeat(sizes, axis=0)
        indices = np.where(indices < 0, indices + so_far + 1, indices)
    chosen = indices[fan_corners(sizes)] - 1
    return ObjFile(
        _numbers(text, "v", 3) * float(unit[1] if unit else 1), chosen[..., 0], text, chosen[..., 1]
    )


def image_of(path: Path, contents: ObjFile) -> Path:
    """The one colour image that the file's materials name."""
    images = set()
    for library in re.findall(r"\nmtllib[ \t]+(.*\S)", contents.text):
        materials = _beside(path, library).read_text(encoding="utf-8-sig", errors="replace")
        names = re.findall(
            r"(?im)^\s*map_Kd[ \t]+(?:-\w+(?:[ \t]+(?:[-\d.]+|on|off))+[ \t]+)*(.*\S)", materials
        )
        images |= {_beside(path, name) for name in names}
    if len(images) != 1:
        raise InputError(
            f"{path} needs one texture image, named by map_Kd in its .mtl file, but has {len(images)}."
        )
    return images.pop()


def _beside(path: Path, name: str) -> Path:
    """Exporters write paths of their own machine, so the bare name counts too."""
    written = Path(name.replace("\\", "/"))
    for candidate in (path.parent / written, path.parent / written.name):
        if candidate.is_file():
            return candidate
    raise InputError(f"{path} refers to {written.name}, which is not beside it.")


def _numbers(text: str, keyword: str, count: int) -> Array:
    rows = re.findall(rf"\n{keyword}[ \t](.*)", text)
    return np.loadtxt(rows, usecols=range(count), ndmin=2) if rows else np.zeros((0, count))
