"""The one fitting loop: find matches, discount the outliers, take the posterior, and look closer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.cloud import Cloud
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..models.shape_model import Matches, ShapeModel, rigid_modes
from ..threads import together
from .matching import MatchSource, PointSource

# So wide a prior leaves the pose free, yet keeps it still along directions that no match sees.
POSE_SD = np.array([0.3, 0.3, 0.3, 30, 30, 30])


@dataclass(frozen=True)
class Stage:
    reach: float  # mm within which matches are sought
    sd_scale: float  # multiplies each match's SD, as neighbouring matches err together
    iterations: int = 1


@dataclass(frozen=True, eq=False)
class Fit:
    """A shape in the model's frame, and the pose that puts it on the data."""

    pose: Pose
    coefficients: Array
    shape: Array  # the model's instance plus any free-form displacement

    @classmethod
    def at(cls, model: ShapeModel, pose: Pose) -> "Fit":
        return cls(pose, np.zeros(model.mode_count), model.mean)

    @property
    def vertices(self) -> Array:
        return self.pose(self.shape)


Deformer = Callable[[Matches, Array], Array]
"""From matches and the shape so far, a better shape."""


def fit_model(
    model: ShapeModel,
    triangles: Array,
    fit: Fit,
    sources: Sequence[MatchSource],
    stages: Sequence[Stage],
    limit: float = np.inf,
) -> Fit:
    """Improve pose and coefficients, keeping each within `limit` SD."""
    watched = np.concatenate([source.vertices for source in sources])
    seen, around = model.marginal(watched), _triangles_at(watched, triangles, len(fit.shape))
    for stage in stages:
        normals = Surface(fit.shape, around).normals[watched]
        pose, coefficients, points = fit.pose, fit.coefficients, fit.shape[watched]
        for _ in range(stage.iterations):
            matches = _robust_matches(sources, Cloud(points, normals), pose, stage)
            pose, coefficients = _posterior_step(seen, points, pose, matches)
            coefficients = np.clip(coefficients, -limit, limit)
            points = seen.instance(coefficients)
        fit = Fit(pose, coefficients, model.instance(coefficients))
    return fit


def deform(
    deformer: Deformer, triangles: Array, fit: Fit, sources: Sequence[MatchSource], stages: Sequence[Stage]
) -> Fit:
    """Move the shape freely, and leave pose and coefficients as they are."""
    watched, shape = np.concatenate([source.vertices for source in sources]), fit.shape
    for stage in stages:
        normals = Surface(shape, triangles).normals[watched]
        for _ in range(stage.iterations):
            matches = _robust_matches(sources, Cloud(shape[watched], normals), fit.pose, stage)
            shape = deformer(replace(matches, vertices=watched[matches.vertices]), shape)
    return replace(fit, shape=shape)


def _triangles_at(vertices: Array, triangles: Array, count: int) -> Array:
    """Those that these vertices' normals depend on."""
    first, second, third = np.bincount(vertices, minlength=count).astype(bool).take(triangles.T)
    return triangles.compress(first | second | third, axis=0)


def _robust_matches(sources: Sequence[MatchSource], probes: Cloud, pose: Pose, stage: Stage) -> Matches:
    """Every source's matches in the model's frame, with the far ones widened by a Cauchy loss."""
    placed, back = Cloud(pose(probes.points), pose.turn(probes.normals)), pose.inverse()

    def of_source(source: MatchSource, first: int) -> Matches:
        seen = source(placed[first : first + len(source.vertices)], stage.reach)
        matches = Matches(
            first + seen.vertices, back(seen.targets), back.turn(seen.directions), seen.variances
        )
        if isinstance(source, PointSource):
            return matches
        widening = 1 + np.square(matches.gaps(probes.points) / (stage.reach / 3))
        return replace(matches, variances=seen.variances * widening * stage.sd_scale**2)

    firsts = np.cumsum([0, *(len(source.vertices) for source in sources)])
    return Matches.joined(
        together(*(partial(of_source, *each) for each in zip(sources, firsts, strict=False)))
    )


def _posterior_step(model: ShapeModel, points: Array, pose: Pose, matches: Matches) -> tuple[Pose, Array]:
    """Pose and shape are solved together, with small rigid motions as six more modes."""
    centre = points.mean(axis=0)
    solution = model.infer(matches, rigid_modes(points, centre) * POSE_SD)[0]
    turn, shift = np.split(solution[-6:] * POSE_SD, 2)
    rotation = Rotation.from_rotvec(turn).as_matrix()
    return pose.after(Pose(rotation, centre + shift - rotation @ centre)), solution[:-6]
