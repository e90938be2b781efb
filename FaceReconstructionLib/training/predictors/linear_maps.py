"""Linear maps between two sets of coefficients, each with its restraint chosen on people left out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array
from ...models.head.link import LinearMap
from ...morphometrics.statistics.folds import folds

_RIDGES = np.geomspace(1e-3, 30, 10)
_INNER_FOLDS = 8


@dataclass(frozen=True, eq=False)
class Examples:
    inputs: Array  # (s, i)
    outputs: Array  # (s, o)
    weights: Array
    people: Array  # rows of one person, such as mirror images, are left out together

    def __getitem__(self, chosen: Array) -> "Examples":
        return Examples(self.inputs[chosen], self.outputs[chosen], self.weights[chosen], self.people[chosen])

    def swapped(self) -> "Examples":
        return Examples(self.outputs, self.inputs, self.weights, self.people)

    def centred(self) -> tuple[Array, Array]:
        """Both sides, scaled so that their products are weighted covariances."""
        share = self.weights / self.weights.sum()
        inputs, outputs = (
            (side - share @ side) * np.sqrt(share)[:, None] for side in (self.inputs, self.outputs)
        )
        return inputs, outputs

    def through_means(self, matrix: Array) -> LinearMap:
        share = self.weights / self.weights.sum()
        return LinearMap(matrix, share @ self.outputs - matrix @ (share @ self.inputs))

    def error(self, predicted: Array, scales: Array) -> float:
        return float(self.weights @ np.linalg.norm((predicted - self.outputs) * scales, axis=1))


Learner = Callable[[Examples], LinearMap]


def ridge(examples: Examples, penalty: Array) -> LinearMap:
    """`penalty` (i, i) is added to the covariance of the inputs."""
    inputs, outputs = examples.centred()
    return examples.through_means(np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ outputs).T)


def leave_one_out_ridge(examples: Examples, scales: Array) -> LinearMap:
    """λ is chosen by leaving out one person at a time, which for ridge regression needs no refitting."""
    inputs, outputs = examples.centred()
    root = np.sqrt(examples.weights / examples.weights.sum())
    vectors, values, _ = np.linalg.svd(inputs, full_matrices=False)
    rows = [np.flatnonzero(examples.people == person) for person in np.unique(examples.people)]

    def error(strength: float) -> float:
        hat = np.column_stack([root, vectors * values / np.sqrt(values**2 + strength)])
        missed = outputs - hat @ (hat.T @ outputs)
        left_out = (np.linalg.solve(np.eye(len(own)) - hat[own] @ hat[own].T, missed[own]) for own in rows)
        return sum(float(np.square(one * scales).sum()) for one in left_out)

    return ridge(examples, min(_RIDGES, key=error) * np.eye(inputs.shape[1]))


def inverted(examples: Examples, forward: LinearMap, trust: Array) -> LinearMap:
    """The likeliest standard normal output that `forward` takes to the input, whose noise has this
    precision.
    """
    pulled = forward.matrix.T @ trust
    matrix = np.linalg.solve(pulled @ forward.matrix + np.eye(examples.outputs.shape[1]), pulled)
    return LinearMap(matrix, -matrix @ forward.offset)


def canonical(examples: Examples, shrinkage: float, count: int) -> LinearMap:
    """Regression through the `count` pairs of directions that correlate most."""
    inputs, outputs = examples.centred()
    whiten_in, whiten_out = (
        np.linalg.inv(np.linalg.cholesky(side.T @ side + shrinkage * np.eye(side.shape[1])))
        for side in (inputs, outputs)
    )
    kept = np.linalg.svd(whiten_in @ inputs.T @ outputs @ whiten_out.T, full_matrices=False)[0][:, :count]
    variates = kept.T @ whiten_in
    return examples.through_means(outputs.T @ inputs @ variates.T @ variates)


def held_out(examples: Examples, learner: Learner) -> Array:
    """Each row's output as predicted without its person."""
    predicted = np.zeros(examples.outputs.shape)
    for taught, tested in folds(examples.people, _INNER_FOLDS):
        predicted[tested] = learner(examples[taught])(examples.inputs[tested])
    return predicted


def best_of(examples: Examples, learners: Iterable[Learner], scales: Array) -> Learner:
    return min(learners, key=lambda learner: examples.error(held_out(examples, learner), scales))
