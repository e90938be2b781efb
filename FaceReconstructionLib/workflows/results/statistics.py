"""A study's statistics as tables, and as entries of result.json."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

import numpy as np

from ...io.meshes.writing import write_ply
from ...io.tables.spreadsheets import write_table
from ...models.comparison import Comparison
from ...models.surface_model import SurfaceModel
from ...morphometrics.statistics.anova import Effect
from ...morphometrics.study import Study

STATISTICS_TABLES = (
    *("anova.csv", "pairs.csv", "confusion.csv", "canonical.csv", "differences.csv"),
    *("asymmetry.csv", "asymmetry_scores.csv", "asymmetry_map.csv"),
)
_Rows = list[Sequence[Any]]


def write_statistics(folder: Path, study: Study) -> None:
    """Each table that this study has, and a mesh's maps into the folder `shapes`."""
    for name, rows in _tables(study):
        write_table(folder / name, rows)
    model, asymmetry = study.model, study.asymmetry
    if not len(model.triangles):
        return
    if asymmetry is not None:
        maps = {"directional": asymmetry.directional, "fluctuating": asymmetry.fluctuating}
        write_ply(folder / "shapes" / "asymmetry.ply", model.surface(), **maps)
    if model.comparison is not None and model.contrast is None:
        for number, pair in enumerate(model.comparison.pairs, 1):
            between = (pair.first, pair.second)
            maps = {"difference": model.group_difference(between), "p": pair.significance}
            write_ply(
                folder / "shapes" / f"pair_{number}.ply", model.surface(place=0, between=between), **maps
            )


def _tables(study: Study) -> Iterator[tuple[str, _Rows]]:
    model, asymmetry, ids = study.model, study.asymmetry, study.table.ids
    of_landmarks = not len(model.triangles)
    if study.anova:
        yield "anova.csv", _effects(study.anova)
    if (comparison := model.comparison) is not None:
        pairs = _pairs(comparison)
        yield "pairs.csv", [list(pairs[0]), *(list(pair.values()) for pair in pairs)]
        if comparison.confusion is not None:
            yield (
                "confusion.csv",
                _named([comparison.name, *comparison.labels], comparison.labels, comparison.confusion),
            )
        if of_landmarks:
            yield "differences.csv", _differences(model, comparison)
    if study.variates is not None:
        heading = ["id", *(f"variate_{number + 1}" for number in range(study.variates.shape[1]))]
        yield "canonical.csv", _named(heading, ids, study.variates)
    if asymmetry is not None:
        yield "asymmetry.csv", _effects(asymmetry.table)
        yield "asymmetry_scores.csv", _named(["id", "total_mm", "fluctuating_mm"], ids, asymmetry.scores)
        if of_landmarks:
            heading = ["landmark", "directional_mm", "fluctuating_mm"]
            values = np.column_stack([asymmetry.directional, asymmetry.fluctuating])
            yield "asymmetry_map.csv", _named(heading, model.landmarks.names, values)


def _effects(effects: Sequence[Effect]) -> _Rows:
    return [[field.name for field in fields(Effect)], *map(astuple, effects)]


def _named(heading: list[str], names: Sequence[str], values: np.ndarray) -> _Rows:
    rounded = values.astype(np.promote_types(values.dtype, int)).round(5).tolist()
    return [heading, *([name, *row] for name, row in zip(names, rounded, strict=True))]


def _pairs(comparison: Comparison) -> list[dict[str, Any]]:
    return [
        {
            "first": pair.first,
            "second": pair.second,
            "distance_mm": pair.distance,
            "p": pair.p_value,
            "p_corrected": pair.corrected_p,
        }
        for pair in comparison.pairs
    ]


def _differences(model: SurfaceModel, comparison: Comparison) -> _Rows:
    rows: _Rows = [["first", "second", "landmark", "difference_mm", "p_corrected"]]
    for pair in comparison.pairs:
        differences = model.group_difference((pair.first, pair.second)).tolist()
        points = zip(model.landmarks.names, differences, pair.significance.tolist(), strict=True)
        rows += [[pair.first, pair.second, *point] for point in points]
    return rows


def statistics_details(study: Study) -> dict[str, Any]:
    model, normal = study.model, study.model.normal_range
    return {
        "trends": {
            one.name: {"explained": one.explained, "p": one.p_value}  # type: ignore[attr-defined]
            for one in (*model.trends, *study.factors)
        },
        "groups": _groups(model) if model.contrast or model.comparison else None,
        "anova": [asdict(effect) for effect in study.anova],
        "asymmetry": study.asymmetry and [asdict(effect) for effect in study.asymmetry.table],
        "normal_range": normal
        and {
            "controls": normal.controls,
            "count": normal.count,
            "matched": [covariate.name for covariate in normal.covariates],
        },
    }


def _groups(model: SurfaceModel) -> dict[str, Any]:
    groups, contrast, comparison = model.groups(), model.contrast, model.comparison
    return {
        "attribute": groups.name,
        "counts": dict(zip(groups.labels, groups.counts, strict=True)),
        "covariates": [covariate.name for covariate in groups.covariates],
        "errors": groups.errors and asdict(groups.errors),
        "landmark_errors": contrast and contrast.landmark_errors and asdict(contrast.landmark_errors),
        "covariate_error": contrast and contrast.covariate_error,
        "chance_error": groups.chance_error,
        "p": groups.p_value,
        "pairs": comparison and _pairs(comparison),
        "confusion": comparison and comparison.confusion,
    }
