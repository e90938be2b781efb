"""How a point's description says that we placed it, and not the user.

The mark holds the position. Once someone moves the point, in whatever program, it no longer applies.
"""

import re

import numpy as np

from ...geometry.landmarks import Origin
from ...geometry.vectors import Array

_MARK = re.compile(r" ?\[(automatic|estimated) at (-?[\d.]+) (-?[\d.]+) (-?[\d.]+)\]")


def marked(description: str, origin: str, point: Array) -> str:
    if origin == Origin.PLACED or not np.isfinite(point).all():
        return unmarked(description)
    return "{} [{} at {:.3f} {:.3f} {:.3f}]".format(unmarked(description), origin, *point).strip()


def unmarked(description: str) -> str:
    return _MARK.sub("", description)


def origin_of(description: str, point: Array) -> Origin:
    mark = _MARK.search(description)
    if mark and np.allclose(np.array(mark.groups()[1:], float), point, rtol=0, atol=0.002):
        return Origin(mark[1])
    return Origin.PLACED
