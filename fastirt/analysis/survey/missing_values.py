"""Detection of missing-value codes among plausible values."""

import numpy as np

from fastirt.utils.arrays import Floats

# In interquartile ranges from the median. It is 13 sds of a normal distribution.
MAX_PLAUSIBLE_DISTANCE = 10


def find_missing_value_codes(theta: Floats) -> Floats:
    """Return the distinct values of `theta`, of shape (plausible value, person), that are codes.

    A person's plausible values are random draws, so a value that fills a whole row is a code if it
    is also unlike the draws: an integer among fractions, or repeated beyond their range. Any value
    that is extremely far from the draws is a code too.
    """
    is_constant = np.all(theta == theta[0], axis=0)
    draws = theta if is_constant.all() else theta[:, ~is_constant]
    lower_quartile, median, upper_quartile = np.quantile(draws, [0.25, 0.5, 0.75])
    max_distance = MAX_PLAUSIBLE_DISTANCE * (upper_quartile - lower_quartile) or np.inf
    distant_values = theta[np.abs(theta - median) > max_distance]
    if is_constant.all():
        return np.unique(distant_values)
    constants, row_counts = np.unique(theta[0, is_constant], return_counts=True)
    is_isolated_integer = (constants % 1 == 0) & (np.mean(draws % 1 == 0) < 0.5)
    is_outside = (constants < draws.min()) | (constants > draws.max())
    return np.union1d(
        distant_values, constants[is_isolated_integer | (is_outside & (row_counts > 1))]
    )
