"""The skull model fitted to bone alone, in any pose, and completed where the bone is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import FaceReconstructionError
from ..geometry.cloud import Cloud, search_tree
from ..models.anatomy import Part
from ..models.head_prior import HeadPrior
from ..progress import Progress, silent
from ..registration.loop import Fit, Stage, deform, fit_model
from ..registration.matching import MatchSource
from ..registration.pose_search import PoseSearch, any_rotation
from .evidence import oddity, relative_size, share, strain
from .layers import with_thick_bone
from .placement import Trials, cloud_source, head_free_form, near_head, placed_cloud, supported

_MIN_POINTS = 500
_MODEL_STAGES = (Stage(10, 4, 3), Stage(6, 2.5, 3), Stage(4.5, 2, 2))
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


def fit_skull(
    prior: HeadPrior, bone: Cloud, progress: Progress = silent, pins: Sequence[MatchSource] = ()
) -> Fit:
    """The fit's skin is only what the joint model expects over this skull."""
    progress(0.0, "Finding the skull")
    fit = find_skull(prior, bone)
    bone, triangles = near_head(bone, fit), prior.anatomy.triangles
    sparse, dense = (cloud_source(prior, prior.on_skull, bone, spacing, 2.0) for spacing in (6.0, 2.5))

    progress(0.4, "Fitting the skull")
    fit = fit_model(prior.shape, triangles, fit, [sparse, *pins], _MODEL_STAGES)
    progress(0.6, "Refining the skull")
    free_form = head_free_form(prior, 0.4)
    fit = deform(free_form.starting_from(fit.shape), triangles, fit, [dense, *pins], _FREE_STAGES)
    return replace(fit, shape=with_thick_bone(prior.anatomy, fit.shape, prior.shape.mean))


def find_skull(prior: HeadPrior, bone: Cloud) -> Fit:
    if len(bone) < _MIN_POINTS:
        raise FaceReconstructionError("No skull was found: there is almost no bone.")
    return Trials(prior, prior.on_skull, bone).best(skull_search(prior)(bone, any_rotation(), 4))[0]


def skull_search(prior: HeadPrior) -> PoseSearch:
    return PoseSearch(prior.mean_cloud[prior.on_skull])


def skull_evidence(prior: HeadPrior, bone: Cloud, fit: Fit) -> SkullEvidence:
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
        strain_mm=strain(prior, fit, prior.on_skull),
        relative_size=relative_size(prior, fit),
    )
