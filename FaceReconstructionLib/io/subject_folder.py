"""Folders of NAME.ply (or another mesh) with NAME.mrk.json beside each."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from .landmarks import LANDMARK_SUFFIXES
from .meshes import MESH_SUFFIXES


def files_by_subject(folder: Path, suffixes: Sequence[str], folders_too: bool = False) -> dict[str, Path]:
    """In the order of their names, without hidden files."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        suffix = next((s for s in suffixes if path.name.lower().endswith(s)), "")
        if path.name.startswith(".") or not (folders_too if path.is_dir() else suffix):
            continue
        name = path.name[: len(path.name) - len(suffix)]
        if name in found:
            raise InputError(f"{found[name].name} and {path.name} in {folder} are both subject {name}.")
        found[name] = path
    return found


def surface_subjects(folder: Path) -> dict[str, tuple[Path, Path | None]]:
    """Each subject's mesh, and its landmarks if it has any."""
    meshes, landmarks = files_by_subject(folder, MESH_SUFFIXES), files_by_subject(folder, LANDMARK_SUFFIXES)
    if not meshes:
        raise InputError(f"{folder} holds no meshes ({', '.join(MESH_SUFFIXES)}).")
    return {name: (mesh, landmarks.get(name)) for name, mesh in meshes.items()}
