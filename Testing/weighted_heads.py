"""A labelled head as each kind of MR would show it, from the signal equations and usual values at 1.5 T."""

import numpy as np
from scipy import ndimage

from FaceReconstructionLib import Volume
from FaceReconstructionLib.geometry.vectors import length

# Proton density, and T1 and T2 in ms.
_AIR, _MUSCLE, _BONE, _FLUID, _GREY, _WHITE, _FAT = range(7)
_TISSUES = np.array(
    [
        (0, 1, 1),
        (0.8, 900, 47),
        (0.1, 400, 40),
        (1, 4000, 2000),
        (0.86, 950, 95),
        (0.72, 600, 75),
        (1, 260, 85),
    ]
)
# The weighting, and TR, TE and any TI in ms.
SEQUENCES = {
    "spin-echo T1": ("T1", 500, 12, None),
    "fast T2": ("T2", 5000, 100, None),
    "short T2": ("T2", 2500, 80, None),
    "fast PD": ("PD", 6000, 10, None),
    "short PD": ("PD", 2500, 20, None),
    "FLAIR": ("FLAIR", 9000, 120, 2370),
}


def tissue_map(labels, t1, landmarks, pose):
    """The labels have scalp, skull, fluid, grey, white and air. The T1 tells fat, and a fit the eyes."""
    tissues = np.array([_AIR, _MUSCLE, _BONE, _FLUID, _GREY, _WHITE, _AIR])[labels.voxels.astype(int)]
    places, is_soft = labels.positions(), tissues == _MUSCLE
    bright = t1.sample(places, 0)
    tissues[is_soft & (bright > 0.9 * np.median(bright[tissues == _WHITE]))] = _FAT
    for side in ("left", "right"):
        corners = landmarks[f"skin_endocanthion_{side}"] + landmarks[f"skin_exocanthion_{side}"]
        tissues[length(places - corners / 2 - pose.turn(np.array([0, -9.0, 0]))) < 11] = _FLUID
    return labels.holding(tissues)


def scanned(tissues, sequence, slices=1):
    """With noise, a bias field, and `slices` of the map's axial slices in each of its own."""
    _, repetition, echo, inversion = SEQUENCES[sequence]
    density, t1, t2 = _TISSUES.T
    recovered = 1 - np.exp(-repetition / t1)
    if inversion:
        recovered = np.abs(1 - 2 * np.exp(-inversion / t1) + np.exp(-repetition / t1))
    signals = density * recovered * np.exp(-echo / t2)
    image = ndimage.gaussian_filter((signals / signals[_WHITE]).astype(np.float32)[tissues.voxels], 0.6)
    axis = np.abs(tissues.affine[2, :3]).argmax()
    image = np.take(ndimage.uniform_filter1d(image, slices, axis), range(0, image.shape[axis], slices), axis)
    noise = np.random.default_rng(0).normal(0, 0.04, (2, *image.shape))
    image = np.hypot(image * np.linspace(0.85, 1.15, image.shape[1])[:, None] + noise[0], noise[1])
    return Volume(
        (400 * image).astype(np.float32), tissues.affine * np.where(np.arange(4) == axis, slices, 1)
    )
