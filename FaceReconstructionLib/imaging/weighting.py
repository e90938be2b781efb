"""Which kind of MR a scan is, from the brightness of its fluid and of its grey matter."""

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.procrustes import Pose
from ..geometry.vectors import Array
from ..models.head.prior import HeadPrior
from .scan import MRScan

_DEPTHS = np.arange(1.0, 25.0)


def weighting_of(prior: HeadPrior, scan: MRScan, head: Cloud, pose: Pose) -> str:
    """T1, T2, PD or FLAIR; MR if too little of the brain is in view."""
    inner = head[prior.anatomy.opposite[prior.spread(prior.anatomy.vault, 9.0)]]
    profiles = scan.image.profiles(inner.points, inner.normals, _DEPTHS)
    profiles = profiles[np.isfinite(profiles).all(axis=1)]
    if len(profiles) < 20:
        return "MR"
    relative: Array = profiles / np.maximum(np.median(profiles[:, _DEPTHS > 14], axis=1, keepdims=True), 1e-3)
    # Fluid lies under the bone and in the sulci, and grey matter mostly in the first 6 mm.
    if np.median(relative[:, _DEPTHS < 10].max(axis=1)) > 1.55:
        return "T2"
    if np.median(relative[:, (_DEPTHS > 2) & (_DEPTHS < 7)]) < 1.02:
        return "T1"
    middle = scan.image.sample(
        pose(np.mgrid[-16:17:2, -25:50:3, 45:80:2].reshape(3, -1).T)
    )  # around the ventricles
    dark, usual = np.percentile(np.nan_to_num(middle, nan=1), [0.5, 60])
    return "FLAIR" if dark < 0.65 * usual else "PD"
