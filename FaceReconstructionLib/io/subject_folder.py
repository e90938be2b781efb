"""Folders of NAME.ply (or another mesh), with or without landmarks beside each."""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..geometry.specimen import Specimen
from .landmarks.files import read_landmarks, read_tps_cohort
from .meshes.reading import MESH_SUFFIXES, is_tagged_ras, read_surface
from .output import is_claimed, is_set_aside

# Slicer's own files come first, since Landmarking saves those; a CSV or JSON may well be something else.
_LANDMARK_SUFFIXES = ((".mrk.json", ".fcsv"), (".tps", ".pp", ".pts"), (".csv", ".tsv", ".json"))


def files_by_subject(
    folder: Path, suffixes: Sequence[str], folders_too: bool = False, problems: list[str] | None = None
) -> dict[str, Path]:
    """In the order of their names, without hidden files. Twins are added to `problems`, or else refused."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found: dict[str, Path] = {}
    twins = []
    for path in sorted(folder.iterdir()):
        suffix = next((s for s in suffixes if path.name.lower().endswith(s)), "")
        if path.name.startswith((".", "__MACOSX")) or not (folders_too if path.is_dir() else suffix):
            continue
        if path.is_dir() and (is_set_aside(path) or is_claimed(path)):
            continue
        name = unicodedata.normalize(
            "NFC", path.name[: len(path.name) - len(suffix)]
        )  # macOS splits accents off
        if name in found:
            twins.append(f"{found[name].name} and {path.name} in {folder} are both subject {name}.")
        found[name] = path
    if problems is not None:
        problems += twins
    elif twins:
        raise InputError("\n".join(twins))
    return found


def surface_subjects(folder: Path) -> dict[str, tuple[Path, Path | None]]:
    """Each subject's mesh, and its landmarks if it has any."""
    meshes, kinds = files_by_subject(folder, MESH_SUFFIXES), _landmark_files(folder)
    if not meshes:
        raise InputError(f"{folder} holds no meshes ({', '.join(MESH_SUFFIXES)}).")
    return _paired(meshes, kinds)


def _paired(meshes: dict[str, Path], kinds: list[dict[str, Path]]) -> dict[str, tuple[Path, Path | None]]:
    return {
        name: (mesh, next((files[name] for files in kinds if name in files), None))
        for name, mesh in meshes.items()
    }


def _landmark_files(folder: Path, problems: list[str] | None = None) -> list[dict[str, Path]]:
    return [files_by_subject(folder, suffixes, problems=problems) for suffixes in _LANDMARK_SUFFIXES]


def read_specimen(name: str, mesh: Path | None, landmarks: Path | None, with_mesh: bool = True) -> Specimen:
    surface = read_surface(mesh) if mesh and with_mesh else None
    return Specimen(
        name,
        surface,
        read_landmarks(landmarks, is_tagged_ras(mesh) if mesh else False) if landmarks else None,
    )


class SubjectFolder:
    """Reads each specimen when it is asked for, so that a thousand meshes are never in memory at once."""

    def __init__(self, folder: Path, landmarks_only: bool = False, ignored: Collection[Path] = ()) -> None:
        self._files: list[tuple[str, Path | None, Path | None]]
        self._with_meshes = not landmarks_only
        self.problems: list[str] = []
        ignored = {path.resolve() for path in ignored}
        listed = _landmark_files(folder, self.problems)
        kinds = [
            {name: path for name, path in files.items() if path.resolve() not in ignored} for files in listed
        ]
        self.warnings: list[str] = []
        if meshes := files_by_subject(folder, MESH_SUFFIXES, problems=self.problems):
            self._files = [(name, *paths) for name, paths in _paired(meshes, listed).items()]
            strays = [path.name for files in kinds[:2] for name, path in files.items() if name not in meshes]
            self.warnings += [
                f"These landmark files have no mesh, and were not used: {', '.join(strays)}."
            ] * bool(strays)
            bare = [name for name, _, marks in self._files if marks is None]
            if 0 < len(bare) < len(self._files) - 1:
                self.warnings.append(
                    f"These have no landmark file, so their poses were found by search: {', '.join(bare)}."
                )
        else:
            self._files = [
                (name, None, path) for name, path in sorted((kinds[1] | kinds[0] or kinds[2]).items())
            ]
        if not self._files:
            raise InputError(f"{folder} holds no meshes ({', '.join(MESH_SUFFIXES)}) and no landmark files.")

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self._files]

    @property
    def paths(self) -> list[Path]:
        return [path for _, *paths in self._files for path in paths if isinstance(path, Path)]

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Specimen:
        return self.only(index)()

    def only(self, index: int) -> Callable[[], Specimen]:
        """What another process needs to read that specimen."""
        return partial(read_specimen, *self._files[index], with_mesh=self._with_meshes)

    def __iter__(self) -> Iterator[Specimen]:
        return (self[index] for index in range(len(self)))


def read_tps_specimens(path: Path) -> list[Specimen]:
    return [Specimen(name, None, landmarks) for name, landmarks in read_tps_cohort(path)]
