"""The globes in a CT: balls of water, set in fat."""

import numpy as np

from ...geometry.vectors import Array, length, unit
from ...geometry.volume import Volume
from ..labels import Label, relabel
from .field import Field

_STEPS_MM, _RADIUS_STEPS_MM = (3.0, 1.5, 0.7, 0.35), np.array([-0.5, 0.0, 0.5])  # of the search
_USUAL_RADIUS_MM, _RADIUS_SD_MM = 12.0, 1.0
_LARGEST_RADIUS_MM = 13.0  # beyond this the ball takes in the lids and muscles
_FROM_RIMS = np.array([0.0, -4.0, 1.0])  # the globe's centre from the middle of the orbit's rims
_PLACE_SD_MM = 4.0
_PRIOR_WEIGHT = 0.012  # one SD from the usual costs this much contrast, at 1 mm
_WALL_MM = 0.9  # to either side of the sclera
_WATER = (-70.0, -10.0, 170.0, 350.0), (0.0, 1.0, 1.0, 0.0)  # how like the globe each HU is
_FAT = (-400.0, -200.0, -60.0, 10.0), (0.3, 1.0, 1.0, 0.0)  # and like its fat; air may lie beyond a lid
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

    def shells(centres: Array, radii: Array) -> Array:
        return image.sample(centres[:, None, None] + radii[:, None, None] * directions, -1000)

    weight = _PRIOR_WEIGHT * max(np.median(image.spacing), 1.0)
    centre, radii = expected, _USUAL_RADIUS_MM + 2 * _RADIUS_STEPS_MM
    for step in _STEPS_MM:
        centres = centre + step * lattice
        surprise = np.square(length(centres - expected) / _PLACE_SD_MM)[:, None]
        surprise = surprise + np.square((radii - _USUAL_RADIUS_MM) / _RADIUS_SD_MM)
        wall = max(_WALL_MM, min(step, 2 * _WALL_MM))  # wide at first, so that the search cannot stick
        inside = np.interp(shells(centres, radii - wall), *_WATER).mean(axis=-1)
        outside = np.interp(shells(centres, radii + wall), *_FAT).mean(axis=-1)
        scores = 2 * inside + outside - weight * surprise
        best, size = np.unravel_index(scores.argmax(), scores.shape)
        centre, radius = centres[best], float(radii[size])
        radii = np.minimum(radius + _RADIUS_STEPS_MM, _LARGEST_RADIUS_MM)
    water = np.interp(shells(centre[None], np.array([radius / 2])), *_WATER).mean()
    return (centre, radius) if water > _LEAST_WATER else None
