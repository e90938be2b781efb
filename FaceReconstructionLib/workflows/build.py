"""`facerecon build`: a shape model and its statistics, from raw scans or from landmarks alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .. import __version__
from ..errors import InputError, collecting
from ..geometry.specimen import Specimen, Specimens
from ..io.archive import read_header
from ..io.limits import MAX_SUBJECTS
from ..io.meshes.writing import check_mesh_name
from ..io.models.files import MODEL_FILE, STUDY_FILE
from ..io.output import check_destination, claims_folder
from ..io.subject_folder import SubjectFolder, read_tps_specimens
from ..io.tables.attributes import read_subject_table
from ..lists import names_in
from ..models.subject_table import SubjectTable
from ..morphometrics.correspondence import correspond
from ..morphometrics.dense_model import ModelSettings
from ..morphometrics.statistics.effects import Design
from ..morphometrics.study import Study, analyse, plan_for
from ..morphometrics.survey import survey
from ..progress import Progress, portion, silent
from ..workers import Workers
from .results.study import TABLES, format_warnings, read_study, save_study, subject_files
from .results.summary import PathLike


@claims_folder
def build(
    subjects: Specimens | Study | PathLike,
    out: PathLike | None = None,
    *,
    template: str | None = None,
    attributes: PathLike | None = None,
    method: str = "icp",
    grow: int = 0,
    landmarks_only: bool = False,
    trim: float | None = None,
    modes: int | None = None,
    remove_size: bool = False,
    smooth: bool = False,
    symmetric: bool = False,
    groups: str | None = None,
    covariates: Sequence[str] | str = (),
    person: str | None = None,
    earlier: Study | None = None,
    fresh: bool = False,
    mesh_format: str = "ply",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """`subjects` is a folder, a TPS file, a list of specimens, or a study whose statistics are to be redone.

    Subjects that are unchanged in `earlier`, or in an earlier build in `out`, are not registered again.
    """
    settings = ModelSettings(modes, remove_size, smooth, symmetric, trim)
    design = Design(
        groups, tuple(names_in(covariates) if isinstance(covariates, str) else covariates), person
    )
    inputs = [Path(attributes)] if attributes else []
    check_mesh_name(Path(f"corresponded.{mesh_format}"))
    table, warnings, problems = SubjectTable(), list[str](), list[str]()
    with collecting(problems):
        table, warnings = read_subject_table(inputs[0]) if inputs else (table, warnings)
    if isinstance(subjects, str | Path):
        subjects = _opened(Path(subjects), landmarks_only, inputs, warnings)
    elif landmarks_only and not isinstance(subjects, Study):
        subjects = [replace(one, surface=None) for one in subjects]
    if isinstance(subjects, Study):
        names, table = list(subjects.table.ids), table if attributes else subjects.table
    else:
        names = subjects.names if isinstance(subjects, SubjectFolder) else [one.name for one in subjects]
    if len(names) > MAX_SUBJECTS:
        raise InputError(
            f"There are {len(names):,} subjects, over the limit of {MAX_SUBJECTS:,} for one model."
        )
    if not problems:
        with collecting(problems):
            warnings += _unjoined(table, names, attributes) if attributes else []
            plan_for(names, table, design)
    problems += subjects.problems if isinstance(subjects, SubjectFolder) else []
    if problems:
        with collecting(problems):
            if not isinstance(subjects, Study):
                survey(subjects, progress)
        raise InputError("\n".join(problems))
    if out is not None:
        files = [
            MODEL_FILE,
            STUDY_FILE,
            *TABLES,
            *(file for name in names for file in subject_files(name, mesh_format)),
        ]
        check_destination(Path(out), files, inputs)

    if isinstance(subjects, Study):
        cohort = subjects.cohort
    else:
        earlier = None if fresh else earlier or _built_in(out)
        with Workers(workers, scheduler) as pool:
            cohort = correspond(
                subjects,
                template,
                method,
                grow,
                earlier.cohort if earlier else None,
                portion(progress, 0, 0.8),
                pool,
            )
    study = analyse(cohort, table, settings, design, portion(progress, 0.8, 0.92))
    study = replace(study, verdict=study.verdict.noting([*warnings, *format_warnings(mesh_format, study)]))
    if out is not None:
        progress(0.92, "Writing the results")
        save_study(study, out, mesh_format)
    progress(1.0, "Done")
    return study


def _opened(
    source: Path, landmarks_only: bool, inputs: list[Path], warnings: list[str]
) -> SubjectFolder | list[Specimen] | Study:
    """Adds what it reads to `inputs`, and what it notices to `warnings`."""
    if source.suffix.lower() == Path(STUDY_FILE).suffix:
        return read_study(source)
    if source.suffix.lower() == ".tps" and not source.is_dir():
        inputs.append(source)
        return read_tps_specimens(source)
    folder = SubjectFolder(source, landmarks_only, ignored=inputs)
    inputs += folder.paths
    warnings += folder.warnings
    return folder


def _unjoined(table: SubjectTable, names: list[str], source: PathLike) -> list[str]:
    rows = table.rows_of(names)
    if (rows < 0).all():
        raise InputError(
            f"No id in {source}, such as {table.ids[0]}, is the name of a subject, such as {names[0]}."
        )
    lacking = [name for name, row in zip(names, rows, strict=True) if row < 0]
    spare = [table.ids[row] for row in sorted(set(range(len(table.ids))) - set(rows))]
    return [
        f"{text}: {', '.join(listed)}."
        for text, listed in (
            ("The table has no row for", lacking),
            ("The table has rows with no subject", spare),
        )
        if listed
    ]


def _built_in(out: PathLike | None) -> Study | None:
    """Another version may register differently, and a damaged file is only a lost short cut."""
    if out is not None:
        with suppress(InputError):
            study = read_study(Path(out, STUDY_FILE))
            return study if read_header(Path(out, STUDY_FILE)).get("made_by") == __version__ else None
    return None
