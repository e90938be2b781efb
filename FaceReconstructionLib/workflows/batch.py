"""`facerecon batch`: many fits or reconstructions, with one table and one page to review them by."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image

from .. import __version__
from ..errors import FaceReconstructionError, InputError
from ..io.digests import digest
from ..io.meshes.reading import MESH_SUFFIXES
from ..io.models.files import STARTER_MODEL
from ..io.output import REPORT_FILE, RESULT_FILE, check_destination, result_folder
from ..io.tables.cases import Case, read_cases
from ..io.tables.spreadsheets import write_table
from ..io.volumes.files import VOLUME_SUFFIXES
from ..models.head.attributes import USUAL, Attributes
from ..models.head.model import HeadModel
from ..progress import Progress, silent
from ..reports.page import Page
from ..reports.pictures.contact_sheet import fit_strip
from ..verdict import Quality, Verdict
from ..workers import Workers
from .fit import fit
from .reconstruct import reconstruct
from .results.summary import PathLike, Provenance, load_model, write_summary

TASKS = ("fit", "reconstruct")
_TABLE, _THUMBNAIL = "cases.csv", "thumbnail.jpg"
_MOST_SHOWN = 500


@dataclass(frozen=True)
class CaseResult:
    name: str
    input: str
    task: str
    quality: str
    warnings: tuple[str, ...]
    has_results: bool = False
    reused: bool = False
    support: float = 0.0  # the share of the fit that the input bears out, which orders cases of one quality
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    cases: tuple[CaseResult, ...]  # worst first
    verdict: Verdict


@dataclass(frozen=True)
class _Work:
    case: Case
    task: str
    folder: Path
    model: str | None  # None is each worker's own starter model
    model_digest: str

    def failure(self, why: str) -> CaseResult:
        return CaseResult(self.case.name, str(self.case.path), self.task, Quality.FAILED, (why,))


def batch(
    cases: PathLike,
    out: PathLike,
    *,
    task: str = "fit",
    attributes: PathLike | None = None,
    model: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Batch:
    """`cases` is a folder, a BIDS tree or a table. One that `out` already holds, unchanged, is not redone."""
    if task not in TASKS:
        raise InputError(f"The task must be fit or reconstruct, but is {task!r}.")
    out, model_path = Path(out).resolve(), str(Path(model).resolve()) if model else None
    check_destination(out, [_TABLE], [cases, attributes])
    suffixes = VOLUME_SUFFIXES + MESH_SUFFIXES * (task == "reconstruct")
    listed, warnings = read_cases(
        Path(cases), suffixes, Path(attributes) if attributes else None, out / "cases"
    )
    head_model = load_model(model)
    work = [
        _Work(
            replace(case, attributes=_known(head_model, case.attributes, task)),
            task,
            case_folder(out, case.name),
            model_path,
            head_model.digest,
        )
        for case in listed
    ]

    def if_killed(job: Any) -> CaseResult:
        return job.args[0].failure("Its process died twice, perhaps for lack of memory.")

    outcomes: list[CaseResult] = []
    progress(0.0, f"Case 1 of {len(work)}")
    with Workers(workers, scheduler) as pool:
        for outcome in pool.each((partial(_outcome, one) for one in work), if_killed):
            outcomes.append(outcome)
            progress(0.99 * len(outcomes) / len(work), f"Case {len(outcomes)} of {len(work)}")
    outcomes.sort(key=lambda one: (-list(Quality).index(Quality(one.quality)), one.support))
    result = Batch(tuple(outcomes), _verdict(outcomes).noting(warnings * (task == "reconstruct")))
    _save(result, out, Provenance({"model": head_model, "attributes": attributes}, {"task": task}))
    progress(1.0, "Done")
    return result


def case_folder(out: Path, name: str) -> Path:
    """An id from a table may hold a slash, or be two dots."""
    safe = "".join(quote(letter, safe="") if letter in '%/\\:*?"<>|' else letter for letter in name)
    return out / "cases" / (safe if safe.strip(".") else safe.replace(".", "%2E"))


def read_outcomes(out: Path) -> list[CaseResult]:
    try:
        return [CaseResult(**case) for case in json.loads((out / RESULT_FILE).read_bytes())["cases"]]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{out} does not hold a finished batch. Run it again to resume.") from error


def _known(model: HeadModel, attributes: Attributes, task: str) -> Attributes:
    """A table of cases has other columns too."""
    names = {*USUAL, *(regressor.name.casefold() for regressor in model.regressors)}
    stated = attributes.stated() if task == "reconstruct" else {}
    return Attributes.of({name: value for name, value in stated.items() if name.casefold() in names})


def _outcome(work: _Work) -> CaseResult:
    try:
        earlier = _finished(work)
        if earlier is None:
            _run(work)
        result = earlier or json.loads((work.folder / RESULT_FILE).read_bytes())
    except (FaceReconstructionError, OSError) as error:
        return work.failure(str(error))
    except Exception as error:  # one odd scan must not end a biobank
        return work.failure(f"An unexpected {type(error).__name__} stopped this case: {error}")
    seen = result["evidence"]
    support = min(seen["skin_support"], seen["vault_support"]) if work.task == "fit" else seen["explained"]
    values = {
        key: result[key] for key in ("weighting", "defaced", "defect_cm2", "inferred_share") if key in result
    }
    values |= result.get("measurements", {})
    return replace(
        work.failure(""),
        quality=result["quality"],
        warnings=tuple(result["warnings"]),
        has_results=True,
        reused=earlier is not None,
        support=support,
        values=values,
    )


def _finished(work: _Work) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        result = json.loads((work.folder / RESULT_FILE).read_bytes())
        wanted = (
            __version__,
            work.task == "fit",
            work.case.attributes.stated(),
            {"input": digest(work.case.path), "model": work.model_digest},
        )
        is_whole = all((work.folder / name).is_file() for name in (*result["files"], _THUMBNAIL))
        if (
            is_whole
            and (result["version"], "measurements" in result, result.get("stated", {}), result["sha256"])
            == wanted
        ):
            return result
    return None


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
        done: Any = fit(case.path, model=model)
        strip = fit_strip(done.volume, anatomy, done.vertices, done.pose, hidden=done.findings.removed)
    else:
        done = reconstruct(
            case.path,
            model=model,
            attributes=stated.others,
            **{name: getattr(stated, name) for name in USUAL},
        )
        strip = fit_strip(None, anatomy, done.vertices, done.predictor.pose)
    with result_folder(work.folder) as draft:
        done.save(draft)
        strip.save(draft / _THUMBNAIL, quality=85)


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


def _save(result: Batch, out: Path, provenance: Provenance) -> None:
    page, shown = Page(f"A batch of {len(result.cases)} cases", result.verdict), result.cases[:_MOST_SHOWN]
    page.section(
        "Worst first", f"These are the first {len(shown)}. {_TABLE} has them all, with their measurements."
    )
    for one in shown:
        folder = case_folder(out, one.name)
        page.section(f"{one.name}: {one.quality}", " ".join(one.warnings))
        if one.has_results:
            with Image.open(folder / _THUMBNAIL) as thumbnail:
                page.pictures({f"cases/{folder.name}/{REPORT_FILE}": thumbnail}, photographs=True)
    with result_folder(out) as folder:
        write_table(folder / _TABLE, _rows(result.cases))
        cases = [asdict(replace(one, values={})) for one in result.cases]
        write_summary(folder, result.verdict, page, cases=cases, **provenance.record())


def _rows(cases: tuple[CaseResult, ...]) -> Iterator[list[Any]]:
    columns = list(dict.fromkeys(name for one in cases for name in one.values))
    yield ["id", "quality", *columns, "warnings"]
    for one in sorted(cases, key=lambda one: one.name):
        values = (one.values.get(name) for name in columns)
        yield [
            one.name,
            one.quality,
            *(round(v, 2) if isinstance(v, float) else v for v in values),
            " ".join(one.warnings),
        ]
