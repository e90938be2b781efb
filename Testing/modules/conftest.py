from importlib.util import find_spec
from pathlib import Path

import pytest

MODULE_FOLDER = Path(__file__).parents[2] / "FaceReconstruction"

if not (find_spec("slicer_core") and find_spec("PyQt5")):  # see docs/development.md
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def running_host(tmp_path_factory):
    from slicer_host.application import Host

    return Host(MODULE_FOLDER, tmp_path_factory.mktemp("slicer"))


@pytest.fixture
def host(running_host):
    """An empty scene. The test fails if a callback raised, or an error was shown that it did not take."""
    host = running_host
    yield host
    host.select(None)
    host.scene.Clear()
    problems = [*host.crashes, *host.errors]
    for name in list(host.panels):
        host.unload(name)
    for messages in (host.crashes, host.errors, host.notices, host.questions, host.consents):
        messages.clear()
    assert not problems


@pytest.fixture
def add(host):
    """Puts one of the library's volumes, surfaces or landmark lists into the scene."""
    from FaceReconstructionSlicer.scene import outputs

    kinds = {
        "Volume": ("vtkMRMLScalarVolumeNode", outputs.putVolume),
        "Surface": ("vtkMRMLModelNode", outputs.putSurface),
        "Landmarks": ("vtkMRMLMarkupsFiducialNode", outputs.putLandmarks),
    }

    def add(value, name):
        class_name, put = kinds[type(value).__name__]
        return put(host.scene.AddNewNodeByClass(class_name, name), value)

    return add
