"""What a model keeps of its controls: the shape to expect at an age and sex, and the spread around it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.vectors import Array
from .groups import Covariate, stated_covariates

_REACH = 0.15  # of the controls' range: how far beyond it a curve is still trusted


@dataclass(frozen=True, eq=False)
class Deviation:
    """One subject against the normal range.

    Attributes:
        z: (n,) SDs by which each vertex lies outside the matched controls' mean, along the normal. For
            landmarks alone, (n, 3) along the model's axes. NaN where the subject's scan has nothing.
        score: The root mean square of `z`, which is near 1 for a control.
        percentile: The share of held-out controls with a lower score, from 0 to 100. It cannot pass
            100 n / (n + 1) with n controls.

    Example:
        ```python
        fr.apply("patient.ply", model="study/model.frmodel", covariates={"age": 9, "sex": "f"}).deviation.z
        ```
    """

    z: Array
    score: float
    percentile: float

    def __repr__(self) -> str:
        return f"<Deviation: score {self.score:.2f}, percentile {self.percentile:.0f}>"

    @property
    def map(self) -> Array:
        """(n,) to colour by: `z`, or a landmark's root mean square, and zero where nothing was seen."""
        return np.nan_to_num(self.z if self.z.ndim == 1 else np.sqrt(np.square(self.z).mean(axis=1)))


@dataclass(frozen=True, eq=False)
class Curve:
    """Turns what the controls are matched for into the columns of a regression."""

    low: Array  # (c,) among the controls
    high: Array
    powers: Array  # (p, c): each column is a product of the values to these powers

    def __call__(self, values: Array) -> Array:
        scaled = (2 * values - self.low - self.high) / np.where(self.high > self.low, self.high - self.low, 1)
        return np.prod(scaled[..., None, :] ** self.powers, axis=-1)


@dataclass(frozen=True, eq=False)
class NormalRange:
    """The controls of a study, as regressions and spreads. It holds no subject.

    Attributes:
        controls: Who they are, in words.
        count: How many people.
        covariates: What a subject is matched for.
        curve: Gives the regression's p columns.
        slopes: (p, m) millimetres for each column, at each vertex or each coordinate of a landmark.
        uncertainty: (p, p) the covariance of the slopes, for unit spread.
        spread: (m,) the SD of a control around its expected shape, in millimetres.
        quantiles: Of held-out controls' scores, evenly spaced from the least to the greatest.

    Example:
        ```python
        print(study.model.normal_range.summary)
        ```
    """

    controls: str
    count: int
    covariates: tuple[Covariate, ...]
    curve: Curve
    slopes: Array
    uncertainty: Array
    spread: Array
    quantiles: Array

    def __repr__(self) -> str:
        return f"<NormalRange of {self.count:,} controls>"

    @property
    def summary(self) -> str:
        """Who the controls are, and what they are matched for."""
        matched = ", ".join(one.name for one in self.covariates)
        return f"{self.count} controls ({self.controls})" + (f", matched for {matched}" if matched else "")

    def why_not(self, stated: Mapping[str, str | float]) -> str:
        """Why a subject with these covariates cannot be matched, or nothing if it can."""
        lacking = [one.name for one in self.covariates if one.stated_in(stated) is None]
        if lacking:
            return f"For z-scores against the controls, state this subject's {' and '.join(lacking)}."
        start = 0
        for one in self.covariates:
            try:
                values = stated_covariates([one], stated)
            except InputError as error:
                return f"There are no z-scores, since no control is like this subject: {error}"
            low, high = (ends[start : start + len(values)] for ends in (self.curve.low, self.curve.high))
            start += len(values)
            if (np.abs(values - (low + high) / 2) > (0.5 + _REACH) * (high - low)).any():
                return f"There are no z-scores, since the controls' {one.name} is {low[0]:g} to {high[0]:g}."
        return ""

    def deviation(self, displacements: Array, seen: Array, stated: Mapping[str, str | float]) -> Deviation:
        """Of a subject's `SurfaceModel.displacements` (m,), at the vertices (n,) that were seen."""
        columns = self.curve(stated_covariates(self.covariates, stated))
        spread = self.spread * np.sqrt(1 + columns @ self.uncertainty @ columns)
        z = ((displacements - columns @ self.slopes) / spread).reshape(len(seen), -1)
        z[~seen] = np.nan
        score = float(np.sqrt(np.mean(np.square(z[seen]))))
        ranks = np.linspace(1, self.count, len(self.quantiles))
        percentile = 100 * float(np.interp(score, self.quantiles, ranks)) / (self.count + 1)
        return Deviation(z[:, 0] if z.shape[1] == 1 else z, score, percentile)
