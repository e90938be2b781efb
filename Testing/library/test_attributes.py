"""What stated attributes and lost teeth do to a face, and how that is learnt."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from FaceReconstructionLib import Attributes
from FaceReconstructionLib.geometry.vectors import dot, length
from FaceReconstructionLib.models.head.attributes import AttributeRegressor
from FaceReconstructionLib.models.head.link import Subspace
from FaceReconstructionLib.reconstruction.predictor import Build, FacePredictor
from FaceReconstructionLib.reconstruction.stated import estimate_attributes, regressor_of
from FaceReconstructionLib.reconstruction.teeth import toothlessness
from FaceReconstructionLib.reports.page import Page
from FaceReconstructionLib.training.predictors.confounders import learn_tooth_loss, without_fat_in_skulls
from FaceReconstructionLib.training.predictors.effects import learn_effects
from FaceReconstructionLib.training.predictors.linear_maps import Examples, ridge
from FaceReconstructionLib.training.predictors.link import learn_link

PEOPLE = 400


def moved_mm(predicted, low, high):
    """The mean distance along the normal between two faces on one skull."""
    prior = predicted.predictor.model.prior
    face = prior.spread(prior.anatomy.face & prior.on_skin, 4.0)
    change = predicted.predictor(high) - predicted.predictor(low)
    return np.abs(dot(change[face], predicted.face.normals[face])).mean()


def read(predicted, **stated):
    return estimate_attributes(predicted.predictor.model, predicted.predictor(Attributes(**stated)))


def without_effects(model):
    return replace(model, link=replace(model.link, effects=(), toothless=None))


# The cohort's figures are those that Testing/relearn_starter.py prints.
@pytest.mark.parametrize(
    ("name", "low", "high", "cohort"), [("weight", 55, 100, 4.78), ("age", 25, 75, 1.63)]
)
def test_weight_and_age_act_at_the_cohorts_size_and_are_read_back(predicted, name, low, high, cohort):
    assert 0.75 < moved_mm(predicted, Attributes(**{name: low}), Attributes(**{name: high})) / cohort < 1.15
    error = {one.name: one.error for one in predicted.predictor.model.regressors}[name]
    for value in (low, high):
        assert getattr(read(predicted, **{name: value}), name) == pytest.approx(value, abs=1.2 * error)


@pytest.mark.parametrize("sex", ["female", "male"])
@pytest.mark.parametrize(("age", "weight"), [(25, 85), (70, 60)])
def test_attributes_stated_together_are_each_read_back(predicted, sex, age, weight):
    found = read(predicted, sex=sex, age=age, weight=weight)
    assert (found.sex, found.age, found.weight) == (
        sex,
        pytest.approx(age, abs=9),
        pytest.approx(weight, abs=7),
    )


def test_stating_what_the_skull_suggests_changes_nothing(predicted):
    shown, median = read(predicted), regressor_of(predicted.predictor.model, "weight").median
    usual = Attributes(age=shown.age, weight=median + 0.75 * (shown.weight - median))
    assert moved_mm(predicted, Attributes(), usual) < 0.02


def test_paysans_method_uses_neither_effects_nor_teeth(model, anatomy, head):
    faces = [
        FacePredictor(one, head[anatomy.skull], "paysan")(Attributes("male", 70, 95))
        for one in (model, without_effects(model))
    ]
    assert np.array_equal(*faces)


def test_a_model_without_effects_still_heeds_the_weight(model, anatomy, head):
    predictor = FacePredictor(without_effects(model), head[anatomy.skull])
    light, heavy = (estimate_attributes(model, predictor(Attributes(weight=kg))).weight for kg in (55, 100))
    assert heavy - light > 12


def test_lips_pressed_onto_the_teeth_keep_their_shape(model, anatomy):
    mean = model.prior.shape.mean
    predictor = FacePredictor(model, mean[anatomy.skull])
    before, after = (
        anatomy.skin_surface(predictor(one)) for one in (Attributes(), Attributes("female", 80, 50))
    )
    lips = length(mean - model.landmarks["skin_labrale_superius"]) < 25
    on_lips = lips[before.triangles].all(axis=1)
    assert np.mean(dot(before.area_vectors, after.area_vectors)[on_lips] < 0) < 0.01


def test_the_report_leads_with_three_builds_unless_the_weight_is_stated(predicted, anatomy):
    builds = predicted.predictor.builds(Attributes(age=40))
    slim, average, heavy = (
        anatomy.skin_surface(predicted.predictor(builds[build])).enclosed_volume for build in Build
    )
    assert 1.03 * slim < average < heavy / 1.03 and {one.age for one in builds.values()} == {40}
    assert predicted.predictor.builds(Attributes(weight=70)) == {}
    page = Page("", predicted.verdict)
    predicted.add_to(page, portrait=False)
    places = [page.html().index(text) for text in ("Slim, ", "Average, ", "Heavy, ", "Predicted face")]
    assert places == sorted(places)


def test_jaws_are_toothless_when_their_crowns_are_gone(model):
    prior = model.prior
    lower, upper = prior.regions.opposing_teeth
    head = prior.shape.mean.copy()
    head[upper, 2] += 8
    head[lower, 2] -= 9
    assert toothlessness(prior, prior.shape.mean) < 0.1 and toothlessness(prior, head) == 1


def test_the_starter_model_has_a_toothless_state_that_leaves_jaws_with_teeth_alone(model, anatomy):
    toothed = model.prior.shape.mean.copy()
    lower, upper = model.prior.regions.opposing_teeth
    toothless = toothed.copy()
    toothed[lower, 2] += 2
    toothless[upper, 2] += 8
    toothless[lower, 2] -= 9
    stateless = replace(model, link=replace(model.link, toothless=None))
    with_teeth, without = (
        [FacePredictor(one, head[anatomy.skull])(Attributes()) for one in (model, stateless)]
        for head in (toothed, toothless)
    )
    assert np.array_equal(*with_teeth) and length(np.subtract(*without))[anatomy.face].mean() > 1


def reader(name, low, high):
    """Close to a line in the first coefficient."""
    centres = np.array([[0.5, 0, 0, 0], [-0.5, 0, 0, 0]])
    return AttributeRegressor(name, np.full(4, 0.01), centres, np.array([500, -500]), 70, 5, low, high, 70)


def cohort(bend):
    """Weight acts on the first coefficient, age on the second, and its bend on women's third."""
    random = np.random.default_rng(0)
    sex, age = random.choice([-1.0, 1.0], PEOPLE), random.uniform(20, 80, PEOPLE)
    weight = 70 * np.exp(0.1 * sex + 0.15 * random.standard_normal(PEOPLE))
    curved = bend * (sex < 0) * ((age - 50) / 30) ** 2
    faces = np.column_stack([6 * np.log(weight / 70) + sex, (age - 50) / 20, curved, 0 * sex])
    faces += 0.2 * random.standard_normal(faces.shape)
    pairs = Examples(random.standard_normal((PEOPLE, 4)), faces, np.ones(PEOPLE), np.arange(PEOPLE))
    weight[::7] = np.nan
    return pairs, {"sex": sex, "age": age, "weight": weight}


