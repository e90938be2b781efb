"""Model-labelled points on the two guides, in mm. Paired points are given for the right side."""

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.vectors import Array

Point = tuple[float, float, float]

SKULL_ORIGIN = np.array([0.67, 86.0, 1500.0])
"""Where BodyParts3D's skull lies in its whole body, with x on its plane of symmetry."""

# Each is given on the guide skull, and where it sits in the guide head at a usual tissue depth.
_SKULL: dict[str, tuple[Point, Point]] = {
    "glabella": ((0, 91, 48), (0, 102, 57)),
    "nasion": ((0, 88, 31), (0, 100.5, 42)),
    "rhinion": ((0, 104, 10), (0, 112.5, 22)),
    "subspinale": ((0, 91, -25), (0, 101.5, -14)),
    "prosthion": ((0, 94, -33), (0, 103.5, -24)),
    "pogonion": ((0, 86, -71), (0, 99, -65)),
    "menton": ((0, 80, -77), (0, 93, -71)),
    "metopion": ((0, 82, 90), (0, 93.5, 92)),
    "vertex": ((0, -10, 136), (0, 3, 139)),
    "opisthocranion": ((0, -104, 52), (0, -80, 60)),
    "opisthion": ((0, -52, -19), (0, -32, -12)),
    "euryon": ((75, -25, 62), (72, -5, 68)),
    "zygion": ((63, 28, 4), (65, 42, 12)),
    "porion": ((58, -5, 8), (60, 8, 13)),
    "gonion": ((42, 16, -48), (47, 30, -42)),
    "orbitale": ((33, 72, -2), (33, 86, 15)),
    "supraorbitale": ((30, 84, 41), (30, 94, 51)),
    "ectoconchion": ((49, 62, 20), (50, 77, 33)),
}
# Either an index into the guide head's 68 points, or a position.
_SKIN: dict[str, int | Point] = {
    "exocanthion": 36,
    "endocanthion": 39,
    "nasion": (0, 106, 42),
    "pronasale": 30,
    "cheilion": 48,
    "gnathion": 8,
    "glabella": (0, 107.5, 57),
    "subnasale": 33,
    "alare": (18, 109, -4),
    "labrale_superius": 51,
    "labrale_inferius": 57,
    "pogonion": (0, 110, -64),
    "tragion": (76, 13, 9),
}


def skull_points() -> tuple[Landmarks, Landmarks]:
    """On the guide skull, and in the guide head."""
    return (
        _both_sides("skull", {name: np.array(pair[0], float) for name, pair in _SKULL.items()}),
        _both_sides("skull", {name: np.array(pair[1], float) for name, pair in _SKULL.items()}),
    )


def skin_points(face_points: Array) -> Landmarks:
    points = {
        name: face_points[at] if isinstance(at, int) else np.array(at, float) for name, at in _SKIN.items()
    }
    return _both_sides("skin", points)


def _both_sides(prefix: str, points: dict[str, Array]) -> Landmarks:
    named = {}
    for name, point in points.items():
        if abs(point[0]) < 1:
            named[f"{prefix}_{name}"] = point * [0, 1, 1]
        else:
            named[f"{prefix}_{name}_right"] = point
            named[f"{prefix}_{name}_left"] = point * [-1, 1, 1]
    return Landmarks(tuple(named), np.array(list(named.values())))
