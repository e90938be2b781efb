"""Dense surface models of ellipsoids, whose one true mode is a stretch along x."""

import csv
import json
import zipfile

import numpy as np
import pytest
from shapes import ball, mean_distance, random_pose

from FaceReconstructionLib import (
    InputError,
    Landmarks,
    Specimen,
    Surface,
    build,
    fit_surface,
    read_study,
    read_surface_model,
)
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.geometry.vectors import length, unit
from FaceReconstructionLib.io.landmarks.files import read_landmarks, write_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.landmarking.protocols import PROTOCOLS, landmark_protocol

POLES = np.vstack([np.eye(3), -np.eye(3)])
NAMES = tuple("abcdef")
WIDTHS = np.array([44.0, 47, 50, 53, 56])


def specimen(index, width):
    """Each has its own mesh and pose."""
    sphere, pose, radii = ball(1, 3000 + 200 * index), random_pose(index), [width, 65, 80]
    return Specimen(
        f"s{index}", sphere.moved_to(pose(sphere.vertices * radii)), Landmarks(NAMES, pose(POLES * radii))
    )


@pytest.fixture
def cohort():
    return [specimen(index, width) for index, width in enumerate(WIDTHS)]


@pytest.fixture
def folder(cohort, tmp_path):
    for one in cohort:
        write_ply(tmp_path / f"{one.name}.ply", one.surface)
        write_landmarks(tmp_path / f"{one.name}.mrk.json", one.landmarks)
    return tmp_path


def test_the_true_mode_scores_and_correspondence_are_recovered(cohort):
    result = build(cohort, method="hutton")
    assert (result.template, result.model.shape.mode_count) == ("s2", 1)
    assert np.abs(result.scores[:, 0]) == pytest.approx(np.abs(WIDTHS - 50) / WIDTHS.std(ddof=1), abs=0.02)
    truth = random_pose(4)(ball(1, 3400).vertices * [56, 65, 80])
    assert length(result.corresponded["s4"].vertices - truth).max() < 0.2


@pytest.mark.parametrize("landmarks_only", [False, True])
def test_each_size_has_one_meaning_with_meshes_and_without(cohort, tmp_path, landmarks_only):
    study = build(cohort, tmp_path, method="hutton", landmarks_only=landmarks_only)
    row = next(csv.DictReader((tmp_path / "subjects.csv").read_text().splitlines()))
    points = study.shapes[0, study.kept]
    radius = np.sqrt(np.square(points - points.mean(axis=0)).sum(axis=1).mean())
    assert float(row["rms_radius_mm"]) == pytest.approx(radius, rel=1e-4)
    assert float(row["centroid_size"]) == pytest.approx(radius * len(points) ** 0.5, rel=1e-4)
    assert float(row["landmark_centroid_size"]) == pytest.approx(
        np.linalg.norm(POLES * [44, 65, 80]), rel=1e-3
    )


def test_points_are_matched_by_name_or_else_by_order_and_may_be_missing(cohort):
    expected = build(cohort, method="hutton").scores
    marks = [one.landmarks for one in cohort]
    marks[1] = Landmarks(NAMES[::-1], marks[1].points[::-1])
    marks[3] = Landmarks(tuple(f"F-{n}" for n in range(6)), marks[3].points)
    marks[4] = Landmarks(NAMES, np.vstack([marks[4].points[:5], [np.nan] * 3]))
    result = build(
        [Specimen(one.name, one.surface, own) for one, own in zip(cohort, marks, strict=True)],
        method="hutton",
    )
    assert np.abs(result.scores) == pytest.approx(np.abs(expected), abs=0.01)
    assert "s4 lacks f, which had to be estimated." in result.verdict.warnings
    assert result.landmarks["s4"].origins[5] == "estimated"
    assert result.landmarks["s4"]["f"] == pytest.approx(cohort[4].landmarks["f"], abs=0.3)


