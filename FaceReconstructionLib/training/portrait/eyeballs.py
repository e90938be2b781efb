"""The eyeballs that a scan shows: in a T1, dark spheres in bright fat."""

import numpy as np
from scipy import ndimage
from scipy.optimize import minimize

from ...geometry.landmarks import Landmarks
from ...geometry.vectors import Array, unit
from ...geometry.volume import Volume

_RADIUS_MM, _EDGE_MM = 12.0, 1.5
_SEARCH_MM = np.arange(-6.0, 7.0, 2.0)
_BEHIND_RIM_MM = 7.0
_CORNEA = 0.75  # of a direction, forward: there the lens is bright and the air is dark
_AIR_HU, _FAT_HU, _EYE_HU = -200, -80, 10
_LEAST_CONTRAST = 0.3  # below it the eye has moved, or was cut from the scan


def find_eyeballs(t1: Volume, marks: Landmarks, axes: Array) -> Array:
    """The right and left centres (2, 3), NaN for one that is unclear. The head's `axes` are columns."""
    directions = unit(np.random.default_rng(0).standard_normal((400, 3)))
    directions = directions[directions[:, 1] < _CORNEA] @ axes.T
    starts = [
        (marks[f"skull_orbitale_{side}"] + marks[f"skull_supraorbitale_{side}"]) / 2
        - _BEHIND_RIM_MM * axes[:, 1]
        for side in ("right", "left")
    ]
    return np.array([_sphere_near(t1, start, directions) for start in starts])


def like_a_t1(ct: Volume) -> Volume:
    """Fat bright, and all else dark. Skin that is blurred with air has the values of fat, and is not."""
    by_air = ndimage.binary_dilation(ct.voxels < _AIR_HU)
    return ct.holding(
        np.where(by_air, 1, np.interp(ct.voxels, [_FAT_HU, _EYE_HU], [6, 1])).astype(np.float32)
    )


def _sphere_near(t1: Volume, start: Array, directions: Array) -> Array:
    def values(centres: Array, radius: float) -> Array:
        points = centres[:, None] + radius * directions
        return np.nan_to_num(t1.sample(points.reshape(-1, 3))).reshape(len(centres), -1)

    def contrast(centres: Array, radius: float = _RADIUS_MM) -> Array:
        """Relative, so that the brightest fat does not outweigh muscle and lids."""
        inside, outside = values(centres, radius - _EDGE_MM), values(centres, radius + _EDGE_MM)
        level = np.maximum(inside.mean(axis=1, keepdims=True), 1e-6)
        return np.tanh((outside - inside) / level).mean(axis=1)

    grid = start + np.stack(np.meshgrid(*[_SEARCH_MM] * 3), axis=-1).reshape(-1, 3)
    rough = np.append(grid[contrast(grid).argmax()], _RADIUS_MM)
    best = minimize(
        lambda sphere: -contrast(sphere[None, :3], sphere[3])[0],
        rough,
        method="Nelder-Mead",
        options={"initial_simplex": rough + np.eye(5, 4), "xatol": 0.05, "fatol": 1e-3},
    )
    return best.x[:3] if -best.fun > _LEAST_CONTRAST else np.full(3, np.nan)
