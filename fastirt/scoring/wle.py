"""Weighted likelihood estimates (WLE; Warm 1989), which use no prior.

The estimate solves  d log L / d theta + J / (2 I) = 0. Here L is the likelihood, P is a category
probability, and I = sum(P'^2 / P) and J = sum(P' P'' / P) are sums over all categories of the
items that the person responded to.
"""

from typing import NamedTuple

import numpy as np

from fastirt.data.responses import Responses
from fastirt.items.bank import Bank
from fastirt.items.curves import choose_difference_step, estimate_information
from fastirt.scoring.quadrature_grid import SinhGrid, build_sinh_grid
from fastirt.scoring.reporting_scale import THETA_SCALE, ReportingScale
from fastirt.scoring.response_batches import BankResponseEncoder, split_into_batches
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.threads import ParallelMap

ITEMS_PER_CHUNK = 256
MIN_POSITIVE_VALUE = 1e-300  # a floor that keeps logarithms and quotients finite
MAX_LOG_INFORMATION = 700  # in absolute value; keeps its exponential finite
# The interpolation nodes around a root, relative to the last node before it.
NODES_BEFORE = 3
NODES_AFTER = 4
STENCIL = np.arange(-NODES_BEFORE, NODES_AFTER + 1)
BISECTION_COUNT = 30


class _WarmTerms(NamedTuple):
    """The terms of the estimating equation, each with shape (person, node)."""

    log_likelihood: Floats
    gradient: Floats
    information: Floats  # I
    bias_term: Floats  # J


TERM_COUNT = len(_WarmTerms._fields)


def compute_wle_columns(
    responses: Responses,
    bank: Bank,
    scale: ReportingScale = THETA_SCALE,
    parallel_map: ParallelMap = map,
) -> dict[str, Floats]:
    """Return the columns `wle` and `wle_se` of `responses` on `scale`.

    They use the point estimate of `bank`, and are NaN for a person whose equation has no root.
    """
    from scipy.sparse import csr_array

    encoder = BankResponseEncoder(responses, bank)
    grid = _build_grid(bank)
    step = choose_difference_step(bank)
    chunk_starts = range(0, bank.item_count, ITEMS_PER_CHUNK)
    chunks = [
        bank.select_items(bank.items[start : start + ITEMS_PER_CHUNK]) for start in chunk_starts
    ]
    first_categories = bank.parameter_index.category_offsets[chunk_starts]

    def estimate_batch(rows: Indices) -> tuple[Indices, Floats]:
        row_offsets, item_category_index = encoder.encode_rows(rows)
        indicators = csr_array(
            (np.ones(len(item_category_index)), item_category_index, row_offsets),
            shape=(len(rows), encoder.total_category_count),
        )
        if len(chunks) > 1:
            indicators = indicators.tocsc()  # for fast column slices
        term_sums = np.zeros((len(rows), TERM_COUNT * grid.node_count))
        for first_category, chunk in zip(first_categories, chunks, strict=True):
            terms = _tabulate_terms(chunk, grid.theta, step)
            term_sums += indicators[:, first_category : first_category + len(terms)] @ terms
        return rows, _solve_equation(grid, _WarmTerms(*np.split(term_sums, TERM_COUNT, axis=1)))

    results = np.full((2, responses.person_count), np.nan)
    values_per_person = 2 * TERM_COUNT * grid.node_count  # the sums, and one product
    batches = split_into_batches(responses, np.arange(responses.person_count), values_per_person)
    for rows, batch_results in parallel_map(estimate_batch, batches):
        results[:, rows] = batch_results
    estimate, standard_error = results
    return {"wle": scale.convert_to_score(estimate), "wle_se": scale.unit * standard_error}


def _build_grid(bank: Bank) -> SinhGrid:
    """Return a grid that extends well beyond every threshold, independently of the population."""
    parameters = bank.point
    has_difficulty = ~np.isnan(bank.difficulty)
    if has_difficulty.any():
        difficulty = bank.difficulty[has_difficulty]
        slope = parameters.slope[0, bank.parameter_index.threshold_item_indices][has_difficulty]
        center = float(np.median(difficulty))
        radius = np.max(np.abs(difficulty - center) + 1 / np.abs(slope))
        parameters = parameters.replace_population(center, radius)
    return build_sinh_grid(bank.parameter_index, parameters, refinement=2)


