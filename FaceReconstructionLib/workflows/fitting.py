"""`facerecon fit`: skin and skull from an MR or CT."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from ..errors import naming
from ..fitting.evidence import ScanEvidence, scan_evidence
from ..fitting.head_fit import fit_head
from ..fitting.quality import Verdict, judge_scan
from ..fitting.scan import Modality, Scan
from ..fitting.segmentation import SEGMENTS, segment
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..io.landmarks import write_landmarks
from ..io.meshes import write_ply
from ..io.output import check_destination, result_folder
from ..io.volumes import read_volume, write_segmentation
from ..models.attributes import Attributes
from ..models.head_model import HeadModel
from ..progress import Progress, portion, silent
from ..reconstruction.predictor import estimate_attributes
from ..reports.page import Page
from ..reports.pages import add_fit
from .results import ModelLike, PathLike, load_model, write_summary

_FILES = "skin.ply", "skull.ply", "segmentation.seg.nrrd", "landmarks.mrk.json"


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted head, in the RAS millimetres of its scan."""

    model: HeadModel
    volume: Volume
    modality: Modality
    pose: Pose  # from the head's own right, anterior and superior
    vertices: Array
    evidence: ScanEvidence

    @property
    def verdict(self) -> Verdict:
        return judge_scan(self.evidence)

    @property
    def skin(self) -> Surface:
        return self.model.prior.anatomy.skin_surface(self.vertices)

    @property
    def skull(self) -> Surface:
        return self.model.prior.anatomy.skull_surface(self.vertices)

    @property
    def landmarks(self) -> Landmarks:
        return self.model.prior.anatomy.landmarks(self.vertices)

    @cached_property
    def segmentation(self) -> Volume:
        return segment(self.model.prior.anatomy, self.vertices, self.volume)

    @property
    def attributes(self) -> Attributes:
        """Estimates, meant only as starting values for a reconstruction."""
        return estimate_attributes(self.model, self.vertices)

    def add_to(self, page: Page) -> None:
        add_fit(page, self.volume, self.model.prior.anatomy, self.vertices, self.pose)

    def save(self, out: PathLike) -> None:
        page = Page(f"Skull and skin fitted to {self.modality}", self.verdict)
        self.add_to(page)
        with result_folder(Path(out)) as folder:
            skin, skull, segmentation, landmarks = (folder / name for name in _FILES)
            write_ply(skin, self.skin)
            write_ply(skull, self.skull)
            write_segmentation(segmentation, self.segmentation, SEGMENTS)
            write_landmarks(landmarks, self.landmarks)
            details = {"attributes": asdict(self.attributes), "evidence": asdict(self.evidence)}
            write_summary(folder, self.verdict, page, modality=self.modality, **details)


def fit(
    volume: Volume | PathLike,
    out: PathLike | None = None,
    *,
    model: ModelLike = None,
    progress: Progress = silent,
) -> FitResult:
    """Fit skin and skull to a head scan, and save the results if `out` names a folder."""
    source = None if isinstance(volume, Volume) else Path(volume)
    if out is not None:
        check_destination(Path(out), _FILES, [source] if source else [])
    progress(0.0, "Reading the scan")
    volume = volume if isinstance(volume, Volume) else read_volume(Path(volume))
    head_model = load_model(model)
    with naming(source):
        scan = Scan.of(volume)
        fitted = fit_head(head_model.prior, scan, portion(progress, 0.2, 0.8))
    evidence = scan_evidence(head_model.prior, scan, fitted)
    result = FitResult(head_model, volume, scan.modality, fitted.pose, fitted.vertices, evidence)
    if out is not None:
        progress(0.8, "Writing the results")
        result.save(out)
    progress(1.0, "Done")
    return result
