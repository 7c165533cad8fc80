"""The prior of the intercepts: one hierarchy for the items' locations, and one for their gaps.

An item's location is its mean logit at the mean theta of its respondents, and a gap is the
difference between two consecutive intercepts. Neither changes if a group is shifted together with
the items that it took, so the prior does not pull linked groups together.
"""

import numpy as np

from fastirt.items.bank import BankParameters
from fastirt.kernels.numerics.densities import Density
from fastirt.kernels.responses.sparse_reductions import sum_by_column
from fastirt.model.compiled import CompiledModel
from fastirt.model.layout_builder import ParameterLayoutBuilder, PopulationValues
from fastirt.model.measurement.hierarchy import ItemEvidence, SpreadPrior, add_spread
from fastirt.model.measurement.item_parameters import ItemLayout
from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Floats, Indices

LOCATION_CENTER_PRIOR = Prior("normal", 0.0, 5.0)
LOCATION_SPREAD_PRIOR = SpreadPrior(6, 2.0)
GAP_CENTER_PRIOR = Prior("normal", 1.0, 3.0)
GAP_SPREAD_PRIOR = SpreadPrior(6, 1.25)
WIDE_SPREAD = 5.0  # of the pseudo-items of both; see `ItemEvidence`
POOLED_SPREAD_PRIOR = SpreadPrior(2, 1.0)  # of both, under --pool-items


def add_intercept_prior(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    items: Indices,
    spec: ModelSpec,
    *,
    evidence: ItemEvidence,
    initial_parameters: BankParameters,
) -> Indices:
    """Give the intercepts of `items`, which have `evidence`, the prior of `spec`.

    Return the value index of the mean theta of each item's respondents, which
    `link_respondent_means` has to define. There are none under an explicit prior.
    """
    index = item_layout.index
    thresholds = index.get_threshold_indices(items)
    if "intercept" in spec.priors:
        builder.add_prior(item_layout.intercept_indices[thresholds], spec.priors["intercept"])
        return np.empty(0, dtype=np.intp)
    initial_slopes = initial_parameters.slope[0, index.threshold_item_indices]
    initial_logits = initial_parameters.intercept[0] + spec.reference_mean * initial_slopes
    center_index = _declare_centers(
        builder, initial_logits[thresholds], np.zeros_like(thresholds), LOCATION_CENTER_PRIOR
    )
    spread_index = _declare_spread(builder, LOCATION_SPREAD_PRIOR, len(items), spec, evidence)
    respondent_mean_indices = builder.reserve_values(np.zeros(len(items)))
    builder.add_density(
        Density.NORMAL,
        _add_mean_intercepts(builder, item_layout, items),
        center_index,
        spread_index,
        slope_indices=item_layout.slope_indices[items],
        theta_indices=respondent_mean_indices,
    )
    gap_center_indices = _add_gap_prior(builder, item_layout, items, spec, evidence, initial_logits)
    if spec.pool_items:
        _name_threshold_centers(builder, center_index, gap_center_indices)
        builder.name_variable("pooled_intercept_sd", spread_index)
    return respondent_mean_indices


def link_respondent_means(
    builder: ParameterLayoutBuilder,
    model: CompiledModel,
    items: Indices,
    respondent_mean_indices: Indices,
    population_values: PopulationValues,
) -> None:
    """Define the values at `respondent_mean_indices` as the mean theta of each item's respondents.

    An item of `items` without responses takes the mean of all persons.
    """
    if not len(respondent_mean_indices):
        return
    populations = model.populations
    responses = model.responses
    frequencies = model.frequencies
    # Each row is the weight of one parameter in every population's mean.
    group_indicators = (
        populations.group_indices == group_index for group_index in range(populations.group_count)
    )
    rows = [*group_indicators, *population_values.design_matrix]
    sources = np.append(builder.variable_indices["group_mean"], population_values.regressor_indices)
    weights = np.array([np.average(row, weights=populations.sizes) for row in rows])
    weights = np.repeat(weights[:, None], len(items), axis=1)
    if len(rows) > 1 and not responses.is_complete:

        def sum_over_respondents(row_values: Floats) -> Floats:
            return sum_by_column(
                responses.row_offsets, responses.item_index, row_values, model.item_count
            )[items]

        respondent_counts = sum_over_respondents(frequencies)
        for row, item_weights in zip(rows, weights, strict=True):
            sums = sum_over_respondents(frequencies * row[populations.population_indices])
            np.divide(sums, respondent_counts, out=item_weights, where=respondent_counts > 0)
    builder.add_links(sources[:, None], respondent_mean_indices, weights)


