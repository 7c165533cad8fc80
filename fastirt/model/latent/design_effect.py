"""The scaling of sampling weights with which the pseudo-posterior has the sampling variance.

Where weights w are multiplied by c, the posterior's precision is proportional to sum(c w) and the
variance of the score to sum((c w)^2). They are equal if 1 / c = sum(w^2) / sum(w), so that the
weights sum to Kish's effective sample size. One factor for all persons would make the intervals
too narrow for a subgroup with large weights, so log(c) is linear in the groups and covariates. The
model is conditional on those, so its estimates remain consistent.
"""

import numpy as np

from fastirt.utils.arrays import Floats

MAX_ITERATIONS = 50
TOLERANCE = 1e-4  # on the change of a log factor in one iteration


def estimate_design_effects(totals: Floats, square_totals: Floats, design: Floats) -> Floats:
    """Return each population's 1 / c, from the `totals` and `square_totals` of its weights.

    `design` has a row for each population, spans the constant, and has full rank.
    """
    # Newton's method on the score equations of a Poisson regression of w, with the weights w.
    log_divisors = np.full(len(design), np.log(square_totals.sum() / totals.sum()))
    for _ in range(MAX_ITERATIONS):
        expected_squares = totals * np.exp(log_divisors)
        weighted_design = design * np.sqrt(expected_squares)[:, None]
        score = (square_totals - expected_squares) @ design
        step = design @ np.linalg.solve(weighted_design.T @ weighted_design, score)
        step_size = np.abs(step[totals > 0]).max()
        log_divisors += np.where(totals > 0, step / max(step_size, 1), 0)
        if step_size < TOLERANCE:
            break
    return np.exp(log_divisors)
