"""Summaries, effective sample sizes and R-hat of an array of draws (Vehtari et al. 2021)."""

import threading
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastirt.kernels.statistics.convergence import DiagnosticsWorkspace, compute_normal_scores
from fastirt.utils.arrays import Array, Floats

if TYPE_CHECKING:
    from fastirt.utils.threads import ParallelMap

# The values in one task: enough to amortize the dispatch, and few enough to stay in the cache.
CHUNK_VALUES = 2**16


class Diagnostics(NamedTuple):
    """Posterior summaries and convergence diagnostics, with one entry for each parameter."""

    mean: Floats
    sd: Floats
    mcse: Floats  # the Monte Carlo standard error of the mean
    lower: Floats  # the 2.5% quantile
    median: Floats
    upper: Floats  # the 97.5% quantile
    ess_bulk: Floats
    ess_tail: Floats  # the minimum of the effective sample sizes of the 5% and 95% quantiles
    rhat: Floats  # rank-normalized and split; the maximum of the bulk and folded versions


def compute_diagnostics(draws: Array, parallel_map: ParallelMap = map) -> Diagnostics:
    """Return the diagnostics of `draws`, which has shape (chain, draw, parameter).

    Chains are split in two, so a single chain has an R-hat too. A constant has R-hat 1, MCSE 0, and
    an ESS equal to its number of draws; chains that are constant at different values have an
    infinite R-hat. Undefined results are NaN: all results of a parameter with a non-finite draw,
    and the MCSE, ESS and R-hat of chains with fewer than 4 draws. Chunks of parameters are
    processed with `parallel_map`.
    """
    chain_count, draw_count, parameter_count = draws.shape
    results = np.full((len(Diagnostics._fields), parameter_count), np.nan)
    if draws.size == 0:
        return Diagnostics(*results)
    chunk_size = min(parameter_count, max(1, CHUNK_VALUES // (chain_count * draw_count)))
    normal_scores = compute_normal_scores(2 * chain_count * (draw_count // 2))
    thread_state = threading.local()

    def process_chunk(first_parameter: int) -> None:
        if not hasattr(thread_state, "workspace"):
            thread_state.workspace = DiagnosticsWorkspace(
                chain_count, draw_count, chunk_size, normal_scores
            )
        chunk = slice(first_parameter, first_parameter + chunk_size)
        results[:, chunk] = thread_state.workspace.compute_diagnostics(draws[:, :, chunk])

    list(parallel_map(process_chunk, range(0, parameter_count, chunk_size)))
    return Diagnostics(*results)
