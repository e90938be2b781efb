import os
import signal
import time

import numpy as np
import pytest
import slicer
from scene_tools import bend, children, file_in_study, node_ids, parent_item, put_under, vertices
from shapes import dice, posed, random_pose
from slicer_host.proxy import unwrap
from slicer_host.views import SliceView

from FaceReconstructionLib import InputError, Volume, fit
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.volumes.files import write_volume


@pytest.fixture
def scan(add, t1):
    return add(t1.binned(2.0), "T1")


def outputs(ui):
    return [
        s.currentNode()
        for s in (ui.skinSelector, ui.skullSelector, ui.segmentationSelector, ui.landmarksSelector)
    ]


def test_a_real_oblique_scan_from_pick_to_segment_editor_and_reconstruction(host, data, model):
    ui = host.select("MRIFitting")
    assert not ui.fitButton.enabled and "Pick a head" in ui.fitButton.toolTip
    path = data / "mr" / "t1-adi.nii.gz"
    scan = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "T1")
    study = file_in_study(scan)
    ui.volumeSelector.setCurrentNode(scan)
    host.click(ui.fitButton)

    skin, skull, segmentation, landmarks = outputs(ui)
    expected = fit(path, model=model)
    assert length(vertices(skull) - expected.skull.vertices).mean() < 0.3
    assert slicer.util.arrayFromMarkupsControlPoints(landmarks) == pytest.approx(
        expected.landmarks.points, abs=1.5
    )
    assert skin.GetDisplayNode().GetVisibility2D() and skull.GetDisplayNode().GetVisibility2D()
    cranium = segmentation.GetSegmentation().GetSegmentIdBySegmentName("Cranium")
    assert (
        dice(
            slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, cranium) > 0,
            expected.segmentation.voxels == 2,
        )
        > 0.97
    )
    assert [parent_item(node) for node in outputs(ui)] == [study] * 4
    assert "Quality" in ui.statusLabel.text and all(
        w in ui.statusLabel.text.replace("&#x27;", "'") for w in expected.verdict.warnings
    )

    host.click(ui.editButton)
    assert (host.current, host.editor.segmentation, host.editor.volume) == (
        "SegmentEditor",
        segmentation,
        scan,
    )
    host.click(host.select("MRIFitting").sendButton)
    sent = host.panels[host.current].ui
    assert sent.inputSelector.currentNode() is skull
    assert (
        sent.weightSlider.value == pytest.approx(expected.attributes.weight, abs=2)
        and not sent.weightCheckBox.checked
    )


@pytest.mark.parametrize("linear", [True, False])
def test_a_scan_under_a_transform_is_fitted_where_it_is_seen(host, add, t1, anatomy, head, linear):
    tilt, warp = random_pose(1), random_pose(2)
    scan = add(posed(t1.binned(2.0), tilt) if linear else t1.binned(2.0), "T1")
    if linear:
        put_under(warp, scan)
    truth = (warp.after(tilt) if linear else bend(scan))(head[anatomy.face])
    nodes = host.panel("MRIFitting").logic.fit(scan)
    assert nodes.skin.GetParentTransformNode() is None
    assert length(vertices(nodes.skin)[anatomy.face[anatomy.skin]] - truth).mean() < 2


def test_running_again_updates_the_outputs_but_spares_edits_and_other_patients(host, add, scan, t1, tmp_path):
    ui = host.select("MRIFitting")
    host.click(ui.fitButton)
    host.reopen_scene(tmp_path / "scene.mrb")
    first, before = outputs(ui), node_ids()
    assert None not in first and "good" in ui.statusLabel.text
    host.click(ui.fitButton)
    assert (outputs(ui), node_ids()) == (first, before)

    painted = slicer.util.arrayFromSegmentInternalBinaryLabelmap(first[2], "Segment_2")
    painted[tuple(np.argwhere(painted == 2)[500])] = 1
    edited = painted.copy()
    host.click(ui.fitButton)
    assert outputs(ui)[:2] == first[:2] and outputs(ui)[2] is not first[2] and "kept" in ui.statusLabel.text
    assert np.array_equal(slicer.util.arrayFromSegmentInternalBinaryLabelmap(first[2], "Segment_2"), edited)

    ui.volumeSelector.setCurrentNode(add(t1.binned(4.0), "Next patient"))
    assert outputs(ui) == [None] * 4


def test_deleting_an_output_never_makes_another_node_the_output(host, add, scan, fitted):
    add(fitted.skull, "The user's own model")
    ui = host.select("MRIFitting")
    host.click(ui.fitButton)
    for node in outputs(ui)[:2]:
        host.scene.RemoveNode(node)
    assert outputs(ui)[:2] == [None, None]


