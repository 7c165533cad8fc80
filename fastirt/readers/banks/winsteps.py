"""The item file (IFILE=) of Winsteps, and other tables of Rasch measures."""

import numpy as np

from fastirt.errors import InputError
from fastirt.readers.banks.columns import BankColumns, ItemParameters, ModelRequest
from fastirt.readers.banks.parameterizations import convert_plain_table, has_values
from fastirt.readers.tabular.text_table import TextTable
from fastirt.utils.arrays import Booleans
from fastirt.utils.formatting import format_count, format_name_list
from fastirt.utils.notes import warn_about_data

# In logits, a binary item has se * sqrt(count * p * (1 - p)) of at least 1, and more than 3 only
# if the persons' sd exceeds 10. Under USCALE= it is multiplied by the unit.
MIN_STANDARDIZED_ERROR = 0.85
MAX_STANDARDIZED_ERROR = 3.0
STANDARD_ERROR_ROUNDING = 0.005


def parse_fixed_width_file(source_name: str, text: str, header_offset: int) -> TextTable:
    """Split the lines of `text` from `header_offset` on. The last field, NAME, can have spaces."""
    header_line, *lines = text[header_offset:].splitlines()
    header = header_line.lstrip("; ").split()
    first_line_number = text.count("\n", 0, header_offset) + 2
    rows = []
    line_numbers = []
    for line_number, line in enumerate(lines, first_line_number):
        # A semicolon comments out an unmeasured item, which its status identifies too.
        if cells := line.strip("; ").split(maxsplit=len(header) - 1):
            if len(cells) < len(header):
                raise InputError(
                    f"{source_name}, line {line_number}: found {format_count(len(cells), 'field')}"
                    f", but the header has {len(header)}. Write the IFILE= with CSV=Yes."
                )
            rows.append(cells)
            line_numbers.append(line_number)
    return TextTable(source_name, header, rows, line_numbers)


def convert_measure_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert Rasch measures, with Andrich thresholds where the table has them."""
    is_unmeasured = columns.parse_column("status") <= 0
    if is_unmeasured.all():
        raise InputError(f"{columns.table.source_name} has no item with an estimated measure.")
    if is_unmeasured.any():
        names = np.array(columns.item_names, dtype=object)
        unmeasured_names = names[is_unmeasured].tolist()
        warn_about_data(
            f"{columns.table.source_name}: left out {format_count(len(unmeasured_names), 'item')} "
            "that Winsteps marks as extreme, deleted or inestimable: "
            f"{format_name_list(unmeasured_names)}."
        )
        rows = np.flatnonzero(~is_unmeasured).tolist()
        columns = columns.select_rows(rows, names[rows].tolist())
        request = request._replace(stated_families=[request.stated_families[row] for row in rows])
    columns.reject_items(
        np.abs(columns.parse_column("weight") - 1) > 0,
        "its weight (IWEIGHT=) is not 1, and fastirt does not weight items.",
    )
    is_binary = ~has_values(columns.parse_series("tau"))
    columns.reject_items(
        is_binary & (columns.parse_column("raw_score") > columns.parse_column("response_count")),
        "its raw score exceeds its count, so it is polytomous. Add its Andrich thresholds from "
        "the SFILE= as the columns tau1, tau2, ...",
    )
    if request.scaling_constant is None and not columns.has_role("scaling_constant"):
        _validate_logit_unit(columns, is_binary)
    return convert_plain_table(columns, request)._replace(has_slopes=True)


def _validate_logit_unit(columns: BankColumns, is_binary: Booleans) -> None:
    count = columns.parse_column("response_count")
    score = columns.parse_column("raw_score")
    error = columns.parse_column("location_sd")
    is_usable = is_binary & (score > 0) & (count > score) & ~np.isnan(error)
    if not is_usable.any():
        return
    factor = np.sqrt(score[is_usable] * (1 - score[is_usable] / count[is_usable]))
    if (
        np.median((error[is_usable] + STANDARD_ERROR_ROUNDING) * factor) < MIN_STANDARDIZED_ERROR
        or np.median((error[is_usable] - STANDARD_ERROR_ROUNDING) * factor) > MAX_STANDARDIZED_ERROR
    ):
        raise InputError(
            f"{columns.table.source_name}: the standard errors show that the measures are not in "
            "logits, or that the items are not binary. If they are binary, pass 1 / USCALE to "
            "--scaling-constant, and give the population in the units of the measures."
        )
