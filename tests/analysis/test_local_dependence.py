import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt.analysis.model_fit import local_dependence
from fastirt.analysis.model_fit.dimensionality import DimensionalityCheck
from fastirt.analysis.model_fit.residuals import ResidualSampler
from fastirt.kernels.statistics.residual_products import sum_pair_products
from fastirt.utils.arrays import compute_offsets
from tests.analysis.simulation import Simulation, build_item_columns
from tests.support.surveys import fit_quickly

SHORT_CHAINS = {"iter": 60, "chains": 2}


@pytest.mark.parametrize("uses_booklets", [False, True])
def test_duplicated_item_is_the_first_row_and_not_a_dimension(uses_booklets):
    simulation = Simulation(1000, 20, seed=1)
    simulation.responses[:, 1] = simulation.responses[:, 0]
    assessment = simulation.assess_fit(uses_booklets)
    table = assessment.local_dependence
    first_row = [table[name][0] for name in ("item1", "item2", "n", "flag")]
    assert first_row == [
        "item1",
        "item2",
        333 if uses_booklets else 1000,
        "positive local dependence",
    ]
    assert table["correlation"][0] > 0.9
    assert assessment.is_unidimensional


def test_large_bank_is_screened_and_its_table_truncated(monkeypatch):
    monkeypatch.setattr(local_dependence, "MAX_TABLE_ROWS", 50)
    simulation = Simulation(250, 1100, seed=2)
    responses = simulation.responses
    item_index = np.abs(simulation.difficulty[:500]).argmin()
    is_flipped = simulation.rng.random(250) < 0.04
    responses[:, 1000] = np.logical_xor(responses[:, item_index], is_flipped)
    table = fit_quickly(responses, iter=4, burn=20, chains=2).table("dependence")
    assert len(table) == 50
    assert (table["item1"][0], table["item2"][0]) == (f"item{item_index + 1}", "item1001")
    assert list(table["flag"][:2]) == ["positive local dependence", ""]


def test_pairs_without_common_respondents_are_omitted():
    responses = Simulation(400, 9, seed=3).responses
    responses[::2, :3] = np.nan
    responses[1::2, -3:] = np.nan
    table = fit_quickly(responses, **SHORT_CHAINS).table("dependence")
    assert len(table) == 36 - 9
    assert set(table["n"]) == {200, 400}
    assert np.all(np.diff(table["p"]) >= 0)


def test_dense_path_matches_the_sparse_kernels(monkeypatch):
    monkeypatch.setattr(local_dependence, "RESPONDENT_BATCH_SIZE", 128)
    responses = Simulation(400, 6, seed=3).responses
    responses[7] = np.nan
    rows = np.arange(400)
    data = build_item_columns(responses, w=1 + rows % 5, g=rows % 2)
    run = fit_quickly(data, weight="w", group="g", dif=True, **SHORT_CHAINS)
    sampler = ResidualSampler(run.posterior_view)
    checks = [local_dependence.LocalDependenceCheck(sampler, map), DimensionalityCheck(sampler)]
    residuals = sampler.draw_residuals(1)
    assert sampler.is_complete
    dense_results = [array for check in checks for array in check.compute_statistics(residuals)]
    sampler.is_complete = False
    sparse_results = [array for check in checks for array in check.compute_statistics(residuals)]
    for actual, expected in zip(dense_results, sparse_results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-4)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 12), st.integers(2, 5), st.integers(0, 2**32 - 1))
def test_pair_sums_match_dense_matrix_products(person_count, item_count, seed):
    rng = np.random.default_rng(seed)
    is_observed = rng.random((item_count, person_count)) < 0.6
    values = np.where(is_observed, rng.random((2, item_count, person_count)), 0)
    residuals, variances = values.astype(np.float32)
    weights, person_counts = rng.random((2, person_count))
    first_items, second_items = np.array(np.triu_indices(item_count, 1))
    factor_pairs = [
        (person_counts * is_observed, is_observed),
        (weights * residuals, residuals),
        (weights * residuals**2, is_observed),
        (weights * is_observed, residuals**2),
        (weights**2 * residuals**2, residuals**2),
        (weights**2 * variances, variances),
    ]
    expected = [(left @ right.T)[first_items, second_items] for left, right in factor_pairs]
    actual = sum_pair_products(
        item_offsets=compute_offsets(is_observed.sum(axis=1)),
        respondent_indices=np.nonzero(is_observed)[1].astype(np.int32),
        residuals=residuals[is_observed],
        variances=variances[is_observed],
        weights=weights,
        person_counts=person_counts,
        first_items=first_items,
        second_items=second_items,
    )
    assert actual == pytest.approx(np.transpose(expected), rel=1e-5)
