"""How large an input may be. Each is refused from its header or its size, before it is read."""

from pathlib import Path

from ..errors import InputError

MAX_VOXELS = 1_000_000_000
MAX_FRAMES = 100_000  # in one DICOM file
MAX_TRIANGLES = 30_000_000  # and as many vertices
MAX_SUBJECTS = 20_000  # in one shape model
MAX_MESH_BYTES = 2_000_000_000
MAX_TEXT_BYTES = 100_000_000  # landmarks and tables
MAX_MODEL_BYTES = 2_000_000_000  # unpacked


def check_file_size(path: Path, limit: int) -> None:
    if path.is_file() and path.stat().st_size > limit:
        raise InputError(
            f"{path} has {path.stat().st_size:,} bytes, over the limit of {limit:,} for its kind."
        )
