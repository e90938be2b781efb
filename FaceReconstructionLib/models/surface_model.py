"""A shape model of one surface, or of landmarks alone, of any anatomy, as `build` makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np

from ..errors import InputError, check_type, wrong_type
from ..geometry.landmarks import Landmarks
from ..geometry.meshing.beads import wireframe
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length
from ..rendering.notebook import png_of
from ..rendering.shape_views import shape_views
from .comparison import Comparison
from .groups import Contrast, Covariate
from .normal_range import NormalRange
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
        contrast: Hutton's line and the classifier, if there are just two groups.
        comparison: Two or more groups compared. None without groups, or if version 0.1.0 saved the model.
        normal_range: What a new subject's z-scores are taken against, if there were enough controls.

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
    comparison: Comparison | None = None
    normal_range: NormalRange | None = None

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
        between: Sequence[str] | None = None,
    ) -> Surface:
        """The mean, moved by SDs along the first modes, to attributes' values, and between groups.

        Args:
            sds: Standard deviations along the first modes; the others stay at zero.
            attributes: Values by name, in the table's units or as its words.
            place: On the line between the groups, whose means are at -1 and +1. Beyond them it exaggerates.
            between: The labels of the groups at -1 and +1. By default the first two.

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
            vertices = vertices + self._on_line(place, between)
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

    def groups(self) -> Contrast | Comparison:
        """`contrast` for two groups, `comparison` for more, and an `InputError` for none."""
        groups = self.contrast or self.comparison
        if groups is None:
            raise InputError("This model was built without two groups to compare.")
        return groups

    def group_difference(self, between: Sequence[str] | None = None) -> Array:
        """(n,) mm that the second group's mean lies outside the first's; for landmarks, apart from it."""
        change = self._on_line(1, between) - self._on_line(-1, between)
        return dot(change, self._normals) if len(self.triangles) else length(change)

    def group_significance(self, between: Sequence[str] | None = None) -> Array:
        """(n,) the p-value of `group_difference` at each vertex, corrected over the whole surface."""
        labels = self._two_labels(between)
        if self.comparison is None:
            raise InputError("This model was saved without significance maps. Redo its statistics.")
        return self.comparison.pair(labels).significance

    def displacements(self, aligned: Array) -> Array:
        """From the mean to aligned vertices (n, 3): (n,) mm along the normals, or (3n,) for landmarks."""
        offsets = aligned - self.shape.mean
        return dot(offsets, self._normals) if len(self.triangles) else offsets.ravel()

    def wireframe(self, shape: Surface) -> Surface:
        """Rods that join neighbouring landmarks of a shape, and thicker ones to each from the mean's."""
        return wireframe(shape.vertices, self.shape.mean)[0]

    @cached_property
    def _normals(self) -> Array:
        return self.surface().normals

    def _two_labels(self, between: Sequence[str] | None) -> tuple[str, ...]:
        labels = self.groups().labels
        if between is None:
            return labels[:2]
        check_type(between, Sequence, "between", "two groups' labels")
        spelt = {label.casefold(): label for label in labels}
        found = tuple(spelt.get(str(label).casefold(), "") for label in between)
        if len(found) != 2 or "" in found or found[0] == found[1]:
            raise InputError(f"A line runs between two of {', '.join(labels)}, but got {between!r}.")
        return found

    def _on_line(self, place: float, between: Sequence[str] | None) -> Array:
        groups, labels = self.groups(), self._two_labels(between)
        if isinstance(groups, Contrast):
            return groups.offsets(place if labels == groups.labels else -place)
        return groups.offsets(place, labels)


def centroid_size(points: Array) -> float:
    return float(np.linalg.norm(points - points.mean(axis=0, dtype=float)))
