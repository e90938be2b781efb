"""How far the evidence for a fit may stray from that of the cohort's fits."""

from dataclasses import dataclass

WHOLE_HEAD = "head"  # in place of a region, for what is measured once

Measured = dict[str, dict[str, float]]
"""One fit's values, by region and then by measure. What could not be measured is left out."""


@dataclass(frozen=True)
class Limit:
    usual: float  # the cohort's median
    limit: float  # above or below it, whichever is worse

    def excess(self, value: float) -> float:
        """0 at the usual value and 1 at the limit."""
        return (value - self.usual) / (self.limit - self.usual)


Limits = dict[str, dict[str, dict[str, Limit]]]
"""By the kind of input (MR, CT or skull), then by region, then by measure."""
