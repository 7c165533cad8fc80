"""The parameter file (-prm.txt) of flexMIRT, whose lines have tab-separated fields and no header.

Every line begins with its type (1 for an item, 0 for a group), a label, the group's number and the
number of factors.
"""

import math
from typing import NamedTuple

import numpy as np

from fastirt.data.labels import parse_float
from fastirt.data.responses import MISSING_CATEGORY
from fastirt.errors import InputError
from fastirt.readers.banks.columns import MAX_PARAMETER_MAGNITUDE
from fastirt.readers.banks.formats import FLEXMIRT
from fastirt.readers.tabular.text_table import TextTable
from fastirt.utils.formatting import quote_value
from fastirt.utils.notes import warn_about_data

ITEM_RECORD = 1
GROUP_RECORD = 0
THREE_PL_MODEL = 1
GRADED_MODEL = 2
NOMINAL_MODEL = 3
TREND_CONTRASTS = 0


class _Item(NamedTuple):
    label: str
    model: str
    slope: float
    guessing: float | None
    intercepts: tuple[float, ...]


def parse_parameter_file(source_name: str, text: str) -> TextTable:
    """Convert `text` to a plain item table, with the population of the first group."""
    item_lines: dict[_Item, int] = {}  # an item that is equal in several groups occurs once
    populations: dict[float, tuple[float, float, bool]] = {}
    for line_number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        location = f"{source_name}, line {line_number}"
        label, (record_type, group, factor_count, *values) = _split_line(location, line)
        if factor_count != 1:
            raise InputError(f"{location}: found {factor_count:g} factors; a bank must have one.")
        if record_type == ITEM_RECORD:
            item_lines.setdefault(_parse_item(location, label, values), line_number)
        elif record_type == GROUP_RECORD:
            populations[group] = _parse_population(location, values)
        else:
            raise InputError(f"{location}: expected an item (type 1) or a group (type 0).")
    if not populations:
        raise InputError(
            f"{source_name} has no group line (type 0), with which flexMIRT ends its parameter "
            "file. The file may be truncated."
        )
    mean, sd, has_histogram = populations[min(populations)]
    if has_histogram:
        warn_about_data(
            f"{source_name}: the population's empirical histogram is replaced by a normal "
            "distribution with the same mean and variance."
        )
    if len(populations) > 1:
        warn_about_data(
            f"{source_name} has {len(populations)} groups, and the population is that of the first."
        )
    width = max((len(item.intercepts) for item in item_lines), default=0)
    header = ["item", "model", "a", "guessing", "population_mean", "population_sd"]
    header += [f"intercept{rank + 1}" for rank in range(width)]
    rows = []
    for item in item_lines:
        numbers = (item.slope, item.guessing, mean, sd, *item.intercepts)
        cells = [item.label, item.model, *("" if n is None else repr(n) for n in numbers)]
        rows.append(cells + [""] * (len(header) - len(cells)))
    return TextTable(source_name, header, rows, list(item_lines.values()), title=FLEXMIRT.name)


def _split_line(location: str, line: str) -> tuple[str, list[float]]:
    """Return the label of `line`, and its other fields."""
    fields = [field.strip() for field in line.strip().split("\t")]
    if len(fields) < 7:
        raise InputError(f"{location}: expected a flexMIRT record of 7 or more fields.")
    label = fields.pop(1)
    numbers = []
    for field in fields:
        number = parse_float(field)
        if number is None or abs(number) >= MAX_PARAMETER_MAGNITUDE:
            raise InputError(f"{location}: {quote_value(field)} is not a finite number.")
        numbers.append(number)
    return label, numbers


def _parse_item(location: str, label: str, values: list[float]) -> _Item:
    model, category_count, *parameters = values
    threshold_count = int(category_count) - 1
    parameter_counts: dict[float, int] = {
        THREE_PL_MODEL: 3 if threshold_count == 1 else 0,
        GRADED_MODEL: threshold_count + 1,
        NOMINAL_MODEL: 2 * threshold_count + 3,
    }
    if not 0 < threshold_count < MISSING_CATEGORY or len(parameters) != parameter_counts.get(model):
        raise InputError(
            f"{location}, item {quote_value(label)}: model {model:g} with {category_count:g} "
            f"categories and {len(parameters)} parameters is not a 3PL, graded or GPC item."
        )
    if model == THREE_PL_MODEL:
        guessing_logit, intercept, slope = parameters
        guessing = (1 + math.tanh(guessing_logit / 2)) / 2
        return _Item(label, "3pl", slope, guessing, (intercept,))
    if model == GRADED_MODEL:
        *intercepts, slope = parameters
        return _Item(label, "grm" if threshold_count > 1 else "2pl", slope, None, tuple(intercepts))
    return _parse_partial_credit_item(location, label, parameters, threshold_count)


def _parse_partial_credit_item(
    location: str, label: str, parameters: list[float], threshold_count: int
) -> _Item:
    """Convert a nominal item whose scoring function is linear (Thissen, Cai & Bock 2010)."""
    score_contrast_type, *score_contrasts = parameters[: threshold_count + 1]
    slope, intercept_contrast_type, *intercept_contrasts = parameters[threshold_count + 1 :]
    is_trend = score_contrast_type == intercept_contrast_type == TREND_CONTRASTS
    if not is_trend or score_contrasts[0] != 1 or any(score_contrasts[1:]):
        raise InputError(
            f"{location}, item {quote_value(label)}: it is a nominal item, or a GPC item without "
            "trend contrasts, and fastirt reads neither."
        )
    # The trend basis is a line and then the terms of a Fourier series, one row for each category.
    categories = np.arange(threshold_count + 1)
    basis = np.sin(np.pi * np.outer(categories, np.arange(threshold_count)) / threshold_count)
    basis[:, 0] = categories
    intercepts = np.diff(basis @ np.array(intercept_contrasts))
    return _Item(label, "gpcm", slope, None, tuple(intercepts.tolist()))


def _parse_population(location: str, values: list[float]) -> tuple[float, float, bool]:
    """Return the mean, the sd and whether the group has an empirical histogram."""
    # A histogram's number of points and range precede the moments, and its weights follow them.
    has_histogram = values[0] == 1
    moments = values[3:5] if has_histogram else values[1:]
    if values[0] not in (0, 1) or len(moments) != 2 or moments[1] <= 0:
        raise InputError(f"{location}: expected the mean and the positive variance of a group.")
    return moments[0], math.sqrt(moments[1]), has_histogram
