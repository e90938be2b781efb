"""Craniometric points on the given bone. The fitted model says only where to look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ...geometry.closest import closest_points
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length, unit
from ...models.head.anatomy import Part
from ...models.head.prior import HeadPrior, once_per_prior
from .definitions import SITES, Seek, Site, names_of
from .tips import REACH_MM, Tip, in_box

_SLIDE_STEP_MM, _MOST_STEPS = 2.0, 6  # either way; a long slide is over bone that curves little
_WHOLE = 0.8  # of the ground over which an extreme is sought: with less, it may have been in the gap
_LEVEL_MM = 0.3  # places so near to an extreme are as good, and the point lies amid them
_MIRRORS = np.array([[1.0, 1, 1], [-1, 1, 1]])  # to the right side and to the left
_ON_MANDIBLE = ("gonion", "condylion_laterale")


@dataclass(frozen=True, eq=False)
class Found:
    point: Array
    is_on_bone: bool  # or it is the fitted model's


def find_points(prior: HeadPrior, head: Array, inferred: Array, tips: Mapping[Part, Tip]) -> dict[str, Found]:
    """All in the model's frame. `inferred` is for each vertex of the `head`."""
    found: dict[str, Found] = {}
    marks = prior.anatomy.landmarks(prior.shape.mean)
    for name, site in SITES.items():
        places = _places(marks[f"skull_{site.beside}"] + site.offset, site)
        part = Part.MANDIBLE if name in _ON_MANDIBLE else Part.CRANIUM
        sides = [
            _Probe(_patch(prior, part, places * mirror, site.outward * mirror), mirror, site, tips[part])
            for mirror in _MIRRORS[: len(names_of(name))]
        ]
        place, is_whole = places[len(places) // 2], True
        if site.slides:
            # Both tips slide together, so a breadth is level.
            points, touched = zip(*(side(places, head, inferred) for side in sides), strict=True)
            usable = np.all(touched, axis=0)
            if is_whole := bool(usable.mean() >= _WHOLE):
                place = softmax(_merits(site, points, found)[usable] / _LEVEL_MM) @ places[usable]
        for own, side in zip(names_of(name), sides, strict=True):
            point, is_on_bone = side(place[None], head, inferred)
            found[own] = Found(point[0], is_whole and bool(is_on_bone[0]))
    return found


def _places(middle: Array, site: Site) -> Array:
    """On the mean head, those over which the tip slides."""
    places = middle[None]
    for slide in np.array(site.slides, float):
        steps = min(round(float(length(slide)) / _SLIDE_STEP_MM), _MOST_STEPS)
        places = (places[:, None] + np.linspace(-1, 1, 2 * steps + 1)[:, None] * slide).reshape(-1, 3)
    return places


def _merits(site: Site, points: Sequence[Array], found: Mapping[str, Found]) -> Array:
    """In mm, for each place of a slide. The one length that is sought so starts at the glabella."""
    if site.seek is Seek.SUTURE:
        return -points[0] @ np.array(site.outward)
    spans = length(points[0] - (points[1] if len(points) > 1 else found["skull_glabella"].point))
    return spans if site.seek is Seek.MOST else -spans


def _patch(prior: HeadPrior, part: Part, places: Array, outward: Array) -> Surface:
    """Of the mean head: the bone about those places that faces the caliper."""
    mean, (triangles, corner) = prior.mean_cloud, _triangles_of(prior)[part]
    near = triangles[in_box(corner, places, 4 * REACH_MM)]
    return Surface(mean.points, near[(mean.normals[near] @ outward > 0).any(axis=1)])


@once_per_prior
def _triangles_of(prior: HeadPrior) -> dict[Part, tuple[Array, Array]]:
    """With the first corner (3, n) of each on the mean head."""
    triangles = prior.anatomy.triangles
    own = {part: triangles[prior.anatomy.parts[triangles[:, 0]] == part] for part in Part}
    return {part: (one, prior.shape.mean[one[:, 0]].T.copy()) for part, one in own.items()}


@dataclass(frozen=True, eq=False)
class _Probe:
    """One tip of a caliper."""

    patch: Surface
    mirror: Array
    site: Site
    tip: Tip

    def __call__(self, places: Array, head: Array, inferred: Array) -> tuple[Array, Array]:
        """Where it stops at each of the right side's places, and whether it stopped on given bone."""
        on, outward = closest_points(self.patch, places * self.mirror), unit(self.mirror * self.site.outward)
        seeds = on.interpolate(head)
        heights = self.tip(seeds, outward, self.site)
        touched = np.isfinite(heights) & (on.interpolate(inferred.astype(float)) <= 1 / 2)
        return seeds + np.where(touched, heights, 0)[:, None] * outward, touched
