"""Rendering of the first rows of a table as HTML."""

import math

from markupsafe import Markup

from fastirt.report.console import SUMMARY_DECIMAL_PLACES
from fastirt.report.markup import create_element, create_paragraph, join_lines
from fastirt.table.table import Table
from fastirt.utils.arrays import Array

MAX_ROW_COUNT = 120
MAX_UNWRAPPED_LENGTH = 24  # characters in a cell
COLUMN_DECIMAL_PLACES = SUMMARY_DECIMAL_PLACES | {"rhat": 3, "rmsd": 3}
MIN_PRINTED_P_VALUE = 0.001


def render_table(
    table: Table, export_name: str, max_row_count: int = MAX_ROW_COUNT, decimal_places: int = 2
) -> Markup:
    """Render up to `max_row_count` rows. `fastirt export RUN export_name` writes all of them."""
    head = table.take(slice(max_row_count))
    header_cells = []
    column_cells = []
    for name, column in head.columns.items():
        if name == "flag" and not any(column):
            continue
        texts = _format_cells(name, column, COLUMN_DECIMAL_PLACES.get(name, decimal_places))
        css_class = _select_css_class(name, column, texts)
        header_cells.append(create_element("th", name, class_=css_class))
        column_cells.append([create_element("td", text, class_=css_class) for text in texts])
    rows = (create_element("tr", *cells) for cells in zip(*column_cells, strict=True))
    header = create_element("thead", create_element("tr", *header_cells))
    body = create_element("tbody", join_lines(*rows))
    html = create_element("div", create_element("table", header, body), class_="table", tabindex=0)
    if len(table) <= max_row_count:
        return html
    caption = (
        f"The first {max_row_count:,} of {len(table):,} rows. `fastirt export RUN {export_name}` "
        "writes all."
    )
    return join_lines(html, create_paragraph(caption))


def _format_cells(name: str, column: Array, decimal_places: int) -> list[str]:
    values = column.tolist()
    if name == "p":
        return list(map(_format_p_value, values))
    if column.dtype.kind == "f":
        return ["" if math.isnan(value) else f"{value:z,.{decimal_places}f}" for value in values]
    return list(map(str, values))


def _format_p_value(p_value: float) -> str:
    if math.isnan(p_value):
        return ""
    return f"<{MIN_PRINTED_P_VALUE}" if p_value < MIN_PRINTED_P_VALUE else f"{p_value:.3f}"


def _select_css_class(name: str, column: Array, texts: list[str]) -> str:
    if column.dtype.kind in "fiu":
        return ""
    classes = ["text"]
    if max(map(len, texts), default=0) > MAX_UNWRAPPED_LENGTH:
        classes.append("long")
    if name == "flag":
        classes.append("flag")
    return " ".join(classes)
