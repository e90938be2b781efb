"""A user's skull, with whatever else they say of it, fitted and judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ...geometry.cloud import Cloud, search_tree
from ...geometry.landmarks import Landmarks, Origin
from ...geometry.procrustes import Pose, procrustes
from ...geometry.record import Record
from ...geometry.surface import Surface, joined
from ...geometry.vectors import Array, length
from ...geometry.volume import Volume
from ...imaging.bone_points import surface_points
from ...imaging.scan import Modality, Scan, modality_of
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior
from ...progress import Progress, portion, silent
from ...registration.matching import PointSource
from ...verdict import Quality, Verdict
from ..placement import HeadFit, placed_cloud
from ..quality.evidence import SkullEvidence, bone_support, skull_evidence
from ..quality.verdicts import judge_skull
from ..scan.defacing import Cut
from .bone_source import bone_in_volume, checked_mesh
from .fit import find_skull, fit_skull, inferred_bone
from .jaw import seat_mandible

_FURTHEST_MM = 25.0
_HAS_JAW = 0.6  # of the mandible with bone at it; upper teeth and joints alone give less
_DEFACED = "This skull is from a scan whose face was removed to protect the person, so no face is predicted."
_ALL_GUESSED = (
    "None of this skull is known to have been seen: it was predicted, or its file has lost the record of "
    "what was. The face is only the model's guess."
)

_OFF_A_LINE_MM = 15.0  # points nearer to one line leave the turn about it open


@dataclass(frozen=True, eq=False)
class SkullFit:
    fit: HeadFit
    bone: Surface  # what was seen of the given bone, with a separate mandible in its place
    record: Record  # for each vertex of the skull
    evidence: SkullEvidence
    verdict: Verdict


def complete_skull(
    prior: HeadPrior,
    given: Surface | Volume,
    mandible: Surface | None = None,
    exclude: Volume | None = None,
    landmarks: Landmarks | None = None,
    progress: Progress = silent,
    labels: Sequence[int] = (),
) -> SkullFit:
    """As `fit_bone`, but what must get no face is refused. `labels` are a label map's bone."""
    if given.defaced or (mandible and mandible.defaced):
        raise InputError(_DEFACED)
    if isinstance(given, Surface) and labels:
        raise InputError("Labels were given, but this is a mesh and not a label map.")
    bone, notes = (given, []) if isinstance(given, Surface) else bone_in_volume(prior, given, labels)
    fitted = fit_bone(prior, bone, mandible, exclude, landmarks, progress)
    if isinstance(given, Volume) and not labels and _is_defaced_ct(prior, given, fitted.fit):
        raise InputError(_DEFACED)
    if fitted.verdict.quality == Quality.FAILED:
        raise InputError(fitted.verdict.warnings[0] + _why_so_little(bone))
    return replace(fitted, verdict=fitted.verdict.noting(notes))


def fit_bone(
    prior: HeadPrior,
    bone: Surface,
    mandible: Surface | None = None,
    exclude: Volume | None = None,
    landmarks: Landmarks | None = None,
    progress: Progress = silent,
) -> SkullFit:
    """Bone that an earlier fit inferred is no data. It helps to find the skull, and is inferred afresh."""
    everything = surface_points(checked_mesh(bone))
    if exclude is not None:
        everything = everything[exclude.holding(exclude.voxels != 0).sample(everything.points, 0) < 0.5]
    points = _data_among(everything, bone)
    pins, start = _guidance(prior, landmarks, everything) if landmarks else ([], None)
    if start is None and len(points) < len(everything):
        start = find_skull(prior, everything).pose
    if mandible is not None:
        fit = fit_skull(prior, points, portion(progress, 0, 0.5), pins, start)
        jaw = prior.anatomy.parts == Part.MANDIBLE
        if bone_support(prior, placed_cloud(prior, fit), points, jaw) > _HAS_JAW:
            raise InputError("A separate mandible was given, but the skull already has one.")
        own = surface_points(checked_mesh(mandible, "mandible"))
        seat, own = seat_mandible(prior, fit, own), _data_among(own, mandible)
        # The jaw that an earlier fit guessed gives way to the real one.
        bone = joined(bone.as_data().compacted(), mandible.moved_to(seat(mandible.vertices)))
        points = Cloud(
            np.vstack([points.points, seat(own.points)]), np.vstack([points.normals, seat.turn(own.normals)])
        )
        start, progress = fit.pose, portion(progress, 0.5, 1)
    fit, inferred, evidence = fit_bone_points(prior, points, progress, pins, start)
    verdict = judge_skull(prior, evidence)
    if not bone.seen.any():
        verdict = Verdict(Quality.CHECK, (_ALL_GUESSED,)).merged(verdict)
    guessed = bone.record_near(fit.vertices[prior.anatomy.skull]).inferred
    record = Record.of(inferred | guessed)
    return SkullFit(fit, bone.only_seen(), record, evidence, verdict)


def fit_bone_points(
    prior: HeadPrior,
    points: Cloud,
    progress: Progress = silent,
    pins: Sequence[PointSource] = (),
    start: Pose | None = None,
) -> tuple[HeadFit, Array, SkullEvidence]:
    """The fit, which vertices of its skull are the model's guess, and how well the bone bears it out."""
    fit = fit_skull(prior, points, progress, pins, start)
    inferred = inferred_bone(prior, points, fit)
    return fit, inferred, skull_evidence(prior, points, fit, inferred)


def _is_defaced_ct(prior: HeadPrior, volume: Volume, fit: HeadFit) -> bool:
    """As `fit` would find, which also goes by the vault."""
    return modality_of(volume) is Modality.CT and Cut.find(prior, volume, Scan.of(volume), fit) is not None


def _data_among(points: Cloud, bone: Surface) -> Cloud:
    """Those where the bone was seen. If it was nowhere, there is only the guess to go by."""
    return points[bone.record_near(points.points).seen] if bone.seen.any() else points


def _why_so_little(bone: Surface) -> str:
    if bone.seen.all():
        return ""
    return f" Only {bone.seen.mean():.0%} of it was seen in its scan, and the rest is an earlier fit's guess."


def _guidance(prior: HeadPrior, given: Landmarks, bone: Cloud) -> tuple[list[PointSource], Pose | None]:
    """Pins, and the pose if the points are spread enough to give it. They may be where bone is missing."""
    given, marks = given.without(Origin.ESTIMATED).only_placed(), prior.anatomy.landmarks(prior.shape.mean)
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
    if len(own) < 3 or np.linalg.svd(own - own.mean(axis=0))[1][1] < _OFF_A_LINE_MM:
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
