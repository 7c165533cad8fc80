"""The reliability of a calibration's scores."""

import numpy as np

from fastirt.analysis.posterior import Posterior
from fastirt.scoring.reliability import compute_reliability, compute_reliability_over_draws
from fastirt.utils.threads import ParallelMap

# Below this approximate loss of reliability, the item parameters are treated as known.
MIN_RELIABILITY_LOSS = 0.005
MAX_RESPONSE_VARIANCE = 0.25  # P (1 - P), which converts an intercept's error to a relative one


def estimate_run_reliability(posterior: Posterior, parallel_map: ParallelMap) -> float:
    """Return the reliability of `posterior`, with its items' uncertainty if it matters."""
    responses = posterior.responses
    weights = posterior.compiled_model.frequencies
    reliability = compute_reliability(responses, weights, posterior.point_bank, parallel_map)
    slope = posterior.summary["slope"]
    slope_error = np.sum(slope.sd**2) / np.sum(slope.mean**2 + slope.sd**2)
    intercept_error = MAX_RESPONSE_VARIANCE * np.median(posterior.summary["intercept"].sd ** 2)
    loss = reliability * (1 - reliability) * (slope_error + intercept_error)
    if loss > MIN_RELIABILITY_LOSS and len(posterior.bank.draws_or_point) > 1:
        return compute_reliability_over_draws(responses, weights, posterior.bank, parallel_map)
    return reliability
