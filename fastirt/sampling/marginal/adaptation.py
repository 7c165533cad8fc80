"""Adapts the grid, the whitening and the gradient moves of the marginal transition."""

from dataclasses import dataclass

import numpy as np

from fastirt.kernels.sweeps import SLICE_ONLY_STEPS
from fastirt.sampling.marginal.grid import UniformGrid
from fastirt.sampling.marginal.optimization import compute_laplace_approximation, maximize_lbfgs
from fastirt.sampling.marginal.posterior import MarginalPosterior
from fastirt.sampling.marginal.whitening import Whitening, compute_log_ratio_sd
from fastirt.sampling.warmup_schedule import (
    LONG_WARMUP_SCHEDULE,
    MEDIUM_WARMUP_SCHEDULE,
    SHORT_WARMUP_SCHEDULE,
    WarmupSchedule,
)
from fastirt.utils.arrays import Floats

# Thresholds on the standard deviation of log(posterior / normal approximation). At or above
# FULL_GRADIENT_THRESHOLD, every Hamiltonian move uses leapfrog steps. Below it, a move uses them
# with probability (sd / FULL_GRADIENT_THRESHOLD) ** 3, because gradient-free proposals have low
# acceptance in heavy tails.
NEAR_NORMAL_THRESHOLD = 0.2
FULL_GRADIENT_THRESHOLD = 0.75
NON_NORMAL_THRESHOLD = 1.5

MODE_PROBE_COUNT = 6
MIN_STEP_RATIO = 0.7  # the mode search is repeated if refinement reduces the grid step further
MIN_PROBE_COUNT = 12
MAX_PROBE_COUNT = 64
PROBE_ROW_BUDGET = 2e6  # row products, over all probes


@dataclass
class MarginalAdaptation:
    """The parameters that warm-up adapts for the marginal transition."""

    whitening: Whitening
    grid: UniformGrid
    gradient_move_probability: float  # that a Hamiltonian move uses leapfrog steps
    mean_leapfrog_steps: float  # SLICE_ONLY_STEPS disables the Hamiltonian moves

    @classmethod
    def create_placeholder(cls, free_count: int) -> MarginalAdaptation:
        """Return the state before warm-up, for `free_count` free parameters."""
        whitening = Whitening(np.zeros(free_count), np.zeros((free_count, free_count)))
        return cls(whitening, UniformGrid(0, 0, 0), 0.0, SLICE_ONLY_STEPS)

    @classmethod
    def from_packed(cls, packed: Floats, free_count: int) -> MarginalAdaptation:
        """Return the adaptation of `free_count` parameters from the array `packed`."""
        scalars, center, lower_triangle = np.split(packed, [5, 5 + free_count])
        low, high, node_count, gradient_move_probability, mean_leapfrog_steps = scalars
        cholesky_factor = np.zeros((free_count, free_count))
        cholesky_factor[np.tri(free_count, dtype=bool)] = lower_triangle
        return cls(
            Whitening(center, cholesky_factor),
            UniformGrid(low, high, int(node_count)),
            gradient_move_probability,
            mean_leapfrog_steps,
        )

    def pack_values(self) -> Floats:
        """Return all values as one array. Their order is part of the run file format."""
        scalars = [
            self.grid.low,
            self.grid.high,
            self.grid.node_count,
            self.gradient_move_probability,
            self.mean_leapfrog_steps,
        ]
        factor = self.whitening.cholesky_factor
        lower_triangle = factor[np.tri(len(factor), dtype=bool)]
        return np.concatenate([scalars, self.whitening.center, lower_triangle])


