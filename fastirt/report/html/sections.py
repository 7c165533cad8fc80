"""The sections of the report, in order. A section without content is omitted."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from fastirt.analysis.parameters.summary import build_parameter_table
from fastirt.analysis.persons.imputation import build_imputation_table
from fastirt.items.bank_table import build_bank_table
from fastirt.model.prior_description import format_priors
from fastirt.report.charts import items as item_charts
from fastirt.report.charts import persons as person_charts
from fastirt.report.charts.spec import Chart
from fastirt.report.charts.traces import build_trace_chart, has_traces
from fastirt.report.console import format_sampling_summary
from fastirt.report.context import ReportContext
from fastirt.report.html.tables import MAX_ROW_COUNT, render_table
from fastirt.report.invariance_summary import describe_dif_assumption
from fastirt.report.markup import create_element
from fastirt.table.table import Table

FLAGGED_ROW_COUNT = 20  # listed of the flagged pairs or persons
WORST_ITEM_ROW_COUNT = 60  # listed of a test with more than MAX_ROW_COUNT items
# A summary of more than MAX_PARAMETER_ROW_COUNT parameters lists only those with the smallest ESS.
MAX_PARAMETER_ROW_COUNT = 40
SLOWEST_PARAMETER_ROW_COUNT = 10
DIFFICULTY_COLUMNS = [f"b{rank + 1}" for rank in range(6)]  # as many as fit a printed page

type Content = str | Chart | Markup  # a paragraph, a chart or finished HTML


class Section(NamedTuple):
    """A section of the report."""

    element_id: str
    title: str
    contents: list[Content]


def build_sections(context: ReportContext) -> list[Section]:
    """Return the sections that apply to the run of `context`."""
    traits = context.posterior.traits
    generators: list[tuple[str, str, Callable[[ReportContext], Iterator[Content]]]] = [
        ("persons", traits.scores_heading, _generate_scores),
        ("imputed", f"Imputed {traits.response_name}s", _generate_imputations),
        ("curves", "Item characteristic curves", _generate_item_curves),
        ("categories", "Category response curves", _generate_category_curves),
        ("information", "Test information", _generate_information),
        ("map", "Wright map", _generate_wright_map),
        ("ranks", "Person ranks", _generate_ranks),
        ("population", "Population", _generate_population),
        ("dif", "Differential item functioning (DIF)", _generate_dif),
        ("drift", "Anchor drift", _generate_drift),
        ("chains", "Chains", _generate_traces),
        ("items", "Items", _generate_item_table),
        ("dependence", "Local dependence", _generate_local_dependence),
        ("personfit", "Person fit", _generate_person_fit),
        ("parameters", "Parameters", _generate_parameter_table),
        ("priors", "Priors", _generate_priors),
        ("command", "To reproduce", _generate_command),
    ]
    sections = (
        Section(element_id, title, list(generate_contents(context)))
        for element_id, title, generate_contents in generators
    )
    return [section for section in sections if section.contents]


def _generate_scores(context: ReportContext) -> Iterator[Content]:
    if not context.posterior.estimates_items:
        traits = context.posterior.traits
        yield (
            f"The posterior of each {traits.theta_description}, from the `n` items that have a "
            f"{traits.response_name}."
        )
        yield person_charts.build_person_chart(context)
        rows = context.order_person_rows(context.persons["person"])
        yield render_table(context.persons.take(rows), "persons")


def _generate_imputations(context: ReportContext) -> Iterator[Content]:
    if "grade" in context.posterior.run_file.posterior_predictive:
        traits = context.posterior.traits
        yield (
            f"The probability of each {traits.category_name} where the {traits.response_name} is "
            f"missing; `p1` is for the lowest {traits.category_name}."
        )
        table = build_imputation_table(context.posterior)
        yield render_table(table.take(context.order_person_rows(table["person"])), "imputed")


def _generate_item_curves(context: ReportContext) -> Iterator[Content]:
    bank = item_charts.select_plotted_items(context)
    score_name = context.posterior.traits.item_score_name
    yield (
        f"The expected {score_name} as a function of theta. The dots are the mean {score_name}s "
        "of persons in bins of theta; if an item fits, each dark dot covers its gray one."
    )
    if context.posterior.model_spec.dif:
        yield (
            "The curves are for the reference group and the dots are for all persons, so DIF "
            "makes them differ."
        )
    if bank.item_count < (total_count := context.bank.item_count):
        yield f"These are the {bank.item_count} of {total_count:,} items that fit worst."
    yield item_charts.build_item_curve_chart(context, bank)


def _generate_category_curves(context: ReportContext) -> Iterator[Content]:
    bank = item_charts.select_plotted_items(context)
    polytomous_items = [bank.items[index] for index in np.flatnonzero(bank.category_counts > 2)]
    if polytomous_items:
        band_clause = "" if bank.draws is None else ", with its 95% credible band"
        yield f"The probability of each {context.posterior.traits.category_name}{band_clause}."
        yield item_charts.build_category_curve_chart(context, bank.select_items(polytomous_items))


def _generate_information(context: ReportContext) -> Iterator[Content]:
    responses = context.posterior.responses
    text = (
        "Information shows where on the theta scale the test is precise. The standard error of "
        "measurement is 1 / √information, without the prior."
    )
    if np.any(responses.response_counts < responses.item_count):
        text += " Each item is weighted by the proportion of persons who responded to it."
    yield text
    yield item_charts.build_information_chart(context)


def _generate_wright_map(context: ReportContext) -> Iterator[Content]:
    yield "An item is most informative about persons whose theta is near its difficulty."
    yield person_charts.build_wright_map(context)


def _generate_ranks(context: ReportContext) -> Iterator[Content]:
    if context.has_ranks:
        yield (
            "`lower` and `upper` bound the rank's 95% credible interval. `above_next` is the "
            "probability that a person's theta exceeds that of the next person."
        )
        yield person_charts.build_rank_chart(context)
        yield render_table(context.ranks, "ranks")


def _generate_population(context: ReportContext) -> Iterator[Content]:
    posterior = context.posterior
    if posterior.estimates_items and np.any(context.population["sd"] > 1e-9):
        yield (
            "The mean and sd of theta, with 95% credible intervals. A row without a label is for "
            "all persons."
        )
        if posterior.model_spec.group:
            yield person_charts.build_group_chart(context)
        yield render_table(context.population, "population", decimal_places=3)


def _generate_dif(context: ReportContext) -> Iterator[Content]:
    if context.posterior.model_spec.dif and len(context.dif):
        assumption = describe_dif_assumption(context.posterior)
        yield (
            "A positive value, shown with its 95% credible interval, means higher item scores "
            f"than the reference group has at the same theta. This assumes that {assumption}."
        )
        yield item_charts.build_dif_chart(context)
        yield render_table(context.dif, "dif")


def _generate_drift(context: ReportContext) -> Iterator[Content]:
    if isinstance(context.drift, Table):
        yield (
            "The drift of each anchor item from the bank's parameters. A positive `shift` means "
            "that the item has become harder."
        )
        yield render_table(context.drift, "drift")
    elif context.drift:
        yield context.drift


def _generate_traces(context: ReportContext) -> Iterator[Content]:
    if has_traces(context.posterior):
        yield (
            "These parameters have the smallest effective sample size (ESS) and the largest "
            "R-hat. Each chain has its own color. If the chains mix well, the traces overlap and "
            "the rank histograms are uniform."
        )
        yield build_trace_chart(context.posterior)


def _generate_item_table(context: ReportContext) -> Iterator[Content]:
    bank = context.bank
    rows = np.arange(bank.item_count)
    if bank.item_count > MAX_ROW_COUNT:
        rows = context.misfit_order[:WORST_ITEM_ROW_COUNT]
    parameters = build_bank_table(bank.select_items([bank.items[row] for row in rows]))
    names = ["item", "model"] if len(set(bank.families)) > 1 else ["item"]
    names += ["a", "a_sd"]
    names += ["b1", "b1_sd"] if bank.category_counts.max() == 2 else DIFFICULTY_COLUMNS
    names.append("guessing")
    slope_name = context.posterior.traits.slope_name
    score_name = context.posterior.traits.item_score_name
    headers = {"a": slope_name, "a_sd": f"{slope_name}_sd"}
    columns = {
        headers.get(name, name): parameters[name] for name in names if name in parameters.columns
    }
    yield (
        f"`{slope_name}` is the discrimination (slope) and each `b` is a difficulty. `rmsd` is "
        f"the root mean square difference between observed and expected {score_name}s, as a "
        "proportion of the item's range; `p` is the p-value of the item fit test."
    )
    if len(rows) < bank.item_count:
        yield (
            f"These are the {len(rows)} of {bank.item_count:,} items that fit worst. `fastirt "
            "export RUN items` and `fastirt export RUN itemfit` write all."
        )
    yield render_table(Table(columns | context.model_fit.item_fit.take(rows).columns), "items")


def _generate_local_dependence(context: ReportContext) -> Iterator[Content]:
    table = context.model_fit.local_dependence
    pairs = table.take(table["flag"] != "")
    if len(pairs):
        yield "The responses to these pairs of items are correlated after controlling for theta."
        yield render_table(pairs, "dependence", FLAGGED_ROW_COUNT)


def _generate_person_fit(context: ReportContext) -> Iterator[Content]:
    table = context.model_fit.person_fit
    persons = table.take(table["flag"] != "")
    if len(persons):
        yield (
            "These persons' response patterns are improbable at their theta. A lower `lz` means "
            "greater misfit."
        )
        persons = persons.take(np.argsort(persons["lz"], kind="stable"))
        del persons.columns["flag"]
        yield render_table(persons, "personfit", FLAGGED_ROW_COUNT)


def _generate_parameter_table(context: ReportContext) -> Iterator[Content]:
    table = build_parameter_table(context.posterior)
    if not context.posterior.estimates_items:  # each parameter is a person's theta
        table = table.take(context.order_person_rows(table["parameter"]))
    text = "Posterior summaries; `lower` and `upper` bound the 95% credible interval."
    row_count = len(table)
    if note := context.posterior.traits.parameter_note:
        text += f" {note}"
    elif len(table) > MAX_PARAMETER_ROW_COUNT:
        ess = np.minimum(table["ess_bulk"], table["ess_tail"])
        table = table.take(np.argsort(ess, kind="stable"))
        row_count = SLOWEST_PARAMETER_ROW_COUNT
        text += " Those with the smallest ESS come first."
    if len(table):
        yield text
        yield render_table(table, "summary", row_count, decimal_places=3)


def _generate_priors(context: ReportContext) -> Iterator[Content]:
    posterior = context.posterior
    text = posterior.run_file.attrs.get("priors")
    if text is None and posterior.estimates_items:  # LSAT and format 1 do not store them
        text = format_priors(posterior.model_spec)
    if text:
        yield create_element("pre", text)
    else:
        population = context.bank.point
        yield (
            "The item parameters are given, and the prior of theta is "
            f"normal({population.mean[0]:z.4g}, {population.sd[0]:.4g})."
        )


def _generate_command(context: ReportContext) -> Iterator[Content]:
    attributes = context.posterior.run_file.attrs
    if "command" in attributes:
        yield create_element("pre", attributes["command"])
    yield f"{format_sampling_summary(context.posterior)}; fastirt {attributes['fastirt_version']}."
