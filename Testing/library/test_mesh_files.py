"""Meshes as scanners and other programs write them, whole or cut short."""

import json
import re
import struct
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapes import ball
from vtkmodules.vtkFiltersSources import vtkSphereSource

from FaceReconstructionLib import InputError, Landmarks, Surface
from FaceReconstructionLib.geometry.units import MILLIMETRES, check_head_size, landmarks_in_millimetres
from FaceReconstructionLib.geometry.vectors import dot
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.meshes.writing import write_surface

MESH = ball(100, 60)
LPS = np.array([-1, -1, 1])
WRITERS = {
    "ply": ("vtkIOPLY", "vtkPLYWriter"),
    "stl": ("vtkIOGeometry", "vtkSTLWriter"),
    "vtk": ("vtkIOLegacy", "vtkPolyDataWriter"),
    "vtp": ("vtkIOXML", "vtkXMLPolyDataWriter"),
}


def written_by_vtk(path, normals=False, **settings):
    source = vtkSphereSource(theta_resolution=4, phi_resolution=5, generate_normals=normals)
    module, name = WRITERS[path.suffix[1:]]
    writer = getattr(import_module(f"vtkmodules.{module}"), name)(file_name=str(path), **settings)
    writer.SetInputConnection(source.GetOutputPort())
    writer.Write()
    return path.read_bytes()


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        *((suffix, {"file_type": kind}) for suffix in ("ply", "stl", "vtk") for kind in (1, 2)),
        *(("vtk", {"file_type": kind, "file_version": 42}) for kind in (1, 2)),
        *(("vtp", {"data_mode": mode}) for mode in (0, 1)),
    ],
)
def test_a_mesh_cut_anywhere_is_refused(tmp_path, suffix, settings):
    path = tmp_path / f"a.{suffix}"
    whole = written_by_vtk(path, **settings).rstrip(b" \n")
    path.write_bytes(whole)
    assert len(read_surface(path).triangles) == 24
    for size in (*range(0, len(whole), 1 + len(whole) // 300), *range(len(whole) - 30, len(whole))):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=path.name):
            read_surface(path)


def test_a_vtk_text_cut_in_its_normals_is_refused(tmp_path):
    path = tmp_path / "a.vtk"
    path.write_bytes(written_by_vtk(path, normals=True, file_type=1)[:-100])
    with pytest.raises(InputError, match="truncated"):
        read_surface(path)


@pytest.mark.parametrize("suffix", ["obj", "ply", "vtk"])
def test_a_text_cut_in_its_last_number_is_told_from_one_with_no_final_newline(tmp_path, suffix):
    points = "".join(f"{'v ' if suffix == 'obj' else ''}{x} {y} {z}\n" for x, y, z in MESH.vertices)
    triangles = MESH.triangles[np.argsort(MESH.triangles[:, 2])]
    n, m = len(MESH.vertices), len(triangles)
    faces = "\n".join(f"3 {a} {b} {c}" for a, b, c in triangles)
    text = {
        "obj": points + "\n".join(f"f {a} {b} {c}" for a, b, c in triangles + 1),
        "ply": f"ply\nformat ascii 1.0\nelement vertex {n}\nproperty float x\nproperty float y\n"
        f"property float z\nelement face {m}\nproperty list uchar int vertex_indices\nend_header\n"
        f"{points}{faces}",
        "vtk": f"# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\nPOINTS {n} float\n{points}"
        f"POLYGONS {m} {4 * m}\n{faces}",
    }[suffix]
    path = tmp_path / f"a.{suffix}"
    path.write_text(text)
    assert np.array_equal(read_surface(path).triangles, triangles)
    path.write_text(text[:-1])
    with pytest.raises(InputError, match="truncated"):
        read_surface(path)


@given(st.integers(0, 999), st.sampled_from(["shared", "split", "two-sided"]))
def test_triangles_wound_both_ways_all_face_outward(tmp_path_factory, seed, kind):
    turned = np.random.default_rng(seed).random(len(MESH.triangles)) < 0.5
    mesh = Surface(MESH.vertices, np.where(turned[:, None], MESH.triangles[:, ::-1], MESH.triangles))
    if kind == "split":
        mesh = Surface(mesh.corners.reshape(-1, 3), np.arange(mesh.triangles.size).reshape(-1, 3))
    elif kind == "two-sided":
        mesh = Surface(mesh.vertices, np.vstack([mesh.triangles, mesh.triangles[:, ::-1]]))
    path = tmp_path_factory.mktemp("m") / "a.obj"
    write_surface(path, mesh)
    found = read_surface(path)
    assert found.vertices == pytest.approx(mesh.vertices, abs=1e-4)
    assert found.corners == pytest.approx(MESH.corners, abs=1e-4)


@pytest.mark.parametrize(
    "lists", [[[0, 1, 2, 3, 4, -1, 3, 5, 4]], [[0, 1, 2, 3, 4], [3, 5, 4, -1]], [[0, 1, 2, 3, 4, 4, 3, 5]]]
)
def test_ply_strips(tmp_path, lists):
    points = "".join(f"{index // 2} {1 - index % 2} 0\n" for index in range(6))
    rows = "".join(f"{len(strip)} {' '.join(map(str, strip))}\n" for strip in lists)
    (tmp_path / "a.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 6\nproperty float x\nproperty float y\nproperty float z\n"
        f"element tristrips {len(lists)}\nproperty list int int vertex_indices\nend_header\n{points}{rows}"
    )
    found = read_surface(tmp_path / "a.ply")
    assert np.sort(found.triangles).tolist() == [[0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5]]
    assert found.area_vectors.tolist() == [[0, 0, 0.5]] * 4


def glb(path, vertices, nodes, **more):
    """Each node shows the same mesh."""
    points, corners = vertices.astype("<f4").tobytes(), MESH.triangles.astype("<u4").tobytes()
    bounds = {"min": vertices.min(axis=0).tolist(), "max": vertices.max(axis=0).tolist()}
    contents = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(nodes)))}],
        "nodes": [{"mesh": 0, **node} for node in nodes],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": len(vertices), "type": "VEC3", **bounds},
            {"bufferView": 1, "componentType": 5125, "count": MESH.triangles.size, "type": "SCALAR"},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": len(points)},
            {"buffer": 0, "byteOffset": len(points), "byteLength": len(corners)},
        ],
        "buffers": [{"byteLength": len(points + corners)}],
        **more,
    }
    text = json.dumps(contents).encode()
    chunks = {b"JSON": text + b" " * (-len(text) % 4), b"BIN\0": points + corners}
    body = b"".join(struct.pack("<I4s", len(data), name) + data for name, data in chunks.items())
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)
    return path


