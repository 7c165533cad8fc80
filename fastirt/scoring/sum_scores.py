"""The conversion table from sum score to scaled score (Lord & Wingersky 1984)."""

import math
from collections.abc import Sequence

import numpy as np

from fastirt.items.bank import Bank
from fastirt.scoring.bank_scorer import BankScorer
from fastirt.scoring.eap import SCORE_DECIMAL_PLACES, build_score_columns
from fastirt.scoring.reporting_scale import THETA_SCALE, ReportingScale
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats, Indices

MIN_LIKELIHOOD = 1e-300  # a floor that prevents underflow in the recursion
MIN_SCORED_PROPORTION = 1e-250  # the floor distorts the posterior of a rarer sum score


class SumScoreLikelihood:
    """The `LikelihoodProvider` of `sum_scores` over all items of `bank`, on the grid `theta`."""

    def __init__(self, bank: Bank, theta: Floats, sum_scores: Indices) -> None:
        self._bank = bank
        self._theta = theta
        self._sum_scores = sum_scores

    def evaluate_log_density(
        self,
        values: Floats,
        log_prior: Floats,
        window_starts: Indices,
        window_widths: Indices,
        out: Floats,
    ) -> None:
        """Write `log_prior` plus the log-likelihood under `values` to all nodes of `out`."""
        probabilities = self._bank.compute_category_probabilities(self._theta, values)
        item_boundaries = self._bank.parameter_index.category_offsets[1:-1]
        node_count = len(self._theta)
        likelihood = np.ones((1, node_count))  # (sum score, node) over the preceding items
        for item_probabilities in np.split(probabilities, item_boundaries):
            convolution = np.zeros((len(likelihood) + len(item_probabilities) - 1, node_count))
            for item_score, probability in enumerate(item_probabilities):
                convolution[item_score : item_score + len(likelihood)] += probability * likelihood
            likelihood = np.maximum(convolution, MIN_LIKELIHOOD, out=convolution)
        out[:] = log_prior + np.log(likelihood[self._sum_scores])


def build_sum_score_table(
    bank: Bank,
    lowest_sum: int = 0,
    *,
    level: float = 0.95,
    cuts: Sequence[float] = (),
    scale: ReportingScale = THETA_SCALE,
) -> Table:
    """Return the posterior of theta given only the sum score on all items of `bank`.

    The sum scores are labeled from `lowest_sum` upward, and the column `share` is the proportion
    of the population with each. `level`, `cuts` and `scale` are as in `score_persons`.
    """
    sum_scores = np.arange(bank.parameter_index.threshold_count + 1)
    # The likelihood can underflow, so the nodes that interpolation reads must be near the mode.
    scorer = BankScorer(bank, refinement=max(2.0, 0.2 * math.sqrt(len(sum_scores))))
    summary, log_integrals = scorer.integrate_posteriors(
        lambda rows: SumScoreLikelihood(bank, scorer.grid.theta, rows),
        sum_scores,
        level,
        [scale.convert_to_theta(cut) for cut in cuts],
    )
    proportion = np.exp(log_integrals).mean(axis=0)
    summary[proportion < MIN_SCORED_PROPORTION] = np.nan
    columns = {
        "sum": sum_scores + lowest_sum,
        **build_score_columns(summary, cuts, scale),
        "share": proportion,
    }
    return Table(columns, SCORE_DECIMAL_PLACES)
