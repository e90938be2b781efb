"""From any face of one model to its portrait. All but the last step is done once, on the mean head."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...geometry.cloud import search_tree
from ...geometry.landmarks import Landmarks
from ...geometry.meshing.smoothing import smoothed
from ...geometry.meshing.subdivision import subdivided, with_middles
from ...geometry.surface import Surface, joined
from ...geometry.vectors import Array, dot, length, unit
from ...models.head.casework import SHIFT_UNIT_MM, Waking
from ...models.head.prior import HeadPrior
from . import eyes
from .zones import ears, lips, mobility, ramp

_CURVED = 0.985  # of the normals at an edge's ends: a sharper bend shows as facets
_AROUND_LIDS_MM = (7.0, 1.6)  # from their margin: finer, and finer again
_UNDENTING_STEPS = 20
_NECK_FADE_MM = 18.0


@dataclass(frozen=True, eq=False)
class _Fine:
    """A finer mesh over the skin's, and the matrix that carries values onto it."""

    mesh: Surface
    normals: Array
    carry: sparse.csr_array

    def split(self, chosen: Array) -> "_Fine":
        """Each new vertex lies on the arc that its edge's normals imply (Vlachos et al. 2001)."""
        triangles, ends = subdivided(self.mesh.triangles, chosen)
        (a, b), (at_a, at_b) = self.mesh.vertices[ends.T], self.normals[ends.T]
        middles = (a + b) / 2 + (dot(a - b, at_a)[:, None] * at_a + dot(b - a, at_b)[:, None] * at_b) / 8
        return _Fine(
            Surface(np.vstack([self.mesh.vertices, middles]), triangles),
            np.vstack([self.normals, unit(at_a + at_b)]),
            with_middles(self.carry, ends),
        )


