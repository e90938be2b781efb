"""Images of bytes kept flat, so that a neighbour is one addition and one quick read away.

Rows run on into each other, so each image needs a margin in which nothing is judged.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...geometry.vectors import Array
from ...threads import thread_count, together

FULL = 255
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
    sums, pairs = np.empty((2, image.size), np.uint16)
    for step in (1, 2, 4)[:depth]:
        sums[:] = levels[-1]
        for shift in step * strides:
            np.add(sums[:-shift], sums[shift:], out=pairs[:-shift])
            np.add(pairs[: -2 * shift], pairs[shift:-shift], out=sums[shift:-shift])
            sums[:shift] *= 4
            sums[-shift:] *= 4
        sums += 32
        sums >>= 6
        levels.append(sums.astype(np.uint8))
    return levels


def extremes(pick: np.ufunc, flat: Array, shifts: Array) -> Array:
    """The least or greatest of each voxel and those on both sides of it, at each shift in turn."""
    flat, pairs = flat.copy(), np.empty_like(flat)
    for shift in shifts:
        pick(flat[:-shift], flat[shift:], out=pairs[:-shift])
        pick(pairs[: -2 * shift], pairs[shift:-shift], out=flat[shift:-shift])
    return flat
