"""The default priors of linked fits in a study of format 1, which is completed under them."""

import numpy as np

from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec

TYPICAL_SLOPE = 1.35
LOG_SLOPE_SD = 1.2
# A population beyond these limits is in other units, such as years, than the default priors assume.
MAX_STANDARDIZED_MEAN = 2.0
MAX_ABSOLUTE_LOG_SD = 0.9


def compute_linking_priors(spec: ModelSpec) -> dict[str, Prior]:
    """Return the priors that replace the defaults if `spec` is linked and of version 1.

    The likelihood identifies only the product of a slope and the population's sd, so each slope
    with a flat prior would favor a small sd by the factor 1 / sd. A prior that is flat in the log
    slope does not, and neither does the hierarchical prior that signed slopes take.
    """
    if spec.prior_version > 1:
        return {}
    anchors = spec.anchors
    mean = spec.reference_mean
    sd = spec.reference_sd
    priors = {}
    if spec.is_linked and not spec.signed and not spec.pool_items:
        anchor_slopes = np.empty(0) if anchors is None else np.abs(anchors.point.slope)
        slopes = np.append(anchor_slopes, TYPICAL_SLOPE / sd)
        mean_log_slope = np.log(slopes[slopes > 0]).mean()
        priors["slope"] = Prior("lognormal", round(float(mean_log_slope), 2), LOG_SLOPE_SD)
    if anchors is not None and (
        abs(mean) > MAX_STANDARDIZED_MEAN * sd or abs(np.log(sd)) > MAX_ABSOLUTE_LOG_SD
    ):
        intercept_sd = np.hypot(10, 2 * np.abs(anchors.point.intercept).max())
        priors["intercept"] = Prior("normal", 0.0, float(f"{intercept_sd:.2g}"))
    return priors
