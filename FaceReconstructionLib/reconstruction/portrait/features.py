"""Brows, lips and the lines of age, drawn as an artist would: by convention, from the stated sex and age.

They are tone and shading, and move no surface. Places are in mm outward and upward of an eyeball's centre.
"""

from functools import cache, partial

import numpy as np
from scipy.interpolate import make_interp_spline

from ...geometry.cloud import search_tree
from ...geometry.vectors import Array, length, unit
from ...models.head.attributes import Attributes
from .brows import brow_cover, by_brow
from .mouth import Mouth
from .zones import ramp

_UNSTATED_AGE = 38.0
_BROW_SHADE = 0.8
_LIP_SHADES = {"female": 0.38, "male": 0.24, "": 0.3}
_MOUTH_SHADE = 0.7
_LINE_REACH_MM = 3.5
# Each line: the ages at which it starts and is deepest, its width in mm, how dark it gets, and its course.
_LINES: tuple[tuple[int, int, float, float, list], ...] = (
    (25, 70, 1.7, 0.34, [(-11, -36), (-4, -45), (2, -57), (4, -69)]),  # from nose to mouth
    (45, 80, 1.5, 0.26, [(-3, -68), (0, -75), (2, -83), (1, -93)]),  # from mouth to chin
    (35, 75, 1.1, 0.28, [(-14, -6), (-6, -13.5), (5, -16), (16, -11)]),  # under the eye
    (50, 85, 1.6, 0.16, [(-10, -14), (-2, -21), (8, -25), (18, -26)]),
    (35, 75, 0.7, 0.24, [(15, 0), (19, 0.6), (22, 1.8), (25, 4)]),  # crow's feet
    (35, 75, 0.7, 0.26, [(14, -2.5), (19, -3), (23, -4), (26, -5.5)]),
    (45, 80, 0.7, 0.22, [(14, -5), (18, -7), (21, -9.5), (24, -13)]),
    (40, 80, 0.9, 0.22, [(-27, 9), (-26, 15), (-26, 20), (-27, 27)]),  # between the brows
    (35, 75, 0.9, 0.2, [(-55, 33), (-31, 31), (-6, 33), (15, 31)]),  # across the forehead
    (40, 80, 0.9, 0.2, [(-55, 41), (-31, 39), (-8, 41), (12, 40)]),
    (55, 85, 0.9, 0.16, [(-52, 48.5), (-31, 47), (-10, 48.5), (6, 48)]),
)


class Features:
    """For the vertices of the mean portrait that face forward."""

    def __init__(self, points: Array, places: Array, mouth: Mouth) -> None:
        self._brows = cache(partial(brow_cover, places=places))
        self._lips, self._mouth = mouth.vermilion(points), 1 - _MOUTH_SHADE * mouth.line(points)
        self._lines = np.zeros((len(_LINES), len(places)), np.float32)
        slopes, tree = np.zeros((*self._lines.shape, 2), np.float32), search_tree(places)
        for index, (_, _, width, darkness, course) in enumerate(_LINES):
            middle = np.mean(course, axis=0)
            near = tree.query_ball_point(middle, length(course - middle).max() + 3 * width)
            self._lines[index, near], slopes[index, near] = _line(places[near], width, darkness, course)
        slopes[..., 0] *= np.sign(points[:, 0])
        self._slopes = np.insert(slopes, 1, 0, axis=2)

    def __call__(self, person: Attributes) -> tuple[Array, Array]:
        """Shares of the skin's own tone, and what to add to the normals."""
        sex, fading = person.sex or "", _fading(person)
        depths = np.array([ramp(_age(person), start, end) for start, end, *_ in _LINES], np.float32)
        tones = (1 - _BROW_SHADE * fading * self._brows(sex)) * (1 - _LIP_SHADES[sex] * fading * self._lips)
        return self._mouth * tones * (1 - 0.7 * depths @ self._lines), np.tensordot(depths, self._slopes, 1)


def brow_hairs(person: Attributes, places: Array) -> Array:
    """What single hairs change, as shares of the tone that the mesh has there."""
    sharp, soft = (
        1 - _BROW_SHADE * _fading(person) * brow_cover(person.sex or "", places, one) for one in (True, False)
    )
    return sharp / soft


def _age(person: Attributes) -> Array:
    return np.array(np.mean(_UNSTATED_AGE if person.age is None else person.age))


def _fading(person: Attributes) -> Array:
    """Brows grey and lips pale."""
    return 1 - 0.45 * ramp(_age(person), 45, 85)


def needs_fine_mesh(places: Array) -> Array:
    lines = search_tree(np.vstack([_along(line[-1]) for line in _LINES]))
    return by_brow(places) | np.isfinite(lines.query(places, distance_upper_bound=_LINE_REACH_MM)[0])


def _along(course: list) -> Array:
    return make_interp_spline(np.linspace(0, 1, len(course)), course)(np.linspace(0, 1, 200))


def _line(places: Array, width: float, darkness: float, course: list) -> tuple[Array, Array]:
    """Its darkness at each place, and how the skin slopes into it."""
    points = _along(course)
    distances, nearest = search_tree(points).query(places, distance_upper_bound=3 * width)
    nearest, across = nearest.clip(max=len(points) - 1), np.minimum(distances / width, 3)
    depth = darkness * np.sin(np.pi * nearest / (len(points) - 1)).clip(0) ** 0.7 * np.exp(-(across**2))
    return depth, (2.2 * depth * across)[:, None] * unit(points[nearest] - places)
