"""A multivariate normal model of the covariates, under which missing values are integrated out.

Given a person's observed covariates, theta has the regression's mean at the conditional means of
the missing ones, and a residual variance that is larger by what those could have explained. The
levels of a factor enter as indicators, whose conditional means are their best linear predictors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastirt.model.latent.proxy_scores import ProxyScores
from fastirt.utils.arrays import Booleans, Floats, Indices, compute_offsets

MAX_ITERATIONS = 200
TOLERANCE = 0.1  # on the change of a moment in one iteration, in standard errors
MAX_BATCH_VALUES = 2_000_000  # of conditional covariances in memory at once
MIN_RESIDUAL_RELIABILITY = 0.1  # of the proxy given the covariates; bounds a noisy difference


class Imputation(NamedTuple):
    """The covariates of each population, with the missing ones integrated out."""

    matrix: Floats  # (covariate, population), centered, with conditional means where missing
    added_variances: Floats  # for each population, in units of the residual variance
    group_indices: Indices  # for each population
    proxy_means: Floats  # for each population, the observed mean of the standardized proxy
    proxy_predictions: Floats  # for each population, its mean given the observed covariates
    proxy_coefficients: Floats  # for each covariate, in the proxy's regression
    residual_variance: float  # of the proxy's true score, given all covariates
    explained_square: float  # the proxy's mean square, minus its variance given all covariates
    sampling_variance: float  # the proxy's residual variance, divided by the sample size


class _PatternBatch(NamedTuple):
    """Patterns of missingness with equally many rows and equally many missing columns."""

    rows: Indices  # (pattern, row)
    columns: Indices  # (pattern, missing column)


def impute_covariates(
    matrix: Floats,
    group_indices: Indices,
    population_indices: Indices,
    frequencies: Floats,
    proxy: ProxyScores,
) -> Imputation:
    """Fit the model of the covariates, and integrate out the NaN entries of `matrix`.

    Parameters
    ----------
    matrix : ndarray of shape (covariate, population)
        The centered covariates.
    group_indices : ndarray
        The group of each population. Groups have their own means and a common covariance matrix.
    population_indices, frequencies : ndarray
        The population and the weight of each row of the responses. The weights sum to the
        effective sample size.
    proxy : ProxyScores
        An auxiliary variable, with which the estimates are consistent if missingness depends on
        the responses. It does not enter the conditional means, which would use the responses twice.
    """
    rows = np.flatnonzero(frequencies)
    weights = frequencies[rows]
    person_count = weights.sum()
    values = np.column_stack([matrix.T[population_indices[rows]], proxy.scores[rows]])
    sds = np.sqrt(weights @ np.nan_to_num(values) ** 2 / (weights @ ~np.isnan(values)))
    sds[sds == 0] = 1
    means, covariance = _fit_normal_model(
        values / sds, group_indices[population_indices[rows]], int(group_indices.max()) + 1, weights
    )
    precision = np.linalg.inv(covariance[:-1, :-1])
    coefficients = precision @ covariance[:-1, -1]
    proxy_variance = covariance[-1, -1] - coefficients @ covariance[:-1, -1]
    explained_square = 1 - proxy_variance
    proxy_variance *= person_count / max(person_count - len(matrix), 1)
    sampling_variance = float(proxy_variance / person_count)
    residual_variance = max(
        proxy_variance - proxy.error_variance / sds[-1] ** 2,
        MIN_RESIDUAL_RELIABILITY * proxy_variance,
    )

    is_missing = np.isnan(matrix.T)
    population_means = means[group_indices, :-1]
    deviations = np.where(is_missing, 0, matrix.T / sds[:-1] - population_means)
    added_variances = np.zeros(len(deviations))
    for batch, covariances in _fill_deviations(deviations, _batch_patterns(is_missing), precision):
        missing_coefficients = coefficients[batch.columns]
        variances = np.einsum(
            "pi,pij,pj->p", missing_coefficients, covariances, missing_coefficients
        )
        # Each coefficient's sampling error inflates the quadratic form by this much.
        variances -= batch.columns.shape[1] * sampling_variance
        added_variances[batch.rows] = np.maximum(variances, 0)[:, None] / residual_variance
    imputed_values = (deviations + population_means) * sds[:-1]
    imputed_matrix = np.where(is_missing.T, imputed_values.T, matrix)
    sizes = np.bincount(population_indices, frequencies)
    proxy_totals = np.bincount(population_indices, frequencies * proxy.scores / sds[-1])
    return Imputation(
        matrix=imputed_matrix - (imputed_matrix @ sizes / person_count)[:, None],
        added_variances=added_variances,
        group_indices=group_indices,
        proxy_means=proxy_totals / np.maximum(sizes, 1e-300),
        proxy_predictions=means[group_indices, -1] + deviations @ coefficients,
        proxy_coefficients=coefficients / sds[:-1],
        residual_variance=float(residual_variance),
        explained_square=float(explained_square),
        sampling_variance=sampling_variance,
    )


def _fit_normal_model(
    values: Floats, group_indices: Indices, group_count: int, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the groups' means and the covariance of the standardized `values`, by EM."""
    is_missing = np.isnan(values)
    column_count = values.shape[1]
    person_count = weights.sum()
    batches = _batch_patterns(is_missing)
    root_weights = np.sqrt(weights)[:, None]

    def sum_by_group(columns: Floats) -> Floats:
        totals = [np.bincount(group_indices, weights * column, group_count) for column in columns.T]
        return np.column_stack(totals).astype(float)

    observed_sizes = sum_by_group(1.0 - is_missing)
    group_sizes = np.maximum(observed_sizes[:, -1:], 1e-300)  # the last column is complete
    means = sum_by_group(np.nan_to_num(values)) / np.maximum(observed_sizes, 1e-300)
    covariance = np.eye(column_count)
    for _ in range(MAX_ITERATIONS):
        deviations = np.where(is_missing, 0, values - means[group_indices])
        # One pseudo-observation of uncorrelated columns keeps the matrix positive definite.
        products = np.eye(column_count)
        for batch, covariances in _fill_deviations(deviations, batches, np.linalg.inv(covariance)):
            covariances *= weights[batch.rows].sum(axis=1)[:, None, None]
            cells = batch.columns[:, :, None] * column_count + batch.columns[:, None, :]
            totals = np.bincount(cells.ravel(), covariances.ravel(), products.size)
            products += totals.reshape(products.shape)
        mean_steps = sum_by_group(deviations) / group_sizes
        deviations *= root_weights
        products += deviations.T @ deviations - (group_sizes * mean_steps).T @ mean_steps
        covariance_step = products / (person_count + 1) - covariance
        means += mean_steps
        covariance += covariance_step
        mean_change = np.abs(mean_steps * np.sqrt(group_sizes)).max()
        if max(mean_change, np.abs(covariance_step).max() * np.sqrt(person_count)) < TOLERANCE:
            break
    return means, covariance