def _declare_centers(
    builder: ParameterLayoutBuilder, initial_members: Floats, center_ids: Indices, prior: Prior
) -> Indices:
    """Declare a center under `prior` for the members with each of `center_ids`."""
    member_counts = np.bincount(center_ids)
    center_indices = builder.reserve_values(np.zeros(len(member_counts)))
    builder.declare_free(
        center_indices,
        initial_values=np.bincount(center_ids, initial_members) / member_counts,
        initial_sds=1.5 / np.sqrt(member_counts),
    )
    builder.add_prior(center_indices, prior)
    return center_indices


def _declare_spread(
    builder: ParameterLayoutBuilder,
    default_prior: SpreadPrior,
    member_count: int,
    spec: ModelSpec,
    evidence: ItemEvidence,
) -> Indices:
    prior = default_prior.add_pseudo_items(evidence.widening * member_count, WIDE_SPREAD)
    if spec.pool_items:
        prior = POOLED_SPREAD_PRIOR
    return add_spread(builder, prior, member_count=member_count, member_sd=evidence.location_sd)


def _add_mean_intercepts(
    builder: ParameterLayoutBuilder, item_layout: ItemLayout, items: Indices
) -> Indices:
    """Return the value index of the mean intercept of each of `items`."""
    index = item_layout.index
    mean_indices = item_layout.intercept_indices[index.threshold_offsets[items]]
    is_polytomous = index.threshold_counts[items] > 1
    threshold_counts = index.threshold_counts[items[is_polytomous]]
    mean_indices[is_polytomous] = builder.reserve_values(np.zeros(len(threshold_counts)))
    builder.add_links(
        item_layout.intercept_indices[index.get_threshold_indices(items[is_polytomous])],
        np.repeat(mean_indices[is_polytomous], threshold_counts),
        np.repeat(1 / threshold_counts, threshold_counts),
    )
    return mean_indices


def _add_gap_prior(
    builder: ParameterLayoutBuilder,
    item_layout: ItemLayout,
    items: Indices,
    spec: ModelSpec,
    evidence: ItemEvidence,
    initial_logits: Floats,
) -> Indices:
    """Give gap k of the items with equally many categories a common center.

    Return the value indices of the centers of the items with the most categories.
    """
    index = item_layout.index
    # Rating scale items share their gaps, so one item represents each scale.
    rating_items = items[index.has_shared_steps[items]]
    _, representatives = np.unique(index.threshold_counts[rating_items], return_index=True)
    items = np.append(items[~index.has_shared_steps[items]], rating_items[representatives])
    thresholds = index.get_threshold_indices(items)
    thresholds = thresholds[index.threshold_ranks[thresholds] > 0]
    if not len(thresholds):
        return thresholds
    gap_indices = builder.reserve_values(np.zeros(len(thresholds)))
    builder.add_links(item_layout.intercept_indices[thresholds - 1], gap_indices)
    builder.add_links(item_layout.intercept_indices[thresholds], gap_indices, -1.0)
    threshold_counts = index.threshold_counts[index.threshold_item_indices[thresholds]]
    keys = threshold_counts * threshold_counts.max() + index.threshold_ranks[thresholds]
    _, center_ids = np.unique(keys, return_inverse=True)
    initial_gaps = initial_logits[thresholds - 1] - initial_logits[thresholds]
    center_indices = _declare_centers(builder, initial_gaps, center_ids, GAP_CENTER_PRIOR)
    spread_index = _declare_spread(builder, GAP_SPREAD_PRIOR, len(thresholds), spec, evidence)
    builder.add_density(Density.NORMAL, gap_indices, center_indices[center_ids], spread_index)
    return center_indices[1 - threshold_counts.max() :]


def _name_threshold_centers(
    builder: ParameterLayoutBuilder, location_center_index: Indices, gap_center_indices: Indices
) -> None:
    """Record the thresholds of an item whose location and gaps are at their centers."""
    threshold_count = len(gap_center_indices) + 1
    center_indices = builder.reserve_variable("pooled_intercept_mean", np.zeros(threshold_count))
    is_below_gap = np.tri(threshold_count, threshold_count - 1, -1)
    builder.add_links(location_center_index, center_indices)
    builder.add_links(
        gap_center_indices, center_indices[:, None], is_below_gap.mean(axis=0) - is_below_gap
    )
