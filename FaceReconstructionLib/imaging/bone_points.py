"""Points on bone, from a CT or from a mesh of thresholded bone."""

import numpy as np

from ..geometry.cloud import Cloud, search_tree
from ..geometry.surface import Surface
from ..geometry.vectors import length
from ..geometry.volume import Volume
from .skin_points import first_rise

BONE_HU = 250.0
_SPACING = 1.6
_MAX_SAMPLES = 600_000
_OFFSETS = np.arange(1.0, -5.1, -0.75)
_LINES, _UNDER_SKIN_MM = 2000, np.arange(1.0, 21.0)
_FAINT_BONE_HU, _AIR_HU = 150.0, -450.0
_BARE_SHARE = 0.4  # a dry skull has 0.9, and a head, at its sinuses, under 0.05


def surface_points(bone: Surface) -> Cloud:
    """Even points on a bone mesh, without the walls of marrow spaces and other narrow gaps."""
    area = length(bone.area_vectors).sum()
    cloud = bone.sample(int(np.clip(area / 2.0, 1000, _MAX_SAMPLES)))
    if bone.enclosed_volume < 0:
        cloud = Cloud(cloud.points, -cloud.normals)
    cloud = cloud.thinned(_SPACING)
    # A ball resting on the surface must be free of bone.
    gaps = search_tree(cloud.points).query(cloud.points + 2.8 * cloud.normals, distance_upper_bound=1.9)[0]
    return cloud[np.isinf(gaps)]


def is_bare_bone(ct: Volume, skin: Cloud) -> bool:
    """Whether what passes for skin is the surface of a dry skull: under it lie bone, and then air."""
    skin = skin[:: len(skin) // _LINES + 1]
    values = ct.profiles(skin.points, -skin.normals, _UNDER_SKIN_MM)
    is_shell = (values > _FAINT_BONE_HU).any(axis=1) & (values[:, -1] < _AIR_HU)
    return bool(is_shell.sum() > _BARE_SHARE * len(skin))


def threshold_surface(ct: Volume, level: float = BONE_HU) -> Surface:
    from ..geometry.meshing.polydata import isosurface

    return isosurface(ct, level)


def ct_bone_points(ct: Volume) -> Cloud:
    """Bone edges in a CT. Blur fattens dense bone at a fixed threshold, so there the level is raised."""
    surface = threshold_surface(ct)
    if not len(surface.triangles):
        return Cloud(np.zeros((0, 3)), np.zeros((0, 3)))
    cloud = surface_points(surface)
    profiles = ct.profiles(cloud.points, cloud.normals, _OFFSETS)
    level = np.clip(0.42 * np.nan_to_num(profiles).max(axis=1), BONE_HU, 800)
    offsets = np.nan_to_num(first_rise(profiles, _OFFSETS, level))
    return Cloud(cloud.points + offsets[:, None] * cloud.normals, cloud.normals)
