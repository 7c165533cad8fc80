"""The rule that decides when a run has converged."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.diagnostics import Diagnostics
from fastirt.utils.arrays import Booleans

MAX_RHAT = 1.01
NORMAL_INTERVAL_WIDTH = 3.92  # of a 95% interval, in sds
# Among very many parameters, some fail the criteria by chance however well the chains mix. Above
# this count a small proportion may fail, provided that all meet the relaxed criteria.
MAX_STRICT_PARAMETER_COUNT = 5000
MAX_FAILURE_PROPORTION = 0.01
RELAXED_MAX_RHAT = 1.05
RELAXED_ESS_PROPORTION = 0.25
FIRST_CHECKPOINT_DRAWS_PER_ESS = 1.5
MIN_FIRST_CHECKPOINT = 50.0
CHECKPOINT_GROWTH_FACTOR = 1.2
MAX_RECHECKED_PARAMETERS = 8


def generate_checkpoints(settings: SamplingSettings) -> Iterator[int]:
    """Yield the draw counts at which convergence is tested, up to the maximum of `settings`."""
    draw_count = max(
        MIN_FIRST_CHECKPOINT, FIRST_CHECKPOINT_DRAWS_PER_ESS * settings.ess / settings.chains
    )
    while settings.iter is None and round(draw_count, -1) < settings.max_draw_count:
        yield int(round(draw_count, -1))
        draw_count *= CHECKPOINT_GROWTH_FACTOR
    yield settings.max_draw_count


def find_unconverged_parameters(
    diagnostics: Diagnostics, min_ess: float, max_rhat: float = MAX_RHAT
) -> Booleans:
    """Return a mask of the parameters whose `diagnostics` fail `min_ess` or `max_rhat`.

    A parameter with undefined diagnostics fails, and a constant passes.

    Rank-based diagnostics do not notice a chain that lingers far out in a tail, which inflates the
    mean and the sd. So the mean must also be as precise as `min_ess` independent draws would make
    it, from a distribution that is no wider than the 95% interval indicates.
    """
    ess = np.minimum(diagnostics.ess_bulk, diagnostics.ess_tail)
    interval_sd = (diagnostics.upper - diagnostics.lower) / NORMAL_INTERVAL_WIDTH
    bulk_sd = np.where(interval_sd > 0, np.minimum(interval_sd, diagnostics.sd), diagnostics.sd)
    has_precise_mean = diagnostics.mcse**2 * min_ess <= bulk_sd**2
    meets_criteria = (ess >= min_ess) & (diagnostics.rhat < max_rhat) & has_precise_mean
    is_constant = (diagnostics.sd == 0) & (diagnostics.mcse == 0)
    return np.asarray(~(meets_criteria | is_constant))


def has_converged(summary: Mapping[str, Diagnostics], min_ess: int) -> bool:
    """Return whether the variables in `summary` meet the stopping rule for `min_ess`."""
    all_diagnostics = Diagnostics(*np.hstack(list(summary.values())))
    relaxed_ess = RELAXED_ESS_PROPORTION * min_ess
    if find_unconverged_parameters(all_diagnostics, relaxed_ess, RELAXED_MAX_RHAT).any():
        return False
    # Chance failures are allowed for the many item parameters, but not for shared parameters.
    for diagnostics in summary.values():
        is_small_variable = len(diagnostics.sd) * MAX_FAILURE_PROPORTION < 1
        if is_small_variable and find_unconverged_parameters(diagnostics, min_ess).any():
            return False
    failure_count = int(find_unconverged_parameters(all_diagnostics, min_ess).sum())
    return failure_count <= _count_allowed_failures(int(np.count_nonzero(all_diagnostics.sd)))


def is_still_unconverged(
    previous_summary: Mapping[str, Diagnostics],
    min_ess: int,
    diagnose_parameter: Callable[[str, int], Diagnostics],
) -> bool:
    """Return whether one of the worst parameters in `previous_summary` still fails `min_ess`.

    If one does and no failure is allowed, the other parameters need no diagnostics at this
    checkpoint. `diagnose_parameter` takes a variable's name and an index within the variable, and
    returns that parameter's current diagnostics.
    """
    parameter_count = sum(len(diagnostics.sd) for diagnostics in previous_summary.values())
    if _count_allowed_failures(parameter_count):
        return False
    failures = [
        (diagnostics.rhat[index], name, int(index))
        for name, diagnostics in previous_summary.items()
        for index in np.flatnonzero(find_unconverged_parameters(diagnostics, min_ess))
        if len(diagnostics.sd) > 1
    ]
    worst_failures = sorted(failures, reverse=True)[:MAX_RECHECKED_PARAMETERS]
    return any(
        find_unconverged_parameters(diagnose_parameter(name, index), min_ess)[0]
        for _, name, index in worst_failures
    )


def _count_allowed_failures(parameter_count: int) -> int:
    if parameter_count <= MAX_STRICT_PARAMETER_COUNT:
        return 0
    return int(MAX_FAILURE_PROPORTION * parameter_count)
