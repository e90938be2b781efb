"""Work in the child process: quitting while it runs, and packages that it lacks."""

import os
import subprocess
import sys
import time

import pytest
import slicer
from scene_tools import children

from FaceReconstructionLib.background.child_process import stop_child
from FaceReconstructionLib.io.volumes.files import write_volume

ABSENT = "raise ModuleNotFoundError('No module named sklearn', name='sklearn')"
BROKEN = "raise ValueError('numpy.dtype size changed')"
INCOMPLETE = "import a_dependency_that_is_gone"


@pytest.mark.parametrize("how", ["close_window", "restart"])
def test_quitting_ends_a_batch_and_its_workers(host, t1, tmp_path, how):
    (tmp_path / "scans").mkdir()
    for name in "abc":
        write_volume(tmp_path / "scans" / f"{name}.nrrd", t1.binned(3.0))
    ui, quit_at = host.select("MRIFitting"), []
    ui.batchSection.collapsed = False
    ui.casesEdit.currentPath, ui.resultsEdit.currentPath = str(tmp_path / "scans"), str(tmp_path / "out")

    def quit_once_working():
        if not children("multiprocessing"):
            return host.later(0.05, quit_once_working)
        getattr(host, how)()
        quit_at.append(time.monotonic())

    host.later(0.1, quit_once_working)
    host.click(ui.batchButton)
    host.resume()
    assert time.monotonic() - quit_at[0] < 1 and not list(tmp_path.rglob("skull.ply"))
    while children() or children("multiprocessing"):
        assert time.monotonic() - quit_at[0] < 10, "the batch outlived Slicer"
        time.sleep(0.05)


def test_a_script_that_outlasts_its_last_window_still_runs_its_jobs(host):
    from FaceReconstructionSlicer.samples import generateSkull

    host.restart()
    try:
        assert generateSkull().GetPolyData().GetNumberOfPoints() > 10_000
    finally:
        host.resume()


@pytest.fixture
def training(host, tmp_path, monkeypatch):
    """Model Building, ready to train on nothing, with a stand-in for scikit-learn that pip would remove."""
    stand_in, installs = tmp_path / "site" / "sklearn.py", []
    stand_in.parent.mkdir()

    def pip_install(arguments):
        installs.append(arguments)
        stand_in.unlink(missing_ok=True)

    monkeypatch.setenv("PYTHONPATH", str(stand_in.parent), prepend=os.pathsep)
    monkeypatch.setattr(slicer.util, "pip_install", pip_install)
    stop_child()
    ui = host.select("ModelBuilding")
    ui.trainSection.collapsed, ui.trainOutEdit.currentPath = False, str(tmp_path / "out")
    ui.trainFacesEdit.currentPath = str(tmp_path / "no faces")
    yield ui, stand_in, installs
    stop_child()


@pytest.mark.parametrize(
    ("source", "question", "commands"),
    [
        (ABSENT, "Download and install", ["scikit-learn"]),
        (BROKEN, "dtype size changed", ["--force-reinstall --no-deps scikit-learn", "scikit-learn"]),
        (INCOMPLETE, "install it again", ["--force-reinstall --no-deps scikit-learn", "scikit-learn"]),
    ],
)
def test_a_missing_or_broken_package_is_installed_and_the_work_goes_on(
    host, training, source, question, commands
):
    ui, stand_in, installs = training
    stand_in.write_text(source)
    host.consents.append(True)
    host.click(ui.trainButton)
    assert question in host.questions.pop() and installs == commands
    assert "no faces" in host.errors.pop()


def test_nothing_is_installed_without_consent_and_a_failed_download_is_explained(
    host, training, tmp_path, monkeypatch
):
    def offline(arguments):
        raise subprocess.CalledProcessError(1, "pip")

    ui, stand_in, installs = training
    stand_in.write_text(ABSENT)
    host.consents += [False, True]
    host.click(ui.trainButton)
    assert "scikit-learn" in host.questions.pop() and not installs and not (tmp_path / "out").exists()
    monkeypatch.setattr(slicer.util, "pip_install", offline)
    host.click(ui.trainButton)
    assert host.errors.pop().startswith("scikit-learn could not be installed")


def test_a_crash_of_slicer_ends_its_job_and_leaves_no_files(tmp_path):
    script = """
import os, sys
from FaceReconstructionLib import background
from FaceReconstructionLib.background.child_process import _waiting

background.run_in_child(background.ImportJob("json"), sys.executable, lambda *step: None)
print(_waiting[0].process.pid, flush=True)
os._exit(1)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    crashed = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    crashed_child, deadline = int(crashed.stdout), time.monotonic() + 5
    while list(tmp_path.iterdir()) or crashed_child in children():
        assert time.monotonic() < deadline, "the child outlived Slicer"
        time.sleep(0.05)
