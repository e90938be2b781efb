"""The portrait of a generated head."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from aims import today_and_aim
from casework_trials import bare_skulls_and_eyeballs, eye_centres
from PIL import Image
from shapes import ball, random_pose

from FaceReconstructionLib import (
    Attributes,
    InputError,
    Landmarks,
    Reconstruction,
    Surface,
    Volume,
    batch,
    load_model,
    read_surface,
    write_surface,
)
from FaceReconstructionLib.geometry.meshing.subdivision import subdivided
from FaceReconstructionLib.geometry.procrustes import Pose
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import length, unit
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.models.casework import casework_of, starter_casework
from FaceReconstructionLib.io.models.files import write_model
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.models.head.attributes import SEXES
from FaceReconstructionLib.models.head.growth import with_open_jaw
from FaceReconstructionLib.reconstruction.craniometrics.craniometry import measure_skull
from FaceReconstructionLib.reconstruction.portrait.zones import ears, firm, nostrils
from FaceReconstructionLib.registration.loop import Fit
from FaceReconstructionLib.rendering.studio import Sitter, studio_view
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects
from FaceReconstructionLib.training.people import Kind, People, Person
from FaceReconstructionLib.training.portrait.casework import learn_casework
from FaceReconstructionLib.training.portrait.eyeballs import find_eyeballs
from FaceReconstructionLib.training.portrait.rules import learn_eyeball_rule
from FaceReconstructionLib.training.template.mesh import Template

EYES = ("eye_centre_right", "eye_centre_left")


def on_skull(model, head, **changes):
    return replace(Reconstruction.on_skull(model.prior.anatomy.skull_surface(head), model), **changes)


def marks_of(result):
    """The skin's landmarks, on the portrait."""
    vertices, skin = result.vertices.copy(), result.anatomy.skin
    vertices[skin] = result.portrait.surface.vertices[skin]
    return result.anatomy.landmarks(vertices)


def test_the_files_hold_an_upright_head_whatever_the_skulls_pose(model, head, tmp_path):
    result = on_skull(model, random_pose(4)(head))
    result.save(tmp_path)
    for view in ("front", "three-quarter", "side"):
        picture = Image.open(tmp_path / f"portrait-{view}.png")
        assert picture.height >= 1200 and picture.mode == "L"
        assert (np.array(picture)[-60:] > 200).sum() > 1000, "the caption"
    front = np.array(Image.open(tmp_path / "portrait-front.png"))
    assert np.abs(front - np.array(on_skull(model, head).portrait.picture(), float)).mean() < 0.5

    stored = read_surface(tmp_path / "portrait.glb")
    assert np.sort(np.ptp(stored.vertices, axis=0)) == pytest.approx(
        np.sort(np.ptp(result.frankfort.inverse()(result.portrait.surface.vertices), axis=0)), abs=0.01
    )
    data = (tmp_path / "portrait.glb").read_bytes()
    node = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])["nodes"][0]
    marks, matrix = marks_of(result), np.reshape(node["matrix"], (4, 4)).T
    nose, chin = (
        matrix[:3] @ [*marks[name] * [-1, -1, 1], 1] for name in ("skin_pronasale", "skin_gnathion")
    )
    assert nose == pytest.approx([0, -0.01, 0.125], abs=0.015) and chin[1] < -0.07
    assert "approximation" in node["name"]


@pytest.mark.parametrize("weight", [None, 110])
def test_forehead_nose_and_cheekbones_stay_on_the_face(predicted, model, weight):
    result = predicted.with_attributes(Attributes(weight=weight))
    face, centres = result.face.vertices, np.array([predicted.craniometry.landmarks[name] for name in EYES])
    off_the_lids = length(face[:, None] - centres).min(axis=1) > 23
    kept = firm(model.prior) & off_the_lids
    assert kept.sum() > 2000
    assert result.face.closest(result.portrait.surface.vertices[: len(face)][kept]).distances.max() < 1


def test_the_eyes_are_open_and_the_ears_stand_free(predicted, model):
    portrait = predicted.portrait
    front = np.array(portrait.picture())[450:700]
    pupils = np.argwhere(front[:, 300:740] < 25)
    gap = np.subtract(*(np.median(pupils[side, 1]) for side in (pupils[:, 1] > 220, pupils[:, 1] < 220))) / 4
    assert gap == pytest.approx(
        length(np.subtract(*(predicted.craniometry.landmarks[n] for n in EYES))), abs=1.5
    )
    on_ear = np.flatnonzero(ears(model.prior) == 1)
    assert np.ptp(portrait.surface.vertices[on_ear, 0]) > np.ptp(predicted.face.vertices[on_ear, 0]) + 6
    with pytest.raises(InputError, match="three-quarter"):
        portrait.picture("back")


