"""`facerecon fit`: skin and skull from an MR or CT."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError, naming
from ..fitting.placement import HeadFit, supported
from ..fitting.scan.corrections import Corrections
from ..fitting.scan.findings import examine
from ..fitting.scan.pipeline import fit_scan
from ..fitting.scan.refit import corrected, recovered
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..imaging.modality import with_modality
from ..imaging.scan import Scan
from ..io.landmarks.files import read_landmarks
from ..io.meshes.reading import read_surface
from ..io.output import check_destination, claims_folder
from ..io.regions import read_region
from ..io.volumes.files import read_volume
from ..models.head.model import HeadModel
from ..progress import Progress, portion, silent
from ..threads import together
from .measure import SKIN_FILE, SKULL_FILE
from .results.fit import FitResult
from .results.fit_outputs import FIT_FILES
from .results.summary import ModelLike, PathLike, Provenance, load_model

Points = Array | PathLike | None


@claims_folder
def fit(
    volume: Volume | PathLike,
    out: PathLike | None = None,
    *,
    model: ModelLike = None,
    series: str | None = None,
    modality: str | None = None,
    start: Points = None,
    skin_points: Points = None,
    bone_points: Points = None,
    mask: Volume | PathLike | None = None,
    previous: FitResult | Array | PathLike | None = None,
    stl: bool = False,
    progress: Progress = silent,
) -> FitResult:
    """Fit skin and skull to a head scan, and save the results if `out` names a folder.

    `start` is the nasion and the right and left ear. With `previous` (a result, its vertices or its folder),
    that fit is changed only around the points and in the mask.
    """
    source = None if isinstance(volume, Volume) else Path(volume)
    inputs = {
        "input": volume,
        "start": start,
        "skin_points": skin_points,
        "bone_points": bone_points,
        "mask": mask,
    }
    if out is not None:
        check_destination(Path(out), FIT_FILES, inputs.values())
    progress(0.0, "Reading the scan")
    model = previous.model if isinstance(previous, FitResult) and model is None else model
    given = volume
    volume, head_model = together(
        lambda: given if isinstance(given, Volume) else read_volume(Path(given), series),
        partial(load_model, model),
    )
    volume = with_modality(volume, modality)
    mask = read_region(Path(mask)) if isinstance(mask, str | Path) else mask
    corrections = Corrections(_points(start), _points(skin_points), _points(bone_points), mask)
    prior = head_model.prior
    with naming(source):
        is_known = (
            isinstance(previous, FitResult) and previous.volume is volume and not previous.scan.is_masked
        )
        whole = previous.scan if isinstance(previous, FitResult) and is_known else Scan.of(volume)
        pose = corrections.start_pose(prior)
        earlier = None if pose is not None else _earlier(head_model, previous, whole)
        found = fit_scan(prior, volume, whole, mask, pose, earlier, portion(progress, 0.2, 0.7))
        scan, fitted = found.scan, found.fit
        pinned = np.zeros(0, int)
        if earlier or len(corrections.skin) or len(corrections.bone):
            progress(0.7, "Following your corrections")
            fitted, pinned = corrected(prior, scan, fitted, corrections, forget=earlier is not None)
    provenance = Provenance(
        {**inputs, "model": head_model, "previous": earlier and earlier.shape},
        {"series": series, "modality": modality},
    )
    same = (
        previous.findings if isinstance(previous, FitResult) and earlier and previous.scan is scan else None
    )
    guessed = _guessed_in(previous) if earlier else False
    findings = examine(prior, scan, fitted, found.cut, pinned, same, guessed)
    noted = volume if whole.image.notes == volume.notes else replace(volume, notes=whole.image.notes)
    result = FitResult(head_model, noted, scan, findings, provenance)
    if out is not None:
        progress(0.8, "Writing the results")
        result.save(out, stl)
    progress(1.0, "Done")
    return result


def _points(given: Points) -> Array:
    if isinstance(given, str | Path):
        return read_landmarks(Path(given)).only_placed().points
    points = np.asarray(np.zeros((0, 3)) if given is None else given, float)
    if points.size and (points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all()):
        raise InputError(f"Points must be rows of three numbers, but these have the shape {points.shape}.")
    return points.reshape(-1, 3)


def _guessed_in(previous: FitResult | Array | PathLike | None) -> Array | bool:
    if isinstance(previous, str | Path):
        return ~np.concatenate([read_surface(Path(previous, name)).seen for name in (SKIN_FILE, SKULL_FILE)])
    return previous.record.inferred if isinstance(previous, FitResult) else False


def _earlier(model: HeadModel, previous: FitResult | Array | PathLike | None, scan: Scan) -> HeadFit | None:
    """None also for the flattened meshes of a defaced scan, which is then fitted afresh."""
    if previous is None or isinstance(previous, FitResult):
        fit = previous and previous.fit
    else:
        if isinstance(previous, str | Path):
            meshes = [read_surface(Path(previous, name)) for name in (SKIN_FILE, SKULL_FILE)]
            if meshes[0].defaced:
                return None
            previous = np.vstack([mesh.vertices for mesh in meshes])
        if previous.shape != model.prior.shape.mean.shape:
            raise InputError("The earlier fit was made with another model, or its meshes have been changed.")
        fit = recovered(model.prior, previous)
    if not fit:
        return None
    skin = model.prior.anatomy.skin_surface(fit.vertices).cloud[::20]
    skin = skin[scan.shows(skin.points)]
    if not len(skin) or supported(skin, scan.skin, 1.5).mean() < 0.45:
        raise InputError("The earlier fit does not lie on this scan.")
    return fit
