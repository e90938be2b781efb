"""Where the rounded tip of a caliper stops on the given bone, in a mesh or in a CT."""

from typing import Protocol

import numpy as np
from scipy import ndimage

from ...geometry.cloud import Cloud, search_tree
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length
from ...geometry.volume import Volume
from .definitions import Site

REACH_MM = 3.5  # bone further from the fitted skull is another bone, or a wall behind a hole
_FINE_MM = 0.6  # between samples of a mesh

_STANDARD_VOXEL_MM = 2.0  # a finer CT is blurred to this, so that a measure does not depend on the scanner
_VARIANCE = 1 / 3  # of a voxel's side squared: 1/12 for its width, and 1/4 for the spline that reads it
_STEP_MM, _RING_MM = 0.4, 0.9  # between samples along a ray, and between rings of rays under a tip
_FOOT_MM, _TABLE_MM = 1.2, 3.2  # an edge starts so far outside the faintest bone, and peaks so far inside
_EDGE_MM = 2.4  # a knife's edge thickens behind this, and has no peak of its own
_HEIGHTS_MM = np.arange(REACH_MM + 2, -REACH_MM - _TABLE_MM, -_STEP_MM)
_RING = np.exp(2j * np.pi * np.arange(8) / 8)  # as x + iy
_FAINTEST_HU = 170.0  # of bone so blurred, over what surrounds it
_COMPACT_HU, _DENSEST = 1500.0, 0.99  # less in a scan that has no bone so dense, at that quantile
_INSIDE_MM, _BESIDE_MM = 2.0, 4.0  # from the bone's surface, and clear of its blur
_HALF_WIDTH = np.sqrt(2 * np.log(2))  # of a Gaussian at half its height, in SDs


class Tip(Protocol):
    def __call__(self, seeds: Array, outward: Array, site: Site) -> Array:
        """How far `outward` of each seed it stops, in mm. NaN where it meets no bone."""


class OnMesh:
    def __init__(self, bone: Surface) -> None:
        self._bone = bone
        self._corner = bone.vertices.astype(np.float32).take(bone.triangles[:, 0], axis=0).T.copy()

    def __call__(self, seeds: Array, outward: Array, site: Site) -> Array:
        samples = self._samples_near(seeds)
        pairs = search_tree(seeds).sparse_distance_matrix(
            search_tree(samples), REACH_MM, output_type="ndarray"
        )
        heights = (samples @ outward)[pairs["j"]] - (seeds @ outward)[pairs["i"]]
        aside = np.square(pairs["v"]) - np.square(heights)
        under, highest = aside < site.tip_mm**2, np.full(len(seeds), np.nan)
        np.fmax.at(highest, pairs["i"][under], (heights - aside / (2 * site.tip_mm))[under])
        return highest

    def _samples_near(self, seeds: Array) -> Array:
        near = self._bone.with_triangles(self._bone.triangles[in_box(self._corner, seeds, 3 * REACH_MM)])
        if not len(near.triangles):
            return np.zeros((0, 3))
        corners = near.corners
        area = length(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])).sum() / 2
        own = Surface(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))
        return own.sample(int(area / _FINE_MM**2) + 1).points


