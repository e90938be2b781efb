"""What weight and age do to a face whose skull stays the same."""

from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array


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
