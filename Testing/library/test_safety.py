"""Nothing lost, nothing leaked, and no input that gets past our own error."""

import json
import resource
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from shapes import ball, lumpy

from FaceReconstructionLib import InputError, Landmarks, Specimen, build, read_surface_model
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.io.digests import digest
from FaceReconstructionLib.io.landmarks.files import read_landmarks, write_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_surface
from FaceReconstructionLib.io.models.files import STARTER_MODEL, write_surface_model
from FaceReconstructionLib.io.output import result_folder
from FaceReconstructionLib.io.regions import read_region
from FaceReconstructionLib.io.tables.attributes import read_attribute_table, read_subject_table
from FaceReconstructionLib.io.tables.depths import read_depths
from FaceReconstructionLib.io.volumes.files import write_volume
from FaceReconstructionLib.workflows import build as build_workflow

# The real command, which sends itself a signal at the nth time that it opens or moves a file of the results.
SIGNALLED = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits none
from FaceReconstructionLib.cli.main import main
event, left, signal = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
def watch(name, arguments):
    global left
    if name == event and ".unfinished-" in str(arguments[0]) and "draft" not in str(arguments[0]):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal)
sys.addaudithook(watch)
sys.exit(main(sys.argv[4:]))
"""


def run(*arguments, limit=None, timeout=120):
    command = [sys.executable, *map(str, arguments)]
    setter = limit and (lambda: resource.setrlimit(limit[0], (limit[1],) * 2))
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=setter, timeout=timeout)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def meshes(tmp_path):
    (tmp_path / "my mëshes").mkdir()
    for n, name in enumerate(["a.PLY", "b b.ply", "頭.ply", "=1+1.ply", "<i>.ply"]):
        write_surface(tmp_path / "my mëshes" / name, lumpy((n, -n * n), 200))
    for name in ("._a.PLY", ".DS_Store"):
        (tmp_path / "my mëshes" / name).write_bytes(b"\0\5\x16\7")
    return tmp_path / "my mëshes"


@pytest.mark.parametrize(
    ("event", "nth", "sent"),
    [
        ("open", 1, signal.SIGKILL),
        ("open", 12, signal.SIGKILL),
        ("open", 12, signal.SIGTERM),
        ("os.rename", 9, signal.SIGINT),
        ("os.rename", 9, signal.SIGKILL),
    ],
)
def test_a_killed_run_leaves_the_earlier_result_whole(meshes, tmp_path, event, nth, sent):
    out = tmp_path / "out"
    build(meshes, out)
    earlier = contents(out)
    assert run(
        "-c", SIGNALLED, event, nth, int(sent), "build", meshes, "--modes", 1, "--out", out
    ).returncode in (130, -9)
    left = {
        name: data
        for name, data in contents(out).items()
        if sent != signal.SIGKILL or not name.startswith((".unfinished", ".facerecon.lock"))
    }
    if (event, sent) == ("os.rename", signal.SIGKILL):  # in the instant of the swap, it has been set aside
        assert "result.json" not in left and contents(out / "earlier-result.facerecon") == earlier
    else:
        assert left == earlier
    with pytest.raises(OSError, match="again"), result_folder(out, "build"):
        raise OSError("again")
    assert contents(out) == earlier


def test_a_full_disk_leaves_the_earlier_result_and_the_same_input_gives_the_same_bytes(tmp_path, t1):
    write_volume(tmp_path / "t1.nrrd", t1.binned(2.0))
    command = "-m", "FaceReconstructionLib", "fit", tmp_path / "t1.nrrd", "--out"
    assert run(*command, tmp_path / "a", "--stl").returncode == run(*command, tmp_path / "b").returncode == 0
    earlier = contents(tmp_path / "a")
    done = run(*command, tmp_path / "a", limit=(resource.RLIMIT_FSIZE, 20_000))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and contents(tmp_path / "a") == earlier
    assert run(*command, tmp_path / "a").returncode == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")  # and the earlier run's STL has gone
    result = json.loads(earlier["result.json"])
    assert result["sha256"] == {"input": digest(tmp_path / "t1.nrrd"), "model": digest(STARTER_MODEL)}
    assert {"version", "settings"} <= result.keys()


def test_odd_names_work_and_stay_text(meshes, tmp_path):
    study = build(meshes, tmp_path / "out")
    assert study.table.ids == ("<i>", "=1+1", "a", "b b", "頭")
    assert "\n'=1+1," in (tmp_path / "out" / "scores.csv").read_text(encoding="utf-8")
    assert "<i>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert read_subject_table(tmp_path / "out" / "scores.csv")[0].ids == study.table.ids
    assert any("nearly holds each one's shape" in text for text in study.verdict.warnings)
    with zipfile.ZipFile(tmp_path / "out" / "model.frmodel") as archive:
        assert b"b b" not in archive.read("contents.json") and not any(
            "score" in name for name in archive.namelist()
        )


def test_problems_of_every_kind_are_listed_at_once(meshes, tmp_path):
    write_surface(meshes / "a.obj", ball())
    (meshes / "cut.ply").write_bytes((meshes / "a.PLY").read_bytes()[:900])
    write_surface(meshes / "metres.ply", lumpy().moved_to(lumpy().vertices / 1000))
    (tmp_path / "a.csv").write_text("id,age\na,3\na,4\nb b,5\nb b,6\n")
    with pytest.raises(InputError) as raised:
        build(meshes, tmp_path / "out", attributes=tmp_path / "a.csv")
    for cause in ("rows for subject a", "rows for subject b b", "both subject a", "cut.ply", "metres is"):
        assert cause in str(raised.value)
    assert not (tmp_path / "out").exists()


def too_large(path):
    if path.suffix == ".frmodel":
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("contents.json", "w") as file,
        ):
            for _ in range(20):
                file.write(bytes(10_000_000))
        return
    headers = {
        ".nrrd": (
            "NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: raw\n\n"
        ),
        ".ply": (
            "ply\nformat binary_little_endian 1.0\nelement vertex 9\nelement face 900000000\nend_header\n"
        ),
        ".vtk": "# vtk DataFile Version 4.2\nbig\nBINARY\nDATASET POLYDATA\nPOINTS 900000000 float\n",
        ".vtp": '<VTKFile type="PolyData"><PolyData><Piece NumberOfPoints="900000000" NumberOfPolys="1">',
    }
    with path.open("wb") as file:
        file.write(headers.get(path.suffix, "").encode())
        if path.suffix not in headers:
            file.truncate(2_500_000_000)  # sparse, so it takes no room


def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    commands = [
        ["fit", tmp_path / "a.nrrd"],
        ["convert", tmp_path / "a.fcsv"],
        ["convert", tmp_path / "a.frmodel"],
    ]
    commands += [["reconstruct", tmp_path / f"a.{suffix}"] for suffix in ("ply", "vtk", "vtp", "stl", "obj")]
    for command in commands:
        too_large(command[1])
        command += ["--out", tmp_path / ("out.h5" if command[1].suffix == ".frmodel" else "out.csv")]
    script = (
        "from FaceReconstructionLib.cli.main import main\nfor one in "
        f"{[list(map(str, c)) for c in commands]}: assert main(one) == 2"
    )
    done = run("-c", script, limit=(resource.RLIMIT_DATA, 1_000_000_000), timeout=30)
    assert done.returncode == 0 and done.stderr.count("over the limit") == len(commands), done.stderr


def test_too_many_subjects_are_refused_before_any_is_read(meshes, monkeypatch, capsys):
    monkeypatch.setattr(build_workflow, "MAX_SUBJECTS", 4)
    assert main(["build", str(meshes), "--out", str(meshes / "out")]) == 2
    assert "5 subjects, over the limit" in capsys.readouterr().err


TEXTS = {
    "a.pp": '<PickedPoints><point x="1" y="2" z="3" name="a" active="1"/></PickedPoints>',
    "a.pts": "Version 1.0\n2\nS0000 1 2 3\nS0001 9999 9999 9999\n",
    "scalismo.json": '[{"id": "a", "coordinates": [1, 2, 3]}, {"id": "b", "coordinates": [4, 5, 6]}]',
    "people.csv": "id;sex;age;weight_kg;height_cm;site\n007;M;40;70,5;180;a\n8;f;33;60;165;b\n",
    "table.csv": "id,sex,age,weight_kg,site\n007,M,40,70.5,a\n8,f,33,60,b\n",
    "depths.csv": "code,mean_mm\ng,5.5\nzygion,7\n",
    "box.json": '{"markups": [{"center": [1, 2, 3], "size": [4, 5, 6], "orientation": [1,0,0,0,1,0,0,0,1]}]}',
    "a.obj": "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 1\nvt 0 0\nf 1/1 2/1 3/1 4/1\nf -1 -2 -3\n",
}
READERS = {
    "people.csv": read_attribute_table,
    "table.csv": read_subject_table,
    "depths.csv": read_depths,
    "box.json": read_region,
}
READERS |= dict.fromkeys(["a.obj", "a.ply", "a.stl"], read_surface) | dict.fromkeys(
    ["a.frmodel", "a.h5"], read_surface_model
)
ODD = [
    b"",
    b"\0",
    b"\xff",
    b"\n",
    b",",
    b'"',
    b"-",
    b"nan",
    b"1e999",
    b"9" * 30,
    b"null",
    b"[",
    b"{}",
    b" ",
    b"=",
    b"/",
]


@pytest.mark.parametrize(
    "name", [*TEXTS, "a.mrk.json", "a.fcsv", "a.csv", "a.tps", "a.ply", "a.stl", "a.frmodel", "a.h5"]
)
def test_fuzzed_files_are_read_or_give_our_own_error(tmp_path, name):
    path, read, random = tmp_path / name, READERS.get(name, read_landmarks), np.random.default_rng(0)
    if name in TEXTS:
        path.write_text(TEXTS[name])
    elif read is read_surface:
        write_surface(path, ball(9, 8))
    elif read is read_surface_model:
        write_surface_model(path, build([Specimen(str(n), lumpy((n, n * n), 20)) for n in range(3)]).model)
    else:
        write_landmarks(path, Landmarks(("a", "b"), np.array([[1.0, 2, 3], [np.nan] * 3])))
    whole, refused = path.read_bytes(), 0
    read(path)
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(random.integers(1, 4)):
            at, odd = random.integers(len(data)), ODD[random.integers(len(ODD))]
            data[at : at + random.choice([len(odd), len(odd), 0, 1, 5])] = odd
        path.write_bytes(data)
        try:
            read(path)
        except InputError as error:
            refused += name in str(error)
    assert refused > 5
