"""The face is found on a bust of any kind, or the command fails."""

import numpy as np
import pytest
from busts import dressed, in_any_pose
from shapes import ball, without

from FaceReconstructionLib import InputError, Landmarks, Surface, Verdict, landmark, skull
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.fitting.face_search import LEAST_LIKENESS, FaceSearch
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.landmarking import automatic


@pytest.fixture(scope="module")
def skin(anatomy, head):
    return anatomy.skin_surface(head)


@pytest.fixture(scope="module")
def marks(anatomy, head):
    return anatomy.landmarks(head)


@pytest.fixture(scope="module")
def search(model):
    return FaceSearch(model.prior)


@pytest.mark.parametrize(
    ("outfits", "size"),
    [
        (["top hat", "shoulders"], 1),
        (["sombrero", "torso"], 1),
        (["big hair", "torso"], 1),
        (["turban"], 0.72),
    ],
)
def test_the_search_finds_the_one_face(model, anatomy, skin, marks, search, outfits, size):
    bust, nose = in_any_pose(dressed(skin, marks, outfits), marks, len(outfits[0]))
    (placements,) = search(bust.moved_to(size * bust.vertices))
    own = anatomy.landmarks(model.prior.shape.mean)["skin_pronasale"]
    assert length(placements[0](own) - size * nose) < 8


def test_landmarks_of_a_bust_with_a_tall_hat_among_clutter(model, skin, marks):
    bust = dressed(skin, marks, ["busby", "pedestal", "clutter"])
    posed, nose = in_any_pose(bust, marks, 8)
    result = landmark(posed, model=model)
    assert result.verdict.quality == "good" and length(result.landmarks["skin_pronasale"] - nose) < 1.5


def test_a_skull_does_not_grow_into_a_hat(model, anatomy, head, skin, marks):
    result = skull(dressed(skin, marks, ["cone"]), model=model)
    assert length(result.skull.vertices - head[anatomy.skull]).mean() < 3
    assert "only the face was used" in result.verdict.warnings[-1]


def test_a_bust_without_a_face_fails_and_nothing_is_written(skin, marks, tmp_path, capsys):
    write_ply(tmp_path / "egg.ply", dressed(skin, marks, ["turban"], faceless=True))
    for command, out in (("landmark", "a.mrk.json"), ("skull", "out")):
        assert main([command, str(tmp_path / "egg.ply"), "--out", str(tmp_path / out)]) != 0
        assert "No human face" in capsys.readouterr().err and not (tmp_path / out).exists()


def test_a_mere_dome_is_a_skull_only_if_the_user_says_so(model, anatomy, head, monkeypatch):
    monkeypatch.setattr(automatic, "judge_skull", lambda *_, **__: Verdict())  # as lenient as can be
    bone = anatomy.skull_surface(head)
    dome = without(bone, ~anatomy.vault[anatomy.skull])
    qualities = [landmark(dome, kind=kind, model=model).verdict.quality for kind in (None, "skull")]
    assert qualities == ["failed", "good"]


def test_points_placed_on_an_egg_do_not_make_it_a_face(model, skin, marks):
    egg, names = (
        dressed(skin, marks, [], faceless=True),
        ("skin_nasion", "skin_cheilion_left", "skin_tragion_right"),
    )
    points = np.array([egg.vertices[length(egg.vertices - marks[name]).argmin()] for name in names])
    assert landmark(egg, points=Landmarks(names, points), model=model).verdict.quality == "failed"


def test_a_flat_sheet_or_the_back_of_a_head_has_no_face(model, skin):
    sheet = Surface(150 * np.eye(3), np.array([[0, 1, 2]]))
    for surface in (sheet, without(skin, skin.vertices[:, 1] > 50)):
        with pytest.raises(InputError, match="No human face"):
            skull(surface, model=model)


def test_a_second_head_is_not_good_until_a_point_chooses(model, skin, marks):
    aside = np.array([180.0, 0, 0])
    both = joined(skin, skin.moved_to(skin.vertices + aside))
    verdict = landmark(both, model=model).verdict
    assert verdict.quality == "check" and "more than one face" in verdict.warnings[0]
    point = Landmarks(("skin_nasion",), (marks["skin_nasion"] + aside)[None])
    chosen = landmark(both, points=point, model=model)
    assert chosen.verdict.quality == "good"
    assert length(chosen.landmarks["skin_pronasale"] - marks["skin_pronasale"] - aside) < 1.5


def test_likeness_is_that_of_the_relief_and_not_of_the_roundness(skin, search):
    centre, seen = skin.vertices.mean(axis=0), np.ones(len(skin.vertices), bool)
    on_ball = skin.moved_to(centre + 90 * (skin.vertices - centre) / length(skin.vertices - centre)[:, None])
    assert search.likeness(skin, seen) > 0.8 and abs(search.likeness(on_ball, seen)) < LEAST_LIKENESS / 4
    assert search(ball(90)) == []
