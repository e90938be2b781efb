"""Which files must leave a folder before a result moves in, and which of those must be kept."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .manifest import CASES_FOLDER, RESULT_FILE, THUMBNAIL_FILE, Manifest
from .set_aside import listed, note_of

# Train's finished steps are written as it goes, so that it can resume. No result.json lists them.
_TRAINING_STEPS = "cache/*-" + "[0-9a-f]" * 12 + ".zip"


@dataclass
class Clearance:
    """Names are relative to the folder."""

    removed: set[str] = field(default_factory=set)  # ours, unedited, and superseded
    kept: set[str] = field(default_factory=set)  # to be set aside
    reasons: list[str] = field(default_factory=list)

    def keep(self, names: Iterable[str], reason: str) -> None:
        self.kept.update(names)
        self.reasons.append(reason)

    def note(self, place: Path) -> str:
        return note_of(place, "; ".join(self.reasons))


def clearance_for(folder: Path, command: str, names: Collection[str], cases: Collection[Path]) -> Clearance:
    """For a new result of these names. `cases` are the folders of a batch that are still its own."""
    clearance = Clearance()
    earlier = Manifest.read(folder)
    if earlier is not None:
        reason = _why_kept(earlier, command)
        if reason is None:
            clearance.removed = earlier.present()
        else:  # all of it: an edited segmentation cannot be measured without the meshes
            clearance.keep(earlier.present(), f"the earlier result, {reason}")
    for name in sorted({*names, *clearance.kept} - clearance.removed):
        if name != RESULT_FILE and Path(name).name == RESULT_FILE:  # a result within a result, as in demo
            others = _files_of_inner(folder, folder / name) - clearance.kept - clearance.removed
            if others:
                clearance.keep(others, f"the result in {Path(name).parent.as_posix()}")
    _keep_work_of_other_runs(clearance, folder, command, cases)
    foreign = in_the_way(folder, names) - clearance.kept - clearance.removed
    if foreign:
        clearance.keep(foreign, f"{listed(foreign)}, which no earlier result lists as its own")
    return clearance


def in_the_way(folder: Path, names: Iterable[str]) -> set[str]:
    """What has one of these names, and each file or link where one of them needs a folder.

    Letter case is ignored, as Windows and macOS do.
    """
    wanted: dict[str, list[str]] = defaultdict(list)
    for name in names:
        first, _, rest = name.partition("/")
        wanted[first.casefold()].append(rest)
    found = set()
    for path in folder.iterdir():
        inside = wanted.get(path.name.casefold())
        if inside is None:
            continue
        if all(inside) and path.is_dir() and not path.is_symlink():
            found |= {f"{path.name}/{name}" for name in in_the_way(path, inside)}
        else:
            found.add(path.name)
    return found


def _why_kept(earlier: Manifest, command: str) -> str | None:
    present = earlier.present()
    if not earlier.hashes.keys() >= present:
        return "which does not record whether it has been edited"
    edited = [name for name in present if not earlier.is_unedited(name)]
    if edited:
        return f"with your changes to {listed(edited)}"
    if earlier.record.get("edited_by_user"):  # in Slicer, before it was saved
        return "with your changes"
    if earlier.command is None:  # `measure` has since recorded its hashes
        return "which version 0.1.0 wrote"
    if earlier.command != command:
        return f"which {earlier.command} wrote"
    return None


def _keep_work_of_other_runs(
    clearance: Clearance, folder: Path, command: str, cases: Collection[Path]
) -> None:
    by_name, dropped = {case.name.casefold(): case for case in cases}, {}
    for case in folder.glob(f"{CASES_FOLDER}/*/"):
        namesake = by_name.get(case.name.casefold())
        if namesake is not None and namesake.exists() and namesake.samefile(case):
            continue
        is_of_a_batch = command == "batch" or (case / THUMBNAIL_FILE).exists()
        if is_of_a_batch and (files := _files_of_inner(folder, case / RESULT_FILE)):
            dropped[case.name] = files
    if dropped:
        clearance.keep(set().union(*dropped.values()), f"cases that are not in this run ({listed(dropped)})")
    if command != "train" and not (folder / "cache").is_symlink():
        steps = [path.relative_to(folder).as_posix() for path in folder.glob(_TRAINING_STEPS)]
        if steps:
            clearance.keep(steps, "the cache of a training run")


def _files_of_inner(folder: Path, result_file: Path) -> set[str]:
    inner = result_file.parent.relative_to(folder)
    manifest = Manifest.read(folder / inner)
    if manifest is None or any((folder / part).is_symlink() for part in (inner, *inner.parents[:-1])):
        return set()
    return {f"{inner.as_posix()}/{name}" for name in manifest.present()}
