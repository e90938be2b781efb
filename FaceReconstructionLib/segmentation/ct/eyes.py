"""The globes in a CT: balls of water, set in fat."""

import numpy as np

from ...geometry.vectors import Array, length, unit
from ...geometry.volume import Volume
from ..labels import Label, relabel
from .field import Field

_RADII_MM = np.arange(10.5, 13.6, 0.5)
_USUAL_RADIUS_MM, _RADIUS_SD_MM = 12.0, 1.0
_FROM_RIMS = np.array([0.0, -4.0, 2.0])  # the globe's centre from the middle of the orbit's rims
_PLACE_SD_MM = 4.0
_PRIOR_WEIGHT = 0.012  # one SD from the usual costs this much contrast, at 1 mm
_WALL_MM = 1.3  # to either side of the sclera
_WATER = (-70.0, 0.0, 110.0, 250.0), (0.0, 1.0, 1.0, 0.0)  # how like the globe each HU is
_LEAST_WATER = 0.75  # an empty socket or an implant has less


def add_eyes(labels: Volume, field: Field) -> None:
    """In place."""
    for side in ("right", "left"):
        rims = (field.marks[f"skull_supraorbitale_{side}"] + field.marks[f"skull_orbitale_{side}"]) / 2
        globe = _globe(field.grid, field.layout.found.fit.pose((rims + _FROM_RIMS)[None])[0])
        if globe is not None:
            _paint(labels, *globe)


def _paint(labels: Volume, centre: Array, radius: float) -> None:
    def is_inside(points: Array) -> Array:
        return length(points - centre) < radius

    relabel(labels, centre[None], radius, is_inside, [Label.SOFT_TISSUE], Label.EYES)


def _globe(image: Volume, expected: Array) -> tuple[Array, float] | None:
    """The centre and radius at which water inside stands out most from what is outside."""
    lattice = np.indices((5, 5, 5)).reshape(3, -1).T - 2.0
    directions = unit(lattice[np.abs(lattice).max(axis=1) == 2])

    def water(centres: Array, radii: Array) -> Array:
        points = centres[:, None, None] + radii[:, None, None] * directions
        return np.interp(image.sample(points, -1000), *_WATER).mean(axis=-1)

    weight = _PRIOR_WEIGHT * max(np.median(image.spacing), 1.0)
    centre, radii = expected, np.array([_USUAL_RADIUS_MM])
    for step in (3.0, 1.2, 0.5):
        centres = centre + step * lattice
        surprise = np.square(length(centres - expected) / _PLACE_SD_MM)[:, None]
        surprise = surprise + np.square((radii - _USUAL_RADIUS_MM) / _RADIUS_SD_MM)
        scores = water(centres, radii - _WALL_MM) - water(centres, radii + _WALL_MM) - weight * surprise
        best, size = np.unravel_index(scores.argmax(), scores.shape)
        centre, radius, radii = centres[best], float(radii[size]), _RADII_MM
    return (centre, radius) if water(centre[None], np.array([radius / 2]))[0, 0] > _LEAST_WATER else None
