"""A cohort in correspondence, its model, and what each subject looks like beside the others."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import FaceReconstructionError, InputError
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import Similarity
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..models.subject_table import Column, SubjectTable
from ..models.surface_model import SIZE, SurfaceModel, centroid_size
from ..progress import Progress, portion, silent
from ..registration.nonrigid.projection import FORCED
from ..verdict import Quality, Verdict
from .completion import onto
from .correspondence import Correspondence, RegisteredSubject
from .dense_model import DenseModel, ModelSettings, learn_surface_model
from .statistics.curves import Curves
from .statistics.effects import Design, Plan, compare_groups, learn_trends
from .survey import MIN_SUBJECTS

_ENOUGH_TO_HIDE = 10  # subjects, whatever the number of modes
_OUTLYING = 4.0  # robust SDs
_SHORT = 0.15  # of the model, less than the usual coverage
_MUCH_LEFT_OFF = 0.1  # of the template


@dataclass(frozen=True)
class Review:
    """One subject beside the others. Values are NaN for one that was left out of the model.

    Attributes:
        name: The subject's.
        size: Its centroid size, in millimetres.
        residual: The mean distance in millimetres from the warped template to its scan.
        coverage: The share of the model's vertices that its scan has surface for.
        outlier: Robust SDs by which it is further from the mean, or from the model, than is usual.
        place: On the line between two groups, by a model that never saw this person.
        margin: That of the classifier, likewise; positive for the second group.
        concern: Above 1, it should be looked at.

    Example:
        ```python
        [review.name for review in study.reviews if review.concern > 1]
        ```
    """

    name: str
    size: float
    residual: float
    coverage: float
    outlier: float
    place: float
    margin: float
    concern: float

    def __repr__(self) -> str:
        if np.isnan(self.size):
            return f"<Review of {self.name}: left out>"
        return f"<Review of {self.name}: {self.coverage:.0%} covered, outlier score {self.outlier:.1f}>"


_LEFT_OUT = Review("", np.nan, np.nan, np.nan, np.nan, np.nan, np.nan, np.inf)


@dataclass(frozen=True, eq=False)
class Study:
    """What `build` gives: a model, and every subject in correspondence. In a notebook it shows the mean.

    Unlike its model, it holds every subject's shape, so share it only as you would their scans.

    Attributes:
        cohort: The template, and its registration to each subject.
        table: The attributes. Its `ids` name the s subjects in the order of everything below.
        model: The shape model, with its regressions and groups.
        kept: Indices of the template's vertices that the model has.
        shapes: (s, n, 3): the whole template on each subject, in its own frame and in millimetres, with its
            gaps filled.
        scores: (s, modes) in standard deviations; NaN for a subject that was left out.
        reviews: Each subject beside the others.
        curves: `compactness`, `generalisation` (mm) and `specificity` (mm), for 1, 2, 3 ... modes.
        verdict: The quality, with warnings that name subjects.
        settings: The options of the model and its statistics.

    Example:
        ```python
        study = fr.build("scans", attributes="people.csv")
        study.scores[:, 0], study.worst_first()[0], study.corresponded["Jo"]
        ```
    """

    cohort: Correspondence
    table: SubjectTable
    model: SurfaceModel
    kept: Array
    shapes: Array
    scores: Array
    reviews: tuple[Review, ...]
    curves: Curves
    verdict: Verdict
    settings: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Study: {self.verdict.quality}, {len(self.shapes):,} subjects, {self.scores.shape[1]} modes>"

    def _repr_png_(self) -> bytes:
        return self.model._repr_png_()

    @property
    def template(self) -> str:
        """The name of the subject whose mesh the model took."""
        return self.cohort.template

    @cached_property
    def corresponded(self) -> dict[str, Surface]:
        """`shapes` as meshes, by name."""
        return {
            name: self.cohort.reference.moved_to(shape)
            for name, shape in zip(self.table.ids, self.shapes, strict=True)
        }

    @cached_property
    def landmarks(self) -> dict[str, Landmarks]:
        """Each subject's in its own frame, by name, with those that it lacked filled in and marked."""
        return {one.name: one.landmarks for one in self.cohort.subjects}

    def subject(self, name: str) -> RegisteredSubject:
        """One subject's registration. `InputError` if there is none of that name."""
        return self.cohort.subjects[self._row_of(name)]

    def alignment(self, name: str) -> Similarity:
        """A function that moves points (n, 3) from a subject's own frame onto the model's mean."""
        return onto(self.shapes[self._row_of(name), self.kept], self.model.shape.mean, self.model.keeps_size)

    def estimated(self, name: str) -> Array:
        """(n,) booleans: the vertices of a subject's `corresponded` mesh for which its scan had nothing."""
        return ~self.subject(name).registration.covered

    def _row_of(self, name: str) -> int:
        if name not in self.table.ids:
            raise InputError(f"The study has no subject {name}.")
        return self.table.ids.index(name)

    def worst_first(self) -> list[Review]:
        """`reviews`, beginning with the subjects to look at."""
        return sorted(self.reviews, key=lambda review: -review.concern)


