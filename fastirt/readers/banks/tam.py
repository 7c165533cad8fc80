"""Conversion of the tables `$item`, `$item_irt` and `$xsi` of the R package TAM."""

import re
from collections import defaultdict

import numpy as np

from fastirt.errors import InputError
from fastirt.items.families import Link
from fastirt.readers.banks.columns import BankColumns, ItemParameters, ModelRequest
from fastirt.readers.banks.parameterizations import (
    ROUNDING_TOLERANCE,
    convert_plain_table,
    count_values,
)
from fastirt.utils.arrays import Floats

# The rows of `$xsi`: q1_Cat2 (PCM), q1 with q1_step2 (PCM2), or q1 with Cat2 (RSM).
_STEP_ROW_NAME = re.compile(r"(?:(.+)_)?(Cat|step)([0-9]{1,3})")


def convert_item_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert `$item`, in which category k has the logit `B.Cat<k> * theta - AXsi_.Cat<k>`."""
    columns.reject_items(
        ~np.isnan(columns.parse_column("guessing_design"))
        & np.isnan(columns.parse_column("guessing")),
        "it has a value of est.guess, but none in TAM's column guess.",
    )
    cumulative_difficulty = columns.parse_series("cumulative_difficulty")
    category_slopes = columns.parse_series("category_slope")
    slope = category_slopes[:, 0]
    threshold_counts = count_values(cumulative_difficulty)
    category_scores = np.arange(1, category_slopes.shape[1] + 1)
    is_used = category_scores <= threshold_counts[:, None]
    has_slope = np.abs(category_slopes) > 0
    columns.reject_items(
        (threshold_counts > len(category_scores))
        | np.any(np.where(is_used, np.isnan(category_slopes), has_slope), axis=1),
        "it needs both AXsi_.Cat and B.Cat for each category above the lowest.",
    )
    deviation = np.abs(category_slopes - slope[:, None] * category_scores)
    columns.reject_items(
        np.any(is_used & (deviation > ROUNDING_TOLERANCE), axis=1),
        "its B.Cat columns are not 1, 2, ... times one slope, and fastirt has no nominal model.",
    )
    return ItemParameters(
        columns,
        slope,
        -np.diff(cumulative_difficulty, prepend=0),
        links=[Link.ADJACENT if count > 1 else None for count in threshold_counts],
        is_intercept_form=True,
        population_requirement=(
            "tam.mml.3pl estimates the population variance" if columns.has_role("guessing") else ""
        ),
    )


def convert_item_irt_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert `$item_irt`, which omits the guessing parameters of a 3PL model."""
    parameters = convert_plain_table(columns, request)
    if not request.choice.family_count and np.any(parameters.slope != 1):
        columns.reject_items(
            count_values(parameters.intercept) == 1,
            "TAM's $item_irt omits guessing parameters, so this could be a 2PL or a 3PL item. Use "
            "TAM's $item table, or pass --model 2pl if the model has no guessing.",
        )
    return parameters


def convert_xsi_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert `$xsi`, which has a row for each parameter and no slopes."""
    names = columns.item_names
    xsi = columns.parse_column("location")
    columns.reject_items(np.isnan(xsi), "it has no value of xsi.")
    columns.reject_items(
        [":" in name for name in names], "it is an interaction of facets, and not an item."
    )
    parameter_rows = _group_parameter_rows(columns)
    rating_rows = _list_step_rows(columns, parameter_rows.pop("", {}), "Cat")
    if not parameter_rows:
        raise InputError(f"{columns.table.source_name} has no items.")
    families = [family for family in request.choice if family is not None]
    if not families or not all(family.has_unit_slope for family in families):
        model = "rsm" if rating_rows else "pcm" if len(parameter_rows) < len(names) else "rasch"
        condition = " and all items have the same categories" if rating_rows else ""
        raise InputError(
            f"{columns.table.source_name}: TAM's $xsi omits slopes and guessing parameters. Use "
            f"TAM's $item table, or pass --model {model} if all slopes are 1{condition}."
        )
    errors = columns.parse_column("location_sd")
    difficulties = []
    threshold_errors = []
    for rows in parameter_rows.values():
        if (location_row := rows.get(("", 0))) is None:
            step_rows = _list_step_rows(columns, rows, "Cat")
            difficulties.append(xsi[step_rows])
            threshold_errors.append(errors[step_rows])
        else:
            item_step_rows = {key: row for key, row in rows.items() if row != location_row}
            steps = xsi[_list_step_rows(columns, item_step_rows, "step") or rating_rows]
            difficulties.append(xsi[location_row] + np.append(steps, -steps.sum()))
            threshold_errors.append(np.full(len(steps) + 1, errors[location_row]))
    first_rows = [min(rows.values()) for rows in parameter_rows.values()]
    return ItemParameters(
        columns.select_rows(first_rows, list(parameter_rows)),
        np.ones(len(first_rows)),
        -_stack_padded(difficulties),
        links=[Link.ADJACENT if len(values) > 1 else None for values in difficulties],
        has_slopes=False,
        threshold_sd=_stack_padded(threshold_errors),
    )


def _group_parameter_rows(columns: BankColumns) -> dict[str, dict[tuple[str, int], int]]:
    """Return the row of each (kind, number) of each item. A location has the key ("", 0)."""
    parameter_rows: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)
    for row, name in enumerate(columns.item_names):
        match = _STEP_ROW_NAME.fullmatch(name)
        item_name = (match[1] or "") if match else name
        key = (match[2], int(match[3])) if match else ("", 0)
        if parameter_rows[item_name].setdefault(key, row) != row:
            columns.reject_items(
                np.arange(columns.row_count) == row, "another row has the same name."
            )
    return parameter_rows


def _list_step_rows(columns: BankColumns, rows: dict[tuple[str, int], int], kind: str) -> list[int]:
    """Return the values of `rows` in order, if their keys are `kind` with the numbers 1, 2, ..."""
    expected_keys = [(kind, number + 1) for number in range(len(rows))]
    if unexpected_rows := [rows[key] for key in rows.keys() - set(expected_keys)]:
        columns.reject_items(
            np.isin(np.arange(columns.row_count), unexpected_rows),
            "the other rows of this item are missing or of another design. Use TAM's $item table.",
        )
    return [rows[key] for key in expected_keys]


def _stack_padded(rows: list[Floats]) -> Floats:
    matrix = np.full((len(rows), max(map(len, rows))), np.nan)
    for matrix_row, values in zip(matrix, rows, strict=True):
        matrix_row[: len(values)] = values
    return matrix
