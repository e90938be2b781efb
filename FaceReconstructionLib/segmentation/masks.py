"""Quick operations on masks whose voxels need not be cubes. Lengths are in millimetres."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from ..geometry.vectors import Array, length
from ..geometry.volume import Volume, bounding_box


def _shift(step: int) -> slice:
    return slice(max(step, 0), min(step, 0) or None)


def grown(values: Array, radius: float, spacing: Array) -> Array:
    """The greatest value within a small ball: for a mask, its dilation."""
    reach = (radius / spacing + 1e-3).astype(int).clip(max=np.array(values.shape) - 1)
    steps = np.indices(2 * reach[:2] + 1).reshape(2, -1).T - reach[:2]
    room = radius**2 + 1e-2 - np.square(length(steps * spacing[:2]))
    halves = np.where(room < 0, -1, np.sqrt(room.clip(0)) // spacing[2]).clip(max=reach[2])
    rows, result = values.copy(), values.copy()
    for half in range(reach[2] + 1):  # the ball is a bundle of rows, and those of one length are alike
        for step in {half, -half} - {0}:
            np.maximum(rows[..., _shift(step)], values[..., _shift(-step)], out=rows[..., _shift(step)])
        for first, second in steps[halves == half]:
            part = result[_shift(first), _shift(second)]
            np.maximum(part, rows[_shift(-first), _shift(-second)], out=part)
    return result


def shrunk(mask: Array, radius: float, spacing: Array) -> Array:
    """The edge of the grid takes nothing off."""
    return ~grown(~mask, radius, spacing)


def bridged(mask: Array, radius: float, spacing: Array) -> Array:
    """With the gaps that a ball cannot enter filled."""
    result = mask.copy()
    if mask.any():
        box = bounding_box(mask, int(radius / spacing.min()) + 1)
        result[box] = shrunk(grown(mask[box], radius, spacing), radius, spacing)
    return result


def touching(values: Array) -> Array:
    """The greatest value among each voxel and the six that share a face with it."""
    return grown(values, 1.0, np.ones(3))


def flooded(seeds: Array, room: Array, reach: float, spacing: Array) -> Array:
    """The seeds, and what lies within about `reach` of them by paths through `room`."""
    step, result = spacing.min(), seeds.copy()
    for count in range(1, max(round(reach / step), 1) + 1):
        is_due = np.round(count * step / spacing) > np.round((count - 1) * step / spacing)
        result |= grown(result, 1.0, np.where(is_due, 1.0, 2.0)) & room
    return result


def pieces_with(mask: Array, seeds: Array) -> Array:
    """The connected pieces of a mask that hold a seed."""
    pieces, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[pieces[seeds & mask]] = True
    return kept[pieces]


def hemmed_in(mask: Array, axis: int) -> Array:
    """Which voxels have some of the mask on both sides of them along an axis."""
    size = mask.shape[axis]
    first, end = mask.argmax(axis, keepdims=True), size - np.flip(mask, axis).argmax(axis, keepdims=True)
    end *= mask.any(axis, keepdims=True)
    place = np.arange(size, dtype=np.int16).reshape(-1, *[1] * (2 - axis))
    return (place >= first.astype(np.int16)) & (place < end.astype(np.int16))


def beyond_plane(grid: Volume, point: Array, normal: Array) -> Array:
    """Which voxels lie on the side of a plane that its normal points to."""
    slopes = normal @ grid.affine[:3, :3]
    first, second, third = np.ix_(
        *(slope * np.arange(n) for slope, n in zip(slopes, grid.voxels.shape, strict=True))
    )
    return (first + second).astype(np.float32) > ((point - grid.affine[:3, 3]) @ normal - third).astype(
        np.float32
    )


def positions_of(mask: Array, grid: Volume) -> Array:
    """(n, 3), in the order of `voxels[mask]`."""
    return grid.to_world(np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)))


def watershed(names: Array, room: Array, values: Array, levels: Iterable[float]) -> None:
    """In place: names spread through `room`, at first only where `values` reach the first of the levels."""
    padded = np.ascontiguousarray(np.pad(names, 1))
    flat, (plane, row, _) = padded.ravel(), padded.strides
    steps = np.array([-plane, plane, -row, row, -1, 1])
    unnamed = room & (names == 0)
    waiting, heights = np.flatnonzero(np.pad(unnamed, 1)), values[unnamed]
    is_open = np.zeros(flat.shape, bool)
    for level in levels:
        front = waiting[(heights >= level) & (flat[waiting] == 0)]
        is_open[front] = True
        while len(front):
            offered = flat[front[:, None] + steps].max(axis=1)
            front = front[offered > 0]
            flat[front], is_open[front] = offered[offered > 0], False
            around = (front[:, None] + steps).ravel()
            front = np.unique(around[is_open[around]])
    names[...] = padded[1:-1, 1:-1, 1:-1]
