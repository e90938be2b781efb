"""Skin and skull fitted to an MR or CT."""

from collections.abc import Sequence

import numpy as np

from ...errors import FaceReconstructionError
from ...geometry.procrustes import Pose
from ...imaging.scan import Modality, Scan
from ...models.head.growth import Growth, grown, loosened
from ...models.head.prior import HeadPrior
from ...progress import Progress, silent
from ...registration.loop import Fit, Stage, deform, fit_model
from ...registration.matching import MatchSource
from ...registration.pose.braincase_search import PoseSearch, any_rotation, near_upright
from ...threads import together
from ..layers import in_layers
from ..placement import HeadFit, Trials, head_free_form, placed_cloud
from ..skull.fit import find_skull
from .mr_bone import likeness
from .sources import ScanView

_MIN_SKIN_POINTS = 500
_CONVINCING_LIKENESS = 0.52
_SKIN_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 2))
_BONE_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 3))
_FREE_STAGES = (Stage(7, 1.6), Stage(5, 1.0), Stage(3.5, 0.7))


def fit_head(prior: HeadPrior, scan: Scan, progress: Progress = silent, start: Pose | None = None) -> HeadFit:
    if len(scan.skin) < _MIN_SKIN_POINTS:
        raise FaceReconstructionError("No head was found: the scan shows almost no boundary of air and skin.")
    progress(0.0, "Finding the head")
    # In CT the bone leads: masks, padding and open mouths hide the skin far more than the skull.
    is_ct = scan.modality is Modality.CT
    if start is not None:
        fit = Trials(prior, *((prior.on_skull, scan.bone) if is_ct else (prior.on_skin, scan.skin)))(start)[0]
    else:
        fit = find_skull(prior, scan.bone) if is_ct else _find_head(prior, scan)
    view, triangles = ScanView(prior, scan, fit), prior.anatomy.triangles

    progress(0.25, "Fitting the skin")
    growth, fit = _growth(prior, fit, [view.skin(8.0), *(view.bone(fit, 8.0) if is_ct else [])])
    prior = grown(prior, growth)
    sparse_skin = view.skin(6.0)
    fit = fit_model(
        prior.shape, triangles, fit, [sparse_skin, *(view.bone(fit, 6.0) if is_ct else [])], _SKIN_STAGES
    )

    progress(0.4, "Fitting the skull")
    fit = fit_model(prior.shape, triangles, fit, [sparse_skin, *view.bone(fit, 6.0)], _BONE_STAGES)

    progress(0.6, "Refining both")
    free_form, sources = together(
        lambda: head_free_form(prior, 0.7 / view.variance), lambda: [view.skin(2.0), *view.bone(fit, 2.5)]
    )
    fit = deform(free_form.starting_from(fit.shape), triangles, fit, sources, _FREE_STAGES)
    return HeadFit(fit.pose, fit.coefficients, in_layers(prior, view.with_skin_detail(fit)), growth)


def _growth(prior: HeadPrior, fit: Fit, sources: Sequence[MatchSource]) -> tuple[Growth, Fit]:
    """A child, or a wide open mouth, is found with few modes and much freedom in just those ways."""
    loose = loosened(prior)
    found = fit_model(loose, prior.anatomy.triangles, fit, sources, (Stage(14, 8, 4),))
    if Growth.of(found.coefficients) != Growth():
        found = fit_model(loose, prior.anatomy.triangles, found, sources, (Stage(10, 4, 3),) * 2)
    growth = Growth.of(found.coefficients)
    if growth == Growth():
        return growth, fit
    return growth, Fit(found.pose, np.zeros(prior.shape.mode_count), found.shape)


def _find_head(prior: HeadPrior, scan: Scan) -> Fit:
    """Ever wider sets of starts are tried, the header's orientation first, until one convinces."""
    search, trials = PoseSearch(prior.mean_cloud[prior.on_skin]), Trials(prior, prior.on_skin, scan.skin)
    tried = []
    for starts in (
        lambda: search(scan.skin, near_upright(), 1),
        lambda: search.centred(scan.skin, near_upright((-20, 0, 20), (0,))),
        lambda: search(scan.skin, any_rotation(), 4),
    ):
        for fit, explained in map(trials, starts()):
            alike = likeness(prior, scan.image, placed_cloud(prior, fit))
            tried.append((explained / len(trials.judges) + 0.3 * alike, alike, fit))
        _, alike, best = max(tried, key=lambda trial: trial[0])
        if alike > _CONVINCING_LIKENESS:
            break
    return best
