"""What a fit guessed stays a guess in Slicer's nodes, scenes and files."""

import json
from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk
from scene_tools import put_under, vertices
from shapes import random_pose
from slicer_host.proxy import unwrap

from FaceReconstructionLib import InputError, fit
from FaceReconstructionLib.geometry.record import Record
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_surface
from FaceReconstructionLib.io.volumes.segmentations import read_segmentation
from FaceReconstructionLib.segmentation.segments import labels_in

CUT_MM = 5.0  # the scan below this height is masked out


@pytest.fixture(scope="module")
def top(t1, model):
    scan = t1.binned(2.0)
    return fit(scan, mask=scan.holding(scan.positions()[..., 2] < CUT_MM), model=model)


@pytest.fixture
def panel(host, add, top, monkeypatch):
    """MRI Fitting, after Fit has given that result."""
    from FaceReconstructionSlicer.logic import fit_logic

    monkeypatch.setattr(fit_logic, "runInBackground", lambda job, progress: top.outputs())
    ui = host.select("MRIFitting")
    ui.volumeSelector.setCurrentNode(add(top.volume, "T1"))
    host.click(ui.fitButton)
    return ui


def paint(ui, segment_id, change):
    node, scan = ui.segmentationSelector.currentNode(), ui.volumeSelector.currentNode()
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(node, segment_id, scan)
    slicer.util.updateSegmentBinaryLabelmapFromArray(change(voxels).astype(np.uint8), node, segment_id, scan)


def test_send_skull_sends_what_was_painted_and_the_report_has_the_bone(host, panel, top, anatomy, tmp_path):
    logic, skull = host.panel("MRIFitting").logic, panel.skullSelector.currentNode()
    assert logic.sendToReconstruction(skull) is skull
    _, forward, up = np.moveaxis(top.volume.positions(), -1, 0)
    paint(panel, "Segment_2", lambda voxels: voxels * ~((forward < -30) & (up > 70)))
    panel.segmentationSelector.currentNode().GetSegmentation().GetSegment("Segment_2").SetName("Schädel")
    host.click(panel.sendButton)
    ui = host.panels["Reconstruction"].ui
    assert ui.inputSelector.currentNode() is panel.segmentationSelector.currentNode()
    host.click(ui.reconstructButton)
    host.reopen_scene(tmp_path / "scene.mrb")
    host.dialog_answers.append(str(tmp_path / "face"))
    host.click(ui.exportButton)

    completed = read_surface(tmp_path / "face" / "skull.ply")
    _, forward, up = completed.vertices.T
    assert completed.seen[(forward > 0) & (up > 70)].mean() > 0.9
    assert completed.seen[(forward < -40) & (up > 80)].mean() < 0.02
    assert not completed.seen[up < CUT_MM - 3].any()
    result = json.loads((tmp_path / "face" / "result.json").read_text())
    assert result["quality"] == "check" and result["evidence"]

    from FaceReconstructionSlicer.logic.face_logic import _givenBone

    node, pose = ui.skullSelector.currentNode(), random_pose(1)
    bone = _givenBone(node, completed.moved_to(pose(completed.vertices))).compacted()
    assert pose.inverse()(bone.vertices)[:, 2].min() == pytest.approx(CUT_MM + 2, abs=4)


