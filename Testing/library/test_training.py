from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from shapes import ball, mean_distance

from FaceReconstructionLib import (
    Cancelled,
    InputError,
    Landmarks,
    Volume,
    evaluate,
    fit,
    load_model,
    reconstruct,
    train,
)
from FaceReconstructionLib.evaluation.metrics import SkullTruth, face_error, skin_error
from FaceReconstructionLib.geometry.meshing.raster import voxelise
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.models.files import write_surface_model
from FaceReconstructionLib.models.head import detectors
from FaceReconstructionLib.models.head.link import Subspace
from FaceReconstructionLib.models.surface_model import SurfaceModel
from FaceReconstructionLib.progress import silent
from FaceReconstructionLib.reconstruction.paysan import FaceEnergy
from FaceReconstructionLib.training import pipeline
from FaceReconstructionLib.training.cache import Cache
from FaceReconstructionLib.training.cohort import CohortScan, find_subjects
from FaceReconstructionLib.training.detectors.vault import learn_vault_detector, simulate_profiles
from FaceReconstructionLib.training.people import Kind
from FaceReconstructionLib.training.predictors.attributes import learn_attribute
from FaceReconstructionLib.training.predictors.linear_maps import Examples, leave_one_out_ridge, ridge
from FaceReconstructionLib.training.predictors.link import learn_link
from FaceReconstructionLib.training.rounds import CohortFit, faults
from FaceReconstructionLib.training.surfaces import find_surfaces, fit_surfaces
from FaceReconstructionLib.workers import Workers


