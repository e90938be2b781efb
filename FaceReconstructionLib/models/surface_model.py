"""A shape model of one surface, or of landmarks alone, of any anatomy, as `build` makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length
from .groups import Contrast, Covariate
from .shape_model import ShapeModel

SIZE = "size"
"""The attribute that every subject has: its centroid size."""


@dataclass(frozen=True, eq=False)
class Trend:
    """How shape follows one attribute."""

    name: str
    labels: tuple[str, ...]  # what 0 and 1 stand for, if it has two values
    low: float
    mean: float
    high: float
    slope: Array  # (n, 3) mm per unit
    explained: float  # share of the variance
    p_value: float

    def number(self, value: str | float) -> float:
        """A value of the attribute, which may be typed or be one of its two labels."""
        return Covariate(self.name, self.labels).number(value) if isinstance(value, str) else value


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    shape: ShapeModel
    triangles: Array  # none if the vertices are landmarks
    landmarks: Landmarks  # on the mean
    total_variance: float  # before the faintest modes were dropped
    subject_count: int
    smooth_modes: int = 0  # how many of the last modes come from smoothness alone
    keeps_size: bool = True
    unexplained: Array | None = None  # (n,) mm: what the learnt modes leave of a held-out subject
    trends: tuple[Trend, ...] = ()
    contrast: Contrast | None = None

    @property
    def learnt(self) -> ShapeModel:
        return self.shape.truncate(self.shape.mode_count - self.smooth_modes)

    @property
    def explained(self) -> Array:
        """Each learnt mode's share of the variance."""
        return self.shape.variances[: self.shape.mode_count - self.smooth_modes] / self.total_variance

    def surface(
        self,
        sds: Array | Sequence[float] = (),
        attributes: Mapping[str, str | float] | None = None,
        place: float | None = None,
    ) -> Surface:
        """The mean, moved by SDs along the first modes, to attributes' values, and between groups."""
        spare = self.shape.mode_count - len(sds)
        if spare < 0:
            raise InputError(
                f"The model has {self.shape.mode_count} modes, but {len(sds)} values were given."
            )
        vertices = self.shape.instance(np.pad(np.asarray(sds, float), (0, spare)))
        for name, value in (attributes or {}).items():
            trend = self.trend(name)
            vertices = vertices + (trend.number(value) - trend.mean) * trend.slope
        if place is not None:
            vertices = vertices + self.groups().offsets(place)
        return Surface(vertices, self.triangles)

    def random_sds(self, seed: int) -> Array:
        """Those of a random shape."""
        return np.random.default_rng(seed).standard_normal(self.shape.mode_count).clip(-3, 3)

    def trend(self, name: str) -> Trend:
        for trend in self.trends:
            if name.casefold() in (trend.name.casefold(), trend.name.casefold().rpartition("_")[0]):
                return trend
        raise InputError(f"The model has no attribute {name}, only {', '.join(t.name for t in self.trends)}.")

    def groups(self) -> Contrast:
        if self.contrast is None:
            raise InputError("This model was built without two groups to compare.")
        return self.contrast

    def group_difference(self) -> Array:
        """At each vertex, how many mm the second group's mean lies outside the first's."""
        change = self.groups().offsets(1) - self.groups().offsets(-1)
        return dot(change, self.surface().normals) if len(self.triangles) else length(change)


def centroid_size(points: Array) -> float:
    return float(np.linalg.norm(points - points.mean(axis=0, dtype=float)))
