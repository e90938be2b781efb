"""What `batch` gives, and the table and page that it leaves."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from PIL import Image

from ...errors import InputError
from ...exporting.bids import write_derivative
from ...io.case_folders import scans_in_bids
from ...io.digests import digest
from ...io.output import CASES_FOLDER, REPORT_FILE, THUMBNAIL_FILE, Manifest, amending, claimed, result_folder
from ...io.tables.spreadsheets import write_table
from ...parameters import public
from ...reports.page import Page
from ...verdict import Quality, Verdict
from .summary import MEASUREMENTS_FILE, SEGMENTATION_FILE, Provenance, write_summary

TABLE_FILE = "cases.csv"
_MOST_SHOWN = 500
_PATIENCE_SECONDS = 10.0  # for another case's `measure` to finish with the table
_ROUNDING = 0.051  # measurements.csv has one decimal


@dataclass(frozen=True, repr=False)
class CaseResult:
    """One case of a batch.

    Attributes:
        name: Its id.
        input: The path of its scan or mesh.
        task: `fit` or `reconstruct`.
        quality: `good`, `check` or `failed`.
        warnings: Why, in sentences.
        has_results: Whether its folder holds any.
        reused: Whether they are an earlier run's.
        support: The share of the fit that the input bears out, from 0 to 1. It orders cases of one quality.
        values: Its cells in cases.csv, by heading. Measurements are in mm and ml.
        series: The DICOM series or the frame of its input that was used, if one was chosen.

    Example:
        ```python
        failed = [case.name for case in fr.batch("scans", "results").cases if case.quality == "failed"]
        ```
    """

    name: str
    input: str
    task: str
    quality: str
    warnings: tuple[str, ...]
    has_results: bool = False
    reused: bool = False
    support: float = 0.0
    values: dict[str, Any] = field(default_factory=dict)
    series: str | None = None

    def __repr__(self) -> str:
        return f"<CaseResult {self.name}: {self.quality}>"

    def folder(self, out: str | Path) -> Path:
        """Where its results are, in the batch's folder `out`."""
        return case_folder(Path(out), self.name)

    def with_result(self, saved: Manifest) -> "CaseResult":
        """As the case's folder now has it."""
        record, seen = saved.record, saved.record["evidence"]
        columns = ("weighting", "defaced", "defect_cm2", "inferred_share")
        warnings = list(record["warnings"])
        if _awaits_measuring(saved):
            warnings.append(
                "Its segmentation has been edited since it was measured. Run measure on its folder."
            )
        return replace(
            self,
            quality=record["quality"],
            warnings=tuple(warnings),
            has_results=True,
            series=record.get("settings", {}).get("series"),
            support=min(seen["skin_support"], seen["vault_support"])
            if self.task == "fit"
            else seen["explained"],
            values={key: record[key] for key in columns if key in record} | _measurements(saved),
        )


@dataclass(frozen=True, repr=False)
class Batch:
    """What `batch` gives.

    Attributes:
        cases: The worst first.
        verdict: On them all.

    Example:
        ```python
        worst = fr.batch("scans", "results").cases[0]
        ```
    """

    cases: tuple[CaseResult, ...]
    verdict: Verdict

    def __repr__(self) -> str:
        return f"<Batch: {self.verdict.quality}, {len(self.cases):,} cases>"


def case_folder(out: Path, name: str) -> Path:
    """An id from a table may hold a slash, or be two dots."""
    safe = "".join(quote(letter, safe="") if letter in '%/\\:*?"<>|' else letter for letter in name)
    return out / CASES_FOLDER / (safe if safe.strip(".") else safe.replace(".", "%2E"))


@public
def read_cases(out: str | Path) -> list[CaseResult]:
    """The cases of a batch that has been run, here or elsewhere.

    Args:
        out: The batch's folder.

    Returns:
        The cases, the worst first.

    Raises:
        InputError: The folder holds no finished batch.

    Example:
        ```python
        worst = next(case for case in fr.read_cases("results") if case.has_results)
        fr.FitOutputs.read(worst.folder("results"))
        ```
    """
    saved = Manifest.read(Path(out))
    try:
        return [CaseResult(**case) for case in (saved.record if saved else {})["cases"]]
    except (LookupError, TypeError) as error:
        raise InputError(f"{out} does not hold a finished batch. Run it again to resume.") from error