def test_the_stated_sex_and_age_show_in_brows_and_lines(predicted):
    young, old, woman = (
        predicted.with_attributes(Attributes(*stated)).portrait.tones
        for stated in (("male", 22), ("male", (70, 80)), ("female", 22))
    )
    above_eyes = predicted.portrait.surface.vertices[:, 2] - predicted.craniometry.landmarks[EYES[0]][2]
    forehead, brows = above_eyes > 30, (above_eyes > 14) & (above_eyes < 30)
    assert np.ptp(young[forehead]) < 0.01 < 0.05 < np.ptp(old[forehead])
    assert (woman[brows] < 0.5).sum() < 0.9 * (young[brows] < 0.5).sum()


def test_nostrils_are_dark_and_the_iris_shows_from_the_side(predicted, model):
    portrait, skin = predicted.portrait, predicted.anatomy.skin
    assert np.quantile(portrait.tones[skin][nostrils(model.prior) == 1], 0.25) < 0.25
    side = np.array(portrait.picture("side"))[450:650]
    behind_the_nose = np.maximum.accumulate(side > 150, axis=1)[:, :400]
    assert (behind_the_nose & (side[:, :400] < 60)).any(axis=1).sum() > 24  # 6 mm


def test_a_ball_casts_a_shadow_away_from_the_key_light_and_has_no_dark_outline():
    def picture(*balls):
        mesh = joined(*(ball(radius).moved_to(ball(radius).vertices + centre) for radius, centre in balls))
        normals = np.vstack([unit(ball(radius).vertices) for radius, _ in balls])
        ones, outwards = np.ones(len(normals)), mesh.with_triangles(mesh.triangles[:, ::-1])
        sitter = Sitter(outwards, normals, 0.7 * ones, ones == 0, ones, np.nan * normals[:, :2], np.ones_like)
        return np.array(studio_view(sitter, (200, 200), 1.0), float)

    head = 80, [100, 100, 0]
    alone, with_a_nose = picture(head), picture(head, (12, [100, 100, -84]))
    assert with_a_nose[114, 111] < 0.85 * alone[114, 111] and with_a_nose[80, 80] > 0.97 * alone[80, 80]
    assert (np.diff(alone[22:50, 100]) >= -1).all()


def test_a_batch_leaves_portraits_out_until_they_are_wanted(predicted, tmp_path):
    (tmp_path / "skulls").mkdir()
    write_surface(tmp_path / "skulls" / "one.ply", predicted.bone)
    run = partial(batch, tmp_path / "skulls", tmp_path / "out", task="reconstruct", workers=1)
    assert run(portrait=False).cases[0].has_results and not list(tmp_path.rglob("portrait*"))
    assert not run().cases[0].reused and len(list(tmp_path.rglob("portrait*"))) == 4
    assert run(portrait=False).cases[0].reused


def test_an_eyeball_goes_where_the_user_puts_it(predicted):
    skull = predicted.craniometry
    moved = skull.with_points(Landmarks(EYES[:1], skull.landmarks[EYES[0]][None] + [0, 0, 2]))
    shifts = (
        replace(predicted, craniometry=moved).portrait.surface.vertices - predicted.portrait.surface.vertices
    )
    assert shifts.max(axis=0) == pytest.approx([0, 0, 2], abs=0.01)
    assert not shifts[predicted.portrait.surface.vertices[:, 0] < -5].any()


def test_an_open_jaw_is_closed_in_the_portrait_alone(model, anatomy):
    head = with_open_jaw(model.prior.shape.mean, anatomy.parts, np.radians(-2))
    shut = on_skull(model, head)
    opened = with_open_jaw(head, anatomy.parts, np.radians(15)) + (anatomy.parts == Part.MANDIBLE)[
        :, None
    ] * [0, 5, 0]
    agape = on_skull(model, opened)
    assert (
        length(np.subtract(*(anatomy.landmarks(one.vertices)["skin_gnathion"] for one in (shut, agape)))) > 15
    )
    assert length(marks_of(agape)["skin_gnathion"] - marks_of(shut)["skin_gnathion"]) < 2.5
    assert "closed by" in agape.portrait.notes[0]


def test_a_toothless_skull_gets_the_lips_of_dentures_unless_told_not_to(model, anatomy):
    head = with_open_jaw(model.prior.shape.mean, anatomy.parts, np.radians(-2))
    biting = head[np.concatenate(model.prior.regions.opposing_teeth)]
    share = np.clip(1 - length(head[:, None] - biting[::10]).min(axis=1) / 20, 0, 1)[:, None]
    shrunk = head + share * np.where((anatomy.parts == Part.MANDIBLE)[:, None], [0, -6, -13], [0, -10, 13])
    results = on_skull(model, head), on_skull(model, shrunk), on_skull(model, shrunk, dentures=False)
    own, worn, bare = (marks_of(one)["skin_labrale_superius"] for one in results)
    assert length(worn - own) < 2.5 < own[1] - bare[1]
    assert (
        "wears dentures" in results[1].portrait.notes[-1] and "no dentures" in results[2].portrait.notes[-1]
    )


