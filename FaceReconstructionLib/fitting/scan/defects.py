"""Large openings in the vault, as a craniotomy leaves."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...geometry.cloud import Cloud, search_tree
from ...geometry.vectors import Array, length
from ...imaging.scan import CTScan, MRScan
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior, once_per_prior
from .mr_bone import thick_profiles

_PROBE_MM = 4.5
# Burr holes and venous lakes are smaller. In MR, so are the thin patches of a sound vault; and where the
# background is loud, thin bone is as bright as noise.
_LEAST_IN_CT_MM2, _LEAST_IN_MR_MM2, _LEAST_IN_LOUD_MR_MM2 = 450.0, 800.0, 1800.0
_LEAST_PROBES = 50  # fewer cannot say what is usual in this vault
_NEIGHBOURS = 9
_AIR_IN_MR = 0.2  # of the tissue nearby
_THICKEST_BONE_MM = 16.0
_BONE_HU, _BRIGHTEST_SOFT_HU = 130.0, 55.0
_SINUS_HU = -250.0
_THIN_BONE_MM = 1.5  # a wider voxel shares such bone with soft tissue, and shows it fainter
_OFFSETS = np.arange(-10.0, 3.1, 0.75)
_BEYOND = np.arange(5.0, 36.0, 2.0)
_THICKEST_MM = 3.0  # of a voxel across the bone; thicker ones blur even sound bone away
_MIRRORED_MM = 6.0  # a probe this near the mirror image of another stands for it
# For a sure and for a likely defect: how much brighter than usual its darkest layer is, or what share of
# the other side's darkness it has.
_SURE_LIFT, _LIKELY_LIFT, _SURE_SHARE, _LIKELY_SHARE = 0.5, 0.4, 0.3, 0.45
_BROW_MM = 18.0  # from the edge of the vault


def defects_in_ct(prior: HeadPrior, scan: CTScan, head: Cloud) -> Array:
    """Which vertices of either table stand where the scan shows that there is no bone."""
    rays = head[prior.spread(braincase_outside(prior), _PROBE_MM)]
    profiles = thick_profiles(scan.image, rays, _OFFSETS)
    judged = np.isfinite(profiles).all(axis=1)
    if judged.sum() < _LEAST_PROBES:
        return np.zeros(len(head), bool)
    rays = rays[judged]
    near = search_tree(rays.points).query(rays.points, _NEIGHBOURS)[1]
    filled = np.minimum(_THIN_BONE_MM / length(rays.normals @ scan.image.affine[:3, :3]), 1)
    level = _BRIGHTEST_SOFT_HU + filled * (_BONE_HU - _BRIGHTEST_SOFT_HU)
    profiles = profiles[judged]
    # Air under tissue is a sinus, whose wall may be too thin to show. A sunken flap has its air outside.
    over_sinus = (profiles.min(axis=1) < _SINUS_HU) & (profiles[:, -1] > _SINUS_HU)
    boneless = ((profiles.max(axis=1) < level) & ~over_sinus)[near].mean(axis=1) > 0.5
    return _in_openings(prior, head, rays, boneless, boneless, _LEAST_IN_CT_MM2)


def defects_in_mr(prior: HeadPrior, scan: MRScan, head: Cloud) -> Array:
    """As `defects_in_ct`, of the vault alone."""
    probes = prior.spread(prior.anatomy.vault, _PROBE_MM)
    rays = head[probes]
    profiles = thick_profiles(scan.image, rays, _OFFSETS)
    judged = np.isfinite(profiles).all(axis=1) & (
        length(rays.normals @ scan.image.affine[:3, :3]) < _THICKEST_MM
    )
    # Where the face wraps around onto the head, it hides the bone and the air beyond it.
    judged &= (scan.image.profiles(rays.points, rays.normals, _BEYOND) < _AIR_IN_MR).any(axis=1)
    if judged.sum() < _LEAST_PROBES:
        return np.zeros(len(head), bool)
    rays = rays[judged]
    near = search_tree(rays.points).query(rays.points, _NEIGHBOURS)[1]
    sure, likely = _boneless_in_mr(profiles[judged], near, prior.shape.mean[probes[judged]])
    return _in_openings(
        prior, head, rays, sure, likely, _LEAST_IN_LOUD_MR_MM2 if scan.is_loud else _LEAST_IN_MR_MM2
    )


def _in_openings(
    prior: HeadPrior, head: Cloud, rays: Cloud, sure: Array, likely: Array, least: float
) -> Array:
    """The vertices under each patch of `likely` boneless rays whose `sure` ones cover `least` mm²."""
    found, tree = np.zeros(len(head), bool), search_tree(rays.points)
    gaps, near = tree.query(rays.points, _NEIGHBOURS)
    linked = likely[:, None] & likely[near] & (gaps < 2 * _PROBE_MM)
    links = sparse.coo_array((linked[linked], (np.nonzero(linked)[0], near[linked])), (len(rays),) * 2)
    piece = connected_components(links, directed=False)[1]
    area = np.pi * np.median(gaps[:, -1]) ** 2 / (_NEIGHBOURS - 0.5)  # that each probe stands for
    is_open = np.bincount(piece, sure)[piece] * area > least
    if is_open.any():
        cranium = np.flatnonzero(prior.anatomy.parts == Part.CRANIUM)
        gaps, nearest = tree.query(head.points[cranium])
        aside = length(np.cross(head.points[cranium] - rays.points[nearest], rays.normals[nearest]))
        found[cranium] = is_open[nearest] & (gaps < _THICKEST_BONE_MM) & (aside < 1.5 * _PROBE_MM)
    return found


def _boneless_in_mr(profiles: Array, near: Array, places: Array) -> tuple[Array, Array]:
    """Surely, and likely. Either nothing is dark, or far less than on the other side of the head."""
    troughs = np.median(profiles.min(axis=1)[near], axis=1)
    usual = float(np.median(troughs))
    darkness = np.median(np.maximum(usual + 0.4 - profiles, 0).mean(axis=1)[near], axis=1)
    gaps, opposite = search_tree(places).query(places * [-1, 1, 1])
    relative = np.where(
        (gaps < _MIRRORED_MM) & (darkness[opposite] > 0.5 * np.median(darkness)),
        darkness / (darkness[opposite] + 1e-6),
        1,
    )
    return (troughs > usual + _SURE_LIFT) | (relative < _SURE_SHARE), (troughs > usual + _LIKELY_LIFT) | (
        relative < _LIKELY_SHARE
    )


@once_per_prior
def braincase_outside(prior: HeadPrior) -> Array:
    """The outer table above the base: the vault, with the brow and temples."""
    anatomy, mean = prior.anatomy, prior.mean_cloud
    inner = np.isin(np.arange(len(mean)), anatomy.cavity_triangles)
    near_vault = (
        search_tree(mean.points[anatomy.vault]).query(mean.points, distance_upper_bound=_BROW_MM)[0]
        < _BROW_MM
    )
    return near_vault & (anatomy.parts == Part.CRANIUM) & ~inner & (mean.normals[:, 2] > -0.5)


def defect_area(prior: HeadPrior, vertices: Array, defect: Array) -> float:
    """Of the outer table, in cm²."""
    if not defect.any():
        return 0.0
    skull = prior.anatomy.skull_surface(vertices)
    outside = (defect & braincase_outside(prior))[prior.anatomy.skull]
    return float(length(skull.area_vectors) @ outside[skull.triangles].mean(axis=1) / 100)
