"""Three groups and more, and where on the surface they differ."""

import json
import sys

import numpy as np
import pytest
from cohorts import assert_level, landmarks, rows_of, study_of
from shapes import lumpy

from FaceReconstructionLib import InputError, Specimen, apply, build, read_surface_model, study_chart
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.tables.spreadsheets import write_table
from FaceReconstructionLib.morphometrics.statistics.canonical import held_out_variates, learn_discriminant
from FaceReconstructionLib.morphometrics.statistics.comparison import compare_pairs
from FaceReconstructionLib.morphometrics.statistics.permutation import ReducedModel, holm
from FaceReconstructionLib.morphometrics.statistics.separation import Sample

DIETS = ("fat", "lean", "mixed", "plain")


def planted(diet):
    """The first two each move a landmark by 4 mm. The last two are alike."""
    offsets = np.zeros((12, 3))
    if diet in DIETS[:2]:
        offsets[DIETS.index(diet), 0] = 4
    return offsets


def cohort(diets):
    noise = np.random.default_rng(0).normal(0, 0.3, (len(diets), 12, 3))
    return noise + [planted(diet) for diet in diets]


def test_four_groups_from_the_table_to_a_new_subject(tmp_path):
    diets, sites = DIETS * 9, ("x", "y", "z") * 12
    study = study_of(tmp_path, cohort(diets), {"diet": diets, "site": sites}, covariates=["site"])
    out = tmp_path / "out"
    alike = [
        (row["first"], row["second"])
        for row in rows_of(out / "pairs.csv")
        if float(row["p_corrected"]) > 0.05
    ]
    assert alike == [("mixed", "plain")]
    confusion = rows_of(out / "confusion.csv")
    assert (confusion[0]["fat"], confusion[1]["lean"], confusion[2]["fat"]) == ("9", "9", "0")
    assert json.loads((out / "result.json").read_text())["groups"]["counts"] == dict.fromkeys(DIETS, 9)
    fat, lean, mixed, plain = (
        np.array([one.x.mean(), one.y.mean()]) for one in study_chart(study, "groups").series
    )
    assert min(length(fat - lean), length(fat - mixed)) > 5 * length(mixed - plain)

    model = read_surface_model(out / "model.frmodel")
    assert (
        model.group_difference(("plain", "LEAN")).argmax()
        == model.group_significance(("lean", "plain")).argmin()
        == 1
    )
    ends = [model.surface(place=place, between=("plain", "fat")).vertices for place in (-3, 3)]
    assert length(ends[1] - ends[0])[0] == pytest.approx(
        12, rel=0.25
    )  # aligning spreads a part over the rest
    with pytest.raises(InputError, match="two of fat, lean, mixed, plain"):
        model.group_difference(("fat", "fat"))
    fit = apply(landmarks(planted("lean")), tmp_path / "new", model=model, covariates={"site": "z"})
    assert fit.group.group == "lean" and abs(fit.group.place) == pytest.approx(1, abs=0.25)


def null_sample(random, people=18):
    """Age changes shape, and tells the three groups apart."""
    groups = np.arange(people) % 3
    ages = 3 * groups + random.standard_normal(people)
    shapes = random.standard_normal((people, 90))
    shapes[:, :10] += ages[:, None]
    return Sample(shapes, groups, ages[:, None], np.arange(people))


def test_with_a_confounded_covariate_the_canonical_variates_class_at_chance():
    random, errors = np.random.default_rng(1), []
    for _ in range(25):
        sample = null_sample(random)
        _, classes, nearest = held_out_variates(sample, learn_discriminant(sample, 3))
        errors.append([np.mean(classes != sample.signs), np.mean(nearest != sample.signs)])
    assert np.mean(errors, axis=0) == pytest.approx([2 / 3, 2 / 3], abs=0.08)


def test_pairs_and_points_hold_their_level_as_families():
    random, pairs = np.random.default_rng(2), []
    for _ in range(120):
        sample = null_sample(random)
        pairs.append(compare_pairs(sample, sample.shapes, ("a", "b", "c"), np.zeros((3, 30, 3))))
    assert_level([own[1].p_value for own in pairs])
    assert_level([own[1].significance.min() for own in pairs])
    assert np.mean([min(pair.corrected_p for pair in own) <= 0.05 for own in pairs]) < 0.1
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


def test_points_hold_their_level_when_each_person_is_in_both_groups():
    random, persons, least = np.random.default_rng(3), np.arange(20) // 2, []
    for _ in range(120):
        shapes = 5 * random.standard_normal((10, 30))[persons] + random.standard_normal((20, 30))
        least.append(
            ReducedModel.of(shapes, [np.arange(20.0)[:, None] % 2], 0, persons).p_at_points(30).min()
        )
    assert_level(least)


def test_a_bump_is_significant_where_it_is_and_nowhere_else(tmp_path):
    random, meshes = np.random.default_rng(4), [lumpy((height, 0), 500) for height in (0, 0, 3)]
    subjects = [
        Specimen(f"s{i}", meshes[0].moved_to(meshes[i % 3].vertices + random.normal(0, 0.3, (500, 3))))
        for i in range(24)
    ]
    write_table(tmp_path / "t.csv", [["id", "kind"], *([f"s{i}", "abc"[i % 3]] for i in range(24))])
    model = build(subjects, attributes=tmp_path / "t.csv").model
    true, found = (
        length(meshes[2].vertices - meshes[0].vertices),
        model.group_significance(("a", "c")) <= 0.05,
    )
    assert found[true > 1.5].all() and found[true < 0.05].mean() < 0.01
    assert model.group_significance(("a", "b")).min() > 0.05


@pytest.mark.parametrize("count", [2, 3])
def test_without_scikit_learn_there_is_still_a_model_and_a_line(tmp_path, monkeypatch, count):
    for name in {"sklearn", *(name for name in sys.modules if name.startswith("sklearn."))}:
        monkeypatch.setitem(sys.modules, name, None)
    diets = DIETS[:count] * 6
    study = study_of(tmp_path, cohort(diets), {"diet": diets, "age": range(6 * count)}, covariates="age")
    assert set(np.argsort(study.model.group_difference())[-2:]) == {0, 1}
    assert study.model.groups().errors is None and study.model.groups().p_value < 0.01
    assert "need scikit-learn" in " ".join(study.verdict.warnings)
    group = apply(landmarks(planted("lean")), model=study.model, covariates={"age": 5}).group
    assert (group and group.group) == ("lean" if count == 2 else None)
