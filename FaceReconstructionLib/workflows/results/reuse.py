"""What a refit takes from an earlier fit to the same scan, so that it works only where the head has moved."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ... import __version__
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.scan import Scan
from ...io.meshes.reading import read_vertex_maps
from ...io.output import RESULT_FILE, Manifest
from ...io.volumes.segmentations import read_segmentation
from ...models.head.model import HeadModel
from ...segmentation.labelling import Labelling
from ..measure import SEGMENTATION_FILE, SKIN_FILE, SKULL_FILE
from .fit import FitResult
from .summary import Provenance


@dataclass(frozen=True, eq=False)
class Reusable:
    support: tuple[Array, Array] | None = None  # the vertices, and which of them the image bore out
    labelling: Labelling | None = None


def reusable(
    previous: FitResult | Array | Path | None,
    meshes: list[Surface],
    model: HeadModel,
    given: Volume | Path,
    settings: Mapping[str, object],
    scan: Scan,
) -> Reusable:
    """Nothing, unless the earlier fit surely saw what this one sees.

    `meshes` are the skin and skull of a folder, and `scan` is `given`, made ready.
    """
    if isinstance(previous, FitResult) and previous.scan is scan and previous.model is model:
        support = previous.fit.vertices, previous.findings.certainty.supported
        return Reusable(support, vars(previous).get("labelling"))  # only if it has been made
    saved = Manifest.read(previous) if isinstance(previous, Path) and not scan.is_masked else None
    if saved is None or not _is_as_made(saved, Provenance({"input": given, "model": model}, settings)):
        return Reusable()
    files, contrast = [saved.folder / name for name in (SKIN_FILE, SKULL_FILE)], saved.record["contrast"]
    vertices = np.vstack([mesh.vertices for mesh in meshes])
    support = vertices, np.concatenate([read_vertex_maps(path)["supported"] for path in files]) > 0
    if not contrast:
        return Reusable(support)
    labels = read_segmentation(saved.folder / SEGMENTATION_FILE).layers[0]
    return Reusable(support, Labelling(labels, vertices, tuple(contrast)))


def _is_as_made(saved: Manifest, provenance: Provenance) -> bool:
    """By this version and from those inputs, with no edit since."""
    record, wanted = saved.record, provenance.record()
    return (
        record["version"] == __version__
        and "contrast" in record
        and not record.get("edited_by_user")
        and all(map(saved.is_unedited, (RESULT_FILE, SKIN_FILE, SKULL_FILE, SEGMENTATION_FILE)))
        and record["settings"] == wanted["settings"]
        and wanted["sha256"].items() <= record["sha256"].items()
    )
