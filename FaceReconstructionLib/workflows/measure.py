"""`facerecon measure`: a fit's measurements again, after its segmentation has been edited."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.procrustes import procrustes
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..io.meshes.reading import read_surface
from ..io.output import RESULT_FILE, replacing
from ..io.tables.spreadsheets import number, readings, write_table
from ..io.volumes.files import read_volume
from ..io.volumes.segmentations import read_segment_names
from ..models.head.prior import HeadPrior
from ..segmentation.labels import SEGMENTS
from ..segmentation.measurements import Measurement, measure_head
from .results.summary import ModelLike, PathLike, load_model

SKIN_FILE = "skin.ply"
SKULL_FILE = "skull.ply"
SEGMENTATION_FILE = "segmentation.seg.nrrd"
MEASUREMENTS_FILE = "measurements.csv"


def measure(
    folder: PathLike, *, segmentation: PathLike | None = None, model: ModelLike = None
) -> list[Measurement]:
    """Also rewrites the folder's measurements.csv."""
    path = Path(segmentation or Path(folder, SEGMENTATION_FILE))
    try:
        before = json.loads(Path(folder, RESULT_FILE).read_bytes())["measurements"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{folder} does not hold the results of fit.") from error
    if not before:
        raise InputError(f"The fit in {folder} failed, so there is nothing to measure.")
    labels, names = read_volume(path), read_segment_names(path)
    if names:  # Slicer numbers segments as it likes when it saves them
        ours = {name: label for label, (name, _) in SEGMENTS.items()}
        table = np.array(
            [ours.get(names.get(value, ""), min(value, 1)) for value in range(int(labels.voxels.max()) + 1)],
            np.uint8,
        )
        labels = labels.holding(table[labels.voxels.astype(int)])
    vertices = np.vstack([read_surface(Path(folder, name)).vertices for name in (SKIN_FILE, SKULL_FILE)])
    found = remeasure(
        load_model(model).prior, vertices, labels, [name for name, value in before.items() if value is None]
    )
    with replacing(Path(folder, MEASUREMENTS_FILE)) as draft:
        write_measurements(draft, found)
    return found


def remeasure(
    prior: HeadPrior, vertices: Array, labels: Volume, uncovered: Sequence[str]
) -> list[Measurement]:
    if vertices.shape != prior.shape.mean.shape:
        raise InputError("The fit was made with another model, or its meshes have been changed.")
    return measure_head(
        prior.anatomy, vertices, procrustes(prior.shape.mean, vertices, prior.on_skull), labels, uncovered
    )


def write_measurements(path: Path, measurements: Sequence[Measurement]) -> None:
    rows = ((one.name, one.value and round(one.value, 1), one.unit, one.published) for one in measurements)
    write_table(path, [("measure", "value", "unit", "published"), *rows])


def read_measurements(path: Path) -> tuple[Measurement, ...]:
    rows = max(readings(path), key=lambda rows: len(rows[0]))[1:]
    return tuple(Measurement(name, number(value) if value else None, *rest) for name, value, *rest in rows)
