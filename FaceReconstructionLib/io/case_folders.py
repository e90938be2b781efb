"""Each subject's scan in a folder of files, in a folder for each subject, or in a BIDS tree."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..models.head.attributes import Attributes
from .output import is_claimed, is_set_aside, listed
from .subject_folder import files_by_subject, is_companion, is_hidden, passed_over, subject_name

_BIDS_KINDS = ("T1w", "ct", "UNIT1", "T2w", "FLAIR", "PDw")  # a session's first kind is used
_BIDS_WANTED = f"no anat folder holds the magnitude of any of {', '.join(_BIDS_KINDS)}."
# What a file's name says that it is, the best first.
_SCANS = tuple(
    map(
        re.compile,
        (r"\b(t1w?|mprage)\b", r"\b(cb)?ct\b", r"\buni(t1)?\b", r"\bt2w?\b", r"\bflair\b", r"\bpdw?\b"),
    )
)
_BONES = tuple(map(re.compile, (r"\b(skull|cranium)\b", r"\b(cb)?ct\b")))
_LABELS = re.compile(r"\b(d?seg|segmentation|labels?|mask|brainmask)\b")
_BIDS_PART = re.compile(r"_part-(phase|real|imag)(?=_|$)", re.IGNORECASE)
_CONVERTED_PART = re.compile(r"[_-](ph|phase|real|imag|imaginary)$", re.IGNORECASE)  # as dcm2niix names them
_DICOM_MARK, _DICOM_MARK_AT = b"DICM", 128


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    attributes: Attributes = field(default_factory=Attributes)
    subject: str = ""  # in a BIDS tree, whose scan it is
    problem: str = ""  # why there is no scan to work on


def is_bids(root: Path) -> bool:
    return any(root.glob("sub-*/anat")) or any(root.glob("sub-*/ses-*/anat"))


def cases_in_bids(root: Path, for_bone: bool) -> tuple[list[Case], list[str]]:
    """And warnings. A subject with no usable scan is a case too, so that it is not forgotten."""
    kinds = ("ct", *_BIDS_KINDS) if for_bone else _BIDS_KINDS
    cases, bare = [], []
    for subject in sorted(path for path in root.glob("sub-*") if path.is_dir()):
        sessions = {
            path: _session_scans(path / "anat", kinds) for path in (subject, *sorted(subject.glob("ses-*/")))
        }
        found = [
            Case(name, path.resolve(), subject=subject.name)
            for scans in sessions.values()
            for name, path in scans.items()
        ]
        if found:
            bare += [
                f"{subject.name}/{path.name}"
                for path, scans in sessions.items()
                if not scans and path != subject
            ]
        problem = f"{subject.name} has no usable scan: " + _BIDS_WANTED
        cases += found or [Case(subject.name, subject.resolve(), problem=problem)]
    return cases, [f"These sessions have no usable scan: {', '.join(bare)}."] if bare else []


def scans_in_bids(root: Path) -> dict[str, Path]:
    """Where each case's scan is within the tree. Links, as DataLad's, are not followed."""
    folders = (*root.glob("sub-*/anat"), *root.glob("sub-*/ses-*/anat"))
    scans = (scan for folder in folders for scan in _session_scans(folder, _BIDS_KINDS).items())
    return {name: path.relative_to(root) for name, path in scans}


def cases_in_folder(
    folder: Path, suffixes: Sequence[str], out: Path, for_bone: bool
) -> tuple[list[Case], list[str]]:
    """And warnings."""
    found = files_by_subject(folder, suffixes, folders_too=True)
    warnings = passed_over(folder, found)
    cases, parts, chosen = [], [], []
    for name, path in found.items():
        if path.resolve() in (out.resolve(), out.resolve().parent):
            continue
        if _BIDS_PART.search(name) or (
            _CONVERTED_PART.search(name) and _CONVERTED_PART.sub("", name) in found
        ):
            parts.append(path.name)
        elif path.is_dir():
            files = _visible_files(path)
            scans = [file for file in files if file.name.lower().endswith(tuple(suffixes))]
            if not scans or any(map(_is_dicom, files)):  # its reader says what is wrong with it, if anything
                cases.append(Case(name, path.resolve()))
                continue
            cases.append(_case_among(name, path, scans, suffixes, for_bone))
            if len(scans) > 1 and not cases[-1].problem:
                chosen.append(f"{path.name}/{cases[-1].path.name}")
        else:
            cases.append(Case(name, path.resolve()))
    if parts:
        warnings.append(f"These are phase, real or imaginary parts, and were passed over: {listed(parts)}.")
    if chosen:
        warnings.append(f"Where a subject has several files, one was chosen by its name: {listed(chosen)}.")
    return cases, warnings


def _session_scans(anat: Path, kinds: Sequence[str]) -> dict[str, Path]:
    scans = files_by_subject(anat, (".nii.gz", ".nii")) if anat.is_dir() else {}
    for kind in kinds:
        found = {
            name: path
            for name, path in scans.items()
            if name.casefold().endswith(f"_{kind.casefold()}") and not _BIDS_PART.search(name)
        }
        if found:
            return found
    return {}


def _case_among(name: str, folder: Path, files: list[Path], suffixes: Sequence[str], for_bone: bool) -> Case:
    def words(file: Path) -> str:
        return re.sub(r"[\W_]+", " ", file.relative_to(folder).as_posix().casefold())

    def is_usable(file: Path) -> bool:
        stem = subject_name(file, suffixes)
        is_part = _BIDS_PART.search(stem) or _CONVERTED_PART.search(stem)
        return not is_part and (for_bone or not _LABELS.search(words(file)))

    usable = [file for file in files if is_usable(file)]
    by_kind = [
        [file for file in usable if kind.search(words(file))] for kind in (_BONES if for_bone else _SCANS)
    ]
    best = next(filter(None, by_kind), usable)
    if len(best) == 1:
        return Case(name, best[0].resolve())
    names = listed([file.relative_to(folder).as_posix() for file in best or files])
    if best:
        problem = f"{name} has several scans ({names}). Keep one in its folder, or list the cases in a table."
    else:
        problem = f"{name} has no usable scan, only labels or phase, real or imaginary parts ({names})."
    return Case(name, folder.resolve(), problem=problem)


def _visible_files(folder: Path) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        if is_hidden(path) or is_companion(path):
            continue
        if path.is_file():
            files.append(path)
        elif path.is_dir() and not (path.is_symlink() or is_set_aside(path) or is_claimed(path)):
            files += _visible_files(path)
    return files


def _is_dicom(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_DICOM_MARK_AT + len(_DICOM_MARK))[_DICOM_MARK_AT:] == _DICOM_MARK
    return False
