"""What `build` leaves in its folder."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ... import __version__
from ...errors import check_type, checked_path
from ...geometry.landmarks import Landmarks
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...io.archive import write_archive
from ...io.digests import digest
from ...io.frames import LPS_FLIP
from ...io.landmarks.files import write_landmarks, write_tps
from ...io.meshes.writing import LOSES_ORDER, check_mesh_name, write_ply, write_surface
from ...io.models.files import (
    FORMAT_VERSION,
    MODEL_FILE,
    STUDY_FILE,
    STUDY_FORMAT,
    read_versioned,
    write_surface_model,
)
from ...io.output import result_folder
from ...io.tables.spreadsheets import write_table
from ...models.groups import NEEDS_REBUILDING
from ...models.surface_model import SurfaceModel, centroid_size
from ...morphometrics.study import Study
from ...reports.study_page import study_page
from ...verdict import Quality, Verdict
from .statistics import statistics_details, write_statistics
from .summary import PathLike, write_summary

TABLES = ("scores.csv", "subjects.csv", "procrustes.csv", "landmarks.tps")
_SUBJECT_FOLDERS = ("corresponded", "aligned", "landmarks")
_MODES_EXPORTED, _SAMPLES = 5, 5


def read_study(source: PathLike | bytes) -> Study:
    """Open a study that `build`, `save_study` or `write_study` wrote.

    Args:
        source: A .frstudy file, the folder that holds study.frstudy, or such a file's bytes.

    Returns:
        The study. One that version 0.1.0 built with covariates has no errors or group scores, and its
        verdict says that it needs rebuilding.

    Raises:
        InputError: The file is missing, damaged, not a study, or from a newer version.

    Example:
        ```python
        fr.build(fr.read_study("study"), groups="sex")
        ```
    """
    if not isinstance(source, bytes):
        path = checked_path(source, "source")
        source = path / STUDY_FILE if path.is_dir() else path
    return _without_leaked_scores(read_versioned(source, STUDY_FORMAT, Study))


def _without_leaked_scores(study: Study) -> Study:
    contrast = study.model.contrast
    if contrast is None or not contrast.needs_rebuilding or NEEDS_REBUILDING in study.verdict.warnings:
        return study
    reviews = tuple(replace(review, place=np.nan, margin=np.nan) for review in study.reviews)
    verdict = Verdict(Quality.CHECK, (NEEDS_REBUILDING,)).merged(study.verdict)
    return replace(study, reviews=reviews, verdict=verdict)


def write_study(path: PathLike, study: Study) -> None:
    """Write a study as one file, without the meshes, tables and report of `save_study`.

    Args:
        path: Usually NAME.frstudy. A file that is there is replaced.
        study: It holds every subject's shape, so share the file only as you would their scans.

    Raises:
        InputError: An argument is of the wrong type.
        OSError: The file cannot be written.

    Example:
        ```python
        fr.write_study("mice.frstudy", fr.build("scans"))
        ```
    """
    check_type(study, Study, "study", "a Study")
    write_archive(
        checked_path(path, "path"),
        study,
        {"format": STUDY_FORMAT, "version": FORMAT_VERSION, "made_by": __version__},
        compress=False,
    )


def subject_files(name: str, mesh_format: str) -> tuple[str, str, str]:
    """Its corresponded mesh, its aligned mesh and its landmarks. A node's name may hold a slash."""
    stem = name.replace("/", "%2F").replace("\\", "%5C")
    return f"corresponded/{stem}.{mesh_format}", f"aligned/{stem}.ply", f"landmarks/{stem}.mrk.json"


def save_study(study: Study, out: PathLike, mesh_format: str = "ply") -> None:
    """Write all that `facerecon build` does: the model, the study, meshes, tables and the report.

    Args:
        study: From `build` or `read_study`.
        out: The folder. It is made if need be.
        mesh_format: Of the corresponded meshes: "ply", "obj", "vtk", "vtp" or "stl", which loses the order
            of the vertices.

    Raises:
        InputError: An argument is of the wrong type, the format is unknown, or the folder cannot be used.

    Example:
        ```python
        fr.save_study(fr.build("scans"), "study")
        ```
    """
    check_type(study, Study, "study", "a Study")
    check_type(mesh_format, str, "mesh_format", 'a format, such as "ply"')
    check_mesh_name(Path(f"corresponded.{mesh_format}"))
    study = replace(study, verdict=study.verdict.noting(format_warnings(mesh_format, study)))
    with result_folder(checked_path(out, "out"), "build") as folder:
        write_surface_model(folder / MODEL_FILE, study.model)
        write_study(folder / STUDY_FILE, study)
        _write_subjects(folder, study, mesh_format)
        _write_shapes(folder / "shapes", study.model)
        write_statistics(folder, study)
        write_summary(folder, study.verdict, study_page(study), **_details(study, folder))


