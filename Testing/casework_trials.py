"""Trials of the measures for casework on real scans, for the tests and the benchmark."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from FaceReconstructionLib import Volume, fit, reconstruct
from FaceReconstructionLib.models.head.casework import EYE_CENTRES
from FaceReconstructionLib.segmentation.labels import Label
from FaceReconstructionLib.training.portrait.eyeballs import find_eyeballs

AIR_HU = -1000


def coarsened(ct, seed):
    """As if it had been scanned at 2 mm, with the head turned by some 30 degrees."""
    turn = Rotation.from_rotvec(np.random.default_rng(seed).normal(0, 0.35, 3)).as_matrix()
    sigmas = np.sqrt(np.maximum(2**2 - ct.spacing**2, 0) / 12) / ct.spacing
    blurred = ct.holding(ndimage.gaussian_filter(ct.voxels.astype(np.float32).clip(AIR_HU), sigmas))
    corners = ct.to_world(np.argwhere(np.ones((2, 2, 2))) * (np.array(ct.voxels.shape) - 1))
    grid = Volume.around(corners @ turn, 2.0, 0)
    return grid.holding(blurred.sample(grid.positions() @ turn.T, AIR_HU))


def changes_when_coarse(ct, reconstructed, seeds):
    """For each measure that the fine CT gives, its change in mm in each pose. NaN if it is withheld."""
    fine, *coarse = (
        reconstructed(one).craniometry.measures for one in (ct, *(coarsened(ct, s) for s in seeds))
    )
    return {
        own.abbreviation: np.array([other.value or np.nan for other in others]) - own.value
        for own, *others in zip(fine, *coarse, strict=True)
        if own.value is not None
    }


def bare_skulls_and_eyeballs(t1, model):
    """Reconstructions from an MR's skull.ply and from the bone of its labels, and its eyeballs' centres."""
    head = fit(t1, model=model)
    centres = find_eyeballs(t1, model.prior.anatomy.landmarks(head.vertices), head.pose.rotation)
    from_labels = reconstruct(head.segmentation, labels=[Label.CRANIUM, Label.MANDIBLE], model=model)
    return (reconstruct(head.skull, model=model), from_labels), centres


def eye_centres(result):
    return np.array([result.craniometry.landmarks[name] for name in EYE_CENTRES])
