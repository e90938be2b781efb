"""What the guide head, which is upright with open eyes, has that heads in a scanner lack."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, Delaunay

from ...geometry.closest import closest_points
from ...geometry.meshing.raster import rasterise
from ...geometry.meshing.smoothing import smoothed
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...io.guides import GuideHead
from ...models.head.casework import LID_CORNER_MM, LID_PIXEL_MM, SHIFT_UNIT_MM, Waking
from ...models.head.prior import HeadPrior
from ...models.shape_model import Matches, ShapeModel, rigid_modes
from ...reconstruction.portrait.zones import EYE_RADII_MM, ears, lips, mobility
from ...registration.loop import POSE_SD

_LID_PIXELS = (100, 84)
_INNER_CORNER, _CARUNCLE_MM = 39, 2.6  # among the guide's 68 points, and how far the opening runs past it
_FINER = 4  # the opening's outline is found on a grid so much finer
_FIRM_VARIANCE, _SOFT_VARIANCE = 20.0, 4000.0  # large, since neighbouring vertices tell the same


def learn_waking(prior: HeadPrior, guide: GuideHead, template: Array) -> Waking:
    """`template` has the skin's vertices as they were made, on the guide head."""
    shifts = np.round(_shifts(prior, guide, template).T / SHIFT_UNIT_MM).astype(np.int16, order="C")
    return Waking(shifts, (np.round(_lids(guide) * 32) / 32).astype(np.float16))


def _shifts(prior: HeadPrior, guide: GuideHead, template: Array) -> Array:
    """From the mean head to the upright head that is most like it, where lying down changes little."""
    lying = prior.anatomy.skin_surface(prior.shape.mean)
    modes = closest_points(guide.skin, template).interpolate(guide.modes.reshape(len(guide.modes), -1))
    poses = rigid_modes(template, template.mean(axis=0)) * POSE_SD
    upright = ShapeModel(template, np.concatenate([modes.reshape(len(template), 3, -1), poses], axis=2))
    on_ear, mobile = ears(prior), mobility(prior)
    some = np.flatnonzero((on_ear == 0) & prior.on_skin[prior.anatomy.skin])
    variances = _FIRM_VARIANCE + _SOFT_VARIANCE * mobile[some]
    matches = Matches(some, lying.vertices[some], lying.normals[some], variances)
    shifts = upright.instance(upright.infer(matches)[0]) - lying.vertices
    folded = np.maximum(on_ear, lips(prior))[:, None]
    # Ears and lips keep the guide's folds. Elsewhere only the broad change is wanted.
    return mobile[:, None] * (shifts + (1 - folded) * (smoothed(lying, shifts, 3) - shifts))


def _lids(guide: GuideHead) -> Array:
    eyeball = max(guide.eyeballs, key=lambda one: one.vertices[0, 0])
    low, high = eyeball.vertices.min(axis=0), eyeball.vertices.max(axis=0)
    centre = (low + high) / 2
    centre[1] = high[1] - EYE_RADII_MM[1]  # the guide's eyeball is larger than life, so the corneas meet
    skin, eye = (_heights(one.moved_to(one.vertices - centre)) for one in (guide.skin, eyeball))
    is_open = ndimage.binary_opening(eye > skin, iterations=2)
    # The inner corner lies beside the eyeball, not over it.
    pixels = np.vstack(
        [np.argwhere(is_open), _pixels(guide.face_points[_INNER_CORNER] - centre - [_CARUNCLE_MM, 0, 0])]
    )
    is_open = Delaunay(pixels[ConvexHull(pixels).vertices]).find_simplex(np.indices(skin.shape).T).T >= 0
    outside = ndimage.distance_transform_edt(~is_open) - ndimage.distance_transform_edt(is_open)
    nearest = ndimage.distance_transform_edt(
        ndimage.binary_dilation(is_open, iterations=4) | np.isinf(skin), return_indices=True
    )[1]
    maps = skin[tuple(nearest)], outside * LID_PIXEL_MM / _FINER
    return np.array([ndimage.gaussian_filter(one, 1.1 * _FINER)[::_FINER, ::_FINER] for one in maps])


def _pixels(points: Array) -> Array:
    return (points[..., [0, 2]] - LID_CORNER_MM) / LID_PIXEL_MM * _FINER


def _heights(surface: Surface) -> Array:
    """How far forward it reaches, at each fine pixel."""
    pixels = _pixels(surface.vertices)
    heights = np.full(np.multiply(_LID_PIXELS, _FINER), -np.inf)
    hits = rasterise(np.column_stack([pixels, surface.vertices[:, 1]])[surface.triangles], heights.shape)
    np.maximum.at(heights.ravel(), hits.pixels, hits.depths)
    return heights
