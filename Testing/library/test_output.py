"""What a run does with the files that it finds in its way."""

import errno
import json
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

import FaceReconstructionLib as fr
from FaceReconstructionLib.background import child_process, jobs
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.io.archive import read_archive, write_archive
from FaceReconstructionLib.io.case_folders import Case
from FaceReconstructionLib.io.output import (
    amending,
    announcements,
    check_destination,
    claimed,
    result_folder,
    saving,
)
from FaceReconstructionLib.memory import OutOfMemory, enough_memory
from FaceReconstructionLib.reports.page import Page
from FaceReconstructionLib.workflows import batch
from FaceReconstructionLib.workflows.results.summary import write_summary

COMMANDS = [
    "fit a",
    "reconstruct a",
    "skull a",
    "build a",
    "apply a --model b",
    "train",
    "evaluate",
    "demo",
    "batch a",
    "landmark a",
    "convert a",
]


def save(folder, files, command="fit"):
    """A result of these names and texts. Gives what was announced."""
    with announcements() as notes, result_folder(folder, command) as draft:
        put(draft, files)
        write_summary(draft, fr.Verdict(), Page("A result", fr.Verdict()))
    return notes


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def texts(folder, summaries=False):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): path.read_text()
        for path in files
        if summaries or path.name not in ("result.json", "report.html")
    }


def test_an_unedited_result_is_replaced_whole_and_other_files_stay(tmp_path):
    save(tmp_path, {"skull.ply": "1", "samples/a.ply": "1"})
    put(tmp_path, {"notes.txt": "mine"})
    assert save(tmp_path, {"skull.ply": "2"}) == []
    assert names_in(tmp_path) == ["notes.txt", "report.html", "result.json", "skull.ply"]
    assert texts(tmp_path) == {"skull.ply": "2", "notes.txt": "mine"}


@pytest.mark.parametrize("edited", ["labels.nrrd", "report.html", "result.json"])
def test_an_edited_result_is_set_aside_with_its_companions_and_that_is_said(tmp_path, edited):
    save(tmp_path, {"skull.ply": "1", "labels.nrrd": "good"})
    put(tmp_path, {edited: (tmp_path / edited).read_text().replace("good", "check")})
    before = texts(tmp_path, summaries=True)
    (note,) = save(tmp_path, {"skull.ply": "2", "labels.nrrd": "2"})
    assert texts(tmp_path / "set-aside-1", summaries=True) == before
    assert note == f"Set aside in the folder set-aside-1: the earlier result, with your changes to {edited}."
    assert json.loads((tmp_path / "result.json").read_text())["warnings"] == [note]
    assert f"<ul><li>{note}</li></ul>" in (tmp_path / "report.html").read_text()
    assert save(tmp_path, {"skull.ply": "3"}) == []  # our own note is no edit


def test_a_result_that_was_edited_before_it_was_saved_is_set_aside_too(tmp_path):
    with result_folder(tmp_path, "fit") as draft:
        put(draft, {"labels.nrrd": "painted"})
        write_summary(draft, fr.Verdict(), Page("From Slicer", fr.Verdict()), edited_by_user=True)
    save(tmp_path, {"labels.nrrd": "fresh"})
    assert texts(tmp_path) == {"labels.nrrd": "fresh", "set-aside-1/labels.nrrd": "painted"}


def test_the_users_own_files_are_set_aside_and_an_earlier_set_aside_stays(tmp_path):
    mine = {
        "result.json": '{"files": ["notes.txt"]}',
        "report.html": "mine",
        "SKULL.ply": "mine",
        "samples": "mine",
    }
    put(tmp_path, mine | {"notes.txt": "mine", "set-aside-1/SKULL.ply": "older", "Set-Aside-2": "a file"})
    save(tmp_path, {"skull.ply": "ours", "samples/a.ply": "ours"})
    assert texts(tmp_path / "set-aside-3", summaries=True) == mine
    assert texts(tmp_path / "set-aside-1") == {"SKULL.ply": "older"} and (tmp_path / "notes.txt").exists()


def test_links_are_set_aside_still_working_and_what_they_lead_to_is_untouched(tmp_path):
    out, theirs = tmp_path / "out", {"skull.ply": "ours", "samples/a.ply": "theirs"}
    put(tmp_path / "elsewhere", theirs)
    out.mkdir()
    for name in ("skull.ply", "samples", "dangling"):
        (out / name).symlink_to(f"../elsewhere/{name}")
    save(out, {"skull.ply": "ours", "samples/a.ply": "ours", "dangling": "ours"})
    assert texts(tmp_path / "elsewhere") == theirs
    for name in ("skull.ply", "samples", "dangling"):
        assert (out / "set-aside-1" / name).resolve() == tmp_path / "elsewhere" / name
        assert not (out / name).is_symlink()


