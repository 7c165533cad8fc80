"""The Gibbs transition: theta, then each block of parameters, then the scale moves."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from fastirt.kernels.gibbs.interweaving import InterweavingMoves
from fastirt.kernels.gibbs.parameter_blocks import BlockConditionals
from fastirt.kernels.gibbs.scale_moves import ScaleMoves
from fastirt.model.compiled import CompiledModel
from fastirt.model.latent.distribution import LatentState
from fastirt.sampling import cost_model
from fastirt.sampling.context import SamplerContext
from fastirt.sampling.gibbs.block_axes import BlockAxesEstimator
from fastirt.sampling.gibbs.parameter_blocks import (
    ParameterBlocks,
    build_parameter_blocks,
    list_interweaving_moves,
)
from fastirt.sampling.sampler import SamplerMemory
from fastirt.sampling.transition import TransitionKernels
from fastirt.sampling.warmup_schedule import LONG_WARMUP_SCHEDULE, WarmupSchedule
from fastirt.utils.arrays import Floats
from fastirt.utils.threads import ParallelMap

MIN_INITIAL_SD = 0.1
INITIAL_MODE_ESTIMATE = (0, 1)  # the offset of the mode and the sd, in units of an axis
INITIAL_LOG_STEP_SD = -1.5  # of the proposal of a non-centered move
BYTES_PER_RESPONSE = 4  # the conditionals index every response again, by item
BYTES_PER_CHAIN_THETA = 24
# In a run file, every adaptation starts with the five scalars of the marginal transition. These
# values mean that there is no such transition.
STORED_ADAPTATION_PREFIX = (0.0, 0.0, 0.0, 0.0, -1.0)


class GibbsTransition:
    """The `Transition` that draws each parameter from its conditional distribution.

    Parameters
    ----------
    context : SamplerContext
        The model and its persons.
    chain_count : int
        The number of chains.
    follows_marginal_move : bool
        Whether this is the second component of the hybrid transition. It then has no scale moves,
        and draws every log-concave conditional by adaptive rejection, as BUGS does.
    """

    name: ClassVar[str] = "gibbs"
    requires_theta: ClassVar[bool] = True

    def __init__(
        self, context: SamplerContext, chain_count: int, *, follows_marginal_move: bool = False
    ) -> None:
        self._context = context
        self._follows_marginal_move = follows_marginal_move
        self._layout = context.compiled_model.layout
        self._adaptation_prefix = () if follows_marginal_move else STORED_ADAPTATION_PREFIX
        block_sizes = np.bincount(self._layout.gibbs.block_indices)
        self._axes: Floats = np.zeros(np.sum(block_sizes**2))
        self._mode_estimates = [np.zeros((self._layout.free_count, 2)) for _ in range(chain_count)]
        self._interweaving_moves = list_interweaving_moves(self._layout)
        self._log_step_sds = np.full(
            (chain_count, len(self._interweaving_moves)), INITIAL_LOG_STEP_SD
        )
        self._kernels = [TransitionKernels()] * chain_count

    @classmethod
    def supports_model(cls, compiled_model: CompiledModel) -> bool:
        """Return whether `compiled_model` has no sampling weights.

        Weights apply to the marginal likelihood. Weighted conditionals define another posterior.
        """
        return compiled_model.responses.sampling_weights is None

    @classmethod
    def is_auto_candidate(cls, compiled_model: CompiledModel) -> bool:
        """Return True, because the cost is linear in the size of every `compiled_model`."""
        return True

    @classmethod
    def estimate_run_cost(cls, compiled_model: CompiledModel, records_theta: bool) -> float:
        """Return the nanoseconds of a run on `compiled_model`. `records_theta` adds no cost."""
        return cost_model.estimate_gibbs_run_cost(compiled_model)

    def estimate_iteration_cost(self) -> float:
        """Return the nanoseconds of one iteration."""
        return self._iteration_cost

    def estimate_memory(self) -> SamplerMemory:
        """Return the memory of the respondent lists and of each chain's thetas."""
        response_count = float(self._context.compiled_model.category_frequencies.sum())
        theta_count = len(self._kernels) * len(self._context.theta_rows)
        return SamplerMemory(
            response_bytes=BYTES_PER_RESPONSE * response_count,
            chain_bytes=BYTES_PER_CHAIN_THETA * theta_count,
        )

    def build_kernels(
        self, chain_index: int, latent_state: LatentState | None
    ) -> TransitionKernels:
        """Build the kernels of the chain `chain_index`, whose thetas are in `latent_state`."""
        assert latent_state is not None
        compiled_model = self._context.compiled_model
        block_conditionals = BlockConditionals(
            items=compiled_model.item_shape,
            parameters=compiled_model.parameters,
            latent_state=latent_state,
            blocks=self._blocks,
            axes=self._axes,
            mode_estimates=self._mode_estimates[chain_index],
            always_use_ars=self._follows_marginal_move,
        )
        scale_moves = None
        if not self._follows_marginal_move:
            gibbs = self._layout.gibbs
            scale_moves = ScaleMoves(
                items=compiled_model.item_shape,
                parameters=compiled_model.parameters,
                latent_state=latent_state,
                shift_rules=gibbs.shift_rules if gibbs.allows_shift else None,
                scale_exponents=gibbs.scale_exponents if gibbs.allows_scale else None,
            )
        interweaving_moves = None
        if len(self._interweaving_moves):
            interweaving_moves = InterweavingMoves(
                conditionals=block_conditionals,
                moves=self._interweaving_moves,
                log_step_sds=self._log_step_sds[chain_index],
            )
        kernels = TransitionKernels(
            block_conditionals=block_conditionals,
            interweaving_moves=interweaving_moves,
            scale_moves=scale_moves,
        )
        self._kernels[chain_index] = kernels
        return kernels

    def get_kernels(self, chain_index: int) -> TransitionKernels:
        """Return the kernels of the chain `chain_index`."""
        return self._kernels[chain_index]

    def invalidate_position(self, chain_index: int) -> None:
        """Do nothing, because the kernels read the values of the chain `chain_index` directly."""

    def get_state(self, chain_index: int) -> Floats:
        """Return the mode estimate along each axis, and the step sizes, of chain `chain_index`."""
        return np.append(self._mode_estimates[chain_index], self._log_step_sds[chain_index])

    def set_state(self, chain_index: int, state: Floats) -> None:
        """Set the mode estimates and the step sizes of the chain `chain_index` to `state`."""
        mode_estimates, log_step_sds = np.split(state, [self._mode_estimates[chain_index].size])
        self._mode_estimates[chain_index][:] = mode_estimates.reshape(-1, 2)
        self._log_step_sds[chain_index] = log_step_sds

    def get_adaptation(self) -> Floats:
        """Return the axes of the blocks."""
        return np.concatenate([self._adaptation_prefix, self._axes])

    def set_adaptation(self, adaptation: Floats) -> None:
        """Set the axes of the blocks from `adaptation`."""
        self._axes = adaptation[len(self._adaptation_prefix) :]

    @property
    def warmup_schedule(self) -> WarmupSchedule:
        """The long schedule, because the chains do not start at the mode."""
        return LONG_WARMUP_SCHEDULE

    def initialize_adaptation(
        self, position: Floats, generator: np.random.Generator, parallel_map: ParallelMap
    ) -> Floats:
        """Start with the coordinate axes, and return `position` unchanged."""
        self._axes = self._axes_estimator.create_diagonal_axes(self._layout.free.initial_sds)
        return position

    def scale_initial_noise(self, noise: Floats) -> Floats:
        """Scale `noise` by the approximate sds of the layout."""
        return np.maximum(self._layout.free.initial_sds, MIN_INITIAL_SD) * noise

    def adjust_initial_position(self, position: Floats) -> Floats:
        """Return `position`, because the conditionals are evaluated on the log scale."""
        return position

    def restart_adaptation(self) -> None:
        """Reset the mode estimates, which are in units of the axes, and adapt the slice widths."""
        for mode_estimates in self._mode_estimates:
            mode_estimates[:] = INITIAL_MODE_ESTIMATE
        self._set_width_adaptation(is_adapting=True)

    def limit_warmup_interval(self, remaining_iterations: int) -> int:
        """Return `remaining_iterations`, because nothing adapts between intervals."""
        return remaining_iterations

    def finish_interval(self) -> None:
        """Do nothing, because the kernels adapt their slice widths in every iteration."""

    def start_window(self, origin: Floats, draw_count: int) -> None:
        """Start to accumulate the blocks' covariances about `origin`, for any `draw_count`."""
        self._axes_estimator.reset_moments(origin)

    def observe_draws(self, draws: Floats) -> None:
        """Add `draws` to the blocks' covariances."""
        self._axes_estimator.add_draws(draws)

    def adapt_parameters(self) -> None:
        """Set the axes from the blocks' covariances."""
        self._axes = self._axes_estimator.compute_axes()

    def start_next_stage(self) -> None:
        """Do nothing, because all stages use the same moves."""

    def finish_warmup(self) -> dict[str, float]:
        """Freeze the slice widths, and return the statistics of a run without a grid."""
        self._set_width_adaptation(is_adapting=False)
        return {"grid_nodes": 0, "grid_error": np.nan}

    @cached_property
    def _iteration_cost(self) -> float:
        return cost_model.estimate_gibbs_iteration_cost(self._context.compiled_model)

    @cached_property
    def _blocks(self) -> ParameterBlocks:
        return build_parameter_blocks(self._context.compiled_model, self._context.theta_rows)

    @cached_property
    def _axes_estimator(self) -> BlockAxesEstimator:
        return BlockAxesEstimator(self._layout.gibbs.block_indices)

    def _set_width_adaptation(self, *, is_adapting: bool) -> None:
        for kernels in self._kernels:
            assert kernels.block_conditionals is not None
            kernels.block_conditionals.is_adapting = is_adapting
