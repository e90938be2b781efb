"""Learning how the bones of the face, jaw and skull base look in MR, from the cohort's fits."""

import numpy as np
from scipy import sparse

from ...fitting.scan.mr_bone import edge_vertices
from ...geometry.cloud import Cloud
from ...geometry.vectors import Array, unit
from ...imaging.scan import Scan
from ...models.head.detectors import PROFILE_SAMPLES, BoneProfiles, profile_features
from ...models.head.prior import HeadPrior

_MIN_EXAMPLES = 4


def profile_vertices(prior: HeadPrior) -> Array:
    return edge_vertices(prior, 9.0)


def sample_profiles(scan: Scan, head: Cloud, vertices: Array, counterparts: sparse.csr_array) -> Array:
    """Features (2, v, samples): each vertex and its mirror twin."""
    image = scan.as_mr  # before any MR has been fitted, CT shows where the edges lie
    twins = counterparts[vertices]
    sides = head[vertices], Cloud(twins @ head.points, unit(twins @ head.normals))
    profiles = [image.profiles(side.points, side.normals, PROFILE_SAMPLES) for side in sides]
    return profile_features(np.stack(profiles)).astype(np.float16)


def learn_profiles(vertices: Array, examples: Array) -> BoneProfiles:
    """From features (e, v, samples), with NaN where a scan ended."""
    seen = np.isfinite(examples.sum(axis=2))
    enough = seen.sum(axis=0) >= _MIN_EXAMPLES
    means = np.nanmean(np.where(seen[..., None], examples, np.nan)[:, enough], axis=0, dtype=np.float32)
    return BoneProfiles(vertices[enough].astype(np.int32), np.asarray(means, np.float16))
