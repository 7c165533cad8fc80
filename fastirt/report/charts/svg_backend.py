"""Rendering of a chart as HTML and SVG.

Marks scale with the panel while text keeps its size, so one drawing suits any screen width.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from fastirt.report.charts.spec import Axis, Chart, Mark, Panel, estimate_text_ems
from fastirt.report.markup import create_element, join_lines
from fastirt.utils.arrays import Array, Floats

VIEWBOX_SIZE = 2000  # a panel's width and height in integer SVG units
MAX_TICK_INTERVAL_COUNT = 6
# The smallest widths that page.css gives the y tick labels and the frame together.
SMALL_PANEL_EMS = 9.8
LARGE_PANEL_EMS = 22.0
LEGEND_PATHS = {"line": "M1 6h16", "area": "M0 0h18v12h-18", "points": "M9 6h0"}


class Tick(NamedTuple):
    """A tick of an axis."""

    position: float  # 0 at the low end of the axis and 1 at the high end
    label: str


def render_svg(chart: Chart) -> Markup:
    """Return the legend and the panels of `chart`."""
    y_ticks = [compute_ticks(panel.y) for panel in chart.panels]
    # All panels have one margin for the y tick labels, so that their x axes are aligned.
    y_labels = {tick.label for ticks in y_ticks for tick in ticks}
    margin_ems = round(max(map(estimate_text_ems, y_labels)), 1)
    figures = []
    x_grid = Markup()
    for index, panel in enumerate(chart.panels):
        if index == 0 or panel.x is not chart.panels[index - 1].x:
            x_grid = _render_x_grid(compute_x_ticks(panel.x, chart.column_count, margin_ems))
        figures.append(_render_panel(panel, x_grid, _render_y_grid(y_ticks[index])))
    panels = create_element(
        "div",
        join_lines(*figures),
        class_=f"chart columns-{chart.column_count}",
        style=f"--ticks: {margin_ems}",
    )
    if not chart.legend_marks:
        return panels
    entries = join_lines(*map(_render_legend_entry, chart.legend_marks))
    return join_lines(create_element("ul", entries, class_="legend"), panels)


def compute_ticks(axis: Axis, max_interval_count: int = MAX_TICK_INTERVAL_COUNT) -> list[Tick]:
    """Return the labeled ticks of `axis`, at multiples of 1, 2 or 5 times a power of ten."""
    values: Array
    if axis.tick_labels is not None:
        values = np.arange(len(axis.tick_labels))
        labels = list(axis.tick_labels)
    else:
        min_step = (axis.high - axis.low) / max_interval_count
        if axis.is_integer:
            min_step = max(min_step, 1)
        power = 10.0 ** math.floor(math.log10(min_step))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
        values = step * np.arange(math.ceil(axis.low / step), math.floor(axis.high / step) + 1)
        decimal_places = max(0, -math.floor(math.log10(step)))
        labels = [f"{x:z,.{decimal_places}f}".replace("-", "\N{MINUS SIGN}") for x in values]
    ticks = map(Tick, _normalize_values(axis, values).tolist(), labels, strict=True)
    return [tick for tick in ticks if tick.label]


def compute_x_ticks(axis: Axis, column_count: int, margin_ems: float) -> list[Tick]:
    """Return as many ticks as do not overlap when the panel has its smallest width."""
    frame_ems = (SMALL_PANEL_EMS if column_count > 2 else LARGE_PANEL_EMS) - margin_ems
    for interval_count in range(MAX_TICK_INTERVAL_COUNT, 1, -1):
        ticks = compute_ticks(axis, interval_count)
        if all(
            (right.position - left.position) * frame_ems
            > (estimate_text_ems(left.label) + estimate_text_ems(right.label)) / 2
            for left, right in pairwise(ticks)
        ):
            break
    return ticks


def format_path_data(mark: Mark, panel: Panel) -> str:
    """Return the `d` attribute of `mark`. A point is a zero-length line with round caps."""
    x = _normalize_values(panel.x, mark.x)
    y = 1 - _normalize_values(panel.y, mark.y)
    points = VIEWBOX_SIZE * np.stack([x, y], axis=1)
    is_finite = np.asarray(np.isfinite(points).all(axis=1))
    limit = 100 * VIEWBOX_SIZE
    coordinates = np.rint(points[is_finite].clip(-limit, limit)).astype(int)
    if mark.kind == "points":
        template = "M%d %dh0" * len(coordinates)
    else:
        continues_segment = np.append(False, is_finite[:-1])[is_finite]
        template = "".join(np.where(continues_segment, " %d %d", "M%d %d").tolist())
    return template % tuple(coordinates.ravel().tolist())


def _render_legend_entry(mark: Mark) -> Markup:
    path = _render_path(mark, LEGEND_PATHS[mark.kind])
    symbol = create_element("svg", path, width=18, height=12, aria_hidden="true")
    return create_element("li", symbol, mark.label)


def _render_panel(panel: Panel, x_grid: Markup, y_grid: Markup) -> Markup:
    paths = join_lines(*(_render_path(mark, format_path_data(mark, panel)) for mark in panel.marks))
    viewbox = f"0 0 {VIEWBOX_SIZE} {VIEWBOX_SIZE}"
    plot = create_element(
        "svg",
        x_grid,
        y_grid,
        create_element("svg", paths, viewBox=viewbox, preserveAspectRatio="none"),
        create_element("rect", width="100%", height="100%"),
        role="img",
        aria_label=panel.title or panel.y.label or panel.x.label,
        height=panel.height,
    )
    y_label = create_element("span", panel.y.label, class_="y") if panel.y.label else ""
    x_label = create_element("span", panel.x.label, class_="x")
    frame = create_element("div", y_label, plot, x_label, class_="frame")
    if not panel.title:
        return create_element("figure", frame)
    warning = [" ", create_element("em", panel.warning)] if panel.warning else []
    return create_element("figure", create_element("figcaption", panel.title, *warning), frame)


def _render_x_grid(ticks: list[Tick]) -> Markup:
    elements = []
    for tick in ticks:
        x = f"{tick.position:.2%}"
        elements.append(create_element("line", x1=x, x2=x, y2="100%"))
        elements.append(create_element("text", tick.label, x=x, y="100%", dy=14))
    return join_lines(*elements)


def _render_y_grid(ticks: list[Tick]) -> Markup:
    elements = []
    for tick in ticks:
        y = f"{1 - tick.position:.2%}"
        elements.append(create_element("line", y1=y, y2=y, x2="100%"))
        elements.append(create_element("text", tick.label, class_="left", x=-5, y=y, dy=4))
    return join_lines(*elements)


def _render_path(mark: Mark, path_data: str) -> Markup:
    opacity = mark.opacity if mark.opacity < 1 else ""
    if mark.kind == "area":
        return create_element("path", d=path_data, fill=mark.color, opacity=opacity)
    return create_element(
        "path", d=path_data, fill="none", stroke=mark.color, stroke_width=mark.size, opacity=opacity
    )


def _normalize_values(axis: Axis, values: Array) -> Floats:
    positions: Floats = (values - axis.low) / (axis.high - axis.low)
    return positions
