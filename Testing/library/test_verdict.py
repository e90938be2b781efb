"""What must not be called good, on a generated head; and the table of limits behind that."""

from dataclasses import replace

import numpy as np
import pytest
from damage import no_teeth
from hypothesis import given
from hypothesis import strategies as st
from shapes import random_pose
from spoiling import SpoiledScan

from FaceReconstructionLib import Volume, fit, reconstruct
from FaceReconstructionLib.fitting.quality.judging import SKULL, Comparison
from FaceReconstructionLib.fitting.quality.measures import MEASURES, Problem
from FaceReconstructionLib.fitting.quality.proportions import stretch
from FaceReconstructionLib.geometry.surface import Surface, joined
from FaceReconstructionLib.io.archive import read_archive, write_archive
from FaceReconstructionLib.io.models.limits import starter_limits
from FaceReconstructionLib.models.head.growth import Growth, grown, with_open_jaw
from FaceReconstructionLib.models.head.limits import Limits
from FaceReconstructionLib.models.head.regions import Region
from FaceReconstructionLib.training.limits import FEWEST_FITS, learn_limits


def first_warning(result):
    assert result.verdict.quality == "check"
    return result.verdict.warnings[0]


def test_regions_share_out_the_skull_and_hold_their_landmarks(model, anatomy):
    regions, mean = model.prior.regions.judged, model.prior.shape.mean
    assert (np.sum(list(regions.values()), axis=0)[anatomy.skull] == 1).all()
    for name, region in {
        "skull_vertex": Region.VAULT,
        "skull_orbitale_left": Region.ORBITS,
        "skin_pronasale": Region.NOSE,
        "skin_pogonion": Region.JAWS,
        "skull_gonion_right": Region.JAWS,
        "skull_opisthion": Region.BASE,
    }.items():
        assert regions[region][np.linalg.norm(mean - anatomy.landmarks(mean)[name], axis=1).argmin()], name


@given(st.integers(0, 1000), st.floats(0.75, 1.25))
def test_a_stretch_is_recovered_along_any_axis(model, anatomy, head, seed, factor):
    axis = random_pose(seed).rotation[0]
    stretched = Surface(head + (factor - 1) * np.outer(head @ axis, axis), anatomy.triangles).cloud
    found = stretch(model.prior, stretched, model.prior.spread(model.prior.on_skull, 8.0))
    assert found == pytest.approx(abs(factor - 1), abs=0.04)


def test_limits_lie_at_the_cohorts_spread_but_never_within_the_margin():
    random = np.random.default_rng(0)
    fits = [
        {"nose": {"bone_strain_mm": random.normal(1, 0.3), "bone_support": random.normal(0.8, 0.001)}}
        for _ in range(4000)
    ]
    learnt = learn_limits({"CT": fits, "MR": fits[: FEWEST_FITS - 1]}, starter_limits())
    assert learnt["CT"]["nose"]["bone_strain_mm"].limit == pytest.approx(1 + 3.5 * 0.3, abs=0.06)
    assert learnt["CT"]["nose"]["bone_support"].limit == pytest.approx(0.8 + MEASURES["bone_support"].margin)
    assert learnt["MR"] == starter_limits()["MR"]


def test_a_models_own_limits_are_saved_and_used(model, predicted, tmp_path):
    measured = predicted.evidence["regions"]
    strained = {**measured, "nose": {**measured["nose"], "bone_strain_mm": 3.0}}
    assert Comparison.of(model.prior, SKULL, strained).problems() == {Problem.STRAINED: ["nose"]}
    write_archive(tmp_path / "limits", learn_limits({SKULL: [strained] * FEWEST_FITS}, {}))
    lenient = replace(model.prior, limits=read_archive(tmp_path / "limits", Limits))
    assert Comparison.of(lenient, SKULL, strained).problems() == {}


def test_the_starter_table_has_a_limit_for_all_that_is_measured(fitted, predicted):
    for kind, measured in (("MR", fitted.evidence.regions), (SKULL, predicted.evidence["regions"])):
        for region, values in measured.items():
            assert set(values) <= set(starter_limits()[kind][region]), (kind, region)


def test_a_head_squashed_by_a_fifth(model, t1):
    squashed = fit(Volume(t1.voxels, np.diag([1, 1, 0.8, 1]) @ t1.affine), model=model)
    assert "squashed" in first_warning(squashed)
    assert squashed.evidence.regions["head"]["stretch"] == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize(("kind", "words"), [("masked", "mask"), ("second_head", "second head")])
def test_what_is_not_this_head_is_named(model, fitted, t1, kind, words):
    spoiler = SpoiledScan(model.prior, fitted.fit, t1.binned(2.0), False, np.random.default_rng(0))
    assert words in first_warning(fit(getattr(spoiler, kind)(), model=model))


def test_skulls_that_the_predictor_was_not_made_for(model, anatomy, head):
    skull, child = anatomy.skull_surface(head), grown(model.prior, Growth(size=-0.04, face=-0.14)).shape.mean
    for words, bone in {
        "may be a child": anatomy.skull_surface(child),
        "lack their teeth": no_teeth(skull, skull.vertices),
        "mm apart": anatomy.skull_surface(with_open_jaw(head, anatomy.parts, np.radians(10))),
        "second skull": joined(
            skull, skull.moved_to(random_pose(3, 0)(skull.vertices) + np.array([330, 0, 0]))
        ),
    }.items():
        assert words in first_warning(reconstruct(bone, model=model))


def test_a_true_face_in_the_wrong_place(anatomy, head, predicted):
    skin = anatomy.skin_surface(head)
    assert replace(predicted, true_face=skin).verdict.quality == "good"
    for words, vertices in {
        "in the other frame": skin.vertices * [-1, -1, 1],
        "more than predictions err": skin.vertices + np.array([0, 14, 0]),
    }.items():
        assert words in first_warning(replace(predicted, true_face=skin.moved_to(vertices)))
