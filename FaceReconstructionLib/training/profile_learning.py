"""Learning how the bones of the face, jaw and skull base look in MR, from the cohort's fits."""

import numpy as np
from scipy import sparse

from ..fitting.scan import Modality, Scan
from ..geometry.cloud import Cloud
from ..geometry.vectors import Array, unit
from ..models.appearance import PROFILE_SAMPLES, BoneProfiles, profile_features
from ..models.head_prior import HeadPrior

_MIN_EXAMPLES = 8
# Before any MR has been fitted, CT with air and bone turned dark shows where the edges lie.
_CT_AS_MR = ((-900, -100, 80, 600), (0.0, 0.95, 0.95, 0.15))
_BLUR = 1.3  # the blur, in mm, of a second look that stands for scans with thicker slices


def profile_vertices(prior: HeadPrior) -> Array:
    anatomy = prior.anatomy
    right, forward, up = prior.shape.mean.T
    inner = np.isin(np.arange(len(right)), anatomy.cavity_triangles)
    # The cisterns around the brainstem are as dark as the bone beside them, and would be taken for it.
    by_cisterns = inner & (np.abs(right) < 25) & (np.abs(forward - 5) < 45) & (up < 50)
    return prior.spread(
        prior.on_skull & ~anatomy.vault & ~anatomy.vault[anatomy.opposite] & ~by_cisterns, 5.5
    )


def sample_profiles(scan: Scan, head: Cloud, vertices: Array, counterparts: sparse.csr_array) -> Array:
    """Features (4, v, samples): each vertex and its mirror twin, as scanned and blurred."""
    image = scan.image
    if scan.modality is Modality.CT:
        image = image.holding(np.interp(image.voxels, *_CT_AS_MR))
    twins = counterparts[vertices]
    sides = head[vertices], Cloud(twins @ head.points, unit(twins @ head.normals))
    looks = image, image.blurred(_BLUR)
    profiles = [look.profiles(side.points, side.normals, PROFILE_SAMPLES) for look in looks for side in sides]
    return profile_features(np.stack(profiles)).astype(np.float16)


def learn_profiles(vertices: Array, examples: Array) -> BoneProfiles:
    """From features (e, v, samples), with NaN where a scan ended."""
    seen = np.isfinite(examples.sum(axis=2))
    enough = seen.sum(axis=0) >= _MIN_EXAMPLES
    examples, seen = examples[:, enough].astype(np.float32), seen[:, enough, None]
    counts = seen.sum(axis=0)
    means = np.where(seen, examples, 0).sum(axis=0) / counts
    deviations = np.where(seen, examples - means, 0).swapaxes(0, 1)
    covariances = deviations.swapaxes(1, 2) @ deviations / counts[..., None]
    # One scanner shows too little variety: allow for other noise, brightness and contrast.
    contrast = means - means.mean(axis=1, keepdims=True)
    covariances += (
        0.04**2 * np.eye(len(PROFILE_SAMPLES)) + 0.1**2 + 0.2**2 * contrast[:, None] * contrast[..., None]
    )
    whiteners = np.linalg.cholesky(np.linalg.inv(covariances))
    return BoneProfiles(
        vertices[enough].astype(np.int32), means.astype(np.float16), whiteners.astype(np.float16)
    )
