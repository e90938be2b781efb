"""The layout and the starter model keep what the docs promise."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest

import FaceReconstructionLib
from FaceReconstructionLib import Surface, info
from FaceReconstructionLib.io.models.files import STARTER_MODEL
from FaceReconstructionLib.models.head.anatomy import Part

LAYERS = (
    *(
        "geometry",
        "rendering",
        "models",
        "io",
        "registration",
        "imaging",
        "fitting",
        "segmentation",
        "landmarking",
    ),
    *(
        "morphometrics",
        "reconstruction",
        "exporting",
        "training",
        "evaluation",
        "reports",
        "workflows",
        "background",
        "cli",
    ),
)
MOST_FILES = 14  # in one folder; `workflows` has one for each command
LIBRARY = Path(FaceReconstructionLib.__file__).parent


def imports_of(file):
    """The library's folders, and the outside packages, that a file imports."""
    package = file.relative_to(LIBRARY.parent).parent.parts
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            home = resolve_name("." * node.level + (node.module or ""), ".".join(package))
            names = [f"{home}.{alias.name}" for alias in node.names]
        else:
            continue
        names = [name for name in names if name != "io"]  # Python's own
        yield from (name.removeprefix(f"{LIBRARY.name}.").split(".")[0] for name in names)


@pytest.mark.parametrize("layer", LAYERS)
def test_each_folder_uses_only_those_before_it(layer):
    forbidden = {*LAYERS[LAYERS.index(layer) + 1 :], "slicer", "qt", "ctk", "pickle"}
    used = {(file.name, name) for file in (LIBRARY / layer).rglob("*.py") for name in imports_of(file)}
    assert {name for _, name in used} & {"errors", "geometry"}
    assert not {(file, name) for file, name in used if name in forbidden}


def test_every_folder_is_a_layer_and_none_is_crowded():
    packages = [file.parent for file in LIBRARY.rglob("__init__.py")]
    assert {folder.name for folder in packages if folder.parent == LIBRARY} == set(LAYERS)
    assert not [folder for folder in packages if len(list(folder.glob("[!_]*.py"))) > MOST_FILES]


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