def format_warnings(mesh_format: str, study: Study) -> list[str]:
    loses_order = mesh_format.lower() == "stl" and study.cohort.has_meshes
    return [LOSES_ORDER] if loses_order and LOSES_ORDER not in study.verdict.warnings else []


def _write_subjects(folder: Path, study: Study, mesh_format: str) -> None:
    ids, columns, names = study.table.ids, study.table.columns, study.cohort.landmarks.names
    for name in _SUBJECT_FOLDERS:
        (folder / name).mkdir()
    coordinates = []
    for index, (name, review) in enumerate(zip(ids, study.reviews, strict=True)):
        if np.isnan(review.size):
            continue
        corresponded, aligned, landmarks = (folder / file for file in subject_files(name, mesh_format))
        to_model = study.alignment(name)
        if study.cohort.has_meshes:
            write_surface(corresponded, study.corresponded[name])
            write_ply(aligned, Surface(to_model(study.shapes[index, study.kept]), study.model.triangles))
        if names:
            write_landmarks(landmarks, study.landmarks[name])
            coordinates.append([name, *_rounded((to_model(study.landmarks[name].points) * LPS_FLIP).ravel())])
    heading = [
        "id",
        *(column.name for column in columns),
        *(f"mode_{n + 1}" for n in range(study.scores.shape[1])),
    ]
    rows = (
        [name, *(c.cell(c.values[i]) for c in columns), *_rounded(study.scores[i])]
        for i, name in enumerate(ids)
    )
    write_table(folder / TABLES[0], [heading, *rows])
    write_table(folder / TABLES[1], _subject_rows(study))
    if names:
        write_table(
            folder / TABLES[2],
            [["id", *(f"{name}_{axis}" for name in names for axis in "xyz")], *coordinates],
        )
        write_tps(folder / TABLES[3], {str(row[0]): study.landmarks[str(row[0])] for row in coordinates})


def _subject_rows(study: Study) -> list[list[Any]]:
    """`centroid_size` grows with the number of the model's points, so two sizes that do not come after it."""
    heading = ["id", "centroid_size", "residual_mm", "coverage", "outlier_sd", "group_place", "group_margin"]
    rows = [[*heading, "rms_radius_mm", "landmark_centroid_size"]]
    for one in study.reviews:
        marks = study.landmarks[one.name].points
        of_landmarks = centroid_size(marks) if len(marks) and np.isfinite(one.size) else np.nan
        values = [one.size, one.residual, one.coverage, one.outlier, one.place, one.margin]
        rows.append(
            [one.name, *_rounded(np.array([*values, one.size / len(study.kept) ** 0.5, of_landmarks]))]
        )
    return rows


def _rounded(values: Array) -> list[Any]:
    return values.astype(float).round(5).tolist()


def _write_shapes(folder: Path, model: SurfaceModel) -> None:
    folder.mkdir()
    for name, shape in _shapes(model):
        if not len(model.triangles):
            write_landmarks(folder / f"{name}.mrk.json", Landmarks(model.landmarks.names, shape.vertices))
        elif name == "groups_middle":
            significance = {"p": model.group_significance()} if model.comparison else {}
            write_ply(folder / f"{name}.ply", shape, difference=model.group_difference(), **significance)
        else:
            write_ply(folder / f"{name}.ply", shape)


def _shapes(model: SurfaceModel) -> Iterator[tuple[str, Surface]]:
    yield "mean", model.surface()
    for mode in range(min(_MODES_EXPORTED, len(model.explained))):
        for word, sd in (("minus", -3), ("plus", 3)):
            yield f"mode_{mode + 1}_{word}_3sd", model.surface([0] * mode + [sd])
    for seed in range(1, _SAMPLES + 1):
        yield f"sample_{seed}", model.surface(model.random_sds(seed))
    if model.contrast is not None:
        yield from (
            (f"groups_{name}", model.surface(place=at))
            for name, at in (("first", -1), ("middle", 0), ("second", 1))
        )
    elif model.comparison is not None:
        for number, offsets in enumerate(model.comparison.means, 1):
            yield f"group_{number}", Surface(model.shape.mean + offsets, model.triangles)


def _details(study: Study, folder: Path) -> dict[str, Any]:
    model, cohort = study.model, study.cohort
    return {
        "template": cohort.template,
        "method": cohort.method,
        "subjects": study.table.ids,
        "reused": cohort.reused,
        "settings": {"method": cohort.method, "grow": cohort.rounds, **study.settings},
        "sha256": {
            "model": digest(folder / MODEL_FILE),
            "subjects": {
                one.name: hashlib.sha256(one.fingerprint.encode()).hexdigest() for one in cohort.subjects
            },
        },
        "explained": model.explained.tolist(),
        "curves": {name: _rounded(values) for name, values in asdict(study.curves).items()},
        **statistics_details(study),
    }
