"""Models and statistics of cohorts with planted effects."""

from dataclasses import replace

import numpy as np
import pytest
from shapes import lumpy, random_pose, shuffled, without

from FaceReconstructionLib import (
    InputError,
    Landmarks,
    Specimen,
    apply,
    build,
    fit_surface,
    read_surface_model,
)
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.procrustes import procrustes
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.tables.spreadsheets import write_table
from FaceReconstructionLib.morphometrics.dense_model import ModelSettings, learn_surface_model
from FaceReconstructionLib.morphometrics.statistics.curves import quality_curves
from FaceReconstructionLib.morphometrics.statistics.folds import stratified_folds
from FaceReconstructionLib.morphometrics.statistics.regression import permutation_test
from FaceReconstructionLib.morphometrics.statistics.separation import Sample, cross_validated

COUNT, VERTICES = 40, 1200
ILL = np.arange(COUNT) % 2
AGES = np.random.default_rng(0).uniform(20, 60, COUNT) + 15 * ILL  # the ill are older
MARKED = [5, 420, 640, 900, 1190]


def shape(ill, age):
    """Illness raises the first bump by 4 mm, and each year the second by 0.2 mm."""
    return lumpy((4 * ill, 0.2 * (age - 45)), VERTICES)


def specimen(index, mesh):
    points = random_pose(index)(
        mesh.vertices + np.random.default_rng(index).normal(0, 0.3, mesh.vertices.shape)
    )
    return Specimen(f"{index:03}", mesh.moved_to(points), Landmarks(tuple("abcde"), points[MARKED]))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """In another order than the subjects, and with the leading zeros gone."""
    path = tmp_path_factory.mktemp("table") / "people.csv"
    rows = [[index or "000", ("Well", "ill")[ILL[index]], AGES[index], index % 3] for index in range(COUNT)]
    write_table(path, [["ID", "state", "age_years", "site"], *rows[::-1]])
    return path


@pytest.fixture(scope="module")
def study(table):
    return build(
        [specimen(i, shape(ILL[i], AGES[i])) for i in range(COUNT)], attributes=table, covariates=["age"]
    )


def test_regression_recovers_millimetres_per_year_beyond_the_groups(study):
    model = build(study, covariates=["state"]).model
    change = length(
        model.surface(attributes={"age": 60}).vertices - model.surface(attributes={"age": 30}).vertices
    )
    assert change.max() == pytest.approx(6, abs=0.5) and np.median(change) < 0.3
    assert model.trend("age").p_value == 0.001 and model.trend("site").p_value > 0.05


def test_adjusting_for_age_leaves_the_difference_that_illness_makes(study):
    true = length(shape(1, 45).vertices - shape(0, 45).vertices)
    assert study.model.contrast.labels == ("ill", "Well")
    assert np.abs(-study.model.group_difference() - true).max() < 0.9
    assert np.abs(-build(study).model.group_difference() - true).max() > 1.5
    exaggerated = study.model.surface(place=3).vertices - study.model.surface(place=-3).vertices
    assert length(exaggerated).max() == pytest.approx(12, abs=1.2)


def test_the_dense_model_separates_what_the_landmarks_miss(study):
    contrast = study.model.contrast
    assert (contrast.errors.classifier, contrast.errors.line, contrast.p_value) == (0, 0, 0.001)
    assert contrast.landmark_errors.classifier > 0.15
    assert [review.place for review in study.reviews] == pytest.approx(1 - 2 * ILL, abs=0.35)


def test_a_new_patient_is_scored_with_the_saved_model(study, tmp_path):
    saved = build(study, tmp_path, covariates=["age"]).model
    patient = lumpy((4, 0.2 * (22 - 45)), 2000)
    patient = patient.moved_to(random_pose(99)(patient.vertices))
    score = apply(patient, model=tmp_path / "model.frmodel", covariates={"Age": "22"}).group
    assert score.group == "ill" and score.place == pytest.approx(-1, abs=0.3)
    assert read_surface_model(tmp_path / "model.frmodel").contrast.errors == saved.contrast.errors
    unadjusted = fit_surface(saved, patient)
    assert unadjusted.group is None and "adjusted for age_years" in unadjusted.verdict.warnings[-1]
    with pytest.raises(InputError, match="age_years must be a number"):
        fit_surface(saved, patient, covariates={"age": "old"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": "age"}, "age_years must have two or more values, with at least 3 people"),
        ({"groups": "sex"}, "no attribute sex.*state, age_years, site, size"),
        ({"modes": 0}, "at least 1"),
        ({"symmetric": True}, "no plane of symmetry"),
    ],
)
def test_a_design_that_cannot_be_met_is_refused(study, options, cause):
    with pytest.raises(InputError, match=cause):
        build(study, **options)


