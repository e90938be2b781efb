"""Which voxels of a CT are bone."""

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import bounding_box
from ..labels import BONE, Label
from ..masks import beyond_plane, bridged, flooded, grown, shrunk, touching
from ..pieces import Pieces
from .field import Field
from .metal import Streaks
from .vessels import vessels_among

_SURE_HU = (1.5, 4.0), (400.0, 280.0)  # by voxel size in mm: above contrast agent in most vessels
_EXPECTED_HU, _UNEXPECTED_HU = 150.0, 200.0  # the faintest bone where the fit has some, and elsewhere
_INSIDE_HU = (1.5, 4.0), (_EXPECTED_HU, 80.0)  # and within the fit, by voxel size, as large ones dilute it
_USUAL_HU = 300.0  # the threshold that is commonly taken
_STEP_HU = 5  # levels are found in such steps, which fit in a byte
_EDGE_SHARE = 5 / 12  # of the brightest voxel nearby: where blur puts the true edge of dense bone
# The highest level at the inner table, by voxel size: there a swollen bone would shrink the brain's room.
_INNER_HU = (1.5, 4.0), (400.0, 650.0)
_EXPECTED_MM = 1.5
_FAINT_REACH_MM = 4.0  # of faint bone from sure bone, where the fit has none
_IN_BRAIN_MM = 3.0
_UNDER_SKIN_MM = 3.0  # what is bright and shallower than this is a marker, a lead or an earring
_PORE_MM = 2.0  # the radius of the widest gap in spongy bone
_MARROW_HU = 100
_VAULT_MM = 20.0  # above the nasion
_LARGEST_MARROW_ML = 1.5  # a larger space that the fit does not expect is a sinus full of fluid
_MOSTLY = 0.7
_FAT_HU = (-200, -30)
_WALL_MM, _FAT_TO_WALL_MM = 1.45, 4.8
_SHEET_HU, _SHEET_CONTRAST_HU = 90, 70
_SHOWN_MM, _SPANS_MM = 2.0, (6.0, 4.0, 3.0)  # from a voxel that is bright enough for bone
_MOST_UNSHOWN_ML = 1.6  # a scan that lacks more is too blurred to say where its walls are


