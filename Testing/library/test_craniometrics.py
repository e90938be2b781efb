"""The standard measures, on a generated skull whose true sizes are known."""

import csv
import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from aims import today_and_aim
from casework_trials import changes_when_coarse
from shapes import random_pose

from FaceReconstructionLib import (
    InputError,
    Landmarks,
    Origin,
    Volume,
    read_landmarks,
    read_volume,
    reconstruct,
)
from FaceReconstructionLib.geometry.cloud import Cloud
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.bone_points import threshold_surface
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.reconstruction.craniometrics.craniometry import measure_skull
from FaceReconstructionLib.reconstruction.craniometrics.definitions import SITES
from FaceReconstructionLib.reconstruction.craniometrics.tips import InCt
from FaceReconstructionLib.reconstruction.predictor import FacePredictor
from FaceReconstructionLib.training.portrait.rules import learn_sex_rule


def values(skull):
    return {one.abbreviation: one.value for one in skull.measures}


def withheld(skull):
    return {name for name, value in values(skull).items() if value is None}


@pytest.fixture(scope="module")
def bone(anatomy, head):
    return anatomy.skull_surface(head)


@pytest.fixture(scope="module")
def truth(model, bone):
    return measure_skull(FacePredictor(model, bone.vertices), bone)


def test_extremes_are_those_of_the_bone_and_a_fit_finds_the_same(predicted, truth, anatomy, head):
    cranium = predicted.predictor.pose.inverse()(head)[anatomy.parts == Part.CRANIUM]
    vault, found = cranium[cranium[:, 2] > 40], values(predicted.craniometry)
    assert found["XCB"] == pytest.approx(np.ptp(vault[:, 0]), abs=1)
    assert found["GOL"] == pytest.approx(np.ptp(vault[:, 1]), abs=1.5)
    assert found == pytest.approx(values(truth), abs=1)


def test_the_given_bone_is_measured_and_not_the_model(model, bone, truth):
    pose, thicker = random_pose(2), bone.vertices + bone.normals
    found = values(measure_skull(FacePredictor(model, pose(bone.vertices)), bone.moved_to(pose(thicker))))
    changes = {name: found[name] - values(truth)[name] for name in ("GOL", "XCB", "ZYB", "GOG", "OBH")}
    assert changes == pytest.approx({"GOL": 2, "XCB": 2, "ZYB": 2, "GOG": 2, "OBH": -1.7}, abs=0.4)


def test_a_cts_blur_does_not_fatten_the_measures(model, bone, truth, ct):
    found = measure_skull(FacePredictor(model, bone.vertices), threshold_surface(ct), ct)
    assert values(found) == pytest.approx(values(truth), abs=0.8)


@pytest.mark.parametrize("voxel_mm", [0.7, 2.0])
@pytest.mark.parametrize("around_hu", [30, -1000])
@pytest.mark.parametrize("thickness", [1.5, 3, 7])
def test_the_edge_of_a_plate_is_found_whatever_the_voxels_the_surroundings_and_its_thickness(
    thickness, around_hu, voxel_mm
):
    """A thick plate beside it shows how dense the bone is."""
    grid = Volume.around(np.array([[-15.0, -15, -15], [15, 15, 15]]), 0.35, 0)
    right, forward, _ = np.moveaxis(grid.positions(), -1, 0)
    share = np.clip(np.minimum(-right, right + np.where(forward > -7, thickness, 9)) / 0.35 + 0.5, 0, 1)
    ct = grid.holding(around_hu + share * (1500 - around_hu)).blurred(0.3).binned(voxel_mm + 0.1)
    outward = np.array([1.0, 0, 0])
    tip = InCt(ct, Cloud(np.array([[0.0, -11, 0]]), outward[None]))
    assert tip(np.array([[1.0, 5, 0]]), outward, SITES["euryon"]) == pytest.approx(-1, abs=0.35)
    assert np.isnan(tip(np.array([[8.0, 5, 0]]), outward, SITES["euryon"]))


def test_a_scan_that_cuts_the_incisors_has_no_prosthion(model, bone, truth, ct):
    floor = int(ct.to_index(truth.landmarks["skull_prosthion"])[2]) - 7
    cut = ct.cropped((slice(0, None), slice(0, None), slice(floor, None)))
    found = measure_skull(FacePredictor(model, bone.vertices), None, cut)
    assert withheld(found) == {"BPL", "NPH", "GOG"}


def test_a_jaw_that_was_scanned_apart_is_measured_on_its_own_mesh(model, bone, truth, ct):
    floor = int(ct.to_index(truth.landmarks["skull_gonion_left"])[2]) + 12
    jawless = ct.cropped((slice(0, None), slice(0, None), slice(floor, None)))
    found = measure_skull(FacePredictor(model, bone.vertices), bone, jawless, is_jaw_apart=True)
    assert values(found)["GOG"] == pytest.approx(values(truth)["GOG"])


