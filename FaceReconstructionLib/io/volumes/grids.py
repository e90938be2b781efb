"""A scan's grid as result.json keeps it, so that labels can be put back on it without the scan."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ...geometry.volume import Forms, Volume


def record_of_grid(volume: Volume) -> dict[str, Any]:
    forms = volume.forms and asdict(volume.forms)
    return {"shape": volume.voxels.shape, "affine": volume.affine, "nifti": forms}


def grid_in(record: dict[str, Any]) -> Volume:
    stored: dict[str, Any] = {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in (record["nifti"] or {}).items()
    }
    forms = Forms(**stored) if stored else None
    return Volume(np.zeros(record["shape"], np.uint8), np.array(record["affine"]), forms=forms)
