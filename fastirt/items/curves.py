"""Characteristic curves and Fisher information, with pointwise 95% credible bands."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastirt.items.bank import Bank
from fastirt.utils.arrays import Floats, select_spaced_indices
from fastirt.utils.threads import ParallelMap

MIN_DRAW_COUNT = 40
MAX_DRAW_COUNT = 400
DRAWS_PER_TASK = 16
# The number of probabilities to evaluate for one chart, unless MIN_DRAW_COUNT requires more.
MAX_PROBABILITY_COUNT = 8_000_000
# Information is evaluated for chunks of theta that fit in the processor's cache.
CATEGORY_THETA_PAIRS_PER_CHUNK = 250_000
MIN_THETAS_PER_CHUNK = 8
BAND_QUANTILES = (0.025, 0.5, 0.975)
LOGIT_DIFFERENCE_STEP = 1e-3


class CurveBands(NamedTuple):
    """Pointwise posterior quantiles of shape (curve, theta), equal for a bank without draws."""

    lower: Floats
    median: Floats
    upper: Floats


def choose_difference_step(bank: Bank) -> float:
    """Return a finite-difference step in theta that suits the steepest item of `bank`."""
    return LOGIT_DIFFERENCE_STEP / (float(np.abs(bank.point.slope).max()) or 1.0)


def compute_category_information(bank: Bank, theta: Floats, packed: Floats | None = None) -> Floats:
    """Return each category's term of the Fisher information at `theta`, as (category, theta).

    `packed` holds the item parameters, and defaults to the point estimate of `bank`.
    """
    step = choose_difference_step(bank)
    shifted_theta = np.concatenate([theta + step, theta - step])
    probabilities = bank.compute_category_probabilities(shifted_theta, packed)
    return estimate_information(
        probabilities[:, : len(theta)], probabilities[:, len(theta) :], step
    )


def estimate_information(
    upper_probabilities: Floats, lower_probabilities: Floats, step: float
) -> Floats:
    """Return the information terms from category probabilities at theta + `step` and - `step`.

    An item's information is the sum over its categories of P'^2 / P, where P is the category
    probability. The equivalent form 4 (sqrt P)'^2 is used, because it is defined where P is 0.
    """
    information: Floats = np.sqrt(upper_probabilities)
    information -= np.sqrt(lower_probabilities)
    information *= information
    information *= step**-2
    return information


def compute_category_curves(bank: Bank, theta: Floats, parallel_map: ParallelMap) -> CurveBands:
    """Return the probability at `theta` of each category of each item of `bank`."""

    def evaluate_curves(packed: Floats) -> Floats:
        return bank.compute_category_probabilities(theta, packed)

    return _compute_bands(bank, evaluate_curves, len(theta), parallel_map)


def compute_expected_score_curves(
    bank: Bank, theta: Floats, parallel_map: ParallelMap
) -> CurveBands:
    """Return the expected score at `theta` on each item of `bank`, with scores counted from 0."""
    parameter_index = bank.parameter_index
    categories = np.arange(parameter_index.total_category_count)
    score_matrix = np.zeros((bank.item_count, len(categories)))
    score_matrix[parameter_index.category_item_indices, categories] = parameter_index.category_ranks

    def evaluate_curves(packed: Floats) -> Floats:
        return np.asarray(score_matrix @ bank.compute_category_probabilities(theta, packed))

    return _compute_bands(bank, evaluate_curves, len(theta), parallel_map)


def compute_information_curve(
    bank: Bank, theta: Floats, item_weights: Floats, parallel_map: ParallelMap
) -> CurveBands:
    """Return the sum of the item information of `bank` at `theta`, weighted by `item_weights`."""
    category_weights = np.repeat(item_weights, bank.category_counts)
    chunk_size = max(MIN_THETAS_PER_CHUNK, CATEGORY_THETA_PAIRS_PER_CHUNK // len(category_weights))
    theta_chunks = np.split(theta, range(chunk_size, len(theta), chunk_size))

    def evaluate_curves(packed: Floats) -> Floats:
        chunk_information = [
            category_weights @ compute_category_information(bank, chunk, packed)
            for chunk in theta_chunks
        ]
        return np.concatenate(chunk_information)[None]

    return _compute_bands(bank, evaluate_curves, 2 * len(theta), parallel_map)


def _compute_bands(
    bank: Bank,
    evaluate_curves: Callable[[Floats], Floats],
    evaluation_count: int,
    parallel_map: ParallelMap,
) -> CurveBands:
    """Return quantiles over draws of `evaluate_curves`, a function of packed item parameters.

    `evaluation_count` is the number of thetas at which one call evaluates the probabilities.
    """
    parameters = bank.draws_or_point
    probabilities_per_draw = evaluation_count * bank.parameter_index.total_category_count
    draw_limit = min(MAX_PROBABILITY_COUNT // probabilities_per_draw, MAX_DRAW_COUNT)
    draw_count = min(len(parameters), max(MIN_DRAW_COUNT, draw_limit))
    draw_indices = select_spaced_indices(draw_count, len(parameters))
    packed_draws = parameters.select_draws(draw_indices).packed
    curve_draws = np.empty((*evaluate_curves(packed_draws[0]).shape, draw_count), np.float32)

    def evaluate_batch(start: int) -> None:
        batch = slice(start, start + DRAWS_PER_TASK)
        curves = np.array([evaluate_curves(packed) for packed in packed_draws[batch]])
        curve_draws[..., batch] = curves.transpose(1, 2, 0)

    list(parallel_map(evaluate_batch, range(0, draw_count, DRAWS_PER_TASK)))
    # np.quantile of the curves is several times slower than a sort, so it computes only the ranks.
    # With the Weibull method, the k-th smallest of n draws is the quantile k / (n + 1).
    ranks = np.quantile(np.arange(draw_count), BAND_QUANTILES, method="weibull")
    curve_draws.sort()
    return CurveBands(*(curve_draws[..., round(rank)].astype(float) for rank in ranks))
