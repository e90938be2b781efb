"""Skulls as they are found, made from a whole one. Positions are in the model's frame."""

import numpy as np
from shapes import without

from FaceReconstructionLib.geometry.meshing.raster import visible_from
from FaceReconstructionLib.geometry.vectors import length, unit


def no_vault(skull, at):
    return without(skull, at[:, 2] > 58 - 0.45 * (95 - at[:, 1]).clip(0))


def face_alone(skull, at):
    return without(skull, (at[:, 2] > 70) | (at[:, 1] < 35))


def half_a_face(skull, at):
    return without(skull, (at[:, 0] > 0) & (at[:, 1] > 40) & (at[:, 2] < 60))


def no_teeth(skull, at):
    return without(skull, (np.abs(at[:, 2] + 31) < 10) & (at[:, 1] > 58) & (np.abs(at[:, 0]) < 36))


def fragments(skull, at):
    """Shards with gaps between them, and a third of them lost."""
    seeds = at[np.random.default_rng(0).choice(len(at), 30)]
    distances = length(at[:, None] - seeds)
    nearest = np.sort(distances, axis=1)
    return without(skull, (distances.argmin(axis=1) % 3 == 0) | (nearest[:, 1] - nearest[:, 0] < 2))


def outside_only(skull, at):
    views = unit(np.vstack([np.eye(3), -np.eye(3), [[1, 1, 0], [-1, 1, 0], [1, -1, 0], [-1, -1, 0]]]))
    return without(skull, ~np.any([visible_from(view, skull, skull.vertices) for view in views], axis=0))


DAMAGES = (no_vault, face_alone, half_a_face, no_teeth, fragments, outside_only)
