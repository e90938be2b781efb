"""`facerecon measure`: a fit's measurements again, after its segmentation has been edited."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError, checked_path
from ..geometry.procrustes import procrustes
from ..geometry.surface import Surface
from ..geometry.volume import Volume
from ..io.digests import digest
from ..io.meshes.reading import read_surface
from ..io.output import REPORT_FILE, RESULT_FILE, Manifest, amending, claimed
from ..io.tables.spreadsheets import sheets_of, write_table
from ..io.tables.table import find_table
from ..io.volumes.segmentations import read_segmentation
from ..memory import enough_memory
from ..parameters import public
from ..reports.amendments import with_measurements
from ..segmentation.measurements import Measurement, measure_head, uncovered_in_skull
from ..segmentation.segments import labels_in
from .results.batch import keeping_batch_current
from .results.summary import MEASUREMENTS_FILE, SEGMENTATION_FILE, ModelLike, PathLike, load_model

SKIN_FILE = "skin.ply"
SKULL_FILE = "skull.ply"
_HEADINGS = ("measure", "value", "unit", "published")


def measure(
    folder: PathLike, *, segmentation: PathLike | None = None, model: ModelLike = None
) -> list[Measurement]:
    """Measure a fit again from its segmentation as it now is.

    The folder's measurements.csv, result.json and report are brought up to date, and so is the table of a
    batch that the folder is a case of.

    Args:
        folder: Where `fit` saved its results.
        segmentation: A segmentation saved under another name, in place of the folder's own.
        model: The model that the fit was made with, if not the starter model.

    Returns:
        The measurements, in mm and ml. One whose anatomy the scan does not hold has no value.

    Raises:
        InputError: The folder holds no fit, or cannot be written to.

    Example:
        ```python
        for measurement in fr.measure("fitted"):
            print(measurement.name, measurement.value, measurement.unit)
        ```
    """
    folder = checked_path(folder, "folder")
    path = checked_path(segmentation or folder / SEGMENTATION_FILE, "segmentation")
    if not folder.is_dir():
        raise InputError(f"{folder} does not hold the results of fit.")
    with enough_memory(), claimed(folder):
        saved = Manifest.read(folder)
        if saved is None or "measurements" not in saved.record:
            raise InputError(f"{folder} does not hold the results of fit.")
        if not saved.record["measurements"]:
            raise InputError(f"The fit in {folder} failed, so there is nothing to measure.")
        uncovered = saved.record.get("uncovered")
        if uncovered is None:  # it has not been measured since the fit
            uncovered = [name for name, value in saved.record["measurements"].items() if value is None]
        found = _measured(folder, path, model, uncovered)
        with keeping_batch_current(folder):
            _save(saved, found, path, uncovered)
    return found


def _measured(folder: Path, path: Path, model: ModelLike, uncovered: Sequence[str]) -> list[Measurement]:
    labels = labels_in(read_segmentation(path))
    skin, skull = (read_surface(folder / name) for name in (SKIN_FILE, SKULL_FILE))
    return measure_labels(labels, skin, skull, uncovered, model)


def _save(
    saved: Manifest, found: Sequence[Measurement], segmentation: Path, uncovered: Sequence[str]
) -> None:
    record = saved.record | {
        "measurements": {one.name: one.value for one in found},
        "uncovered": list(uncovered),
        "sha256": saved.record["sha256"] | {"segmentation": digest(segmentation)},
    }
    with amending(saved.folder) as draft:
        write_measurements(draft / MEASUREMENTS_FILE, found)
        (draft / RESULT_FILE).write_text(json.dumps(record), encoding="utf-8")
        if (saved.folder / REPORT_FILE).is_file():
            report = (saved.folder / REPORT_FILE).read_text(encoding="utf-8", errors="replace")
            (draft / REPORT_FILE).write_text(with_measurements(report, found), encoding="utf-8")


@public
def measure_labels(
    labels: Volume, skin: Surface, skull: Surface, uncovered: Sequence[str] = (), model: ModelLike = None
) -> list[Measurement]:
    """Measure a fit's labels after you have changed them in memory. `measure` does this for a folder.

    Args:
        labels: Numbered as a fit's `segmentation`.
        skin: The fit's skin, in RAS millimetres. With the skull, it says where to measure.
        skull: The fit's skull.
        uncovered: The names of the measurements that the fit left without a value. They stay so.
        model: The model that the fit was made with, if not the starter model.

    Returns:
        The measurements, in mm and ml.

    Raises:
        InputError: The meshes are not that model's.

    Example:
        ```python
        uncovered = [one.name for one in head.measurements if one.value is None]
        fr.measure_labels(head.segmentation.holding(edited), head.skin, head.skull, uncovered)
        ```
    """
    prior, vertices = load_model(model).prior, np.vstack([skin.vertices, skull.vertices])
    if vertices.shape != prior.shape.mean.shape:
        raise InputError("The fit was made with another model, or its meshes have been changed.")
    # A fit of version 0.1 did not say which of the measures that came later it had not seen.
    unseen = uncovered_in_skull(prior, np.concatenate([skin.seen, skull.seen]))
    pose = procrustes(prior.shape.mean, vertices, prior.on_skull)
    return measure_head(prior, vertices, pose, labels, {*uncovered, *unseen})


def write_measurements(path: Path, measurements: Sequence[Measurement]) -> None:
    rows = ((one.name, one.value and round(one.value, 1), one.unit, one.published) for one in measurements)
    write_table(path, [_HEADINGS, *rows])


def read_measurements(path: Path) -> tuple[Measurement, ...]:
    table = find_table(sheets_of(path), lambda headings: [one.name for one in headings] == list(_HEADINGS))
    if table is None:
        raise InputError(f"{path} is not a table of measurements. Run measure on its folder.")
    values = table.numbers(1, "", table.cells(0), small=True).tolist()
    return tuple(
        Measurement(row[0], None if np.isnan(value) else value, row[2], row[3])
        for row, value in zip(table.rows, values, strict=True)
    )