def test_a_result_never_reaches_outside_its_folder(tmp_path):
    save(tmp_path / "out", {"a": "1"})
    put(tmp_path, {"outside": "mine"})
    record = json.loads((tmp_path / "out/result.json").read_text())
    record["files"] += ["../outside", str(tmp_path / "outside"), 3]
    put(tmp_path, {"out/result.json": json.dumps(record)})
    save(tmp_path / "out", {"a": "2"})
    assert texts(tmp_path) == {"outside": "mine", "out/a": "2", "out/set-aside-1/a": "1"}


def test_another_commands_result_leaves_whole_with_its_cache_and_cases(tmp_path):
    earlier = {"model": "1", "cache/ct-a-0123456789ab.zip": "1"}
    save(tmp_path, {"model": "1"}, "train")
    put(tmp_path, earlier | {"cache/mine.zip": "mine"})
    assert save(tmp_path, {"model": "1"}, "train") == []
    save(tmp_path / "cases/a", {"thumbnail.jpg": "1"})
    save(tmp_path / "cases/by-hand", {"skin.ply": "1"})
    assert "which train wrote" in save(tmp_path, {"face.ply": "2"}, "reconstruct")[0]
    assert texts(tmp_path / "set-aside-1") == earlier | {"cases/a/thumbnail.jpg": "1"}
    assert (tmp_path / "cache/mine.zip").exists() and names_in(tmp_path / "cases") == ["by-hand"]


def test_a_result_inside_a_result_is_not_mixed_with_a_later_one(tmp_path):
    def demo():
        with result_folder(tmp_path, "demo") as draft:
            save(draft / "fit", {"skull.ply": "demo"})
            write_summary(draft, fr.Verdict(), Page("Demo", fr.Verdict()))

    demo()
    demo()
    assert texts(tmp_path) == {"fit/skull.ply": "demo"}
    save(tmp_path / "fit", {"skull.ply": "patient", "skull.stl": "patient"})
    demo()
    assert texts(tmp_path / "fit") == {"skull.ply": "demo"}
    assert texts(tmp_path / "set-aside-1/fit") == {"skull.ply": "patient", "skull.stl": "patient"}


def test_a_result_without_hashes_is_set_aside_whole(tmp_path):
    record = {"quality": "good", "warnings": [], "files": ["skin.ply", "skull.ply"], "version": "0.1.0"}
    old = {"skin.ply": "1", "skull.ply": "1", "thumbnail.jpg": "1", "result.json": json.dumps(record)}
    put(tmp_path, old)
    save(tmp_path, {"skull.ply": "2"})
    assert texts(tmp_path / "set-aside-1", summaries=True) == old and not (tmp_path / "skin.ply").exists()


def test_an_old_result_that_was_amended_since_is_still_known_as_old(tmp_path):
    record = json.dumps({"quality": "good", "warnings": [], "files": ["cases.csv"], "version": "0.1.0"})
    put(tmp_path, {"cases.csv": "1", "result.json": record})
    with amending(tmp_path) as draft:
        put(draft, {"cases.csv": "2", "result.json": record})
    assert "which version 0.1.0 wrote" in save(tmp_path, {"cases.csv": "3"}, "batch")[0]


NAMES = st.sampled_from(["a", "A", "b", "c/d", "c/e"])
STEPS = st.tuples(st.sampled_from(["fit", "skull", "user", "user", "single"]), st.sets(NAMES, min_size=1))


@given(st.lists(STEPS, min_size=4, max_size=10))
def test_no_order_of_runs_and_edits_loses_a_word_of_the_users(tmp_path_factory, steps):
    folder, written = tmp_path_factory.mktemp("out"), set()
    for number, (who, names) in enumerate(steps):
        files = {name: f"{who} {number} {name}" for name in names}
        if who == "user":
            written -= {texts(folder).get(name) for name in names}
            written |= set(files.values())
            put(folder, files)
        elif who == "single":
            with saving(folder / min(names)) as draft:
                draft.write_text(files[min(names)])
        else:
            save(folder, files, who)
            current = {name: text for name, text in texts(folder).items() if "set-aside" not in name}
            assert {
                name: text for name, text in current.items() if text.startswith(("fit", "skull"))
            } == files
        assert written <= set(texts(folder).values())


@pytest.mark.parametrize("moves", range(9))
def test_a_kill_at_any_move_of_the_swap_is_undone(tmp_path, monkeypatch, moves):
    out, killed, rename, done = tmp_path / "out", tmp_path / "killed", Path.rename, []
    save(out, {"a": "1", "b": "1"})
    put(out, {"a": "edited"})
    before = texts(out, summaries=True)

    def watched(source, target):
        if len(done) == moves:
            shutil.copytree(out, killed)
        done.append(source)
        return rename(source, target)

    with monkeypatch.context() as patched:
        patched.setattr(Path, "rename", watched)
        save(out, {"a": "2", "new/c": "2"})
    with pytest.raises(OSError, match="again"), result_folder(killed, "fit"):
        raise OSError("again")
    assert texts(killed, summaries=True) == (before if moves < 8 else texts(out, summaries=True))


