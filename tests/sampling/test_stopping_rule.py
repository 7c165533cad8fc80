"""The convergence criteria, and the draw counts at which they are tested."""

import numpy as np
import pytest

from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.diagnostics import Diagnostics, compute_diagnostics
from fastirt.sampling.stopping_rule import generate_checkpoints, has_converged, is_still_unconverged


def build_diagnostics(parameter_count, failure_count=0, **failure_values):
    """Return converged diagnostics, with `failure_values` for the first `failure_count`."""
    defaults = dict.fromkeys(Diagnostics._fields, 1.0) | {"ess_bulk": 400.0, "ess_tail": 400.0}
    defaults |= {"mcse": 0.04, "lower": -1.0, "upper": 3.0}
    columns = {name: np.full(parameter_count, value) for name, value in defaults.items()}
    for name, value in failure_values.items():
        columns[name][:failure_count] = value
    return Diagnostics(**columns)


@pytest.mark.parametrize(
    "failure_values", [{"ess_bulk": 399}, {"ess_tail": 399}, {"rhat": 1.01}, {"rhat": np.nan}]
)
def test_one_failing_parameter_prevents_convergence(failure_values):
    assert has_converged({"slope": build_diagnostics(200)}, 400)
    assert not has_converged({"slope": build_diagnostics(200, 1, **failure_values)}, 400)


def test_previous_failure_decides_a_checkpoint_only_if_it_persists_and_none_is_allowed():
    previous_summary = {"slope": build_diagnostics(200, 2, rhat=[1.02, 1.03])}
    requests = []

    def diagnose_as_converged(name, index):
        requests.append((name, index))
        return build_diagnostics(1)

    def diagnose_as_unconverged(name, index):
        return build_diagnostics(1, 1, rhat=1.02)

    assert not is_still_unconverged(previous_summary, 400, diagnose_as_converged)
    assert requests == [("slope", 1), ("slope", 0)]
    assert is_still_unconverged(previous_summary, 400, diagnose_as_unconverged)
    large_summary = {"slope": build_diagnostics(10_000, 101, rhat=1.02)}
    assert not is_still_unconverged(large_summary, 400, diagnose_as_unconverged)


def test_chain_that_lingers_in_a_tail_prevents_convergence():
    draws = np.random.default_rng(1).normal(1, 0.45, (4, 1300, 1))
    assert has_converged({"slope": compute_diagnostics(draws)}, 400)
    draws[3, 500:540] += 8
    diagnostics = compute_diagnostics(draws)
    assert min(diagnostics.ess_bulk, diagnostics.ess_tail) > 400
    assert diagnostics.rhat < 1.01
    assert not has_converged({"slope": diagnostics}, 400)


def test_constant_converges_but_chains_at_different_constants_do_not():
    assert has_converged({"slope": compute_diagnostics(np.ones((4, 20, 1)))}, 400)
    distinct_constants = np.ones((4, 500, 1)).cumsum(axis=0)
    assert not has_converged({"slope": compute_diagnostics(distinct_constants)}, 400)


@pytest.mark.parametrize(
    ("parameter_count", "failure_count", "rhat", "expected"),
    [
        (1000, 0, 1.02, True),
        (1000, 1, 1.02, False),
        (10_000, 100, 1.02, True),
        (10_000, 101, 1.02, False),
        (20_000, 200, 1.02, True),
        (20_000, 201, 1.02, False),
        (20_000, 1, 1.06, False),
    ],
)
def test_only_large_models_allow_item_failures(parameter_count, failure_count, rhat, expected):
    summary = {"slope": build_diagnostics(parameter_count, failure_count, rhat=rhat)}
    assert has_converged(summary, 400) is expected


@pytest.mark.parametrize("group_count", [1, 2])
def test_large_models_allow_no_failure_of_a_population_parameter(group_count):
    group_sd = build_diagnostics(group_count, 1, rhat=1.02)
    assert not has_converged({"slope": build_diagnostics(20_000), "group_sd": group_sd}, 400)


@pytest.mark.parametrize("options", [{}, {"ess": 1}, {"max_iter": 7}, {"thin": 7, "chains": 1}])
def test_checkpoints_increase_to_the_maximum_draw_count(options):
    settings = SamplingSettings(**options)
    checkpoints = list(generate_checkpoints(settings))
    assert checkpoints == sorted(set(checkpoints))
    assert checkpoints[-1] == settings.max_iter // settings.thin


def test_fixed_length_run_has_one_checkpoint():
    assert list(generate_checkpoints(SamplingSettings(iter=5000, thin=2))) == [2500]
