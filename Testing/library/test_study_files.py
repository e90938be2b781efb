"""Landmark files, OBJ meshes and tables of attributes, as other programs write them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from FaceReconstructionLib import InputError, Landmarks
from FaceReconstructionLib.io.landmarks.files import read_landmarks, write_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.subject_folder import read_specimen
from FaceReconstructionLib.io.tables.attributes import read_subject_table


@pytest.mark.parametrize(
    ("name", "count", "label", "first"),
    [
        ("4074_S_lm1.fcsv", 55, "1", [10.232, 3.718, 6.695]),
        ("Gorilla_template_LM1.json", 41, "Gorilla_template_LM1-1", [111.987, 312.757, -148.078]),
        ("Microcebus_murinus_F_AMNH-M-185621_picked_points.pp", 26, "Rhinion", [-4.861, -17.788, 3.906]),
        ("femur_reference.json", 6, "L0", [39.560, -26.436, -207.726]),
        ("landmarks.pts", 624, "S000", [-142.829, -98.076, 10.774]),
    ],
)
def test_real_files(data, name, count, label, first):
    marks = read_landmarks(data / "formats" / name)
    assert (len(marks.names), marks.names[0]) == (count, label)
    assert marks.points[0] == pytest.approx(first, abs=1e-3)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".csv", "1.5,2,3\n\n,,\nNA,NA,NA\n"),
        (".CSV", "\ufeffMy points\nLabel;X;Y;Z\n1;1,5;2;3\n2;;;\n"),
        (".csv", "# a comment\n1, 1.5, 2, 3\n2, nan, nan, nan"),
        (".tsv", "label\tr\ta\ts\tdefined\n1\t-1.5\t-2\t3\t1\n2\t9\t9\t9\t0\n"),
        (".tps", "lm3=2\n0,75 1 1,5\nNA NA NA\nCURVES=1\nPOINTS=1\n7 7 7\nSCALE=2\n"),
        (".pts", "Version 1.0\n2\n1 1.5 2 3\n2 9999 9999 9999\n"),
        (".pp", '<P><point name="1" z="3" y="2" x="1.5"/><point name="2" active="0" x="0" y="0" z="0"/></P>'),
    ],
)
def test_variations_read_alike(tmp_path, suffix, text):
    (tmp_path / f"a{suffix}").write_text(text, encoding="utf-8")
    marks = read_landmarks(tmp_path / f"a{suffix}")
    assert (marks.names, marks.points[0].tolist(), marks.placed.tolist()) == (
        ("1", "2"),
        [-1.5, -2, 3],
        [True, False],
    )


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        (".tps", "LM=1\n1 2\n", "2D"),
        (".tps", "LM3=1\n1 2 3\nLM3=1\n1 2 3", "2 specimens"),
        (".pts", "version: 1\n{\n1 2\n}", "2D"),
        (".csv", "a,1,2,3\nb,1,2", "a row for each point"),
        (".pp", "<P><point", "could not be read"),
        (".txt", "1 2 3", "known kind"),
    ],
)
def test_what_cannot_be_landmarks_is_refused(tmp_path, suffix, text, cause):
    (tmp_path / f"a{suffix}").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_landmarks(tmp_path / f"a{suffix}")


@given(st.integers(0, 1000), st.sampled_from([".mrk.json", ".fcsv", ".csv"]))
def test_round_trips(tmp_path_factory, seed, suffix):
    random, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / f"a{suffix}"
    points = random.normal(0, 300, (4, 3)) * [[1], [1], [1], [np.nan]]
    marks = Landmarks(('a, "b"', "é;", "c d", "e"), points, ("placed", "automatic", "estimated", "placed"))
    write_landmarks(path, marks)
    back = read_landmarks(path)
    assert (back.names, back.origins) == (marks.names, marks.origins)
    assert back.points == pytest.approx(points, abs=1e-4, nan_ok=True)


def test_an_obj_keeps_its_vertex_order_and_lends_its_frame_to_a_table(tmp_path):
    vertices = "# SPACE=RAS\r\nv 0 0 0\r\nv 1 0 0 .5 .5 .5\r\n v 1 1 0\r\nv 0 1 0\r\nvt 0 0\r\n"
    (tmp_path / "a.obj").write_text(
        f"{vertices}f 3/1/1 2//1 5 # one\r\nf -4/-1 -3/-1 -2/-1 -1/-1\r\nv 7 7 7", newline=""
    )
    (tmp_path / "a.csv").write_text("1,1,0")
    specimen = read_specimen("a", tmp_path / "a.obj", tmp_path / "a.csv")
    assert specimen.surface.triangles.tolist() == [[2, 1, 4], [0, 1, 2], [0, 2, 3]]
    assert specimen.surface.vertices[2].tolist() == specimen.landmarks["1"].tolist() == [1, 1, 0]
    (tmp_path / "a.obj").write_text(f"{vertices}f 1 2")
    with pytest.raises(InputError, match="damaged"):
        read_surface(tmp_path / "a.obj")


def test_a_table_of_any_species_is_joined_by_id(tmp_path):
    rows = "Mice\nWeight;Specimen;Sex;Strain\n0,025;7.ply;M;b6\n0,03;A;female;B6\n27;b;;pwd\n0,02;c;male;\n"
    (tmp_path / "a.csv").write_text(rows)
    table, warnings = read_subject_table(tmp_path / "a.csv")
    own = table.of(["a", "007", "b", "nobody"])
    assert [[column.cell(value) for value in column.values] for column in own.columns] == [
        [0.03, 0.025, None, None],
        ["female", "male", None, None],
        ["b6", "b6", "pwd", None],
    ]
    assert warnings == ["The Weight of b, 27, is not plausible and was left out."]
