"""The overview that opens the report: convergence, reliability and the checks of fit."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from fastirt.analysis.frequency_weights import get_row_counts
from fastirt.analysis.model_fit import item_fit, person_fit
from fastirt.report.console import format_convergence_status
from fastirt.report.context import ReportContext
from fastirt.report.fit_summary import format_boundary_slope_warning
from fastirt.report.html.tables import MIN_PRINTED_P_VALUE
from fastirt.utils.formatting import format_count, format_name_list, pluralize

MAX_NAMED_PAIR_COUNT = 4
SMALL_SAMPLE_PERSON_COUNT = 100
LONG_TEST_ITEM_COUNT = 100
PATTERN_FIT_SIGNIFICANCE_LEVEL = 0.01
# The conventional interpretation of a reliability of at least each value.
RELIABILITY_INTERPRETATIONS = [
    (0.9, "Scores are precise enough for decisions about individuals."),
    (0.8, "Scores distinguish between individuals fairly well."),
    (0.7, "Scores are adequate for comparing groups, but imprecise for individuals."),
    (0.0, "Scores are too imprecise for conclusions about individuals."),
]

type Severity = Literal["success", "warning", "info"]


class OverviewEntry(NamedTuple):
    """One result in the overview."""

    severity: Severity  # a class of page.css
    headline: str
    detail: str = ""


def generate_overview(context: ReportContext) -> Iterator[OverviewEntry]:
    """Yield the entries for the run of `context`, the most important first."""
    model_fit = context.model_fit
    yield _describe_convergence(context)
    if model_fit.is_unidimensional is False:
        yield _split_message("warning", model_fit.dimensionality_message)
    if warning := format_boundary_slope_warning(context.posterior):
        yield _split_message("warning", warning)
    yield from _describe_reliability(context)
    yield _describe_item_fit(context)
    yield from _describe_local_dependence(context)
    if model_fit.is_unidimensional is not False:
        severity: Severity = "success" if model_fit.is_unidimensional else "info"
        yield OverviewEntry(severity, "", model_fit.dimensionality_message)
    yield from _describe_pattern_fit(context)
    yield from _describe_person_fit(context)
    yield from _describe_dif(context)
    yield from _describe_drift(context)
    notes = str(context.posterior.run_file.attrs.get("notes", "")).splitlines()
    for note in notes[1:]:  # The first note only counts the persons and items.
        yield OverviewEntry("info", "In the data:", note)


def _split_message(severity: Severity, message: str) -> OverviewEntry:
    """Return an entry whose headline is `message` up to its first colon."""
    headline, colon, detail = message.partition(":")
    return OverviewEntry(severity, headline + colon, detail.strip())


def _describe_convergence(context: ReportContext) -> OverviewEntry:
    posterior = context.posterior
    status = format_convergence_status(posterior)
    if not posterior.run_file.is_finished:
        remedy = "All results are provisional; `fastirt resume RUN` finishes the run."
        return OverviewEntry("warning", status, remedy)
    return _split_message("success" if posterior.is_converged else "warning", status)


def _describe_reliability(context: ReportContext) -> Iterator[OverviewEntry]:
    if np.isfinite(reliability := context.reliability):
        interpretation = next(
            text for bound, text in RELIABILITY_INTERPRETATIONS if round(reliability, 3) >= bound
        )
        yield OverviewEntry("info", f"Reliability {reliability:.3f}.", interpretation)


def _describe_item_fit(context: ReportContext) -> OverviewEntry:
    table = context.model_fit.item_fit.take(context.misfit_order)
    flagged = table.take(table["flag"] != "")
    if not len(flagged):
        headline = "No item is flagged for misfit."
        if context.posterior.run_file.person_count < SMALL_SAMPLE_PERSON_COUNT:
            caution = "With so few persons, only severe misfit can be detected."
            return OverviewEntry("info", headline, caution)
        return OverviewEntry("success", headline)
    items_by_flag: dict[str, list[str]] = {}
    for item, flag in zip(flagged["item"].tolist(), flagged["flag"].tolist(), strict=True):
        items_by_flag.setdefault(flag, []).append(item)
    verb = pluralize(len(flagged), "is", "are")
    headline = f"{len(flagged):,} of {format_count(len(table), 'item')} {verb} flagged:"
    clauses = (f"{format_name_list(items)} ({flag})" for flag, items in items_by_flag.items())
    detail = "; ".join(clauses) + "."
    if len(table) >= LONG_TEST_ITEM_COUNT:
        detail += f" Chance alone may flag up to {item_fit.SIGNIFICANCE_LEVEL:.0%} of items."
    return OverviewEntry("warning", headline, detail)


def _describe_local_dependence(context: ReportContext) -> Iterator[OverviewEntry]:
    table = context.model_fit.local_dependence
    pairs = table.take(table["flag"] != "")
    if len(pairs):
        names = [
            f"{first} with {second}"
            for first, second in zip(pairs["item1"], pairs["item2"], strict=True)
        ]
        verb = pluralize(len(pairs), "shows", "show")
        headline = f"{format_count(len(pairs), 'pair')} of items {verb} local dependence:"
        yield OverviewEntry(
            "warning", headline, f"{format_name_list(names, MAX_NAMED_PAIR_COUNT)}."
        )


def _describe_pattern_fit(context: ReportContext) -> Iterator[OverviewEntry]:
    if (test := context.model_fit.pattern_fit) is None:
        return
    if test.p_value < MIN_PRINTED_P_VALUE:
        p_value = f"p < {MIN_PRINTED_P_VALUE}"
    else:
        p_value = f"p = {test.p_value:.3f}"
    detail = (
        f"G2 = {test.statistic:,.2f} on {test.degrees_of_freedom:,} degrees of freedom, {p_value}."
    )
    if test.p_value >= PATTERN_FIT_SIGNIFICANCE_LEVEL:
        yield OverviewEntry("success", "The model fits the response pattern counts:", detail)
    else:
        yield OverviewEntry(
            "warning", "The model does not fit the response pattern counts:", detail
        )


def _describe_person_fit(context: ReportContext) -> Iterator[OverviewEntry]:
    table = context.model_fit.person_fit
    row_counts = get_row_counts(context.posterior.responses)
    flagged_count = int(row_counts[table["flag"] != ""].sum())
    tested_count = int(row_counts[table["p"] >= 0].sum())
    if flagged_count:
        tested_persons = format_count(tested_count, "person")
        level = person_fit.SIGNIFICANCE_LEVEL
        expected_count = level * tested_count
        exceeds_chance = flagged_count > expected_count + 3 * expected_count**0.5
        yield OverviewEntry(
            "warning" if exceeds_chance else "info",
            f"Person misfit is flagged for {flagged_count:,} of {tested_persons}.",
            f"Chance alone may flag up to {level:.0%} of them.",
        )


def _describe_dif(context: ReportContext) -> Iterator[OverviewEntry]:
    if not context.posterior.model_spec.dif:
        return
    items = list(dict.fromkeys(context.dif["item"][context.dif["flag"] != ""].tolist()))
    if items:
        verb = pluralize(len(items), "shows", "show")
        headline = f"{format_count(len(items), 'item')} {verb} DIF:"
        yield OverviewEntry("warning", headline, f"{format_name_list(items)}.")
    elif len(context.dif):
        yield OverviewEntry("success", "No item is flagged for DIF.")


def _describe_drift(context: ReportContext) -> Iterator[OverviewEntry]:
    if isinstance(table := context.drift, str):
        return
    if items := table["item"][table["flag"] != ""].tolist():
        verb = pluralize(len(items), "has", "have")
        outcome = f" and {verb} been released" if "released" in table["flag"].tolist() else ""
        headline = f"{format_count(len(items), 'anchor')} {verb} drifted from the bank{outcome}:"
        yield OverviewEntry("warning", headline, f"{format_name_list(items)}.")
