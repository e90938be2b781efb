"""The report of `evaluate`: a table and a plot for each experiment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..evaluation.trials import FACE_FROM_CT, Trial
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot
from ..models.head.anatomy import Anatomy
from ..reconstruction.methods import DEFAULT_METHOD
from ..verdict import Verdict
from .page import Page
from .pictures.charts import Chart, Series
from .pictures.shaded import FRONT, SKIN, Colour, shaded_view
from .pictures.shape_views import heat_colours
from .pictures.svg import chart_svg
from .reconstruction_page import FACE_MAP_LIMITS


@dataclass(frozen=True)
class Figure:
    measure: str
    cases: int
    mean: float
    sd: float
    least: float
    greatest: float

    def row(self) -> tuple[str, ...]:
        return (
            self.measure,
            str(self.cases),
            *(f"{value:.2f}" for value in (self.mean, self.sd, self.least, self.greatest)),
        )


def summarise(trials: Sequence[Trial]) -> list[Figure]:
    measures = dict.fromkeys(measure for trial in trials for measure in trial.values)
    values = {
        measure: [trial.values[measure] for trial in trials if measure in trial.values]
        for measure in measures
    }
    return [
        Figure(name, len(own), float(np.mean(own)), float(np.std(own)), min(own), max(own))
        for name, own in values.items()
    ]


def evaluation_page(anatomy: Anatomy, trials: Sequence[Trial], how: str) -> Page:
    page = Page("Evaluation of a head model", Verdict())
    experiments: dict[str, list[Figure]] = {}
    page.section("Who was tested", f"{how} This page shows real people.")
    for figure in summarise(trials):
        experiments.setdefault(figure.measure.partition(": ")[0], []).append(figure)
    for title, figures in experiments.items():
        page.section(title)
        rows = ((one.measure.partition(": ")[2], *one.row()[1:]) for one in figures)
        page.table([("", "Cases", "Mean", "SD", "Least", "Greatest"), *rows])
        if title.endswith("(mm)") and figures[0].cases > 1:
            plotted = [one for one in figures if "," not in one.measure.partition(": ")[2]]
            series = tuple(_ranked(trials, one.measure) for one in dict.fromkeys([*plotted[:2], plotted[-1]]))
            page.drawing(chart_svg(Chart("Every case", "Cases, best first", "mm", series)))
    _add_attributes(page, trials)
    _add_best_and_worst(page, anatomy, [trial for trial in trials if trial.faces])
    return page


def _ranked(trials: Sequence[Trial], measure: str) -> Series:
    values, names = zip(
        *sorted((one.values[measure], one.name) for one in trials if measure in one.values), strict=True
    )
    return Series(measure.partition(": ")[2], np.arange(len(values)) + 1.0, np.array(values), names)


def _add_attributes(page: Page, trials: Sequence[Trial]) -> None:
    for index, name in enumerate(dict.fromkeys(name for trial in trials for name in trial.attributes)):
        if not index:
            page.section("Attributes, predicted against true", "One with two values has them at -1 and +1.")
        known = [trial for trial in trials if name in trial.attributes]
        true, estimated = np.array([trial.attributes[name] for trial in known]).T
        ends = np.array([true.min(), true.max()])
        series = (
            Series("People", true, estimated, tuple(one.name for one in known)),
            Series("Exact", ends, ends),
        )
        page.drawing(chart_svg(Chart(name.capitalize(), "True", "Predicted", series)))


def _add_best_and_worst(page: Page, anatomy: Anatomy, trials: list[Trial]) -> None:
    measure, limit = f"{FACE_FROM_CT}: {DEFAULT_METHOD}", FACE_MAP_LIMITS["error"]
    for title, choose in (("best", min), ("worst", max)) if trials else ():
        trial = choose(trials, key=lambda one: one.values[measure])
        true, predicted = map(anatomy.skin_surface, trial.faces or ())
        colours = heat_colours(dot(predicted.vertices - true.vertices, predicted.normals), limit)
        page.section(f"The {title} case", f"{trial.name}, at {trial.values[measure]:.2f} mm.")
        shown: dict[str, tuple[Surface, Colour | Array]] = {
            "True": (true, SKIN),
            "Predicted": (predicted, SKIN),
            f"Red {limit:g} mm outside, blue inside": (predicted, colours),
        }
        page.pictures(
            {
                caption: shaded_view(face, FRONT, colour, 320, true.vertices)
                for caption, (face, colour) in shown.items()
            }
        )
