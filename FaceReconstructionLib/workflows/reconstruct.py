"""`facerecon reconstruct`: a face from a skull."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from ..errors import InputError, naming
from ..fitting.skull.completion import complete_skull
from ..fitting.skull.fit import SkullEvidence
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..io.landmarks.files import read_landmarks
from ..io.meshes.reading import MESH_SUFFIXES, is_tagged_ras, read_surface
from ..io.meshes.writing import write_ply
from ..io.output import check_destination, claims_folder, result_folder
from ..io.regions import read_region
from ..io.tables.depths import read_depths
from ..io.volumes.files import read_volume
from ..io.volumes.segmentations import has_defaced_segments, read_segment_names
from ..models.head.attributes import Attributes
from ..models.head.tissue_depths import PUBLISHED_DEPTHS
from ..progress import Progress, portion, silent
from ..reconstruction.face import PredictedFace
from ..reconstruction.methods import DEFAULT_METHOD, check_method
from ..reconstruction.predictor import FacePredictor
from ..reconstruction.stated import assumed, usable
from ..reports.page import Page
from ..reports.reconstruction_page import add_reconstruction
from ..threads import together
from ..verdict import Verdict
from .results.summary import ModelLike, PathLike, Provenance, as_path, load_model, write_summary

_FACE, _SKULL, _PEGS = "face.ply", "skull.ply", "pegs.ply"
MAX_SAMPLES = 10_000


@dataclass(frozen=True, eq=False)
class Reconstruction(PredictedFace):
    """A predicted face, and the completed skull under it."""

    skull_verdict: Verdict = field(default_factory=Verdict)
    bone: Surface | None = None  # as given
    evidence: SkullEvidence | None = None
    provenance: Provenance = field(default_factory=Provenance)

    def with_attributes(self, attributes: Attributes) -> "Reconstruction":
        """The face for other attributes, without fitting the skull again."""
        return replace(self, attributes=attributes)

    @property
    def verdict(self) -> Verdict:
        return self.skull_verdict.noting(usable(self.predictor.model, self.attributes)[1])

    def add_to(self, page: Page) -> None:
        add_reconstruction(page, self, self.bone)

    def save(self, out: PathLike, samples: int = 0, seed: int = 0) -> None:
        """With so many more plausible faces, whose seeds count up from `seed`."""
        page = Page("A face predicted from a skull", self.verdict)
        self.add_to(page)
        compared = {} if self.errors is None else {"error": self.errors}
        settings = {
            **self.provenance.settings,
            "method": self.predictor.method,
            "samples": samples,
            "seed": seed,
        }
        with result_folder(Path(out), "reconstruct") as folder:
            write_ply(folder / _FACE, self.face, uncertainty=self.uncertainty, **compared)
            write_ply(folder / _SKULL, self.skull, inferred=self.inferred)
            write_ply(folder / _PEGS, self.pegs)
            for number, name in _sample_files(samples, seed).items():
                (folder / name).parent.mkdir(exist_ok=True)
                write_ply(folder / name, self.sample(number))
            write_summary(
                folder,
                self.verdict,
                page,
                stated=self.attributes.stated(),
                assumed=assumed(self.predictor.model, self.attributes),
                inferred_share=float(self.inferred.mean()),
                error_mm=self.mean_error,
                evidence=self.evidence and asdict(self.evidence),
                **replace(self.provenance, settings=settings).record(),
            )


@claims_folder
def reconstruct(
    skull: Surface | Volume | PathLike,
    out: PathLike | None = None,
    *,
    sex: str | None = None,
    age: float | tuple[float, float] | None = None,
    weight: float | None = None,
    height: float | None = None,
    attributes: Mapping[str, float | str] | None = None,
    method: str = DEFAULT_METHOD,
    labels: Sequence[int] = (),
    series: str | None = None,
    mandible: Surface | PathLike | None = None,
    exclude: Volume | PathLike | None = None,
    landmarks: Landmarks | PathLike | None = None,
    true_face: Surface | PathLike | None = None,
    depths: PathLike | None = None,
    samples: int = 0,
    seed: int = 0,
    model: ModelLike = None,
    progress: Progress = silent,
) -> Reconstruction:
    """Predict a face from a skull mesh in any pose, a label map or a CT, and save it if `out` is given.

    Age is in years, weight in kg and height in cm; `attributes` are any others that the model has learnt.
    `labels` says which values of a label map are bone.
    """
    stated = Attributes(sex, age, weight, height, dict(attributes or {}))
    check_method(method)
    if not 0 <= samples <= MAX_SAMPLES or seed < 0:
        raise InputError(f"There may be up to {MAX_SAMPLES:,} samples, and the seed must not be negative.")
    inputs = {
        "input": skull,
        "mandible": mandible,
        "exclude": exclude,
        "landmarks": landmarks,
        "true_face": true_face,
        "depths": depths,
    }
    if out is not None:
        check_destination(
            Path(out), [_FACE, _SKULL, _PEGS, *_sample_files(samples, seed).values()], inputs.values()
        )
    progress(0.0, "Reading the skull")
    table = read_depths(Path(depths)) if depths else PUBLISHED_DEPTHS
    (given, names), head_model = together(partial(_read, skull, series), partial(load_model, model))
    usable(head_model, stated)
    true_face = read_surface(Path(true_face)) if isinstance(true_face, str | Path) else true_face
    source = as_path(skull)
    mandible = read_surface(Path(mandible)) if isinstance(mandible, str | Path) else mandible
    exclude = read_region(Path(exclude)) if isinstance(exclude, str | Path) else exclude
    if isinstance(landmarks, str | Path):
        landmarks = read_landmarks(
            Path(landmarks), bool(source and isinstance(given, Surface) and is_tagged_ras(source))
        )
    with naming(source):
        fitted = complete_skull(
            head_model.prior, given, mandible, exclude, landmarks, portion(progress, 0.1, 0.8), labels, names
        )
    predictor = FacePredictor(
        head_model, fitted.fit.vertices[head_model.prior.anatomy.skull], method, fitted.inferred, table
    )
    provenance = Provenance({**inputs, "model": head_model}, {"labels": list(labels), "series": series})
    result = Reconstruction(
        predictor, stated, true_face, fitted.verdict, fitted.bone, fitted.evidence, provenance
    )
    if out is not None:
        progress(0.8, "Writing the results")
        result.save(out, samples, seed)
    progress(1.0, "Done")
    return result


def _sample_files(count: int, seed: int) -> dict[int, str]:
    return {number: f"samples/face_{number}.ply" for number in range(seed, seed + count)}


def _read(skull: Surface | Volume | PathLike, series: str | None) -> tuple[Surface | Volume, dict[int, str]]:
    if isinstance(skull, Surface | Volume):
        return skull, {}
    path = Path(skull)
    if path.suffix.lower() in MESH_SUFFIXES:
        return read_surface(path), {}
    return replace(read_volume(path, series), defaced=has_defaced_segments(path)), read_segment_names(path)
