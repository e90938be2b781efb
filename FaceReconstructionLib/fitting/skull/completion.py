"""A user's skull, with whatever else they say of it, fitted and judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.cloud import Cloud, search_tree
from ...geometry.landmarks import Landmarks
from ...geometry.procrustes import Pose, procrustes
from ...geometry.record import Record
from ...geometry.surface import Surface, joined
from ...geometry.vectors import Array, length
from ...geometry.volume import Volume
from ...imaging.bone_points import surface_points
from ...models.head.prior import HeadPrior
from ...progress import Progress, portion, silent
from ...registration.matching import PointSource
from ...verdict import Quality, Verdict
from ..placement import HeadFit
from ..quality.skull_verdict import judge_skull
from .bone_source import bone_in_volume, checked_mesh
from .fit import SkullEvidence, fit_skull, inferred_bone, skull_evidence
from .jaw import seat_mandible

_FURTHEST_MM = 25.0


@dataclass(frozen=True, eq=False)
class FittedSkull:
    fit: HeadFit
    bone: Surface  # as given, with a separate mandible in its place
    record: Record  # for each vertex of the skull
    evidence: SkullEvidence
    verdict: Verdict

    @property
    def inferred(self) -> Array:
        return self.record.inferred


def complete_skull(
    prior: HeadPrior,
    given: Surface | Volume,
    mandible: Surface | None = None,
    exclude: Volume | None = None,
    landmarks: Landmarks | None = None,
    progress: Progress = silent,
    labels: Sequence[int] = (),
    names: Mapping[int, str] | None = None,
) -> FittedSkull:
    """`labels`, or else their `names`, say which values of a label map are bone."""
    if given.defaced or (mandible and mandible.defaced):
        raise InputError(
            "This skull is from a scan whose face was removed to protect the person, so no face is predicted."
        )
    if isinstance(given, Surface) and labels:
        raise InputError("Labels were given, but this is a mesh and not a label map.")
    bone, notes = (given, []) if isinstance(given, Surface) else bone_in_volume(prior, given, labels, names)
    points = surface_points(checked_mesh(bone))
    if exclude is not None:
        points = points[exclude.holding(exclude.voxels != 0).sample(points.points, 0) < 0.5]
    pins, start = _guidance(prior, landmarks, points) if landmarks else ([], None)
    fit = fit_skull(prior, points, portion(progress, 0, 0.5 if mandible else 1), pins, start)
    if mandible is not None:
        if skull_evidence(prior, points, fit).jaw_support > 0.6:
            raise InputError("A separate mandible was given, but the skull already has one.")
        own = surface_points(checked_mesh(mandible, "mandible"))
        seat = seat_mandible(prior, fit, own)
        bone = joined(bone, mandible.moved_to(seat(mandible.vertices)))
        points = Cloud(
            np.vstack([points.points, seat(own.points)]), np.vstack([points.normals, seat.turn(own.normals)])
        )
        fit = fit_skull(prior, points, portion(progress, 0.5, 1), pins, fit.pose)
    evidence = skull_evidence(prior, points, fit)
    verdict = judge_skull(evidence)
    if verdict.quality == Quality.FAILED:
        raise InputError(verdict.warnings[0])
    record = Record.of(inferred_bone(prior, points, fit))
    return FittedSkull(fit, bone, record, evidence, verdict.noting(notes))


def _guidance(prior: HeadPrior, given: Landmarks, bone: Cloud) -> tuple[list[PointSource], Pose | None]:
    """Pins, and the pose if the points are spread enough to give it. They may be where bone is missing."""
    given, marks = given.only_placed(), prior.anatomy.landmarks(prior.shape.mean)
    known = [name.removeprefix("skull_") for name in marks.names if name.startswith("skull_")]
    names = [
        "_".join(name.casefold().replace(",", " ").split()).removeprefix("skull_") for name in given.names
    ]
    for typed, name in zip(given.names, names, strict=True):
        if name not in known or names.count(name) > 1:
            raise InputError(f"The point {typed} is repeated, or is none of: {', '.join(known)}.")
    if not names:
        return [], None
    own = np.array([marks[f"skull_{name}"] for name in names], float)
    if len(bone) and np.median(search_tree(bone.points).query(given.points)[0]) > _FURTHEST_MM:
        raise InputError("The landmarks do not lie on the skull. Are they in another frame (RAS or LPS)?")
    skull = prior.anatomy.skull
    pinned = skull.start + search_tree(prior.shape.mean[skull]).query(own)[1]
    pins = [PointSource(pinned, given.points, 0.3)]
    if len(own) < 3 or np.linalg.svd(own - own.mean(axis=0))[1][1] < 15:
        return pins, None
    pose = procrustes(own, given.points)
    misses = length(pose(own) - given.points)
    if misses.max() > _FURTHEST_MM:
        raise InputError(
            f"The point {given.names[misses.argmax()]} is {misses.max():.0f} mm from where the "
            "others put it. "
            "Are left and right swapped?"
        )
    return pins, pose
