"""The design matrix of the latent regression, of full rank jointly with the groups."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.model.latent.groups import square_weights
from fastirt.model.latent.regression_terms import (
    MAX_COEFFICIENT_COUNT,
    Regressor,
    format_level_name,
    read_regressor,
    resolve_regression_terms,
)
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Array, Booleans, Floats, Indices
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value

# The proportion of a column's variance that the groups and earlier columns must leave unexplained.
COLLINEARITY_TOLERANCE = 1e-9


class Missingness(NamedTuple):
    """The regression of theta on the missingness of covariates."""

    labels: tuple[str, ...]
    matrix: Floats  # (population, indicator); orthogonal to the strata and the covariates
    explained_variance: float  # approximate, in residual variances
    residual_factor: float  # corrects the residual variance for the selection of complete cases


class Covariates(NamedTuple):
    """The covariates of each population."""

    names: tuple[str, ...]
    matrix: Floats  # (population, covariate); each column has mean 0 over the persons in the fit
    units: Floats  # a typical change in each covariate: its sd, or 1 for an indicator
    imputed_rows: dict[str, Booleans]  # for each imputed person column, the rows that lack it
    added_variances: Floats  # of each population's theta, by imputation, in residual variances
    missingness: Missingness | None  # if persons with missing covariates differ in theta


class _DesignColumn(NamedTuple):
    name: str
    values: Floats  # for each distinct label of its regressor; NaN if missing
    label_weights: Floats  # the total frequency of the rows with each label
    codes: NDArray[np.int32]  # for each row, the index of its label
    is_indicator: bool
    is_imputed: bool = False


def build_design_matrix(
    responses: Responses,
    spec: ModelSpec,
    group_indices: Indices,
    stratum_indices: Indices,
    frequencies: Floats,
) -> tuple[Covariates, Indices, Indices]:
    """Build a matrix with one row, or population, for each distinct stratum and covariate vector.

    A missing value is replaced by its conditional mean. Under indicator coding it is replaced by
    its column's mean, and an indicator models the difference.

    Parameters
    ----------
    responses : Responses
        Holds the person columns.
    spec : ModelSpec
        Holds the entries of --regress.
    group_indices, stratum_indices, frequencies : ndarray
        The group, the stratum and the weight of each row of `responses`. Strata subdivide groups.

    Returns
    -------
    covariates : Covariates
    representative_rows : ndarray
        For each population, one of its rows of `responses`.
    population_indices : ndarray
        For each row of `responses`, its population.
    """
    terms = resolve_regression_terms(spec.regress, list(responses.person_columns))
    is_included = frequencies > 0
    regressors = [
        read_regressor(
            term, responses.person_columns[term.column], is_included, spec.stored_coefficient_names
        )
        for term in terms
    ]
    representative_rows, population_indices = _find_distinct_rows(
        stratum_indices, (regressor.values[regressor.codes] for regressor in regressors)
    )
    added_variances = np.zeros(len(representative_rows))
    if not regressors:
        matrix = np.empty((len(representative_rows), 0))
        covariates = Covariates((), matrix, np.empty(0), {}, added_variances, None)
        return covariates, representative_rows, population_indices

    label_weights: list[Array] = [
        np.bincount(regressor.codes, frequencies, len(regressor.values)) for regressor in regressors
    ]
    for regressor, weights in zip(regressors, label_weights, strict=True):
        _validate_not_constant(regressor, weights > 0)
    requested_count = sum(
        len(regressor.levels) - 1 if regressor.levels else 1 for regressor in regressors
    )
    if requested_count > min(MAX_COEFFICIENT_COUNT, frequencies.sum() - group_indices.max() - 2):
        raise InputError(
            f"--regress asks for {requested_count:,} coefficients from {frequencies.sum():,.0f} "
            "persons. There must be fewer coefficients than persons, and at most "
            f"{MAX_COEFFICIENT_COUNT:,}."
        )
    # A factor with one level, such as a check box, can be compared only with its missing values.
    imputed_rows = {
        regressor.column: np.isnan(regressor.values)[regressor.codes]
        for term, regressor in zip(terms, regressors, strict=True)
        if spec.imputes_covariates
        and not term.has_indicator
        and len(regressor.levels) != 1
        and np.isnan(regressor.values)[regressor.codes].any()
    }
    columns = list(_generate_columns(regressors, label_weights, imputed_rows))
    names = [column.name for column in columns]
    matrix = _center_columns(columns, representative_rows)
    proportions = np.bincount(population_indices, frequencies) / frequencies.sum()
    population_groups = group_indices[representative_rows]
    missingness = None
    if imputed_rows:
        from fastirt.model.latent.covariate_model import impute_covariates
        from fastirt.model.latent.informative_missingness import model_missingness
        from fastirt.model.latent.proxy_scores import compute_proxy_scores

        imputation = impute_covariates(
            matrix,
            population_groups,
            population_indices,
            frequencies * frequencies.sum() / square_weights(responses, frequencies).sum(),
            compute_proxy_scores(responses, frequencies, signed=spec.signed),
        )
        added_variances = imputation.added_variances
        matrix, missingness = model_missingness(
            imputation,
            {name: is_missing[representative_rows] for name, is_missing in imputed_rows.items()},
            stratum_indices[representative_rows],
            proportions,
        )
    correlations = _compute_correlations(matrix, population_groups, proportions)
    # Survey questions are often skipped together, so a redundant missing indicator is dropped.
    retained_indices = select_independent_columns(correlations.within_groups)
    if redundant_indices := set(range(requested_count)).difference(retained_indices):
        raise _build_collinearity_error(correlations, names, min(redundant_indices))
    units = np.where([column.is_indicator for column in columns], 1.0, correlations.sds)
    if len(retained_indices) < len(matrix):
        matrix = matrix[retained_indices]
    covariates = Covariates(
        names=tuple(names[index] for index in retained_indices),
        matrix=matrix.T,
        units=units[retained_indices],
        imputed_rows=imputed_rows,
        added_variances=added_variances,
        missingness=missingness,
    )
    return covariates, representative_rows, population_indices


def _find_distinct_rows(
    stratum_indices: Indices, columns: Iterable[Floats]
) -> tuple[Indices, Indices]:
    """Return the first row of each distinct combination, by stratum, and each row's rank."""
    row_count = len(stratum_indices)
    _, first_rows, ranks = np.unique(stratum_indices, return_index=True, return_inverse=True)
    for values in columns:
        if len(first_rows) == row_count:
            break
        keys = ranks * row_count + np.unique(values, return_inverse=True)[1]
        _, first_rows, ranks = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows, ranks


