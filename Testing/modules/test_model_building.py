from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from scene_tools import bend, node_ids, put_under, vertices
from shapes import lumpy, mean_distance, random_pose, without

from FaceReconstructionLib import Landmarks, build, load_model, read_surface_model
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.models.files import STARTER_MODEL, write_model


def test_the_sample_cohort_from_build_to_sliders_export_save_and_fit(host, tmp_path):
    source = host.samples["Generated cohort"]
    source["customDownloader"](source)
    ui = host.select("ModelBuilding")
    assert not ui.buildButton.enabled and "Tick at least" in ui.buildButton.toolTip
    host.click(ui.tickAllButton)
    host.click(ui.buildButton)
    assert "12 subjects" in ui.statusLabel.text
    before = len(node_ids())
    host.click(ui.buildButton)
    assert len(node_ids()) == before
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
    assert "lacks skin_nasion" in shape.GetAttribute("FaceReconstruction.Verdict")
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
    for name in ("a_1", "a landmarks"):
        add(fitted.landmarks, name)
    host.click(ui.tickAllButton)
    host.click(ui.buildButton)
    assert host.errors.pop().startswith("a has 2 point lists")
    host.dialog_answers.append(STARTER_MODEL)
    host.click(ui.loadButton)
    assert "is a FaceReconstruction head model" in host.errors.pop()
    assert not np.any([ui.saveButton.enabled, ui.fitButton.enabled])


def test_a_study_from_subjects_to_plots_groups_and_a_new_patient(host, add, tmp_path):
    def subject(ill, age, count=1200):
        return lumpy((5 * ill, (age - 40) / 5), count)

    people = [(index % 2, 20 + 3 * index) for index in range(12)]
    for index, person in enumerate(people):
        noise = np.random.default_rng(index).normal(0, 0.05, (1200, 3))
        add(subject(*person).moved_to(random_pose(index)(subject(*person).vertices + noise)), f"s{index}")
    partial = subject(1, 40, 1500)
    add(without(partial, partial.vertices[:, 2] < -30), "s/part")
    rows = [f"s{index},{('well', 'ill')[ill]},{age}" for index, (ill, age) in enumerate(people)]
    (tmp_path / "t.csv").write_text("\n".join(["id,state,age", *rows[::-1]]))
    ui = host.select("ModelBuilding")
    ui.attributesEdit.currentPath, ui.templateEdit.text = str(tmp_path / "t.csv"), "s0"
    for section in (ui.statisticsSection, ui.plotsSection, ui.fitSection):
        section.collapsed = False
    host.click(ui.tickAllButton)
    host.click(ui.buildButton)
    ui.covariatesEdit.text = "age"
    host.click(ui.updateButton)
    host.reopen_scene(tmp_path / "scene.mrb")
    shape, logic = ui.shapeSelector.currentNode(), host.panel("ModelBuilding").logic
    assert "6 ill and 6 well, adjusted for age" in ui.groupsLabel.text
    assert "From age alone, with no shape" in ui.groupsLabel.text

    ui.subjectList.currentRow = 0
    matched, scan = slicer.util.getNode("s/part matched"), slicer.util.getNode("s/part scan")
    assert [node.GetDisplayVisibility() for node in (shape, matched, scan)] == [0, 1, 1]
    assert slicer.util.arrayFromModelPointData(matched, "Estimated").mean() == pytest.approx(0.3, abs=0.06)

    host.click(ui.plotButton)
    before = len(node_ids())
    host.click(ui.plotButton)
    assert len(node_ids()) == before
    chart = host.layout.plot.mrmlPlotViewNode().GetPlotChartNode()
    host.layout.plot.view.choose(chart.GetNthPlotSeriesNode(1), 2)  # the third of the well
    assert matched.GetName() == "s4 matched"
    assert mean_distance(vertices(matched), lumpy(count=1200).moved_to(vertices(scan))) < 1e-3
    for ui.plotComboBox.currentIndex in range(1, 6):
        host.click(ui.plotButton)
        assert chart.GetTitle().startswith(ui.plotComboBox.currentText)

    mean = vertices(shape)
    ui.attributeComboBox.currentIndex = 2
    ui.attributeSlider.value = 51.5
    assert length(vertices(shape) - mean).max() == pytest.approx(3, abs=0.6) and shape.GetDisplayVisibility()
    logic.setAttribute(shape, "state", "well")  # a script may name a label, which the slider must then show
    assert host.select("ModelBuilding").attributeSlider.value == 1
    host.click(ui.resetButton)
    ui.placeSlider.value = -3
    host.click(ui.heatMapCheckBox)
    assert length(vertices(shape) - mean).max() == pytest.approx(7.5, abs=0.8)
    assert slicer.util.arrayFromModelPointData(shape, "Difference (mm)").min() == pytest.approx(-5, abs=0.4)

    patient = subject(1, 30, 2000)
    ui.targetSelector.setCurrentNode(add(without(patient, patient.vertices[:, 0] < -25), "Patient"))
    ui.statedEdit.text, ui.completeCheckBox.checked = "age=30", True
    host.click(ui.fitButton)
    fitted = ui.fittedSelector.currentNode()
    assert "Classed as ill" in ui.fitLabel.text and mean_distance(vertices(fitted), patient) < 0.2
    assert 0 < (slicer.util.arrayFromModelPointData(fitted, "Uncertainty (mm)") > 0).mean() < 0.4

    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "scores.csv").write_text("mine")
    host.dialog_answers.append(tmp_path / "out")
    host.click(ui.exportResultsButton)
    assert "set-aside-1: scores.csv" in host.notices.pop()
    (tmp_path / "a.frmodel").write_text("mine too")
    logic.save(shape, tmp_path / "a.frmodel")
    assert (tmp_path / "out" / "set-aside-1" / "scores.csv").read_text() == "mine"
    assert (tmp_path / "set-aside-1" / "a.frmodel").read_text() == "mine too"
    assert (tmp_path / "out" / "corresponded" / "s%2Fpart.ply").is_file()
    loaded = logic.load(tmp_path / "out" / "study.frstudy")
    assert logic.studyOf(loaded).worst_first()[0].name == "s/part"
    assert np.array_equal(vertices(loaded), mean)


