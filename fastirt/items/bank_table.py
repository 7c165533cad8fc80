"""Conversion of a bank to the item table, which `read_bank` reads back."""

import csv
import io

import numpy as np
from numpy.dtypes import StringDType

from fastirt.items.bank import Bank, BankParameters
from fastirt.items.omission_columns import build_omission_columns
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Floats

CATEGORY_SEPARATOR = "|"  # not a comma, because a spreadsheet may parse 0,1 as a number
UNCERTAINTY_STATISTICS = ("sd", "lower", "upper")
INTERVAL_QUANTILES = (0.025, 0.975)
MAX_VALUES_PER_CHUNK = 2_000_000  # bounds the size of temporary arrays


def build_bank_table(bank: Bank) -> Table:
    """Return a row for each item of `bank`: parameters, categories, population and uncertainty."""
    point = bank.point
    parameter_index = bank.parameter_index
    # Rounding to 15 digits restores the decimal value of a difficulty that was read from a table.
    difficulty = np.array([float(f"{value:z.15g}") for value in bank.difficulty.tolist()])
    columns: dict[str, Array] = {
        "item": np.array(bank.items, StringDType()),
        "model": np.array(bank.family_names, StringDType()),
        "a": point.slope[0],
        **_pivot_thresholds(parameter_index, "b", difficulty),
    }
    if parameter_index.has_guessing.any():
        columns["guessing"] = np.where(parameter_index.has_guessing, point.guessing[0], np.nan)
    if bank.category_labels is not None:
        joined_labels = list(map(_join_category_labels, bank.category_labels))
        columns["categories"] = np.array(joined_labels, StringDType())
    if not bank.population_assumed:
        columns["population_mean"] = np.repeat(point.mean, bank.item_count)
        columns["population_sd"] = np.repeat(point.sd, bank.item_count)
    if bank.reference_population is not None:
        reference_mean, reference_sd = bank.reference_population
        columns["reference_mean"] = np.full(bank.item_count, reference_mean)
        columns["reference_sd"] = np.full(bank.item_count, reference_sd)
    columns |= build_omission_columns(bank.coding_rules, bank.item_count)
    if np.isnan(difficulty).any():  # an item with slope 0 has intercepts but no difficulty
        intercept = np.where(np.isnan(difficulty), point.intercept[0], np.nan)
        columns |= _pivot_thresholds(parameter_index, "intercept", intercept)
    if bank.draws is not None:
        columns |= _build_uncertainty_columns(bank, bank.draws)
    return Table(columns)


def _build_uncertainty_columns(bank: Bank, draws: BankParameters) -> dict[str, Floats]:
    """Return the posterior sd and central 95% interval of each parameter column."""
    parameter_index = bank.parameter_index
    summaries = {
        "a": _summarize_draws(draws.slope),
        **_pivot_thresholds(parameter_index, "b", _summarize_difficulties(bank, draws)),
    }
    if parameter_index.has_guessing.any():
        guessing_summary = _summarize_draws(draws.guessing)
        summaries["guessing"] = np.where(parameter_index.has_guessing, guessing_summary, np.nan)
    return {
        f"{name}_{statistic}": column
        for name, summary in summaries.items()
        for statistic, column in zip(UNCERTAINTY_STATISTICS, summary, strict=True)
    }


def _summarize_difficulties(bank: Bank, draws: BankParameters) -> Floats:
    """Return `UNCERTAINTY_STATISTICS` of the difficulties, with shape (statistic, threshold)."""
    summary = np.empty((len(UNCERTAINTY_STATISTICS), bank.parameter_index.threshold_count))
    for chunk in _split_columns(draws.intercept):
        item_indices = bank.parameter_index.threshold_item_indices[chunk]
        slope = draws.slope[:, item_indices]
        intercept = draws.intercept[:, chunk]
        with np.errstate(divide="ignore", invalid="ignore"):
            # The sd is by the delta method: the ratio has no variance if the slope can be near 0.
            logit = slope * bank.difficulty[chunk] + intercept
            summary[0, chunk] = _compute_sd(logit) / np.abs(bank.point.slope[0, item_indices])
            summary[1:, chunk] = _compute_interval(-intercept / slope)
    return summary


def _summarize_draws(draws: Floats) -> Floats:
    """Return `UNCERTAINTY_STATISTICS` of each column of `draws`, with the statistic first."""
    chunks = (draws[:, columns] for columns in _split_columns(draws))
    return np.hstack(
        [np.vstack([_compute_sd(chunk), _compute_interval(chunk)]) for chunk in chunks]
    )


def _compute_sd(draws: Floats) -> Floats:
    # Subtracting the first draw makes the sd of a fixed parameter exactly 0.
    sd: Floats = np.std(draws - draws[0], axis=0)
    return sd


def _compute_interval(draws: Floats) -> Floats:
    draws_by_parameter = draws.T.copy()  # contiguous rows are faster to partition
    return np.quantile(draws_by_parameter, INTERVAL_QUANTILES, axis=1, overwrite_input=True)


def _split_columns(draws: Floats) -> list[slice]:
    chunk_width = max(1, MAX_VALUES_PER_CHUNK // len(draws))
    return [slice(start, start + chunk_width) for start in range(0, draws.shape[1], chunk_width)]


def _pivot_thresholds(
    parameter_index: ItemParameterIndex, prefix: str, values: Floats
) -> dict[str, Floats]:
    """Split `values` of shape (..., threshold) into numbered columns of shape (..., item).

    An item with fewer thresholds than there are columns has NaN in the remaining ones.
    """
    column_count = int(parameter_index.threshold_counts.max())
    pivoted_values = np.full((*values.shape[:-1], column_count, parameter_index.item_count), np.nan)
    pivoted_values[..., parameter_index.threshold_ranks, parameter_index.threshold_item_indices] = (
        values
    )
    return {f"{prefix}{rank + 1}": pivoted_values[..., rank, :] for rank in range(column_count)}


def _join_category_labels(labels: tuple[str, ...]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=CATEGORY_SEPARATOR).writerow(labels)
    return buffer.getvalue().removesuffix("\r\n")
