"""Jowls, folds and hollows, from averages of upright faces by sex and age."""

import numpy as np
from scipy.spatial.distance import cdist

from ...fitting.face import find_face
from ...geometry.closest import closest_points
from ...geometry.cloud import search_tree
from ...geometry.meshing.smoothing import smoothed
from ...geometry.procrustes import procrustes
from ...geometry.surface import Surface
from ...geometry.vectors import Array, dot
from ...io.models.casework import mesh_digest
from ...models.head.effects import GUIDE_AGE, RELIEF_UNIT_MM, Ageing, AttributeEffect
from ...models.head.prior import HeadPrior
from ...reconstruction.portrait.zones import mobility, padded, ramp
from ..predictors.effects import parabolas_of_age

_KNOTS = np.array([20.0, GUIDE_AGE, 45.0, 60.0, 80.0])
_BROAD_MM = 30.0  # what is broader is the predicted face's own: its skull's, its weight's and its age's
_NODE_SPACING_MM = 8.0
_MOST_MM = (0.8, 6.0)  # on firm skin, where a portrait keeps within 1 mm of the face, and on mobile skin
_EDGE_STEPS = 12  # of smoothing, over which the relief fades towards the edge of the scans
_CREASE_MM = (4.0, 16.0)  # from a crease: no relief, and all of it
_FLIP = np.array([-1, 1, 1])


def learn_ageing(prior: HeadPrior, triangles: Array, faces: Array, ages: Array, sexes: Array) -> Ageing:
    """From faces (s, v, 3) in correspondence and in mm. `sexes` are -1 for women and 1 for men."""
    return ageing_of(prior, relief_of(prior, *as_skins(prior, triangles, faces)), ages, sexes)


def as_skins(prior: HeadPrior, triangles: Array, faces: Array) -> tuple[Array, Array]:
    """On the model's skin and in its frame, and which vertices they show. One fit serves them all."""
    skin, mean = prior.anatomy.skin, Surface(faces.mean(axis=0), triangles)
    found = find_face(prior, mean)[0]
    places, face = closest_points(mean, found.vertices), found.covered & prior.anatomy.face[skin]
    skins = [places.interpolate(one) for one in faces]
    return np.stack([procrustes(one, prior.shape.mean[skin], face)(one) for one in skins]), found.covered


def relief_of(prior: HeadPrior, skins: Array, seen: Array) -> Array:
    """(s, n) in mm: how each of these skins (s, n, 3) stands out from their mean, alike on both sides."""
    mesh = prior.anatomy.skin_surface(prior.shape.mean)
    mirror = closest_points(mesh, mesh.vertices * _FLIP).interpolation()
    inside = ramp(smoothed(mesh, seen.astype(float), _EDGE_STEPS), 0.6, 1)
    normals = mesh.moved_to(skins.mean(axis=0)).normals
    relief = dot(_without_broad(prior, skins - skins.mean(axis=0), inside), normals).T
    relief = smoothed(mesh, relief + mirror @ relief, 1, 1.0).T / 2
    return relief * inside * (1 - padded(prior)) * _off_creases(prior)  # hair covers the sides of the head


def ageing_of(prior: HeadPrior, relief: Array, ages: Array, sexes: Array) -> Ageing:
    curves = parabolas_of_age(relief, {"age": ages, "sex": sexes}, _KNOTS)
    curves += np.array([relief[sexes == sex].mean(axis=0) for sex in (-1, 1)])[:, None]
    curves -= curves[:, _KNOTS == GUIDE_AGE].mean(axis=0)
    most = np.interp(mobility(prior), [0, 1], _MOST_MM)
    steps = np.rint(most * np.tanh(curves / most) / RELIEF_UNIT_MM).astype(np.int8)
    return Ageing(mesh_digest(prior.anatomy), AttributeEffect("age", _KNOTS, *steps))


def _without_broad(prior: HeadPrior, changes: Array, weights: Array) -> Array:
    """Changes (s, n, 3), less their weighted mean around each vertex."""
    skin, nodes = prior.shape.mean[prior.anatomy.skin], prior.spread(prior.on_skin, _NODE_SPACING_MM)
    nodes = nodes[weights[nodes] > 0]
    around = weights[nodes] * np.exp(-cdist(skin, skin[nodes], "sqeuclidean") / _BROAD_MM**2)
    return changes - around / around.sum(axis=1, keepdims=True) @ changes[:, nodes]


def _off_creases(prior: HeadPrior) -> Array:
    """From 0 in the folds of lips, lids and nostrils, whose sides would be pushed through each other."""
    mean, anatomy = prior.shape.mean, prior.anatomy
    return ramp(search_tree(mean[anatomy.creases]).query(mean[anatomy.skin])[0], *_CREASE_MM)
