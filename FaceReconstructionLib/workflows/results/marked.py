"""The corrections that the meshes do not hold, kept in result.json so that a refit does not forget them."""

import base64
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...fitting.scan.corrections import Corrections
from ...geometry.volume import Volume, bounding_box
from ...io.output import RESULT_FILE


def record_of_marks(given: Corrections) -> dict[str, Any]:
    record = {"bone": given.bone.tolist(), "air": given.air.tolist()}
    if given.mask is not None and given.mask.voxels.any():
        box = given.mask.cropped(bounding_box(given.mask.voxels != 0, 1))
        bits = base64.b64encode(zlib.compress(np.packbits(box.voxels != 0).tobytes())).decode()
        record["mask"] = {"shape": list(box.voxels.shape), "affine": box.affine.tolist(), "bits": bits}
    return record


def read_marks(folder: Path) -> Corrections:
    """There are none in a folder of meshes alone, or in a result of version 0.1.0."""
    path = folder / RESULT_FILE
    try:
        record = json.loads(path.read_bytes()).get("marked", {}) if path.exists() else {}
        bone, air = (np.array(record.get(kind, []), float).reshape(-1, 3) for kind in ("bone", "air"))
        return Corrections(bone=bone, air=air, mask=_mask(**record["mask"]) if "mask" in record else None)
    except (ValueError, TypeError, AttributeError, zlib.error) as error:
        raise InputError(f"{path} is damaged.") from error


def _mask(shape: list[int], affine: list[list[float]], bits: str) -> Volume:
    packed = np.frombuffer(zlib.decompress(base64.b64decode(bits)), np.uint8)
    return Volume(np.unpackbits(packed)[: np.prod(shape)].reshape(shape), np.array(affine, float))
