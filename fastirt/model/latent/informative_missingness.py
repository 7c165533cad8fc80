"""The terms that a regression needs if persons with missing covariates differ in theta."""

import numpy as np

from fastirt.model.latent.covariate_model import Imputation
from fastirt.model.latent.design_matrix import Missingness
from fastirt.utils.arrays import Booleans, Floats, Indices

MIN_Z_SCORE = 2.5  # of an indicator's partial association with the proxy
MIN_UNEXPLAINED_VARIANCE = 1e-7  # of an indicator, given the design and the selected indicators
# Where the covariates explain fewer than this many sampling variances, the correction fades out.
CORRECTION_RIDGE = 10
PROPORTION_LABEL = "(proportion)"  # of a person's imputed columns that are missing


def model_missingness(
    imputation: Imputation,
    is_missing: dict[str, Booleans],
    stratum_indices: Indices,
    proportions: Floats,
) -> tuple[Floats, Missingness | None]:
    """Return the (covariate, population) matrix to regress on, and the indicators that matter.

    Indicators that predict the proxy are selected stepwise, so that plausible values reflect them.
    They are orthogonal to the covariates, whose coefficients they would otherwise bias. Every
    array has an entry for each population, and `proportions` are the weights.
    """
    candidates = {name: mask.astype(float) for name, mask in is_missing.items()}
    if len(candidates) > 1:
        candidates[PROPORTION_LABEL] = np.mean(list(candidates.values()), axis=0)
    strata = stratum_indices == np.unique(stratum_indices[proportions > 0])[:, None]
    design = np.vstack([strata, imputation.matrix / imputation.matrix.std(axis=1, keepdims=True)])
    columns = np.array([*candidates.values(), imputation.proxy_means])
    residuals = columns - _project_rows(columns, design, proportions)
    covariance = (residuals * proportions) @ residuals.T
    selected, explained_variance = _select_indicators(covariance, imputation.sampling_variance)
    if not selected:
        return imputation.matrix, None
    matrix, residual_factor = _correct_selection_bias(imputation, proportions)
    remaining_variance = max(imputation.residual_variance - explained_variance, explained_variance)
    missingness = Missingness(
        labels=tuple(list(candidates)[index] for index in selected),
        matrix=residuals[selected].T,
        explained_variance=explained_variance / remaining_variance,
        residual_factor=residual_factor,
    )
    return matrix, missingness


def _project_rows(rows: Floats, design: Floats, proportions: Floats) -> Floats:
    """Return the fitted values of the weighted regression of each of `rows` on `design`'s rows."""
    weighted_design = design * proportions
    coefficients = np.linalg.lstsq(weighted_design @ design.T, weighted_design @ rows.T)[0]
    return np.asarray(coefficients.T @ design)


def _select_indicators(covariance: Floats, sampling_variance: float) -> tuple[list[int], float]:
    """Return the last variable's predictors, by forward steps, and the variance they explain."""
    total_variance = covariance[-1, -1]
    selected: list[int] = []
    while True:
        variances = np.diag(covariance)[:-1]
        variances = np.where(variances > MIN_UNEXPLAINED_VARIANCE, variances, np.inf)
        explained_variances = covariance[-1, :-1] ** 2 / variances
        # Rounding makes the first of several equal indicators win on every platform.
        index = int(explained_variances.astype(np.float32).argmax())
        if explained_variances[index] <= MIN_Z_SCORE**2 * sampling_variance:
            return sorted(selected), float(total_variance - covariance[-1, -1])
        selected.append(index)
        covariance = covariance - np.outer(covariance[index], covariance[index]) / variances[index]


def _correct_selection_bias(imputation: Imputation, proportions: Floats) -> tuple[Floats, float]:
    """Return a matrix whose coefficients are not attenuated, and a factor for their residuals.

    If missingness depends on the responses, the complete cases have a restricted range. The bias
    is the difference between the proxy's regression on the imputed matrix and its regression in
    the model of the covariates. It is proportional to the covariates' effects, so a term of rank
    one converts it to the unit of theta. What attenuation adds to the residual variance is
    estimated from the same two regressions.
    """
    matrix = imputation.matrix
    groups = imputation.group_indices == np.unique(imputation.group_indices)[:, None]
    design = np.vstack([groups, matrix / matrix.std(axis=1, keepdims=True)])
    fitted_values = _project_rows(imputation.proxy_means, design, proportions)
    bias = fitted_values - imputation.proxy_predictions
    effects = imputation.proxy_coefficients @ matrix
    effect_variance = proportions @ effects**2 + CORRECTION_RIDGE * imputation.sampling_variance
    unit_weights = matrix @ (proportions * effects) / effect_variance
    unexplained_square = max(imputation.explained_square - proportions @ fitted_values**2, 0)
    residual_factor = (1 + proportions @ imputation.added_variances) / (
        1 + unexplained_square / imputation.residual_variance
    )
    return matrix + np.outer(unit_weights, bias - bias @ proportions), float(residual_factor)
