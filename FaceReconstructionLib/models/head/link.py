"""The link between skull and face (Paysan et al. 2009)."""

from dataclasses import dataclass, field

import numpy as np

from ...geometry.procrustes import Pose, procrustes
from ...geometry.vectors import Array, dot
from .anatomy import Part
from .effects import AttributeEffect
from .prior import HeadPrior


@dataclass(frozen=True, eq=False)
class Subspace:
    """A separate principal component model of the face or the skull, held as mixtures of the joint modes."""

    vertices: Array  # (v,)
    weights: Array  # (v,) how much each vertex counts
    mixing: Array  # (joint modes, own modes)
    sds: Array  # (own modes,) in weighted mm

    def coefficients(self, prior: HeadPrior, shapes: Array) -> Array:
        """Standard normal scores (s, own modes) of whole heads (s, n, 3) in the model's frame."""
        changes = weighted(
            prior, self.vertices, self.weights, shapes[:, self.vertices] - prior.shape.mean[self.vertices]
        )
        # Weighing is symmetric, so the changes can be weighed again in place of every mode.
        again = weighted(prior, self.vertices, self.weights, changes.reshape(len(shapes), -1, 3))
        basis = prior.shape.basis
        whole = np.zeros(shapes.shape, basis.dtype)  # so that the basis is read where it lies, and not copied
        whole[:, self.vertices] = again.reshape(len(shapes), -1, 3)
        return whole.reshape(len(shapes), -1) @ basis.reshape(whole[0].size, -1) @ self.mixing / self.sds**2


def weighted(prior: HeadPrior, vertices: Array, weights: Array, changes: Array) -> Array:
    """Displacements (s, v, 3) as rows. A slide along the surface, which scans barely see, counts half."""
    normals = prior.mean_cloud.normals[vertices]
    changes = (changes + dot(changes, normals)[..., None] * normals) / 2
    return (changes * weights[:, None]).reshape(len(changes), -1)


@dataclass(frozen=True, eq=False)
class LinearMap:
    matrix: Array  # (outputs, inputs)
    offset: Array

    def __call__(self, inputs: Array) -> Array:
        return inputs @ self.matrix.T + self.offset


@dataclass(frozen=True, eq=False)
class Link:
    """All maps are between the two subspaces' coefficients."""

    face: Subspace
    skull: Subspace
    face_to_skull: LinearMap  # Paysan's ridge map M
    skull_to_face: LinearMap  # the same with the sides swapped
    regularisation: float = field(metadata={"stored_as": "restraint"})  # of the face, in Paysan's energy
    canonical: LinearMap  # skull to face, through their canonical correlations
    blend: LinearMap  # skull to face, as the default predictor has it
    residual: Array  # (face modes,) * 2: times standard normal values, what `blend` misses of a new face
    pair_mean: Array  # of the face's and then the skull's coefficients, for training on top of this model
    pair_spread: Array  # likewise a root of their covariance
    toothless: Array | None = None  # (face modes,) added to what `blend` gives for jaws with no teeth
    effects: tuple[AttributeEffect, ...] = ()


def to_model_frame(prior: HeadPrior, vertices: Array) -> Pose:
    """Heads are posed by the cranium alone, so a face's coefficients include where it sits on its skull."""
    return procrustes(vertices, prior.shape.mean, (prior.anatomy.parts == Part.CRANIUM).astype(np.float64))
