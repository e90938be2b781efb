"""Every command that reads a mesh gives, with --units, what it gives for the same mesh in millimetres."""

import json
import re

import nibabel
import numpy as np
import pytest
from shapes import ball, lumpy, mean_distance

import FaceReconstructionLib as fr
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.geometry.units import MILLIMETRES, millimetres_in
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.regions import read_region
from FaceReconstructionLib.training.people import Kind
from FaceReconstructionLib.training.surfaces import find_surfaces


def saved(path, surface, units):
    fr.write_surface(path, surface.moved_to(surface.vertices / MILLIMETRES[units]))
    return path


def run(*words):
    return main([str(word) for word in words])


def apart(path, surface):
    return length(fr.read_surface(path).vertices - surface.vertices).mean()


def test_units_by_their_names():
    assert [millimetres_in(one) for one in ("Meters", "metre", "inch", "inches", "CM", None)] == [
        *(1000, 1000, 25.4, 25.4, 10, 1)
    ]
    with pytest.raises(fr.InputError, match="one of mm, cm, m, in, um"):
        millimetres_in("feet")


def test_reconstruct_names_the_likely_unit_and_takes_it(tmp_path, capfd, anatomy, head, predicted):
    skull = anatomy.skull_surface(head)
    turned = np.random.default_rng(0).random((len(skull.triangles), 1)) < 0.5
    skull = fr.Surface(skull.vertices, np.where(turned, skull.triangles[:, ::-1], skull.triangles))
    path, face = (
        saved(tmp_path / "skull.obj", skull, "in"),
        saved(tmp_path / "face.ply", predicted.face, "in"),
    )
    assert run("reconstruct", path, "--out", tmp_path / "out") == 2
    option = re.search(r"--units \w+", capfd.readouterr().err)[0].split()
    assert run("reconstruct", path, "--true-face", face, *option, "--out", tmp_path / "out") == 0
    assert apart(tmp_path / "out" / "face.ply", predicted.face) < 0.2
    assert json.loads((tmp_path / "out" / "result.json").read_text())["error_mm"] < 0.2


def test_batch_takes_units_and_redoes_a_case_when_they_change(tmp_path, anatomy, head, predicted):
    saved(tmp_path / "in" / "a.ply", anatomy.skull_surface(head), "m")
    options = {"task": "reconstruct", "workers": 1}
    assert fr.batch(tmp_path / "in", tmp_path / "out", units="m", **options).cases[0].has_results
    assert apart(tmp_path / "out" / "cases" / "a" / "face.ply", predicted.face) < 0.2
    assert fr.batch(tmp_path / "in", tmp_path / "out", units="m", **options).cases[0].reused
    assert "--units m" in fr.batch(tmp_path / "in", tmp_path / "out", **options).cases[0].warnings[0]


def test_batch_takes_a_frame(tmp_path, t1, fitted):
    (tmp_path / "in").mkdir()
    scan = t1.binned(2.5)
    frames = np.stack([0 * scan.voxels.T, scan.voxels.T], axis=-1)
    nibabel.MGHImage(frames, scan.affine[:, [2, 1, 0, 3]]).to_filename(tmp_path / "in" / "a.mgh")
    (tmp_path / "in" / "a.json").write_text('{"Modality": "MR"}')
    assert run("batch", tmp_path / "in", "--frame", 2, "--workers", 1, "--out", tmp_path / "out") == 0
    assert apart(tmp_path / "out" / "cases" / "a" / "skin.ply", fitted.skin) < 1.5
    assert fr.read_cases(tmp_path / "out")[0].series == "2"


def test_skull_of_a_face_in_metres(model, anatomy, head):
    skin = anatomy.skin_surface(head)
    found = fr.skull(skin.moved_to(skin.vertices / 1000), units="m", model=model)
    assert length(found.skin.vertices - skin.vertices).mean() < 2


def test_convert_scales_a_mesh_its_landmarks_and_an_imported_model(tmp_path):
    mesh = ball(90, 60)
    fr.write_landmarks(tmp_path / "a.fcsv", fr.Landmarks(("a",), mesh.vertices[:1] / 10))
    shape = fr.ShapeModel(mesh.vertices / 10, mesh.normals[..., None])
    fr.write_surface_model(
        tmp_path / "a.h5", fr.SurfaceModel(shape, mesh.triangles, fr.Landmarks((), np.zeros((0, 3))), 60.0, 0)
    )
    saved(tmp_path / "a.obj", mesh, "cm")
    for source, out in (("a.obj", "b.ply"), ("a.fcsv", "b.csv"), ("a.h5", "b.frmodel")):
        assert run("convert", tmp_path / source, "--units", "cm", "--out", tmp_path / out) == 0
    assert apart(tmp_path / "b.ply", mesh) < 1e-3
    assert fr.read_landmarks(tmp_path / "b.csv")["a"] == pytest.approx(mesh.vertices[0], abs=1e-3)
    shape = fr.read_surface_model(tmp_path / "b.frmodel").surface([1])
    assert shape.vertices == pytest.approx(mesh.vertices + 10 * mesh.normals, abs=1e-3)


def test_landmark_keeps_points_that_are_in_the_meshs_units(tmp_path, anatomy, head):
    truth = anatomy.landmarks(head)
    fr.write_landmarks(tmp_path / "own.csv", fr.Landmarks(("skin_nasion",), truth["skin_nasion"][None] / 10))
    path, out = saved(tmp_path / "a.obj", anatomy.skin_surface(head), "cm"), tmp_path / "a.mrk.json"
    assert run("landmark", path, "--points", tmp_path / "own.csv", "--units", "cm", "--out", out) == 0
    found = fr.read_landmarks(out)
    assert found["skin_nasion"] == pytest.approx(truth["skin_nasion"], abs=1e-3)
    assert length(found["skin_pogonion"] - truth["skin_pogonion"]) < 3


def test_build_and_apply(tmp_path, capfd):
    meshes = {f"s{n}": lumpy((n, -n * n), 300) for n in range(3)}
    for name, mesh in meshes.items():
        saved(tmp_path / "in" / f"{name}.ply", mesh, "cm")
    assert run("build", tmp_path / "in", "--units", "cm", "--workers", 1, "--out", tmp_path / "study") == 0
    assert mean_distance(fr.read_study(tmp_path / "study").corresponded["s1"].vertices, meshes["s1"]) < 0.3
    words = ("apply", saved(tmp_path / "a.ply", meshes["s1"], "m"), "--out", tmp_path / "out")
    words += ("--model", tmp_path / "study" / "model.frmodel")
    assert run(*words) == 2 and "--units m." in capfd.readouterr().err
    assert run(*words, "--units", "m") == 0
    assert mean_distance(fr.read_surface(tmp_path / "out" / "fit.ply").vertices, meshes["s1"]) < 0.5


def test_training_reads_its_meshes_in_their_units(tmp_path):
    saved(tmp_path / "a.ply", lumpy(), "m")
    (subject,) = find_surfaces(tmp_path, Kind.FACE, "m")
    assert subject.read().vertices == pytest.approx(lumpy().vertices, abs=1e-3)


def test_a_region_is_in_the_units_of_its_mesh(tmp_path):
    box = {"center": [0, 0, 0], "size": [0.04] * 3, "orientation": np.eye(3).ravel().tolist()}
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": [box]}))
    for path in (tmp_path / "a.mrk.json", saved(tmp_path / "a.ply", ball(20), "m")):
        assert read_region(path, "m").sample(np.array([[15.0, 0, 0], [25, 0, 0]]), 0).tolist() == [1, 0]
