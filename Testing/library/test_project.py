"""The layout and the starter model keep what the docs promise."""

import ast
from pathlib import Path

import numpy as np
import pytest

import FaceReconstructionLib
from FaceReconstructionLib import Surface, info
from FaceReconstructionLib.io.model_file import STARTER_MODEL
from FaceReconstructionLib.models.anatomy import Part

LAYERS = ("geometry models io registration fitting reconstruction training reports workflows cli").split()  # noqa: SIM905
LIBRARY = Path(FaceReconstructionLib.__file__).parent


@pytest.mark.parametrize("layer", LAYERS)
def test_each_folder_uses_only_those_before_it(layer):
    used = set()
    for file in (LIBRARY / layer).glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module and node.level != 1:
                used.add(node.module.split(".")[0])
            elif isinstance(node, ast.Import):
                used |= {alias.name for alias in node.names}
    assert "errors" in used or "geometry" in used
    assert not used & {*LAYERS[LAYERS.index(layer) + 1 :], "slicer", "qt", "ctk", "pickle"}


def test_the_starter_model_is_small_and_carries_its_card(model):
    assert STARTER_MODEL.stat().st_size <= 12_000_000
    assert model.card["text"] == (STARTER_MODEL.parent / "MODEL_CARD.md").read_text(encoding="utf-8")
    assert "CC BY-SA 4.0" in info(model)
    assert model.prior.shape.mode_count < 0.7 * sum(model.card["subjects"].values())


def test_the_mean_head_is_closed_and_of_human_size(model, anatomy):
    mean = model.prior.shape.mean
    surfaces = [*(anatomy.surface(mean, part) for part in Part), Surface(mean, anatomy.cavity_triangles)]
    assert [len(surface.border_edges()) for surface in surfaces] == [0] * 4
    litres = np.array([surface.enclosed_volume for surface in surfaces]) / 1e6
    assert np.all((litres > [3.5, 0.5, 0.05, 1.3]) & (litres < [5.5, 0.85, 0.1, 1.65])), litres


def test_landmarks_are_on_their_own_side_and_skin_lies_over_bone(model, anatomy):
    marks = anatomy.landmarks(model.prior.shape.mean)
    for name, point in zip(marks.names, marks.points, strict=True):
        side = {"right": 1, "left": -1}.get(name.rsplit("_", 1)[1], 0)
        assert np.sign(np.round(point[0] / 5)) == side, name
    for name, published_depth in (("glabella", 5.5), ("nasion", 6), ("pogonion", 11)):
        assert marks[f"skin_{name}"][1] - marks[f"skull_{name}"][1] == pytest.approx(published_depth, abs=2.5)
