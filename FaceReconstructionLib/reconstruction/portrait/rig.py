"""From any face of one model to its portrait. All but the last step is done once, on the mean head."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...geometry.cloud import search_tree
from ...geometry.meshing.smoothing import smoothed
from ...geometry.meshing.subdivision import subdivided, with_middles
from ...geometry.surface import Surface, joined
from ...geometry.vectors import Array, dot, length, unit
from ...models.head.attributes import Attributes
from ...models.head.casework import SHIFT_UNIT_MM, Waking
from ...models.head.prior import HeadPrior
from . import eyes
from .brows import by_brow
from .features import Features, needs_fine_mesh
from .mouth import Mouth, corner_lifts
from .zones import ears, nostrils, padded, ramp

_SKIN_TONE = 0.72
_CURVED = 0.985  # of a normal and its neighbours': a sharper bend shows as facets
_NEAR_EYE_MM, _BEHIND_EYES_MM = 30.0, -22.0  # from its centre; the face's front ends there
_BY_LIDS_MM, _ON_MARGIN_MM = (-2.5, 7.0), (-0.6, 1.6)  # outside their opening: finer, and finer again
_UNDER_BROW_MM = (22.0, 17.0)  # from an eyeball's centre: fat moves the brow, and not the lid
_UNDENTING_STEPS = 20
_NECK_FADE_MM = 18.0
_LONGER_NECK_MM = 0.0, -4.0, -26.0  # the model's neck ends just under the chin
_BY_MOUTH_MM = 11.0, 3.0  # from where the lips meet: finer, and finer again
_NOSTRIL_SHADE, _EAR_SHADE = 0.8, 0.3


@dataclass(frozen=True, eq=False)
class _Fine:
    """A finer mesh over the skin's, and the matrix that carries values onto it."""

    mesh: Surface
    normals: Array
    carry: sparse.csr_array

    def split(self, chosen: Array) -> "_Fine":
        """Each new vertex lies on the arc that its edge's normals imply, as in PN triangles."""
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
        anatomy, upright = prior.anatomy, prior.shape.mean.astype(float)
        self._lying = anatomy.skin_surface(upright.copy())
        self._waking, self._centres, self._padded = waking, centres, padded(prior)[:, None]
        upright[anatomy.skin] += smoothed(self._lying, waking.shifts.T * SHIFT_UNIT_MM, 1, 1.0)
        upright[anatomy.skin, 2] += corner_lifts(upright[anatomy.skin], anatomy.landmarks(upright))
        self._mouth = Mouth(upright[anatomy.skin], anatomy.landmarks(upright))
        from_cut = self._from_cut(anatomy.neck_cut[anatomy.skin])
        self._upright = self._ironed(_with_longer_neck(self._lying.moved_to(upright[anatomy.skin]), from_cut))
        fine = self._refined(self._upright)
        self._carry = fine.carry.astype(np.float32)
        self._awake, self._normals, self._with_eye, lid_tones = self._with_lids(fine)

        places, self._in_front = self._places(self._awake)
        self._features = Features(self._awake[self._in_front], places, self._mouth)
        self._ball, ball_tones = eyes.eyeball()
        on_balls = self._ball.vertices[:, [0, 2]] * [[[1, 1]], [[-1, 1]]]
        self._tones = np.concatenate(
            [
                _SKIN_TONE * lid_tones * (self._carry @ self._in_hollows(prior)),
                *(ball_tones * eyes.under_lids(waking, one) for one in on_balls),
            ]
        )
        self.places = np.full((len(self._tones), 2), np.nan, np.float32)  # of the brows
        self.places[self._in_front] = np.where(by_brow(places)[:, None], places, np.nan)
        self.triangles = joined(fine.mesh, self._ball, self._ball).triangles
        self.wet = np.pad(np.tile(eyes.on_cornea(self._ball), 2), (len(self._awake), 0))
        self.opacity = np.ones(len(self._tones))
        self.opacity[: len(self._awake)] = self._carry @ ramp(from_cut, 3, _NECK_FADE_MM)

    def __call__(self, skin: Array, centres: Array, person: Attributes) -> tuple[Array, Array, Array]:
        """The vertices, their normals and their tones."""
        own = skin - self._lying.vertices
        own += self._padded * (smoothed(self._lying, own, _UNDENTING_STEPS) - own)
        turned = self._lying.moved_to(self._upright.vertices + own).normals - self._upright.normals
        turned = smoothed(self._lying, turned, 3, 0.2)
        changes = (1 - self._with_eye) * (self._carry @ np.hstack([own, turned], dtype=np.float32))
        with_eyes = self._with_eye * np.where(self._awake[:, :1] > 0, *(centres - self._centres))
        shades, slopes = self._features(person)
        normals, tones = self._normals + changes[:, 3:], self._tones.copy()
        normals[self._in_front] += slopes
        tones[self._in_front] *= shades
        ball_normals = eyes.eyeball_normals(self._ball)
        return (
            np.vstack([self._awake + changes[:, :3] + with_eyes, *(self._ball.vertices + centres[:, None])]),
            np.vstack([unit(normals), ball_normals, ball_normals]),
            tones,
        )

    def _places(self, points: Array, within_mm: float = np.inf) -> tuple[Array, Array]:
        """Outward and upward of an eyeball's centre, for the points in front that are so near; and which."""
        offsets = np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) - np.abs(self._centres).mean(axis=0)
        near = np.flatnonzero((length(offsets) < within_mm) & (offsets[:, 1] > _BEHIND_EYES_MM))
        return offsets[near][:, [0, 2]], near

    def _ironed(self, skin: Array) -> Surface:
        """Around the eyes, so that from the front no part hides another; and where the lips meet."""
        places, near = self._places(skin, _NEAR_EYE_MM)
        holds = np.full((len(skin), 1), 1e6)
        holds[near, 0] = np.square(np.tan(1.57 * ramp(length(places / [1.45, 1]), 9, 15)))
        between_lips = ramp(self._mouth.from_meeting(skin), 2.5, 1)[:, None]
        skin = skin + between_lips * (smoothed(self._lying, skin, 2, 0.5) - skin)
        return self._lying.moved_to(smoothed(self._lying, skin, 8, holds))

    def _in_hollows(self, prior: HeadPrior) -> Array:
        """The share of the light that gets into nostrils and ears, from whichever side they are seen."""
        skin = self._upright
        depths = dot(smoothed(skin, skin.vertices, 12) - skin.vertices, skin.normals)
        shades = _NOSTRIL_SHADE * nostrils(prior) * ramp(depths, -0.6, 1.2)
        return 1 - smoothed(skin, shades + _EAR_SHADE * ears(prior) * ramp(depths, 0, 4), 1, 1.0)

    def _refined(self, skin: Surface) -> _Fine:
        fine = _Fine(skin, skin.normals, sparse.eye_array(len(skin.vertices), format="csr"))
        curved = dot(skin.neighbour_mean @ skin.normals, skin.normals) < _CURVED
        chosen = skin.neighbour_mean @ (curved | self._by_lids(skin, _BY_LIDS_MM) | self._drawn_on(skin)) > 0
        fine = fine.split(chosen | (self._mouth.from_meeting(skin.vertices) < _BY_MOUTH_MM[0]))
        between_lips = self._mouth.from_meeting(fine.mesh.vertices) < _BY_MOUTH_MM[1]
        fine = fine.split(self._by_lids(fine.mesh, _BY_LIDS_MM) | self._drawn_on(fine.mesh) | between_lips)
        return fine.split(self._by_lids(fine.mesh, _ON_MARGIN_MM))

    def _by_lids(self, mesh: Surface, band: tuple[float, float]) -> Array:
        places, near = self._places(mesh.vertices, _NEAR_EYE_MM)
        outside = eyes.from_opening(self._waking, places)
        return np.isin(np.arange(len(mesh.vertices)), near[(outside > band[0]) & (outside < band[1])])

    def _drawn_on(self, mesh: Surface) -> Array:
        places, in_front = self._places(mesh.vertices)
        return np.isin(np.arange(len(mesh.vertices)), in_front[needs_fine_mesh(places)])

    def _with_lids(self, fine: _Fine) -> tuple[Array, Array, Array, Array]:
        """The vertices, their normals, how far each moves with its eyeball, and their share of the tone."""
        awake = fine.mesh.vertices.copy()
        places, near = self._places(awake, _NEAR_EYE_MM)
        outside, clear_of_nose = eyes.from_opening(self._waking, places), ramp(places[:, 0], -20, -14)
        on_lids, with_eye, tones = np.zeros(len(awake)), np.zeros(len(awake)), np.ones(len(awake))
        on_lids[near], with_eye[near] = (clear_of_nose * ramp(outside, far, 2.0) for far in (10.0, 12.0))
        from_eyeball = search_tree(self._centres).query(awake[near])[0]
        with_eye[near] *= np.maximum(ramp(from_eyeball, *_UNDER_BROW_MM), ramp(outside, 4.0, 2.0))
        lids = self._centres[:, 1].mean() + eyes.lid_heights(self._waking, places)
        awake[near, 1] += on_lids[near] * (lids - awake[near, 1])
        tones[near] = eyes.lid_tones(self._waking, places)
        mesh, reshaped = fine.mesh.moved_to(awake), ramp(on_lids, 0, 0.3)[:, None]
        normals = unit(reshaped * smoothed(mesh, mesh.normals, 2, 0.5) + (1 - reshaped) * fine.normals)
        return awake, normals, with_eye[:, None], tones

    def _from_cut(self, cut: Array) -> Array:
        """In mm from the cut through the neck, where a picture fades out."""
        skin, reach = self._lying, 2 * _NECK_FADE_MM
        above = search_tree(skin.vertices[cut]).query(skin.vertices, distance_upper_bound=reach)[0]
        return smoothed(skin, above.clip(0, reach), 10)


def _with_longer_neck(skin: Surface, from_cut: Array) -> Array:
    """Its ragged rim is rounded first."""
    on_rim = ramp(from_cut, _NECK_FADE_MM, 0)[:, None]
    rounded = skin.vertices + on_rim * (smoothed(skin, skin.vertices, 6) - skin.vertices)
    drawn_out = np.square(ramp(from_cut, 1.6 * _NECK_FADE_MM, -_NECK_FADE_MM / 2))
    return rounded + np.outer(drawn_out, _LONGER_NECK_MM)
