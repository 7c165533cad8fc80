"""Identification of the items of a bank that share a slope or the steps of a rating scale."""

import numpy as np

from fastirt.items.bank import Bank, BankParameters
from fastirt.utils.arrays import Floats, Indices

SHARED_PARAMETER_TOLERANCE = 1e-5


def label_shared_parameter_sets(bank: Bank, draws: BankParameters) -> Indices:
    """Label the items of `bank` by the slope or the steps that they share; 0 for neither.

    A bank that was itself linked can have one set from each calibration. Items share a parameter
    if it is equal in the first two of `draws`.
    """
    index = bank.parameter_index
    last_intercepts = draws.intercept[:2, index.threshold_offsets[1:] - 1]
    step_ranges = last_intercepts - draws.intercept[:2, index.threshold_offsets[:-1]]
    signatures: Floats = np.where(
        index.has_shared_slope, draws.slope[:2], np.where(index.has_shared_steps, step_ranges, 0)
    )
    labels = np.zeros(index.item_count, dtype=np.intp)
    for item in np.flatnonzero(signatures.any(axis=0)):
        if not labels[item]:
            differences = np.abs(signatures - signatures[:, item, None])
            labels[np.all(differences < SHARED_PARAMETER_TOLERANCE, axis=0)] = item + 1
    return labels
