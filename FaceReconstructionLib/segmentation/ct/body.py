"""The body in a CT, and the air inside it."""

from functools import reduce

import numpy as np

from ...geometry.vectors import Array
from ..labels import box_around
from ..masks import flooded, grown, hemmed_in, shrunk, touching
from ..neck import below_the_head, transverse_axes
from ..pieces import Pieces, pieces_with
from .field import AIR_HU, Field

_SHEET_MM = 3.0  # a ball of this radius fits in no mask, tube or shell of a couch
_THINNER_MM = 12.0  # how far the body goes on where a ball twice as wide does not fit, as in no headboard
_ON_SKIN_MM = 1.5  # the fitted skin is this close to the true one
_DEEP_MM = 8.0
_EAR_MM, _EAR_OFFSET = 28.0, np.array([0.0, -14.0, 2.0])  # a box that holds the auricle, from the tragion
_FLESH_HU = (-200, 150)  # a mask is mostly fainter, or brighter
_SHALLOW_MM = 5.0
_NOSE = ("skin_pronasale", "skin_alare_right", "skin_alare_left", "skull_nasion", "skull_subspinale")
_BULK_HU = (-200, 90)  # no thick layer of flesh is fainter or brighter
_BULK_MM, _MOSTLY_BARE = 1.5, 0.3


def body_and_air(field: Field) -> tuple[Array, Array]:
    """All that is inside the skin, without couch and mask; and the part of it that is air."""
    tissue, spacing = field.values > AIR_HU, field.spacing
    below = below_the_head(field.layout, field.grid)
    tissue &= ~_supports(field, tissue, below)
    radius = max(_SHEET_MM, 1.01 * np.median(spacing))
    deep, flesh = field.to_skin < -_DEEP_MM, tissue & (field.values > _FLESH_HU[0])
    trunk = pieces_with(shrunk(shrunk(flesh, radius, spacing), radius, spacing) | deep, deep)
    core = shrunk(tissue, radius, spacing)
    core = flooded(grown(trunk, radius, spacing) & core, core, _THINNER_MM, spacing)
    thick = tissue & grown(grown(core, radius, spacing), spacing.min(), spacing)
    solid = thick | (tissue & (field.to_skin < -_ON_SKIN_MM))
    solid = flooded(solid, tissue & (field.to_skin < _ON_SKIN_MM), 2 * _ON_SKIN_MM, spacing)
    # The fitted skin closes nostrils, lips and ears. Where it bridges a fold, nothing hems the air in.
    walls = reduce(np.add, (hemmed_in(solid, axis).view(np.uint8) for axis in range(3)))
    inside = (field.to_skin < -_ON_SKIN_MM) & (walls >= 2)
    nose = box_around(
        field.grid, field.layout.found.fit.pose(np.array([field.marks[name] for name in _NOSE]))
    )
    inside[nose] |= walls[nose] == 3  # the fitted nostrils run deep
    # Lower down the head and shoulders hem in open air too, but not from front to back and side to side.
    first, second = transverse_axes(field.layout)
    inside |= below & hemmed_in(thick, first) & hemmed_in(thick, second)
    inside &= ~solid
    # A pocket that is nowhere far from the open air is a fold, or lies under a mask.
    outside = ~(inside | solid)
    inside = pieces_with(inside, ~grown(outside, _SHALLOW_MM, spacing) | (field.to_cranium < 0))
    air = inside & (field.values <= AIR_HU)
    _add_ears(field, solid)
    return solid | inside, air


def _supports(field: Field, tissue: Array, below: Array) -> Array:
    """A holder or pad beside the head that is too thick to pass for a sheet, and is unlike flesh."""
    spacing, outside = field.spacing, field.to_skin >= -_ON_SKIN_MM
    unlike = tissue & outside & ((field.values < _BULK_HU[0]) | (field.values > _BULK_HU[1]))
    bulk = shrunk(unlike, _BULK_MM, spacing)
    if not (bulk & ~below).any():
        return np.zeros(tissue.shape, bool)
    pieces = Pieces(bulk)  # those with flesh on them are the bones of neck, shoulders and arms
    is_bare = (
        pieces.overlaps(grown(~tissue, 2 * _BULK_MM + spacing.min(), spacing)) > _MOSTLY_BARE * pieces.sizes
    )
    bulk = pieces.mask_of(is_bare & (pieces.overlaps(~below) > 0))
    return grown(bulk, _BULK_MM, spacing) & outside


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
