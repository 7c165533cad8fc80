"""The marginal transition: elliptical slice and Hamiltonian moves in whitened coordinates."""

from functools import cache, cached_property, partial
from typing import ClassVar

import numpy as np

from fastirt.kernels.marginal.likelihood import LANE_COUNT
from fastirt.kernels.marginal.whitened_moves import WhitenedMoves
from fastirt.kernels.sweeps import SLICE_ONLY_STEPS, STALE_POSITION
from fastirt.model.compiled import CompiledModel
from fastirt.model.latent.distribution import LatentState
from fastirt.sampling import cost_model
from fastirt.sampling.context import SamplerContext
from fastirt.sampling.marginal.adaptation import MarginalAdaptation, MarginalAdapter
from fastirt.sampling.marginal.grid import create_initial_grid
from fastirt.sampling.marginal.pattern_compression import CompressedPatterns, compress_patterns
from fastirt.sampling.marginal.posterior import MarginalPosterior
from fastirt.sampling.sampler import SamplerMemory
from fastirt.sampling.transition import TransitionKernels
from fastirt.sampling.warmup_schedule import LONG_WARMUP_SCHEDULE, WarmupSchedule
from fastirt.utils.arrays import Floats
from fastirt.utils.threads import ParallelMap

MAX_AUTO_FREE_COUNT = 4000  # above this, a dense whitening costs more than it saves
MAX_WINDOW_DRAWS = 2000  # the draws of a window are thinned to about this many
TARGET_ACCEPTANCE = 0.9
INITIAL_LEAPFROG_STEPS = 2.0
MAX_LEAPFROG_STEPS = 64.0
MIN_PROPOSALS_PER_UPDATE = 8  # of each chain, between updates of the number of leapfrog steps

WHITENING_MATRIX_COUNT = 8  # square matrices that exist at once while a whitening is fitted
BYTES_PER_TABLE_ENTRY = 16  # for each row and node
WARMUP_TABLE_COUNT = 2  # in addition to one table for each chain


