"""Charts of the items: characteristic curves, information and DIF."""

from collections.abc import Sequence

import numpy as np

from fastirt.analysis.posterior import RunTraits
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.items.curves import (
    CurveBands,
    compute_category_curves,
    compute_expected_score_curves,
    compute_information_curve,
)
from fastirt.kernels.responses.sparse_reductions import sum_by_column
from fastirt.report.charts.spec import (
    BLACK,
    BLUE,
    GRAY,
    MAX_PANEL_ROW_COUNT,
    RED,
    Axis,
    Chart,
    Mark,
    Panel,
    create_band,
    create_count_axis,
    create_intervals,
    create_points,
    create_row_panel,
    create_segments,
    create_value_axis,
    get_series_color,
    truncate_label,
)
from fastirt.report.context import ReportContext
from fastirt.utils.arrays import Floats

# A test with more than MAX_PLOTTED_ITEM_COUNT items is represented by those that fit worst.
MAX_PLOTTED_ITEM_COUNT = 60
WORST_ITEM_COUNT = 24
MAX_LABELED_CATEGORY_COUNT = 8  # categories that get a tick and a color each
THETA_COUNT = 81
LONG_TEST_ITEM_COUNT = 5000  # from which information is evaluated at half as many thetas
COLUMN_COUNT = 4


def select_plotted_items(context: ReportContext, names: Sequence[str] | None = None) -> Bank:
    """Return the items `names`; by default all items, or in a long test those that fit worst."""
    bank = context.bank
    if names is None:
        names = bank.items
        if bank.item_count > MAX_PLOTTED_ITEM_COUNT:
            names = [bank.items[index] for index in context.misfit_order[:WORST_ITEM_COUNT]]
    for name in names:
        if name not in bank.item_indices:
            raise InputError(
                f"The run has no item {name!r}. Its items have names such as {bank.items[0]!r}."
            )
    return bank.select_items(names)


def build_item_curve_chart(context: ReportContext, bank: Bank) -> Chart:
    """Plot the expected score of each item of `bank`, and the observed means in bins of theta."""
    theta = context.create_theta_grid(THETA_COUNT)
    bins = context.model_fit.empirical_curves
    bins = bins.take(bins["n"] >= 1)
    curves = compute_expected_score_curves(bank, theta, context.parallel_map)
    panels = []
    for item_index, item in enumerate(bank.items):
        item_bins = bins.take(bins["item"] == item)
        bin_theta = item_bins["theta"]
        marks = [
            *_create_curve_marks(theta, curves, item_index, BLUE, "Model", "95% credible band"),
            create_points(
                bin_theta, item_bins["expected"], GRAY, "Expected for the same persons", 3.5
            ),
            create_points(bin_theta, item_bins["observed"], BLACK, "Observed", 5.5),
        ]
        y = _create_score_axis(bank, item_index, context.posterior.traits)
        flag = context.model_fit.item_fit["flag"][context.bank.item_indices[item]]
        panels.append(Panel(context.theta_axis, y, marks, _format_title(item), flag, height=115))
    return Chart(panels, COLUMN_COUNT)


def build_category_curve_chart(context: ReportContext, bank: Bank) -> Chart:
    """Plot the probability of each response category of each item of `bank`."""
    theta = context.create_theta_grid(THETA_COUNT)
    curves = compute_category_curves(bank, theta, context.parallel_map)
    legend_labels = _list_category_legend_labels(bank, context.posterior.traits.category_name)
    y = Axis("Probability", -0.04, 1.04)
    panels = []
    for item_index, item in enumerate(bank.items):
        first_row = bank.parameter_index.category_offsets[item_index]
        marks = []
        for category_index in range(bank.category_counts[item_index]):
            color = get_series_color(category_index)
            label = legend_labels[category_index]
            marks += _create_curve_marks(theta, curves, first_row + category_index, color, label)
        panels.append(Panel(context.theta_axis, y, marks, _format_title(item), height=115))
    return Chart(panels, COLUMN_COUNT)


