"""What the four modules share: loading, self tests, leaks, the docs' examples, and installing."""

import gc
import importlib
import json
import os
import re
import subprocess
import sys
import weakref
from pathlib import Path
from typing import get_args

import pytest
import slicer
from PIL import Image
from scene_tools import node_ids
from shapes import ball
from slicer_host.application import MODULES

from FaceReconstructionLib.lists import METHOD_NAMES
from FaceReconstructionLib.morphometrics.correspondence import METHODS as REGISTRATIONS
from FaceReconstructionLib.reports.pictures.charts import CHARTS
from FaceReconstructionLib.workflows.batch import TASKS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", MODULES)
def test_self_test(host, name):
    result = getattr(sys.modules[name], f"{name}Test")().run()
    assert result.wasSuccessful(), [*result.errors, *result.failures]
    assert slicer.util.getNodesByClass("vtkMRMLModelNode") and not host.questions


@pytest.mark.parametrize("name", MODULES)
def test_a_self_test_asks_before_it_closes_the_users_scene(host, add, name):
    add(ball(10), "Unsaved work")
    before = node_ids()
    host.consents.append(False)
    getattr(sys.modules[name], f"{name}Test")().runTest()
    assert node_ids() == before and "closes the scene" in host.questions.pop()


def test_with_consent_a_self_test_starts_from_an_empty_scene(host, add):
    add(ball(10), "Saved work")
    host.consents.append(True)
    sys.modules["Landmarking"].LandmarkingTest().runTest()
    assert not slicer.util.getNodes("Saved work") and slicer.util.getNodes("Generated face*")


def test_dropped_on_a_running_slicer_the_samples_and_the_effect_are_there_at_once(host):
    assert set(host.samples) == {"Generated head", "Generated cohort"}
    assert host.sample_data.hidden == {"Development"}
    assert [effect.scriptedEffect.name for effect in host.effects] == ["Fit head"]
    assert Path(sys.modules["FaceReconstructionSlicer"].__file__).name == "__init__.py"


@pytest.mark.parametrize(
    ("name", "ready"),
    [
        ("MRIFitting", "fitButton"),
        ("Reconstruction", "reconstructButton"),
        ("Landmarking", "startButton"),
        ("ModelBuilding", "buildButton"),
    ],
)
def test_each_panel_generates_something_to_try_it_on(host, name, ready):
    ui = host.select(name)
    assert not getattr(ui, ready).enabled
    host.click(ui.sampleButton)
    assert getattr(ui, ready).enabled


def test_a_name_that_looks_like_html_is_shown_as_it_is(host):
    ui = host.select("Landmarking")
    ui.surfaceSelector.setCurrentNode(host.scene.AddNewNodeByClass("vtkMRMLModelNode", "<b>Jo</b>"))
    host.click(ui.startButton)
    assert host.errors.pop().startswith("<b>Jo</b> is an empty model")


@pytest.mark.parametrize("name", MODULES)
def test_each_module_has_help_an_icon_and_a_reason_for_what_is_disabled(host, name):
    assert len(getattr(slicer.modules, name.lower()).helpText) > 100
    assert Image.open(ROOT / "FaceReconstruction" / "Resources" / "Icons" / f"{name}.png").size == (128, 128)
    ui = host.select(name)
    for key, widget in vars(ui).items():
        if key.endswith(("Button", "Selector", "Slider", "Edit", "Box")):
            assert widget.toolTip.endswith("."), key
            assert widget.enabled or re.search("first|at least", widget.toolTip), key
    assert ui.optionsSection.collapsed


@pytest.mark.parametrize("name", MODULES)
def test_close_scene_and_reload_leave_no_node_or_observer(host, name, add, fitted):
    host.select(name)
    host.unload(name)
    empty, observers = node_ids(), str(host.scene).count("vtkObserver")
    for _ in range(2):
        importlib.reload(sys.modules[name])
        ui, surface = host.select(name), add(fitted.skin, "Skin")
        if name == "Landmarking":
            ui.surfaceSelector.setCurrentNode(surface)
            host.click(ui.startButton)
        surface = weakref.ref(surface)
        host.scene.Clear()
        gc.collect()
        assert surface() is None
        host.unload(name)
    assert (node_ids(), str(host.scene).count("vtkObserver")) == (empty, observers)


