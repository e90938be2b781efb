"""What every command leaves in its folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ... import __version__
from ...errors import checked_path
from ...io.digests import digest, digest_of_arrays
from ...io.models.files import STARTER_MODEL, read_model
from ...io.output import REPORT_FILE, RESULT_FILE
from ...models.head.model import HeadModel
from ...models.surface_model import SurfaceModel
from ...reports.page import Page
from ...verdict import Verdict

SEGMENTATION_FILE = "segmentation.seg.nrrd"
MEASUREMENTS_FILE = "measurements.csv"

PathLike = str | Path
ModelLike = HeadModel | PathLike | None
"""A loaded model, a model file, or None for the starter model."""
_CONTENTS = ("voxels", "affine", "vertices", "triangles", "points", "mean", "basis")


@dataclass(frozen=True, eq=False)
class Provenance:
    """What a result was made from. Inputs are recorded by their hashes, since a path may name a patient."""

    inputs: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        hashes = {name: _digest_of(given) for name, given in self.inputs.items() if given is not None}
        return {"settings": dict(self.settings), "sha256": hashes}


def _digest_of(given: Any) -> str:
    if isinstance(given, str | Path):
        return digest(Path(given))
    if isinstance(given, HeadModel):
        return given.digest or _digest_of(given.prior.shape)
    if isinstance(given, np.ndarray | list | tuple):
        return digest_of_arrays(np.asarray(given, float))
    if isinstance(given, SurfaceModel):
        return _digest_of(given.shape)
    return digest_of_arrays(*(getattr(given, name) for name in _CONTENTS if hasattr(given, name)))


def load_model(model: ModelLike | bytes = None) -> HeadModel:
    """Read a head model once, to pass it to many calls.

    Args:
        model: The .frmodel file that `train` wrote, or its bytes. By default the starter model. A model that
            is loaded already comes back as it is.

    Returns:
        The model.

    Raises:
        InputError: The file is missing, damaged, of another kind, or from a newer version.

    Example:
        ```python
        model = fr.load_model()
        heads = [fr.fit(scan, model=model) for scan in ("a.nii.gz", "b.nii.gz")]
        ```
    """
    if isinstance(model, HeadModel):
        return model
    return read_model(model if isinstance(model, bytes) else model_file(model))


def model_file(path: PathLike | None = None) -> Path:
    """The file that `load_model` would read.

    Args:
        path: A head model's file, or None for the starter model.

    Returns:
        Its path.

    Raises:
        InputError: `path` is no path.

    Example:
        ```python
        shutil.copy(fr.model_file(), "archive")
        ```
    """
    return checked_path(path or STARTER_MODEL, "model")


def as_path(given: object) -> Path | None:
    """None for an input that is not a file."""
    return Path(given) if isinstance(given, str | Path) else None


def write_summary(folder: Path, verdict: Verdict, page: Page, **details: Any) -> None:
    """Into the draft of a `result_folder`, which then adds the list of files and their hashes."""
    (folder / REPORT_FILE).write_text(page.html(), encoding="utf-8")
    result = {
        "quality": verdict.quality,
        "warnings": verdict.warnings,
        **details,
        "version": __version__,
    }
    text = json.dumps(result, indent=2, default=lambda value: value.tolist())
    (folder / RESULT_FILE).write_text(text + "\n", encoding="utf-8")
