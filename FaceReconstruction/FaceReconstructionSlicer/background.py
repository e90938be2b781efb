"""Long work in a child process, while Slicer goes on answering the user."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

import FaceReconstructionLib as lib
from FaceReconstructionLib.progress import Progress

_running: list[Any] = []


def runInBackground(job: Any, progress: Progress) -> Any:
    """The job's answer. It is cancelled if `progress` raises `Cancelled`, or the scene closes."""
    from FaceReconstructionLib.background.child_process import run_in_child

    python = shutil.which("PythonSlicer")
    if python is None:
        raise lib.FaceReconstructionError(
            _("PythonSlicer, which runs the work in the background, was not found.")
        )
    if _running:  # a second wait inside the first would keep the first one's Cancel from being seen
        raise lib.FaceReconstructionError(_("Another job is still running. Wait for it, or cancel it."))
    scene = slicer.mrmlScene
    closed: list[bool] = []

    def whileWaiting(fraction: float, step: str) -> None:
        slicer.app.processEvents()
        if closed:
            raise lib.Cancelled
        progress(fraction, step)

    observer = scene.AddObserver(scene.StartCloseEvent, lambda *event: closed.append(True))
    _running.append(job)
    try:
        return run_in_child(job, python, whileWaiting)
    finally:
        _running.clear()
        scene.RemoveObserver(observer)


def resolved(path: str | Path | None) -> str | None:
    """As the child process can use it: that has another working folder."""
    return str(Path(path).resolve()) if path else None


def requireMatch(verdict: Any) -> None:
    """A failed fit is of no use, and must not replace an earlier result."""
    if verdict.quality == "failed":
        raise lib.FaceReconstructionError(verdict.warnings[0])


def withProgressDialog(title: str, work: Callable[..., Any]) -> None:
    """For work that is started outside our panels. It is called with `progress`."""
    dialog = slicer.util.createProgressDialog(windowTitle=title)

    def progress(fraction: float, step: str) -> None:
        if dialog.wasCanceled:
            raise lib.Cancelled
        dialog.labelText, dialog.value = step, round(99 * fraction)

    try:
        work(progress=progress)
    except lib.Cancelled:
        pass
    except lib.FaceReconstructionError as error:
        slicer.util.errorDisplay(str(error))
    finally:
        dialog.close()
        dialog.deleteLater()
