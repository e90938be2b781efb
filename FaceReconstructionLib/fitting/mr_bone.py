"""Matches for the skull in MR, where no threshold finds bone."""

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models import appearance
from ..models.head_prior import HeadPrior
from ..registration.matching import RaySource

_SIDEWAYS_MM = 1.5


def mr_bone_sources(prior: HeadPrior, image: Volume, head: Cloud) -> list[RaySource]:
    """What the image says along the normals of the skull, as it lies in `head`."""
    sources = vault_sources(prior, image, head, 4.5)
    if prior.profiles is not None:
        sources.append(_profile_source(prior.profiles, image, head))
    return sources


def vault_sources(prior: HeadPrior, image: Volume, head: Cloud, spacing: float) -> list[RaySource]:
    """The outer table, then the inner."""
    outer = prior.spread(prior.anatomy.vault, spacing)
    rays = head[outer]
    profiles = _thick_profiles(image, rays, appearance.VAULT_SAMPLES)
    # Past the scalp there is only air, so a line may leave the volume there.
    profiles[:, appearance.VAULT_SAMPLES > 4] = np.nan_to_num(profiles[:, appearance.VAULT_SAMPLES > 4])
    seen = np.isfinite(profiles).all(axis=1)
    features, outer, rays = appearance.vault_features(profiles[seen]), outer[seen], rays[seen]
    detector = prior.vault_detector
    return [
        RaySource(outer, rays, appearance.OUTER_TABLE_OFFSETS, detector.outer(features), 0.6),
        RaySource(
            prior.anatomy.opposite[outer], rays, appearance.INNER_TABLE_OFFSETS, detector.inner(features)
        ),
    ]


def _thick_profiles(image: Volume, rays: Cloud, offsets: Array) -> Array:
    """The mean of three parallel lines, which averages noise along the layers and not across them."""
    first = np.cross(rays.normals, np.eye(3)[np.abs(rays.normals).argmin(axis=1)])
    second = np.cross(rays.normals, first)
    sides = (first, 0.87 * second - 0.5 * first, -0.87 * second - 0.5 * first)
    return np.mean(
        [image.profiles(rays.points + _SIDEWAYS_MM * s, rays.normals, offsets) for s in sides], axis=0
    )


def likeness(prior: HeadPrior, image: Volume, head: Cloud) -> float:
    """How well the image around the face and skull base correlates with the cohort's T1.

    Skin alone fits a head in several poses. This is over 0.55 in the right one, and under 0.4 in others.
    """
    if prior.profiles is None:
        return 0.0
    rays = head[prior.profiles.vertices[::3]]
    features = appearance.profile_features(
        image.profiles(rays.points, rays.normals, appearance.PROFILE_SAMPLES)
    )
    seen = np.isfinite(features.sum(axis=1))
    if seen.sum() < 20 or features[seen].std() == 0:
        return 0.0
    return float(np.corrcoef(features[seen].ravel(), prior.profiles.means[::3][seen].ravel())[0, 1])


def _profile_source(learnt: appearance.BoneProfiles, image: Volume, head: Cloud) -> RaySource:
    rays = head[learnt.vertices]
    misfit = learnt.misfit(image.profiles(rays.points, rays.normals, appearance.PROFILE_SEARCH_SAMPLES))
    seen = np.isfinite(misfit).all(axis=1)
    # A Student's t: a scanner unlike the cohort's, or a dental void, gives a flat likelihood and no match.
    likelihoods = (1 + misfit[seen] / 6) ** -7
    likelihoods = likelihoods / likelihoods.max(axis=1, keepdims=True, initial=1e-30) + 0.01
    return RaySource(learnt.vertices[seen], rays[seen], appearance.PROFILE_OFFSETS, likelihoods, 1.5)
