"""A fit as its files hold it. The command line, batches and Slicer all write and read it here."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.procrustes import procrustes
from ...geometry.surface import Surface, joined
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...io.landmarks.files import read_landmarks, write_landmarks
from ...io.meshes.reading import read_surface, read_vertex_maps
from ...io.meshes.writing import write_ply, write_stl
from ...io.output import RESULT_FILE, result_folder
from ...io.volumes.grids import record_of_grid
from ...io.volumes.segmentations import read_segmentation, write_segmentation
from ...models.head.attributes import USUAL, Attributes
from ...models.head.prior import HeadPrior
from ...reports.fit_page import MAP_LIMITS, add_fit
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
from .summary import ModelLike, PathLike, Provenance, load_model, write_summary

LANDMARKS_FILE = "landmarks.mrk.json"
STL_FILE = "skull.stl"
FIT_FILES = SKIN_FILE, SKULL_FILE, SEGMENTATION_FILE, MEASUREMENTS_FILE, LANDMARKS_FILE, STL_FILE
_DETAILS = ("modality", "weighting", "defect_cm2", "evidence", "marked", "contrast")


@dataclass(frozen=True, eq=False)
class FitOutputs:
    """A fit as plain data: read from its folder, changed if need be, and saved again without fitting.

    Attributes:
        skin: In RAS millimetres, as are the others.
        skull: Cranium and mandible.
        skin_maps: Values (n,) at the skin's vertices, by name. `MAP_LIMITS` has the report's scales, in mm.
        skull_maps: The same for the skull.
        segmentation: The labels, on the scan's grid.
        landmarks: The model's named points.
        attributes: What the skin suggests of the person.
        measurements: As in measurements.csv.
        verdict: The quality and its warnings.
        details: What else result.json says of the scan.

    Example:
        ```python
        saved = fr.FitOutputs.read("fitted")
        fr.reconstruct(saved.skull)
        ```
    """

    MAP_LIMITS: ClassVar = MAP_LIMITS

    skin: Surface
    skull: Surface
    skin_maps: dict[str, Array]
    skull_maps: dict[str, Array]
    segmentation: Volume
    landmarks: Landmarks
    attributes: Attributes
    measurements: tuple[Measurement, ...]
    verdict: Verdict
    details: dict[str, Any]

    def __repr__(self) -> str:
        return f"<FitOutputs: {self.verdict.quality}, {len(self.measurements)} measurements>"

    @classmethod
    def read(cls, folder: PathLike) -> "FitOutputs":
        """What `fit` wrote in a folder, as the user may since have edited it."""
        folder = Path(folder)
        result = json.loads((folder / RESULT_FILE).read_bytes())
        skin, skull = folder / SKIN_FILE, folder / SKULL_FILE
        bone, labels = read_surface(skull), labels_in(read_segmentation(folder / SEGMENTATION_FILE))
        return cls(
            read_surface(skin),
            bone,
            read_vertex_maps(skin),
            read_vertex_maps(skull),
            labels.with_marks_of(bone),
            read_landmarks(folder / LANDMARKS_FILE),
            Attributes.of(result["attributes"]),
            read_measurements(folder / MEASUREMENTS_FILE),
            Verdict(result["quality"], tuple(result["warnings"])),
            {key: result[key] for key in _DETAILS if key in result},
        )

    def add_to(self, page: Page, prior: HeadPrior, scan: Volume) -> None:
        """Add the sections of the report to a page."""
        head = joined(self.skin, self.skull)
        pose = procrustes(prior.shape.mean, head.vertices, prior.on_skull & ~head.full_record.removed)
        supported = np.concatenate([maps["supported"] for maps in (self.skin_maps, self.skull_maps)]) > 0
        add_fit(
            page,
            scan,
            prior.anatomy,
            head,
            pose,
            supported,
            self.skull_maps,
            self.measurements,
            self.segmentation,
        )

    def save(
        self,
        out: PathLike,
        scan: Volume,
        model: ModelLike = None,
        stl: Surface | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        """Write all that `facerecon fit` does, given the scan and the model that it was fitted with."""
        model = load_model(model)
        prior, provenance = model.prior, provenance or Provenance({"input": scan, "model": model})
        page = Page(f"Skull and skin fitted to {self.details.get('weighting', 'a scan')}", self.verdict)
        labels = self.segmentation
        with result_folder(Path(out), "fit") as folder:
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
                grid=record_of_grid(scan),
                **provenance.record(),
            )
