"""The interface between a run and its chains."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Array, Floats
from fastirt.utils.threads import ParallelMap

# Receives the number of iterations just completed, and the total number of warm-up iterations.
type WarmupProgress = Callable[[int, int], None]


class DrawBatch(NamedTuple):
    """Consecutive draws of one chain.

    Attributes
    ----------
    values : ndarray of shape (draw, value)
        The recorded values.
    theta : ndarray of shape (draw, person), or None
        The thetas, if they are recorded.
    """

    values: Floats
    theta: Array | None


class SamplerMemory(NamedTuple):
    """Estimates of a sampler's memory, in bytes.

    They are fitted to the peaks of whole processes, and are low rather than high so that no run
    that fits is rejected.

    Attributes
    ----------
    response_bytes : float
        The sampler's own copies of the responses.
    chain_bytes : float
        The memory that grows with the number of chains.
    matrix_bytes : float
        Dense matrices over the free parameters.
    """

    response_bytes: float = 0
    chain_bytes: float = 0
    matrix_bytes: float = 0

    def add_estimate(self, other: SamplerMemory) -> SamplerMemory:
        """Return the sum of this estimate and `other`."""
        return SamplerMemory(*(left + right for left, right in zip(self, other, strict=True)))


class Sampler(Protocol):
    """The chains of a run. Their draws depend neither on the batch sizes nor on the threads."""

    def run_warmup(
        self, parallel_map: ParallelMap, progress_callback: WarmupProgress
    ) -> dict[str, float]:
        """Initialize and adapt the chains.

        Parameters
        ----------
        parallel_map : callable
            The mapping function of the thread pool.
        progress_callback : callable
            Called after each batch with its number of iterations and the total number.

        Returns
        -------
        dict of str to float
            The statistics that the run file stores about the warm-up.
        """

    def compute_batch_size(self, values_per_draw: int) -> int:
        """Return the number of draws to request at a time.

        Parameters
        ----------
        values_per_draw : int
            The number of values that the caller holds in memory for each draw.
        """

    def draw_batch(self, chain_index: int, first_draw: int, draw_count: int) -> DrawBatch:
        """Return the next draws of one chain. Different chains may be advanced concurrently.

        Parameters
        ----------
        chain_index : int
            The chain to advance.
        first_draw : int
            The number of draws that the chain has produced so far.
        draw_count : int
            The number of draws to return.
        """

    def get_adaptation(self) -> Floats:
        """Return the parameters that warm-up adapted, in the form that run files store."""

    def get_state(self) -> NDArray[np.uint64]:
        """Return one row of state for each chain, in the form that run files store."""

    def set_state(self, adaptation: Floats, state: NDArray[np.uint64]) -> None:
        """Restore the chains in place of a warm-up.

        Parameters
        ----------
        adaptation : ndarray
            A result of `get_adaptation`.
        state : ndarray
            A result of `get_state`.
        """

    def estimate_memory(self) -> SamplerMemory:
        """Return the memory that the sampler needs in addition to the responses and draws."""
