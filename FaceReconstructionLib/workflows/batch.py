"""`facerecon batch`: many fits or reconstructions, with one table and one page to review them by."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import FaceReconstructionError, InputError, checked_path, collecting
from ..exporting.kinds import KINDS, files_of, kind_names, ready_kinds
from ..geometry.units import millimetres_in
from ..imaging.modality import checked_modality
from ..io.case_folders import Case, is_bids
from ..io.digests import digest
from ..io.meshes.reading import MESH_SUFFIXES
from ..io.models.files import STARTER_MODEL
from ..io.output import (
    CASES_FOLDER,
    RESULT_FILE,
    THUMBNAIL_FILE,
    Manifest,
    announcements,
    check_destination,
    claimed,
    claims_folder,
    is_note_of_set_aside,
    listed,
    result_folder,
    retire_result,
)
from ..io.tables.cases import read_cases
from ..io.volumes.files import VOLUME_SUFFIXES
from ..memory import enough_memory
from ..models.head.attributes import USUAL, Attributes
from ..models.head.model import HeadModel
from ..models.subject_table import attribute_of
from ..parameters import public
from ..progress import Progress, silent
from ..reports.pictures.contact_sheet import fit_strip
from ..verdict import Quality, Verdict
from ..workers import Workers
from .export import export as export_fit
from .export import outdated
from .fit import fit
from .reconstruct import reconstruct
from .results.batch import TABLE_FILE, Batch, CaseResult, case_folder, save_batch
from .results.summary import PathLike, Provenance, load_model

TASKS = ("fit", "reconstruct")


@dataclass(frozen=True)
class _Work:
    case: Case
    task: str
    folder: Path
    model: str | None  # None is each worker's own starter model
    model_digest: str
    series: str | None = None
    modality: str | None = None
    units: str | None = None
    export: tuple[str, ...] = ()
    portrait: bool = True

    def failure(self, why: str) -> CaseResult:
        return CaseResult(self.case.name, str(self.case.path), self.task, Quality.FAILED, (why,))


@public
@claims_folder
def batch(
    cases: PathLike,
    out: PathLike,
    *,
    task: str = "fit",
    attributes: PathLike | None = None,
    series: str | int | None = None,
    modality: str | None = None,
    units: str | None = None,
    export: str | Sequence[str] = (),
    portrait: bool = True,
    model: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Batch:
    """Fit or reconstruct many cases. One that `out` already holds, from the same input, is not redone.

    Args:
        cases: A folder with a file or a folder for each subject, a BIDS tree, or a table of ids and paths.
        out: The folder for cases.csv, the report, and each case's results.
        task: `fit` or `reconstruct`.
        attributes: A table of what is known of each subject, for `reconstruct`.
        series: Which series of each DICOM folder to take, or which frame of each 4D file, counted from 1.
        modality: "ct" or "mr", for every case. By default each one's header says, or else its image.
        units: Those of the meshes, if not millimetres: `cm`, `m`, `in` or `um`. Results are in millimetres.
        export: Kinds of file for other programs to add to each fit, as `export` takes them. For a BIDS tree,
            `bids` also writes the labels as a derivative. A case that cannot give a kind gets a warning.
        portrait: Whether `reconstruct` writes each case's portrait.
        model: A head model's file, in place of the starter model.
        workers: How many processes to use; by default one for each core, up to 8.
        scheduler: The address of a Dask cluster to use in their place.
        progress: Called with the fraction done and the current step.

    Returns:
        The cases, the worst first, and a verdict on them all. A case that fails does not stop the rest.

    Raises:
        InputError: There are no cases, a table cannot be read, or `out` cannot be written to.
        FaceReconstructionError: Another run is using `out`, or the cluster has no workers or is lost.

    Example:
        ```python
        print(fr.batch("scans", "results").cases[0].warnings)
        ```
    """
    modality = checked_modality(modality)
    if task not in TASKS:
        raise InputError(f"The task must be fit or reconstruct, but is {task!r}.")
    millimetres_in(units)
    cases, out = checked_path(cases, "cases"), Path(out).resolve()
    model_path = str(checked_path(model, "model").resolve()) if model else None
    wanted = kind_names(export)
    kinds = ready_kinds(["nifti" if name == "bids" else name for name in wanted])
    if kinds and task != "fit":
        raise InputError("Only a fit can be exported.")
    if "bids" in wanted and not (cases.is_dir() and is_bids(cases)):
        raise InputError(f"{cases} is not a BIDS tree, so it can have no BIDS derivative.")
    check_destination(out, [TABLE_FILE, f"{CASES_FOLDER}/{RESULT_FILE}"], [cases, attributes])
    suffixes = VOLUME_SUFFIXES if task == "fit" else VOLUME_SUFFIXES + MESH_SUFFIXES
    head_model = load_model(model)
    found, warnings = read_cases(
        cases,
        suffixes,
        checked_path(attributes, "attributes") if attributes else None,
        out / CASES_FOLDER,
        wanted=[*USUAL, *(regressor.name for regressor in head_model.regressors)]
        if task == "reconstruct"
        else [],
        for_bone=task == "reconstruct",
    )
    for case in found:
        if case.path.parent.parent == out / CASES_FOLDER:  # such as the skulls that fit left there
            check_destination(case.path.parent, [], [case.path])
    work = [
        _Work(
            replace(case, attributes=_as_learnt(head_model, case.attributes)),
            task,
            case_folder(out, case.name),
            model_path,
            head_model.digest,
            None if series is None else str(series),
            modality,
            units,
            tuple(kind.name for kind in kinds),
            portrait,
        )
        for case in found
    ]

    def if_killed(job: Any) -> CaseResult:
        return job.args[0].failure("Its process died twice, perhaps for lack of memory.")

    outcomes: list[CaseResult] = []
    progress(0.0, f"Case 1 of {len(work)}")
    with Workers(workers, scheduler) as pool:
        for outcome in pool.each((partial(_outcome, one) for one in work), if_killed):
            outcomes.append(outcome if outcome.has_results else _without_old_result(outcome, out))
            progress(0.99 * len(outcomes) / len(work), f"Case {len(outcomes)} of {len(work)}")
    outcomes.sort(key=lambda one: (-list(Quality).index(Quality(one.quality)), one.support))
    notes = warnings + _set_aside_notes(outcomes)
    result = Batch(tuple(outcomes), _verdict(outcomes).noting(notes))
    provenance = Provenance({"model": head_model, "attributes": attributes}, {"task": task})
    save_batch(result, out, provenance, cases if "bids" in wanted else None)
    progress(1.0, "Done")
    return result


def _as_learnt(model: HeadModel, attributes: Attributes) -> Attributes:
    """The table's heading may differ from the model's name for it, as by a unit."""
    learnt = {attribute_of(regressor.name): regressor.name for regressor in model.regressors}
    return replace(
        attributes, others={learnt[attribute_of(name)]: value for name, value in attributes.others.items()}
    )


def _outcome(work: _Work) -> CaseResult:
    if work.case.problem:
        return work.failure(work.case.problem)
    try:
        with enough_memory(), announcements():  # the case's own warnings say what was set aside
            reused = _is_done(work)
            if not reused:
                with claimed(work.folder):
                    _run(work)
            problems = _export(work)
        saved = Manifest.read(work.folder)
        if saved is None:
            return work.failure("Its results were removed as soon as they were written.")
        outcome = replace(work.failure(""), reused=reused).with_result(saved)
        return replace(outcome, warnings=(*outcome.warnings, *problems))
    except (FaceReconstructionError, OSError) as error:
        return work.failure(str(error))
    except Exception as error:  # one odd scan must not end a biobank
        return work.failure(f"An unexpected {type(error).__name__} stopped this case: {error}")


def _is_done(work: _Work) -> bool:
    """A case that the user has edited, measured again or refitted with corrections stays as it is."""
    saved = Manifest.read(work.folder)
    if saved is None or not work.case.path.exists():
        return False
    record, made_from = saved.record, saved.record.get("sha256", {})
    settings = record.get("settings", {})
    task = saved.command or ("fit" if "measurements" in record else "reconstruct")
    return (
        (record["version"], task) == (__version__, work.task)
        and record.get("stated", {}) == work.case.attributes.stated()
        and work.modality in (None, settings.get("modality"))
        and work.series in (None, str(settings.get("series")))
        and (work.task == "fit" or work.units == settings.get("units"))
        and (settings.get("portrait", True) or not work.portrait)
        and saved.present() >= set(record["files"]) - set(files_of(list(KINDS.values())))
        and (made_from.get("model"), made_from.get("input")) == (work.model_digest, digest(work.case.path))
    )


def _export(work: _Work) -> list[str]:
    """What the case lacks, or has edited since. Gives the reasons for any kinds that it cannot have."""
    saved, problems = Manifest.read(work.folder), list[str]()
    if not work.export or saved is None or saved.record["quality"] == Quality.FAILED:
        return problems
    kinds = []
    for kind in outdated(saved, ready_kinds(work.export)):
        with collecting(problems):
            kind.check_scan(work.case.path, work.series)
            kind.check_modality(saved.record["modality"])
            kinds.append(kind)
    if kinds:
        scan = work.case.path if any(kind.needs_scan for kind in kinds) else None
        model = _model(work.model, work.model_digest)
        with collecting(problems):
            export_fit(work.folder, [kind.name for kind in kinds], scan=scan, model=model)
    return problems


def _without_old_result(failure: CaseResult, out: Path) -> CaseResult:
    try:
        note = retire_result(case_folder(out, failure.name))
    except (FaceReconstructionError, OSError) as error:
        note = f"The results in its folder are out of date, but could not be set aside. {error}"
    return failure if note is None else replace(failure, warnings=(*failure.warnings, note))


def _set_aside_notes(outcomes: list[CaseResult]) -> list[str]:
    names = [one.name for one in outcomes if not one.reused and any(map(is_note_of_set_aside, one.warnings))]
    return [f"Earlier files were set aside in the folders of these cases: {listed(names)}."] if names else []


@lru_cache(maxsize=1)
def _model(path: str | None, wanted: str) -> HeadModel:
    model = load_model(path)
    if model.digest != wanted:
        raise FaceReconstructionError(f"This worker's {path or STARTER_MODEL.name} is not the batch's model.")
    return model


def _run(work: _Work) -> None:
    model, case, stated = _model(work.model, work.model_digest), work.case, work.case.attributes
    anatomy = model.prior.anatomy
    if work.task == "fit":
        done: Any = fit(case.path, series=work.series, modality=work.modality, model=model)
        save = done.save
        strip = fit_strip(done.volume, anatomy, done.vertices, done.pose, hidden=done.findings.removed)
    else:
        done = reconstruct(
            case.path,
            model=model,
            series=work.series,
            modality=work.modality,
            units=work.units,
            attributes=stated.others,
            **{name: getattr(stated, name) for name in USUAL},
        )
        save = partial(done.save, portrait=work.portrait)
        strip = fit_strip(None, anatomy, done.vertices, done.predictor.pose)
    with result_folder(work.folder, work.task) as draft:
        save(draft)
        strip.save(draft / THUMBNAIL_FILE, quality=85)


def _verdict(outcomes: list[CaseResult]) -> Verdict:
    counts, first = Counter(one.quality for one in outcomes), outcomes[0]
    all_failed = counts[Quality.FAILED] == len(outcomes)
    return Verdict.of(
        [
            (
                all_failed,
                Quality.FAILED,
                f"Every case failed, as {first.name} did: {' '.join(first.warnings[:1])}",
            ),
            (
                counts[Quality.FAILED] > 0,
                Quality.CHECK,
                f"{counts[Quality.FAILED]} of {len(outcomes)} cases failed.",
            ),
            (
                counts[Quality.CHECK] > 0,
                Quality.CHECK,
                f"{counts[Quality.CHECK]} of {len(outcomes)} cases should be checked.",
            ),
        ]
    )
