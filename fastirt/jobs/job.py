"""The interface between the runner and a kind of run."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from fastirt.model.compiled import CompiledModel
    from fastirt.sampling.sampler import DrawBatch, Sampler
    from fastirt.store.reader import RunFile
    from fastirt.store.schema import RunSchema
    from fastirt.utils.arrays import Array, Indices
    from fastirt.utils.threads import ParallelMap

# Receives the stage ("warm-up", "sampling" or "fits"), the completed count and the planned count.
# The first two stages count iterations in each chain.
type ProgressCallback = Callable[[str, int, int], None]


class Job(Protocol):
    """What one run samples and stores.

    Attributes
    ----------
    schema : RunSchema
        The inputs, variables and attributes of the run file.
    sampler : Sampler
        The sampler, before warm-up.
    compiled_model : CompiledModel or None
        The model that `sampler` samples, or None if the job has not compiled one.
    """

    @property
    def schema(self) -> RunSchema: ...
    @property
    def sampler(self) -> Sampler: ...
    @property
    def compiled_model(self) -> CompiledModel | None: ...

    def extract_variables(
        self, chain_index: int, first_draw: int, batch: DrawBatch
    ) -> dict[str, Array]:
        """Compute the stored variables from a batch of draws. Chains call this concurrently.

        Parameters
        ----------
        chain_index : int
            The chain that `batch` belongs to.
        first_draw : int
            The index in its chain of the first draw in `batch`.
        batch : DrawBatch
            The sampler's output.

        Returns
        -------
        dict of str to ndarray
            For each variable of `schema` that uses storage, its values as (draw, ...). They must
            not depend on how the chain is divided into batches.
        """

    def draw_retained_theta(
        self, run_file: RunFile, draw_indices: Indices, parallel_map: ParallelMap
    ) -> Iterable[Array]:
        """Return the values of `posterior_persons/theta` at some draws.

        Parameters
        ----------
        run_file : RunFile
            The run, with all its draws committed.
        draw_indices : ndarray
            The draws, in ascending order.
        parallel_map : callable
            The thread pool's mapping function.

        Returns
        -------
        iterable of ndarray
            All persons' thetas at each of `draw_indices`, chain by chain.
        """

    def compute_run_statistics(
        self, run_file: RunFile, parallel_map: ParallelMap
    ) -> dict[str, float]:
        """Compute the root attributes that depend on all the draws.

        Parameters
        ----------
        run_file : RunFile
            The run, with all its draws committed.
        parallel_map : callable
            The thread pool's mapping function.

        Returns
        -------
        dict of str to float
            Final values for names in `schema.result_defaults`.
        """
