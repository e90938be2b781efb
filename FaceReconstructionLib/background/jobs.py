"""Long work as plain data, so that it can cross to a child process and its answer can come back."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import FaceReconstructionLib as library

from ..fitting.scan.corrections import Corrections
from ..geometry.landmarks import Landmarks
from ..geometry.specimen import Specimen
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..landmarking.automatic import LandmarkResult, landmarks_from_head, landmarks_from_template
from ..landmarking.protocols import PROTOCOLS
from ..lists import values_in
from ..models.head.model import HeadModel
from ..models.surface_model import SurfaceModel
from ..morphometrics.study import Study
from ..morphometrics.surface_fit import SurfaceFit, fit_surface
from ..optional import require
from ..progress import Progress
from ..reconstruction.craniometrics.craniometry import Craniometry
from ..training.simulation import simulate_t1
from ..verdict import Verdict
from ..workflows.build import build
from ..workflows.demo import generate_head
from ..workflows.fit import fit
from ..workflows.reconstruct import reconstruct
from ..workflows.results.fit import FitResult
from ..workflows.results.fit_outputs import FitOutputs
from ..workflows.results.study import save_study
from ..workflows.results.summary import load_model, model_file
from ..workflows.skull import PredictedSkull, skull
from .exports import ExportJob as ExportJob
from .exports import Named as Named

_UNMOVED_MM = 0.01  # a model node rounds its vertices to single precision
_BEFORE_EARS_MM = 12  # where a generated face ends, as a scanner's would
_last_fit: list[FitResult] = []  # a refit of it need not prepare its scan again


def _loaded(path: str | None) -> HeadModel:
    file = model_file(path)
    return _as_saved(file, file.stat().st_mtime_ns if file.exists() else 0)


@lru_cache(maxsize=1)
def _as_saved(path: Path, when: int) -> HeadModel:
    return load_model(path)


@dataclass(frozen=True, eq=False)
class FitJob:
    volume: Volume
    model: str | None
    start: Array | None = None
    skin_points: Array | None = None
    bone_points: Array | None = None
    mask: Volume | None = None
    previous: Array | None = None
    air_points: Array | None = None
    Answer: ClassVar = FitOutputs

    def run(self, progress: Progress) -> FitOutputs:
        model, last = _loaded(self.model), _last_fit.pop() if _last_fit else None
        is_same = last is not None and self._continues(last, model)
        if last and is_same and self._withdraws(last.corrections):
            last = replace(last, corrections=Corrections(), earlier_labels=None)
        done = fit(
            last.volume if last and is_same else self.volume,
            model=model,
            start=self.start,
            skin_points=self.skin_points,
            bone_points=self.bone_points,
            air_points=self.air_points,
            mask=self.mask,
            previous=last if is_same else self.previous,
            progress=progress,
        )
        _last_fit.append(done)
        return done.outputs()

    def _withdraws(self, earlier: Corrections) -> bool:
        """Slicer gives all the points and the mask each time, so that one can be deleted or moved."""
        return earlier.mask is not None or any(
            now is None or not (now == point).all(axis=1).any()
            for then, now in ((earlier.bone, self.bone_points), (earlier.air, self.air_points))
            for point in then
        )

    def _continues(self, last: FitResult, model: HeadModel) -> bool:
        if self.previous is None or last.model is not model or last.vertices.shape != self.previous.shape:
            return False
        return bool(
            np.abs(last.vertices - self.previous).max() < _UNMOVED_MM
            and np.array_equal(last.volume.affine, self.volume.affine)
            and np.array_equal(last.volume.voxels, self.volume.voxels)
        )


@dataclass(frozen=True, eq=False)
class SkullJob:
    """Fits the skull of a reconstruction. Faces for it are quick enough to be predicted in the parent."""

    mesh: Surface | None
    volume: Volume | None
    model: str | None
    mandible: Surface | None = None
    exclude: Volume | None = None
    landmarks: Landmarks | None = None

    @dataclass(frozen=True, eq=False)
    class Answer:
        skull: Surface
        bone: Surface | None
        evidence: dict[str, Any] | None
        verdict: Verdict
        craniometry: Craniometry | None

    def run(self, progress: Progress) -> Answer:
        given = self.mesh or self.volume
        assert given is not None
        done = reconstruct(
            given,
            mandible=self.mandible,
            exclude=self.exclude,
            landmarks=self.landmarks,
            model=_loaded(self.model),
            progress=progress,
        )
        return self.Answer(done.skull, done.bone, done.evidence, done.skull_verdict, done.craniometry)


@dataclass(frozen=True, eq=False)
class SkullFromFaceJob:
    face: Surface
    model: str | None
    Answer: ClassVar = PredictedSkull

    def run(self, progress: Progress) -> PredictedSkull:
        return skull(self.face, model=_loaded(self.model), progress=progress)


@dataclass(frozen=True, eq=False)
class FilesJob:
    """One of the library's functions that go from files to files: train, evaluate or batch."""

    function: str
    options: dict[str, Any]
    Answer: ClassVar = Verdict

    def run(self, progress: Progress) -> Verdict:
        result = getattr(library, self.function)(**self.options, progress=progress)
        return result if isinstance(result, Verdict) else getattr(result, "verdict", Verdict())


