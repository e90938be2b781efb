"""Corrections, certainty and measurements, on a generated head whose truth is known."""

import csv

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from shapes import mean_distance

from FaceReconstructionLib import InputError, Landmarks, Surface, Volume, fit, measure
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.fitting.scan import pipeline
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.vectors import dot, length
from FaceReconstructionLib.io.landmarks.files import write_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.volumes.files import write_volume
from FaceReconstructionLib.io.volumes.segmentations import Segment, write_segmentation
from FaceReconstructionLib.models.head.anatomy import Part
from FaceReconstructionLib.models.head.growth import Growth, grown
from FaceReconstructionLib.segmentation.labels import SEGMENTS, Label, segment
from FaceReconstructionLib.training.simulation import simulate_t1


@pytest.fixture(scope="module")
def normals(anatomy, head):
    return Surface(head, anatomy.triangles).normals


def test_a_dent_under_unchanged_skin_is_recovered(model, anatomy, head, normals, fitted):
    depth = 4 * np.exp(-np.square(length(head - [-45, 30, 112]) / 30)) * model.prior.on_skull
    dented = head + depth[:, None] * np.array([0.5, -0.1, -0.86])
    result = fit(simulate_t1(anatomy, dented, np.random.default_rng(1)), model=model)
    there = anatomy.vault & (depth > 3)
    assert dot(result.vertices - fitted.vertices, normals)[there].mean() == pytest.approx(
        dot(dented - head, normals)[there].mean(), abs=0.7
    )


@pytest.mark.parametrize("growth", [Growth(-0.22, -0.15), Growth(opening=0.3)], ids=["child", "open mouth"])
def test_a_child_and_an_open_mouth(model, anatomy, growth):
    true = grown(model.prior, growth).shape.mean
    result = fit(simulate_t1(anatomy, true, np.random.default_rng(2)), model=model)
    assert mean_distance(true[anatomy.parts == Part.MANDIBLE], result.skull) < 0.8
    assert mean_distance(true[anatomy.face], result.skin) < 0.6
    assert ("may be a child" if growth.size else "mouth is open") in " ".join(result.verdict.warnings)


def test_a_crude_head_fits(model, anatomy, head, t1):
    plain = np.array([0, 100, 10, 10, 70], np.uint8)[segment(anatomy, head, t1).voxels]
    result = fit(t1.holding(plain), model=model)
    assert result.verdict.quality != "failed" and mean_distance(head[anatomy.skull][::5], result.skull) < 0.8


def test_air_in_the_frontal_sinus_is_not_bone(model, anatomy, head, t1):
    centre = anatomy.landmarks(head)["skull_glabella"] + [0, -5.5, 0]
    sinus = length((t1.positions() - centre) / [14, 3, 7]) < 1
    result = fit(t1.holding(np.where(sinus, 8, t1.voxels)), model=model)
    assert (segment(anatomy, head, t1).voxels[sinus] == Label.CRANIUM).mean() > 0.9
    assert (result.segmentation.voxels[sinus] == Label.CRANIUM).mean() < 0.25


def test_what_is_cut_off_is_unsupported_uncertain_and_not_measured(model, anatomy, head, t1):
    first = int(t1.to_index(np.array([0, 0, 5]))[2])
    result = fit(
        t1.cropped((slice(0, None), slice(0, None), slice(first, t1.voxels.shape[2] - 35))), model=model
    )
    certainty, top = result.findings.certainty, head[:, 2].max() - 25
    outside, inside = (head[:, 2] < -3) | (head[:, 2] > top + 8), anatomy.vault & (head[:, 2] < top - 20)
    assert certainty.supported[outside].mean() < 0.01 and certainty.supported[inside].mean() > 0.9
    assert certainty.uncertainty[outside].mean() > 2 * certainty.uncertainty[inside].mean()
    values = {one.name: one.value for one in result.measurements}
    assert [
        values[name] is None for name in ("Intracranial volume", "Tissue depth at menton", "Cranial length")
    ] == [True, True, False]


def test_measurements_are_those_of_the_true_head(fitted, anatomy, head):
    values, marks = {one.name: one.value for one in fitted.measurements}, anatomy.landmarks(head)
    vault = head[(anatomy.parts == Part.CRANIUM) & (head[:, 2] > 35)]
    assert values["Intracranial volume"] == pytest.approx(
        Surface(head, anatomy.cavity_triangles).enclosed_volume / 1000, rel=0.03
    )
    assert values["Cranial breadth"] == pytest.approx(np.ptp(vault[:, 0]), abs=1.5)
    assert values["Cranial length"] == pytest.approx(length(vault - marks["skull_glabella"]).max(), abs=2)
    ring = head[anatomy.skin][np.abs(head[anatomy.skin, 2] - marks["skull_glabella"][2]) < 2.5]
    assert values["Head circumference"] == pytest.approx(ConvexHull(ring[:, :2]).area, rel=0.02)
    for name in ("vertex", "glabella", "pogonion"):
        true = closest_points(anatomy.skin_surface(head), marks[f"skull_{name}"][None]).distances[0]
        assert values[f"Tissue depth at {name}"] == pytest.approx(true, abs=1.3)


