"""From the working grid to the CT's own voxels, which decide wherever two labels meet."""

from functools import partial

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...threads import thread_count, together
from ..labels import BONE, Label, box_around, segment
from ..layout import Layout, Overlay
from ..masks import among, touching
from .field import AIR_HU, NOISY_HU, Field

_NEVER, _ALWAYS = np.int16(32767), np.int16(-32768)
_CLEAR_EDGE_HU = 300  # the level at dense bone, whose edge stands out from any noise
_NOISE_SDS = 3


def on_own_grid(labels: Array, levels: Array, field: Field, layout: Layout) -> Volume:
    """`labels` and the `levels` of bone are on the grid of `field`."""
    result = _fit_beyond(field.box, layout)
    window = result.cropped(field.box).voxels
    if field.ignored is not None:
        labels = np.where(field.ignored, field.layout.filled.voxels, labels)
    if window.shape == labels.shape and field.noise < NOISY_HU:
        window[...] = labels
        return result
    overlay = Overlay.of(field.grid, field.own)
    _, choices = together(partial(overlay.paint, labels, window), partial(_choices, labels, levels, field))
    shares = zip(*(np.array_split(one, thread_count()) for one in choices), strict=True)
    together(*(partial(_decide, result.voxels, field, *share) for share in shares))
    return result


def _fit_beyond(box: tuple[slice, ...], layout: Layout) -> Volume:
    """Empty labels, but for the fit where the grid reaches beyond the data in the box."""
    grid = layout.grid
    result = Volume(np.zeros(grid.voxels.shape, np.uint8), grid.affine)
    head = box_around(grid, layout.found.vertices)
    for axis, (data, fit) in enumerate(zip(box, head, strict=True)):
        for side in (slice(fit.start, data.start), slice(data.stop, fit.stop)):
            slab = result.cropped((*head[:axis], side, *head[axis + 1 :]))
            if slab.voxels.size:
                slab.voxels[...] = segment(layout.prior.anatomy, layout.found.vertices, slab).voxels
    return result


def _choices(labels: Array, levels: Array, field: Field) -> tuple[Array, ...]:
    """The cells at an edge; their labels as bone, air or neither; and the HU that choose between those."""
    is_bone, is_air = among(labels, [*BONE, Label.SPINE]), among(labels, [0, Label.AIR])
    by_other, by_air, by_body = touching(~is_bone), touching(is_air), touching(~is_air)
    at_edge = (touching(is_bone) & by_other) | (by_air & by_body)
    cells = np.flatnonzero(at_edge if field.ignored is None else at_edge & ~field.ignored)

    def nearest(kind: Array) -> Array:
        return np.where(kind.take(cells), labels.take(cells), touching(labels * kind).take(cells))

    bone, air, soft = nearest(is_bone), nearest(is_air), nearest(~(is_bone | is_air))
    is_bone, is_air, by_other, by_air, by_body, values, levels = (
        one.take(cells) for one in (is_bone, is_air, by_other, by_air, by_body, field.values, levels)
    )
    is_kept = is_bone & ((values < levels) | ~by_other)  # marrow, and walls too thin to show
    is_refused = (bone == 0) | (~is_bone & (values >= levels))
    if field.noise >= NOISY_HU:
        is_kept |= is_bone & (levels < _CLEAR_EDGE_HU)
        levels = np.where(is_bone, levels, np.int16(max(_CLEAR_EDGE_HU, _NOISE_SDS * field.noise)))
    bone_from = np.where(is_kept, _ALWAYS, np.where(is_refused, _NEVER, levels))
    air_below = np.where(by_air, np.int16(AIR_HU), _ALWAYS)
    air_below[is_air & (~by_body | (values > AIR_HU))] = _NEVER
    return cells, bone, air, np.maximum(soft, np.uint8(Label.SOFT_TISSUE)), bone_from, air_below


def _decide(result: Array, field: Field, cells: Array, *choice: Array) -> None:
    """In place, for each voxel of these cells."""
    bone, air, soft, bone_from, air_below = choice
    factors, whole = np.rint(field.spacing / field.own.spacing).astype(int), field.whole.voxels
    corners = np.array(np.unravel_index(cells, field.values.shape)).T * factors + [
        side.start for side in field.box
    ]
    read_steps, written_steps = (np.array(one.strides) // one.itemsize for one in (whole, result))
    read, written = corners @ read_steps, corners @ written_steps
    for offset in np.ndindex(*factors):
        values = whole.ravel("K").take(read + read_steps @ offset)
        chosen = np.where(values >= bone_from, bone, np.where(values >= air_below, soft, air))
        result.put(written + written_steps @ offset, chosen)
