"""Console text that every kind of run prints: tables, sampling settings and convergence."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from fastirt.analysis.parameters.summary import build_summary_table, find_unconverged_rows
from fastirt.analysis.posterior import Posterior
from fastirt.items.families import ItemFamily
from fastirt.sampling.stopping_rule import MAX_RHAT
from fastirt.table.table import Table
from fastirt.utils.formatting import format_count, format_remainder

SUMMARY_DECIMAL_PLACES = {"mcse": 4, "ess_bulk": 0, "ess_tail": 0}
MAX_NAMED_PARAMETER_COUNT = 5
# A table with more than MAX_PRINTED_ROW_COUNT rows is represented by its first HEAD_ROW_COUNT.
MAX_PRINTED_ROW_COUNT = 60
HEAD_ROW_COUNT = 12
MODEL_REMEDIES = (
    "; if that does not help, try another --sampler, a tighter --prior or a simpler --model"
)


def format_truncated_table(table: Table, decimal_places: Mapping[str, int] | None = None) -> str:
    """Format `table`, or only its first rows if it is longer than a screen."""
    if len(table) <= MAX_PRINTED_ROW_COUNT:
        return table.text(decimal_places)
    head = table.take(slice(HEAD_ROW_COUNT)).text(decimal_places)
    remainder = format_remainder(len(table) - HEAD_ROW_COUNT)
    return f"{head}\n...{remainder}, which `fastirt export` writes"


def format_family_counts(families: Sequence[ItemFamily]) -> str:
    """Name the one family in `families`, or count the items of each: "20 2pl, 5 grm"."""
    counts = Counter(family.name for family in families)
    if len(counts) == 1:
        return families[0].name
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def format_sampling_summary(posterior: Posterior) -> str:
    """State the chains, draws, burn-in, sampler and seed of `posterior`."""
    run_file = posterior.run_file
    settings = run_file.settings
    thinning = f", thinned to 1 iteration in {settings.thin}" if settings.thin > 1 else ""
    return (
        f"{format_count(settings.chains, 'chain')} of {run_file.draw_count:,} draws{thinning}, "
        f"after {run_file.attrs['burn']:,} of burn-in; {settings.sampler} sampler; "
        f"seed {settings.seed}"
    )


def format_convergence_status(posterior: Posterior) -> str:
    """State whether `posterior` has converged; if not, for which parameters and what to do."""
    run_file = posterior.run_file
    target_ess = run_file.settings.ess
    table = build_summary_table(posterior)
    ess = np.minimum(table["ess_bulk"], table["ess_tail"])
    if not len(table) or np.isnan(ess).all():
        return "Not converged: there are too few draws to assess convergence. Raise --iter."
    extremes = f"smallest ESS {ess.min():,.0f}, largest R-hat {table['rhat'].max():.4f}"
    if not run_file.is_finished:
        return f"Not finished ({extremes} so far)."
    rows = find_unconverged_rows(table, target_ess)
    if posterior.is_converged:
        if len(rows):
            extremes += (
                f"; {len(rows):,} of {len(table):,} parameters narrowly miss the target by chance"
            )
        return f"Converged: {extremes}."
    names = ", ".join(
        f"{table['parameter'][row]} (ESS {ess[row]:,.0f}, R-hat {table['rhat'][row]:.3f})"
        for row in rows[np.argsort(ess[rows])][:MAX_NAMED_PARAMETER_COUNT]
    )
    remainder = format_remainder(len(rows) - MAX_NAMED_PARAMETER_COUNT)
    return (
        f"Not converged: ESS under {target_ess:,} or R-hat of {MAX_RHAT} or more for "
        f"{names}{remainder}. {_format_convergence_remedy(posterior)}"
    )


def _format_convergence_remedy(posterior: Posterior) -> str:
    run_file = posterior.run_file
    flag = "--max-iter" if run_file.settings.iter is None else "--iter"
    option = f"{flag} {4 * run_file.draw_count * run_file.settings.thin}"
    command = f"`fastirt resume {run_file.path} {option}`" if run_file.path else option
    alternatives = MODEL_REMEDIES if posterior.traits.has_model_options else ""
    return f"Run longer with {command}{alternatives}."
