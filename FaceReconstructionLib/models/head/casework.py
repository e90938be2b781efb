"""What a model knows for casework: where the eyeballs lie, the sex of a skull, and how a head wakes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...geometry.procrustes import Pose, procrustes
from ...geometry.vectors import Array

EYE_CENTRES = ("eye_centre_right", "eye_centre_left")
LID_PIXEL_MM = 0.5
LID_CORNER_MM = np.array([-24.0, -20.0])  # of the lids' maps, outward and upward of the eyeball's centre
SHIFT_UNIT_MM = 0.1


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Values that are linear in some vertices of a head, once these are posed like a reference."""

    vertices: Array  # (k,)
    reference: Array  # (k, 3)
    weights: Array  # (3k, m)
    intercept: Array  # (m,)

    def frame(self, head: Array) -> Pose:
        """From the head to the reference."""
        return procrustes(head[self.vertices], self.reference)

    def features(self, head: Array) -> Array:
        return (self.frame(head)(head[self.vertices]) - self.reference).ravel()

    def __call__(self, head: Array) -> Array:
        return self.features(head) @ self.weights + self.intercept


@dataclass(frozen=True, eq=False)
class SexRule:
    log_odds: LinearRule  # of being male, where the sexes are equally likely beforehand
    population: str


@dataclass(frozen=True, eq=False)
class Waking:
    """From a head that lies in a scanner to one that is upright, with open eyes."""

    shifts: Array  # (3, skin) integers, in `SHIFT_UNIT_MM`
    lids: Array  # (2, outward, upward) mm: the skin's height before the eyeball's centre; its distance
    # from the opening of the lids, which is negative inside

    def lids_at(self, places: Array) -> Array:
        """(2, n) for places (n, 2) outward and upward of an eyeball's centre."""
        pixels = ((places - LID_CORNER_MM) / LID_PIXEL_MM).T
        return np.array(
            [ndimage.map_coordinates(one, pixels, mode="nearest") for one in self.lids.astype(float)]
        )


@dataclass(frozen=True, eq=False)
class Casework:
    """A part is None where there was nothing to learn it from."""

    mesh: str = ""  # the digest of the triangles whose vertices it speaks of
    eyeballs: LinearRule | None = None  # the right and the left centre, in the rule's frame
    sex: SexRule | None = None
    waking: Waking | None = None

    def eye_centres(self, head: Array) -> Array | None:
        """(2, 3), right and left, in the pose of the head. Only its cranium counts."""
        if self.eyeballs is None:
            return None
        return self.eyeballs.frame(head).inverse()(self.eyeballs(head).reshape(2, 3))
