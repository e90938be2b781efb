"""The one fitting loop: find matches, discount the outliers, take the posterior, and look closer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.cloud import Cloud
from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..models.shape_model import Matches, ShapeModel, rigid_modes
from .freeform import FreeForm
from .matching import MatchSource

# So wide a prior leaves the pose free, yet keeps it still along directions that no match sees.
_POSE_SD = np.array([0.3, 0.3, 0.3, 30, 30, 30])


@dataclass(frozen=True)
class Stage:
    reach: float  # mm within which matches are sought
    doubt: float  # multiplies each match's SD, as neighbouring matches err together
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


def fit_model(
    model: ShapeModel,
    triangles: Array,
    fit: Fit,
    sources: Sequence[MatchSource],
    stages: Sequence[Stage],
    free_form: FreeForm | None = None,
) -> Fit:
    """Improve pose and coefficients or, given `free_form`, displace the shape that they gave."""
    watched = np.concatenate([source.vertices for source in sources])
    seen = model.marginal(watched) if free_form is None else model
    start, controls = fit.shape, None
    for stage in stages:
        normals = Surface(fit.shape, triangles).normals[watched]
        pose, coefficients, shape = fit.pose, fit.coefficients, fit.shape
        points = shape[watched]
        for _ in range(stage.iterations):
            matches = _robust_matches(sources, Cloud(points, normals), pose, stage)
            if free_form is None:
                pose, coefficients = _posterior_step(seen, points, pose, matches)
                points = seen.instance(coefficients)
            else:
                matches = replace(matches, vertices=watched[matches.vertices])
                controls = free_form.solve(matches, start, controls)
                shape = start + free_form.displacements(controls)
                points = shape[watched]
        fit = Fit(pose, coefficients, model.instance(coefficients) if free_form is None else shape)
    return fit


def _robust_matches(sources: Sequence[MatchSource], probes: Cloud, pose: Pose, stage: Stage) -> Matches:
    """Every source's matches in the model's frame, with the far ones widened by a Cauchy loss."""
    placed = Cloud(pose(probes.points), pose.turn(probes.normals))
    found, first = [], 0
    for source in sources:
        own = np.arange(first, first + len(source.vertices))
        matches = source(placed[own], stage.reach)
        found.append((own[matches.vertices], matches.targets, matches.directions, matches.variances))
        first += len(own)
    vertices, targets, directions, variances = map(np.concatenate, zip(*found, strict=True))
    back = pose.inverse()
    matches = Matches(vertices, back(targets), back.turn(directions), variances)
    widening = 1 + np.square(matches.gaps(probes.points) / (stage.reach / 3))
    return replace(matches, variances=variances * widening * stage.doubt**2)


def _posterior_step(model: ShapeModel, points: Array, pose: Pose, matches: Matches) -> tuple[Pose, Array]:
    """Pose and shape are solved together, with small rigid motions as six more modes."""
    centre = points.mean(axis=0)
    solution = model.with_modes(rigid_modes(points, centre) * _POSE_SD).infer(matches)[0]
    turn, shift = np.split(solution[-6:] * _POSE_SD, 2)
    rotation = Rotation.from_rotvec(turn).as_matrix()
    return pose.after(Pose(rotation, centre + shift - rotation @ centre)), solution[:-6]
