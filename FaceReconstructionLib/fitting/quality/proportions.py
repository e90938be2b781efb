"""Measures of a fitted head as a whole: its size, its proportions and its bite."""

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.vectors import Array, at_most, length, radius_of
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior
from ...models.shape_model import Matches, rigid_modes
from ...registration.loop import POSE_SD, Fit

_FEWEST_PROBES, _MOST_PROBES = 50, 1500
_INDEPENDENT_POINTS = 600
_STRETCH_SD = 0.3  # so wide that the head alone decides
# The five ways to change proportions and angles without changing the volume.
_STRETCHES = np.array(
    [
        np.diag([1, -1, 0]) / 2**0.5,
        np.diag([1, 1, -2]) / 6**0.5,
        *((np.outer(a, b) + np.outer(b, a)) / 2**0.5 for a, b in np.eye(3)[[[0, 1], [0, 2], [1, 2]]]),
    ]
)
_SKIN_SPANS = (
    ("skin_nasion", "skin_labrale_superius"),
    ("skin_tragion_left", "skin_tragion_right"),
    ("skin_tragion_left", "skin_subnasale"),
    ("skin_tragion_right", "skin_subnasale"),
)
_BONE_SPANS = (
    ("skull_nasion", "skull_subspinale"),
    ("skull_zygion_left", "skull_zygion_right"),
    ("skull_porion_left", "skull_subspinale"),
    ("skull_porion_right", "skull_subspinale"),
    ("skull_porion_left", "skull_gonion_left"),
    ("skull_porion_right", "skull_gonion_right"),
)
_LID_RADIUS_MM, _LID_DEPTH_MM = 7.0, 13.0  # the middle of an orbit's opening, clear of its rim and its walls
_FACING_FORWARD = 0.5
_MOSTLY = 0.5  # of a mandible; without one, the upper teeth lend it up to a quarter


def relative_size(prior: HeadPrior, fit: Fit) -> float:
    """Of the cranium, against the model's mean."""
    cranium = prior.anatomy.parts == Part.CRANIUM
    return radius_of(fit.shape[cranium]) / radius_of(prior.shape.mean[cranium])


def face_size(prior: HeadPrior, fit: Fit, has_skin: bool) -> float:
    """Likewise of the middle of the face, which grows long after the cranium has stopped."""
    own, usual = prior.anatomy.landmarks(fit.shape), prior.anatomy.landmarks(prior.shape.mean)
    spans = _SKIN_SPANS if has_skin else _BONE_SPANS
    return float(
        np.exp(np.mean([np.log(length(own[a] - own[b]) / length(usual[a] - usual[b])) for a, b in spans]))
    )


def stretch(prior: HeadPrior, shape: Cloud, probes: Array) -> float | None:
    """By what share the head is longer one way than another, beyond what people's own shapes explain.

    People differ in breadth or height, but a wrong voxel size changes their orbits and teeth alike too.
    """
    if len(probes) < _FEWEST_PROBES:
        return None
    probes = probes[at_most(_MOST_PROBES, len(probes))]
    model, seen = prior.shape.marginal(probes), shape[probes]
    centre = model.mean.mean(axis=0)
    stretches = _STRETCH_SD * np.einsum("kij,nj->nik", _STRETCHES, model.mean - centre)
    variances = np.full(len(probes), len(probes) / _INDEPENDENT_POINTS)
    found = model.infer(
        Matches(np.arange(len(probes)), seen.points, seen.normals, variances),
        np.concatenate([rigid_modes(model.mean, centre) * POSE_SD, stretches], axis=2),
    )[0]
    return float(np.ptp(np.linalg.eigvalsh(_STRETCH_SD * np.tensordot(found[-5:], _STRETCHES, 1))))


def dentition(prior: HeadPrior, shape: Array, seen: Array) -> dict[str, float]:
    """Where there are no teeth the fit leaves them unseen, or shrinks them onto the ridge of the jaw."""
    lower, upper = prior.regions.opposing_teeth
    front = prior.regions.incisors[lower]
    lower, upper, marks = lower[front], upper[front], prior.anatomy.landmarks(shape)
    has_mandible = seen[prior.anatomy.parts == Part.MANDIBLE].mean() > _MOSTLY
    teeth = prior.regions.front_teeth & (has_mandible | (prior.anatomy.parts == Part.CRANIUM))
    values = {
        "teeth_seen": seen[teeth].mean(),
        "upper_teeth_mm": marks["skull_subspinale"][2] - np.median(shape[upper, 2]),
    }
    if has_mandible:
        values["lower_teeth_mm"] = length(shape[lower].mean(axis=0) - marks["skull_menton"])
        values["bite_mm"] = np.median(shape[upper, 2] - shape[lower, 2])
        values |= _jaw_joints(prior, shape)
    return values


def _jaw_joints(prior: HeadPrior, shape: Array) -> dict[str, float]:
    """The condyles glide forward as a mouth opens, but they go neither sideways nor back."""
    moved = shape - prior.shape.mean
    side, forward, _ = moved[prior.regions.condyles].mean(axis=0) - moved[prior.regions.jaw_sockets].mean(
        axis=0
    )
    return {"joint_sideways_mm": abs(side), "joint_back_mm": -forward}


def eyelids(prior: HeadPrior, bone: Cloud, fit: Fit) -> int:
    """How many points close the more open orbit in front, as in skin and never in bone."""
    marks, points = prior.anatomy.landmarks(fit.shape), fit.pose.inverse()(bone.points)
    points = points[bone.normals @ fit.pose.rotation[:, 1] > _FACING_FORWARD]
    counts = []
    for side in ("left", "right"):
        across, forward, up = (
            points - (marks[f"skull_orbitale_{side}"] + marks[f"skull_supraorbitale_{side}"]) / 2
        ).T
        counts.append(np.sum((np.hypot(across, up) < _LID_RADIUS_MM) & (np.abs(forward) < _LID_DEPTH_MM)))
    return int(min(counts))
