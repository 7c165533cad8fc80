"""Which results each sampling option changes, and which it must leave unchanged."""

from functools import partial

import numpy as np
import pytest

import fastirt
from tests.integration.sampling_cases import SAMPLING_FUNCTIONS, read_all_draws

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


@pytest.fixture(params=SAMPLING_FUNCTIONS)
def sample_short_run(request):
    return partial(SAMPLING_FUNCTIONS[request.param], iter=30, burn=30, seed=7)


def test_draws_depend_on_the_seed_and_not_on_the_thread_count(sample_short_run):
    draws = read_all_draws(sample_short_run(threads=1))
    np.testing.assert_equal(read_all_draws(sample_short_run(threads=3)), draws)
    other_seed_draws = read_all_draws(sample_short_run(seed=8))
    varying_keys = [key for key in draws if np.ptp(draws[key], axis=1).any()]
    assert varying_keys
    for key in varying_keys:
        assert not np.array_equal(draws[key], other_seed_draws[key])
        assert not np.array_equal(draws[key][0], draws[key][1])


def test_generated_seed_is_recorded():
    first_run = fastirt.bones(iter=10)
    second_run = fastirt.bones(iter=10)
    assert first_run.attrs["seed"] != second_run.attrs["seed"]
    repeated_run = fastirt.bones(iter=10, seed=first_run.attrs["seed"])
    np.testing.assert_equal(read_all_draws(first_run), read_all_draws(repeated_run))


def test_keep_theta_changes_no_table(sample_short_run):
    run_with_all = sample_short_run(keep_theta="all")
    run_with_three = sample_short_run(keep_theta=3)
    run_with_none = sample_short_run(keep_theta=0)
    assert run_with_three.posterior_persons["theta"].shape[:2] == (4, 3)
    assert "theta" not in run_with_three.posterior
    assert "theta" not in [*run_with_none.posterior, *run_with_none.posterior_persons]
    for run in (run_with_three, run_with_none):
        assert str(run) == str(run_with_all)
        for name in ("summary", "items", "persons"):
            assert run.table(name).text() == run_with_all.table(name).text()


def test_thinning_keeps_every_third_iteration(sample_short_run):
    unthinned_draws = read_all_draws(sample_short_run(thin=1), ["posterior"])
    thinned_draws = read_all_draws(sample_short_run(thin=3), ["posterior"])
    redrawn_names = ["theta_new", "P_theta"]  # Drawn only for the iterations that are kept.
    if sample_short_run.keywords.get("sampler") == "marginal":
        redrawn_names.append("theta")
    for (group_name, name), draws in thinned_draws.items():
        assert draws.shape[1] == 10
        if name not in redrawn_names:
            np.testing.assert_array_equal(draws, unthinned_draws[group_name, name][:, 2::3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iter": 0}, "--iter is 0"),
        ({"iter": 2.5}, "--iter is 2.5"),
        ({"burn": -1}, "--burn is -1"),
        ({"chains": 0}, "--chains is 0"),
        ({"seed": -1}, "--seed is -1"),
        ({"threads": 0}, "--threads is 0"),
        ({"iter": 5, "thin": 6}, "no draw would be kept"),
        ({"keep_theta": "some"}, "or all"),
        ({"sampler": "nuts"}, "auto, gibbs, marginal, hybrid"),
    ],
)
def test_invalid_option_is_rejected_and_leaves_no_file(tmp_path, options, message):
    with pytest.raises(fastirt.InputError, match=message):
        fastirt.lsat(out=tmp_path / "run.h5", **options)
    assert not list(tmp_path.iterdir())


def test_call_without_out_writes_no_file(tmp_path, monkeypatch, sample_short_run):
    monkeypatch.chdir(tmp_path)
    assert sample_short_run().path is None
    assert not list(tmp_path.iterdir())
