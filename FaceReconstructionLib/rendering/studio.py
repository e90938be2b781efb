"""A surface in soft light, in grey, with shadow in its creases."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from ..geometry.meshing.raster import rasterise
from ..geometry.surface import Surface
from ..geometry.vectors import Array, length, unit

_BACKDROP = 0.07
# Towards the lights, as the picture's down, right and away.
_KEY, _FILL = unit(np.array([-0.58, -0.45, -0.8])), unit(np.array([0.1, 0.7, -0.7]))
_GLINT = unit(np.array([-0.2, -0.26, -1.0]))
# For each width of blur in mm: how much a hollow so wide darkens, and at what distances it casts shadows.
_SCALES = ((1.0, 0.32, (2, 3.5)), (3.0, 0.28, (6, 9, 13)), (9.0, 0.22, (19, 28)))
_FACET_MM = 0.12  # shallower hollows are only the mesh's edges
_BEYOND_OUTLINE = 4.0  # in widths of blur: the backdrop lies so far behind, and an outline is no hollow
_SHADOW_PIXEL_MM = 0.5  # shadows are soft, and need no finer a grid
_PENUMBRA = np.radians(28)  # half the angle that the key light spans
_PIXELS_AT_ONCE, _ROUNDING = 60_000, 1e-3  # so that the work stays in the processor's cache; in pixels
_DETAIL_MM = 0.4  # larger pixels cannot show a texture
_AGAINST_JAGS = ImageFilter.Kernel((3, 3), [1, 5, 1, 5, 25, 5, 1, 5, 1])
_GAMMA = 1.5


@dataclass(frozen=True, eq=False)
class Sitter:
    """Its axes are the picture's down, right and away, in mm from the top left corner."""

    surface: Surface
    normals: Array
    tones: Array
    wet: Array  # (n,) bool: where a lamp glints
    opacity: Array  # (n,) against the backdrop
    places: Array  # (n, 2) in the texture, or NaN
    texture: Callable[[Array], Array]  # shares of the tone at such places: detail that is finer than the mesh


def studio_view(sitter: Sitter, shape: tuple[int, int], pixel_mm: float) -> Image.Image:
    normals = sitter.normals.astype(np.float32)
    pixels, corners, weights, depths = _visible(sitter.surface, shape, pixel_mm)

    def at_pixels(values: Array, which: Array | slice = slice(None)) -> Array:
        return np.einsum("nc,nc...->n...", weights[which], values.astype(np.float32).take(corners[which], 0))

    openness, in_key = (one.ravel()[pixels] for one in _shadows(depths, pixel_mm))
    key, rest = (at_pixels(sitter.tones * one) for one in _lights(normals))
    # What slopes away from the viewer lies deeper than its surroundings too.
    shadow = (1 - openness) * at_pixels(np.clip(-1.8 * normals[:, 2] - 0.2, 0, 1))
    light = (key * in_key + rest) * (1 - shadow)
    if pixel_mm < _DETAIL_MM:
        textured = np.flatnonzero(np.isfinite(sitter.places[:, 0]).take(corners.T).all(axis=0))
        light[textured] *= sitter.texture(at_pixels(sitter.places, textured))
    wet = np.flatnonzero(sitter.wet[corners[:, 0]])
    light[wet] += 0.8 * np.clip((unit(at_pixels(normals, wet)) @ _GLINT - 0.992) / 0.005, 0, 1)
    picture = np.full(shape, _BACKDROP ** (1 / _GAMMA), np.float32)
    picture.ravel()[pixels] = (_BACKDROP + at_pixels(sitter.opacity) * (light - _BACKDROP)).clip(0, 1) ** (
        1 / _GAMMA
    )
    return Image.fromarray((255 * picture + 0.5).astype(np.uint8)).filter(_AGAINST_JAGS)


