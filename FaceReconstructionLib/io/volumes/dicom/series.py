"""Choosing the scan among a folder's series, and making a volume of it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom.config import disable_value_validation
from scipy import ndimage

from ....errors import InputError
from ....geometry.vectors import Array
from ....geometry.volume import Volume
from ..headers import FLIP, FORMAT_NAMES, NO_ORIENTATION, check_size, known_modality
from .frames import THICKNESS_AS_STEP, UNKNOWN_SIDES, Frame, frames_in
from .pixels import have_same_pixels, pixels_of
from .spacing import SAME_PLACE_MM, even_heights, first_gap, is_even, resampled
from .stacks import Stack, stacks_of

_OFF_LINE = 0.3  # pixels; less than this is the rounding of a slice's position
_MOST_LISTED = 30
_GUESSES = {
    UNKNOWN_SIDES: NO_ORIENTATION,
    THICKNESS_AS_STEP: "The file gives no spacing between its slices, so their thickness was taken for it.",
}


def read_dicom(source: Path, wanted: str | None = None) -> Volume:
    """A folder, or one file of a series, which stands for the others beside it."""
    with without_quoting():
        found = _stacks_in(source)
        label = _chosen(source, found, wanted)
        volume = _stacked(source, found[label])
    if wanted is None and len(found) > 1:
        note = (
            f"Of {len(found)} DICOM series, {label} was used: the others are too thin, or are localisers "
            "or other images that show no anatomy."
        )
        return replace(volume, notes=(note, *volume.notes))
    return volume


def frames_of_scan(source: Path, wanted: str | None = None) -> list[Frame]:
    """Those that `read_dicom` makes its volume of."""
    with without_quoting():
        found = _stacks_in(source)
        return list(found[_chosen(source, found, wanted)].frames)


@contextmanager
def without_quoting() -> Iterator[None]:
    """The DICOM libraries' warnings quote the values that they dislike, and those may name the patient."""
    with disable_value_validation(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom|highdicom")
        yield


def _stacks_in(source: Path) -> dict[str, Stack]:
    found = _labelled(stacks_of(_frames_of(source)))
    if not found:
        raise InputError(f"{source} holds no DICOM images, and is not {FORMAT_NAMES}.")
    return found


def _frames_of(source: Path) -> list[Frame]:
    if source.is_dir():
        paths, only = source.rglob("*"), None
        given = []
    else:
        given = frames_in(source)
        if not given:
            raise ValueError("not a DICOM image")
        paths, only = source.parent.iterdir(), given[0].text("SeriesInstanceUID")
    frames = []
    for path in sorted(paths):
        if path == source:
            frames += given
        elif path.is_file() and not path.name.startswith("."):
            own = frames_in(path)
            if own and only in (None, own[0].text("SeriesInstanceUID")):
                frames += own
    return frames


def _labelled(stacks: list[Stack]) -> dict[str, Stack]:
    """By series number, as 4-1 and 4-2 where one number has several stacks."""
    numbers = [int(re.sub(r"\D", "", stack.first.text("SeriesNumber")) or 0) for stack in stacks]
    totals, seen, found = Counter(numbers), Counter[int](), {}
    for number, stack in sorted(zip(numbers, stacks, strict=True), key=lambda pair: pair[0]):
        seen[number] += 1
        found[f"{number}-{seen[number]}" if totals[number] > 1 else str(number)] = stack
    return found


def _chosen(source: Path, found: dict[str, Stack], wanted: str | None) -> str:
    offered = [label for label in found if wanted in (None, label, label.partition("-")[0])]
    if len(offered) == 1:
        return offered[0]
    best = max(found[label].merit for label in offered or found)
    rivals = [label for label in offered or found if found[label].merit == best]
    with_the_file = [label for label in rivals if any(frame.path == source for frame in found[label].frames)]
    rivals = with_the_file or rivals
    if offered and len(rivals) == 1 and found[rivals[0]].is_scan:
        return rivals[0]
    shown = found if len(found) <= _MOST_LISTED else rivals[:_MOST_LISTED]
    listed = "; ".join(f"{label} ({found[label].summary()})" for label in shown)
    more = f"; and {len(found) - len(shown)} more" if len(shown) < len(found) else ""
    raise InputError(
        f"{source} holds these DICOM series: {listed}{more}. Choose one with --series, "
        f"as in --series {rivals[0]}."
    )


def _stacked(source: Path, stack: Stack) -> Volume:
    first = stack.first
    if first.text("Modality") == "RTDOSE":
        raise InputError(f"{source} is a radiotherapy dose, not a scan.")
    check_size(source, stack.size, int(first.number("SamplesPerPixel", 1)))
    if not first.is_placed:
        raise InputError(
            f"{source} does not give the spacing of its pixels, or the spacing or positions of its slices."
        )
    notes = [_GUESSES[guess] for guess in first.guessed]
    stack, left_out = _one_at_each_place(stack)
    check_size(source, stack.size, 1)
    if left_out:
        notes.append(f"Slices left out, since other images lie at the same places: {left_out}.")
    heights = stack.heights
    if is_even(heights):
        wanted = heights
    else:
        _check_for_gaps(source, stack)
        wanted = even_heights(heights)
        check_size(source, (*stack.size[:2], len(wanted)), 1)
        notes.append(
            f"The slices lie up to {np.diff(heights).max():.3g} mm apart, and were resampled to an even "
            f"{wanted[1] - wanted[0]:.3g} mm."
        )
    positions = np.array([frame.position for frame in stack.frames])
    in_plane = np.array([first.axes[3:], first.axes[:3]]).T * first.spacing
    travel, shifts = _line_through(positions, heights, in_plane)
    voxels = _slices(stack, shifts)
    step = travel * (wanted[-1] - wanted[0]) / (len(wanted) - 1)
    origin = positions[0] + travel * (wanted[0] - heights[0])
    return Volume(
        voxels if wanted is heights else resampled(voxels, heights, wanted),
        FLIP @ np.vstack([np.column_stack([step, in_plane, origin]), [0, 0, 0, 1]]),
        notes=tuple(notes),
        modality=known_modality(first.text("Modality")),
    )


def _one_at_each_place(stack: Stack) -> tuple[Stack, int]:
    """And how many of the slices that go are not mere copies."""
    kept, different = [stack.first], 0
    for frame, step in zip(stack.frames[1:], np.diff(stack.heights), strict=True):
        if step > SAME_PLACE_MM:
            kept.append(frame)
        elif not have_same_pixels(kept[-1], frame):
            different += 1
    return Stack(kept), different


def _line_through(positions: Array, heights: Array, in_plane: Array) -> tuple[Array, Array]:
    """How the first pixel moves for each mm along the normal, which is at a slant if the gantry was tilted.

    Also the rows and columns (n, 2) by which each slice lies off that line.
    """

    def shifts_from(travel: Array) -> Array:
        return (positions - positions[0] - np.outer(heights - heights[0], travel)) @ np.linalg.pinv(
            in_plane
        ).T

    travel = (positions[-1] - positions[0]) / (heights[-1] - heights[0])
    if np.abs(shifts_from(travel)).max() > _OFF_LINE:
        # The most typical step passes over a jump between slabs with different fields of view.
        slopes = np.diff(positions, axis=0) / np.diff(heights)[:, None]
        travel = slopes[np.abs(slopes - np.median(slopes, axis=0)).sum(axis=1).argmin()]
    return travel, shifts_from(travel)


def _check_for_gaps(source: Path, stack: Stack) -> None:
    heights = stack.heights
    gap = first_gap(heights, np.array([frame.number("SliceThickness") for frame in stack.frames]))
    if gap is not None:
        raise InputError(
            f"Slices are missing from {source}: there is a gap of {heights[gap + 1] - heights[gap]:.3g} mm "
            f"between {_place(stack, gap)} and {_place(stack, gap + 1)}."
        )


def _place(stack: Stack, index: int) -> str:
    """Not by its file's name, which may be the patient's."""
    frame = stack.frames[index]
    axis = np.abs(np.cross(frame.axes[:3], frame.axes[3:])).argmax()
    return f"slice {index + 1} of {len(stack.frames)} (at {'xyz'[axis]} = {frame.position[axis]:.1f} mm)"


def _slices(stack: Stack, shifts: Array) -> Array:
    voxels = np.empty(stack.size[::-1], np.int16)
    for index, values in pixels_of(stack.frames):
        if np.abs(shifts[index]).max() > _OFF_LINE:
            values = ndimage.shift(values, shifts[index], np.float32, 1, "grid-constant", float(values.min()))
        if not np.can_cast(values.dtype, voxels.dtype):
            voxels = voxels.astype(np.float32)
        voxels[index] = values
    return voxels
