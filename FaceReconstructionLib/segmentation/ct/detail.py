"""From the working grid to the CT's own voxels, which decide wherever two labels meet."""

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ..labels import BONE, Label
from ..layout import Layout, Overlay
from ..masks import touching
from .field import AIR_HU, Field

_PLANES = 16  # at a time, to keep memory small
_NEVER, _ALWAYS = np.int16(32767), np.int16(-32768)
_IS_BONE = np.isin(np.arange(256), [*BONE, Label.SPINE])


def on_own_grid(labels: Array, levels: Array, field: Field, layout: Layout) -> Volume:
    """`labels` and the `levels` of bone are on the grid of `field`."""
    result = layout.filled.voxels.copy()
    window = result[field.box]
    if window.shape == labels.shape:
        np.copyto(window, labels, where=field.known)
        return layout.filled.holding(result)

    is_bone, is_air = _IS_BONE[labels], (labels == Label.AIR) | (labels == 0)
    is_soft = ~is_bone & ~is_air
    # What each cell's voxels are if they prove to be bone, air or neither.
    bone = np.where(is_bone, labels, touching(labels * is_bone))
    air = np.where(is_air, labels, touching(labels * is_air))
    soft = np.where(is_soft, labels, np.maximum(touching(labels * is_soft), np.uint8(Label.SOFT_TISSUE)))
    is_kept = is_bone & ((field.values < levels) | ~touching(~is_bone))  # marrow, and walls too thin to show
    is_refused = (bone == 0) | (~is_bone & (field.values >= levels))
    bone_from = np.where(is_kept, _ALWAYS, np.where(is_refused, _NEVER, levels))
    air_below = np.where(touching(is_air), np.int16(AIR_HU), _ALWAYS)
    air_below[is_air & (~touching(~is_air) | (field.values > AIR_HU))] = _NEVER
    overlay, values = Overlay.of(field.grid, field.own), field.own.voxels
    for first in range(0, len(window), _PLANES):
        planes = slice(first, first + _PLANES)
        chosen = overlay(soft, planes)
        np.copyto(chosen, overlay(air, planes), where=values[planes] < overlay(air_below, planes))
        np.copyto(chosen, overlay(bone, planes), where=values[planes] >= overlay(bone_from, planes))
        np.copyto(window[planes], chosen, where=overlay(field.known, planes))
    return layout.filled.holding(result)
