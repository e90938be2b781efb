"""Matches for the skull in MR, where no threshold finds bone."""

import numpy as np

from ...geometry.cloud import Cloud
from ...geometry.vectors import Array, at_most, length, tangents
from ...geometry.volume import Volume
from ...models.head import detectors
from ...models.head.prior import HeadPrior
from ...registration.matching import RaySource
from ...threads import together

_SIDEWAYS_MM, _AROUND_MM = 1.5, 3.0
_LEAST_DIP = 0.1  # of the tissue nearby
# The vault's thickness is about log-normal: in the detector's lines, and at one place in the cohorts.
_TAUGHT_MM, _TAUGHT_SPREAD, _THICKNESS_SPREAD = 6.0, 0.35, 0.25
_THICKNESSES_MM = 3.0, 16.0  # beyond these neither is known well
_VOTERS = 400  # lines that decide the shift of fat


def mr_bone_sources(
    prior: HeadPrior, image: Volume, head: Cloud, wanted: Array | None = None
) -> list[RaySource]:
    """What the image says along the normals of the skull, as it lies in `head`; or of a `wanted` part."""
    wanted = prior.on_skull if wanted is None else wanted
    detector = prior.edge_detector
    vault, edges = together(
        lambda: vault_sources(prior, image, head, 4.5, wanted),
        lambda: [] if detector is None else [_edge_source(detector, image, head, wanted)],
    )
    return vault + edges


def vault_sources(
    prior: HeadPrior, image: Volume, head: Cloud, spacing: float, wanted: Array | None = None
) -> list[RaySource]:
    """The outer table, then the inner."""
    outer = prior.spread(prior.anatomy.vault, spacing)
    voters = outer[at_most(_VOTERS, len(outer))]
    if wanted is not None:
        outer = np.union1d(outer[wanted[outer] | wanted[prior.anatomy.opposite[outer]]], voters)
    rays = head[outer]
    profiles = thick_profiles(image, rays, detectors.VAULT_SAMPLES)
    # Past the scalp there is only air, so a line may leave the volume there.
    profiles[:, detectors.VAULT_SAMPLES > 4] = np.nan_to_num(profiles[:, detectors.VAULT_SAMPLES > 4])
    seen = np.isfinite(profiles).all(axis=1)
    profiles, outer, rays, detector = profiles[seen], outer[seen], rays[seen], prior.vault_detector
    # A voxel's own width and the interpolation between voxels each blur the line.
    blurs = np.clip(0.5 * length(rays.normals @ image.affine[:3, :3]), 0.55, 2.6)
    shift = _fat_shift(detector, detectors.vault_features(profiles, blurs), rays.normals)
    features = detectors.vault_features(profiles, blurs, rays.normals @ shift)
    # The networks have seen only heads, and would find two tables in a line with no dark layer at all.
    walls = np.minimum(
        np.maximum.accumulate(profiles, axis=1), np.maximum.accumulate(profiles[:, ::-1], axis=1)[:, ::-1]
    )
    is_layered = ((walls - profiles).max(axis=1) > _LEAST_DIP)[:, None]
    outer_table, mean = detector.outer(features), prior.shape.mean
    usual = length(mean[outer] - mean[prior.anatomy.opposite[outer]])
    inner_table = _as_thick_as(detector.inner(features), outer_table @ detectors.OUTER_TABLE_OFFSETS, usual)
    outer_table, inner_table = (
        np.where(is_layered, one, 1 / one.shape[1]) for one in (outer_table, inner_table)
    )
    return [
        RaySource(outer, rays, detectors.OUTER_TABLE_OFFSETS, outer_table, 0.6),
        RaySource(prior.anatomy.opposite[outer], rays, detectors.INNER_TABLE_OFFSETS, inner_table),
    ]


