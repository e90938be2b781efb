import numpy as np
import pytest
import slicer
from scene_tools import bend, node_ids, put_under, vertices
from shapes import mean_distance, random_pose

from FaceReconstructionLib import build, read_surface_model
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.meshes import read_surface
from FaceReconstructionLib.io.model_file import STARTER_MODEL


def test_the_sample_cohort_from_build_to_sliders_export_save_and_fit(host, tmp_path):
    source = host.samples["Generated cohort"]
    source["customDownloader"](source)
    ui = host.select("ModelBuilding")
    assert not ui.buildButton.enabled and "Tick at least" in ui.buildButton.toolTip
    host.click(ui.tickAllButton)
    host.click(ui.buildButton)
    assert "12 subjects" in ui.statusLabel.text
    before = node_ids()
    host.click(ui.buildButton)
    assert node_ids() == before
    host.dialog_answers.append(tmp_path / "faces.frmodel")
    host.click(ui.saveButton)
    model = read_surface_model(tmp_path / "faces.frmodel")

    ui.mode1Slider.value = 2
    host.click(ui.wireframeCheckBox)
    host.reopen_scene(tmp_path / "scene.mrb")
    assert (ui.mode1Slider.value, ui.wireframeCheckBox.checked, len(ui.surfacesSelector.checkedNodes())) == (
        2,
        True,
        12,
    )
    ui.firstModeSpinBox.value = 3
    ui.mode0Slider.value = -1
    host.click(ui.exportShapeButton)
    host.click(ui.exportMeanButton)
    for name, sds in (("Shape", [0, 2, -1]), ("Shape copy", [0, 2, -1]), ("Shape mean", [])):
        assert vertices(slicer.util.getNode(name)) == pytest.approx(model.surface(sds).vertices, abs=1e-3)
    host.click(ui.resetButton)
    assert ui.mode0Slider.value == 0

    target, pose = slicer.util.getNode("Shape copy"), random_pose(4)
    put_under(pose, target)
    host.dialog_answers.append(tmp_path / "faces.frmodel")
    host.click(ui.loadButton)
    ui.fitSection.collapsed = False
    ui.targetSelector.setCurrentNode(target)
    host.click(ui.fitButton)
    assert length(vertices(ui.fittedSelector.currentNode()) - pose(vertices(target))).mean() < 0.3
    assert target.GetDisplayNode().GetOpacity() < 1 and "mm from the surface" in ui.fitLabel.text


def test_nodes_are_used_where_they_are_seen_and_an_unplaced_point_is_missing(host):
    from FaceReconstructionSlicer.samples import generateCohort

    surfaces, points = generateCohort(4)
    logic = host.panel("ModelBuilding").logic
    plain = logic.modelOf(logic.build(surfaces, template=surfaces[0]))
    put_under(random_pose(0), surfaces[1], points[1])
    points[2].SetNthControlPointPosition(4, 500, 500, 500)
    points[2].UnsetNthControlPointPosition(4)
    shape = logic.build(surfaces, points, template=surfaces[0])
    assert mean_distance(vertices(shape), plain.surface()) < 0.1
    assert "without skin_nasion" in shape.GetAttribute("FaceReconstruction.Verdict")
    bend(surfaces[3])
    with pytest.raises(Exception, match=r"of Generated face 04 is .* mm off its surface"):
        logic.build(surfaces)


def test_a_folder_of_real_skulls(host, data, add, tmp_path):
    mice = data / "surfaces" / "mouse-skulls"
    for path in sorted(mice.iterdir())[:10]:
        (tmp_path / path.name).symlink_to(path)
    ui = host.select("ModelBuilding")
    ui.sourceComboBox.currentIndex, ui.folderEdit.currentPath = 1, str(tmp_path)
    host.click(ui.buildButton)
    assert vertices(ui.shapeSelector.currentNode()) == pytest.approx(
        build(tmp_path).model.shape.mean, abs=1e-3
    )
    unseen = read_surface(mice / "NZB.ply")
    ui.fitSection.collapsed = False
    ui.targetSelector.setCurrentNode(add(unseen, "Unseen"))
    host.click(ui.fitButton)
    assert mean_distance(vertices(ui.fittedSelector.currentNode())[::10], unseen) < 0.15


def test_mistakes_are_named(host, add, fitted):
    ui = host.select("ModelBuilding")
    for name in "abc":
        add(fitted.skin, name)
    host.click(ui.tickAllButton)
    host.click(ui.buildButton)
    assert host.errors.pop().startswith("a needs one point list")
    host.dialog_answers.append(STARTER_MODEL)
    host.click(ui.loadButton)
    assert "is a FaceReconstruction head model" in host.errors.pop()
    assert not np.any([ui.saveButton.enabled, ui.fitButton.enabled])
