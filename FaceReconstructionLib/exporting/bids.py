"""A batch's labels as a BIDS derivative of the tree that its scans are in."""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import __version__
from ..geometry.record import Status
from ..io.output import Manifest
from .nifti import LABELS_FILE, NAMES_FILE, STATUS_FILE, write_names

FOLDER = "derivatives/facereconstruction"

_README = """Skull, skin and other labels of each head, model-labelled by FaceReconstruction.

Each is on the grid of its scan, and the .tsv beside it names its values. Where a scan has a
desc-inferred map, some of its labels are the model's guess, or its face was removed.
"""
_STATUS_COLOURS = (0, 0, 0), (200, 0, 200), (128, 128, 128)


def write_derivative(folder: Path, tree: Path, cases: Iterable[tuple[Path, Manifest]]) -> None:
    """`cases` are each a scan in `tree`, and its result."""
    root = folder / FOLDER
    root.mkdir(parents=True)
    (root / "README").write_text(_README, encoding="utf-8")
    _write_json(
        root / "dataset_description.json",
        Name="FaceReconstruction",
        BIDSVersion="1.10.0",
        DatasetType="derivative",
        GeneratedBy=[{"Name": "FaceReconstruction", "Version": __version__}],
        DatasetLinks={"raw": tree.resolve().as_uri()},
    )
    for scan, saved in cases:
        result, record = saved.folder, saved.record
        if LABELS_FILE not in saved.present():  # its fit failed
            continue
        home = root / scan.parent
        home.mkdir(parents=True, exist_ok=True)
        entities = re.sub(r"_(desc|space)-[^_]*", "", scan.name.rpartition("_")[0])
        about = {
            "Sources": [f"bids:raw:{scan.as_posix()}"],
            "SpatialReference": f"bids:raw:{scan.as_posix()}",
            "Description": " ".join([f"Quality: {record['quality']}.", *record["warnings"]]),
        }
        for what, volume, names in (("head", LABELS_FILE, NAMES_FILE), ("inferred", STATUS_FILE, None)):
            if volume in saved.present():
                stem = f"{entities}_desc-{what}_dseg"
                shutil.copyfile(result / volume, home / f"{stem}.nii.gz")
                _write_json(home / f"{stem}.json", **about)
                if names:
                    shutil.copyfile(result / names, home / f"{stem}.tsv")
                else:
                    statuses = ((int(one), one.name.lower(), _STATUS_COLOURS[one]) for one in Status)
                    write_names(home / f"{stem}.tsv", statuses)


def _write_json(path: Path, **contents: Any) -> None:
    path.write_text(json.dumps(contents, indent=2) + "\n", encoding="utf-8")
