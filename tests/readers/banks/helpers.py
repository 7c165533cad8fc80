"""Fixture paths and scoring for the tests of item tables."""

from pathlib import Path

import numpy as np

import fastirt

BANK_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "banks"
PRODUCED_DIRECTORY = BANK_DIRECTORY / "produced"
STANDARD_PRIOR = "theta=normal(0,1)"


def compute_scores(data, bank, **options):
    """Return the EAP estimate and sd of each person, with shape (person, 2)."""
    table = fastirt.score(data, bank, note=lambda message: None, **options)
    return np.column_stack([table["theta"], table["sd"]])
