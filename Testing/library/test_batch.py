import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import SimpleITK as sitk
from distributed import Client

from FaceReconstructionLib import InputError, batch, measure
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.tables.cases import read_cases
from FaceReconstructionLib.io.volumes.files import VOLUME_SUFFIXES, write_volume
from FaceReconstructionLib.workers import Workers


def table(out):
    with (out / "cases.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start(*arguments, **options):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)


@pytest.fixture(scope="module")
def scans(tmp_path_factory, t1):
    folder, coarse = tmp_path_factory.mktemp("scans"), t1.binned(2.0)
    for name, lowest in (("a", 0), ("b", 6), ("c", 12), ("d", 18)):
        write_volume(
            folder / f"{name}.nrrd", coarse.cropped((slice(lowest, None), slice(0, None), slice(0, None)))
        )
    (folder / "broken.nii.gz").write_text("not a scan")
    return folder


@pytest.fixture(scope="module")
def local(scans, tmp_path_factory):
    """A run that was killed after its first case, and resumed."""
    out = tmp_path_factory.mktemp("local")
    first = start("FaceReconstructionLib", "batch", scans, "--out", out, "--workers", 1)
    wait_for(lambda: (out / "cases" / "a" / "result.json").exists())
    workers = subprocess.run(["pgrep", "-P", str(first.pid)], capture_output=True, text=True).stdout.split()
    first.kill()
    first.wait()

    def is_running(pid):
        return Path(f"/proc/{pid}/cmdline").exists() and Path(f"/proc/{pid}/cmdline").read_bytes()

    assert workers and not (out / "result.json").exists()
    wait_for(lambda: not any(map(is_running, workers)))
    return out, batch(scans, out)


def test_a_killed_batch_resumes_and_carries_on_past_a_failure(local, anatomy):
    out, done = local
    assert [one.name for one in done.cases if one.reused] == ["a"]
    assert (done.cases[0].name, done.cases[0].quality, done.verdict.quality) == ("broken", "failed", "check")
    rows = table(out)
    assert [row["id"] for row in rows] == ["a", "b", "broken", "c", "d"] and "damaged" in rows[2]["warnings"]
    volume = json.loads((out / "cases" / "a" / "result.json").read_text())["measurements"][
        "Intracranial volume"
    ]
    assert float(rows[0]["Intracranial volume"]) == pytest.approx(volume, abs=0.01)
    page = (out / "report.html").read_text()
    assert page.count("data:image") == 4 and page.index("broken: failed") < page.index("data:image")


def test_only_a_changed_case_is_redone(scans, local, tmp_path):
    for source, name in ((scans, "scans"), (local[0], "out")):
        shutil.copytree(source, tmp_path / name)
    shutil.copy(scans / "a.nrrd", tmp_path / "scans" / "b.nrrd")
    result = json.loads((tmp_path / "out" / "cases" / "c" / "result.json").read_text())
    result["sha256"]["model"] = "another"
    (tmp_path / "out" / "cases" / "c" / "result.json").write_text(json.dumps(result))
    assert {one.name for one in batch(tmp_path / "scans", tmp_path / "out").cases if one.reused} == {"a", "d"}
    assert table(tmp_path / "out")[1] == table(local[0])[0] | {"id": "b"}


def test_the_stated_modality_outweighs_a_header_and_a_case_is_redone_for_another(t1, tmp_path):
    scans, out = tmp_path / "scans", tmp_path / "out"
    scans.mkdir()
    write_volume(scans / "a.nii", t1.binned(2.0))
    (scans / "a.json").write_text('{"Modality": "CT"}')
    assert main(["batch", str(scans), "--out", str(out), "--workers", "1", "--modality", "mr"]) == 0
    assert json.loads((out / "cases" / "a" / "result.json").read_text())["modality"] == "MR"
    assert batch(scans, out, modality="MR", workers=1).cases[0].reused
    wrong = batch(scans, out, modality="ct", workers=1).cases[0]
    assert not wrong.reused and wrong.quality != "good"
    with pytest.raises(InputError, match="'ct' or 'mr'"):
        batch(scans, out, modality="pet")


def test_a_cluster_that_loses_a_worker_gives_each_case_once_and_as_it_is_locally(scans, local, tmp_path):
    out, file = tmp_path / "out", tmp_path / "scheduler.json"
    with ExitStack() as running:

        def dask(*arguments):
            process = start(
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
                "--scheduler-file",
                file,
                cwd=tmp_path,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
            )
            running.callback(process.wait)
            running.callback(process.kill)
            return process

        dask("scheduler", "--port", 0)
        workers = [dask("worker", "--nthreads", 1, "--no-nanny") for _ in range(2)]
        with Client(scheduler_file=file, timeout=60) as client:
            client.wait_for_workers(2, 60)
            command = start(
                "FaceReconstructionLib", "batch", scans, "--out", out, "--scheduler", client.scheduler.address
            )
            running.callback(command.kill)
            wait_for(lambda: any(out.glob("cases/*/.unfinished-*")) and all(client.processing().values()))
            workers[0].send_signal(signal.SIGKILL)
            assert command.wait(120) == 0 and len(client.nthreads()) == 1
    assert table(out) == table(local[0])
    for name in ("a", "b", "c", "d"):
        ours, theirs = (
            {path.name: path.read_bytes() for path in (one / "cases" / name).iterdir()}
            for one in (local[0], out)
        )
        assert ours == theirs


def test_a_table_of_skulls_with_what_is_known_of_each(tmp_path, anatomy, head):
    write_ply(tmp_path / "one.ply", anatomy.skull_surface(head))
    (tmp_path / "cases.csv").write_text(
        "Our cases\nID;Path;Sex;Weight;Site\n../x;one.ply;F;90;a\n007;lost.ply;;;b\n"
    )
    lost, done = batch(tmp_path / "cases.csv", tmp_path / "out", task="reconstruct").cases
    assert (lost.name, done.name, done.quality) == (
        "007",
        "../x",
        "good",
    ) and "does not exist" in lost.warnings[0]
    result = json.loads((tmp_path / "out" / "cases" / "..%2Fx" / "result.json").read_text())
    assert result["stated"] == {"sex": "female", "weight": 90}
    with pytest.raises(InputError, match="overwrite the input"):
        batch(tmp_path / "cases.csv", tmp_path, task="reconstruct")


def test_a_bids_tree_gives_each_sessions_t1_or_else_its_next_best(tmp_path):
    wanted = ["sub-1/anat/sub-1_T1w.nii.gz", "sub-2/ses-a/anat/sub-2_ses-a_T2w.nii"]
    others = [
        "sub-1/anat/sub-1_T2w.nii.gz",
        "sub-1/anat/sub-1_T1w.json",
        "sub-1/func/sub-1_bold.nii",
        "derivatives/sub-1/anat/sub-1_T1w.nii",
    ]
    for name in wanted + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    cases = read_cases(tmp_path, VOLUME_SUFFIXES, None, tmp_path / "out")[0]
    assert {case.name: case.path for case in cases} == {
        "sub-1_T1w": tmp_path / wanted[0],
        "sub-2_ses-a_T2w": tmp_path / wanted[1],
    }


def test_a_job_that_kills_its_process_shifts_no_other_and_workers_have_one_thread():
    jobs = [
        partial(abs, -1),
        partial(os._exit, 3),
        partial(os.getenv, "OPENBLAS_NUM_THREADS"),
        *(partial(abs, -n) for n in range(12)),
    ]
    with Workers(2) as pool:
        assert list(pool.each(jobs, if_killed=lambda job: "died")) == [1, "died", "1", *range(12)]


@pytest.fixture
def finished(scans, local, tmp_path):
    """A copy of the scans and their results."""
    return shutil.copytree(scans, tmp_path / "scans"), shutil.copytree(local[0], tmp_path / "out")


def record(folder):
    return json.loads((folder / "result.json").read_text())


def erase_half_of_the_cavity(folder):
    image = sitk.ReadImage(folder / "segmentation.seg.nrrd")
    labels = sitk.GetArrayFromImage(image)
    labels[::2][labels[::2] == 4] = 1
    edited = sitk.GetImageFromArray(labels)
    edited.CopyInformation(image)
    sitk.WriteImage(edited, folder / "segmentation.seg.nrrd")
    return (folder / "segmentation.seg.nrrd").read_bytes()


def test_a_case_that_now_fails_or_is_dropped_keeps_no_current_result(finished):
    scans, out = finished
    (scans / "a.nrrd").write_text("cut short")
    (scans / "b.nrrd").unlink()
    done = batch(scans, out, workers=1)
    assert [(row["id"], row["quality"]) for row in table(out)][:2] == [("a", "failed"), ("broken", "failed")]
    assert [path.name for path in (out / "cases/a").iterdir()] == ["set-aside-1"]
    assert not (out / "cases/b").exists()
    assert record(out / "cases/a/set-aside-1")["files"] == record(out / "set-aside-1/cases/b")["files"]
    assert "these cases: a." in done.verdict.warnings[-1] and "(b)" in record(out)["warnings"][-1]


def test_after_measure_every_file_agrees_and_the_edit_outlives_the_next_batch(finished, fitted):
    scans, out = finished
    case, name = out / "cases/a", "Intracranial volume"
    before, edited = record(case)["measurements"][name], erase_half_of_the_cavity(case)
    batch(scans, out, workers=1)
    assert "Run measure" in table(out)[0]["warnings"]
    volume = measure(case)[0].value
    assert volume == pytest.approx(before / 2, rel=0.02) and record(case)["measurements"][name] == volume
    assert f"<td>{name}</td><td>{volume:.0f} ml</td>" in (case / "report.html").read_text()
    after = table(out)
    assert float(after[0][name]) == round(volume, 2) and "Run measure" not in after[0]["warnings"]
    assert not list(out.rglob("set-aside-*"))
    batch(scans, out, workers=1)
    assert table(out) == after
    fitted.save(case)
    assert (case / "set-aside-1/segmentation.seg.nrrd").read_bytes() == edited
    assert measure(case / "set-aside-1")[0].value == volume


def test_a_batch_without_hashes_resumes_with_what_was_measured_since(finished):
    scans, out = finished
    for path in out.rglob("result.json"):
        old = {
            key: value for key, value in record(path.parent).items() if key not in ("command", "file_sha256")
        }
        path.write_text(
            json.dumps(old | {"files": [name for name in old["files"] if name != "thumbnail.jpg"]})
        )
    (out / "cases/a/measurements.csv").write_text(
        "measure,value,unit,published\nIntracranial volume,999.5,ml,\n"
    )
    assert sum(one.reused for one in batch(scans, out, workers=1).cases) == 4
    assert table(out)[0]["Intracranial volume"] == "999.5"
    measure(out / "cases/a")
    assert "999.5" in (out / "cases/a/set-aside-1/measurements.csv").read_text()
    assert float(table(out)[0]["Intracranial volume"]) > 1200
    assert "thumbnail.jpg" in record(out / "cases/a")["files"]  # so that it leaves with the rest
