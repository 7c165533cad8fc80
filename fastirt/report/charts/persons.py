"""Charts of the persons: the Wright map, posteriors, ranks and groups."""

import numpy as np

from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.report.charts.spec import (
    BLACK,
    BLUE,
    GRAY,
    MAX_PANEL_ROW_COUNT,
    Axis,
    Chart,
    Mark,
    Panel,
    create_count_axis,
    create_histogram,
    create_intervals,
    create_points,
    create_row_panel,
    create_segments,
    create_value_axis,
    get_series_color,
    truncate_label,
)
from fastirt.report.context import ReportContext
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Floats

BIN_COUNT = 40
MAX_DENSITY_COUNT = 30
EXTREME_PERSON_COUNT = 25  # plotted at each end of a long ranking
MAX_COLORED_THRESHOLD_COUNT = 7
ESTIMATE_LABEL = "Mean and 95% credible interval"


def build_wright_map(context: ReportContext) -> Chart:
    """Plot the persons' EAP estimates above the items' thresholds, on one axis."""
    bank = context.bank
    difficulty = bank.difficulty
    theta_axis = context.theta_axis
    # The axis is extended for thresholds, up to a limit: with a slope near 0 they are unbounded.
    max_extension = (theta_axis.high - theta_axis.low) / 2
    is_in_range = (theta_axis.low - max_extension < difficulty) & (
        difficulty < theta_axis.high + max_extension
    )
    scores = context.score_sample["theta"]
    x = create_value_axis(
        theta_axis.label, theta_axis.low, theta_axis.high, difficulty[is_in_range], scores
    )
    edges = np.linspace(x.low, x.high, BIN_COUNT + 1)
    percentages = 100 * np.histogram(scores, edges, weights=context.score_sample["proportion"])[0]
    y = create_count_axis("% of persons", percentages)
    person_panel = Panel(x, y, [create_histogram(edges, percentages)], "Persons' EAP estimates")
    title = "Item difficulties"
    if not is_in_range.all():
        title += f" ({np.count_nonzero(~is_in_range):,} outside the axis)"
    if bank.item_count <= MAX_PANEL_ROW_COUNT:
        return Chart([person_panel, _build_threshold_panel(bank, x, is_in_range, title)])
    counts = np.histogram(difficulty[is_in_range], edges)[0]
    label = "Items" if bank.category_counts.max() == 2 else "Thresholds"
    y = create_count_axis(label, counts, is_integer=True)
    return Chart([person_panel, Panel(x, y, [create_histogram(edges, counts, GRAY)], title)])


def build_person_chart(context: ReportContext) -> Chart:
    """Plot each person's posterior mean and 95% interval, and for few persons the density."""
    table = context.persons
    label = context.theta_axis.label
    draws = context.read_theta_draws() if len(table) <= MAX_DENSITY_COUNT else None
    if draws is None:
        table = table.take(~np.isnan(table["theta"]))
        table = table.take(np.argsort(-table["theta"], kind="stable"))
        return _build_caterpillar_chart(table, "theta", label)
    order = context.order_person_rows(table["person"])
    table = table.take(order)
    marks = [_create_density_mark(draws[:, index], row) for row, index in enumerate(order.tolist())]
    marks += create_intervals(
        table["theta"], table["lower"], table["upper"], np.arange(len(table)), BLACK, ESTIMATE_LABEL
    )
    x = create_value_axis(label, *(mark.x for mark in marks))
    return Chart([create_row_panel(x, table["person"].tolist(), marks, row_height=28)])


def build_rank_chart(context: ReportContext) -> Chart:
    """Plot the persons' ranks with their intervals, the highest first."""
    return _build_caterpillar_chart(context.ranks, "rank", "Rank (1 is the highest)")


def build_group_chart(context: ReportContext) -> Chart:
    """Plot the mean and sd of theta with their intervals, for the largest groups."""
    group_column = context.posterior.model_spec.group
    if not group_column:
        raise InputError("This run has no groups to plot. Fit it with --group COL.")
    table = context.population
    # The first mean and the first sd are those of all persons together.
    mean_rows = np.flatnonzero(table["parameter"] == "mean")[1:]
    sd_rows = np.flatnonzero(table["parameter"] == "sd")[1:]
    order = np.argsort(-table["n"][mean_rows], kind="stable")[:MAX_PANEL_ROW_COUNT]
    order = order[np.argsort(-table["estimate"][mean_rows[order]], kind="stable")]
    title = f"By {truncate_label(group_column)}"
    if len(order) < len(mean_rows):
        title += f": the largest {len(order)} of {len(mean_rows):,}"
    panels = []
    for label, rows in [("Mean of theta", mean_rows[order]), ("SD of theta", sd_rows[order])]:
        groups = table.take(rows)
        bounds = groups["lower"], groups["upper"]
        marks = create_intervals(
            groups["estimate"], *bounds, np.arange(len(groups)), BLUE, ESTIMATE_LABEL
        )
        x = create_value_axis(label, *bounds)
        panels.append(create_row_panel(x, groups["label"].tolist(), marks, title))
    return Chart(panels, column_count=2)


