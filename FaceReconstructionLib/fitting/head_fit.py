"""Skin and skull fitted to an MR or CT."""

from dataclasses import replace

from ..errors import FaceReconstructionError
from ..models.head_prior import HeadPrior
from ..progress import Progress, silent
from ..registration.loop import Fit, Stage, deform, fit_model
from ..registration.matching import MatchSource
from ..registration.pose_search import PoseSearch, any_rotation, near_upright
from .bite import BiteSource
from .layers import with_skull_inside, with_thick_bone
from .mr_bone import likeness, mr_bone_sources
from .placement import Trials, cloud_source, head_free_form, near_head, placed_cloud
from .scan import Modality, Scan
from .skull_fit import find_skull

_MIN_SKIN_POINTS = 500
_CONVINCING_LIKENESS = 0.52
_SKIN_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 2))
_BONE_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 3))
_FREE_STAGES = (Stage(7, 1.6), Stage(5, 1.0), Stage(3.5, 0.7))


def fit_head(prior: HeadPrior, scan: Scan, progress: Progress = silent) -> Fit:
    if len(scan.skin) < _MIN_SKIN_POINTS:
        raise FaceReconstructionError("No head was found: the scan shows almost no boundary of air and skin.")
    progress(0.0, "Finding the head")
    # In CT the bone leads: masks, padding and open mouths hide the skin far more than the skull.
    is_ct = scan.modality is Modality.CT
    fit = find_skull(prior, scan.bone) if is_ct else _find_head(prior, scan)
    skin = near_head(scan.skin, fit)
    bone = near_head(scan.bone, fit) if is_ct else None
    # Coarse voxels round off noses and ridges, so the prior's detail counts for more against them.
    variance = max(1.0, scan.blur / 2) ** 2
    triangles = prior.anatomy.triangles

    def bone_sources(fit: Fit, spacing: float) -> list[MatchSource]:
        if bone is not None:
            return [cloud_source(prior, prior.on_skull, bone, spacing, variance)]
        return [*mr_bone_sources(prior, scan.image, placed_cloud(prior, fit)), BiteSource(prior)]

    progress(0.25, "Fitting the skin")
    sparse_skin = cloud_source(prior, prior.on_skin, skin, 6.0, variance)
    fit = fit_model(
        prior.shape, triangles, fit, [sparse_skin, *(bone_sources(fit, 6.0) if is_ct else [])], _SKIN_STAGES
    )

    progress(0.4, "Fitting the skull")
    fit = fit_model(prior.shape, triangles, fit, [sparse_skin, *bone_sources(fit, 6.0)], _BONE_STAGES)

    progress(0.6, "Refining both")
    free_form = head_free_form(prior, 0.55 / variance)
    sources = [cloud_source(prior, prior.on_skin, skin, 2.0, variance), *bone_sources(fit, 2.5)]
    refined = deform(free_form.starting_from(fit.shape), triangles, fit, sources, _FREE_STAGES)
    shape = with_thick_bone(prior.anatomy, refined.shape, prior.shape.mean)
    return replace(refined, shape=with_skull_inside(prior.anatomy, shape))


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
