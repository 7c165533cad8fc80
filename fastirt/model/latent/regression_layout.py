"""The free parameters and priors of the regression of theta on covariates and forms."""

import numpy as np

from fastirt.kernels.model.transforms import PopulationRole
from fastirt.kernels.numerics.densities import Density
from fastirt.model.latent.populations import Populations
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Booleans, Floats, Indices


def add_regression(
    builder: ParameterLayoutBuilder,
    populations: Populations,
    spec: ModelSpec,
    *,
    prior_sd: float,
    unconstrained_unit: float,
    role: PopulationRole,
) -> tuple[Indices, Floats]:
    """Return the value indices of the free regression weights, and their design matrix.

    The free parameters are the weights of orthonormal combinations of the covariates. Their
    conditionals are nearly independent, however the covariates are correlated or scaled.
    `prior_sd` is the default for one unit of a covariate, and `unconstrained_unit` is one sd of
    theta in the coordinates of a parameter with `role`.
    """
    covariates = populations.covariates
    sizes = populations.likelihood_sizes
    weight_indices = []
    design_rows = []

    def add_variable(
        name: str, matrix: Floats, basis: Floats, is_linked: Booleans, initial_sd: float
    ) -> Indices:
        """Declare `name`, which multiplies `matrix`, as free weights times the sparse `basis`."""
        coefficient_indices = builder.reserve_variable(name, np.zeros(len(basis)))
        free_indices = builder.reserve_values(np.zeros(basis.shape[1]))
        builder.declare_free(
            free_indices,
            initial_values=0.0,
            initial_sds=initial_sd,
            scale_exponent=1,
            population_role=role,
        )
        rows, columns = np.nonzero(is_linked)
        builder.add_links(free_indices[columns], coefficient_indices[rows], basis[rows, columns])
        weight_indices.append(free_indices)
        design_rows.append(basis.T @ matrix.T)
        return coefficient_indices

    initial_sd = 1.5 * unconstrained_unit / np.sqrt(sizes.sum())

    def add_orthonormalized_variable(name: str, matrix: Floats) -> Indices:
        covariance = (matrix.T * (sizes / sizes.sum())) @ matrix
        basis = np.linalg.inv(np.linalg.cholesky(covariance)).T
        return add_variable(name, matrix, basis, np.tri(len(basis), dtype=bool).T, initial_sd)

    coefficient_indices = add_orthonormalized_variable("coef", covariates.matrix)
    if "coef" in spec.priors:
        builder.add_prior(coefficient_indices, spec.priors["coef"])
    else:
        sd_indices = builder.reserve_values(prior_sd / covariates.units)
        zero_index = builder.reserve_values([0.0])
        builder.add_density(Density.NORMAL, coefficient_indices, zero_index, sd_indices)

    if (forms := populations.form_design) is not None:
        shift_indices = add_variable(
            "form_shift", forms.matrix, forms.basis, forms.basis != 0, initial_sd
        )
        builder.add_prior(shift_indices, Prior("normal", 0.0, prior_sd))
    if (matrix := populations.design_matrices.get("missing_shift")) is not None:
        shift_indices = add_orthonormalized_variable("missing_shift", matrix)
        builder.add_prior(shift_indices, Prior("normal", 0.0, prior_sd))
    if (matrix := populations.design_matrices.get("imputation_error")) is not None:
        identity = np.eye(matrix.shape[1])
        error_indices = add_variable(
            "imputation_error", matrix, identity, identity != 0, unconstrained_unit
        )
        builder.add_prior(error_indices, Prior("normal", 0.0, spec.reference_sd))
    return np.concatenate(weight_indices), np.vstack(design_rows)
