"""The report's charts as matplotlib figures.

Each function takes a run and returns a new pyplot figure, to show, modify or save.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.report.charts import items as item_charts
from fastirt.report.charts import persons as person_charts
from fastirt.report.charts.spec import Chart
from fastirt.report.charts.traces import build_trace_chart
from fastirt.report.context import ReportContext
from fastirt.results.run import Run
from fastirt.utils.threads import create_thread_pool

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "category_curves",
    "dif",
    "groups",
    "information",
    "item_curves",
    "person_item_map",
    "persons",
    "ranks",
    "traces",
]

type Names = str | Iterable[str] | None


def item_curves(run: Run, items: Names = None) -> "Figure":
    """Plot item characteristic curves with 95% credible bands, and the observed means by theta.

    Parameters
    ----------
    run : Run
        A run that has draws.
    items : str or iterable of str, optional
        The names of the items. By default all items, or of more than 60 the 24 that fit worst.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_items(run, items, item_charts.build_item_curve_chart)


def category_curves(run: Run, items: Names = None) -> "Figure":
    """Plot the probability of each response category, with 95% credible bands.

    Parameters
    ----------
    run : Run
        A run that has draws.
    items : str or iterable of str, optional
        The names of the items. By default all items, or of more than 60 the 24 that fit worst.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_items(run, items, item_charts.build_category_curve_chart)


def information(run: Run) -> "Figure":
    """Plot test information and the conditional standard error of measurement.

    Each item is weighted by the proportion of persons who responded to it.

    Parameters
    ----------
    run : Run
        A run that has draws.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_chart(run, item_charts.build_information_chart)


def person_item_map(run: Run) -> "Figure":
    """Plot the Wright map: the persons' EAP estimates above the items' difficulties.

    Parameters
    ----------
    run : Run
        A run that has draws.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_chart(run, person_charts.build_wright_map)


def traces(run: Run, parameters: Names = None) -> "Figure":
    """Plot the trace and the rank histograms of each parameter.

    Parameters
    ----------
    run : Run
        A run that has draws.
    parameters : str or iterable of str, optional
        Names as in `Run.summary`, such as "slope[item3]". By default the six parameters with the
        smallest ESS and the largest R-hat.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_chart(
        run, lambda context: build_trace_chart(context.posterior, _parse_names(parameters))
    )


def persons(run: Run) -> "Figure":
    """Plot each person's posterior; of more than 120 persons, the highest and the lowest 25.

    Parameters
    ----------
    run : Run
        A run that has draws.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_chart(run, person_charts.build_person_chart)


def ranks(run: Run) -> "Figure":
    """Plot ranks with 95% credible intervals; of more than 120, the highest and the lowest 25.

    Parameters
    ----------
    run : Run
        A run that has draws.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_chart(run, person_charts.build_rank_chart)


def groups(run: Run) -> "Figure":
    """Plot the mean and sd of the latent trait in each group, or in the 60 largest.

    Parameters
    ----------
    run : Run
        A run that was fitted with `group`.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_chart(run, person_charts.build_group_chart)


def dif(run: Run) -> "Figure":
    """Plot differential item functioning (DIF) with 95% credible intervals, for up to 60 items.

    Parameters
    ----------
    run : Run
        A run that was fitted with `dif`.

    Returns
    -------
    matplotlib.figure.Figure
        A new pyplot figure.
    """
    return _plot_chart(run, item_charts.build_dif_chart)


def _plot_items(
    run: Run, items: Names, build_chart: Callable[[ReportContext, Bank], Chart]
) -> "Figure":
    def build_selected_chart(context: ReportContext) -> Chart:
        return build_chart(context, item_charts.select_plotted_items(context, _parse_names(items)))

    return _plot_chart(run, build_selected_chart)


def _plot_chart(run: Run, build_chart: Callable[[ReportContext], Chart]) -> "Figure":
    if not isinstance(run, Run):
        raise InputError(
            f"A plot takes a run, not a {type(run).__name__}. `fastirt.load(path)` opens one."
        )
    try:
        from fastirt.report.charts.matplotlib_backend import render_figure
    except ImportError as error:
        raise InputError("Plots need matplotlib: pip install 'fastirt[plots]'") from error
    with create_thread_pool() as parallel_map:
        return render_figure(build_chart(ReportContext(run.posterior_view, parallel_map)))


def _parse_names(names: Names) -> list[str] | None:
    if names is None:
        return None
    name_list = [str(name) for name in ([names] if isinstance(names, str | int) else names)]
    if not name_list:
        raise InputError("There is nothing to plot: the list of names is empty.")
    return name_list