class Rig:
    """Everything is in the model's frame. The vertices are the skin's, finer ones, and the two eyeballs'."""

    def __init__(self, prior: HeadPrior, waking: Waking, centres: Array) -> None:
        """`centres` are those of the mean head's eyeballs."""
        self._lying = lying = prior.anatomy.skin_surface(prior.shape.mean.astype(float))
        self._centres, mobile = centres, mobility(prior)[:, None]
        upright = prior.shape.mean.astype(float)
        upright[prior.anatomy.skin] += smoothed(lying, waking.shifts.T * SHIFT_UNIT_MM, 1, 1.0)
        marks = prior.anatomy.landmarks(prior.shape.mean)
        padded = ramp(lying.vertices[:, 1] - marks["skin_tragion_right"][1], 60, 30)[:, None]
        self._padded = mobile * np.maximum(padded, np.maximum(ears(prior), 0.7 * lips(prior))[:, None])

        start = lying.moved_to(self._without_lids(upright[prior.anatomy.skin]))
        fine = self._refined(start, waking)
        self._carry = fine.carry.astype(np.float32)
        places, near = self._places(fine.mesh.vertices)
        outside = eyes.from_opening(waking, places)
        by_nose = ramp(places[:, 0], -20, -14)
        on_lids, with_eye = np.zeros((2, len(near)))
        on_lids[near], with_eye[near] = (by_nose * ramp(outside, far, 2.0) for far in (10.0, 12.0))
        awake = fine.mesh.vertices.copy()
        lids = centres[:, 1].mean() + eyes.lid_heights(waking, places)
        awake[near, 1] += on_lids[near] * (lids - awake[near, 1])
        self._awake, self._with_eye = awake.astype(np.float32), with_eye[:, None].astype(np.float32)
        self._to_eyes = (np.column_stack([awake[:, 0] > 0, awake[:, 0] <= 0]) * self._with_eye).astype("f4")
        self._rough = start.vertices

        own = fine.mesh.moved_to(awake)
        reshaped = ramp(on_lids, 0, 0.3)[:, None]
        normals = unit(reshaped * smoothed(own, own.normals, 2, 0.5) + (1 - reshaped) * fine.normals)
        self._normals, self._rough_normals = normals.astype(np.float32), start.normals

        tones = eyes.SKIN_TONE * _lip_tones(awake, prior.anatomy.landmarks(upright))
        tones[near] *= eyes.skin_tones(waking, places)
        self._ball, ball_tones = eyes.eyeball()
        self.tones = np.concatenate([tones, ball_tones, ball_tones])
        self.wet = np.arange(len(self.tones)) >= len(awake)
        cut = search_tree(lying.vertices[prior.anatomy.neck_cut[prior.anatomy.skin]])
        above_cut = cut.query(lying.vertices, distance_upper_bound=30)[0]
        self.opacity = np.ones(len(self.tones))
        self.opacity[: len(awake)] = self._carry @ ramp(
            smoothed(lying, above_cut.clip(0, 30), 10), 3, _NECK_FADE_MM
        )
        self.triangles = joined(own, self._ball, self._ball).triangles

    def __call__(self, skin: Array, centres: Array) -> tuple[Array, Array]:
        """The vertices and their normals."""
        own = skin - self._lying.vertices
        own += self._padded * (smoothed(self._lying, own, _UNDENTING_STEPS) - own)
        turned = self._lying.moved_to(self._rough + own).normals - self._rough_normals
        changes = (1 - self._with_eye) * (self._carry @ np.hstack([own, turned], dtype=np.float32))
        vertices = self._awake + changes[:, :3] + self._to_eyes @ (centres - self._centres).astype("f4")
        ball_normals = eyes.eyeball_normals(self._ball)
        return (
            np.vstack([vertices, *(self._ball.vertices + centres[:, None])], dtype=np.float32),
            np.vstack([unit(self._normals + changes[:, 3:]), ball_normals, ball_normals], dtype=np.float32),
        )

    def _places(self, points: Array, within_mm: float = 38.0) -> tuple[Array, Array]:
        """Of the points that are near an eye, and which those are."""
        offsets = np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) - np.abs(self._centres).mean(axis=0)
        near = length(offsets) < within_mm
        return offsets[near][:, [0, 2]], near

    def _without_lids(self, skin: Array) -> Array:
        """Ironed around the eyes, so that from the front no part of it hides another."""
        places, near = self._places(skin)
        holds = np.full((len(skin), 1), 1e6)
        holds[near, 0] = np.square(np.tan(1.57 * ramp(length(places / [1.45, 1]), 9, 15)))
        return smoothed(self._lying, skin, 8, holds)

    def _refined(self, skin: Surface, waking: Waking) -> _Fine:
        fine = _Fine(skin, skin.normals, sparse.eye_array(len(skin.vertices), format="csr"))
        curved = dot(skin.neighbour_mean @ skin.normals, skin.normals) < _CURVED
        fine = fine.split((skin.neighbour_mean @ curved > 0) | self._places(skin.vertices)[1])
        for reach, with_brow in zip(_AROUND_LIDS_MM, (True, False), strict=True):
            places, chosen = self._places(fine.mesh.vertices)
            by_margin = np.abs(eyes.from_opening(waking, places) - reach / 3) < reach * 2 / 3
            chosen[chosen] = by_margin | (with_brow & eyes.near_brow(places))
            fine = fine.split(chosen)
        return fine


def _lip_tones(points: Array, marks: Landmarks) -> Array:
    """The vermilion is a little darker than the skin, in anyone."""
    top, bottom, corner = (
        marks[f"skin_{name}"] for name in ("labrale_superius", "labrale_inferius", "cheilion_right")
    )
    across = np.abs(points[:, 0]) / corner[0]
    taper = np.sqrt(np.maximum(1 - across**2, 0)) * (1 - 0.3 * across**2)
    bow = 0.9 * np.exp(-np.square(points[:, 0] / 3))
    upper, lower = (corner[2] + (mark[2] - corner[2]) * taper for mark in (top, bottom))
    inside = ramp(upper - bow - points[:, 2], -0.8, 1.2) * ramp(points[:, 2] - lower, -1, 2)
    return 1 - 0.2 * inside * ramp(across, 1.05, 0.9) * (points[:, 1] > corner[1] - 10)
