"""Automatic landmarks, points on a texture, and the mistakes that people make in placing points."""

import json
import re

import numpy as np
import pytest
from aims import today_and_aim
from face_scan_points import SCANS, landmark_errors
from hypothesis import given
from hypothesis import strategies as st
from shapes import ball, lumpy, random_pose, shuffled, without
from textured import write_textured

from FaceReconstructionLib import InputError, Landmarks, Specimen, build, landmark
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.landmarks.files import read_landmarks, write_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface, read_texture
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.subject_folder import SubjectFolder
from FaceReconstructionLib.landmarking.checks import mislabelled
from FaceReconstructionLib.landmarking.protocols import PROTOCOLS

MARKED, NAMES = [3, 400, 900, 1300, 1900, 2400], tuple("abcdef")
NINE = tuple(point.name for point in PROTOCOLS["face"])


@pytest.fixture
def template():
    return {"template": lumpy(), "template_landmarks": Landmarks(NAMES, lumpy().vertices[MARKED])}


@pytest.fixture(scope="module")
def nine(anatomy, head, model):
    """On a generated head, and on the mean."""
    return [
        np.array([anatomy.landmarks(shape)[name] for name in NINE], float)
        for shape in (head, model.prior.shape.mean)
    ]


@pytest.mark.parametrize("kind", ["skin", "skull"])
def test_a_generated_face_or_skull_in_any_pose(model, anatomy, head, kind):
    moved = random_pose(5)(head)
    result = landmark(shuffled(getattr(anatomy, f"{kind}_surface")(moved)), model=model)
    true = anatomy.landmarks(moved)
    assert result.verdict.quality == "good" and {name.split("_")[0] for name in result.landmarks.names} == {
        kind
    }
    assert np.mean([length(result.landmarks[name] - true[name]) for name in result.landmarks.names]) < 1.5


def test_real_face_scans(model, data):
    meshes = [data / "surfaces" / "face-scans" / name for name in SCANS]
    errors = [
        e for mesh in meshes for e in landmark_errors(mesh, landmark(mesh, model=model).landmarks).values()
    ]
    assert len(errors) == 34 and np.mean(errors) < 1.75


def test_a_real_cranium_has_its_jaw_points_estimated(model, data):
    found = landmark(data / "surfaces" / "dry-cranium.ply", model=model).landmarks
    estimated = {
        name for name, origin in zip(found.names, found.origins, strict=True) if origin == "estimated"
    }
    assert estimated == {"skull_menton", "skull_pogonion", "skull_gonion_left", "skull_gonion_right"}


@pytest.fixture(scope="module")
def mouse_errors(data):
    mice = SubjectFolder(data / "surfaces" / "mouse-skulls")
    template = {"template": mice[0].surface, "template_landmarks": mice[0].landmarks}
    errors = [
        length(landmark(mice[i].surface, **template).landmarks.points - mice[i].landmarks.points)
        for i in range(1, 20)
    ]
    return errors


def test_real_mice_against_their_authors(mouse_errors):
    assert np.mean(mouse_errors) < 0.14


@today_and_aim(0.17, 0.14)
def test_the_real_mice_that_took_no_part_in_tuning(mouse_errors, bound):
    assert np.mean(mouse_errors[12:]) < bound


def test_a_ball_is_refused_and_nothing_is_written(tmp_path, capsys):
    write_ply(tmp_path / "ball.ply", ball(90))
    assert main(["landmark", str(tmp_path / "ball.ply"), "--out", str(tmp_path / "a.mrk.json")]) == 1
    assert "No human face or skull" in capsys.readouterr().err and not (tmp_path / "a.mrk.json").exists()


def test_a_placed_point_stays_and_improves_its_neighbour():
    """A patch of a smooth surface can slide without changing its shape, which only a landmark shows."""
    mesh = lumpy()
    marked = [length(mesh.vertices - at).argmin() for at in ([-35, 45, 0], [-38, 42, 6])]
    slid = closest_points(mesh, mesh.vertices[marked] + [4, 4, 0]).points
    options = {"template": mesh, "template_landmarks": Landmarks(("a", "near"), mesh.vertices[marked])}
    free = landmark(shuffled(mesh), **options).landmarks
    own = Landmarks(("a", "mine"), np.vstack([slid[0], mesh.vertices[-1]]))
    guided = landmark(shuffled(mesh), points=own, **options).landmarks
    assert guided.names[-1] == "mine" and guided.origins == ("placed", "automatic", "placed")
    assert np.array_equal(guided["a"], slid[0])
    assert length(guided["near"] - slid[1]) < 0.7 * length(free["near"] - slid[1])


