import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer
from scene_tools import bend, file_in_study, node_ids, parent_item, put_under, vertices
from shapes import mean_distance, random_pose

from FaceReconstructionLib import Attributes
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.models.files import FORMAT_VERSION, STARTER_MODEL
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.segmentation.labels import segment


@pytest.fixture
def skull(add, anatomy, head):
    return add(anatomy.skull_surface(head), "Skull")


def test_sliders_reshape_live_and_still_do_in_a_reopened_scene_without_the_model_file(
    host, skull, predicted, tmp_path, monkeypatch
):
    ui, study = host.select("Reconstruction"), file_in_study(skull)
    assert not ui.reconstructButton.enabled and "Pick a skull" in ui.reconstructButton.toolTip
    ui.inputSelector.setCurrentNode(skull)
    ui.modelPathEdit.currentPath = str(shutil.copy(STARTER_MODEL, tmp_path / "mine.frmodel"))
    ui.sexComboBox.currentIndex = 1
    host.click(ui.reconstructButton)
    assert parent_item(ui.faceSelector.currentNode()) == study
    before = node_ids()
    host.click(ui.reconstructButton)
    assert node_ids() == before

    def error_from(attributes):
        expected = predicted.with_attributes(attributes).face.vertices
        return length(vertices(ui.faceSelector.currentNode()) - expected).mean()

    monkeypatch.setattr(
        "FaceReconstructionSlicer.logic.face_logic.runInBackground", None
    )  # no slider may fit again
    assert error_from(Attributes("female")) < 0.2
    ui.weightSlider.value = 100
    assert ui.weightCheckBox.checked and error_from(Attributes("female", weight=100)) < 0.2 < error_from(
        Attributes("female")
    )
    ui.opacitySlider.value = 0.35

    (tmp_path / "mine.frmodel").unlink()
    host.reopen_scene(tmp_path / "scene.mrb")
    host.unload("Reconstruction")
    from FaceReconstructionSlicer.scene import stored_models

    stored_models._slot.cache_clear()
    ui = host.select("Reconstruction")
    assert (ui.inputSelector.currentNode().GetName(), ui.weightSlider.value, ui.opacitySlider.value) == (
        "Skull",
        100,
        0.35,
    )
    ui.weightSlider.value = 55
    assert error_from(Attributes("female", weight=55)) < 0.2
    ui.weightSlider.value = 130
    assert "in place of 130" in ui.statusLabel.text


def test_a_real_ct(host, data, model):
    from FaceReconstructionLib import reconstruct

    ui, path = host.select("Reconstruction"), data / "ct" / "visible-female.nii.gz"
    ui.inputSelector.setCurrentNode(slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "CT"))
    host.click(ui.reconstructButton)
    assert (
        length(vertices(ui.faceSelector.currentNode()) - reconstruct(path, model=model).face.vertices).mean()
        < 0.3
    )


def test_a_segmentations_bone_is_found_by_name_or_chosen(host, add, anatomy, head, ct, predicted):
    from FaceReconstructionSlicer.scene.segmentations import putSegmentation

    node, pose = host.scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Head"), random_pose(3)
    putSegmentation(node, segment(anatomy, head, ct), add(ct, "CT"))
    put_under(pose, node)
    ui = host.select("Reconstruction")
    assert not ui.segmentComboBox.visible
    ui.inputSelector.setCurrentNode(node)
    host.click(ui.reconstructButton)
    face = pose.inverse()(vertices(ui.faceSelector.currentNode()))[anatomy.face[anatomy.skin]]
    assert mean_distance(face, predicted.face) < 0.7 and "mandible" not in ui.statusLabel.text
    assert ui.segmentComboBox.visible
    ui.segmentComboBox.currentText = "Cranium"
    host.click(ui.reconstructButton)
    assert "mandible" in ui.statusLabel.text


def test_a_bent_skull_is_used_where_it_is_seen(host, skull, anatomy, head):
    from FaceReconstructionSlicer.scene.outputs import removeNode

    truth = bend(skull)(head[anatomy.skull])
    before = node_ids()
    made = host.panel("Reconstruction").logic.reconstruct(skull)
    assert length(vertices(made.skull) - truth).mean() < 1
    for node in made:
        removeNode(node)
    assert node_ids() == before, "the hidden model and bone must leave with the results"


def test_the_input_is_never_overwritten(host, skull):
    ui, before = host.select("Reconstruction"), vertices(skull)
    ui.inputSelector.setCurrentNode(skull)
    ui.faceSelector.setCurrentNode(skull)
    host.click(ui.reconstructButton)
    assert "already an input" in host.errors.pop() and np.array_equal(vertices(skull), before)


