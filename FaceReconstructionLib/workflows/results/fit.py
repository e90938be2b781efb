"""What `fit` gives."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from ...fitting.placement import HeadFit
from ...fitting.quality.evidence import ScanEvidence
from ...fitting.quality.verdicts import judge_scan
from ...fitting.scan.corrections import Corrections
from ...fitting.scan.findings import Findings
from ...geometry.landmarks import Landmarks
from ...geometry.procrustes import Pose
from ...geometry.record import Record
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.scan import Modality, Scan
from ...models.head.attributes import Attributes
from ...models.head.model import HeadModel
from ...reconstruction.stated import estimate_attributes
from ...rendering.notebook import png_of
from ...reports.page import Page
from ...reports.pictures.contact_sheet import fit_strip
from ...segmentation.labelling import Labelling, label_scan
from ...segmentation.marked import follow_points
from ...segmentation.measurements import (
    Measurement,
    bone_maps,
    measure_head,
    uncovered_measures,
    unresolved_depths,
)
from ...segmentation.printing import printable_bone
from ...threads import one_blas_thread, together
from ...verdict import Quality, Verdict
from .fit_outputs import FitOutputs
from .marked import record_of_marks
from .summary import PathLike, Provenance

_PRINT_MM = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """Skin and skull fitted to a scan, as `fit` gives them. All is in the scan's RAS millimetres.

    Each part is worked out when it is first asked for. In a notebook the result shows its outlines on
    the scan.

    Attributes:
        model: The head model that was fitted.
        volume: The scan as it was given.

    Example:
        ```python
        result = fr.fit("head.nii.gz")
        result.verdict.quality, result.measurements[0].value
        face = fr.reconstruct(result.skull).face
        ```
    """

    model: HeadModel
    volume: Volume
    scan: Scan
    findings: Findings
    provenance: Provenance
    corrections: Corrections = field(default_factory=Corrections)
    earlier_labels: Labelling | None = None

    def __repr__(self) -> str:
        inferred = self.record.inferred[self.model.prior.anatomy.skull].mean()
        kind = self.findings.weighting
        return f"<FitResult: {kind}, {self.verdict.quality}, {inferred:.0%} of the skull inferred>"

    def _repr_png_(self) -> bytes:
        anatomy = self.model.prior.anatomy
        return png_of([fit_strip(self.volume, anatomy, self.vertices, self.pose, hidden=self.record.removed)])

    @property
    def fit(self) -> HeadFit:
        """The model's pose, coefficients and shape."""
        return self.findings.fit

    @property
    def modality(self) -> Modality:
        """What the scan was taken for: "CT" or "MR"."""
        return self.scan.modality

    @property
    def pose(self) -> Pose:
        """The motion from the head's own right, anterior and superior to the scan."""
        return self.fit.pose

    @property
    def vertices(self) -> Array:
        """(n, 3): the skin's, and then the skull's."""
        return self.findings.vertices

    @property
    def record(self) -> Record:
        """For each of `vertices`, whether it was seen, inferred or removed."""
        return self.findings.record

    @property
    def evidence(self) -> ScanEvidence:
        """The figures that the verdict rests on."""
        return self.findings.evidence

    @property
    def verdict(self) -> Verdict:
        """The quality, and warnings that say what to do next."""
        return judge_scan(self.model.prior, self.modality, self.findings).noting(self.volume.notes)

    @property
    def skin(self) -> Surface:
        """Closed, with the same vertices for every head, and with its `record`."""
        anatomy = self.model.prior.anatomy
        return self._marked(anatomy.skin_surface(self.vertices), anatomy.skin)

    @property
    def skull(self) -> Surface:
        """Cranium and mandible, completed where the scan lacks them. Its `record` says where."""
        anatomy = self.model.prior.anatomy
        return self._marked(anatomy.skull_surface(self.vertices), anatomy.skull)

    def _marked(self, surface: Surface, part: slice) -> Surface:
        return replace(surface, defaced=self.findings.defaced, record=self.record[part])

    @cached_property
    def skin_maps(self) -> dict[str, Array]:
        """At each vertex of the skin: `uncertainty` (mm), `supported`, `inferred` and `removed`."""
        return self._maps(self.model.prior.anatomy.skin) | self.skin.maps

    @cached_property
    def skull_maps(self) -> dict[str, Array]:
        """At each vertex of the skull: those of `skin_maps`, and `thickness` and `tissue_depth` (mm)."""
        anatomy = self.model.prior.anatomy
        return self._maps(anatomy.skull) | self.skull.maps | bone_maps(anatomy, self.vertices)

    def _maps(self, part: slice) -> dict[str, Array]:
        certainty = self.findings.certainty
        return {"uncertainty": certainty.uncertainty[part], "supported": certainty.supported[part]}

    @property
    def landmarks(self) -> Landmarks:
        """Automatic where the scan holds them, estimated where not, and missing where it was defaced."""
        return self.model.landmarks_on(self.skin, self.skull)

    @property
    def segmentation(self) -> Volume:
        """On the scan's grid, with the values of `segmentation.seg.nrrd`.

        1 is soft tissue, 2 cranium, 3 mandible, 4 intracranial space, 5 air, 6 spine and 7 eyes.
        """
        return self.labelling.labels

    @cached_property
    def labelling(self) -> Labelling:
        """The segmentation, with what a refit needs to change only a part of it."""
        return self._labelled(self.volume, self.earlier_labels)

    @one_blas_thread
    def _labelled(self, grid: Volume, earlier: Labelling | None = None) -> Labelling:
        found = label_scan(self.model.prior, self.scan, self.findings, grid, earlier)
        follow_points(found.labels, self.model.prior.anatomy, self.vertices, self.scan, self.corrections)
        return found

    def printable(self) -> Surface:
        """The bone as a smooth, watertight surface, with its defects open."""
        if self.modality is Modality.CT:
            return printable_bone(self.segmentation, self.volume)
        return printable_bone(self._labelled(Volume.around(self.skull.vertices, _PRINT_MM, 3)).labels)

    @cached_property
    def uncovered(self) -> tuple[str, ...]:
        """The names of the measurements that would rest on a guess."""
        names = uncovered_measures(self.model.prior, self.fit.shape, self.record.seen)
        if self.modality is Modality.CT:
            names += unresolved_depths(self.model.prior.anatomy, self.fit.shape, self.pose, self.volume)
        return tuple(dict.fromkeys(names))

    @cached_property
    def measurements(self) -> list[Measurement]:
        """Size, tissue depths, sinus volumes and the thickness of the vault. A failed fit has none."""
        if self.verdict.quality == Quality.FAILED:
            return []
        return measure_head(self.model.prior, self.vertices, self.pose, self.segmentation, self.uncovered)

    @cached_property
    def attributes(self) -> Attributes:
        """Estimates, meant only as starting values for a reconstruction. A removed face gives none."""
        return Attributes() if self.findings.defaced else estimate_attributes(self.model, self.vertices)

    def outputs(self) -> FitOutputs:
        """All that is saved or shown, as plain data."""
        together(lambda: self.segmentation, lambda: (self.verdict, self.uncovered))
        together(lambda: (self.measurements, self.attributes), lambda: self.skull_maps)
        details = {
            "modality": self.modality,
            "weighting": self.findings.weighting,
            "defect_cm2": self.findings.defect_cm2,
            "evidence": asdict(self.evidence),
            "marked": record_of_marks(self.corrections),
            "contrast": self.labelling.contrast,
        }
        return FitOutputs(
            self.skin,
            self.skull,
            self.skin_maps,
            self.skull_maps,
            self.segmentation,
            self.landmarks,
            self.attributes,
            tuple(self.measurements),
            self.verdict,
            details,
        )

    def add_to(self, page: Page) -> None:
        """Add the sections of the fit's report to a page."""
        self.outputs().add_to(page, self.model.prior, self.volume)

    def save(self, out: PathLike, stl: bool = False) -> None:
        """Write all that `facerecon fit` does.

        Args:
            out: A folder, which is made if need be.
            stl: Whether to write `skull.stl` too, for printing.

        Raises:
            InputError: The folder cannot be written to.
        """
        printable = self.printable() if stl else None
        self.outputs().save(out, self.volume, self.model, printable, self.provenance)
