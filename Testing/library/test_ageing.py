"""The relief that sex and age give a portrait, and how it is learnt."""

from dataclasses import replace

import numpy as np
import pytest
from learn_starter_ageing import read_averages

from FaceReconstructionLib import Attributes
from FaceReconstructionLib.geometry.vectors import dot, length
from FaceReconstructionLib.io.models.ageing import starter_ageing
from FaceReconstructionLib.reconstruction.portrait import portrait
from FaceReconstructionLib.reconstruction.portrait.zones import firm
from FaceReconstructionLib.training.portrait.ageing import ageing_of, as_skins, relief_of

AGES, SEXES = np.tile(np.linspace(20, 70, 6), 2), np.repeat([-1.0, 1.0], 6)


def heights(prior, ageing, *stated):
    return dot(ageing.shifts(prior, Attributes(*stated)), prior.mean_cloud.normals[prior.anatomy.skin])


def test_jowls_that_only_older_women_have_are_learnt_and_a_broad_change_is_not(model):
    prior = model.prior
    skin = prior.anatomy.skin_surface(prior.shape.mean)
    across, forward, up = skin.vertices.T
    jowls = np.exp(-((np.abs(across) - 36) ** 2 + (up + 58) ** 2) / 7**2) * (forward > 40)
    sizes = 1.5 * (SEXES < 0) * ((AGES - 20) / 50) ** 2
    skins = skin.vertices + np.multiply.outer(sizes, jowls[:, None] * skin.normals)
    skins += np.multiply.outer(AGES, [0, 0.1, 0])[:, None]
    ageing = ageing_of(prior, relief_of(prior, skins, np.ones(len(up), bool)), AGES, SEXES)
    early, late, men = (
        heights(prior, ageing, sex, age + 20) - heights(prior, ageing, sex, age)
        for sex, age in (("female", 20), ("female", 60), ("male", 60))
    )
    peak = jowls.argmax()
    assert late[peak] == pytest.approx(1.2, abs=0.4) and early[peak] < 0.3 * late[peak]
    assert np.abs(late[up > 0]).max() < 0.1 and np.abs(men).max() < 0.1


def test_it_foretells_the_relief_of_an_average_face_that_it_was_learnt_without(model, data):
    prior = model.prior
    triangles, faces, ages, sexes = read_averages(data / "surfaces" / "average-faces")
    relief = relief_of(prior, *as_skins(prior, triangles, faces))
    missed = naive = 0
    for row, others in enumerate(~np.eye(len(ages), dtype=bool)):
        ageing = ageing_of(prior, relief[others], ages[others], sexes[others])
        told = np.array(
            [
                heights(prior, ageing, "male" if sex > 0 else "female", age)
                for sex, age in zip(sexes, ages, strict=True)
            ]
        )
        own = relief[row] - relief[others].mean(axis=0)
        missed += np.square(own - told[row] + told[others].mean(axis=0)).sum()
        naive += np.square(own).sum()
    assert missed < 0.6 * naive
    learnt, stored = ageing_of(prior, relief, ages, sexes).relief, starter_ageing(prior.anatomy).relief
    assert np.abs(learnt.female - stored.female.astype(float)).mean() < 0.5


def test_only_a_stated_sex_or_age_adds_relief_and_only_on_the_starter_mesh(model, anatomy):
    ageing = starter_ageing(anatomy)
    assert not ageing.shifts(model.prior, Attributes(weight=90)).any()
    assert heights(model.prior, ageing, None, (60, 80)) == pytest.approx(
        heights(model.prior, ageing, None, 70)
    )
    assert starter_ageing(replace(anatomy, triangles=anatomy.triangles[::-1])) is None


@pytest.mark.parametrize("sex", ["female", "male"])
def test_an_old_portrait_sags_where_skin_is_mobile_and_keeps_to_the_face_where_it_is_firm(
    predicted, model, monkeypatch, sex
):
    old = predicted.with_attributes(Attributes(sex, 80))
    face = old.face.vertices
    aged = portrait.portrait_of(old).surface.vertices[: len(face)]
    monkeypatch.setattr(portrait, "starter_ageing", lambda anatomy: None)
    plain = portrait.portrait_of(old).surface.vertices[: len(face)]
    assert 1.5 < length(aged - plain).max() < 6
    eyes = np.array([old.craniometry.landmarks[f"eye_centre_{side}"] for side in ("right", "left")])
    kept = firm(model.prior) & (length(face[:, None] - eyes).min(axis=1) > 23)
    assert old.face.closest(aged[kept]).distances.max() < 1
