"""The plotted values against formulas, and the figures that contain them."""

import io
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from scipy.special import expit

import fastirt
from fastirt import InputError, plots
from fastirt.report.charts import traces
from fastirt.report.charts.items import build_category_curve_chart
from fastirt.report.context import ReportContext

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
ITEM_NAMES = ["<script>", "$x$", r"$\frac{$", "_hidden", "a&b"]


@pytest.fixture(autouse=True)
def headless_backend():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def lsat():
    return fastirt.lsat(iter=1000, seed=1)


@pytest.fixture(scope="module")
def markup_run(tmp_path_factory):
    """Groups, DIF, graded items and missing responses, with names that resemble markup."""
    simulated = fastirt.simulate(persons=300, items=5, model="grm", grades=3, blank=0.2, seed=2)
    columns = dict(zip(ITEM_NAMES, list(simulated.columns.values())[1:], strict=True))
    path = tmp_path_factory.mktemp("markup_run") / "data.csv"
    fastirt.Table({"side": np.tile(["$a$", "$b$"], 150), **columns}).to_csv(path)
    return fastirt.fit(path, group="side", dif=True, iter=60, seed=1)


def test_an_item_curve_and_its_band_are_the_posterior_quantiles(lsat):
    (axes,) = plots.item_curves(lsat, "3").axes
    theta, median = axes.lines[0].get_data()
    outline = axes.patches[0].get_xy()[:, 1]
    lower = outline[: len(theta)]
    upper = outline[len(theta) : 2 * len(theta)][::-1]
    alpha = lsat.posterior["alpha"][..., 2].ravel()
    beta = lsat.posterior["beta"].ravel()
    probabilities = expit(beta[:, None] * theta - alpha[:, None])
    for curve, level in [(lower, 0.025), (median, 0.5), (upper, 0.975)]:
        error = np.sqrt(level * (1 - level) / 400)
        assert np.mean(probabilities < curve, axis=0) == pytest.approx(level, abs=5 * error)
    observed = axes.lines[-1].get_ydata()
    assert observed.mean() == pytest.approx(0.553, abs=0.02)  # the proportion correct on item 3


def test_information_matches_the_grm_formula_and_weights_items_by_response_rate():
    run = fastirt.bones(iter=50, seed=1)
    information, error = plots.information(run).axes
    theta, actual_information = information.lines[0].get_data()
    bank = run.file.bank
    expected_information = 0
    for item_index, response_rate in enumerate(np.bincount(run.file.responses.item_index) / 13):
        slope = bank.point.slope[0, item_index]
        is_item_threshold = bank.parameter_index.threshold_item_indices == item_index
        intercepts = np.r_[np.inf, bank.point.intercept[0, is_item_threshold], -np.inf]
        logits = slope * theta + intercepts[:, None]
        probability = np.maximum(-np.diff(expit(logits), axis=0), 1e-12)
        derivative = slope * np.diff(expit(logits) * expit(-logits), axis=0)
        expected_information += response_rate * np.sum(derivative**2 / probability, axis=0)
    assert actual_information == pytest.approx(expected_information, rel=1e-4)
    assert error.lines[0].get_ydata() == pytest.approx(expected_information**-0.5, rel=1e-4)
    assert not information.patches  # fixed items have no band


def test_the_wright_map_aligns_item_names_with_difficulties(lsat):
    persons, items = plots.person_item_map(lsat).axes
    assert persons.get_xlim() == items.get_xlim()
    names = [label.get_text() for label in items.get_yticklabels()]
    assert names == ["3", "2", "4", "5", "1"]  # the hardest first
    positions, rows = items.lines[-1].get_data()
    assert [names[index] for index in rows] == ["1", "2", "3", "4", "5"]
    assert positions == pytest.approx(lsat.table("items")["b1"])


def test_a_trace_preserves_the_range_of_each_chain(lsat, monkeypatch):
    monkeypatch.setattr(traces, "MAX_CHUNK_BYTES", 50_000)
    trace, ranks = plots.traces(lsat, "a[2]").axes
    for line, chain in zip(trace.lines, lsat.posterior["a"][..., 1], strict=True):
        assert (line.get_ydata().min(), line.get_ydata().max()) == (chain.min(), chain.max())
    assert len(ranks.patches) == 4


