"""`facerecon export`: a fit, as the user has edited it, in the forms that other programs take."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError, checked_path, naming
from ..exporting.head import Head
from ..exporting.kinds import Kind, files_of, ready_kinds, write_kinds
from ..fitting.placement import lies_on
from ..geometry.volume import Volume
from ..imaging.scan import Scan
from ..io.digests import digest
from ..io.landmarks.files import read_landmarks
from ..io.meshes.reading import read_surface
from ..io.output import RESULT_FILE, Manifest, amending, check_destination, claimed
from ..io.output.manifest import files_in
from ..io.volumes.files import read_volume
from ..io.volumes.grids import grid_in
from ..io.volumes.segmentations import Segmentation, read_segmentation
from ..memory import enough_memory
from ..models.head.model import HeadModel
from ..progress import Progress, portion, silent
from ..threads import together
from ..verdict import Quality, Verdict
from .measure import SKIN_FILE, SKULL_FILE
from .results.fit_outputs import LANDMARKS_FILE, FitOutputs
from .results.summary import SEGMENTATION_FILE, ModelLike, PathLike, load_model

_EDITABLE = SEGMENTATION_FILE, LANDMARKS_FILE, SKIN_FILE, SKULL_FILE


@dataclass(frozen=True, repr=False)
class Exported:
    """What `export` added to a result's folder.

    Attributes:
        files: Those that it wrote.
        verdict: The fit's, with a note of what in them is a guess.

    Example:
        ```python
        fr.export("fitted", "nifti").files
        ```
    """

    files: tuple[Path, ...]
    verdict: Verdict

    def __repr__(self) -> str:
        return f"<Exported: {len(self.files)} files, {self.verdict.quality}>"


def export(
    folder: PathLike,
    to: str | Iterable[str],
    *,
    scan: Volume | PathLike | None = None,
    series: str | int | None = None,
    model: ModelLike = None,
    progress: Progress = silent,
) -> Exported:
    """Add files for other programs to a fit's folder, from its segmentation and landmarks as they now are.

    Args:
        folder: Where `fit` saved its results.
        to: Any of `nifti`, `tissues`, `pseudo-ct`, `mne`, `electrodes` and `dicom`, as a list or with commas.
        scan: The scan that was fitted. All but `nifti` and `electrodes` need it.
        series: Which series or frame of it, if not the one that `fit` was given.
        model: The model that the fit was made with, if not the starter model.
        progress: Called with the fraction done and the current step.

    Returns:
        The new files, and the fit's verdict.

    Raises:
        InputError: The folder holds no fit or a failed one, the scan is missing or is another head's, or a
            kind makes no sense for it. Nothing is written then.
        PackageError: A kind needs nibabel, mne or highdicom, which is not installed.

    Example:
        ```python
        fr.export("fitted", ["tissues", "mne"], scan="t1.nii.gz")
        ```
    """
    folder, kinds = checked_path(folder, "folder"), ready_kinds(to)
    if not kinds:
        raise InputError("Name at least one kind to export, such as nifti.")
    needy = [kind.name for kind in kinds if kind.needs_scan]
    if needy and scan is None:
        raise InputError(
            f"Exporting {' and '.join(needy)} needs the scan that was fitted. Give it with --scan."
        )
    source = None if scan is None or isinstance(scan, Volume) else checked_path(scan, "scan")
    _saved_fit(folder)  # before the claim, which would make the folder
    with enough_memory(), claimed(folder):
        saved = _saved_fit(folder)
        check_destination(folder, files_of(kinds), [source])
        is_the_input = source is not None and source.exists() and digest(source) == _input_digest(saved)
        fitted_series = saved.record.get("settings", {}).get("series") if is_the_input else None
        is_the_input = is_the_input and series is None
        series = str(series or fitted_series or "") or None
        for kind in kinds:
            kind.check_modality(saved.record["modality"])
        progress(0.0, "Reading the result")
        volume, head_model = together(
            lambda: scan if scan is None or isinstance(scan, Volume) else read_volume(scan, series),
            partial(load_model, model),
        )
        volume = volume and replace(volume, modality=saved.record["modality"])
        with naming(source):
            for kind in kinds:
                kind.check_scan(source, series)
        head = read_head(folder, head_model, volume, source, series)
        if volume is not None and not is_the_input:
            with naming(source):
                check_same_head(head, volume)
        return add_exports(folder, head, kinds, portion(progress, 0.1, 1.0))


def _saved_fit(folder: Path) -> Manifest:
    saved = Manifest.read(folder)
    if saved is None or not {"measurements", "modality"} <= saved.record.keys():
        raise InputError(f"{folder} does not hold the results of fit.")
    if saved.record["quality"] == Quality.FAILED:
        raise InputError(f"The fit in {folder} failed, so there is nothing to export.")
    return saved


def _input_digest(saved: Manifest) -> str | None:
    return saved.record.get("sha256", {}).get("input")


def check_same_head(head: Head, volume: Volume) -> None:
    """For a file that is not the one that was fitted: it may be the same scan in another format."""
    if not lies_on(head.skin.cloud[head.skin.seen], Scan.of(volume)):
        raise InputError("This is not the scan that was fitted: the fitted skin does not lie on it.")


def read_head(
    folder: Path, model: HeadModel, scan: Volume | None, source: Path | None, series: str | None
) -> Head:
    saved = _saved_fit(folder)
    skin, skull = (read_surface(folder / name) for name in (SKIN_FILE, SKULL_FILE))
    if np.vstack([skin.vertices, skull.vertices]).shape != model.prior.shape.mean.shape:
        raise InputError("The fit was made with another model, or its meshes have been changed.")
    segmentation = read_segmentation(folder / SEGMENTATION_FILE)
    # Version 0.1.0 did not record the input's grid, and a scan in Slicer has lost its qform and sform.
    grid = grid_in(saved.record["grid"]) if "grid" in saved.record else segmentation.layers[0]
    if scan is not None and (scan.forms is not None or not scan.has_grid_of(grid)):
        grid = scan
    is_edited = bool(saved.hashes) and not saved.is_unedited(SEGMENTATION_FILE)
    return Head(
        model.prior,
        skin,
        skull,
        read_landmarks(folder / LANDMARKS_FILE),
        segmentation,
        grid,
        saved.record.get("weighting", ""),
        scan,
        source,
        series,
        is_edited or bool(saved.record.get("edited_by_user")),
    )


def head_of(
    fitted: FitOutputs, model: HeadModel, scan: Volume, source: Path | None, series: str | None = None
) -> Head:
    """As `read_head`, of a fit that is in memory."""
    return Head(
        model.prior,
        fitted.skin,
        fitted.skull,
        fitted.landmarks,
        Segmentation((fitted.segmentation,), ()),
        scan,
        fitted.details.get("weighting", ""),
        scan,
        source,
        series,
        bool(fitted.details.get("edited_by_user")),
    )


def add_exports(folder: Path, head: Head, kinds: Sequence[Kind], progress: Progress = silent) -> Exported:
    """All of them, or none. The caller holds the folder's claim."""
    record = _saved_fit(folder).record
    with amending(folder) as draft:
        progress(0.0, f"Exporting {', '.join(kind.name for kind in kinds)}")
        write_kinds(draft, head, kinds)
        written = files_in(draft)
        made = record.get("exports", {}) | dict.fromkeys((kind.name for kind in kinds), _state_of(folder))
        (draft / RESULT_FILE).write_text(json.dumps(record | {"exports": made}), encoding="utf-8")
    progress(1.0, "Done")
    verdict = Verdict(Quality(record["quality"]), tuple(record["warnings"]))
    return Exported(tuple(folder / name for name in written), verdict.noting(filter(None, [head.caveat])))


def outdated(saved: Manifest, kinds: Sequence[Kind]) -> list[Kind]:
    """Those that a result lacks, or that were made before its last edit."""
    made, state, listed = saved.record.get("exports", {}), _state_of(saved.folder), saved.record["files"]
    lost = {name for name in listed if not (saved.folder / name).exists()}
    return [kind for kind in kinds if made.get(kind.name) != state or lost & set(kind.files)]


def _state_of(folder: Path) -> str:
    return "".join(digest(folder / name)[:16] for name in _EDITABLE)
