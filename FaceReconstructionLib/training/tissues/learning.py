"""From fitted cohorts to the tissue atlas and the classifier."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...imaging.scan import Modality
from ...models.head.atlas import TissueModel
from ...models.head.prior import HeadPrior
from ...progress import Progress, portion
from ...registration.loop import Fit
from ...workers import Workers
from ..cache import Cache
from ..cohort import CohortScan
from ..rounds import CohortFit
from .atlas import learn_atlas, tissues_seen
from .classifier import learn_classifier, voxel_examples

LEAST_OF_EACH = 30  # with fewer CTs or T1s, the atlas would show single people


def with_tissues(prior: HeadPrior, fits: Sequence[CohortFit], cache: Cache, progress: Progress) -> HeadPrior:
    """With too few scans the prior keeps what it has, which may be the starter model's."""
    if any(sum(one.subject.modality is kind for one in fits) < LEAST_OF_EACH for kind in Modality):
        return prior
    learn = partial(learn_tissues, prior, [(one.subject, one.fit) for one in fits], cache.workers, progress)
    cache = cache.given(*(one.subject.key for one in fits))
    return replace(prior, tissues=cache.get("tissues", TissueModel, learn))


def learn_tissues(
    prior: HeadPrior, fits: Sequence[tuple[CohortScan, Fit]], workers: Workers, progress: Progress
) -> TissueModel:
    progress(0, "Learning the tissue atlas")
    atlas = learn_atlas(prior, workers.each(partial(tissues_seen, prior, *one) for one in fits))
    jobs = [partial(voxel_examples, prior, atlas, s, fit) for s, fit in fits if s.modality is Modality.CT]
    examples = workers.all(jobs, portion(progress, 0.2, 0.8), "Simulating MR from the CTs")
    progress(0.8, "Learning to classify MR")
    return TissueModel(atlas, learn_classifier(examples))
