"""The labels of a CT."""

from functools import partial

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.scan import CTScan
from ...threads import together
from ..labels import BONE, Label
from ..layout import Layout
from ..masks import among, flooded, grown, touching
from ..pieces import Pieces, pieces_with
from .body import body_and_air
from .bone import bone_levels, fill_marrow, shown_bone, thin_walls, without_wide_guesses
from .detail import on_own_grid
from .eyes import add_eyes
from .field import Field
from .metal import Streaks
from .naming import named
from .orbits import orbit_walls

_SLACK_MM = 2.5  # how far the fitted inner table may be from the true one
_LEAST_PIECE = 0.002  # of the cavity; a smaller one lies beyond a wall, in an orbit or sinus
_BY_BONE_MM = 2.0


def label_ct(layout: Layout, scan: CTScan) -> Volume:
    """On the grid of `layout`, which is the CT as it was given. Where that shows nothing, the fit stands."""
    field = Field.of(layout, scan)
    (body, air), (levels, streaks) = together(
        partial(body_and_air, field), lambda: (bone_levels(field), Streaks.find(field))
    )
    if streaks is not None:
        streaks.clear_air(air)
    names = named(field, shown_bone(field, body, levels, streaks))
    fill_marrow(field, names, air)
    cavity = _cavity(field, names > 0, air)
    air &= ~cavity
    walls = thin_walls(field, air, cavity) & body & (names == 0)
    walls = pieces_with(walls, touching(names == int(Label.CRANIUM)))  # and so no speck of noise
    walls |= orbit_walls(field, walls | (names > 0), air, cavity) & body
    names += without_wide_guesses(field, walls, among(names, BONE)) * np.uint8(Label.CRANIUM)
    soft = np.maximum(body, cavity * np.uint8(Label.INTRACRANIAL))
    voxels = names + np.maximum(soft, air * np.uint8(Label.AIR)) * (names == 0)
    labels = on_own_grid(voxels, levels, field, layout)
    add_eyes(labels, field)
    return labels


def _cavity(field: Field, bone: Array, air: Array) -> Array:
    """Out to the bone, and across its openings as the fit has it."""
    cavity, box = np.zeros(bone.shape, bool), field.layout.box(Label.INTRACRANIAL, _SLACK_MM)
    bone, air, distances = bone[box], air[box], field.to_cavity[box]
    if not bone.size:
        return cavity
    near = distances < _SLACK_MM
    # Air that lies well inside is no sinus: the skull has been opened.
    pockets = Pieces(air & near)
    free = ~bone & ~pockets.mask_of(pockets.overlaps(distances < -_SLACK_MM) < pockets.sizes / 2)
    room = free & ((distances < 0) | (near & grown(bone, _BY_BONE_MM, field.spacing)))
    seeds = free & (distances < -_SLACK_MM)
    reached = Pieces(flooded(seeds, room, 2 * _SLACK_MM + field.spacing.max(), field.spacing))
    cavity[box] = reached.mask_of(reached.sizes >= _LEAST_PIECE * reached.sizes.max(initial=0))
    return cavity
