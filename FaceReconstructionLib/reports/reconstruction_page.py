"""The reports of `reconstruct` and `skull`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from ..geometry.procrustes import Pose
from ..geometry.surface import Surface, joined
from ..geometry.vectors import Array, dot
from ..models.head.anatomy import Anatomy
from ..models.head.attributes import Attributes, described
from ..models.head.model import HeadModel
from ..reconstruction.face import PredictedFace
from ..reconstruction.portrait.portrait import Portrait
from ..reconstruction.stated import assumed
from ..rendering.shaded import BONE, FRONT, SIDE, SKIN, Colour, Shading, shaded_view
from ..rendering.shape_views import COOL, NEUTRAL, WARM, heat_colours
from ..threads import together
from .page import Page
from .pictures.head_views import SKIN_OUTLINE, SKULL_OUTLINE
from .pictures.slices import AXIAL, SAGITTAL, slice_view

FACE_MAP_LIMITS: dict[str, float] = {"uncertainty": 6.0, "error": 8.0}  # mm, at full colour
_SIZE, _THUMBNAIL, _SMALL_PORTRAIT = 380, 190, 340
_BAR_MM = 50
_GIVEN_OUTLINE: Colour = (170, 170, 170)
_TRUE_OUTLINE: Colour = (110, 230, 110)
_GALLERY = {"weight": (55.0, 75.0, 100.0), "age": (25.0, 50.0, 75.0)}

Portray = Callable[[Attributes], Portrait | None]
"""The portrait of one skull for any attributes. Where it gives None, the plain face is drawn."""


class _Views:
    """Orthographic pictures from the front and the side, all at one scale, with a bar that gives it."""

    def __init__(self, surface: Surface, pose: Pose, framed: Array) -> None:
        views = {"front": pose.turn(FRONT), "side": pose.turn(SIDE)}
        low, high = np.percentile(pose.inverse()(framed), [0, 100], axis=0)
        cube = pose((low + high) / 2 + (high - low).max() / 2 * np.vstack([np.eye(3), -np.eye(3)]))
        self._shadings = {name: Shading(surface, view, _SIZE, cube) for name, view in views.items()}

    def __call__(self, caption: str, colour: Colour | Array) -> dict[str, Image.Image]:
        pictures = {}
        for name, shading in self._shadings.items():
            picture = pictures[f"{caption}, {name}"] = shading(colour)
            pen = ImageDraw.Draw(picture)
            pen.line([8, 20, 8 + round(_BAR_MM * shading.pixels_per_mm), 20], "white", 2)
            pen.text((8, 5), f"{_BAR_MM} mm", "white")
        return pictures


def add_reconstruction(page: Page, result: PredictedFace, bone: Surface | None, portray: Portray) -> None:
    model, pose, face, skull = result.predictor.model, result.frankfort, result.face, result.skull
    page.section("Predicted face", f"{_caveat(model)} The views are orthographic, in the Frankfort plane.")
    views = _Views(face, pose, face.vertices)
    page.pictures(views(_caption(result), SKIN))
    stated = [
        (name.capitalize(), described(name, value)) for name, value in result.attributes.stated().items()
    ]
    unstated = [
        (name.capitalize(), "assumed: whatever is usual for such a skull")
        for name in assumed(model, result.attributes)
    ]
    page.table([*stated, *unstated, ("Method", result.predictor.method)])

    page.section("How far off it may be", "Nine tenths of a true face lie within 1.6 SD of its prediction.")
    limit = FACE_MAP_LIMITS["uncertainty"]
    page.pictures(views(f"SD, white 0 to red {limit:g} mm", heat_colours(result.uncertainty, limit)))
    if result.errors is not None:
        limit = FACE_MAP_LIMITS["error"]
        page.section(
            "Against the true face",
            f"The mean error is {result.mean_error:.2f} mm. "
            "Red is outside the true face and blue inside, by up "
            f"to {limit:g} mm. Grey is where the true face has no surface.",
        )
        colours = np.where(
            np.isnan(result.errors)[:, None], 110, heat_colours(np.nan_to_num(result.errors), limit)
        )
        page.pictures(views("Error", colours))

    page.section("Gallery", "Faces that this one skull could have had.")
    for row in _gallery(result, portray):
        page.row(row)

    page.section(
        "Fitted skull", "Blue was inferred by the model. Each red peg is as long as the table's depth."
    )
    pegs = result.pegs
    colours = np.vstack(
        [np.where(result.inferred[:, None], COOL, BONE), np.tile(WARM, (len(pegs.vertices), 1))]
    )
    page.pictures(_Views(joined(skull, pegs), pose, face.vertices)("Skull and pegs", colours))
    markers, head = result.markers, result.predictor.pose.inverse()(result.vertices)
    own = dot(head[markers.skin] - head[markers.bone], markers.directions)
    rows = (
        (name, f"{listed:g}", f"{depth:.1f}")
        for name, listed, depth in zip(markers.names, markers.depths, own, strict=True)
    )
    page.table([("Depth in mm at", "Table", "This face"), *rows])

    page.section(
        "Cuts", "The given bone is grey, the fitted skull yellow, the prediction blue and a true face green."
    )
    drawn = (
        (bone, _GIVEN_OUTLINE),
        (skull, SKULL_OUTLINE),
        (result.true_face, _TRUE_OUTLINE),
        (face, SKIN_OUTLINE),
    )
    page.pictures(_cuts(result.anatomy, result.vertices, pose, [(s, colour) for s, colour in drawn if s]))


def _caption(result: PredictedFace) -> str:
    return "The likeliest face" if result.seed is None else f"Plausible face {result.seed}"


def add_builds(page: Page, result: PredictedFace, portray: Portray) -> None:
    """If no weight is stated, three faces at one scale: a row from the front, and a row from the side."""
    builds, captioned = result.predictor.builds(result.attributes), {}
    if not builds:
        return
    for build, attributes in builds.items():
        weight = f"{attributes.weight:g} kg" if attributes.weight else _caption(result).lower()
        captioned[f"{build.capitalize()}, {weight}"] = attributes

    def column(caption: str, attributes: Attributes) -> dict[str, Image.Image]:
        portrait = portray(attributes)
        views = ("front", "side")
        return (
            {f"{caption}, {view}": portrait.picture(view, _SMALL_PORTRAIT) for view in views}
            if portrait
            else {}
        )

    columns = together(*(partial(column, *one) for one in captioned.items()))
    if not all(columns):
        faces = {caption: replace(result, attributes=one).face for caption, one in captioned.items()}
        framed = np.vstack([face.vertices for face in faces.values()])
        columns = [_Views(face, result.frankfort, framed)(caption, SKIN) for caption, face in faces.items()]
    page.section(
        "Slim, average or heavy",
        "Bone does not show build, and no weight was stated. Each of these is an approximation, and the "
        "rest of this report is of the average one.",
    )
    for row in zip(*(column.items() for column in columns), strict=True):
        page.row(dict(row))


def add_skull_from_face(page: Page, model: HeadModel, vertices: Array, pose: Pose, scan: Surface) -> None:
    anatomy = model.prior.anatomy
    page.section(
        "Predicted skull", f"No bone was measured: all of it is inferred from the face. {_caveat(model)}"
    )
    skull = anatomy.skull_surface(vertices)
    page.pictures(_Views(skull, pose, vertices)("The likeliest skull", BONE))
    page.section("Cuts", "The given face is green, the fitted skin blue and the predicted skull yellow.")
    outlines = [(scan, _TRUE_OUTLINE), (anatomy.skin_surface(vertices), SKIN_OUTLINE), (skull, SKULL_OUTLINE)]
    page.pictures(_cuts(anatomy, vertices, pose, outlines))


def _caveat(model: HeadModel) -> str:
    """A card's quoted lines say whom its model was learnt from."""
    sources = ", ".join(f"{count} {kind}" for kind, count in model.card.get("subjects", {}).items())
    whom = " ".join(line[2:] for line in model.card.get("text", "").splitlines() if line.startswith("> "))
    return (
        f"This is an approximation and no evidence of identity. The model was learnt from {sources} scans. "
        f"{whom} People in CT and MR are lying down, so their cheeks fall back."
    )


