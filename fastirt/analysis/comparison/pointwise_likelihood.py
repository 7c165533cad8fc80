"""Each person's likelihood at a run's draws, with theta integrated over the person's population."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.analysis.parameter_draws import ParameterDraws
from fastirt.analysis.posterior import Posterior
from fastirt.items.bank import BankParameters
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.kernels.responses.sparse_reductions import gather_rows, sum_by_row
from fastirt.kernels.scoring.grid_likelihood import ResponseLikelihood, add_normal_log_priors
from fastirt.sampling.equivalence_classes import find_representative_rows
from fastirt.scoring.integrator import WindowedIntegrator
from fastirt.scoring.quadrature_grid import SinhGrid, build_sinh_grid
from fastirt.utils.arrays import (
    Floats,
    Indices,
    compute_offsets,
    concatenate_ranges,
    select_spaced_indices,
)

MAX_LOG_DROP = 18.0  # nodes this far below the maximum of a log posterior are omitted
WINDOW_MARGIN = 2  # additional nodes on each side, for the variation between draws
STEPS_PER_SD = 1.0  # the trapezoidal rule on a normal density is then accurate to 1e-8
PILOT_DRAW_COUNT = 16  # draws that determine the grid


class PointwiseLikelihood:
    """The marginal likelihoods of the rows of `posterior`'s responses at `parameter_draws`.

    The integration is that of scoring, but with each DIF group's items and each person's prior.

    Attributes
    ----------
    grid : SinhGrid
        The quadrature grid.
    representative_rows : ndarray or None
        If the sum score is sufficient for theta, the row whose integral each row shares.
    """

    def __init__(self, posterior: Posterior, parameter_draws: ParameterDraws) -> None:
        compiled_model = posterior.compiled_model
        self._compiled_model = compiled_model
        self._parameter_draws = parameter_draws
        self._item_parameters = [draw.item_parameters for draw in parameter_draws]
        self.grid = _build_grid(compiled_model.parameter_index, parameter_draws)
        self._log_node_weights = np.log(self.grid.node_widths / math.sqrt(2 * math.pi))
        self._integrator = WindowedIntegrator(
            node_count=self.grid.node_count,
            draw_count=len(parameter_draws),
            depth=MAX_LOG_DROP,
            margin=WINDOW_MARGIN,
            steps_per_sd=STEPS_PER_SD,
        )
        self.representative_rows: Indices | None = None
        if posterior.estimates_items and compiled_model.has_sufficient_sum_score:
            self.representative_rows = find_representative_rows(compiled_model)

    def compute_log_likelihoods(self, rows: Indices) -> Floats:
        """Return the log probability of the responses in `rows`, with shape (draw, row)."""
        if self.representative_rows is None:
            return self._integrator.compute_log_integrals(self._create_density, rows)
        # In Rasch models, log-likelihoods at equal sum scores differ only by sums of intercepts.
        _, first_indices, class_indices = np.unique(
            self.representative_rows[rows], return_index=True, return_inverse=True
        )
        intercept_sums = self._sum_intercepts(rows)
        integrals = self._integrator.compute_log_integrals(
            self._create_density, rows[first_indices]
        )
        return intercept_sums + (integrals - intercept_sums[:, first_indices])[:, class_indices]

    def _sum_intercepts(self, rows: Indices) -> Floats:
        """Sum the intercepts of the thresholds below each response in `rows`, as (draw, row)."""
        parameter_index = self._compiled_model.parameter_index
        row_offsets, item_category_index = self._gather_responses(rows)
        # Each category has the thresholds from its item's first up to its own.
        item_starts = parameter_index.threshold_offsets[:-1]
        range_starts = item_starts.repeat(parameter_index.category_counts)
        range_ends = concatenate_ranges(item_starts, parameter_index.category_counts)
        sums = np.empty((len(self._item_parameters), len(rows)))
        for draw_sums, packed_parameters in zip(sums, self._item_parameters, strict=True):
            intercepts = packed_parameters[parameter_index.intercept_slice]
            cumulative_sums = np.append(0, np.cumsum(intercepts))
            category_sums = cumulative_sums[range_ends] - cumulative_sums[range_starts]
            draw_sums[:] = sum_by_row(row_offsets, item_category_index, category_sums)
        return sums

    def _gather_responses(self, rows: Indices) -> tuple[Indices, NDArray[np.int32]]:
        """Return the row offsets and the item category indices of the responses in `rows`."""
        responses = self._compiled_model.responses
        item_category_index = gather_rows(
            responses.row_offsets, self._compiled_model.item_category_index, rows
        )
        return compute_offsets(responses.response_counts[rows]), item_category_index

    def _create_density(self, rows: Indices) -> _PersonDensity:
        prior_means, prior_sds = self._parameter_draws.compute_theta_priors(rows)
        return _PersonDensity(
            likelihood=ResponseLikelihood(
                self._compiled_model.item_shape, self.grid.theta, *self._gather_responses(rows)
            ),
            theta=self.grid.theta,
            log_node_weights=self._log_node_weights,
            item_parameters=self._item_parameters,
            prior_means=prior_means,
            prior_sds=prior_sds,
        )


class _PersonDensity(NamedTuple):
    """The `PosteriorDensity` of persons with separate normal priors. The pilot is draw 0."""

    likelihood: ResponseLikelihood
    theta: Floats
    log_node_weights: Floats  # including the normal density's constant
    item_parameters: list[Floats]  # packed, for each draw
    prior_means: Floats  # (draw, person)
    prior_sds: Floats

    def evaluate_pilot(self, window_starts: Indices, window_widths: Indices, out: Floats) -> None:
        self.evaluate_draw(0, window_starts, window_widths, out)

    def evaluate_draw(
        self, draw_index: int, window_starts: Indices, window_widths: Indices, out: Floats
    ) -> None:
        packed_parameters = self.item_parameters[draw_index]
        self.likelihood.evaluate_log_density(
            packed_parameters, self.log_node_weights, window_starts, window_widths, out
        )
        mean = self.prior_means[draw_index]
        sd = self.prior_sds[draw_index]
        add_normal_log_priors(self.theta, mean, sd, window_starts, window_widths, out)


def _build_grid(parameter_index: ItemParameterIndex, parameter_draws: ParameterDraws) -> SinhGrid:
    """Return a grid that covers each pilot draw's lowest and highest mean, at its largest sd."""
    pilot_count = min(PILOT_DRAW_COUNT, len(parameter_draws))
    pilot_indices = select_spaced_indices(pilot_count, len(parameter_draws))
    pilots = [parameter_draws[draw_index] for draw_index in pilot_indices]
    parameters = BankParameters.from_packed(
        parameter_index,
        np.repeat([draw.item_parameters for draw in pilots], 2, axis=0),
        np.ravel([(draw.population_means.min(), draw.population_means.max()) for draw in pilots]),
        np.repeat([draw.population_sds.max() for draw in pilots], 2),
    )
    return build_sinh_grid(parameter_index, parameters)
