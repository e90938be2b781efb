"""Named parts of the template, as masks of its vertices."""

from enum import StrEnum
from functools import cached_property

import numpy as np

from ...geometry.cloud import Cloud, search_tree
from ...geometry.vectors import Array, length
from .anatomy import Anatomy, Part

_FACING_FORWARD = 0.3  # of a normal: within about 70 degrees
_FACING_THE_BITE = 0.6  # within about 55 degrees of the vertical
_OPPOSED_MM = 9.0  # teeth further apart than this do not meet
_CONDYLE_MM, _SOCKET_MM = 10.0, 8.0
_TOP_OF_FACE_MM, _BEHIND_EARS_MM = 65.0, -5.0
JAW_HINGE = np.array([0.0, 21.0, 8.0])


class Region(StrEnum):
    """The parts of a head that are judged one by one."""

    VAULT = "vault"
    ORBITS = "orbits"
    NOSE = "nose"
    JAWS = "jaws"
    BASE = "base"


class Regions:
    """Each is drawn about the landmarks of a mean head, whose axes are right, forward and up."""

    def __init__(self, anatomy: Anatomy, mean: Cloud) -> None:
        self._anatomy, self._points, self._normals = anatomy, mean.points, mean.normals
        self._marks = anatomy.landmarks(mean.points)
        self._side, self._forward, self._up = np.abs(mean.points[:, 0]), *mean.points.T[1:]

    def _forward_of(self, landmark: str, mm: float = 0.0) -> Array:
        return self._forward > self._marks[landmark][1] + mm

    def _above(self, landmark: str, mm: Array | float = 0.0) -> Array:
        return self._up > self._marks[landmark][2] + mm

    @cached_property
    def judged(self) -> dict[Region, Array]:
        """Bone, and the skin over it. Ears and neck, which pads and posture move, are in none."""
        parts = self._anatomy.parts
        is_bone, is_face = parts != Part.SKIN, self._anatomy.face
        facial = np.where(is_bone, self._forward_of("skull_zygion_right", 12), is_face)
        facial &= ~self._above("skull_glabella", 3)
        jaws = (parts == Part.MANDIBLE) | (facial & ~self._above("skull_subspinale", 2))
        nose = facial & ~jaws & (self._side < self._marks["skin_alare_right"][0])
        nose &= self._forward_of("skull_ectoconchion_right") & ~self._above("skull_nasion", 3)
        orbits = facial & ~jaws & ~nose
        vault = ~facial & ~jaws & self._above("skull_porion_right", np.where(is_bone, 20, 35))
        base = is_bone & ~(jaws | nose | orbits | vault)
        return {
            Region.VAULT: vault,
            Region.ORBITS: orbits,
            Region.NOSE: nose,
            Region.JAWS: jaws,
            Region.BASE: base,
        }

    @cached_property
    def facial_bone(self) -> Array:
        """The front of the upper face, from the brow to the teeth."""
        front = (self._anatomy.parts == Part.CRANIUM) & (self._normals[:, 1] > _FACING_FORWARD)
        return front & self._forward_of("skull_ectoconchion_right") & ~self._above("skull_glabella")

    @cached_property
    def front_teeth(self) -> Array:
        """The crowns of both jaws, as far back as the premolars."""
        crowns = self._above("skull_pogonion", 27) & ~self._above("skull_prosthion", -5)
        return crowns & self._forward_of("skull_prosthion", -38) & (self._anatomy.parts != Part.SKIN)

    @cached_property
    def incisors(self) -> Array:
        return self._forward_of("skull_prosthion", -18) & (self._anatomy.parts != Part.SKIN)

    @cached_property
    def opposing_teeth(self) -> tuple[Array, Array]:
        """The numbers of the lower teeth's biting vertices, and of the upper one that each meets."""
        parts, facing = self._anatomy.parts, self._normals[:, 2]
        in_mouth = self._forward_of("skull_gonion_left", 25) & ~self._above("skull_subspinale")
        upper = np.flatnonzero(in_mouth & (parts == Part.CRANIUM) & (facing < -_FACING_THE_BITE))
        lower = np.flatnonzero(in_mouth & (parts == Part.MANDIBLE) & (facing > _FACING_THE_BITE))
        gaps, nearest = search_tree(self._points[upper]).query(self._points[lower])
        return lower[gaps < _OPPOSED_MM], upper[nearest[gaps < _OPPOSED_MM]]

    @cached_property
    def mandibular_body(self) -> Array:
        """Below the teeth and the condyles."""
        return (self._anatomy.parts == Part.MANDIBLE) & (self._up < -15 - 0.3 * self._forward)

    @cached_property
    def condyles(self) -> Array:
        near_hinge = length((self._points - JAW_HINGE)[:, 1:]) < _CONDYLE_MM
        return (self._anatomy.parts == Part.MANDIBLE) & near_hinge

    @cached_property
    def jaw_sockets(self) -> Array:
        gaps = search_tree(self._points[self.condyles]).query(self._points, distance_upper_bound=_SOCKET_MM)[
            0
        ]
        return (self._anatomy.parts == Part.CRANIUM) & np.isfinite(gaps)

    @cached_property
    def skull_without_cap(self) -> Array:
        return (self._anatomy.parts != Part.SKIN) & (self._up < _TOP_OF_FACE_MM)

    @cached_property
    def skin_from_the_front(self) -> Array:
        """All that a picture from the front shows, ears included."""
        return (self._anatomy.parts == Part.SKIN) & (self._forward > _BEHIND_EARS_MM)
