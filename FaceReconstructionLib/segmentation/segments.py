"""Our labels as Slicer's segments, and back. Files and Slicer's nodes are read by the same rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from ..errors import InputError
from ..geometry.meshing.tags import DEFACED
from ..geometry.volume import Volume
from ..io.marks import COVERAGE, Grid, tags_of, with_marks
from ..io.volumes.segmentations import Segment, Segmentation, read_segments
from .labels import BONE, SEGMENTS, Label

LABEL_TAG = "FaceReconstruction.Label"
_ANATOMY, _TISSUE = "SCT^123037004^Anatomical Structure", "SCT^85756007^Tissue"
_CODES = {  # category and type, by which a DICOM export names a segment
    Label.SOFT_TISSUE: (_TISSUE, "SCT^87784001^Soft tissue"),
    Label.CRANIUM: (_ANATOMY, "SCT^89546000^Skull"),
    Label.MANDIBLE: (_ANATOMY, "SCT^91609006^Mandible"),
    Label.INTRACRANIAL: (_ANATOMY, "SCT^1101003^Intracranial"),
    Label.AIR: ("SCT^105590001^Substance", "SCT^15158005^Air"),
    Label.SPINE: (_ANATOMY, "SCT^421060004^Spine"),
    Label.EYES: (_ANATOMY, "SCT^79652003^Eyeball"),
}
_TERMINOLOGY = (
    "Segmentation category and type - DICOM master list~{}~{}~^^~Anatomic codes - DICOM master list~^^~^^"
)
_BONE_NAMES = re.compile(
    r"\b(skull|cranium|calvari\w+|mandible|maxilla\w*|jaw\w*|teeth|bones?)\b", re.IGNORECASE
)
# Version 0.1 had four. In its files a fifth segment is the user's own.
_BY_ID = {f"Segment_{label}": label for label in Label if label <= Label.INTRACRANIAL}
_BY_NAME = {SEGMENTS[label][0]: label for label in Label}
_BY_TAG = {label.name.lower(): label for label in Label}
# Slicer's own second and fourth segments have our ids and our colours, so two prove nothing.
_LEAST_ALIKE = 3


def segments_of(labels: Volume, grid: Grid | None = None) -> list[Segment]:
    """A segment for each of our labels. `grid` is that of the segmentation that they join, if not theirs."""
    marks, segments = tags_of(labels, grid), []
    for label in Label:
        tags = {LABEL_TAG: label.name.lower(), "TerminologyEntry": _TERMINOLOGY.format(*_CODES[label])}
        segments.append(Segment(f"Segment_{label}", *SEGMENTS[label], int(label), 0, tags | marks))
    return segments


def identify(segments: Sequence[Segment], is_fit: bool = False) -> list[Label | None]:
    """Which of our labels each segment is: by its tag, or else its name. None for one of the user's own.

    Version 0.1 wrote no tags. Its renamed segments are known by their ids, if `is_fit` says that a
    fit made them or they still look as it left them.
    """
    tagged = [_BY_TAG.get(segment.tags.get(LABEL_TAG, "")) for segment in segments]
    numbered = [(one, *SEGMENTS[_BY_ID[one.id]]) for one in segments if one.id in _BY_ID]
    alike = [one.name == name or one.colour == colour for one, name, colour in numbered]
    trust_ids = not any(tagged) and (is_fit or (len(alike) >= _LEAST_ALIKE and all(alike)))
    known = [label or _BY_NAME.get(one.name) for one, label in zip(segments, tagged, strict=True)]
    free_ids = {name: label for name, label in _BY_ID.items() if trust_ids and label not in known}
    return [label or free_ids.get(one.id) for one, label in zip(segments, known, strict=True)]


def painting_order(segments: Sequence[Segment]) -> list[tuple[Segment, Label]]:
    """A fit's segments with their labels. Any that the user added is soft tissue, and lies under ours."""
    found = sorted(zip(segments, identify(segments, is_fit=True), strict=True), key=lambda pair: pair[1] or 0)
    return [(segment, label or Label.SOFT_TISSUE) for segment, label in found]


def labels_in(segmentation: Segmentation) -> Volume:
    """A fit's segmentation as it now is, in our labels. A plain label map is taken to have them already."""
    if not segmentation.segments:
        return segmentation.layers[0]
    return segmentation.painted(painting_order(segmentation.segments))


def bone_segments(segments: Sequence[Segment]) -> list[Segment]:
    """Our cranium and mandible, whatever they are called, and any other that is named as bone."""
    if len(segments) == 1:
        return list(segments)
    return [
        segment
        for segment, label in zip(segments, identify(segments), strict=True)
        if label in BONE or (label is None and _BONE_NAMES.search(segment.name.replace("_", " ")))
    ]


def bone_in(segmentation: Segmentation, values: Sequence[int] = ()) -> Volume | None:
    """A mask of the segments with these label values, or else of the bone. None if nothing says which."""
    segments = segmentation.segments
    if not segments:
        return None
    chosen = [] if values else bone_segments(segments)
    for value in values:
        own = [segment for segment in segments if segment.value == value]
        if not own:
            raise InputError(f"The label map has no label {value}.")
        chosen.append(min(own, key=lambda segment: segment.layer))  # each layer counts from 1 again
    if not chosen and len(segmentation.layers) > 1:
        names = ", ".join(segment.name for segment in segments)
        raise InputError(f"None of its segments ({names}) is named as bone. Name the skull's so.")
    return segmentation.painted([(segment, 1) for segment in chosen]) if chosen else None


@dataclass(frozen=True)
class Segments:
    """The segments of one segmentation, and what each is to us, however the user has renamed them.

    Attributes:
        members: In the segmentation's order, which is also that of iterating. Of their tags, only those in
            `TAG_NAMES` matter.

    Example:
        ```python
        [segment.name for segment in fr.Segments.read("segmentation.seg.nrrd").bone]
        ```
    """

    members: tuple[Segment, ...]
    TAG_NAMES: ClassVar = (LABEL_TAG, DEFACED, COVERAGE)

    @classmethod
    def read(cls, path: str | Path) -> "Segments":
        """From the header of a .seg.nrrd. Any other file has none."""
        return cls(read_segments(Path(path)))

    @classmethod
    def of_labels(cls, labels: Volume, grid: Grid | None = None) -> "Segments":
        """Those of a fit's labels. `grid` is the shape and matrix of a segmentation that they are to join."""
        return cls(tuple(segments_of(labels, grid)))

    def __iter__(self) -> Iterator[Segment]:
        return iter(self.members)

    def __repr__(self) -> str:
        return f"<Segments: {len(self.members)}, of which {len(self.bone)} bone>"

    @property
    def bone(self) -> list[Segment]:
        """Our cranium and mandible and any that is named as bone, or the only one."""
        return bone_segments(self.members)

    @property
    def labelled(self) -> list[tuple[Segment, Label]]:
        """For a fit's, each with its number in our labels. Where two overlap, the later wins."""
        return painting_order(self.members)

    @property
    def added(self) -> list[Segment]:
        """For a fit's, those that the user has added."""
        labels = identify(self.members, is_fit=True)
        return [segment for segment, label in zip(self.members, labels, strict=True) if label is None]

    @property
    def defaced(self) -> bool:
        """Whether any is from a scan whose face was removed."""
        return any(DEFACED in segment.tags for segment in self)

    def marking(self, labels: Volume, grid: Grid | None = None) -> Volume:
        """A volume made from these segments, with their marks. `grid` is theirs, if not the volume's."""
        return with_marks(labels, [segment.tags for segment in self], grid)
