"""Finds test forms in the pattern of missing responses, and tests whether their takers differ."""

import itertools

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.kernels.responses.sparse_reductions import find_class_representatives
from fastirt.model.latent.forms import MIN_FORM_SIZE, assign_forms
from fastirt.model.latent.groups import count_represented_persons, read_groups
from fastirt.model.latent.proxy_scores import compute_item_signs
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Booleans, Floats, Indices
from fastirt.utils.distributions import compute_chi_squared_survival

MAX_SAMPLE_SIZE = 5000  # persons
MAX_SAMPLE_CELLS = 2_000_000  # persons times items
MAX_FORM_COUNT = 64
MAX_REJECTED_CANDIDATES = 4
NEIGHBOR_COUNT = 15  # the similar rows from which a form's items are read, despite omissions
MIN_RESPONSE_RATE = 0.75  # of a form's takers on its items
MIN_CONTAINMENT = 0.9  # the proportion of a set of items that must be on a form to belong to it
MIN_COVERAGE = 0.8  # the proportion of persons who must belong to a form
SIGNIFICANCE_LEVEL = 0.001
MIN_BETWEEN_FORM_SD = 0.1  # in sds of theta; two equally large forms are then 0.2 apart
# Two forms count as routed if a cut on their common items misclassifies fewer takers than this.
MAX_SUM_SCORE_ROUTING_ERROR = 0.08
MAX_ITEM_ROUTING_ERROR = 0.01


def find_nonequivalent_forms(responses: Responses, spec: ModelSpec) -> tuple[tuple[int, ...], ...]:
    """Return the item indices of each form, or () unless takers clearly differ within groups."""
    rows = _sample_rows(responses)
    response_count = responses.response_counts[rows].sum()
    is_sparse = response_count * MAX_FORM_COUNT < len(rows) * responses.item_count
    if is_sparse or len(rows) < 2 * MIN_FORM_SIZE:
        return ()
    sample = responses.select_rows(rows)
    cells = (np.repeat(np.arange(len(rows)), sample.response_counts), sample.item_index)
    is_observed = np.zeros((len(rows), sample.item_count), dtype=np.float32)
    is_observed[cells] = 1
    representatives = find_class_representatives(sample.row_offsets, sample.item_index)
    is_on_form = _find_forms(is_observed, np.bincount(representatives)[representatives])
    if len(is_on_form) < 2:
        return ()

    forms = tuple(sorted(tuple(np.flatnonzero(items).tolist()) for items in is_on_form))
    form_indices = assign_forms(sample, forms)
    weights = np.ones(len(rows)) if sample.sampling_weights is None else sample.sampling_weights
    item_signs = compute_item_signs(sample, weights, signed=spec.signed)
    scores = np.zeros(is_observed.shape)
    scores[cells] = sample.category_index * item_signs[sample.item_index]
    group_indices = read_groups(responses, spec.group, spec.reference).group_indices[rows]
    if not _have_different_means(scores, is_observed, form_indices, group_indices, weights):
        return ()
    return () if _is_routed(np.where(is_observed, scores, np.nan), forms, form_indices) else forms


