"""From guides and cohorts to a head model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..fitting.bone_points import surface_points, threshold_surface
from ..fitting.scan import Modality, working_volume
from ..fitting.skull_fit import fit_skull
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..io.guides import GuideHead
from ..models.appearance import VaultDetector
from ..models.attributes import AttributeRegressor, Attributes
from ..models.head_model import HeadModel
from ..models.head_prior import HeadPrior
from ..models.link import Subspace, to_model_frame
from ..progress import Progress, portion
from ..registration.loop import Fit
from .attribute_learning import MIN_PEOPLE, learn_attribute
from .cache import Cache
from .cohort import Subject
from .link_learning import Pairs, learn_link, learn_subspaces
from .rounds import Fitted, Rounds, sound
from .shape_learning import ShapeLearner
from .template import Template, build_template
from .vault_learning import learn_vault_detector

# The link meets skulls as users make them: thresholded low or high, and fitted with no skin to help.
_THRESHOLDS_HU = (190, 350)


@dataclass(frozen=True, eq=False)
class Guides:
    head: GuideHead
    cranium: Surface
    mandible: Surface


def train_head_model(
    guides: Guides,
    subjects: Sequence[Subject],
    attributes: Mapping[str, Attributes],
    rounds: int,
    cache: Cache,
    progress: Progress,
) -> tuple[HeadModel, list[Fitted]]:
    """The model, with an empty card, and every subject's last fit, sound or not."""
    progress(0.0, "Building the template")
    template = cache.get(
        "template", Template, partial(build_template, guides.head, guides.cranium, guides.mandible)
    )
    progress(0.07, "Learning the layers of the vault")
    detector = cache.get("vault-detector", VaultDetector, learn_vault_detector)
    learner = ShapeLearner(template, guides.head)
    cache = cache.given(*(subject.name + subject.fingerprint for subject in subjects))
    growth = Rounds(learner, HeadPrior(template.anatomy, learner.guide_model(), detector, None), cache)
    fits = growth.run(subjects, rounds, portion(progress, 0.15, 0.82))

    kept = sound(fits)
    bare_skulls = _fit_bare_skulls(growth, kept, cache.given(str(rounds)), portion(progress, 0.82, 0.95))
    progress(0.95, "Learning face from skull")
    prior = growth.learn(kept)
    face, skull = learn_subspaces(prior)
    pairs, owners = _pairs(prior, learner, (face, skull), kept, bare_skulls)
    regressors = _regressors(face, pairs, [attributes.get(name, Attributes()) for name in owners], owners)
    return HeadModel(prior, learn_link(face, skull, pairs), regressors, {}), fits


def _fit_bare_skulls(
    growth: Rounds, fits: Sequence[Fitted], cache: Cache, progress: Progress
) -> dict[str, list[Fit]]:
    subjects = [one.subject for one in fits if one.subject.modality is Modality.CT]
    folds = sorted({subject.fold for subject in subjects})
    found: dict[str, list[Fit]] = {}
    for index, fold in enumerate(folds):
        prior = growth.learn([one for one in fits if one.subject.fold != fold])
        cases = [(subject, level) for subject in subjects if subject.fold == fold for level in _THRESHOLDS_HU]
        jobs = {f"skulls/{s.name}-{level}": partial(_fit_bare_skull, prior, s, level) for s, level in cases}
        own = portion(progress, index / len(folds), (index + 1) / len(folds))
        for (subject, _), fit in zip(
            cases, cache.get_all(jobs, Fit, own, "Fitting bare skulls"), strict=True
        ):
            found.setdefault(subject.name, []).append(fit)
    return found


def _fit_bare_skull(prior: HeadPrior, subject: Subject, level: float) -> Fit:
    fit = fit_skull(prior, surface_points(threshold_surface(working_volume(subject.read()), level)))
    return replace(fit, shape=fit.shape.astype(np.float32))


def _pairs(
    prior: HeadPrior,
    learner: ShapeLearner,
    subspaces: tuple[Subspace, Subspace],
    fits: Sequence[Fitted],
    bare_skulls: Mapping[str, list[Fit]],
) -> tuple[Pairs, list[str]]:
    """Each person's skin over each fit of their skull, and the mirror images; and whose each row is."""
    heads: list[Array] = []
    rows = []
    for one in fits:
        skulls = bare_skulls[one.subject.name] if one.subject.modality is Modality.CT else [one.fit]
        for skull in skulls:
            head = np.vstack([one.fit.vertices[prior.anatomy.skin], skull.vertices[prior.anatomy.skull]])
            head = to_model_frame(prior, head)(head).astype(np.float32)
            heads += [head, learner.mirrored(head)]
            rows += [(1 / len(skulls), one.subject.fold, one.subject.name)] * 2
    weights, folds, owners = zip(*rows, strict=True)
    faces, skull_scores = (subspace.coefficients(prior, np.stack(heads)) for subspace in subspaces)
    return Pairs(faces, skull_scores, np.array(weights), np.array(folds)), list(owners)


def _regressors(
    face: Subspace, pairs: Pairs, attributes: Sequence[Attributes], owners: Sequence[str]
) -> tuple[AttributeRegressor, ...]:
    regressors = []
    for name in ("sex", "age", "weight", "height"):
        values = np.array([stated.numbers().get(name, np.nan) for stated in attributes])
        known = np.isfinite(values)
        people = np.array(owners)[known]
        if len(set(people)) >= MIN_PEOPLE and np.ptp(values[known]) > 0:
            regressors.append(learn_attribute(name, pairs.faces[known], values[known], people, face.sds))
    return tuple(regressors)
