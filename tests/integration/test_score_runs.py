"""Run files as banks, and run files as the output of `score`."""

import numpy as np
import pytest

import fastirt
from tests.support.monte_carlo import REFERENCE_DIRECTORY

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


@pytest.fixture(scope="module")
def simulation():
    return fastirt.simulate(persons=40, items=10, model="2pl,grm", blank=0.2, seed=3)


def calibrate_items(person_count, items):
    data = fastirt.simulate(items, persons=person_count, seed=person_count)
    return fastirt.fit(data.columns, seed=1, keep_theta=0)


def compute_reference_moments(run, item_scores):
    """Return each person's posterior mean and sd over all draws of `run`, in plain NumPy."""
    theta = np.linspace(-7, 7, 71)
    slope = np.vstack(run.posterior["slope"])
    intercept = np.vstack(run.posterior["intercept"]).reshape(*slope.shape, -1)
    lower_asymptote = np.zeros_like(slope)
    if "guessing" in run.posterior:
        lower_asymptote = np.vstack(run.posterior["guessing"])
    density = np.exp(-(theta**2) / 2)
    for item_index, scores in enumerate(item_scores.T):
        logit = slope[:, item_index, None, None] * theta + intercept[:, item_index, :, None]
        exceedance = 1 - (1 - lower_asymptote[:, item_index, None, None]) / (1 + np.exp(logit))
        density = density * -np.diff(exceedance, axis=1, prepend=1, append=0)[:, scores]
    weights = (density / density.sum(axis=2, keepdims=True)).mean(axis=0)
    mean = weights @ theta
    return mean, np.sqrt(weights @ theta**2 - mean**2)


def test_small_calibration_gives_wider_intervals_than_its_point_estimates(simulation):
    sd_ratios = {}
    for person_count in (50, 10_000):
        run = calibrate_items(person_count, simulation.items)
        joint_sd = fastirt.score(simulation.columns, run)["sd"]
        point_sd = fastirt.score(simulation.columns, run.posterior_view.point_bank)["sd"]
        sd_ratios[person_count] = np.mean(joint_sd / point_sd)
    assert sd_ratios[50] > 1.05
    assert sd_ratios[10_000] == pytest.approx(1, abs=0.005)


def test_run_and_its_file_reproduce_the_exported_scores(tmp_path):
    data = fastirt.simulate(persons=200, items=6, seed=2).columns
    run = fastirt.fit(data, seed=1, out=tmp_path / "bank.h5")
    exported = run.table("persons")
    for bank in (run, tmp_path / "bank.h5"):
        np.testing.assert_array_equal(fastirt.score(data, bank)["theta"], exported["theta"])


@pytest.mark.parametrize("has_item_draws", [False, True])
def test_stored_draws_agree_with_integrated_scores(simulation, tmp_path, has_item_draws):
    bank = calibrate_items(100, simulation.items) if has_item_draws else simulation.items
    scores = fastirt.score(simulation.columns, bank, out=tmp_path / "draws.h5", iter=500, seed=1)
    run = fastirt.load(tmp_path / "draws.h5")
    theta = run.posterior["theta"].reshape(2000, -1)
    assert np.abs((theta.mean(axis=0) - scores["theta"]) / scores["sd"]).max() < 4.5 / 2000**0.5
    np.testing.assert_allclose(theta.std(axis=0), scores["sd"], rtol=5 / 4000**0.5)
    missing_count = sum(
        np.count_nonzero(simulation[item] == "") for item in simulation.items["item"]
    )
    assert run.posterior_predictive["grade"].shape == (4, 500, missing_count)


def test_sampling_options_require_a_run_file(simulation):
    with pytest.raises(fastirt.InputError, match="--out"):
        fastirt.score(simulation.columns, simulation.items, iter=10)


@pytest.mark.parametrize("model", ["2pl", "3pl", "grm"])
def test_scores_are_the_mixture_over_the_run_draws(model):
    data = fastirt.simulate(persons=100, items=6, model=model, seed=4).columns
    run = fastirt.fit(data, model=model, iter=200, seed=1, keep_theta=0)
    item_scores = run.file.responses.category_index.reshape(100, 6)
    mean, sd = compute_reference_moments(run, item_scores[:20])
    for table in (fastirt.score(data, run), run.table("persons")):
        # The tolerance is five times TARGET_MONTE_CARLO_ERROR.
        assert np.all(np.abs(table["theta"][:20] - mean) < 0.05 * sd)
        np.testing.assert_allclose(table["sd"][:20], sd, rtol=0.03)


def test_lsat_run_as_bank_gives_the_exact_scores():
    reference_path = REFERENCE_DIRECTORY / "exact_lsat_patterns.csv"
    expected = np.genfromtxt(reference_path, delimiter=",", names=True)
    table = fastirt.score(expected, fastirt.lsat(seed=1, keep_theta=0))
    np.testing.assert_allclose(table["theta"], expected["theta_mean"], atol=0.02)
    np.testing.assert_allclose(table["sd"], expected["theta_sd"], atol=0.01)


@pytest.mark.parametrize("model", ["1pl", "rasch"])
def test_equal_sum_scores_differ_on_a_bank_with_unequal_slopes(model, tmp_path):
    bank_path = tmp_path / "bank.csv"
    bank_path.write_text(f"item,model,a,b1\nq1,{model},0.3,0\nq2,{model},3,0\n")
    data = {"q1": [1, 0], "q2": [0, 1]}
    expected = fastirt.score(data, bank_path, out=tmp_path / "run.h5", iter=500, seed=1)["theta"]
    with fastirt.load(tmp_path / "run.h5") as run:
        assert run.summary()["mean"] == pytest.approx(expected, abs=0.07)
        table = run.table("plausible", values=1000)
    plausible_mean = np.mean([table[f"pv{index + 1}"] for index in range(1000)], axis=0)
    assert plausible_mean == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    "command_line",
    [
        *(f"export a.h5 {name}" for name in ("ranks", "above", "itemfit", "personfit")),
        "export a.h5 dependence",
        "report a.h5",
        "compare a.h5 a.h5",
    ],
)
def test_run_without_responses_is_neither_ranked_nor_checked(simulation, run_command, command_line):
    fastirt.score(np.full((3, 10), np.nan), simulation.items, out="a.h5", iter=20)
    assert "This run has only the prior" in run_command(command_line, status=2).stderr
