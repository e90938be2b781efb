"""A surface in soft light, in grey, with shadow in its creases."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from ..geometry.meshing.raster import rasterise
from ..geometry.surface import Surface
from ..geometry.vectors import Array, unit

_BACKDROP = 0.07
# Towards the lights, as the picture's down, right and away.
_KEY, _FILL = unit(np.array([-0.55, -0.45, -0.8])), unit(np.array([0.05, 0.7, -0.7]))
_GLINT = unit(np.array([-0.13, -0.13, -1.0]))
_HOLLOWS = ((1.0, 0.45), (3.0, 0.38), (10.0, 0.26))  # the width of each kind in mm, and how much it darkens
_FACET_MM = 0.12  # shallower hollows are only the mesh's edges
_GAMMA = 1.5


@dataclass(frozen=True, eq=False)
class Sitter:
    """Its axes are the picture's down, right and away, in mm from the top left corner."""

    surface: Surface
    normals: Array
    tones: Array
    wet: Array  # (n,) bool: where a lamp glints
    opacity: Array  # (n,) against the backdrop


def studio_view(sitter: Sitter, shape: tuple[int, int], pixel_mm: float) -> Image.Image:
    surface, normals = sitter.surface, sitter.normals
    triangles = surface.triangles[surface.area_vectors[:, 2] > 0]  # the picture's axes are left-handed
    hits = rasterise((surface.vertices / [pixel_mm, pixel_mm, 1])[triangles], shape)
    front = hits.nearest(shape[0] * shape[1])
    pixels, corners = hits.pixels[front], triangles[hits.triangles[front]]
    weights = hits.weights[front].astype(np.float32)

    def at_pixels(values: Array, which: Array | slice = slice(None)) -> Array:
        return np.einsum("nc,nc...->n...", weights[which], values.astype(np.float32).take(corners[which], 0))

    depths = np.full(shape, np.nan, np.float32)
    depths.ravel()[pixels] = hits.depths[front]
    # An outline lies deeper than what is beside it too, but it is no hollow.
    shadow = (1 - _openness(depths, pixel_mm).ravel()[pixels]) * at_pixels(
        np.clip(-2 * normals[:, 2], 0.3, 1)
    )
    light = at_pixels(_light(normals, sitter.tones)) * (1 - shadow)
    wet = sitter.wet[corners[:, 0]]
    light[wet] += 0.9 * np.clip((unit(at_pixels(normals, wet)) @ _GLINT - 0.9972) / 0.0016, 0, 1)
    picture = np.full(shape, _BACKDROP, np.float32)
    picture.ravel()[pixels] += at_pixels(sitter.opacity) * (light - _BACKDROP)
    picture = ndimage.gaussian_filter(picture.clip(0, 1) ** (1 / _GAMMA), 0.6)  # against jagged edges
    return Image.fromarray((255 * picture).astype(np.uint8))


def _light(normals: Array, tones: Array) -> Array:
    """Wide lamps, whose light wraps past the edge of their shadow, and a faint sheen."""
    key, fill = (np.clip((normals @ lamp + 0.2) / 1.2, 0, 1) for lamp in (_KEY, _FILL))
    sheen = np.clip(normals @ unit(_KEY - [0, 0, 1]), 0, 1) ** 24
    return tones * (0.1 + 0.8 * key**1.5 + 0.2 * fill + 0.1 * sheen)


def _openness(depths: Array, pixel_mm: float) -> Array:
    """Less light reaches what lies deeper than its surroundings."""
    covered = np.isfinite(depths)
    known, openness = np.where(covered, depths, 0), np.ones(depths.shape, np.float32)
    for width, darkening in _HOLLOWS:
        step = max(int(width / pixel_mm / 2), 1)
        total, share = (_blurred(one, step, width / pixel_mm) for one in (known, covered.astype(np.float32)))
        deeper = np.maximum(known - total / np.maximum(share, 1e-3) - _FACET_MM, 0)
        openness *= 1 - darkening * deeper / (deeper + 0.6 * width)
    return openness


def _blurred(values: Array, step: int, sigma: float) -> Array:
    small = np.asarray(Image.fromarray(values).reduce(step))
    box = (0, 0, values.shape[1] / step, values.shape[0] / step)
    blurred = Image.fromarray(ndimage.gaussian_filter(small, sigma / step))
    return np.asarray(blurred.resize(values.shape[::-1], Image.Resampling.BILINEAR, box))
