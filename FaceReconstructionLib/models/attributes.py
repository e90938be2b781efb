"""Sex, age, weight and height, and the regressors that read them from a face."""

from dataclasses import dataclass, fields

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array

SEXES = {"female": -1.0, "male": 1.0}
UNITS = {"age": "years", "weight": "kg", "height": "cm"}
HUMAN_RANGES = {"age": (0.0, 125.0), "weight": (2.0, 400.0), "height": (40.0, 260.0)}


@dataclass(frozen=True)
class Attributes:
    """What is known of a person; None where it is not."""

    sex: str | None = None
    age: float | None = None
    weight: float | None = None
    height: float | None = None

    def __post_init__(self) -> None:
        if self.sex is not None and self.sex not in SEXES:
            raise InputError(f"The sex must be female or male, but is {self.sex!r}.")
        for name, (low, high) in HUMAN_RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(
                    f"The {name} must be from {low:g} to {high:g} {UNITS[name]}, but is {value:g}."
                )

    def numbers(self) -> dict[str, float]:
        """The stated attributes, with sex as -1 or +1."""
        stated = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) is not None}
        return {name: SEXES[value] if name == "sex" else float(value) for name, value in stated.items()}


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

    def __call__(self, coefficients: Array) -> float:
        return self.value_and_gradient(coefficients)[0]

    def value_and_gradient(self, coefficients: Array) -> tuple[float, Array]:
        differences = coefficients * self.scales - self.centres
        terms = self.weights * np.exp(-np.square(differences).sum(axis=1))
        return float(self.intercept + terms.sum()), -2 * self.scales * (terms @ differences)