def plan_for(names: list[str], table: SubjectTable, design: Design, sizes: Array | None = None) -> Plan:
    """Without `sizes` it serves to check the design before long work."""
    own = table.of(names)
    size = Column(SIZE, np.arange(len(names), dtype=float) if sizes is None else sizes)
    others = (replace(c, name=f"stated {c.name}") if c.name.casefold() == SIZE else c for c in own.columns)
    return Plan.of(SubjectTable(own.ids, (*others, size)), design)


def analyse(
    cohort: Correspondence,
    table: SubjectTable,
    settings: ModelSettings,
    design: Design,
    progress: Progress = silent,
) -> Study:
    everyone, used = [one.name for one in cohort.subjects], cohort.matching()
    subjects = [one for one, matches in zip(cohort.subjects, used, strict=True) if matches]
    names = [one.name for one in subjects]
    if len(names) < MIN_SUBJECTS:
        others = ", ".join(name for name in everyone if name not in names)
        raise FaceReconstructionError(f"The template {cohort.template} could not be laid on {others}.")
    table = table.of(everyone)
    persons = plan_for(names, table, design).persons
    dense = learn_surface_model(cohort, subjects, persons, settings, portion(progress, 0, 0.6))
    sizes = np.array([centroid_size(shape) for shape in dense.vertices])
    progress(0.6, "Relating shape to the attributes")
    plan = plan_for(names, table, design, sizes)
    model = replace(dense.model, trends=learn_trends(dense, plan))
    group_scores = np.full((len(names), 2), np.nan)
    if plan.groups is not None:
        progress(0.7, f"Comparing the groups of {plan.groups.name}")
        contrast, group_scores = compare_groups(dense, plan, plan.groups)
        model = replace(model, contrast=contrast)

    shapes = np.stack([one.registration.vertices for one in cohort.subjects])
    shapes[np.ix_(used, dense.kept)] = dense.vertices
    count = len(model.explained)
    scores = np.full((len(everyone), count), np.nan)
    scores[used] = dense.coordinates[:, :count] / np.sqrt(model.shape.variances[:count])
    by_name = {review.name: review for review in _reviews(subjects, dense, sizes, group_scores)}
    reviews = tuple(by_name.get(name) or replace(_LEFT_OUT, name=name) for name in everyone)
    study = Study(cohort, table, model, dense.kept, shapes, scores, reviews, dense.curves, Verdict())
    return replace(study, verdict=_verdict(study, settings), settings=asdict(settings) | asdict(design))


def _reviews(
    subjects: list[RegisteredSubject], dense: DenseModel, sizes: Array, group_scores: Array
) -> list[Review]:
    coverage = np.array([one.registration.covered[dense.kept].mean() for one in subjects])
    residuals = np.array([one.registration.residual for one in subjects])
    outliers = np.maximum(_excess(np.linalg.norm(dense.coordinates, axis=1)), _excess(dense.novelty))
    concerns = np.max(
        [
            outliers / _OUTLYING,
            _excess(residuals) / (2 * _OUTLYING),
            (np.median(coverage) - coverage) / _SHORT,
        ],
        axis=0,
    )
    rows = np.column_stack([sizes, residuals, coverage, outliers, group_scores, concerns]).tolist()
    return [Review(one.name, *row) for one, row in zip(subjects, rows, strict=True)]


def _excess(distances: Array) -> Array:
    """In robust SDs of the logarithm, taken as at least 20%: a few subjects can agree by chance."""
    logs = np.log(np.maximum(distances, 1e-3 * distances.max() + 1e-30))
    centred = logs - np.median(logs[distances > 0] if distances.any() else logs)
    return centred / max(1.48 * float(np.median(np.abs(centred))), 0.2)


def _verdict(study: Study, settings: ModelSettings) -> Verdict:
    cohort, model, check = study.cohort, study.model, Quality.CHECK
    usual = np.nanmedian([review.coverage for review in study.reviews])
    rules = [(True, check, text) for text in cohort.faults]
    for one in study.worst_first():
        rules += [
            (
                np.isnan(one.size),
                check,
                f"{one.name} does not match the template, and was left out of the model.",
            ),
            (
                cohort.has_meshes and one.coverage < usual - _SHORT,
                check,
                f"{one.name} covers only {one.coverage:.0%} of the model; the rest was estimated.",
            ),
            (
                one.outlier > _OUTLYING,
                check,
                f"{one.name} is unlike the others, by {one.outlier:.1f} robust SD.",
            ),
        ]
    strained = np.median([one.distortion for one in cohort.subjects]) > FORCED
    left_off = 1 - len(study.kept) / len(cohort.reference.vertices)
    rules += [
        (
            strained,
            check,
            f"The template {cohort.template} had to be bent far to fit most subjects. Is it typical?",
        ),
        (
            left_off > _MUCH_LEFT_OFF,
            Quality.GOOD,
            f"The model leaves out {left_off:.0%} of the template, which too few subjects cover.",
        ),
        (
            (settings.modes or 0) > len(model.explained),
            Quality.GOOD,
            f"{settings.modes} modes were asked for, but these subjects give only {len(model.explained)}.",
        ),
        (
            2 * len(model.explained) >= model.subject_count or model.subject_count < _ENOUGH_TO_HIDE,
            Quality.GOOD,
            "With so few subjects the model nearly holds each one's shape. Share it only as you would their "
            "scans.",
        ),
    ]
    return Verdict.of(rules).noting(cohort.notes)
