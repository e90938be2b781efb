"""What a model keeps of two groups: Hutton's line between their means, and a classifier."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from .subject_table import attribute_of

NEEDS_REBUILDING = (
    "This model needs rebuilding before it can classify: version 0.1.0 let the covariates leak into its "
    "classifier and its errors. Its shapes and regressions are sound."
)
NEEDS_SCIKIT_LEARN = (
    "The classifier and its cross-validation need scikit-learn. Install it, and redo the statistics."
)


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Positive for the second group."""

    weights: Array
    offset: float

    def __call__(self, rows: Array) -> Array:
        return rows @ self.weights + self.offset


@dataclass(frozen=True, eq=False)
class Separation:
    """In any coordinates of shape (d,)."""

    middle: Array  # half way between the groups' means, at the mean covariates
    half_difference: Array
    covariate_means: Array  # (c,)
    covariate_slopes: Array  # (c, d): what is taken off a shape before it is scored
    rule: LinearRule  # of the adjusted offset from the middle
    margin_slopes: Array | None = None  # (c,) the classifier's own further adjustment; version 0.1.0 has none

    def __call__(self, shapes: Array, covariates: Array) -> tuple[Array, Array]:
        """The place on the line, where the means are -1 and +1, and the classifier's margin."""
        centred, line = covariates - self.covariate_means, self.half_difference
        adjusted = shapes - self.middle - centred @ self.covariate_slopes
        margins = self.rule(adjusted)
        if self.margin_slopes is not None:
            margins = margins + centred @ self.margin_slopes
        return adjusted @ line / max(line @ line, 1e-30), margins

    def in_space_of(self, axes: Array) -> "Separation":
        """With coordinates along orthonormal `axes` (m, d) turned into the m values themselves."""
        return replace(
            self,
            middle=axes @ self.middle,
            half_difference=axes @ self.half_difference,
            covariate_slopes=self.covariate_slopes @ axes.T,
            rule=LinearRule(axes @ self.rule.weights, self.rule.offset),
        )


@dataclass(frozen=True)
class Errors:
    """Cross-validated shares of subjects put in the wrong group."""

    line: float
    classifier: float


@dataclass(frozen=True)
class Covariate:
    name: str
    labels: tuple[str, ...]  # what 0, 1 and so on stand for, if it is of words
    degree: int = 1  # of the polynomial by which shape follows it
    low: float = 0.0  # its range in the study, if the degree is over 1
    high: float = 0.0

    def columns(self, numbers: Array) -> Array:
        """(s, c) for a regression: 0 or 1 for each word but the first, or a number and its curve's terms."""
        numbers = numbers[:, None]
        if self.labels:
            return (numbers == np.arange(1, len(self.labels))).astype(float)
        if self.degree == 1:
            return numbers
        # Held at the ends of the range, so that the curve cannot run away beyond it.
        scaled = np.clip((2 * numbers - self.low - self.high) / (self.high - self.low), -1, 1)
        return np.hstack([numbers, scaled ** np.arange(2, self.degree + 1)])

    def number(self, stated: str | float) -> float:
        """A label may be given by its first letter, and a number with a decimal comma."""
        text = str(stated).strip().casefold()
        if self.labels:
            labels = [label.casefold() for label in self.labels]
            for spellings in (labels, [label[:1] for label in labels]):
                if spellings.count(text) == 1:
                    return float(spellings.index(text))
        else:
            with suppress(ValueError):
                if np.isfinite(value := float(text.replace(",", "."))):
                    return value
        raise InputError(f"{self.name} must be {' or '.join(self.labels) or 'a number'}, but is {stated!r}.")

    def stated_in(self, stated: Mapping[str, str | float]) -> str | float | None:
        """Its value, under its heading in any letter case, with or without a unit."""
        known = {
            key: value for name, value in stated.items() for key in (attribute_of(name), name.casefold())
        }
        name = self.name.casefold()
        return known.get(name, known.get(attribute_of(name), known.get(name.rpartition("_")[0])))


def stated_covariates(covariates: Sequence[Covariate], stated: Mapping[str, str | float]) -> Array:
    """One subject's row of the covariates' `columns`."""
    values: list[float] = []
    for covariate in covariates:
        value = covariate.stated_in(stated)
        if value is None:
            raise InputError(
                f"The groups were adjusted for {covariate.name}, so state it for this subject too."
            )
        values.extend(covariate.columns(np.array([covariate.number(value)]))[0])
    return np.array(values)


