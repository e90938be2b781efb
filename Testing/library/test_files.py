import json
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
from shapes import ball, oblique_grid

from FaceReconstructionLib import Attributes, InputError, Landmarks
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.landmarks.files import write_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.models.files import STARTER_MODEL, read_model, write_model
from FaceReconstructionLib.io.output import result_folder
from FaceReconstructionLib.io.tables.attributes import read_attribute_table
from FaceReconstructionLib.io.volumes.files import (
    read_volume,
    write_volume,
)
from FaceReconstructionLib.io.volumes.segmentations import Segment, read_segmentation, write_segmentation

VOLUME_NAMES = ["a.nrrd", "a.nii", "a.nii.gz", "a.mha"]
MESH_WRITERS = {
    "ply": ("vtkIOPLY", "vtkPLYWriter"),
    "stl": ("vtkIOGeometry", "vtkSTLWriter"),
    "obj": ("vtkIOGeometry", "vtkOBJWriter"),
    "vtk": ("vtkIOLegacy", "vtkPolyDataWriter"),
    "vtp": ("vtkIOXML", "vtkXMLPolyDataWriter"),
}


def noisy_volume(mirrored=False):
    grid = oblique_grid(1, mirrored)
    return grid.holding(np.random.default_rng(0).integers(0, 999, grid.voxels.shape, np.int16))


def write_with_vtk(path, binary=True):
    """A ball of radius 50 around L=10, P=20, S=30."""
    from importlib import import_module

    from vtkmodules.vtkFiltersSources import vtkSphereSource

    source = vtkSphereSource()
    source.SetCenter(10, 20, 30)
    source.SetRadius(50)
    source.SetThetaResolution(30)
    module, name = MESH_WRITERS[path.suffix[1:].lower()]
    writer = getattr(import_module(f"vtkmodules.{module}"), name)()
    writer.SetInputConnection(source.GetOutputPort())
    writer.SetFileName(str(path))
    if hasattr(writer, "SetFileTypeToBinary"):
        (writer.SetFileTypeToBinary if binary else writer.SetFileTypeToASCII)()
    writer.Write()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("name", VOLUME_NAMES)
def test_volumes_round_trip_and_are_lps_on_disk(tmp_path, name, mirrored):
    volume = noisy_volume(mirrored)
    write_volume(tmp_path / name, volume)
    back = read_volume(tmp_path / name)
    assert np.array_equal(back.voxels, volume.voxels)
    assert back.affine == pytest.approx(volume.affine, abs=1e-4)
    on_disk = sitk.ReadImage(tmp_path / name).TransformIndexToPhysicalPoint((3, 2, 1))
    assert on_disk == pytest.approx(volume.to_world(np.array([1, 2, 3])) * [-1, -1, 1], abs=1e-3)


@pytest.mark.parametrize("name", VOLUME_NAMES)
@pytest.mark.parametrize("kept", [0.0, 0.5, 0.99])
def test_truncated_volumes_are_refused(tmp_path, name, kept):
    path = tmp_path / name
    write_volume(path, noisy_volume())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match="truncated"):
        read_volume(path)


def test_a_dicom_series_is_placed_as_itk_places_it_and_a_gap_is_refused(data, tmp_path):
    folder = data / "mr" / "thick-sagittal-dicom"
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    corner = sitk.ReadImage(files[-1]).TransformIndexToPhysicalPoint((7, 5, 0))
    found = read_volume(folder).to_world(np.array([len(files) - 1, 5, 7]))
    assert found * [-1, -1, 1] == pytest.approx(corner, abs=0.01)
    for number, file in enumerate(files[:8] + files[9:]):
        (tmp_path / f"{number}.dcm").symlink_to(file)
    with pytest.raises(InputError, match="missing"):
        read_volume(tmp_path)


def test_segments_keep_their_names(tmp_path):
    segments = Segment("a", "Cranium", (1, 2, 3), 2, tags={"Site": "a:b"}), Segment("b", "Eye", (0, 0, 0), 5)
    write_segmentation(tmp_path / "a.seg.nrrd", oblique_grid(0), segments)
    assert read_segmentation(tmp_path / "a.seg.nrrd").segments == segments


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("suffix", [*MESH_WRITERS, "PLY"])
def test_untagged_meshes_are_lps(tmp_path, suffix, binary):
    write_with_vtk(tmp_path / f"b.{suffix.lower()}", binary)
    (tmp_path / f"b.{suffix.lower()}").rename(tmp_path / f"a.{suffix}")
    assert length(read_surface(tmp_path / f"a.{suffix}").vertices - [-10, -20, 30]) == pytest.approx(
        50, abs=0.01
    )


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("kept", [0.0, 0.01, 0.3, 0.8])
@pytest.mark.parametrize("suffix", ["ply", "stl", "vtk", "vtp"])
def test_truncated_meshes_are_refused(tmp_path, suffix, kept, binary):
    path = tmp_path / f"a.{suffix}"
    write_with_vtk(path, binary)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=path.name):
        read_surface(path)


