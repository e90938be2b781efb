"""A built model fitted to a new surface or to new landmarks: its scores, and what it lacks completed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..geometry.closest import closest_points
from ..geometry.landmarks import Landmarks
from ..geometry.specimen import Specimen
from ..geometry.surface import Surface
from ..geometry.vectors import Array, at_most, length
from ..landmarking.automatic import Guidance, judge_registration
from ..landmarking.transfer import LandmarkTransfer
from ..models.groups import NEEDS_REBUILDING, GroupScore
from ..models.surface_model import SIZE, SurfaceModel, centroid_size
from ..progress import Progress, silent
from ..registration.loop import Fit
from ..registration.nonrigid.icp import Registrar
from ..registration.nonrigid.projection import Registration
from ..registration.schedule import MAX_SD
from ..verdict import Quality, Verdict
from .completion import Completer, onto

_TARGET = "the target"


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    surface: Surface  # the model's own shape, within 3 SD, on the target
    scores: Array  # in SD
    mean_distance: float  # from that shape to the target, where the target has surface
    completed: Surface  # on the target where it has surface, and the likeliest shape elsewhere
    uncertainty: Array  # (n,) mm: the error to expect at each vertex of `completed`; zero where it was seen
    landmarks: Landmarks
    group: GroupScore | None
    verdict: Verdict


def fit_surface(
    model: SurfaceModel,
    target: Surface | None,
    landmarks: Landmarks | None = None,
    progress: Progress = silent,
    *,
    covariates: Mapping[str, str | float] | None = None,
) -> SurfaceFit:
    """The pose comes from `landmarks`, or else from a search.

    `covariates` are those the groups were adjusted for.
    """
    mean, has_mesh = model.surface(), len(model.triangles) > 0
    if target is None and (has_mesh or landmarks is None):
        raise InputError(f"This model needs {'a surface' if has_mesh else 'landmarks'} to fit to.")
    guidance = Guidance.of(Specimen(_TARGET, target, landmarks), model.landmarks, "the model")
    progress(0.1, "Fitting the model")
    if has_mesh and target is not None:
        registrar = Registrar(mean, model.landmarks.points, model.shape.basis, keeps_size=model.keeps_size)
        fit, registration = registrar.fit(target, guidance.trusted)
        verdict = judge_registration(registration, fit.vertices, "The model")
        seen = np.flatnonzero(registration.covered)
        distances = closest_points(target, fit.vertices[seen[at_most(3000, len(seen))]]).distances
    else:
        fit, registration = _fit_points(model, guidance.trusted)
        verdict = Verdict()
        distances = length(fit.vertices - registration.vertices)[registration.covered]

    progress(0.8, "Completing the shape")
    uncertainty = np.zeros(len(mean.vertices))
    group, notes = None, list[str]()
    if verdict.quality != Quality.FAILED:
        vertices, uncertainty = _completer(model)(registration.vertices, registration.covered)
        registration = replace(registration, vertices=vertices)
        group, notes = _group_of(model, vertices, covariates or {})
    if has_mesh:
        marks = LandmarkTransfer(mean, model.landmarks)(registration, guidance.given)
    else:
        marks = guidance.given.completed_by(registration.vertices)
    held = bool((np.abs(fit.coefficients) >= MAX_SD).any())
    partial = has_mesh and bool(registration.covered.mean() < 0.9)
    share = f"The target covers {registration.covered.mean():.0%} of the model; the rest is estimated."
    verdict = verdict.merged(guidance.verdict).noting(
        [share] * partial + ["Some modes were held at 3 SD."] * held + notes
    )
    distance = float(distances.mean()) if len(distances) else float("nan")
    surface, completed = mean.moved_to(fit.vertices), mean.moved_to(registration.vertices)
    return SurfaceFit(surface, fit.coefficients, distance, completed, uncertainty, marks, group, verdict)


def _completer(model: SurfaceModel) -> Completer:
    spread = np.sqrt(np.square(model.learnt.basis).sum(axis=(1, 2)))
    unexplained = 0.3 * spread if model.unexplained is None else model.unexplained
    return Completer(model.learnt, model.triangles, unexplained, model.keeps_size)


def _fit_points(model: SurfaceModel, points: Array) -> tuple[Fit, Registration]:
    placed = np.isfinite(points[:, 0])
    if placed.sum() < 3:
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
    if model.contrast is None:
        return None, []
    if model.contrast.needs_rebuilding:
        return None, [NEEDS_REBUILDING]
    offsets = onto(vertices, model.shape.mean, model.keeps_size)(vertices) - model.shape.mean
    try:
        return model.contrast.score(offsets, {SIZE: centroid_size(vertices), **stated}), []
    except InputError as error:
        if stated:
            raise
        return None, [str(error)]