@pytest.mark.parametrize(("stored", "stated"), [("m", None), ("mm", None), ("cm", "cm")])
def test_a_glb_is_placed_by_its_nodes_and_brought_to_millimetres(tmp_path, stored, stated):
    unit = MILLIMETRES[stored]
    nodes = [{}, {"translation": [300 / unit, 0, 0], "scale": [0.5] * 3, "rotation": [0, 0, 1, 0]}]
    path = glb(tmp_path / "tête.GLB", MESH.vertices / unit, nodes, extensionsUsed=["KHR_materials_sheen"])
    expected = np.vstack([MESH.corners, MESH.corners * LPS / 2 + [300, 0, 0]])
    assert read_surface(path, stated).corners == pytest.approx(expected * LPS, abs=1e-3)


def test_a_mirrored_child_in_a_glb_still_faces_outward(tmp_path):
    mirror = [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 500, 1]  # by columns
    nodes = [{"translation": [0, 300, 0], "children": [1]}, {"matrix": mirror}]
    found = read_surface(glb(tmp_path / "a.glb", MESH.vertices, nodes, scenes=[{"nodes": [0]}]))
    assert found.vertices[60:] * LPS == pytest.approx(MESH.vertices * [-1, 1, 1] + [0, 300, 500], abs=1e-3)
    assert found.enclosed_volume == pytest.approx(2 * MESH.enclosed_volume, rel=1e-5)


def test_a_glb_with_a_wrong_number_is_read_or_refused(tmp_path):
    path = glb(tmp_path / "a.glb", MESH.vertices.round(), [{}])
    whole, refused = path.read_bytes(), 0
    for digit in re.finditer(rb"\d", whole[: whole.index(b"BIN\0")]):
        path.write_bytes(whole[: digit.start()] + b"9" + whole[digit.end() :])
        try:
            read_surface(path)
        except InputError:
            refused += 1
    assert refused > 20


def test_a_cut_or_compressed_glb_says_so(tmp_path):
    path = glb(tmp_path / "a.glb", MESH.vertices, [{}], extensionsRequired=["KHR_draco_mesh_compression"])
    with pytest.raises(InputError, match="without mesh compression"):
        read_surface(path)
    whole = glb(path, MESH.vertices, [{}]).read_bytes()
    for size in (0, 10, 100, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            read_surface(path)


@pytest.mark.parametrize("units", ["m", "cm", "in", "um"])
@pytest.mark.parametrize("span", [160, 220, 320])
def test_a_head_in_other_units_is_refused_with_their_name_and_read_with_it(tmp_path, units, span):
    write_surface(tmp_path / "a.ply", MESH.moved_to(MESH.vertices * span / 200 / MILLIMETRES[units]))
    with pytest.raises(InputError, match=f"give --units {units}\\."):
        check_head_size(read_surface(tmp_path / "a.ply"), "head")
    found = read_surface(str(tmp_path / "a.ply"), units)
    assert found.vertices == pytest.approx(MESH.vertices * span / 200, abs=1e-3)
    assert (dot(found.normals, found.vertices) > 0).all()


@pytest.mark.parametrize("stored", [1, 1000])
def test_landmarks_may_be_in_their_meshs_units_or_in_millimetres(stored):
    points = np.vstack([MESH.vertices[:2], [np.nan] * 3])
    found = landmarks_in_millimetres(Landmarks(("a", "b", "c"), points / stored), "m", MESH)
    assert found.points == pytest.approx(points, nan_ok=True)