def test_what_one_scan_lacks_by_over_20_mm_is_trimmed_from_the_model_only(cohort):
    first = cohort[0]
    local = random_pose(0).inverse()(first.surface.corners[:, 0])
    holed = Surface(first.surface.vertices, first.surface.triangles[unit(local) @ unit(np.ones(3)) < 0.8])
    result = build(
        [Specimen(first.name, holed, first.landmarks), *cohort[1:]], template="s1", method="hutton", trim=0
    )
    assert len(build(result).kept) == 3200 and len(build(result, trim=5).kept) < len(result.kept)
    assert len(result.corresponded["s0"].vertices) == 3200
    assert 2900 < len(result.model.shape.mean) < 3160


@pytest.mark.parametrize("with_landmarks", [False, True])
@pytest.mark.parametrize(("width", "score"), [(54.0, 4 / WIDTHS.std(ddof=1)), (66.0, 3)])
def test_a_new_surface_is_fitted_within_3_sd(cohort, width, score, with_landmarks):
    new = specimen(9, width)
    result = fit_surface(
        build(cohort, method="hutton").model, new.surface, new.landmarks if with_landmarks else None
    )
    assert abs(result.scores[0]) == pytest.approx(score, abs=0.05)
    assert mean_distance(result.surface.vertices, new.surface) < (0.1 if score < 3 else 1.5)


def test_the_command_writes_the_model_scores_and_meshes(folder):
    for suffix in (".ply", ".mrk.json"):
        (folder / f"s0{suffix}").rename(folder / f"=1+1{suffix}")
    (folder / "people.csv").write_text("id,age\ns4,44\ns1,11\n")
    out = folder / "out"
    assert (
        main(
            [
                "build",
                str(folder),
                "--out",
                str(out),
                "--template",
                "s1",
                "--attributes",
                str(folder / "people.csv"),
            ]
        )
        == 0
    )
    rows = list(csv.DictReader((out / "scores.csv").read_text().splitlines()))
    assert [(row["id"], row["age"]) for row in rows] == [
        ("'=1+1", ""),
        ("s1", "11.0"),
        ("s2", ""),
        ("s3", ""),
        ("s4", "44.0"),
    ]
    assert read_surface_model(out / "model.frmodel").subject_count == 5
    assert (
        mean_distance(read_surface(out / "corresponded" / "s3.ply").vertices, read_surface(folder / "s3.ply"))
        < 1e-3
    )
    assert json.loads((out / "result.json").read_text())["template"] == "s1"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda points: points * [-1, -1, 1], "of s1 is .* mm off its surface.* RAS and the other in LPS"),
        (lambda points: points[[0, 0, 2, 3, 4, 5]], "Landmarks a and b of s1"),
        (lambda points: points * [[1], [1], [np.nan], [1], [1], [np.nan]], "at least 4 .* fewer: s1"),
    ],
)
def test_mistakes_name_their_subject(folder, cohort, change, cause):
    write_landmarks(folder / "s1.mrk.json", Landmarks(NAMES, change(cohort[1].landmarks.points)))
    with pytest.raises(InputError, match=cause):
        build(folder, method="hutton")


def test_building_again_leaves_no_mesh_of_a_subject_who_is_gone(cohort, tmp_path):
    build(cohort, tmp_path)
    (tmp_path / "corresponded" / "mine.ply").touch()
    build(cohort[2:], tmp_path)
    assert sorted(path.stem for path in (tmp_path / "corresponded").iterdir()) == ["mine", "s2", "s3", "s4"]


def test_a_mesh_without_landmarks_is_named(folder):
    (folder / "s3.mrk.json").unlink()
    (folder / "s9.fcsv").touch()
    warnings = " ".join(build(folder).verdict.warnings)
    assert "found by search: s3" in warnings and "no mesh, and were not used: s9.fcsv" in warnings


