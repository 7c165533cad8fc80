"""Forms are found in the pattern of missing responses, and kept only if their takers differ."""

import numpy as np
import pytest

from fastirt.model.latent.form_detection import find_nonequivalent_forms
from fastirt.model.spec import ModelSpec
from fastirt.options.data import DataOptions
from fastirt.readers.responses.reader import read_responses
from tests.support.population_cases import simulate_items

PERSON_COUNT = 2100
ITEMS = np.arange(35)
TWO_FORMS = (tuple(range(20)), tuple(range(15, 35)))


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def simulate_matrix(rng, theta, item_count=35):
    return np.column_stack(list(simulate_items(rng, theta, item_count)[0].values()))


def detect_forms(matrix, is_observed, group=None, signed=False, **weights):
    masked = np.where(is_observed, matrix, np.nan)
    columns = {f"q{index}": column for index, column in enumerate(masked.T)} | weights
    if group is not None:
        columns["g"] = group
    options = DataOptions(items="q*", **{name: name for name in weights})
    responses = read_responses(columns, options, person_columns=[] if group is None else ["g"])
    spec = ModelSpec((), group=None if group is None else "g", signed=signed)
    return find_nonequivalent_forms(responses, spec)


def simulate_two_forms(rng, gap, person_count=PERSON_COUNT):
    form = np.arange(person_count) % 2
    is_on_form = np.array([np.isin(ITEMS, items) for items in TWO_FORMS])
    return simulate_matrix(rng, rng.normal(gap * form)), is_on_form[form]


@pytest.mark.parametrize(("gap", "person_count"), [(0.4, 2100), (1, 200), (2.5, 2100), (1, 20_000)])
def test_forms_whose_takers_differ_are_found(rng, gap, person_count):
    assert detect_forms(*simulate_two_forms(rng, gap, person_count)) == TWO_FORMS


@pytest.mark.parametrize("omission_rate", [0.02, 0.15])
def test_forms_are_found_despite_omissions_and_not_reached_items(rng, omission_rate):
    matrix, is_observed = simulate_two_forms(rng, 1)
    reached_counts = np.where(rng.random(PERSON_COUNT) < 0.2, rng.integers(8, 20, PERSON_COUNT), 20)
    is_observed &= is_observed.cumsum(axis=1) <= reached_counts[:, None]
    is_observed &= rng.random(matrix.shape) > omission_rate
    assert detect_forms(matrix, is_observed) == TWO_FORMS


def test_levels_of_a_vertical_scale_with_one_common_block_are_found(rng):
    level = np.arange(PERSON_COUNT) % 5
    items = np.arange(70)
    is_observed = (items < 20) | (items // 10 == level[:, None] + 2)
    assert len(detect_forms(simulate_matrix(rng, rng.normal(level - 2), 70), is_observed)) == 5


def test_reverse_keyed_items_do_not_cancel_the_difference(rng):
    matrix, is_observed = simulate_two_forms(rng, 0.5)
    matrix[:, ::2] = 1 - matrix[:, ::2]
    assert detect_forms(matrix, is_observed, signed=True) == TWO_FORMS


def test_frequency_weights_count_as_persons(rng):
    matrix, is_observed = simulate_two_forms(rng, 1, 40)
    assert detect_forms(matrix, is_observed) == ()
    assert detect_forms(matrix, is_observed, count=np.full(40, 50)) == TWO_FORMS


def test_difference_that_the_groups_explain_adds_no_forms(rng):
    matrix, is_observed = simulate_two_forms(rng, 1)
    assert detect_forms(matrix, is_observed, group=np.arange(PERSON_COUNT) % 2) == ()
    assert detect_forms(matrix, is_observed, group=np.arange(PERSON_COUNT) % 3) == TWO_FORMS


def test_randomly_equivalent_booklets_keep_one_population(rng):
    blocks = (ITEMS // 5 - np.arange(PERSON_COUNT)[:, None]) % 7
    for _ in range(10):
        matrix = simulate_matrix(rng, rng.normal(size=PERSON_COUNT))
        assert detect_forms(matrix, blocks < 2, weight=rng.lognormal(size=PERSON_COUNT)) == ()


@pytest.mark.parametrize("item_count", [4, 10, 35])
@pytest.mark.parametrize("response_logit", [-2, 0, 2])
def test_scattered_gaps_are_not_forms_even_if_they_depend_on_theta(rng, item_count, response_logit):
    theta = rng.normal(size=PERSON_COUNT)
    is_observed = (
        rng.logistic(size=(PERSON_COUNT, item_count)) < response_logit + theta[:, None] / 2
    )
    assert detect_forms(simulate_matrix(rng, theta, item_count), is_observed) == ()


def test_not_reached_tails_are_not_forms(rng):
    theta = rng.normal(size=PERSON_COUNT)
    reached_counts = np.array([10, 25, 35])[np.digitize(rng.normal(theta), [-1, 0])]
    assert detect_forms(simulate_matrix(rng, theta), reached_counts[:, None] > ITEMS) == ()


@pytest.mark.parametrize("routing_weights", [[1] * 5, [1, 0, 0, 0, 0], [0.8, 1.1, 1.3, 0.9, 1.5]])
def test_routing_on_observed_responses_keeps_one_population(rng, routing_weights):
    matrix = simulate_matrix(rng, rng.normal(size=PERSON_COUNT))
    routing_scores = matrix[:, 15:20] @ routing_weights
    is_high = routing_scores[:, None] > routing_scores.mean()
    assert detect_forms(matrix, np.where(is_high, ITEMS >= 15, ITEMS < 20)) == ()
