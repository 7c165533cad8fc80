"""The uncertainty of the model of the covariates, as a few random effects on theta's mean."""

import numpy as np

from fastirt.model.latent.design_matrix import Covariates
from fastirt.utils.arrays import Floats

# A direction of the regression is modeled if the error adds this proportion to its variance.
MIN_VARIANCE_INFLATION = 0.05
MIN_OBSERVED_PROPORTION = 0.05  # bounds the error where a covariate is never observed


def build_imputation_error_design(design: Floats, sizes: Floats, covariates: Covariates) -> Floats:
    """Return a (population, component) matrix whose coefficients have a standard normal prior.

    The imputed part of a population's mean is a regression on `design`, estimated from the persons
    whose covariates are observed. Its error is shared by all who are imputed, so it does not
    average out. The regression of the missing indicators on `design` has such an error too. The
    columns lie in the span of `design`, so they widen its coefficients' posterior and leave the fit
    unchanged. `design` has full rank under the weights `sizes`. The unit is the residual sd.
    """
    added_variances = covariates.added_variances
    missing_proportions = added_variances / (added_variances.max() or 1.0)
    observed_proportions = np.maximum(1 - missing_proportions, MIN_OBSERVED_PROPORTION)
    whitened_design = design @ np.linalg.inv(np.linalg.cholesky((design.T * sizes) @ design)).T
    weighted_design = whitened_design.T * sizes
    sensitivity = (weighted_design * np.sqrt(added_variances)) @ whitened_design
    observed_information = (weighted_design * observed_proportions) @ whitened_design
    covariance = sensitivity @ np.linalg.solve(observed_information, sensitivity)
    if covariates.missingness is not None:
        covariance += covariates.missingness.explained_variance * np.eye(len(covariance))
    # The covariates are centered at their estimated means, so a constant error has no effect.
    constant = weighted_design.sum(axis=1) / np.sqrt(sizes.sum())
    centering = np.eye(len(constant)) - np.outer(constant, constant)
    inflations, directions = np.linalg.eigh(centering @ covariance @ centering)
    is_modeled = inflations > MIN_VARIANCE_INFLATION
    factor = directions[:, is_modeled] * np.sqrt(inflations[is_modeled])
    # Stored draws refer to these columns, so their rotation must not depend on the LAPACK build.
    triangular_factor = np.linalg.qr(factor[::-1].T, mode="r")
    triangular_factor *= np.where(np.diag(triangular_factor) < 0, -1, 1)[:, None]
    return np.asarray(whitened_design[:, ::-1] @ triangular_factor.T)
