"""The library as scripters meet it: in an editor, in `help`, at a prompt, and with the wrong arguments."""

import dataclasses
import inspect
import re
import subprocess
import sys
from enum import Enum
from pathlib import Path

import numpy as np
import pytest
from shapes import ball, oblique_grid

import FaceReconstructionLib as fr
from FaceReconstructionLib.io.landmarks import files as landmark_files
from FaceReconstructionLib.io.meshes import writing as mesh_files
from FaceReconstructionLib.io.volumes import files as volume_files
from FaceReconstructionLib.parameters import public

ROOT = Path(fr.__file__).parents[1]
EXPORTS = {name: getattr(fr, name) for name in fr.__all__}
FUNCTIONS = [name for name, export in EXPORTS.items() if inspect.isfunction(export)]
CLASSES = [name for name, export in EXPORTS.items() if inspect.isclass(export)]
POINTS = fr.Landmarks(("a", "b"), np.array([[1.0, 2, 3], [4, 5, 6]]))
LONGEST_REPR = 120


def test_importing_loads_nothing_heavy():
    script = "import sys, FaceReconstructionLib as fr; fr.InputError; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_mypy_sees_every_export(tmp_path):
    wrong = ['fr.fit("a", modle=3)', "fr.fitt", 'fr.reconstruct("a").fase', 'fr.write_surface("a", 3)']
    lines = ["import FaceReconstructionLib as fr", *wrong, *(f"reveal_type(fr.{name})" for name in EXPORTS)]
    (tmp_path / "script.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "script.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"script.py:(\d+): error", said) == ["2", "3", "4", "5"], said
    assert 'Unexpected keyword argument "modle"' in said
    revealed = re.findall(r'Revealed type is "(.*)"', said)
    assert len(revealed) == len(EXPORTS) and "Any" not in revealed


def sections(export):
    """The summary, and the text under each heading of a docstring in Google's style."""
    summary, *rest = re.split(r"^(\w+):\n", inspect.cleandoc(export.__doc__ or ""), flags=re.MULTILINE)
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


def entries(text):
    return re.findall(r"^    \*{0,2}(\w+): \S", text, re.MULTILINE)


