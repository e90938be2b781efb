"""A study's tables as the lines of a label."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from slicer.i18n import tr as _

import FaceReconstructionLib as fr

_MOST_LISTED = 6  # pairs or groups; the export has them all


def effectsText(model: fr.SurfaceModel, study: fr.Study | None) -> str:
    lines: list[str] = []
    if model.comparison is not None and model.contrast is None:
        lines += _groupLines(model.comparison)
    if study is not None:
        text = _("{name} explains {explained:.1%} of the variance; p = {p_value:.3f}.")
        lines += [text.format(**vars(factor)) for factor in study.factors]
        if study.anova:
            lines += [_("Procrustes ANOVA"), *map(_effectLine, study.anova)]
        if study.asymmetry is not None:
            lines += [_("Asymmetry"), *map(_effectLine, study.asymmetry.table)]
    if model.normal_range is not None:
        lines.append(_("Normal range: {controls}.").format(controls=model.normal_range.summary))
    return "\n".join(lines)


def _groupLines(comparison: Any) -> Iterator[str]:
    for pair in sorted(comparison.pairs, key=lambda pair: pair.p_value)[:_MOST_LISTED]:
        yield _("{first} - {second}: {distance:.3g} mm, corrected p = {corrected_p:.3f}").format(**vars(pair))
    if comparison.confusion is not None and len(comparison.labels) <= _MOST_LISTED:
        for label, counts in zip(comparison.labels, comparison.confusion, strict=True):
            classes = ", ".join(f"{n} {name}" for n, name in zip(counts, comparison.labels, strict=True) if n)
            yield _("{group} was classed as {classes}").format(group=label, classes=classes)


def _effectLine(effect: Any) -> str:
    text = _("  {term}: df {df}, R² {r2:.3f}")
    if effect.f is not None and effect.p is not None:
        text += _(", F {f:.3g}, Z {z:.2f}, p = {p:.3f}")
    return text.format(**vars(effect))