@pytest.mark.parametrize("how", ["cancel", "close scene", "unload"])
def test_stopping_takes_under_a_second_and_leaves_nothing(host, scan, how):
    ui = host.select("MRIFitting")
    before, stopped = node_ids(), []
    stop = {
        "cancel": lambda: host.click(ui.cancelButton),
        "close scene": host.scene.Clear,
        "unload": lambda: host.unload("MRIFitting"),
    }[how]

    def stop_once_running():
        if not children():
            return host.later(0.1, stop_once_running)
        assert not ui.fitButton.enabled and ui.progressBar.visible
        stop()
        stopped.append(time.monotonic())

    host.later(0.1, stop_once_running)
    host.click(ui.fitButton)
    assert time.monotonic() - stopped[0] < 1
    assert set(node_ids()) <= set(before) and not ui.cancelButton.visible
    while children():
        assert time.monotonic() - stopped[0] < 5, "the child outlived its launcher"
        time.sleep(0.05)


def test_slicer_opens_the_command_lines_files_in_the_right_place(host, add, fitted, t1, tmp_path):
    fitted.save(tmp_path)
    skull = slicer.modules.models.logic().AddModel(str(tmp_path / "skull.ply"))
    assert vertices(skull) == pytest.approx(fitted.skull.vertices, abs=1e-3)
    points = host.scene.GetNodeByID(
        slicer.modules.markups.logic().LoadMarkups(str(tmp_path / "landmarks.mrk.json"))
    )
    assert slicer.util.arrayFromMarkupsControlPoints(points) == pytest.approx(
        fitted.landmarks.points, abs=1e-3
    )
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(
        str(tmp_path / "segmentation.seg.nrrd")
    )
    mandible = node.GetSegmentation().GetSegmentIdBySegmentName("Mandible")
    loaded = slicer.util.arrayFromSegmentBinaryLabelmap(node, mandible, add(t1, "T1"))
    assert np.array_equal(loaded > 0, fitted.segmentation.voxels == 3)


def test_a_child_that_dies_gives_a_message(host, scan):
    def kill():
        if not children():
            return host.later(0.1, kill)
        for pid in children():
            os.kill(pid, signal.SIGKILL)

    ui = host.select("MRIFitting")
    host.later(0.3, kill)
    host.click(ui.fitButton)
    assert "stopped unexpectedly" in host.errors.pop()
    assert ui.fitButton.enabled and outputs(ui) == [None] * 4


def test_bad_input_is_a_plain_sentence(host, add, scan, tmp_path):
    ui = host.select("MRIFitting")
    ui.modelPathEdit.currentPath = str(tmp_path / "absent.frmodel")
    host.click(ui.fitButton)
    assert host.errors.pop().endswith("absent.frmodel does not exist.")
    ui.volumeSelector.setCurrentNode(add(Volume(np.ones((1, 64, 64)), np.eye(4)), "Photo"))
    host.click(ui.fitButton)
    assert host.errors.pop() == "Photo is not a 3D scan with one value per voxel."