class MarginalTransition:
    """The `Transition` that updates all free parameters jointly, with theta integrated out.

    Parameters
    ----------
    context : SamplerContext
        The model and its persons.
    chain_count : int
        The number of chains.
    uses_gradients : bool
        Whether Hamiltonian moves are enabled after the first stage of warm-up. Otherwise every
        move is an elliptical slice update.
    """

    name: ClassVar[str] = "marginal"
    requires_theta: ClassVar[bool] = False

    _adapter: MarginalAdapter  # created by `initialize_adaptation`

    def __init__(
        self, context: SamplerContext, chain_count: int, *, uses_gradients: bool = True
    ) -> None:
        self._context = context
        self._uses_gradients = uses_gradients
        self._free_count = context.compiled_model.layout.free_count
        self._adaptation = MarginalAdaptation.create_placeholder(self._free_count)
        padded_count = self._free_count + -self._free_count % LANE_COUNT
        self._whitened_positions = [np.zeros(padded_count) for _ in range(chain_count)]
        self._moves: dict[int, WhitenedMoves] = {}
        self._schedule = LONG_WARMUP_SCHEDULE
        self._window_draws: list[Floats] = []
        self._window_stride = 1
        self._estimate_gradient_cost = cache(
            partial(cost_model.estimate_gradient_cost, context.compiled_model)
        )

    @classmethod
    def supports_model(cls, compiled_model: CompiledModel) -> bool:
        """Return True, because the kernel evaluates every `compiled_model`."""
        return True

    @classmethod
    def is_auto_candidate(cls, compiled_model: CompiledModel) -> bool:
        """Return whether `compiled_model` is small enough for a dense whitening."""
        return compiled_model.layout.free_count <= MAX_AUTO_FREE_COUNT

    @classmethod
    def estimate_run_cost(cls, compiled_model: CompiledModel, records_theta: bool) -> float:
        """Return the nanoseconds of a run on `compiled_model`, with theta if `records_theta`."""
        return cost_model.estimate_marginal_run_cost(compiled_model, records_theta)

    def estimate_iteration_cost(self) -> float:
        """Return the nanoseconds of one move, and of a draw of theta if it is recorded."""
        return self.estimate_move_cost() + self._theta_cost

    def estimate_move_cost(self) -> float:
        """Return the nanoseconds of one move under the current adaptation."""
        adaptation = self._adaptation
        step_count = adaptation.mean_leapfrog_steps if self._has_hamiltonian_moves else 0
        return cost_model.estimate_marginal_move_cost(
            self._estimate_gradient_cost(adaptation.grid.node_count),
            adaptation.gradient_move_probability * step_count,
        )

    def estimate_memory(self) -> SamplerMemory:
        """Return the memory of the likelihood tables and of the whitening's matrices."""
        compiled_model = self._context.compiled_model
        category_count = compiled_model.parameter_index.total_category_count
        row_count = len(self._patterns.product_factors) + category_count
        entry_count = row_count * create_initial_grid(compiled_model).node_count
        table_count = len(self._whitened_positions) + WARMUP_TABLE_COUNT
        return SamplerMemory(
            chain_bytes=table_count * BYTES_PER_TABLE_ENTRY * entry_count,
            matrix_bytes=np.dtype(float).itemsize * WHITENING_MATRIX_COUNT * self._free_count**2,
        )

    def build_kernels(
        self, chain_index: int, latent_state: LatentState | None
    ) -> TransitionKernels:
        """Build the kernel of the chain `chain_index`, which does not read `latent_state`."""
        adaptation = self._adaptation
        posterior = MarginalPosterior(self._context.compiled_model, self._patterns, adaptation.grid)
        self._moves[chain_index] = WhitenedMoves(
            likelihood=posterior.create_kernel(),
            center=adaptation.whitening.center,
            cholesky_factor=adaptation.whitening.padded_factor,
            whitened_position=self._whitened_positions[chain_index],
            gradient_move_probability=adaptation.gradient_move_probability,
            mean_leapfrog_steps=adaptation.mean_leapfrog_steps,
            decoupled_indices=np.flatnonzero(self._context.compiled_model.layout.free.is_decoupled),
        )
        return self.get_kernels(chain_index)

    def get_kernels(self, chain_index: int) -> TransitionKernels:
        """Return the kernel of the chain `chain_index`."""
        return TransitionKernels(whitened_moves=self._moves[chain_index])

    def invalidate_position(self, chain_index: int) -> None:
        """Make the kernel recompute the whitened position of the chain `chain_index`."""
        self._whitened_positions[chain_index][:1] = STALE_POSITION

    def get_state(self, chain_index: int) -> Floats:
        """Return the whitened position of the chain `chain_index`."""
        return self._whitened_positions[chain_index]

    def set_state(self, chain_index: int, state: Floats) -> None:
        """Set the whitened position of the chain `chain_index` to `state`."""
        self._whitened_positions[chain_index][:] = state

    def get_adaptation(self) -> Floats:
        """Return the packed `MarginalAdaptation`."""
        return self._adaptation.pack_values()

    def set_adaptation(self, adaptation: Floats) -> None:
        """Restore the packed `adaptation`."""
        self._adaptation = MarginalAdaptation.from_packed(adaptation, self._free_count)

    @property
    def warmup_schedule(self) -> WarmupSchedule:
        """A schedule whose length increases with the posterior's non-normality."""
        return self._schedule

    def initialize_adaptation(
        self, position: Floats, generator: np.random.Generator, parallel_map: ParallelMap
    ) -> Floats:
        """Fit the grid and whitening at the mode found from `position`, and return the center."""
        compiled_model = self._context.compiled_model
        posterior = MarginalPosterior(
            compiled_model, self._patterns, create_initial_grid(compiled_model), parallel_map
        )
        self._adapter = MarginalAdapter(self._adaptation, posterior, generator)
        self._schedule = self._adapter.fit_at_mode(position)
        return self._adaptation.whitening.center

    def scale_initial_noise(self, noise: Floats) -> Floats:
        """Multiply `noise` by the whitening's Cholesky factor.

        Decoupled hyperparameters start at the center. In their heavy tails, the slice moves that
        begin warm-up would take steps too short to bring the other parameters in.
        """
        is_decoupled = self._context.compiled_model.layout.free.is_decoupled
        return np.asarray(self._adaptation.whitening.cholesky_factor @ (noise * ~is_decoupled))

    def adjust_initial_position(self, position: Floats) -> Floats:
        """Move `position` towards the center if its likelihood underflows."""
        return self._adapter.shrink_to_finite_density(position)

    def restart_adaptation(self) -> None:
        """Invalidate the whitened positions, which refer to the previous whitening."""
        for chain_index in self._moves:
            self.invalidate_position(chain_index)

    def limit_warmup_interval(self, remaining_iterations: int) -> int:
        """Return a part of `remaining_iterations` if the number of leapfrog steps is adapting."""
        if not self._has_hamiltonian_moves:
            return remaining_iterations
        return min(remaining_iterations, max(MIN_PROPOSALS_PER_UPDATE, remaining_iterations // 4))

    def finish_interval(self) -> None:
        """Adapt the number of leapfrog steps towards `TARGET_ACCEPTANCE`."""
        moves = self._moves.values()
        proposal_count = sum(move.proposal_count for move in moves)
        min_proposal_count = MIN_PROPOSALS_PER_UPDATE * len(moves)
        if not self._has_hamiltonian_moves or proposal_count < min_proposal_count:
            return
        rejection_rate = 1 - sum(move.acceptance_sum for move in moves) / proposal_count
        # The rejection rate is proportional to steps ** -2. The exponent 0.3, in place of 0.5,
        # damps the update.
        ratio = np.clip((rejection_rate / (1 - TARGET_ACCEPTANCE)) ** 0.3, 0.75, 1.6)
        step_count = np.clip(self._adaptation.mean_leapfrog_steps * ratio, 1.0, MAX_LEAPFROG_STEPS)
        self._set_leapfrog_steps(float(step_count))

    def start_window(self, origin: Floats, draw_count: int) -> None:
        """Start to collect a subsample of `draw_count` draws. `origin` is not needed."""
        self._window_stride = draw_count // MAX_WINDOW_DRAWS + 1

    def observe_draws(self, draws: Floats) -> None:
        """Add a subsample of `draws` to the window."""
        self._window_draws.append(draws[:: self._window_stride])

    def adapt_parameters(self) -> None:
        """Refit the grid, the whitening and the gradient move probability to the window."""
        transform = self._context.compiled_model.parameters.transform
        positions = transform.unconstrain_points(np.concatenate(self._window_draws))
        self._window_draws.clear()
        self._adapter.fit_to_draws(positions)

    def start_next_stage(self) -> None:
        """Enable the Hamiltonian moves, and reset their acceptance statistics."""
        if self._uses_gradients:
            step_count = max(self._adaptation.mean_leapfrog_steps, INITIAL_LEAPFROG_STEPS)
            self._set_leapfrog_steps(step_count)

    def finish_warmup(self) -> dict[str, float]:
        """Release the tables that only warm-up needs, and return the grid's size and error."""
        grid_error = self._adapter.grid_error
        del self._adapter
        return {"grid_nodes": self._adaptation.grid.node_count, "grid_error": grid_error}

    @cached_property
    def _theta_cost(self) -> float:
        if not self._context.records_theta:
            return 0.0
        return cost_model.estimate_theta_draw_cost(self._context.compiled_model)

    @cached_property
    def _patterns(self) -> CompressedPatterns:
        return compress_patterns(self._context.compiled_model, self._context.class_representatives)

    @property
    def _has_hamiltonian_moves(self) -> bool:
        return self._adaptation.mean_leapfrog_steps != SLICE_ONLY_STEPS

    def _set_leapfrog_steps(self, step_count: float) -> None:
        self._adaptation.mean_leapfrog_steps = step_count
        for move in self._moves.values():
            move.mean_leapfrog_steps = step_count
            move.acceptance_sum = 0
            move.proposal_count = 0
