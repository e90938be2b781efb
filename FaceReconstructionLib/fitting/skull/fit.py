"""The skull model fitted to bone alone, in any pose, and completed where the bone is missing."""

from collections.abc import Sequence

from ...errors import FaceReconstructionError
from ...geometry.cloud import Cloud
from ...geometry.meshing.smoothing import smoothed
from ...geometry.procrustes import Pose
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...models.head.anatomy import Part
from ...models.head.growth import Growth, grown
from ...models.head.prior import HeadPrior, once_per_prior
from ...progress import Progress, silent
from ...registration.loop import Fit, Stage, deform, fit_model
from ...registration.matching import MatchSource
from ...registration.pose.braincase_search import PoseSearch, any_rotation
from ..layers import with_thick_bone
from ..placement import (
    HeadFit,
    Trials,
    cloud_source,
    head_free_form,
    near_head,
    poses_by_pairs,
    supported,
)
from .jaw import with_jaw_found

_MIN_POINTS = 500
_SEEN_AROUND = 0.3  # of a vertex's neighbourhood; thin bone in CT is full of small holes
_CONVINCING, _DECISIVE = 0.45, 0.62  # shares of the bone that a quick fit explains
_SMALL_SIZES = (0.87, 0.76)  # against the mean skull: at about five years, and in the first
_CLEARLY_BETTER = 0.06  # in that share; wrong poses differ by less among themselves
_MODEL_STAGES = (Stage(8, 4, 2), Stage(6, 2.5, 3), Stage(4.5, 2, 2))
_FREE_STAGES = (Stage(6, 2.0), Stage(4.5, 1.4), Stage(3.5, 1.0))


def fit_skull(
    prior: HeadPrior,
    bone: Cloud,
    progress: Progress = silent,
    pins: Sequence[MatchSource] = (),
    start: Pose | None = None,
) -> HeadFit:
    """The fit's skin is only what the joint model expects over this skull."""
    progress(0.0, "Finding the skull")
    fit = find_skull(prior, bone) if start is None else Trials(prior, prior.on_skull, bone)(start)[0]
    bone, triangles, cranium = (
        near_head(bone, fit),
        prior.anatomy.triangles,
        prior.anatomy.parts == Part.CRANIUM,
    )

    progress(0.4, "Fitting the skull")
    source = cloud_source(prior, cranium, bone, 9.0, 1.0)
    fit = fit_model(prior.shape, triangles, fit, [source, *pins], (Stage(8, 4, 3),))
    with_jaw = with_jaw_found(prior, fit, bone)
    growth, region = (with_jaw.growth, prior.on_skull) if with_jaw else (Growth(), cranium)
    prior = grown(prior, growth)
    sparse, dense = (cloud_source(prior, region, bone, spacing, 2.0) for spacing in (6.0, 2.5))
    fit = fit_model(prior.shape, triangles, with_jaw or fit, [sparse, *pins], _MODEL_STAGES)

    progress(0.6, "Refining the skull")
    free_form = head_free_form(prior).starting_from(fit.shape, 0.4)
    fit = deform(free_form, triangles, fit, [dense, *pins], _FREE_STAGES)
    return HeadFit(
        fit.pose, fit.coefficients, with_thick_bone(prior.anatomy, fit.shape, prior.shape.mean), growth
    )


def find_skull(prior: HeadPrior, bone: Cloud, may_be_small: bool = False) -> Fit:
    if len(bone) < _MIN_POINTS:
        raise FaceReconstructionError("No skull was found: there is almost no bone.")
    trials = Trials(prior, prior.on_skull, bone)
    fit, explained = trials.best(skull_search(prior)(bone, any_rotation(), 4), _DECISIVE)
    if trials.share_explained((fit, explained)) > _CONVINCING:
        return fit
    # That search starts from the braincase, and there may be none.
    anatomy, mean = prior.anatomy, prior.shape.mean
    low = anatomy.triangles[prior.regions.skull_without_cap[anatomy.triangles].all(axis=1)]
    starts = poses_by_pairs(Surface(mean, low), bone)
    best = max([(fit, explained), *map(trials, starts)], key=lambda trial: trial[1])
    if may_be_small and trials.share_explained(best) <= _CONVINCING:
        return _small_skull(prior, bone, trials.share_explained(best)) or best[0]
    return best[0]


def _small_skull(prior: HeadPrior, bone: Cloud, rival_share: float) -> Fit | None:
    """The searches are rigid, so a child's skull is looked for enlarged. The fit has its true size."""
    found, to_beat = None, rival_share + _CLEARLY_BETTER
    for size in _SMALL_SIZES:
        enlarged = Cloud(bone.points / size, bone.normals)
        trials = Trials(prior, prior.on_skull, enlarged)
        fit, explained = trials.best(skull_search(prior)(enlarged, any_rotation(), 4), _DECISIVE)
        if (share := trials.share_explained((fit, explained))) > to_beat:
            pose = Pose(fit.pose.rotation, size * fit.pose.translation)
            found, to_beat = Fit(pose, fit.coefficients, size * fit.shape), share
        if share > _CONVINCING:
            break
    return found


def inferred_bone(prior: HeadPrior, bone: Cloud, fit: Fit) -> Array:
    """For each vertex of the skull, whether it is the model's guess. Specks of either kind are evened out."""
    skull = prior.anatomy.skull_surface(fit.vertices)
    seen = supported(skull.cloud, bone, 2.0).astype(float)
    seen = smoothed(skull, seen, 4)
    return seen < _SEEN_AROUND


@once_per_prior
def skull_search(prior: HeadPrior) -> PoseSearch:
    return PoseSearch(prior.mean_cloud[prior.on_skull])
