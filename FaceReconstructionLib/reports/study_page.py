"""The report of `build`."""

import numpy as np

from ..models.groups import NEEDS_REBUILDING, Contrast
from ..morphometrics.study import Study
from .page import Page
from .pictures.charts import group_chart, model_charts, score_chart
from .pictures.shape_views import heat_limit, shape_views
from .pictures.svg import chart_svg

_MODES_SHOWN, _SUBJECTS_SHOWN = 3, 20
REVIEW_HEADINGS = ("Subject", "Residual (mm)", "Coverage", "Outlier (SD)")


def review_rows(study: Study) -> list[tuple[str, ...]]:
    """The worst first."""
    return [
        (one.name, f"{one.residual:.3f}", f"{one.coverage:.0%}", f"{one.outlier:.1f}")
        if np.isfinite(one.size)
        else (one.name, "left out", "", "")
        for one in study.worst_first()
    ]


def contrast_summary(contrast: Contrast) -> str:
    groups = " and ".join(
        f"{count} {label}" for count, label in zip(contrast.counts, contrast.labels, strict=True)
    )
    covariates = ", ".join(one.name for one in contrast.covariates)
    adjusted = f", adjusted for {covariates}" if covariates else ""
    text = f"{groups}{adjusted}; permutation p = {contrast.p_value:.3f}."
    if contrast.errors is None:
        return f"{text} {NEEDS_REBUILDING}"
    text += (
        f" Cross-validated, the classifier is wrong for {contrast.errors.classifier:.1%} "
        f"and the line between the means for {contrast.errors.line:.1%}."
    )
    if contrast.landmark_errors is not None:
        text += (
            " With the landmarks alone: "
            f"{contrast.landmark_errors.classifier:.1%} and {contrast.landmark_errors.line:.1%}."
        )
    if contrast.covariate_error is not None:
        text += f" From {covariates} alone, with no shape: {contrast.covariate_error:.1%}."
    return f"{text} Naming the larger group is wrong for {contrast.chance_error:.1%}."


def study_page(study: Study) -> Page:
    model, page = study.model, Page("A shape model", study.verdict)
    size = "kept" if model.keeps_size else "removed"
    page.section(
        "The mean", f"{model.subject_count} subjects and {len(model.explained)} modes, with size {size}."
    )
    page.pictures(shape_views({"Mean": model.surface()}, size=420))
    page.section("Subjects", "The worst first. subjects.csv has them all.")
    page.table([REVIEW_HEADINGS, *review_rows(study)[:_SUBJECTS_SHOWN]])
    page.section("Scores and quality", "Rest the mouse on a point to see whose it is.")
    for chart in (score_chart(study), *model_charts(study).values()):
        page.drawing(chart_svg(chart))
    for mode, share in enumerate(model.explained[:_MODES_SHOWN]):
        page.section(f"Mode {mode + 1}", f"{share:.0%} of the variance.")
        page.pictures(shape_views({f"{sd:+} SD": model.surface([0] * mode + [sd]) for sd in (-3, 3)}))
    page.section(
        "Attributes",
        "Shape regressed on each, beyond any covariates. The p-values are not corrected for their number.",
    )
    page.table(
        [
            ("Attribute", "Variance explained", "p"),
            *((t.name, f"{t.explained:.1%}", f"{t.p_value:.3f}") for t in model.trends),
        ]
    )
    if model.contrast is not None:
        (first, second), difference = model.contrast.labels, model.group_difference()
        page.section(f"Two groups by {model.contrast.name}", contrast_summary(model.contrast))
        if not model.contrast.needs_rebuilding:
            page.drawing(chart_svg(group_chart(study)))
        where = f"{second} lies outside {first}" if len(model.triangles) else "the groups differ"
        caption = f"Red where {where}, up to {heat_limit(difference):g} mm"
        page.pictures(shape_views({caption: model.surface(place=0)}, difference))
        page.section("Along the line", "The groups' means, and the same three times as far apart.")
        places = {f"{first}, exaggerated": -3, first: -1, second: 1, f"{second}, exaggerated": 3}
        page.pictures(shape_views({caption: model.surface(place=place) for caption, place in places.items()}))
    return page
