"""Benchmark results as rows, and rows as Markdown."""

from collections.abc import Callable
from math import isnan, nan
from typing import NamedTuple

from scripts.benchmarks.context import FAILED, SKIPPED, UNFINISHED, Cost

type Row = dict[str, str | float | Cost]
MET = "met"
MISSED = "MISSED"
NO_PEER = Cost("")


class Metric(NamedTuple):
    unit: str
    compute_value: Callable[[Cost], float]
    higher_is_better: bool = False


CPU_TIME = Metric("CPU s", lambda cost: cost.cpu_seconds)
WALL_TIME = Metric("wall s", lambda cost: cost.wall_seconds)
MEMORY = Metric("MB", lambda cost: cost.peak_megabytes)
WORK_TIME = Metric("CPU s of the work", lambda cost: cost.work_seconds)
ESS_RATE = Metric(
    "ESS per CPU s",
    lambda cost: cost.metrics.get("ess", nan) / cost.work_seconds,
    higher_is_better=True,
)


def check_speedup(
    description: str, metric: Metric, cost: Cost, peer_cost: Cost, min_ratio: float = nan
) -> Row:
    """Report how many times better `cost` is than `peer_cost`."""
    value = metric.compute_value(cost)
    peer_value = metric.compute_value(peer_cost)
    ratio = value / peer_value if metric.higher_is_better else peer_value / value
    target = "" if isnan(min_ratio) else f"{min_ratio:g}x better"
    values = value, peer_value, ratio
    return _build_row(description, metric.unit, cost, peer_cost, values, target, ratio >= min_ratio)


def check_growth(
    description: str, metric: Metric, cost: Cost, base_cost: Cost, max_ratio: float
) -> Row:
    """Report `cost` as a multiple of `base_cost`."""
    value = metric.compute_value(cost)
    base_value = metric.compute_value(base_cost)
    ratio = value / base_value
    target = f"at most {max_ratio:g}x"
    values = value, base_value, ratio
    return _build_row(description, metric.unit, cost, base_cost, values, target, ratio <= max_ratio)


def check_maximum(description: str, metric: Metric, cost: Cost, maximum: float) -> Row:
    return check_bound(description, metric.unit, cost, metric.compute_value(cost), maximum)


def check_bound(
    description: str, unit: str, cost: Cost, value: float, bound: float, side: str = "under"
) -> Row:
    """Report whether `value` is on the `side` ("under" or "over") of `bound`."""
    is_met = value < bound if side == "under" else value > bound
    target = f"{side} {bound:,g}"
    return _build_row(description, unit, cost, NO_PEER, (value, nan, nan), target, is_met)


def join_notes(*costs: Cost) -> str:
    return "; ".join(f"{cost.program}: {cost.note}" for cost in costs if cost.note)


def _build_row(
    description: str,
    unit: str,
    cost: Cost,
    baseline_cost: Cost,
    values: tuple[float, float, float],
    target: str,
    is_met: bool,
) -> Row:
    if cost.status == FAILED or baseline_cost.status == FAILED:
        result = FAILED
    elif cost.status == UNFINISHED:
        result = MISSED
    elif cost.status or baseline_cost.status:
        result = cost.status or baseline_cost.status
    elif isnan(values[0]):
        result = SKIPPED
    elif not target:
        result = ""
    else:
        result = MET if is_met else MISSED
    return {
        "workload": description,
        "fastirt": cost,
        "baseline": baseline_cost.program,
        "baseline process": baseline_cost,
        "metric": unit,
        **dict(zip(("value", "baseline value", "ratio"), values, strict=True)),
        "target": target,
        "result": result,
        "note": join_notes(cost, baseline_cost),
    }


def format_header(row: Row) -> str:
    return f"| {' | '.join(row)} |\n|{'---|' * len(row)}"


def format_row(row: Row) -> str:
    return f"| {' | '.join(map(_format_cell, row.values()))} |"


def _format_cell(value: str | float | Cost) -> str:
    if isinstance(value, str):
        return value.replace("|", r"\|")
    if isinstance(value, Cost):
        if isnan(value.cpu_seconds):
            return value.status
        times = f"{_format_cell(value.cpu_seconds)} / {_format_cell(value.wall_seconds)}"
        return f"{times} / {value.peak_megabytes:,.0f}"
    if isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
