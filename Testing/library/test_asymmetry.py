"""Directional and fluctuating asymmetry that were planted, and none that was not."""

import numpy as np
import pytest
from cohorts import BASE, assert_level, rows_of, study_of
from shapes import lumpy

from FaceReconstructionLib import Specimen, Surface, build, read_study
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.morphometrics.statistics.asymmetry import analyse_asymmetry
from FaceReconstructionLib.registration.nonrigid.mirroring import Mirror


def test_both_tests_hold_their_level():
    random, persons = np.random.default_rng(0), np.arange(24) // 2
    mirror, directional, fluctuating = Mirror(Surface(BASE, np.zeros((0, 3), int))), [], []
    for _ in range(100):
        errors = np.array([mirror.asymmetry(BASE + noise) for noise in random.normal(0, 0.3, (24, 12, 3))])
        fluctuating.append(analyse_asymmetry(errors, persons).table[1].p)
        directional.append(analyse_asymmetry(errors + 3 * errors[2 * persons], persons).table[0].p)
    assert_level(directional)
    assert_level(fluctuating)


def test_landmarks_give_a_table_scores_and_a_map(tmp_path):
    random, persons = np.random.default_rng(1), np.arange(32) // 2
    offsets = random.normal(0, 0.3, (16, 12, 3))[persons] + random.normal(0, 0.05, (32, 12, 3))
    offsets[:, 2, 1] += 2
    offsets[10:12, 4, 2] += 4
    study = study_of(tmp_path, offsets, {"person": persons.tolist()}, asymmetry=True)
    table = rows_of(tmp_path / "out" / "asymmetry.csv")
    assert [(row["term"], row["df"], row["p"]) for row in table] == [
        ("directional", "1", "0.001"),
        ("fluctuating", "15", "0.001"),
        ("error", "16", ""),
    ]
    asymmetry = read_study(tmp_path / "out").asymmetry
    assert set(np.argsort(asymmetry.directional)[-2:]) == {2, 8} and asymmetry.fluctuating.argmax() in (4, 10)
    assert set(np.argsort(study.asymmetry.scores[:, 1])[-2:]) == {10, 11}


@pytest.mark.parametrize("height", [0, 2])
def test_a_mesh_whose_triangles_are_not_symmetric_shows_only_what_was_planted(height):
    random, base = np.random.default_rng(2), lumpy(mirrored=True)
    bump = np.exp(-np.square(length(base.vertices - [50, 0, 0]) / 15))
    heights = height * bump + random.normal(0, 0.3, (20, len(bump)))
    subjects = [
        Specimen(f"s{i}", base.moved_to(base.vertices + own[:, None] * base.normals))
        for i, own in enumerate(heights)
    ]
    asymmetry = build(subjects, template="s0", asymmetry=True).asymmetry
    assert (asymmetry.table[0].p <= 0.05) == (height > 0)
    assert asymmetry.directional[bump > 0.8].mean() == pytest.approx(0.45 * height, abs=0.2)
