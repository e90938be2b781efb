"""Eyeballs and lids. Places are in mm outward and upward of an eyeball's centre."""

import numpy as np

from ...geometry.surface import Surface
from ...geometry.vectors import Array, length, unit
from ...models.head.casework import Waking
from .zones import EYE_RADII_MM, ramp

_PUPIL_MM, _IRIS_MM = 1.9, 5.9
_LID_THICKNESS_MM, _FOLD_MM = 0.9, 3.4
_NARROWER_MM = 0.2  # so that both lids touch the iris
_SECTORS = 48
_CORNEA_MM, _CORNEA_RADIUS_MM = 1.0, 8.0  # it bulges, so that the iris shows from the side
# From the pupil's centre: each ring's radius in mm, and its tone.
_RINGS = (
    *((0.0, 0.015), (_PUPIL_MM - 0.1, 0.015), (_PUPIL_MM + 0.25, 0.13), (3.4, 0.25), (4.8, 0.2)),
    *((_IRIS_MM - 0.3, 0.08), (_IRIS_MM + 0.35, 0.66), (7.5, 0.8), (9.0, 0.78), (10.5, 0.7), (12.0, 0.55)),
)


def eyeball() -> tuple[Surface, Array]:
    """About the origin and looking forward, with a tone for each vertex."""
    radii, tones = np.array(_RINGS).T
    polar = np.concatenate([np.arcsin(radii / EYE_RADII_MM[2]), np.linspace(1.25, np.pi, 7)])
    turns = np.linspace(0, 2 * np.pi, _SECTORS, endpoint=False)
    across, up = np.outer(np.sin(polar), np.cos(turns)), np.outer(np.sin(polar), np.sin(turns))
    points = np.stack([across, np.cos(polar)[:, None] + 0 * up, up], axis=-1) * EYE_RADII_MM
    on_iris = (radii < _IRIS_MM + 1).nonzero()[0]
    points[on_iris, :, 0] *= EYE_RADII_MM[2] / EYE_RADII_MM[0]  # which is round
    points[on_iris, :, 1] += _CORNEA_MM * np.maximum(1 - (radii[on_iris, None] / _IRIS_MM) ** 2, 0)
    this = np.arange(points.size // 3).reshape(-1, _SECTORS)
    beside = np.roll(this, -1, axis=1)
    quads = np.stack([this[:-1], beside[:-1], this[1:], beside[:-1], beside[1:], this[1:]], axis=-1)
    tones = np.pad(tones, (0, len(polar) - len(tones)), "edge")[:, None] + 0 * up
    tones[on_iris[2:-1]] *= np.random.default_rng(0).uniform(0.8, 1.2, _SECTORS)  # the iris's fibres
    return Surface(points.reshape(-1, 3), quads.reshape(-1, 3)), tones.ravel()


def eyeball_normals(ball: Surface) -> Array:
    right, _, up = ball.vertices.T / _CORNEA_RADIUS_MM
    cornea = np.column_stack([right, np.sqrt(np.maximum(1 - right**2 - up**2, 0)), up])
    return np.where(on_cornea(ball)[:, None], cornea, unit(ball.vertices / EYE_RADII_MM**2))


def on_cornea(ball: Surface) -> Array:
    return (length(ball.vertices[:, [0, 2]]) < _IRIS_MM) & (ball.vertices[:, 1] > 0)


def under_lids(waking: Waking, places: Array) -> Array:
    """The share of an eyeball's tone that the shadow of the upper lid and its lashes leaves."""
    return 1 - ramp(from_opening(waking, places), -3.6, 0) * (0.15 + 0.42 * _upper_lid(places))


def from_opening(waking: Waking, places: Array) -> Array:
    """How far outside the opening of the lids each place is."""
    return waking.lids_at(places)[1] + _NARROWER_MM


def lid_heights(waking: Waking, places: Array) -> Array:
    """The guide's lids, laid over the eyeball. In their opening the skin sinks behind it."""
    outside = from_opening(waking, places)
    share = length(places / EYE_RADII_MM[[0, 2]])
    ball = EYE_RADII_MM[1] * np.sqrt(np.maximum(1 - share**2, 0)) - 30 * np.maximum(share - 1, 0)
    heights = np.logaddexp(2 * waking.lids_at(places)[0], 2 * (ball + _LID_THICKNESS_MM)) / 2
    sunk = np.maximum(ball - 1.5, ramp(places[:, 0], -9, -12) * (heights - 1.2))  # all but the caruncle
    return heights + ramp(outside, 0.45, -0.6) * np.minimum(sunk - heights, 0) - 0.45 * _fold(places, outside)


def lid_tones(waking: Waking, places: Array) -> Array:
    """Lashes and the lid's fold, as shares of the skin's own tone."""
    outside, is_upper = from_opening(waking, places), _upper_lid(places)
    lashes = ramp(outside - is_upper * (0.7 + 0.5 * ramp(places[:, 0], -6, 8)), 0.9, 0) * (
        0.3 + 0.52 * is_upper
    )
    lashes *= 0.35 + 0.65 * ramp(places[:, 0], -13, -8)
    thin_skin = 0.1 * ramp(outside, 8, 1)
    return (1 - lashes) * (1 - 0.26 * _fold(places, outside)) * (1 - thin_skin)


def _upper_lid(places: Array) -> Array:
    return ramp(places[:, 1] - 0.07 * places[:, 0], -3.6, -1.8)


def _fold(places: Array, outside: Array) -> Array:
    return np.exp(-np.square((outside - _FOLD_MM) / 0.7)) * ramp(places[:, 1], -1, 4)
