"""Conversion of an item table's standard errors to draws, which stand in for a run's posterior."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastirt.errors import InputError
from fastirt.items.bank import Bank, BankParameters
from fastirt.items.error_approximation import APPROXIMATE_FACTOR_COUNT, approximate_error_structure
from fastirt.items.error_blocks import ErrorBlocks, compute_unique_power, list_error_blocks
from fastirt.items.parameter_index import pack_item_parameters
from fastirt.items.shared_parameters import label_shared_parameter_sets
from fastirt.utils.arrays import Booleans, Floats
from fastirt.utils.blas import limit_blas_threads
from fastirt.utils.formatting import quote_value

MIN_DRAW_COUNT = 100
MAX_DRAW_COUNT = 4000
MAX_VALUE_COUNT = 2_000_000
GUESSING_RANGE = (1e-4, 0.95)


class TableErrors(NamedTuple):
    """The columns of an item table that describe its errors. NaN means no error.

    Parameters
    ----------
    slope_sd, guessing_sd : ndarray of shape (item,)
        The standard errors of the slopes and the lower asymptotes.
    threshold_sd : ndarray of shape (item, threshold)
        The standard errors of the difficulties, or of the intercepts if `is_intercept_sd`.
    is_intercept_sd : bool
        The parameterization of `threshold_sd`.
    correlations, loadings : sequence of str, optional
        The cells that `build_correlation_columns` writes. Without them they are approximated.
    """

    slope_sd: Floats
    threshold_sd: Floats
    guessing_sd: Floats
    is_intercept_sd: bool = False
    correlations: Sequence[str] | None = None
    loadings: Sequence[str] | None = None


def attach_table_errors(bank: Bank, errors: TableErrors) -> Bank:
    """Return `bank` with draws that have the `errors`. They are the same in every call."""
    sds = _pack_standard_errors(bank, errors)
    if not sds.any():
        return bank
    draw_count = int(np.clip(MAX_VALUE_COUNT // len(sds), MIN_DRAW_COUNT, MAX_DRAW_COUNT))
    with limit_blas_threads():
        z_scores = _draw_z_scores(bank, errors, draw_count)
    draws = _convert_to_parameters(bank, z_scores, sds, errors.is_intercept_sd)
    is_uncertain = np.bincount(bank.parameter_index.parameter_item_indices, sds) > 0
    _restore_constraints(bank, draws, is_uncertain)
    return replace(bank, draws=draws, has_table_errors=True)


def _pack_standard_errors(bank: Bank, errors: TableErrors) -> Floats:
    index = bank.parameter_index
    missing_count = max(int(index.threshold_counts.max()) - errors.threshold_sd.shape[1], 0)
    threshold_sd = np.pad(errors.threshold_sd, [(0, 0), (0, missing_count)])
    sds = pack_item_parameters(
        np.where(index.has_unit_slope, 0, errors.slope_sd),
        threshold_sd[index.threshold_item_indices, index.threshold_ranks],
        np.where(index.has_guessing, errors.guessing_sd, 0),
    )
    is_invalid = (sds < 0) | np.isinf(sds)
    if is_invalid.any():
        item = bank.items[index.parameter_item_indices[is_invalid.argmax()]]
        raise InputError(
            f"Item {quote_value(item)} has the standard error {sds[is_invalid][0]:g}. Give a "
            "positive number, or leave the cell blank if the parameter is exact."
        )
    return np.nan_to_num(sds)


def _draw_z_scores(bank: Bank, errors: TableErrors, draw_count: int) -> Floats:
    """Return correlated standard normal draws, with shape (draw, packed parameter)."""
    structures = [
        (group, *_build_error_structure(bank, errors, group)) for group in list_error_blocks(bank)
    ]
    rng = np.random.default_rng(0)
    factor_count = max(loadings.shape[2] for _, _, loadings in structures)
    factors = _draw_standardized(rng, (factor_count, draw_count))
    z_scores = np.zeros((bank.parameter_index.parameter_count, draw_count))
    for group, correlations, loadings in structures:
        unique_errors = _draw_standardized(rng, (*group.parameter_indices.shape, draw_count))
        z_scores[group.parameter_indices] = (
            compute_unique_power(correlations, loadings, 0.5) @ unique_errors
            + loadings @ factors[: loadings.shape[2]]
        )
    return z_scores.T


def _draw_standardized(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    values = rng.standard_normal(shape)
    values -= values.mean(axis=-1, keepdims=True)
    return np.asarray(values / values.std(axis=-1, keepdims=True))


def _build_error_structure(
    bank: Bank, errors: TableErrors, group: ErrorBlocks
) -> tuple[Floats, Floats]:
    """Return the correlations and loadings of `group`, from its cells where it has both.

    The first factors belong to the approximation, and the table's own factors follow.
    """
    correlations, loadings = approximate_error_structure(bank, group, errors.is_intercept_sd)
    if errors.correlations is None or errors.loadings is None:
        return correlations, loadings
    size = group.parameter_indices.shape[1]
    rows, columns = np.tril_indices(size, -1)
    stated_loadings = {}
    for rank, item in enumerate(group.item_indices.tolist()):
        if not errors.correlations[item].strip() or not errors.loadings[item].strip():
            continue
        values = _parse_correlations(errors.correlations[item])
        item_loadings = _parse_correlations(errors.loadings[item])
        if values is None or item_loadings is None or len(values) != len(rows):
            raise _build_cell_error(bank.items[item])
        if len(item_loadings) % size:
            raise _build_cell_error(bank.items[item])
        correlations[rank, rows, columns] = values
        correlations[rank, columns, rows] = values
        stated_loadings[rank] = item_loadings.reshape(-1, size).T
    factor_count = max((values.shape[1] for values in stated_loadings.values()), default=0)
    loadings = np.pad(loadings, [(0, 0), (0, 0), (0, factor_count)])
    for rank, values in stated_loadings.items():
        loadings[rank] = 0
        loadings[rank, :, APPROXIMATE_FACTOR_COUNT:][:, : values.shape[1]] = values
    return correlations, loadings


def _parse_correlations(cell: str) -> Floats | None:
    try:
        values = np.array(cell.strip("[] ").split(), dtype=float)
    except ValueError:
        return None
    return values if np.all(np.abs(values) <= 1) else None


def _build_cell_error(item: str) -> InputError:
    return InputError(
        f"Item {quote_value(item)}: the cells correlations and error_loadings do not match its "
        "parameters. Export the table again, or empty both cells to have them approximated."
    )


def _convert_to_parameters(
    bank: Bank, z_scores: Floats, sds: Floats, is_intercept_sd: bool
) -> BankParameters:
    """Return parameters whose means are the point estimate, and whose errors have the `sds`."""
    index = bank.parameter_index
    point = bank.point
    slope_z, _, guessing_z = index.unpack_parameters(z_scores)
    slope_sd, _, guessing_sd = index.unpack_parameters(sds)
    slope_errors, intercept_errors, _ = index.unpack_parameters(z_scores * sds)
    if not is_intercept_sd:
        items = index.threshold_item_indices
        intercept_errors = -point.slope[0, items] * intercept_errors
        intercept_errors -= slope_errors[:, items] * np.nan_to_num(bank.difficulty)
    is_signed = np.any(point.slope <= 0)
    guessing = _convert_to_lognormal(point.guessing, guessing_sd, guessing_z)
    return BankParameters(
        slope=np.ascontiguousarray(
            point.slope + slope_errors
            if is_signed
            else _convert_to_lognormal(point.slope, slope_sd, slope_z)
        ),
        intercept=np.ascontiguousarray(point.intercept + intercept_errors),
        guessing=np.ascontiguousarray(
            np.where(index.has_guessing, np.clip(guessing, *GUESSING_RANGE), 0.0)
        ),
        mean=point.mean.repeat(len(z_scores)),
        sd=point.sd.repeat(len(z_scores)),
    )


def _convert_to_lognormal(mean: Floats, sd: Floats, z_scores: Floats) -> Floats:
    log_variance = np.log1p((sd / np.where(mean > 0, mean, np.inf)) ** 2)
    return np.asarray(mean * np.exp(np.sqrt(log_variance) * z_scores - log_variance / 2))


def _restore_constraints(bank: Bank, draws: BankParameters, is_uncertain: Booleans) -> None:
    """Order the graded thresholds and equate the shared parameters of `draws`, in place."""
    index = bank.parameter_index
    set_labels = label_shared_parameter_sets(bank, bank.point)
    for family, group_items, _ in list_error_blocks(bank):
        items = group_items[is_uncertain[group_items]]
        if not len(items):
            continue
        thresholds = index.get_threshold_indices(items).reshape(len(items), -1)
        _, first_ranks, set_ranks = np.unique(
            set_labels[items], return_index=True, return_inverse=True
        )
        representatives = first_ranks[set_ranks]
        intercepts = draws.intercept[:, thresholds]
        if family.has_shared_slope:
            draws.slope[:, items] = draws.slope[:, items[representatives]]
        elif family.has_shared_steps:
            locations = intercepts.mean(axis=2, keepdims=True)
            steps = intercepts - locations
            draws.intercept[:, thresholds] = locations + steps[:, representatives]
        elif not family.is_adjacent and thresholds.shape[1] > 1:
            draws.intercept[:, thresholds] = -np.sort(-intercepts, axis=2)
