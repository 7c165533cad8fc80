"""The mode of a smooth log density, and the Laplace approximation at the mode.

Importing scipy.optimize takes longer than most fits, so L-BFGS is implemented here.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastirt.utils.arrays import Booleans, Floats
from fastirt.utils.finite_differences import estimate_scaled_hessian

# Maps positions, one in each row, to their log densities and gradients.
type DensityFunction = Callable[[Floats], tuple[Floats, Floats]]

HISTORY_LENGTH = 12
MAX_ITERATIONS = 500
MAX_STEP_HALVINGS = 40
MAX_STEP = 2.0  # in any coordinate; a longer step can reach a region of non-finite density
ARMIJO_CONSTANT = 1e-4
HESSIAN_RELATIVE_STEP = 1e-3  # in approximate sds
MIN_CURVATURE = 0.01


class _CurvaturePair(NamedTuple):
    step: Floats
    gradient_decrease: Floats
    inverse_product: float  # 1 / (step @ gradient_decrease)


def maximize_lbfgs(
    evaluate: DensityFunction, position: Floats, scale: Floats, tolerance: float = 1e-2
) -> Floats:
    """Return the maximizer of `evaluate` by limited-memory BFGS (Nocedal 1980).

    The search starts at `position`. `scale` holds approximate sds; a coordinate whose scale is 0
    is held fixed. It stops when the directional derivative along the step is at most `tolerance`.
    """
    (log_density,), (gradient,) = evaluate(position[None])
    history: deque[_CurvaturePair] = deque(maxlen=HISTORY_LENGTH)
    for _ in range(MAX_ITERATIONS):
        direction = _compute_search_direction(gradient, history, scale**2)
        if not direction @ gradient > tolerance:
            break
        step = direction * min(1.0, MAX_STEP / np.abs(direction).max())
        for _ in range(MAX_STEP_HALVINGS):
            (new_log_density,), (new_gradient,) = evaluate((position + step)[None])
            if new_log_density > log_density + ARMIJO_CONSTANT * (step @ gradient):
                break
            step /= 2
        else:
            break
        gradient_decrease = gradient - new_gradient
        curvature = float(step @ gradient_decrease)
        if curvature > 0:
            history.append(_CurvaturePair(step, gradient_decrease, 1 / curvature))
        position = position + step
        log_density = new_log_density
        gradient = new_gradient
    return position


def _compute_search_direction(
    gradient: Floats, history: Sequence[_CurvaturePair], variances: Floats
) -> Floats:
    """Apply the inverse Hessian estimate to `gradient`, by the two-loop recursion."""
    direction = gradient.copy()
    coefficients = []
    for step, gradient_decrease, inverse_product in reversed(history):
        coefficients.append(inverse_product * (step @ direction))
        direction -= coefficients[-1] * gradient_decrease
    direction *= variances
    if history:
        _, gradient_decrease, inverse_product = history[-1]
        direction /= inverse_product * (gradient_decrease @ (variances * gradient_decrease))
    for step, gradient_decrease, inverse_product in history:
        direction += (coefficients.pop() - inverse_product * (gradient_decrease @ direction)) * step
    return direction


def compute_laplace_approximation(
    evaluate: DensityFunction, position: Floats, scale: Floats, is_fixed: Booleans
) -> tuple[Floats, Floats]:
    """Return the mode of `evaluate` near `position`, and the covariance's lower Cholesky factor.

    `scale` holds approximate sds. Coordinates for which `is_fixed` holds keep their value, and
    have their `scale` as their sd.
    """
    gradient, precision = estimate_scaled_hessian(evaluate, position, scale, HESSIAN_RELATIVE_STEP)
    is_free = ~is_fixed
    precision = np.where(np.outer(is_free, is_free), precision, np.eye(len(position)))
    try:
        np.linalg.cholesky(precision)
        covariance = np.linalg.inv(precision)
    except np.linalg.LinAlgError:  # `position` is not at a mode; warm-up corrects the covariance
        eigenvalues, eigenvectors = np.linalg.eigh(precision)
        covariance = eigenvectors / np.maximum(np.abs(eigenvalues), MIN_CURVATURE) @ eigenvectors.T
    cholesky_factor = scale[:, None] * np.linalg.cholesky(covariance)
    newton_position = position + cholesky_factor @ (cholesky_factor.T @ (gradient * is_free))
    (log_density, newton_log_density), _ = evaluate(np.vstack([position, newton_position]))
    mode = newton_position if newton_log_density > log_density else position
    return mode, cholesky_factor