class InCt:
    """A threshold moves outward with blur on dense bone, and inward on thin. This edge does not.

    It is at half the peak of the outer table. That is true of thick compact bone, and up to the blur's half
    width outside a thin plate, whose peak falls short of compact bone's. So much is taken off.
    """

    def __init__(self, ct: Volume, skull: Cloud) -> None:
        """`skull` is the fitted one."""
        self._ct = ct
        self._sds = np.sqrt(_VARIANCE * np.maximum((_STANDARD_VOXEL_MM / ct.spacing) ** 2 - 1, 0))  # voxels
        # Six points stand for the blur, which would be slow over the whole scan.
        spread = np.sqrt(3) * self._sds * np.vstack([np.eye(3), -np.eye(3)])
        indices = ct.to_index(skull.points - _INSIDE_MM * skull.normals)[:, None] + spread
        inside = _spline(ct.voxels, indices).mean(axis=1)
        beside = ct.sample(skull.points + _BESIDE_MM * skull.normals)
        self._around_hu = np.nanmedian(beside)  # soft tissue, or the air around a dry skull
        self._compact_hu = min(np.nanquantile(inside, _DENSEST), _COMPACT_HU)

    def __call__(self, seeds: Array, outward: Array, site: Site) -> Array:
        aside = np.append(0, np.outer(np.arange(_RING_MM, site.tip_mm, _RING_MM), _RING))
        rays = np.column_stack([aside.real, aside.imag]) @ np.linalg.svd(outward[None])[2][1:]
        rays += (np.abs(aside) ** 2 / (2 * site.tip_mm))[:, None] * outward
        values = self._read(seeds[:, None, None] + rays[:, None] + _HEIGHTS_MM[:, None] * outward)
        depth = _EDGE_MM if site.is_sharp else _TABLE_MM
        heights, peaks = _edges(values.max(axis=1) - self._around_hu, depth)
        if not site.is_sharp:  # a plate that is met edge on is faint, but no fatter
            shortfall = np.maximum(1 - peaks / (self._compact_hu - self._around_hu), 0)
            heights -= _HALF_WIDTH * self._blur_along(outward) * shortfall
        return np.where(np.abs(heights) < REACH_MM, heights, np.nan)

    def _blur_along(self, direction: Array) -> float:
        """Its SD in mm."""
        ct = self._ct
        sides = np.maximum(ct.spacing, _STANDARD_VOXEL_MM) * (direction @ ct.affine[:3, :3] / ct.spacing)
        return float(np.sqrt(_VARIANCE) * length(sides))

    def _read(self, points: Array) -> Array:
        """As at the standard voxel size."""
        voxels, indices, margin = self._ct.voxels, self._ct.to_index(points.reshape(-1, 3)), 3 * self._sds + 2
        low = np.clip(indices.min(axis=0) - margin, 0, np.array(voxels.shape) - 1).astype(int)
        high = np.maximum(indices.max(axis=0) + margin + 1, 1).astype(int)
        patch = ndimage.gaussian_filter(voxels[tuple(map(slice, low, high))], self._sds, output=np.float32)
        return _spline(patch, indices - low).reshape(points.shape[:-1])


def _spline(voxels: Array, indices: Array) -> Array:
    """A quadratic B-spline blurs alike wherever a point falls among the voxels. NaN beyond them."""
    return ndimage.map_coordinates(
        voxels, np.moveaxis(indices, -1, 0), np.float32, order=2, prefilter=False, cval=np.nan
    )


def _edges(profiles: Array, depth: float) -> tuple[Array, Array]:
    """Of each profile's edge that is nearest to its seed: its height or NaN, and its peak within `depth`."""
    rises = (profiles[:, :-1] < _FAINTEST_HU) & (profiles[:, 1:] >= _FAINTEST_HU)
    start = _HEIGHTS_MM[np.where(rises, np.abs(_HEIGHTS_MM[:-1]), np.inf).argmin(axis=1), None]
    on_edge = (start + _FOOT_MM >= _HEIGHTS_MM) & (start - depth <= _HEIGHTS_MM)
    highest = np.fmax.accumulate(np.where(on_edge, profiles, 0), axis=1)
    heights = [np.interp(own[-1] / 2, own, _HEIGHTS_MM) for own in highest]
    return np.where(rises.any(axis=1), heights, np.nan), highest[:, -1]


def in_box(columns: Array, around: Array, margin: float) -> Array:
    """For points given as (3, n)."""
    low, high = (
        bound.astype(columns.dtype) for bound in (around.min(axis=0) - margin, around.max(axis=0) + margin)
    )
    return ((columns > low[:, None]) & (columns < high[:, None])).all(axis=0)
