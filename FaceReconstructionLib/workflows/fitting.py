"""`facerecon fit`: skin and skull from an MR or CT."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import InputError, naming
from ..fitting.corrections import Corrections
from ..fitting.defacing import Cut
from ..fitting.evidence import ScanEvidence
from ..fitting.findings import Findings, examine, labels_of
from ..fitting.head_fit import corrected, fit_head, recovered
from ..fitting.measurements import Measurement, bone_maps, measure_head, uncovered_measures
from ..fitting.placement import HeadFit, supported
from ..fitting.quality import Quality, Verdict
from ..fitting.scan import Modality, Scan
from ..fitting.scan_verdict import judge_scan
from ..fitting.segmentation import SEGMENTS, printable_bone
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..io.landmarks import read_landmarks, write_landmarks
from ..io.meshes import read_surface, write_ply, write_stl
from ..io.output import check_destination, result_folder
from ..io.volumes import read_volume, write_segmentation
from ..models.attributes import Attributes
from ..models.head_model import HeadModel
from ..progress import Progress, portion, silent
from ..reconstruction.predictor import estimate_attributes
from ..reports.page import Page
from ..reports.pages import add_fit
from .measuring import MEASUREMENTS_FILE, SEGMENTATION_FILE, SKIN_FILE, SKULL_FILE, write_measurements
from .results import ModelLike, PathLike, load_model, write_summary

_LANDMARKS_FILE, _STL_FILE = "landmarks.mrk.json", "skull.stl"
_PRINT_MM = 0.8
Points = Array | PathLike | None


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted head, in the RAS millimetres of its scan."""

    model: HeadModel
    volume: Volume
    scan: Scan
    findings: Findings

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
        return judge_scan(self.findings)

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

    @property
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
        self.add_to(page)
        with result_folder(Path(out)) as folder:
            write_ply(folder / SKIN_FILE, self.skin, **self.skin_maps)
            write_ply(folder / SKULL_FILE, self.skull, **self.skull_maps)
            write_segmentation(folder / SEGMENTATION_FILE, self.segmentation, SEGMENTS)
            write_landmarks(folder / _LANDMARKS_FILE, self.landmarks)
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
                attributes=asdict(self.attributes),
                measurements={one.name: one.value for one in self.measurements},
                evidence=asdict(self.evidence),
            )


def fit(
    volume: Volume | PathLike,
    out: PathLike | None = None,
    *,
    model: ModelLike = None,
    start: Points = None,
    skin_points: Points = None,
    bone_points: Points = None,
    mask: Volume | PathLike | None = None,
    previous: "FitResult | Array | PathLike | None" = None,
    stl: bool = False,
    progress: Progress = silent,
) -> FitResult:
    """Fit skin and skull to a head scan, and save the results if `out` names a folder.

    `start` is the nasion and the right and left ear. With `previous` (a result, its vertices or its folder),
    that fit is changed only around the points and in the mask.
    """
    source = None if isinstance(volume, Volume) else Path(volume)
    if out is not None:
        inputs = (volume, start, skin_points, bone_points, mask)
        names = SKIN_FILE, SKULL_FILE, SEGMENTATION_FILE, MEASUREMENTS_FILE, _LANDMARKS_FILE, _STL_FILE
        check_destination(Path(out), names, [Path(path) for path in inputs if isinstance(path, str | Path)])
    progress(0.0, "Reading the scan")
    volume = volume if isinstance(volume, Volume) else read_volume(Path(volume))
    mask = read_volume(Path(mask)) if isinstance(mask, str | Path) else mask
    corrections = Corrections(_points(start), _points(skin_points), _points(bone_points), mask)
    head_model = previous.model if isinstance(previous, FitResult) and model is None else load_model(model)
    prior = head_model.prior
    with naming(source):
        is_known = (
            isinstance(previous, FitResult) and previous.volume is volume and not previous.scan.is_masked
        )
        scan = previous.scan if isinstance(previous, FitResult) and is_known else Scan.of(volume)
        whole, pose = scan, corrections.start_pose(prior)
        scan = whole if mask is None else whole.without(mask)
        earlier = None if pose is not None else _earlier(head_model, previous, whole)
        fitted = earlier or fit_head(prior, scan, portion(progress, 0.2, 0.6), pose)
        cut = Cut.find(prior, volume, whole, fitted)
        if cut is not None:  # the first fit took the cut for a face, and crammed the bones behind it
            scan = scan.without(cut.mask)
            fitted = earlier or fit_head(prior, scan, portion(progress, 0.6, 0.7), fitted.pose)
        pinned = np.zeros(0, int)
        if earlier or len(corrections.skin) or len(corrections.bone):
            progress(0.7, "Following your corrections")
            fitted, pinned = corrected(prior, scan, fitted, corrections, forget=earlier is not None)
    result = FitResult(head_model, volume, scan, examine(prior, scan, fitted, cut, pinned))
    if out is not None:
        progress(0.8, "Writing the results")
        result.save(out, stl)
    progress(1.0, "Done")
    return result


def _points(given: Points) -> Array:
    if isinstance(given, str | Path):
        return read_landmarks(Path(given)).only_placed().points
    points = np.asarray(np.zeros((0, 3)) if given is None else given, float)
    if points.size and (points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all()):
        raise InputError(f"Points must be rows of three numbers, but these have the shape {points.shape}.")
    return points.reshape(-1, 3)


def _earlier(model: HeadModel, previous: "FitResult | Array | PathLike | None", scan: Scan) -> HeadFit | None:
    """None also for the flattened meshes of a defaced scan, which is then fitted afresh."""
    if previous is None or isinstance(previous, FitResult):
        fit = previous and previous.fit
    else:
        if isinstance(previous, str | Path):
            meshes = [read_surface(Path(previous, name)) for name in (SKIN_FILE, SKULL_FILE)]
            if meshes[0].defaced:
                return None
            previous = np.vstack([mesh.vertices for mesh in meshes])
        if previous.shape != model.prior.shape.mean.shape:
            raise InputError("The earlier fit was made with another model, or its meshes have been changed.")
        fit = recovered(model.prior, previous)
    if not fit:
        return None
    skin = model.prior.anatomy.skin_surface(fit.vertices).cloud[::20]
    skin = skin[scan.shows(skin.points)]
    if not len(skin) or supported(skin, scan.skin, 1.5).mean() < 0.45:
        raise InputError("The earlier fit does not lie on this scan.")
    return fit