@dataclass(frozen=True, eq=False)
class BuildJob:
    """With neither specimens nor a folder, only the statistics of `earlier` are redone."""

    specimens: tuple[Specimen, ...]
    folder: str | None
    earlier: Study | None
    options: dict[str, Any]
    Answer: ClassVar = Study

    def run(self, progress: Progress) -> Study:
        subjects = self.folder or self.specimens or self.earlier or ()
        return build(subjects, earlier=self.earlier, progress=progress, **self.options)


@dataclass(frozen=True, eq=False)
class SaveStudyJob:
    study: Study
    folder: str
    Answer: ClassVar = str

    def run(self, progress: Progress) -> str:
        progress(0.2, "Writing the results")
        save_study(self.study, self.folder)
        return self.folder


@dataclass(frozen=True, eq=False)
class SurfaceFitJob:
    model: SurfaceModel
    target: Surface | None
    landmarks: Landmarks | None
    covariates: dict[str, Any]
    typed_covariates: str = ""  # more of them, as "age=40, sex=female"
    Answer: ClassVar = SurfaceFit

    def run(self, progress: Progress) -> SurfaceFit:
        covariates = self.covariates | values_in(self.typed_covariates)
        return fit_surface(self.model, self.target, self.landmarks, progress, covariates=covariates)


@dataclass(frozen=True, eq=False)
class LandmarkJob:
    target: Specimen
    template: Specimen | None
    kind: str | None
    model: str | None
    Answer: ClassVar = LandmarkResult

    def run(self, progress: Progress) -> LandmarkResult:
        if self.template is not None:
            return landmarks_from_template(self.target, self.template, None, progress)
        return landmarks_from_head(self.target, _loaded(self.model).prior, self.kind, progress)


@dataclass(frozen=True)
class ImportJob:
    """Tries an optional package."""

    module: str
    Answer: ClassVar = str

    def run(self, progress: Progress) -> str:
        return str(require(self.module).__name__)


@dataclass(frozen=True)
class SampleSkullJob:
    seed: int
    Answer: ClassVar = Surface

    def run(self, progress: Progress) -> Surface:
        prior = _loaded(None).prior
        return prior.anatomy.skull_surface(generate_head(prior, np.random.default_rng(self.seed)))


@dataclass(frozen=True)
class SampleScanJob:
    seed: int
    Answer: ClassVar = Volume

    def run(self, progress: Progress) -> Volume:
        progress(0.1, "Generating a head and its MR")
        prior, random = _loaded(None).prior, np.random.default_rng(self.seed)
        return simulate_t1(prior.anatomy, generate_head(prior, random), random)


@dataclass(frozen=True)
class SampleCohortJob:
    """Generated faces with the nine face points."""

    count: int
    seed: int

    @dataclass(frozen=True, eq=False)
    class Answer:
        specimens: tuple[Specimen, ...]

    def run(self, progress: Progress) -> Answer:
        prior, random = _loaded(None).prior, np.random.default_rng(self.seed)
        anatomy, names = prior.anatomy, tuple(point.name for point in PROTOCOLS["face"])
        marks = anatomy.landmarks(prior.shape.mean)
        front = prior.on_skin | anatomy.creases
        front &= prior.shape.mean[:, 1] > marks["skin_tragion_left"][1] + _BEFORE_EARS_MM
        triangles = anatomy.triangles[front[anatomy.triangles].all(axis=1)]
        specimens = []
        for index in range(self.count):
            progress(index / self.count, "Generating faces")
            head = generate_head(prior, random)
            marks = anatomy.landmarks(head)
            landmarks = Landmarks(names, np.array([marks[name] for name in names]))
            specimens.append(
                Specimen(f"Generated face {index + 1:02}", Surface(head, triangles).compacted(), landmarks)
            )
        return self.Answer(tuple(specimens))
