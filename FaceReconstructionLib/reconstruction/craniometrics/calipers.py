"""Craniometric points on the given bone. The fitted model says only where to look."""

from dataclasses import dataclass

import numpy as np

from ...geometry.closest import closest_points
from ...geometry.cloud import search_tree
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length, unit
from ...geometry.volume import Volume
from ...imaging.bone_points import BONE_HU
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior
from .definitions import SITES, Seek, Site, names_of

_TIP_MM = 1.5  # the radius of the caliper's tip
_REACH_MM = 3.5  # bone further from the fitted skull is another bone, or a wall behind a hole
_SLIDE_STEP_MM = 2.0
_WHOLE = 0.8  # of the ground over which an extreme is sought: with less, it may have been in the gap
_FINE_MM = 0.6  # between samples of the bone
_DEPTHS_MM = np.arange(-0.5, 2.6, 0.25)  # through the outer table, and short of the next
_ON_MANDIBLE = ("gonion", "condylion_laterale")


@dataclass(frozen=True, eq=False)
class Found:
    point: Array
    is_on_bone: bool  # or it is the fitted model's


def find_points(
    prior: HeadPrior, head: Array, inferred: Array, bone: Surface, ct: Volume | None
) -> dict[str, Found]:
    """All in the model's frame. `inferred` is for each vertex of the `head`, and `ct` the bone's source."""
    found: dict[str, Found] = {}
    probe = _Probe(prior, head, inferred, bone, ct)
    for name, site in SITES.items():
        mirrors = np.array([[1, 1, 1], [-1, 1, 1]])[: len(names_of(name))]
        part = Part.MANDIBLE if name in _ON_MANDIBLE else Part.CRANIUM
        points, touched = (
            np.array(one) for one in zip(*(probe(site, part, m) for m in mirrors), strict=True)
        )
        chosen, usable = 0, touched.all(axis=0)
        if site.slides:
            # Both tips slide together, so a breadth is level. The one such length starts at the glabella.
            spans = length(points[0] - (points[1] if len(points) > 1 else found["skull_glabella"].point))
            scores = np.where(usable, spans if site.seek is Seek.MOST else -spans, -np.inf)
            is_whole = usable.mean() >= _WHOLE
            chosen, touched = (int(scores.argmax()) if is_whole else len(spans) // 2), touched & is_whole
        for side, own in enumerate(names_of(name)):
            found[own] = Found(points[side, chosen], bool(touched[side, chosen]))
    return found


class _Probe:
    def __init__(
        self, prior: HeadPrior, head: Array, inferred: Array, bone: Surface, ct: Volume | None
    ) -> None:
        self._prior, self._head, self._inferred, self._bone = prior, head, inferred, bone
        self._ct = ct
        self._marks = prior.anatomy.landmarks(prior.shape.mean)
        self._corner = bone.vertices.take(bone.triangles[:, 0], axis=0).T.astype(np.float32, order="C")

    def __call__(self, site: Site, part: Part, mirror: Array) -> tuple[Array, Array]:
        """Where the tip stops at each step of its slide, and whether it stopped on given bone."""
        outward = unit(np.array(site.outward, float)) * mirror
        seeds, guessed = self._on_fitted_skull(site, part, mirror, outward)
        samples = self._samples_near(seeds)
        tips, touched = seeds.copy(), np.zeros(len(seeds), bool)
        for index, near in enumerate(search_tree(samples).query_ball_point(seeds, _REACH_MM)):
            offsets = samples[near] - seeds[index]
            heights = offsets @ outward
            aside = np.square(offsets).sum(axis=1) - np.square(heights)
            under = aside < _TIP_MM**2
            if under.any() and not guessed[index]:
                tips[index] += outward * (heights - aside / (2 * _TIP_MM))[under].max()
                touched[index] = True
        if self._ct is not None:
            tips -= (touched * _fattening(self._ct, tips, outward))[:, None] * outward
        return tips, touched

    def _on_fitted_skull(self, site: Site, part: Part, mirror: Array, outward: Array) -> tuple[Array, Array]:
        places = (self._marks[f"skull_{site.beside}"] + site.offset)[None]
        for slide in np.array(site.slides, float):
            steps = np.linspace(-1, 1, 2 * round(float(length(slide)) / _SLIDE_STEP_MM) + 1)
            places = (places[:, None] + steps[:, None] * slide).reshape(-1, 3)
        places, prior = places * mirror, self._prior
        mean = prior.mean_cloud
        facing = (prior.anatomy.parts == part) & (mean.normals @ outward > 0)
        facing &= _in_box(mean.points.T, places, 3 * _REACH_MM)
        triangles = prior.anatomy.triangles[facing[prior.anatomy.triangles].any(axis=1)]
        on = closest_points(Surface(mean.points, triangles), places)
        return on.interpolate(self._head), on.interpolate(self._inferred.astype(float)) > 1 / 2

    def _samples_near(self, seeds: Array) -> Array:
        near = self._bone.with_triangles(self._bone.triangles[_in_box(self._corner, seeds, 3 * _REACH_MM)])
        if not len(near.triangles):
            return np.zeros((0, 3))
        corners = near.corners
        area = length(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])).sum() / 2
        own = Surface(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))
        return own.sample(int(area / _FINE_MM**2) + 1).points


def _fattening(ct: Volume, points: Array, outward: Array) -> Array:
    """How far blur has carried the thresholded surface beyond the edge, which is at half the bone's peak."""
    profiles = np.nan_to_num(ct.profiles(points, np.tile(outward, (len(points), 1)), -_DEPTHS_MM))
    highest = np.maximum.accumulate(profiles, axis=1)
    levels = np.maximum(highest[:, -1] / 2, BONE_HU)
    depths = [
        np.interp([BONE_HU, level], own, _DEPTHS_MM) for level, own in zip(levels, highest, strict=True)
    ]
    return np.diff(depths)[:, 0]


def _in_box(columns: Array, around: Array, margin: float) -> Array:
    """For points given as (3, n)."""
    low, high = (
        bound.astype(columns.dtype) for bound in (around.min(axis=0) - margin, around.max(axis=0) + margin)
    )
    return ((columns > low[:, None]) & (columns < high[:, None])).all(axis=0)
