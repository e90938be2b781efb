"""A refit labels again only where the head has moved, and only if the earlier labels can be trusted."""

import numpy as np
import pytest

from FaceReconstructionLib import Volume, fit, read_volume, write_volume
from FaceReconstructionLib.background.jobs import FitJob
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.volumes.segmentations import read_segmentation, write_segmentation
from FaceReconstructionLib.progress import silent
from FaceReconstructionLib.segmentation import labelling
from FaceReconstructionLib.segmentation.labelling import labels_of
from FaceReconstructionLib.segmentation.labels import Label
from FaceReconstructionLib.segmentation.marked import follow_points
from FaceReconstructionLib.segmentation.mr.labelling import _wall_off_air


@pytest.fixture
def labelled_shares(monkeypatch, t1):
    """Of the scan, each time that an MR is labelled."""
    shares, label_mr = [], labelling.label_mr

    def counting(layout, *others):
        shares.append(layout.grid.voxels.size / t1.voxels.size)
        return label_mr(layout, *others)

    monkeypatch.setattr(labelling, "label_mr", counting)
    return shares


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "first")
    return tmp_path / "first"


@pytest.mark.parametrize("through_files", [False, True])
@pytest.mark.parametrize(
    ("name", "step"), [("vertex", [0, 0, -3]), ("zygion_left", [3, 0, 0]), ("nasion", [0, -3, 0])]
)
def test_a_part_is_labelled_as_the_whole_would_be(
    model, t1, fitted, saved, labelled_shares, name, step, through_files
):
    point = fitted.landmarks[f"skull_{name}"] + fitted.pose.turn(np.array(step, float))
    result = fit(t1, model=model, previous=saved if through_files else fitted, bone_points=[point])
    changed = result.segmentation.voxels != fitted.segmentation.voxels
    assert len(labelled_shares) == 1 and labelled_shares[0] < 0.15
    assert changed.sum() > 100 and length(t1.to_world(np.argwhere(changed)) - point).max() < 70

    whole = labels_of(model.prior, result.scan, result.findings, t1)
    follow_points(whole, model.prior.anatomy, result.vertices, result.scan, result.corrections)
    bone = [np.isin(one.voxels, [Label.CRANIUM, Label.MANDIBLE]) for one in (whole, result.segmentation)]
    assert (bone[0] != bone[1]).sum() < 0.005 * bone[0].sum()
    assert (whole.voxels == result.segmentation.voxels)[changed].mean() > 0.9


def test_edited_labels_are_not_passed_off_as_the_refits(model, t1, fitted, saved):
    edited = read_segmentation(saved / "segmentation.seg.nrrd")
    voxels = edited.layers[0].voxels
    voxels[voxels == Label.EYES] = Label.CRANIUM
    write_segmentation(saved / "segmentation.seg.nrrd", edited.layers[0], edited.segments)
    eyes = [(one.segmentation.voxels == Label.EYES).sum() for one in (fitted, fit(t1, previous=saved))]
    assert eyes[0] > 1000 and eyes[1] == pytest.approx(eyes[0], rel=0.05)


def test_another_scan_on_the_same_grid_is_labelled_afresh(model, t1, tmp_path, labelled_shares):
    scan, out = tmp_path / "t1.nrrd", tmp_path / "out"
    write_volume(scan, t1)
    fit(scan, out, model=model)
    fit(scan, out, model=model, previous=out)
    assert labelled_shares == [1]
    write_volume(scan, t1.holding(read_volume(scan).voxels + 1))
    fit(scan, out, model=model, previous=out)
    assert labelled_shares == [1, 1]


def test_a_point_that_slicer_no_longer_gives_leaves_the_labels(t1, labelled_shares):
    first = FitJob(t1, None).run(silent)
    vertices, marks = np.vstack([first.skin.vertices, first.skull.vertices]), first.landmarks
    tongue = (marks["skull_gonion_left"] + marks["skull_gonion_right"]) / 2 + [0, 25, 0]

    def is_air(*points):
        labels = FitJob(t1, None, previous=vertices, air_points=np.reshape(points, (-1, 3))).run(silent)
        return labels.segmentation.resampled_like(Volume.around(tongue[None], 1.0, 0)).voxels == Label.AIR

    assert is_air(tongue) and is_air(tongue) and labelled_shares == [1]
    assert not is_air()


def test_air_at_the_end_of_a_row_is_not_beside_the_start_of_the_next():
    labels = np.full((4, 4, 4), Label.SOFT_TISSUE, np.uint8)
    labels[..., 0], labels[..., -1] = Label.INTRACRANIAL, Label.AIR
    labels[2, 2, 1] = Label.AIR
    _wall_off_air(labels)
    assert np.argwhere(labels == Label.CRANIUM).tolist() == [[2, 2, 1]]
