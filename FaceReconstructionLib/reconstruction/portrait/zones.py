"""Which skin a portrait may move, as weights from 0 to 1 on the mean head."""

import numpy as np

from ...geometry.cloud import search_tree
from ...geometry.vectors import Array, length
from ...models.head.prior import HeadPrior

EYE_RADII_MM = np.array([14.5, 13.0, 13.5])  # to the cornea in front, and with the conjunctiva at the sides
_FREE_WITHIN_MM = 22.0
_MOUTH_RADII_MM = np.array([32.0, 40.0, 16.0])
_NOSTRIL_OFFSET_MM, _NOSTRIL_RADII_MM = np.array([8.5, -1.0, 11.0]), np.array([6.0, 11.0, 10.0])
_DOME_RADII_MM = np.array([56.0, 70.0, 36.0])
_CHEEKBONE_MM = 10.0  # below the orbit
_EAR_OFFSET_MM, _EAR_RADII_MM = np.array([-14.0, 1.0]), np.array([24.0, 38.0])  # forward, up of the tragion


def ramp(values: Array, start: float, end: float) -> Array:
    """0 at `start` and 1 at `end`, level at both."""
    share = np.clip((values - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def firm(prior: HeadPrior) -> Array:
    """Booleans: forehead, nose and cheekbones, which lie on bone or cartilage in any posture."""
    anatomy, marks = prior.anatomy, prior.anatomy.landmarks(prior.shape.mean)
    across, _, up = prior.shape.mean[anatomy.skin].T
    nose = (np.abs(across) < marks["skin_alare_right"][0]) & (up > marks["skin_subnasale"][2])
    return anatomy.face[anatomy.skin] & (nose | (up > marks["skull_orbitale_right"][2] - _CHEEKBONE_MM))


def mobility(prior: HeadPrior) -> Array:
    """It rises slowly from what is firm, but for the upper lip, which is short."""
    skin = prior.shape.mean[prior.anatomy.skin]
    distances = search_tree(skin[firm(prior)]).query(skin, distance_upper_bound=_FREE_WITHIN_MM)[0]
    return ramp(distances * (1 + 0.7 * lips(prior)), 0, _FREE_WITHIN_MM)


def lips(prior: HeadPrior) -> Array:
    skin = prior.shape.mean[prior.anatomy.skin]
    corner = prior.anatomy.landmarks(prior.shape.mean)["skin_cheilion_right"]
    return ramp(length((skin - corner * [0, 1, 1]) / _MOUTH_RADII_MM), 1.6, 1.0)


def dome(prior: HeadPrior) -> Array:
    """What front teeth hold out: from under the nose to above the chin."""
    skin = prior.shape.mean[prior.anatomy.skin]
    corner = prior.anatomy.landmarks(prior.shape.mean)["skin_cheilion_right"]
    return ramp(length((skin - corner * [0, 1, 1]) / _DOME_RADII_MM), 1.0, 0.25)


def ears(prior: HeadPrior) -> Array:
    skin = prior.shape.mean[prior.anatomy.skin]
    tragion = prior.anatomy.landmarks(prior.shape.mean)["skin_tragion_right"]
    return ramp(length((skin[:, 1:] - tragion[1:] - _EAR_OFFSET_MM) / _EAR_RADII_MM), 1.3, 1.0)


def nostrils(prior: HeadPrior) -> Array:
    skin, marks = prior.shape.mean[prior.anatomy.skin], prior.anatomy.landmarks(prior.shape.mean)
    centre = marks["skin_subnasale"] + _NOSTRIL_OFFSET_MM
    offsets = np.column_stack([np.abs(skin[:, 0]), skin[:, 1:]]) - centre
    return ramp(length(offsets / _NOSTRIL_RADII_MM), 1.25, 0.9)


def padded(prior: HeadPrior) -> Array:
    """The ears and the sides of the head, where pads and headphones press."""
    forward = prior.shape.mean[prior.anatomy.skin, 1]
    tragion = prior.anatomy.landmarks(prior.shape.mean)["skin_tragion_right"]
    return mobility(prior) * np.maximum(ramp(forward - tragion[1], 60, 30), ears(prior))
