"""From the evidence for a fitted skull to a verdict."""

from ...verdict import Quality, Verdict
from ..skull.fit import SkullEvidence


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
