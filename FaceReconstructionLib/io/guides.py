"""The two public meshes that start training: ICT-FaceKit's head and BodyParts3D's skull."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from .meshes.reading import read_surface

_SKIN_VERTICES = 11248
_EYEBALLS = ((21451, 22221), (23021, 23791))


@dataclass(frozen=True, eq=False)
class GuideHead:
    skin: Surface  # open at the eyes, mouth and shoulders
    eyeballs: tuple[Surface, ...]
    modes: Array  # (n, 3, k)
    face_points: Array  # (68, 3), in the usual order of facial landmark detectors


def read_guide_head(folder: Path) -> GuideHead:
    files = folder / "identity_model.npz", folder / "vertex_indices.json"
    for file in files:
        if not file.is_file():
            raise InputError(f"{file} does not exist; the guide head must be an ICT-FaceKit folder.")
    with np.load(files[0]) as archive:
        # From centimetres with Y up and Z forward.
        mean, modes = (archive[name][..., [0, 2, 1]] * [-10.0, 10, 10] for name in ("mean", "modes"))
        triangles = archive["triangles"]

    def piece(first: int, end: int) -> Surface:
        return Surface(
            mean[first:end], triangles[((triangles >= first) & (triangles < end)).all(axis=1)] - first
        )

    return GuideHead(
        piece(0, _SKIN_VERTICES),
        tuple(piece(*span) for span in _EYEBALLS),
        np.moveaxis(modes[:, :_SKIN_VERTICES], 0, -1),
        mean[json.loads(files[1].read_bytes())["idx_to_landmark_verts"]],
    )


def read_guide_skull(folder: Path) -> tuple[Surface, Surface]:
    """The cranium and the mandible."""
    return read_surface(folder / "cranium.ply"), read_surface(folder / "mandible.ply")
