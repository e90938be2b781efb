"""The 2D images in DICOM files. A classic file has one frame and an enhanced one many, but they are alike."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from ...limits import MAX_FRAMES

# The functional group in which an enhanced file keeps what a classic one has at its top level.
_GROUPS = {
    "PlanePositionSequence": ("ImagePositionPatient",),
    "PlaneOrientationSequence": ("ImageOrientationPatient",),
    "PixelMeasuresSequence": ("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"),
    "PixelValueTransformationSequence": ("RescaleSlope", "RescaleIntercept"),
    "MRImageFrameTypeSequence": ("FrameType", "ComplexImageComponent"),
    "CTImageFrameTypeSequence": ("FrameType",),
    "MREchoSequence": ("EffectiveEchoTime",),
    "MRModifierSequence": ("InversionTimes",),
    "MRDiffusionSequence": ("DiffusionBValue",),
    "FrameContentSequence": ("TemporalPositionIndex", "StackID", "FrameAcquisitionNumber"),
    "SegmentIdentificationSequence": ("ReferencedSegmentNumber",),
}
_GROUPS_OF = {
    keyword: [group for group, kept in _GROUPS.items() if keyword in kept]
    for keywords in _GROUPS.values()
    for keyword in keywords
}
_PARTS = {"phase": {"P", "PHASE", "PHASE MAP"}, "real": {"R", "REAL"}, "imaginary": {"I", "IMAGINARY"}}
_GE_PART, _GE_PARTS = 0x0043102F, {1: "phase", 2: "real", 3: "imaginary"}
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")  # how a file with no preamble starts
_LEFT_ON_DISK = 2048  # bytes; longer values, such as the pixels, are read when they are used
_AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)

UNKNOWN_SIDES = "unknown sides"
"""Stands in `Frame.guessed` for a direction that the file does not give."""
THICKNESS_AS_STEP = "thickness as step"


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


_UNPARSED = ("DS", "IS", "CS", "UI")  # ASCII, with backslashes between the values


def value_in(dataset: Dataset, keyword: str) -> Any:
    """None if it is absent. Plain values skip pydicom's conversion, which would take most of our time."""
    element = dataset.get_item(_tag(keyword))
    if isinstance(element, RawDataElement):
        if (element.VR or dictionary_VR(element.tag)) in _UNPARSED:
            parts = (element.value or b"").decode("ascii", "replace").split("\\")
            values = [part.strip(" \0") for part in parts]
            return values if len(values) > 1 else values[0]
        element = dataset[element.tag]
    return None if element is None else element.value


@dataclass(frozen=True, eq=False)
class Frame:
    """Its geometry is in LPS, and empty where the file does not give it."""

    path: Path
    index: int
    file: Dataset
    groups: tuple[Dataset, ...] = ()  # its own functional groups, then the shared ones
    position: tuple[float, ...] = ()  # of the first pixel
    axes: tuple[float, ...] = ()  # along a row, then down a column
    spacing: tuple[float, ...] = ()  # between rows, then between columns
    guessed: tuple[str, ...] = ()

    def _value(self, keyword: str) -> Any:
        for groups in self.groups:
            for name in _GROUPS_OF.get(keyword, ()):
                for group in value_in(groups, name) or ():
                    if keyword in group:
                        return value_in(group, keyword)
        return value_in(self.file, keyword)

    def values(self, keyword: str) -> tuple[Any, ...]:
        value = self._value(keyword)
        if isinstance(value, MultiValue | list):
            return tuple(value)
        return () if value is None or value == "" else (value,)

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return tuple(map(float, self.values(keyword)))

    def number(self, keyword: str, default: float = 0.0) -> float:
        numbers = self.numbers(keyword)
        return numbers[0] if numbers else default

    def text(self, keyword: str) -> str:
        return " ".join(map(str, self.values(keyword))).strip()

    @cached_property
    def size(self) -> tuple[int, int]:
        return self.file.Rows, self.file.Columns

    @property
    def is_placed(self) -> bool:
        return (len(self.position), len(self.axes), len(self.spacing)) == (3, 6, 2) and min(self.spacing) > 0

    @cached_property
    def kind(self) -> tuple[str, ...]:
        return self.values("FrameType") or self.values("ImageType")

    @property
    def part(self) -> str:
        """Which of an MR's phase, real and imaginary parts it is. Empty for a magnitude, or a CT."""
        words = {*self.kind[2:], self.text("ComplexImageComponent")}
        for part, names in _PARTS.items():
            if words & names:
                return part
        if _GE_PART in self.file and self.text("Manufacturer").startswith("GE"):
            code = self.file[_GE_PART].value
            return _GE_PARTS.get(int.from_bytes(code, "little") if isinstance(code, bytes) else code, "")
        return ""

    @property
    def description(self) -> str:
        """Staff type it, so one with a name, an id or a date in it is withheld."""
        text = self.text("SeriesDescription")
        private = re.findall(r"\w\w+", f"{self.text('PatientName')} {self.text('PatientID')}".lower())
        if any(word in text.lower() for word in private) or re.search(r"\d{4}|\d+[./-]\d+[./-]\d", text):
            return ""
        return re.sub(r"[^ -~]", "?", text)


def frames_in(path: Path) -> list[Frame]:
    """None for a file that holds no DICOM image, such as a report, a viewer or the DICOMDIR."""
    try:
        with path.open("rb") as stream:
            start = stream.read(132)
        if start[128:] != b"DICM" and not start.startswith(_FIRST_GROUPS):
            return []
        return _frames(path, dcmread(path, defer_size=_LEFT_ON_DISK, force=True))
    except MemoryError:
        raise
    except Exception:  # pydicom raises many kinds. A slice that is lost here shows as a gap.
        return []


def _frames(path: Path, file: Dataset) -> list[Frame]:
    count = int(value_in(file, "NumberOfFrames") or 1)
    if not (file.get("Rows") and file.get("Columns") and count <= MAX_FRAMES):
        return []
    shared = tuple(value_in(file, "SharedFunctionalGroupsSequence") or ())
    own = value_in(file, "PerFrameFunctionalGroupsSequence") or ()
    frames = []
    for index in range(count):
        groups = (*own[index : index + 1], *shared)
        stated = Frame(path, index, file, groups).numbers
        position, axes = stated("ImagePositionPatient"), stated("ImageOrientationPatient")
        frames.append(Frame(path, index, file, groups, position, axes, stated("PixelSpacing")))
    has_own_positions = any("PlanePositionSequence" in groups for groups in own)
    return frames if count == 1 or has_own_positions else _stepped(frames)


def _stepped(frames: list[Frame]) -> list[Frame]:
    """Frames with no positions of their own follow the first along its normal."""
    first, guessed = frames[0], []
    offsets = np.array(first.numbers("GridFrameOffsetVector") or first.numbers("SliceLocationVector"))
    if len(offsets) != len(frames):
        step = first.number("SpacingBetweenSlices")
        if not step:
            step = first.number("SliceThickness")
            guessed.append(THICKNESS_AS_STEP)
        if not step:
            return [replace(frame, position=()) for frame in frames]
        offsets = step * np.arange(len(frames))
    if not first.axes:
        guessed.append(UNKNOWN_SIDES)
    axes = first.axes or _AXIAL
    positions = np.outer(offsets - offsets[0], np.cross(axes[:3], axes[3:])) + (first.position or 0)
    return [
        replace(frame, position=tuple(position), axes=axes, guessed=tuple(guessed))
        for frame, position in zip(frames, positions, strict=True)
    ]
