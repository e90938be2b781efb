"""What is kept in a scene, and scenes that earlier releases saved."""

import json
from pathlib import Path

import numpy as np
import pytest
import slicer
from scene_tools import node_ids, vertices

from FaceReconstructionLib import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"


def stored_models():
    return sorted(node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLTextNode"))


def test_a_stored_model_is_no_tooltip_and_leaves_with_the_last_node_that_uses_it(host, tmp_path):
    logic = host.panel("ModelBuilding").logic
    for name in ("First", "Second"):
        logic.load(FIXTURES / "study.frstudy").SetName(name)
    host.scene.AddNewNodeByClass("vtkMRMLTextNode", "Notes").SetText("Mine")
    assert host.longest_tooltip() == len("Mine")
    host.reopen_scene(tmp_path / "scene.mrb")
    assert host.longest_tooltip() == len("Mine")
    host.scene.RemoveNode(slicer.util.getNode("First"))
    assert len(logic.studyOf(slicer.util.getNode("Second")).scores) == 12
    host.scene.RemoveNode(slicer.util.getNode("Second"))
    assert stored_models() == ["Notes"]


def test_an_old_scenes_models_leave_the_tree_though_no_panel_was_opened(host):
    assert host.scene.ReadFromMRB(str(FIXTURES / "scene.mrb"), True)
    assert stored_models() == ["Head model (head)", "Shape model", "Shape study"]
    assert host.longest_tooltip() == 0 and not host.panels


def shown(widget):
    match widget.className():
        case "QComboBox":
            return widget.currentText
        case "qMRMLNodeComboBox":
            return widget.currentNode().GetName()
        case "qMRMLCheckableNodeComboBox":
            return [node.GetName() for node in widget.checkedNodes()]
        case "QCheckBox":
            return widget.checked
    return next(
        getattr(widget, name)
        for name in ("value", "currentPath", "plainText", "text")
        if hasattr(widget, name)
    )


@pytest.mark.parametrize("panels_first", [False, True])
def test_every_setting_of_an_old_scene_is_shown_and_survives_saving(host, tmp_path, panels_first):
    """Release 0.1 saved this scene with every widget off its default, and what each showed."""
    known = json.loads((FIXTURES / "settings.json").read_text())

    def everything():
        panels = {module: host.select(module) for module in known}
        return {
            module: {name: shown(getattr(ui, name)) for name in known[module]}
            for module, ui in panels.items()
        }

    for module in known if panels_first else ():
        host.select(module)
    assert host.scene.ReadFromMRB(str(FIXTURES / "settings.mrb"), not panels_first)
    assert everything() == known
    host.reopen_scene(tmp_path / "scene.mrb")
    assert everything() == known
    settings = host.panels["ModelBuilding"].settings
    assert (settings.method, settings.plot, settings.node.GetParameterCount()) == (
        "hutton",
        "generalisation",
        0,
    )


def test_a_saved_choice_keeps_its_meaning_when_its_list_is_reordered(host, tmp_path, monkeypatch):
    host.select("Landmarking").protocolComboBox.currentText = "Skull: sixteen points"
    assert host.scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    panel = host.panels["Landmarking"]
    backwards = {"protocolComboBox": dict(reversed(panel.choices()["protocolComboBox"].items()))}
    monkeypatch.setattr(type(panel), "choices", lambda self: backwards)
    host.unload("Landmarking")
    assert host.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    box = host.select("Landmarking").protocolComboBox
    assert (box.currentIndex, box.currentText) == (2, "Skull: sixteen points")


def test_a_value_that_is_refused_is_not_kept(host):
    logic = host.panel("ModelBuilding").logic
    shape = logic.setModes(logic.load(FIXTURES / "study.frstudy"), [2])
    before = vertices(shape)
    with pytest.raises(InputError, match="99 values"):
        logic.setModes(shape, [1] * 99)
    assert np.array_equal(vertices(logic.setHeatMap(shape)), before)


def test_saved_as_separate_files_a_scene_keeps_its_colours_and_models(host):
    """Slicer's Save dialog does not list a hidden node, and so never writes its file."""
    logic, before = host.panel("ModelBuilding").logic, node_ids()
    logic.setHeatMap(logic.load(FIXTURES / "study.frstudy"))
    made = [node for node in slicer.util.getNodesByClass("vtkMRMLStorableNode") if node.GetID() not in before]
    assert len(made) == 4 and not [node.GetName() for node in made if node.GetHideFromEditors()]


def test_an_old_completed_skull_still_knows_which_bone_was_inferred(host, tmp_path):
    assert host.scene.ReadFromMRB(str(FIXTURES / "scene.mrb"), True)
    skull = slicer.util.getNode("Mean completed skull")
    inferred = vertices(skull)[:, 2] < 0
    for name in ("Defaced", "Record"):  # back to what release 0.1 would have saved, had these been missing
        skull.RemoveAttribute(f"FaceReconstruction.{name}")
    skull.SetAttribute("FaceReconstruction.Inferred", json.dumps(np.packbits(inferred).tobytes().hex()))
    for _ in range(2):
        host.reopen_scene(tmp_path / "scene.mrb")
        result = host.panel("Reconstruction").logic.resultOf(slicer.util.getNode("Mean predicted face"))
        assert np.array_equal(result.inferred, inferred) and inferred.any()
