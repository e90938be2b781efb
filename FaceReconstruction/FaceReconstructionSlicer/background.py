"""Long work in a child process, while Slicer goes on answering the user."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib import invalidate_caches
from pathlib import Path
from typing import Any, TypeVar

import qt
import slicer
from slicer.i18n import tr as _

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from .application import confirm, showError

T = TypeVar("T")
_QUITTING = -1  # what an event loop returns once the application has been told to quit
_running: list[Any] = []


def runInBackground(job: Any, progress: fr.Progress | None = None) -> Any:
    """The job's answer. Cancelled if `progress` raises `Cancelled`, the scene closes or Slicer quits."""
    return withPackages(lambda: _wait(job, progress))


def withPackages(work: Callable[[], T]) -> T:
    """If the work needs a package that is missing or broken, ask to install that, and do it again."""
    installed = set()
    while True:
        try:
            return work()
        except fr.PackageError as error:
            if error.package in installed:
                raise
            _install(error)
            installed.add(error.package)


def ensurePackage(module: str) -> None:
    """For work in Slicer's own process, which could not let go of a broken package once it had tried it."""
    if module not in sys.modules:
        runInBackground(jobs.ImportJob(module))


def _wait(job: Any, progress: fr.Progress | None) -> Any:
    python = shutil.which("PythonSlicer")
    if python is None:
        raise fr.FaceReconstructionError(
            _("PythonSlicer, which runs the work in the background, was not found.")
        )
    if _running:  # a second wait inside the first would keep the first one's Cancel from being seen
        raise fr.FaceReconstructionError(_("Another job is still running. Wait for it, or cancel it."))
    scene, events, abandoned = slicer.mrmlScene, qt.QEventLoop(), False

    def abandon(*event: Any) -> None:
        nonlocal abandoned
        abandoned = True

    def answerUser() -> int:
        qt.QTimer.singleShot(0, events.quit)
        return events.exec()

    def whileWaiting(fraction: float, step: str) -> None:
        # Restart closes no window, so only the loop tells.
        if (answerUser() == _QUITTING and not wasQuitting) or abandoned:
            raise fr.Cancelled
        if progress is not None:
            progress(fraction, step)

    observer = scene.AddObserver(scene.StartCloseEvent, abandon)
    slicer.app.connect("lastWindowClosed()", abandon)  # quitting does not close the scene
    _running.append(job)
    try:
        wasQuitting = answerUser() == _QUITTING  # as for a script with no window, once it has closed a dialog
        return jobs.run_in_child(job, python, whileWaiting)
    finally:
        _running.clear()
        scene.RemoveObserver(observer)
        slicer.app.disconnect("lastWindowClosed()", abandon)


def _install(error: fr.PackageError) -> None:
    name = error.package
    if error.fault:
        question = _("The Python package {name} does not load ({fault}). Download and install it again?")
    else:
        question = _("This needs the Python package {name}. Download and install it now?")
    if not confirm(question.format(name=name, fault=error.fault)):
        raise fr.Cancelled
    try:
        if error.fault:  # with its dependencies, this would replace Slicer's own numpy
            slicer.util.pip_install(f"--force-reinstall --no-deps {name}")
        slicer.util.pip_install(name)
    except subprocess.CalledProcessError as failure:
        message = _("{name} could not be installed. Is this computer online? The log has the details.")
        raise fr.FaceReconstructionError(message.format(name=name)) from failure
    invalidate_caches()


def resolved(path: str | Path | None) -> str | None:
    """As the child process can use it: that has another working folder."""
    return str(Path(path).resolve()) if path else None


def requireMatch(verdict: fr.Verdict) -> None:
    """A failed fit is of no use, and must not replace an earlier result."""
    if verdict.quality == "failed":
        raise fr.FaceReconstructionError(verdict.warnings[0])


def withProgressDialog(title: str, work: Callable[..., Any]) -> None:
    """For work that is started outside our panels. It is called with `progress`."""
    dialog = slicer.util.createProgressDialog(windowTitle=title)

    def progress(fraction: float, step: str) -> None:
        if dialog.wasCanceled:
            raise fr.Cancelled
        dialog.labelText, dialog.value = step, round(99 * fraction)

    try:
        work(progress=progress)
    except fr.Cancelled:
        pass
    except fr.FaceReconstructionError as error:
        showError(str(error))
    finally:
        dialog.close()
        dialog.deleteLater()
