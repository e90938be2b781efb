"""Skulls as they are found: broken, incomplete, in two parts, or with something stuck to them."""

import json

import numpy as np
import pytest
from damage import DAMAGES
from shapes import ball, lumpy, mean_distance, random_pose, shuffled, without

from FaceReconstructionLib import InputError, Landmarks, Volume, reconstruct
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.regions import read_region
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.models.head.growth import with_open_jaw
from FaceReconstructionLib.models.head.regions import JAW_HINGE


def moved(surface, seed):
    return surface.moved_to(random_pose(seed)(surface.vertices))


@pytest.mark.parametrize("damage", DAMAGES)
def test_what_is_missing_is_completed_and_marked(model, anatomy, head, predicted, damage):
    whole = anatomy.skull_surface(head)
    found = damage(whole, whole.vertices)
    result = reconstruct(shuffled(moved(found, 1)), model=model)
    assert mean_distance(random_pose(1)(predicted.vertices[anatomy.face]), result.face) < 0.7
    kept = {point.tobytes() for point in found.vertices}
    lost = np.array([point.tobytes() not in kept for point in whole.vertices])
    assert result.inferred[lost].mean() > 0.55 and result.inferred[~lost].mean() < 0.03


def test_a_wide_open_jaw_is_followed(model, anatomy, head):
    gaping = with_open_jaw(head, anatomy.parts, np.radians(25))
    result = reconstruct(anatomy.skull_surface(gaping), model=model)
    assert mean_distance(gaping[anatomy.parts == Part.MANDIBLE], result.skull) < 0.3
    assert mean_distance(gaping[anatomy.face], result.face) < 2.5


def test_a_missing_mandible_widens_the_band_at_the_chin_and_a_separate_one_is_set_in_place(
    model, anatomy, head, predicted
):
    cranium, jaw = (anatomy.surface(head, part) for part in (Part.CRANIUM, Part.MANDIBLE))
    alone = reconstruct(cranium, model=model)
    assert mean_distance(jaw.vertices, alone.skull) < 2.5 and "mandible" in alone.verdict.warnings[0]
    chin, brow = (
        length(head[anatomy.skin] - anatomy.landmarks(head)[f"skin_{name}"]).argmin()
        for name in ("pogonion", "glabella")
    )
    wider = alone.uncertainty / predicted.uncertainty
    assert wider[chin] > 1.3 and wider[brow] < 1.1

    both = reconstruct(moved(cranium, 2), mandible=moved(jaw, 3), model=model)
    seated = random_pose(2).inverse()(both.bone.vertices[-len(jaw.vertices) :])
    condyles = length((jaw.vertices - JAW_HINGE)[:, 1:]) < 10
    assert length(seated - jaw.vertices)[condyles].mean() < 2 and mean_distance(seated, jaw) < 2.5
    assert both.verdict.quality == "good" and both.inferred.mean() < 0.02
    with pytest.raises(InputError, match="not have the shape of a human one"):
        reconstruct(cranium, mandible=ball(45), model=model)


def test_an_excluded_lump_is_ignored(model, anatomy, head, tmp_path):
    skull, centre = anatomy.skull_surface(head), anatomy.landmarks(head)["skull_metopion"]
    lump = 5 * np.exp(-np.square(length(skull.vertices - centre) / 16))
    box = {
        "center": (centre * [-1, -1, 1]).tolist(),
        "size": [60, 60, 60],
        "orientation": np.eye(3).ravel().tolist(),
    }
    (tmp_path / "box.mrk.json").write_text(json.dumps({"markups": [box]}))
    swollen = skull.moved_to(skull.vertices + lump[:, None] * [0, 0.8, 0.6])
    kept, excluded = (
        reconstruct(swollen, exclude=region, model=model) for region in (None, tmp_path / "box.mrk.json")
    )
    errors = [length(one.skull.vertices - skull.vertices)[lump > 3].mean() for one in (kept, excluded)]
    assert errors[0] > 2.5 and errors[1] < 1.0 and excluded.inferred[lump > 3].all()
    write_ply(tmp_path / "ball.ply", ball(20).moved_to(ball(20).vertices + centre))
    assert read_region(tmp_path / "ball.ply").sample(
        centre + np.array([[0, 0, 18.0], [15, 15, 0]]), 0
    ).tolist() == [1, 0]


@pytest.mark.parametrize("fault", [{"size": [0, 9, 9]}, {"center": [np.nan, 0, 0]}, {"orientation": [0] * 9}])
def test_a_box_that_holds_nothing_is_refused_by_name(tmp_path, fault):
    box = {"center": [0, 0, 0], "size": [9, 9, 9], "orientation": np.eye(3).ravel().tolist()}
    (tmp_path / "plate.mrk.json").write_text(json.dumps({"markups": [box | fault]}))
    with pytest.raises(InputError, match=r"plate\.mrk\.json has not been drawn"):
        read_region(tmp_path / "plate.mrk.json")


@pytest.mark.parametrize("side", [0, np.nan, np.inf])
def test_a_volume_needs_axes_that_span_one(side):
    with pytest.raises(InputError, match="span a volume"):
        Volume(np.ones((2, 2, 2)), np.diag([1, side, 1, 1]))


def test_landmarks_guide_the_fit_even_where_there_is_no_bone(model, anatomy, head):
    marks, names = anatomy.landmarks(head), ("Nasion", "porion left", "skull_porion_right", "pogonion")
    points = np.array(
        [marks[f"skull_{name}"] for name in ("nasion", "porion_left", "porion_right", "pogonion")]
    )
    points[3] += [0, 5, -3]
    cranium = anatomy.surface(head, Part.CRANIUM)
    result = reconstruct(cranium, landmarks=Landmarks(names, points), model=model)
    assert length(anatomy.landmarks(result.vertices)["skull_pogonion"] - points[3]) < 2
    with pytest.raises(InputError, match="point chin is repeated, or is none of"):
        reconstruct(cranium, landmarks=Landmarks(("chin",), points[3:]), model=model)


@pytest.mark.parametrize("kind", ["ball", "lumps", "skin", "face"])
def test_what_is_no_skull_is_refused(model, anatomy, head, kind):
    given = {
        "ball": ball(80, 5000),
        "lumps": joined(lumpy(), ball(30)),
        "skin": anatomy.skin_surface(head),
        "face": without(anatomy.skin_surface(head), ~anatomy.face[anatomy.skin]),
    }[kind]
    with pytest.raises(InputError, match="No human skull"):
        reconstruct(given, model=model)


def test_a_mouse_is_refused_at_its_own_size_and_at_ours(model, data):
    from FaceReconstructionLib.io.meshes.reading import read_surface

    mouse = read_surface(min((data / "surfaces" / "mouse-skulls").glob("*.ply")))
    for scale, cause in ((1, "another animal"), (9, "No human skull")):
        with pytest.raises(InputError, match=cause):
            reconstruct(mouse.moved_to(scale * mouse.vertices), model=model)
