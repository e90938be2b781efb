"""A predicted face's lips, as they are held in life. Everything is in the model's frame."""

import numpy as np

from ...geometry.vectors import Array
from ...models.head.prior import HeadPrior
from .zones import dome, lips

_STIFFNESS = 0.8
_THINNEST = -0.1  # of the mean head's height: closing a jaw would press them thinner than anyone's
_SUNK_MM = 1.5  # further back than the mean head's, lips look toothless
_FURTHEST_MM = 3.5  # held out by more, they would pout under a nose that stays where it is


def with_usual_lips(prior: HeadPrior, skin: Array) -> Array:
    """Bone tells where the lips are and how wide, but hardly how full. So they mostly move as a whole."""
    mean, on_lips = prior.shape.mean[prior.anatomy.skin].astype(float), lips(prior)[:, None]
    across, _, up = mean.T
    terms = np.column_stack([np.ones(len(up)), across, up - np.average(up, weights=on_lips[:, 0]), across**2])
    factors = np.linalg.lstsq(terms * on_lips, (skin - mean) * on_lips)[0]
    factors[2, 2] = max(factors[2, 2], _THINNEST)
    whole = mean + terms @ factors
    return skin + _STIFFNESS * on_lips * (whole - skin)


def with_lips_held_out(prior: HeadPrior, skin: Array) -> Array:
    """Lips that lie on teeth do not sink far behind the line from under the nose to the chin."""

    def standing_out(head: Array) -> Array:
        marks = prior.anatomy.landmarks(head)
        top, bottom = marks["skin_subnasale"], marks["skin_pogonion"]
        both = np.array([marks["skin_labrale_superius"], marks["skin_labrale_inferius"]])
        return np.mean(both[:, 1] - np.interp(both[:, 2], [bottom[2], top[2]], [bottom[1], top[1]]))

    mean = prior.shape.mean
    sunk = standing_out(mean) - standing_out(np.vstack([skin, mean[prior.anatomy.skull]]))
    return skin + np.clip(sunk - _SUNK_MM, 0, _FURTHEST_MM) * dome(prior)[:, None] * [0, 1, 0]