def test_a_point_moves_its_own_table_and_nothing_far_away(fitted, anatomy, normals, t1, monkeypatch):
    monkeypatch.setattr(pipeline, "fit_head", None)  # a refit does not start again
    outer = np.flatnonzero(anatomy.vault)[length(fitted.vertices[anatomy.vault] - [50, 0, 110]).argmin()]
    inner = anatomy.opposite[outer]
    point = fitted.vertices[inner] + 4 * normals[inner]
    result = fit(t1, bone_points=[point], previous=fitted)
    moved = length(result.vertices - fitted.vertices)
    assert closest_points(result.skull, point[None]).distances[0] < 0.3 and moved[outer] < 0.4
    assert (
        moved[length(fitted.vertices - point) > 45].max() < 0.3 and result.findings.certainty.supported[inner]
    )
    with pytest.raises(InputError, match=r"Skin point 1 is \d+ mm from"):
        fit(t1, skin_points=[[0, 0, 400]], previous=fitted)
    with pytest.raises(InputError, match="does not lie on this scan"):
        fit(t1, previous=fitted.vertices + 30)


@pytest.mark.parametrize("refit", [False, True])
def test_a_masked_lump_is_ignored(model, anatomy, head, t1, refit):
    site = head[anatomy.skin][length(head[anatomy.skin] - [-70, 60, -20]).argmin()]
    gaps = length(t1.positions() - site - np.array([11, 0, 0]))
    lumpy = t1.holding(np.where((gaps < 18) & (t1.voxels < 100), 350, t1.voxels))
    near = length(head[anatomy.skin] - site) < 8
    fooled = fit(lumpy, model=model)
    masked = fit(lumpy, model=model, mask=t1.holding(gaps < 24), previous=fooled if refit else None)
    errors = [mean_distance(one.skin.vertices[near], anatomy.skin_surface(head)) for one in (masked, fooled)]
    assert errors[0] < 1.5 < 2.5 < errors[1] and not masked.skin_maps["supported"][near].any()


def test_the_command_line_corrects_exports_and_measures_again(anatomy, head, t1, tmp_path, capsys):
    scan, out, marks = tmp_path / "t1.nrrd", tmp_path / "out", anatomy.landmarks(head)
    write_volume(scan, t1.binned(2.0))
    ends = np.array([marks[f"skin_{name}"] for name in ("nasion", "tragion_right", "tragion_left")])
    write_landmarks(tmp_path / "start.fcsv", Landmarks(tuple("abc"), ends + 5))
    write_landmarks(tmp_path / "tip.csv", Landmarks(("a",), marks["skin_pronasale"][None] + [0, 4, 0]))
    assert main(["fit", str(scan), "--out", str(out), "--start", str(tmp_path / "start.fcsv")]) == 0
    first = read_surface(out / "skin.ply").vertices
    options = "--previous", out, "--skin-points", tmp_path / "tip.csv", "--stl"
    assert main(["fit", str(scan), "--out", str(out), *map(str, options)]) == 0
    assert read_surface(out / "skin.ply").vertices[:, 1].max() - first[:, 1].max() == pytest.approx(4, abs=1)
    printable = read_surface(out / "skull.stl")
    assert not len(printable.border_edges()) and len(np.unique(printable.edges, axis=0)) == len(
        printable.edges
    )
    assert printable.enclosed_volume == pytest.approx(
        read_surface(out / "skull.ply").enclosed_volume, rel=0.1
    )

    true = segment(anatomy, head, t1)
    true.voxels[:90][true.voxels[:90] == Label.INTRACRANIAL] = Label.SOFT_TISSUE
    renumbered = Volume(np.array([0, 4, 3, 2, 1], np.uint8)[true.voxels], true.affine)
    write_segmentation(
        out / "segmentation.seg.nrrd",
        renumbered,
        [Segment(name, name, colour, 5 - label) for label, (name, colour) in SEGMENTS.items()],
    )
    assert main(["measure", str(out)]) == 0
    volume = np.count_nonzero(true.voxels == Label.INTRACRANIAL) / 1000
    assert f"Intracranial volume: {volume:.0f} ml" in capsys.readouterr().out
    assert float(next(csv.DictReader((out / "measurements.csv").read_text().splitlines()))["value"]) == round(
        volume, 1
    )
    with pytest.raises(InputError, match="does not hold the results"):
        measure(tmp_path)


@pytest.mark.parametrize("through_files", [False, True])
def test_a_refit_keeps_the_air_points_and_masks_of_those_before(model, t1, fitted, tmp_path, through_files):
    def box(centre):
        grid = Volume.around(centre[None], 2.0, 14)
        return grid.holding(np.ones(grid.voxels.shape, np.uint8))

    def label_at(result, point):
        return result.segmentation.resampled_like(Volume.around(point[None], 1.0, 0)).voxels.item()

    left, right = (fitted.landmarks[f"skull_euryon_{side}"] for side in ("left", "right"))
    cheek = (fitted.landmarks["skull_gonion_left"] + fitted.landmarks["skull_gonion_right"]) / 2 + [0, 25, 0]
    assert label_at(fitted, cheek) != Label.AIR and fitted.scan.shows(np.array([left, right])).all()
    out = tmp_path if through_files else None
    first = fit(t1, out, model=model, air_points=[cheek], mask=box(left), previous=fitted)
    second = fit(t1, out, model=model, mask=box(right), previous=out or first)
    third = fit(t1, model=model, previous=out or second)
    assert label_at(third, cheek) == Label.AIR and not third.scan.shows(np.array([left, right])).any()
    assert fit(t1, model=model, previous=third.vertices).scan.shows(np.array([left, right])).all()