def _sample_rows(responses: Responses) -> Indices:
    """Return the rows of a random sample of persons. Even spacing could alias spiraled forms."""
    counts = count_represented_persons(responses) * (responses.response_counts > 0)
    cumulative_counts = np.cumsum(counts.astype(np.intp))
    person_count = int(cumulative_counts[-1])
    sample_size = min(person_count, MAX_SAMPLE_SIZE, MAX_SAMPLE_CELLS // responses.item_count)
    persons = np.random.default_rng(0).choice(person_count, sample_size, replace=False)
    return np.searchsorted(cumulative_counts, np.sort(persons), side="right")


def _find_forms(is_observed: NDArray[np.float32], pattern_counts: Indices) -> Booleans:
    """Return a (form, item) mask. `pattern_counts` has the frequency of each row's set of items."""
    response_counts = is_observed.sum(axis=1)
    priorities = pattern_counts + response_counts / (is_observed.shape[1] + 1)
    is_remaining = np.ones(len(is_observed), dtype=bool)
    is_covered = ~is_remaining
    candidates: list[Booleans] = []
    rejected_count = 0
    while (
        is_remaining.sum() >= MIN_FORM_SIZE
        and len(candidates) < MAX_FORM_COUNT
        and rejected_count < MAX_REJECTED_CANDIDATES
    ):
        seed_items = is_observed[np.argmax(priorities * is_remaining)]
        distances = np.where(is_remaining, response_counts - 2 * (is_observed @ seed_items), np.inf)
        neighbors = np.argsort(distances, kind="stable")[:NEIGHBOR_COUNT]
        is_on_form = is_observed[neighbors].mean(axis=0) > 1 / 3
        form_length = is_on_form.sum()
        overlaps = is_observed @ is_on_form.astype(np.float32)
        is_contained = overlaps >= MIN_CONTAINMENT * response_counts
        is_taker = is_remaining & is_contained & (2 * overlaps >= form_length)
        is_remaining[neighbors] = False
        if (
            is_taker.sum() >= MIN_FORM_SIZE
            and overlaps[is_taker].mean() >= MIN_RESPONSE_RATE * form_length
        ):
            candidates.append(is_on_form)
            is_remaining &= ~is_contained
            is_covered |= is_contained
        else:
            rejected_count += 1
    if is_covered.mean() < MIN_COVERAGE:
        return np.empty((0, is_observed.shape[1]), dtype=bool)
    # A candidate within a longer one is that form with items omitted or not reached.
    masks = np.array(sorted(candidates, key=np.count_nonzero, reverse=True))
    shared_counts = np.tril(masks.astype(float) @ masks.T, -1).max(axis=1)
    return np.asarray(masks[shared_counts < MIN_CONTAINMENT * masks.sum(axis=1)])


def _have_different_means(
    scores: Floats,
    is_observed: NDArray[np.float32],
    form_indices: Indices,
    group_indices: Indices,
    weights: Floats,
) -> bool:
    """Apply a score test of form effects on the item `scores`, with a sandwich variance.

    Each item has its own mean in each group, so only the common items within groups contribute.
    """
    form_count = form_indices.max() + 1
    memberships = np.eye(form_count)[form_indices] * (weights / weights.mean())[:, None]
    contributions = np.zeros_like(memberships)
    information = np.zeros((form_count, form_count))
    cross_product_sum = 0.0
    for group_index in np.unique(group_indices):
        rows = np.flatnonzero(group_indices == group_index)
        group_weights = memberships[rows].sum(axis=1)
        taker_totals = memberships[rows].T @ is_observed[rows]  # (form, item)
        item_totals = np.maximum(taker_totals.sum(axis=0), 1e-300)
        proportions = taker_totals / item_totals
        residuals = scores[rows] - is_observed[rows] * (group_weights @ scores[rows] / item_totals)
        residual_sums = residuals.sum(axis=1)
        contributions[rows] = memberships[rows] * residual_sums[:, None]
        contributions[rows] -= group_weights[:, None] * (residuals @ proportions.T)
        information += np.diag(taker_totals.sum(axis=1)) - proportions @ taker_totals.T
        cross_product_sum += residual_sums @ residual_sums - np.vdot(residuals, residuals)
    eigenvalues, contrasts = np.linalg.eigh(information)
    is_estimable = eigenvalues > 1  # a contrast that rests on less than one response is not
    if not is_estimable.any() or cross_product_sum <= 0:
        return False
    contrasts = contrasts[:, is_estimable]
    contributions = contributions @ contrasts
    score = contributions.sum(axis=0)
    score_covariance = contributions.T @ contributions
    statistic = score @ np.linalg.pinv(score_covariance) @ score
    if compute_chi_squared_survival(np.asarray(statistic), len(score)) > SIGNIFICANCE_LEVEL:
        return False
    proportions = memberships.sum(axis=0) / len(memberships)
    estimator = (contrasts - proportions @ contrasts) / eigenvalues[is_estimable]
    # Subtracting the score's covariance removes the sampling error from the effects' variance.
    between_variance = proportions @ np.diag(
        estimator @ (np.outer(score, score) - score_covariance) @ estimator.T
    )
    response_counts = is_observed.sum(axis=1, dtype=float)
    true_score_variance = cross_product_sum / (response_counts @ (response_counts - 1))
    return bool(between_variance >= MIN_BETWEEN_FORM_SD**2 * true_score_variance)


def _is_routed(scores: Floats, forms: tuple[tuple[int, ...], ...], form_indices: Indices) -> bool:
    """Return whether the responses determined the forms, as in a multistage test or skip logic.

    One population is then correct, and a population for each form would bias the common items.
    Distant levels of a vertical scale are separated too, but the levels between them overlap both.
    """
    form_scores = [scores[form_indices == form_index] for form_index in range(len(forms))]
    is_linked = np.eye(len(forms), dtype=bool)
    is_overlapping = is_linked.copy()
    for first, second in itertools.combinations(range(len(forms)), 2):
        common_items = np.intersect1d(forms[first], forms[second])
        if len(common_items):
            is_linked[first, second] = True
            is_overlapping[first, second] = not _are_separated(
                form_scores[first][:, common_items], form_scores[second][:, common_items]
            )
    linked_pairs, overlapping_pairs = (
        np.linalg.matrix_power(edges | edges.T, len(forms)) for edges in (is_linked, is_overlapping)
    )
    return not np.array_equal(linked_pairs, overlapping_pairs)


def _are_separated(first_scores: Floats, second_scores: Floats) -> bool:
    """Return whether a cut on the sum or on one item separates two (person, item) matrices."""
    sum_error = _compute_classification_error(
        np.nansum(first_scores, axis=1), np.nansum(second_scores, axis=1)
    )
    item_error = min(
        map(_compute_classification_error, first_scores.T, second_scores.T, strict=True)
    )
    return sum_error < MAX_SUM_SCORE_ROUTING_ERROR or item_error < MAX_ITEM_ROUTING_ERROR


def _compute_classification_error(first_values: Floats, second_values: Floats) -> float:
    """Return the mean error rate of the best cut between two samples, whose NaNs are ignored."""
    samples = [np.sort(values[~np.isnan(values)]) for values in (first_values, second_values)]
    if not all(map(len, samples)):
        return 0.5
    cuts = np.union1d(*samples)
    first_cdf, second_cdf = (
        np.searchsorted(sample, cuts, side="right") / len(sample) for sample in samples
    )
    return float(1 - np.abs(first_cdf - second_cdf).max()) / 2
