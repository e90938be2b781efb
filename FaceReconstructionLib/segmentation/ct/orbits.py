"""The walls of the orbits, which are thinner than any CT resolves."""

import numpy as np

from ...geometry.vectors import Array
from ..labels import box_around
from ..masks import beyond_plane, flooded, grown, shrunk
from ..pieces import Pieces, pieces_with
from .field import Field

# From the middle of the rims: towards the nose, forward and up, in mm.
_CENTRE = np.array([3.0, -16.0, 0.0])
_BOX_MM = 30.0
# Forward of that centre: the apex, the front of the optic canal and the fissures, and the lacrimal duct.
_APEX_MM, _FISSURES_MM, _DUCT_MM = -28.0, -15.0, 11.0
_THICKEST_MM = 1.55  # in thicker slices, a wall of one voxel would be mostly something else
_EDGES = 1.45  # voxels: so a slanting wall is joined face to face, and prints closed
_BALL_MM, _CORNERS_MM = 3.0, 3.0  # such a ball passes through no hole that is to be closed
_SEED_MM = 4.0
_LARGEST_HOLE_MM2 = 80.0  # between orbit and brain; a larger one is real


def orbit_walls(field: Field, bone: Array, air: Array, cavity: Array) -> Array:
    """The contents of an orbit meet neither a sinus nor the brain without bone between."""
    walls, spacing = np.zeros(bone.shape, bool), field.spacing
    if spacing.max() > _THICKEST_MM:
        return walls
    for side, to_nose in (("right", -1), ("left", 1)):
        rims = (field.marks[f"skull_supraorbitale_{side}"] + field.marks[f"skull_orbitale_{side}"]) / 2
        centre = field.layout.found.fit.pose((rims + _CENTRE * [to_nose, 1, 1])[None])
        box = box_around(field.grid, centre, _BOX_MM)
        soft = ~(bone[box] | air[box] | cavity[box])
        if not soft.size:
            continue
        window = field.grid.cropped(box)
        forward = field.layout.found.fit.pose.turn(np.eye(3))[1]
        apex, fissures, duct = (
            beyond_plane(window, centre[0] + place * forward, forward)
            for place in (_APEX_MM, _FISSURES_MM, _DUCT_MM)
        )
        is_walled, seeds = apex & ~duct, np.zeros(soft.shape, bool)
        seeds[box_around(window, centre, _SEED_MM)] = True
        room = pieces_with(shrunk(soft, _BALL_MM, spacing) & is_walled, seeds)
        contents = flooded(grown(room, _BALL_MM, spacing), soft, _CORNERS_MM, spacing) & is_walled
        holes = Pieces(contents & fissures & grown(cavity[box], _EDGES, np.ones(3)))
        roof = holes.mask_of(holes.sizes * field.voxel**2 < _LARGEST_HOLE_MM2)
        walls[box] |= roof | (contents & grown(air[box], _EDGES, np.ones(3)))
    return walls
