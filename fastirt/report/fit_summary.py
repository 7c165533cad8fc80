"""The console text of `fit`."""

import numpy as np

from fastirt.analysis.parameters.boundary_slopes import find_boundary_slopes
from fastirt.analysis.parameters.summary import build_summary_table
from fastirt.analysis.posterior import Posterior
from fastirt.report.console import (
    SUMMARY_DECIMAL_PLACES,
    format_family_counts,
    format_truncated_table,
)
from fastirt.table.table import Table
from fastirt.utils.arrays import Array
from fastirt.utils.formatting import format_name_list

ITEM_VARIABLES = ("slope", "intercept", "guessing", "dif")
MAX_PRINTED_DIFFICULTY_COUNT = 8


def format_fit_title(posterior: Posterior) -> str:
    """State the numbers of persons, items and anchors of `posterior`."""
    spec = posterior.model_spec
    title = (
        f"{posterior.run_file.person_count:,} persons, {len(spec.families):,} items "
        f"({format_family_counts(spec.families)})"
    )
    if spec.anchors is not None:
        title += f", {spec.anchors.item_count:,} of them anchored"
    return title


def format_fit_body(posterior: Posterior) -> list[str]:
    """Return the tables and paragraphs between the title and the convergence status."""
    run_file = posterior.run_file
    paragraphs = [format_truncated_table(_build_printed_item_table(posterior), {"ess": 0})]
    other_parameters = build_summary_table(posterior, excluded_variables=ITEM_VARIABLES)
    if len(other_parameters):
        paragraphs.append(format_truncated_table(other_parameters, SUMMARY_DECIMAL_PLACES))
    if run_file.is_finished:
        paragraphs += _format_invariance_paragraphs(posterior)
        if warning := format_boundary_slope_warning(posterior):
            paragraphs.append(warning)
    if run_file.attrs["standardised"]:
        paragraphs.append(
            "Because the test is long, each draw is standardized so that these persons' theta "
            "has mean 0 and sd 1."
        )
    spec = posterior.model_spec
    if run_file.has_sampling_weights or spec.regress or spec.forms:
        from fastirt.report.population_summary import format_population_paragraphs

        paragraphs += format_population_paragraphs(posterior)
    if run_file.is_finished:
        paragraphs.append(f"Reliability: {run_file.attrs['reliability']:.3f}")
    return paragraphs


def format_boundary_slope_warning(posterior: Posterior) -> str:
    """Name the items whose slope is concentrated at 0. Return "" if there are none."""
    item_indices = np.flatnonzero(find_boundary_slopes(posterior))
    if not len(item_indices):
        return ""
    names = format_name_list([posterior.responses.item_names[index] for index in item_indices])
    return (
        f"Near-zero discrimination: {names}. The slope of such an item is concentrated at its "
        "lower bound 0, so the item adds no information and its difficulties are not identified. "
        "It may belong to another scale (fit each scale separately with --items), be "
        "reverse-keyed or miskeyed (pass --reverse, correct --key, or pass --signed), or not "
        "measure the latent trait."
    )


def _format_invariance_paragraphs(posterior: Posterior) -> list[str]:
    spec = posterior.model_spec
    if spec.anchors is None and not spec.dif:
        return []
    from fastirt.report.invariance_summary import format_invariance_paragraphs

    return format_invariance_paragraphs(posterior)


def _build_printed_item_table(posterior: Posterior) -> Table:
    """List each item's parameters, with the smallest ESS and the largest R-hat among them."""
    bank = posterior.point_bank
    parameter_index = bank.parameter_index
    slope = posterior.summary["slope"]
    intercept = posterior.summary["intercept"]
    guessing = posterior.summary["guessing"]
    columns: dict[str, Array] = {"item": np.array(bank.items), "model": np.array(bank.family_names)}
    if (anchors := posterior.model_spec.anchors) is not None:
        is_anchor = [item in anchors.item_indices for item in bank.items]
        columns["anchor"] = np.where(is_anchor, "yes", "")
    columns |= {"a": slope.mean, "a_sd": slope.sd}
    difficulty = np.full((parameter_index.threshold_counts.max(), bank.item_count), np.nan)
    difficulty[parameter_index.threshold_ranks, parameter_index.threshold_item_indices] = (
        bank.difficulty
    )
    for rank, column in enumerate(difficulty[:MAX_PRINTED_DIFFICULTY_COUNT]):
        columns[f"b{rank + 1}"] = column
    if parameter_index.has_guessing.any():
        columns["guessing"] = np.where(parameter_index.has_guessing, guessing.mean, np.nan)

    def reduce_by_item(reduction: np.ufunc, statistic: str) -> Array:
        slope_values, intercept_values, guessing_values = (
            np.where(diagnostics.sd > 0, getattr(diagnostics, statistic), np.nan)
            for diagnostics in (slope, intercept, guessing)
        )
        intercept_values = reduction.reduceat(
            intercept_values, parameter_index.threshold_offsets[:-1]
        )
        return np.asarray(reduction(reduction(slope_values, guessing_values), intercept_values))

    bulk_ess = reduce_by_item(np.fmin, "ess_bulk")
    columns["ess"] = np.fmin(bulk_ess, reduce_by_item(np.fmin, "ess_tail"))
    columns["rhat"] = reduce_by_item(np.fmax, "rhat")
    return Table(columns)
