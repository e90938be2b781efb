"""Rigid poses, and least-squares alignment of corresponding points."""

from dataclasses import dataclass

import numpy as np

from .vectors import Array


@dataclass(frozen=True, eq=False)
class Pose:
    """A rotation followed by a translation. It never scales: size carries sex and height."""

    rotation: Array
    translation: Array

    @classmethod
    def identity(cls) -> "Pose":
        return cls(np.eye(3), np.zeros(3))

    def __call__(self, points: Array) -> Array:
        return points @ self.rotation.T + self.translation

    def turn(self, directions: Array) -> Array:
        return directions @ self.rotation.T

    def inverse(self) -> "Pose":
        return Pose(self.rotation.T, -self.rotation.T @ self.translation)

    def after(self, first: "Pose") -> "Pose":
        return Pose(self.rotation @ first.rotation, self(first.translation))


def procrustes(source: Array, target: Array, weights: Array | None = None) -> Pose:
    """The pose that brings `source` (n, 3) nearest to `target`, never by reflection (Kabsch 1976)."""
    weights = np.ones(len(source)) if weights is None else weights
    source_centre, target_centre = (weights @ points / weights.sum() for points in (source, target))
    left, _, right = np.linalg.svd(((target - target_centre).T * weights) @ (source - source_centre))
    rotation = (left * [1, 1, np.linalg.det(left @ right)]) @ right
    return Pose(rotation, target_centre - rotation @ source_centre)


def align_all(shapes: Array, reference: Array, weights: Array | None = None) -> Array:
    """Generalized Procrustes without scaling: shapes (s, n, 3) on their mean, posed like `reference`."""
    mean = reference
    for _ in range(2):
        shapes = np.stack([procrustes(shape, mean, weights)(shape).astype(shape.dtype) for shape in shapes])
        mean = shapes.mean(axis=0)
    return shapes
