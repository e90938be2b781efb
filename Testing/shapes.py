"""Shapes and poses whose true values are known."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.procrustes import Pose
from FaceReconstructionLib.geometry.surface import Surface
from FaceReconstructionLib.geometry.volume import Volume


def ball(radius=1.0, count=1500):
    up = 1 - (2 * np.arange(count) + 1) / count
    around = np.arange(count) * np.pi * (3 - np.sqrt(5))
    points = np.column_stack([np.sqrt(1 - up**2) * np.cos(around), np.sqrt(1 - up**2) * np.sin(around), up])
    triangles = ConvexHull(points).simplices
    inward = np.linalg.det(points[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    return Surface(points * radius, triangles)


def random_pose(seed, shift=200.0):
    random = np.random.default_rng(seed)
    return Pose(Rotation.from_quat(random.standard_normal(4)).as_matrix(), random.uniform(-shift, shift, 3))


def posed(volume, pose):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([pose.rotation, pose.translation])
    return Volume(volume.voxels, matrix @ volume.affine)


def oblique_grid(seed, mirrored=False, shape=(50, 44, 38), spacing=(1.0, 1.2, 1.5)):
    """An empty grid centred on the origin."""
    affine = np.eye(4)
    affine[:3, :3] = random_pose(seed).rotation * spacing * [-1 if mirrored else 1, 1, 1]
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape) - 1) / 2
    return Volume(np.zeros(shape, np.uint8), affine)


def mean_distance(points, surface):
    return closest_points(surface, points).distances.mean()


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())
