"""Labels changed where the user has put a point. What the user says outweighs the image."""

import numpy as np
from scipy import ndimage

from ..errors import InputError
from ..fitting.scan.corrections import Corrections
from ..geometry.vectors import Array, length
from ..geometry.volume import Volume
from ..imaging.scan import Modality, Scan
from ..models.head.anatomy import Anatomy
from .labels import BONE, Label, box_around, segment
from .masks import flooded, grown

_BONE_REACH_MM = 6.0  # within which the surface has moved nearly as far as at the point
_SHELL_MM = 2.0  # of bone under a marked surface; a sinus may lie deeper
_AIR_REACH_MM, _LEAST_AIR_MM = 20.0, 1.5  # a sinus is seldom larger; and what a point clears in any case
_ALIKE = {Modality.MR: 0.2, Modality.CT: 150.0}  # how far from the value at the point, in the scan's units
_WALL_MM = 1.5


def follow_points(labels: Volume, anatomy: Anatomy, vertices: Array, scan: Scan, given: Corrections) -> None:
    """In place."""
    for point in given.bone:
        window = labels.cropped(box_around(labels, point[None], _BONE_REACH_MM + _SHELL_MM))
        if window.voxels.size:
            _follow_surface(window, segment(anatomy, vertices, window).voxels, point)
    for point in given.air:
        window = labels.cropped(box_around(labels, point[None], _AIR_REACH_MM))
        if window.voxels.size:
            _hollow(window, scan, point)


def check_air_points(points: Array, anatomy: Anatomy, vertices: Array) -> None:
    """Air can be marked only inside the head."""
    for number, point in enumerate(points, 1):
        label = segment(anatomy, vertices, Volume.around(point[None], 1.0, 0.0)).voxels[0, 0, 0]
        if not label:
            raise InputError(f"Air point {number} is outside the head. Put it in a sinus or an airway.")


def _follow_surface(labels: Volume, filled: Array, point: Array) -> None:
    """The fitted surface goes through the point, so near it the bone ends where the fit's does."""
    near = length(labels.positions() - point) < _BONE_REACH_MM
    is_fitted, is_bone = np.isin(filled, BONE), np.isin(labels.voxels, BONE)
    beyond = near & is_bone & ~is_fitted
    if beyond.any() and not is_bone.all():
        nearest = ndimage.distance_transform_edt(is_bone, labels.spacing, False, True)
        is_air = labels.voxels[tuple(nearest)] == Label.AIR
        labels.voxels[beyond] = np.where(is_air & (filled == Label.SOFT_TISSUE), Label.AIR, filled)[beyond]
    shell = grown(~is_fitted, max(_SHELL_MM, labels.spacing.max()), labels.spacing)
    np.copyto(labels.voxels, filled, where=near & is_fitted & (shell | (labels.voxels != Label.AIR)))


def _hollow(labels: Volume, scan: Scan, point: Array) -> None:
    """What looks like the point and is joined to it. In MR so does bone, and a wall is left standing."""
    positions, spacing = labels.positions(), labels.spacing
    gaps, values = length(positions - point), scan.image.sample(positions)
    core = (gaps <= max(_LEAST_AIR_MM, gaps.min())) & (labels.voxels > 0)
    if not core.any():
        return
    alike = np.abs(values - np.median(values[core])) < _ALIKE[scan.modality]
    alike &= np.isin(labels.voxels, [Label.SOFT_TISSUE, *BONE, Label.AIR]) & (gaps < _AIR_REACH_MM)
    # Only where a ball fits, or the air would run on along the cortex of every bone nearby.
    room = ~grown(~alike, _WALL_MM, spacing)
    air = flooded(core, room, 2 * _AIR_REACH_MM, spacing)
    rim = grown(air, _WALL_MM, spacing) & alike
    if scan.modality is Modality.MR:
        rim &= ~np.isin(labels.voxels, BONE)
    labels.voxels[air | rim] = Label.AIR
