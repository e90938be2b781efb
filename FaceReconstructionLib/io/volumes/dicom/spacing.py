"""Slices that are not evenly spaced: telling a change of spacing from a gap, and resampling them."""

import numpy as np

from ....geometry.vectors import Array

SAME_PLACE_MM = 0.02
_ROUNDING_MM = 0.11  # some scanners write positions to a tenth of a millimetre
_SAME_STEP = 0.1  # the share by which steps of one spacing may differ
_SHORTEST_RUN = 4  # so many equal steps in a row are a spacing that was meant
_GAP = 1.4  # times the spacing around it; one missing slice makes 2, and a junction of two spacings 1 at most


def is_even(heights: Array) -> bool:
    """Of heights in rising order."""
    if len(heights) == 1:
        return True
    even, step = np.linspace(heights[0], heights[-1], len(heights), retstep=True)
    allowed = min(max(_SAME_STEP * step, _ROUNDING_MM), step / 3)
    return bool(step > SAME_PLACE_MM and np.abs(heights - even).max() < allowed)


def _spacings(steps: Array) -> Array:
    """For each step, the spacing of the run of equal steps that it is part of; NaN if it is of none."""
    changes = np.abs(np.diff(steps)) > _SAME_STEP * np.minimum(steps[1:], steps[:-1])
    runs = np.split(steps, np.flatnonzero(changes) + 1)
    spacings = [np.full(len(run), run.mean() if len(run) >= _SHORTEST_RUN else np.nan) for run in runs]
    found = np.concatenate(spacings)
    return np.full(len(steps), np.median(steps)) if np.isnan(found).all() else found


def first_gap(heights: Array, thicknesses: Array) -> int | None:
    """The slice after which some are missing. Slices that are thicker than the rest may lie further apart."""
    steps = np.diff(heights)
    spacings = _spacings(steps)
    regular = np.flatnonzero(np.isfinite(spacings))
    places = np.arange(len(steps))
    before = regular.take(np.searchsorted(regular, places, side="right") - 1, mode="clip")
    after = regular.take(np.searchsorted(regular, places), mode="clip")
    thicker = np.where(thicknesses > thicknesses.min(), thicknesses, 0)
    expected = np.max([spacings[before], spacings[after], thicker[1:], thicker[:-1]], axis=0)
    gaps = np.flatnonzero(steps > _GAP * expected)
    return int(gaps[0]) if len(gaps) else None


def even_heights(heights: Array) -> Array:
    """At the finest spacing, and through the slices that have it, which so stay as they are."""
    spacings = _spacings(np.diff(heights))
    finest = np.nanargmin(spacings)
    first, last = (heights[[0, -1]] - heights[finest]) / spacings[finest]
    counts = np.arange(np.ceil(first - _SAME_STEP), np.floor(last + _SAME_STEP) + 1)
    return heights[finest] + spacings[finest] * counts


def resampled(slices: Array, heights: Array, wanted: Array) -> Array:
    """Interpolated linearly between the slices."""
    places = np.interp(wanted, heights, np.arange(len(heights)))
    result = np.empty((len(wanted), *slices.shape[1:]), np.float32)
    for index, place in enumerate(places):
        below = min(int(place), len(heights) - 2)
        lower, upper = slices[below : below + 2].astype(np.float32)
        result[index] = lower + np.float32(place - below) * (upper - lower)
    return result
