"""Two groups whose ages differ: nothing is found in noise, and a planted difference is."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from FaceReconstructionLib import (
    InputError,
    Landmarks,
    Specimen,
    apply,
    build,
    info,
    read_study,
    read_surface_model,
    save_study,
)
from FaceReconstructionLib.io.tables.spreadsheets import write_table
from FaceReconstructionLib.morphometrics.statistics.regression import permutation_test
from FaceReconstructionLib.morphometrics.statistics.separation import (
    Sample,
    cross_validated,
    learn_separation,
)
from FaceReconstructionLib.reports.pictures.charts import group_chart

FIXTURES = Path(__file__).parents[1] / "fixtures"
NULLS = {
    "few, dense": {"people": 10, "coordinates": 400},
    "few, landmarks": {"people": 20, "coordinates": 15},
    "age changes shape": {"people": 20, "coordinates": 150, "ageing": 3, "decay": 0.7},
    "repeated scans": {"people": 20, "coordinates": 400, "ageing": 3, "most_scans": 3},
    "many": {"people": 120, "coordinates": 300, "ageing": 3, "decay": 0.3},
}


def draw(random, people, coordinates, ageing=0, decay=0, most_scans=1, planted=0):
    """The groups' ages are 30 and 50, give or take 5. `ageing` is per decade; it and `planted` are in SD."""
    persons = np.arange(people).repeat(random.integers(1, most_scans + 1, people))
    signs = 2.0 * (persons % 2) - 1
    ages = 40 + 10 * signs + random.normal(0, 5, people)[persons] + random.normal(0, 2, len(persons))
    shapes = random.standard_normal((people, coordinates))[persons]
    shapes += random.normal(0, 0.3, shapes.shape)
    shapes[:, 1] += ageing * (ages - 40) / 10
    shapes[:, 1:5] += planted * signs[:, None] / 2
    return Sample(shapes * (1.0 + np.arange(coordinates)) ** -decay, signs, ages[:, None], persons)


def errors_on_new_people(random, design):
    separation, new = learn_separation(draw(random, **design)), draw(random, **design | {"people": 200})
    return (np.array(separation(new.shapes, new.covariates)) * new.signs <= 0).mean(axis=1)


@pytest.mark.parametrize("null", NULLS)
def test_under_a_null_new_people_are_classed_at_chance(null):
    random = np.random.default_rng(0)
    errors = [errors_on_new_people(random, NULLS[null]) for _ in range(10 if null == "many" else 50)]
    assert np.mean(errors, axis=0) == pytest.approx([0.5, 0.5], abs=0.05)


@pytest.mark.parametrize("null", NULLS)
def test_under_a_null_the_cross_validated_errors_are_at_chance(null):
    random, errors = np.random.default_rng(1), []
    for _ in range({"many": 1, "few, dense": 16}.get(null, 4)):
        sample = draw(random, **NULLS[null])
        errors.append((cross_validated(sample) * sample.signs[:, None] <= 0).mean(axis=(0, 1)))
    assert np.mean(errors, axis=0) == pytest.approx([0.5, 0.5], abs=0.13)


@pytest.mark.parametrize("null", NULLS)
def test_under_a_null_p_is_uniform(null):
    random = np.random.default_rng(2)
    samples = (draw(random, **NULLS[null]) for _ in range(60 if null == "many" else 400))
    p_values = np.sort([permutation_test(s.shapes, s.signs, s.covariates, s.persons)[1] for s in samples])
    gap = np.abs(p_values - np.linspace(0, 1, len(p_values))).max()
    assert gap < 1.63 / np.sqrt(len(p_values))  # Kolmogorov's test at 1%


@pytest.mark.parametrize(("people", "planted", "most"), [(20, 8, 0.02), (120, 2, 0.1)])
def test_a_planted_difference_is_found_beside_the_age(people, planted, most):
    random = np.random.default_rng(3)
    design = {"people": people, "coordinates": 150, "ageing": 3, "decay": 0.7, "planted": planted}
    assert np.mean([errors_on_new_people(random, design) for _ in range(8)], axis=0).max() < most


def test_a_covariate_that_gives_the_groups_exactly_leaves_no_difference():
    sample = draw(np.random.default_rng(4), 12, 30, planted=8)
    confounded = Sample(sample.shapes, sample.signs, sample.signs[:, None], sample.persons)
    assert np.abs(learn_separation(confounded).half_difference).max() < 1e-3
    assert permutation_test(sample.shapes, sample.signs, confounded.covariates, sample.persons) == (0, 1)


