"""From scans and surfaces to the fitted heads that a model is learnt from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..fitting.quality.judging import SKULL
from ..fitting.skull.completion import fit_bone_points
from ..geometry.surface import Surface
from ..imaging.bone_points import surface_points, threshold_surface
from ..imaging.scan import Modality, working_volume
from ..io.guides import GuideHead
from ..io.models.limits import starter_limits
from ..models.head.attributes import Attributes
from ..models.head.detectors import VaultDetector
from ..models.head.limits import Measured
from ..models.head.model import HeadModel
from ..models.head.prior import HeadPrior
from ..progress import Progress, portion
from ..registration.loop import Fit
from .cache import Cache
from .cohort import CohortScan
from .detectors.vault import learn_vault_detector
from .limits import learn_limits
from .people import People, Person
from .rounds import CohortFit, Rounds, sound
from .shape_learning import ShapeLearner
from .template.mesh import Template, build_template

# The link meets skulls as users make them: thresholded low or high, and fitted with no skin to help.
_THRESHOLDS_HU = (190, 350)


@dataclass(frozen=True, eq=False)
class Guides:
    head: GuideHead
    cranium: Surface
    mandible: Surface


@dataclass(frozen=True, eq=False)
class BareSkull:
    """A CT's bone, fitted as a user's skull would be."""

    fit: Fit
    measured: Measured


def fit_from_guides(
    guides: Guides,
    subjects: Sequence[CohortScan],
    attributes: Mapping[str, Attributes],
    rounds: int,
    cache: Cache,
    progress: Progress,
) -> tuple[People, list[CohortFit]]:
    """With no model to start from. Also gives every subject's last fit, sound or not."""
    progress(0.0, "Building the template")
    template = cache.get(
        "template", Template, partial(build_template, guides.head, guides.cranium, guides.mandible)
    )
    progress(0.07, "Learning the layers of the vault")
    detector = cache.get("vault-detector", VaultDetector, learn_vault_detector)
    learner = ShapeLearner(template)
    cache = cache.given(*(subject.name + subject.fingerprint for subject in subjects))
    growth = Rounds(
        learner, HeadPrior(template.anatomy, learner.guide_model(guides.head), detector, None), cache
    )
    fits = growth.run(subjects, rounds, portion(progress, 0.15, 0.85))
    kept = sound(fits)

    def prior_for(fold: int) -> HeadPrior:
        return growth.learn([one for one in kept if one.subject.fold != fold])

    skulls = fit_bare_skulls(kept, prior_for, cache.given(str(rounds)), portion(progress, 0.85, 1))
    return _people(growth.learn(kept), template, kept, skulls, attributes), fits


def fit_from_model(
    base: HeadModel,
    subjects: Sequence[CohortScan],
    attributes: Mapping[str, Attributes],
    cache: Cache,
    progress: Progress,
) -> tuple[People, list[CohortFit]]:
    """The same, on the mesh of a model that has never seen these people."""
    template = Template(base.prior.anatomy, base.prior.shape.mean)
    fits = Rounds(ShapeLearner(template), base.prior, cache).fit(
        "scans", base.prior, subjects, portion(progress, 0, 0.6)
    )
    kept = sound(fits)
    skulls = fit_bare_skulls(kept, lambda _: base.prior, cache, portion(progress, 0.6, 1))
    return _people(base.prior, template, kept, skulls, attributes), fits


def fit_bare_skulls(
    fits: Sequence[CohortFit], prior_for: Callable[[int], HeadPrior], cache: Cache, progress: Progress
) -> dict[str, list[BareSkull]]:
    """For each CT by name, with the prior for its fold."""
    cts = [one.subject for one in fits if one.subject.modality is Modality.CT]
    folds = sorted({subject.fold for subject in cts})
    bare: dict[str, list[BareSkull]] = {}
    for index, fold in enumerate(folds):
        prior = prior_for(fold)
        cases = [(subject, level) for subject in cts if subject.fold == fold for level in _THRESHOLDS_HU]
        jobs = {
            f"bare-skulls/{s.key}-{level}": partial(_fit_bare_skull, prior, s, level) for s, level in cases
        }
        own = portion(progress, index / len(folds), (index + 1) / len(folds))
        skulls = cache.get_all(jobs, BareSkull, own, "Fitting bare skulls")
        for (subject, _), skull in zip(cases, skulls, strict=True):
            bare.setdefault(subject.name, []).append(skull)
    return bare


def measured_by_kind(
    fits: Sequence[CohortFit], skulls: Mapping[str, list[BareSkull]]
) -> dict[str, list[Measured]]:
    """What the verdict's limits are learnt from."""
    cohorts: dict[str, list[Measured]] = {
        modality: [one.evidence.regions for one in fits if one.subject.modality is modality]
        for modality in Modality
    }
    return cohorts | {SKULL: [skull.measured for own in skulls.values() for skull in own]}


def _people(
    prior: HeadPrior,
    template: Template,
    fits: Sequence[CohortFit],
    skulls: Mapping[str, list[BareSkull]],
    attributes: Mapping[str, Attributes],
) -> People:
    everyone = tuple(
        Person(
            one.subject.name,
            one.subject.modality,
            one.subject.fold,
            one.fit,
            attributes.get(one.subject.name, Attributes()),
            str(one.subject.path.resolve()),
            tuple(skull.fit for skull in skulls.get(one.subject.name, ())),
        )
        for one in fits
    )
    limits = learn_limits(measured_by_kind(fits, skulls), starter_limits() | prior.limits)
    return People(replace(prior, limits=limits), template, everyone)


def _fit_bare_skull(prior: HeadPrior, subject: CohortScan, level: float) -> BareSkull:
    bone = surface_points(threshold_surface(working_volume(subject.read()), level))
    fit, _, evidence = fit_bone_points(prior, bone)
    return BareSkull(replace(fit, shape=fit.shape.astype(np.float32)), evidence.regions)
