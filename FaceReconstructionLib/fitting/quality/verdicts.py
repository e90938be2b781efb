"""The verdict on a fitted scan or skull, in sentences that say where the doubt is and what to do."""

from collections.abc import Collection, Mapping

from ...models.head.limits import WHOLE_HEAD, Measured
from ...models.head.prior import HeadPrior
from ...models.head.regions import Region
from ...verdict import Quality, Verdict
from ..scan.findings import Findings
from .evidence import SkullEvidence
from .judging import SKULL, Comparison
from .measures import DENTAL, Problem

# Mismatches between those of the strangest real heads and those of balls, brains and shoulders. A bare
# skull's is lower, since bone that does not match counts as missing there.
_NO_HEAD, _NO_SKULL = 2.1, 1.4
_NEARLY_WHOLE, _NEARLY_WHOLE_VAULT = 0.9, 0.8
_UPRIGHT_TRACE = 1.8  # of a rotation by 66 degrees

_CHILD = (
    "This may be a child: the face is {face_size:.0%} and the cranium {cranium_size:.0%} of an adult's size. "
    "The model knows only adults, so look over every region."
)
_OF_A_SCAN = {
    Problem.SECOND_HEAD: "The scan seems to hold a second head. Crop it to the one that you want.",
    Problem.STRETCHED: "From vault to jaws the head is squashed or sheared, by about {stretch:.0%}. "
    "Check the voxel spacing, the slice step and the gantry's tilt.",
    Problem.SMALL: _CHILD,
    Problem.LARGE: "The vault is {overall_size:.0%} of the usual size. Check the voxel spacing.",
    Problem.UNSEEN: "Much of {regions} is outside the scan, and is the model's guess. "
    "Do not rely on the result there.",
    Problem.COVERED: "The skin lies unusually far from the bone at {regions}. If a mask or a dressing was "
    "taken for skin, mask it out and fit again.",
    Problem.SKIN_UNSUPPORTED: "The fitted skin is not on the scan's edge at {regions}. "
    "Look at its outline there, and add skin points where it is wrong.",
    Problem.BONE_UNSUPPORTED: "The scan does not bear out the bone at {regions}. "
    "Look at its outline there, and add bone points where it is wrong.",
    Problem.DISPLACED: "The rest of the head does not agree with the place of {regions}. "
    "Look there for motion, misplaced slices or an injury.",
    Problem.STRAINED: "At {regions} this head is unlike those that the model was learnt from. "
    "Look there for an artefact or a deformity, and check the outlines.",
}
_OF_A_SKULL = {
    Problem.SECOND_HEAD: "The input seems to hold a second skull. Exclude the one that you do not want.",
    Problem.STRETCHED: "From vault to jaws the skull is squashed or sheared, by about {stretch:.0%}. "
    "Check its scale along each axis, or undo the distortion first.",
    Problem.SMALL: _CHILD,
    Problem.LARGE: "The vault is {overall_size:.0%} of the usual size. Check the units.",
    Problem.UNSEEN: "Much of the bone of {regions} is missing, and is the model's guess. "
    "Do not rely on the result there.",
    Problem.TOOTHLESS: "The jaws seem to lack their teeth, and the face is predicted as toothless. "
    "If they were lost after death, do not rely on its mouth and cheeks.",
    Problem.OPEN_JAW: "The jaws are {bite_mm:.0f} mm apart, which distorts the lower face. "
    "If they are open, give the mandible as a mesh of its own to have them closed.",
    Problem.BONE_UNSUPPORTED: "At {regions} much of the given bone is not on the fitted skull. "
    "Look there, and exclude whatever is not this skull's bone.",
    Problem.DISPLACED: "The rest of the skull does not agree with the place of {regions}. "
    "Look there for crushed or wrongly joined bone, and set it right or exclude it.",
    Problem.STRAINED: "At {regions} this skull is unlike those that the model was learnt from. "
    "Look there for damage or a deformity, and exclude it.",
}
_NO_MANDIBLE = "If the mandible was scanned apart, give it too."


