"""Simulated surveys, for the tests of regressions, weights, plausible values and DIF."""

import warnings
from dataclasses import replace

import numpy as np

import fastirt
from fastirt.items.simulation import simulate_responses
from tests.support.cohorts import generate_seeded_bank


def generate_item_bank(item_count, model="2pl", seed=0):
    return generate_seeded_bank([model] * item_count, 3, seed)


def shift_intercepts(bank, intercept_shift):
    """Return `bank` with `intercept_shift[item]` added to each intercept of each item."""
    shifts = intercept_shift[bank.parameter_index.threshold_item_indices]
    return replace(bank, point=replace(bank.point, intercept=bank.point.intercept + shifts))


def simulate_item_columns(bank, theta, rng, intercept_shift=None):
    """Return a column of responses for each item, by its name."""
    if intercept_shift is not None:
        bank = shift_intercepts(bank, intercept_shift)
    columns = simulate_responses(bank, theta, rng).T.astype(float)
    return dict(zip(bank.items, columns, strict=True))


def fit_quickly(data, **options):
    """Fit without a convergence warning: these short runs are judged by their Monte Carlo error."""
    with warnings.catch_warnings(action="ignore", category=fastirt.ConvergenceWarning):
        return fastirt.fit(data, **{"seed": 1, "threads": 1, "ess": 200, "keep_theta": 0} | options)


def flatten_draws(run, name):
    """Return the variable `name` as (draw, parameter)."""
    draws = run.posterior[name]
    return draws.reshape(-1, draws.shape[-1])


def assert_covers(draws, truth, sd_count=4.2):
    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - truth), sd_count * draws.std(axis=0))


def assert_same_posterior(first_run, second_run, name):
    """Assert equal means and sds of the variable `name`, within Monte Carlo error."""
    first = first_run.file.summary[name]
    second = second_run.file.summary[name]
    mean_error = np.hypot(first.mcse, second.mcse)
    np.testing.assert_array_less(np.abs(first.mean - second.mean), 4.5 * mean_error + 1e-12)
    relative_error = np.sqrt(
        sum(1 / np.minimum(summary.ess_bulk, summary.ess_tail) for summary in (first, second))
    )
    sd_error = relative_error * second.sd
    np.testing.assert_array_less(np.abs(first.sd - second.sd), 4.5 * sd_error + 1e-12)


def extract_plausible_values(table):
    """Return the plausible values of `table` as (value, person)."""
    return np.array([table[name] for name in table if name.startswith("pv")])


def write_columns(path, columns, separator=","):
    rows = zip(*([name, *map(str, column)] for name, column in columns.items()), strict=True)
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    return path