def test_a_separate_jaw_a_true_face_maps_pegs_samples_and_the_report(host, add, anatomy, head, tmp_path):
    ui, jaw = host.select("Reconstruction"), anatomy.surface(head, Part.MANDIBLE)
    for section in (ui.guidesSection, ui.optionsSection):
        section.collapsed = False
    ui.inputSelector.setCurrentNode(add(anatomy.surface(head, Part.CRANIUM), "Cranium"))
    ui.mandibleSelector.setCurrentNode(add(jaw.moved_to(random_pose(0)(jaw.vertices)), "Jaw"))
    ui.trueFaceSelector.setCurrentNode(add(anatomy.skin_surface(head), "Truth"))
    ui.ageSlider.value, ui.ageSpreadSpinBox.value = 40, 5
    host.click(ui.reconstructButton)
    face, text = ui.faceSelector.currentNode(), ui.statusLabel.text
    assert (
        "mandible" not in text
        and "mm from the true face" in text
        and "such a skull: sex, weight, height." in text
    )
    assert face.GetDisplayNode().GetActiveScalarName() == "Error (mm)"
    ui.mapComboBox.currentIndex = 1
    assert 1 < np.median(slicer.util.arrayFromModelPointData(face, "Uncertainty (mm)")) < 4
    ui.mapComboBox.currentIndex = 3
    assert (
        ui.skullSelector.currentNode().GetDisplayNode().GetScalarVisibility()
        and not face.GetDisplayNode().GetScalarVisibility()
    )

    likeliest = vertices(face)
    for widget, name, value in ((ui.seedSpinBox, "value", 4), (ui.methodComboBox, "currentIndex", 4)):
        setattr(widget, name, value)
        assert length(vertices(face) - likeliest).mean() > 0.5
        setattr(widget, name, 0)
        assert np.array_equal(vertices(face), likeliest)
    before = node_ids()
    host.click(ui.pegsCheckBox)
    assert len(vertices(slicer.util.getNode("* pegs"))) == 36 * 16
    host.click(ui.pegsCheckBox)
    assert node_ids() == before
    host.dialog_answers.append(str(tmp_path))
    host.click(ui.exportButton)
    assert json.loads((tmp_path / "result.json").read_text())["stated"] == {"age": [35, 45]}
    ui.inputSelector.setCurrentNode(add(anatomy.skull_surface(head), "Someone else"))
    assert ui.mandibleSelector.currentNode() is ui.trueFaceSelector.currentNode() is None


def test_a_skull_from_a_face(host, add, anatomy, head):
    ui = host.select("Reconstruction")
    ui.inverseSection.collapsed = False
    ui.scanSelector.setCurrentNode(add(anatomy.skin_surface(head), "Scan"))
    host.click(ui.skullButton)
    assert (
        mean_distance(vertices(slicer.util.getNode("Scan predicted skull"))[::9], anatomy.skull_surface(head))
        < 1
    )


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_scene_of_every_version_opens_with_working_sliders(host, version):
    folder = Path(__file__).parents[1] / "fixtures" / f"format-{version}"
    known = json.loads((folder / "known.json").read_text())
    assert host.scene.ReadFromMRB(str(folder / "scene.mrb"), True)
    ui = host.select("Reconstruction")
    ui.weightSlider.value = 62
    assert vertices(ui.faceSelector.currentNode())[0] == pytest.approx(known["face_vertex_at_62_kg"], abs=0.1)
    ui = host.select("ModelBuilding")
    assert ui.mode0Slider.value == 2 and ui.subjectList.count == 12
    ui.mode0Slider.value = 0
    ui.mode0Slider.value = 2
    assert vertices(ui.shapeSelector.currentNode())[0] == pytest.approx(known["shape_vertex"], abs=1e-3)


def test_the_sliders_move_the_portrait_and_a_dragged_point_is_measured(
    host, skull, predicted, anatomy, head, tmp_path
):
    ui, logic = host.select("Reconstruction"), host.panel("Reconstruction").logic
    ui.inputSelector.setCurrentNode(skull)
    host.click(ui.reconstructButton)
    face, portrait = ui.faceSelector.currentNode(), slicer.util.getNode("Skull portrait")
    assert portrait.GetDisplayNode().GetVisibility3D() and not face.GetDisplayNode().GetVisibility3D()
    ui.weightSlider.value = 100
    expected = predicted.with_attributes(Attributes(weight=100)).portrait
    assert length(vertices(portrait) - expected.surface.vertices).mean() < 0.2
    ui.mapComboBox.currentIndex = 1
    assert face.GetDisplayNode().GetVisibility3D() and not portrait.GetDisplayNode().GetVisibility3D()
    ui.mapComboBox.currentIndex = 0

    ui.craniometricsSection.collapsed = False
    assert "GOL" in ui.measurementsLabel.text and "London" in ui.measurementsLabel.text
    host.click(ui.pointsCheckBox)
    points, marks = logic.pointsOf(face), predicted.craniometry.landmarks
    assert points.GetDisplayVisibility()
    bregma = anatomy.skull_surface(head).closest(marks["skull_bregma"][None] + [0, -12, 5]).points[0]
    points.SetNthControlPointPosition(marks.names.index("skull_bregma"), *bregma)
    points.InvokeEvent(points.PointEndInteractionEvent)
    assert "Placed by the user: bregma" in ui.measurementsLabel.text

    host.reopen_scene(tmp_path / "scene.mrb")
    ui = host.select("Reconstruction")
    put_under(random_pose(1), ui.skullSelector.currentNode())
    host.panel("Reconstruction").logic.export(ui.faceSelector.currentNode(), tmp_path / "out")
    chord = json.loads((tmp_path / "out" / "result.json").read_text())["measurements"]["FRC"]
    assert chord == pytest.approx(length(bregma - marks["skull_nasion"]), abs=0.3)
    assert (tmp_path / "out" / "portrait.glb").is_file()
    host.click(ui.portraitCheckBox)
    assert not slicer.util.getNodes("* portrait")
    assert ui.faceSelector.currentNode().GetDisplayNode().GetVisibility3D()
