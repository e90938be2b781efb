"""`facerecon apply`: a built model fitted to one new subject, which it completes and scores."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..errors import check_type, naming
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.units import check_size_against
from ..io.frames import LPS_FLIP
from ..io.landmarks.files import write_landmarks
from ..io.meshes.reading import MESH_SUFFIXES
from ..io.meshes.writing import write_ply
from ..io.models.files import read_surface_model
from ..io.output import check_destination, claims_folder, result_folder
from ..io.tables.spreadsheets import write_table
from ..models.normal_range import Deviation
from ..models.surface_model import SurfaceModel
from ..morphometrics.surface_fit import SurfaceFit, fit_surface
from ..parameters import public
from ..progress import Progress, silent
from ..rendering.shape_views import heat_limit, shape_views
from ..reports.page import Page
from ..threads import one_blas_thread
from .landmark import as_specimen
from .results.summary import PathLike, Provenance, write_summary

_FILES = ("fit.ply", "completed.ply", "landmarks.mrk.json", "z_scores.ply", "z_scores.csv")
_USUAL_Z, _MAP_LIMIT = 2, 4  # SDs: the edge of the normal range, and of the map's colours


@public
@claims_folder
@one_blas_thread
def apply(
    subject: Surface | Landmarks | PathLike,
    out: PathLike | None = None,
    *,
    model: SurfaceModel | PathLike,
    landmarks: Landmarks | PathLike | None = None,
    covariates: Mapping[str, str | float] | None = None,
    units: str | None = None,
    progress: Progress = silent,
) -> SurfaceFit:
    """Fit a built model to a new subject, complete what its scan lacks, and score it.

    Args:
        subject: A mesh in any pose or, for a model of landmarks alone, its landmarks;
            or the path of either.
        out: A folder for the meshes, the landmarks and the report. Nothing is written without it.
        model: A model from `build`, or its file, or a file of statismo, Scalismo or the Basel Face Model.
        landmarks: Some of the model's points on the mesh, or their path. They guide the fit.
        covariates: This subject's age, sex and whatever the groups were adjusted for, by name. Without
            them it is fitted, but neither classed nor set against the controls.
        units: Those of the subject, if not millimetres: `cm`, `m`, `in` or `um`. Results are in millimetres.
        progress: Called with a fraction from 0 to 1 and a step's name. It cancels by raising `Cancelled`.

    Returns:
        The fit. If the model does not match, its verdict's quality is "failed".

    Raises:
        InputError: An input cannot be read or is of the wrong type, or some of the covariates are missing.
        FaceReconstructionError: Nothing on the surface is like the model.

    Example:
        ```python
        fr.apply("patient.ply", "patient", model="study/model.frmodel", covariates={"age": 34}).group
        ```
    """
    check_type(subject, Surface | Landmarks | PathLike, "subject", "a Surface, Landmarks or a path")
    check_type(
        model, SurfaceModel | PathLike, "model", "a SurfaceModel, such as a study's `model`, or a path"
    )
    check_type(landmarks, Landmarks | PathLike | None, "landmarks", "Landmarks or a path")
    check_type(covariates, Mapping | None, "covariates", "a dictionary of values by name")
    paths = [Path(part) for part in (subject, landmarks) if isinstance(part, str | Path)]
    if out is not None:
        check_destination(Path(out), _FILES, [*paths, model])
    provenance = Provenance(
        {"input": subject, "model": model, "landmarks": landmarks},
        {"covariates": dict(covariates or {}), "units": units},
    )
    model = model if isinstance(model, SurfaceModel) else read_surface_model(model)
    if isinstance(subject, Surface):
        target = as_specimen("", subject, landmarks, units)
    elif isinstance(subject, Landmarks) or not (
        len(model.triangles) or str(subject).lower().endswith(MESH_SUFFIXES)
    ):
        target = as_specimen("", None, subject, units)
    else:
        target = as_specimen("", subject, landmarks, units)
    with naming(paths[0] if paths else None):
        if target.surface is not None and model.keeps_size and len(model.triangles):
            check_size_against(target.surface, model.surface())
        fit = fit_surface(model, target.surface, target.landmarks, progress, covariates=covariates)
    if out is not None:
        _save(fit, model, Path(out), provenance)
    progress(1.0, "Done")
    return fit


def _save(fit: SurfaceFit, model: SurfaceModel, out: Path, provenance: Provenance) -> None:
    page = Page("A shape model applied", fit.verdict)
    if fit.group is not None:
        first, second = fit.group.between
        page.section(
            f"Classed as {fit.group.group}",
            f"At {fit.group.place:+.2f} on the line from {first} (-1) to {second} (+1). "
            f"The model's groups: {model.groups().summary}",
        )
    if fit.deviation is not None and model.normal_range is not None:
        _add_deviation(page, fit, fit.deviation, model.normal_range.summary)
    page.section(
        "The completed shape",
        f"The model's own shape lies {fit.mean_distance:.2f} mm from the subject on average.",
    )
    caption = (
        f"Red where estimated, up to ±{heat_limit(fit.uncertainty):.2g} mm"
        if fit.uncertainty.any()
        else "All seen"
    )
    page.pictures(shape_views({caption: fit.completed}, fit.uncertainty, 420))
    page.table([("Mode", "SD"), *((str(mode), f"{sd:+.2f}") for mode, sd in enumerate(fit.scores[:10], 1))])
    with result_folder(out, "apply") as folder:
        if len(model.triangles):
            write_ply(folder / _FILES[0], fit.surface)
            write_ply(folder / _FILES[1], fit.completed, uncertainty=fit.uncertainty)
        write_landmarks(folder / _FILES[2], fit.landmarks)
        if fit.deviation is not None:
            _write_deviation(folder, fit, fit.deviation)
        distance = fit.mean_distance if np.isfinite(fit.mean_distance) else None
        details = {
            "scores": fit.scores.tolist(),
            "mean_distance": distance,
            "group": fit.group and asdict(fit.group),
            "deviation": fit.deviation
            and {"score": fit.deviation.score, "percentile": fit.deviation.percentile},
        }
        write_summary(folder, fit.verdict, page, **details, **provenance.record())


def _add_deviation(page: Page, fit: SurfaceFit, deviation: Deviation, controls: str) -> None:
    beyond = np.mean(np.abs(deviation.z[np.isfinite(deviation.z)]) > _USUAL_Z)
    page.section(
        "Against the normal range",
        f"The overall score is {deviation.score:.2f}, at percentile {deviation.percentile:.0f} "
        f"of {controls}. {beyond:.0%} of what was seen lies beyond {_USUAL_Z} SD, "
        "where a control has about 5%.",
    )
    where = "outside the controls' mean" if len(fit.completed.triangles) else "far from the controls' mean"
    caption = f"Red where {where}, up to {_MAP_LIMIT} SD"
    page.pictures(shape_views({caption: fit.completed}, deviation.map, 420, limit=_MAP_LIMIT))


def _write_deviation(folder: Path, fit: SurfaceFit, deviation: Deviation) -> None:
    if len(fit.completed.triangles):
        write_ply(folder / "z_scores.ply", fit.completed, z_score=deviation.map)
        return
    rows = zip(fit.landmarks.names, (deviation.z * LPS_FLIP).round(4).tolist(), strict=True)
    write_table(
        folder / "z_scores.csv", [["landmark", "z_x", "z_y", "z_z"], *([name, *z] for name, z in rows)]
    )
