"""Measures of each region of a fit: how much was seen, how well it is borne out, and how forced it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.cloud import Cloud, search_tree
from ...geometry.surface import Surface
from ...geometry.vectors import Array, at_most, dot
from ...models.head.growth import grown
from ...models.head.limits import Measured
from ...models.head.prior import HeadPrior
from ...models.head.regions import Region
from ...models.shape_model import Matches, ShapeModel, rigid_modes
from ...registration.loop import POSE_SD
from ..placement import HeadFit, near_head

SKIN, BONE = "skin", "bone"
_PROBE_MM = 4.0
_ENOUGH_SEEN = 0.15  # of a region; less is a rim, where any fit is poor
_FEWEST_POINTS, _FEWEST_OTHERS = 20, 50
_REACH_MM = {SKIN: 15.0, BONE: 10.0}  # data further off is something else, such as the spine or the couch
_ON_SURFACE_MM = 3.0  # nearer than this, a point may lie between vertices, and its height counts
_PEAK = 0.95
_THINNEST = 0.15  # the share of a region's bone whose cover of tissue varies least
_MOST_PROBES, _INDEPENDENT_POINTS = 500, 10
_INDEPENDENT_IN_A_HEAD = 100
_LEVEL_SD_MM = 1.5  # a threshold, or the blur of coarse voxels, moves a whole surface in or out


@dataclass(frozen=True, eq=False)
class Observation:
    """A fit beside what it was fitted to."""

    prior: HeadPrior
    fit: HeadFit
    seen: Array  # (n,) bool, as in the record
    supported: Array  # (n,) bool: an edge lies close by
    skin: Cloud | None  # the data's points: none of skin for a bare skull, and none of bone for an MR
    bone: Cloud | None

    @cached_property
    def layers(self) -> dict[str, Array]:
        if self.skin is None:
            return {BONE: self.prior.on_skull}
        return {SKIN: self.prior.on_skin, BONE: self.prior.on_skull}

    @cached_property
    def shape(self) -> Cloud:
        """In the model's frame."""
        return Surface(self.fit.shape, self.prior.anatomy.triangles).cloud

    @cached_property
    def grown_prior(self) -> HeadPrior:
        """A child or an open mouth is reported as that, and not again as strain."""
        return grown(self.prior, self.fit.growth)

    @cached_property
    def free_form(self) -> Array:
        """How far each vertex had to leave the model."""
        return self.fit.shape - self.grown_prior.shape.instance(self.fit.coefficients)


def measure_regions(observed: Observation) -> Measured:
    prior, strains = observed.prior, np.abs(dot(observed.free_form, observed.shape.normals))
    clouds = {SKIN: observed.skin, BONE: observed.bone}
    residuals = {layer: _residuals(observed, layer, cloud) for layer, cloud in clouds.items() if cloud}
    measured: Measured = {}
    offsets = _offsets(observed)
    for region, members in prior.regions.judged.items():
        values: dict[str, float] = {}
        judged: dict[str, Array] = {}
        for layer, on_layer in observed.layers.items():
            probes = prior.spread(members & on_layer, _PROBE_MM)
            if not len(probes):
                continue
            values[f"{layer}_seen"] = observed.seen[probes].mean()
            if values[f"{layer}_seen"] < _ENOUGH_SEEN:
                continue
            judged[layer] = probes = probes[observed.seen[probes]]
            values[f"{layer}_support"] = observed.supported[probes].mean()
            values[f"{layer}_strain_mm"] = strains[probes].mean()
            values[f"{layer}_peak_strain_mm"] = np.quantile(strains[probes], _PEAK)
            if layer in residuals:
                nearest, distances = residuals[layer]
                if members[nearest].sum() > _FEWEST_POINTS:
                    values[f"{layer}_residual_mm"] = distances[members[nearest]].mean()
        if judged:
            values["mahalanobis"] = _mahalanobis(observed, np.concatenate(list(judged.values())))
        if judged and region in offsets:
            values["offset_mm"] = offsets[region]
        if len(judged) > 1 and region != Region.BASE:
            values["extra_tissue_mm"] = _extra_tissue(observed, judged[SKIN], judged[BONE])
        measured[region] = values
    return measured