def test_the_parameter_with_the_smallest_ess_is_traced_first(lsat):
    table = lsat.summary()
    min_ess_parameter = table["parameter"][
        np.minimum(table["ess_bulk"], table["ess_tail"]).argmin()
    ]
    assert (
        traces.build_trace_chart(lsat.posterior_view)
        .panels[0]
        .title.startswith(f"{min_ess_parameter}:")
    )


def test_a_rank_plot_shows_a_chain_that_does_not_mix():
    draws = np.random.default_rng(0).random((2, 100)) + np.array([[1], [0]])
    histogram = traces._build_rank_panel(draws, "").marks[0]
    assert histogram.x[histogram.y != histogram.y[0]].min() == 50


def test_the_category_probabilities_sum_to_one(markup_run):
    context = ReportContext(markup_run.posterior_view, map)
    for panel in build_category_curve_chart(context, context.bank).panels:
        total = sum(mark.y for mark in panel.marks if mark.kind == "line")
        assert total == pytest.approx(1, abs=0.05)  # they are medians


@pytest.mark.parametrize(
    ("plot", "expected_texts"),
    [
        (plots.item_curves, ITEM_NAMES),
        (lambda run: plots.category_curves(run, ITEM_NAMES[1:3]), ITEM_NAMES[1:3]),
        (plots.person_item_map, ITEM_NAMES),
        (lambda run: plots.traces(run, "slope[$x$]"), ["Ranks of slope[$x$]"]),
        (plots.dif, [*ITEM_NAMES, "DIF in logits against group $a$"]),
        (plots.groups, ["$a$", "$b$"]),
    ],
)
def test_names_are_rendered_literally(markup_run, plot, expected_texts):
    svg_output = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot(markup_run).savefig(svg_output, format="svg")
    texts = {element.text for element in ElementTree.fromstring(svg_output.getvalue()).iter()}
    assert set(expected_texts) <= texts


def test_persons_and_ranks_show_both_extremes_of_a_large_sample(markup_run):
    scores = markup_run.table("persons")
    panels = plots.persons(markup_run).axes
    names = [label.get_text() for axes in panels for label in axes.get_yticklabels()]
    theta = dict(zip(map(str, scores["person"]), scores["theta"], strict=True))
    assert (theta[names[0]], theta[names[-1]]) == (
        np.nanmax(scores["theta"]),
        np.nanmin(scores["theta"]),
    )
    highest, lowest = (axes.lines[-1].get_xdata() for axes in plots.ranks(markup_run).axes)
    assert highest.max() < 150 < lowest.min()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: plots.item_curves(run, "unknown"), "no item 'unknown'"),
        (lambda run: plots.item_curves(run, []), "empty"),
        (lambda run: plots.traces(run, "unknown"), r"such as 'alpha\[1\]'"),
        (plots.groups, "--group"),
        (plots.dif, "--dif"),
        (lambda run: plots.information("lsat.h5"), "fastirt.load"),
    ],
)
def test_invalid_plot_requests_are_rejected(lsat, call, message):
    with pytest.raises(InputError, match=message):
        call(lsat)


def test_missing_matplotlib_error_names_the_install_command(lsat, monkeypatch):
    monkeypatch.delitem(sys.modules, "fastirt.report.charts.matplotlib_backend", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match=r"pip install 'fastirt\[plots\]'"):
        plots.information(lsat)


def test_the_theta_axis_spans_quantiles_of_the_credible_bounds(markup_run):
    context = ReportContext(markup_run.posterior_view, map)
    low = np.percentile(context.score_sample["lower"], 0.5)
    high = np.percentile(context.score_sample["upper"], 99.5)
    margin = 0.04 * (high - low)
    axis = context.theta_axis
    assert (axis.low, axis.high) == pytest.approx((low - margin, high + margin))
