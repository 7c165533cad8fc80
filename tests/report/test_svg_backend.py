"""Ticks and paths of the SVG charts."""

import numpy as np
import pytest

from fastirt.report.charts.spec import Axis, Mark, Panel
from fastirt.report.charts.svg_backend import compute_ticks, compute_x_ticks, format_path_data


@pytest.mark.parametrize(
    ("axis", "expected_labels"),
    [
        (Axis("", -0.04, 1.04), "0.0 0.2 0.4 0.6 0.8 1.0"),
        (Axis("", -3.3, 3.3), "\N{MINUS SIGN}2 0 2"),
        (Axis("", 0, 2.1, is_integer=True), "0 1 2"),
        (Axis("", 0, 4001), "0 1,000 2,000 3,000 4,000"),
    ],
)
def test_ticks_are_round_and_positioned_at_their_values(axis, expected_labels):
    ticks = compute_ticks(axis)
    assert " ".join(text for _, text in ticks) == expected_labels
    for position, text in ticks:
        value = float(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))
        assert axis.low + position * (axis.high - axis.low) == pytest.approx(value)


def test_a_small_panel_gets_fewer_ticks_when_they_are_wide():
    axis = Axis("", -1.2, 1.2)
    assert [len(compute_x_ticks(axis, column_count, 1.7)) for column_count in (2, 4)] == [5, 3]


def test_a_path_has_y_upwards_and_breaks_at_nan():
    panel = Panel(Axis("", 0, 4), Axis("", 0, 1), [])
    line = Mark("line", np.array([0, 1, np.nan, 3, 4]), np.array([0, 1, 1, 0.5, 0]))
    assert format_path_data(line, panel) == "M0 2000 500 0M1500 1000 2000 2000"
