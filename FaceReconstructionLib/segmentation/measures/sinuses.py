"""The air in each paranasal sinus."""

import numpy as np

from ...geometry.landmarks import Landmarks
from ...geometry.procrustes import Pose
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ..labels import Label, box_around
from ..masks import positions_of, shrunk, watershed

# Boxes in the mean head, in mm to the right, forward and up from the nasion, as their two far corners.
# Air in the first of each pair is surely of that sinus, and the sinus seldom reaches beyond the second.
SINUSES = {
    "Maxillary sinus volume, right": ([[21, -52, -53], [45, -18, -33]], [[12, -58, -55], [45, -12, -25]]),
    "Maxillary sinus volume, left": ([[-45, -52, -53], [-21, -18, -33]], [[-45, -58, -55], [-12, -12, -25]]),
    "Frontal sinus volume": ([[-40, -24, 6], [40, 5, 45]], [[-30, -24, 0], [30, 5, 32]]),
    "Ethmoid sinus volume": ([[-18, -42, -20], [18, -14, -2]], [[-18, -50, -25], [18, -8, 2]]),
    "Sphenoid sinus volume": ([[-14, -74, -26], [14, -57, -8]], [[-22, -80, -34], [22, -45, -4]]),
}
_NO_SINUS = (
    [[-4, -44, -80], [4, 20, -4]],  # beside the septum
    [[-11, -100, -80], [11, 20, -41]],  # the floor of the nose, and the throat
    [[-20, -10, -80], [20, 20, -18]],  # the nostrils
    [[-60, -100, -80], [60, 20, -68]],  # the mouth
    [[-60, -100, -80], [60, -86, 0]],  # the ears
)
_ALL = np.array([[-55, -92, -72], [55, 8, 50]])
_SCALED_BY = ("skull_ectoconchion_right", "skull_porion_right", "skull_subspinale")  # one for each axis
_NARROWS_MM = (3.0, 2.0, 1.0)  # radii: air is shared out through wide passages before narrow ones
_FINEST_MM = 0.8  # finer labels are sampled, which leaves a volume as it is


def face_scale(marks: Landmarks, mean: Landmarks) -> Array:
    """The size of a face against the mean one, along each axis."""
    own, usual = (np.array([one[name] - one["skull_nasion"] for name in _SCALED_BY]) for one in (marks, mean))
    return np.diag(own) / np.diag(usual)


def in_box(places: Array, box: list[list[int]]) -> Array:
    return np.logical_and.reduce((places > box[0]) & (places < box[1]), axis=1)


def sinus_volumes(labels: Volume, pose: Pose, nasion: Array, scale: Array) -> dict[str, float]:
    """In ml. The sinuses open into the nose, so each is parted from it where the air is narrowest."""
    corners = np.stack(np.meshgrid(*_ALL.T), axis=-1).reshape(-1, 3)
    window = labels.cropped(box_around(labels, pose(nasion + scale * corners)))
    strides = np.maximum((_FINEST_MM / window.spacing).round(), 1).astype(int)
    air = window.voxels[:: strides[0], :: strides[1], :: strides[2]] == int(Label.AIR)
    if not air.any():
        return dict.fromkeys(SINUSES, 0.0)
    grid = Volume(air, window.affine @ np.diag([*strides, 1]))
    places = (pose.inverse()(positions_of(air, grid)) - nasion) / scale
    elsewhere = np.any([in_box(places, box) for box in _NO_SINUS], axis=0)
    names = np.zeros(air.shape, np.uint8)
    sure = [in_box(places, core) for core, _ in SINUSES.values()]
    names[air] = np.select([elsewhere, *sure], range(1, len(SINUSES) + 2))
    widths = np.add.reduce([shrunk(air, radius, grid.spacing) for radius in _NARROWS_MM], dtype=np.uint8)
    watershed(names, air, widths, range(len(_NARROWS_MM), -1, -1))
    counts = np.bincount(names[air], minlength=len(SINUSES) + 2)[2:]
    return dict(zip(SINUSES, (counts * abs(np.linalg.det(grid.affine)) / 1000).tolist(), strict=True))
