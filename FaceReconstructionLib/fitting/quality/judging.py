"""The one comparison behind every verdict on a head: each region's measures against the cohort's limits."""

from dataclasses import dataclass

import numpy as np

from ...io.models.limits import starter_limits
from ...models.head.limits import WHOLE_HEAD, Measured
from ...models.head.prior import HeadPrior
from ...models.head.regions import Region
from .measures import MEASURES, Problem
from .regional import BONE, SKIN

SKULL = "skull"  # the kind of input beside CT and MR
_OF_THE_MATCH = (Problem.SKIN_UNSUPPORTED, Problem.BONE_UNSUPPORTED, Problem.STRAINED)
_TELLING_SHARE = 0.3  # of some one region; any smooth patch passes for less


@dataclass(frozen=True)
class Comparison:
    measured: Measured
    excesses: Measured  # 0 at the cohort's median and 1 at the limit

    @classmethod
    def of(cls, prior: HeadPrior, kind: str, measured: Measured) -> "Comparison":
        limits = prior.limits.get(kind) or starter_limits()[kind]
        excesses = {
            region: {
                name: limit.excess(values[name])
                for name, limit in limits.get(region, {}).items()
                if name in values
            }
            for region, values in measured.items()
        }
        return cls(measured, excesses)

    def problems(self) -> dict[Problem, list[str]]:
        """Each that was found, with its regions, the worst first."""
        found = {}
        for problem in Problem:
            worst = {
                region: max((by for name, by in own.items() if MEASURES[name].problem is problem), default=0)
                for region, own in self.excesses.items()
            }
            regions = sorted((region for region in worst if worst[region] > 1), key=lambda one: -worst[one])
            if regions:
                found[problem] = regions
        return found

    def mismatch(self) -> float:
        """The mean excess of the regions in view.

        Skin with a nose shows a head whatever is inside. Without one, as around a stripped brain, any smooth
        outline passes for skin, so each region goes by its worse layer.
        """
        seen = (values.get(f"{layer}_seen", 0) for values in self.measured.values() for layer in (SKIN, BONE))
        if max(seen) < _TELLING_SHARE:
            return np.inf
        scores, of_layers = [], min if "skin_support" in self.measured[Region.NOSE] else max
        for region, own in self.excesses.items():
            own = {name: by for name, by in own.items() if MEASURES[name].problem in _OF_THE_MATCH}
            layers = [[by for name, by in own.items() if name.startswith(layer)] for layer in (SKIN, BONE)]
            if region != WHOLE_HEAD and any(layers):
                scores.append(
                    max(of_layers(max(layer) for layer in layers if layer), own.get("mahalanobis", 0))
                )
        return float(np.mean(scores)) if scores else np.inf