def bone_levels(field: Field) -> Array:
    """The HU from which each voxel is bone."""

    def steps(level: float) -> np.uint8:
        return np.uint8(round(level / _STEP_HU))

    per_step = round(_STEP_HU / _EDGE_SHARE)
    edges = (field.values.clip(0, 255 * per_step) // per_step).astype(np.uint8)
    levels = grown(edges, max(2.0, 1.01 * field.spacing.max()), field.spacing)
    at_inner_table = field.to_cavity < field.spacing.max() / 2 + _EXPECTED_MM / 2
    highest = steps(_USUAL_HU) + at_inner_table * steps(np.interp(field.voxel, *_INNER_HU) - _USUAL_HU)
    np.minimum(levels, highest, out=levels)
    lowest = steps(_UNEXPECTED_HU) - (field.to_skull < _EXPECTED_MM) * steps(_UNEXPECTED_HU - _EXPECTED_HU)
    lowest -= (field.to_skull < 0) * steps(_EXPECTED_HU - np.interp(field.voxel, *_INSIDE_HU))
    return np.maximum(levels, lowest, out=levels) * np.int16(_STEP_HU)


def shown_bone(field: Field, body: Array, levels: Array, streaks: Streaks | None) -> Array:
    """What is bright enough, less metal's streaks, things on the skin and vessels with contrast agent."""
    bright = body & (field.values >= levels)
    expected = field.to_skull < _EXPECTED_MM
    if streaks is not None:
        streaks.clear_bone(bright)
    if (vessels := vessels_among(bright, field)) is not None:
        bright &= ~vessels
    bright &= (field.to_skull < 2 * _EXPECTED_MM) | shrunk(body, _UNDER_SKIN_MM, field.spacing)
    sure = bright & ((field.values >= round(np.interp(field.voxel, *_SURE_HU))) | expected)
    return flooded(
        sure,
        bright & (field.to_cavity >= -_IN_BRAIN_MM),
        max(_FAINT_REACH_MM, 2 * field.voxel),
        field.spacing,
    )


def fill_marrow(field: Field, names: Array, air: Array) -> None:
    """In place, each bone by itself so that the joints stay open."""
    for label in (*BONE, Label.SPINE):
        own = names == int(label)
        if not own.any():
            continue
        box = bounding_box(own, 3)
        own, free = own[box], (names[box] == 0) & ~air[box]
        expected = field.to_skull[box] < 0 if label in BONE else np.zeros(own.shape, bool)
        closed = bridged(own, max(_PORE_MM, 1.01 * np.median(field.spacing)), field.spacing)
        closed &= own | (field.to_cavity[box] >= 0)  # grooves of the inner table are no marrow
        if label is Label.CRANIUM:  # nor is a saw cut or a fracture of the vault
            closed &= own | (field.values[box] > _MARROW_HU) | ~_in_vault(field, box)
        marrow = _marrow_spaces(closed, expected, air[box], field.spacing.prod() / 1000)
        pores = expected | (field.values[box] > _MARROW_HU) | grown(marrow, _PORE_MM, field.spacing)
        pores |= shrunk(closed | marrow, max(_PORE_MM / 2, field.spacing.min()), field.spacing)
        names[box] += (free & (marrow | (closed & pores))) * np.uint8(label)


def _in_vault(field: Field, box: tuple[slice, ...]) -> Array:
    pose = field.layout.found.fit.pose
    up = pose.turn(np.eye(3))[2]
    return beyond_plane(
        field.grid.cropped(box), pose(field.marks["skull_nasion"][None])[0] + _VAULT_MM * up, up
    )


def _marrow_spaces(bone: Array, expected: Array, air: Array, voxel_ml: float) -> Array:
    """What bone encloses, if it holds no air and is either small or where the fit has bone."""
    spaces = Pieces(~bone)
    sizes = spaces.sizes
    is_marrow = (sizes * voxel_ml < _LARGEST_MARROW_ML) | (spaces.overlaps(expected) > _MOSTLY * sizes)
    return spaces.mask_of(is_marrow & (spaces.overlaps(air) == 0) & (sizes < sizes.max(initial=0)))


def without_wide_guesses(field: Field, walls: Array, skull: Array) -> Array:
    """The walls, less those furthest from any bone in the scan, if too much of the skull would be a guess."""
    if not walls.any():
        return walls
    box, kept = bounding_box(walls, int(_SPANS_MM[0] / field.spacing.min())), walls.copy()
    bright = field.values[box] > _EXPECTED_HU
    unshown = ~grown(bright, _SHOWN_MM, field.spacing)
    for span in (*_SPANS_MM, _SHOWN_MM):
        if np.count_nonzero(unshown & (kept[box] | skull[box])) * field.voxel**3 < 1000 * _MOST_UNSHOWN_ML:
            break
        kept[box] &= grown(bright, span, field.spacing)
    return kept


def thin_walls(field: Field, air: Array, cavity: Array) -> Array:
    """Bone that blur hides, where the fit has some.

    It shows as a faint sheet. And neither brain nor the fat of orbit or cheek meets a sinus without a wall.
    """
    walls, box = np.zeros(air.shape, bool), field.layout.box(Label.CRANIUM, _EXPECTED_MM)
    values, air, spacing = field.values[box].copy(), air[box], field.spacing
    if not values.size:
        return walls
    # Where air meets any tissue, a layer of voxels has the value of fat.
    fat = shrunk((values > _FAT_HU[0]) & (values < _FAT_HU[1]) & ~touching(touching(air)), _WALL_MM, spacing)
    expected = field.to_cranium[box] < _EXPECTED_MM
    is_walled = cavity[box] | (expected & grown(fat, _FAT_TO_WALL_MM, spacing))
    around = grown(-grown(-values, _WALL_MM, spacing), _WALL_MM, spacing)  # without what is thin and bright
    is_sheet = expected & (values > _SHEET_HU) & (values - around > _SHEET_CONTRAST_HU)
    walls[box] = ~air & ((is_walled & grown(air, _WALL_MM, spacing)) | is_sheet)
    return walls
