"""Approximate item parameters from category frequencies, to initialize chains and optimizers."""

import numpy as np

from fastirt.items.bank import BankParameters
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Floats, concatenate_ranges

# The approximate ratio of a logit conditional on theta to the logit marginal over theta.
LOGIT_ATTENUATION = 1.2
INITIAL_LOWER_ASYMPTOTE = 0.2
MAX_GUESSED_PROPORTION = 0.7  # of an item's correct responses


def estimate_initial_items(
    index: ItemParameterIndex,
    category_frequencies: Floats,
    spec: ModelSpec,
    loadings: Floats | None,
) -> tuple[BankParameters, Floats]:
    """Return one draw of approximate item parameters, and each intercept's approximate sd.

    Parameters
    ----------
    index : ItemParameterIndex
        The items.
    category_frequencies : ndarray
        The number of responses in each category of each item.
    spec : ModelSpec
        The parameters are on the scale of its reference mean and sd.
    loadings : ndarray or None
        The items' loadings on the first principal component, if slopes are signed.
    """
    slope = np.ones(index.item_count)
    if loadings is not None:
        slope = np.clip(6 * loadings / index.threshold_counts, -2, 2)
    slope = np.where(index.has_free_slope, slope, 1) / spec.reference_sd
    slope = np.where(index.has_unit_slope, 1, slope)
    guessing = np.where(index.has_guessing, INITIAL_LOWER_ASYMPTOTE, 0.0)
    intercept, intercept_sds = _estimate_intercepts(index, category_frequencies + 0.5, guessing)
    intercept -= spec.reference_mean * np.repeat(slope, index.threshold_counts)
    parameters = BankParameters(
        slope[None], intercept[None], guessing[None], mean=np.zeros(1), sd=np.ones(1)
    )
    return parameters, intercept_sds


def _estimate_intercepts(
    index: ItemParameterIndex, frequencies: Floats, guessing: Floats
) -> tuple[Floats, Floats]:
    """Return the intercepts for a standard normal theta, and their approximate sds."""
    offsets = index.category_offsets
    items = index.threshold_item_indices
    lower_categories = concatenate_ranges(offsets[:-1], index.threshold_counts)
    upper_categories = lower_categories + 1
    cumulative_frequencies = np.append(0, np.cumsum(frequencies))
    is_adjacent = index.is_adjacent[items]
    count_below = np.where(
        is_adjacent,
        frequencies[lower_categories],
        cumulative_frequencies[upper_categories] - cumulative_frequencies[offsets[items]],
    )
    count_above = np.where(
        is_adjacent,
        frequencies[upper_categories],
        cumulative_frequencies[offsets[items + 1]] - cumulative_frequencies[upper_categories],
    )
    guessed_count = np.minimum(
        guessing[items] * (count_above + count_below), MAX_GUESSED_PROPORTION * count_above
    )
    intercept = LOGIT_ATTENUATION * np.log((count_above - guessed_count) / count_below)
    sds = np.sqrt(1 / frequencies[lower_categories] + 1 / frequencies[upper_categories])
    return intercept, sds
