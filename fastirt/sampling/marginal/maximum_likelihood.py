"""Marginal maximum likelihood (Bock & Aitkin 1981): the posterior mode under a flat prior."""

from dataclasses import replace

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.model.parameter_layout import ParameterLayout, PriorTerms
from fastirt.sampling.equivalence_classes import find_representative_rows
from fastirt.sampling.marginal.grid import UniformGrid
from fastirt.sampling.marginal.optimization import compute_laplace_approximation, maximize_lbfgs
from fastirt.sampling.marginal.pattern_compression import compress_patterns
from fastirt.sampling.marginal.posterior import MarginalPosterior
from fastirt.utils.arrays import Floats

QUADRATURE_GRID = UniformGrid(-7.0, 7.0, 256)
MAX_SLOPE = 1 / QUADRATURE_GRID.step  # a maximum at a steeper slope is an artifact of the grid
MAX_STANDARD_ERROR = 5.0  # a larger one indicates that the estimate diverges


def maximize_likelihood(compiled_model: CompiledModel) -> Floats:
    """Return the estimates of the free parameters, or NaN for all if there is no finite maximum.

    `compiled_model` must have no hierarchical priors.
    """
    layout = compiled_model.layout
    free = layout.free
    likelihood = MarginalPosterior(
        compiled_model,
        compress_patterns(compiled_model, find_representative_rows(compiled_model)),
        QUADRATURE_GRID,
        parameters=_remove_priors_and_transform(layout).create_parameter_map(),
    )
    evaluate = likelihood.evaluate_with_gradients
    position = maximize_lbfgs(evaluate, free.initial_values, free.initial_sds, tolerance=1e-8)
    estimates, cholesky_factor = compute_laplace_approximation(
        evaluate, position, free.initial_sds, free.is_pooled_sd
    )
    standard_errors = np.sqrt(np.sum(cholesky_factor**2, axis=1))
    # The likelihood is also flat about a slope of 0, but that is a finite maximum.
    is_finite = (standard_errors < MAX_STANDARD_ERROR) | (np.abs(estimates) < 1)
    slopes = compiled_model.parameters.compute_values(estimates)[layout.variable_indices["slope"]]
    if not is_finite.all() or np.abs(slopes).max() > MAX_SLOPE:
        return np.full_like(estimates, np.nan)
    return estimates


def estimate_rasch_parameters(compiled_model: CompiledModel) -> Floats:
    """Return the estimates of a 1PL `compiled_model` in the notation of the LSAT example.

    They are each item's alpha, each item's centered alpha, and the common slope beta.
    """
    estimates = maximize_likelihood(compiled_model)
    alpha = -estimates[:-1]
    beta = abs(estimates[-1])
    return np.concatenate([alpha, alpha - alpha.mean(), [beta]])


def _remove_priors_and_transform(layout: ParameterLayout) -> ParameterLayout:
    """Return `layout` with a flat prior, and the free parameters as their own coordinates."""
    zeros = np.zeros_like(layout.transform.constraints)
    return replace(
        layout,
        transform=replace(
            layout.transform, constraints=zeros, intercept_counts=zeros, population_roles=zeros
        ),
        priors=PriorTerms(layout.priors.density_kinds[:0], layout.priors.argument_indices[:0]),
    )