def check_example(text):
    (code,) = re.findall(r"```python\n(.*)```", inspect.cleandoc("\n" + text), re.DOTALL)
    compile(code, "example", "exec")
    assert set(re.findall(r"\bfr\.(\w+)", code)) <= set(EXPORTS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_says_what_it_takes_returns_and_raises(name):
    summary, parts = sections(EXPORTS[name])
    signature = inspect.signature(EXPORTS[name])
    assert summary.strip()
    assert sorted(entries(parts.get("Args", ""))) == sorted(signature.parameters)
    assert ("Returns" in parts) == (signature.return_annotation is not None)
    if any("Path" in str(one.annotation) for one in signature.parameters.values()):
        assert entries(parts["Raises"])
    check_example(parts["Example"])


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_says_what_it_holds(name):
    kind = EXPORTS[name]
    summary, parts = sections(kind)
    assert summary.strip() and not summary.startswith(f"{name}(")
    if dataclasses.is_dataclass(kind) or not issubclass(kind, Exception | Enum):
        assert entries(parts.get("Attributes", "") + parts.get("Args", ""))
    check_example(parts["Example"])
    methods = {own: value for own, value in vars(kind).items() if inspect.isfunction(value)}
    assert not [own for own, method in methods.items() if not own.startswith("_") and not method.__doc__]


def test_reprs_are_a_line_long(model, fitted, predicted, t1):
    study = fr.build([fr.Specimen(f"s{n}", None, noisy_points(n)) for n in range(4)])
    matches = fr.Matches.of_points(np.arange(500), np.zeros((500, 3)), 1.0)
    results = [model, model.prior.shape, fitted, predicted, t1, study, study.model, matches]
    parts = [fitted.skin, fitted.skin.record, fitted.landmarks, fitted.verdict, *fitted.measurements]
    wordy = fr.Verdict().noting(["A long warning. " * 20] * 3)
    for value in (*results, *parts, wordy, fr.Attributes("male", 40), fr.Specimen("a", fitted.skin)):
        assert len(repr(value)) <= LONGEST_REPR and "\n" not in repr(value), type(value)


def noisy_points(seed):
    points = ball(50, 20).vertices * [1, 2, 3] + np.random.default_rng(seed).normal(size=(20, 3))
    return fr.Landmarks(tuple(f"p{index}" for index in range(20)), points)


@pytest.mark.parametrize("name", CLASSES)
def test_no_class_with_arrays_or_lists_keeps_the_repr_that_prints_them(name):
    kind = EXPORTS[name]
    if dataclasses.is_dataclass(kind) and hasattr(kind.__repr__, "__wrapped__"):  # the generated one
        shown = " ".join(str(field.type) for field in dataclasses.fields(kind) if field.repr)
        assert not re.search(r"ndarray|NDArray|FaceReconstructionLib|str, \.\.\.", shown)


SAVED = {
    "a.ply": (fr.write_surface, ball(9), lambda path: fr.read_surface(path).vertices, "vertices"),
    "A.NRRD": (fr.write_volume, oblique_grid(0), lambda path: fr.read_volume(path).affine, "affine"),
    "a.mrk.json": (fr.write_landmarks, POINTS, lambda path: fr.read_landmarks(path).points, "points"),
}


@pytest.mark.parametrize("name", SAVED)
def test_what_is_written_is_read_back_and_outlives_a_failed_write(tmp_path, monkeypatch, name):
    write, value, read, part = SAVED[name]
    path = tmp_path / "new" / name
    write(str(path), value)
    assert read(str(path)) == pytest.approx(getattr(value, part), abs=1e-4)
    earlier = path.read_bytes()

    def fill_the_disk(*arguments, **options):
        next(Path(one) for one in arguments if isinstance(one, str | Path)).write_text("half")
        raise OSError("The disk is full")

    monkeypatch.setitem(mesh_files._WRITERS, ".ply", fill_the_disk)
    monkeypatch.setitem(landmark_files._WRITERS, ".json", fill_the_disk)
    monkeypatch.setattr(volume_files.sitk, "WriteImage", fill_the_disk)
    with pytest.raises(OSError, match="full"):
        write(path, value)
    assert {one.name: one.read_bytes() for one in path.parent.iterdir()} == {name: earlier}


def test_the_face_in_the_docs_example_is_saved(tmp_path, predicted):
    heavier = predicted.with_attributes(fr.Attributes(age=40, weight=95)).face
    fr.write_surface(tmp_path / "heavier.ply", heavier)
    assert fr.read_surface(tmp_path / "heavier.ply").vertices == pytest.approx(heavier.vertices, abs=1e-3)


def test_a_volume_keeps_its_mark_and_its_shear_or_is_refused(tmp_path):
    affine = np.eye(4)
    affine[1, 0] = 0.3
    labels = fr.Volume(np.ones((4, 5, 6), bool), affine, defaced=True)
    fr.write_volume(tmp_path / "a.nrrd", labels)
    back = fr.read_volume(tmp_path / "a.nrrd")
    assert back.defaced and back.affine == pytest.approx(affine)
    with pytest.raises(fr.InputError, match="shear"):
        fr.write_volume(tmp_path / "a.nii", labels)


class Node:
    """Stands for anything foreign, such as a node of Slicer's scene."""


@pytest.mark.parametrize("name", [*FUNCTIONS, "Surface", "Volume", "Landmarks", "MeshFolder"])
def test_a_foreign_object_for_the_main_arguments_is_an_input_error(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    parameters = list(inspect.signature(EXPORTS[name]).parameters.values())
    needed = [one.name for one in parameters if one.default is one.empty] or [parameters[0].name]
    with pytest.raises(fr.InputError):
        EXPORTS[name](**dict.fromkeys(needed, Node()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: fr.reconstruct("a.ply", samples="3"),
            "`samples` must be a whole number, but is of type str",
        ),
        (lambda: fr.skull("a.ply", progress=True), "`progress` must be a function"),
        (lambda: fr.train("out", ct=["a.nii"]), "`ct` must be a path or None, but is of type list"),
        (lambda: fr.write_surface(ball(1), "a.ply"), "`path` must be a path, but is of type Surface"),
        (lambda: fr.write_volume("a.nrrd", np.ones((4, 4, 4))), "`volume` must be a Volume"),
        (lambda: fr.Attributes(age="40"), "`age` must be a number of years"),
    ],
)
def test_a_wrong_type_is_named(tmp_path, monkeypatch, call, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fr.InputError, match=message):
        call()


def test_a_fault_of_our_own_is_not_blamed_on_the_caller():
    @public
    def faulty(path: str | Path, sizes: tuple[float, float] | None, count: float = 1) -> None:
        raise TypeError("ours")

    with pytest.raises(TypeError, match="ours"):
        faulty("a", np.ones(2), count=np.int64(3))


def test_lists_serve_as_arrays():
    assert fr.Surface([[0, 0, 0], [2, 0, 0], [0, 1, 0]], [[0, 1, 2]]).area_vectors.tolist() == [[0, 0, 1]]
    assert fr.Landmarks(["a"], [[1, 2, 3]])["a"].tolist() == [1, 2, 3]
