"""The table of EAP estimates for the persons of a run."""

from collections.abc import Sequence

from fastirt.analysis.posterior import Posterior
from fastirt.scoring.eap import score_persons
from fastirt.scoring.reporting_scale import THETA_SCALE, ReportingScale
from fastirt.table.table import Table
from fastirt.utils.threads import ParallelMap


def build_score_table(
    posterior: Posterior,
    parallel_map: ParallelMap,
    scale: ReportingScale = THETA_SCALE,
    cut: Sequence[float] = (),
    level: float = 0.95,
) -> Table:
    """Score all persons under one prior, averaged over the items' `posterior`.

    The estimates and the cut scores in `cut` are on the reporting scale `scale`. `level` is the
    probability of the credible intervals.
    """
    return score_persons(
        posterior.responses,
        posterior.bank,
        level=level,
        cuts=cut,
        scale=scale,
        parallel_map=parallel_map,
    )
