"""From the findings on a scan to a verdict and its reasons."""

from ...verdict import Quality, Verdict
from ..scan.findings import Findings
from .evidence import ScanEvidence

_GOOD, _CHECK = Quality.GOOD, Quality.CHECK


def judge_scan(found: Findings) -> Verdict:
    seen, whole_face = found.evidence, not found.defaced
    reason = _failure(seen)
    if reason:
        return Verdict(Quality.FAILED, (f"No head was found: {reason}.",))
    is_child = seen.face_size < 0.86 or seen.relative_size < 0.88
    rules = [
        (
            found.defaced,
            _CHECK,
            "The scan has been defaced. What was removed is not put back, and no face can be reconstructed "
            "from these results.",
        ),
        (
            found.defect_cm2 > 0,
            _CHECK,
            f"About {found.defect_cm2:.0f} cm² of the vault has no bone. "
            "The segmentation leaves that defect open, and the skull's mesh marks it as inferred.",
        ),
        (
            is_child,
            _CHECK,
            f"This may be a child: the face is {seen.face_size:.0%} and the cranium "
            f"{seen.relative_size:.0%} of an adult's size. The model knows only adults.",
        ),
        (
            seen.relative_size > 1.14,
            _CHECK,
            f"The skull is {seen.relative_size:.0%} of the usual size. Check the voxel spacing.",
        ),
        (
            whole_face and seen.skin_support < 0.78,
            _CHECK,
            "Much of the fitted skin is not on an edge in the scan.",
        ),
        (
            whole_face and seen.face_in_view > 0.15 and seen.face_support < 0.78,
            _CHECK,
            "Part of the face is missing or distorted in the scan; there the skin is the model's guess.",
        ),
        (
            seen.vault_in_view < 0.1 or seen.vault_support < 0.7,
            _CHECK,
            "The scan does not clearly show much of the vault's bone. Check the skull's outline.",
        ),
        (
            whole_face and found.weighting == "T1" and (seen.likeness or 0) < 0.45,
            _CHECK,
            "Around the fitted face and skull base the scan does not look like a T1. Check the skull's "
            "outline.",
        ),
        (
            whole_face and seen.face_in_view < 0.6,
            _CHECK,
            "Most of the face is outside the scan, and is the model's guess.",
        ),
        (
            whole_face and not is_child and (seen.strain_mm > 1.7 or seen.oddity > 1.6),
            _CHECK,
            "This head is unlike those that the model was learnt from.",
        ),
        (
            found.weighting in ("T2", "PD", "FLAIR"),
            _GOOD,
            f"This looks like a {found.weighting} scan. The bones of the face were learnt from T1, "
            "and are less sure here.",
        ),
        (seen.opening > 0, _GOOD, f"The mouth is open by about {seen.opening:.0f} degrees."),
        (
            found.fit.pose.rotation.trace() < 1.8,
            _GOOD,
            "By the header, this head is far from upright. If its axes are wrong, left and right may be too.",
        ),
        (seen.jaw_in_view < 0.9, _GOOD, "Part of the jaw is outside the scan, and is the model's guess."),
        (seen.vault_in_view < 0.9, _GOOD, "Part of the vault is outside the scan, and is the model's guess."),
    ]
    return Verdict.of(rules)


def _failure(seen: ScanEvidence) -> str:
    # A crude phantom may have nothing inside, but then it must have a head's whole outline.
    has_face = (
        seen.face_in_view > 0.7 and seen.skin_support > 0.85 and seen.face_size > 0.85 * seen.relative_size
    )
    if seen.vault_in_view > 0.1 and seen.vault_support < 0.3 and not has_face:
        return (
            "there is no scalp with bone under it, as in a stripped brain, "
            "a phantom or another part of the body"
        )
    unlike_inside = seen.likeness is not None and seen.likeness < 0.25
    if seen.skin_support < 0.55:
        return "the outline of what the scan shows is not that of a head"
    if unlike_inside and not has_face:
        return "the scan shows neither a face nor the tissues of a head, as in a stripped brain or a phantom"
    if seen.strain_mm > 3 or (seen.oddity > 1.6 and (unlike_inside or seen.skin_support < 0.78)):
        return "the model's skin and skull fit this scan only by force"
    return ""
