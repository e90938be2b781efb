"""A cohort in correspondence, its model, and what each subject looks like beside the others."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import FaceReconstructionError, InputError
from ..geometry.landmarks import Landmarks
from ..geometry.procrustes import Similarity, similarity
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..models.groups import NEEDS_SCIKIT_LEARN
from ..models.normal_range import NormalRange
from ..models.subject_table import Column, SubjectTable
from ..models.surface_model import SIZE, SurfaceModel, centroid_size
from ..progress import Progress, portion, silent
from ..registration.nonrigid.mirroring import Mirror
from ..registration.nonrigid.projection import FORCED
from ..verdict import Quality, Verdict
from .completion import onto
from .correspondence import Correspondence, RegisteredSubject
from .dense_model import DenseModel, ModelSettings, learn_surface_model
from .statistics.anova import Effect, procrustes_anova
from .statistics.asymmetry import Asymmetry, analyse_asymmetry
from .statistics.comparison import compare_groups
from .statistics.curves import Curves
from .statistics.effects import Factor, learn_trends, with_curved_covariates
from .statistics.norms import FEWEST_CONTROLS, control_rows, learn_normal_range
from .statistics.plan import Design, Plan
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
        size: The centroid size, in millimetres, of the model's points on it: of the vertices or, in a model
            of landmarks alone, of those. It grows with their number, so compare it only within a study.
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
        anova: With a formula, a row for each of its terms and then the residual.
        factors: The `name`, share `explained` and `p_value` of each attribute with three or more words.
        variates: (s, groups - 1) canonical variates of three or more groups, each subject held out.
        asymmetry: Directional and fluctuating, if it was asked for.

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
    anova: tuple[Effect, ...] = ()
    factors: tuple[Factor, ...] = ()
    variates: Array | None = None
    asymmetry: Asymmetry | None = None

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

    def allometry(self) -> Array:
        """(s,) each shape, without its size, along the regression on size (Drake and Klingenberg 2008).

        It is in millimetres for a typical vertex, and NaN for a subject that was left out.
        """
        sizes, mean = np.array([review.size for review in self.reviews]), self.model.shape.mean
        rows = np.flatnonzero(np.isfinite(sizes)).tolist()

        def offsets(row: int) -> Array:
            shape = self.shapes[row, self.kept]
            return (similarity(shape, mean)(shape) - mean).ravel()

        slope, scores = np.zeros(mean.size), np.full(len(sizes), np.nan)
        for row, size in zip(rows, sizes[rows] - sizes[rows].mean(), strict=True):
            slope += size * offsets(row)
        scores[rows] = [offsets(row) @ slope for row in rows]
        return scores / max(float(np.linalg.norm(slope)) * len(mean) ** 0.5, 1e-30)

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
    stand_in = 2 + np.sin(np.arange(len(names)) ** 2)  # in step with no real column
    size = Column(SIZE, stand_in if sizes is None else sizes)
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
    plan = with_curved_covariates(dense.coordinates, plan_for(names, table, design, sizes))
    trends, factors = learn_trends(dense, plan)
    # Without size, the exported shapes are scaled to the mean's. Sums of squares must agree with them.
    scale = 1.0 if dense.model.keeps_size else centroid_size(dense.model.shape.mean) / sizes.mean()
    anova = (
        procrustes_anova(scale * dense.coordinates, plan.linear_model, persons) if plan.linear_model else ()
    )
    model = replace(dense.model, trends=trends, normal_range=_normal_range(subjects, dense, plan))
    group_scores, variates, asymmetry = np.full((len(names), 2), np.nan), None, None
    if design.asymmetry:
        progress(0.65, "Comparing left and right")
        mirror = Mirror(model.surface())
        offsets = np.array([mirror.asymmetry(dense.aligned(row)) for row in range(len(names))], np.float32)
        asymmetry = analyse_asymmetry(offsets, persons, mirror.resolution)
        asymmetry = replace(asymmetry, scores=_for_everyone(asymmetry.scores, used))
    if plan.groups is not None:
        progress(0.7, f"Comparing the groups of {plan.groups.name}")
        compared = compare_groups(dense, plan, plan.groups)
        model = replace(model, contrast=compared.contrast, comparison=compared.comparison)
        group_scores = compared.line_scores
        variates = None if compared.variates is None else _for_everyone(compared.variates, used)

    shapes = np.stack([one.registration.vertices for one in cohort.subjects])
    shapes[np.ix_(used, dense.kept)] = dense.vertices
    count = len(model.explained)
    scores = _for_everyone(dense.coordinates[:, :count] / np.sqrt(model.shape.variances[:count]), used)
    by_name = {review.name: review for review in _reviews(subjects, dense, sizes, group_scores)}
    reviews = tuple(by_name.get(name) or replace(_LEFT_OUT, name=name) for name in everyone)
    study = Study(cohort, table, model, dense.kept, shapes, scores, reviews, dense.curves, Verdict())
    return replace(
        study,
        verdict=_verdict(study, settings).noting([*plan.notes, *_notes(model, design, plan)]),
        settings=asdict(settings) | asdict(design),
        anova=anova,
        factors=factors,
        variates=variates,
        asymmetry=asymmetry,
    )


def _for_everyone(values: Array, used: Array) -> Array:
    """With rows of NaN for the subjects that were left out."""
    whole = np.full((len(used), values.shape[1]), np.nan)
    whole[used] = values
    return whole


def _normal_range(subjects: list[RegisteredSubject], dense: DenseModel, plan: Plan) -> NormalRange | None:
    if plan.controls is None:
        return None
    rows = control_rows(plan.controls, plan.persons)
    seen = np.array([subjects[row].registration.covered[dense.kept] for row in rows])
    return learn_normal_range(dense.displacements(rows), seen, plan.controls, rows)


def _notes(model: SurfaceModel, design: Design, plan: Plan) -> list[str]:
    notes = []
    if model.comparison is not None and model.comparison.errors is None:
        notes.append(NEEDS_SCIKIT_LEARN)
    if design.controls and model.normal_range is None:
        notes.append(
            f"There is no normal range. It needs at least {FEWEST_CONTROLS} controls whose age, sex and "
            "covariates are known, and more with many covariates."
        )
    if model.keeps_size and plan.linear_model and SIZE in map(str.casefold, plan.linear_model.names):
        notes.append(
            "Size is kept, so the formula's size includes plain growth. Remove it to test allometry."
        )
    return notes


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
