"""Hashes that say whether an input has changed, and nothing else of it."""

import hashlib
from pathlib import Path

import numpy as np

from ..geometry.vectors import Array


def digest(path: Path) -> str:
    """The SHA-256 of a file; of a folder, or a header with its voxels beside it, that of the files' own."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file() and not file.name.startswith("."))
    elif path.suffix.lower() in (".nhdr", ".mhd", ".hdr"):
        files = sorted(f for f in path.parent.iterdir() if f.is_file() and f.name.startswith(f"{path.stem}."))
    else:
        return digest_of_file(path)
    return hashlib.sha256("".join(map(digest_of_file, files)).encode()).hexdigest()


def digest_of_arrays(*arrays: Array) -> str:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
