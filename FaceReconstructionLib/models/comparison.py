"""What a model keeps of any number of groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from .groups import NEEDS_SCIKIT_LEARN, Covariate, Errors, GroupScore, described_groups, stated_covariates

SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False)
class Pair:
    """Two of a `Comparison`'s groups.

    Attributes:
        first: A group's label.
        second: The other's.
        distance: The root mean square distance between their means' vertices, in millimetres.
        p_value: From permutations of these two groups' subjects.
        corrected_p: The same, corrected for the number of pairs by Holm's method.
        significance: (n,) a p-value at each vertex, corrected over the whole surface.

    Example:
        ```python
        [(pair.first, pair.second) for pair in study.model.comparison.pairs if pair.corrected_p <= 0.05]
        ```
    """

    first: str
    second: str
    distance: float
    p_value: float
    corrected_p: float
    significance: Array

    def __repr__(self) -> str:
        return f"<Pair: {self.first} against {self.second}, corrected p = {self.corrected_p:.3f}>"


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Canonical variates, for shapes in any coordinates (d,)."""

    mean: Array
    covariate_means: Array  # (c,)
    covariate_slopes: Array  # (c, d)
    axes: Array  # (d, groups - 1), along which a group's own spread is about 1
    centres: Array  # (groups, groups - 1)

    def adjusted(self, shapes: Array, covariates: Array) -> Array:
        return shapes - self.mean - (covariates - self.covariate_means) @ self.covariate_slopes

    def variates(self, shapes: Array, covariates: Array) -> Array:
        return self.adjusted(shapes, covariates) @ self.axes

    def squared_distances(self, variates: Array) -> Array:
        return np.square(variates[..., None, :] - self.centres).sum(axis=-1)

    def nearest(self, variates: Array) -> Array:
        return self.squared_distances(variates).argmin(axis=-1)

    def in_space_of(self, axes: Array) -> "Discriminant":
        """With coordinates along orthonormal `axes` (m, d) turned into the m values themselves."""
        mean, slopes, own = (
            axes @ a.astype(axes.dtype) for a in (self.mean, self.covariate_slopes.T, self.axes)
        )
        return replace(self, mean=mean, covariate_slopes=slopes.T, axes=own)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What a model keeps of two or more groups. It holds no subject.

    Attributes:
        name: The attribute that gives the groups.
        labels: The groups'.
        counts: How many subjects each has.
        covariates: What they were adjusted for.
        means: (groups, n, 3) each one's offsets from the model's mean, in mm, at the mean covariates.
        p_value: That all are alike, from 999 permutations.
        pairs: Every two of them.
        confusion: (groups, groups) how many of each row's group were classed as each column's, when held
            out. None if scikit-learn was missing.
        errors: The cross-validated shares that the nearest mean (`line`) and the `classifier` get wrong.
        discriminant: The canonical variates that class a new subject among three or more groups.

    Example:
        ```python
        print(fr.build("scans", attributes="mice.csv", groups="diet").model.comparison.summary)
        ```
    """

    name: str
    labels: tuple[str, ...]
    counts: tuple[int, ...]
    covariates: tuple[Covariate, ...]
    means: Array
    p_value: float
    pairs: tuple[Pair, ...]
    confusion: Array | None = None
    errors: Errors | None = None
    discriminant: Discriminant | None = None

    def __repr__(self) -> str:
        return f"<Comparison by {self.name}: {len(self.labels)} groups, p = {self.p_value:.3f}>"

    @property
    def chance_error(self) -> float:
        """That of always naming the largest group."""
        return 1 - max(self.counts) / sum(self.counts)

    @property
    def summary(self) -> str:
        """The groups, the p-value and the errors, in a few sentences."""
        text = described_groups(self.labels, self.counts, self.covariates, self.p_value)
        if self.errors is None:
            return f"{text} {NEEDS_SCIKIT_LEARN}"
        return (
            f"{text} Cross-validated, the classifier is wrong for {self.errors.classifier:.1%} "
            f"and the nearest mean for {self.errors.line:.1%}. "
            f"Naming the largest group is wrong for {self.chance_error:.1%}."
        )

    def pair(self, between: Sequence[str]) -> Pair:
        """That of two labels, in either order."""
        (found,) = (pair for pair in self.pairs if {pair.first, pair.second} == set(between))
        return found

    def offsets(self, place: float, between: Sequence[str]) -> Array:
        """From the model's mean (n, 3) to a place on the line from one group, at -1, to another, at +1."""
        first, second = (self.means[self.labels.index(label)] for label in between)
        return (first + second) / 2 + place * (second - first) / 2

    def score(self, offsets: Array, stated: Mapping[str, str | float]) -> GroupScore:
        """Of a subject's offsets (n, 3) from the model's mean, between the two groups that it is nearest."""
        if self.discriminant is None:
            raise InputError(NEEDS_SCIKIT_LEARN)
        variates = self.discriminant.variates(offsets.ravel(), stated_covariates(self.covariates, stated))
        squares = self.discriminant.squared_distances(variates)
        first, second = np.sort(np.argsort(squares)[:2])
        gap = np.square(self.discriminant.centres[second] - self.discriminant.centres[first]).sum()
        margin = float(squares[first] - squares[second]) / 2
        between = (self.labels[first], self.labels[second])
        return GroupScore(2 * margin / max(float(gap), 1e-30), between[margin > 0], margin, between)
