"""Estimators of the sampling variance of weighted means under a survey design.

Each design converts a mean into deviations, one for each replicate, whose squares sum to its
variance. The deviations of a difference between means are the differences of their deviations.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from fastirt.utils.arrays import Floats, Indices


class SurveyDesign(Protocol):
    """A method of estimating sampling variances."""

    def compute_deviations(self, rows: Indices, weights: Floats, influence: Floats) -> Floats:
        """Return the deviations of weighted means, with shape (statistic, replicate).

        Parameters
        ----------
        rows : ndarray of shape (person,)
            The persons in one group.
        weights : ndarray of shape (person,)
            Their sampling weights.
        influence : ndarray of shape (statistic, person)
            Their influence values, whose weighted mean is 0.
        """

    def compute_variance(self, deviations: Floats, reference: Floats | None = None) -> Floats:
        """Return the sampling variances, with shape (plausible value, statistic).

        Parameters
        ----------
        deviations : ndarray of shape (plausible value, statistic, replicate)
            The deviations of one group.
        reference : ndarray, optional
            Those of another group. The variances are then of the differences between the groups.
        """

    def count_degrees_of_freedom(self, rows: Indices) -> float:
        """Return the degrees of freedom of one group's variance estimates.

        Parameters
        ----------
        rows : ndarray of shape (person,)
            The persons in the group.
        """


class IndependentSampling:
    """Persons sampled independently. A group has a single deviation, its standard error."""

    def compute_deviations(self, rows: Indices, weights: Floats, influence: Floats) -> Floats:
        """Return the linearized standard errors from the `influence` and `weights` of `rows`."""
        correction = len(rows) / (len(rows) - 1) if len(rows) > 1 else np.nan
        standard_errors = np.sqrt(correction * influence**2 @ weights**2) / weights.sum()
        return np.asarray(standard_errors)[:, None]

    def compute_variance(self, deviations: Floats, reference: Floats | None = None) -> Floats:
        """Return the squared `deviations`, plus those of the independent `reference` group."""
        variance = deviations**2 if reference is None else deviations**2 + reference**2
        return variance[..., 0]

    def count_degrees_of_freedom(self, rows: Indices) -> float:
        """Return the number of `rows` minus 1."""
        return len(rows) - 1


class PairedJackknife(NamedTuple):
    """The paired jackknife: a replicate doubles one half of one zone and drops the other half.

    Since 2015, TIMSS uses both replicates of a zone and every plausible value. Until 2011 it used
    only the replicate that doubles half 1, and only the first plausible value.
    """

    zone_index: Indices  # of each person
    half_index: Indices  # 0 or 1
    uses_2011_method: bool

    def compute_deviations(self, rows: Indices, weights: Floats, influence: Floats) -> Floats:
        """Return each replicate's mean of the `influence` of `rows`, under changed `weights`."""
        zones = self.zone_index[rows]
        zone_count = self.zone_index.max() + 1
        weight_changes = weights * (2 * self.half_index[rows] - 1)
        sum_changes = np.array(
            [np.bincount(zones, weight_changes * values, zone_count) for values in influence]
        )
        total_changes = np.bincount(zones, weight_changes, zone_count)
        replicate_totals = weights.sum() + np.append(total_changes, -total_changes)
        if replicate_totals.min() < 1e-9 * weights.sum():
            replicate_totals[:] = np.nan  # one cluster cannot show the variance between clusters
        deviations: Floats = np.hstack([sum_changes, -sum_changes]) / replicate_totals
        return deviations[:, :zone_count] if self.uses_2011_method else deviations / math.sqrt(2)

    def compute_variance(self, deviations: Floats, reference: Floats | None = None) -> Floats:
        """Return the sum of squares of `deviations`, or of their differences from `reference`."""
        variance = _sum_squared_deviations(deviations, reference)
        return variance[:1] if self.uses_2011_method else variance

    def count_degrees_of_freedom(self, rows: Indices) -> float:
        """Return the number of zones that contain any of `rows`."""
        return int(np.count_nonzero(np.bincount(self.zone_index[rows])))


class ReplicateWeights(NamedTuple):
    """A design that is given by columns of replicate weights."""

    weights: Floats  # (person, replicate)
    variance_factor: float  # multiplies the sum of squares
    sample_index: Indices  # of each person; a replicate changes the weights of one sample only

    def compute_deviations(self, rows: Indices, weights: Floats, influence: Floats) -> Floats:
        """Return each replicate's scaled mean of the `influence` of `rows`, sample by sample."""
        samples = self.sample_index[rows]
        means = np.zeros((len(influence), self.sample_index.max() + 1, self.weights.shape[1]))
        for sample in np.flatnonzero(np.bincount(samples)):
            is_member = samples == sample
            members = rows[is_member]
            is_everyone = len(members) == len(self.weights)
            replicate_weights = self.weights if is_everyone else self.weights[members]
            other_weights = np.where(is_member, 0.0, weights)
            totals = replicate_weights.sum(axis=0) + other_weights.sum()
            sums = influence[:, is_member] @ replicate_weights
            sums += (influence @ other_weights)[:, None]
            means[:, sample] = sums / np.where(totals > 0, totals, np.nan)
        return math.sqrt(self.variance_factor) * means.reshape(len(influence), -1)

    def compute_variance(self, deviations: Floats, reference: Floats | None = None) -> Floats:
        """Return the sum of squares of `deviations`, or of their differences from `reference`."""
        return _sum_squared_deviations(deviations, reference)

    def count_degrees_of_freedom(self, rows: Indices) -> float:
        """Return the number of replicates, or of `rows` if that is smaller, minus 1."""
        return min(self.weights.shape[1], len(rows)) - 1


def _sum_squared_deviations(deviations: Floats, reference: Floats | None) -> Floats:
    differences = deviations if reference is None else deviations - reference
    return np.asarray(np.sum(differences**2, axis=-1))
