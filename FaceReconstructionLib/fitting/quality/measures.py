"""What each measure of a fit means when it passes its limit, and how that limit is drawn."""

from dataclasses import dataclass
from enum import Enum, auto


class Problem(Enum):
    """In the order in which they are reported: a cause comes before what follows from it."""

    SECOND_HEAD = auto()
    STRETCHED = auto()
    SMALL = auto()
    LARGE = auto()
    UNSEEN = auto()
    TOOTHLESS = auto()
    OPEN_JAW = auto()
    COVERED = auto()
    SKIN_UNSUPPORTED = auto()
    BONE_UNSUPPORTED = auto()
    DISPLACED = auto()
    STRAINED = auto()


@dataclass(frozen=True)
class Measure:
    """The limit lies `sds` of the cohort's spread from its median, and at least `margin` from it.

    The margin has the sign of the worse side. It is the least change that can go with an error of some
    millimetres, and keeps a cohort from one scanner from condemning all others.
    """

    problem: Problem
    margin: float
    sds: float = 3.5  # a fit has some fifty measures, with long tails


_SIZE_SDS = 2.4  # sizes have short tails, and children come close to adults
_TEETH_SDS = 2.5  # some of any cohort have lost theirs

MEASURES = {
    "skin_seen": Measure(Problem.UNSEEN, -0.4, sds=0),
    "bone_seen": Measure(Problem.UNSEEN, -0.35, sds=0),
    "skin_support": Measure(Problem.SKIN_UNSUPPORTED, -0.18),
    "skin_residual_mm": Measure(Problem.SKIN_UNSUPPORTED, 0.7),
    "bone_support": Measure(Problem.BONE_UNSUPPORTED, -0.15),
    "bone_residual_mm": Measure(Problem.BONE_UNSUPPORTED, 0.7),
    "skin_strain_mm": Measure(Problem.STRAINED, 0.55),
    "bone_strain_mm": Measure(Problem.STRAINED, 0.45),
    "skin_peak_strain_mm": Measure(Problem.STRAINED, 2.5),
    "bone_peak_strain_mm": Measure(Problem.STRAINED, 1.6),
    "mahalanobis": Measure(Problem.STRAINED, 1.8),
    "offset_mm": Measure(Problem.DISPLACED, 0.8),
    "joint_sideways_mm": Measure(Problem.DISPLACED, 1.5),
    "joint_back_mm": Measure(Problem.DISPLACED, 3.0),
    "extra_tissue_mm": Measure(Problem.COVERED, 2.0),
    "stretch": Measure(Problem.STRETCHED, 0.06),
    "second_head": Measure(Problem.SECOND_HEAD, 0.4),
    "face_size": Measure(Problem.SMALL, -0.08, _SIZE_SDS),
    "cranium_size": Measure(Problem.SMALL, -0.1, _SIZE_SDS),
    "overall_size": Measure(Problem.LARGE, 0.12),
    "teeth_seen": Measure(Problem.TOOTHLESS, -0.65),
    "upper_teeth_mm": Measure(Problem.TOOTHLESS, -4.0, _TEETH_SDS),
    "lower_teeth_mm": Measure(Problem.TOOTHLESS, -7.0, _TEETH_SDS),
    "bite_mm": Measure(Problem.OPEN_JAW, 5.0),
}
DENTAL = (Problem.TOOTHLESS, Problem.OPEN_JAW)  # no fault of a fit, but they change a predicted face
