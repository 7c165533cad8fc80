"""Rendering of a chart as a matplotlib figure."""

import math
import textwrap

import numpy as np
from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastirt.report.charts.spec import RED, Chart, Mark, Panel

PIXELS_PER_INCH = 80
POINTS_PER_PIXEL = 0.8
CHARACTERS_PER_INCH = 11
DECORATION_INCHES = 0.8  # the height of a panel's title, ticks and axis label
# Labels are rendered literally under any rc settings: `$x$` is not typeset as mathematics.
LITERAL_TEXT = {"parse_math": False, "usetex": False}


def render_figure(chart: Chart) -> Figure:
    """Return a new pyplot figure of `chart`."""
    panels = chart.panels
    column_count = min(chart.column_count, len(panels))
    row_heights = [
        max(panel.height for panel in panels[start : start + column_count]) / PIXELS_PER_INCH
        for start in range(0, len(panels), column_count)
    ]
    width = max(7.0, 3.0 * column_count)
    height = sum(row_heights) + DECORATION_INCHES * len(row_heights) + 0.4
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    grid = figure.add_gridspec(len(row_heights), column_count, height_ratios=row_heights)
    artists: dict[str, Artist] = {}
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(grid[divmod(index, column_count)])
        artists |= {mark.label: _draw_mark(axes, mark) for mark in panel.marks}
        _decorate_axes(axes, panel, math.floor(CHARACTERS_PER_INCH * width / column_count))
    if labels := [mark.label for mark in chart.legend_marks]:
        # Labels are set afterward, because matplotlib hides one that starts with an underscore.
        legend = figure.legend(
            [artists[label] for label in labels],
            ["label"] * len(labels),
            loc="outside upper center",
            ncols=min(len(labels), 4),
            frameon=False,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **LITERAL_TEXT)
    return figure


def _draw_mark(axes: Axes, mark: Mark) -> Artist:
    size = mark.size * POINTS_PER_PIXEL
    if mark.kind == "area":
        return axes.fill(mark.x, mark.y, color=mark.color, alpha=mark.opacity, linewidth=0)[0]
    (line,) = axes.plot(mark.x, mark.y, color=mark.color, alpha=mark.opacity, linewidth=size)
    if mark.kind == "points":
        line.set(linestyle="none", marker="o", markersize=size, markeredgewidth=0)
    return line


def _decorate_axes(axes: Axes, panel: Panel, max_line_length: int) -> None:
    axes.set(xlim=(panel.x.low, panel.x.high), ylim=(panel.y.low, panel.y.high))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    title = "\n".join(
        textwrap.fill(text, max_line_length) for text in (panel.title, panel.warning) if text
    )
    style = {"color": RED} if panel.warning else {}
    axes.set_title(title, {"fontsize": "medium", **style, **LITERAL_TEXT})
    for figure_axis, axis in [(axes.xaxis, panel.x), (axes.yaxis, panel.y)]:
        figure_axis.set_label_text(axis.label, LITERAL_TEXT)
        if axis.tick_labels is not None:
            positions = np.arange(len(axis.tick_labels))
            figure_axis.set_ticks(positions, axis.tick_labels, minor=False, **LITERAL_TEXT)
        elif axis.is_integer:
            figure_axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
