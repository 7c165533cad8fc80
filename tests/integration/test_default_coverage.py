"""A few cells of the study of coverage at fixed truths; scripts/studies/coverage.py has all."""

import pytest

from tests.support.coverage import Cell, Estimate, find_failures, run_cell

CELLS = {
    "small class": Cell(60, 40),
    "flat slopes": Cell(30, 40, 0.6),
    "exact anchors": Cell(200, 12, anchors="exact"),
}


@pytest.mark.parametrize("name", CELLS)
def test_default_intervals_cover_and_reliability_is_right(name):
    estimates, refusal_count = run_cell(CELLS[name], replication_count=12)
    assert refusal_count <= 1
    assert find_failures(estimates) == []


def test_only_misses_beyond_monte_carlo_error_are_failures():
    estimates = {
        "theta coverage": Estimate(0.85, 0.01),
        "slope coverage": Estimate(0.89, 0.01),
        "reliability bias": Estimate(-0.08, 0.01),
    }
    assert find_failures(estimates) == ["theta coverage", "reliability bias"]
