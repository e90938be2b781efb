"""One template's vertices on every subject of a cohort."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar
from uuid import uuid4

import numpy as np

from ..errors import FaceReconstructionError, InputError, naming
from ..geometry.landmarks import Landmarks, Origin
from ..geometry.procrustes import generalised_procrustes, procrustes
from ..geometry.specimen import Specimen, Specimens, reader_of
from ..geometry.spline import ThinPlateSpline, spans_space
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..landmarking.transfer import LandmarkTransfer
from ..models.shape_model import ShapeModel
from ..progress import Progress, portion, silent
from ..registration.nonrigid.hutton import HuttonWarp
from ..registration.nonrigid.icp import Registrar
from ..registration.nonrigid.projection import FORCED, Registration
from ..workers import Workers
from .survey import Glance, Survey, survey

METHODS = ("icp", "distance-map", "hutton")
_GROWN_MODES = 20
_WORTH_PROCESSES = 6  # fewer subjects are matched before other processes would have started
_LEAST_COVERAGE = 0.15  # of what the others cover; below it a subject is not this anatomy
_UNUSUAL_DISTORTION = 1.5  # times the median, for a template that all the subjects bend far
_MOSTLY_SOUND = 0.6  # of the landmarks; with fewer left after mislabelling, the rest are suspect too


@dataclass(frozen=True, eq=False)
class RegisteredSubject:
    name: str
    fingerprint: str  # of its mesh and landmarks
    registration: Registration
    landmarks: Landmarks  # all the template's, with those that it lacked filled in and marked
    distortion: float = 0.0


@dataclass(frozen=True, eq=False)
class Correspondence:
    """With landmarks alone, they are the vertices, and the reference has no triangles."""

    template: str
    method: str
    rounds: int  # of growing
    reference: Surface  # what the subjects were registered to: the template, or the mean grown from it
    landmarks: Landmarks  # on the reference
    modes: Array | None  # of the grown model
    subjects: tuple[RegisteredSubject, ...] = ()
    reused: int = 0  # how many subjects were taken from an earlier build
    faults: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def has_meshes(self) -> bool:
        return len(self.reference.triangles) > 0

    def matching(self) -> Array:
        """Which subjects the template could be laid on."""
        if not self.has_meshes:
            return np.ones(len(self.subjects), bool)
        coverage = np.array([one.registration.covered.mean() for one in self.subjects])
        distortion = np.array([one.distortion for one in self.subjects])
        usual = distortion < max(FORCED, _UNUSUAL_DISTORTION * float(np.median(distortion)))
        return usual & (coverage > _LEAST_COVERAGE * np.median(coverage))


def correspond(
    specimens: Specimens,
    template: str | None = None,
    method: str = "icp",
    rounds: int = 0,
    earlier: Correspondence | None = None,
    progress: Progress = silent,
    pool: Workers | None = None,
) -> Correspondence:
    """Subjects that are unchanged since `earlier` are not registered again, if its template still serves."""
    if method not in METHODS:
        raise InputError(f"The method must be one of {', '.join(METHODS)}, but is {method!r}.")
    if rounds < 0 or (rounds and method == "hutton"):
        raise InputError("Growing takes zero or more rounds, and a method other than hutton.")
    seen = survey(specimens, portion(progress, 0, 0.1))
    names = [one.name for one in seen.subjects]
    if template is not None and template not in names:
        raise InputError(f"The template {template} is not one of the subjects.")
    progress = portion(progress, 0.1, 1)
    if specimens[0].surface is None:
        done = _of_landmarks(seen)
    elif earlier is not None and _still_serves(earlier, seen, template, method, rounds):
        done = _registered(earlier, specimens, seen, progress, pool)
    else:
        chosen = seen.most_typical() if template is None else names.index(template)
        done = _start(specimens, seen, chosen, method, rounds)
        for turn in range(rounds + 1):
            step = portion(progress, turn / (rounds + 1), (turn + 1) / (rounds + 1))
            done = _registered(_grown(done) if turn else done, specimens, seen, step, pool)
    faults = tuple(one.warnings[0] for one in seen.subjects if one.mislabelled)
    notes = tuple(text for one in seen.subjects for text in one.warnings if text not in faults)
    return replace(done, faults=faults, notes=notes)


def _still_serves(
    earlier: Correspondence, seen: Survey, template: str | None, method: str, rounds: int
) -> bool:
    before, now = ({one.name: one.fingerprint for one in cohort.subjects} for cohort in (earlier, seen))
    alike = (earlier.method, earlier.rounds, earlier.landmarks.names) == (
        method,
        rounds,
        seen.mean_landmarks.names,
    )
    return (
        alike
        and template in (None, earlier.template)
        and now.get(earlier.template) == before[earlier.template]
    )


def _surface_of(specimen: Specimen) -> Surface:
    if specimen.surface is None:
        raise InputError(f"{specimen.name} has no mesh, though other subjects have.")
    return specimen.surface


def _start(specimens: Specimens, seen: Survey, chosen: int, method: str, rounds: int) -> Correspondence:
    surface, marks = _surface_of(specimens[chosen]), seen.subjects[chosen].landmarks
    if method == "hutton":
        lacking = [one.name for one in seen.subjects if not spans_space(one.landmarks.points)]
        if lacking:
            raise InputError(
                "Hutton's method needs at least 4 sound landmarks, not in one plane, on every subject. "
                f"These have fewer: {', '.join(lacking)}."
            )
        warp = ThinPlateSpline(marks.points[marks.placed], _mean_beside(seen, marks)[marks.placed])
        surface = surface.moved_to(warp(surface.vertices))
        marks = Landmarks(marks.names, _mean_beside(seen, marks))
    while not marks.placed.all():  # the template borrows what it lacks from those who have it
        donor = int(np.argmax([(one.landmarks.placed & ~marks.placed).sum() for one in seen.subjects]))
        theirs = seen.subjects[donor].landmarks
        if not (theirs.placed & ~marks.placed).any():
            raise InputError(
                f"No subject has {marks.names[marks.placed.argmin()]} in a place that can be trusted."
            )
        mesh, points = _surface_of(specimens[donor]), marks.points.copy()
        given = Landmarks(theirs.only_placed().names, points[theirs.placed])
        with naming(seen.subjects[chosen].name):
            on_template = Registrar(mesh, theirs.only_placed().points)(surface, given.points)
        points[theirs.placed] = LandmarkTransfer(mesh, theirs.only_placed())(on_template, given).points
        marks = Landmarks(marks.names, points)
    return Correspondence(seen.subjects[chosen].name, method, rounds, surface, marks, None)


def _mean_beside(seen: Survey, marks: Landmarks) -> Array:
    mean = seen.mean_landmarks.points
    return procrustes(mean[marks.placed], marks.points[marks.placed])(mean)


def _registered(
    start: Correspondence, specimens: Specimens, seen: Survey, progress: Progress, pool: Workers | None
) -> Correspondence:
    """Every subject on the reference of `start`, whose own subjects are kept where they are unchanged."""
    known = {(one.name, one.fingerprint): one for one in start.subjects}
    topology = {one.name: one.topology for one in seen.subjects}[start.template]
    matcher = _Matcher(replace(start, subjects=()), topology)
    new = [
        (index, one) for index, one in enumerate(seen.subjects) if (one.name, one.fingerprint) not in known
    ]
    jobs = (partial(matcher, one, reader_of(specimens, index)) for index, one in new)
    is_long = sum(one.topology != topology for _, one in new) >= _WORTH_PROCESSES
    matched = pool.each(jobs) if pool and (is_long or pool.is_cluster) else (job() for job in jobs)
    for count, done in enumerate(matched, 1):
        known[done.name, done.fingerprint] = done
        progress(count / len(new), f"Matched {done.name}")
    subjects = tuple(known[one.name, one.fingerprint] for one in seen.subjects)
    return replace(start, subjects=subjects, reused=len(subjects) - len(new))


class _Matcher:
    """A job for any process. What it prepares from the template is kept there for the next subject."""

    _prepared: ClassVar[dict[str, Any]] = {}

    def __init__(self, start: Correspondence, topology: str) -> None:
        self._start, self._topology, self._key = start, topology, uuid4().hex

    def __call__(self, one: Glance, read: Callable[[], Specimen]) -> RegisteredSubject:
        start, surface, distortion = self._start, _surface_of(read()), 0.0
        if one.topology == self._topology:  # the template is exact, and so is any mesh with its triangles
            registration = Registration.exact(surface.vertices)
        else:
            try:
                registration = self._tool(_registrar)(surface, one.landmarks.points)
            except FaceReconstructionError:  # it is named and left out, and the others go on
                exact = Registration.exact(start.reference.vertices)
                registration = replace(exact, covered=~exact.covered)
            distortion = registration.distortion(start.reference.vertices)
        if surface.seen.any():  # what a fit only guessed is a gap, which the other subjects fill
            seen = surface.record_near(registration.vertices).seen
            registration = replace(registration, covered=registration.covered & seen)
        rest = Origin.ESTIMATED if one.landmarks.placed.any() else Origin.AUTOMATIC
        return RegisteredSubject(
            one.name,
            one.fingerprint,
            registration,
            self._tool(_carrier)(registration, one.landmarks, rest),
            distortion,
        )

    def _tool(self, make: Callable[[Correspondence], Any]) -> Any:
        key, tool = self._prepared.get(make.__name__, (None, None))
        if key != self._key:
            tool = make(self._start)
            self._prepared[make.__name__] = self._key, tool
        return tool


def _carrier(start: Correspondence) -> LandmarkTransfer:
    return LandmarkTransfer(start.reference, start.landmarks)


def _registrar(start: Correspondence) -> Callable[[Surface, Array], Registration]:
    if start.method == "hutton":
        return HuttonWarp(start.reference, start.landmarks.points)
    return Registrar(
        start.reference, start.landmarks.points, start.modes, distance_maps=start.method == "distance-map"
    )


def _grown(done: Correspondence) -> Correspondence:
    """The subjects' own model as the reference. It has few modes, or each would only find itself again."""
    subjects = [one for one, matches in zip(done.subjects, done.matching(), strict=True) if matches]
    shapes = generalised_procrustes(
        np.stack([one.registration.vertices for one in subjects]), done.reference.vertices
    )
    model = ShapeModel.from_shapes(shapes).truncate(min(_GROWN_MODES, len(shapes) // 4))
    marks = [
        procrustes(one.registration.vertices, shape)(one.landmarks.points)
        for one, shape in zip(subjects, shapes, strict=True)
    ]
    return replace(
        done,
        reference=done.reference.moved_to(model.mean.astype(float)),
        landmarks=Landmarks(done.landmarks.names, np.mean(marks, axis=0)),
        modes=model.basis,
        subjects=(),
    )


def _of_landmarks(seen: Survey) -> Correspondence:
    """A missing point is estimated by the spline from the mean to the points that the subject has."""
    mean, subjects = seen.mean_landmarks, []
    for one in seen.subjects:
        has, points = one.landmarks.placed, one.landmarks.points.copy()
        if not has.all():
            if not spans_space(points) or (one.mislabelled and has.mean() < _MOSTLY_SOUND):
                raise InputError(
                    one.warnings[0].removesuffix(" They were not used.") + " Too few are left to go on."
                )
            points[~has] = ThinPlateSpline(mean.points[has], points[has])(mean.points[~has])
        registration = replace(Registration.exact(points), covered=has)
        subjects.append(
            RegisteredSubject(one.name, one.fingerprint, registration, one.landmarks.completed_by(points))
        )
    reference = Surface(mean.points, np.zeros((0, 3), int))
    return Correspondence(subjects[0].name, "landmarks", 0, reference, mean, None, tuple(subjects))