def test_noise_is_classed_at_chance_even_when_each_person_is_scanned_twice():
    random = np.random.default_rng(1)
    persons = np.arange(40).repeat(2)
    shapes = random.standard_normal((40, 200))[persons] + 0.1 * random.standard_normal((80, 200))
    signs, none = 2.0 * (persons % 2) - 1, np.zeros((80, 0))
    kept_together, leaking = (
        (cross_validated(Sample(shapes, signs, none, p))[..., 1] * signs < 0).mean()
        for p in (persons, np.arange(80))
    )
    assert kept_together > 0.35 and leaking < 0.15
    assert all(
        not set(persons[train]) & set(persons[test]) for train, test in stratified_folds(persons, 10, signs)
    )


def test_a_person_column_is_used_without_being_named(tmp_path):
    random = np.random.default_rng(2)
    people = 30 * random.standard_normal((10, 3)) + random.standard_normal((12, 10, 3))
    scans = [
        Specimen(
            f"s{i}", None, Landmarks(tuple("abcdefghij"), people[i // 3] + random.normal(0, 0.05, (10, 3)))
        )
        for i in range(36)
    ]
    write_table(
        tmp_path / "t.csv",
        [["id", "Person", "kind"], *([f"s{i}", i // 3, "xy"[i // 3 % 2]] for i in range(36))],
    )
    contrast = build(scans, attributes=tmp_path / "t.csv").model.contrast
    assert contrast.errors.classifier > 0.25 and contrast.p_value > 0.05


@pytest.mark.parametrize("design", ["confounded", "repeated", "paired"])
def test_the_permutation_test_rejects_one_true_null_in_twenty(design):
    random, p_values = np.random.default_rng(3), []
    persons = np.arange(30) if design == "confounded" else np.arange(30) // 2
    values = (persons if design == "repeated" else np.arange(30)) % 2.0
    for _ in range(150):
        age = (values * (design == "confounded") + random.standard_normal(30))[:, None]
        shapes = 3 * age + 2 * random.standard_normal((30, 5))[persons] + random.standard_normal((30, 5))
        p_values.append(permutation_test(shapes, values, age, persons)[1])
    assert 0.01 < np.mean(np.array(p_values) <= 0.05) < 0.1 and np.mean(p_values) == pytest.approx(
        0.5, abs=0.08
    )
    assert permutation_test(shapes + 5 * values[:, None], values, age, persons)[1] < 0.01


def test_the_curves_of_two_modes_and_noise():
    subjects = np.random.default_rng(4).standard_normal((300, 27)) * [4, 3, *[0.1] * 25]
    curves = quality_curves(subjects - subjects.mean(axis=0), np.arange(300), 2)[0]
    assert curves.compactness[:2] == pytest.approx([16 / 25.25, 25 / 25.25], abs=0.04)
    assert curves.generalisation[:2] == pytest.approx([2.5, 0.5], rel=0.08)
    assert 0.5 < curves.specificity[1] < 0.8


def test_size_is_kept_unless_it_is_removed():
    scales, bumps = [0.9, 1.1, 1, 0.95, 1.05, 1], [0, 0, 3, 0, 0, -3]
    cohort = [
        Specimen(f"s{i}", lumpy().moved_to(s * lumpy((b, 0)).vertices))
        for i, (s, b) in enumerate(zip(scales, bumps, strict=True))
    ]
    kept, removed = build(cohort), build(cohort, remove_size=True)
    assert abs(np.corrcoef(kept.scores[:, 0], scales)[0, 1]) > 0.99
    assert abs(np.corrcoef(removed.scores[:, 0], bumps)[0, 1]) > 0.99 and removed.model.shape.mode_count == 1
    assert removed.reviews[1].size / removed.reviews[0].size == pytest.approx(1.1 / 0.9)
    giant = shuffled(lumpy().moved_to(1.4 * lumpy((3, 0)).vertices))
    assert fit_surface(removed.model, giant).scores[0] == pytest.approx(removed.scores[2, 0], abs=0.2)


def test_smooth_modes_reach_a_shape_that_no_subject_had(study):
    novel = shape(0, 45)
    novel = novel.moved_to(novel.vertices * [1.015, 0.985, 1])
    plain, smooth = (build(study, modes=2, smooth=smooth).model for smooth in (False, True))
    assert (plain.shape.mode_count, len(smooth.explained)) == (2, 2)
    assert fit_surface(smooth, novel).mean_distance < 0.6 * fit_surface(plain, novel).mean_distance


def test_a_symmetric_model_has_half_of_a_one_sided_bump_on_each_side():
    base = lumpy(mirrored=True)
    bump = np.exp(-np.square(length(base.vertices - [50, 0, 0]) / 20))[:, None] * base.normals
    cohort = [Specimen(f"s{h}", base.moved_to(base.vertices + h * bump)) for h in (-4, -2, 0, 2, 4)]
    model = build(cohort, template="s0", symmetric=True).model
    moved = length(model.shape.basis[..., 0])
    right, left = (moved[side * base.vertices[:, 0] > 30].max() for side in (1, -1))
    assert [right, left] == pytest.approx([np.std([-4, -2, 0, 2, 4], ddof=1) / 2] * 2, abs=0.2)


def test_an_outlier_comes_first(study):
    cohort = [specimen(i, shape(ILL[i], AGES[i])) for i in range(12)]
    odd = shape(0, 45)
    cohort.insert(5, specimen(77, odd.moved_to(odd.vertices * [1.15, 0.9, 1])))
    found = build(cohort)
    assert found.worst_first()[0].name == "077" and found.verdict.warnings[0].startswith("077 is unlike")
    assert study.verdict.quality == "good"


def test_half_a_face_is_completed_and_its_uncertainty_is_about_its_error(faces):
    mesh = faces.template.surface
    model = build([Specimen(str(seed), mesh.moved_to(faces.truth(seed))) for seed in range(300, 360)]).model
    errors, expected, baseline = [], [], []
    x, _, z = mesh.vertices.T
    for seed, lost in enumerate([z < -10, x > 10, z > 60, x < -30], 400):
        true = faces.truth(seed)
        fit = fit_surface(model, shuffled(without(mesh.moved_to(true), lost)))
        rigid = procrustes(model.shape.mean[~lost], true[~lost])(model.shape.mean)
        errors += [*length(fit.completed.vertices - true)[lost]]
        expected += [*fit.uncertainty[lost]]
        baseline += [*length(rigid - true)[lost]]
        assert (fit.uncertainty[~lost] == 0).mean() > 0.97
        assert (
            closest_points(mesh.moved_to(true), fit.completed.vertices[~lost][::20]).distances.mean() < 0.05
        )
    assert np.mean(errors) < 0.8 * np.mean(baseline)
    assert 0.7 < np.sqrt(np.mean(np.square(errors)) / np.mean(np.square(expected))) < 1.4


def test_trimming_leaves_no_island_but_keeps_a_small_bone():
    main, bone = lumpy(count=1200), lumpy(count=40)
    template = joined(main, bone.moved_to(0.1 * bone.vertices + [0, 0, 95]))
    cohort = build(
        [Specimen(f"s{i}", template.moved_to(template.vertices * [1 + i / 50, 1, 1])) for i in range(4)]
    ).cohort
    heights = template.vertices[:, 2]
    moat = (heights < -40) & (heights > -78)  # it cuts off the lowest tip
    subjects = [
        replace(one, registration=replace(one.registration, distances=50.0 * moat)) for one in cohort.subjects
    ]
    kept = learn_surface_model(cohort, subjects, np.arange(4), ModelSettings(trim=20)).kept
    assert (heights <= -78).sum() > 10 and heights[kept].min() >= -40 and (kept >= 1200).sum() == 40
