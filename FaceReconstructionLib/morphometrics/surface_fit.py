"""A built model fitted to a new surface or to new landmarks: its scores, and what it lacks completed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, check_type, wrong_type
from ..geometry.closest import closest_points
from ..geometry.landmarks import Landmarks
from ..geometry.record import Record
from ..geometry.specimen import Specimen
from ..geometry.surface import Surface
from ..geometry.vectors import Array, at_most, length
from ..landmarking.automatic import Guidance, judge_registration
from ..landmarking.transfer import LandmarkTransfer
from ..models.groups import NEEDS_REBUILDING, NEEDS_SCIKIT_LEARN, GroupScore
from ..models.normal_range import Deviation
from ..models.surface_model import SIZE, SurfaceModel, centroid_size
from ..parameters import public
from ..progress import Progress, silent
from ..registration.loop import Fit
from ..registration.nonrigid.icp import Registrar
from ..registration.nonrigid.projection import Registration
from ..registration.schedule import MAX_SD
from ..rendering.notebook import png_of
from ..rendering.shape_views import shape_views
from ..verdict import Quality, Verdict
from .completion import Completer, onto

_TARGET = "the target"
_NEARLY_WHOLE = 0.9  # of the model; what less coverage leaves is worth a note
_FEWEST_POINTS = 3  # that give a pose


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """A built model fitted to one subject, in that subject's frame. In a notebook it shows `completed`.

    Attributes:
        surface: The model's nearest shape, within 3 SD of each mode.
        scores: (k,) that shape's coefficients, in standard deviations.
        mean_distance: Millimetres from that shape to the subject, where the subject has surface.
        completed: The subject in the model's vertices, and the likeliest shape where it has no surface.
            Its record marks those vertices as inferred.
        uncertainty: (n,) the error to expect at each vertex of `completed`, in millimetres; 0 where seen.
        landmarks: The model's, on the subject.
        group: Its class and its place between the model's groups, or None if it could not be scored.
        verdict: The quality, with warnings.
        deviation: Its z-scores against the model's controls, or None if it could not be matched with any.

    Example:
        ```python
        fit = fr.apply("patient.ply", model="study/model.frmodel")
        fit.scores[:3], fit.group
        ```
    """

    surface: Surface
    scores: Array
    mean_distance: float
    completed: Surface
    uncertainty: Array
    landmarks: Landmarks
    group: GroupScore | None
    verdict: Verdict
    deviation: Deviation | None = None

    def __repr__(self) -> str:
        classed = "" if self.group is None else f", classed as {self.group.group}"
        return f"<SurfaceFit: {self.verdict.quality}, {self.mean_distance:.2f} mm from the subject{classed}>"

    def _repr_png_(self) -> bytes:
        return png_of(list(shape_views({"Completed": self.completed}, self.uncertainty).values()))


@public
def fit_surface(
    model: SurfaceModel,
    target: Surface | Landmarks | None,
    landmarks: Landmarks | None = None,
    progress: Progress = silent,
    *,
    covariates: Mapping[str, str | float] | None = None,
) -> SurfaceFit:
    """Fit a built model to one subject, complete it and score it. `apply` does the same with files.

    Args:
        model: From `build` or `read_surface_model`.
        target: A mesh in millimetres, in any pose, which may have holes and clutter. What an earlier fit
            only inferred counts as a hole. For a model of landmarks alone, the landmarks or None.
        landmarks: Some of the model's points on the target. Three give the pose; else it is searched for.
        progress: Called with a fraction from 0 to 1 and a step's name. It cancels by raising `Cancelled`.
        covariates: This subject's age, sex and whatever the groups were adjusted for, by name. Without
            them it is fitted, but neither classed nor set against the controls.

    Returns:
        The fit. If the model does not match, its verdict's quality is "failed".

    Raises:
        InputError: An input is of the wrong type, the landmarks are off the surface, or some of the
            covariates are missing or unreadable.
        FaceReconstructionError: Nothing on the surface is like the model.

    Example:
        ```python
        fr.fit_surface(study.model, fr.read_surface("patient.ply"), covariates={"age": 34}).group
        ```
    """
    check_type(model, SurfaceModel, "model", "a SurfaceModel, such as a study's `model`")
    check_type(covariates, Mapping | None, "covariates", "a dictionary of values by name")
    if isinstance(target, Landmarks) and landmarks is None:
        target, landmarks = None, target
    if not isinstance(target, Surface | None):
        raise wrong_type("target", "a Surface", target)
    mean, has_mesh = model.surface(), len(model.triangles) > 0
    if target is None and (has_mesh or landmarks is None):
        raise InputError(f"This model needs {'a surface' if has_mesh else 'landmarks'} to fit to.")
    guidance = Guidance.of(Specimen(_TARGET, target, landmarks), model.landmarks, "the model")
    progress(0.1, "Fitting the model")
    if has_mesh and target is not None:
        registrar = Registrar(mean, model.landmarks.points, model.shape.basis, keeps_size=model.keeps_size)
        fit, registration = registrar.fit(target, guidance.trusted)
        verdict = judge_registration(registration, fit.vertices, "The model")
        if target.seen.any():
            covered = registration.covered & target.record_near(registration.vertices).seen
            registration = replace(registration, covered=covered)
        seen = np.flatnonzero(registration.covered)
        distances = closest_points(target, fit.vertices[seen[at_most(3000, len(seen))]]).distances
    else:
        fit, registration = _fit_points(model, guidance.trusted)
        verdict = Verdict()
        distances = length(fit.vertices - registration.vertices)[registration.covered]

    progress(0.8, "Completing the shape")
    uncertainty = np.zeros(len(mean.vertices))
    group, deviation, group_notes, notes = None, None, list[str](), list[str]()
    if verdict.quality != Quality.FAILED:
        vertices, uncertainty = _completer(model)(registration.vertices, registration.covered)
        registration = replace(registration, vertices=vertices)
        group, group_notes = _group_of(model, vertices, covariates or {})
        deviation, notes = _deviation_of(model, registration, covariates or {})
    if has_mesh:
        marks = LandmarkTransfer(mean, model.landmarks)(registration, guidance.given)
    else:
        marks = guidance.given.completed_by(registration.vertices)
    coverage = registration.covered.mean()
    if has_mesh and coverage < _NEARLY_WHOLE:
        notes.append(f"The target covers {coverage:.0%} of the model; the rest is estimated.")
    if (np.abs(fit.coefficients) >= MAX_SD).any():
        notes.append("Some modes were held at 3 SD.")
    verdict = verdict.merged(guidance.verdict).noting([*notes, *group_notes])
    distance = float(distances.mean()) if len(distances) else float("nan")
    defaced, guessed = target is not None and target.defaced, target is not None and not target.seen.any()
    record = Record.of(inferred=~registration.covered | guessed)
    surface = Surface(fit.vertices, model.triangles, defaced)
    completed = Surface(
        registration.vertices, model.triangles, defaced, None if record.seen.all() else record
    )
    return SurfaceFit(
        surface, fit.coefficients, distance, completed, uncertainty, marks, group, verdict, deviation
    )


def _completer(model: SurfaceModel) -> Completer:
    spread = np.sqrt(np.square(model.learnt.basis).sum(axis=(1, 2)))
    unexplained = 0.3 * spread if model.unexplained is None else model.unexplained
    return Completer(model.learnt, model.triangles, unexplained, model.keeps_size)


def _fit_points(model: SurfaceModel, points: Array) -> tuple[Fit, Registration]:
    placed = np.isfinite(points[:, 0])
    if placed.sum() < _FEWEST_POINTS:
        raise InputError("A model of landmarks needs at least 3 of them, rightly named, on the target.")
    points = _completer(model)(np.nan_to_num(points), placed)[0]
    to_model = onto(points, model.shape.mean, model.keeps_size)
    coefficients = np.clip(model.shape.coefficients(to_model(points)), -MAX_SD, MAX_SD)
    registration = replace(Registration.exact(points), covered=placed)
    back = to_model.inverse()
    return Fit(back.pose, coefficients, back.scale * model.shape.instance(coefficients)), registration


def _group_of(
    model: SurfaceModel, vertices: Array, stated: Mapping[str, str | float]
) -> tuple[GroupScore | None, list[str]]:
    """Without any covariates stated, the fit still stands, and a note says why there is no score."""
    if model.contrast is None and model.comparison is None:
        return None, []
    if model.contrast is not None and model.contrast.needs_rebuilding:
        return None, [NEEDS_REBUILDING]
    if model.contrast is None and model.groups().errors is None:
        return None, [NEEDS_SCIKIT_LEARN]
    offsets = onto(vertices, model.shape.mean, model.keeps_size)(vertices) - model.shape.mean
    try:
        return model.groups().score(offsets, {SIZE: centroid_size(vertices), **stated}), []
    except InputError as error:
        if stated:
            raise
        return None, [str(error)]


def _deviation_of(
    model: SurfaceModel, registration: Registration, stated: Mapping[str, str | float]
) -> tuple[Deviation | None, list[str]]:
    if model.normal_range is None or not registration.covered.any():
        return None, []
    vertices = registration.vertices
    stated = {SIZE: centroid_size(vertices), **stated}
    if reason := model.normal_range.why_not(stated):
        return None, [reason]
    displacements = model.displacements(onto(vertices, model.shape.mean, model.keeps_size)(vertices))
    return model.normal_range.deviation(displacements, registration.covered, stated), []
