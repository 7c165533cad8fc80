"""Second derivatives of a log density by finite differences of its gradient."""

from collections.abc import Callable

import numpy as np

from fastirt.utils.arrays import Floats


def estimate_scaled_hessian(
    evaluate_log_density: Callable[[Floats], tuple[Floats, Floats]],
    position: Floats,
    scale: Floats,
    relative_step: float,
) -> tuple[Floats, Floats]:
    """Return the gradient and the scaled negative Hessian of a log density at `position`.

    Parameters
    ----------
    evaluate_log_density : callable
        Maps points of shape (point, parameter) to their log densities and gradients.
    position : ndarray of shape (parameter,)
        The point at which to differentiate.
    scale : ndarray of shape (parameter,)
        The typical standard deviation of each parameter.
    relative_step : float
        The forward-difference step, in units of `scale`.

    Returns
    -------
    gradient : ndarray of shape (parameter,)
        The gradient at `position`, unscaled.
    hessian : ndarray of shape (parameter, parameter)
        The symmetrized negative Hessian with respect to `position / scale`.
    """
    points = np.vstack([position, position + np.diag(relative_step * scale)])
    _, gradients = evaluate_log_density(points)
    hessian = (gradients[0] - gradients[1:]) * scale / relative_step
    return gradients[0], (hessian + hessian.T) / 2
