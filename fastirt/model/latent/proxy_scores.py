"""A proxy for theta from the item scores, for the steps that precede the calibration."""

from typing import NamedTuple

import numpy as np

from fastirt.data.responses import Responses
from fastirt.kernels.responses.sparse_reductions import (
    compute_item_category_index,
    sum_by_column,
    sum_by_row,
)
from fastirt.model.classical_statistics import compute_centered_scores
from fastirt.model.principal_component import compute_first_principal_component
from fastirt.utils.arrays import Floats
from fastirt.utils.distributions import compute_normal_survival

NORMAL_GRID = np.linspace(-5, 5, 201)


class ProxyScores(NamedTuple):
    """Each row's mean centered item score, normalized."""

    scores: Floats
    error_variance: float  # the mean over the persons


def compute_item_signs(responses: Responses, frequencies: Floats, *, signed: bool) -> Floats:
    """Return -1 for each reverse-keyed item of a `signed` model, and 1 for any other item."""
    if not signed:
        return np.ones(responses.item_count)
    loadings = compute_first_principal_component(responses, frequencies).loadings
    return np.where(loadings < 0, -1.0, 1.0)


def compute_proxy_scores(responses: Responses, frequencies: Floats, *, signed: bool) -> ProxyScores:
    """Return the proxy of each row of `responses`, whose rows have the weights `frequencies`."""
    row_offsets = responses.row_offsets
    columns = compute_item_category_index(
        row_offsets, responses.item_index, responses.category_index, responses.category_offsets
    )
    category_frequencies = sum_by_column(
        row_offsets, columns, frequencies, responses.category_offsets[-1]
    )
    item_signs = compute_item_signs(responses, frequencies, signed=signed)
    category_scores = compute_centered_scores(responses.category_counts, category_frequencies)
    category_scores *= np.repeat(item_signs, responses.category_counts)
    response_counts = np.maximum(responses.response_counts, 1)
    scores = sum_by_row(row_offsets, columns, category_scores) / response_counts
    squares = sum_by_row(row_offsets, columns, category_scores**2) - response_counts * scores**2
    within_person_variance = frequencies @ squares / max(frequencies @ (response_counts - 1), 1)
    error_variance = np.average(within_person_variance / response_counts, weights=frequencies)
    return ProxyScores(_normalize_scores(scores, frequencies), float(error_variance))


def _normalize_scores(scores: Floats, frequencies: Floats) -> Floats:
    """Return the normal quantiles of the mid-ranks of `scores`, with their sd and a mean of 0.

    Floor and ceiling effects skew raw scores, which would bias a normal model under selection.
    """
    proportions = frequencies / frequencies.sum()
    # Rounding keeps equal raw scores tied, whatever the order in which they were summed.
    _, ranks = np.unique(scores.round(9), return_inverse=True)
    masses = np.bincount(ranks, proportions)
    mid_ranks = np.cumsum(masses) - masses / 2
    quantiles = np.interp(mid_ranks, compute_normal_survival(-NORMAL_GRID), NORMAL_GRID)[ranks]
    quantiles -= proportions @ quantiles
    variance_ratio = proportions @ scores**2 / max(proportions @ quantiles**2, 1e-12)
    return np.asarray(quantiles * np.sqrt(variance_ratio))