def test_a_single_file_is_replaced_only_if_we_wrote_it_as_it_is(tmp_path, capsys):
    out = tmp_path / "out/points.csv"

    def convert(x):
        put(tmp_path, {"in.csv": f"label,x,y,z\nn,{x},2,3\n"})
        assert main(["convert", str(tmp_path / "in.csv"), "--out", str(out)]) == 0
        return capsys.readouterr().out.count("Set aside")

    put(out.parent, {"points.csv": "mine"})
    assert [convert(1), convert(2)] == [1, 0]
    out.write_text("edited")
    assert convert(3) == 1
    ours = out.read_text()
    assert texts(out.parent) == {
        "points.csv": ours,
        "set-aside-1/points.csv": "mine",
        "set-aside-2/points.csv": "edited",
    }


def test_an_input_among_the_earlier_results_is_refused(tmp_path):
    save(tmp_path, {"labels.nrrd": "1"})
    with pytest.raises(fr.InputError, match="overwrite the input"):
        check_destination(tmp_path, ["face.ply"], [tmp_path / "labels.nrrd"])


def test_results_are_never_written_in_a_private_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with saving(tmp_path / "a") as file, result_folder(tmp_path / "out", "fit") as draft:
        assert file.parent.stat().st_mode == draft.stat().st_mode == (tmp_path / "plain").stat().st_mode
        file.touch()
        write_summary(draft, fr.Verdict(), Page("", fr.Verdict()))


@contextmanager
def full_disk():
    """Permissions do not bind root, but this does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unwritable_destination_is_refused_before_any_input_is_read(tmp_path, capsys, command):
    with full_disk():
        status = main([*command.split(), "--out", str(tmp_path / "new/out.csv")])
    assert status == 2 and "cannot be written into" in capsys.readouterr().err
    assert names_in(tmp_path) == []


def test_a_second_run_is_refused_and_a_killed_one_leaves_no_lock(tmp_path, capsys):
    script = (
        "import sys, pathlib\nfrom FaceReconstructionLib.io.output import claimed\n"
        "with claimed(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as first:
        first.stdout.readline()
        for command in (*(f"{one} --out" for one in COMMANDS[:-2]), "measure"):
            assert main([*command.split(), str(tmp_path)]) == 1
            assert capsys.readouterr().err.startswith(f"Another run is writing to {tmp_path}.")
        first.kill()
    with claimed(tmp_path):
        pass
    assert names_in(tmp_path) == []


def as_damage():
    try:
        sitk.Image([60_000] * 3, sitk.sitkFloat64)
    except RuntimeError as error:
        raise fr.InputError("The file is damaged.") from error


def raising(error):
    def run():
        raise error

    return run


@pytest.mark.parametrize(
    "greedy",
    [
        lambda: np.zeros(2**58),
        as_damage,
        raising(RuntimeError("Exception thrown in SimpleITK Resample: std::bad_alloc")),
        raising(OSError(errno.ENOMEM, "Cannot allocate memory")),
    ],
)
def test_lack_of_memory_ends_with_a_sentence(tmp_path, monkeypatch, capsys, greedy):
    monkeypatch.setattr("FaceReconstructionLib.workflows.demo.generate_head", lambda *_: greedy())
    with pytest.raises(OutOfMemory):
        fr.demo(tmp_path)
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert capsys.readouterr().err.startswith("There is not enough memory")


def test_a_background_job_and_a_case_that_lack_memory_say_so(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs.SampleScanJob, "run", lambda *_: as_damage())
    write_archive(tmp_path / "job", jobs.SampleScanJob(0), {"job": "SampleScanJob"})
    child_process._answer(tmp_path)
    assert read_archive(tmp_path / "answer", str).startswith("There is not enough memory")
    monkeypatch.setattr(batch, "_run", lambda _: as_damage())
    case = batch._outcome(batch._Work(Case("a", tmp_path), "fit", tmp_path / "a", None, ""))
    assert case.quality == "failed" and case.warnings[0].startswith("There is not enough memory")


def test_other_errors_are_not_taken_for_lack_of_memory():
    with pytest.raises(fr.InputError, match="bad_alloc"), enough_memory():
        raise fr.InputError("bad_alloc.nii does not exist.")


def test_a_command_that_is_aborted_still_ends_with_a_sentence():
    script = "import os\nfrom FaceReconstructionLib.cli import main\n"
    script += "main._run = lambda *_: os._exit(134)\nmain.main()"
    done = subprocess.run([sys.executable, "-c", script, "info"], capture_output=True, text=True)
    assert "lack of memory" in done.stderr and done.stderr.count("\n") == 1
