"""Slices of a scan with the outlines of surfaces drawn on them."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...rendering.shaded import FRONT, SIDE, Colour

AXIAL = np.array([[0.0, -1, 0], [-1, 0, 0], [0, 0, 1]])  # radiological: the subject's right on the left
CORONAL = FRONT
SAGITTAL = SIDE
_WIDTH_MM = 270.0


def slice_view(
    volume: Volume | None,
    outlines: Sequence[tuple[Surface, Colour]],
    view: Array,
    centre: Array,
    size: int = 420,
    tints: Callable[[Array], Array] | None = None,
) -> Image.Image:
    """The plane through `centre` across `view`; without a volume, the outlines alone.

    `tints` gives a colour and an opacity, each up to 255, for each of an array of points.
    """
    scale = size / _WIDTH_MM
    grey = np.zeros((size, size))
    offsets = (np.arange(size)[:, None] - size / 2) / scale
    points = (centre + offsets * view[0]).repeat(size, axis=0).reshape(size, -1) + (offsets * view[1]).ravel()
    points = points.reshape(size, size, 3)
    if volume is not None:
        values = volume.sample(points)
        if np.isfinite(values[::2, ::2]).any():
            low, high = np.nanpercentile(values[::2, ::2], [2, 99.5]).tolist()
            grey = np.nan_to_num(np.clip((values - low) / max(high - low, 1e-9), 0, 1)) ** 0.8
    picture = Image.fromarray((grey * 255).astype(np.uint8)).convert("RGB")
    if tints is not None:
        layer = Image.fromarray(tints(points))
        picture.paste(layer, mask=layer)
    pixels = np.array(picture)
    for surface, colour in outlines:
        _draw(pixels, _cut(surface, view, centre) * scale + size / 2, colour)
    return Image.fromarray(pixels)


def _draw(pixels: Array, segments: Array, colour: Colour) -> None:
    """Thousands of short lines (n, 2 ends, 2) at once, which a pen would draw one by one."""
    starts, steps = segments[:, 0], segments[:, 1] - segments[:, 0]
    counts = np.ceil(np.abs(steps).max(axis=1, initial=0)).clip(1, 2 * len(pixels)).astype(int)
    line = np.arange(len(counts)).repeat(counts)
    shares = (np.arange(len(line)) - (np.cumsum(counts) - counts)[line]) / counts[line]
    places = np.floor(starts[line] + shares[:, None] * steps[line]).astype(int)
    pixels[tuple(places[((places >= 0) & (places < len(pixels))).all(axis=1)].T)] = colour


def _cut(surface: Surface, view: Array, centre: Array) -> Array:
    """Line segments (n, 2 ends, 2) where triangles cross the plane through `centre` across `view`."""
    is_behind = surface.vertices @ view[2] > centre @ view[2]
    first, second, third = (is_behind.take(corner) for corner in surface.triangles.T)
    triangles = surface.triangles[(first != second) | (first != third)]
    following = np.roll(triangles, -1, axis=1)
    crossing = is_behind[triangles] != is_behind[following]
    start, end = (
        (surface.vertices[corners[crossing]] - centre) @ view.T for corners in (triangles, following)
    )
    share = start[:, 2:] / np.where(start[:, 2:] == end[:, 2:], 1, start[:, 2:] - end[:, 2:])
    return (start + share * (end - start))[:, :2].reshape(-1, 2, 2)
