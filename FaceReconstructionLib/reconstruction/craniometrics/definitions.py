"""The points and the measures, under the abbreviations of the usual forensic forms.

The places are model-labelled on the starter model's mean skull, and not compared with an anatomist's.
"""

from dataclasses import dataclass
from enum import Enum

Vector = tuple[float, float, float]
SIDES = ("right", "left")
_ON_RIM_MM = 3.5  # a narrower tip would slip past a thin rim, where the model has it a little off


class Seek(Enum):
    """How a point is found along the bone."""

    PLACE = "where the fitted model has it"
    SUTURE = "likewise, but it is defined by a suture or a margin that the model can only estimate"
    MOST = "where the measure is greatest"
    LEAST = "where the measure is least"


@dataclass(frozen=True)
class Site:
    """In mm to the right, forward and up. A paired point is given for the right side."""

    beside: str  # a landmark of the model
    offset: Vector
    outward: Vector  # the side from which a caliper comes
    seek: Seek = Seek.PLACE
    slides: tuple[Vector, ...] = ()  # how far the caliper may slide either way; to a suture, into its groove
    tip_mm: float = 1.5  # the radius of the caliper's tip
    is_sharp: bool = False  # the bone ends there in a knife's edge


SITES = {
    "glabella": Site("glabella", (0, 0, 0), (0, 1, 0)),
    "nasion": Site("nasion", (0, 0, 0), (0, 1, 0), Seek.SUTURE, ((0, 0, 3),)),
    "prosthion": Site("prosthion", (0, 0, 0), (0, 1, 0), Seek.SUTURE),
    "bregma": Site("vertex", (0, 22, -2), (0, 0.2, 1), Seek.SUTURE),
    "lambda": Site("opisthocranion", (0, 7, 26), (0, -1, 0.45), Seek.SUTURE),
    "opisthocranion": Site("opisthocranion", (0, 0, 0), (0, -1, 0), Seek.MOST, ((0, 0, 30),)),
    "basion": Site("opisthion", (0, 43, 3), (0, -0.8, -0.6)),  # a wider tip would meet the dens
    "opisthion": Site("opisthion", (0, 6.5, 1), (0, 1, -0.2), tip_mm=_ON_RIM_MM),
    "euryon": Site("euryon_right", (0, 0, -2), (1, 0, 0), Seek.MOST, ((0, 30, 0), (0, 0, 24))),
    "zygion": Site("zygion_right", (0, 0, 0), (1, 0, 0), Seek.MOST, ((0, 14, 0), (0, 0, 4))),
    "auriculare": Site("porion_right", (3, 1.5, 5), (1, 0, 0)),
    "frontotemporale": Site("ectoconchion_right", (0, 4, 31), (1, 0.5, 0), Seek.LEAST, ((0, -2, 6),)),
    "frontomalare_temporale": Site("ectoconchion_right", (4, 1, 14), (1, 0, 0), Seek.SUTURE),
    "ectoconchion": Site("ectoconchion_right", (-0.5, 0, 2), (-0.7, 0.7, 0), tip_mm=_ON_RIM_MM),
    "dacryon": Site("nasion", (10.5, -10, -4), (1, 0.3, 0), Seek.SUTURE),
    "supraorbitale": Site("supraorbitale_right", (1, 0, 0), (0, 0.5, -0.85), tip_mm=_ON_RIM_MM),
    "orbitale": Site("orbitale_right", (-1, 0, 1), (0, 0.5, 0.85), tip_mm=_ON_RIM_MM),
    "alare": Site("subspinale", (11.5, -3, 18), (-1, 0.3, 0), Seek.MOST, ((0, 0, 4),), _ON_RIM_MM, True),
    "nariale": Site("subspinale", (6, -3, 7), (0, 0.6, 0.8), tip_mm=_ON_RIM_MM),
    "gonion": Site("gonion_right", (0, -2, -1), (1, 0, 0), Seek.MOST, ((0, 3, 0), (0, 0, 3))),
    "condylion_laterale": Site("porion_right", (-2, 13, -5), (1, 0, -0.3), Seek.MOST, ((0, 2, 0),)),
}


@dataclass(frozen=True)
class Chord:
    """A straight distance. With one point it is a breadth, between the right and the left."""

    name: str
    points: tuple[str, ...]


CHORDS = {
    "GOL": Chord("Maximum cranial length", ("glabella", "opisthocranion")),
    "XCB": Chord("Maximum cranial breadth", ("euryon",)),
    "BBH": Chord("Basion-bregma height", ("basion", "bregma")),
    "BNL": Chord("Cranial base length", ("basion", "nasion")),
    "BPL": Chord("Basion-prosthion length", ("basion", "prosthion")),
    "NPH": Chord("Upper facial height", ("nasion", "prosthion")),
    "ZYB": Chord("Bizygomatic breadth", ("zygion",)),
    "AUB": Chord("Biauricular breadth", ("auriculare",)),
    "WFB": Chord("Minimum frontal breadth", ("frontotemporale",)),
    "UFBR": Chord("Upper facial breadth", ("frontomalare_temporale",)),
    "OBB": Chord("Orbital breadth", ("dacryon", "ectoconchion")),
    "OBH": Chord("Orbital height", ("supraorbitale", "orbitale")),
    "EKB": Chord("Biorbital breadth", ("ectoconchion",)),
    "DKB": Chord("Interorbital breadth", ("dacryon",)),
    "NLH": Chord("Nasal height", ("nasion", "nariale")),
    "NLB": Chord("Nasal breadth", ("alare",)),
    "FRC": Chord("Frontal chord", ("nasion", "bregma")),
    "PAC": Chord("Parietal chord", ("bregma", "lambda")),
    "OCC": Chord("Occipital chord", ("lambda", "opisthion")),
    "FOL": Chord("Foramen magnum length", ("basion", "opisthion")),
    "GOG": Chord("Bigonial breadth", ("gonion",)),
    "CDL": Chord("Bicondylar breadth", ("condylion_laterale",)),
}


def names_of(site: str) -> tuple[str, ...]:
    """As in a landmark file: one for a point in the midline, or the right and the left."""
    is_paired = SITES[site].offset[0] or SITES[site].beside.endswith("_right")
    return tuple(f"skull_{site}_{side}" for side in SIDES) if is_paired else (f"skull_{site}",)
