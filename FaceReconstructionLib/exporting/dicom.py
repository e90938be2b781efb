"""A DICOM Segmentation of the input series. Of all our outputs, it alone names the patient."""

from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread

from .. import __version__
from ..errors import InputError
from ..geometry.record import Status
from ..geometry.volume import Volume
from ..io.volumes.dicom.frames import Frame
from ..io.volumes.dicom.series import frames_of_scan, without_quoting
from ..io.volumes.headers import FLIP
from ..io.volumes.segmentations import Segment
from ..optional import require
from .head import Head

_MAKER = "FaceReconstruction"
_SERIES_NUMBER = 900  # after a scanner's own
_LONGEST_LABEL = 64  # bytes
_TISSUE = ("85756007", "SCT", "Tissue")
_UNKNOWN = ("309825002", "SCT", "Spatial and Relational Concept"), ("261665006", "SCT", "Unknown")
_GUESSES = {Status.INFERRED: "Inferred: not in the scan", Status.REMOVED: "Removed by defacing"}
_GUESS_COLOUR = (200, 0, 200)
# Anonymisers drop these, though the standard wants them present, if empty.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"),
    *("StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_REFERENCES = (
    "StudyInstanceUID",
    "SeriesInstanceUID",
    "SOPInstanceUID",
    "SOPClassUID",
    "FrameOfReferenceUID",
)


def source_frames(source: Path, series: str | None) -> list[Frame]:
    """Those that a Segmentation can refer to, or else the reason that it cannot."""
    frames = frames_of_scan(source, series)
    lacking = [name for name in _REFERENCES if not all(frame.text(name) for frame in frames)]
    if lacking:
        raise InputError(f"A DICOM Segmentation cannot refer to this series, which has no {lacking[0]}.")
    files = {frame.path for frame in frames}
    if 1 < len(files) < len(frames):
        raise InputError("A DICOM Segmentation cannot refer to a scan that is in several multi-frame files.")
    if len(files) < len(frames) and not frames[0].groups:
        raise InputError("A DICOM Segmentation cannot refer to frames that have no positions of their own.")
    return frames


def write_dicom(path: Path, head: Head) -> None:
    highdicom = require("highdicom")
    assert head.source is not None
    frames = source_frames(head.source, head.series)
    labels, segments = head.named
    values, status = _on_frames(labels, frames), _on_frames(head.status, frames)
    entries = [(one.name, one.colour, _codes_of(one), values, one.value) for one in segments]
    entries += [(name, _GUESS_COLOUR, _UNKNOWN, status, int(value)) for value, name in _GUESSES.items()]
    entries = [entry for entry in entries if entry[-1] in entry[-2]]
    if not entries:
        raise InputError("The segmentation is empty on this series.")
    masks = np.empty((len(entries), *values.shape), bool)
    for mask, (*_, voxels, value) in zip(masks, entries, strict=True):
        np.equal(voxels, int(value), out=mask)
    with without_quoting():
        images = [_header(path) for path in dict.fromkeys(frame.path for frame in frames)]
        images[0].decode()  # its names are copied, in our character set
        try:
            segmentation = highdicom.seg.Segmentation(
                source_images=images,
                pixel_array=np.moveaxis(masks, 0, -1),
                segmentation_type="BINARY",
                segment_descriptions=[
                    _description(highdicom, number, *entry[:3], head.is_edited)
                    for number, entry in enumerate(entries, 1)
                ],
                series_instance_uid=highdicom.UID(),
                series_number=_SERIES_NUMBER,
                sop_instance_uid=highdicom.UID(),
                instance_number=1,
                manufacturer=_MAKER,
                manufacturer_model_name=_MAKER,
                software_versions=__version__,
                device_serial_number="0",
                series_description="Head segmentation, defaced" if labels.defaced else "Head segmentation",
                content_label="HEAD",
                specific_character_set="ISO_IR 192",
            )
        except (ValueError, AttributeError, TypeError):
            # Without its cause, which may quote the header.
            raise InputError(
                "The series breaks the DICOM standard, so no Segmentation can refer to it."
            ) from None
        segmentation.ContentCreatorName = ""  # older readers want it
        if head.caveat:
            segmentation.ImageComments = head.caveat
        segmentation.save_as(path)


def _header(path: Path) -> Dataset:
    image = dcmread(path, stop_before_pixels=True, force=True)
    for keyword in _MAY_BE_EMPTY:
        image.setdefault(keyword, "")
    return image


def _on_frames(labels: Volume, frames: list[Frame]) -> np.ndarray:
    """At each pixel of the series itself, whose slices may be uneven. A multi-frame file keeps its order."""
    is_one_file = frames[0].path == frames[-1].path
    count = int(frames[0].number("NumberOfFrames", 1)) if is_one_file else len(frames)
    values = np.zeros((count, *frames[0].size), np.uint8)
    for place, frame in enumerate(frames):
        along, down = np.reshape(frame.axes, (2, 3))
        affine = np.eye(4)
        affine[:3] = np.column_stack(
            [np.cross(along, down), down * frame.spacing[0], along * frame.spacing[1], frame.position]
        )
        plane = Volume(values[:1], FLIP @ affine)
        nearest = max(round(labels.to_index(plane.affine[:3, 3])[0]), 0)
        own = labels.cropped((slice(nearest, nearest + 1), slice(0, None), slice(0, None)))
        found = own if own.has_grid_of(plane) else labels.resampled_like(plane)
        values[frame.index if is_one_file else place] = found.voxels[0]
    return values


def _codes_of(segment: Segment) -> tuple[tuple[str, ...], ...]:
    """The category and type in Slicer's terminology entry, each as value, scheme and meaning."""
    parts = [part.split("^") for part in segment.tags.get("TerminologyEntry", "").split("~")[1:3]]
    codes = tuple((part[1], part[0], part[2]) for part in parts if len(part) == 3 and all(part))
    return codes if len(codes) == 2 else (_TISSUE, _TISSUE)


def _description(
    highdicom: Any,
    number: int,
    name: str,
    colour: tuple[int, ...],
    codes: tuple[tuple[str, ...], ...],
    is_edited: bool,
) -> Any:
    category, kind = (highdicom.sr.CodedConcept(*code) for code in codes)
    plain = " ".join(name.replace("\\", " ").split()) or f"Segment {number}"  # a backslash parts values
    family = highdicom.sr.CodedConcept("123110", "DCM", "Artificial Intelligence")
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=plain.encode()[:_LONGEST_LABEL].decode(errors="ignore"),
        segmented_property_category=category,
        segmented_property_type=kind,
        algorithm_type="SEMIAUTOMATIC" if is_edited else "AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(_MAKER, family, __version__),
        display_color=highdicom.color.CIELabColor.from_rgb(*colour) if colour else None,
    )
