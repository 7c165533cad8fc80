"""The normal approximation of the posterior, whose dynamics the marginal moves solve exactly."""

from functools import cached_property

import numpy as np

from fastirt.kernels.marginal.likelihood import LANE_COUNT
from fastirt.utils.arrays import Floats
from fastirt.utils.records import define_record


@define_record
class Whitening:
    """The map position = center + cholesky_factor @ z, where z is approximately standard normal."""

    center: Floats
    cholesky_factor: Floats  # lower triangular

    @cached_property
    def padded_factor(self) -> Floats:
        """`cholesky_factor` with its rows padded to whole SIMD vectors, which all chains share."""
        return np.pad(self.cholesky_factor, [(0, 0), (0, -len(self.center) % LANE_COUNT)])

    def unwhiten_positions(self, whitened_positions: Floats) -> Floats:
        """Return the position of each row of `whitened_positions`."""
        return np.asarray(self.center + whitened_positions @ self.cholesky_factor.T)

    def refit_to_draws(self, positions: Floats, gradients: Floats) -> Whitening:
        """Return a new whitening from `positions` and the log posterior's `gradients` at them.

        The positions are draws of the posterior or of this normal. The new covariance is the
        geometric mean of the positions' covariance and the inverse of the gradients' covariance,
        which minimizes the Fisher divergence. Sampling noise cancels between the two, exactly so
        for a normal posterior, and therefore a small number of draws is safe.
        """
        factor = self.cholesky_factor
        whitened_positions = np.linalg.solve(factor, (positions - self.center).T).T
        whitened_gradients = gradients @ factor
        gradient_root = np.linalg.cholesky(_compute_regularized_scatter(whitened_gradients))
        position_scatter = _compute_regularized_scatter(whitened_positions)
        eigenvalues, eigenvectors = np.linalg.eigh(
            gradient_root.T @ position_scatter @ gradient_root
        )
        covariance_root = np.linalg.solve(gradient_root.T, eigenvectors * eigenvalues**0.25)
        covariance = covariance_root @ covariance_root.T
        shift = whitened_positions.mean(axis=0) + covariance @ whitened_gradients.mean(axis=0)
        return Whitening(self.center + factor @ shift, factor @ np.linalg.cholesky(covariance))


def compute_log_ratio_sd(log_densities: Floats, whitened_positions: Floats) -> float:
    """Return the sd of log(posterior / standard normal), which measures non-normality.

    `log_densities` holds the log posterior at each row of `whitened_positions`.
    """
    log_ratios = log_densities + np.sum(whitened_positions**2, axis=1) / 2
    return float(np.std(log_ratios)) if np.isfinite(log_ratios).all() else np.inf


def _compute_regularized_scatter(rows: Floats) -> Floats:
    """Return the scatter matrix of `rows`, shrunk towards the identity: the current whitening."""
    dimension = rows.shape[1]
    prior_draw_count = 5 + dimension / 4
    deviations = rows - rows.mean(axis=0)
    return np.asarray(deviations.T @ deviations + prior_draw_count * np.eye(dimension))
