"""Which kind of MR a scan is, from its fluid and from its grey matter against its white."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ..geometry.cloud import Cloud
from ..geometry.procrustes import Pose
from ..models.head.prior import HeadPrior
from .scan import MRScan

_DEPTHS = np.arange(1.0, 31.0)  # under the inner table
_CORTEX, _WHITE_MATTER = (_DEPTHS > 2) & (_DEPTHS < 10), _DEPTHS > 17
_LEAST_LINES = 20
# In the head's frame. The midline is left out, as the falx and its veins are dark in every weighting.
_VENTRICLES = np.mgrid[-17:18:3.4, -25:56:3, 45:86:2].reshape(3, -1).T
_VENTRICLES = _VENTRICLES[np.abs(_VENTRICLES[:, 0]) > 4]
_NEARBY = 2.0 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_VITREOUS = np.mgrid[-3:4:3, -14:-7:3, -3:4:3].reshape(3, -1).T  # from midway between the corners of the eye

# Against white matter. Eyes are 0.2 to 0.5 in T1, 0.9 to 1.7 in PD, and 1.9 or more in T2.
_DARK_EYES, _EVEN_EYES, _BRIGHT_EYES = 0.65, (0.75, 1.8), 1.6
# Ventricles are partly tissue, and any scan has vessels, so without the eyes they must say more.
_SURELY_DARK = 0.4
_BRIGHT_VENTRICLES, _SURELY_BRIGHT = 1.25, 1.7
# Cortex is 0.76 to 0.93 in T1, with its brightest up to 1.02; and 1.04 or more in the others.
_DARKER_CORTEX, _BRIGHTER_CORTEX, _BRIGHTEST_IN_T1 = 0.97, 1.02, 1.1


class Shade(Enum):
    DARK = auto()
    EVEN = auto()
    BRIGHT = auto()


_WEIGHTINGS: dict[tuple[Shade | None, Shade | None], str] = {  # by fluid, then grey matter
    (Shade.DARK, Shade.DARK): "T1",
    (Shade.DARK, Shade.BRIGHT): "FLAIR",
    (Shade.EVEN, Shade.BRIGHT): "PD",
    (Shade.BRIGHT, Shade.BRIGHT): "T2",
}


@dataclass(frozen=True)
class Contrasts:
    """Each against white matter. NaN where it is not in view."""

    darkest: float  # around the ventricles, of what is larger than a vessel
    brightest: float
    eyes: float
    cortex: float  # its usual value
    bright_cortex: float  # its brightest, without the dark fluid in the sulci

    @property
    def grey_matter(self) -> Shade | None:
        if self.cortex < _DARKER_CORTEX and self.bright_cortex < _BRIGHTEST_IN_T1:
            return Shade.DARK
        return Shade.BRIGHT if self.cortex > _BRIGHTER_CORTEX else None

    @property
    def fluid(self) -> Shade | None:
        """None where the eyes and the ventricles leave doubt."""
        if self.brightest > _SURELY_BRIGHT or (
            self.eyes > _BRIGHT_EYES and self.brightest > _BRIGHT_VENTRICLES
        ):
            return Shade.BRIGHT
        if self.eyes < _DARK_EYES:
            return Shade.DARK
        are_unseen = np.isnan(self.eyes)
        # No weighting with dark grey matter has bright fluid, so there dark vessels cannot mislead.
        if are_unseen and (self.grey_matter is Shade.DARK or self.darkest < _SURELY_DARK):
            return Shade.DARK
        is_even = _EVEN_EYES[0] < self.eyes < _EVEN_EYES[1]
        return (
            Shade.EVEN
            if is_even and self.darkest > _SURELY_DARK and self.brightest < _BRIGHT_VENTRICLES
            else None
        )


def contrasts_of(prior: HeadPrior, scan: MRScan, head: Cloud, pose: Pose) -> Contrasts | None:
    inner = head[prior.anatomy.opposite[prior.spread(prior.anatomy.vault, 9.0)]]
    profiles = scan.image.profiles(inner.points, inner.normals, _DEPTHS)
    profiles = profiles[np.isfinite(profiles).all(axis=1)]
    middle = scan.image.sample(pose(_VENTRICLES[:, None] + _NEARBY)).mean(axis=1)
    middle = middle[np.isfinite(middle)]
    if len(profiles) < _LEAST_LINES or len(middle) < len(_VENTRICLES) / 2:
        return None
    white = np.maximum(np.median(profiles[:, _WHITE_MATTER], axis=1, keepdims=True), 1e-3)
    cortex = profiles[:, _CORTEX] / white
    marks = prior.anatomy.landmarks(head.points)
    eyes = [
        (marks[f"skin_endocanthion_{side}"] + marks[f"skin_exocanthion_{side}"]) / 2
        for side in ("left", "right")
    ]
    vitreous = scan.image.sample(np.array(eyes)[:, None] + pose.turn(_VITREOUS))
    darkest, brightest = np.percentile(middle, [2, 98]) / max(float(np.median(middle)), 1e-3)
    return Contrasts(
        float(darkest),
        float(brightest),
        eyes=float(np.median(vitreous) / np.median(white)),
        cortex=float(np.median(cortex)),
        bright_cortex=float(np.median(cortex.max(axis=1))),
    )


def weighting_of(prior: HeadPrior, scan: MRScan, head: Cloud, pose: Pose) -> str:
    """T1, T2, PD or FLAIR where fluid and cortex both say so; otherwise MR."""
    seen = contrasts_of(prior, scan, head, pose)
    return "MR" if seen is None else _WEIGHTINGS.get((seen.fluid, seen.grey_matter), "MR")
