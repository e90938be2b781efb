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

import pytest
import slicer
from PIL import Image
from scene_tools import node_ids
from slicer_host.application import MODULES

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", MODULES)
def test_self_test(host, name):
    result = getattr(sys.modules[name], f"{name}Test")().run()
    assert result.wasSuccessful(), [*result.errors, *result.failures]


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
    assert files(installed, installed) == files(modules, modules) | files(
        ROOT / "FaceReconstructionLib", ROOT
    )
    script = f"""
import sys
from pathlib import Path
from slicer_host.application import Host
host = Host(Path({str(installed)!r}), Path.cwd())
sys.excepthook = sys.__excepthook__
assert "scipy" not in sys.modules, "start-up must load nothing heavy"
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
    assert entry["scm_url"].endswith(re.search(r'set\(repository "(.+)"', cmake)[1] + ".git")
    pictures = re.findall(r"\$\{pictures\}/(\S+\.png)", cmake)
    assert len(pictures) == 3 and all((ROOT / "Resources" / name).is_file() for name in pictures)