def test_a_model_with_another_mesh_has_measures_but_no_portrait(predicted, model, anatomy, tmp_path):
    other = replace(anatomy, triangles=anatomy.triangles[:, [1, 2, 0]])
    assert starter_casework(other).waking is None and casework_of(model).waking is not None
    result = Reconstruction.on_skull(
        predicted.skull, replace(model, prior=replace(model.prior, anatomy=other))
    )
    result = replace(result, craniometry=measure_skull(result.predictor, predicted.bone))
    result.save(tmp_path)
    assert not list(tmp_path.glob("portrait*")) and "There is none" in (tmp_path / "report.html").read_text()
    found, expected = ([one.value for one in each.craniometry.measures] for each in (result, predicted))
    assert found == pytest.approx(expected, abs=0.3) and result.craniometry.male_probability is None


def test_training_learns_what_its_people_can_teach_and_keeps_the_rest(model, anatomy, tmp_path):
    shape, random, earlier = model.prior.shape, np.random.default_rng(0), casework_of(model)
    heads = [shape.instance(random.standard_normal(shape.mode_count)) for _ in range(40)]
    everyone = tuple(
        Person(str(n), Kind.SKULL, 0, Fit(Pose.identity(), np.zeros(0), one), Attributes(SEXES[n % 2]))
        for n, one in enumerate(heads)
    )
    people = People(model.prior, Template(anatomy, shape.mean), everyone)
    assert learn_casework(model.prior, replace(people, everyone=everyone[1:]), earlier).sex is earlier.sex
    write_model(
        tmp_path / "own.frmodel", replace(model, casework=learn_casework(model.prior, people, earlier))
    )
    own = casework_of(load_model(tmp_path / "own.frmodel"))
    assert "20 women and 20 men" in own.sex.population
    assert np.array_equal(own.waking.shifts, earlier.waking.shifts)
    assert own.eye_centres(heads[0]) == pytest.approx(earlier.eye_centres(heads[0]), abs=0.01)


@pytest.fixture(scope="module")
def eyeball_errors(data, model):
    """From skull.ply, and from the labels."""
    scans = [one for one in find_subjects(data / "mr-cohort", Modality.MR) if one.fold == HELD_OUT_FOLD]
    errors = []
    for scan in scans[:2]:
        results, truth = bare_skulls_and_eyeballs(scan.read(), model)
        errors.append([length(eye_centres(one) - truth) for one in results])
    return np.mean(errors, axis=(0, 2))


def test_eyeballs_from_a_held_out_skull_lie_where_its_mr_shows_them(eyeball_errors):
    assert eyeball_errors[0] < 2


@today_and_aim(2.15, 2.0)
def test_so_do_those_from_the_bone_of_its_labels(eyeball_errors, bound):
    assert eyeball_errors[1] < bound


def test_dark_spheres_in_fat_are_found_and_a_blank_orbit_is_not(anatomy, model):
    marks, centre = model.landmarks, np.array([33.0, 83.5, 37.0])
    grid = Volume.around(np.array([[-60.0, 55, 5], [60, 110, 65]]), 2.0, 0)
    t1 = grid.holding(np.interp(length(grid.positions() - centre), [11, 13], [30, 100]))
    right, left = find_eyeballs(t1, marks, np.eye(3))
    assert right == pytest.approx(centre, abs=0.3) and np.isnan(left).all()


def test_the_eyeball_rule_recovers_a_known_one_in_any_pose(model, anatomy):
    def centres(head):
        marks = anatomy.landmarks(head)
        rims = ("orbitale", "supraorbitale", "ectoconchion")
        return np.array(
            [np.mean([marks[f"skull_{rim}_{side}"] for rim in rims], axis=0) for side in ("right", "left")]
        )

    random = np.random.default_rng(0)
    heads = [
        random_pose(seed)(model.prior.shape.instance(random.standard_normal(model.prior.shape.mode_count)))
        for seed in range(45)
    ]
    rule = learn_eyeball_rule(model.prior, heads[:40], np.array([centres(one) for one in heads[:40]]))
    learnt = replace(casework_of(model), eyeballs=rule)
    assert np.mean([length(learnt.eye_centres(one) - centres(one)) for one in heads[40:]]) < 0.4


@pytest.mark.parametrize("seed", range(3))
def test_subdivision_leaves_no_cracks(seed):
    mesh = ball(10)
    triangles, ends = subdivided(mesh.triangles, np.random.default_rng(seed).random(len(mesh.vertices)) < 0.6)
    finer = Surface(np.vstack([mesh.vertices, mesh.vertices[ends].mean(axis=1)]), triangles)
    assert len(ends) and not len(finer.border_edges())
    assert finer.enclosed_volume == pytest.approx(mesh.enclosed_volume)