def test_a_ply_of_quads_and_triangles_is_read_whole_or_refused(tmp_path):
    header = (
        "ply\nformat binary_big_endian 1.0\nelement vertex 5\nproperty float32 x\nproperty float32 y\n"
        "property float32 z\nelement face 2\nproperty list uint8 int32 vertex_indices\nend_header\n"
    )
    points = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]], ">f4").tobytes()
    faces = b"".join(
        bytes([len(face)]) + np.array(face, ">i4").tobytes() for face in ([0, 1, 4], [0, 1, 2, 3])
    )
    path, whole = tmp_path / "a.ply", header.encode() + points + faces
    path.write_bytes(whole)
    assert len(read_surface(path).triangles) == 3
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError):
            read_surface(path)


def test_a_vertex_that_is_not_a_number_becomes_a_hole(tmp_path):
    whole = ball(9)
    write_ply(tmp_path / "a.ply", whole.moved_to(np.vstack([[np.nan] * 3, whole.vertices[1:]])))
    read = read_surface(tmp_path / "a.ply")
    assert np.array_equal(read.triangles, whole.triangles[(whole.triangles != 0).all(axis=1)])
    assert length(read.vertices) == pytest.approx(9, abs=1e-5)


def test_ply_round_trips_and_the_ras_tag_is_honoured(tmp_path):
    path, surface = tmp_path / "a.ply", ball(9).moved_to(ball(9).vertices + np.array([1, 2, 3]))
    write_ply(path, surface)
    assert read_surface(path).vertices == pytest.approx(surface.vertices, abs=1e-5)
    assert np.array_equal(read_surface(path).triangles, surface.triangles)
    path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    assert read_surface(path).vertices == pytest.approx(surface.vertices * [-1, -1, 1], abs=1e-5)


def test_landmarks_are_written_in_lps_with_missing_points_marked(tmp_path):
    write_landmarks(tmp_path / "a.mrk.json", Landmarks(("a", "b"), np.array([[1.0, 2, 3], [np.nan] * 3])))
    markup = json.loads((tmp_path / "a.mrk.json").read_text())["markups"][0]
    points = [
        (point["label"], point["position"], point["positionStatus"]) for point in markup["controlPoints"]
    ]
    assert (markup["coordinateSystem"], points) == (
        "LPS",
        [("a", [-1, -2, 3], "defined"), ("b", "", "missing")],
    )


@pytest.mark.parametrize(
    "text",
    [
        "id,sex,age,weight_kg,height_cm\n007,male,40,70.5,\n",
        "\ufeffOur study\r\n\r\nID;Sex;Age;Weight (kg);Height (cm)\r\n;;;;\r\n007;M;40;70,5;n/a\r\n",
        "sep=\t\nHeight\tSubject\tnote\tGender\tAGE\tweight\n\t007\t\t Male \t40\t70.5\n",
    ],
)
def test_attribute_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert read_attribute_table(tmp_path / "a.csv") == ({"007": Attributes("male", 40, 70.5)}, [])


def test_typing_errors_are_left_out_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("id,age,weight,height\nann,30,0,1.75\nbob,46,60,110\n")
    table, warnings = read_attribute_table(tmp_path / "a.csv")
    assert table == {"ann": Attributes(age=30), "bob": Attributes(age=46)}
    assert [("ann" in warning, "bob" in warning) for warning in warnings] == [(1, 0), (1, 0), (0, 1), (0, 1)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,f,3\na,f,4", "two rows"),
        ("a,1,30", "sex of a"),
        ("a,f,old", "age of a"),
        ("a,f,30,5", "more cells"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, rows, cause):
    (tmp_path / "a.csv").write_text(f"id,sex,age\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        read_attribute_table(tmp_path / "a.csv")


def test_a_model_round_trips_as_plain_arrays_and_json(tmp_path, model):
    write_model(tmp_path / "a.frmodel", model)
    back = read_model(tmp_path / "a.frmodel")
    assert np.abs(back.prior.shape.basis - model.prior.shape.basis).max() < 1e-4
    assert np.array_equal(back.link.blend.matrix, model.link.blend.matrix)
    assert (back.card, back.prior.anatomy.landmark_names) == (model.card, model.prior.anatomy.landmark_names)
    with np.load(tmp_path / "a.frmodel", allow_pickle=False) as archive:
        assert {archive[name].dtype.kind for name in archive if name != "contents.json"} <= set("biuf")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"format": "FaceReconstruction head model", "version": 99}, "newer"),
        ({"format": "FaceReconstruction head model", "version": 1, "value": {}}, "damaged"),
        ([], "damaged"),
    ],
)
def test_foreign_and_newer_models_are_refused(tmp_path, contents, cause):
    with zipfile.ZipFile(tmp_path / "a.frmodel", "w") as archive:
        archive.writestr("contents.json", json.dumps(contents))
    with pytest.raises(InputError, match=cause):
        read_model(tmp_path / "a.frmodel")


def test_a_truncated_model_is_refused(tmp_path):
    (tmp_path / "a.frmodel").write_bytes(STARTER_MODEL.read_bytes()[:500_000])
    with pytest.raises(InputError, match="damaged"):
        read_model(tmp_path / "a.frmodel")


def test_a_failure_while_saving_leaves_the_earlier_result(tmp_path):
    (tmp_path / "result.json").write_text("earlier")
    with pytest.raises(OSError, match="full"), result_folder(tmp_path, "fit") as draft:
        (draft / "result.json").write_text("later")
        raise OSError("The disk is full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result.json": "earlier"}
