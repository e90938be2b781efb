"""Named points placed on a surface: from a template for any anatomy, or by the head model."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..errors import FaceReconstructionError, InputError, naming
from ..fitting.face import NoFaceError, find_face, skin_template
from ..fitting.quality.verdicts import judge_skull
from ..fitting.skull.completion import fit_bone_points
from ..geometry.cloud import search_tree
from ..geometry.landmarks import Landmarks, Origin
from ..geometry.meshing.repair import repair_mesh
from ..geometry.specimen import Specimen
from ..geometry.surface import Surface
from ..geometry.units import check_head_size
from ..geometry.vectors import Array, dot, length, unit
from ..imaging.bone_points import surface_points
from ..models.head.prior import HeadPrior
from ..progress import Progress, portion, silent
from ..registration.matching import PointSource
from ..registration.nonrigid.icp import Registrar
from ..registration.nonrigid.projection import FORCED, Registration, project_to_surface
from ..rendering.notebook import png_of
from ..rendering.shape_views import landmark_views
from ..verdict import Quality, Verdict
from .checks import check_placement, matched_landmarks, mislabelled
from .transfer import LandmarkTransfer

KINDS = {"face": "skin_", "skull": "skull_"}  # and how their landmarks' names begin
_FOLDED = 18  # area over the radius squared; bone has an inside and many folds, and so far more than skin
_NO_COVERAGE, _LITTLE_COVERAGE = 0.08, 0.2  # shares of a template that found surface
_ENOUGH_IF_FORCED = 0.5
_PLACED_SD_MM = 0.2  # how closely the skull is held to a point that the user placed
_FACING_OUT = 0.3  # the cosine between a normal and the way out from the skull's middle
_FEWEST_HOLLOWS = 0.06  # a cranium scanned from outside shows 0.2 of them, and a dome 0.02


@dataclass(frozen=True, eq=False)
class LandmarkResult:
    """What `landmark` gives. In a notebook it shows the points on their surface.

    Attributes:
        landmarks: In the surface's RAS millimetres, each marked as placed, automatic or estimated.
        verdict: The quality, with warnings. If it is "failed", the points mean nothing.
        surface: The mesh that they are on.

    Example:
        ```python
        fr.landmark("face.obj").landmarks["skin_pronasale"]
        ```
    """

    landmarks: Landmarks
    verdict: Verdict
    surface: Surface | None = None

    def __repr__(self) -> str:
        return f"<LandmarkResult: {self.verdict.quality}, {self.landmarks.placed.sum()} points>"

    def _repr_png_(self) -> bytes | None:
        if self.surface is None:
            return None
        return png_of(landmark_views(self.surface, self.landmarks.only_placed().points))


@dataclass(frozen=True, eq=False)
class Guidance:
    """The points that a user placed, in the order of a reference."""

    given: Landmarks
    trusted: Array  # NaN also where a point seems to have another's name
    verdict: Verdict

    @classmethod
    def of(cls, target: Specimen, wanted: Landmarks, reference: str) -> "Guidance":
        check_placement(target)
        given = matched_landmarks(target.name, target.landmarks, reference, wanted)
        wrong, fault = mislabelled(target.name, given, wanted.points)
        verdict = Verdict.of([(bool(fault), Quality.CHECK, f"{fault} They did not guide the rest.")])
        return cls(given, np.where(wrong[:, None], np.nan, given.points), verdict)


def judge_registration(registration: Registration, start: Array, what: str) -> Verdict:
    coverage, distortion = float(registration.covered.mean()), registration.distortion(start)
    if coverage < _NO_COVERAGE or (distortion > FORCED and coverage < _ENOUGH_IF_FORCED):
        return Verdict(Quality.FAILED, (f"{what} does not match this surface.",))
    return Verdict.of(
        [
            (
                distortion > FORCED,
                Quality.CHECK,
                f"{what} had to be bent far to fit this surface. Is it the same anatomy?",
            ),
            (
                coverage < _LITTLE_COVERAGE,
                Quality.CHECK,
                f"{what} found surface for only {coverage:.0%} of its vertices.",
            ),
        ]
    )


def landmarks_from_template(
    target: Specimen, template: Specimen, modes: Array | None = None, progress: Progress = silent
) -> LandmarkResult:
    """With `modes`, the template is the mean of that model."""
    if template.surface is None or template.landmarks is None or not template.landmarks.placed.any():
        raise InputError(f"The template {template.name} needs a mesh, and landmarks on it.")
    check_placement(template)
    # Matched before the unplaced ones go, or points that are told by their order would shift.
    everything = matched_landmarks(target.name, _own(target), template.name, template.landmarks)
    wanted, known = template.landmarks.only_placed(), template.landmarks.placed
    own = Landmarks(wanted.names, everything.points[known])
    guidance = Guidance.of(Specimen(target.name, target.surface, own), wanted, template.name)
    progress(0.2, "Laying the template on the surface")
    fit, registration = Registrar(template.surface, wanted.points, modes).fit(
        _surface(target), guidance.trusted
    )
    verdict = judge_registration(registration, fit.vertices, "The template")
    found = _carried(template.surface, wanted, registration, guidance, verdict)
    points, origins = everything.points.copy(), np.array(everything.origins, object)
    points[known], origins[known] = found.landmarks.points, found.landmarks.origins
    notes = [f"The template has not placed {name}." for name in compress(everything.names, ~known)]
    return _with_extras(
        target, Landmarks(everything.names, points, tuple(origins)), found.verdict.noting(notes)
    )


def landmarks_from_head(
    target: Specimen, prior: HeadPrior, kind: str | None = None, progress: Progress = silent
) -> LandmarkResult:
    """`kind` is face or skull.

    By default the names of the placed points say which, or else the surface does.
    """
    with naming(target.name):
        check_head_size(_surface(target), "head", "Other anatomy needs a template.")
    own = _own(target)
    names = {name.strip().casefold() for name in own.only_placed().names} if own else set()
    named = [one for one, prefix in KINDS.items() if names & set(_head_marks(prior, prefix).names)]
    if names and not named:
        raise InputError(
            f"None of the points given for {target.name} has one of the model's names, such as skin_nasion."
        )
    if kind not in (None, *KINDS):
        raise InputError(f"The kind must be face or skull, but is {kind!r}.")
    surface = _surface(target)
    is_folded = length(surface.area_vectors).sum() > _FOLDED * surface.radius**2
    kinds = [kind] if kind else named or (["skull", "face"] if is_folded else ["face", "skull"])
    for index, one in enumerate(kinds):
        step = portion(progress, index / len(kinds), (index + 1) / len(kinds))
        if one == "face":
            found = _on_face(target, prior, step)
        else:
            found = _on_skull(target, prior, step, is_stated=bool(kind or named))
        if found.verdict.quality != Quality.FAILED:
            return _with_extras(target, found.landmarks, found.verdict)
    reason = (
        f"No human {' or '.join(sorted(kinds))} was found on {target.name}. Other anatomy needs a template."
    )
    return LandmarkResult(found.landmarks, Verdict(Quality.FAILED, (reason,)))


def _on_face(target: Specimen, prior: HeadPrior, progress: Progress) -> LandmarkResult:
    progress(0.1, "Looking for a face")
    wanted = _head_marks(prior, KINDS["face"])
    guidance = Guidance.of(Specimen(target.name, target.surface, _own(target)), wanted, "the model")
    try:
        registration, verdict = find_face(prior, _surface(target), wanted.points, guidance.trusted)
    except NoFaceError as error:
        return LandmarkResult(guidance.given, Verdict(Quality.FAILED, (str(error),)))
    return _carried(skin_template(prior), wanted, registration, guidance, verdict)


def _on_skull(target: Specimen, prior: HeadPrior, progress: Progress, is_stated: bool) -> LandmarkResult:
    anatomy, wanted = prior.anatomy, _head_marks(prior, KINDS["skull"])
    scan = repair_mesh(_surface(target))[0]
    guidance = Guidance.of(Specimen(target.name, target.surface, _own(target)), wanted, "the model")
    mean = anatomy.skull_surface(prior.shape.mean)
    known = np.isfinite(guidance.trusted[:, 0])
    pinned = anatomy.skull.start + search_tree(mean.vertices).query(wanted.points[known])[1]
    pins = [PointSource(pinned, guidance.trusted[known], _PLACED_SD_MM)]
    try:
        fit, _, evidence = fit_bone_points(prior, surface_points(scan), progress, pins)
    except FaceReconstructionError as error:
        if type(error) is not FaceReconstructionError:
            raise
        return LandmarkResult(guidance.given, Verdict(Quality.FAILED, (str(error),)))
    judged = judge_skull(prior, evidence, for_a_face=False)
    verdict = judged if judged.quality != Quality.GOOD else Verdict()
    registration = project_to_surface(anatomy.skull_surface(fit.vertices).cloud, scan)
    # A shoulder or a hat can pass for the outside of a vault, but has no orbits, base or inner table.
    hollows = dot(mean.normals, unit(mean.vertices - mean.vertices.mean(axis=0))) < _FACING_OUT
    if not is_stated and registration.covered[hollows].mean() < _FEWEST_HOLLOWS:
        verdict = Verdict(Quality.FAILED, ("No human skull was found.",))
    return _carried(mean, wanted, registration, guidance, verdict)


def _carried(
    template: Surface, wanted: Landmarks, registration: Registration, guidance: Guidance, verdict: Verdict
) -> LandmarkResult:
    found = LandmarkTransfer(template, wanted)(registration, guidance.given)
    guessed = ", ".join(compress(found.names, np.array(found.origins) == Origin.ESTIMATED))
    notes = [f"The surface does not reach these, so they are estimated: {guessed}."] if guessed else []
    return LandmarkResult(found, verdict.merged(guidance.verdict).noting(notes))


def _with_extras(target: Specimen, found: Landmarks, verdict: Verdict) -> LandmarkResult:
    """The user's points of other names are kept, after ours. Ours are no surer than the surface is."""
    found = found.marked_by(_surface(target).record_near(np.nan_to_num(found.points)))
    own = _own(target)
    if own is None:
        return LandmarkResult(found, verdict)
    extra = own.placed & ~(own.points[:, None] == found.points).all(axis=2).any(axis=1)
    names = (*found.names, *compress(own.names, extra))
    origins = found.origins + (Origin.PLACED,) * int(extra.sum())
    return LandmarkResult(Landmarks(names, np.vstack([found.points, own.points[extra]]), origins), verdict)


def _head_marks(prior: HeadPrior, prefix: str) -> Landmarks:
    marks = prior.anatomy.landmarks(prior.shape.mean)
    chosen = [name.startswith(prefix) for name in marks.names]
    return Landmarks(tuple(compress(marks.names, chosen)), marks.points[chosen].astype(float))


def _own(target: Specimen) -> Landmarks | None:
    """What an earlier run placed is placed afresh."""
    return target.landmarks and target.landmarks.without(Origin.AUTOMATIC, Origin.ESTIMATED)


def _surface(target: Specimen) -> Surface:
    if target.surface is None:
        raise InputError(f"{target.name} has no surface to place landmarks on.")
    return target.surface
