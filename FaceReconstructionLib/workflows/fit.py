"""`facerecon fit`: skin and skull from an MR or CT."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import FaceReconstructionError, InputError, naming, wrong_type
from ..exporting.kinds import files_of, ready_kinds
from ..fitting.placement import HeadFit, lies_on
from ..fitting.scan.corrections import START_POINTS, Corrections
from ..fitting.scan.findings import allow_for_missing_bone, examine
from ..fitting.scan.pipeline import fit_scan, prepare
from ..fitting.scan.refit import corrected, recovered
from ..geometry.landmarks import Landmarks
from ..geometry.surface import Surface
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..imaging.modality import Levels, checked_modality, with_modality
from ..imaging.scan import Scan
from ..io.landmarks.files import read_landmarks
from ..io.meshes.reading import read_surface
from ..io.output import check_destination, claims_folder
from ..io.regions import read_region
from ..io.volumes.files import read_volume
from ..models.head.model import HeadModel
from ..parameters import public
from ..progress import Progress, portion, silent
from ..segmentation.labelling import prepare_labels
from ..segmentation.marked import check_air_points
from ..threads import one_blas_thread, together
from ..verdict import Quality
from .export import add_exports, head_of
from .measure import SKIN_FILE, SKULL_FILE
from .results.fit import FitResult
from .results.fit_outputs import FIT_FILES
from .results.marked import read_marks
from .results.reuse import reusable
from .results.summary import ModelLike, PathLike, Provenance, load_model

Points = Array | Sequence[Sequence[float]] | Landmarks | PathLike | None


@public
@claims_folder
@one_blas_thread
def fit(
    volume: Volume | PathLike,
    out: PathLike | None = None,
    *,
    model: ModelLike = None,
    series: str | int | None = None,
    modality: str | None = None,
    start: Points = None,
    skin_points: Points = None,
    bone_points: Points = None,
    air_points: Points = None,
    mask: Volume | PathLike | None = None,
    previous: FitResult | Array | PathLike | None = None,
    stl: bool = False,
    export: str | Sequence[str] = (),
    progress: Progress = silent,
) -> FitResult:
    """Fit skin and skull to an MR or a CT of a head.

    Whatever the scan does not show is inferred from the model, and marked so. A face that was removed
    is not put back.

    Args:
        volume: A scan, or the path of a volume file or a DICOM folder. It may be in any pose.
        out: A folder for the meshes, the segmentation and the report. Nothing is written without it.
        model: A head model or its file. By default the starter model, or that of `previous`.
        series: Which series of a DICOM folder to take, or which frame of a 4D file, counted from 1.
        modality: "ct" or "mr". By default the header says, or else the image does.
        start: (3, 3) RAS millimetres: the nasion, then the right ear, then the left. For a head that is
            not found otherwise. Like the next three, it may also be `Landmarks` or a landmark file.
        skin_points: (n, 3) RAS millimetres on the true skin, which the fit is drawn to.
        bone_points: (n, 3) RAS millimetres on the true surface of bone, inner or outer.
        air_points: (n, 3) RAS millimetres in air that was labelled otherwise, such as a sinus.
        mask: A region to ignore, such as an artefact: a volume that is not zero there, or a region's file.
        previous: An earlier fit to this scan: its result, its (n, 3) vertices or its folder. It is then
            changed only around the points and in the mask. A result or a folder keeps its own corrections.
        stl: Also write the meshes as STL.
        export: Kinds of file to add to `out` for other programs, as in `export`, unless the fit fails.
        progress: Called with a fraction from 0 to 1 and a step's name. It cancels by raising `Cancelled`.

    Returns:
        The skin, the skull, their segmentation, landmarks and measurements, and the verdict.

    Raises:
        InputError: An input cannot be read or has the wrong type, a point is far from the head, or `out`
            cannot be written to.
        FaceReconstructionError: The scan shows no head.

    Example:
        ```python
        result = fr.fit("t1.nii.gz", "results")
        print(result.verdict.quality, result.landmarks["skin_nasion"])
        ```
    """
    given = volume if isinstance(volume, Volume) else _path(volume, "volume", "a Volume or a path")
    source, modality = None if isinstance(given, Volume) else given, checked_modality(modality)
    mask = mask if isinstance(mask, Volume | None) else _path(mask, "mask", "a Volume or a path")
    if not isinstance(previous, FitResult | np.ndarray | None):
        previous = _path(previous, "previous", "a FitResult, its vertices or its folder")
    inputs = {
        "input": volume,
        "start": start,
        "skin_points": skin_points,
        "bone_points": bone_points,
        "air_points": air_points,
        "mask": mask,
    }
    kinds, wanted = ready_kinds(export), None if series is None else str(series)
    if out is not None:
        check_destination(Path(out), [*FIT_FILES, *files_of(kinds)], inputs.values())
    elif kinds:
        raise InputError("`export` needs `out`, the folder to write in.")
    progress(0.0, "Reading the scan")
    model = previous.model if isinstance(previous, FitResult) and model is None else model

    def read_scan() -> tuple[Volume, Scan | None]:
        volume = with_modality(given if isinstance(given, Volume) else read_volume(given, series), modality)
        if isinstance(previous, FitResult) and previous.volume is volume and not previous.scan.is_masked:
            return volume, previous.scan
        with suppress(FaceReconstructionError):  # raised below, once the other inputs are known to be sound
            return volume, Scan.of(volume)
        return volume, None

    def read_model() -> HeadModel:
        loaded = load_model(model)
        if previous is None:
            prepare(loaded.prior)
        prepare_labels(loaded.prior)
        return loaded

    (volume, whole), head_model = together(read_scan, read_model)
    mask = read_region(mask) if isinstance(mask, Path) else mask
    corrections = Corrections(
        _points(start, "start"),
        _points(skin_points, "skin_points"),
        _points(bone_points, "bone_points"),
        mask,
        _points(air_points, "air_points"),
    )
    prior = head_model.prior
    with naming(source):
        whole = whole or Scan.of(volume)
        for kind in kinds:
            kind.check_scan(source, wanted)
            kind.check_modality(whole.modality)
        pose = corrections.start_pose(prior)
        previous = previous if pose is None else None  # a start means a new fit
        meshes = _meshes_in(previous) if isinstance(previous, Path) else []
        earlier = _earlier(head_model, previous, meshes, whole)
        in_all = corrections.after(_corrections_of(previous), whole.image) if earlier else corrections
        found = fit_scan(prior, volume, whole, in_all.mask, pose, earlier, portion(progress, 0.2, 0.7))
        scan, fitted = found.scan, found.fit
        pinned = np.zeros(0, int)
        if earlier or len(corrections.skin) or len(corrections.bone):
            progress(0.7, "Following your corrections")
            fitted, pinned = corrected(prior, scan, fitted, corrections, forget=earlier is not None)
        check_air_points(corrections.air, prior.anatomy, fitted.vertices)
    settings = {"series": series, "modality": modality}
    provenance = Provenance({**inputs, "model": head_model, "previous": earlier and earlier.shape}, settings)
    same = reusable(previous if earlier else None, meshes, head_model, given, settings, scan)
    guessed = _guessed_in(previous, meshes) if earlier else False
    fitted, missing = allow_for_missing_bone(prior, scan, fitted)
    findings = examine(prior, scan, fitted, missing, found.cut, pinned, same.support, guessed)
    if whole.image.notes != volume.notes:  # it was rescaled, and labels and slices go by Hounsfield units
        volume = Levels.of(replace(volume, modality=whole.modality)).in_hounsfield(volume)
    result = FitResult(head_model, volume, scan, findings, provenance, in_all, same.labelling)
    if out is not None:
        progress(0.8, "Writing the results")
        result.save(out, stl)
        if kinds and result.verdict.quality != Quality.FAILED:
            head = head_of(result.outputs(), head_model, volume, source, wanted)
            add_exports(Path(out), head, kinds, portion(progress, 0.85, 1.0))
    progress(1.0, "Done")
    return result


def _path(given: object, name: str, wanted: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise wrong_type(name, wanted, given)
    return Path(given)


def _points(given: Points, name: str) -> Array:
    if isinstance(given, str | os.PathLike):
        given = read_landmarks(Path(given))
    if isinstance(given, Landmarks):
        in_order = name == "start" and set(START_POINTS) <= set(given.only_placed().names)
        return np.array([given[point] for point in START_POINTS]) if in_order else given.only_placed().points
    try:
        points = np.asarray(np.zeros((0, 3)) if given is None else given, float)
    except (TypeError, ValueError):
        raise wrong_type(name, "rows of three numbers, Landmarks or a path", given) from None
    if points.size and (points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all()):
        raise InputError(f"Points must be rows of three numbers, but these have the shape {points.shape}.")
    return points.reshape(-1, 3)


def _corrections_of(previous: FitResult | Array | PathLike | None) -> Corrections:
    if isinstance(previous, str | Path):
        return read_marks(Path(previous))
    return previous.corrections if isinstance(previous, FitResult) else Corrections()


def _meshes_in(folder: Path) -> list[Surface]:
    return [read_surface(folder / name) for name in (SKIN_FILE, SKULL_FILE)]


def _guessed_in(previous: FitResult | Array | Path | None, meshes: list[Surface]) -> Array | bool:
    if isinstance(previous, Path):
        return ~np.concatenate([mesh.seen for mesh in meshes])
    return previous.record.inferred if isinstance(previous, FitResult) else False


def _earlier(
    model: HeadModel, previous: FitResult | Array | Path | None, meshes: list[Surface], scan: Scan
) -> HeadFit | None:
    """None also for the flattened meshes of a defaced scan, which is then fitted afresh."""
    if previous is None or isinstance(previous, FitResult):
        fit = previous and previous.fit
    else:
        if isinstance(previous, Path):
            if meshes[0].defaced:
                return None
            previous = np.vstack([mesh.vertices for mesh in meshes])
        if previous.shape != model.prior.shape.mean.shape:
            raise InputError("The earlier fit was made with another model, or its meshes have been changed.")
        fit = recovered(model.prior, previous)
    if not fit:
        return None
    if not lies_on(model.prior.anatomy.skin_surface(fit.vertices).cloud, scan):
        raise InputError("The earlier fit does not lie on this scan.")
    return fit
