"""Points on the outside of a body in a scan."""

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.vectors import Array
from ..geometry.volume import Volume

_OFFSETS = np.arange(3.0, -3.1, -0.75)


def outer_points(body: Volume, coarse: Volume, fine: Volume, level: float) -> Cloud:
    """Where `fine` first rises through `level` as the body is seen from each of six sides.

    Looking from outside leaves out sinuses, airways and dark bone. A line that starts inside the
    body gives no point, so the edge of the volume is never taken for skin.
    """
    found, cuts = [], []
    for axis in range(3):
        lines = np.moveaxis(body.voxels, axis, -1)
        for step in (1, -1):
            depths = lines[..., ::step].argmax(axis=-1)
            across, depths = np.argwhere(depths > 0), depths[depths > 0]
            start = 0 if step == 1 else lines.shape[-1] - 1
            found.append(np.insert(across * 1.0, axis, start + step * (depths - 0.5), axis=1))
            cuts.append((axis, start, _cut_depth(depths)))
    indices = np.vstack(found)
    for axis, start, depth in cuts:
        indices = indices[np.abs(indices[:, axis] - start) > depth]
    points = body.to_world(indices)
    rough = Cloud(points, coarse.blurred(1.2).downhill(points, 1.5)).thinned(1.8)
    offsets = first_rise(fine.profiles(rough.points, rough.normals, _OFFSETS), _OFFSETS, level)
    return Cloud(rough.points + offsets[:, None] * rough.normals, rough.normals)[np.isfinite(offsets)]


def _cut_depth(depths: Array) -> float:
    """How many slices to ignore if the body ends flat, as where a cut scan was padded; else none.

    A round end widens steadily from slice to slice, but a cut is wide from its first slice.
    """
    areas = np.cumsum(np.bincount(depths, minlength=1))
    first = int(np.searchsorted(areas, 10))
    return first + 1.5 if first + 3 < len(areas) and areas[first + 1] > 0.65 * areas[first + 3] else 0.0


def first_rise(profiles: Array, offsets: Array, level: Array | float) -> Array:
    """The offset at which each profile first climbs through `level`, or NaN."""
    excess = profiles - np.reshape(level, (-1, 1))
    rising = (excess[:, :-1] <= 0) & (excess[:, 1:] > 0)
    rows, step = np.arange(len(excess)), rising.argmax(axis=1)
    before, after = excess[rows, step], excess[rows, step + 1]
    share = -before / np.maximum(after - before, 1e-9)
    return np.where(rising[rows, step], offsets[step] + share * np.diff(offsets)[step], np.nan)