def test_the_panels_offer_every_choice_that_the_library_has(host):
    from FaceReconstructionSlicer.state import settings

    for module, box, kind, offered in (
        ("Reconstruction", "methodComboBox", settings.Predictor, METHOD_NAMES),
        ("ModelBuilding", "plotComboBox", settings.Plot, CHARTS),
        ("ModelBuilding", "methodComboBox", settings.Registration, REGISTRATIONS),
        ("MRIFitting", "taskComboBox", settings.Task, TASKS),
    ):
        assert set(host.panel(module).choices()[box]) == set(get_args(kind)) == set(offered)


def test_the_sample_head_is_generated(host):
    source = host.samples["Generated head"]
    source["customDownloader"](source)
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Generated head")).max() > 300
    assert Path(source["thumbnailFileName"]).is_file()


def test_every_console_example_in_the_docs_runs(host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "console.md").read_text(encoding="utf-8"), re.S
    )
    console = {"slicer": slicer}
    for example in examples:
        exec(example, console)
    assert len(examples) >= 5 and len(examples[1].strip().splitlines()) <= 5
    assert console["face"].GetPolyData().GetNumberOfPoints() > 10_000


def test_cmake_installs_every_file_and_the_installed_modules_fit(tmp_path):
    def cmake(*arguments):
        subprocess.run([sys.executable, "-m", "cmake", *map(str, arguments)], check=True, capture_output=True)

    cmake("-S", ROOT, "-B", tmp_path / "build", f"-DSlicer_DIR={ROOT / 'Testing' / 'slicer_host'}")
    cmake("--install", tmp_path / "build", "--prefix", tmp_path / "installed")

    def files(folder, base):
        found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(base) for path in found if path.name not in ("CMakeLists.txt", "py.typed")}

    installed, modules = tmp_path / "installed", ROOT / "FaceReconstruction"
    licence, library = Path("FaceReconstructionLib/LICENSE.txt"), ROOT / "FaceReconstructionLib"
    assert files(installed, installed) == {licence, *files(modules, modules), *files(library, ROOT)}
    assert "MIT License" in (installed / licence).read_text()
    assert "ShareAlike" in (installed / "FaceReconstructionLib/data/LICENSE.txt").read_text()
    script = f"""
import sys
from pathlib import Path
from slicer_host.application import Host
host = Host(Path({str(installed)!r}), Path.cwd(), dropped=False)
sys.excepthook = sys.__excepthook__
assert len(host.samples) == 2 and len(host.effects) == 1 and not host.crashes
heavy = {{"scipy", "SimpleITK", "PIL", "pydicom", "FaceReconstructionLib.geometry"}} & set(sys.modules)
assert not heavy, f"start-up loaded {{heavy}}"
sys.modules["MRIFitting"].MRIFittingTest().runTest()
assert not {{"sklearn", "matplotlib"}} & set(sys.modules)
print(sys.modules["FaceReconstructionLib"].__file__)
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "Testing")}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.strip().startswith(str(installed)), done.stderr


def test_the_index_entry_and_cmake_agree_and_their_pictures_exist():
    entry = json.loads((ROOT / "FaceReconstruction.json").read_text())
    cmake = (ROOT / "CMakeLists.txt").read_text()
    assert {"$schema", "category", "scm_url"} <= entry.keys() and "project(FaceReconstruction)" in cmake

    def setting(name):  # the index reads the file as text, and expands no variable
        return re.search(rf'set\(EXTENSION_{name} "([^"$]+)"\)', cmake)[1]

    assert entry["scm_url"] == setting("HOMEPAGE") + ".git"
    raw = f"{setting('HOMEPAGE')}/{entry['scm_revision']}/".replace("github.com", "raw.githubusercontent.com")
    pictures = [setting("ICONURL"), *setting("SCREENSHOTURLS").split()]
    assert len(pictures) == 3 and (ROOT / "LICENSE").is_file()
    assert all(url.startswith(raw) and (ROOT / url.removeprefix(raw)).is_file() for url in pictures)
