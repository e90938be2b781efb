"""Models and meshes that cross to and from other programs."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from shapes import ball, lumpy, mean_distance, random_pose

from FaceReconstructionLib import (
    InputError,
    Specimen,
    Surface,
    apply,
    build,
    convert,
    info,
    read_surface_model,
)
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_surface

MESH = ball(50, 60)
AXES = np.linalg.qr(np.random.default_rng(0).standard_normal((180, 3)))[0]
SDS = np.array([9.0, 4, 2])


def statismo(path, basis, version=None, root="/", cells=MESH.triangles):
    with h5py.File(path, "w") as file:
        group = file.require_group(root)
        group["model/mean"], group["model/pcaBasis"] = MESH.vertices.ravel(), basis
        group["model/pcaVariance"] = SDS**2
        group["representer/points"], group["representer/cells"] = 2 * MESH.vertices.T, cells.T
        if version:
            file["version/majorVersion"], file["version/minorVersion"] = version


@pytest.mark.parametrize("kind", ["0.9", "0.8", "no version", "Basel 2017", "Basel 2009"])
def test_each_layout_gives_the_same_shapes(tmp_path, kind):
    path = tmp_path / ("a.mat" if kind == "Basel 2009" else "a.H5")
    if kind == "Basel 2009":
        savemat(
            path,
            {
                "shapeMU": 1e3 * MESH.vertices.reshape(-1, 1),
                "shapePC": AXES,
                "shapeEV": 1e3 * SDS[:, None],
                "tl": MESH.triangles + 1.0,
            },
        )
    else:
        version, root = {"0.9": (0, 9), "0.8": (0, 8)}.get(kind), "shape" if "Basel" in kind else "/"
        statismo(path, AXES * (1 if kind in ("0.9", "Basel 2017") else SDS), version, root)
    shape = read_surface_model(path).surface([2, -1])
    assert shape.vertices * [-1, -1, 1] == pytest.approx(
        MESH.vertices + (AXES @ (SDS * [2, -1, 0])).reshape(-1, 3), abs=1e-3
    )
    assert np.array_equal(shape.triangles, MESH.triangles)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"version": (1, 0)}, "only up to 0.9"),
        ({"cells": np.array([[0, 1, 2, 3]])}, "not a model of a triangle mesh"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, options, cause):
    statismo(tmp_path / "a.h5", AXES, **options)
    with pytest.raises(InputError, match=cause):
        read_surface_model(tmp_path / "a.h5")


@pytest.mark.parametrize("name", ["femur-model.h5", "scalismo-face-model.h5"])
def test_scalismos_own_files_give_its_shapes_there_and_back(data, tmp_path, name):
    def shape(path):
        """As Scalismo works it out."""
        with h5py.File(path) as file:
            scaled = file["model/pcaBasis"][:, :5] * np.sqrt(file["model/pcaVariance"][:5])
            return (file["model/mean"][()] + scaled @ sds).reshape(-1, 3)

    sds, source = [2, -1, 0.5, 0, -3], data / "formats" / name
    convert(source, tmp_path / "a.frmodel")
    convert(tmp_path / "a.frmodel", tmp_path / "a.h5")
    for path in (source, tmp_path / "a.frmodel"):
        found = read_surface_model(path).surface(sds).vertices
        assert found * [-1, -1, 1] == pytest.approx(shape(source), abs=1e-3)
    assert shape(tmp_path / "a.h5") == pytest.approx(shape(source), abs=1e-3)
    assert "Subjects: not recorded" in info(tmp_path / "a.h5")


def test_modes_that_are_unsorted_empty_or_not_orthogonal_keep_their_places(tmp_path):
    basis = AXES @ [[0.2, 0, -3], [0.1, 0, 1], [0, 0, 2]]
    statismo(tmp_path / "a.h5", basis, (0, 9))
    model, truth = read_surface_model(tmp_path / "a.h5"), (basis @ (SDS * [2, 1, -1])).reshape(-1, 3)
    vertices = model.surface([2, 1, -1]).vertices
    assert vertices * [-1, -1, 1] == pytest.approx(MESH.vertices + truth, abs=1e-3)
    assert model.shape.coefficients(vertices) == pytest.approx([2, 0, -1], abs=1e-2)


def test_an_imported_model_is_fitted(data, tmp_path):
    path = data / "formats" / "femur-model.h5"
    truth = read_surface_model(path).surface([1.5, -1])
    truth = truth.moved_to(random_pose(0)(truth.vertices))
    fit = apply(truth, tmp_path, model=path)
    assert fit.verdict.quality == "good" and mean_distance(truth.vertices, fit.surface) < 0.4
    assert fit.scores[:2] == pytest.approx([1.5, -1], abs=0.3)


@given(st.integers(0, 999), st.sampled_from(["ply", "obj", "vtk", "vtp", "STL"]))
def test_meshes_round_trip(tmp_path_factory, seed, suffix):
    mesh, path = (
        Surface(random_pose(seed)(MESH.vertices), MESH.triangles, seed % 2 == 0),
        tmp_path_factory.mktemp("m") / f"a.{suffix}",
    )
    write_surface(path, mesh)
    back = read_surface(path)
    assert back.corners == pytest.approx(mesh.corners, abs=1e-4) and back.defaced == mesh.defaced
    assert suffix == "STL" or np.array_equal(back.triangles, mesh.triangles)


@pytest.mark.parametrize("suffix", ["ply", "obj", "vtk", "vtp", "stl"])
def test_the_ras_tag_is_honoured(tmp_path, suffix):
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

    path, mesh = tmp_path / f"a.{suffix}", MESH.moved_to(MESH.vertices + 7)
    write_surface(path, mesh)
    if suffix == "vtp":
        reader, writer = vtkXMLPolyDataReader(file_name=str(path)), vtkXMLPolyDataWriter(file_name=str(path))
        reader.Update()
        reader.GetOutput().GetFieldData().GetAbstractArray("SPACE").SetValue(0, "RAS")
        writer.SetInputData(reader.GetOutput())
        writer.Write()
    else:
        path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    assert read_surface(path).corners == pytest.approx(mesh.corners * [-1, -1, 1], abs=1e-4)


def test_an_objs_stated_unit_and_its_polygons(tmp_path):
    corners = "".join(f"v {x} {y} 0\n" for x, y in ((0, 0), (1, 0), (2, 1), (1, 2), (0, 1)))
    (tmp_path / "a.obj").write_text(f"# Mimics, 1 unit = 1000.000000 mm\n{corners}f 1 2 3 4 5\n")
    assert read_surface(tmp_path / "a.obj").area_vectors.sum(axis=0) == pytest.approx([0, 0, 2.5e6])


def test_saving_corresponded_meshes_as_stl_is_warned_of(tmp_path):
    subjects = [Specimen(f"s{n}", lumpy((n, -n * n), 300)) for n in range(3)]
    assert any(
        "order of vertices" in text for text in build(subjects, tmp_path, mesh_format="stl").verdict.warnings
    )
    assert "order of vertices" in convert(tmp_path / "aligned" / "s0.ply", tmp_path / "a.stl").warnings[0]
    assert not any("STL" in text for text in build(subjects, tmp_path).verdict.warnings)
    assert sorted(path.name for path in (tmp_path / "corresponded").iterdir()) == [
        "s0.ply",
        "s1.ply",
        "s2.ply",
    ]
