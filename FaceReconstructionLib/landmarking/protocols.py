"""Lists of landmarks to place, in order, with what each one is."""

from dataclasses import dataclass

from ..errors import InputError
from ..parameters import public


@dataclass(frozen=True)
class ProtocolPoint:
    name: str  # the built-in ones are also the names of a head model's landmarks
    description: str = ""


def _paired(name: str, description: str) -> list[ProtocolPoint]:
    return [
        ProtocolPoint(f"{name}_{side}", description.format(f"subject's {side}")) for side in ("right", "left")
    ]


PROTOCOLS = {
    "face": (
        *_paired("skin_exocanthion", "The outer corner of the {} eye, where the lids meet."),
        *_paired("skin_endocanthion", "The inner corner of the {} eye, where the lids meet."),
        ProtocolPoint("skin_nasion", "The deepest point of the bridge of the nose, in the midline."),
        ProtocolPoint("skin_pronasale", "The tip of the nose."),
        *_paired("skin_cheilion", "The {} corner of the mouth."),
        ProtocolPoint("skin_gnathion", "The lowest point of the front of the chin, in the midline."),
    ),
    "skull": (
        ProtocolPoint("skull_glabella", "The most forward point between the brow ridges."),
        ProtocolPoint("skull_nasion", "Where the nasal bones meet the frontal bone, in the midline."),
        ProtocolPoint("skull_rhinion", "The lower end of the suture between the nasal bones."),
        ProtocolPoint("skull_prosthion", "The edge of the bone between the upper central incisors."),
        *_paired("skull_ectoconchion", "The outermost point of the rim of the {} orbit."),
        *_paired("skull_orbitale", "The lowest point of the rim of the {} orbit."),
        *_paired("skull_zygion", "The outermost point of the {} zygomatic arch."),
        *_paired("skull_porion", "The top of the opening of the {} ear canal."),
        *_paired("skull_gonion", "The angle of the mandible on the {}."),
        ProtocolPoint("skull_menton", "The lowest point of the chin, in the midline."),
        ProtocolPoint("skull_opisthocranion", "The rearmost point of the skull, in the midline."),
    ),
}


@public
def landmark_protocol(text: str) -> tuple[ProtocolPoint, ...]:
    """The points to place, in order.

    Args:
        text: "face" for nine points, "skull" for sixteen, or your own list with `name` or
            `name: description` on each line.

    Returns:
        Each point's `name` and `description`.

    Raises:
        InputError: A line has no name, or a name comes twice.

    Example:
        ```python
        [point.name for point in fr.landmark_protocol("face")]
        ```
    """
    if text in PROTOCOLS:
        return PROTOCOLS[text]
    lines = (line.partition(":") for line in text.splitlines() if line.strip())
    points = tuple(ProtocolPoint(name.strip(), description.strip()) for name, _, description in lines)
    names = [point.name for point in points]
    if not names or not all(names):
        raise InputError("A list of points needs one name on each line.")
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"The list names the point {name} twice.")
    return points