def test_real_landmarks_alone_with_a_point_missing(data, tmp_path):
    with zipfile.ZipFile(data / "formats" / "gorilla-landmarks.zip") as archive:
        archive.extractall(tmp_path / "in")
    path = min((tmp_path / "in").glob("*.mrk.json"))
    whole = read_landmarks(path)
    write_landmarks(path, Landmarks(whole.names, np.vstack([whole.points[:-1], [np.nan] * 3])))
    study = build(tmp_path / "in", tmp_path / "out", remove_size=True, symmetric=True)
    assert study.verdict.quality == "good" and length(study.shapes[0, -1] - whole.points[-1]) < 6
    assert study.reviews[0].size == pytest.approx(
        np.linalg.norm(whole.points - whole.points.mean(axis=0)), rel=0.01
    )
    exported = (tmp_path / "out" / "landmarks.tps").read_text()
    assert exported.count("NA NA NA") == 1
    again = build(tmp_path / "out" / "landmarks.tps", remove_size=True, symmetric=True)
    assert np.abs(again.scores) == pytest.approx(np.abs(study.scores), abs=0.01)
    assert (
        main(
            [
                "apply",
                str(path),
                "--model",
                str(tmp_path / "out" / "model.frmodel"),
                "--out",
                str(tmp_path / "one"),
            ]
        )
        == 0
    )
    scores = json.loads((tmp_path / "one" / "result.json").read_text())["scores"]
    assert scores[:3] == pytest.approx(study.scores[0, :3], abs=0.1)


def test_the_exports_agree_with_the_model(folder):
    (folder / "t.csv").write_text("id,note\ns0,<b>\n")
    (folder / "s1.ply").rename(folder / "<i>.ply")
    (folder / "s1.mrk.json").rename(folder / "<i>.mrk.json")
    out = folder / "out"
    study = build(folder, out, attributes=folder / "t.csv", method="hutton")
    model, page = study.model, (out / "report.html").read_text()
    assert page.count("<svg") == 5 and "<i>" not in page and "&lt;i&gt;" in page
    for name, sds in (("mean", []), ("mode_1_plus_3sd", [3]), ("sample_2", model.random_sds(2))):
        assert read_surface(out / "shapes" / f"{name}.ply").vertices == pytest.approx(
            model.surface(sds).vertices, abs=1e-3
        )
    aligned = read_surface(out / "aligned" / "s4.ply").vertices
    assert length(aligned - model.surface(study.scores[4]).vertices).max() < 0.3
    row = next(
        row for row in csv.DictReader((out / "procrustes.csv").read_text().splitlines()) if row["id"] == "s4"
    )
    a, d = (np.array([float(row[f"{name}_{axis}"]) for axis in "xyz"]) for name in "ad")
    assert length(a - d) == pytest.approx(2 * 56, abs=0.01)
    assert np.array_equal(read_study(out).shapes, study.shapes)


@pytest.mark.parametrize(("frame", "sign"), [("0", 1), ("RAS", 1), ("LPS", -1)])
def test_fcsv_frames_and_unplaced_points(tmp_path, frame, sign):
    rows = '1,1,2,3,0,0,0,1,1,1,0,"a, b",,,2,0\n2,9,9,9,0,0,0,1,1,1,0,c,,,0,0\n'
    (tmp_path / "a.fcsv").write_text(
        f"# Markups fiducial file version = 5.0\n# CoordinateSystem = {frame}\n{rows}"
    )
    marks = read_landmarks(tmp_path / "a.fcsv")
    assert (marks["a, b"].tolist(), marks.placed.tolist()) == ([sign, 2 * sign, 3], [True, False])


def test_protocols_name_the_models_landmarks(anatomy):
    assert {point.name for points in PROTOCOLS.values() for point in points} <= set(anatomy.landmark_names)
    with pytest.raises(InputError, match="a twice"):
        landmark_protocol("a\nb: x\na")
