"""Images of bytes kept flat, so that a neighbour is one addition and one quick read away.

Rows run on into each other, so each image needs a margin in which nothing is judged.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...geometry.vectors import Array
from ...threads import thread_count, together

FULL = 255
_SLAB = 400_000  # voxels
_BATCH = 32_768  # voxels whose features fit in the processor's cache


def strides_of(shape: Sequence[int]) -> Array:
    return np.array([shape[1] * shape[2], shape[2], 1])


def indices_of(voxels: Array, shape: Sequence[int]) -> Array:
    """(3, n), as `np.unravel_index`, which is several times slower."""
    voxels = voxels.astype(np.int32 if np.prod(shape) < 2**31 else np.int64)
    rows = voxels // int(shape[2])
    planes = rows // int(shape[1])
    return np.stack([planes, rows - planes * int(shape[1]), voxels - rows * int(shape[2])])


def in_batches(work: Callable[[Array], Array], voxels: Array) -> Array:
    """One byte for each voxel, worked out on all cores."""
    count = thread_count() * (len(voxels) // (thread_count() * _BATCH) + 1)
    tasks = [partial(work, batch) for batch in np.array_split(voxels, count) if len(batch)]
    return np.concatenate([np.empty(0, np.uint8), *together(*tasks)])


def pyramid(image: Array, depth: int = 3) -> list[Array]:
    """Flat: as it is, and blurred by 0.7, 1.6 and 3.2 voxels."""
    levels, strides = [image.ravel()], strides_of(image.shape)
    for step in (1, 2, 4)[:depth]:
        levels.append(_in_slabs(_blurred, levels[-1], step * strides))
    return levels


def _blurred(flat: Array, shifts: Array) -> Array:
    sums, pairs = flat.astype(np.uint16), np.empty(len(flat), np.uint16)
    for shift in shifts:
        np.add(sums[:-shift], sums[shift:], out=pairs[:-shift])
        np.add(pairs[: -2 * shift], pairs[shift:-shift], out=sums[shift:-shift])
        sums[:shift] *= 4
        sums[-shift:] *= 4
    sums += 32
    sums >>= 6
    return sums


def _in_slabs(work: Callable[[Array, Array], Array], flat: Array, shifts: Array) -> Array:
    """What `work` gives for the whole, from parts that stay in the cache and need no fresh memory."""
    found, rim = np.empty_like(flat), int(shifts.sum() + shifts.max())
    size = max(_SLAB, 4 * rim)
    for first in range(0, len(flat), size):
        start = max(first - rim, 0)
        part = work(flat[start : first + size + rim], shifts)
        found[first : first + size] = part[first - start :][:size]
    return found


def extremes(pick: np.ufunc, flat: Array, shifts: Array) -> Array:
    """The least or greatest of each voxel and those on both sides of it, at each shift in turn."""
    flat, pairs = flat.copy(), np.empty_like(flat)
    for shift in shifts:
        pick(flat[:-shift], flat[shift:], out=pairs[:-shift])
        pick(pairs[: -2 * shift], pairs[shift:-shift], out=flat[shift:-shift])
    return flat
