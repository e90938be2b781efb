"""`facerecon reconstruct`: a face from a skull."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

from ..errors import InputError, checked_path, naming
from ..fitting.skull.completion import complete_skull
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.units import in_millimetres, landmarks_in_millimetres
from ..geometry.volume import Volume
from ..imaging.modality import Modality, checked_modality, is_ct, with_modality
from ..imaging.scan import working_volume
from ..io.landmarks.files import read_landmarks
from ..io.meshes.reading import MESH_SUFFIXES, as_surface, is_tagged_ras, read_surface
from ..io.meshes.writing import write_ply
from ..io.output import check_destination, claims_folder, result_folder
from ..io.regions import read_region
from ..io.tables.depths import read_depths
from ..io.volumes.segmentations import read_segmentation
from ..models.head.attributes import Attributes
from ..models.head.tissue_depths import PUBLISHED_DEPTHS
from ..parameters import public
from ..progress import Progress, portion, silent
from ..reconstruction.craniometrics.craniometry import (
    CRANIOMETRY_FILES,
    Craniometry,
    guiding_points,
    measure_skull,
)
from ..reconstruction.face import PredictedFace
from ..reconstruction.methods import DEFAULT_METHOD, check_method
from ..reconstruction.portrait.portrait import PORTRAIT_FILES, Portrait, portrait_of, prepare_portraits
from ..reconstruction.predictor import FacePredictor
from ..reconstruction.stated import assumed, usable
from ..rendering.notebook import png_of
from ..rendering.shaded import SKIN
from ..reports.casework_page import add_craniometrics, add_portrait
from ..reports.page import Page
from ..reports.pictures.head_views import front_and_side
from ..reports.reconstruction_page import FACE_MAP_LIMITS, add_builds, add_reconstruction
from ..segmentation.segments import bone_in, identify
from ..threads import one_blas_thread, together
from ..verdict import Verdict
from .measure import SEGMENTATION_FILE, SKULL_FILE
from .results.summary import ModelLike, PathLike, Provenance, as_path, load_model, write_summary

_FACE, _SKULL, _PEGS = "face.ply", "skull.ply", "pegs.ply"
MAX_SAMPLES = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(PredictedFace):
    """A predicted face and the completed skull under it, in the RAS millimetres of the given skull.

    `face`, `skull`, `uncertainty` and `inferred` hold the result, and `sample` gives other plausible faces.
    In a notebook it shows the face from the front and the side.

    Attributes:
        attributes: What was stated of the person.
        true_face: The surface that `errors` are measured against, if one was given.
        bone: What was seen of the given bone.
        evidence: The figures that the verdict rests on, as in `result.json`.
        craniometry: The landmarks and measures of the given bone, and the sex that it suggests.
        dentures: Whether the portrait of a toothless skull has the lips of someone who wears them.

    Example:
        ```python
        result = fr.reconstruct("skull.ply", sex="female")
        heavier = result.with_attributes(fr.Attributes(sex="female", weight=95))
        heavier.save("heavier")
        ```
    """

    skull_verdict: Verdict = field(default_factory=Verdict)
    bone: Surface | None = None
    evidence: dict[str, Any] | None = None
    provenance: Provenance = field(default_factory=Provenance)
    craniometry: Craniometry | None = None
    dentures: bool = True
    MAP_LIMITS: ClassVar = FACE_MAP_LIMITS

    @classmethod
    def on_skull(
        cls,
        skull: Surface,
        model: ModelLike = None,
        method: str = DEFAULT_METHOD,
        depths: Mapping[str, float] | None = None,
    ) -> "Reconstruction":
        """With no new fit, on the completed skull of an earlier one. The skull is not judged again.

        Args:
            skull: An earlier result's `skull`, or its skull.ply, in any pose.
            model: The head model that it was made with.
            method: The predictor.
            depths: Tissue depths as `read_depths` gives them, in place of the published ones.

        Raises:
            InputError: The skull has been remeshed, or is another model's.
        """
        model = load_model(model)
        check_method(method)
        if len(skull.vertices) != model.prior.on_skull.sum():
            raise InputError(
                "The completed skull has been remeshed, or is another model's. Reconstruct again."
            )
        predictor = FacePredictor(model, skull.vertices, method, ~skull.seen, depths or PUBLISHED_DEPTHS)
        return cls(predictor, provenance=Provenance({"model": model, "fitted_skull": skull.vertices}))

    def __repr__(self) -> str:
        return f"<Reconstruction: {self.verdict.quality}, {self.inferred.mean():.0%} of the skull inferred>"

    def _repr_png_(self) -> bytes:
        return png_of(list(front_and_side(self.face, self.frankfort, SKIN).values()))

    def with_attributes(self, attributes: Attributes) -> "Reconstruction":
        """The face for other attributes, without fitting the skull again."""
        return replace(self, attributes=attributes)

    @property
    def verdict(self) -> Verdict:
        """The quality, with warnings about the skull and about what was stated."""
        verdict = self.skull_verdict.merged(self.true_face_verdict)
        return verdict.noting(usable(self.predictor.model, self.attributes)[1])

    @property
    def assumed(self) -> list[str]:
        """The attributes that the model knows and that were not stated."""
        return assumed(self.predictor.model, self.attributes)

    @cached_property
    def portrait(self) -> Portrait | None:
        """The face upright and awake, with its jaw closed. None if the model has not learnt how."""
        return portrait_of(self, self.dentures, self.craniometry.landmarks if self.craniometry else None)

    def add_to(self, page: Page, portrait: bool = True) -> None:
        """Add the sections of the report to a page, with or without the `portrait`."""

        def portray(attributes: Attributes) -> Portrait | None:
            if not portrait:
                return None
            return (self if attributes == self.attributes else self.with_attributes(attributes)).portrait

        portray(self.attributes)  # first and alone, since the others share most of its work
        add_builds(page, self, portray)
        if portrait:
            add_portrait(page, self.portrait)
        add_reconstruction(page, self, self.bone, portray)
        if self.craniometry is not None:
            add_craniometrics(page, self.craniometry)

    def save(self, out: PathLike, samples: int = 0, seed: int = 0, portrait: bool = True) -> None:
        """Write all that `facerecon reconstruct` does.

        Args:
            out: A folder, which is made if need be.
            samples: How many more plausible faces to write.
            seed: That of the first of them. The others count up from it.
            portrait: Whether to draw and write the portrait.

        Raises:
            InputError: The folder cannot be written to.
        """
        page = Page("A face predicted from a skull", self.verdict)
        self.add_to(page, portrait)
        compared = {} if self.errors is None else {"error": self.errors}
        settings = {
            **self.provenance.settings,
            "method": self.predictor.method,
            "samples": samples,
            "seed": seed,
            "dentures": self.dentures,
            "portrait": portrait,
        }
        with result_folder(Path(out), "reconstruct") as folder:
            write_ply(folder / _FACE, self.face, uncertainty=self.uncertainty, **compared)
            write_ply(folder / _SKULL, self.skull)
            write_ply(folder / _PEGS, self.pegs)
            if self.craniometry is not None:
                self.craniometry.save(folder)
            if portrait and self.portrait is not None:
                self.portrait.save(folder)
            for number, name in _sample_files(samples, seed).items():
                (folder / name).parent.mkdir(exist_ok=True)
                write_ply(folder / name, self.sample(number))
            write_summary(
                folder,
                self.verdict,
                page,
                stated=self.attributes.stated(),
                assumed=self.assumed,
                inferred_share=float(self.inferred.mean()),
                error_mm=self.mean_error,
                evidence=self.evidence,
                **_casework_summary(self.craniometry),
                **replace(self.provenance, settings=settings).record(),
            )


@public
@claims_folder
@one_blas_thread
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
    series: str | int | None = None,
    modality: str | None = None,
    units: str | None = None,
    mandible: Surface | PathLike | None = None,
    exclude: Volume | PathLike | None = None,
    landmarks: Landmarks | PathLike | None = None,
    true_face: Surface | PathLike | None = None,
    depths: PathLike | None = None,
    samples: int = 0,
    seed: int = 0,
    portrait: bool = True,
    dentures: bool = True,
    model: ModelLike = None,
    progress: Progress = silent,
) -> Reconstruction:
    """Predict a face from a skull. Missing bone is completed from the model.

    Bone that an earlier fit inferred counts as missing, and the face is less certain over it.

    Args:
        skull: A mesh in any pose, a CT, a label map or a segmentation, or the path of one.
        out: A folder for the meshes and the report. Nothing is written without it.
        sex: "female" or "male".
        age: In years, or a range (youngest, oldest).
        weight: In kg.
        height: In cm.
        attributes: Any others that the model has learnt, by name.
        method: The predictor. The default is a blend; `facerecon reconstruct --help` lists the others.
        labels: The values of a label map that are bone. By default the segments say, or the shape does.
        series: Which series of a DICOM folder to take, or which frame of a 4D file, counted from 1.
        modality: "ct" for a volume that is not recognised as a CT. An MR needs `fit` first.
        units: Those of the meshes, if not millimetres: `cm`, `m`, `in` or `um`. Results are in millimetres.
        mandible: A mandible that was scanned apart, in any pose. It is set into the joints.
        exclude: A region to ignore, such as a plate: a volume that is not zero there, or a region's file.
        landmarks: Points that guide the fit, named as the skull protocol names them, and
            craniometric points to measure from, such as a landmarks.mrk.json in which you moved some.
        true_face: A surface in the skull's frame, to measure the prediction against.
        depths: A table of tissue depths in mm, in place of the published ones.
        samples: How many more plausible faces to write into `out`.
        seed: That of the first sample.
        portrait: Whether to write the portrait into `out`.
        dentures: Whether the portrait of a toothless skull has the lips of someone who wears them.
        model: A head model or its file. By default the starter model.
        progress: Called with a fraction from 0 to 1 and a step's name. It cancels by raising `Cancelled`.

    Returns:
        The face, the completed skull and the verdict.

    Raises:
        InputError: An input cannot be read, is no human skull, or is from a defaced scan.
        FaceReconstructionError: There is almost no bone.

    Example:
        ```python
        result = fr.reconstruct("skull.ply", "face", sex="male", age=(30, 45))
        print(result.verdict.quality, result.uncertainty.mean())
        ```
    """
    stated = Attributes(sex, age, weight, height, dict(attributes or {}))
    check_method(method)
    modality = checked_modality(modality)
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
        files = [_FACE, _SKULL, _PEGS, *CRANIOMETRY_FILES, *PORTRAIT_FILES]
        check_destination(Path(out), [*files, *_sample_files(samples, seed).values()], inputs.values())
    progress(0.0, "Reading the skull")
    table = read_depths(checked_path(depths, "depths")) if depths else PUBLISHED_DEPTHS
    (given, bone_labels), head_model = together(
        partial(_read, skull, series, units, labels), partial(load_model, model)
    )
    usable(head_model, stated)
    given = with_modality(given, modality) if isinstance(given, Volume) else given
    source, mesh = as_path(skull), given if isinstance(given, Surface) else None
    true_face = None if true_face is None else as_surface(true_face, "true_face", units)
    mandible = None if mandible is None else as_surface(mandible, "mandible", units)
    if not isinstance(exclude, Volume | None):
        exclude = read_region(checked_path(exclude, "exclude"), units if mesh else None)
    if not isinstance(landmarks, Landmarks | None):
        is_ras = bool(source and mesh and is_tagged_ras(source))
        landmarks = read_landmarks(checked_path(landmarks, "landmarks"), is_ras)
    if landmarks is not None and mesh is not None:
        landmarks = landmarks_in_millimetres(landmarks, units, mesh)
    guides = landmarks and guiding_points(landmarks, head_model.prior.anatomy.landmark_names)
    ct = given if isinstance(given, Volume) and not bone_labels and is_ct(given) else None
    given = given if ct is None else with_modality(ct, Modality.CT)  # so that no step has to find it again
    fitting = portion(progress, 0.1, 0.8)
    with naming(source):
        fitted, ct, _ = together(
            partial(complete_skull, head_model.prior, given, mandible, exclude, guides, fitting, bone_labels),
            lambda: ct and working_volume(ct),
            lambda: prepare_portraits(head_model) if portrait and out is not None else None,
        )
    predictor = FacePredictor.of(head_model, fitted, method, table)
    craniometry = measure_skull(predictor, fitted.bone, ct, mandible is not None)
    if landmarks is not None:
        craniometry = craniometry.with_points(landmarks, fitted.bone)
    settings = {"labels": list(labels), "series": series, "modality": modality, "units": units}
    provenance = Provenance({**inputs, "model": head_model}, settings)
    result = Reconstruction(
        predictor,
        stated,
        true_face,
        fitted.verdict,
        fitted.bone,
        asdict(fitted.evidence),
        provenance,
        craniometry,
        dentures,
    )
    if out is not None:
        progress(0.8, "Writing the results")
        result.save(out, samples, seed, portrait)
    progress(1.0, "Done")
    return result


def _casework_summary(skull: Craniometry | None) -> dict[str, Any]:
    if skull is None:
        return {}
    return {
        "measurements": {one.abbreviation: one.value for one in skull.measures},
        "skull_sex": {"male_probability": skull.male_probability, "population": skull.population},
    }


def _sample_files(count: int, seed: int) -> dict[int, str]:
    return {number: f"samples/face_{number}.ply" for number in range(seed, seed + count)}


def _read(
    skull: Surface | Volume | PathLike, series: str | int | None, units: str | None, labels: Sequence[int]
) -> tuple[Surface | Volume, Sequence[int]]:
    """And which of its values are bone, where that is known."""
    if isinstance(skull, Surface):
        return in_millimetres(skull, units), labels
    if isinstance(skull, Volume):
        return skull, labels
    path = checked_path(skull, "skull")
    if path.suffix.lower() in MESH_SUFFIXES:
        return read_surface(path, units), labels
    segmentation = read_segmentation(path, series)
    with naming(path):
        bone = bone_in(segmentation, labels)
    if bone is None:
        return segmentation.layers[0], labels
    beside = path.with_name(SKULL_FILE)
    is_fit = path.name == SEGMENTATION_FILE and any(identify(segmentation.segments)) and beside.is_file()
    if is_fit and bone.coverage is None:
        bone = bone.with_marks_of(read_surface(beside))
    return bone, [1]
