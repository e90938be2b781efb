"""Model Building with three groups, a formula, asymmetry and a patient."""

import os

import numpy as np
import pytest
import slicer
from cohorts import landmarks
from scene_tools import vertices

from FaceReconstructionLib.background.child_process import stop_child
from FaceReconstructionLib.geometry.vectors import length

KINDS = ("control", "control", "long", "wide")


def offsets_of(kind, seed):
    offsets = np.random.default_rng(seed).normal(0, 0.3, (12, 3))
    offsets[2, 0] += 5 * (kind == "wide")
    offsets[4, 2] += 5 * (kind == "long")
    return offsets


@pytest.fixture
def ui(host, add, tmp_path):
    """Ready to build from point lists."""
    lists = [add(landmarks(offsets_of(KINDS[i % 4], i), i), f"s{i}") for i in range(28)]
    (tmp_path / "t.csv").write_text(
        "\n".join(["id,kind,age", *(f"s{i},{KINDS[i % 4]},{20 + i}" for i in range(28))])
    )
    ui = host.select("ModelBuilding")
    ui.statisticsSection.collapsed = ui.fitSection.collapsed = False
    ui.attributesEdit.currentPath = str(tmp_path / "t.csv")
    host.panel("ModelBuilding").choose(pointLists=lists)
    return ui


def at_landmarks(node, name):
    return slicer.util.arrayFromModelPointData(node, name)[::6]


def test_from_a_formula_to_any_two_groups_and_a_patients_map(host, ui, add, tmp_path):
    ui.formulaEdit.text, ui.asymmetryCheckBox.checked = "age + kind", True
    host.click(ui.buildButton)
    for line in ("kind: df 2", "long - wide", "wide was classed as 7 wide", "directional", "14 controls"):
        assert line in ui.effectsLabel.text
    ui.secondGroupComboBox.currentIndex = 2
    host.click(ui.heatMapCheckBox)
    host.click(ui.significantCheckBox)
    host.reopen_scene(tmp_path / "scene.mrb")
    shape, links = ui.shapeSelector.currentNode(), slicer.util.getNode("Shape wireframe")
    assert ui.placeLabel.text == "control - wide:" and ui.significantCheckBox.checked
    shown = at_landmarks(shape, "Difference (mm)")
    assert shown.argmax() == 2 and (shown == 0).any()
    mean, wires = vertices(shape), len(vertices(links))
    ui.placeSlider.value = 3
    assert length(vertices(shape) - mean).argmax() // 6 == 2 and len(vertices(links)) > wires
    ui.firstGroupComboBox.currentIndex = 2
    assert ui.placeLabel.text == "wide - control:"
    ui.asymmetryComboBox.currentIndex = 2
    assert at_landmarks(shape, "Asymmetry (mm)").argmax() in (2, 4, 8, 10) and not ui.heatMapCheckBox.checked

    ui.targetPointsSelector.setCurrentNode(add(landmarks(offsets_of("long", 99)), "Patient"))
    ui.statedEdit.text, ui.zScoresCheckBox.checked = "age=30", True
    host.click(ui.fitButton)
    assert "Classed as long" in ui.fitLabel.text and "percentile 93 of 14 controls" in ui.fitLabel.text
    assert at_landmarks(ui.fittedSelector.currentNode(), "z-score").argmax() == 4
    assert not links.GetDisplayVisibility()


def test_without_scikit_learn_the_model_comes_first_and_then_the_offer(host, ui, tmp_path, monkeypatch):
    stand_in = tmp_path / "site" / "sklearn.py"
    stand_in.parent.mkdir()
    stand_in.write_text("raise ModuleNotFoundError('No module named sklearn', name='sklearn')")
    monkeypatch.setenv("PYTHONPATH", str(stand_in.parent), prepend=os.pathsep)
    monkeypatch.setattr(slicer.util, "pip_install", lambda arguments: stand_in.unlink())
    stop_child()
    host.consents += [False, True]
    host.click(ui.buildButton)
    assert "scikit-learn" in host.questions.pop()
    assert ui.placeSlider.enabled and "need scikit-learn" in ui.groupsLabel.text
    host.click(ui.updateButton)
    assert "the classifier is wrong for 0.0%" in ui.groupsLabel.text
    stop_child()
