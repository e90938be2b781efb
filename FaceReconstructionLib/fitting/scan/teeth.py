"""Teeth that the model has and the scan lacks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from ...geometry.cloud import Cloud, search_tree
from ...geometry.meshing.smoothing import carried_in, smoothed
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length
from ...imaging.scan import CTScan, MRScan
from ...models.head.anatomy import Part
from ...models.head.growth import grown
from ...models.head.prior import HeadPrior, once_per_prior
from ..placement import HeadFit, placed_cloud

_CROWN_MM, _SOCKET_MM = 8.0, 16.0  # from the bite: the crowns, and the bone that shrinks once they are lost
_BONE_HU = 200.0
_OFFSETS = np.arange(-2.0, 1.1, 1.0)  # about a vertex, along its normal
_OFFSETS_IN_MR = np.arange(-4.0, 1.1, 1.0)
_SOFT_IN_MR = 0.5  # of the tissue nearby; teeth stay under this even in thick slices
_LOST_MM = 2.0  # lower than the mean jaw, which is itself partly of toothless heads
_TOOTH_HU, _NEARLY_ALL = 1100.0, 0.8  # dentine is brighter than the ridge of a jaw
_BASE_MM = 22.0  # bone this far from the bite does not shrink


@once_per_prior
def from_bite(prior: HeadPrior) -> Array:
    """How far each vertex of the skull is from its own jaw's biting surface, in the mean head."""
    mean, gaps = prior.shape.mean, np.full(len(prior.shape.mean), np.inf)
    for part, biting in zip((Part.MANDIBLE, Part.CRANIUM), prior.regions.opposing_teeth, strict=True):
        own = prior.anatomy.parts == part
        gaps[own] = search_tree(mean[biting]).query(mean[own], distance_upper_bound=2 * _BASE_MM)[0]
    return gaps


def bare_in_ct(prior: HeadPrior, scan: CTScan, head: Cloud) -> Array:
    """Which vertices of teeth and their sockets stand where the scan has no bone of their jaw."""
    return _bare(prior, head, lambda vertices: _brightest(scan, vertices) < _BONE_HU)


def bare_in_mr(prior: HeadPrior, scan: MRScan, head: Cloud) -> Array:
    """The same where nothing is dark. Air is as dark as teeth, so an open mouth may keep the model's."""
    return _bare(prior, head, lambda vertices: _lines(scan, vertices).min(axis=1) > _SOFT_IN_MR)


def _bare(prior: HeadPrior, head: Cloud, lacks_bone: Callable[[Cloud], Array]) -> Array:
    dental, mesh = from_bite(prior) < _SOCKET_MM, prior.mean_surface
    is_boneless = np.zeros(len(head))
    is_boneless[dental] = lacks_bone(head[dental])
    # A tooth is lost whole, so a lone vertex goes with its neighbours.
    bare = dental & (smoothed(mesh, is_boneless, 2) > 0.5)
    # Crowns that this parts from their jaw were standing on the other jaw's teeth, or on a denture.
    kept = np.flatnonzero(~bare)
    piece = connected_components(mesh.neighbour_mean[kept][:, kept], directed=False)[1]
    bare[kept] = np.bincount(piece, ~dental[kept])[piece] == 0
    return bare


def _brightest(scan: CTScan, vertices: Cloud) -> Array:
    """NaN where the scan ends or is masked."""
    return scan.image.profiles(vertices.points, vertices.normals, _OFFSETS).max(axis=1)


def _lines(scan: MRScan, vertices: Cloud) -> Array:
    return scan.image.profiles(vertices.points, vertices.normals, _OFFSETS_IN_MR)


def without_teeth(prior: HeadPrior, fit: HeadFit, bare: Array) -> HeadFit:
    """The `bare` vertices are stretched like a skin over the ridge that is left."""
    shape = fit.shape.copy()
    shape[bare] = carried_in(Surface(shape, prior.anatomy.triangles), shape, ~bare, np.inf)
    return replace(fit, shape=shape)


def shrunken_in_ct(prior: HeadPrior, scan: CTScan, fit: HeadFit) -> Array:
    """Which vertices of crowns the fit has drawn down onto a toothless ridge."""
    return _shrunken(prior, fit, lambda vertices: _brightest(scan, vertices) < _TOOTH_HU)


def shrunken_in_mr(prior: HeadPrior, scan: MRScan, fit: HeadFit) -> Array:
    """The same. A tooth is dark throughout, and a ridge has gum over it and marrow in it."""
    return _shrunken(prior, fit, lambda vertices: _lines(scan, vertices)[:, :-2].max(axis=1) > _SOFT_IN_MR)


def _shrunken(prior: HeadPrior, fit: HeadFit, is_no_tooth: Callable[[Cloud], Array]) -> Array:
    gaps, usual = from_bite(prior), grown(prior, fit.growth).shape.mean
    lost, crowns = np.zeros(len(gaps)), gaps < _CROWN_MM
    for part in (Part.CRANIUM, Part.MANDIBLE):
        own = prior.anatomy.parts == part
        tips, base = np.flatnonzero(own & crowns), np.flatnonzero(own & (gaps > _BASE_MM) & np.isfinite(gaps))
        under = base[search_tree(usual[base]).query(usual[tips], 30)[1]]
        heights = [length(shape[tips] - shape[under].mean(axis=1)) for shape in (usual, fit.shape)]
        lost[tips] = heights[0] - heights[1]
    head, is_soft = placed_cloud(prior, fit), np.zeros(len(gaps))
    is_soft[crowns] = is_no_tooth(head[crowns])
    mesh = prior.mean_surface
    is_ridge = smoothed(mesh, is_soft, 4) > _NEARLY_ALL * smoothed(mesh, crowns.astype(float), 4)
    return crowns & is_ridge & (lost > _LOST_MM)
