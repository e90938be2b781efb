"""Pictures of any anatomy, seen along its own axes and all at one scale."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

from ..geometry.cloud import search_tree
from ..geometry.meshing.beads import drawable, drawn_values, wireframe
from ..geometry.surface import Surface, joined
from ..geometry.vectors import Array, length, unit
from ..parameters import public
from .shaded import BONE, shaded_view

COOL, NEUTRAL, WARM = (50, 100, 230), (235, 235, 235), (225, 50, 40)
_NEARLY_AN_AXIS = 0.9  # a cosine
_WIRE = (150, 155, 165)


@public
def heat_colours(values: Array, limit: float) -> Array:
    """The colours of the reports' heat maps, for drawing your own to match.

    Args:
        values: (n,), in any unit.
        limit: Blue is at minus this, white at zero, and red at plus this.

    Returns:
        (n, 3): red, green and blue, from 0 to 255.

    Example:
        ```python
        fr.heat_colours(model.group_difference(), 2.0)
        ```
    """
    return np.column_stack(
        [np.interp(values, [-limit, 0, limit], band) for band in zip(COOL, NEUTRAL, WARM, strict=True)]
    )


@public
def heat_limit(values: Array) -> float:
    """The end of a heat map's scale: a round number that a few extreme values do not stretch.

    Args:
        values: (n,), in any unit.

    Returns:
        The 99th percentile of their sizes, to two digits.

    Example:
        ```python
        fr.heat_colours(values, fr.heat_limit(values))
        ```
    """
    return float(f"{np.quantile(np.abs(values), 0.99) or 1:.2g}")


def shape_views(
    shapes: Mapping[str, Surface],
    values: Array | None = None,
    size: int = 300,
    *,
    limit: float | None = None,
    origins: Array | None = None,
) -> dict[str, Image.Image]:
    """Two views of each, by caption. With `values`, one for each vertex, they are heat maps up to `limit`.

    Landmarks are joined by a wireframe, and have vectors from their `origins` (n, 3).
    """
    first = next(iter(shapes.values()))
    colours = np.tile(BONE, (len(first.vertices), 1))
    if values is not None:
        colours = heat_colours(values, limit or heat_limit(values))
    drawn = {caption: _painted(shape, colours, origins) for caption, shape in shapes.items()}
    everything = np.vstack([shape.vertices for shape, _ in drawn.values()])
    seen = first if origins is None else first.moved_to(origins)  # so that all modes are seen alike
    return {
        f"{caption}{suffix}": shaded_view(shape, view, colour, size, everything)
        for view, suffix in zip(_views(drawable(seen)), ("", ", from the side"), strict=True)
        for caption, (shape, colour) in drawn.items()
    }


def _painted(shape: Surface, colours: Array, origins: Array | None) -> tuple[Surface, Array]:
    if len(shape.triangles):
        return shape, colours
    rods, is_vector = wireframe(shape.vertices, shape.vertices if origins is None else origins)
    rod_colours = np.where(is_vector[:, None], WARM, _WIRE)
    return joined(drawable(shape), rods), np.vstack([drawn_values(shape, colours), rod_colours])


def landmark_views(surface: Surface, points: Array, size: int = 300) -> list[Image.Image]:
    """Points (n, 3) as red beads on their surface, from the side that they are on and from another."""
    if len(points) > 2:  # without the body and clutter around them
        centre = points.mean(axis=0)
        near = length(surface.vertices - centre) < 2 * length(points - centre).max()
        kept = near[surface.triangles].any(axis=1)
        surface = surface.with_triangles(surface.triangles[kept]).compacted() if kept.any() else surface
    shown = joined(surface, drawable(Surface(points, np.zeros((0, 3), int)))) if len(points) else surface
    colours = np.where(np.arange(len(shown.vertices))[:, None] < len(surface.vertices), BONE, WARM)
    outward = surface.normals[search_tree(surface.vertices).query(points)[1]].sum(axis=0)
    return [shaded_view(shown, view, colours, size) for view in _views(surface, outward)]


def _views(surface: Surface, outward: Array | None = None) -> tuple[Array, Array]:
    """Longest axis upright, and from `outward` or else the side that an open surface is turned to."""
    thin, _, up = np.linalg.eigh(np.cov(surface.sample(2000).points.T))[1].T
    facing = surface.area_vectors.sum(axis=0)
    is_open = np.linalg.norm(facing) > 0.1 * np.linalg.norm(surface.area_vectors, axis=1).sum()
    towards = unit(facing if is_open else thin * np.sign(thin @ [0.1, 0.5, 1]))
    if outward is not None and outward.any():
        towards = unit(outward)
        up = thin if abs(up @ towards) > abs(thin @ towards) + 0.5 else up  # it may be seen end on
    towards, up = (
        np.rint(axis) if np.abs(axis).max() > _NEARLY_AN_AXIS else axis for axis in (towards, up)
    )  # as it was scanned
    up = unit(up - towards * (up @ towards)) * np.sign(up @ [0.1, -0.5, 1])  # scanners save Y up, Slicer Z
    right = np.cross(up, towards)
    return np.stack([-up, right, -towards]), np.stack([-up, -towards, -right])