def test_the_files_of_a_null_study_show_that_only_the_age_tells(tmp_path):
    random, names = np.random.default_rng(5), tuple(map(str, range(60)))
    base, sample = 30 * random.standard_normal((60, 3)), draw(random, 40, 180)
    subjects = [
        Specimen(f"s{i}", None, Landmarks(names, base + shape.reshape(-1, 3)))
        for i, shape in enumerate(sample.shapes)
    ]
    rows = [[f"s{i}", "ab"[i % 2], age] for i, age in enumerate(sample.covariates[:, 0])]
    write_table(tmp_path / "t.csv", [["id", "kind", "age"], *rows])
    out = tmp_path / "out"
    build(subjects, out, attributes=tmp_path / "t.csv", covariates=["age"])

    groups = json.loads((out / "result.json").read_text())["groups"]
    assert min(groups["errors"].values()) > 0.3 and groups["covariate_error"] < 0.15
    assert f"age alone, with no shape: {groups['covariate_error']:.1%}" in (out / "report.html").read_text()
    table = list(csv.DictReader((out / "subjects.csv").read_text().splitlines()))
    for heading in ("group_place", "group_margin"):
        assert np.corrcoef([float(row[heading]) for row in table], sample.signs)[0, 1] < 0.4
    model, places = read_surface_model(out / "model.frmodel"), []
    for age in (30, 50):
        new = Landmarks(names, base)
        places.append(apply(new, model=model, covariates={"age": age}).group.place)
    assert abs(places[1] - places[0]) < 0.3  # the groups' means are 2 apart


def growing_children(folder, seed, curve):
    """Patients of 6 to 12 and controls of 1 to 18, who differ in nothing but their ages."""
    random, names = np.random.default_rng(seed), tuple(map(str, range(12)))
    base, direction = 30 * random.standard_normal((12, 3)), random.standard_normal((12, 3))
    ages = np.concatenate([random.uniform(1, 18, 24), random.uniform(6, 12, 16)])

    def child(age):
        return Landmarks(names, base + curve(age) * direction + random.normal(0, 0.3, base.shape))

    rows = [[f"s{i}", "patient" if i >= 24 else "other", age] for i, age in enumerate(ages)]
    write_table(folder / "t.csv", [["id", "kind", "age"], *rows])
    subjects = [Specimen(f"s{i}", None, child(age)) for i, age in enumerate(ages)]
    return subjects, child


@pytest.mark.parametrize(
    ("curve", "is_curved"), [(lambda age: 3 * np.log(age), True), (lambda age: age / 3, False)]
)
def test_growth_that_curves_does_not_pass_for_a_difference_between_groups(tmp_path, curve, is_curved):
    subjects, child = growing_children(tmp_path, 6, curve)
    build(subjects, tmp_path / "out", attributes=tmp_path / "t.csv", covariates=["age"])
    model = read_surface_model(tmp_path / "out" / "model.frmodel")
    assert ("age (as a curve)" in model.contrast.summary) == is_curved
    assert model.contrast.p_value > 0.05 and model.contrast.errors.line > 0.3
    assert np.abs(model.contrast.offsets(1) - model.contrast.offsets(-1)).max() < 0.4  # 3 SD of the noise's
    assert np.isfinite(apply(child(30), model=model, covariates={"age": 30}).group.place)


def test_too_many_covariates_for_the_people_are_refused(tmp_path):
    rows = [[f"s{i}", "ab"[i % 2], *np.random.default_rng(i).random(5)] for i in range(8)]
    write_table(tmp_path / "t.csv", [["id", "kind", *"vwxyz"], *rows])
    with pytest.raises(InputError, match="5 covariates needs at least 9 people, but there are 8"):
        build(
            FIXTURES / "leaked-covariates" / "study.frstudy",
            attributes=tmp_path / "t.csv",
            covariates=list("vwxyz"),
        )


def test_what_was_saved_with_the_leak_keeps_its_shapes_but_does_not_classify(tmp_path):
    """Version 0.1.0 built these from eight subjects of pure noise, and gave both errors as zero."""
    folder = FIXTURES / "leaked-covariates"
    study = read_study(folder)
    for model in (study.model, read_surface_model(folder / "model.frmodel")):
        assert model.surface([1], {"age": 40}, 1).vertices[0] == pytest.approx(
            [2.381, -2.067, 20.548], abs=1e-3
        )
        assert model.contrast.errors is None
        fit = apply(study.landmarks["s0"], tmp_path / "one", model=model, covariates={"age": 30})
        assert fit.group is None and "needs rebuilding" in fit.verdict.warnings[-1]
    assert "needs rebuilding" in info(folder / "model.frmodel")
    assert study.verdict.quality == "check" and "needs rebuilding" in study.verdict.warnings[0]
    assert np.isnan([(review.place, review.margin) for review in study.reviews]).all()
    with pytest.raises(InputError, match="needs rebuilding"):
        group_chart(study)
    save_study(study, tmp_path / "again")
    assert json.loads((tmp_path / "again" / "result.json").read_text())["groups"]["errors"] is None
    assert "is wrong for" not in (tmp_path / "again" / "report.html").read_text()
    assert read_study(tmp_path / "again").verdict == study.verdict

    rebuilt = build(folder / "study.frstudy", covariates=["age"])
    assert rebuilt.verdict.quality == "good" and rebuilt.model.contrast.errors.classifier > 0.2


def test_what_was_saved_without_covariates_still_classifies():
    model = read_surface_model(FIXTURES / "format-1" / "model.frmodel")
    assert model.contrast.errors is not None
    scores = [model.contrast.score(model.contrast.offsets(place), {}) for place in (-1, 1)]
    assert [score.group for score in scores] == ["a", "b"]