class MarginalAdapter:
    """Fits the grid, the whitening and the gradient move probability during warm-up.

    Parameters
    ----------
    adaptation : MarginalAdaptation
        Updated in place.
    posterior : MarginalPosterior
        The posterior on its initial grid.
    generator : numpy.random.Generator
        Draws the probes: the positions at which the grid and the whitening are tested.

    Attributes
    ----------
    grid_error : float
        The error that the last refinement of the grid measured.
    """

    def __init__(
        self,
        adaptation: MarginalAdaptation,
        posterior: MarginalPosterior,
        generator: np.random.Generator,
    ) -> None:
        self._adaptation = adaptation
        self._posterior = posterior
        self._generator = generator
        self.grid_error = np.nan
        # Small data sets have wide posteriors, which need more probes, and evaluate them cheaply.
        probe_count_limit = PROBE_ROW_BUDGET // len(posterior.patterns.table_rows)
        self._probe_count = int(np.clip(probe_count_limit, MIN_PROBE_COUNT, MAX_PROBE_COUNT))

    def fit_at_mode(self, position: Floats) -> WarmupSchedule:
        """Adapt at the mode found from `position`, and return the schedule that the fit needs."""
        self._adaptation.whitening = self._approximate_at_mode(position)
        mode = self._adaptation.whitening.center
        _, probes = self._draw_probes()
        offsets = probes - mode
        self._refine_grid(mode + offsets / np.maximum(1, np.abs(offsets)))
        log_ratio_sd = self._update_gradient_probability()
        if NEAR_NORMAL_THRESHOLD < log_ratio_sd < NON_NORMAL_THRESHOLD:
            # In this range, much of the discrepancy is the distance from the mode to the mean.
            self._refit_whitening(np.vstack([probes[::2], 2 * mode - probes[::2]]))
            log_ratio_sd = self._update_gradient_probability()
        if log_ratio_sd < NEAR_NORMAL_THRESHOLD:
            return SHORT_WARMUP_SCHEDULE
        if log_ratio_sd < FULL_GRADIENT_THRESHOLD:
            return MEDIUM_WARMUP_SCHEDULE
        return LONG_WARMUP_SCHEDULE

    def fit_to_draws(self, positions: Floats) -> None:
        """Adapt to the posterior draws in the rows of `positions`."""
        probe_count = min(len(positions), self._probe_count)
        self._refine_grid(positions[np.linspace(0, len(positions) - 1, probe_count).astype(int)])
        self._refit_whitening(positions)
        self._update_gradient_probability()

    def shrink_to_finite_density(self, position: Floats) -> Floats:
        """Move `position` towards the center until its likelihood no longer underflows."""
        while np.isinf(self._posterior.evaluate_log_densities(position[None])[0]):
            position = (position + self._adaptation.whitening.center) / 2
        return position

    def _approximate_at_mode(self, position: Floats) -> Whitening:
        """Alternate mode search and grid refinement, and return the Laplace approximation."""
        free = self._posterior.compiled_model.layout.free
        search_scale = np.where(free.is_pooled_sd, 0.0, free.initial_sds)
        probe_sds = np.minimum(free.initial_sds, 0.3) / 2
        while True:
            position = maximize_lbfgs(
                self._posterior.evaluate_with_gradients, position, search_scale
            )
            noise = self._generator.standard_normal((MODE_PROBE_COUNT, len(position)))
            previous_step = self._posterior.grid.step
            self._refine_grid(position + probe_sds * noise)
            if self._posterior.grid.step > MIN_STEP_RATIO * previous_step:
                break
        mode, cholesky_factor = compute_laplace_approximation(
            self._posterior.evaluate_with_gradients, position, free.initial_sds, free.is_pooled_sd
        )
        return Whitening(mode, cholesky_factor)

    def _draw_probes(self) -> tuple[Floats, Floats]:
        """Return draws of the normal approximation, as whitened positions and as positions.

        The decoupled coordinates are 0, because gradient-free moves do not change them.
        """
        whitening = self._adaptation.whitening
        whitened_positions = self._generator.standard_normal(
            (self._probe_count, len(whitening.center))
        )
        whitened_positions[:, self._posterior.compiled_model.layout.free.is_decoupled] = 0
        return whitened_positions, whitening.unwhiten_positions(whitened_positions)

    def _update_gradient_probability(self) -> float:
        """Set the probability from the sd of the log density ratio, and return that sd."""
        whitened_positions, positions = self._draw_probes()
        log_densities = self._posterior.evaluate_log_densities(positions)
        log_ratio_sd = compute_log_ratio_sd(log_densities, whitened_positions)
        relative_sd = min(log_ratio_sd / FULL_GRADIENT_THRESHOLD, 1.0)
        self._adaptation.gradient_move_probability = relative_sd**3
        return log_ratio_sd

    def _refit_whitening(self, positions: Floats) -> None:
        _, gradients = self._posterior.evaluate_with_gradients(positions)
        self._adaptation.whitening = self._adaptation.whitening.refit_to_draws(positions, gradients)

    def _refine_grid(self, probes: Floats) -> None:
        self._posterior, self.grid_error = self._posterior.refine_grid(probes)
        self._adaptation.grid = self._posterior.grid
