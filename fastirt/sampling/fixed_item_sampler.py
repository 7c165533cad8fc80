"""Draws of theta on fixed items. The draws are independent, so a chain has no state."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.items.bank import Bank
from fastirt.model.compiled import CompiledModel
from fastirt.model.parameter_draw import ParameterDraw
from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.batch_size import MAX_BATCH_VALUES
from fastirt.sampling.gibbs.theta_sampler import ThetaSampler
from fastirt.sampling.random_streams import StreamId, create_generator
from fastirt.sampling.sampler import DrawBatch, SamplerMemory, WarmupProgress
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.threads import ParallelMap

MAX_SEGMENT_LENGTH = 1000  # iterations that share one set of rejection envelopes
MAX_SEGMENT_VALUES = MAX_BATCH_VALUES // 10


class FixedItemSampler:
    """The `Sampler` of theta given a bank.

    Iterations form segments of equal length. Each segment has its own random stream and its own
    draw of the bank, whose index is the only recorded value.

    Parameters
    ----------
    responses : Responses
        The responses to the bank's items, in the bank's order.
    bank : Bank
        The items and the population.
    settings : SamplingSettings
        The seed, the number of chains, the burn-in and the thinning.
    initial_theta : sequence of ndarray
        For the first chains, the points at which each person's envelope is initialized.
    """

    def __init__(
        self,
        responses: Responses,
        bank: Bank,
        settings: SamplingSettings,
        initial_theta: Sequence[Floats] = (),
    ) -> None:
        self._settings = settings
        self._initial_theta = initial_theta
        self._parameters = bank.draws_or_point
        self._theta_sampler = ThetaSampler(CompiledModel.from_bank(responses, bank))
        max_length = 1 if bank.draws else MAX_SEGMENT_LENGTH
        self._segment_length = int(
            np.clip(MAX_SEGMENT_VALUES // responses.person_count, 1, max_length)
        )

    def run_warmup(
        self, parallel_map: ParallelMap, progress_callback: WarmupProgress
    ) -> dict[str, float]:
        """Return the nominal burn-in. Nothing adapts, so the arguments are unused."""
        return {"burn": self._settings.burn or 0}

    def compute_batch_size(self, values_per_draw: int) -> int:
        """Return a number of draws of `values_per_draw` values that spans whole segments."""
        max_draw_count = MAX_BATCH_VALUES // values_per_draw // self._settings.thin
        return max(1, max_draw_count // self._segment_length) * self._segment_length

    def draw_batch(self, chain_index: int, first_draw: int, draw_count: int) -> DrawBatch:
        """Return `draw_count` draws of the chain `chain_index`, starting at `first_draw`.

        Burn-in iterations affect nothing, so they are counted but not run.
        """
        draw_numbers = np.arange(first_draw + 1, first_draw + draw_count + 1)
        iterations = (self._settings.burn or 0) + self._settings.thin * draw_numbers - 1
        segment_indices, offsets = np.divmod(iterations, self._segment_length)
        starts = np.flatnonzero(np.diff(segment_indices, prepend=-1))
        segments = [
            self._draw_segment(chain_index, int(segment_indices[start]), segment_offsets)
            for start, segment_offsets in zip(starts, np.split(offsets, starts[1:]), strict=True)
        ]
        return DrawBatch(*map(np.concatenate, zip(*segments, strict=True)))

    def get_adaptation(self) -> Floats:
        """Return the placeholder that run files store for a sampler without adaptation."""
        return np.zeros(1)

    def get_state(self) -> NDArray[np.uint64]:
        """Return the placeholder that run files store for chains without state."""
        return np.zeros((self._settings.chains, 1), dtype=np.uint64)

    def set_state(self, adaptation: Floats, state: NDArray[np.uint64]) -> None:
        """Ignore `adaptation` and `state`, which are placeholders."""

    def estimate_memory(self) -> SamplerMemory:
        """Return zeros, because the sampler holds little besides the responses."""
        return SamplerMemory()

    def _draw_segment(
        self, chain_index: int, segment_index: int, offsets: Indices
    ) -> tuple[Floats, Floats]:
        """Return the bank's draw index and theta at the iterations `offsets` of one segment."""
        generator = create_generator(
            self._settings.seed, StreamId.MOVES, chain_index, segment_index
        )
        parameters = self._parameters
        draw_index = int(generator.integers(len(parameters)))
        parameter_draw = ParameterDraw(
            parameters.packed[draw_index],
            parameters.mean[[draw_index]],
            parameters.sd[[draw_index]],
        )
        initial_theta = None
        if chain_index < len(self._initial_theta):
            initial_theta = self._initial_theta[chain_index]
        theta = self._theta_sampler.draw_theta(
            parameter_draw, generator, self._segment_length, initial_theta
        )
        return np.full((len(offsets), 1), float(draw_index)), theta[offsets]
