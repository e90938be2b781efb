"""Which bone each bony voxel of a CT belongs to."""

import numpy as np

from ...geometry.vectors import Array
from ..labels import BONE, Label
from ..layout import FAR_MM
from ..masks import watershed
from .field import Field

_APART_MM = 3.0  # a voxel is surely of one jaw if the other is this much further away
_OFF_SKULL_MM = 5.0  # the fit misses no part of the skull base by more
_LOOSE_MM = 10.0  # a piece this near the skull, such as a denture or a styloid process, counts with it
_SPINE_HALF_WIDTH_MM, _NECK_HALF_WIDTH_MM = 30.0, 55.0
_IN_BRAIN_MM = 2.0
_FLOOD_HU = (1200.0, 900.0, 700.0, 550.0, 400.0, 300.0, -np.inf)


def named(field: Field, bone: Array) -> Array:
    """Cranium, mandible or spine for each voxel of `bone`; 0 for a calcification or a thing on the skin.

    Names start where the fit leaves no doubt and spread through the bone, so they meet in the joints.
    """
    places = np.flatnonzero(bone)
    to_cranium, to_mandible = field.to_cranium.at(places), field.to_mandible.at(places)
    to_skull, to_cavity = np.minimum(to_cranium, to_mandible), field.to_cavity.at(places)
    right, forward, up = field.in_head_frame(places)
    marks = field.marks
    aside = np.abs(right - marks["skull_opisthion"][0])
    gonion = (marks["skull_gonion_right"] + marks["skull_gonion_left"]) / 2
    under_base = (up < marks["skull_opisthion"][2] + _OFF_SKULL_MM) & (to_cavity >= 0)
    in_column = under_base & (aside < _SPINE_HALF_WIDTH_MM) & (forward < gonion[1])
    under_jaw = up < marks["skull_menton"][2]
    cranium, mandible, spine = map(np.uint8, (*BONE, Label.SPINE))
    nearer = np.where(to_cranium < to_mandible, cranium, mandible)
    is_sure = (to_skull < np.where(in_column, -1, 0)) & (np.abs(to_cranium - to_mandible) > _APART_MM)
    is_spine = (in_column & (to_skull > _OFF_SKULL_MM)) | (
        under_jaw & (to_skull >= FAR_MM) & (aside < _SPINE_HALF_WIDTH_MM)
    )
    names = np.zeros(bone.shape, np.uint8)
    names.put(places, np.where(is_sure, nearer, is_spine * spine))
    watershed(names, bone, field.values, _FLOOD_HU)

    is_loose = (to_skull < _LOOSE_MM) & (to_cavity > -_IN_BRAIN_MM)
    is_loose &= field.to_skin.at(places) < -_IN_BRAIN_MM
    in_neck = under_base & ((aside < _NECK_HALF_WIDTH_MM) | under_jaw) & (up < gonion[2])
    reached = names.take(places)
    choices = [reached > 0, in_column & (to_skull > 0), is_loose, in_neck]
    names.put(places, np.select(choices, [reached, spine, nearer, spine]))
    return names
