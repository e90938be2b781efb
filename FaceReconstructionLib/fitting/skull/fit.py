"""The skull model fitted to bone alone, in any pose, and completed where the bone is missing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import FaceReconstructionError
from ...geometry.cloud import Cloud, search_tree
from ...geometry.procrustes import Pose
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...models.head.anatomy import Part
from ...models.head.growth import Growth, grown
from ...models.head.prior import HeadPrior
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
    placed_cloud,
    poses_by_pairs,
    supported,
)
from ..quality.departure import oddity, relative_size, share, strain
from .jaw import with_jaw_found

_MIN_POINTS = 500
_CONVINCING, _DECISIVE = 0.45, 0.62  # shares of the bone that a quick fit explains
_MODEL_STAGES = (Stage(8, 4, 2), Stage(6, 2.5, 3), Stage(4.5, 2, 2))
_FREE_STAGES = (Stage(6, 2.0), Stage(4.5, 1.4), Stage(3.5, 1.0))


@dataclass(frozen=True)
class SkullEvidence:
    """Shares from 0 to 1."""

    facial_support: float  # of the upper face's front that has bone at it
    jaw_support: float
    vault_support: float
    explained: float  # of the bone near the fitted skull that lies on it
    oddity: float
    strain_mm: float
    relative_size: float
    has_eyelids: bool  # both orbits are closed in front, as in skin and never in bone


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
    free_form = head_free_form(prior, 0.4)
    fit = deform(free_form.starting_from(fit.shape), triangles, fit, [dense, *pins], _FREE_STAGES)
    return HeadFit(
        fit.pose, fit.coefficients, with_thick_bone(prior.anatomy, fit.shape, prior.shape.mean), growth
    )


def find_skull(prior: HeadPrior, bone: Cloud) -> Fit:
    if len(bone) < _MIN_POINTS:
        raise FaceReconstructionError("No skull was found: there is almost no bone.")
    trials = Trials(prior, prior.on_skull, bone)
    fit, explained = trials.best(skull_search(prior)(bone, any_rotation(), 4), _DECISIVE)
    if trials.share_explained((fit, explained)) > _CONVINCING:
        return fit
    # That search starts from the braincase, and there may be none.
    anatomy, mean = prior.anatomy, prior.shape.mean
    low = anatomy.triangles[(prior.on_skull & (mean[:, 2] < 65))[anatomy.triangles].all(axis=1)]
    starts = poses_by_pairs(Surface(mean, low), bone)
    return max([(fit, explained), *map(trials, starts)], key=lambda trial: trial[1])[0]


def inferred_bone(prior: HeadPrior, bone: Cloud, fit: Fit) -> Array:
    """For each vertex of the skull, whether it is the model's guess. Specks of either kind are evened out."""
    skull = prior.anatomy.skull_surface(fit.vertices)
    seen = supported(skull.cloud, bone, 2.0).astype(float)
    for _ in range(4):
        seen = skull.neighbour_mean @ seen
    return seen < 0.3


def skull_search(prior: HeadPrior) -> PoseSearch:
    return PoseSearch(prior.mean_cloud[prior.on_skull])


def skull_evidence(prior: HeadPrior, bone: Cloud, fit: HeadFit) -> SkullEvidence:
    anatomy, head, mean = prior.anatomy, placed_cloud(prior, fit), prior.mean_cloud
    marks = anatomy.landmarks(mean.points)
    facial = (anatomy.parts == Part.CRANIUM) & (mean.normals[:, 1] > 0.3)
    facial &= mean.points[:, 1] > marks["skull_ectoconchion_right"][1]
    facial &= mean.points[:, 2] < marks["skull_glabella"][2]
    facial_support, jaw_support, vault_support = (
        share(supported(head[prior.spread(region, 4.0)], bone, 2.0))
        for region in (facial, anatomy.parts == Part.MANDIBLE, anatomy.vault)
    )
    skull, some = head[prior.on_skull], bone.thinned(5.0)
    near = np.isfinite(search_tree(skull.points).query(some.points, distance_upper_bound=15)[0])
    return SkullEvidence(
        facial_support,
        jaw_support,
        vault_support,
        explained=share(supported(some[near], skull, 2.0)),
        oddity=oddity(fit),
        strain_mm=strain(grown(prior, fit.growth), fit, prior.on_skull),
        relative_size=relative_size(prior, fit),
        has_eyelids=all(_is_orbit_closed(prior, bone, fit, side) for side in ("left", "right")),
    )


def _is_orbit_closed(prior: HeadPrior, bone: Cloud, fit: Fit, side: str) -> bool:
    marks = prior.anatomy.landmarks(fit.shape)
    middle = (marks[f"skull_orbitale_{side}"] + marks[f"skull_supraorbitale_{side}"]) / 2
    across, forward, up = (fit.pose.inverse()(bone.points) - middle).T
    lid = (np.hypot(across, up) < 7) & (np.abs(forward) < 13) & (bone.normals @ fit.pose.rotation[:, 1] > 0.5)
    return bool(lid.sum() > 20)
