"""Procrustes ANOVA: against R, under nulls, and with planted effects."""

import numpy as np
import pytest
from cohorts import BASE, assert_level, rows_of, study_of

from FaceReconstructionLib import InputError, build, read_study, study_chart
from FaceReconstructionLib.cli.main import main
from FaceReconstructionLib.io.tables.spreadsheets import write_table
from FaceReconstructionLib.models.subject_table import Column, SubjectTable
from FaceReconstructionLib.morphometrics.statistics.anova import LinearModel, procrustes_anova
from FaceReconstructionLib.morphometrics.statistics.formula import parse_formula, term_name

# vegan 2.6-4, on this test's procrustes.csv and the sizes in its subjects.csv:
# adonis2(dist(y) ~ size * diet + factor(cage), by = "terms")
ADONIS2 = {
    "size": (1, 4.97443, 1.69210),
    "diet": (2, 7.13360, 1.21328),
    "factor(cage)": (1, 3.39353, 1.15434),
    "size:diet": (2, 7.69223, 1.30829),
}


def test_the_mice_agree_with_adonis2(data, tmp_path):
    """The diets and cages are made up."""
    mice = data / "surfaces" / "mouse-skulls"
    names = sorted(path.name.removesuffix(".mrk.json") for path in mice.glob("*.mrk.json"))
    rows = [[name, ("fat", "lean", "mixed")[i % 3], i % 2 + 1] for i, name in enumerate(names)]
    write_table(tmp_path / "t.csv", [["id", "diet", "cage"], *rows])
    options = [
        "--attributes",
        tmp_path / "t.csv",
        "--formula",
        "size * diet + factor(cage)",
        "--groups",
        "diet",
    ]
    command = ["build", mice, "--out", tmp_path / "out", "--landmarks-only", "--remove-size", *options]
    assert main(list(map(str, command))) == 0
    *terms, residual = rows_of(tmp_path / "out" / "anova.csv")
    assert list(residual) == ["term", "df", "ss", "r2", "f", "z", "p"]
    assert [row["term"] for row in terms] == list(ADONIS2)
    for row in terms:
        assert [float(row[key]) for key in ("df", "ss", "f")] == pytest.approx(ADONIS2[row["term"]], rel=5e-5)
    assert (residual["term"], residual["df"], residual["p"]) == ("residual", "13", "")
    assert float(residual["ss"]) == pytest.approx(38.2173, rel=5e-5)


def table_of(**columns):
    return SubjectTable(
        (), tuple(Column(name, np.asarray(values, float)) for name, values in columns.items())
    )


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("a*b*c", "a b c a:b a:c b:c a:b:c"),
        ("shape ~ a:b + (a + b) * c + b:a", "a b c a:b a:c b:c"),
        ("log(a) + `b`:factor(c)", "log(a) b:factor(c)"),
    ],
)
def test_terms_come_in_the_order_that_r_gives_them(formula, terms):
    assert " ".join(map(term_name, parse_formula(formula, table_of(a=[1], b=[1], c=[1])))) == terms


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("a +", "needs an attribute at its end"),
        ("(a + b", r"needs '\)' at its end"),
        ("a * weight", "no attribute weight"),
        ("log(a)", "logarithm of a"),
        ("a + b", "b does not vary beyond the terms before it"),
        ("factor(a)", "leaves nothing to test against"),
        ("(" * 500, "limit"),
    ],
)
def test_a_formula_that_cannot_be_met_is_refused(formula, cause):
    with pytest.raises(InputError, match=cause):
        LinearModel.of(parse_formula(formula, table_of(a=range(6), b=range(1, 13, 2))), None)


def drawn(random, design, planted=0.0):
    """Age changes shape and goes with the group, which itself does nothing unless that is planted."""
    persons = np.arange(12).repeat(1 if design in ("confounded", "skewed") else 3)
    count = len(persons)
    group = np.arange(count) % 3 if design == "within people" else persons % 3
    age = group + random.standard_normal(12)[persons] + 0.2 * random.standard_normal(count)
    noise = random.exponential if design == "skewed" else random.standard_normal
    shapes = noise(size=(12, 60))[persons] + 0.5 * noise(size=(count, 60))
    shapes[:, 0] += 8 * age
    shapes[:, 1:9] += planted * (group == 1)[:, None]
    model = LinearModel.of(parse_formula("age * factor(group)", table_of(age=age, group=group)), None)
    return procrustes_anova(shapes, model, persons)


@pytest.mark.parametrize("design", ["confounded", "skewed", "repeated", "within people"])
def test_each_term_holds_its_level_and_a_planted_one_is_found(design):
    random = np.random.default_rng(0)
    age, group, interaction, _ = zip(*(drawn(random, design) for _ in range(150)), strict=True)
    assert_level([row.p for row in group])
    assert_level([row.p for row in interaction])
    assert np.median([row.p for row in age]) < 0.01
    found = drawn(random, design, planted=5)[1]
    assert found.p < 0.02 and found.z > 2


def test_naming_the_person_does_not_make_their_scans_independent():
    random, persons, p_values = np.random.default_rng(1), np.arange(10).repeat(3), []
    table = table_of(group=persons % 2, person=persons)
    model = LinearModel.of(parse_formula("group + factor(person)", table), table["person"])
    for _ in range(200):
        shapes = 3 * random.standard_normal((10, 20))[persons] + random.standard_normal((30, 20))
        group, person, _ = procrustes_anova(shapes, model, persons)
        p_values.append(group.p)
        assert person.p == 0.001
    assert_level(p_values)


def test_allometry_is_plotted_and_nothing_is_left_out_in_silence(tmp_path):
    random, growth = np.random.default_rng(2), np.linspace(-0.2, 0.2, 18)
    offsets = growth[:, None, None] * BASE * [1, 1, 1.5] + random.normal(0, 0.2, (18, 12, 3))
    columns = {"litter": [None, *"abcdef" * 3][:18], "lab": ["x"] * 18, "note": list("abcdefghijklmnopqr")}
    study = study_of(tmp_path, offsets, columns, formula="size + litter", remove_size=True)
    assert study.anova[0].p == 0.001 and study.anova[1].p > 0.05 and study.anova[2].df == 10
    (series,) = study_chart(study, "allometry").series
    assert np.corrcoef(series.x, series.y)[0, 1] > 0.98
    assert [factor.name for factor in study.factors] == ["litter"]
    said = " ".join(study.verdict.warnings)
    assert (
        "lab, which is the same" in said and "note, which has another word" in said and "table: s0." in said
    )
    assert read_study(tmp_path / "out").anova == study.anova
    assert "Allometry" in (tmp_path / "out" / "report.html").read_text()
    assert "includes plain growth" in " ".join(build(study, formula="size").verdict.warnings)
