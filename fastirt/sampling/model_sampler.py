"""The sampler of a model whose item and population parameters are estimated."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastirt.model.compiled import CompiledModel
from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.batch_size import compute_batch_size
from fastirt.sampling.chain import Chain
from fastirt.sampling.context import SamplerContext
from fastirt.sampling.sampler import DrawBatch, SamplerMemory, WarmupProgress
from fastirt.sampling.sampler_selection import TRANSITIONS
from fastirt.sampling.warmup import Warmup
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.threads import ParallelMap

BYTES_PER_CHAIN_PARAMETER = 100


class ModelSampler:
    """The `Sampler` that runs Markov chains on a compiled model.

    Parameters
    ----------
    compiled_model : CompiledModel
        The model to sample.
    settings : SamplingSettings
        Its `sampler` is a key of `TRANSITIONS`; `select_sampler` resolves "auto".
    value_indices : ndarray
        The values that a batch records.
    records_theta : bool
        Whether a batch records theta.
    initial_values : sequence of ndarray
        Free parameters for the first chains. NaN entries are initialized at random.
    """

    def __init__(
        self,
        compiled_model: CompiledModel,
        settings: SamplingSettings,
        value_indices: Indices,
        records_theta: bool,
        initial_values: Sequence[Floats] = (),
    ) -> None:
        self._settings = settings
        self._value_indices = value_indices
        self._initial_values = list(initial_values)
        self.context = SamplerContext(compiled_model, records_theta)
        self.transition = TRANSITIONS[settings.sampler](self.context, settings.chains)
        self.chains = [
            Chain(self.context, self.transition, settings.seed, chain_index)
            for chain_index in range(settings.chains)
        ]

    def run_warmup(
        self, parallel_map: ParallelMap, progress_callback: WarmupProgress
    ) -> dict[str, float]:
        """Adapt the chains on `parallel_map`, and report each batch to `progress_callback`."""
        warmup = Warmup(self.context.compiled_model, self.transition, self.chains, parallel_map)
        warmup.initialize_chains(self._settings.seed, self._initial_values)
        iteration_count = self._settings.burn
        if iteration_count is None:
            iteration_count = self.transition.warmup_schedule.default_iteration_count
        warmup.run_stages(
            iteration_count, lambda batch_size: progress_callback(batch_size, iteration_count)
        )
        return {"burn": iteration_count, **self.transition.finish_warmup()}

    def compute_batch_size(self, values_per_draw: int) -> int:
        """Return the number of draws of `values_per_draw` values to request at a time."""
        draw_nanoseconds = self._settings.thin * self.transition.estimate_iteration_cost()
        return compute_batch_size(draw_nanoseconds, values_per_draw)

    def draw_batch(self, chain_index: int, first_draw: int, draw_count: int) -> DrawBatch:
        """Return the next `draw_count` draws of the chain `chain_index`, from `first_draw`."""
        return self.chains[chain_index].draw_batch(
            draw_count, self._settings.thin, self._value_indices, self.context.records_theta
        )

    def get_adaptation(self) -> Floats:
        """Return the transition's adapted parameters."""
        return self.transition.get_adaptation()

    def get_state(self) -> NDArray[np.uint64]:
        """Return one row of state for each chain."""
        return np.array([chain.get_state() for chain in self.chains])

    def set_state(self, adaptation: Floats, state: NDArray[np.uint64]) -> None:
        """Restore the transition from `adaptation` and the chains from `state`."""
        self.transition.set_adaptation(adaptation)
        for chain, words in zip(self.chains, state, strict=True):
            chain.set_state(words)
            chain.build_kernels()

    def estimate_memory(self) -> SamplerMemory:
        """Return the memory of the chains and their transition."""
        free_count = self.context.compiled_model.layout.free_count
        chain_bytes = len(self.chains) * BYTES_PER_CHAIN_PARAMETER * free_count
        return self.transition.estimate_memory().add_estimate(
            SamplerMemory(chain_bytes=chain_bytes)
        )
