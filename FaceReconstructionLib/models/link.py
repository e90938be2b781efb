"""The link between skull and face (Paysan et al. 2009)."""

from dataclasses import dataclass

import numpy as np

from ..geometry.procrustes import Pose, procrustes
from ..geometry.vectors import Array, dot
from .anatomy import Part
from .head_prior import HeadPrior


@dataclass(frozen=True, eq=False)
class Subspace:
    """A separate principal component model of the face or the skull, held as mixtures of the joint modes."""

    vertices: Array  # (v,)
    weights: Array  # (v,) how much each vertex counts
    mixing: Array  # (joint modes, own modes), orthonormal columns
    sds: Array  # (own modes,) in weighted mm

    def coefficients(self, prior: HeadPrior, shapes: Array) -> Array:
        """Standard normal scores (s, own modes) of whole heads (s, n, 3) in the model's frame."""
        modes = weighted(
            prior, self.vertices, self.weights, np.moveaxis(prior.shape.basis[self.vertices], 2, 0)
        )
        changes = weighted(
            prior, self.vertices, self.weights, shapes[:, self.vertices] - prior.shape.mean[self.vertices]
        )
        return changes @ modes.T @ self.mixing / self.sds**2


def weighted(prior: HeadPrior, vertices: Array, weights: Array, changes: Array) -> Array:
    """Displacements (s, v, 3) as rows. A slide along the surface, which scans barely see, counts half."""
    normals = prior.mean_cloud.normals[vertices]
    changes = (changes + dot(changes, normals)[..., None] * normals) / 2
    return (changes * weights[:, None]).reshape(len(changes), -1)


@dataclass(frozen=True, eq=False)
class Link:
    face: Subspace
    skull: Subspace
    face_to_skull: Array  # the ridge map M
    skull_offset: Array  # the skull's coefficients under the mean face
    whitener: Array  # scales what M leaves unexplained to unit variance


def to_model_frame(prior: HeadPrior, vertices: Array) -> Pose:
    """Heads are posed by the cranium alone, so a face's coefficients include where it sits on its skull."""
    return procrustes(vertices, prior.shape.mean, (prior.anatomy.parts == Part.CRANIUM).astype(np.float64))