def _visible(surface: Surface, shape: tuple[int, int], pixel_mm: float) -> tuple[Array, Array, Array, Array]:
    """The covered pixels, with the vertices that each lies between and their weights; and a map of depths."""
    points = surface.vertices / [pixel_mm, pixel_mm, 1]
    rows, columns = (points[:, axis].astype(np.float32).take(surface.triangles.T) for axis in (0, 1))
    (a, b, c), (d, e, f) = rows, columns
    drawn = (b - a) * (f - d) > (c - a) * (e - d)  # it faces the viewer: the picture's axes are left-handed
    for own in (rows, columns):  # most of a small picture's triangles lie between its pixels
        drawn &= np.ceil(own.min(axis=0) - _ROUNDING) <= own.max(axis=0) + _ROUNDING
    triangles = surface.triangles.take(np.flatnonzero(drawn), axis=0)
    depths, pieces = np.full(shape[0] * shape[1], np.inf), []
    for some in np.array_split(triangles, shape[0] * shape[1] // _PIXELS_AT_ONCE + 1):
        hits = rasterise(points.take(some, axis=0), shape)
        np.minimum.at(depths, hits.pixels, hits.depths)
        pieces.append(
            (hits.pixels, some.take(hits.triangles, axis=0), hits.weights.astype(np.float32), hits.depths)
        )
    pixels, corners, weights, own_depths = (np.concatenate(one) for one in zip(*pieces, strict=True))
    front = np.flatnonzero(own_depths == depths[pixels])
    return (
        pixels[front],
        corners.take(front, axis=0),
        weights.take(front, axis=0),
        depths.astype(np.float32).reshape(shape),
    )


def _lights(normals: Array) -> tuple[Array, Array]:
    """The key light with its sheen, and all others. They are wide, so they wrap past a shadow's edge."""
    key, fill = (np.clip((normals @ lamp + 0.2) / 1.2, 0, 1) for lamp in (_KEY, _FILL))
    sheen = np.clip(normals @ unit(_KEY - [0, 0, 1]), 0, 1) ** 24
    return 0.8 * key**1.5 + 0.1 * sheen, 0.12 + 0.22 * fill


def _shadows(depths: Array, pixel_mm: float) -> list[Array]:
    """The shares that reach each pixel, of all light and of the key light."""
    coarser = max(round(_SHADOW_PIXEL_MM / pixel_mm), 1)
    coarse, pixel_mm = depths[::coarser, ::coarser], coarser * pixel_mm
    covered = np.isfinite(coarse)
    known = np.where(covered, coarse, 0)
    openness, horizon = np.ones(coarse.shape, np.float32), np.full(coarse.shape, -np.inf, np.float32)
    for width, darkening, distances in _SCALES:
        step = max(int(width / pixel_mm / 1.5), 1)
        total, share = (_blurred(one, step, width / pixel_mm) for one in (known, covered.astype(np.float32)))
        share = np.maximum(share, 1e-3)
        around = total / share + _BEYOND_OUTLINE * width * (1 - share) / share
        deeper = np.maximum(known - around - _FACET_MM, 0) * covered
        openness *= 1 - darkening * deeper / (deeper + 0.5 * width)
        for distance in distances:
            _raise_horizon(horizon, known, around, distance, pixel_mm)
    clear = np.float32(np.arctan2(-_KEY[2], length(_KEY[:2]))) - np.arctan(horizon)
    in_key = np.where(covered, np.clip(0.6 + clear / np.float32(2 * _PENUMBRA), 0, 1), 1)
    return [
        _resized(ndimage.uniform_filter(one, coarser | 1), coarser, depths.shape)
        for one in (openness, in_key)
    ]


def _raise_horizon(slopes: Array, depths: Array, around: Array, distance: float, pixel_mm: float) -> None:
    """In place: to the slope up to what lies so far towards the key light."""
    up, left = np.round(-unit(_KEY[:2]) * distance / pixel_mm).clip(1).astype(int)
    rise = (depths[up:, left:] - around[:-up, :-left]) / np.float32(np.hypot(up, left) * pixel_mm)
    np.fmax(slopes[up:, left:], rise, out=slopes[up:, left:])


def _blurred(values: Array, step: int, sigma: float) -> Array:
    small = np.asarray(Image.fromarray(values).reduce(step))
    return _resized(ndimage.gaussian_filter(small, sigma / step, truncate=2.5), step, values.shape)


def _resized(small: Array, step: int, shape: tuple[int, ...]) -> Array:
    if step == 1:
        return small
    box = (0, 0, shape[1] / step, shape[0] / step)
    return np.asarray(Image.fromarray(small).resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box))
