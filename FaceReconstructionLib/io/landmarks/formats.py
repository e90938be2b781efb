"""The landmark files of Slicer, Scalismo, MeshLab, IDAV Landmark and tpsDig, and which parser reads which."""

import json
import re
from itertools import takewhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...errors import InputError
from ...units import factor, unit_named
from ..tables.numbers import number
from ..tables.spreadsheets import read_text
from .point_list import Point, PointList
from .tabular import fcsv_points, is_ras, table_points

_STATUSES = ("defined", "undefined", "preview", "missing")
_PTS_MISSING, _TPS_MISSING = [9999] * 3, [-1] * 3


def _json(path: Path) -> PointList:
    contents = json.loads(read_text(path))
    if isinstance(contents, list):
        return PointList(
            [Point(str(one["id"]), _position(one["id"], one["coordinates"])) for one in contents]
        )
    if len(contents["markups"]) != 1:
        raise InputError(
            f"{path} holds {len(contents['markups'])} markups, but one list of points is needed."
        )
    markup = contents["markups"][0]
    unit = markup.get("coordinateUnits") or "mm"
    unit = unit if isinstance(unit, str) else unit[0]
    scale = factor(unit_named(unit) or unit, "mm")
    if scale is None:
        raise InputError(f"{path} is in {unit}, which is no unit of length that we know.")
    points = []
    for point in markup.get("controlPoints", []):
        name, status = (
            str(point.get("label") or ""),
            point.get("positionStatus", "defined").strip().casefold(),
        )
        if status not in _STATUSES:
            raise ValueError(
                f"the status of point {name} is {status!r}, and not one of {', '.join(_STATUSES)}"
            )
        is_placed = status == "defined" and point.get("position")
        position = [scale * x for x in _position(name, point["position"])] if is_placed else None
        points.append(Point(name, position, str(point.get("description") or ""), status == "missing"))
    return PointList(points, is_ras(path, str(markup.get("coordinateSystem", "LPS")).strip()))


def _position(name: object, values: Any) -> list[float]:
    try:
        x, y, z = (number(str(value).strip()) for value in (values if isinstance(values, list) else ()))
    except ValueError:
        raise ValueError(f"point {name} is at {values!r}, which is not three numbers") from None
    return [x, y, z]


def _pp(path: Path) -> PointList:
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    points = []
    for point in root.iterfind(".//{*}point"):
        name, is_active = (
            point.get("name", ""),
            point.get("active", "").strip().casefold() not in ("0", "false"),
        )
        points.append(Point(name, _position(name, [point.attrib[x] for x in "xyz"]) if is_active else None))
    if not points:
        raise InputError(f"{path} holds no picked points.")
    return PointList(points)


def _pts(path: Path) -> PointList:
    text = read_text(path)
    if "{" in text:
        raise InputError(f"{path} holds points on a 2D image, but 3D landmarks are needed.")
    lines = [line.split() for line in text.splitlines() if line.strip()]
    if len(lines) < 2 or not "".join(lines[1]).isdecimal():
        raise InputError(f"{path} must start with a version line, and then the number of points.")
    count, rows = int(lines[1][0]), lines[2:]
    if len(rows) != count:
        raise InputError(f"{path} promises {count} points, but has {len(rows)}.")
    named = [(" ".join(row[:-3]) or row[0], row[1:][-3:]) for row in rows]
    positions = [(name, _position(name, values)) for name, values in named]
    return PointList([Point(name, None if at == _PTS_MISSING else at) for name, at in positions])


def tps_specimens(path: Path) -> list[tuple[str, PointList]]:
    """Each specimen's ID and points, which are named by their numbers."""
    _, *blocks = re.split(r"(?im)^\s*LM(3?)\s*=", read_text(path))
    specimens = []
    for index, (is_3d, block) in enumerate(zip(blocks[::2], blocks[1::2], strict=True), 1):
        if not is_3d:
            raise InputError(f"{path} holds points on 2D images, but 3D landmarks (LM3=) are needed.")
        count, *lines = (line.strip() for line in block.splitlines() if line.strip())
        keys = {
            key.strip().upper(): value.strip() for key, _, value in (line.partition("=") for line in lines)
        }
        written = list(takewhile(lambda line: "=" not in line, lines))
        if len(written) != int(count):
            raise InputError(f"Specimen {index} of {path} promises {count} points, but has {len(written)}.")
        rows = [_position(f"{n} of specimen {index}", line.split()) for n, line in enumerate(written, 1)]
        scale = number(keys.get("SCALE") or "1")
        if not scale > 0:
            raise InputError(f"Specimen {index} of {path} has the scale {keys['SCALE']}.")
        points = [
            Point(str(n), None if row == _TPS_MISSING else [scale * x for x in row])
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
    ".fcsv": fcsv_points,
    ".csv": table_points,
    ".tsv": table_points,
    ".pp": _pp,
    ".pts": _pts,
    ".tps": _tps,
}
