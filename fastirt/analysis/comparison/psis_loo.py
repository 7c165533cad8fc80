"""Leave-one-person-out cross-validation by Pareto smoothed importance sampling (PSIS-LOO).

The method is that of Vehtari, Gelman & Gabry (2017). Theta is integrated out, so the prediction is
of a new person's whole response pattern.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.comparison.data_equality import find_counted_rows, validate_same_data
from fastirt.analysis.comparison.pareto_smoothing import smooth_tails
from fastirt.analysis.comparison.pointwise_likelihood import PointwiseLikelihood
from fastirt.analysis.frequency_weights import count_respondents, validate_has_responses
from fastirt.analysis.posterior import Posterior
from fastirt.errors import InputError
from fastirt.kernels.responses.sparse_reductions import find_class_representatives
from fastirt.model.compiled import CompiledModel
from fastirt.scoring.response_batches import split_into_batches
from fastirt.table.table import Table
from fastirt.utils.arrays import Booleans, Floats, Indices
from fastirt.utils.threads import ParallelMap

MIN_RUN_DRAWS = 100  # that Pareto smoothing needs
MIN_TARGET_DRAWS = 200
MAX_TARGET_DRAWS = 2000
RESPONSE_BUDGET = 60_000_000  # responses in all draws together
MAX_CHUNK_VALUES = 250_000  # log-likelihoods whose importance weights are computed at once
# Importance weights whose maximum is below this multiple of their mean have no tail to smooth.
SMOOTHING_THRESHOLD = 2.0
MAX_PARETO_K = 0.7
DECIMAL_PLACES = 3


class PointwiseLoo(NamedTuple):
    """The results for each row with a positive count. A row without responses has an elpd of 0."""

    elpd: Floats  # the log probability of its responses, given all other persons'
    lpd: Floats  # the same, given all persons' including its own
    pareto_k: Floats  # NaN if its importance weights needed no smoothing
    is_unreliable: Booleans  # whether its weights vary and k is too high for the number of draws


class _RowEstimates(NamedTuple):
    elpd: Floats
    lpd: Floats
    pareto_k: Floats
    max_weight_ratio: Floats  # the largest importance weight divided by their mean


def compare_posteriors(
    posteriors: Sequence[Posterior], names: Sequence[str], parallel_map: ParallelMap = map
) -> Table:
    """Return a row for each of `posteriors`, labeled by `names`, in descending order of elpd."""
    validate_same_data(posteriors, names)
    results = [compute_pointwise_loo(posterior, parallel_map) for posterior in posteriors]
    compiled_model = posteriors[0].compiled_model
    rows = find_counted_rows(compiled_model.responses)
    frequencies = compiled_model.frequencies[rows]
    person_counts = count_respondents(compiled_model)[rows]
    order = np.argsort([-frequencies @ result.elpd for result in results], kind="stable")
    results = [results[index] for index in order]
    differences = [result.elpd - results[0].elpd for result in results]

    def estimate_error(values: Floats) -> float:
        return _estimate_total_error(values, frequencies, person_counts)

    return Table(
        {
            "run": np.array([names[index] for index in order], StringDType()),
            "model": np.array(
                [_describe_model(posteriors[index]) for index in order], StringDType()
            ),
            "elpd": [frequencies @ result.elpd for result in results],
            "se": [estimate_error(result.elpd) for result in results],
            "difference": [frequencies @ difference for difference in differences],
            "difference_se": [estimate_error(difference) for difference in differences],
            "p_loo": [frequencies @ (result.lpd - result.elpd) for result in results],
            "max_k": [np.fmax.reduce(result.pareto_k) for result in results],  # ignores NaN
            "high_k": [int(person_counts @ result.is_unreliable) for result in results],
        },
        DECIMAL_PLACES,
    )


def compute_pointwise_loo(posterior: Posterior, parallel_map: ParallelMap = map) -> PointwiseLoo:
    """Return the leave-one-out results for each row of `posterior`'s responses.

    One person is left out of a row with a frequency weight, with that person's whole sampling
    weight.
    """
    compiled_model = posterior.compiled_model
    responses = posterior.responses
    validate_has_responses(compiled_model)
    if posterior.estimates_items and posterior.total_draw_count < MIN_RUN_DRAWS:
        raise InputError(
            f"{posterior.run_file.path or 'A run'} has {posterior.total_draw_count} draws, and "
            f"Pareto smoothing needs {MIN_RUN_DRAWS}. Extend it with `fastirt resume`."
        )
    person_weights = compiled_model.frequencies / np.maximum(count_respondents(compiled_model), 1)
    representatives = _find_identical_rows(compiled_model, person_weights)
    is_representative = representatives == np.arange(responses.person_count)
    rows = np.flatnonzero(is_representative & (person_weights > 0))
    budgeted_count = RESPONSE_BUDGET // int(responses.response_counts[rows].sum())
    parameter_draws = posterior.select_draws(
        int(np.clip(budgeted_count, MIN_TARGET_DRAWS, MAX_TARGET_DRAWS))
    )
    likelihood = PointwiseLikelihood(posterior, parameter_draws)
    row_estimates = _RowEstimates(
        elpd=np.zeros(responses.person_count),
        lpd=np.zeros(responses.person_count),
        pareto_k=np.full(responses.person_count, np.nan),
        max_weight_ratio=np.full(responses.person_count, np.nan),
    )
    chunk_size = MAX_CHUNK_VALUES // len(parameter_draws)

    def estimate_batch(batch_rows: Indices) -> None:
        batch_log_likelihoods = likelihood.compute_log_likelihoods(batch_rows).T
        for chunk_start in range(0, len(batch_rows), chunk_size):
            chunk = slice(chunk_start, chunk_start + chunk_size)
            chunk_rows = batch_rows[chunk]
            log_likelihoods = np.ascontiguousarray(batch_log_likelihoods[chunk])
            if posterior.estimates_items:
                estimates = _estimate_by_psis(log_likelihoods, person_weights[chunk_rows])
                for column, values in zip(row_estimates, estimates, strict=True):
                    column[chunk_rows] = values
            else:  # fixed items do not depend on these persons, so no reweighting is needed
                lpd = _compute_log_mean_exp(log_likelihoods)
                row_estimates.elpd[chunk_rows] = lpd
                row_estimates.lpd[chunk_rows] = lpd

    batches = split_into_batches(responses, rows, likelihood.grid.node_count)
    list(parallel_map(estimate_batch, batches))
    source_rows = representatives[find_counted_rows(responses)]
    elpd, lpd, pareto_k, max_weight_ratio = (column[source_rows] for column in row_estimates)
    k_threshold = min(1 - 1 / math.log10(max(len(parameter_draws), 10)), MAX_PARETO_K)
    is_unreliable = (pareto_k > k_threshold) & (max_weight_ratio >= SMOOTHING_THRESHOLD)
    return PointwiseLoo(elpd, lpd, pareto_k, is_unreliable)


def _find_identical_rows(compiled_model: CompiledModel, person_weights: Floats) -> Indices:
    """Return, for each row, the first row with the same responses, population and weight."""
    distinct_weights, weight_codes = np.unique(person_weights, return_inverse=True)
    population_indices = compiled_model.populations.population_indices
    return find_class_representatives(
        compiled_model.responses.row_offsets,
        compiled_model.item_category_index,
        row_labels=population_indices * len(distinct_weights) + weight_codes,
    )


def _estimate_by_psis(log_likelihoods: Floats, person_weights: Floats) -> _RowEstimates:
    """Reweight `log_likelihoods` of shape (person, draw) to leave each person out.

    In a large sample nearly all importance weights are almost uniform, and smoothing them would
    take most of the time. The least uniform are always smoothed, so that there is a k to report.
    """
    negative_log_likelihoods = np.sort(-log_likelihoods)
    log_ratios = negative_log_likelihoods - negative_log_likelihoods[:, -1:]
    log_weights = person_weights[:, None] * log_ratios
    weights = np.exp(log_weights)
    max_weight_ratio = 1 / weights.mean(axis=1)
    threshold = min(SMOOTHING_THRESHOLD, max_weight_ratio.max())
    is_smoothed = (max_weight_ratio >= threshold) & (max_weight_ratio > 1 + 1e-6)
    smoothed_weights = weights[is_smoothed]
    shapes = smooth_tails(smoothed_weights)

    # Unchanged weights keep their logarithms, since the weights themselves may have underflowed.
    is_changed = smoothed_weights != weights[is_smoothed]
    log_weights[is_smoothed] = np.log(
        smoothed_weights, out=log_weights[is_smoothed], where=is_changed
    )

    # A failed fit to variable weights, as from a chain that did not move, counts as the worst fit.
    has_failed = np.isnan(shapes) & (max_weight_ratio[is_smoothed] >= SMOOTHING_THRESHOLD)
    pareto_k = np.full(len(person_weights), np.nan)
    pareto_k[is_smoothed] = np.where(has_failed, np.inf, shapes)
    weighted_log_likelihood = _compute_log_mean_exp(log_weights - negative_log_likelihoods)
    return _RowEstimates(
        elpd=weighted_log_likelihood - _compute_log_mean_exp(log_weights),
        lpd=_compute_log_mean_exp(log_likelihoods),
        pareto_k=pareto_k,
        max_weight_ratio=max_weight_ratio,
    )


def _compute_log_mean_exp(log_values: Floats) -> Floats:
    row_maxima = log_values.max(axis=1)
    log_means: Floats = row_maxima + np.log(np.exp(log_values - row_maxima[:, None]).mean(axis=1))
    return log_means


def _estimate_total_error(values: Floats, frequencies: Floats, person_counts: Indices) -> float:
    """Return the standard error of `frequencies @ values` over samples of equal size."""
    sample_size = person_counts.sum()
    if sample_size < 2:
        return math.nan
    deviations = values - frequencies @ values / frequencies.sum()
    sum_of_squares = np.sum((frequencies * deviations) ** 2 / np.maximum(person_counts, 1))
    return math.sqrt(sum_of_squares * sample_size / (sample_size - 1))


def _describe_model(posterior: Posterior) -> str:
    spec = posterior.model_spec
    features = {
        "known": not posterior.estimates_items,
        "signed": spec.signed,
        "pooled": spec.pool_items,
        "anchored": spec.anchors is not None,
        f"group={spec.group}": bool(spec.group),
        f"regress={','.join(spec.regress)}": bool(spec.regress),
        "dif": spec.dif,
    }
    family_names = ",".join(family.name for family in dict.fromkeys(spec.families))
    return " ".join([family_names, *(name for name, is_set in features.items() if is_set)])
