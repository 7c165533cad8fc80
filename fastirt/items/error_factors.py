"""The columns of an item table that state how the errors of its parameters are correlated.

The items of a calibration share the error of its origin and unit, which does not average out over
anchors. A factor analysis of the posterior draws finds such common errors.
"""

import numpy as np
from numpy.dtypes import StringDType

from fastirt.items.bank import Bank, BankParameters
from fastirt.items.error_blocks import (
    ErrorBlocks,
    compute_difficulty_errors,
    compute_unique_power,
    list_error_blocks,
)
from fastirt.items.parameter_index import pack_item_parameters
from fastirt.utils.arrays import Array, Floats

# One population has two common errors. Each further group or booklet adds two smaller ones.
MAX_FACTOR_COUNT = 6
ITERATION_COUNT = 20
DECIMAL_PLACES = 4
MIN_ERROR_SD = 1e-9  # a smaller sd is the rounding error of a constant


def build_correlation_columns(bank: Bank) -> dict[str, Array]:
    """Return the columns `correlations` and `error_loadings`, or none if `bank` has no draws."""
    if bank.draws is None:
        return {}
    groups = list_error_blocks(bank)
    errors = _Errors(bank, bank.draws)
    correlation_cells = np.empty(bank.item_count, StringDType())
    for group in groups:
        rows, columns = np.tril_indices(group.parameter_indices.shape[1], -1)
        correlations = _compute_block_covariances(errors.standardized, group)[:, rows, columns]
        correlation_cells[group.item_indices] = list(map(_format_numbers, correlations))
    errors.remove_shared_steps(groups)
    loadings = _estimate_loadings(errors.standardized, groups)
    loading_cells = np.empty(bank.item_count, StringDType())
    for group in groups:
        item_loadings = loadings[group.parameter_indices].mT
        loading_cells[group.item_indices] = list(map(_format_numbers, item_loadings))
    return {"correlations": correlation_cells, "error_loadings": loading_cells}


class _Errors:
    """The standardized errors of `draws`, with shape (parameter, draw). Constants have 0."""

    def __init__(self, bank: Bank, draws: BankParameters) -> None:
        difficulty_errors = compute_difficulty_errors(bank, draws.slope, draws.intercept)
        errors = pack_item_parameters(draws.slope, difficulty_errors, draws.guessing).T.copy()
        errors -= errors.mean(axis=1, keepdims=True)
        sds = errors.std(axis=1, keepdims=True)
        self._sds = np.where(sds > MIN_ERROR_SD, sds, 0.0)
        self._inverse_sds = 1 / np.where(sds > MIN_ERROR_SD, sds, np.inf)
        self.standardized = errors * self._inverse_sds

    def remove_shared_steps(self, groups: list[ErrorBlocks]) -> None:
        """Keep only the location's error of a rating scale item, so no factor is spent on steps."""
        for group in groups:
            if group.family.has_shared_steps:
                indices = group.parameter_indices
                location = np.mean(self.standardized[indices] * self._sds[indices], axis=1)
                self.standardized[indices] = location[:, None] * self._inverse_sds[indices]


def _compute_block_covariances(errors: Floats, group: ErrorBlocks) -> Floats:
    blocks = errors[group.parameter_indices]
    return np.asarray(blocks @ blocks.mT / errors.shape[1])


def _estimate_loadings(errors: Floats, groups: list[ErrorBlocks]) -> Floats:
    """Return maximum likelihood loadings (parameter, factor), with a unique block for each item.

    Given the unique covariance, the loadings are the leading eigenvectors of the whitened
    covariance. Each iteration takes one step of subspace iteration towards them. Factors within
    the Marchenko-Pastur bulk are Monte Carlo error, and are dropped.
    """
    draw_count = errors.shape[1]
    varying_count = int(np.count_nonzero(errors.any(axis=1)))
    covariances = [_compute_block_covariances(errors, group) for group in groups]
    noise_limit = (1 + np.sqrt(varying_count / draw_count)) ** 2
    shape = (len(errors), min(MAX_FACTOR_COUNT, varying_count))
    loadings = np.zeros(shape)
    products = np.random.default_rng(0).standard_normal(shape)

    def whiten_vectors(vectors: Floats, whitenings: list[Floats]) -> Floats:
        whitened = np.zeros(shape)
        for (_, _, indices), whitening in zip(groups, whitenings, strict=True):
            whitened[indices] = whitening @ vectors[indices]
        return whitened

    for _ in range(ITERATION_COUNT):
        whitenings = [
            compute_unique_power(covariance, loadings[group.parameter_indices], -0.5)
            for group, covariance in zip(groups, covariances, strict=True)
        ]
        basis = np.linalg.qr(products)[0]
        scores = errors.T @ whiten_vectors(basis, whitenings)
        score_covariances = errors @ scores / draw_count
        products = whiten_vectors(score_covariances, whitenings)
        eigenvalues, rotation = np.linalg.eigh(basis.T @ products)
        # Regression on the scores keeps the loadings within the covariance, in every iteration.
        retained = np.where(eigenvalues > noise_limit, eigenvalues, 1.0)
        loadings = score_covariances @ rotation * (np.sqrt(retained - 1) / retained)
    return np.asarray(loadings[:, loadings.any(axis=0)][:, ::-1])


def _format_numbers(values: Floats) -> str:
    # The brackets keep a spreadsheet from reading the cell as a number or a formula.
    numbers = (f"{value:z.{DECIMAL_PLACES}f}" for value in values.ravel().tolist())
    return f"[{' '.join(numbers)}]"
