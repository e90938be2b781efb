"""The body in a CT, and the air inside it."""

import numpy as np

from ...geometry.vectors import Array
from ..labels import box_around
from ..masks import flooded, grown, hemmed_in, shrunk, touching
from ..neck import below_the_head, transverse_axes
from ..pieces import pieces_with
from .field import AIR_HU, Field

_SHEET_MM = 3.0  # a ball of this radius fits in no mask, tube or shell of a couch
_ON_SKIN_MM = 1.5  # the fitted skin is this close to the true one
_DEEP_MM = 8.0
_EAR_MM, _EAR_OFFSET = 28.0, np.array([0.0, -14.0, 2.0])  # a box that holds the auricle, from the tragion
_FLESH_HU = (-200, 150)  # a mask is mostly fainter, or brighter
_SHALLOW_MM = 5.0
_NOSE = ("skin_pronasale", "skin_alare_right", "skin_alare_left", "skull_nasion", "skull_subspinale")
_DARK_STREAKS_MM = 6.0


def body_and_air(field: Field) -> tuple[Array, Array]:
    """All that is inside the skin, without couch and mask; and the part of it that is air."""
    tissue, spacing = field.values > AIR_HU, field.spacing
    if field.is_dry:
        bone = pieces_with(tissue, field.to_skull < 0)
        air = ~bone & (field.to_cranium < -_ON_SKIN_MM)
        return bone | air, air
    radius = max(_SHEET_MM, 1.01 * np.median(spacing))
    core = pieces_with(shrunk(tissue, radius, spacing), field.to_skin < -_DEEP_MM)
    thick = tissue & grown(grown(core, radius, spacing), spacing.min(), spacing)
    solid = thick | (tissue & (field.to_skin < -_ON_SKIN_MM))
    solid = flooded(solid, tissue & (field.to_skin < _ON_SKIN_MM), 2 * _ON_SKIN_MM, spacing)
    # The fitted skin closes nostrils, lips and ears. Where it bridges a fold, nothing hems the air in.
    walls = sum(hemmed_in(solid, axis).view(np.uint8) for axis in range(3))
    inside = (field.to_skin < -_ON_SKIN_MM) & (walls >= 2)
    nose = box_around(
        field.grid, field.layout.found.fit.pose(np.array([field.marks[name] for name in _NOSE]))
    )
    inside[nose] |= walls[nose] == 3  # the fitted nostrils run deep
    # Lower down the head and shoulders hem in open air too, but not from front to back and side to side.
    first, second = transverse_axes(field.layout)
    inside |= below_the_head(field.layout, field.grid) & hemmed_in(thick, first) & hemmed_in(thick, second)
    inside &= ~solid
    # A pocket that is nowhere far from the open air is a fold, or lies under a mask.
    outside = ~(inside | solid)
    inside = pieces_with(inside, ~grown(outside, _SHALLOW_MM, spacing) | (field.to_cranium < 0))
    air = inside & ~tissue & ~field.near_metal(_DARK_STREAKS_MM)
    _add_ears(field, solid)
    return solid | inside, air


def _add_ears(field: Field, solid: Array) -> None:
    """In place. They are as thin as a mask, and stand where the fit does not expect them."""
    for side in ("right", "left"):
        middle = field.layout.found.fit.pose((field.marks[f"skin_tragion_{side}"] + _EAR_OFFSET)[None])
        box = box_around(field.grid, middle, _EAR_MM)
        if solid[box].size:
            values, near = field.values[box], field.to_skin[box] < _DEEP_MM
            flesh = near & (values > _FLESH_HU[0]) & (values < _FLESH_HU[1])
            ear = flooded(solid[box], flesh, _DEEP_MM, field.spacing)
            solid[box] |= touching(ear & flesh) & (values > AIR_HU)