def _build_threshold_panel(bank: Bank, x: Axis, is_in_range: Array, title: str) -> Panel:
    """Plot a row of thresholds for each item, the most difficult item first."""
    parameter_index = bank.parameter_index
    item_offsets = parameter_index.threshold_offsets[:-1]
    mean_difficulty = (
        np.add.reduceat(bank.difficulty, item_offsets) / parameter_index.threshold_counts
    )
    order = np.argsort(-mean_difficulty, kind="stable")
    item_rows = np.argsort(order)
    threshold_rows = item_rows[parameter_index.threshold_item_indices]
    difficulty = np.where(is_in_range, bank.difficulty, np.nan)
    min_difficulty = np.fmin.reduceat(difficulty, item_offsets)
    max_difficulty = np.fmax.reduceat(difficulty, item_offsets)
    marks = [create_segments((min_difficulty, item_rows), (max_difficulty, item_rows))]
    rank_count = int(parameter_index.threshold_counts.max())
    if 1 < rank_count <= MAX_COLORED_THRESHOLD_COUNT:
        for rank in range(rank_count):
            mask = parameter_index.threshold_ranks == rank
            color = get_series_color(rank)
            marks.append(
                create_points(difficulty[mask], threshold_rows[mask], color, f"b{rank + 1}", 7)
            )
    else:
        marks.append(create_points(difficulty, threshold_rows, BLACK, size=7))
    return create_row_panel(x, [bank.items[item_index] for item_index in order], marks, title)


def _create_density_mark(draws: Floats, row: int) -> Mark:
    """Return a kernel density estimate with Scott's bandwidth, with `row` as its baseline."""
    low, high = np.quantile(draws, [0.0005, 0.9995])
    x = np.linspace(low, high, 60)
    counts, edges = np.histogram(draws, 200)
    bandwidth = draws.std() * len(draws) ** -0.2
    distances = (x[:, None] - (edges[1:] + edges[:-1]) / 2) / bandwidth
    density = np.exp(-(distances**2) / 2) @ counts
    y = row - 0.75 * np.r_[0, density / density.max(), 0]
    return Mark("area", np.r_[x[0], x, x[-1]], y, BLUE, "Posterior density", opacity=0.4)


def _build_caterpillar_chart(table: Table, column: str, label: str) -> Chart:
    """Plot `column` with its interval for the sorted persons of `table`."""
    is_rank = column == "rank"
    legend_label = "Rank and 95% credible interval" if is_rank else ESTIMATE_LABEL
    panels = []
    for title, persons in _split_ranking(table).items():
        bounds = persons["lower"], persons["upper"]
        x = create_value_axis(label, persons[column], *bounds, is_integer=is_rank)
        if is_rank:
            x = x._replace(low=max(x.low, 0.01))  # There is no rank 0.
        rows = np.arange(len(persons))
        marks = create_intervals(persons[column], *bounds, rows, BLUE, legend_label)
        panels.append(create_row_panel(x, persons["person"].tolist(), marks, title))
    return Chart(panels, column_count=len(panels))


def _split_ranking(table: Table) -> dict[str, Table]:
    """Return each panel's title and rows: all rows, two halves, or the two extremes."""
    person_count = len(table)
    if person_count <= MAX_PANEL_ROW_COUNT:
        return {"": table}
    if person_count <= 2 * MAX_PANEL_ROW_COUNT:
        middle = (person_count + 1) // 2
        return {
            "The upper half": table.take(slice(middle)),
            "The lower half": table.take(slice(middle, None)),
        }
    selection = f"{EXTREME_PERSON_COUNT} of {person_count:,}"
    return {
        f"The highest {selection}": table.take(slice(EXTREME_PERSON_COUNT)),
        f"The lowest {selection}": table.take(slice(-EXTREME_PERSON_COUNT, None)),
    }
