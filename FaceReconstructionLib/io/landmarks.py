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


def read_landmarks(path: Path) -> Landmarks:
    """A .mrk.json or .fcsv file. Points that were not placed are missing."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        names, positions, is_ras = (_parse_fcsv if path.suffix.lower() == ".fcsv" else _parse_json)(text)
        points = np.array([position or [np.nan] * 3 for position in positions], float).reshape(len(names), 3)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} could not be read as one list of landmarks from Slicer.") from error
    return Landmarks(tuple(names), points if is_ras else points * LPS_FLIP)


def read_settled_names(path: Path) -> set[str]:
    """The points in a file that were placed or skipped, as against those not yet reached."""
    names = set(read_landmarks(path).only_placed().names)
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".fcsv":
        return names | {row[11] for row in csv.reader(text.splitlines()) if row[14:15] == ["3"]}
    points = json.loads(text)["markups"][0].get("controlPoints", [])
    return names | {point.get("label") for point in points if point.get("positionStatus") == "missing"}


def _parse_json(text: str) -> tuple[list[str], list[list[float] | None], bool]:
    (markup,) = json.loads(text)["markups"]
    points = markup.get("controlPoints", [])
    positions = [
        p.get("position") if p.get("positionStatus", "defined") == "defined" else None for p in points
    ]
    return [str(p.get("label", "")) for p in points], positions, markup.get("coordinateSystem") == "RAS"


def _parse_fcsv(text: str) -> tuple[list[str], list[list[float] | None], bool]:
    rows = list(csv.reader(line for line in text.splitlines() if line.strip() and not line.startswith("#")))
    versioned = "file version" in text  # without that line, rows are label, x, y, z in RAS
    positions = [[float(x) for x in row[1:4]] if row[14:15] in ([], ["2"]) else None for row in rows]
    is_ras = not versioned or re.search(r"CoordinateSystem *= *(RAS|0)", text) is not None
    return [row[11 if versioned else 0] for row in rows], positions, is_ras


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