@pytest.fixture(scope="module")
def coarse_changes(data, model):
    ct = read_volume(data / "ct" / "visible-female.nii.gz")
    return changes_when_coarse(ct, partial(reconstruct, model=model), [0, 2])


def test_a_real_ct_at_2_mm_in_another_pose_gives_the_same_measures(coarse_changes):
    others = [changes for name, changes in coarse_changes.items() if name != "NLB"]
    assert len(others) >= 19 and np.abs(others).max() <= 1


@today_and_aim(1.4, 1.0)
def test_so_does_the_thin_rim_of_the_nose(coarse_changes, bound):
    assert np.abs(coarse_changes["NLB"]).max() <= bound


def test_what_needs_missing_bone_is_withheld(model, anatomy, bone):
    right, forward, up = bone.vertices.T
    gone = (up > 110) | (anatomy.parts[anatomy.skull] == Part.MANDIBLE) | ((right < -40) & (forward > 60))
    left = bone.with_triangles(bone.triangles[~gone[bone.triangles].any(axis=1)])
    found = reconstruct(left, model=model).craniometry
    assert withheld(found) == {"BBH", "FRC", "PAC", "GOG", "CDL", "WFB", "UFBR", "EKB"}
    notes = {one.abbreviation: one.note for one in found.measures}
    assert notes["BBH"] == "No bone at bregma." and notes["OBB"].startswith("On the right side.")
    in_the_gap = Landmarks(("bregma",), found.landmarks["skull_bregma"][None])
    assert "BBH" in withheld(found.with_points(in_the_gap, left))
    assert "BBH" not in withheld(found.with_points(in_the_gap, bone))


def test_a_moved_suture_point_changes_its_measures_alone(predicted, model, bone, tmp_path):
    predicted.save(tmp_path / "first", portrait=False)
    path = tmp_path / "first" / "landmarks.mrk.json"
    marks = read_landmarks(path)
    origins = dict(zip(marks.names, marks.origins, strict=True))
    assert origins["skull_bregma"] == origins["eye_centre_left"] == Origin.ESTIMATED
    assert origins["skull_euryon_left"] == Origin.AUTOMATIC

    bregma, stored = (
        bone.closest(marks["skull_bregma"][None] + [0, -12, 5]).points[0],
        json.loads(path.read_text()),
    )
    stored["markups"][0]["controlPoints"][marks.names.index("skull_bregma")]["position"] = list(
        bregma * [-1, -1, 1]
    )
    path.write_text(json.dumps(stored))
    reconstruct(bone, tmp_path / "second", landmarks=path, model=model, portrait=False)
    before, after = (
        {
            row["measure"]: row
            for row in csv.DictReader((tmp_path / run / "measurements.csv").read_text().splitlines())
        }
        for run in ("first", "second")
    )
    assert {name for name in before if before[name] != after[name]} == {"BBH", "FRC", "PAC"}
    assert float(after["FRC"]["value"]) == pytest.approx(length(bregma - marks["skull_nasion"]), abs=0.06)
    assert (
        after["BBH"]["note"] == "Placed by the user: bregma."
        and "London" in after["male_probability"]["note"]
    )
    assert not list(tmp_path.glob("*/portrait*"))


@pytest.mark.parametrize(
    ("names", "flip", "words"),
    [(("Lambda",), [-1, -1, 1], "RAS or LPS"), (("lambda", "skull_lambda"), 1, "repeated")],
)
def test_points_that_cannot_be_right_are_refused(truth, names, flip, words):
    with pytest.raises(InputError, match=words):
        truth.with_points(Landmarks(names, np.tile(truth.landmarks["skull_lambda"] * flip, (len(names), 1))))


def test_sex_follows_the_skull_and_needs_most_of_it(model, bone, truth):
    larger = measure_skull(FacePredictor(model, 1.05 * bone.vertices), None)
    assert larger.male_probability > truth.male_probability
    half = measure_skull(FacePredictor(model, bone.vertices, inferred=bone.vertices[:, 0] > 0), bone)
    assert half.male_probability is None and "too much of the cranium is missing" in half.sex_statement
    assert "female with a probability of 80%" in replace(truth, male_probability=0.2).sex_statement


def test_a_sex_rule_is_no_surer_than_new_people_bear_out(model):
    random = np.random.default_rng(0)
    heads = [
        model.prior.shape.instance(random.standard_normal(model.prior.shape.mode_count)) for _ in range(80)
    ]
    is_male = np.arange(80) % 2 == 1
    by_chance = learn_sex_rule(model.prior, heads[:60], is_male[:60])
    assert np.abs([by_chance(one) for one in heads[60:]]).mean() < 0.4
    heads = [one * (1.15 if male else 1) for one, male in zip(heads, is_male, strict=True)]
    by_size = learn_sex_rule(model.prior, heads[:60], is_male[:60])
    assert np.mean([by_size(one)[0] > 0 for one in heads[60:]] == is_male[60:]) > 0.85
