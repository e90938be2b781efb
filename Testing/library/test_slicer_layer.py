"""The Slicer modules use the library as any script would. This needs no Slicer."""

import ast
from pathlib import Path

import pytest

import FaceReconstructionLib as fr
from FaceReconstructionLib import background

FOLDER = Path(__file__).parents[2] / "FaceReconstruction"
ALLOWED = ("import FaceReconstructionLib as fr", "from FaceReconstructionLib import background as jobs")


def trespasses(source):
    """Imports of the library's insides, and names that it does not offer."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom) and "FaceReconstructionLib" in ast.unparse(node):
            if node not in tree.body or ast.unparse(node) not in ALLOWED:
                yield ast.unparse(node)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            is_private = node.value.id == "fr" and node.attr not in fr.__all__
            if is_private or (node.value.id == "jobs" and not hasattr(background, node.attr)):
                yield ast.unparse(node)


def test_the_modules_use_only_the_public_api_and_the_background_jobs():
    found = {path.name: list(trespasses(path.read_text(encoding="utf-8"))) for path in FOLDER.rglob("*.py")}
    assert "MRIFitting.py" in found and not {name: texts for name, texts in found.items() if texts}


@pytest.mark.parametrize(
    "source",
    [
        "from FaceReconstructionLib.geometry.surface import Surface",
        "def f():\n import FaceReconstructionLib as fr",
        "fr.geometry.surface",
        "jobs.generate_head",
    ],
)
def test_the_check_finds_a_trespass(source):
    assert list(trespasses(source))