def _as_thick_as(inner: Array, outer: Array, usual: Array) -> Array:
    """The inner table's probabilities, given the outer table's offset and the usual thickness at each place.

    A line often allows two readings: thin bone over brain, or thick bone whose marrow hides its inner table.
    The detector weighs them by the thicknesses that it was taught, which are the same all over the head.
    """
    logs = np.log((outer[:, None] - detectors.INNER_TABLE_OFFSETS).clip(*_THICKNESSES_MM))
    taught = np.square((logs - np.log(_TAUGHT_MM)) / _TAUGHT_SPREAD)
    here = np.square((logs - np.log(usual.clip(*_THICKNESSES_MM))[:, None]) / _THICKNESS_SPREAD)
    odds = inner * np.exp(0.5 * (taught - here))
    return odds / odds.sum(axis=1, keepdims=True)


def _fat_shift(detector: detectors.VaultDetector, features: Array, normals: Array) -> Array:
    """Chemical shift moves all fat by one vector.

    One line cannot tell that from anatomy, but all together can.
    """
    some, known = at_most(_VOTERS, len(normals)), detectors.FAT_SHIFTS
    evidence = np.log(detector.shift(features[some]) + 0.01)
    vectors = np.stack(np.meshgrid(known, known, known), axis=-1).reshape(-1, 3)
    vectors = vectors[length(vectors) <= known[-1]]
    step = known[1] - known[0]
    along = normals[some].astype(np.float32) @ (vectors.T / step).astype(np.float32)
    along += np.float32(0.5 - known[0] / step)
    bins = along.astype(np.int32) + len(known) * np.arange(len(some), dtype=np.int32)[:, None]
    # Lines overstate it by a quarter, measured on simulated heads with known shifts.
    return 0.8 * vectors[(evidence.take(bins).sum(axis=0) - length(vectors) ** 2).argmax()]


def thick_profiles(image: Volume, rays: Cloud, offsets: Array) -> Array:
    """The mean of three parallel lines, which averages noise along the layers and not across them."""
    first, second = tangents(rays.normals)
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
    rays = head[prior.profiles.vertices]
    features = detectors.profile_features(
        image.profiles(rays.points, rays.normals, detectors.PROFILE_SAMPLES)
    )
    seen = np.isfinite(features.sum(axis=1))
    if seen.sum() < 20 or features[seen].std() == 0:
        return 0.0
    return float(np.corrcoef(features[seen].ravel(), prior.profiles.means[seen].ravel())[0, 1])


def edge_vertices(prior: HeadPrior, spacing: float) -> Array:
    anatomy = prior.anatomy
    return prior.spread(prior.on_skull & ~anatomy.vault & ~anatomy.vault[anatomy.opposite], spacing)


def edge_features(image: Volume, rays: Cloud, places: Array) -> Array:
    """The image along each ray and around it, and the `places` of the rays."""
    first, second = tangents(rays.normals)
    around = [
        image.profiles(rays.points + _AROUND_MM * side, rays.normals, detectors.EDGE_SIDE_SAMPLES)
        for side in (first, second, -first, -second)
    ]
    seen = np.hstack(
        [
            image.profiles(rays.points, rays.normals, detectors.EDGE_SAMPLES),
            np.mean(around, axis=0),
            np.min(around, axis=0),
            np.max(around, axis=0),
        ]
    )
    return np.hstack([3 * detectors.profile_features(seen) - 1.5, places], dtype=np.float32)


def _edge_source(detector: detectors.EdgeDetector, image: Volume, head: Cloud, wanted: Array) -> RaySource:
    kept = wanted[detector.vertices]
    features = edge_features(image, head[detector.vertices[kept]], detector.places[kept])
    seen = np.isfinite(features.sum(axis=1))
    # The floor allows for what no simulation had, such as a dental void.
    likelihoods, vertices = detector.classifier(features[seen]) + 0.002, detector.vertices[kept][seen]
    return RaySource(vertices, head[vertices], detectors.EDGE_OFFSETS, likelihoods, 0.6)
