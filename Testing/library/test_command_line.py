import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from FaceReconstructionLib import Surface, Volume
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.volumes.files import write_volume
from FaceReconstructionLib.rendering.shaded import Shading
from FaceReconstructionLib.reports.page import Page
from FaceReconstructionLib.verdict import Quality, Verdict

SLICER_BUNDLES = ["numpy", "scipy", "vtk", "vtkmodules", "SimpleITK", "PIL", "pydicom"]
WITH_ONLY = """
import sys, sysconfig
from importlib.machinery import PathFinder

allowed = {"FaceReconstructionLib", *sys.argv.pop(1).split()}
installed = [sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]

class Blocker:
    def find_spec(self, name, path, target=None):
        if path is None and name not in allowed and PathFinder.find_spec(name, installed):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Blocker())
from FaceReconstructionLib.cli.main import main
sys.exit(main())
"""


def run_with_only(packages, *arguments):
    command = [sys.executable, "-c", WITH_ONLY, " ".join(packages), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("démo with spaces")
    done = run_with_only(SLICER_BUNDLES, "demo", "--out", out)
    assert (done.returncode, done.stderr) == (0, "")
    assert "100% Done" in done.stdout
    return out


def test_the_demo_is_accurate_and_illustrated(demo):
    result = json.loads((demo / "result.json").read_text())
    assert result["quality"] == "good"
    assert result["simulated_errors_mm"]["fitted skin"] < 0.6
    assert result["simulated_errors_mm"]["predicted face"] < 2.7
    assert (demo / "report.html").read_text().count("data:image/") >= 9


def test_fit_then_reconstruct_on_what_slicer_bundles(demo, anatomy, tmp_path):
    done = run_with_only(SLICER_BUNDLES, "fit", demo / "t1.nrrd", "--out", tmp_path / "fit")
    assert (done.returncode, done.stderr) == (0, "")
    files = contents(tmp_path / "fit")
    assert files.keys() == contents(demo / "fit").keys() >= {"skin.ply", "landmarks.mrk.json", "report.html"}
    attributes = json.loads(files["result.json"])["attributes"]
    assert attributes["sex"] in ("female", "male")
    assert (
        20 <= attributes["age"] <= 85
        and 45 <= attributes["weight"] <= 110
        and 145 <= attributes["height"] <= 210
    )
    scan = sitk.ReadImage(demo / "t1.nrrd")
    labels = sitk.ReadImage(tmp_path / "fit" / "segmentation.seg.nrrd")
    assert labels.IsSameImageGeometryAs(scan)
    assert np.unique(sitk.GetArrayViewFromImage(labels)).tolist() == [0, 1, 2, 3, 4, 5, 7]  # it has no spine

    stated = ["--sex", "F", "--age", "40", "--weight", "60", "--height", "165"]
    done = run_with_only(
        SLICER_BUNDLES, "reconstruct", tmp_path / "fit" / "skull.ply", "--out", tmp_path, *stated
    )
    assert (done.returncode, done.stderr) == (0, "")
    face, skin = read_surface(tmp_path / "face.ply"), read_surface(tmp_path / "fit" / "skin.ply")
    assert np.array_equal(face.triangles, skin.triangles)
    assert np.linalg.norm(face.vertices - skin.vertices, axis=1).mean() < 6
    for surface in (face, read_surface(tmp_path / "skull.ply")):
        assert len(surface.border_edges()) == 0 and surface.enclosed_volume > 0


def test_help_needs_no_package_and_training_names_the_one_it_needs(tmp_path):
    assert "reconstruct" in run_with_only([], "--help").stdout
    folders = [
        part for name in ("ct", "mr", "guide-head", "guide-skull", "out") for part in (f"--{name}", tmp_path)
    ]
    done = run_with_only(SLICER_BUNDLES, "train", *folders)
    assert done.returncode == 1 and done.stderr.endswith("pip install scikit-learn\n")


def test_the_report_of_a_fit_shows_neither_face_nor_attributes(fitted, monkeypatch):
    rendered, draw = [], Shading.__init__
    monkeypatch.setattr(
        Shading,
        "__init__",
        lambda self, surface, *rest: rendered.append(surface) or draw(self, surface, *rest),
    )
    page = Page("Fit", fitted.verdict)
    fitted.add_to(page)
    assert [len(surface.vertices) for surface in rendered] == [len(fitted.skull.vertices)] * 2
    assert not any(word in page.html() for word in (" male", " female", " kg", " years"))


def test_text_in_a_report_stays_text():
    page = Page("<b>", Verdict(Quality.CHECK, ("<script>x</script>",)))
    page.table([("<i>",)])
    assert not any(tag in page.html() for tag in ("<b>", "<script>", "<i>"))


@pytest.fixture
def bad_files(tmp_path, t1, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("cut.nii.gz", "cut.mha", "cut.nrrd"):
        write_volume(tmp_path / name, t1.binned(4))
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:9000])
    sitk.WriteImage(sitk.Image(64, 64, sitk.sitkUInt8), "flat.nrrd")
    sitk.WriteImage(sitk.Image(64, 64, 1, sitk.sitkUInt8), "slice.nii")
    sitk.WriteImage(sitk.Image(64, 64, 64, sitk.sitkUInt8), "blank.nrrd")
    write_ply(tmp_path / "empty.ply", Surface(np.zeros((0, 3)), np.zeros((0, 3), int)))
    (tmp_path / "nothing").mkdir()
    (tmp_path / "out").mkdir()
    for name in ("result.json", "skull.ply"):
        (tmp_path / "out" / name).write_text("earlier")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.nrrd", "absent.nrrd does not exist"),
        ("fit cut.nii.gz", "truncated"),
        ("fit cut.mha", "truncated"),
        ("fit cut.nrrd", "truncated"),
        ("fit flat.nrrd", "flat.nrrd is a 2D image"),
        ("fit slice.nii", "slice.nii is a 2D image"),
        ("fit blank.nrrd", "blank.nrrd: The scan is blank"),
        ("fit nothing", "no DICOM images"),
        ("fit blank.nrrd --model empty.ply", "empty.ply is damaged"),
        ("reconstruct absent.ply", "absent.ply does not exist"),
        ("reconstruct empty.ply", "empty"),
        ("reconstruct blank.nrrd", "empty"),
        ("reconstruct out/skull.ply", "overwrite the input"),
        ("reconstruct empty.ply --weight -70", "weight must be"),
        ("reconstruct empty.ply --height 1.75", "height must be"),
        ("reconstruct empty.ply --age nan", "age must be"),
        ("reconstruct empty.ply --sex other", "--sex"),
        ("reconstruct empty.ply --age 3o", "not a number"),
        ("batch nothing", "no cases"),
        ("train", "nothing to train on"),
        ("demo --seed -1", "seed"),
        ("evaluate", "Give either"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_keeps_earlier_results(bad_files, capfd, command, cause):
    before = contents(bad_files / "out")
    assert main([*command.split(), "--out", "out"]) == 2
    message = capfd.readouterr().err
    assert cause in message and message.count("\n") == 1
    assert contents(bad_files / "out") == before


def test_a_failed_job_exits_1(tmp_path, capfd):
    grid = Volume.around(np.array([[-100.0] * 3, [100] * 3]), 2.5, 0)
    write_volume(
        tmp_path / "ball.nrrd", grid.holding(100.0 * (np.linalg.norm(grid.positions(), axis=-1) < 85))
    )
    assert main(["fit", str(tmp_path / "ball.nrrd"), "--out", str(tmp_path)]) == 1
    assert "report.html" in capfd.readouterr().err
    assert json.loads((tmp_path / "result.json").read_text())["quality"] == "failed"
