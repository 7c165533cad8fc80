"""Trace plots and rank plots (Vehtari et al. 2021) of the parameters that mix most slowly."""

from collections.abc import Sequence

import numpy as np

from fastirt.analysis.parameters.summary import build_summary_table
from fastirt.analysis.posterior import Posterior
from fastirt.errors import InputError
from fastirt.report.charts.spec import (
    Axis,
    Chart,
    Mark,
    Panel,
    create_histogram,
    create_segments,
    create_value_axis,
    get_series_color,
)
from fastirt.store.draws import MAX_CHUNK_BYTES
from fastirt.store.reader import RunFile
from fastirt.utils.arrays import Array, Floats, Indices, compute_offsets, select_spaced_indices

DEFAULT_PARAMETER_COUNT = 6
MAX_TRACE_POINT_COUNT = 300
MAX_CHAIN_COUNT = 8
RANK_BIN_COUNT = 20


def build_trace_chart(posterior: Posterior, parameters: Sequence[str] | None = None) -> Chart:
    """Return a trace plot and a rank plot for each of `parameters`."""
    if not has_traces(posterior):
        raise InputError(
            "This run stored no draws to plot. Run it again with a larger --keep-theta."
        )
    table = build_summary_table(posterior, include_constants=True)
    names = table["parameter"].tolist()
    ess = np.minimum(table["ess_bulk"], table["ess_tail"])
    if parameters is None:
        rows = _select_slowest_rows(ess, table["rhat"], np.flatnonzero(table["sd"] != 0))
    else:
        rows = np.array([_find_parameter_row(parameter, names) for parameter in parameters])
    panels = []
    for row, draws in zip(rows, _read_row_draws(posterior.run_file, rows), strict=True):
        title = names[row]
        if np.isfinite(ess[row]):
            title += f": ESS {ess[row]:,.0f}, R-hat {table['rhat'][row]:.3f}"
        panels.append(_build_trace_panel(draws, title))
        panels.append(_build_rank_panel(draws, f"Ranks of {names[row]}"))
    return Chart(panels, column_count=2)


def has_traces(posterior: Posterior) -> bool:
    """Return whether the summarized variables have stored draws, and any of them varies."""
    run_file = posterior.run_file
    is_stored = all(
        name in run_file.posterior or name in run_file.posterior_persons
        for name in posterior.summary
    )
    return is_stored and any(np.any(summary.sd != 0) for summary in posterior.summary.values())


def _find_parameter_row(parameter: str, names: list[str]) -> int:
    if parameter not in names:
        raise InputError(
            f"The run has no parameter {parameter!r}. They are named as in its summary, such as "
            f"{names[0]!r}."
        )
    return names.index(parameter)


def _select_slowest_rows(ess: Floats, rhat: Floats, free_rows: Indices) -> Indices:
    """Alternate between the smallest `ess` and the largest `rhat`."""
    orders = [
        np.argsort(key[free_rows], kind="stable")[:DEFAULT_PARAMETER_COUNT] for key in (ess, -rhat)
    ]
    interleaved = np.stack(orders, axis=1).ravel().tolist()
    return free_rows[list(dict.fromkeys(interleaved))[:DEFAULT_PARAMETER_COUNT]]


def _read_row_draws(run_file: RunFile, rows: Indices) -> list[Array]:
    """Read a (chain, draw) array for each of the summary's `rows`, in chunks of draws."""
    row_offsets = compute_offsets(np.array([len(entry.sd) for entry in run_file.summary.values()]))
    draws_by_row: dict[int, Array] = {}
    for name, start, stop in zip(run_file.summary, row_offsets, row_offsets[1:], strict=False):
        variable_rows = rows[(start <= rows) & (rows < stop)]
        if not len(variable_rows):
            continue
        chain_count = run_file.settings.chains
        if name in run_file.posterior:
            draw_count = run_file.draw_count
            chunk_size = max(1, MAX_CHUNK_BYTES // (8 * chain_count * (stop - start)))
            index_chunks = np.split(
                np.arange(draw_count), range(chunk_size, draw_count, chunk_size)
            )
            chunks = (run_file.posterior.read_draws(name, indices) for indices in index_chunks)
        else:  # a thinned theta
            chunks = (draws for draws in [run_file.posterior_persons[name]])
        selected = [
            chunk.reshape(chain_count, -1, stop - start)[..., variable_rows - start]
            for chunk in chunks
        ]
        by_parameter = np.moveaxis(np.hstack(selected), 2, 0)
        draws_by_row |= zip(variable_rows.tolist(), by_parameter, strict=True)
    return [draws_by_row[row] for row in rows.tolist()]


def _build_trace_panel(draws: Array, title: str) -> Panel:
    """Plot `draws`, reducing a long chain to the minimum and maximum of each window."""
    draws = draws[:MAX_CHAIN_COUNT]
    draw_count = draws.shape[1]
    draw_indices = np.arange(draw_count)
    if draw_count > MAX_TRACE_POINT_COUNT:
        window_starts = select_spaced_indices(MAX_TRACE_POINT_COUNT // 2, draw_count, "start")
        minima = np.minimum.reduceat(draws, window_starts, axis=1)
        maxima = np.maximum.reduceat(draws, window_starts, axis=1)
        draws = np.stack([minima, maxima], axis=2).reshape(len(draws), -1)
        draw_indices = np.repeat(window_starts, 2)
    marks = [
        Mark(
            "line" if draw_count > 1 else "points",
            draw_indices + 1,
            chain_draws,
            get_series_color(chain_index),
            size=0.8,
            opacity=0.65,
        )
        for chain_index, chain_draws in enumerate(draws)
    ]
    x = Axis("Draw", 0, draw_count + 1, is_integer=True)
    return Panel(x, create_value_axis("", draws), marks, title, height=100)


def _build_rank_panel(draws: Array, title: str) -> Panel:
    """Plot a histogram of each chain's ranks among the draws of all chains."""
    chain_count, draw_count = draws.shape
    ranks = np.argsort(np.argsort(draws, axis=None, kind="stable")).reshape(draws.shape)
    bin_indices = ranks * RANK_BIN_COUNT // ranks.size
    counts = np.array([np.bincount(row, minlength=RANK_BIN_COUNT) for row in bin_indices])
    edges = np.linspace(0, 100, RANK_BIN_COUNT + 1)
    height_per_draw = 0.85 / counts.max()
    rows = np.arange(min(chain_count, MAX_CHAIN_COUNT))
    marks = [
        create_histogram(
            edges, -height_per_draw * counts[row], get_series_color(row), baseline=row + 0.45
        )
        for row in rows.tolist()
    ]
    uniform_level = rows + 0.45 - height_per_draw * draw_count / RANK_BIN_COUNT
    marks.append(create_segments((0, uniform_level), (100, uniform_level)))
    y = Axis("Chain", len(rows) - 0.5, -0.5, [str(row + 1) for row in rows])
    return Panel(Axis("Percentile among all draws", 0, 100), y, marks, title, height=100)
