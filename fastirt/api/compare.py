"""`compare`: model comparison by leave-one-person-out cross-validation."""

import warnings
from contextlib import ExitStack
from itertools import chain

from fastirt.analysis.comparison.psis_loo import compare_posteriors
from fastirt.api.runs import load
from fastirt.errors import ComparisonWarning, InputError
from fastirt.options.compare import CompareOptions
from fastirt.options.signatures import document_options
from fastirt.results.run import Run
from fastirt.table.table import Table
from fastirt.utils.output_paths import FilePath
from fastirt.utils.permissions import PermissionLimit
from fastirt.utils.threads import create_thread_pool


@document_options(CompareOptions)
def compare(*runs: Run | FilePath, threads: int | None = None) -> Table:
    """Compare models by leave-one-person-out cross-validation (PSIS-LOO).

    Parameters
    ----------
    *runs : Run or str or PathLike
        Two or more runs of the same responses. Runs in memory are named "run 1", "run 2", ... by
        their position.
    {options}

    Returns
    -------
    Table
        Each run's expected log predictive density and its difference from the best, best first.

    Warns
    -----
    ComparisonWarning
        For each run that has not converged, or whose Pareto k is too high.
    """
    options = CompareOptions(threads=threads)
    if any(isinstance(run, list | tuple) for run in runs):
        raise InputError("Pass the runs as separate arguments, as in compare(*runs).")
    if len(runs) < 2:
        raise InputError("Give at least two runs to compare.")
    with ExitStack() as stack, create_thread_pool(options.threads) as parallel_map:
        open_runs = [
            run if isinstance(run, Run) else stack.enter_context(load(run)) for run in runs
        ]
        names = [str(run.path or f"run {number}") for number, run in enumerate(open_runs, start=1)]
        posteriors = [run.posterior_view for run in open_runs]
        table = compare_posteriors(posteriors, names, parallel_map)
        messages = [
            f"{name} has not converged; extend it with `fastirt resume`."
            for name, posterior in zip(names, posteriors, strict=True)
            if posterior.estimates_items and not posterior.is_converged
        ]
        limits = [run.file.permission_limit.modes_and_groups for run in open_runs]
        table.permission_limit = PermissionLimit(tuple(chain.from_iterable(limits)))
    messages += [
        f"{name}: Pareto k is too high for {person_count:,} of the persons. Leaving one of them "
        "out changes the item parameters too much, so elpd may be overestimated."
        for name, person_count in zip(table["run"], table["high_k"], strict=True)
        if person_count
    ]
    for message in messages:
        warnings.warn(message, ComparisonWarning, stacklevel=2)
    return table
