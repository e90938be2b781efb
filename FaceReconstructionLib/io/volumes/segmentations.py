"""Segmentations as Slicer saves them."""

import re
from collections.abc import Mapping
from pathlib import Path

from ...geometry.volume import Volume
from ..frames import DEFACED
from .files import write_volume
from .headers import image_header


def read_segment_names(path: Path) -> dict[int, str]:
    """The name of each label value in a segmentation that Slicer or `fit` saved; else nothing."""
    if not path.name.lower().endswith((".nrrd", ".nhdr")):
        return {}
    header = image_header(path, "NrrdImageIO")
    return {
        int(header.GetMetaData(key)): header.GetMetaData(name)
        for key in header.GetMetaDataKeys()
        if re.fullmatch(r"Segment\d+_LabelValue", key)
        and header.HasMetaDataKey(name := key.replace("LabelValue", "Name"))
    }


def has_defaced_segments(path: Path) -> bool:
    if not path.name.lower().endswith((".nrrd", ".nhdr")):
        return False
    header = image_header(path, "NrrdImageIO")
    return any(
        DEFACED in header.GetMetaData(key) for key in header.GetMetaDataKeys() if key.endswith("_Tags")
    )


def write_segmentation(
    path: Path, labels: Volume, segments: Mapping[int, tuple[str, tuple[int, int, int]]]
) -> None:
    """A one-layer .seg.nrrd, from each label's name and colour."""
    header = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, (label, (name, colour)) in enumerate(segments.items()):
        fields = {
            "ID": f"Segment_{label}",
            "Name": name,
            "Color": " ".join(f"{channel / 255:.4f}" for channel in colour),
            "LabelValue": str(label),
            "Layer": "0",
            "Extent": " ".join(f"0 {size - 1}" for size in labels.voxels.shape[::-1]),
        }
        fields |= {"Tags": f"{DEFACED}:1|"} if labels.defaced else {}
        header |= {f"Segment{index}_{field}": value for field, value in fields.items()}
    write_volume(path, labels, header)