def test_each_linear_map_recovers_a_known_one():
    random = np.random.default_rng(0)
    faces, truth = random.standard_normal((400, 4)), random.standard_normal((6, 4))
    skulls = faces @ truth.T + 0.5 + 0.05 * random.standard_normal((400, 6))
    pairs = Examples(skulls, faces, np.ones(400), np.arange(400) // 2)
    face, skull = (Subspace(np.zeros(0), np.zeros(0), np.eye(modes), np.ones(modes)) for modes in (4, 6))
    link = learn_link(face, skull, pairs, np.ones(400, bool), partial(ridge, penalty=1e-3 * np.eye(6)))
    assert link.face_to_skull.matrix == pytest.approx(truth, abs=0.02)
    exact = truth @ faces[0] + 0.5
    for found in (
        FaceEnergy(link, exact).minimum(),
        link.skull_to_face(exact),
        link.canonical(exact),
        link.blend(exact),
    ):
        assert found == pytest.approx(faces[0], abs=0.15)
    assert link.residual @ link.residual.T == pytest.approx(
        0.05**2 * np.linalg.inv(truth.T @ truth), abs=1e-3
    )


def test_leaving_out_a_person_is_not_fooled_by_their_second_row():
    inputs, noise = np.random.default_rng(0).standard_normal((2, 30, 60)).repeat(2, axis=1)
    learnt = leave_one_out_ridge(Examples(inputs, noise, np.ones(60), np.arange(60) // 2), np.ones(60))
    assert learnt(inputs).std() < 0.4


def test_an_attribute_is_learnt_without_keeping_anyones_face():
    faces, unseen = np.random.default_rng(0).standard_normal((2, 120, 8))
    regressor = learn_attribute("weight", faces, 70 + 10 * faces[:, 0], np.arange(120), np.ones(8))
    assert np.abs([regressor(face) - 70 - 10 * face[0] for face in unseen]).mean() < 0.5
    assert cdist(regressor.centres / regressor.scales, faces).min() > 0.4


def test_the_vault_detector_learns_to_find_the_tables():
    detector = learn_vault_detector(12_000)
    shifts = np.linspace(-3, 3, 1000)
    profiles, blurs, outer, inner = simulate_profiles(shifts, np.random.default_rng(9))
    features = detectors.vault_features(profiles * 37, blurs, shifts)
    assert np.abs(detector.outer(features) @ detectors.OUTER_TABLE_OFFSETS - outer).mean() < 1.5
    assert np.abs(detector.inner(features) @ detectors.INNER_TABLE_OFFSETS - inner).mean() < 1.7


def test_a_fit_far_worse_than_its_cohorts_is_dropped(fitted):
    def subject(name, modality, support):
        return CohortFit(
            CohortScan(name, Path(name), modality), None, replace(fitted.evidence, face_support=support), None
        )

    cohort = [subject(f"mr{n}", Modality.MR, 0.95 - n / 200) for n in range(9)] + [
        subject("bad", Modality.MR, 0.7)
    ]
    cohort += [subject(f"ct{n}", Modality.CT, 0.7) for n in range(5)]
    assert list(faults(cohort)) == ["bad"]


def test_subjects_are_named_by_file_and_a_fifth_is_held_out(tmp_path):
    for name in ("a.1.NII.GZ", "b.nrrd", "._b.nrrd", "attributes.csv"):
        (tmp_path / name).touch()
    assert [subject.name for subject in find_subjects(tmp_path, Modality.MR)] == ["a.1", "b"]
    (tmp_path / "b.mha").touch()
    with pytest.raises(InputError, match="both subject b"):
        find_subjects(tmp_path, Modality.MR)
    held_out = [CohortScan(f"s{number}", tmp_path, Modality.MR).fold == 0 for number in range(2000)]
    assert np.mean(held_out) == pytest.approx(0.2, abs=0.03)


def test_the_measures_give_known_values():
    skin = ball(50, 8000)
    assert face_error(ball(51).vertices, skin) == pytest.approx(1, abs=0.05)
    assert skin_error(ball(51).vertices, skin) == pytest.approx(0, abs=0.05)
    assert skin_error(ball(46).vertices, skin) == pytest.approx(2.5, abs=0.05)
    grid = Volume.around(skin.vertices, 1.0, 5)
    truth = SkullTruth(grid.holding(1000.0 * (length(grid.positions()) < 40)), grid)
    assert truth.dice(voxelise(skin, truth.grid)) == pytest.approx(2 * 40**3 / (40**3 + 50**3), abs=0.01)


def test_training_on_a_few_real_scans_resumes_and_gives_a_working_model(
    data, model, anatomy, tmp_path, monkeypatch
):
    for cohort, count in (("ct", 8), ("mr", 4)):
        (tmp_path / cohort).mkdir()
        for scan in sorted((data / f"{cohort}-cohort").glob("*.nii.gz"))[:count]:
            (tmp_path / cohort / scan.name).symlink_to(scan)
    monkeypatch.setattr(pipeline, "learn_vault_detector", lambda: model.prior.vault_detector)  # tested above
    out = tmp_path / "out"
    options = {
        "ct": tmp_path / "ct",
        "mr": tmp_path / "mr",
        "guide_head": data / "surfaces" / "ict-facekit",
        "guide_skull": data / "surfaces" / "bodyparts3d",
        "attributes": data / "mr-cohort" / "attributes.csv",
        "rounds": 2,
    }

    def stop_in_round_two(fraction, step):
        if step.endswith("round 2"):
            raise Cancelled

    with pytest.raises(Cancelled):
        train(out, **options, progress=stop_in_round_two)
    finished = {path: path.stat().st_mtime_ns for path in (out / "cache").rglob("*.zip")}
    assert len(finished) == 3 + 12 and not (out / "model.frmodel").exists()
    train(out, **options)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}

    own, unseen = load_model(out / "model.frmodel"), data / "mr" / "t1-adi.nii.gz"
    ours, starters = fit(unseen, model=own), fit(unseen, model=model)
    assert mean_distance(starters.vertices[anatomy.face], ours.skin) < 1.0
    assert mean_distance(starters.vertices[anatomy.vault], ours.skull) < 1.0
    assert mean_distance(starters.vertices[anatomy.face], reconstruct(ours.skull, model=own).face) < 4.0

    figures = {figure.measure: figure for figure in evaluate(tmp_path / "folds", trained=out)}
    face = figures["Face from CT bone (mm): blend"]
    assert face.cases >= 7 and face.mean < figures["Face from CT bone (mm): the mean face"].mean
    assert "The worst case" in (tmp_path / "folds" / "report.html").read_text()


def test_own_faces_skulls_and_attributes_on_top_of_the_starter_model(
    model, anatomy, head, predicted, tmp_path
):
    random, rows = np.random.default_rng(0), ["ID;Nose;note"]
    tip = np.exp(-np.square(length(head - anatomy.landmarks(head)["skin_pronasale"]) / 22))[:, None] * [
        0,
        1,
        0,
    ]
    for folder in ("faces", "skulls"):
        (tmp_path / folder).mkdir()
    for number in range(12):
        own = model.prior.shape.instance(0.3 * random.standard_normal(model.prior.shape.mode_count))
        write_ply(
            tmp_path / "faces" / f"{number:03}.ply", anatomy.skin_surface(own + (-4, 4)[number % 2] * tip)
        )
        rows.append(f"{number};{('short', 'Long')[number % 2]};text {number}")
    write_ply(tmp_path / "faces" / "ball.ply", ball(80))
    write_ply(tmp_path / "skulls" / "000.ply", anatomy.skull_surface(own))
    (tmp_path / "table.csv").write_text("\n".join(rows))
    verdict = train(
        tmp_path / "out",
        faces=tmp_path / "faces",
        skulls=tmp_path / "skulls",
        attributes=tmp_path / "table.csv",
    )
    assert [
        any(text in one for one in verdict.warnings)
        for text in ("ball was dropped", "note was not learnt", "gives their heads away")
    ] == [True] * 3

    own = load_model(tmp_path / "out" / "model.frmodel")
    assert (
        own.card["subjects"] == model.card["subjects"] | {"face": 12, "skull": 1}
        and "CC BY-SA" in own.card["text"]
    )
    short = reconstruct(anatomy.skull_surface(head), attributes={"nose": "Short"}, model=own)
    long = short.with_attributes(replace(short.attributes, others={"Nose": "long"}))
    tips = [anatomy.landmarks(one.vertices)["skin_pronasale"] for one in (short, long)]
    assert (tips[1] - tips[0])[1] > 2
    assert (
        mean_distance(predicted.vertices[anatomy.face], short.with_attributes(predicted.attributes).face)
        < 1.0
    )
    with pytest.raises(InputError, match="must be long or short"):
        reconstruct(short.skull, attributes={"nose": "huge"}, model=own)


def test_an_imported_model_stands_for_its_faces(model, anatomy, tmp_path):
    skin = model.prior.shape.marginal(anatomy.skin).truncate(2)
    triangles, none = anatomy.skin_surface(skin.mean).triangles, Landmarks((), np.zeros((0, 3)))
    write_surface_model(tmp_path / "faces.h5", SurfaceModel(skin, triangles, none, 1.0, 0))
    subjects = find_surfaces(tmp_path / "faces.h5", Kind.FACE)
    with Workers(1) as pool:
        people, dropped = fit_surfaces(model.prior, subjects[:1], {}, Cache(tmp_path, "", pool), silent)
    assert len(subjects) == 6 and not dropped
    assert mean_distance(people[0].fit.vertices[anatomy.face], subjects[0].read()) < 0.3
