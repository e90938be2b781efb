"""From scans and surfaces to the fitted heads that a model is learnt from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..fitting.skull.fit import fit_skull
from ..geometry.surface import Surface
from ..imaging.bone_points import surface_points, threshold_surface
from ..imaging.scan import Modality, working_volume
from ..io.guides import GuideHead
from ..models.head.attributes import Attributes
from ..models.head.detectors import VaultDetector
from ..models.head.model import HeadModel
from ..models.head.prior import HeadPrior
from ..progress import Progress, portion
from ..registration.loop import Fit
from .cache import Cache
from .cohort import CohortScan
from .detectors.vault import learn_vault_detector
from .people import People, Person
from .rounds import Fitted, Rounds, sound
from .shape_learning import ShapeLearner
from .template.mesh import Template, build_template

# The link meets skulls as users make them: thresholded low or high, and fitted with no skin to help.
_THRESHOLDS_HU = (190, 350)


@dataclass(frozen=True, eq=False)
class Guides:
    head: GuideHead
    cranium: Surface
    mandible: Surface


def fit_from_guides(
    guides: Guides,
    subjects: Sequence[CohortScan],
    attributes: Mapping[str, Attributes],
    rounds: int,
    cache: Cache,
    progress: Progress,
) -> tuple[People, list[Fitted]]:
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

    people = _people(kept, attributes, prior_for, cache.given(str(rounds)), portion(progress, 0.85, 1))
    return People(growth.learn(kept), template, people), fits


def fit_from_model(
    base: HeadModel,
    subjects: Sequence[CohortScan],
    attributes: Mapping[str, Attributes],
    cache: Cache,
    progress: Progress,
) -> tuple[People, list[Fitted]]:
    """The same, on the mesh of a model that has never seen these people."""
    template = Template(base.prior.anatomy, base.prior.shape.mean)
    fits = Rounds(ShapeLearner(template), base.prior, cache).fit(
        "scans", base.prior, subjects, portion(progress, 0, 0.6)
    )
    people = _people(sound(fits), attributes, lambda _: base.prior, cache, portion(progress, 0.6, 1))
    return People(base.prior, template, people), fits


def _people(
    fits: Sequence[Fitted],
    attributes: Mapping[str, Attributes],
    prior_for: Callable[[int], HeadPrior],
    cache: Cache,
    progress: Progress,
) -> tuple[Person, ...]:
    cts = [one.subject for one in fits if one.subject.modality is Modality.CT]
    folds = sorted({subject.fold for subject in cts})
    bare: dict[str, list[Fit]] = {}
    for index, fold in enumerate(folds):
        prior = prior_for(fold)
        cases = [(subject, level) for subject in cts if subject.fold == fold for level in _THRESHOLDS_HU]
        jobs = {f"skulls/{s.key}-{level}": partial(_fit_bare_skull, prior, s, level) for s, level in cases}
        own = portion(progress, index / len(folds), (index + 1) / len(folds))
        for (subject, _), fit in zip(
            cases, cache.get_all(jobs, Fit, own, "Fitting bare skulls"), strict=True
        ):
            bare.setdefault(subject.name, []).append(fit)
    return tuple(
        Person(
            s.name,
            s.modality,
            s.fold,
            fit,
            attributes.get(s.name, Attributes()),
            str(s.path.resolve()),
            tuple(bare.get(s.name, ())),
        )
        for s, fit in ((one.subject, one.fit) for one in fits)
    )


def _fit_bare_skull(prior: HeadPrior, subject: CohortScan, level: float) -> Fit:
    fit = fit_skull(prior, surface_points(threshold_surface(working_volume(subject.read()), level)))
    return replace(fit, shape=fit.shape.astype(np.float32))
