"""The convergence diagnostics against ArviZ, and their values in cases that ArviZ rejects."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, special

from fastirt.kernels.statistics.convergence import compute_normal_scores
from fastirt.sampling.diagnostics import Diagnostics, compute_diagnostics


def simulate_ar1(shape, correlation=0.0, seed=1):
    noise = np.random.default_rng(seed).standard_normal(shape)
    return signal.lfilter([1], [1, -correlation], noise, axis=1)


def compute_arviz_diagnostics(draws):
    draws = draws.astype(float)
    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(divide="ignore", invalid="ignore"):
        return Diagnostics(
            draws.mean(axis=(0, 1)),
            draws.std(axis=(0, 1), ddof=1),
            array_stats.mcse(draws, **axes),
            *np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1)),
            array_stats.ess(draws, method="bulk", **axes),
            array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes),
            array_stats.rhat(draws, **axes),
        )


def assert_matches_arviz(draws, fields=Diagnostics._fields):
    actual = compute_diagnostics(draws)
    expected = compute_arviz_diagnostics(draws)
    for name in fields:
        np.testing.assert_allclose(
            getattr(actual, name), getattr(expected, name), rtol=1e-9, atol=1e-13, err_msg=name
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("draw_count", [4, 5, 11, 300, 1001, 6001])
@pytest.mark.parametrize("correlation", [-0.95, -0.3, 0, 0.9, 0.999])
def test_autoregressive_draws_match_arviz(correlation, draw_count, dtype):
    assert_matches_arviz(simulate_ar1((4, draw_count, 3), correlation).astype(dtype))


TRANSFORMS = {
    "heavy tails": lambda draws: np.sinh(3 * draws),
    "ties": np.round,
    "signed zeros": lambda draws: np.trunc(draws / 2),
    "rare event": lambda draws: (draws > 2.5).astype(np.uint8),
    "repeated draws": lambda draws: np.repeat(draws, 2, axis=1)[:, 1:],
    "unequal chain means": lambda draws: draws + np.arange(len(draws))[:, None, None],
    "unequal chain variances": lambda draws: np.concatenate([3 * draws[:1], draws[1:]]),
    "trend": lambda draws: draws + np.linspace(0, 3, draws.shape[1])[:, None],
    "strided": lambda draws: np.asfortranarray(draws)[::-1, ::3, ::2],
}


@pytest.mark.parametrize("draw_count", [501, 2400])
@pytest.mark.parametrize("transform_name", TRANSFORMS)
def test_transformed_draws_match_arviz(transform_name, draw_count):
    assert_matches_arviz(TRANSFORMS[transform_name](simulate_ar1((3, draw_count, 4), 0.5)))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    chain_count=st.integers(2, 7),
    draw_count=st.integers(4, 150),
    correlation=st.floats(-0.99, 0.99),
    decimal_places=st.sampled_from([1, 2, 15]),
    seed=st.integers(0, 1000),
)
def test_any_shape_matches_arviz(chain_count, draw_count, correlation, decimal_places, seed):
    draws = simulate_ar1((chain_count, draw_count, 2), correlation, seed)
    assert_matches_arviz(draws.round(decimal_places))


@pytest.mark.parametrize("scale", [1e-14, 1e-12, 1e-9])
@pytest.mark.parametrize("center", [-1, 1])
def test_draws_that_differ_only_in_their_low_bits_are_ranked(center, scale):
    draws = center + scale * simulate_ar1((4, 1001, 3), 0.5)
    assert_matches_arviz(draws, ["lower", "median", "upper", "ess_bulk", "rhat"])


@pytest.mark.parametrize("exponent", [-700, 700])
def test_diagnostics_are_scale_equivariant(exponent):
    draws = simulate_ar1((4, 200, 2), 0.5)
    expected = np.array(compute_diagnostics(draws))
    expected[:6] *= 2.0**exponent
    np.testing.assert_allclose(compute_diagnostics(draws * 2.0**exponent), expected, rtol=1e-12)


@pytest.mark.parametrize("rank_count", [0, 2, 4, 10, 1000, 400_000])
def test_normal_scores_match_the_inverse_cdf(rank_count):
    lower_half = special.ndtri((np.arange(rank_count // 2) + 0.625) / (rank_count + 0.25))
    expected = [*lower_half, *-lower_half[::-1]]
    np.testing.assert_allclose(compute_normal_scores(rank_count), expected, rtol=0, atol=1e-12)


def test_rhat_of_one_chain_compares_its_halves():
    draws = simulate_ar1((1, 2000, 3))
    draws[0, 1000:, 1] += 2
    draws[0, 1000:, 2] *= 5
    assert_matches_arviz(draws, Diagnostics._fields[:-1])
    stationary_rhat, shifted_rhat, rescaled_rhat = compute_diagnostics(draws).rhat
    assert stationary_rhat == pytest.approx(1, abs=0.005)
    assert min(shifted_rhat, rescaled_rhat) > 1.2


def test_a_constant_has_converged():
    diagnostics = np.ravel(compute_diagnostics(np.full((4, 100, 1), 0.1)))
    assert diagnostics.tolist() == [0.1, 0, 0, 0.1, 0.1, 0.1, 400, 400, 1]


def test_chains_with_different_constants_have_not_converged():
    draws = np.broadcast_to(np.array([0.1, 0.7])[:, None, None], (2, 100, 1))
    diagnostics = compute_diagnostics(draws)
    assert diagnostics.rhat[0] == np.inf
    assert diagnostics.ess_bulk[0] < 3


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("draw_index", [0, 50, 100])
def test_a_nonfinite_draw_affects_only_its_parameter(value, draw_index):
    draws = simulate_ar1((2, 101, 700))
    expected = np.array(compute_diagnostics(draws))
    expected[:, 1] = np.nan
    draws[1, draw_index, 1] = value
    np.testing.assert_array_equal(compute_diagnostics(draws), expected)


@pytest.mark.parametrize("draw_count", [1, 2, 3])
def test_short_chains_have_summaries_but_no_convergence_statistics(draw_count):
    draws = simulate_ar1((3, draw_count, 2))
    actual = compute_diagnostics(draws)
    np.testing.assert_allclose(actual.mean, draws.mean(axis=(0, 1)))
    np.testing.assert_allclose(actual.sd, draws.std(axis=(0, 1), ddof=1))
    np.testing.assert_allclose(actual.upper, np.quantile(draws, 0.975, axis=(0, 1)))
    assert np.isnan([actual.mcse, actual.ess_bulk, actual.ess_tail, actual.rhat]).all()


def test_a_single_draw_has_no_sd():
    diagnostics = compute_diagnostics(np.full((1, 1, 1), 2.0))
    assert diagnostics.mean == diagnostics.lower == diagnostics.upper == 2
    assert np.isnan(diagnostics.sd)


def test_empty_arrays_are_accepted():
    np.testing.assert_array_equal(compute_diagnostics(np.empty((4, 0, 2))), np.full((9, 2), np.nan))
    assert np.shape(compute_diagnostics(np.empty((4, 10, 0)))) == (9, 0)


def test_results_do_not_depend_on_threads_or_other_parameters():
    draws = simulate_ar1((4, 2501, 40), 0.995)
    original_draws = draws.copy()
    expected = np.hstack([compute_diagnostics(draws[:, :, [index]]) for index in range(40)])
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(compute_diagnostics(draws, pool.map), expected)
    np.testing.assert_array_equal(draws, original_draws)


def test_peak_memory_is_a_fraction_of_the_draws():
    draws = np.random.default_rng(1).standard_normal((4, 500, 2000), np.float32)
    tracemalloc.start()
    compute_diagnostics(draws)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < draws.nbytes / 4