def described_groups(
    labels: Sequence[str], counts: Sequence[int], covariates: Sequence[Covariate], p_value: float
) -> str:
    *others, last = (f"{count} {label}" for count, label in zip(counts, labels, strict=True))
    names = [one.name if one.degree == 1 else f"{one.name} (as a curve)" for one in covariates]
    adjusted = f", adjusted for {', '.join(names)}" if covariates else ""
    return f"{', '.join(others)} and {last}{adjusted}; permutation p = {p_value:.3f}."


@dataclass(frozen=True)
class GroupScore:
    """Where one subject lies between a model's two groups or, if it has more, the two that are nearest.

    Attributes:
        place: On the line between them: -1 at the first group's mean, and +1 at the second's.
        group: The classifier's choice.
        margin: The classifier's score: positive for the second group, and sure beyond ±1. Among more
            groups, it is the logarithm of the odds.
        between: The labels of those two groups.

    Example:
        ```python
        fr.apply("patient.ply", model="study/model.frmodel").group.place
        ```
    """

    place: float
    group: str
    margin: float
    between: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Contrast:
    """What a model keeps of two groups. It holds no subject.

    Attributes:
        name: The attribute that gives the groups.
        labels: Of the groups at -1 and +1.
        counts: How many subjects each has.
        covariates: What they were adjusted for.
        separation: The line and the classifier, for flattened offsets (3n,) in mm from the model's mean.
        errors: The cross-validated shares that `line` and `classifier` put in the wrong group. None if the
            model needs rebuilding, or scikit-learn was missing.
        landmark_errors: The same with the landmarks alone, if it has both them and a mesh.
        p_value: From 999 permutations.
        covariate_error: That of a classifier that sees the covariates and no shape, if there are any.

    Example:
        ```python
        print(fr.build("scans", attributes="people.csv", groups="diagnosis").model.contrast.summary)
        ```
    """

    name: str
    labels: tuple[str, ...]
    counts: tuple[int, ...]
    covariates: tuple[Covariate, ...]
    separation: Separation
    errors: Errors | None
    landmark_errors: Errors | None
    p_value: float
    covariate_error: float | None = None

    def __repr__(self) -> str:
        return f"<Contrast by {self.name}: {' against '.join(self.labels)}, p = {self.p_value:.3f}>"

    def __post_init__(self) -> None:
        if self.needs_rebuilding:  # here, so that no way of reading a file shows the leaked figures
            object.__setattr__(self, "errors", None)
            object.__setattr__(self, "landmark_errors", None)

    @property
    def summary(self) -> str:
        """The groups, the p-value and the errors, in a few sentences."""
        text = described_groups(self.labels, self.counts, self.covariates, self.p_value)
        if self.errors is None:
            return f"{text} {NEEDS_REBUILDING if self.needs_rebuilding else NEEDS_SCIKIT_LEARN}"
        text += (
            f" Cross-validated, the classifier is wrong for {self.errors.classifier:.1%} "
            f"and the line between the means for {self.errors.line:.1%}."
        )
        if self.landmark_errors is not None:
            text += (
                " With the landmarks alone: "
                f"{self.landmark_errors.classifier:.1%} and {self.landmark_errors.line:.1%}."
            )
        if self.covariate_error is not None:
            covariates = ", ".join(one.name for one in self.covariates)
            text += f" From {covariates} alone, with no shape: {self.covariate_error:.1%}."
        return f"{text} Naming the larger group is wrong for {self.chance_error:.1%}."

    @property
    def needs_rebuilding(self) -> bool:
        """Whether version 0.1.0 saved it with covariates, which leaked into its scores."""
        return bool(self.covariates) and self.separation.margin_slopes is None

    @property
    def chance_error(self) -> float:
        """That of always naming the larger group."""
        return min(self.counts) / sum(self.counts)

    def offsets(self, place: float) -> Array:
        """From the model's mean (n, 3) to the shape at a place on the line. Beyond ±1 it exaggerates."""
        return (self.separation.middle + place * self.separation.half_difference).reshape(-1, 3)

    def score(self, offsets: Array, stated: Mapping[str, str | float]) -> GroupScore:
        """Of a subject's offsets (n, 3) from the model's mean, with its covariates by name."""
        if self.needs_rebuilding:
            raise InputError(NEEDS_REBUILDING)
        place, margin = self.separation(offsets.ravel(), stated_covariates(self.covariates, stated))
        return GroupScore(float(place), self.labels[int(margin > 0)], float(margin), self.labels)
