"""How a head can differ from all the adults with closed mouths that a model was learnt from."""

from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.vectors import Array
from ..shape_model import ShapeModel
from .anatomy import Part
from .prior import HeadPrior, once_per_prior
from .regions import JAW_HINGE

_FACE_ROOT = np.array([0.0, 35.0, 40.0])  # at the sella, from which a face grows down and forward
_LEARNT_MODES = 24
_SDS = np.array([0.12, 0.12, 0.2])
_USUAL = np.array([0.07, 0.12, 0.14])  # so much is left to the model's own modes


@dataclass(frozen=True)
class Growth:
    size: float = 0.0  # of the whole head, as a share more than the mean
    face: float = 0.0  # of the face, beyond that
    opening: float = 0.0  # of the jaw, in radians

    @classmethod
    def of(cls, coefficients: Array) -> "Growth":
        """From the coefficients of `loosened`. All is zero for a usual adult."""
        size, face, opening = (coefficients[-3:] * _SDS).tolist()
        is_small = size < -_USUAL[0] or size + face < -_USUAL[1]
        return cls(size * is_small, face * is_small, opening * (opening > _USUAL[2]))


def follows_jaw(points: Array, parts: Array) -> Array:
    """How far each vertex of a head in the model's frame moves with the mandible, from 0 to 1."""
    _, forward, up = points.T
    on_chin = (
        np.clip((-28 - up) / 14, 0, 1) * np.clip((forward - 20) / 60, 0, 1) * np.clip((up + 105) / 25, 0, 1)
    )
    return np.where(parts == Part.SKIN, on_chin, parts == Part.MANDIBLE)


def first_modes(prior: HeadPrior, count: int) -> ShapeModel:
    """As `truncate` gives them, but without a copy."""
    return ShapeModel(prior.shape.mean, prior.shape.basis[..., :count])


@once_per_prior
def loosened(prior: HeadPrior) -> ShapeModel:
    """The first few modes, and then one for each kind of growth."""
    mean = prior.shape.mean
    opening = np.cross([-1, 0, 0], mean - JAW_HINGE) * follows_jaw(mean, prior.anatomy.parts)[:, None]
    modes = np.stack([mean - mean.mean(axis=0), _face_growth(mean), opening], axis=2)
    return first_modes(prior, _LEARNT_MODES).with_modes(modes * _SDS)


def with_open_jaw(vertices: Array, parts: Array, radians: float) -> Array:
    turns = Rotation.from_rotvec(follows_jaw(vertices, parts)[:, None] * [-radians, 0, 0])
    return JAW_HINGE + turns.apply(vertices - JAW_HINGE)


def grown(prior: HeadPrior, growth: Growth) -> HeadPrior:
    """The prior about another mean, with the same coefficients."""
    if not any(astuple(growth)):
        return prior
    mean, centre = prior.shape.mean, prior.shape.mean.mean(axis=0)
    moved = with_open_jaw(mean, prior.anatomy.parts, growth.opening) + growth.face * _face_growth(mean)
    moved = centre + (1 + growth.size) * (moved - centre)
    return replace(prior, shape=ShapeModel(moved.astype(np.float32), prior.shape.basis))


def _face_growth(mean: Array) -> Array:
    """The braincase is nearly grown at three years, when the face and neck below it are not."""
    below = np.clip((45 - mean[:, 2] - 0.3 * np.maximum(60 - mean[:, 1], 0)) / 45, 0, 1)
    return below[:, None] * (mean - _FACE_ROOT) * [0.8, 0.6, 1]