@pytest.mark.parametrize("suffix", [".mrk.json", ".fcsv", ".csv", ".tps"])
def test_a_point_over_a_hole_is_marked_or_else_written_as_missing(tmp_path, template, suffix):
    mesh = lumpy((3, 3))
    write_ply(tmp_path / "scan.ply", without(mesh, length(mesh.vertices - mesh.vertices[900]) < 18))
    write_ply(tmp_path / "t.ply", template["template"])
    write_landmarks(tmp_path / "t.fcsv", template["template_landmarks"])
    out = tmp_path / f"a{suffix}"
    options = ["--template", tmp_path / "t.ply", "--template-landmarks", tmp_path / "t.fcsv"]
    assert main(["landmark", str(tmp_path / "scan.ply"), "--out", str(out), *map(str, options)]) == 0
    found = read_landmarks(out)
    assert np.nanmax(length(found.points - mesh.vertices[MARKED])) < 2
    if suffix == ".tps":
        assert found.placed.tolist() == [True, True, False, True, True, True]
    else:
        assert found.origins == ("automatic", "automatic", "estimated", *["automatic"] * 3)


def test_a_point_moved_in_another_program_becomes_the_users(tmp_path, template):
    mesh = lumpy((3, 3))
    landmark(shuffled(mesh), tmp_path / "a.mrk.json", **template)
    contents = json.loads((tmp_path / "a.mrk.json").read_text())
    contents["markups"][0]["controlPoints"][1]["position"][2] += 1.5
    (tmp_path / "a.mrk.json").write_text(json.dumps(contents))
    again = landmark(shuffled(mesh), points=tmp_path / "a.mrk.json", **template).landmarks
    assert again.origins == ("automatic", "placed", *["automatic"] * 4)
    assert np.array_equal(again["b"], read_landmarks(tmp_path / "a.mrk.json")["b"])
    with pytest.raises(InputError, match="overwrite the input"):
        landmark(mesh, tmp_path / "a.mrk.json", points=tmp_path / "a.mrk.json", **template)


def test_a_built_model_places_its_own_landmarks():
    meshes = [lumpy((height, 0)) for height in (-4, 0, 4)]
    cohort = [
        Specimen(f"s{i}", mesh, Landmarks(NAMES, mesh.vertices[MARKED])) for i, mesh in enumerate(meshes)
    ]
    found = landmark(shuffled(lumpy((2, 0))), model=build(cohort).model).landmarks
    assert length(found.points - lumpy((2, 0)).vertices[MARKED]).max() < 0.3


def test_points_on_a_texture_are_carried_to_the_surface(tmp_path, template):
    mesh = lumpy((2, -2))
    pixels = write_textured(tmp_path / "my scan.obj", mesh)
    assert read_surface(tmp_path / "my scan.obj").vertices == pytest.approx(mesh.vertices, abs=1e-4)
    (tmp_path / "p.csv").write_text("Name;X;Y\nb;{};{}\n".format(*pixels[400]).replace(".", ","))
    found = landmark(tmp_path / "my scan.obj", texture_points=tmp_path / "p.csv", **template).landmarks
    assert found["b"] == pytest.approx(mesh.vertices[400], abs=0.01) and found.origins[1] == "placed"
    texture = read_texture(tmp_path / "my scan.obj")
    column, row = texture.pixels_of(mesh.vertices[[400]])[0].astype(int)
    assert texture.image[row, column, :2].tolist() == [column // 2, row]
    with pytest.raises(InputError, match="Point x is on a part of the image"):
        texture.carried({"x": [1, 1]})


@pytest.mark.parametrize(
    ("order", "text", "count"),
    [
        (
            [1, 0, 3, 2, 4, 5, 7, 6, 8],
            "left and right swapped.*skin_exocanthion_right with skin_exocanthion_left",
            6,
        ),
        (
            [0, 1, 2, 3, 4, 5, 7, 6, 8],
            "left and right swapped.*: skin_cheilion_right with skin_cheilion_left.$",
            2,
        ),
        ([0, 1, 2, 3, 5, 4, 6, 7, 8], "swapped: skin_nasion with skin_pronasale", 2),
        (
            [1, 2, 3, 4, 5, 6, 7, 8, 0],
            "wrong order: skin_gnathion lies where skin_exocanthion_right should",
            9,
        ),
    ],
)
def test_mislabelled_points_are_named(nine, order, text, count):
    wrong, fault = mislabelled("Ann", Landmarks(NINE, random_pose(1)(nine[0][order])), nine[1])
    assert wrong.sum() == count and "Ann" in fault and re.search(text, fault)


@given(st.integers(0, 10_000), st.integers(5, 9))
def test_sound_points_are_never_called_mislabelled(nine, seed, count):
    random = np.random.default_rng(seed)
    points = random_pose(seed)(nine[0] * random.uniform(0.9, 1.1, 3) + random.normal(0, 2, (9, 3)))
    points[random.permutation(9)[count:]] = np.nan
    assert mislabelled("Ann", Landmarks(NINE, points), nine[1])[1] == ""


def test_swapped_sides_do_not_reach_the_model(faces):
    scans, truths = zip(*(faces.scan(seed) for seed in (210, 211)), strict=True)
    marks = scans[0].landmarks
    swapped = Specimen(
        "Ann", scans[0].surface, Landmarks(marks.names, marks.points[[1, 0, 3, 2, 4, 5, 7, 6, 8]])
    )
    study = build([swapped, faces.template, scans[1]], template="template")
    assert study.verdict.quality == "check" and study.verdict.warnings[0].startswith("Ann has left and right")
    assert length(study.corresponded["Ann"].vertices - truths[0]).mean() < 1.5