def test_corrections_colours_measurements_and_stl(host, scan, anatomy, head, tmp_path):
    ui, true = host.select("MRIFitting"), anatomy.landmarks(head)
    ui.volumeSelector.setCurrentNode(scan)
    ui.correctionsSection.collapsed = ui.measurementsSection.collapsed = False
    host.click(ui.startButton)
    for name in ("skin_nasion", "skin_tragion_left", "skin_glabella"):
        ui.startSelector.currentNode().AddControlPoint(true[name])
    host.click(ui.fitButton)
    assert "then the right ear" in host.errors.pop()
    host.click(ui.startButton)
    for name in ("skin_nasion", "skin_tragion_right", "skin_tragion_left"):
        ui.startSelector.currentNode().AddControlPoint(true[name] + 4)
    host.click(ui.fitButton)
    skin, skull, segmentation, _ = outputs(ui)
    first = vertices(skin)
    assert length(first - head[anatomy.skin]).mean() < 2.5

    ui.mapComboBox.currentIndex = 1
    top = first[first[:, 2].argmax()]
    host.click(ui.skinPointsButton)
    view = SliceView(host, "Sagittal", top)
    view.click_at(top + np.array([0, 0, 5]))
    view.close()
    host.click(ui.maskButton)
    ui.maskSelector.currentNode().SetCenter(true["skull_euryon_left"])
    ui.maskSelector.currentNode().SetSize(40, 40, 40)
    host.click(ui.refitButton)
    assert vertices(skin)[:, 2].max() - top[2] == pytest.approx(5, abs=1)
    assert length(vertices(skin) - first)[first[:, 2] < 10].max() < 0.01
    uncertainty = slicer.util.arrayFromModelPointData(skull, skull.GetDisplayNode().GetActiveScalarName())
    masked, other = (length(vertices(skull) - true[f"skull_euryon_{side}"]) < 8 for side in ("left", "right"))
    assert uncertainty[masked].mean() > 1.5 * uncertainty[other].mean()
    assert "not covered" in ui.measurementsLabel.text

    ui.maskSelector.setCurrentNode(None)
    host.click(ui.airPointsButton)
    tongue = true["skull_prosthion"] - [0, 35, 22]
    ui.airPointsSelector.currentNode().AddControlPoint(tongue)
    host.click(ui.fitButton)
    from FaceReconstructionSlicer.scene.segmentations import maskFromSegments

    assert maskFromSegments(segmentation, ["Segment_5"]).sample(tongue[None])[0] > 0.5
    table = slicer.util.getNode("T1 segmentation measurements")
    before = table.GetCellText(0, 1)
    brain = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "Segment_4", scan)
    host.click(ui.editButton)
    brain[: len(brain) // 2] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(brain, segmentation, "Segment_4", scan)
    host.select("MRIFitting")
    assert (
        before != table.GetCellText(0, 1) == f"{brain.sum() * 0.008:.0f} ml"
        and table.GetCellText(0, 1) in ui.measurementsLabel.text
    )
    host.dialog_answers.append(tmp_path / "skull.stl")
    host.click(ui.stlButton)
    assert len(read_surface(tmp_path / "skull.stl").border_edges()) == 0


def test_the_segment_editor_effect_adds_to_a_moved_segmentation(host, scan, fitted):
    (registered,) = host.effects
    effect, segmentation = registered.clone().self(), host.scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    segmentation.GetSegmentation().AddEmptySegment("mine", "Cranium")
    put_under(random_pose(1, 10), segmentation)
    editor = unwrap(effect.scriptedEffect).editor = host.scene.AddNewNodeByClass("vtkMRMLSegmentEditorNode")
    editor.SetAndObserveSegmentationNode(segmentation)
    editor.SetAndObserveSourceVolumeNode(scan)
    effect.setupOptionsFrame()
    effect.applyButton.click()
    effect.cleanup()
    ids = segmentation.GetSegmentation().GetSegmentIDs()
    assert (
        len(ids) == 8 and effect.statusLabel.text.startswith("Quality: good") and not effect.icon().isNull()
    )
    truth = fitted.segmentation.holding(fitted.segmentation.voxels == 4).binned(2.0).voxels > 0.5
    assert dice(slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, ids[4], scan) > 0, truth) > 0.95


def test_no_face_is_predicted_from_a_defaced_scan_by_any_route(host, add, t1, model, tmp_path):
    _, forward, up = np.moveaxis(t1.positions(), -1, 0)
    defaced = t1.holding(t1.voxels * ((forward < 65) | (up > 40))).binned(2.0)
    ui = host.select("MRIFitting")
    ui.volumeSelector.setCurrentNode(add(defaced, "Defaced"))
    host.click(ui.fitButton)
    assert not ui.sendButton.enabled and "defaced" in ui.statusLabel.text
    host.reopen_scene(tmp_path / "scene.mrb")
    fit(defaced, tmp_path, model=model)
    loaded = [
        slicer.modules.models.logic().AddModel(str(tmp_path / "skull.ply")),
        slicer.modules.segmentations.logic().LoadSegmentationFromFile(
            str(tmp_path / "segmentation.seg.nrrd")
        ),
    ]
    for node in (*outputs(ui)[1:3], *loaded):
        with pytest.raises(InputError, match="face was removed"):
            host.panel("Reconstruction").logic.reconstruct(node)


def test_a_batch_lists_its_cases_and_opens_one_at_a_time(host, t1, anatomy, head, tmp_path):
    (tmp_path / "scans").mkdir()
    write_volume(tmp_path / "scans" / "good.nrrd", t1.binned(2.0))
    (tmp_path / "scans" / "bad.nrrd").write_text("no scan")
    ui = host.select("MRIFitting")
    ui.batchSection.collapsed = False
    ui.casesEdit.currentPath, ui.resultsEdit.currentPath = str(tmp_path / "scans"), str(tmp_path / "out")
    host.click(ui.batchButton)
    counts = []
    for _ in range(2):
        ui.caseList.currentRow = 0
        assert host.errors.pop().startswith("bad has no results.")
        ui.caseList.currentRow = 1
        counts.append(host.scene.GetNumberOfNodes())
    skin, skull, segmentation, _ = outputs(ui)
    assert counts[0] == counts[1] and "Intracranial volume" in ui.measurementsLabel.text
    assert length(vertices(skin) - head[anatomy.skin])[anatomy.face[anatomy.skin]].mean() < 2
    assert (
        3 < np.median(slicer.util.arrayFromModelPointData(skull, "thickness")) < 9 and ui.refitButton.enabled
    )
    painted = slicer.util.arrayFromSegmentInternalBinaryLabelmap(segmentation, "Segment_2")
    painted[tuple(np.argwhere(painted == 2)[500])] = 1
    host.panels["MRIFitting"].logic.openCase(tmp_path / "out", "good")
    assert host.scene.IsNodePresent(segmentation)
