"""Meshes record no unit, so the user states it, and a head's size shows when that was forgotten."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from .landmarks import Landmarks
from .specimen import Specimen
from .surface import Surface
from .vectors import length

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "um": 0.001}
"""In one of each unit."""
HEAD_SPAN_MM = (60.0, 2500.0)  # from part of a jaw to a whole body

_NAMES = {"cm": "centimetres", "m": "metres", "in": "inches", "um": "micrometres"}
_USUAL_SPAN_MM = 230.0
_SMALLEST_PART = 8  # times smaller than the whole; centimetres make it 10
_LIKELY_SPAN_MM = (90.0, 600.0)  # from a mandible to head and shoulders


def millimetres_in(units: str | None) -> float:
    """By its symbol or, in either spelling, its name."""
    word = str(units or "mm").lower().replace("meter", "metre")
    for symbol, name in {"mm": "millimetres", **_NAMES}.items():
        if word in (symbol, name, name.removesuffix("s").replace("inche", "inch")):
            return MILLIMETRES[symbol]
    raise InputError(f"The units must be one of {', '.join(MILLIMETRES)}, not {units!r}.")


def in_millimetres(surface: Surface, units: str | None) -> Surface:
    factor = millimetres_in(units)
    return surface if factor == 1 else surface.moved_to(surface.vertices * factor)


def landmarks_in_millimetres(landmarks: Landmarks, units: str | None, on: Surface | None) -> Landmarks:
    """`on` is their mesh, in millimetres.

    Points placed on its file share the file's units, while those that we wrote are in millimetres already.
    Whichever reading puts them on the mesh holds.
    """
    factor, placed = millimetres_in(units), landmarks.points[landmarks.placed]
    if factor == 1 or not len(placed):
        return landmarks
    if on is not None:
        as_given, scaled = (
            np.median([length(on.vertices - point * scale).min() for point in placed])
            for scale in (1, factor)
        )
        if as_given < scaled:
            return landmarks
    return replace(landmarks, points=landmarks.points * factor)


def specimen_in_millimetres(specimen: Specimen, units: str | None) -> Specimen:
    surface = specimen.surface and in_millimetres(specimen.surface, units)
    landmarks = specimen.landmarks and landmarks_in_millimetres(specimen.landmarks, units, surface)
    return replace(specimen, surface=surface, landmarks=landmarks)


def check_size_against(mesh: Surface, mean: Surface) -> None:
    """Refuses a mesh that is too small to be even a part of a model's mean, and names its likely unit."""
    factor = mean.radius / mesh.radius if mesh.radius else 1
    if factor > _SMALLEST_PART:
        unit = _nearest_unit(factor)
        raise InputError(
            f"It is {factor:.3g} times smaller than the model. If the model is in millimetres, this is "
            f"likely in {_NAMES[unit]}: give --units {unit}."
        )


def _nearest_unit(factor: float) -> str:
    return min(_NAMES, key=lambda unit: abs(np.log(MILLIMETRES[unit] / factor)))


def check_head_size(mesh: Surface, what: str, otherwise: str = "") -> None:
    """Refuses a mesh that is far from a head's size, and names the units in which it would be one."""
    span = float(np.ptp(mesh.vertices, axis=0).max())
    if HEAD_SPAN_MM[0] < span < HEAD_SPAN_MM[1]:
        return
    unit = _nearest_unit(_USUAL_SPAN_MM / span if span else 1)
    if _LIKELY_SPAN_MM[0] < span * MILLIMETRES[unit] < _LIKELY_SPAN_MM[1]:
        advice = f"Unless it is of another animal, it is likely in {_NAMES[unit]}: give --units {unit}."
    else:
        advice = "Is it of another animal, or scaled?"
    raise InputError(
        f"It is {span:.3g} units across, but a human {what} is 100 to 250 millimetres. "
        f"{advice} {otherwise}".strip()
    )
