"""Shaded orthographic views of a surface."""

import numpy as np
from PIL import Image

from ..geometry.meshing.raster import rasterise
from ..geometry.surface import Surface
from ..geometry.vectors import Array, unit

Colour = tuple[int, int, int]
BONE: Colour = (238, 226, 198)
SKIN: Colour = (205, 200, 196)  # clay, since a skull says nothing of complexion
BACKGROUND: Colour = (24, 26, 30)

# Rows: the picture's down, right and away-from-the-viewer, in a head's right, anterior, superior.
FRONT = np.array([[0.0, 0, -1], [-1, 0, 0], [0, -1, 0]])
SIDE = np.array([[0.0, 0, -1], [0, -1, 0], [1, 0, 0]])
_FILLED = 0.94
_LIGHT = unit(np.array([-0.45, -0.35, -1.0]))


def projected(points: Array, framed: Array, view: Array, size: int) -> Array:
    """Row, column and depth of points in a picture that the points `framed` just fill."""
    seen = framed @ view.T
    low, high = seen.min(axis=0), seen.max(axis=0)
    return (points @ view.T - (low + high) / 2) * (_FILLED * size / (high - low).max()) + size / 2


def shaded_view(
    surface: Surface, view: Array, colour: Colour | Array, size: int = 420, framed: Array | None = None
) -> Image.Image:
    """The surface seen along `view`, in one colour or one for each vertex.

    It, or `framed`, fills the picture.
    """
    return Shading(surface, view, size, framed)(colour)


class Shading:
    """One view of a surface, ready to be painted in any colours."""

    def __init__(self, surface: Surface, view: Array, size: int, framed: Array | None = None) -> None:
        framed = surface.vertices if framed is None else framed
        seen = projected(surface.vertices, framed, view, size)
        self.pixels_per_mm = _FILLED * size / np.ptp(framed @ view.T, axis=0).max()
        towards_viewer = surface.triangles[surface.area_vectors @ view[2] < 0]
        hits = rasterise(seen[towards_viewer], (size, size))
        front = hits.nearest(size * size)
        self._size, self._pixels = size, hits.pixels[front]
        self._corners, self._weights = towards_viewer[hits.triangles[front]], hits.weights[front]
        normals = unit(self._at_pixels(surface.normals @ view.T))
        # Dimming with depth is what makes orbits and the nasal opening read as hollows.
        depth = np.clip((hits.depths[front] - seen[:, 2].min()) / (0.55 * size), 0, 1)
        self._brightness = (0.2 + 0.8 * np.clip(normals @ _LIGHT, 0, 1)) * (1.05 - 0.65 * depth)

    def __call__(self, colour: Colour | Array) -> Image.Image:
        colours = self._at_pixels(colour) if isinstance(colour, np.ndarray) else colour
        pixels = np.full((self._size**2, 3), BACKGROUND, np.uint8)
        pixels[self._pixels] = np.clip(self._brightness[:, None] * colours, 0, 255)
        return Image.fromarray(pixels.reshape(self._size, self._size, 3))

    def _at_pixels(self, per_vertex: Array) -> Array:
        return np.einsum("nc,nci->ni", self._weights, per_vertex.take(self._corners, axis=0))
