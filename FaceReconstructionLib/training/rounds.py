"""Growing the head prior: fit the cohorts, learn from the sound fits, and go round again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from ..errors import FaceReconstructionError
from ..fitting.placement import placed_cloud
from ..fitting.quality.evidence import ScanEvidence
from ..fitting.scan.findings import allow_for_missing_bone, examine
from ..fitting.scan.pipeline import fit_scan
from ..geometry.vectors import Array
from ..imaging.scan import Modality
from ..models.head.detectors import EdgeDetector
from ..models.head.prior import HeadPrior
from ..progress import Progress, portion
from ..registration.loop import Fit
from .cache import Cache
from .cohort import CohortScan
from .detectors.edges import edge_examples, learn_edge_detector
from .detectors.profiles import learn_profiles, profile_vertices, sample_profiles
from .shape_learning import ShapeLearner, weight_of

MIN_SUBJECTS = 4


@dataclass(frozen=True, eq=False)
class _Attempt:
    """What fitting one subject gave. A subject in which no head was found has none of these."""

    fit: Fit | None = None
    evidence: ScanEvidence | None = None
    profiles: Array | None = None
    defaced: bool = False


@dataclass(frozen=True, eq=False)
class CohortFit:
    subject: CohortScan
    fit: Fit
    evidence: ScanEvidence
    profiles: Array
    defaced: bool = False


def fit_subject(
    prior: HeadPrior, subject: CohortScan, watched: Array, counterparts: sparse.csr_array
) -> _Attempt:
    volume = subject.read()
    try:
        found = fit_scan(prior, volume)
    except FaceReconstructionError:
        return _Attempt()
    scan, fit = found.scan, found.fit
    profiles = sample_profiles(scan, placed_cloud(prior, fit), watched, counterparts)
    evidence = examine(prior, scan, *allow_for_missing_bone(prior, scan, fit)).evidence
    return _Attempt(
        replace(fit, shape=fit.shape.astype(np.float32)), evidence, profiles, found.cut is not None
    )


def faults(fits: Sequence[CohortFit]) -> dict[str, str]:
    """Why each unsound fit is dropped: it has no face, or is far worse than the usual fit of its cohort."""
    faced = [one for one in fits if not one.defaced]
    found = {one.subject.name: "its face was removed or hidden" for one in fits if one.defaced}
    for modality in Modality:
        cohort = [one for one in faced if one.subject.modality is modality]
        found |= _outliers(cohort) if cohort else {}
    return found


def _outliers(cohort: Sequence[CohortFit]) -> dict[str, str]:
    found: dict[str, str] = {}
    for measure, sign, slack, reason in (
        ("strain_mm", -1, 0.4, "it lies far from any head of the model"),
        ("skin_support", 1, 0.1, "the skin is not where the image shows it"),
        ("face_support", 1, 0.1, "the face is not where the image shows it"),
        ("vault_support", 1, 0.15, "the vault is not where the image shows it"),
    ):
        values = sign * np.array([getattr(one.evidence, measure) for one in cohort])
        usual = np.median(values)
        floor = usual - max(3.5 * 1.4826 * np.median(np.abs(values - usual)), slack)
        found |= {
            one.subject.name: reason for one, value in zip(cohort, values, strict=True) if value < floor
        }
    return found


def sound(fits: Sequence[CohortFit]) -> list[CohortFit]:
    dropped = faults(fits)
    return [one for one in fits if one.subject.name not in dropped]


class Rounds:
    def __init__(self, learner: ShapeLearner, guide: HeadPrior, cache: Cache) -> None:
        self._learner, self._guide, self._cache = learner, guide, cache
        self._watched = profile_vertices(guide)

    def run(self, subjects: Sequence[CohortScan], rounds: int, progress: Progress) -> list[CohortFit]:
        """CT teaches the skull first. After that, each subject meets a prior learnt without its fold,
        so that a wrong fit cannot keep itself in the model."""
        ct, mr = ([s for s in subjects if s.modality is modality] for modality in (Modality.CT, Modality.MR))
        fits = self.fit("round1", self._guide, ct, portion(progress, 0, 0.25 / rounds))
        self._learn_edges(sound(fits), portion(progress, 0.25 / rounds, 0.7 / rounds))
        from_ct = self.learn(sound(fits), looseness=0.6)
        fits += self.fit("round1", from_ct, mr, portion(progress, 0.7 / rounds, 1 / rounds))
        folds = sorted({subject.fold for subject in subjects})
        for number in range(2, rounds + 1):
            teachers, fits = sound(fits), []
            for index, fold in enumerate(folds):
                start = (number - 1 + index / len(folds)) / rounds
                prior = self.learn([one for one in teachers if one.subject.fold != fold], looseness=0.3)
                members = [subject for subject in subjects if subject.fold == fold]
                fits += self.fit(
                    f"round{number}",
                    prior,
                    members,
                    portion(progress, start, start + 1 / len(folds) / rounds),
                )
        return fits

    def _learn_edges(self, ct: Sequence[CohortFit], progress: Progress) -> None:
        def learn() -> EdgeDetector:
            jobs = [partial(edge_examples, self._guide, one.subject, one.fit) for one in ct]
            examples = self._cache.workers.all(jobs, portion(progress, 0, 0.5), "Simulating MR from the CTs")
            progress(0.5, "Learning the bones of the face in MR")
            return learn_edge_detector(self._guide, examples)

        if len(ct) >= MIN_SUBJECTS:
            self._guide = replace(
                self._guide, edge_detector=self._cache.get("edge-detector", EdgeDetector, learn)
            )

    def learn(self, fits: Sequence[CohortFit], looseness: float = 0.0) -> HeadPrior:
        if len(fits) < MIN_SUBJECTS:
            raise FaceReconstructionError(f"Only {len(fits)} scans fitted well; {MIN_SUBJECTS} are needed.")
        shapes = self._learner.aligned(np.stack([one.fit.shape for one in fits]))
        weights = np.array([weight_of(one.subject.modality) for one in fits])
        examples = [one for one in fits if one.subject.modality is Modality.MR] or fits
        return replace(
            self._guide,
            shape=self._learner.learnt_model(shapes, weights, looseness),
            profiles=learn_profiles(self._watched, np.concatenate([one.profiles for one in examples])),
        )

    def fit(
        self, name: str, prior: HeadPrior, subjects: Sequence[CohortScan], progress: Progress
    ) -> list[CohortFit]:
        job = partial(fit_subject, prior, watched=self._watched, counterparts=self._learner.counterparts)
        outcomes = self._cache.get_all(
            {f"{name}/{s.key}": partial(job, s) for s in subjects},
            _Attempt,
            progress,
            f"Fitting the cohorts, round {name.removeprefix('round')}"
            if name.startswith("round")
            else "Fitting the cohorts",
        )
        return [
            CohortFit(subject, outcome.fit, outcome.evidence, outcome.profiles, outcome.defaced)
            for subject, outcome in zip(subjects, outcomes, strict=True)
            if outcome.fit and outcome.evidence and outcome.profiles is not None
        ]
