"""Points on the outside of a body in a scan."""

import numpy as np
from scipy import ndimage

from ..geometry.cloud import Cloud
from ..geometry.vectors import Array
from ..geometry.volume import Volume, bounding_box, large_components
from ..threads import together

_SMOOTHING_MM, _WIDE_MM = 1.2, 3.5
_AROUND_MM = 12.0
_OFFSETS = np.arange(3.0, -3.1, -0.75)
_IN_HAZE = np.arange(3.0, -6.1, -0.75)  # there the body starts at the foot of its edge, further out
_BEFORE = np.arange(4.0, 26.0, 2.0)
# In MR, in units of the tissue nearby.
_CLEAR_LEVEL = 0.3  # where skin is taken to begin, with black air before it
_LEAST_RISE, _LEAST_RISE_IN_HAZE = 0.35, 0.2
_FAINTEST_HAZE, _BRIGHTEST_HAZE = 0.24, 1.0
_CONTRAST = 1.17  # the least ratio of skin to the haze before it
# In each mm. Noise is flatter than the first, and no haze is as steep as the second.
_LEAST_SLOPE, _SURE_SLOPE = 0.045, 0.13
_MOSTLY = 0.9  # noise leaves specks of edge everywhere
_SHARP = 1.6  # times as steep as when widely blurred: a step gives 2.4, and a fade over 10 mm 1.4
_LEAST_SLICE = 10  # voxels; fewer are noise


def signal_in_mr(coarse: Volume) -> Array:
    """The body and any haze. Dark bone can part the scalp from the brain, and either may be the larger."""
    return large_components(coarse.voxels > _CLEAR_LEVEL, 0.1)


def _without_haze(signal: Volume, coarse: Volume, smooth: Volume) -> Volume:
    """Haze is whatever the air outside reaches without crossing an edge."""
    slope, wide_slope = together(lambda: _slope(smooth), lambda: _slope(coarse.blurred(_WIDE_MM)))
    is_edge = slope > np.clip(_SHARP * wide_slope, _LEAST_SLOPE, _SURE_SLOPE)
    is_plain = ~is_edge & (smooth.voxels < _BRIGHTEST_HAZE)
    # The crest of a dim scalp is level too, but narrow.
    plains = ndimage.label(ndimage.uniform_filter(is_plain.astype(np.float32), 3) > _MOSTLY)[0]
    black = np.bincount(plains[coarse.voxels < _CLEAR_LEVEL], minlength=plains.max() + 1)
    black[0] = 0
    outside = black > 0.1 * black.max()  # a sinus is small beside the air around a head
    haze = ndimage.maximum_filter(outside[plains], 3) & is_plain
    return signal.holding(large_components(signal.voxels & ~haze, 0.01))


def _slope(image: Volume) -> Array:
    squares = np.zeros_like(image.voxels)
    for axis, step in enumerate(image.spacing.tolist()):
        along = np.gradient(image.voxels, step, axis=axis)
        squares += np.square(along, out=along)
    return np.sqrt(squares, out=squares)


def skin_in_mr(signal: Volume, coarse: Volume, fine: Volume) -> Cloud:
    """Where the image steps up from whatever lies before the body. With no step there is no point."""
    near = coarse
    if signal.voxels.any():  # half of a scan can be air that is far from the head
        box = bounding_box(signal.voxels, int(np.ceil(_AROUND_MM / signal.spacing.min())))
        signal, near = signal.cropped(box), coarse.cropped(box)
    smooth = near.blurred(_SMOOTHING_MM)
    body = _without_haze(signal, near, smooth)
    rough = _seen_from_outside(body, smooth)
    profiles = fine.profiles(rough.points, rough.normals, _IN_HAZE)
    haze = body.holding((near.voxels > _FAINTEST_HAZE) & ~body.voxels)
    before = np.fmin.reduce(profiles[:, _IN_HAZE > -1], axis=1)
    # A crease, or a pit in the face of a cut, is not black either, but has no haze before it.
    is_hazy = (before > _FAINTEST_HAZE) & (haze.sample(rough.points + 2 * rough.normals, 0) > 0.9)
    profiles[np.ix_(~is_hazy, _OFFSETS[-1] > _IN_HAZE)] = np.nan
    rise = np.fmax.reduce(profiles, axis=1) - before
    offsets = first_rise(profiles, _IN_HAZE, np.where(is_hazy, before + _CLEAR_LEVEL * rise, _CLEAR_LEVEL))
    found = np.isfinite(offsets) & (rise > np.where(is_hazy, _LEAST_RISE_IN_HAZE, _LEAST_RISE))
    skin, doubtful = _moved(rough, offsets), found & is_hazy
    found[doubtful] = _is_edge_in_haze(coarse, skin[doubtful])
    return skin[found]


def _is_edge_in_haze(coarse: Volume, skin: Cloud) -> Array:
    """Where a coil's signal fades out, lines get into the head. What they meet there has more before it."""
    outer, inner = coarse.profiles(skin.points, skin.normals, np.array([2.0, -3.0])).T
    further = np.nan_to_num(coarse.profiles(skin.points, skin.normals, _BEFORE)).max(axis=1)
    return (inner - outer > 4 * _LEAST_SLOPE) & (inner > _CONTRAST * np.maximum(further, outer))


def skin_in_ct(body: Volume, coarse: Volume, fine: Volume, level: float) -> Cloud:
    rough = _seen_from_outside(body, coarse.blurred(_SMOOTHING_MM))
    offsets = first_rise(fine.profiles(rough.points, rough.normals, _OFFSETS), _OFFSETS, level)
    return _moved(rough, offsets)[np.isfinite(offsets)]


def _moved(cloud: Cloud, offsets: Array) -> Cloud:
    return Cloud(cloud.points + offsets[:, None] * cloud.normals, cloud.normals)


def _seen_from_outside(body: Volume, smooth: Volume) -> Cloud:
    """Where lines from six sides first meet the body.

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
    return Cloud(points, smooth.downhill(points, 1.5)).thinned(1.8)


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
    first = int(np.argmax(areas >= _LEAST_SLICE))
    return first + 1 if first + 3 < len(areas) and areas[first + 1] > 0.65 * areas[first + 3] else 0


def first_rise(profiles: Array, offsets: Array, level: Array | float) -> Array:
    """The offset at which each profile first climbs through `level`, or NaN."""
    excess = profiles - np.reshape(level, (-1, 1))
    rising = (excess[:, :-1] <= 0) & (excess[:, 1:] > 0)
    rows, step = np.arange(len(excess)), rising.argmax(axis=1)
    before, after = excess[rows, step], excess[rows, step + 1]
    share = -before / np.maximum(after - before, 1e-9)
    return np.where(rising[rows, step], offsets[step] + share * np.diff(offsets)[step], np.nan)
