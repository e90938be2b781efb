"""What weight and age do to a face whose skull stays the same."""

from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array
from .attributes import Attributes
from .prior import HeadPrior

RELIEF_UNIT_MM = 0.05
GUIDE_AGE = 30.0  # years; the guide head is as smooth as that, and a portrait of no stated age stays so
_MALENESS = {"female": 0.0, None: 0.5, "male": 1.0}


@dataclass(frozen=True, eq=False)
class AttributeEffect:
    """A curve through face coefficients for each sex, straight between its knots and level beyond them."""

    name: str
    knots: Array  # (n,) values of the attribute, rising
    female: Array  # (n, face modes) only the differences between rows mean anything
    male: Array

    def at(self, values: Array, maleness: float) -> Array:
        """(v, face modes) for values (v,). `maleness` is the probability that the person is male."""
        shares = np.column_stack([np.interp(values, self.knots, one) for one in np.eye(len(self.knots))])
        return shares @ ((1 - maleness) * self.female + maleness * self.male)


@dataclass(frozen=True, eq=False)
class Ageing:
    """The relief that sex and age give an upright face, and that people lying in a scanner do not show."""

    mesh: str  # the digest of the triangles whose vertices it speaks of
    relief: AttributeEffect  # each row has a height for every vertex of the skin, in `RELIEF_UNIT_MM`

    def shifts(self, prior: HeadPrior, person: Attributes) -> Array:
        """(skin, 3) in the model's frame. They are zero while neither sex nor age is stated."""
        age = np.mean(GUIDE_AGE if person.age is None else person.age)
        heights = RELIEF_UNIT_MM * self.relief.at(np.array([age]), _MALENESS[person.sex])
        return heights.T * prior.mean_cloud.normals[prior.anatomy.skin]