def _residuals(observed: Observation, layer: str, data: Cloud) -> tuple[Array, Array]:
    """For the data near a layer: each point's nearest vertex, and how far from the surface it lies."""
    points = observed.fit.pose.inverse()(near_head(data, observed.fit).thinned(_ON_SURFACE_MM).points)
    vertices = np.flatnonzero(observed.layers[layer])
    distances, nearest = search_tree(observed.shape.points[vertices]).query(
        points, distance_upper_bound=_REACH_MM[layer]
    )
    near = np.isfinite(distances)
    nearest, distances = vertices[nearest[near]], distances[near]
    heights = dot(points[near] - observed.shape.points[nearest], observed.shape.normals[nearest])
    kept = observed.seen[nearest] if layer == SKIN else np.ones(len(nearest), bool)
    if layer == SKIN:  # an edge deep under the skin is an airway, a void or the face of a cut
        kept &= heights > -_ON_SURFACE_MM
    return nearest[kept], np.where(distances < _ON_SURFACE_MM, np.abs(heights), distances)[kept]


def _free_model(observed: Observation, probes: Array) -> ShapeModel:
    """The model of these vertices, in any pose and at any threshold."""
    model, normals = observed.prior.shape.marginal(probes), observed.shape.normals[probes]
    levels = [_LEVEL_SD_MM * normals * layer[probes, None] for layer in observed.layers.values()]
    return model.with_modes(
        rigid_modes(model.mean, model.mean.mean(axis=0)) * POSE_SD, np.stack(levels, axis=2)
    )


def _mahalanobis(observed: Observation, probes: Array) -> float:
    """The distance of these vertices' shape from the model's mean."""
    probes = probes[at_most(_MOST_PROBES, len(probes))]
    model, own = _free_model(observed, probes), observed.shape[probes]
    variance = len(probes) / _INDEPENDENT_POINTS
    matches = Matches(np.arange(len(probes)), own.points, own.normals, np.full(len(probes), variance))
    coefficients = model.infer(matches)[0]
    left = matches.gaps(model.instance(coefficients))
    return float(np.sqrt(coefficients @ coefficients + left @ left / variance))


def _offsets(observed: Observation) -> dict[Region, float]:
    """How far each region lies from where the rest of the head puts it."""
    prior, found = observed.prior, {}
    probes = prior.spread(np.any(list(observed.layers.values()), axis=0), 2 * _PROBE_MM)
    probes = probes[observed.seen[probes]]
    if len(probes) < _FEWEST_OTHERS:
        return {}
    model, own = _free_model(observed, probes), observed.shape[probes]
    for region, members in prior.regions.judged.items():
        inside, others = members[probes], np.flatnonzero(~members[probes])
        if inside.sum() > _FEWEST_POINTS and len(others) > _FEWEST_OTHERS:
            variances = np.full(len(others), len(others) / _INDEPENDENT_IN_A_HEAD)
            rest = Matches(others, own.points[others], own.normals[others], variances)
            expected = model.instance(model.infer(rest)[0])
            found[region] = float(np.abs(dot(own.points - expected, own.normals))[inside].mean())
    return found


def _extra_tissue(observed: Observation, skin: Array, bone: Array) -> float:
    """How much deeper than usual the bone lies under the thinnest tissue, where fat hardly gathers."""
    usual, own = (
        search_tree(shape[skin]).query(shape[bone])[0]
        for shape in (observed.prior.shape.mean, observed.fit.shape)
    )
    return float(np.median((own - usual)[usual <= np.quantile(usual, _THINNEST)]))
