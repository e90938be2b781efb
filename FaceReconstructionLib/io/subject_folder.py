"""Folders of NAME.ply (or another mesh), with or without landmarks beside each."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..geometry.specimen import Specimen
from ..geometry.units import landmarks_in_millimetres
from .landmarks.files import read_landmarks, read_tps_cohort
from .meshes.reading import MESH_SUFFIXES, is_tagged_ras, read_surface
from .output import is_claimed, is_set_aside

# Slicer's own files come first, since Landmarking saves those; a CSV or JSON may well be something else.
_LANDMARK_SUFFIXES = ((".mrk.json", ".fcsv"), (".tps", ".pp", ".pts"), (".csv", ".tsv", ".json"))
# Notes, tables, pictures and results, which are no subjects.
_BESIDE_SUBJECTS = (
    *(
        "",
        ".txt",
        ".md",
        ".pdf",
        ".docx",
        ".log",
        ".ini",
        ".db",
        ".csv",
        ".tsv",
        ".xlsx",
        ".xls",
        ".json",
        ".html",
    ),
    *(
        ".png",
        ".jpg",
        ".jpeg",
        ".bmp",
        ".tif",
        ".tiff",
        ".mtl",
        ".mrml",
        ".frmodel",
        ".frstudy",
        ".py",
        ".sh",
        ".r",
    ),
)


def is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "__MACOSX", "~$"))


def is_companion(path: Path) -> bool:
    """The voxels of an Analyze pair, for which its header stands."""
    stem, dot, ending = path.name.removesuffix(".gz").rpartition(".")
    headers = (".hdr", ".HDR", ".hdr.gz")
    return (
        bool(dot) and ending.lower() == "img" and any(path.with_name(stem + one).exists() for one in headers)
    )


def subject_name(path: Path, suffixes: Sequence[str]) -> str:
    suffix = next((one for one in suffixes if path.name.lower().endswith(one)), "")
    return unicodedata.normalize("NFC", path.name[: len(path.name) - len(suffix)])  # macOS splits accents off


def passed_over(folder: Path, subjects: Collection[str]) -> list[str]:
    """A warning of the files that may be subjects in a format that is not read here."""
    names = [
        path.name
        for path in sorted(folder.iterdir())
        if path.is_file()
        and not is_hidden(path)
        and path.suffix.lower() not in _BESIDE_SUBJECTS
        and not _belongs_to_one_of(subject_name(path, ()), subjects)
    ]
    return (
        [f"These files are of no kind that is read here, and were not used: {', '.join(names)}."]
        if names
        else []
    )


def _belongs_to_one_of(name: str, subjects: Collection[str]) -> bool:
    return any(name[: dot.start()] in subjects for dot in re.finditer(r"\.", name))


def files_by_subject(
    folder: Path, suffixes: Sequence[str], folders_too: bool = False, problems: list[str] | None = None
) -> dict[str, Path]:
    """In the order of their names, without hidden files. Twins are added to `problems`, or else refused."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found: dict[str, Path] = {}
    twins = []
    for path in sorted(folder.iterdir()):
        if is_hidden(path) or not (
            folders_too if path.is_dir() else path.name.lower().endswith(tuple(suffixes))
        ):
            continue
        if (is_set_aside(path) or is_claimed(path)) if path.is_dir() else is_companion(path):
            continue
        name = subject_name(path, suffixes)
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
    best, other, tables = (files_by_subject(folder, one, problems=problems) for one in _LANDMARK_SUFFIXES)
    return [
        best,
        other,
        {name: path for name, path in tables.items() if not path.name.lower().endswith(".mrk.json")},
    ]


def read_specimen(
    name: str, mesh: Path | None, landmarks: Path | None, with_mesh: bool = True, units: str | None = None
) -> Specimen:
    surface = read_surface(mesh, units) if mesh and with_mesh else None
    if landmarks is None:
        return Specimen(name, surface)
    points = read_landmarks(landmarks, is_tagged_ras(mesh) if mesh else False)
    return Specimen(name, surface, landmarks_in_millimetres(points, units, surface))


class SubjectFolder:
    """Reads each specimen when it is asked for, so that a thousand meshes are never in memory at once."""

    def __init__(
        self,
        folder: Path,
        landmarks_only: bool = False,
        ignored: Collection[Path] = (),
        units: str | None = None,
    ) -> None:
        self._units = units
        self._with_meshes = not landmarks_only
        self.problems: list[str] = []
        self.warnings: list[str] = []
        ignored = {path.resolve() for path in ignored}
        kinds = [
            {name: path for name, path in files.items() if path.resolve() not in ignored}
            for files in _landmark_files(folder, self.problems)
        ]
        meshes = files_by_subject(folder, MESH_SUFFIXES, problems=self.problems)
        self._files: list[tuple[str, Path | None, Path | None]] = [
            (name, *paths) for name, paths in _paired(meshes, kinds).items()
        ]
        alone = self._without_mesh(meshes, kinds)
        if meshes and not landmarks_only:
            self._warn(
                "These landmark files have no mesh, and were not used", [one.name for one in alone.values()]
            )
            bare = [name for name, _, marks in self._files if marks is None]
            if len(bare) < len(self._files) - 1:  # one file is a template's
                self._warn("These have no landmark file, so their poses were found by search", bare)
        else:
            self._files += [(name, None, path) for name, path in alone.items()]
            self._files.sort(key=lambda files: files[0])
        if not self._files:
            raise InputError(f"{folder} holds no meshes ({', '.join(MESH_SUFFIXES)}) and no landmark files.")
        self.warnings += passed_over(folder, {*self.names, *alone})

    def _without_mesh(self, meshes: Collection[str], kinds: list[dict[str, Path]]) -> dict[str, Path]:
        """Among files of other kinds, a table is a subject if it reads as landmarks."""
        best, other, tables = (
            {name: path for name, path in one.items() if name not in meshes} for one in kinds
        )
        found = other | best
        if not (found or meshes):
            return tables
        for name in sorted(tables.keys() - found.keys()):
            try:
                read_landmarks(tables[name])
                found[name] = tables[name]
            except InputError as error:
                self.warnings.append(
                    f"This was not taken for a subject: {error}".replace(str(tables[name]), tables[name].name)
                )
        return found

    def _warn(self, text: str, names: Sequence[str]) -> None:
        if names:
            self.warnings.append(f"{text}: {', '.join(names)}.")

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
        return partial(read_specimen, *self._files[index], with_mesh=self._with_meshes, units=self._units)

    def __iter__(self) -> Iterator[Specimen]:
        return (self[index] for index in range(len(self)))


def read_tps_specimens(path: Path) -> list[Specimen]:
    return [Specimen(name, None, landmarks) for name, landmarks in read_tps_cohort(path)]
