"""The landmark files of Slicer, Scalismo, MeshLab, IDAV Landmark, tpsDig and spreadsheets."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ...errors import InputError
from ..tables.spreadsheets import is_number, number, readings

_UNITS_MM = {"mm": 1.0, "um": 0.001}


@dataclass(frozen=True)
class Point:
    name: str
    position: Sequence[float] | None
    description: str = ""
    skipped: bool = False  # on purpose, as against not yet reached


@dataclass(frozen=True)
class PointList:
    points: list[Point]
    is_ras: bool | None = None  # None where the format does not say


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def _json(path: Path) -> PointList:
    contents = json.loads(_text(path))
    if isinstance(contents, list):
        return PointList([Point(str(point["id"]), point["coordinates"]) for point in contents])
    (markup,) = contents["markups"]
    unit = markup.get("coordinateUnits", "mm")
    scale, points = _UNITS_MM[unit if isinstance(unit, str) else unit[0]], []
    for point in markup.get("controlPoints", []):
        status = point.get("positionStatus", "defined")
        position = [scale * x for x in point.get("position", ())] if status == "defined" else None
        points.append(
            Point(
                str(point.get("label", "")), position, str(point.get("description", "")), status == "missing"
            )
        )
    return PointList(points, markup.get("coordinateSystem") == "RAS")


def _fcsv(path: Path) -> PointList:
    # Slicer has saved files with a carriage return left in the middle of each row.
    text = path.read_bytes().decode("utf-8-sig").replace("\r", "")
    rows = csv.reader(line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    if "file version" not in text:
        return PointList([Point(row[0], [float(x) for x in row[1:4]]) for row in rows], True)
    points = [
        Point(
            row[11],
            [float(x) for x in row[1:4]] if row[14:15] in ([], ["2"]) else None,
            "".join(row[12:13]),
            row[14:15] == ["3"],
        )
        for row in rows
    ]
    return PointList(points, re.search(r"CoordinateSystem *= *(RAS|0)", text) is not None)


def table_points(path: Path, axes: Sequence[str] = ("xyz", "lps", "ras")) -> PointList:
    """Columns headed by the axes' letters or, with no such header, rows of an optional name and numbers."""
    count = len(axes[0])
    for rows in readings(path):
        rows = [row for row in rows if not row[0].startswith("#")]
        for start, header in enumerate([cell.lower() for cell in row] for row in rows[:5]):
            frame = next((letters for letters in axes if set(letters) <= set(header)), None)
            if frame is not None:
                label = next(
                    (cell for cell in ("label", "name", "landmark", "id", "") if cell in header), None
                )
                named = [dict(zip(header, row, strict=False)) for row in rows[start + 1 :]]
                points = [
                    Point(
                        row.get(label, "") if label is not None else str(index),
                        None
                        if row.get("defined") == "0"
                        else [number(row.get(letter, "")) for letter in frame],
                        row.get("description", ""),
                    )
                    for index, row in enumerate(named, 1)
                ]
                return PointList(points, {"lps": False, "ras": True}.get(frame))
        rows = rows[1:] if rows and not all(map(is_number, rows[0][-count:])) else rows  # a title
        if {len(row) for row in rows} in ({count}, {count + 1}) and all(
            is_number(cell) for row in rows for cell in row[-count:]
        ):
            return PointList(
                [
                    Point("".join(row[:-count]) or str(index), list(map(number, row[-count:])))
                    for index, row in enumerate(rows, 1)
                ]
            )
    raise InputError(f"{path} needs a row for each point: a name if you like, then {', '.join(axes[0])}.")


def _pp(path: Path) -> PointList:
    try:
        points = ElementTree.fromstring(_text(path)).iter("point")
    except ElementTree.ParseError as error:
        raise ValueError from error
    return PointList(
        [
            Point(p.get("name", ""), None if p.get("active") == "0" else [float(p.attrib[x]) for x in "xyz"])
            for p in points
        ]
    )


def _pts(path: Path) -> PointList:
    text = _text(path)
    if "{" in text:
        raise InputError(f"{path} holds points on a 2D image, but 3D landmarks are needed.")
    _, (count,), *rows = (line.split() for line in text.splitlines() if line.strip())
    if len(rows) != int(count):
        raise InputError(f"{path} promises {count} points, but has {len(rows)}.")
    positions = [[number(x) for x in row[1:]] for row in rows]
    return PointList(
        [Point(row[0], None if at == [9999] * 3 else at) for row, at in zip(rows, positions, strict=True)]
    )


def tps_specimens(path: Path) -> list[tuple[str, PointList]]:
    """Each specimen's ID and points, which are named by their numbers."""
    _, *blocks = re.split(r"(?im)^\s*LM(3?)\s*=", _text(path))
    specimens = []
    for index, (is_3d, block) in enumerate(zip(blocks[::2], blocks[1::2], strict=True), 1):
        if not is_3d:
            raise InputError(f"{path} holds points on 2D images, but 3D landmarks (LM3=) are needed.")
        count, *lines = (line.strip() for line in block.splitlines() if line.strip())
        keys = {
            key.strip().upper(): value.strip() for key, _, value in (line.partition("=") for line in lines)
        }
        rows = [[number(x) for x in line.split()] for line in lines[: int(count)]]
        if len(rows) < int(count):
            raise InputError(f"Specimen {index} of {path} promises {count} points, but has {len(rows)}.")
        scale = number(keys.get("SCALE") or "1")
        points = [
            Point(str(n), None if row == [-1] * 3 else [scale * x for x in row])
            for n, row in enumerate(rows, 1)
        ]
        specimens.append((keys.get("ID") or keys.get("IMAGE") or str(index), PointList(points)))
    return specimens


def _tps(path: Path) -> PointList:
    specimens = tps_specimens(path)
    if len(specimens) != 1:
        raise InputError(f"{path} holds {len(specimens)} specimens, but one is needed here.")
    return specimens[0][1]


PARSERS = {
    ".json": _json,
    ".fcsv": _fcsv,
    ".csv": table_points,
    ".tsv": table_points,
    ".pp": _pp,
    ".pts": _pts,
    ".tps": _tps,
}
