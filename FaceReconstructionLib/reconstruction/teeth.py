"""Toothless jaws, as a state of their own."""

import numpy as np

from ..fitting.quality.proportions import dentition
from ..geometry.vectors import Array
from ..models.head.prior import HeadPrior

# The upper jaw's height with its teeth, and half the lower's, which varies twice as much.
_BARE_RIDGES_MM, _WITH_TEETH_MM = 30.0, 38.0


def toothlessness(prior: HeadPrior, head: Array) -> float:
    """From 0 with teeth to 1 with none, for a head in the model's frame.

    It goes by the fitted jaws alone, so teeth that fell out after death and were inferred count as present.
    """
    jaws = dentition(prior, head, np.ones(len(head), bool))
    height = jaws["upper_teeth_mm"] + jaws["lower_teeth_mm"] / 2
    return float(np.interp(height, [_BARE_RIDGES_MM, _WITH_TEETH_MM], [1, 0]))
