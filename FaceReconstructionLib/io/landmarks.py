"""Landmarks as Slicer's .mrk.json."""

import json
from pathlib import Path

import numpy as np

from ..geometry.landmarks import Landmarks
from .frames import LPS_FLIP

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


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