def judge_scan(prior: HeadPrior, modality: str, found: Findings) -> Verdict:
    comparison = Comparison.of(prior, modality, found.evidence.regions)
    if comparison.mismatch() > _NO_HEAD:
        reason = (
            "No head was found: the model's skin and skull do not match this scan. "
            "It may be a stripped brain, a phantom or another part of the body, "
            "or its voxel spacing is wrong."
        )
        return Verdict(Quality.FAILED, (reason,))
    unsaid = (*DENTAL, Problem.UNSEEN) if found.defaced else DENTAL
    problems = comparison.problems()
    warnings = [*_findings(found), *_sentences(problems, comparison.measured, _OF_A_SCAN, unsaid).values()]
    unseen = problems.get(Problem.UNSEEN, [])
    return _verdict(warnings).noting(_scan_notes(found, unseen))


def judge_skull(prior: HeadPrior, evidence: SkullEvidence, for_a_face: bool = True) -> Verdict:
    """Missing teeth and an open jaw count only `for_a_face`."""
    comparison = Comparison.of(prior, SKULL, evidence.regions)
    if evidence.has_eyelids:
        return Verdict(
            Quality.FAILED, ("No human skull was found: this has no open orbits. Is it the skin?",)
        )
    if comparison.mismatch() > _NO_SKULL:
        reason = "No human skull was found: the model does not match this bone. Is it badly distorted?"
        return Verdict(Quality.FAILED, (reason,))
    problems = comparison.problems()
    sentences = _sentences(problems, comparison.measured, _OF_A_SKULL, () if for_a_face else DENTAL)
    unseen = problems.get(Problem.UNSEEN, [])
    if Region.JAWS in unseen:
        sentences[Problem.UNSEEN] += f" {_NO_MANDIBLE}"
    verdict = _verdict(list(sentences.values()))
    if evidence.vault_support < _NEARLY_WHOLE_VAULT and Region.VAULT not in unseen:
        return verdict.noting(["Part of the vault is missing, and was completed by the model."])
    return verdict


def _verdict(warnings: list[str]) -> Verdict:
    return Verdict(Quality.CHECK if warnings else Quality.GOOD, tuple(warnings))


def _sentences(
    problems: Mapping[Problem, list[str]],
    measured: Measured,
    wording: Mapping[Problem, str],
    unsaid: Collection[Problem],
) -> dict[Problem, str]:
    values = measured[WHOLE_HEAD] | measured[Region.JAWS]
    return {
        problem: wording[problem].format(regions=_listed(regions), **values)
        for problem, regions in problems.items()
        if problem not in unsaid
    }


def _listed(regions: list[str]) -> str:
    *first, last = ("the skull base" if region == Region.BASE else f"the {region}" for region in regions)
    return f"{', '.join(first)} and {last}" if first else last


def _findings(found: Findings) -> list[str]:
    warnings = []
    if found.defaced:
        warnings.append(
            "The scan has been defaced. What was removed is not put back, and no face can be reconstructed "
            "from these results."
        )
    if found.defect_cm2:
        warnings.append(
            f"About {found.defect_cm2:.0f} cm² of the vault has no bone. "
            "The segmentation leaves that defect open, and the skull's mesh marks it as inferred."
        )
    return warnings


def _scan_notes(found: Findings, unseen: Collection[str]) -> list[str]:
    """What is worth knowing, but no reason for doubt."""
    evidence, notes = found.evidence, []
    if found.weighting in ("T2", "PD", "FLAIR"):
        notes.append(
            f"This looks like a {found.weighting} scan. The bones of the face were learnt from T1, "
            "and are less sure here."
        )
    elif found.weighting == "MR":
        notes.append("Unless this is a T1, the bones of the face are less sure, as they were learnt from T1.")
    if evidence.opening:
        notes.append(f"The mouth is open by about {evidence.opening:.0f} degrees.")
    if found.fit.pose.rotation.trace() < _UPRIGHT_TRACE:
        notes.append(
            "By the header, this head is far from upright. If its axes are wrong, left and right may be too."
        )
    for region, name, share in (
        (Region.JAWS, "jaw", evidence.jaw_in_view),
        (Region.VAULT, "vault", evidence.vault_in_view),
    ):
        if share < _NEARLY_WHOLE and region not in unseen and not found.defaced:
            notes.append(f"Part of the {name} is outside the scan, and is the model's guess.")
    return notes
