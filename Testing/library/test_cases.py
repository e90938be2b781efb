"""Which cases a batch finds, and a cluster that cannot do them."""

import threading
import time
from functools import partial

import pytest
from distributed import LocalCluster

from FaceReconstructionLib import Attributes, FaceReconstructionError, batch, workers
from FaceReconstructionLib.io.meshes.reading import MESH_SUFFIXES
from FaceReconstructionLib.io.output import claimed
from FaceReconstructionLib.io.tables.cases import read_cases
from FaceReconstructionLib.io.volumes.files import VOLUME_SUFFIXES


def tree(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root, source=None, suffixes=VOLUME_SUFFIXES, **options):
    cases, warnings = read_cases(source or root, suffixes, None, root / "out", **options)
    return {case.name: case.problem or case.path.relative_to(root).as_posix() for case in cases}, warnings


def test_a_folder_for_each_subject(tmp_path):
    tree(
        tmp_path,
        "a/any.nii.gz b/T2.nii b/day1/MPRAGE.nii b/MPRAGE_ph.nii b/t1_mask.nii b/.t1.nii c/x.nii c/y.nii",
    )
    tree(tmp_path, "d/t1_real.nii e/labels.nrrd f.nii f_ph.nii g.zip notes.txt set-aside-1/a.nii")
    (tmp_path / "e/IM1").write_bytes(bytes(128) + b"DICM")
    cases, warnings = found(tmp_path)
    assert "several scans (x.nii, y.nii)" in cases.pop("c") and "d has no usable scan" in cases.pop("d")
    assert cases == {"a": "a/any.nii.gz", "b": "b/day1/MPRAGE.nii", "e": "e", "f": "f.nii"}
    assert [text.rsplit(": ")[-1] for text in warnings] == ["g.zip.", "f_ph.nii.", "b/MPRAGE.nii."]


def test_an_analyze_pair_is_one_scan_and_the_output_is_no_subject(tmp_path):
    tree(tmp_path, "a.hdr a.img b/x.hdr b/x.img")
    with claimed(tmp_path / "b/results"), claimed(tmp_path / "runs/first"):
        assert found(tmp_path, suffixes=(".hdr", ".img")) == ({"a": "a.hdr", "b": "b/x.hdr"}, [])


def test_for_a_reconstruction_a_subjects_skull_is_taken(tmp_path):
    tree(tmp_path, "a/skin.ply a/skull.ply a/segmentation.seg.nrrd b/t1.nii b/ct.nii")
    cases, _ = found(tmp_path, suffixes=VOLUME_SUFFIXES + MESH_SUFFIXES, for_bone=True)
    assert cases == {"a": "a/skull.ply", "b": "b/ct.nii"}


@pytest.mark.parametrize("source", ["", "participants.tsv"])
def test_a_bids_tree_with_its_participants(tmp_path, source):
    parts = [f"sub-1/anat/sub-1_part-{part}_T1w.nii" for part in ("mag", "phase", "real", "imag")]
    tree(
        tmp_path,
        " ".join(parts) + " sub-2/ses-a/anat/sub-2_ses-a_part-phase_T1w.nii sub-3/func/sub-3_bold.nii",
    )
    tree(tmp_path, "sub-2/ses-a/anat/sub-2_ses-a_T2w.nii sub-2/ses-b/func/sub-2_ses-b_bold.nii")
    rows = "participant_id age sex hand|sub-1 480 M r|sub-2 n/a F l|sub-3 240 F r|sub-4 360 M r"
    (tmp_path / "participants.tsv").write_text(rows.replace(" ", "\t").replace("|", "\n"))
    (tmp_path / "participants.json").write_text('{"age": {"Units": "months"}}')
    cases, warnings = read_cases(tmp_path / source, VOLUME_SUFFIXES, None, tmp_path / "out")
    assert [(case.name, case.attributes, "no usable scan" in case.problem) for case in cases] == [
        ("sub-1_part-mag_T1w", Attributes("male", 40), False),
        ("sub-2_ses-a_T2w", Attributes("female"), False),
        ("sub-3", Attributes("female", 20), True),
    ]
    assert [
        cause in text for cause, text in zip(("sub-2/ses-b", "hand", "sub-4"), warnings, strict=True)
    ] == [True] * 3


def test_a_subject_with_no_usable_scan_is_a_failed_row(tmp_path):
    tree(tmp_path, "sub-1/anat/sub-1_part-phase_T1w.nii")
    batch(tmp_path, tmp_path / "out", workers=1)
    assert 'sub-1,failed,"sub-1 has no usable scan' in (tmp_path / "out/cases.csv").read_text()


def test_a_case_table_is_read_by_its_headings(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text('Subject,Scan,Age (y),Weight (kg),Cost\na,in\\a.nii,70,100,"1,450"\n')
    (case,), warnings = read_cases(table, VOLUME_SUFFIXES, None, tmp_path / "out")
    assert (case.name, case.path, case.attributes) == (
        "a",
        tmp_path / "in/a.nii",
        Attributes(age=70, weight=100),
    )
    assert warnings == ["These columns of the table were not used: Cost."]
    table.write_text("File\nin/a.nii.gz\n")
    assert found(tmp_path, table) == ({"a": "in/a.nii.gz"}, [])


@pytest.fixture
def empty_cluster():
    with LocalCluster(
        n_workers=0, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        yield cluster


def test_a_scheduler_with_no_workers_gives_a_message(empty_cluster, monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 1.5)
    with (
        pytest.raises(FaceReconstructionError, match="has had no workers"),
        workers.Workers(scheduler=empty_cluster.scheduler_address) as pool,
    ):
        list(pool.each([partial(abs, -1)]))


def test_a_scheduler_that_is_lost_gives_a_message(empty_cluster):
    closing = threading.Timer(0.5, empty_cluster.close)
    with (
        pytest.raises(FaceReconstructionError, match="was lost"),
        workers.Workers(scheduler=empty_cluster.scheduler_address) as pool,
    ):
        closing.start()
        list(pool.each([partial(time.sleep, 0)]))
    closing.join()
