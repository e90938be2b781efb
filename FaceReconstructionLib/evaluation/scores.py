"""What a figure of accuracy is a figure of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Experiment:
    title: str
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def of(self, predictor: str, is_aside: bool = False) -> "Score":
        return Score(self, predictor, is_aside)


@dataclass(frozen=True)
class Score:
    experiment: Experiment
    predictor: str  # or the baseline, or the condition
    is_aside: bool = False  # it explains an error, and is no rival of the others

    def __str__(self) -> str:
        return f"{self.experiment}: {self.predictor}"


MM, SHARE = "mm", "share"
SKIN_IN_MR = Experiment("Skin in MR", MM)
FACE_FROM_CT = Experiment("Face from CT bone", MM)
FACE_FROM_MR = Experiment("Face from the skull of an MR", MM)
FACE_BY_ATTRIBUTES = Experiment("Face from the skull of an MR, by attributes", MM)
FACE_BY_WEIGHT = Experiment("Face from CT bone, by stated weight", MM)
FACE_BY_BONE_GIVEN = Experiment("Face by what bone is given", MM)
REFUSED = Experiment("Skull not found", SHARE)
INSIDE_BAND = Experiment("True face inside the 90% band", SHARE)
BAND_WIDTH = Experiment("Half width of the 90% band", MM)
SKULL_FROM_MR_FACE = Experiment("Skull from the face of an MR", MM)
SKULL_FROM_CT_FACE = Experiment("Skull from the face of a CT", MM)
SKULL_DICE = Experiment("Skull Dice")
VAULT_DICE = Experiment("Skull Dice above the orbits")
AIR_DICE = Experiment("Dice of the air in the head")
