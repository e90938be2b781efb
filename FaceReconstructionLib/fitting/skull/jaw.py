"""Where the mandible is, once the cranium has been found: open, closed, absent, or scanned apart."""

import numpy as np

from ...errors import InputError
from ...geometry.cloud import Cloud
from ...geometry.procrustes import Pose, procrustes
from ...geometry.surface import Surface
from ...geometry.vectors import Array, length
from ...models.head.anatomy import Part
from ...models.head.growth import Growth, follows_jaw, grown, with_open_jaw
from ...models.head.prior import HeadPrior
from ...models.shape_model import Matches
from ...registration.loop import Fit, Stage, fit_model
from ...registration.matching import facing_pairs
from ..placement import HeadFit, Trials, cloud_source, placed_cloud, poses_by_pairs, supported

_OPENINGS = np.radians(np.arange(-8.0, 37.0, 3.0))
_SLIDES_MM = (-3.0, 1.0, 5.0, 10.0)  # the condyles glide forward as the mouth opens
_LEARNT_OPENING = np.radians(14)  # up to here the model's own modes follow
_PRESENT = 0.2
_NEXT_OPENING = np.radians(3.5)  # takes in the steps that the rough search left out
_IS_A_MANDIBLE = 0.55  # of the given bone, on the fitted one; a ball has far less


def with_jaw_found(prior: HeadPrior, fit: Fit, bone: Cloud) -> HeadFit | None:
    """None if there is no mandible. Left to closest points, an open one is drawn to the upper teeth."""
    parts = prior.anatomy.parts
    # Its lower part, since teeth and condyles find the cranium's bone to lie on.
    probes = prior.spread(prior.regions.mandibular_body, 5.0)
    jaw, sparse = Surface(fit.shape, prior.anatomy.triangles).cloud[probes], bone.thinned(2.5)

    def moved(points: Array, own: Array, opening: float, slide: float) -> Array:
        return with_open_jaw(points, own, opening) + follows_jaw(points, own)[:, None] * [0, slide, 0]

    def support(motion: tuple[float, float]) -> float:
        points, tips = (
            fit.pose(moved(at, parts[probes], *motion)) for at in (jaw.points, jaw.points + jaw.normals)
        )
        seekers, found = facing_pairs(Cloud(points, tips - points), sparse, 4.0)
        return float(
            np.exp(-np.square(length(points[seekers] - sparse.points[found]) / 5)).sum() / len(probes)
        )

    rough = max(((opening, slide) for opening in _OPENINGS[::2] for slide in _SLIDES_MM[1::2]), key=support)
    opening, slide = max(
        ((o, s) for o in _OPENINGS if abs(o - rough[0]) < _NEXT_OPENING for s in _SLIDES_MM), key=support
    )
    if support((opening, slide)) < _PRESENT:
        return None
    growth = Growth(opening=float(max(opening - _LEARNT_OPENING, 0)))
    model, some = grown(prior, growth).shape, prior.spread(prior.on_skull, 12.0)
    targets = moved(fit.shape[some], parts[some], opening, slide)
    coefficients = model.infer(Matches.of_points(some, targets, 12.0))[0]
    return HeadFit(fit.pose, coefficients, model.instance(coefficients), growth)


def seat_mandible(prior: HeadPrior, cranium: Fit, mandible: Cloud) -> Pose:
    """The motion that sets a separate mandible into the joints of a cranium, with the teeth meeting."""
    anatomy, region = prior.anatomy, prior.anatomy.parts == Part.MANDIBLE
    starts = poses_by_pairs(anatomy.surface(prior.shape.mean, Part.MANDIBLE), mandible)
    own = Trials(prior, region, mandible).best(starts)[0] if starts else Fit.at(prior.shape, Pose.identity())
    source = cloud_source(prior, region, mandible, 4.0, 2.0)
    own = fit_model(prior.shape, anatomy.triangles, own, [source], (Stage(8, 2.5, 3), Stage(4, 1.2, 3)))
    if supported(mandible.thinned(4.0), placed_cloud(prior, own)[region], 2.0).mean() < _IS_A_MANDIBLE:
        raise InputError("What was given as the mandible does not have the shape of a human one.")

    condyles = np.flatnonzero(prior.regions.condyles)
    lower, upper = prior.regions.opposing_teeth

    def gap(opening: float) -> float:
        teeth = with_open_jaw(cranium.shape[lower], anatomy.parts[lower], opening)
        return abs(float(np.quantile((cranium.shape[upper] - teeth)[:, 2], 0.2)))

    closed = with_open_jaw(cranium.shape, anatomy.parts, min(np.linspace(-0.15, 0.1, 51), key=gap))
    # The joints decide where it sits; the teeth decide only how far it is turned about them.
    held = np.concatenate([condyles, lower])
    weights = np.repeat([4 / len(condyles), 1 / len(lower)], [len(condyles), len(lower)])
    return procrustes(own.vertices[held], cranium.pose(closed[held]), weights)
