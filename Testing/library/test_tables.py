"""Tables and landmark files as people save them: the right value, or a message that names the cause."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapes import ball

from FaceReconstructionLib import Attributes, InputError, Landmarks, Specimen, apply, build
from FaceReconstructionLib.io.landmarks.files import read_image_points, read_landmarks, write_landmarks
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.subject_folder import SubjectFolder
from FaceReconstructionLib.io.tables.attributes import (
    attributes_by_subject,
    read_attribute_table,
    read_subject_table,
)
from FaceReconstructionLib.io.tables.depths import read_depths

FCSV = "# Markups fiducial file version = 5.0\n# CoordinateSystem = RAS\n1,-10,-20,30.5,0,0,0,1,1,1,0,n,,\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('id,v\na,"1,450"\nb,980.5', [1450, 980.5]),
        ('id,v,w\na,"1,450",70.5\nb,980,60', [1450, 980]),
        ('id,v\na,"1,450"\nb,"0,98"', [1.45, 0.98]),
        ("id;v\na;1.450\nb;980,5", [1450, 980.5]),
        ("id;v\na;1,450\nb;2,125", [1.45, 2.125]),
        ("id,v\na,1.450\nb,980", [1.45, 980]),
        ("id;v\na;1\N{NO-BREAK SPACE}450,5\nb;\N{MINUS SIGN}1'200", [1450.5, -1200]),
        ("id,v\na,1.450E+03\nb,9.8e2", [1450, 980]),
        ("id,v (ml)\na,1.45 litres\nb,980", [1450, 980]),
        ("id,v\na,12 mm\nb,3cm", [12, 30]),
        ("id,v [HU]\na,12 HU\nb,3", [12, 3]),
        ("id,v\n,(mm)\na,1 cm\nb,3", [10, 3]),
        ("id,v\na,3T\nb,1.5T", ["3T", "1.5T"]),
        ("Name,Ann\nFile,export.csv\n\nv,id,group\n1,a,case\n2,b,control", [1, 2]),
        ('id,v,note\ra,1,"two\rlines"\rb,2,', [1, 2]),
    ],
)
def test_a_column_has_the_values_that_were_meant(saved, text, values):
    table, warnings = read_subject_table(saved(text))
    assert (table.ids, [table["V"].cell(value) for value in table["V"].values], warnings) == (
        ("a", "b"),
        values,
        [],
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('id,v\na,"1,450"\nb,980', "line 2: the v of a is '1,450', which may be 1.45 or 1450"),
        ("id;v\na;980\nb;1.450", "line 3: .* may be 1.45 or 1450"),
        ("id\tv\na\t1,450\nb\t1,200", "may be 1.45 or 1450"),
        ("id,weight\na,70\nb,154 lb", "line 3: .* put it in the heading"),
        ("id,v (mm)\na,70\nb,154 kg", "line 3: .* mm is needed"),
        ('id,v\na,"one\nb,two', "line 2: a quotation mark"),
        ("id,v\na,1\n\n,2", "line 4: this row has no id"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_line(saved, text, cause):
    with pytest.raises(InputError, match=rf"a\.csv.*{cause}"):
        read_subject_table(saved(text))


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_numbers_read_back_in_any_locale(tmp_path_factory, hundredths, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in hundredths]
    path = tmp_path_factory.mktemp("table") / "a.csv"
    path.write_text("id,v\n" + "".join(f's{row},"{cell}"\n' for row, cell in enumerate(cells)))
    assert read_subject_table(path)[0]["v"].values.tolist() == [n / 100 for n in hundredths]


@pytest.mark.parametrize(
    "text",
    [
        "ID,Sex (M/F),Age (y),Weight [kg],Height in cm\na,F.,40,70,175",
        "id,gender,age_months,weight_g,Height (m)\na,f,480,70000,1.75",
        "id,sex,age,weight,height\na,Female,040Y,70 kg,1.75 m",
        "id,sex,age,weight,height\n-,-,years,kg,mm\na,f,40,70,1750",
    ],
)
def test_a_persons_attributes_are_brought_to_years_kg_and_cm(saved, text):
    assert read_attribute_table(saved(text)) == ({"a": Attributes("female", 40, 70, 175)}, [])


def test_a_covariate_is_named_without_the_unit_in_its_heading(saved):
    random, names = np.random.default_rng(0), tuple("abcde")
    base = random.normal(0, 30, (5, 3))
    subjects = [
        Specimen(f"s{n}", None, Landmarks(names, base + random.normal(0, 1, (5, 3)))) for n in range(12)
    ]
    table = saved("id,kind,Age (y)\n" + "".join(f"s{n},{'ab'[n % 2]},{20 + n}\n" for n in range(12)))
    model = build(subjects, attributes=table, groups="kind", covariates=["age"], workers=1).model
    short, whole = (
        apply(Landmarks(names, base), model=model, covariates={key: 60}) for key in ("age", "Age (y)")
    )
    assert short.group is not None and short.group == whole.group


def test_pounds_are_converted_and_an_unknown_unit_is_refused(saved):
    assert read_attribute_table(saved("id,Weight (lbs)\na,154"))[0]["a"].weight == pytest.approx(
        69.853, abs=1e-3
    )
    with pytest.raises(InputError, match="unit stone, but kg is needed"):
        read_attribute_table(saved("id,Weight (stone)\na,11"))
    with pytest.raises(InputError, match="two columns for the age"):
        read_attribute_table(saved("id,age,Age (months)\na,3,36"))


def test_no_row_or_column_is_passed_over_in_silence(saved):
    path = saved("id,sex,,stage\n1.0,other,x,1\nsub-2,m,y,2\nTotal,,,3a")
    people, warnings = attributes_by_subject(path, ["01", "2", "3"])
    assert {name: one.sex for name, one in people.items()} == {"01": None, "2": "male"}
    causes = (
        "number 3, which has no heading",
        "stage was read as words",
        "sex of 1.0",
        "Total has no scan",
        "row for: 3",
    )
    assert [cause in warning for cause, warning in zip(causes, warnings, strict=True)] == [True] * 5


@pytest.mark.parametrize(
    "text",
    [
        "landmark,n,mean_mm,sd_mm\nglabella,40,7.5,1\nnasion,40,8,2",
        "SD;Depth (cm);Marker\n0,1;0,75;g\n0,2;0,8;n",
        "no,site,mm\n1,glabella,7.5\n2,nasion,8",
        "landmark,mean\n,cm\nglabella,7.5 mm\nnasion,0.8",
        "Our depths\nglabella,7.5 mm\nnasion,8",
    ],
)
def test_depths_are_read_by_their_heading(saved, text):
    assert read_depths(saved(text)) == {"glabella": 7.5, "nasion": 8}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("glabella,40,7.5", "Columns 2 and 3 could each be"),
        ("landmark,mean male,mean female\nglabella,6,5", "Columns 2 and 3 could each be"),
        ("landmark,n\nglabella,40", "No column is"),
        ("glabella,about 5\nnasion,8", "line 1: .* not a number"),
        ("glabela,5\nnasion,8", "line 1: 'glabela' is not a marker"),
    ],
)
def test_doubtful_depths_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_depths(saved(text))


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("a.csv", "X (mm),Y (mm),Z (mm),index\n10,20,30.5,7", "1"),
        ("a.csv", "label,R (mm),A (mm),S (mm)\nn,-10,-20,30.5", "n"),
        ("a.csv", "Site,Left,Anterior,Inferior\nn,10,-20,-30.5", "n"),
        ("a.csv", "name,x (RAS),y (RAS),z (RAS)\nn,-10,-20,30.5", "n"),
        ("a.csv", "z_cm;y_cm;x_cm;Name;\n3,05;2;1;n;", "n"),
        ("a.csv", "label,x,y,z\nunit,m,cm,mm\nn,0.01,2,30.5", "n"),
        ("a.csv", "label,x,y,z\n,-,-,-\nn,10,20,30.5", "n"),
        ("a.csv", "# x,y,z\n10,20,30.5", "1"),
        ("a.csv", "label,x,y,z\n# a comment\n#1,1 cm,20 mm,30.500", "#1"),
        ("a.csv", "Our points,,,\n,,,\nn,10,20,30.5,", "n"),
        ("a.csv", "point,first (cm),second (cm),third (cm)\nn,1,2,3.05", "n"),
        ("a.fcsv", FCSV.replace("\n", "\r"), "n"),
        ("a.fcsv", FCSV.replace(",,\n", ",,\r,2,0\r\n"), "n"),
        ("a.fcsv", FCSV.replace(",", ";").replace("30.5", "30,5"), "n"),
        ("a.pts", "Version 1.0\r1\rleft ear 10 20 30,5\r", "left ear"),
        ("a.json", json.dumps([{"id": "e\N{COMBINING ACUTE ACCENT}", "coordinates": ["10", 20, 30.5]}]), "é"),
    ],
)
def test_one_point_however_it_is_written(saved, name, text, label):
    marks = read_landmarks(saved(text, name))
    assert (marks.names, marks.points.tolist()) == ((label,), [[-10, -20, 30.5]])


def test_a_point_that_is_not_defined_is_missing_and_pixels_are_not_millimetres(saved):
    marks = read_landmarks(saved("label,l,p,s,defined\na,0,0,0,FALSE\nb,1,2,3,TRUE"))
    assert marks.placed.tolist() == [False, True]
    assert read_image_points(saved("y (px),x (px),name\n2,1,a"))["a"].tolist() == [1, 2]
    with pytest.raises(InputError, match="px is needed"):
        read_image_points(saved("name,x (mm),y (mm)\na,1,2"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "label,x,y,z\na,1,2,3\nTotal,1,2,3", "line 3: this total"),
        ("a.csv", "1.5,2,3\n1,2,3\n1,2,3\n3.5,6,9", "line 4: this is the total"),
        ("a.csv", "label,x,y,z\na,1,,3", "line 2: point a has only some"),
        ("a.csv", "label,x,y,z\na,1,2,3\nMeasured by Ann", "line 3: .* no cells"),
        ("a.csv", "label,x (voxel),y (voxel),z (voxel)\na,1,2,3", "unit voxel, but mm"),
        ("a.csv", "a,1.5x,2,3\nb,1,2,3", "line 1: the x of a"),
        ("a.csv", "10,20,30,1\n11,21,31,2", "4 columns of numbers"),
        ("a.csv", "Our points,,,\na,1,2,3", "a title or a missing point"),
        ("a.csv", "x,y,z,x,y,z\n1,2,3,4,5,6", "two columns for one axis"),
        ("a.fcsv", "", "is empty"),
        ("a.fcsv", FCSV.replace("RAS", "IJK"), "coordinate system IJK"),
        ("a.fcsv", "Our points" + "," * 13 + "\n" + FCSV, "line 1: this is not a point"),
        ("a.tps", "LM3=1\n1 2 3\n4 5 6\nID=a", "promises 1 points, but has 2"),
        ("a.json", '{"markups": [{}, {}]}', "holds 2 markups"),
        ("a.json", '{"markups": [\n{},]}', "line 2: this is not valid JSON"),
    ],
)
def test_what_is_no_point_does_not_become_one(saved, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_landmarks(saved(text, name))


def test_subjects_may_be_in_mixed_formats_and_other_files_are_named(saved, tmp_path):
    for name in ("a.mrk.json", "b.csv", "c.tps", "d.fcsv"):
        write_landmarks(tmp_path / name, Landmarks(("1", "2", "3"), np.eye(3)))
    saved("id,age\na,3", "people.csv")
    saved("", "e.landmarkAscii")
    saved("", "notes.txt")
    folder = SubjectFolder(tmp_path)
    assert folder.names == list("abcd") and all(
        np.array_equal(one.landmarks.points, np.eye(3)) for one in folder
    )
    assert ["people.csv" in folder.warnings[0], folder.warnings[1].endswith(": e.landmarkAscii.")] == [
        True,
        True,
    ]
    write_ply(tmp_path / "a.ply", ball())
    assert SubjectFolder(tmp_path, landmarks_only=True).names == list("abcd")
    assert "no mesh, and were not used: c.tps, d.fcsv, b.csv." in SubjectFolder(tmp_path).warnings[1]
