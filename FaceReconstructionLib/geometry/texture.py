"""A photograph wrapped on a surface."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from .closest import closest_points
from .landmarks import Landmarks
from .surface import Surface
from .vectors import Array

_OFF_PIXELS = 2.0


@dataclass(frozen=True, eq=False)
class Texture:
    surface: Surface  # only the triangles that the image covers
    corner_pixels: Array  # (m, 3, 2): x and y of each triangle's corners, from the image's top left corner
    image: Array  # (rows, columns, 3)

    @cached_property
    def _flat(self) -> Surface:
        corners = np.pad(self.corner_pixels.reshape(-1, 2), ((0, 0), (0, 1)))
        return Surface(corners, np.arange(len(corners)).reshape(-1, 3))

    def carried(self, pixels: Mapping[str, Array]) -> Landmarks:
        """Points on the image, at the same place in the same triangle of the surface (Hutton et al. 2001)."""
        found = closest_points(
            self._flat, np.array([[*at, 0] for at in pixels.values()], float).reshape(-1, 3)
        )
        for name, distance in zip(pixels, found.distances, strict=True):
            if distance > _OFF_PIXELS:
                raise InputError(f"Point {name} is on a part of the image that is not on the surface.")
        return Landmarks(
            tuple(pixels), np.einsum("nc,nci->ni", found.weights, self.surface.corners[found.triangles])
        )

    def pixels_of(self, points: Array) -> Array:
        found = closest_points(self.surface, points)
        return np.einsum("nc,nci->ni", found.weights, self.corner_pixels[found.triangles])
