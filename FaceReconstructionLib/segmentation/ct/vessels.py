"""Vessels full of contrast agent, which are as bright as spongy bone."""

import numpy as np

from ...geometry.vectors import Array
from ..labels import Label
from ..masks import flooded, grown, shrunk
from ..pieces import Pieces
from .field import Field

_ENHANCED_HU = 150
_DEEP_MM = 4.0  # inside the fitted inner table, where no bone reaches
# Arteries run all through the brain. A calcified falx, pineal gland and choroid plexus stay in a few places.
_OFF_MIDLINE_MM, _CELL_MM, _LEAST_CELLS = 8.0, 10.0, 30
_FULL_PERCENTILE = 95  # only the widest arteries fill their voxels
_BRIGHTEST_HU = 700.0  # what is brighter is a clip or its streaks
_DENSE = 1.3  # times the arteries: only compact bone is brighter
_LUMEN_MM, _WALL_MM = 1.3, 3.5
_CLEAR_MM = 4.0
# Spongy bone lies deep within compact bone. A vessel has soft tissue about it, and bone only here and there.
_LEAST_EXPOSED, _LEAST_CLEAR = 0.6, 0.3


def vessels_among(bright: Array, field: Field) -> Array | None:
    """Which of the voxels that are bright enough for bone are blood. None if the CT is no angiogram."""
    arteries = _level_of_arteries(field)
    if arteries is None:
        return None
    spacing, is_dense = field.spacing, field.values > round(_DENSE * arteries)
    possible = bright & (field.to_skull >= 0) & ~grown(is_dense, spacing.min(), spacing)
    is_clear = ~grown(is_dense | (field.to_skull < 0), _CLEAR_MM, spacing)
    cores = Pieces(shrunk(possible, _LUMEN_MM, spacing))
    is_soft = field.values < _ENHANCED_HU
    is_exposed = cores.overlaps(grown(is_soft, _WALL_MM, spacing)) > _LEAST_EXPOSED * cores.sizes
    is_vessel = is_exposed & (cores.overlaps(is_clear) > _LEAST_CLEAR * cores.sizes)
    spongy = grown(cores.mask_of(~is_vessel), _WALL_MM, spacing)
    narrow = possible & is_clear & ~spongy & grown(is_soft, _LUMEN_MM, spacing)
    in_brain = possible & (field.to_cavity < -spacing.max())
    return flooded(cores.mask_of(is_vessel) | narrow, possible, _WALL_MM, spacing) | in_brain


def _level_of_arteries(field: Field) -> float | None:
    """In HU, if the brain has enhanced ones."""
    box, is_enhanced = field.layout.box(Label.INTRACRANIAL), np.zeros(field.values.shape, bool)
    is_enhanced[box] = (field.to_cavity[box] < -_DEEP_MM - field.voxel) & (field.values[box] > _ENHANCED_HU)
    places = np.flatnonzero(is_enhanced)
    points = field.in_head_frame(places)
    aside = np.abs(points[0] - field.marks["skull_nasion"][0]) > _OFF_MIDLINE_MM
    if np.unique(points[:, aside] // _CELL_MM, axis=1).shape[1] < _LEAST_CELLS:
        return None
    return min(float(np.percentile(field.values.take(places), _FULL_PERCENTILE)), _BRIGHTEST_HU)
