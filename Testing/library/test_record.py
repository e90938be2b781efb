"""What was guessed stays a guess, through every operation, file and command."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from shapes import random_pose

from FaceReconstructionLib import (
    InputError,
    Landmarks,
    Specimen,
    Surface,
    Volume,
    build,
    convert,
    fit,
    measure,
    reconstruct,
    skull,
)
from FaceReconstructionLib.fitting.scan.padding import without_padding
from FaceReconstructionLib.geometry.meshing.polydata import isosurface
from FaceReconstructionLib.geometry.meshing.repair import repair_mesh
from FaceReconstructionLib.geometry.record import Coverage, Record, Status
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import unit
from FaceReconstructionLib.imaging.scan import Scan
from FaceReconstructionLib.io.landmarks.files import read_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_ply, write_surface
from FaceReconstructionLib.io.volumes.files import read_volume
from FaceReconstructionLib.io.volumes.segmentations import Segment, read_segmentation, write_segmentation
from FaceReconstructionLib.landmarking.automatic import landmarks_from_template
from FaceReconstructionLib.segmentation.labels import SEGMENTS, Label
from FaceReconstructionLib.segmentation.segments import bone_segments, identify, segments_of
from FaceReconstructionLib.training.people import Kind
from FaceReconstructionLib.training.surfaces import SurfaceSubject

GRID = Volume.around(np.array([[-40.0] * 3, [40] * 3]), 5, 4)
BALL = isosurface(GRID.holding(-np.linalg.norm(GRID.positions() / [1, 0.8, 0.65], axis=-1)), -33).compacted()
CUT_MM = 5.0  # the scan below this height is masked out


def status_at(points):
    return Record.of(points[:, 2] < 0.37, points[:, 0] > 20.37).status


MARKED = replace(BALL, defaced=True, record=Record(status_at(BALL.vertices)))
SURFACE_STEPS = {
    "inside_out": Surface.inside_out,
    "capped": Surface.capped,
    "compacted": Surface.compacted,
    "large_pieces": lambda mesh: mesh.large_pieces(0.5),
    "holed": lambda mesh: mesh.with_triangles(mesh.triangles[30:]),
    "joined": lambda mesh: joined(mesh, MARKED),
    "repaired": lambda mesh: repair_mesh(mesh)[0],
}


@given(st.lists(st.sampled_from(sorted(SURFACE_STEPS)), min_size=3, max_size=6))
def test_every_operation_on_a_surface_keeps_its_marks(steps):
    mesh = MARKED
    for step in steps:
        mesh = SURFACE_STEPS[step](mesh)
    assert mesh.defaced and np.array_equal(mesh.record.status, status_at(mesh.vertices))


def test_every_operation_on_a_volume_keeps_its_marks():
    coverage = Coverage.of(lambda points: points[:, 2] > 0, BALL.vertices * 1.5, GRID.affine)
    volume = replace(GRID, defaced=True, coverage=coverage)
    volume = volume.holding(-np.linalg.norm(volume.positions(), axis=-1)).cropped((slice(1, None),) * 3)
    volume = volume.refined(2).binned(4).blurred(1).resampled_like(Volume.around(BALL.vertices, 3, 9))
    lift = np.eye(4)
    lift[2, 3] = 50
    mesh = isosurface(volume.moved_by(lift), -20).large_pieces(0).compacted()
    up, near = mesh.vertices[:, 2] - 50, np.linalg.norm(mesh.vertices - [0, 0, 50], axis=1) < 22
    assert mesh.defaced and mesh.seen[near & (up > 5)].all() and not mesh.seen[up < 0].any()


@pytest.mark.parametrize("suffix", ["ply", "obj", "stl", "vtk", "vtp"])
def test_every_mesh_format_keeps_the_record_through_convert(tmp_path, suffix):
    write_surface(tmp_path / "a.ply", MARKED)
    convert(tmp_path / "a.ply", tmp_path / f"b.{suffix}")
    back = read_surface(tmp_path / f"b.{suffix}")
    assert back.defaced and np.array_equal(back.record.status, status_at(back.vertices))
    write_surface(tmp_path / f"plain.{suffix}", BALL)
    assert read_surface(tmp_path / f"plain.{suffix}").record is None


def test_a_file_that_has_lost_which_part_was_guessed_is_all_a_guess(tmp_path):
    write_surface(path := tmp_path / "a.obj", MARKED)
    path.write_text(path.read_text() + "v 0 0 0\n")
    assert not read_surface(path).seen.any()


def test_the_skin_of_the_first_release_is_seen_only_where_it_was_supported(tmp_path):
    upper = BALL.vertices[:, 2] > 0
    write_ply(tmp_path / "skin.ply", BALL, supported=upper, removed=np.zeros(len(upper)))
    assert np.array_equal(read_surface(tmp_path / "skin.ply").seen, upper)


@pytest.fixture(scope="module")
def top(t1, model, tmp_path_factory):
    """A fit whose scan is masked below the eyes, and its folder."""
    scan, folder = t1.binned(2.0), tmp_path_factory.mktemp("top")
    return fit(scan, folder, mask=scan.holding(scan.positions()[..., 2] < CUT_MM), model=model), folder


@pytest.mark.parametrize("source", ["skull.ply", "segmentation.seg.nrrd", "untagged"])
def test_guessed_bone_is_guessed_again(top, model, predicted, anatomy, source, tmp_path):
    path = top[1] / source
    if source == "untagged":  # as version 0.1 wrote it, beside its skull
        segments = [replace(one, tags={}) for one in segments_of(top[0].segmentation)]
        write_segmentation(path := tmp_path / "segmentation.seg.nrrd", top[0].segmentation, segments)
        write_ply(tmp_path / "skull.ply", replace(top[0].skull, record=None), inferred=~top[0].skull.seen)
    result = reconstruct(path, model=model)
    up = result.skull.vertices[:, 2]
    assert result.inferred[up < CUT_MM - 3].mean() > 0.99 and result.inferred[up > CUT_MM + 25].mean() < 0.05
    assert result.verdict.quality == "check" and np.array_equal(result.skull.seen, ~result.inferred)
    chin = anatomy.face[anatomy.skin] & (result.face.vertices[:, 2] < -30)
    assert result.uncertainty[chin].mean() > 1.1 * predicted.uncertainty[chin].mean()


def test_landmarks_and_measures_say_what_was_not_seen(top):
    result, folder = top
    marks = read_landmarks(folder / "landmarks.mrk.json")
    origins, up = np.array(marks.origins), marks.points[:, 2]
    assert set(origins[up < CUT_MM - 3]) == {"estimated"} and set(origins[up > CUT_MM + 6]) == {"automatic"}
    for found in (result.measurements, measure(folder)):
        values = {one.name: one.value for one in found}
        assert values["Tissue depth at pogonion"] is None and 3 < values["Tissue depth at glabella"] < 9
    assert not result.printable().seen[result.printable().vertices[:, 2] < CUT_MM - 2].any()
    assert read_volume(folder / "segmentation.seg.nrrd").coverage is not None
    assert len(repr(result)) < 80 and result._repr_png_().startswith(b"\x89PNG")


def test_a_prediction_is_no_data_for_the_next(predicted, model, tmp_path):
    under = skull(predicted.face, tmp_path, model=model)
    assert under.verdict.quality == "check" and not under.skin.seen.any()
    again = reconstruct(tmp_path / "skull.ply", model=model)
    assert again.inferred.all() and "known to have been seen" in again.verdict.warnings[0]
    assert all(len(repr(one)) < 80 and one._repr_png_().startswith(b"\x89PNG") for one in (under, again))
    with pytest.raises(InputError, match="cannot teach"):
        SurfaceSubject("a", tmp_path / "skull.ply", Kind.SKULL).read()


def test_a_defaced_ct_gets_no_face(ct, model):
    ct = ct.binned(2.0)
    _, forward, up = np.moveaxis(ct.positions(), -1, 0)
    with pytest.raises(InputError, match="face was removed"):
        reconstruct(ct.holding(np.where((forward > 65) & (up < 40), -1000, ct.voxels)), model=model)


def test_points_on_a_guess_are_estimated_and_a_shape_model_fills_it_in():
    ends = np.concatenate([BALL.vertices.argmax(axis=0), BALL.vertices.argmin(axis=0)])
    marks = Landmarks(tuple("abcdef"), BALL.vertices[ends])
    guessed = replace(BALL, record=Record.of(BALL.vertices[:, 2] < -12))
    guide = Landmarks(marks.names[:4], marks.points[:4])
    found = landmarks_from_template(Specimen("a", guessed, guide), Specimen("b", BALL, marks)).landmarks
    assert found.origins[4:] == ("automatic", "estimated")

    sizes = np.random.default_rng(0).uniform(0.9, 1.1, (6, 3))
    meshes = [(BALL if n else guessed).moved_to(BALL.vertices * size) for n, size in enumerate(sizes)]
    study = build([Specimen(str(n), mesh, None) for n, mesh in enumerate(meshes)])
    assert np.array_equal(study.estimated("0"), ~guessed.seen) and not study.estimated("1").any()


def released_segments():
    return [Segment(f"Segment_{label}", *SEGMENTS[label], int(label)) for label in list(Label)[:4]]


def test_our_segments_are_known_whatever_they_are_called():
    lesion = Segment("Segment_5", "Lesion", (255, 0, 0))
    tagged = [replace(one, id=one.name, name="Bone", colour=(0, 0, 0)) for one in segments_of(GRID)]
    renamed = [replace(one, name="Mine") for one in released_segments()]
    for ours in (tagged, renamed):
        assert identify([*ours, lesion]) == [*list(Label)[: len(ours)], None]
        assert bone_segments([*ours, lesion]) == ours[1:3]
    recoloured = [replace(one, colour=(1, 1, 1)) for one in renamed]
    assert identify(recoloured, is_fit=True) == list(Label)[:4]


def test_slicers_own_first_segments_are_not_taken_for_ours():
    colours = (128, 174, 128), (241, 214, 145), (177, 122, 101), (111, 184, 210)
    theirs = [Segment(f"Segment_{n}", f"Segment_{n}", colour, n) for n, colour in enumerate(colours, 1)]
    assert identify(theirs) == [None] * 4 and not bone_segments(theirs)


def test_measure_reads_layers_and_withholds_what_has_lost_its_segment(fitted, tmp_path):
    fitted.save(tmp_path)
    path, volume = tmp_path / "segmentation.seg.nrrd", fitted.measurements[0].value
    one = sitk.ReadImage(path)
    assert "SCT^89546000^Skull" in read_segmentation(path).segments[1].tags["TerminologyEntry"]
    voxels = sitk.GetArrayFromImage(one)
    # The brain moves to a layer of its own, and a lesion takes its number in the first.
    two = sitk.GetImageFromArray(np.stack([voxels, (voxels == 4).astype(np.uint8)], axis=-1), isVector=True)
    two.CopyInformation(one)
    header = {key: one.GetMetaData(key) for key in one.GetMetaDataKeys() if key.startswith("Segment")}
    header |= {"Segment3_Layer": "1", "Segment3_LabelValue": "1", "Segment3_Name": "Hirn"}
    header |= {
        "Segment7_ID": "x",
        "Segment7_Name": "Lesion",
        "Segment7_Layer": "0",
        "Segment7_LabelValue": "4",
    }
    for key, value in header.items():
        two.SetMetaData(key, value)
    sitk.WriteImage(two, path)
    assert measure(tmp_path)[0].value == pytest.approx(volume)

    write_segmentation(path, fitted.segmentation, segments_of(fitted.segmentation)[:3])
    assert measure(tmp_path)[0].value is None
    assert json.loads((tmp_path / "result.json").read_text())["measurements"]["Cranial length"] > 150


def test_a_segmentations_record_follows_its_grid_only_when_that_was_moved(top, tmp_path):
    labels, pose = top[0].segmentation, random_pose(1)
    matrix = np.vstack([np.column_stack([pose.rotation, pose.translation]), [0, 0, 0, 1]])
    points = np.array([[0, 20, CUT_MM + 10], [0, 20, CUT_MM - 5]])
    for changed, there in (
        (Volume(labels.voxels, matrix @ labels.affine), pose(points)),
        (labels.cropped((slice(9, None),) * 3), points),
    ):
        write_segmentation(tmp_path / "a.seg.nrrd", changed, segments_of(labels))
        coverage = read_volume(tmp_path / "a.seg.nrrd").coverage
        assert coverage.at(there).status.tolist() == [Status.SEEN, Status.INFERRED]


@pytest.mark.parametrize("kind", ["t1", "ct"])
def test_what_lies_past_a_slanted_cut_is_not_shown(request, kind, head, anatomy):
    volume, normal = request.getfixturevalue(kind).binned(2.0), unit(np.array([0.5, -0.4, 0.75]))
    whole, height = Scan.of(volume), (head @ normal).max() - 45
    assert without_padding(whole) is whole
    padded = volume.holding(
        np.where(volume.positions() @ normal < height, volume.voxels, volume.voxels.min())
    )
    skull = head[anatomy.skull]
    shown, over = without_padding(Scan.of(padded)).shows(skull), skull @ normal - height
    assert not shown[over > 0].any() and shown[(over < -6) & whole.shows(skull)].all()


def test_a_refit_does_not_turn_a_guess_into_data(top, model):
    result, folder = top
    again = fit(result.volume, previous=folder, model=model)
    still_off = result.record.inferred & ~again.findings.certainty.supported
    assert still_off.sum() > 1000 and again.record.inferred[still_off].all()
