"""What is kept in a scene, and scenes that earlier releases saved."""

from pathlib import Path

import slicer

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
