"""Points on the outside of a body in a scan."""

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.vectors import Array
from ..geometry.volume import Volume

_OFFSETS = np.arange(3.0, -3.1, -0.75)


def outer_points(body: Volume, coarse: Volume, fine: Volume, level: float, contrast: float) -> Cloud:
    """Where `fine` first rises through `level`, by at least `contrast`, as seen from six sides.

    Looking from outside leaves out sinuses, airways and dark bone. A line that starts inside the
    body gives no point, so the edge of the volume is never taken for skin.
    """
    found = []
    for axis in range(3):
        lines = np.moveaxis(body.voxels, axis, -1)
        for start, step in ((0, 1), (lines.shape[-1] - 1, -1)):
            depths = lines[..., ::step].argmax(axis=-1)
            across = np.argwhere(depths > 0).astype(float)
            found.append(np.insert(across, axis, start + step * (depths[depths > 0] - 0.5), axis=1))
    points = body.to_world(np.vstack(found))
    rough = Cloud(points, coarse.blurred(1.2).downhill(points, 1.5)).thinned(1.8)
    profiles = fine.profiles(rough.points, rough.normals, _OFFSETS)
    offsets = first_rise(profiles, _OFFSETS, level)
    # Where a coil's signal fades out, as under the chin, it crosses the level too, but slowly.
    steep = np.fmax.reduce(profiles, axis=1) - np.fmin.reduce(profiles, axis=1) > contrast
    return Cloud(rough.points + offsets[:, None] * rough.normals, rough.normals)[np.isfinite(offsets) & steep]


def within_cuts(body: Volume, volume: Volume) -> Volume:
    """The volume without what lies past a flat end of the body, as where a cut scan was padded."""
    size, low, high = np.array(body.voxels.shape), np.zeros(3), np.zeros(3)
    for axis in range(3):
        areas = body.voxels.sum(axis=tuple(other for other in range(3) if other != axis))
        low[axis], high[axis] = _slices_to_drop(areas), _slices_to_drop(areas[::-1])
    corners = volume.to_index(body.to_world(np.array([low, size - 1 - high])))
    first = np.where(low > 0, np.floor(corners[0] + 0.5), 0).astype(int)
    end = np.where(high > 0, np.floor(corners[1] + 1.5), volume.voxels.shape).astype(int)
    return volume.cropped(tuple(map(slice, first, end))) if (end - first > 3).all() else volume


def _slices_to_drop(areas: Array) -> int:
    """A round end widens steadily from slice to slice, but a cut is wide from its first slice."""
    first = int(np.argmax(areas >= 10))
    return first + 1 if first + 3 < len(areas) and areas[first + 1] > 0.65 * areas[first + 3] else 0


def first_rise(profiles: Array, offsets: Array, level: Array | float) -> Array:
    """The offset at which each profile first climbs through `level`, or NaN."""
    excess = profiles - np.reshape(level, (-1, 1))
    rising = (excess[:, :-1] <= 0) & (excess[:, 1:] > 0)
    rows, step = np.arange(len(excess)), rising.argmax(axis=1)
    before, after = excess[rows, step], excess[rows, step + 1]
    share = -before / np.maximum(after - before, 1e-9)
    return np.where(rising[rows, step], offsets[step] + share * np.diff(offsets)[step], np.nan)
