"""Sorting frames into stacks, each of which is one 3D image. A series may hold several."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....geometry.vectors import Array
from .frames import Frame
from .pixels import have_same_pixels
from .spacing import SAME_PLACE_MM, is_even

_SAME_PLANE = 0.01  # in a direction cosine, or in mm of pixel spacing
_FEWEST_SLICES = 8  # of a stack that is chosen unasked
_NO_ANATOMY = {"LOCALIZER", "SCREEN SAVE", "PROJECTION IMAGE"}
_MAPS = {"ADC", "FA", "TRACEW", "T1 MAP", "T2 MAP", "FIELD_MAP"}
_NO_SCANS = {"RTDOSE", "RTIMAGE", "SEG"}
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
# What may tell apart images that cover the same ground, with the word for it in a list of series.
_DIFFERENCES = {
    "EchoNumbers": "echo",
    "EchoTime": "echo time",
    "EffectiveEchoTime": "echo time",
    "InversionTime": "inversion time",
    "InversionTimes": "inversion time",
    "DiffusionBValue": "b",
    "TemporalPositionIdentifier": "time point",
    "TemporalPositionIndex": "time point",
    "ReferencedSegmentNumber": "segment",
    "AcquisitionNumber": "acquisition",
    "FrameAcquisitionNumber": "acquisition",
    "SliceThickness": "thickness",
    "FrameType": "",
    "ImageType": "",
    "StackID": "",
    "ConvolutionKernel": "",
}


@dataclass(frozen=True, eq=False)
class Stack:
    frames: Sequence[Frame]  # parallel and of one size; if placed, in order along their normal
    remarks: tuple[str, ...] = ()  # what sets it apart within its series

    @property
    def first(self) -> Frame:
        return self.frames[0]

    @property
    def size(self) -> tuple[int, int, int]:
        rows, columns = self.first.size
        return columns, rows, len(self.frames)

    @cached_property
    def heights(self) -> Array:
        return _heights(self.frames)

    @property
    def is_scan(self) -> bool:
        first = self.first
        return (
            first.is_placed
            and first.number("SamplesPerPixel", 1) == 1
            and len(self.frames) >= _FEWEST_SLICES
            and first.text("Modality") not in _NO_SCANS
            and not _NO_ANATOMY.intersection(first.kind)
        )

    @property
    def merit(self) -> tuple[bool, ...]:
        """Greater for the likelier anatomical image."""
        first = self.first
        return (
            self.is_scan,
            not first.text("SOPClassUID").startswith(_SECONDARY_CAPTURE),
            first.text("Modality") in ("CT", "MR"),
            not first.part and not _MAPS.intersection(first.kind),
        )

    def summary(self) -> str:
        first = self.first
        words = (first.text("Modality"), first.description, first.part, *self.remarks)
        return " ".join([*filter(None, words), "x".join(map(str, self.size))])


def stacks_of(frames: Iterable[Frame]) -> list[Stack]:
    """In the order of their first files."""
    planes: list[tuple[float, ...]] = []

    def plane_of(frame: Frame) -> int | None:
        if not frame.is_placed:
            return None
        own = frame.axes + frame.spacing
        for number, plane in enumerate(planes):
            if own == plane or max(abs(a - b) for a, b in zip(own, plane, strict=True)) < _SAME_PLANE:
                return number
        planes.append(own)
        return len(planes) - 1

    def key(frame: Frame) -> Hashable:
        is_anatomy = not _NO_ANATOMY.intersection(frame.kind)
        return frame.text("SeriesInstanceUID"), frame.size, plane_of(frame), frame.part, is_anatomy

    stacks = []
    for alike in _grouped(frames, key):
        if alike[0].is_placed:
            stacks += _without_copies(_separated(_in_order(alike)))
        else:
            stacks.append(Stack(alike))
    return sorted(stacks, key=lambda stack: min((frame.path, frame.index) for frame in stack.frames))


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _heights(frames: Sequence[Frame]) -> Array:
    axes = frames[0].axes
    return np.array([frame.position for frame in frames]) @ np.cross(axes[:3], axes[3:])


def _in_order(frames: list[Frame]) -> list[Frame]:
    """Along the normal, and without second copies of a file."""
    if len({frame.position for frame in frames}) < len(frames):
        copies = _grouped(frames, lambda f: (f.text("SOPInstanceUID") or f.path, f.index, f.position))
        frames = [same[0] for same in copies]
    return [frames[index] for index in np.argsort(_heights(frames), kind="stable")]


def _separated(frames: list[Frame], remarks: tuple[str, ...] = ()) -> list[Stack]:
    """Numbers such as the acquisition's also change within one image, so they part only what overlaps."""
    heights = _heights(frames)
    if is_even(heights):
        return [Stack(frames, remarks)]
    for keyword, word in _DIFFERENCES.items():
        groups = _grouped(frames, lambda frame: frame.values(keyword))  # noqa: B023
        if _cover_the_same_ground(groups):
            stacks = []
            for group in groups:
                remark = f"{word} {group[0].number(keyword):g}" if word else ""
                stacks += _separated(group, (*remarks, remark))
            return stacks
    # Nothing says how they differ, so the first image at each place makes one stack, and so on.
    places = np.split(np.arange(len(frames)), np.flatnonzero(np.diff(heights) > SAME_PLACE_MM) + 1)
    if np.median([len(place) for place in places]) < 2 or len(places) == 1:
        return [Stack(frames, remarks)]
    passes = defaultdict(list)
    for place in places:
        for turn, frame in enumerate(sorted((frames[index] for index in place), key=_order_taken)):
            passes[turn].append(frame)
    return [Stack(own, (*remarks, f"pass {turn + 1}")) for turn, own in passes.items()]


def _order_taken(frame: Frame) -> tuple[object, ...]:
    return frame.number("AcquisitionNumber"), frame.number("InstanceNumber"), frame.path, frame.index


def _cover_the_same_ground(groups: list[list[Frame]]) -> bool:
    """Whether all of them share over half of the shortest."""
    if len(groups) == 1 or min(map(len, groups)) == 1:
        return False
    lows, highs = np.transpose([_heights([groups[0][0], group[0], group[-1]])[1:] for group in groups])
    return bool(highs.min() - lows.max() > (highs - lows).min() / 2)


def _without_copies(stacks: list[Stack]) -> list[Stack]:
    """A series that was exported twice may have been given new identifiers."""
    first = stacks[0]

    def is_copy(stack: Stack) -> bool:
        if len(stack.frames) != len(first.frames) or stack.first.number("SamplesPerPixel", 1) > 1:
            return False
        middle = len(first.frames) // 2
        return have_same_pixels(stack.frames[middle], first.frames[middle])

    # Passes are all that no tag tells apart.
    return [first, *(one for one in stacks[1:] if not (one.remarks[-1].startswith("pass") and is_copy(one)))]