def _batch_patterns(is_missing: Booleans) -> list[_PatternBatch]:
    """Return the incomplete rows of the mask `is_missing`, in batches of equal shape."""
    rows = np.flatnonzero(is_missing.any(axis=1))
    bits = np.ascontiguousarray(np.packbits(is_missing[rows], axis=1))
    _, pattern_indices, row_counts = np.unique(
        bits.view(f"V{bits.shape[1]}").ravel(), return_inverse=True, return_counts=True
    )
    rows = rows[np.argsort(pattern_indices, kind="stable")]
    starts = compute_offsets(row_counts)[:-1]
    patterns = is_missing[rows[starts]]
    missing_counts = patterns.sum(axis=1)
    batches = []
    for row_count, missing_count in np.unique([row_counts, missing_counts], axis=1).T:
        members = np.flatnonzero((row_counts == row_count) & (missing_counts == missing_count))
        batch_size = MAX_BATCH_VALUES // missing_count**2 + 1
        for selected in np.split(members, range(batch_size, len(members), batch_size)):
            columns = np.nonzero(patterns[selected])[1].reshape(len(selected), -1)
            batch_rows = rows[starts[selected, None] + np.arange(row_count)]
            batches.append(_PatternBatch(batch_rows, columns))
    return batches


def _fill_deviations(
    deviations: Floats, batches: list[_PatternBatch], precision: Floats
) -> Iterator[tuple[_PatternBatch, Floats]]:
    """Replace the missing `deviations`, which are 0, by their conditional means, batch by batch.

    Yield each batch with its patterns' conditional covariances. With `precision`, a pattern needs
    the inverse of only its missing block.
    """
    gradients = deviations @ precision
    for batch in batches:
        columns = batch.columns[:, None, :]
        covariances = np.linalg.inv(precision[batch.columns[:, :, None], columns])
        cells = (batch.rows[:, :, None], columns)
        deviations[cells] = -gradients[cells] @ covariances
        yield batch, covariances
