"""Initializes the chains at dispersed positions, and adapts their transition in stages."""

from collections.abc import Callable, Sequence
from operator import methodcaller

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.sampling.batch_size import compute_batch_size, compute_memory_limited_size
from fastirt.sampling.chain import Chain
from fastirt.sampling.random_streams import StreamId, create_generator
from fastirt.sampling.transition import Transition
from fastirt.sampling.warmup_schedule import compute_stage_lengths
from fastirt.utils.arrays import Floats
from fastirt.utils.threads import ParallelMap

INITIAL_DISPERSION = 2.0  # in approximate posterior sds
MAX_INITIAL_OFFSET = 2  # in each unconstrained coordinate
MAX_INITIAL_COORDINATE = 500.0  # limits the magnitude of a user's initial values
MIN_WINDOW_DRAWS = 24  # over all chains, to estimate a covariance from


class Warmup:
    """The warm-up of `chains`, which sample `compiled_model` with `transition`.

    The chains advance concurrently through `parallel_map`.
    """

    def __init__(
        self,
        compiled_model: CompiledModel,
        transition: Transition,
        chains: Sequence[Chain],
        parallel_map: ParallelMap,
    ) -> None:
        self._layout = compiled_model.layout
        self._transform = compiled_model.parameters.transform
        self._transition = transition
        self._chains = chains
        self._parallel_map = parallel_map

    def initialize_chains(self, seed: int, initial_values: Sequence[Floats]) -> None:
        """Position the chains at random, with the streams of `seed`.

        `initial_values` holds free parameters for the first chains. Its NaN entries are random too.
        """
        position = self._transform.unconstrain_points(self._layout.free.initial_values[None])[0]
        center = self._transition.initialize_adaptation(
            position, create_generator(seed, StreamId.START), self._parallel_map
        )
        for chain_index, chain in enumerate(self._chains):
            generator = create_generator(seed, StreamId.START, chain_index)
            noise = INITIAL_DISPERSION * generator.standard_normal(len(center))
            offset = self._transition.scale_initial_noise(noise)
            offset = np.clip(offset, -MAX_INITIAL_OFFSET, MAX_INITIAL_OFFSET)
            free_parameters = self._transform.constrain_point(center + offset)
            if chain_index < len(initial_values):
                user_values = initial_values[chain_index]
                free_parameters = self._adjust_user_values(
                    np.where(np.isnan(user_values), free_parameters, user_values)
                )
            chain.set_position(free_parameters)
        self._rebuild_kernels()

    def run_stages(self, iteration_count: int, progress_callback: Callable[[int], None]) -> None:
        """Run `iteration_count` iterations. `progress_callback` receives each batch's size."""
        transition = self._transition
        stage_lengths = compute_stage_lengths(transition.warmup_schedule, iteration_count)
        for stage_index, stage_length in enumerate(stage_lengths):
            if stage_index > 0:
                transition.start_next_stage()
            draw_count = stage_length * len(self._chains)
            is_window = 0 < stage_index < len(stage_lengths) - 1 and draw_count >= MIN_WINDOW_DRAWS
            if is_window:
                transition.start_window(self._compute_mean_parameters(), draw_count)
            self._run_iterations(stage_length, progress_callback, is_window)
            if is_window:
                transition.adapt_parameters()
                self._rebuild_kernels()

    def _run_iterations(
        self, iteration_count: int, progress_callback: Callable[[int], None], is_window: bool
    ) -> None:
        transition = self._transition
        # The length of an adaptation interval affects the draws, so no cost estimate may limit it.
        max_interval_length = compute_memory_limited_size(self._layout.free_count)
        remaining_iterations = iteration_count
        while remaining_iterations:
            interval_length = min(
                transition.limit_warmup_interval(remaining_iterations), max_interval_length
            )
            batches = self._draw_interval(interval_length, progress_callback)
            if is_window:
                transition.observe_draws(np.concatenate(batches))
            transition.finish_interval()
            remaining_iterations -= interval_length

    def _draw_interval(
        self, iteration_count: int, progress_callback: Callable[[int], None]
    ) -> list[Floats]:
        """Return batches of `iteration_count` draws of the free parameters, chain by chain."""
        iteration_cost = self._transition.estimate_iteration_cost()
        max_batch_size = compute_batch_size(iteration_cost, self._layout.free_count)
        batches_by_start = []
        for start in range(0, iteration_count, max_batch_size):
            batch_size = min(max_batch_size, iteration_count - start)
            draw_batch = methodcaller("draw_batch", batch_size, 1, self._layout.free.value_indices)
            batches_by_start.append(list(self._parallel_map(draw_batch, self._chains)))
            progress_callback(batch_size)
        return [
            batch.values for batches in zip(*batches_by_start, strict=True) for batch in batches
        ]

    def _adjust_user_values(self, free_parameters: Floats) -> Floats:
        position = self._transform.unconstrain_points(free_parameters[None])[0]
        position = np.clip(position, -MAX_INITIAL_COORDINATE, MAX_INITIAL_COORDINATE)
        return self._transform.constrain_point(self._transition.adjust_initial_position(position))

    def _compute_mean_parameters(self) -> Floats:
        value_indices = self._layout.free.value_indices
        means: Floats = np.mean([chain.values[value_indices] for chain in self._chains], axis=0)
        return means

    def _rebuild_kernels(self) -> None:
        for chain in self._chains:
            chain.build_kernels()
        self._transition.restart_adaptation()
