"""--fix-anchors: the anchors keep the bank's posterior, and its error is propagated."""

from dataclasses import replace

import numpy as np
import pytest

import fastirt
from tests.support.cohorts import (
    fit_short_run,
    generate_seeded_bank,
    select_first_items,
    simulate_cohort,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.errors.ConvergenceWarning")


def simulate_link(model):
    """Return a bank of 6 anchors from 300 persons, and a larger cohort's responses to 8 items."""
    true_bank = generate_seeded_bank([model] * 8, 3, seed=2)
    calibration = fit_short_run(simulate_cohort(select_first_items(true_bank, 6), 300), model=model)
    return fastirt.load_bank(calibration), simulate_cohort(true_bank, 2000, 0.5, seed=2)


@pytest.mark.parametrize("model", ["1pl", "3pl", "grm", "rsm"])
def test_fixed_anchors_have_the_draws_of_the_bank(model):
    bank, data = simulate_link(model)
    run = fit_short_run(data, anchor=bank, fix_anchors=True)
    draws = fastirt.load_bank(run).select_items(bank.items).draws
    for name in ("slope", "intercept", "guessing"):
        expected = np.sort(getattr(bank.draws, name), axis=0)
        assert np.sort(getattr(draws, name), axis=0) == pytest.approx(expected, abs=1e-5)
    assert "unchanged by these responses" in str(run)


def test_output_names_the_largest_change_of_anchors_that_are_updated():
    bank, data = simulate_link("2pl")
    run = fit_short_run(data, anchor=bank)
    updated = run.table("items")["b1"][:6]
    item = np.argmax(np.abs(updated - bank.difficulty))
    change = f"{bank.items[item]}, from {bank.difficulty[item]:.2f} to {updated[item]:.2f}"
    assert f"{change}. To keep them unchanged, pass --fix-anchors." in str(run)


@pytest.mark.parametrize("sampler", ["gibbs", "marginal"])
def test_propagated_error_equals_that_of_refitting_on_each_draw_of_the_bank(sampler):
    bank, data = simulate_link("grm")
    run = fit_short_run(data, anchor=bank, fix_anchors=True, sampler=sampler)
    draws = fastirt.load_bank(run).draws
    residuals = []
    for bank_draw in np.arange(0, len(bank.draws), 50)[:, None]:
        point = bank.draws.select_draws(bank_draw)
        exact_bank = replace(bank, point=point, draws=None)
        refit = fastirt.load_bank(
            fit_short_run(data, anchor=exact_bank, keep_drifted=True, iter=40)
        )
        draw = np.argmin(np.abs(draws.slope[:, :6] - point.slope).sum(axis=1))
        residuals.append(
            [
                (getattr(draws, name)[draw] - getattr(refit.point, name)[0])
                / getattr(refit.draws, name).std()
                for name in ("mean", "sd")
            ]
        )
    # Without propagation the mean square would be over 6. Its 99.9% quantile is 2.1.
    assert np.mean(np.square(residuals)) < 2.1
    population = run.table("population")
    assert np.all(population["linking_error"] > 0.8 * population["sd"])


def test_run_with_fixed_anchors_resumes_exactly(tmp_path):
    bank, data = simulate_link("2pl")
    options = {"anchor": bank, "fix_anchors": True}
    reference = fit_short_run(data, iter=60, threads=2, **options)
    fit_short_run(data, iter=30, out=tmp_path / "run.h5", **options).close()
    with fastirt.resume(tmp_path / "run.h5", iter=60) as run:
        for name in ("intercept", "group_mean"):
            assert np.array_equal(run.posterior[name], reference.posterior[name])
