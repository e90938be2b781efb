"""The thickness of each bone of the vault."""

import numpy as np

from ...fitting.scan.defects import braincase_outside
from ...geometry.cloud import Cloud
from ...geometry.vectors import Array
from ...models.head.prior import HeadPrior
from .rays import STEP_MM, Tissue

_PROBE_MM = 5.0
_OFFSETS = np.arange(-18.0, 5.0, STEP_MM)  # from the fitted outer table
_TRIMMED = 0.1  # of the lines at either end: sutures, crests and holes


def vault_patches(prior: HeadPrior) -> dict[str, Array]:
    """For each measure, vertices of the outer table that lie well inside that bone's usual sutures."""
    probes = prior.spread(braincase_outside(prior), _PROBE_MM)
    mean = prior.shape.mean
    right, forward, up = (mean[probes] - prior.anatomy.landmarks(mean)["skull_nasion"]).T
    before_coronal = forward + 36 + 0.38 * up  # the suture runs from the pterion back to the bregma
    parietal = (before_coronal < -8) & (forward > -150) & (up > 38)
    temporal = (forward > -98) & (forward < -60) & (up > -8) & (up < 14)
    patches = {
        "frontal": (before_coronal > 8) & (up > 35),  # above the sinus
        "parietal, right": parietal & (right > 8),
        "parietal, left": parietal & (right < -8),
        "temporal, right": temporal & (right > 0),
        "temporal, left": temporal & (right < 0),
        "occipital": (forward < -160) & (up > -15) & (up < 30),
    }
    return {f"Vault thickness, {name}": probes[where] for name, where in patches.items()}


def mean_thickness(bone: Tissue, outer_table: Cloud) -> float | None:
    """The trimmed mean of how much bone the normals cross. None if most cross none."""
    crossed = np.nansum(bone.profiles(outer_table.points, outer_table.normals, _OFFSETS), axis=1) * STEP_MM
    found = np.sort(crossed[crossed > 0])
    if len(found) <= len(crossed) / 2:
        return None
    ends = int(_TRIMMED * len(found))
    return float(found[ends : len(found) - ends].mean())