def test_save_report_writes_the_fit_as_it_now_is(host, panel, top, tmp_path):
    paint(panel, "Segment_4", lambda voxels: voxels * (top.volume.positions()[..., 0] > 0))
    host.reopen_scene(tmp_path / "scene.mrb")
    host.dialog_answers.append(str(tmp_path / "slicer"))
    host.click(panel.exportButton)
    top.save(tmp_path / "library")
    ours, theirs = (
        json.loads((tmp_path / name / "result.json").read_text()) for name in ("slicer", "library")
    )
    for key in ("quality", "evidence", "weighting", "attributes", "files"):
        assert ours[key] == theirs[key], key
    assert np.array_equal(read_surface(tmp_path / "slicer" / "skull.ply").seen, top.skull.seen)
    labels = labels_in(read_segmentation(tmp_path / "slicer" / "segmentation.seg.nrrd"))
    labels = labels.resampled_like(top.volume)  # Slicer reverses the slices of a left-handed scan
    assert np.array_equal(labels.voxels == 2, top.segmentation.voxels == 2)
    assert np.sum(labels.voxels == 4) == pytest.approx(np.sum(top.segmentation.voxels == 4) / 2, rel=0.1)
    points = json.loads((tmp_path / "slicer" / "landmarks.mrk.json").read_text())["markups"][0][
        "controlPoints"
    ]
    described = {point["label"]: point["description"] for point in points}
    assert "estimated" in described["skin_gnathion"] and "automatic" in described["skin_glabella"]
    assert "Published" in panel.measurementsLabel.text


@pytest.mark.parametrize("released", [False, True])
def test_a_segmentation_keeps_its_record_when_hardened_and_saved(host, panel, released, tmp_path):
    from FaceReconstructionSlicer.scene.segmentations import boneFromSegments

    node, pose = panel.segmentationSelector.currentNode(), random_pose(2)
    segment, terminology = node.GetSegmentation().GetSegment("Segment_3"), vtk.reference("")
    assert segment.GetTag("TerminologyEntry", terminology) and "SCT^91609006^Mandible" in str(terminology)
    if released:
        for segment_id in node.GetSegmentation().GetSegmentIDs():
            node.GetSegmentation().GetSegment(segment_id).RemoveTag("FaceReconstruction.Coverage")
    for moved in (node, panel.skullSelector.currentNode()):
        put_under(pose, moved)
        moved.HardenTransform()
    host.reopen_scene(tmp_path / "scene.mrb")
    bone = boneFromSegments(panel.segmentationSelector.currentNode(), ["Segment_2", "Segment_3"])
    points = bone.to_world(np.argwhere(bone.voxels))
    seen, up = bone.coverage.at(points).seen, pose.inverse()(points)[:, 2]
    assert seen[up > CUT_MM + 12].all() and not seen[up < CUT_MM - 3].any()


@pytest.mark.parametrize("suffix", ["ply", "stl", "obj", "vtk", "vtp"])
def test_a_loaded_mesh_keeps_its_marks_in_a_saved_scene(host, anatomy, head, suffix, tmp_path):
    from FaceReconstructionSlicer.scene.inputs import surfaceFromNode

    skull = anatomy.skull_surface(head)
    write_surface(tmp_path / f"a.{suffix}", replace(skull, record=Record.of(skull.vertices[:, 2] < 0)))
    write_surface(tmp_path / f"b.{suffix}", replace(skull, defaced=True))
    for name in "ab":
        slicer.modules.models.logic().AddModel(str(tmp_path / f"{name}.{suffix}"))
    host.reopen_scene(tmp_path / "scene.mrb")
    node = slicer.util.getNode("a")
    assert np.array_equal(surfaceFromNode(node).seen, vertices(node)[:, 2] >= 0)
    with pytest.raises(InputError, match="face was removed"):
        host.panel("Reconstruction").logic.reconstruct(slicer.util.getNode("b"))


def test_a_selector_that_repeats_its_signal_keeps_the_chosen_segment(host, add, panel):

    ui, node = host.select("Reconstruction"), panel.segmentationSelector.currentNode()
    ui.inputSelector.setCurrentNode(node)
    ui.segmentComboBox.currentText = "Mandible"
    unwrap(ui.inputSelector).currentNodeChanged.emit(node)
    assert ui.segmentComboBox.currentText == "Mandible"
    host.select("SegmentEditor")
    node.GetSegmentation().GetSegment("Segment_3").SetName("Jaw")
    node.GetSegmentation().RemoveSegment("Segment_1")
    assert host.select("Reconstruction").segmentComboBox.currentText == "Jaw"
    ui.inputSelector.setCurrentNode(panel.skullSelector.currentNode())
    ui.inputSelector.setCurrentNode(node)
    assert ui.segmentComboBox.currentText == "All that are bone"
