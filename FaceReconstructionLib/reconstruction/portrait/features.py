"""Brows, lips and the lines of age, drawn as an artist would: by convention, from the stated sex and age.

They are tone and shading, and move no surface. Places are in mm outward and upward of an eyeball's centre.
"""

import numpy as np
from scipy.interpolate import make_interp_spline

from ...geometry.cloud import search_tree
from ...geometry.landmarks import Landmarks
from ...geometry.vectors import Array, unit
from ...models.head.attributes import Attributes
from .zones import ramp

_UNSTATED_AGE = 38.0
_BROW_EDGE_MM = 1.8  # stray hairs reach so far
_BROW_OUTWARD = np.array([-19.0, -13, -2, 9, 17, 23])
# At each of those: the height of the brow's midline, and half its thickness.
_BROWS = {
    "female": np.array([[15.5, 16.8, 19, 20.2, 18.8, 15.2], [2.4, 3.0, 2.9, 2.5, 1.9, 1.1]]),
    "male": np.array([[13.6, 14.3, 15.4, 16, 14.8, 12.4], [3.8, 4.7, 4.8, 4.4, 3.5, 2.1]]),
}
_BROWS[""] = (_BROWS["female"] + _BROWS["male"]) / 2
_LIP_SHADES = {"female": 0.28, "male": 0.16, "": 0.2}
_LINE_REACH_MM = 3.5
# Each line: the ages at which it starts and is deepest, its width in mm, how dark it gets, and its course.
_LINES = (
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

    def __init__(self, points: Array, places: Array, marks: Landmarks) -> None:
        self._brows = {sex: _brow(places, course) for sex, course in _BROWS.items()}
        self._lips = _vermilion(points, marks)
        self._lines, slopes = (
            np.array(one, np.float32)
            for one in zip(*(_line(places, *line[2:]) for line in _LINES), strict=True)
        )
        slopes[..., 0] *= np.sign(points[:, 0])
        self._slopes = np.insert(slopes, 1, 0, axis=2)

    def __call__(self, person: Attributes) -> tuple[Array, Array]:
        """Shares of the skin's own tone, and what to add to the normals."""
        age, sex = np.array(np.mean(_UNSTATED_AGE if person.age is None else person.age)), person.sex or ""
        depths = np.array([ramp(age, start, end) for start, end, *_ in _LINES], np.float32)
        fading = 1 - 0.45 * ramp(age, 45, 85)
        tones = (1 - 0.64 * fading * self._brows[sex]) * (1 - _LIP_SHADES[sex] * fading * self._lips)
        return tones * (1 - 0.7 * depths @ self._lines), np.tensordot(depths, self._slopes, 1)


def needs_fine_mesh(places: Array) -> Array:
    by_brow = np.min([_from_brow(places, course) for course in _BROWS.values()], axis=0) < _BROW_EDGE_MM
    lines = search_tree(np.vstack([_along(line[-1]) for line in _LINES]))
    return by_brow | np.isfinite(lines.query(places, distance_upper_bound=_LINE_REACH_MM)[0])


def _along(course: list) -> Array:
    return make_interp_spline(np.linspace(0, 1, len(course)), course)(np.linspace(0, 1, 200))


def _line(places: Array, width: float, darkness: float, course: list) -> tuple[Array, Array]:
    """Its darkness at each place, and how the skin slopes into it."""
    points = _along(course)
    distances, nearest = search_tree(points).query(places, distance_upper_bound=3 * width)
    nearest, across = nearest.clip(max=len(points) - 1), np.minimum(distances / width, 3)
    depth = darkness * np.sin(np.pi * nearest / (len(points) - 1)).clip(0) ** 0.7 * np.exp(-(across**2))
    return depth, (2.2 * depth * across)[:, None] * unit(points[nearest] - places)


def _from_brow(places: Array, course: Array) -> Array:
    """In mm from its outline."""
    outward, upward = places.T
    along = outward.clip(*_BROW_OUTWARD[[0, -1]])
    middle, half = (np.polyval(np.polyfit(_BROW_OUTWARD, values, 3), along) for values in course)
    return np.hypot(outward - along, upward - middle) - half


def _brow(places: Array, course: Array) -> Array:
    """How densely hairs cover each place. They rise at the inner end and lie flat at the outer."""
    outward, upward = places.T
    across_hairs = upward - np.interp(outward, [-26, -14, 0, 10, 28], [-22, -6, 0, 1, -7])
    noise = np.random.default_rng(0).uniform(0.6, 1, 200)
    hairs = np.interp(across_hairs + 0.3 * np.sin(outward), np.linspace(-20, 70, len(noise)), noise)
    return (
        ramp(_from_brow(places, course), _BROW_EDGE_MM, -2.2)
        * hairs
        * (0.45 + 0.55 * ramp(outward, -24, -13))
    )


def _vermilion(points: Array, marks: Landmarks) -> Array:
    top, bottom, corner = (
        marks[f"skin_{name}"] for name in ("labrale_superius", "labrale_inferius", "cheilion_right")
    )
    across = np.abs(points[:, 0]) / corner[0]
    taper = np.sqrt(np.maximum(1 - across**2, 0)) * (1 - 0.3 * across**2)
    bow = 0.9 * np.exp(-np.square(points[:, 0] / 3))
    upper, lower = (corner[2] + (mark[2] - corner[2]) * taper for mark in (top, bottom))
    inside = ramp(upper - bow - points[:, 2], -0.8, 1.2) * ramp(points[:, 2] - lower, -1, 2)
    return inside * ramp(across, 1.05, 0.9)
