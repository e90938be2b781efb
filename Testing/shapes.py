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


def lumpy(weights=(0, 0), count=2500, mirrored=False):
    """A shape with no symmetry, or only a mirror plane at x = 0. `weights` raise two bumps, in mm."""
    sphere = ball(1, count)
    at = sphere.vertices.copy()
    at[:, 0] = np.abs(at[:, 0]) if mirrored else at[:, 0]
    centres = np.array(
        [[0.6, 0.8, 0], [0, -0.6, 0.8], [0, 0.6, -0.8], [0.8, -0.6, 0], [0.28, 0, 0.96], [-0.8, 0, -0.6]]
    )
    bumps = np.exp(-np.square(at[:, None] - centres).sum(axis=2) / 0.15) @ [
        22 + weights[0],
        15 + weights[1],
        25,
        -14,
        12,
        18,
    ]
    return sphere.moved_to(sphere.vertices * ([50, 62, 75] + bumps[:, None]))


def without(surface, unwanted):
    """With a hole where the unwanted vertices were."""
    return Surface(surface.vertices, surface.triangles[~unwanted[surface.triangles].any(axis=1)]).compacted()


def shuffled(surface, seed=0):
    order = np.random.default_rng(seed).permutation(len(surface.vertices))
    return Surface(surface.vertices[order], np.argsort(order)[surface.triangles])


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
