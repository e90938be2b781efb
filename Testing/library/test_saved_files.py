"""Files that earlier releases saved must open whole in this one."""

import json
from pathlib import Path

import pytest

from FaceReconstructionLib import load_model, read_study, read_surface_model, reconstruct
from FaceReconstructionLib.io.models.files import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_models_and_studies_of_every_version(version):
    folder = FIXTURES / f"format-{version}"
    known, study = json.loads((folder / "known.json").read_text()), read_study(folder / "study.frstudy")
    assert study.scores[0] == pytest.approx(known["scores"]) and study.table["age"].values[3] == 23
    for model in (study.model, read_surface_model(folder / "model.frmodel")):
        assert model.surface([2]).vertices[0] == pytest.approx(known["shape_vertex"], abs=1e-3)
        assert model.groups().labels == ("a", "b") and model.trend("age").high == 31
    head = load_model(folder / "head.frmodel")
    skull = head.prior.anatomy.skull_surface(head.prior.shape.mean)
    assert reconstruct(skull, weight=62, model=head).face.vertices[0] == pytest.approx(
        known["face_vertex_at_62_kg"], abs=0.5
    )
