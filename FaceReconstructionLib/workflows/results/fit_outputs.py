"""A fit as its files hold it. The command line, batches and Slicer all write and read it here."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.landmarks import Landmarks, Origin
from ...geometry.procrustes import procrustes
from ...geometry.record import Coverage, Record
from ...geometry.surface import Surface, joined
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...io.landmarks.files import read_landmarks, write_landmarks
from ...io.meshes.reading import read_surface, read_vertex_maps
from ...io.meshes.writing import write_ply, write_stl
from ...io.output import RESULT_FILE, result_folder
from ...io.volumes.segmentations import read_segmentation, write_segmentation
from ...models.head.attributes import USUAL, Attributes
from ...models.head.prior import HeadPrior
from ...reports.fit_page import add_fit
from ...reports.page import Page
from ...segmentation.measurements import Measurement
from ...segmentation.segments import labels_in, segments_of
from ...threads import together
from ...verdict import Verdict
from ..measure import (
    MEASUREMENTS_FILE,
    SEGMENTATION_FILE,
    SKIN_FILE,
    SKULL_FILE,
    read_measurements,
    write_measurements,
)
from .summary import Provenance, write_summary

LANDMARKS_FILE, STL_FILE = "landmarks.mrk.json", "skull.stl"
FIT_FILES = SKIN_FILE, SKULL_FILE, SEGMENTATION_FILE, MEASUREMENTS_FILE, LANDMARKS_FILE, STL_FILE
_DETAILS = ("modality", "weighting", "defect_cm2", "evidence")


@dataclass(frozen=True, eq=False)
class FitOutputs:
    skin: Surface
    skull: Surface
    skin_maps: dict[str, Array]
    skull_maps: dict[str, Array]
    segmentation: Volume
    landmarks: Landmarks
    attributes: Attributes
    measurements: tuple[Measurement, ...]
    verdict: Verdict
    details: dict[str, Any]  # what else result.json says of the scan

    @classmethod
    def read(cls, folder: Path) -> "FitOutputs":
        result = json.loads((folder / RESULT_FILE).read_bytes())
        skin, skull = folder / SKIN_FILE, folder / SKULL_FILE
        bone, labels = read_surface(skull), labels_in(read_segmentation(folder / SEGMENTATION_FILE))
        return cls(
            read_surface(skin),
            bone,
            read_vertex_maps(skin),
            read_vertex_maps(skull),
            with_marks_of_skull(labels, bone),
            read_landmarks(folder / LANDMARKS_FILE),
            Attributes.of(result["attributes"]),
            read_measurements(folder / MEASUREMENTS_FILE),
            Verdict(result["quality"], tuple(result["warnings"])),
            {key: result[key] for key in _DETAILS if key in result},
        )

    def add_to(self, page: Page, prior: HeadPrior, scan: Volume) -> None:
        head = joined(self.skin, self.skull)
        pose = procrustes(prior.shape.mean, head.vertices, prior.on_skull & ~head.full_record.removed)
        supported = np.concatenate([maps["supported"] for maps in (self.skin_maps, self.skull_maps)]) > 0
        add_fit(page, scan, prior.anatomy, head, pose, supported, self.skull_maps, self.measurements)

    def save(
        self, out: Path, prior: HeadPrior, scan: Volume, provenance: Provenance, stl: Surface | None = None
    ) -> None:
        page = Page(f"Skull and skin fitted to {self.details.get('weighting', 'a scan')}", self.verdict)
        labels = self.segmentation
        with result_folder(out, "fit") as folder:
            together(
                partial(self.add_to, page, prior, scan),
                partial(write_segmentation, folder / SEGMENTATION_FILE, labels, segments_of(labels)),
            )
            write_ply(folder / SKIN_FILE, self.skin, **self.skin_maps)
            write_ply(folder / SKULL_FILE, self.skull, **self.skull_maps)
            write_landmarks(folder / LANDMARKS_FILE, self.landmarks)
            write_measurements(folder / MEASUREMENTS_FILE, self.measurements)
            if stl is not None:
                write_stl(folder / STL_FILE, stl)
            write_summary(
                folder,
                self.verdict,
                page,
                **self.details,
                defaced=self.skull.defaced,
                attributes=dict.fromkeys(USUAL) | self.attributes.stated(),
                measurements={one.name: one.value for one in self.measurements},
                **provenance.record(),
            )


def landmarks_of(prior: HeadPrior, skin: Surface, skull: Surface) -> Landmarks:
    """On a fit's meshes. Each is as sure as the least known corner of its triangle."""
    head = joined(skin, skull)
    found = prior.anatomy.landmarks(head.vertices)
    found = replace(found, origins=(Origin.AUTOMATIC,) * len(found.names))
    return found.marked_by(Record(head.full_record.status[prior.anatomy.landmark_vertices].max(axis=1)))


def with_marks_of_skull(labels: Volume, skull: Surface) -> Volume:
    """For labels that have no record, as in version 0.1: that of the skull that was fitted with them."""
    labels = replace(labels, defaced=labels.defaced or skull.defaced)
    if labels.coverage is not None or skull.record is None:
        return labels
    return replace(labels, coverage=Coverage.near(skull.vertices, skull.record))
