"""A study's plots as plain data, which the report draws as SVG and Slicer as its own charts."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.vectors import Array
from ...models.groups import NEEDS_REBUILDING, NEEDS_SCIKIT_LEARN
from ...morphometrics.study import Study
from ...parameters import public

CHARTS = ("scores", "groups", "variance", "compactness", "generalisation", "specificity", "allometry")
_COLOURS = ((31, 110, 180), (215, 95, 20), (40, 140, 80), (150, 70, 170), (120, 120, 120))
_GOLDEN_TURN = 0.382  # of the circle of hues, which keeps any number of colours apart


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    x: Array
    y: Array
    subjects: tuple[str, ...] = ()  # one for each point; without them the points are joined by a line


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]

    def coloured(self) -> list[tuple[Series, tuple[int, int, int]]]:
        """Each series with its red, green and blue, from 0 to 255."""
        return [(series, _colour(index)) for index, series in enumerate(self.series)]


def _colour(index: int) -> tuple[int, int, int]:
    if index < len(_COLOURS):
        return _COLOURS[index]
    red, green, blue = (
        round(band) for band in hsv_to_rgb(index * _GOLDEN_TURN % 1, 0.8, 150 + 50 * (index % 2))
    )
    return red, green, blue


@public
def study_chart(study: Study, kind: str = "scores", modes: tuple[int, int] = (1, 2)) -> Chart:
    """One of a study's plots as plain data, for any plotting library.

    Args:
        study: As `build` or `read_study` gives it.
        kind: "scores", "groups", "variance", "compactness", "generalisation", "specificity" or "allometry".
            Three or more groups are plotted on their first two canonical variates.
        modes: For the scores, the modes across and up, counted from one.

    Returns:
        A `title`, an `x_label`, a `y_label` and `series`. Each series has a `name`, `x` and `y` of shape
        (n,), and if its points are subjects, their names in `subjects`.

    Raises:
        InputError: The kind is unknown, or it is "groups" and the study has none.

    Example:
        ```python
        for series in fr.study_chart(study).series:
            plt.scatter(series.x, series.y, label=series.name)
        ```
    """
    if kind not in CHARTS:
        raise InputError(f"The plot must be one of {', '.join(CHARTS)}.")
    if kind == "scores":
        return score_chart(study, modes[0] - 1, modes[1] - 1)
    if kind == "allometry":
        return allometry_chart(study)
    return group_chart(study) if kind == "groups" else model_charts(study)[kind]


def model_charts(study: Study) -> dict[str, Chart]:
    def curve(title: str, label: str, values: Array) -> Chart:
        return Chart(title, "Modes", label, (Series(title, np.arange(len(values)) + 1.0, values),))

    curves = study.curves
    return {
        "variance": curve("Variance", "% in each mode", 100 * np.diff(curves.compactness, prepend=0)),
        "compactness": curve("Compactness", "% of the variance held", 100 * curves.compactness),
        "generalisation": curve("Generalisation", "mm left of a held-out subject", curves.generalisation),
        "specificity": curve("Specificity", "mm from a random shape to a subject", curves.specificity),
    }


def score_chart(study: Study, across: int = 0, up: int = 1) -> Chart:
    """Two modes, counted from zero. A model with too few has its last in their place."""
    across, up = (min(mode, study.scores.shape[1] - 1) for mode in (across, up))
    series = _by_group(study, study.scores[:, across], study.scores[:, up])
    return Chart("Scores", f"Mode {across + 1} (SD)", f"Mode {up + 1} (SD)", series)


def allometry_chart(study: Study) -> Chart:
    sizes = np.array([review.size for review in study.reviews])
    series = _by_group(study, sizes, study.allometry())
    return Chart("Allometry", "Centroid size (mm)", "Regression score of shape (mm)", series)


def group_chart(study: Study) -> Chart:
    if study.model.contrast is not None and study.model.contrast.needs_rebuilding:
        raise InputError(NEEDS_REBUILDING)
    if study.model.groups().errors is None:
        raise InputError(NEEDS_SCIKIT_LEARN)
    if study.variates is not None:
        series = _by_group(study, study.variates[:, 0], study.variates[:, 1])
        return Chart("Groups, each subject held out", "Canonical variate 1", "Canonical variate 2", series)
    first, second = study.model.groups().labels
    places, margins = np.array([(review.place, review.margin) for review in study.reviews]).T
    label = f"Place on the line: {first} -1, {second} +1"
    return Chart(
        "Groups, each subject held out", label, "Classifier's margin", _by_group(study, places, margins)
    )


def _by_group(study: Study, x: Array, y: Array) -> tuple[Series, ...]:
    names, groups = np.array(study.table.ids), study.model.contrast or study.model.comparison
    members = {"Subjects": np.ones(len(names), bool)}
    if groups is not None:
        column = study.table[groups.name]
        texts = np.array([column.text(value) if np.isfinite(value) else "" for value in column.values])
        members = {label: texts == label for label in groups.labels} | {
            "Not stated": ~np.isin(texts, groups.labels)
        }
    shown = {name: chosen & np.isfinite(x + y) for name, chosen in members.items()}
    return tuple(
        Series(name, x[rows], y[rows], tuple(names[rows].tolist()))
        for name, rows in shown.items()
        if rows.any()
    )
