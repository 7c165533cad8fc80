"""Posteriors of theta on a bank, averaged over the draws of its parameters."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from fastirt.items.bank import Bank
from fastirt.scoring.draw_selection import DrawSelection, select_scoring_draws
from fastirt.scoring.integrator import DensityCallback, IntegrationResult, WindowedIntegrator
from fastirt.scoring.quadrature_grid import build_sinh_grid
from fastirt.utils.arrays import Floats, Indices

MARGIN_SD_COUNT = 4  # windows are widened by this many between-draw sds of the posterior mean


class LikelihoodProvider(Protocol):
    """The likelihood of some persons' data, such as their responses or their sum scores."""

    def evaluate_log_density(
        self,
        values: Floats,
        log_prior: Floats,
        window_starts: Indices,
        window_widths: Indices,
        out: Floats,
    ) -> None:
        """Evaluate the sum of the log prior and each person's log-likelihood on the grid.

        Parameters
        ----------
        values : ndarray of shape (parameter,)
            The packed item parameters.
        log_prior : ndarray of shape (node,)
            The log prior mass of each node.
        window_starts, window_widths : ndarray of shape (person,)
            The first node and the number of nodes to evaluate for each person.
        out : ndarray of shape (person, node)
            Receives the log density, at least inside the windows.
        """


class BankScorer:
    """The draws, grid and priors for scoring on a bank, which are independent of responses.

    Parameters
    ----------
    bank : Bank
        The items and the population. No reference to it is kept, so `get_scorer` can cache weakly.
    refinement : float, default 1
        The factor by which the grid is finer than the default.

    Attributes
    ----------
    point : BankParameters
        The point estimate, which gives the pilot density.
    parameters : BankParameters
        The selected draws, or the point estimate if the bank has no draws.
    required_draw_count : int
        How many of those draws the Monte Carlo error target requires.
    grid : SinhGrid
        The quadrature grid.
    point_log_prior, log_priors : ndarray of shape (node,) and (draw, node)
        The log prior mass of each node under `point` and under `parameters`.
    integrator : WindowedIntegrator
        The integrator for that grid and those draws.
    """

    def __init__(self, bank: Bank, refinement: float = 1.0) -> None:
        if bank.draws is None:
            selection = DrawSelection(bank.point, between_draw_sd=0.0, required_count=1)
        else:
            selection = select_scoring_draws(bank, bank.draws)
        self.point = bank.point
        self.parameters = selection.parameters
        self.required_draw_count = selection.required_count
        self.grid = build_sinh_grid(bank.parameter_index, self.parameters, refinement)
        self.point_log_prior = self.grid.compute_log_prior(self.point)[0]
        self.log_priors = self.grid.compute_log_prior(self.parameters)
        min_node_width = float(self.grid.node_widths.min())
        self.integrator = WindowedIntegrator(
            node_count=self.grid.node_count,
            draw_count=len(self.parameters),
            # Mass below this depth cannot change a variance, even at the far end of the grid.
            depth=10 + 2 * math.log(np.ptp(self.grid.theta) / min_node_width),
            margin=round(MARGIN_SD_COUNT * selection.between_draw_sd / min_node_width),
            has_exact_pilot=bank.draws is None,
        )

    def integrate_posteriors(
        self,
        create_likelihood: Callable[[Indices], LikelihoodProvider],
        rows: Indices,
        level: float = 0.95,
        theta_cuts: Sequence[float] = (),
        density_callback: DensityCallback | None = None,
    ) -> IntegrationResult:
        """Summarize the posteriors of `rows`, whose likelihood is `create_likelihood(rows)`.

        The summary's columns are the mean, the sd, the limits of the central credible interval at
        `level`, and the probability above each of `theta_cuts`. `density_callback` receives each
        draw's densities.
        """
        tail_probability = (1 - level) / 2
        cut_positions = np.array([self.grid.compute_position(cut) for cut in theta_cuts])
        return self.integrator.summarize_posteriors(
            lambda batch: _BankDensity(self, create_likelihood(batch)),
            rows,
            lambda mixtures: mixtures.compute_summaries(
                self.grid.theta, tail_probability, cut_positions
            ),
            density_callback,
        )


class _BankDensity(NamedTuple):
    """The `PosteriorDensity` of a likelihood under a scorer's item parameters and population."""

    scorer: BankScorer
    likelihood: LikelihoodProvider

    def evaluate_pilot(self, window_starts: Indices, window_widths: Indices, out: Floats) -> None:
        packed = self.scorer.point.packed[0]
        log_prior = self.scorer.point_log_prior
        self.likelihood.evaluate_log_density(packed, log_prior, window_starts, window_widths, out)

    def evaluate_draw(
        self, draw_index: int, window_starts: Indices, window_widths: Indices, out: Floats
    ) -> None:
        packed = self.scorer.parameters.packed[draw_index]
        log_prior = self.scorer.log_priors[draw_index]
        self.likelihood.evaluate_log_density(packed, log_prior, window_starts, window_widths, out)


_scorer_cache: WeakKeyDictionary[Bank, BankScorer] = WeakKeyDictionary()


def get_scorer(bank: Bank) -> BankScorer:
    """Return the scorer of `bank`, which is cached for the lifetime of the bank."""
    if bank not in _scorer_cache:
        _scorer_cache[bank] = BankScorer(bank)
    return _scorer_cache[bank]
