"""Items whose slope posterior is concentrated at its lower bound of 0."""

import numpy as np

from fastirt.analysis.posterior import Posterior
from fastirt.utils.arrays import Booleans

LOW_DISCRIMINATION = 0.35  # slope per sd of theta
# A posterior that is truncated at 0 has a mean of 1 to 1.3 sds, and more under a lognormal prior.
MAX_MEAN_TO_SD_RATIO = 2.5


def find_boundary_slopes(posterior: Posterior) -> Booleans:
    """Return whether each item's slope is concentrated at 0, with its whole interval low.

    Such a slope would be 0 or negative if the model allowed it. Signed slopes have no bound.
    """
    if not posterior.stores_item_draws or posterior.model_spec.signed:
        return np.zeros(len(posterior.model_spec.families), bool)
    slope = posterior.summary["slope"]
    is_at_boundary: Booleans = (slope.sd > 0) & (slope.mean < MAX_MEAN_TO_SD_RATIO * slope.sd)
    if is_at_boundary.any():  # the population's sd may require compiling the model
        is_at_boundary &= slope.upper * posterior.point_bank.point.sd[0] < LOW_DISCRIMINATION
    return is_at_boundary
