"""The reports of `fit` and `reconstruct`."""

from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.anatomy import Anatomy
from ..models.attributes import UNITS, Attributes
from .head_views import front_and_side, head_slices
from .page import Page
from .shaded import BONE, SKIN


def add_fit(page: Page, volume: Volume, anatomy: Anatomy, vertices: Array, pose: Pose) -> None:
    """Reports get passed around, so the face is never rendered and no attribute is given."""
    page.section("Outlines on the scan", "The fitted skin is blue and the fitted skull yellow.")
    page.pictures(head_slices(volume, anatomy, vertices, pose))
    page.section("Fitted skull", "Where the scan shows no bone, the skull is the model's best guess.")
    page.pictures(front_and_side(anatomy.skull_surface(vertices), pose, BONE))


def add_reconstruction(
    page: Page, bone: Surface, anatomy: Anatomy, vertices: Array, pose: Pose, attributes: Attributes
) -> None:
    page.section(
        "Predicted face",
        "This is an approximation and no evidence of identity. "
        "The model was learnt from people lying on their backs.",
    )
    page.pictures(front_and_side(anatomy.skin_surface(vertices), pose, SKIN))
    stated = [("Sex", attributes.sex or "not stated")]
    for name, unit in UNITS.items():
        value = getattr(attributes, name)
        stated.append((name.capitalize(), "not stated" if value is None else f"{value:g} {unit}"))
    page.table(stated)
    page.section("Fitted skull", "Where the input has no bone, the skull is completed from the model.")
    page.pictures(front_and_side(anatomy.skull_surface(vertices), pose, BONE))
    page.section("Outlines", "The given bone is grey, the fitted skull yellow and the predicted skin blue.")
    page.pictures(head_slices(None, anatomy, vertices, pose, bone=bone))