def build_information_chart(context: ReportContext) -> Chart:
    """Plot test information and the standard error, weighting items by their response rates."""
    responses = context.posterior.responses
    frequencies = context.posterior.compiled_model.frequencies
    response_counts = sum_by_column(
        responses.row_offsets, responses.item_index, frequencies, responses.item_count
    )
    is_long_test = responses.item_count >= LONG_TEST_ITEM_COUNT
    theta = context.create_theta_grid(THETA_COUNT // 2 if is_long_test else THETA_COUNT)
    information = compute_information_curve(
        context.bank, theta, response_counts / frequencies.sum(), context.parallel_map
    )
    error = CurveBands(*(np.maximum(curve, 1e-12) ** -0.5 for curve in reversed(information)))
    # The standard error diverges beyond the items' range, so its axis is truncated.
    truncated_error = np.minimum(error.upper, 5 * error.median.min())
    panels = [
        Panel(
            context.theta_axis,
            y,
            _create_curve_marks(theta, curves, 0, BLUE, "", "95% credible band"),
            height=190,
        )
        for y, curves in [
            (create_count_axis("Information", information.upper), information),
            (create_count_axis("Standard error", truncated_error), error),
        ]
    ]
    return Chart(panels, column_count=2)


def build_dif_chart(context: ReportContext) -> Chart:
    """Plot each item's DIF in each group against the reference group, the largest first."""
    table = context.dif.take(slice(MAX_PANEL_ROW_COUNT))
    if not len(table):
        raise InputError("No item could be compared: none has responses in two groups.")
    names = table["item"].tolist()
    if len(set(context.dif["group"])) > 1:
        names = [f"{item}, {group}" for item, group in zip(names, table["group"], strict=True)]
    is_flagged = table["flag"] != ""
    bounds = table["lower"], table["upper"]
    marks = [create_segments((0, -1), (0, len(table)))]
    for mask, color, label in [(is_flagged, RED, "Flagged"), (~is_flagged, BLUE, "Not flagged")]:
        if mask.any():
            marks += create_intervals(table["dif"], *bounds, np.flatnonzero(mask), color, label)
    x = create_value_axis(
        f"DIF in logits against group {truncate_label(table['reference'][0])}", *bounds, 0
    )
    title = ""
    if len(table) < len(context.dif):
        title = f"The first {len(table)} of {len(context.dif):,}"
    return Chart([create_row_panel(x, names, marks, title)])


def _list_category_legend_labels(bank: Bank, category_name: str) -> list[str]:
    """Return a label for each color: the category's label if all items share it, else its rank."""
    category_count = int(bank.category_counts.max())
    if category_count > MAX_LABELED_CATEGORY_COUNT:
        return [""] * category_count
    if bank.category_labels:
        longest_labels = max(bank.category_labels, key=len)
        if all(labels == longest_labels[: len(labels)] for labels in bank.category_labels):
            return [
                f"{category_name.capitalize()} {truncate_label(label)}" for label in longest_labels
            ]
    return [f"{category_name.capitalize()} no. {index + 1}" for index in range(category_count)]


def _create_curve_marks(
    theta: Floats, curves: CurveBands, row: int, color: str, label: str, band_label: str = ""
) -> list[Mark]:
    line = Mark("line", theta, curves.median[row], color, label)
    if np.array_equal(curves.lower[row], curves.upper[row]):
        return [line]
    return [create_band(theta, curves.lower[row], curves.upper[row], color, band_label), line]


def _create_score_axis(bank: Bank, item_index: int, traits: RunTraits) -> Axis:
    max_score = int(bank.category_counts[item_index]) - 1
    margin = 0.05 * max_score
    limits = -margin, max_score + margin
    labels = bank.category_labels[item_index] if bank.category_labels else None
    if max_score == 1:
        if not labels or labels == ("0", "1"):
            return Axis("Probability", *limits)
        return Axis(f"P({traits.category_name} {truncate_label(labels[1], 4)})", *limits)
    if labels is None:
        return Axis(f"{traits.item_score_name.capitalize()}, from 0", *limits, is_integer=True)
    tick_step = -(-len(labels) // MAX_LABELED_CATEGORY_COUNT)
    tick_labels = [
        "" if index % tick_step else truncate_label(label, 3.3)
        for index, label in enumerate(labels)
    ]
    return Axis(f"Mean {traits.item_score_name}", *limits, tick_labels)


def _format_title(item: str) -> str:
    return truncate_label(f"Item {item}" if item.isdecimal() else item, 50)
