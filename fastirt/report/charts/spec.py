"""The content of a chart, independent of the backend (SVG or matplotlib) that renders it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastirt.utils.arrays import Array, Floats

# After Okabe & Ito: the colors are distinguishable with any kind of color vision.
BLUE = "#0072b2"
RED = "#c84b00"
BLACK = "#22272e"
GRAY = "#8a929c"
SERIES_COLORS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#6b4c9a", RED, "#56b4e9", GRAY)
MAX_LABEL_EMS = 14.0  # leaves space for the plot on a phone
NARROW_CHARACTERS = frozenset(" .,:;'()[]/-fijlrt")
WIDE_CHARACTERS = frozenset("MWmw@%…")
FIRST_CJK_CODE_POINT = 0x2E80
ROW_HEIGHT_PIXELS = 15
MAX_PANEL_ROW_COUNT = 60  # fills one printed page


class Mark(NamedTuple):
    """A line, a filled area or a set of points. NaN separates one segment from the next."""

    kind: Literal["line", "area", "points"]
    x: Array
    y: Array
    color: str = BLUE
    label: str = ""  # in the legend
    size: float = 1.8  # a line's width or a point's diameter, in pixels
    opacity: float = 1.0


class Axis(NamedTuple):
    """The label and limits of an axis."""

    label: str
    low: float  # at the left or the bottom
    high: float
    tick_labels: Sequence[str] | None = None  # of the positions 0, 1, 2, ..., in place of numbers
    is_integer: bool = False  # True if ticks belong at integers only


class Panel(NamedTuple):
    """Marks on one pair of axes."""

    x: Axis
    y: Axis
    marks: list[Mark]
    title: str = ""
    warning: str = ""  # the reason why the panel's item is flagged
    height: int = 130  # in pixels


class Chart(NamedTuple):
    """A grid of panels with one legend."""

    panels: list[Panel]
    column_count: int = 1  # on a wide screen

    @property
    def legend_marks(self) -> list[Mark]:
        """One mark for each distinct label."""
        marks = (mark for panel in self.panels for mark in panel.marks if mark.label)
        return list({mark.label: mark for mark in marks}.values())


def get_series_color(series_index: int) -> str:
    """Return the color of series `series_index`; the palette repeats."""
    return SERIES_COLORS[series_index % len(SERIES_COLORS)]


def create_points(x: Array, y: Array, color: str = BLUE, label: str = "", size: float = 6) -> Mark:
    """Return a point of diameter `size` at each (`x`, `y`)."""
    return Mark("points", x, y, color, label, size)


def create_band(x: Array, lower: Array, upper: Array, color: str = BLUE, label: str = "") -> Mark:
    """Return the area between the curves `lower` and `upper`."""
    return Mark("area", np.r_[x, x[::-1]], np.r_[lower, upper[::-1]], color, label, opacity=0.25)


def create_histogram(
    edges: Floats, heights: Array, color: str = BLUE, label: str = "", baseline: float = 0
) -> Mark:
    """Return bars of `heights` between `edges`, as one outline."""
    y = baseline + np.r_[0, np.repeat(heights, 2), 0]
    return Mark("area", np.repeat(edges, 2), y, color, label, opacity=0.65)


def create_segments(
    start: tuple[ArrayLike, ArrayLike],
    end: tuple[ArrayLike, ArrayLike],
    color: str = GRAY,
    label: str = "",
    size: float = 1,
) -> Mark:
    """Return a line segment from each (x, y) of `start` to the corresponding one of `end`."""
    start_x, start_y, end_x, end_y, separator = np.broadcast_arrays(*start, *end, np.nan)
    x = np.stack([start_x, end_x, separator], axis=-1).ravel()
    y = np.stack([start_y, end_y, separator], axis=-1).ravel()
    return Mark("line", x, y, color, label, size)


def create_intervals(
    estimate: Array, lower: Array, upper: Array, rows: Array, color: str = BLUE, label: str = ""
) -> list[Mark]:
    """Return a point at `estimate` on a segment from `lower` to `upper`, in each of `rows`."""
    return [
        create_segments((lower[rows], rows), (upper[rows], rows), color, size=1.8),
        create_points(estimate[rows], rows, color, label),
    ]


def create_value_axis(label: str, *values: ArrayLike, is_integer: bool = False) -> Axis:
    """Return an axis that covers the finite `values`, with a margin at each end."""
    all_values = np.concatenate([np.ravel(array) for array in values])
    finite_values = all_values[np.isfinite(all_values)]
    if not len(finite_values):
        finite_values = np.zeros(1)
    low = float(finite_values.min())
    high = float(finite_values.max())
    margin = 0.04 * (high - low) or 0.5
    return Axis(label, low - margin, high + margin, is_integer=is_integer)


def create_count_axis(label: str, heights: Array, is_integer: bool = False) -> Axis:
    """Return an axis from 0 to slightly above the largest of `heights`."""
    return Axis(label, 0, 1.06 * float(heights.max()) or 1, is_integer=is_integer)


def create_row_panel(
    x: Axis,
    names: Sequence[object],
    marks: list[Mark],
    title: str = "",
    row_height: int = ROW_HEIGHT_PIXELS,
) -> Panel:
    """Return a panel with a row for each of `names`, from the top. A mark's y is its row index."""
    y = Axis("", len(names) - 0.4, -0.8, [truncate_label(str(name)) for name in names])
    return Panel(x, y, marks, title, height=row_height * len(names) + 8)


def truncate_label(label: str, max_ems: float = MAX_LABEL_EMS) -> str:
    """Remove the middle of `label` until it fits `max_ems`: long names differ at their ends."""
    label = " ".join(label.split())
    text = label
    end_length = min(len(label) // 2, int(2 * max_ems))
    while estimate_text_ems(text) > max_ems:
        text = f"{label[:end_length]}…{label[len(label) - end_length :]}"
        end_length -= 1
    return text


def estimate_text_ems(text: str) -> float:
    """Estimate the width of `text` in a wide sans-serif typeface, without font metrics."""
    return sum(map(_estimate_character_ems, text))


def _estimate_character_ems(character: str) -> float:
    if character in WIDE_CHARACTERS or ord(character) > FIRST_CJK_CODE_POINT:
        return 1.0
    if character.isupper():
        return 0.75
    return 0.4 if character in NARROW_CHARACTERS else 0.64
