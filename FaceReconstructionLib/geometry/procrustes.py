"""Rigid poses, and least-squares alignment of corresponding points."""

from dataclasses import dataclass

import numpy as np

from .vectors import Array, dot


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

    @property
    def matrix(self) -> Array:
        """(4, 4)."""
        return np.vstack([np.column_stack([self.rotation, self.translation]), [0, 0, 0, 1]])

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


@dataclass(frozen=True, eq=False)
class Similarity:
    """A scaling followed by a pose."""

    scale: float
    pose: Pose

    def __call__(self, points: Array) -> Array:
        return self.pose(self.scale * points)

    def inverse(self) -> "Similarity":
        back = self.pose.inverse()
        return Similarity(1 / self.scale, Pose(back.rotation, back.translation / self.scale))

    def after(self, first: "Similarity") -> "Similarity":
        rotation = self.pose.rotation @ first.pose.rotation
        return Similarity(self.scale * first.scale, Pose(rotation, self(first.pose.translation)))


def similarity(source: Array, target: Array, weights: Array | None = None) -> Similarity:
    """As `procrustes`, after making the two equally large (Horn 1987)."""
    weights = np.ones(len(source)) if weights is None else weights
    offsets = (points - weights @ points / weights.sum() for points in (source, target))
    before, after = (weights @ dot(offset, offset) for offset in offsets)
    scale = float(np.sqrt(after / before))
    return Similarity(scale, procrustes(scale * source, target, weights))


def generalised_procrustes(shapes: Array, reference: Array, weights: Array | None = None) -> Array:
    """Generalized Procrustes without scaling: shapes (s, n, 3) on their mean, posed like `reference`."""
    mean = reference
    for _ in range(2):
        shapes = np.stack([procrustes(shape, mean, weights)(shape).astype(shape.dtype) for shape in shapes])
        mean = shapes.mean(axis=0)
    return shapes
