"""Landmarks as Slicer saves them."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.landmarks import Landmarks
from .frames import LPS_FLIP

LANDMARK_SUFFIXES = (".mrk.json", ".fcsv")
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


_Parsed = tuple[list[str], list[list[float] | None], set[str], bool]  # names, positions, skipped, is RAS


def read_landmarks(path: Path) -> Landmarks:
    """A .mrk.json or .fcsv file. Points that were not placed are missing."""
    return _read(path)[0]


def read_settled_names(path: Path) -> set[str]:
    """The points in a file that were placed or skipped, as against those not yet reached."""
    landmarks, skipped = _read(path)
    return {*landmarks.only_placed().names, *skipped}


def _read(path: Path) -> tuple[Landmarks, set[str]]:
    parse = _parse_fcsv if path.suffix.lower() == ".fcsv" else _parse_json
    try:
        names, positions, skipped, is_ras = parse(path.read_text(encoding="utf-8-sig"))
        points = np.array([position or [np.nan] * 3 for position in positions], float).reshape(len(names), 3)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} could not be read as one list of landmarks from Slicer.") from error
    return Landmarks(tuple(names), points if is_ras else points * LPS_FLIP), skipped


def _parse_json(text: str) -> _Parsed:
    (markup,) = json.loads(text)["markups"]
    points = markup.get("controlPoints", [])
    names = [str(point.get("label", "")) for point in points]
    positions = [
        p.get("position") if p.get("positionStatus", "defined") == "defined" else None for p in points
    ]
    skipped = {name for name, p in zip(names, points, strict=True) if p.get("positionStatus") == "missing"}
    return names, positions, skipped, markup.get("coordinateSystem") == "RAS"


def _parse_fcsv(text: str) -> _Parsed:
    rows = list(csv.reader(line for line in text.splitlines() if line.strip() and not line.startswith("#")))
    versioned = "file version" in text  # without that line, rows are label, x, y, z in RAS
    positions = [[float(x) for x in row[1:4]] if row[14:15] in ([], ["2"]) else None for row in rows]
    skipped = {row[11] for row in rows if row[14:15] == ["3"]}
    is_ras = not versioned or re.search(r"CoordinateSystem *= *(RAS|0)", text) is not None
    return [row[11 if versioned else 0] for row in rows], positions, skipped, is_ras


def write_landmarks(path: Path, landmarks: Landmarks) -> None:
    points = []
    for number, (name, point) in enumerate(zip(landmarks.names, landmarks.points, strict=True), 1):
        placed = bool(np.isfinite(point).all())
        points.append(
            {
                "id": str(number),
                "label": name,
                "position": (point * LPS_FLIP).round(4).tolist() if placed else "",
                "positionStatus": "defined" if placed else "missing",
            }
        )
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2), encoding="utf-8")
