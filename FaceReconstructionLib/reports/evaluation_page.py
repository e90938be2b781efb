"""The report of `evaluate`: a table and a plot for each experiment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..evaluation.scores import FACE_FROM_CT, MM, Experiment, Score
from ..evaluation.trials import Trial
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot
from ..models.head.anatomy import Anatomy
from ..reconstruction.methods import DEFAULT_METHOD
from ..rendering.shaded import FRONT, SKIN, Colour, shaded_view
from ..rendering.shape_views import heat_colours
from ..verdict import Verdict
from .page import Page
from .pictures.charts import Chart, Series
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
    return list(_figures(trials).values())


def _figures(trials: Sequence[Trial]) -> dict[Score, Figure]:
    values: dict[Score, list[float]] = {}
    for trial in trials:
        for score, value in trial.values.items():
            values.setdefault(score, []).append(value)
    return {
        score: Figure(str(score), len(own), float(np.mean(own)), float(np.std(own)), min(own), max(own))
        for score, own in values.items()
    }


def evaluation_page(anatomy: Anatomy, trials: Sequence[Trial], how: str) -> Page:
    page, figures = Page("Evaluation of a head model", Verdict()), _figures(trials)
    page.section("Who was tested", f"{how} This page shows real people.")
    experiments: dict[Experiment, list[Score]] = {}
    for score in figures:
        experiments.setdefault(score.experiment, []).append(score)
    for experiment, scores in experiments.items():
        page.section(str(experiment))
        rows = ((score.predictor, *figures[score].row()[1:]) for score in scores)
        page.table([("", "Cases", "Mean", "SD", "Least", "Greatest"), *rows])
        if experiment.unit == MM and figures[scores[0]].cases > 1:
            rivals = [score for score in scores if not score.is_aside]
            series = tuple(_ranked(trials, score) for score in dict.fromkeys([*rivals[:2], rivals[-1]]))
            page.drawing(chart_svg(Chart("Every case", "Cases, best first", MM, series)))
    _add_attributes(page, trials)
    _add_best_and_worst(page, anatomy, [trial for trial in trials if trial.faces])
    return page


def _ranked(trials: Sequence[Trial], score: Score) -> Series:
    values, names = zip(
        *sorted((one.values[score], one.name) for one in trials if score in one.values), strict=True
    )
    return Series(score.predictor, np.arange(len(values)) + 1.0, np.array(values), names)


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
    measure, limit = FACE_FROM_CT.of(DEFAULT_METHOD), FACE_MAP_LIMITS["error"]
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
