"""Keeping a face off its skull while it changes by some millimetres, quickly enough for a slider."""

import numpy as np
from scipy.spatial.distance import cdist

from ..fitting.layers import MIN_TISSUE_MM
from ..geometry.cloud import search_tree
from ..geometry.vectors import Array, dot, one_per_cell, unit
from ..models.head.anatomy import Anatomy
from ..registration.freeform import blend_matrix

_WATCHED_MM = 16.0  # no face moves in by more
_LEAST_MM = MIN_TISSUE_MM + 0.9  # between vertices, which leaves a margin for the triangles between them
_NODE_SPACING_MM, _NODES = 8.0, 16
_REACH_MM = 24.0  # of a lift: half the width of a mouth
_OVER_THE_BONE = 0.75  # a cosine; at a flatter slant, lifting the skin would not clear the bone


class Clearance:
    def __init__(self, anatomy: Anatomy, head: Array) -> None:
        """In `head` the skin is already outside the bone."""
        surface, bone = anatomy.skin_surface(head), head[anatomy.skull]
        skin = self._skin = surface.vertices
        gaps, nearest = search_tree(skin).query(bone, distance_upper_bound=_WATCHED_MM)
        near = np.isfinite(gaps)
        bone, over, gaps = bone[near], nearest[near], gaps[near]
        away = unit(skin[over] - bone)

        nodes = skin[one_per_cell(skin, _NODE_SPACING_MM)]
        self._shares = blend_matrix(nodes, skin, _NODES)
        self._fading = np.exp(-cdist(nodes, nodes, "sqeuclidean") / _REACH_MM**2).astype(np.float32)
        # Vertex normals point every way in ears and lips, but their sum by area does not.
        areas = np.zeros(skin.shape)
        np.add.at(areas, surface.triangles[:, 0], surface.area_vectors)
        self._outward = unit(self._shares @ (self._fading @ (self._shares.T @ areas)))

        slant = dot(away, self._outward[over])
        under = slant > _OVER_THE_BONE
        self._over, self._away, self._slant = over[under], away[under], slant[under]
        self._room = np.maximum(gaps[under] - _LEAST_MM, 1e-3)
        self._node = search_tree(nodes).query(skin[self._over])[1]

    def __call__(self, skin: Array) -> Array:
        """Whole features are lifted together. Lifted alone, the fold between the lips would pass them."""
        sunk = dot((self._skin - skin).take(self._over, axis=0), self._away)
        lacking = (sunk - self._room) / self._slant
        short, needed = lacking > 0, np.zeros(len(self._fading), np.float32)
        np.maximum.at(needed, self._node[short], lacking[short])
        pressed = np.flatnonzero(needed)
        lifts = (self._fading[pressed] * needed[pressed, None]).max(axis=0, initial=0)
        return skin + self._outward * (self._shares @ lifts)[:, None]