def _gallery(result: PredictedFace, portray: Portray) -> list[dict[str, Image.Image]]:
    """The true face and the default, then weight by age, as Paysan's figure 4."""
    anatomy, pose, model = result.anatomy, result.frankfort, result.predictor.model
    front = anatomy.triangles[model.prior.regions.skin_from_the_front[anatomy.triangles].all(axis=1)]
    framed, view = result.vertices[anatomy.skin], pose.turn(FRONT)

    def picture(**changes: float | None) -> Image.Image:
        attributes = replace(result.attributes, **changes)  # type: ignore[arg-type]
        # The true face is of someone lying down, so it is compared with the plain one.
        if any(changes.values()) and (portrait := portray(attributes)) is not None:
            return portrait.picture("front", _SMALL_PORTRAIT)
        head = result.predictor(attributes)
        return shaded_view(Surface(head[anatomy.skin], front), view, SKIN, _THUMBNAIL, framed)

    first = (
        {"The true face": shaded_view(result.true_face, view, NEUTRAL, _THUMBNAIL, framed)}
        if result.true_face
        else {}
    )
    rows = [first | {"No age or weight stated": picture(age=None, weight=None)}]
    if _GALLERY.keys() <= {regressor.name for regressor in model.regressors}:
        ages, weights = _GALLERY["age"], _GALLERY["weight"]
        people = list(product(ages, weights))
        pictures = together(*(partial(picture, age=years, weight=kg) for years, kg in people))
        drawn = dict(zip(people, pictures, strict=True))
        rows += [{f"{kg:g} kg, {years:g} years": drawn[years, kg] for kg in weights} for years in ages]
    return rows


def _cuts(
    anatomy: Anatomy, vertices: Array, pose: Pose, outlines: list[tuple[Surface, Colour]]
) -> dict[str, Image.Image]:
    marks, middle = anatomy.landmarks(vertices), vertices[anatomy.skull].mean(axis=0)
    planes = {
        "Sagittal, in the midline": (SAGITTAL, marks["skull_nasion"]),
        "Horizontal, through the cheekbones": (AXIAL, marks["skull_zygion_left"]),
        "Horizontal, through the upper lip": (AXIAL, marks["skull_prosthion"]),
    }
    views = {caption: (pose.turn(view), point) for caption, (view, point) in planes.items()}
    return {
        caption: slice_view(None, outlines, view, middle + view[2] * (view[2] @ (point - middle)))
        for caption, (view, point) in views.items()
    }
