"""Brows, drawn hair by hair. Places are in mm outward and upward of an eyeball's centre."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ...geometry.vectors import Array
from .zones import ramp

_OUTWARD = np.array([-20.0, -13, -2, 9, 17, 24])
# At each of those: the height of the brow's midline, and half its thickness.
_COURSES = {
    "female": np.array([[16.6, 17.8, 19.2, 19.6, 17.8, 14.0], [2.4, 2.9, 2.7, 2.3, 1.7, 0.8]]),
    "male": np.array([[15.2, 15.8, 16.4, 16.2, 14.8, 11.8], [3.6, 4.4, 4.4, 4.0, 3.2, 1.8]]),
}
_COURSES[""] = (_COURSES["female"] + _COURSES["male"]) / 2
_RISING = [-20, -15, -6, 6, 24], np.radians([80, 48, 20, 2, -28])  # how hairs lie, from the inner end out
_HAIRS_PER_MM2, _HAIR_MM = 2.6, (2.5, 5.5)
_CORNER_MM, _SIZE_MM, _PIXEL_MM = np.array([-28.0, 4.0]), np.array([60, 26]), 0.1
_SHARP_MM, _SOFT_MM = 0.1, 0.7  # the blur of a picture's pixels, and of the mesh
_UNDER_HAIRS = 0.24  # the skin there is shaded too
_STRAY_MM = 2.2


def by_brow(places: Array) -> Array:
    """Booleans: where the brow of either sex may reach."""
    outward, upward = places.T
    along = outward.clip(*_OUTWARD[[0, -1]])
    beyond = [
        np.hypot(outward - along, upward - middle) - half
        for middle, half in (_middle_and_half(sex, along) for sex in _COURSES)
    ]
    return np.min(beyond, axis=0) < _STRAY_MM


def brow_cover(sex: str, places: Array, sharp: bool = False) -> Array:
    """From 0 to 1. Only a picture can be so `sharp` as to show single hairs."""
    pixels = ((places - _CORNER_MM) / _PIXEL_MM).T
    return ndimage.map_coordinates(_drawing(sex, _SHARP_MM if sharp else _SOFT_MM), pixels, order=1)


def _middle_and_half(sex: str, outward: Array) -> list[Array]:
    return [np.polyval(np.polyfit(_OUTWARD, values, 3), outward) for values in _COURSES[sex]]


@cache
def _drawing(sex: str, blur_mm: float) -> Array:
    hairs = _hairs(sex)
    under = ndimage.uniform_filter(hairs, round(3 * _SOFT_MM / _PIXEL_MM))
    return ndimage.gaussian_filter(
        (1 - _UNDER_HAIRS) * hairs + _UNDER_HAIRS * ramp(under, 0, 0.4), blur_mm / _PIXEL_MM, truncate=2.5
    )


@cache
def _hairs(sex: str) -> Array:
    """(outward, upward)"""
    random = np.random.default_rng(0)
    count = round(_HAIRS_PER_MM2 * 2 * _COURSES[sex][1].mean() * np.ptp(_OUTWARD))
    outward = _OUTWARD[0] + np.ptp(_OUTWARD) * random.beta(1.55, 1.7, count)
    (middle, half), across = _middle_and_half(sex, outward), random.triangular(-1.25, 0, 1.25, count)
    # The upper hairs and the lower lean towards one another.
    angles = np.interp(outward, *_RISING) - 0.3 * across + random.normal(0, 0.12, count)
    middles, reaches = (
        np.column_stack([outward, middle + across * half]),
        random.uniform(*_HAIR_MM, count) / 2,
    )
    roots, tips = (
        middles + way * reaches[:, None] * np.column_stack([np.cos(bent), np.sin(bent)])
        for way, bent in ((-1, angles + 0.12), (1, angles - 0.12))
    )
    picture = Image.new("F", tuple(np.round(_SIZE_MM / _PIXEL_MM).astype(int).tolist()))
    pen, courses = (
        ImageDraw.Draw(picture),
        (np.stack([roots, middles, tips], axis=1) - _CORNER_MM) / _PIXEL_MM,
    )
    for course, darkness in zip(courses, np.linspace(0.4, 1, count), strict=True):
        pen.line(course.ravel().tolist(), float(darkness), 2)
    return np.asarray(picture).T
