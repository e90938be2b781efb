"""How far a result can be trusted, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Quality(StrEnum):
    GOOD = "good"
    CHECK = "check"
    FAILED = "failed"


@dataclass(frozen=True)
class Verdict:
    quality: Quality = Quality.GOOD
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, rules: Iterable[tuple[bool, Quality, str]]) -> "Verdict":
        """The worst quality among the rules that hold, and their sentences, the gravest first."""
        order = list(Quality)
        held = sorted(
            ((grade, text) for holds, grade, text in rules if holds), key=lambda r: -order.index(r[0])
        )
        return cls(held[0][0], tuple(text for _, text in held)) if held else cls()

    def merged(self, other: "Verdict") -> "Verdict":
        graver, milder = sorted((self, other), key=lambda verdict: -list(Quality).index(verdict.quality))
        return graver.noting(milder.warnings)

    def noting(self, warnings: Iterable[str]) -> "Verdict":
        return Verdict(self.quality, (*self.warnings, *warnings))
