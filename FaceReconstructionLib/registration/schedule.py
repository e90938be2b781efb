"""Hutton's fit of a model to a surface, bringing modes in as fast as the fit settles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.vectors import Array, length
from ..models.shape_model import ShapeModel
from .loop import Fit, Stage, fit_model
from .matching import MatchSource

MAX_SD = 3.0
_FIRST_MODES = 4
_STAGES = (Stage(20, 16, 2), Stage(12, 8, 2), Stage(8, 4, 2), Stage(5, 2, 2))
_MOST_REPEATS = 4


def fit_gradually(model: ShapeModel, triangles: Array, fit: Fit, sources: Sequence[MatchSource]) -> Fit:
    """Each stage has more modes and a shorter reach, and is repeated until the vertices stop moving."""
    counts = np.geomspace(_FIRST_MODES, max(model.mode_count, _FIRST_MODES), len(_STAGES)).round().astype(int)
    for stage, count in zip(_STAGES, counts, strict=True):
        few = model.truncate(count)
        for _ in range(_MOST_REPEATS):
            before, fit = fit.vertices, fit_model(few, triangles, fit, sources, [stage], MAX_SD)
            if length(fit.vertices - before).mean() < stage.reach / 20:
                break
    return replace(fit, coefficients=np.pad(fit.coefficients, (0, model.mode_count - len(fit.coefficients))))
