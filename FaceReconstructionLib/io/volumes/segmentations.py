"""Segmentations as Slicer saves them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...geometry.volume import Volume
from ..marks import tags_in, with_marks
from .files import read_volume, write_volume
from .headers import check_size, image_header, volume_of

_READER = "NrrdImageIO"


@dataclass(frozen=True)
class Segment:
    """One segment of a segmentation, as Slicer describes it.

    Attributes:
        id: It stays the same when the segment is renamed.
        name: As the user sees it.
        colour: Red, green and blue, from 0 to 255.
        value: Its number in its layer.
        layer: Segments that overlap are in different layers.
        tags: Text by name, such as its terminology and our marks.

    Example:
        ```python
        {one.name: one.value for one in fr.Segments.read("segmentation.seg.nrrd")}
        ```
    """

    id: str
    name: str
    colour: tuple[int, ...]
    value: int = 1
    layer: int = 0
    tags: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class Segmentation:
    layers: tuple[Volume, ...]  # on one grid, and all with the segments' marks
    segments: tuple[Segment, ...]  # none for a plain label map

    def painted(self, values: Sequence[tuple[Segment, int]]) -> Volume:
        """One volume, with these values for these segments. Where they overlap, the later wins."""
        voxels = np.zeros(self.layers[0].voxels.shape, np.uint8)
        for segment, value in values:
            for plane, given in zip(voxels, self.layers[segment.layer].voxels, strict=True):
                np.copyto(plane, np.uint8(value), where=given == segment.value)
        return self.layers[0].holding(voxels)


def read_segments(path: Path) -> tuple[Segment, ...]:
    """From the header alone. There are none in any other kind of file, or one that cannot be read."""
    if path.suffix.lower() not in (".nrrd", ".nhdr"):
        return ()
    try:
        return _segments(image_header(path, _READER))
    except RuntimeError:
        return ()


def read_segmentation(path: Path, series: str | int | None = None) -> Segmentation:
    """A .seg.nrrd with any number of layers. Any other volume comes as one layer with no segments."""
    segments = read_segments(path)
    if not segments:
        return Segmentation((read_volume(path, series),), ())
    reader = image_header(path, _READER)
    count = reader.GetNumberOfComponents()
    if max(segment.layer for segment in segments) >= count:
        raise InputError(f"{path} is damaged: a segment is in a layer that the file does not have.")
    if count == 1:
        return Segmentation((read_volume(path),), segments)
    check_size(path, reader.GetSize(), 1)
    try:
        image = reader.Execute()
    except RuntimeError:
        raise InputError(f"{path} could not be read: it is truncated or damaged.") from None
    layers = [volume_of(sitk.VectorIndexSelectionCast(image, layer)) for layer in range(count)]
    tags = [segment.tags for segment in segments]
    return Segmentation(tuple(with_marks(layer, tags) for layer in layers), segments)


def _segments(reader: sitk.ImageFileReader) -> tuple[Segment, ...]:
    fields: dict[int, dict[str, str]] = {}
    for key in reader.GetMetaDataKeys():
        if found := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            fields.setdefault(int(found[1]), {})[found[2]] = reader.GetMetaData(key)
    try:
        return tuple(
            Segment(
                own.get("ID", ""),
                own.get("Name", ""),
                tuple(round(255 * float(channel)) for channel in own.get("Color", "").split()),
                int(own.get("LabelValue", 1)),
                int(own.get("Layer", index)),  # before Slicer 4.11, each segment had a layer to itself
                tags_in(own.get("Tags", "")),
            )
            for index, own in sorted(fields.items())
        )
    except ValueError:
        raise InputError(f"{reader.GetFileName()} is damaged: its list of segments cannot be read.") from None


def write_segmentation(path: Path, labels: Volume, segments: Sequence[Segment]) -> None:
    """A .seg.nrrd of one layer."""
    header = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, segment in enumerate(segments):
        fields = {
            "ID": segment.id,
            "Name": segment.name,
            "Color": " ".join(f"{channel / 255:.4f}" for channel in segment.colour),
            "LabelValue": str(segment.value),
            "Layer": "0",
            "Extent": " ".join(f"0 {size - 1}" for size in labels.voxels.shape[::-1]),
            "Tags": "".join(f"{name}:{value}|" for name, value in segment.tags.items()),
        }
        header |= {f"Segment{index}_{name}": value for name, value in fields.items()}
    write_volume(path, labels, header)
