"""Reading and writing landmarks."""

import csv
import json
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...errors import InputError, checked_path, wrong_type
from ...geometry.landmarks import Landmarks, Origin
from ...geometry.vectors import Array
from ..frames import LPS_FLIP
from ..limits import MAX_TEXT_BYTES, check_file_size
from ..output import written_whole
from ..tables.spreadsheets import write_table
from .formats import PARSERS, tps_specimens
from .point_list import PointList
from .tabular import table_points

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def read_landmarks(path: str | Path, beside_ras: bool = False) -> Landmarks:
    """Read a list of named points.

    Args:
        path: A .mrk.json, .fcsv, CSV, .tps, .pp or .pts file, or Scalismo's JSON.
        beside_ras: Whether their mesh is tagged as RAS. A file that names no frame is then RAS too, and
            otherwise LPS.

    Returns:
        The landmarks, in RAS millimetres. Points that were not placed are NaN.

    Raises:
        InputError: The file is missing, or cannot be read as one list of 3D points.

    Example:
        ```python
        nasion = fr.read_landmarks("fitted/landmarks.mrk.json")["skin_nasion"]
        ```
    """
    path = checked_path(path, "path")
    with _parsing(path):
        return _landmarks(_parsed(path), beside_ras)


def read_settled_names(path: Path) -> set[str]:
    """The points in a file that were placed or skipped, as against those not yet reached."""
    with _parsing(path):
        return {point.name for point in _parsed(path).points if point.position or point.skipped}


def read_tps_cohort(path: Path) -> list[tuple[str, Landmarks]]:
    with _parsing(path):
        return [(name, _landmarks(points, False)) for name, points in tps_specimens(path)]


def read_image_points(path: Path) -> dict[str, Array]:
    """A table of names with x and y, in pixels from the top left corner. Empty ones are left out."""
    with _parsing(path):
        points = table_points(path, "xy", "px").points
    if len({point.name for point in points}) < len(points):
        raise InputError(f"{path} names a point twice.")
    return {
        point.name: np.array(point.position)
        for point in points
        if point.position and np.isfinite(point.position).all()
    }


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    check_file_size(path, MAX_TEXT_BYTES)
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except KeyError as error:
        raise InputError(f"{path} could not be read as landmarks: it has no {error}.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} could not be read as landmarks: {error}.") from error
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} could not be read as one list of landmarks.") from error


def _parsed(path: Path) -> PointList:
    if path.suffix.lower() not in PARSERS:
        raise InputError(f"{path} is not a landmark file of a known kind ({', '.join(PARSERS)}).")
    return PARSERS[path.suffix.lower()](path)


def _landmarks(parsed: PointList, beside_ras: bool) -> Landmarks:
    points = np.array([point.position or [np.nan] * 3 for point in parsed.points], float).reshape(
        len(parsed.points), 3
    )
    points[~np.isfinite(points).all(axis=1)] = np.nan
    points *= 1 if (beside_ras if parsed.is_ras is None else parsed.is_ras) else LPS_FLIP
    origins = (Origin.of(point.description, at) for point, at in zip(parsed.points, points, strict=True))
    return Landmarks(
        tuple(unicodedata.normalize("NFC", point.name) for point in parsed.points), points, tuple(origins)
    )


def check_landmark_name(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in .mrk.json, .fcsv, .csv or .tps.")


def write_landmarks(path: str | Path, landmarks: Landmarks) -> None:
    """Write named points, in LPS. A file that is there is replaced, but only by a whole new one.

    Args:
        path: Ends in .mrk.json, .fcsv, .csv or .tps. TPS loses the names, and any estimated points.
        landmarks: In RAS millimetres.

    Raises:
        InputError: The name has another ending.
        OSError: The file cannot be written.

    Example:
        ```python
        fr.write_landmarks("points.fcsv", fr.landmark("face.obj").landmarks)
        ```
    """
    path = checked_path(path, "path")
    if not isinstance(landmarks, Landmarks):
        raise wrong_type("landmarks", "Landmarks", landmarks)
    check_landmark_name(path)
    with written_whole(path) as draft:
        _WRITERS[path.suffix.lower()](draft, landmarks)


def _rows(landmarks: Landmarks) -> Iterator[tuple[str, list[float] | None, str]]:
    for name, point, origin, placed in zip(
        landmarks.names, landmarks.points, landmarks.origins, landmarks.placed, strict=True
    ):
        yield name, (point * LPS_FLIP).round(5).tolist() if placed else None, Origin(origin).mark("", point)


def _write_json(path: Path, landmarks: Landmarks) -> None:
    points = [
        {
            "id": str(index + 1),
            "label": name,
            "description": description,
            "position": position or "",
            "positionStatus": "defined" if position else "missing",
            "selected": landmarks.origins[index]
            != Origin.ESTIMATED,  # Slicer shows the rest in another colour
        }
        for index, (name, position, description) in enumerate(_rows(landmarks))
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2), encoding="utf-8")


def _write_fcsv(path: Path, landmarks: Landmarks) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(
            "# Markups fiducial file version = 5.0\n# CoordinateSystem = LPS\n"
            "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
        )
        csv.writer(file, lineterminator="\n").writerows(
            [
                number,
                *(position or [0, 0, 0]),
                0,
                0,
                0,
                1,
                1,
                1,
                0,
                name,
                description,
                "",
                2 if position else 3,
                0,
            ]
            for number, (name, position, description) in enumerate(_rows(landmarks), 1)
        )


def _write_csv(path: Path, landmarks: Landmarks) -> None:
    rows: list[list[str | float]] = [["label", "l", "p", "s", "defined", "description"]]
    for name, position, description in _rows(landmarks):
        rows.append([name, *(position or [np.nan] * 3), int(bool(position)), description])
    write_table(path, rows)


def write_tps(path: Path, specimens: Mapping[str, Landmarks]) -> None:
    """TPS cannot mark a point as estimated, so those are written as missing."""
    lines = []
    for name, landmarks in specimens.items():
        rows = (
            " ".join(map(str, position)) if position else "NA NA NA"
            for _, position, _ in _rows(landmarks.without(Origin.ESTIMATED))
        )
        lines += [f"LM3={len(landmarks.names)}", *rows, f"ID={' '.join(name.split())}"]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


_WRITERS = {
    ".json": _write_json,
    ".fcsv": _write_fcsv,
    ".csv": _write_csv,
    ".tps": lambda path, landmarks: write_tps(path, {path.stem: landmarks}),
}
