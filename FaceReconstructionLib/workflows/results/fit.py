"""What `fit` gives, and how it is saved."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ...fitting.placement import HeadFit
from ...fitting.quality.evidence import ScanEvidence
from ...fitting.quality.scan_verdict import judge_scan
from ...fitting.scan.findings import Findings
from ...geometry.landmarks import Landmarks
from ...geometry.procrustes import Pose
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.scan import Modality, Scan
from ...io.landmarks.files import write_landmarks
from ...io.meshes.writing import write_ply, write_stl
from ...io.output import result_folder
from ...io.volumes.segmentations import write_segmentation
from ...models.head.attributes import USUAL, Attributes
from ...models.head.model import HeadModel
from ...reconstruction.stated import estimate_attributes
from ...reports.fit_page import add_fit
from ...reports.page import Page
from ...segmentation.labelling import labels_of
from ...segmentation.labels import SEGMENTS, printable_bone
from ...segmentation.measurements import Measurement, bone_maps, measure_head, uncovered_measures
from ...threads import together
from ...verdict import Quality, Verdict
from ..measure import MEASUREMENTS_FILE, SEGMENTATION_FILE, SKIN_FILE, SKULL_FILE, write_measurements
from .summary import PathLike, Provenance, write_summary

LANDMARKS_FILE, _STL_FILE = "landmarks.mrk.json", "skull.stl"
_PRINT_MM = 0.8
FIT_FILES = SKIN_FILE, SKULL_FILE, SEGMENTATION_FILE, MEASUREMENTS_FILE, LANDMARKS_FILE, _STL_FILE


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted head, in the RAS millimetres of its scan."""

    model: HeadModel
    volume: Volume
    scan: Scan
    findings: Findings
    provenance: Provenance

    @property
    def fit(self) -> HeadFit:
        return self.findings.fit

    @property
    def modality(self) -> Modality:
        return self.scan.modality

    @property
    def pose(self) -> Pose:
        """From the head's own right, anterior and superior."""
        return self.fit.pose

    @property
    def vertices(self) -> Array:
        return self.findings.vertices

    @property
    def evidence(self) -> ScanEvidence:
        return self.findings.evidence

    @property
    def verdict(self) -> Verdict:
        return judge_scan(self.findings).noting(self.volume.notes)

    @property
    def skin(self) -> Surface:
        return replace(self.model.prior.anatomy.skin_surface(self.vertices), defaced=self.findings.defaced)

    @property
    def skull(self) -> Surface:
        return replace(self.model.prior.anatomy.skull_surface(self.vertices), defaced=self.findings.defaced)

    @cached_property
    def skin_maps(self) -> dict[str, Array]:
        return self._maps(self.model.prior.anatomy.skin)

    @cached_property
    def skull_maps(self) -> dict[str, Array]:
        anatomy = self.model.prior.anatomy
        inferred = (self.findings.defect | ~self.findings.shown)[anatomy.skull]
        return self._maps(anatomy.skull) | {"inferred": inferred} | bone_maps(anatomy, self.vertices)

    def _maps(self, part: slice) -> dict[str, Array]:
        found = self.findings
        maps = {
            "uncertainty": found.certainty.uncertainty,
            "supported": found.certainty.supported,
            "removed": found.removed,
        }
        return {name: values[part] for name, values in maps.items()}

    @property
    def landmarks(self) -> Landmarks:
        """Missing where the face was removed."""
        anatomy = self.model.prior.anatomy
        return anatomy.landmarks(np.where(self.findings.removed[:, None], np.nan, self.vertices))

    @cached_property
    def segmentation(self) -> Volume:
        return replace(self._labels(self.volume), defaced=self.findings.defaced)

    def _labels(self, grid: Volume) -> Volume:
        return labels_of(self.model.prior, self.scan, self.findings, grid)

    def printable(self) -> Surface:
        """The bone as one watertight surface, with its defects open."""
        return printable_bone(self._labels(Volume.around(self.skull.vertices, _PRINT_MM, 3)))

    @property
    def uncovered(self) -> tuple[str, ...]:
        """The measurements whose anatomy the scan does not hold."""
        return uncovered_measures(
            self.model.prior.anatomy, self.fit.shape, self.findings.shown & ~self.findings.defect
        )

    @cached_property
    def measurements(self) -> list[Measurement]:
        if self.verdict.quality == Quality.FAILED:
            return []
        return measure_head(
            self.model.prior.anatomy, self.vertices, self.pose, self.segmentation, self.uncovered
        )

    @cached_property
    def attributes(self) -> Attributes:
        """Estimates, meant only as starting values for a reconstruction. A removed face gives none."""
        return Attributes() if self.findings.defaced else estimate_attributes(self.model, self.vertices)

    def add_to(self, page: Page) -> None:
        add_fit(
            page,
            self.volume,
            self.model.prior.anatomy,
            self.findings,
            self.pose,
            self.skull_maps,
            self.measurements,
        )

    def save(self, out: PathLike, stl: bool = False) -> None:
        page, found = Page(f"Skull and skin fitted to {self.findings.weighting}", self.verdict), self.findings
        together(
            lambda: self.measurements, lambda: (self.skull_maps, self.attributes)
        )  # for all that follows
        with result_folder(Path(out), "fit") as folder:
            together(
                partial(self.add_to, page),
                partial(write_segmentation, folder / SEGMENTATION_FILE, self.segmentation, SEGMENTS),
            )
            write_ply(folder / SKIN_FILE, self.skin, **self.skin_maps)
            write_ply(folder / SKULL_FILE, self.skull, **self.skull_maps)
            write_landmarks(folder / LANDMARKS_FILE, self.landmarks)
            write_measurements(folder / MEASUREMENTS_FILE, self.measurements)
            if stl:
                write_stl(folder / _STL_FILE, replace(self.printable(), defaced=found.defaced))
            write_summary(
                folder,
                self.verdict,
                page,
                modality=self.modality,
                weighting=found.weighting,
                defaced=found.defaced,
                defect_cm2=found.defect_cm2,
                attributes=dict.fromkeys(USUAL) | self.attributes.stated(),
                measurements={one.name: one.value for one in self.measurements},
                evidence=asdict(self.evidence),
                **self.provenance.record(),
            )
