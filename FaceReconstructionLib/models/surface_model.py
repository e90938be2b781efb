"""A shape model of one surface, or of landmarks alone, of any anatomy, as `build` makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ..errors import InputError, check_type, wrong_type
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length
from ..rendering.notebook import png_of
from ..rendering.shape_views import shape_views
from .groups import Contrast, Covariate
from .shape_model import ShapeModel

SIZE = "size"
"""The attribute that every subject has: its centroid size."""


@dataclass(frozen=True, eq=False)
class Trend:
    """How shape follows one attribute, beyond any covariates: one of a `SurfaceModel`'s `trends`.

    Attributes:
        name: The attribute's heading in the table, or "size".
        labels: What 0 and 1 stand for, if it has two values.
        low: The least value among the subjects, in the table's unit.
        mean: Their mean.
        high: The greatest.
        slope: (n, 3) millimetres per unit.
        explained: The share of the variance of shape that it explains.
        p_value: From 999 permutations.

    Example:
        ```python
        study.model.trend("age").p_value
        ```
    """

    name: str
    labels: tuple[str, ...]
    low: float
    mean: float
    high: float
    slope: Array
    explained: float
    p_value: float

    def __repr__(self) -> str:
        return f"<Trend of {self.name}: {self.explained:.1%} of the variance, p = {self.p_value:.3f}>"

    def number(self, value: str | float) -> float:
        """A value of the attribute, which may be typed or be one of its two labels."""
        return (
            Covariate(self.name, self.labels).number(value) if not isinstance(value, Real) else float(value)
        )


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    """A shape model of any anatomy, with its regressions and its comparison of groups. It holds no subject.

    It is a study's `model`, or comes from `read_surface_model`. In a notebook it shows its mean.

    Attributes:
        shape: The mean (n, 3) and the modes, in millimetres.
        triangles: (m, 3); none if the vertices are landmarks.
        landmarks: On the mean.
        total_variance: In mm², before the faintest modes were dropped.
        subject_count: How many it was learnt from; 0 if an imported file does not say.
        smooth_modes: How many of the last modes come from smoothness alone.
        keeps_size: False if all subjects were scaled to one size.
        unexplained: (n,) millimetres that the learnt modes leave of a held-out subject, if known.
        trends: Shape regressed on each attribute.
        contrast: Two groups compared, or None.

    Example:
        ```python
        model = fr.read_surface_model("study/model.frmodel")
        older = model.surface(attributes={"age": 60})
        ```
    """

    shape: ShapeModel
    triangles: Array
    landmarks: Landmarks
    total_variance: float
    subject_count: int
    smooth_modes: int = 0
    keeps_size: bool = True
    unexplained: Array | None = None
    trends: tuple[Trend, ...] = ()
    contrast: Contrast | None = None

    def __repr__(self) -> str:
        points = "vertices" if len(self.triangles) else "landmarks"
        return (
            f"<SurfaceModel: {len(self.shape.mean):,} {points}, {self.shape.mode_count} modes, "
            f"{self.subject_count:,} subjects>"
        )

    def _repr_png_(self) -> bytes:
        return png_of(list(shape_views({"Mean": self.surface()}).values()))

    @property
    def learnt(self) -> ShapeModel:
        """`shape` without the smooth modes."""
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
        """The mean, moved by SDs along the first modes, to attributes' values, and between groups.

        Args:
            sds: Standard deviations along the first modes; the others stay at zero.
            attributes: Values by name, in the table's units or as its words.
            place: On the line between the groups, whose means are at -1 and +1. Beyond them it exaggerates.

        Returns:
            The shape in the model's frame, in millimetres.

        Raises:
            InputError: There are more `sds` than modes, or the model lacks that attribute or two groups.

        Example:
            ```python
            model.surface([2, -1], place=3)
            ```
        """
        if np.ndim(sds) != 1 or not all(isinstance(sd, Real) for sd in sds):
            raise wrong_type("sds", "a list of numbers", sds)
        check_type(attributes, Mapping | None, "attributes", "a dictionary of values by name")
        check_type(place, Real | None, "place", "a number")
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
        """(k,) standard deviations of a random shape, within 3, for `surface`."""
        return np.random.default_rng(seed).standard_normal(self.shape.mode_count).clip(-3, 3)

    def trend(self, name: str) -> Trend:
        """The regression on an attribute, named in any letter case. `InputError` if there is none."""
        check_type(name, str, "name", "an attribute's name")
        for trend in self.trends:
            if name.casefold() in (trend.name.casefold(), trend.name.casefold().rpartition("_")[0]):
                return trend
        raise InputError(f"The model has no attribute {name}, only {', '.join(t.name for t in self.trends)}.")

    def groups(self) -> Contrast:
        """`contrast`, or an `InputError` if there is none."""
        if self.contrast is None:
            raise InputError("This model was built without two groups to compare.")
        return self.contrast

    def group_difference(self) -> Array:
        """(n,) mm that the second group's mean lies outside the first's; for landmarks, apart from it."""
        change = self.groups().offsets(1) - self.groups().offsets(-1)
        return dot(change, self.surface().normals) if len(self.triangles) else length(change)


def centroid_size(points: Array) -> float:
    return float(np.linalg.norm(points - points.mean(axis=0, dtype=float)))
