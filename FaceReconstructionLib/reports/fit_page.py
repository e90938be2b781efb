"""The report of `fit`."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from ..geometry.procrustes import Pose
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.head.anatomy import Anatomy
from ..rendering.shaded import BONE, FRONT, SIDE, Shading
from ..rendering.shape_views import COOL, WARM, heat_colours
from ..segmentation.measurements import Measurement
from ..threads import together
from .page import Page
from .pictures.head_views import head_slices

# In mm, at full red.
MAP_LIMITS: dict[str, float] = {"uncertainty": 3.0, "thickness": 12.0, "tissue_depth": 20.0}


def add_fit(
    page: Page,
    volume: Volume,
    anatomy: Anatomy,
    head: Surface,
    pose: Pose,
    supported: Array,
    maps: Mapping[str, Array],
    measurements: Sequence[Measurement],
    labels: Volume,
) -> None:
    """`head` is skin and skull, `supported` is for each of its vertices, and `maps` are the skull's.

    Reports get passed around, so the face is never rendered and no attribute is given.
    """
    page.section(
        "Outlines on the scan",
        "Skin is blue and the skull yellow. Both are red where the image does not bear them out. "
        "The segmentation is tinted: cranium cream, mandible orange, air violet, spine pink and eyes green.",
    )
    record = head.full_record
    slices, skulls = together(
        lambda: head_slices(
            volume, anatomy, head.vertices, pose, doubted=~supported, hidden=record.removed, labels=labels
        ),
        lambda: _skull_pictures(anatomy, head, pose, supported, maps),
    )
    page.pictures(slices, photographs=True)
    if measurements:
        page.section("Measurements", "Published depths are means and SDs of adults (Hona and Stephan 2024).")
        page.table([("Measure", "This head", "Published"), *(one.row() for one in measurements)])
    page.section(
        "Fitted skull",
        "Red where the image does not bear it out, and blue where the scan has no bone or ends.",
    )
    page.pictures(skulls)


def _skull_pictures(
    anatomy: Anatomy, head: Surface, pose: Pose, supported: Array, maps: Mapping[str, Array]
) -> dict[str, Image.Image]:
    record = head.full_record
    skull, kept = anatomy.skull_surface(head.vertices), ~record.removed[anatomy.skull]
    skull = skull.with_triangles(skull.triangles[kept[skull.triangles].all(axis=1)])
    views = {name: Shading(skull, pose.turn(view), 320) for name, view in (("front", FRONT), ("side", SIDE))}
    support = np.where(supported[:, None], BONE, np.where(record.inferred[:, None], COOL, WARM))
    colours = {"Support": support[anatomy.skull]}
    for key, limit in MAP_LIMITS.items():
        title = f"{key.replace('_', ' ').capitalize()}, white 0 to red {limit:g} mm"
        colours[title] = heat_colours(maps[key], limit)
    return {f"{title}, {name}": view(own) for title, own in colours.items() for name, view in views.items()}
