"""Charts as inline SVG.

Slicer has no plotting package, and here a point names its subject under the mouse.
"""

from html import escape

import numpy as np

from ...geometry.vectors import Array
from .charts import Chart

_WIDTH, _HEIGHT = 420, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 404, 30, 276
_KEYS_IN_ROW, _KEY_WIDTH, _ROW_HEIGHT = 3, 115, 17


def chart_svg(chart: Chart) -> str:
    x_ticks, y_ticks = (_ticks(np.concatenate([getattr(one, axis) for one in chart.series])) for axis in "xy")

    def across(values: Array) -> Array:
        return np.interp(values, x_ticks[[0, -1]], [_LEFT, _RIGHT]).round(1)

    def up(values: Array) -> Array:
        return np.interp(values, y_ticks[[0, -1]], [_BOTTOM, _TOP]).round(1)

    middle = (_LEFT + _RIGHT) / 2
    parts = [_text(middle, 16, chart.title, 'font-weight="bold"'), _text(middle, _HEIGHT - 8, chart.x_label)]
    parts.append(_text(-(_TOP + _BOTTOM) / 2, 14, chart.y_label, 'transform="rotate(-90)"'))
    for tick, x in zip(x_ticks, across(x_ticks), strict=True):
        parts += [f'<path d="M{x} {_TOP}V{_BOTTOM}" stroke="#ddd"/>', _text(x, _BOTTOM + 16, f"{tick:.4g}")]
    for tick, y in zip(y_ticks, up(y_ticks), strict=True):
        parts += [f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#ddd"/>', _text(_LEFT - 20, y + 4, f"{tick:.4g}")]
    for index, (series, colour) in enumerate(chart.coloured()):
        paint, points = f"rgb{colour}", list(zip(across(series.x), up(series.y), strict=True))
        if not series.subjects:
            parts.append(
                f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" fill="none" stroke="{paint}"/>'
            )
        for (x, y), name in zip(
            points, series.subjects or [f"{value:.3g}" for value in series.y], strict=True
        ):
            parts.append(
                f'<circle cx="{x}" cy="{y}" r="3" fill="{paint}"><title>{escape(name)}</title></circle>'
            )
        if len(chart.series) > 1:
            row, place = divmod(index, _KEYS_IN_ROW)
            left, top = _LEFT + _KEY_WIDTH * (place + 0.5), _HEIGHT + _ROW_HEIGHT * (row + 0.7)
            parts.append(_text(left, top, f"● {series.name}", f'fill="{paint}"'))
    height = _HEIGHT + _ROW_HEIGHT * int(np.ceil(len(chart.series) / _KEYS_IN_ROW))
    opening = f'<svg width="{_WIDTH}" height="{height}" font-size="13" text-anchor="middle" role="img">'
    return "".join([opening, *parts, "</svg>"])


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'


def _ticks(values: Array) -> Array:
    """Round numbers that enclose the values."""
    rough = (np.ptp(values) or abs(values[0]) or 1) / 6
    step = next(step for step in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if step >= rough)
    first = np.floor(values.min() / step)
    return np.arange(first, max(np.ceil(values.max() / step), first + 1) + 1) * step
