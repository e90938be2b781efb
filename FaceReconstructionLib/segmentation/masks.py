"""Quick operations on masks whose voxels need not be cubes. Lengths are in millimetres."""

from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from ..geometry.vectors import Array, length
from ..geometry.volume import Volume, bounding_box


def _shift(step: int) -> slice:
    return slice(max(step, 0), min(step, 0) or None)


def among(labels: Array, wanted: Iterable[int]) -> Array:
    """As `np.isin`, which is many times slower for a few values."""
    return reduce(np.logical_or, (labels == int(one) for one in wanted))


def _packed(mask: Array) -> Array:
    """Eight voxels of a row to a byte, and a spare byte after each row, so that bits can shift across all."""
    bits = np.zeros((*mask.shape[:2], (mask.shape[2] + 7) // 8 + 1), np.uint8)
    bits[..., :-1] = np.packbits(mask, axis=2)
    return bits


def _unpacked(bits: Array, like: Array) -> Array:
    return np.unpackbits(bits, axis=2, count=like.shape[2]).view(bool)


def _longer_in_bits(bits: Array) -> Array:
    flat = bits.ravel()
    longer = flat | (flat >> 1) | (flat + flat)
    longer[1:] |= flat[:-1] * np.uint8(128)
    longer[:-1] |= flat[1:] >> 7
    longer = longer.reshape(bits.shape)
    longer[..., -1] = 0
    return longer


def _longer(rows: Array) -> Array:
    """The greatest of each value and its two neighbours in the row. As one flat row, which is quicker."""
    flat, longer = rows.ravel(), np.empty(rows.shape, rows.dtype)
    middle = longer.ravel()[1:-1]
    np.maximum(np.maximum(flat[:-2], flat[2:], out=middle), flat[1:-1], out=middle)
    longer[..., 0], longer[..., -1] = np.maximum(rows[..., 0], rows[..., 1]), rows[..., -2:].max(axis=2)
    return longer


def _over_ball(
    rows: Array, radius: float, spacing: Array, longer: Callable[[Array], Array], join: np.ufunc
) -> Array:
    reach = (radius / spacing + 1e-3).astype(int)
    reach = np.where(np.array(rows.shape) > 1, reach, 0)
    steps = np.indices(2 * reach[:2] + 1).reshape(2, -1).T - reach[:2]
    room = radius**2 + 1e-2 - np.square(length(steps * spacing[:2]))
    halves = np.where(room < 0, -1, np.sqrt(room.clip(0)) // spacing[2]).clip(max=reach[2])
    result = rows.copy()
    for half in range(reach[2] + 1):  # the ball is a bundle of rows, and those of one length are alike
        rows = longer(rows) if half else rows
        for first, second in steps[halves == half].tolist():
            part = result[_shift(first), _shift(second)]
            join(part, rows[_shift(-first), _shift(-second)], out=part)
    return result


def _grown_in_bits(bits: Array, radius: float, spacing: Array) -> Array:
    return _over_ball(bits, radius, spacing, _longer_in_bits, np.bitwise_or)


def grown(values: Array, radius: float, spacing: Array) -> Array:
    """The greatest value within a small ball: for a mask, its dilation."""
    if not values.size:
        return values.copy()
    if values.dtype == bool:
        return _unpacked(_grown_in_bits(_packed(values), radius, spacing), values)
    return _over_ball(values, radius, spacing, _longer, np.maximum)


def shrunk(mask: Array, radius: float, spacing: Array) -> Array:
    """The edge of the grid takes nothing off."""
    return _unpacked(~_grown_in_bits(_packed(~mask), radius, spacing), mask)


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
    step, result, free = spacing.min(), _packed(seeds), _packed(room)
    for count in range(1, max(round(reach / step), 1) + 1):
        is_due = np.round(count * step / spacing) > np.round((count - 1) * step / spacing)
        result |= _grown_in_bits(result, 1.0, np.where(is_due, 1.0, 2.0)) & free
    return _unpacked(result, seeds)


def hemmed_in(mask: Array, axis: int) -> Array:
    """Which voxels have some of the mask on both sides of them along an axis."""
    if axis == 2:
        first, end = mask.argmax(axis), mask.shape[axis] - mask[..., ::-1].argmax(axis)
        return _between(first, end * mask.any(axis), mask.shape[axis])
    before, after = _packed(mask), _packed(mask)
    for planes in (np.moveaxis(before, axis, 0), np.moveaxis(after, axis, 0)[::-1]):
        for index in range(1, len(planes)):
            planes[index] |= planes[index - 1]
    return _unpacked(before & after, mask)


def _between(first: Array, end: Array, size: int) -> Array:
    """A mask whose rows are true from their `first` voxel to before their `end`."""
    lengths = np.stack([first, end - first, size - end], axis=-1).ravel()
    return np.tile([False, True, False], first.size).repeat(lengths).reshape(*first.shape, size)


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
    return grid.to_world(indices_of(np.flatnonzero(mask), mask.shape).T)


def indices_of(places: Array, shape: tuple[int, ...]) -> Array:
    """(3, n), of flat indices. As `np.unravel_index`, but quicker."""
    places = places.astype(np.int32)
    rows = places // shape[2]
    planes = rows // shape[1]
    return np.array([planes, rows - planes * shape[1], places - rows * shape[2]], np.float32)


def watershed(names: Array, room: Array, values: Array, levels: Iterable[float]) -> None:
    """In place: names spread through `room`, at first only where `values` reach the first of the levels."""
    padded = np.ascontiguousarray(np.pad(names, 1))
    flat, (plane, row, _) = padded.ravel(), padded.strides
    steps = np.array([-plane, plane, -row, row, -1, 1])
    unnamed = room & (names == 0)
    waiting, heights = np.flatnonzero(np.pad(unnamed, 1)), values.take(np.flatnonzero(unnamed))
    is_open = np.zeros(flat.shape, bool)
    for level in levels:
        front = waiting[(heights >= level) & (flat[waiting] == 0)]
        is_open[front] = True
        while len(front):
            offered = flat[front + steps[:, None]].max(axis=0)
            front = front[offered > 0]
            flat[front], is_open[front] = offered[offered > 0], False
            around = (front + steps[:, None]).ravel()
            around = np.sort(around[is_open[around]])
            front = around[np.diff(around, prepend=-1) > 0]
    names[...] = padded[1:-1, 1:-1, 1:-1]
