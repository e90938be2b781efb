"""Building and applying models, as a scripter meets them."""

import inspect
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from shapes import lumpy

import FaceReconstructionLib as fr
from FaceReconstructionLib.geometry.record import Record
from FaceReconstructionLib.models.shape_model import Matches

MARKED, NAMES = [3, 100, 250, 400, 590], tuple("abcde")
MESH = lumpy(count=600)
POINTS = fr.Landmarks(NAMES, MESH.vertices[MARKED])


@pytest.fixture(scope="module")
def study():
    meshes = (MESH.moved_to(lumpy((h, h * h / 4), 600).vertices) for h in (-4, -2, 0, 2, 4))
    return fr.build(
        fr.Specimen(f"s{i}", mesh, fr.Landmarks(NAMES, mesh.vertices[MARKED]))
        for i, mesh in enumerate(meshes)
    )


@pytest.fixture(scope="module")
def results(study):
    return study, study.model, fr.apply(MESH, model=study.model), fr.landmark(MESH, model=study.model)


@pytest.mark.parametrize("name", ["build", "apply", "landmark", "fit_surface", "read_study", "save_study"])
def test_every_parameter_is_explained(name):
    function = getattr(fr, name)
    for heading in (*inspect.signature(function).parameters, "Raises", "Example"):
        assert f" {heading}:" in f" {function.__doc__}".replace("\n", " "), heading


def test_reprs_are_one_short_line(study, results):
    others = (study.model.shape, study.model.trends[0], study.reviews[0], fr.Specimen("Jo", MESH, POINTS))
    for value in (*results, *others, Matches.of_points([0], [[1, 2, 3]], 1)):
        assert repr(value).startswith(f"<{type(value).__name__}") and len(repr(value)) < 90


def test_results_show_a_picture(results):
    pictures = [np.asarray(Image.open(io.BytesIO(result._repr_png_()))).astype(int) for result in results]
    assert all(0.1 < (picture != picture[0, 0]).any(axis=2).mean() < 0.9 for picture in pictures)
    assert (pictures[-1][..., 0] > 2 * pictures[-1][..., 1]).any()  # the landmarks, in red


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda s: fr.build([MESH] * 3), r"subjects\[0\]"),
        (lambda s: fr.build({"a": MESH}), r"subjects\[0\]"),
        (lambda s: fr.build(MESH), "subjects"),
        (lambda s: fr.build(s, template=MESH), "template"),
        (lambda s: fr.build(s, attributes={"age": [1]}), "attributes"),
        (lambda s: fr.build(s, modes=0.98), "modes"),
        (lambda s: fr.build(s, groups=["a", "b"]), "groups"),
        (lambda s: fr.build(s, covariates=[1]), "covariates"),
        (lambda s: fr.build(s, earlier="study"), "earlier"),
        (lambda s: fr.apply(MESH, model=s), "model"),
        (lambda s: fr.apply(MESH.vertices, model=s.model), "subject"),
        (lambda s: fr.apply(MESH, model=s.model, landmarks=POINTS.points), "landmarks"),
        (lambda s: fr.apply(MESH, model=s.model, covariates="age=3"), "covariates"),
        (lambda s: fr.fit_surface(s.model, "a.ply"), "target"),
        (lambda s: fr.fit_surface(s.model, MESH, POINTS.points), "landmarks"),
        (lambda s: fr.landmark(POINTS), "surface"),
        (lambda s: fr.landmark(MESH, points=POINTS.points), "points"),
        (lambda s: fr.landmark(MESH, model=s), "model"),
        (lambda s: fr.read_study(s), "source"),
        (lambda s: fr.save_study(s.model, "out"), "study"),
        (lambda s: fr.Specimen("Jo", Path("jo.ply")), "surface"),
        (lambda s: s.model.surface(2), "sds"),
        (lambda s: s.model.surface(attributes=["size"]), "attributes"),
        (lambda s: s.model.shape.instance([1] * 9), "modes"),
        (lambda s: s.model.shape.coefficients(MESH), "points"),
        (lambda s: s.model.shape.posterior(POINTS), "matches"),
        (lambda s: s.model.shape.posterior(Matches.of_points([600], [[0, 0, 0]], 1)), "0 to 599"),
        (lambda s: Matches.of_points([0, 1], [[0, 0, 0]], 1), "shapes"),
        (lambda s: fr.ShapeModel.from_shapes([MESH.vertices, POINTS.points]), "shapes"),
    ],
)
def test_a_wrong_type_is_named(study, call, named):
    with pytest.raises(fr.InputError, match=named):
        call(study)


def test_lists_of_whole_numbers_serve_as_arrays():
    model = fr.ShapeModel([[0, 0, 0]], [[[2], [0], [0]]])
    assert model.instance([0.25]).tolist() == [[0.5, 0, 0]]
    assert model.posterior(Matches.of_points([0], [[1, 0, 0]], 4)).mean[0] == pytest.approx([0.5, 0, 0])
    assert fr.ShapeModel.from_shapes([[[0, 0, 0]], [[1, 0, 0]]]).variances == pytest.approx([0.5])
    assert np.array_equal(model.sample(3), model.sample(np.random.default_rng(3)))


def test_what_an_earlier_fit_only_guessed_is_completed_and_stays_a_guess(study):
    guessed = MESH.vertices[:, 2] > 45
    bent = MESH.vertices + 2 * guessed[:, None] * MESH.normals
    fit = fr.apply(fr.Surface(bent, MESH.triangles, True, Record.of(guessed)), model=study.model)
    assert fit.completed.defaced and (fit.completed.seen == guessed).mean() < 0.02
    assert fit.uncertainty[guessed].mean() > 0
    assert np.linalg.norm(fit.completed.vertices - MESH.vertices, axis=1)[guessed].mean() < 1
