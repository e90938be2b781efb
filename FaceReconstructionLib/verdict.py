"""How far a result can be trusted, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from textwrap import shorten

_SHOWN_LETTERS = 70


class Quality(StrEnum):
    """`good`, `check` (look before you use it) or `failed`. Each equals its own word.

    Example:
        ```python
        if fr.fit("t1.nii.gz").verdict.quality != fr.Quality.GOOD:
            print("Open the report.")
        ```
    """

    GOOD = "good"
    CHECK = "check"
    FAILED = "failed"


@dataclass(frozen=True, repr=False)
class Verdict:
    """How far a result can be trusted, and why.

    Attributes:
        quality: `good`, `check` or `failed`.
        warnings: Sentences for the user, the gravest first. A good result may have some too.

    Example:
        ```python
        verdict = fr.fit("t1.nii.gz").verdict
        print(verdict.quality, *verdict.warnings, sep="\\n")
        ```
    """

    quality: Quality = Quality.GOOD
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        if not self.warnings:
            return f"<Verdict: {self.quality}>"
        first = shorten(self.warnings[0], _SHOWN_LETTERS, placeholder="...")
        return f"<Verdict: {self.quality}, warning 1 of {len(self.warnings)}: {first}>"

    @classmethod
    def of(cls, rules: Iterable[tuple[bool, Quality, str]]) -> "Verdict":
        """The worst quality among the rules that hold, and their sentences, the gravest first."""
        order = list(Quality)
        held = sorted(
            ((grade, text) for holds, grade, text in rules if holds), key=lambda r: -order.index(r[0])
        )
        return cls(held[0][0], tuple(text for _, text in held)) if held else cls()

    def merged(self, other: "Verdict") -> "Verdict":
        """The worse quality of the two, with the warnings of both."""
        graver, milder = sorted((self, other), key=lambda verdict: -list(Quality).index(verdict.quality))
        return graver.noting(milder.warnings)

    def noting(self, warnings: Iterable[str]) -> "Verdict":
        """With more warnings, and the same quality."""
        return Verdict(self.quality, (*self.warnings, *warnings))
