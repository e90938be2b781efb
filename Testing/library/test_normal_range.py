"""One subject against controls that grow along a curve, and differently in each sex."""

import json

import numpy as np
import pytest
from cohorts import BASE, landmarks, rows_of, study_of
from shapes import lumpy, random_pose, without

from FaceReconstructionLib import InputError, Specimen, apply, build, fit_surface, read_surface
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.tables.spreadsheets import write_table


def people(random, count):
    ages, male = random.uniform(2, 20, count), np.arange(count) % 2
    growth = 0.1 * (1 + 0.3 * male) * (1 - np.square(ages / 20 - 1))
    offsets = growth[:, None, None] * BASE + random.normal(
        0, np.linspace(0.3, 0.9, 12)[:, None], (count, 12, 3)
    )
    return offsets, {"Age (y)": ages.tolist(), "sex": [("female", "male")[one] for one in male]}


@pytest.mark.parametrize("count", [14, 80])
def test_held_out_controls_have_an_sd_of_one_and_even_percentiles(tmp_path, count):
    random = np.random.default_rng(0)
    offsets, columns = people(random, count)
    model = study_of(tmp_path, offsets, columns, covariates="sex").model
    offsets, columns = people(random, 150)
    fits = [
        fit_surface(model, landmarks(own), covariates={"age": age, "sex": sex[0]})
        for own, age, sex in zip(offsets, *columns.values(), strict=True)
    ]
    deviations = [fit.deviation for fit in fits if fit.deviation]
    assert len(deviations) > 120 and 0.85 < np.std([one.z for one in deviations]) < 1.15
    assert np.mean([one.percentile for one in deviations]) == pytest.approx(50, abs=100 / np.sqrt(count))
    assert (model.normal_range.curve.powers.max() > 1) == (count == 80)


def test_patients_take_no_part_and_a_subject_who_cannot_be_matched_is_told_why(tmp_path):
    offsets, columns = people(np.random.default_rng(1), 45)
    offsets[:15, 3, 1] += 6
    kinds = ["this"] * 8 + ["that"] * 7 + ["Control"] * 30
    study = study_of(tmp_path, offsets, columns | {"kind": kinds}, groups="kind")
    assert study.model.normal_range.summary == "30 controls (kind = Control), matched for Age (y), sex"
    stated = {"age": columns["Age (y)"][0], "sex": "female"}
    fit = apply(landmarks(offsets[0]), tmp_path / "one", model=study.model, covariates=stated)
    assert fit.deviation.map.argmax() == 3 and fit.deviation.percentile == pytest.approx(100 * 30 / 31)
    assert len(rows_of(tmp_path / "one" / "z_scores.csv")) == 12
    for stated, cause in (
        ({"age": 9}, "state this subject's sex"),
        ({"age": 60, "sex": "m"}, "controls' Age (y) is"),
    ):
        fit = fit_surface(study.model, landmarks(offsets[0]), covariates=stated)
        assert fit.deviation is None and cause in " ".join(fit.verdict.warnings)
    assert "no normal range" in " ".join(build(study, groups="kind", controls="kind=that").verdict.warnings)
    with pytest.raises(InputError, match="No subject has kind=none"):
        build(study, controls="kind=none")


def test_a_patients_map_shows_the_bump_and_not_the_age_or_the_hole(tmp_path):
    random, ages = np.random.default_rng(2), np.linspace(20, 60, 24)

    def person(age, bump=0.0):
        mesh = lumpy((bump, 0.3 * (age - 40)), 1200)
        return mesh.moved_to(mesh.vertices * random.normal(1, 0.006, 3) + random.normal(0, 0.1, (1200, 3)))

    write_table(tmp_path / "t.csv", [["id", "age"], *([f"s{i}", age] for i, age in enumerate(ages))])
    model = build(
        [Specimen(f"s{i}", person(age)) for i, age in enumerate(ages)], attributes=tmp_path / "t.csv"
    ).model
    patient, plain = person(58, bump=4), lumpy(count=1200)
    lost, raised = plain.vertices[:, 0] < -45, length(lumpy((4, 0), 1200).vertices - plain.vertices)
    scan = without(patient.moved_to(random_pose(1)(patient.vertices)), lost)
    deviation = apply(scan, tmp_path / "out", model=model, covariates={"age": 58}).deviation
    assert deviation.z[raised > 3].min() > 4 and np.isnan(deviation.z[lost]).mean() > 0.8
    assert np.abs(deviation.z[length(lumpy((0, 4), 1200).vertices - plain.vertices) > 3]).mean() < 3
    assert json.loads((tmp_path / "out" / "result.json").read_text())["deviation"]["percentile"] == 96
    assert len(read_surface(tmp_path / "out" / "z_scores.ply").vertices) == 1200