def _validate_not_constant(regressor: Regressor, is_label_used: Booleans) -> None:
    name = regressor.column
    observed_values = regressor.values[is_label_used & ~np.isnan(regressor.values)]
    if not len(observed_values):
        raise InputError(
            f"--regress {quote_value(name)} is missing for all persons with responses."
        )
    has_missing_values = len(observed_values) < int(is_label_used.sum())
    if observed_values.min() == observed_values.max() and not (
        regressor.levels and has_missing_values
    ):
        remedy = "Omit it"
        if has_missing_values:
            factor_entry = format_shell_argument([f"{name}:factor"])
            remedy += f", or write {factor_entry} to compare it with the missing values"
        raise InputError(
            f"--regress {quote_value(name)} is constant among the persons with responses. {remedy}."
        )


def _generate_columns(
    regressors: list[Regressor], label_weights: list[Floats], imputed_names: Container[str]
) -> Iterator[_DesignColumn]:
    """Yield the requested columns, and then the missing indicators of those not imputed."""
    for (name, levels, values, codes), weights in zip(regressors, label_weights, strict=True):
        column = _DesignColumn(name, values, weights, codes, bool(levels), name in imputed_names)
        if not levels:
            yield column
        for level_index, level in enumerate(levels[1:], 1):
            indicator = np.where(np.isnan(values), np.nan, values == level_index)
            yield column._replace(name=format_level_name(name, level), values=indicator)
    for (name, _, values, codes), weights in zip(regressors, label_weights, strict=True):
        is_missing = np.isnan(values)
        if name not in imputed_names and weights[is_missing].any():
            indicator = is_missing.astype(float)
            yield _DesignColumn(f"{name}:missing", indicator, weights, codes, is_indicator=True)


def _center_columns(columns: list[_DesignColumn], representative_rows: Indices) -> Floats:
    """Return the centered values with shape (column, population); NaN if to be imputed."""
    matrix = np.empty((len(columns), len(representative_rows)))
    for index, column in enumerate(columns):
        is_observed = ~np.isnan(column.values)
        total = np.sum(column.values * column.label_weights, where=is_observed)
        mean = total / column.label_weights[is_observed].sum()
        missing_value = np.nan if column.is_imputed else 0
        centered_values = np.where(is_observed, column.values - mean, missing_value)
        matrix[index] = centered_values.take(column.codes.take(representative_rows))
    return matrix


class _Correlations(NamedTuple):
    sds: Floats
    total: Floats  # the correlation matrix
    within_groups: Floats  # the within-group covariance of the standardized columns


def _compute_correlations(
    matrix: Floats, group_indices: Indices, proportions: Floats
) -> _Correlations:
    """Return the moments of the centered `matrix`, whose shape is (column, population)."""
    weighted_matrix = matrix * np.sqrt(proportions)
    covariance = weighted_matrix @ weighted_matrix.T
    sds = np.sqrt(np.diag(covariance))
    group_proportions = np.bincount(group_indices, proportions)
    group_sums = np.array([np.bincount(group_indices, proportions * values) for values in matrix])
    group_means = np.divide(
        group_sums, group_proportions, where=group_proportions > 0, out=np.zeros_like(group_sums)
    )
    between_groups = group_means @ group_sums.T
    scale = np.outer(sds, sds)
    return _Correlations(sds, covariance / scale, (covariance - between_groups) / scale)


def select_independent_columns(covariance: Floats) -> list[int]:
    """Return the columns of `covariance` that earlier ones do not determine, by Cholesky steps."""
    factor = np.zeros_like(covariance)
    retained_indices = []
    for index in range(len(covariance)):
        residual = covariance[index:, index] - factor[index:, :index] @ factor[index, :index]
        if residual[0] > COLLINEARITY_TOLERANCE:
            factor[index:, index] = residual / np.sqrt(residual[0])
            retained_indices.append(index)
    return retained_indices


def _build_collinearity_error(
    correlations: _Correlations, names: list[str], index: int
) -> InputError:
    within_groups = correlations.within_groups
    coefficients = np.linalg.solve(within_groups[:index, :index], within_groups[:index, index])
    predictors = []
    if related_names := [names[other] for other in np.flatnonzero(np.abs(coefficients) > 1e-4)]:
        predictors.append(format_name_list(related_names))
    contrast = np.append(-coefficients, 1)
    contrast_variance = contrast @ correlations.total[: index + 1, : index + 1] @ contrast
    if contrast_variance > 100 * COLLINEARITY_TOLERANCE:
        predictors.append("the groups")
    return InputError(
        f"--regress: {quote_value(names[index])} is collinear with {' and '.join(predictors)}, so "
        "their coefficients are not identified. Omit one of them."
    )
