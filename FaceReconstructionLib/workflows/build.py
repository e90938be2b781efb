"""`facerecon build`: a shape model and its statistics, from raw scans or from landmarks alone."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path

from .. import __version__
from ..errors import InputError, check_type, collecting, wrong_type
from ..geometry.specimen import Specimen, Specimens
from ..geometry.units import millimetres_in, specimen_in_millimetres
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
from ..morphometrics.statistics.plan import Design
from ..morphometrics.study import Study, analyse, plan_for
from ..morphometrics.survey import survey
from ..parameters import public
from ..progress import Progress, portion, silent
from ..workers import Workers
from .results.statistics import STATISTICS_TABLES
from .results.study import TABLES, format_warnings, read_study, save_study, subject_files
from .results.summary import PathLike


@public
@claims_folder
def build(
    subjects: Specimens | Study | PathLike,
    out: PathLike | None = None,
    *,
    template: str | None = None,
    attributes: PathLike | None = None,
    units: str | None = None,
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
    formula: str | None = None,
    controls: str | None = None,
    asymmetry: bool = False,
    earlier: Study | None = None,
    fresh: bool = False,
    mesh_format: str = "ply",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Bring scans of any anatomy into correspondence, and build a shape model with its statistics.

    Args:
        subjects: Three or more: a folder of meshes or of landmark files, a TPS file, or a list of
            specimens, in any pose. Or a study or its file, whose model and
            statistics are then redone without matching anyone again.
        out: A folder for the model, meshes, tables and report. Nothing is written without it.
        template: The name of the subject whose mesh the model takes. By default the most typical of those
            with most landmarks.
        attributes: The path of a table with a row for each subject, joined by id.
        units: Those of the subjects, if not millimetres: `cm`, `m`, `in` or `um`. Results are in millimetres.
        method: How subjects are matched: "icp", "distance-map", or "hutton", which needs four landmarks
            on every mesh.
        grow: How many times the model is fitted to its own scans and rebuilt, to lose the template's bias.
        landmarks_only: Leave the meshes out.
        trim: Drop the vertices that any one scan misses by so many millimetres; 0 is 20 mm for a head, and
            in proportion otherwise. By default the model keeps what most scans cover.
        modes: How many to keep. By default, those that hold 98% of the variance.
        remove_size: Scale everyone to the mean centroid size.
        smooth: Add up to 60 smooth modes, as large as what the learnt ones leave of a new subject.
        symmetric: Model the mean of each shape and its mirror image.
        groups: The column whose values are compared. By default the first with three people in each of two
            values, or else in each of its words.
        covariates: The columns to adjust for. "size" is the centroid size.
        person: The column that says which scans are of one person. By default one named person, patient
            or individual.
        formula: The terms of a Procrustes ANOVA, as R writes them: "size * diet", "log(age) + factor(site)".
        controls: Who gives the normal range that `apply` uses: "diagnosis=none", or "all". By default those
            whom a word such as control or healthy names, or everyone if there are no groups but the sexes.
        asymmetry: Measure directional and fluctuating asymmetry.
        earlier: A study whose unchanged subjects are not matched again. By default the one in `out`.
        fresh: Match everyone again.
        mesh_format: Of the corresponded meshes: "ply", "obj", "vtk", "vtp" or "stl".
        workers: How many processes match subjects. By default it follows the number of cores.
        scheduler: The address of a Dask scheduler, whose cluster then does so.
        progress: Called with a fraction from 0 to 1 and a step's name. It cancels by raising `Cancelled`.

    Returns:
        The study. A scan that the template does not fit is left out, and named in its verdict.

    Raises:
        InputError: Files, points or options cannot be used. All problems are listed at once, before
            any long work.
        FaceReconstructionError: Fewer than three subjects match the template, or all have one shape.

    Example:
        ```python
        study = fr.build("scans", "study", attributes="people.csv", groups="diagnosis", covariates=["age"])
        study.model.contrast.errors
        ```
    """
    subjects = _checked_subjects(subjects)
    for name, given in (("template", template), ("groups", groups), ("person", person)):
        check_type(given, str | None, name, "a name")
    for name, given in (("formula", formula), ("controls", controls)):
        check_type(given, str | None, name, "text")
    for name, number in (("modes", modes), ("workers", workers)):
        check_type(number, Integral | None, name, "a whole number")
    check_type(grow, Integral, "grow", "a whole number")
    check_type(trim, Real | None, "trim", "a distance in millimetres")
    check_type(attributes, PathLike | None, "attributes", "the path of a table")
    check_type(earlier, Study | None, "earlier", "a Study")
    check_type(scheduler, str | None, "scheduler", "an address")
    if not isinstance(covariates, Collection) or not all(isinstance(name, str) for name in covariates):
        raise wrong_type("covariates", "a list of names", covariates)
    settings = ModelSettings(modes, remove_size, smooth, symmetric, trim)
    covariates = names_in(covariates) if isinstance(covariates, str) else covariates
    design = Design(groups, tuple(covariates), person, (formula or "").strip() or None, controls, asymmetry)
    inputs = [Path(attributes)] if attributes else []
    check_mesh_name(Path(f"corresponded.{mesh_format}"))
    table, warnings, problems = SubjectTable(), list[str](), list[str]()
    with collecting(problems):
        table, warnings = read_subject_table(inputs[0]) if inputs else (table, warnings)
    if isinstance(subjects, str | Path):
        subjects = _opened(Path(subjects), landmarks_only, units, inputs, warnings)
    elif landmarks_only and not isinstance(subjects, Study):
        subjects = [replace(one, surface=None) for one in subjects]
    if millimetres_in(units) != 1 and not isinstance(subjects, SubjectFolder):
        if isinstance(subjects, Study):
            raise InputError("A study cannot be scaled. Build it again from its subjects, with --units.")
        subjects = [specimen_in_millimetres(one, units) for one in subjects]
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
            *STATISTICS_TABLES,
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


def _checked_subjects(subjects: Specimens | Study | PathLike) -> Specimens | Study | PathLike:
    if isinstance(subjects, Study | SubjectFolder | PathLike):
        return subjects
    check_type(subjects, Iterable, "subjects", "a path, a list of Specimens or a Study")
    specimens = list(subjects)
    for index, one in enumerate(specimens):
        check_type(one, Specimen, f"subjects[{index}]", "a Specimen, which gives a mesh its name")
    return specimens


def _opened(
    source: Path, landmarks_only: bool, units: str | None, inputs: list[Path], warnings: list[str]
) -> SubjectFolder | list[Specimen] | Study:
    """Adds what it reads to `inputs`, and what it notices to `warnings`."""
    if source.suffix.lower() == Path(STUDY_FILE).suffix:
        return read_study(source)
    if source.suffix.lower() == ".tps" and not source.is_dir():
        inputs.append(source)
        return read_tps_specimens(source)
    folder = SubjectFolder(source, landmarks_only, ignored=inputs, units=units)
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