def save_batch(result: Batch, out: Path, provenance: Provenance, bids_tree: Path | None = None) -> None:
    """With `bids_tree`, the cases' exported labels are also written as a derivative of it."""
    with result_folder(out, "batch", [case_folder(out, one.name) for one in result.cases]) as draft:
        _write(draft, out, result, provenance.record())
        if bids_tree is not None:
            scans = scans_in_bids(bids_tree)
            fits = ((scans.get(one.name), Manifest.read(one.folder(out))) for one in result.cases)
            write_derivative(draft, bids_tree, [(scan, saved) for scan, saved in fits if scan and saved])


@contextmanager
def keeping_batch_current(folder: Path) -> Iterator[None]:
    """For a block that changes a result. If that is a case of a batch, the batch's table follows it."""
    out = folder.resolve().parent.parent
    if folder.resolve().parent.name != CASES_FOLDER or _finished_batch(out) is None:
        yield
        return
    with claimed(out, _PATIENCE_SECONDS):
        yield
        saved = _finished_batch(out)
        if saved is not None:
            cases = tuple(_as_it_now_is(out, one) for one in read_cases(out))
            verdict = Verdict(Quality(saved.record["quality"]), tuple(saved.record["warnings"]))
            details = {key: saved.record[key] for key in ("settings", "sha256")}
            with amending(out) as draft:
                _write(draft, out, Batch(cases, verdict), details)


def _finished_batch(out: Path) -> Manifest | None:
    saved = Manifest.read(out)
    return saved if saved and TABLE_FILE in saved.record["files"] else None


def _as_it_now_is(out: Path, case: CaseResult) -> CaseResult:
    if not case.has_results:
        return case
    saved = Manifest.read(case_folder(out, case.name))
    if saved is not None:
        with suppress(LookupError, TypeError):  # it is another command's
            return case.with_result(saved)
    gone = "Its results are gone. Run the batch again."
    return CaseResult(case.name, case.input, case.task, Quality.FAILED, (gone,))


def _awaits_measuring(saved: Manifest) -> bool:
    path = saved.folder / SEGMENTATION_FILE
    if SEGMENTATION_FILE not in saved.hashes or not path.is_file():
        return False
    return digest(path) not in (saved.hashes[SEGMENTATION_FILE], saved.record["sha256"].get("segmentation"))


def _measurements(saved: Manifest) -> dict[str, float | None]:
    values = dict(saved.record.get("measurements", {}))
    if values and not saved.hashes:  # version 0.1.0's `measure` rewrote the table alone
        with suppress(OSError, ValueError, LookupError, TypeError, csv.Error):
            for row in csv.DictReader((saved.folder / MEASUREMENTS_FILE).read_text("utf-8").splitlines()):
                before, after = values[row["measure"]], float(row["value"]) if row["value"] else None
                if before is None or after is None or abs(before - after) > _ROUNDING:
                    values[row["measure"]] = after
    return values


def _write(draft: Path, out: Path, result: Batch, details: dict[str, Any]) -> None:
    write_table(draft / TABLE_FILE, _rows(result.cases))
    cases = [asdict(replace(one, values={})) for one in result.cases]
    write_summary(draft, result.verdict, _page(out, result), cases=cases, **details)


def _page(out: Path, result: Batch) -> Page:
    page, shown = Page(f"A batch of {len(result.cases)} cases", result.verdict), result.cases[:_MOST_SHOWN]
    page.section(
        "Worst first",
        f"These are the first {len(shown)}. {TABLE_FILE} has them all, with their measurements.",
    )
    for one in shown:
        folder = case_folder(out, one.name)
        page.section(f"{one.name}: {one.quality}", " ".join(one.warnings))
        if (
            one.has_results and (folder / THUMBNAIL_FILE).is_file()
        ):  # a case that was corrected by hand has none
            with Image.open(folder / THUMBNAIL_FILE) as thumbnail:
                page.pictures({f"{CASES_FOLDER}/{folder.name}/{REPORT_FILE}": thumbnail}, photographs=True)
    return page


def _rows(cases: Sequence[CaseResult]) -> Iterator[list[Any]]:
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