@pytest.mark.parametrize("bend", [0, 1])
def test_effects_recover_a_known_curve_for_each_sex(bend):
    pairs, columns = cohort(bend)
    space = Subspace(np.zeros(0), np.zeros(0), np.eye(4), np.ones(4))
    link = learn_link(space, space, pairs, np.ones(PEOPLE, bool), partial(ridge, penalty=np.eye(4)))
    regressors = reader("age", 20, 80), reader("weight", 50, 100)
    age, weight = learn_effects(link, pairs, columns, regressors)
    assert np.diff(weight.at([50, 100], 0.5), axis=0)[0] == pytest.approx([6 * np.log(2), 0, 0, 0], abs=0.25)
    for maleness, curved in ((0, bend), (1, 0)):
        change = np.diff(age.at([50, 80], maleness), axis=0)[0]
        assert change == pytest.approx([0, 1.5, curved, 0], abs=0.25)
    few = np.arange(PEOPLE) < 20
    assert (
        learn_effects(link, pairs[few], {name: values[few] for name, values in columns.items()}, regressors)
        == ()
    )


def test_fat_is_taken_out_of_mr_skulls_and_ct_skulls_are_left_alone():
    pairs, columns = cohort(0)
    fat, from_ct = np.nan_to_num(np.log(columns["weight"] / 70)), np.arange(PEOPLE) % 4 == 0
    grown = replace(pairs, inputs=0.1 * pairs.inputs + np.outer(fat * ~from_ct, [8, 0, 0, 0]))
    skulls = without_fat_in_skulls(grown, from_ct, columns).inputs
    assert np.polyfit(fat[~from_ct], skulls[~from_ct, 0], 1)[0] == pytest.approx(0, abs=0.3)
    assert np.array_equal(skulls[from_ct], grown.inputs[from_ct])


def test_lost_teeth_are_not_taken_for_a_slight_build():
    """Low jaws go with thin faces, and the toothless have low jaws, sunken lips and the usual build."""
    random = np.random.default_rng(0)
    toothless, (jaw, fat) = 1.0 * (np.arange(PEOPLE) < 40), random.standard_normal((2, PEOPLE))
    faces = np.column_stack([jaw + 0.3 * fat, -toothless, 0 * jaw, 0 * jaw])
    pairs = Examples((jaw - 2 * toothless)[:, None], faces, np.ones(PEOPLE), np.arange(PEOPLE))
    assert ridge(pairs, np.zeros((1, 1)))([-2])[0] < -1
    loss = learn_tooth_loss(pairs, toothless, [reader("weight", 50, 100)])
    with_teeth = ridge(loss.removed(pairs, toothless), np.zeros((1, 1)))
    assert with_teeth([-2]) + loss.beyond(with_teeth) == pytest.approx([0, -1, 0, 0], abs=0.15)
    assert learn_tooth_loss(pairs[toothless == 0], toothless[toothless == 0], []) is None
