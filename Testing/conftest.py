import os

# Tests already run on every core, and idle BLAS threads would spin on them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from known_faces import KnownFaces

from FaceReconstructionLib import fit, load_model, reconstruct
from FaceReconstructionLib.training.simulation import scanned_labels, simulate_t1
from FaceReconstructionLib.workflows.demo import generate_head

settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def real_scans():
    folder = os.environ.get("FACERECON_DATA")
    return Path(folder).resolve() if folder and Path(folder).is_dir() else None


def pytest_terminal_summary(terminalreporter):
    left_out = []
    if not (find_spec("slicer_core") and find_spec("PyQt5")):
        left_out.append("The Slicer modules' tests: they need an environment with Slicer's packages.")
    if real_scans() is None:
        left_out.append("The tests on real scans: FACERECON_DATA does not name a folder of them.")
    if left_out:
        terminalreporter.section("left out")
        for line in (*left_out, "docs/development.md says how to run them."):
            terminalreporter.line(line)


@pytest.fixture(scope="session")
def data():
    """The folder of real scans."""
    return real_scans() or pytest.skip("FACERECON_DATA does not name a folder of real scans")


@pytest.fixture(scope="session")
def faces(data):
    return KnownFaces(data)


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def anatomy(model):
    return model.prior.anatomy


@pytest.fixture(scope="session")
def head(model):
    return generate_head(model.prior, np.random.default_rng(11))


@pytest.fixture(scope="session")
def t1(anatomy, head):
    return simulate_t1(anatomy, head, np.random.default_rng(1))


@pytest.fixture(scope="session")
def ct(anatomy, head):
    labels = scanned_labels(anatomy, head)
    image = labels.holding(np.array([-1000, 30, 800, 800, 30], np.float32)[labels.voxels]).blurred(0.6)
    return image.holding(image.voxels.astype(np.int16))


@pytest.fixture(scope="session")
def fitted(model, t1):
    return fit(t1, model=model)


@pytest.fixture(scope="session")
def predicted(model, anatomy, head):
    return reconstruct(anatomy.skull_surface(head), model=model)