def _tabulate_terms(bank: Bank, theta: Floats, step: float) -> Floats:
    """Return each category's contribution to `_WarmTerms`, with shape (category, term * node).

    The derivatives are central differences with `step`.
    """

    def compute_probabilities(shift: float) -> Floats:
        return np.maximum(bank.compute_category_probabilities(theta + shift), MIN_POSITIVE_VALUE)

    lower_probabilities = compute_probabilities(-step)
    probabilities = compute_probabilities(0.0)
    upper_probabilities = compute_probabilities(step)
    log_lower = np.log(lower_probabilities)
    log_probability = np.log(probabilities)
    log_upper = np.log(upper_probabilities)
    log_gradient = (log_upper - log_lower) / (2 * step)
    log_curvature = (log_upper - 2 * log_probability + log_lower) / step**2
    information = estimate_information(upper_probabilities, lower_probabilities, step)
    bias_term = probabilities * log_gradient * (log_gradient**2 + log_curvature)
    first_categories = bank.parameter_index.category_offsets[:-1]
    item_terms = np.add.reduceat(np.hstack([information, bias_term]), first_categories)
    return np.hstack(
        [log_probability, log_gradient, np.repeat(item_terms, bank.category_counts, axis=0)]
    )


def _solve_equation(grid: SinhGrid, terms: _WarmTerms) -> Floats:
    """Return the estimates and their standard errors, with shape (2, person).

    Among several roots, the estimate is the one that maximizes L sqrt(I).
    """
    information = np.maximum(terms.information, MIN_POSITIVE_VALUE)
    log_information = np.log(information)
    equation = terms.gradient + terms.bias_term / (2 * information)
    objective = terms.log_likelihood + log_information / 2

    interior = slice(NODES_BEFORE, -NODES_AFTER)
    successors = slice(NODES_BEFORE + 1, -NODES_AFTER + 1)
    precedes_root = (equation[:, interior] > 0) & (equation[:, successors] <= 0)
    candidate_objective = np.where(precedes_root, objective[:, interior], -np.inf)
    root_node = np.argmax(candidate_objective, axis=1) + NODES_BEFORE
    stencil_index = (np.arange(len(root_node)), root_node + STENCIL[:, None])
    fraction = _bisect_interpolant(_compute_forward_differences(equation[stencil_index]))

    root_log_information = _evaluate_interpolant(
        _compute_forward_differences(log_information[stencil_index]), fraction
    )
    standard_error = np.exp(
        -np.clip(root_log_information, -MAX_LOG_INFORMATION, MAX_LOG_INFORMATION) / 2
    )
    estimate = grid.compute_theta(root_node + fraction)
    return np.where(precedes_root.any(axis=1), [estimate, standard_error], np.nan)


def _bisect_interpolant(differences: list[Floats]) -> Floats:
    """Return the root of a decreasing interpolant between the stencil's offsets 0 and 1."""
    fraction = np.full(len(differences[0]), 0.5)
    half_width = 0.5
    for _ in range(BISECTION_COUNT):
        half_width /= 2
        is_below_root = _evaluate_interpolant(differences, fraction) > 0
        fraction += np.where(is_below_root, half_width, -half_width)
    return fraction


def _compute_forward_differences(values: Floats) -> list[Floats]:
    return [np.diff(values, order, axis=0)[0] for order in range(len(STENCIL))]


def _evaluate_interpolant(differences: list[Floats], fraction: Floats) -> Floats:
    """Evaluate Newton's forward difference formula on `STENCIL` at the offset `fraction`."""
    value = differences[-1]
    for order in range(len(STENCIL) - 2, -1, -1):
        value = differences[order] + (fraction - STENCIL[order]) / (order + 1) * value
    return value
