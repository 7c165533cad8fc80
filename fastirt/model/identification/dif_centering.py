"""Separates differential item functioning from group differences in theta.

The likelihood is unchanged if a group's mean increases by c and the DIF shift of each of its items
by -slope * c. Anchors identify c. Without anchors, each draw takes the c at which most shifts are
near 0.
"""

import numpy as np

from fastirt.errors import InputError
from fastirt.model.compiled import CompiledModel
from fastirt.utils.arrays import Floats
from fastirt.utils.formatting import quote_value

MIN_COMMON_ITEM_COUNT = 3  # the smallest count in which DIF-free items can be a majority
# The bandwidth of the M-estimator, in sds of a DIF-free item's shift. The estimator is 90% as
# efficient as the mean, and shifts beyond 5 sds have no influence.
BANDWIDTH = 1.7
MIN_SHIFT_SD = 0.05  # in logits; in very large samples no item is exactly DIF-free
MAX_INFORMATIVE_VARIANCE = 1e5  # a shift with a larger variance belongs to an item with no data
REWEIGHTING_ITERATIONS = 12
RESIDUAL_VARIANCE_PROPORTION = 0.75  # of an item score's variance; theta explains the remainder


def validate_dif_design(compiled_model: CompiledModel) -> None:
    """Raise `InputError` if only the prior of `compiled_model` separates group means from DIF."""
    group_labels = compiled_model.populations.group_labels
    reference_index = compiled_model.populations.reference_index
    anchor_indices = compiled_model.anchor_indices
    has_responses = compiled_model.response_counts_by_group > 0
    if len(group_labels) < 2:
        raise InputError(
            f"--dif compares groups, but {compiled_model.spec.group!r} has only one value."
        )
    if len(anchor_indices) == compiled_model.item_count:
        raise InputError(
            "--dif assumes that anchor items have no DIF, and every item is an anchor. Remove the "
            "items to be tested for DIF from the bank."
        )
    for label, is_observed in zip(group_labels, has_responses, strict=True):
        if len(anchor_indices):
            if not is_observed[anchor_indices].any():
                raise InputError(
                    f"Group {quote_value(label)} has no responses to an anchor item, so --dif "
                    "cannot separate its mean from DIF."
                )
        elif np.count_nonzero(is_observed & has_responses[reference_index]) < MIN_COMMON_ITEM_COUNT:
            raise InputError(
                f"--dif needs {MIN_COMMON_ITEM_COUNT} items with responses from both group "
                f"{quote_value(label)} and the reference group, "
                f"{quote_value(group_labels[reference_index])}."
            )


class DifCentering:
    """Moves the common part of each group's DIF shifts in `compiled_model` into its mean."""

    def __init__(self, compiled_model: CompiledModel) -> None:
        self._reference_index = compiled_model.populations.reference_index
        variance = 1 / (_estimate_shift_information(compiled_model) + 1e-6)
        # A draw of a DIF-free item's shift has the sampling variance plus the posterior variance.
        self._shift_variance = 2 * (variance + variance[self._reference_index]) + MIN_SHIFT_SD**2

    def center_shifts(
        self, slope: Floats, group_mean: Floats, dif: Floats
    ) -> tuple[Floats, Floats]:
        """Return the identified `group_mean` and `dif`. Every array has a leading draw axis."""
        group_mean = group_mean.copy()
        shifts = dif.reshape(len(dif), *self._shift_variance.shape).copy()
        for group_index, variance in enumerate(self._shift_variance):
            if group_index != self._reference_index:
                common_shift = estimate_common_shift(slope, shifts[:, group_index], variance)
                group_mean[:, [group_index]] += common_shift
                shifts[:, group_index] -= slope * common_shift
        return group_mean, shifts.reshape(dif.shape)


def estimate_common_shift(slope: Floats, shift: Floats, variance: Floats) -> Floats:
    """Return, for each draw, the c at which `shift - slope * c` is near 0 for most items.

    This is Welsch's M-estimate, iterated from the weighted median to the nearest mode. The median
    alone is biased by items whose DIF has a common sign.

    Parameters
    ----------
    slope, shift : ndarray of shape (draw, item)
    variance : ndarray of shape (item,)
        The variance of each item's shift in the absence of DIF.

    Returns
    -------
    ndarray of shape (draw, 1)
    """
    common_shift = _compute_median_shift(slope, shift, variance)
    for _ in range(REWEIGHTING_ITERATIONS):
        residuals = shift - slope * common_shift
        weights = np.exp(residuals**2 / (-2 * BANDWIDTH**2 * variance)) * slope / variance
        numerator = np.sum(weights * shift, axis=1, keepdims=True)
        common_shift = numerator / np.sum(weights * slope, axis=1, keepdims=True)
    return common_shift


def _compute_median_shift(slope: Floats, shift: Floats, variance: Floats) -> Floats:
    """Return the weighted median of shift / slope in each draw, as a column."""
    ratios = np.divide(shift, slope, out=np.zeros_like(shift), where=slope != 0)
    order = np.argsort(ratios, axis=1)
    # The weights are inverse standard errors, capped at their median so that a few highly
    # discriminating items cannot form a majority.
    weights = np.abs(slope) / np.sqrt(variance)
    is_informative = variance < MAX_INFORMATIVE_VARIANCE
    weights = np.minimum(weights, np.median(weights[:, is_informative], axis=1, keepdims=True))
    cumulative_weights = np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1)
    is_past_median = cumulative_weights >= cumulative_weights[:, -1:] / 2
    median_ranks = np.argmax(is_past_median, axis=1, keepdims=True)
    return np.take_along_axis(ratios, np.take_along_axis(order, median_ranks, axis=1), axis=1)


def _estimate_shift_information(compiled_model: CompiledModel) -> Floats:
    """Return the approximate Fisher information for each shift, with shape (group, item)."""
    index = compiled_model.parameter_index
    item_starts = index.category_offsets[:-1]
    scores = index.category_ranks
    frequencies = compiled_model.category_frequencies + 0.5
    totals = np.repeat(np.add.reduceat(frequencies, item_starts), index.category_counts)
    proportions = frequencies / totals
    mean, mean_square, cube_sum = np.add.reduceat(
        [proportions * scores, proportions * scores**2, proportions**3], item_starts, axis=1
    )
    information_per_response = np.where(
        index.is_adjacent, mean_square - mean**2, (1 - cube_sum) / 3
    )
    response_counts = compiled_model.response_counts_by_group
    information: Floats = (
        RESIDUAL_VARIANCE_PROPORTION
        * information_per_response.reshape(response_counts.shape)
        * response_counts
    )
    return information
