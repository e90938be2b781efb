"""What result.json records of a result's files, by which a later run knows them for ours and unedited."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from ..digests import digest_of_file

RESULT_FILE = "result.json"
REPORT_FILE = "report.html"
CASES_FOLDER = "cases"
THUMBNAIL_FILE = "thumbnail.jpg"  # of a case of a batch
_HASHES = "file_sha256"


@dataclass(frozen=True, eq=False)
class Manifest:
    folder: Path
    record: dict[str, Any]  # all of result.json

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """None if there is no result.json, or it is not one of ours."""
        try:
            record = json.loads((folder / RESULT_FILE).read_bytes())
        except (OSError, ValueError):
            return None
        match record:
            case {"quality": str(), "warnings": list(), "version": str(), "files": list()}:
                return cls(folder, record)
        return None

    @property
    def command(self) -> str | None:
        return self.record.get("command")

    @property
    def hashes(self) -> dict[str, str]:
        """Version 0.1.0 recorded none."""
        hashes = self.record.get(_HASHES)
        return hashes if isinstance(hashes, dict) else {}

    def present(self) -> set[str]:
        """The names of those of its files that are still in the folder."""
        unlisted = [] if self.hashes else [THUMBNAIL_FILE]  # by version 0.1.0
        return {name for name in (RESULT_FILE, *self.record["files"], *unlisted) if self._holds(name)}

    def is_unedited(self, name: str) -> bool:
        """False also for a file whose hash was not recorded."""
        path = self.folder / name
        if name not in self.hashes or path.is_symlink() or not path.is_file():
            return False
        found = _digest_of_record(self.record) if name == RESULT_FILE else digest_of_file(path)
        return found == self.hashes[name]

    def _holds(self, name: object) -> bool:
        """A name that leads out of the folder, by dots or through a link, is not the result's."""
        if not isinstance(name, str) or not name:
            return False
        strictest = PureWindowsPath(name)
        if strictest.anchor or ".." in strictest.parts:
            return False
        if any((self.folder / parent).is_symlink() for parent in Path(name).parents[:-1]):
            return False
        return (self.folder / name).is_file() or (self.folder / name).is_symlink()


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def write_manifest(draft: Path, record: Mapping[str, Any], unchanged: Manifest | None = None) -> None:
    """Writes result.json with the hash of each file in the draft, and its own.

    The files of `unchanged` keep the hashes that they had when they were written, so an edit stays an edit.
    """
    hashes = {name: digest_of_file(draft / name) for name in files_in(draft) if name != RESULT_FILE}
    staying = {*unchanged.record["files"], *unchanged.present()} if unchanged else set()
    names = sorted({*hashes, *staying} - {RESULT_FILE})
    sealed = {**record, "files": names, _HASHES: (unchanged.hashes if unchanged else {}) | hashes}
    sealed[_HASHES][RESULT_FILE] = _digest_of_record(sealed)
    (draft / RESULT_FILE).write_text(json.dumps(sealed, indent=2) + "\n", encoding="utf-8")


def _digest_of_record(record: Mapping[str, Any]) -> str:
    """Of everything in it but this hash itself."""
    others = {name: value for name, value in record[_HASHES].items() if name != RESULT_FILE}
    return hashlib.sha256(json.dumps({**record, _HASHES: others}, sort_keys=True).encode()).hexdigest()
