"""The table of limits, measured on a cohort's fits by models that had not seen those people."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..fitting.quality.judging import SKULL
from ..fitting.quality.measures import DENTAL, MEASURES, Measure
from ..imaging.scan import Modality
from ..models.head.limits import Limit, Limits, Measured
from ..models.head.regions import Region

FEWEST_FITS = 40  # of one kind; fewer do not show where a tail lies
_TAIL, _TAIL_SDS = 0.95, 1.645


def learn_limits(cohorts: Mapping[str, Sequence[Measured]], earlier: Limits) -> Limits:
    """A kind with too few fits keeps its `earlier` limits."""
    limits = {str(kind): _of_one_kind(fits) for kind, fits in cohorts.items() if len(fits) >= FEWEST_FITS}
    limits = earlier | limits
    if SKULL in limits and Modality.MR in limits:
        # CT patients often have an open mouth or no teeth. People have an MR with their mouths closed.
        jaws = limits[Modality.MR][Region.JAWS]
        dental = {name: limit for name, limit in jaws.items() if MEASURES[name].problem in DENTAL}
        limits[SKULL] = limits[SKULL] | {str(Region.JAWS): limits[SKULL].get(Region.JAWS, {}) | dental}
    return limits


def _of_one_kind(fits: Sequence[Measured]) -> dict[str, dict[str, Limit]]:
    limits: dict[str, dict[str, Limit]] = {}
    for region in fits[0]:
        limits[region] = {}
        for name, measure in MEASURES.items():
            values = [fit[region][name] for fit in fits if name in fit[region]]
            if len(values) >= FEWEST_FITS / 2:
                limits[region][name] = _limit(values, measure)
    return limits


def _limit(values: Sequence[float], measure: Measure) -> Limit:
    """The spread is that of the worse side alone, since shares and strains are skewed."""
    usual, side = float(np.median(values)), np.sign(measure.margin)
    spread = np.quantile(side * (np.array(values) - usual), _TAIL) / _TAIL_SDS
    return Limit(
        round(usual, 3), round(float(usual + side * max(measure.sds * spread, abs(measure.margin))), 3)
    )