def test_point_lists_alone(host, add):
    base = lumpy().vertices[::300]
    lists = [
        add(Landmarks(tuple("abcdefghi"), random_pose(i)(base * [1 + i / 20, 1, 1])), f"s{i}")
        for i in range(4)
    ]
    logic = host.panel("ModelBuilding").logic
    shape = logic.build([], lists)
    assert logic.modelOf(shape).shape.basis.shape == (9, 3, 1) and len(vertices(shape)) == 9 * 6
    fitted = logic.fitTo(shape, None, landmarks=lists[3])
    assert vertices(fitted).reshape(9, 6, 3).mean(axis=1) == pytest.approx(
        random_pose(3)(base * [1.15, 1, 1]), abs=0.1
    )


def test_a_statismo_model_is_loaded_walked_and_saved(host, data, tmp_path):
    ui, path = host.select("ModelBuilding"), data / "formats" / "femur-model.h5"
    host.dialog_answers += [str(path)]
    host.click(ui.loadButton)
    ui.mode0Slider.value = 2
    host.dialog_answers += [str(tmp_path / "out.h5")]
    host.click(ui.saveButton)
    for source in (path, tmp_path / "out.h5"):
        assert vertices(ui.shapeSelector.currentNode()) == pytest.approx(
            read_surface_model(source).surface([2]).vertices, abs=1e-2
        )


@pytest.mark.parametrize("name", ["model.frmodel", "study.frstudy"])
def test_what_was_saved_with_leaked_covariates_asks_to_be_rebuilt(host, name):
    ui = host.select("ModelBuilding")
    host.dialog_answers += [str(Path(__file__).parents[1] / "fixtures" / "leaked-covariates" / name)]
    host.click(ui.loadButton)
    assert "needs rebuilding" in ui.groupsLabel.text and "is wrong for" not in ui.groupsLabel.text
    assert ui.placeSlider.enabled


def test_training_makes_a_head_model(host, model, anatomy, head, tmp_path):
    small = replace(
        model, card=model.card | {"subjects": {"CT": 24}}
    )  # few stand-ins are quick to learn from
    write_model(tmp_path / "small.frmodel", small)
    (tmp_path / "faces").mkdir()
    write_ply(tmp_path / "faces" / "a.ply", anatomy.skin_surface(head))
    ui = host.select("ModelBuilding")
    ui.trainSection.collapsed, ui.trainBaseEdit.currentPath = False, str(tmp_path / "small.frmodel")
    ui.trainFacesEdit.currentPath, ui.trainOutEdit.currentPath = (
        str(tmp_path / "faces"),
        str(tmp_path / "out"),
    )
    host.click(ui.trainButton)
    assert "model.frmodel" in ui.trainLabel.text and load_model(tmp_path / "out" / "model.frmodel").card[
        "subjects"
    ] == {"CT": 24, "face": 1}
    host.click(ui.validateButton)
    assert (
        "Weight" not in (tmp_path / "out" / "evaluation" / "report.html").read_text()
        and "report.html" in ui.trainLabel.text
    )
