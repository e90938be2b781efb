"""A user's table of soft-tissue depths."""

import re
from pathlib import Path

from ...errors import InputError
from ...models.head.tissue_depths import MARKERS
from .spreadsheets import is_number, number, readings

_DEEPEST_MM = 60.0


def read_depths(path: Path) -> dict[str, float]:
    """Millimetres by marker, from rows of a marker's name or code, and then its depth."""
    known = {
        _letters(spelling): name
        for name, marker in MARKERS.items()
        for spelling in (name, marker.code, marker.alias or name)
    }
    rows = max(readings(path), key=lambda rows: sum(_letters(row[0]) in known for row in rows))
    depths: dict[str, float] = {}
    for row in rows:
        name, values = known.get(_letters(row[0])), [number(cell) for cell in row[1:] if is_number(cell)]
        if not values or values[0] != values[0]:  # a title, the header, or a depth that was left out
            continue
        if name is None:
            raise InputError(f"{path} has the marker {row[0]}. The markers are: {', '.join(MARKERS)}.")
        if name in depths or not 1 <= values[0] <= _DEEPEST_MM:
            raise InputError(f"{path} must give {name} one depth, from 1 to {_DEEPEST_MM:g} mm.")
        depths[name] = values[0]
    if not depths:
        raise InputError(f"{path} has no row of a marker and its depth in millimetres, such as glabella,5.5.")
    return depths


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
