"""The report of `build`."""

from collections.abc import Sequence

import numpy as np

from ..models.comparison import SIGNIFICANT, Comparison
from ..models.surface_model import SurfaceModel
from ..morphometrics.statistics.anova import Effect
from ..morphometrics.statistics.asymmetry import Asymmetry
from ..morphometrics.study import Study
from ..rendering.shape_views import heat_limit, shape_views
from .page import Page
from .pictures.charts import allometry_chart, group_chart, model_charts, score_chart
from .pictures.svg import chart_svg

_MODES_SHOWN, _SUBJECTS_SHOWN, _PAIRS_SHOWN = 3, 20, 6
REVIEW_HEADINGS = ("Subject", "Residual (mm)", "Coverage", "Outlier (SD)")


def _review_rows(study: Study) -> list[tuple[str, ...]]:
    """The worst first."""
    return [
        (one.name, f"{one.residual:.3f}", f"{one.coverage:.0%}", f"{one.outlier:.1f}")
        if np.isfinite(one.size)
        else (one.name, "left out", "", "")
        for one in study.worst_first()
    ]


def study_page(study: Study) -> Page:
    model, page = study.model, Page("A shape model", study.verdict)
    size = "kept" if model.keeps_size else "removed"
    page.section(
        "The mean", f"{model.subject_count} subjects and {len(model.explained)} modes, with size {size}."
    )
    page.pictures(shape_views({"Mean": model.surface()}, size=420))
    page.section("Subjects", "The worst first. subjects.csv has them all.")
    page.table([REVIEW_HEADINGS, *_review_rows(study)[:_SUBJECTS_SHOWN]])
    page.section("Scores and quality", "Rest the mouse on a point to see whose it is.")
    for chart in (score_chart(study), *model_charts(study).values()):
        page.drawing(chart_svg(chart))
    for mode, share in enumerate(model.explained[:_MODES_SHOWN]):
        page.section(f"Mode {mode + 1}", f"{share:.0%} of the variance.")
        ends = {f"{sd:+} SD": model.surface([0] * mode + [sd]) for sd in (-3, 3)}
        page.pictures(shape_views(ends, origins=model.shape.mean))
    _add_attributes(page, study)
    if model.contrast is not None or model.comparison is not None:
        _add_groups(page, study)
    if study.asymmetry is not None:
        _add_asymmetry(page, model, study.asymmetry)
    if model.normal_range is not None:
        page.section("The normal range", f"apply sets a new subject against {model.normal_range.summary}.")
    return page


def _add_attributes(page: Page, study: Study) -> None:
    page.section(
        "Attributes",
        "Shape regressed on each, beyond any covariates. The p-values are not corrected for their number.",
    )
    tested = [(one.name, one.explained, one.p_value) for one in study.model.trends]
    tested += [(one.name, one.explained, one.p_value) for one in study.factors]
    page.table(
        [
            ("Attribute", "Variance explained", "p"),
            *((n, f"{share:.1%}", f"{p:.3f}") for n, share, p in tested),
        ]
    )
    if study.anova:
        page.section(
            "Procrustes ANOVA",
            f"{study.settings['formula']}. Each term is tested beyond those before it, by 999 permutations.",
        )
        page.table(_effect_rows(study.anova))
        page.drawing(chart_svg(allometry_chart(study)))


def _effect_rows(effects: Sequence[Effect]) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = [("Term", "df", "SS (mm²)", "R²", "F", "Z", "p")]
    for one in effects:
        figures = zip((one.ss, one.r2, one.f, one.z, one.p), (".5g", ".3f", ".4g", ".2f", ".3f"), strict=True)
        rows.append((one.term, str(one.df), *("" if x is None else format(x, style) for x, style in figures)))
    return rows


def _add_groups(page: Page, study: Study) -> None:
    model, groups, comparison = study.model, study.model.groups(), study.model.comparison
    page.section(f"Groups by {groups.name}", groups.summary)
    if groups.errors is not None:
        page.drawing(chart_svg(group_chart(study)))
    if comparison is None:
        _add_pair(page, model, *groups.labels)
        return
    _add_comparison(page, comparison)
    for pair in sorted(comparison.pairs, key=lambda pair: (pair.p_value, -pair.distance))[:_PAIRS_SHOWN]:
        _add_pair(page, model, pair.first, pair.second)


def _add_comparison(page: Page, comparison: Comparison) -> None:
    if comparison.confusion is not None:
        page.section(
            "Confusion", "Each row is a group, and the columns are its subjects' classes when held out."
        )
        rows = zip(comparison.labels, comparison.confusion, strict=True)
        page.table([("", *comparison.labels), *((label, *map(str, counts)) for label, counts in rows)])
    page.section(
        "Pairs", f"Corrected by Holm's method. Up to {_PAIRS_SHOWN} of the clearest are drawn below."
    )
    pairs = [
        (one.first, one.second, f"{one.distance:.3g}", f"{one.p_value:.3g}", f"{one.corrected_p:.3g}")
        for one in comparison.pairs
    ]
    page.table([("First", "Second", "Distance (mm)", "p", "Corrected p"), *pairs])


def _add_pair(page: Page, model: SurfaceModel, first: str, second: str) -> None:
    between = (first, second)
    difference, middle = model.group_difference(between), model.surface(place=0, between=between)
    page.section(
        f"From {first} to {second}", "Where they differ, their means, and those three times as far apart."
    )
    where = f"{second} lies outside {first}" if len(model.triangles) else "the groups differ"
    limit = heat_limit(difference)
    page.pictures(shape_views({f"Red where {where}, up to {limit:g} mm": middle}, difference))
    if model.comparison is not None:
        sure = model.group_significance(between) <= SIGNIFICANT
        caption = f"The {sure.mean():.0%} with corrected p ≤ {SIGNIFICANT}"
        page.pictures(shape_views({caption: middle}, difference * sure, limit=limit))
    places = {f"{first}, exaggerated": -3, first: -1, second: 1, f"{second}, exaggerated": 3}
    shapes = {caption: model.surface(place=place, between=between) for caption, place in places.items()}
    page.row(shape_views(shapes, origins=middle.vertices))


def _add_asymmetry(page: Page, model: SurfaceModel, asymmetry: Asymmetry) -> None:
    page.section(
        "Asymmetry",
        "Directional asymmetry is what all share. Fluctuating asymmetry is the rest, and includes the error "
        "of measurement unless people were scanned twice. asymmetry_scores.csv has each subject's.",
    )
    page.table(_effect_rows(asymmetry.table))
    for name, values in (("Directional", asymmetry.directional), ("Fluctuating", asymmetry.fluctuating)):
        page.pictures(shape_views({f"{name}, up to {heat_limit(values):g} mm": model.surface()}, values))
