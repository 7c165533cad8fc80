"""Simulated cohorts and short fits, for the tests of anchors, groups and drift."""

import numpy as np

import fastirt
from fastirt.items.families import get_families
from fastirt.items.simulation import generate_random_bank
from tests.support.banks import build_bank

SEVEN_ITEM_BANK = build_bank(["2pl"] * 7, [1.5] * 7, np.linspace(-0.6, 0.6, 7)[:, None])
# An item table of three graded items, without a model or category labels.
GRADED_ITEM_TABLE = {
    "item": ["q1", "q2", "q3"],
    "a": [2.0, 1.5, 1.8],
    "b1": [-1.0, -0.5, -1.2],
    "b2": [0.0, 0.5, 0.1],
    "b3": [1.0, 1.5, 0.9],
}


def generate_seeded_bank(family_names, category_count, seed):
    rng = np.random.default_rng(seed)
    return generate_random_bank(get_families(family_names), category_count, rng)


def select_first_items(bank, item_count):
    return bank.select_items(bank.items[:item_count])


def simulate_cohort(bank, person_count, mean=0.0, sd=1.0, seed=1):
    """Return the response columns of persons from normal(`mean`, `sd`)."""
    cohort_bank = bank.replace_population(mean, sd)
    return fastirt.simulate(cohort_bank, persons=person_count, seed=seed).columns


def fit_short_run(data, **options):
    return fastirt.fit(data, **{"iter": 150, "seed": 1, "keep_theta": 0, "threads": 1} | options)
