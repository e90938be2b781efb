"""From the evidence for a fit to a verdict and its reasons."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from .skull_fit import SkullEvidence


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


def judge_skull(seen: SkullEvidence) -> Verdict:
    # A real vault without a face is an easy fit; a ball is fitted only by force.
    faceless = seen.facial_support < 0.55 and seen.jaw_support < 0.3
    forced = seen.strain_mm > 3 or (faceless and seen.strain_mm > 1.5 and seen.oddity > 1.3)
    # Any smooth, round surface, such as a cheek, passes for a small piece of a vault.
    forced |= (
        seen.facial_support < 0.25
        and seen.jaw_support < 0.3
        and min(seen.explained - 0.78, seen.vault_support - 0.5) < 0
    )
    if seen.has_eyelids:
        return Verdict(
            Quality.FAILED, ("No human skull was found: this has no open orbits. Is it the skin?",)
        )
    if forced or seen.explained < 0.5 or max(seen.vault_support, seen.facial_support) < 0.2:
        return Verdict(Quality.FAILED, ("No human skull was found: the model does not match this bone.",))
    return Verdict.of(
        [
            (seen.explained < 0.62, Quality.CHECK, "Much of the given bone is not on the fitted skull."),
            (
                seen.facial_support < 0.3,
                Quality.CHECK,
                "Little facial bone was found, so the face is mostly the model's guess.",
            ),
            (
                seen.jaw_support < 0.4,
                Quality.CHECK,
                "The mandible is largely missing, so the chin and jaw are the model's guess.",
            ),
            (
                seen.vault_support < 0.8,
                Quality.GOOD,
                "Part of the vault is missing, and was completed by the model.",
            ),
            (
                seen.strain_mm > 1.7 or seen.oddity > 1.6,
                Quality.CHECK,
                "This head is unlike those that the model was learnt from.",
            ),
            (
                not 0.88 < seen.relative_size < 1.14,
                Quality.CHECK,
                f"The skull is {seen.relative_size:.0%} of the usual size, and the model knows only adults.",
            ),
        ]
    )
