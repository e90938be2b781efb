"""The standard pictures of a head, squared to its own axes whatever its pose."""

from functools import partial

import numpy as np
from PIL import Image
from scipy import ndimage

from ...geometry.procrustes import Pose
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...models.head.anatomy import Anatomy
from ...rendering.shaded import FRONT, SIDE, Colour, shaded_view
from ...segmentation.labels import SEGMENTS, Label
from ...threads import together
from .slices import AXIAL, CORONAL, SAGITTAL, slice_view

SKIN_OUTLINE: Colour = (80, 200, 255)
SKULL_OUTLINE: Colour = (255, 200, 0)
DOUBTED_OUTLINE: Colour = (255, 70, 70)
_TINT_OPACITY = 110


def head_slices(
    volume: Volume | None,
    anatomy: Anatomy,
    vertices: Array,
    pose: Pose,
    size: int = 420,
    doubted: Array | None = None,
    hidden: Array | None = None,
    few: bool = False,
    labels: Volume | None = None,
) -> dict[str, Image.Image]:
    """Slices by caption. The sagittal one passes through an eye: the midline would show the profile."""
    triangles = (
        anatomy.triangles if hidden is None else anatomy.triangles[~hidden[anatomy.triangles].any(axis=1)]
    )
    kinds = (triangles[:, 0] >= anatomy.skull.start).astype(int)
    if doubted is not None:
        kinds[doubted[triangles].all(axis=1)] = 2
    colours = SKIN_OUTLINE, SKULL_OUTLINE, DOUBTED_OUTLINE
    outlines = [(Surface(vertices, triangles[kinds == kind]), colour) for kind, colour in enumerate(colours)]
    head = pose.inverse()(vertices)
    middle = (head.min(axis=0) + head.max(axis=0)) / 2
    marks = anatomy.landmarks(head)
    planes = {
        "Sagittal, through the left orbit": (SAGITTAL, marks["skull_supraorbitale_left"]),
        "Coronal, through the orbits": (CORONAL, marks["skull_ectoconchion_left"] - [0, 4, 0]),
        "Coronal, through the ears": (CORONAL, marks["skull_porion_left"]),
        "Axial, through the cheekbones": (AXIAL, marks["skull_zygion_left"]),
        "Axial, through the forehead": (AXIAL, marks["skull_glabella"] + np.array([0, 0, 15])),
    }
    tints = None if labels is None else partial(_tints, labels)
    if few:
        del planes["Coronal, through the ears"], planes["Axial, through the cheekbones"]

    def picture(view: Array, point: Array) -> Image.Image:
        centre = pose(middle + view[2] * (view[2] @ (point - middle)))
        return slice_view(volume, outlines, pose.turn(view), centre, size, tints)

    return dict(zip(planes, together(*(partial(picture, *plane) for plane in planes.values())), strict=True))


def _tints(labels: Volume, points: Array) -> Array:
    """Soft tissue and the intracranial space are left clear, as they would cover the whole scan."""
    colours = np.zeros((len(Label) + 1, 4), np.uint8)
    for label in set(Label) - {Label.SOFT_TISSUE, Label.INTRACRANIAL}:
        colours[label] = (*SEGMENTS[label][1], _TINT_OPACITY)
    indices = np.moveaxis(labels.to_index(points), -1, 0)
    return colours.take(ndimage.map_coordinates(labels.voxels, indices, order=0), axis=0, mode="clip")


def front_and_side(surface: Surface, pose: Pose, colour: Colour, size: int = 420) -> dict[str, Image.Image]:
    return {
        name: shaded_view(surface, pose.turn(view), colour, size)
        for name, view in (("Front", FRONT), ("Side", SIDE))
    }
