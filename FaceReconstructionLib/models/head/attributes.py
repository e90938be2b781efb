"""Sex, age, weight, height and users' own attributes, and the regressors that read them from a face."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import InputError, wrong_type
from ...geometry.vectors import Array
from ...lists import values_in
from ..sex import SEXES

UNITS = {"age": "years", "weight": "kg", "height": "cm"}
HUMAN_RANGES = {"age": (0.0, 125.0), "weight": (2.0, 400.0), "height": (40.0, 260.0)}
USUAL = ("sex", *UNITS)


@dataclass(frozen=True)
class Attributes:
    """What is known of a person; None where it is not.

    Attributes:
        sex: "female" or "male".
        age: In years, or a range (youngest, oldest).
        weight: In kg.
        height: In cm.
        others: Any others that the model has learnt, by name.

    Raises:
        InputError: A value is of the wrong type, or no human has it.

    Example:
        ```python
        heavier = fr.reconstruct("skull.ply").with_attributes(fr.Attributes(age=(30, 45), weight=95))
        ```
    """

    sex: str | None = None
    age: float | tuple[float, float] | None = None
    weight: float | None = None
    height: float | None = None
    others: dict[str, float | str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.sex is not None and self.sex not in SEXES:
            raise InputError(f"The sex must be female or male, but is {self.sex!r}.")
        if isinstance(self.age, list | tuple):
            if len(self.age) != 2:
                raise InputError(f"A range of ages needs two numbers, but got {len(self.age)}.")
            object.__setattr__(self, "age", tuple(sorted(self.age)))
        for name, (low, high) in HUMAN_RANGES.items():
            for value in np.ravel(self.stated().get(name, [])):
                if not np.issubdtype(type(value), np.number):
                    raise wrong_type(name, f"a number of {UNITS[name]}", getattr(self, name))
                if not low <= value <= high:
                    raise InputError(
                        f"The {name} must be from {low:g} to {high:g} {UNITS[name]}, but is {value:g}."
                    )
        if not isinstance(self.others, Mapping):
            raise wrong_type("others", "a dict of values by name", self.others)
        if repeated := {name.casefold() for name in self.others}.intersection(USUAL):
            raise InputError(
                f"Give the {min(repeated)} by its own option, and not among the other attributes."
            )

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Attributes":
        """The reverse of `stated`."""
        others = {name: value for name, value in values.items() if name not in USUAL}
        return cls(**{name: values.get(name) for name in USUAL}, others=others)

    def with_others(self, others: Mapping[str, float | str] | str) -> "Attributes":
        """With these as its `others`. They may be text, as "bmi=22, smoker=no"."""
        return replace(self, others=dict(values_in(others) if isinstance(others, str) else others))

    def stated(self) -> dict[str, Any]:
        """Those that are known, by name."""
        usual = {name: getattr(self, name) for name in USUAL}
        return self.others | {name: value for name, value in usual.items() if value is not None}


def described(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{' to '.join(f'{end:g}' for end in np.ravel(value))} {UNITS.get(name, '')}".strip()


@dataclass(frozen=True, eq=False)
class AttributeRegressor:
    """A sum of Gaussian kernels on face coefficients. Its centres are generated faces, not people."""

    name: str
    scales: Array  # (k,) multiply the coefficients before the kernel
    centres: Array  # (c, k), scaled
    weights: Array  # (c,)
    intercept: float
    error: float  # cross-validated root mean square
    low: float  # the range of the training values
    high: float
    median: float
    labels: tuple[str, ...] = ()  # what -1 and +1 stand for, if it has two values

    def __call__(self, coefficients: Array) -> float:
        return self.value_and_gradient(coefficients)[0]

    def value_and_gradient(self, coefficients: Array) -> tuple[float, Array]:
        point, (centres, squares) = coefficients * self.scales, self._expanded
        terms = self.weights * np.exp(2 * (centres @ point) - squares - point @ point)
        return float(self.intercept + terms.sum()), 2 * self.scales * (terms @ centres - terms.sum() * point)

    @cached_property
    def _expanded(self) -> tuple[Array, Array]:
        """The centres at full precision and their squared lengths, since a slider reads many faces."""
        centres = self.centres.astype(float)
        return centres, np.square(centres).sum(axis=1)

    def read(self, coefficients: Array) -> float | str:
        """As a user would state it, within the range of the training values."""
        value = float(np.clip(self(coefficients), self.low, self.high))
        return self.labels[value > 0] if self.labels else float(f"{value:.4g}")

    def numbers(self, stated: Any) -> Array:
        """A stated value, or both ends of a range, on this regressor's scale."""
        try:
            if self.labels:
                return np.array([2.0 * self.labels.index(str(stated).strip().casefold()) - 1])
            return np.asarray_chkfinite(stated, float).ravel()
        except ValueError:
            wanted = " or ".join(self.labels) or "a number"
            raise InputError(f"The attribute {self.name} must be {wanted}, but is {stated!r}.") from None
