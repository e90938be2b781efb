"""The report of `build`."""

import numpy as np

from ..morphometrics.study import Study
from ..rendering.shape_views import heat_limit, shape_views
from .page import Page
from .pictures.charts import group_chart, model_charts, score_chart
from .pictures.svg import chart_svg

_MODES_SHOWN, _SUBJECTS_SHOWN = 3, 20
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
        page.section(f"Two groups by {model.contrast.name}", model.contrast.summary)
        if not model.contrast.needs_rebuilding:
            page.drawing(chart_svg(group_chart(study)))
        where = f"{second} lies outside {first}" if len(model.triangles) else "the groups differ"
        caption = f"Red where {where}, up to {heat_limit(difference):g} mm"
        page.pictures(shape_views({caption: model.surface(place=0)}, difference))
        page.section("Along the line", "The groups' means, and the same three times as far apart.")
        places = {f"{first}, exaggerated": -3, first: -1, second: 1, f"{second}, exaggerated": 3}
        page.pictures(shape_views({caption: model.surface(place=place) for caption, place in places.items()}))
    return page
