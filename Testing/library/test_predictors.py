"""The predictors, their uncertainty, and what is drawn of a face."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from shapes import mean_distance, random_pose, without

from FaceReconstructionLib import Attributes, InputError, skull
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.meshing.raster import voxelise
from FaceReconstructionLib.geometry.vectors import dot, length
from FaceReconstructionLib.geometry.volume import Volume
from FaceReconstructionLib.io.meshes.reading import read_surface, read_vertex_maps
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.tables.depths import read_depths
from FaceReconstructionLib.lists import METHOD_NAMES
from FaceReconstructionLib.models.head.tissue_depths import PUBLISHED_DEPTHS, Pegs
from FaceReconstructionLib.reconstruction.methods import METHODS
from FaceReconstructionLib.reconstruction.paysan import FaceEnergy
from FaceReconstructionLib.reconstruction.predictor import FacePredictor
from FaceReconstructionLib.reconstruction.stated import Stated


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_each_method_beats_the_mean_face_in_any_pose_and_heeds_the_weight(model, anatomy, head, method):
    assert tuple(METHODS) == METHOD_NAMES
    here, there = (
        FacePredictor(model, pose(head[anatomy.skull]), method) for pose in (np.copy, random_pose(0))
    )
    face, truth = anatomy.skin_surface(here(Attributes())), head[anatomy.face][::4]
    assert mean_distance(truth, face) < 0.85 * mean_distance(
        truth, anatomy.skin_surface(model.prior.shape.mean)
    )
    assert random_pose(0)(face.vertices) == pytest.approx(there(Attributes())[anatomy.skin], abs=0.02)
    light, heavy = (anatomy.skin_surface(here(Attributes(weight=kg))).enclosed_volume for kg in (55, 100))
    assert 1.02 < heavy / light < 1.35


def test_the_energys_gradient_is_right_and_vanishes_at_its_minimum(model):
    random, link = np.random.default_rng(0), model.link
    stated = [Stated(regressor, regressor.high, regressor.error**2) for regressor in model.regressors]
    energy = FaceEnergy(link, random.standard_normal(len(link.skull.sds)), stated)
    face = random.standard_normal(len(link.face.sds))
    assert energy(face)[1] == pytest.approx(approx_fprime(face, lambda at: energy(at)[0], 1e-6), abs=1e-3)
    assert np.abs(energy(energy.minimum())[1]).max() < 1e-3


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_the_face_never_passes_through_the_bone(predicted, seed):
    gaunt = replace(predicted, attributes=Attributes("female", 20, 40, 200), seed=seed)
    grid = Volume.around(gaunt.face.vertices, 0.7, 2)
    assert grid.holding(voxelise(gaunt.face, grid)).sample(gaunt.skull.vertices, 0).min() > 0.3


def test_a_wide_range_of_ages_says_less_than_its_middle(predicted):
    exact, narrow, wide = (
        length(predicted.with_attributes(Attributes(age=age)).vertices - predicted.vertices).mean()
        for age in (62, (60, 64), (40, 84))
    )
    assert narrow == pytest.approx(exact, rel=0.05) and wide < 0.8 * exact


def test_samples_are_seeded_and_spread_as_the_uncertainty_says(predicted, anatomy):
    assert np.array_equal(predicted.sample(3).vertices, predicted.sample(3).vertices)
    face = anatomy.face[anatomy.skin]
    offsets = [
        dot(predicted.sample(seed).vertices - predicted.face.vertices, predicted.face.normals)
        for seed in range(60)
    ]
    assert np.median((np.std(offsets, axis=0) / predicted.uncertainty)[face]) == pytest.approx(0.88, abs=0.15)
    told = predicted.with_attributes(Attributes("male", 40, 80, 180)).uncertainty
    assert (told <= predicted.uncertainty + 1e-4).all() and told[face].mean() < 0.95 * predicted.uncertainty[
        face
    ].mean()


def test_the_error_map_is_signed_and_blank_where_the_truth_ends(predicted, anatomy):
    face = predicted.face
    inner = face.moved_to(face.vertices - 0.5 * face.normals)
    errors = replace(predicted, true_face=without(inner, face.vertices[:, 2] > 70)).errors
    assert np.nanmedian(errors) == pytest.approx(0.5, abs=0.02)
    assert np.isnan(errors[face.vertices[:, 2] > 75]).mean() > 0.98
    with pytest.raises(InputError, match="one frame"):
        _ = replace(predicted, true_face=face.moved_to(face.vertices + 400)).errors


def test_pegs_stand_on_the_bone_and_reach_the_mean_skin_about_as_published(model, anatomy):
    pegs, mean = Pegs.of(model.prior), model.prior.shape.mean
    assert len(pegs.names) == 14 + 2 * 11 and (anatomy.parts[pegs.bone] > 0).all()
    assert closest_points(anatomy.skin_surface(mean), pegs.tips(mean)).distances.mean() < 2


def test_the_frankfort_plane_holds_the_porions_and_the_orbits(predicted, anatomy):
    marks = anatomy.landmarks(predicted.frankfort.inverse()(predicted.vertices))
    heights = [
        marks[f"skull_{name}_{side}"][2] for name in ("porion", "orbitale") for side in ("left", "right")
    ]
    assert heights == pytest.approx([0] * 4, abs=0.8) and marks["skull_nasion"][1:].min() > 15


@pytest.mark.parametrize(
    "text", ["g,5\nZygion,7.5\n", "My depths\nMarker;mm;SD\n;;\nGlabella;5;1\nzy;7,5;3\nnasion;;\n"]
)
def test_depth_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_depths(tmp_path / "a.csv") == {"glabella": 5, "zygion": 7.5}


def test_the_published_depths_are_the_sources(data):
    assert read_depths(data / "tables" / "tissue-depths.csv") == PUBLISHED_DEPTHS


def test_the_command_with_a_true_face_own_depths_and_samples(anatomy, head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_ply(tmp_path / "skull.ply", anatomy.skull_surface(head))
    write_ply(tmp_path / "true.ply", anatomy.skin_surface(head))
    (tmp_path / "depths.csv").write_text("vertex,30\n")
    options = "--age 30-45 --true-face true.ply --depths depths.csv --samples 2 --seed 5 --out out"
    assert main(["reconstruct", "skull.ply", *options.split()]) == 0
    out = tmp_path / "out"
    result, page = json.loads((out / "result.json").read_text()), (out / "report.html").read_text()
    assert (result["stated"], result["assumed"]) == ({"age": [30, 45]}, ["sex", "weight", "height"])
    assert result["error_mm"] == pytest.approx(
        mean_distance(head[anatomy.face], read_surface(out / "face.ply")), abs=0.5
    )
    assert read_vertex_maps(out / "face.ply").keys() == {"uncertainty", "error"}
    assert sorted(path.name for path in (out / "samples").iterdir()) == ["face_5.ply", "face_6.ply"]
    assert np.ptp(read_surface(out / "pegs.ply").vertices[:, 2]) == pytest.approx(30, abs=1.5)
    for text in (
        "no evidence of identity",
        "lying down",
        "London",
        "assumed",
        "The true face",
        "100 kg, 75 years",
        "Sagittal",
    ):
        assert text in page


@pytest.mark.parametrize("method", ["joint", "paysan"])
def test_a_skull_from_a_face_alone(model, anatomy, head, method, tmp_path):
    skin, pose = anatomy.skin_surface(head), random_pose(4)
    scan = without(skin, ~anatomy.face[anatomy.skin])
    found = skull(scan.moved_to(pose(scan.vertices)), tmp_path, method=method, model=model)
    truth = head[anatomy.skull][::5]
    assert mean_distance(pose(truth), found.skull) < 0.9 * mean_distance(
        truth, anatomy.skull_surface(model.prior.shape.mean)
    )
    assert "inferred from the face" in (tmp_path / "report.html").read_text()
