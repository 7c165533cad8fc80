"""The notes and refusals of the response checks, and unusual data that they must accept."""

import numpy as np
import pytest
from click.testing import CliRunner

from fastirt import check
from fastirt.cli.check import check as check_command
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.readers.responses.reader import read_responses
from fastirt.validation.item_statistics import ItemStatistics
from fastirt.validation.response_checks import build_validation_report, validate_responses


def simulate_scores(person_count, item_count, slope=1.5, category_count=2, seed=1):
    """Return graded item scores with shape (person, item), as floats so that they can be NaN."""
    rng = np.random.default_rng(seed)
    latent_responses = slope * rng.normal(size=(person_count, 1)) + rng.normal(0, 0.7, item_count)
    latent_responses += rng.logistic(size=(person_count, item_count))
    thresholds = np.arange(1, category_count) - category_count / 2
    return (latent_responses[..., None] > thresholds).sum(axis=2).astype(float)


def simulate_multiple_choice(person_count=800, item_count=12):
    """Return the selected options, where A is correct for every item."""
    is_correct = simulate_scores(person_count, item_count) == 1
    distractors = np.random.default_rng(2).choice(list("BCD"), is_correct.shape)
    return np.where(is_correct, "A", distractors)


def test_item_table_has_classical_statistics():
    scores = simulate_scores(300, 6, category_count=3)
    items = check(scores).items
    rest_scores = scores.sum(axis=1, keepdims=True) - scores
    expected = [np.corrcoef(scores[:, index], rest_scores[:, index])[0, 1] for index in range(6)]
    np.testing.assert_allclose(items["item_rest"], expected)
    np.testing.assert_allclose(items["proportion"], scores.mean(axis=0) / 2)
    assert items["n2"].tolist() == (scores == 2).sum(axis=0).tolist()


def test_frequency_weights_equal_repeated_rows():
    scores = simulate_scores(200, 4)
    patterns, counts = np.unique(scores, axis=0, return_counts=True)
    weighted_items = check(np.column_stack([patterns, counts]), count="item5").items
    for name in ("n", "n1", "proportion", "item_rest"):
        np.testing.assert_allclose(weighted_items[name], check(scores).items[name])


@pytest.mark.parametrize(
    ("item_count", "reversed_items"),
    [(10, [3]), (5, [0, 1]), (2, [1]), (4, [1, 3]), (20, range(10, 20))],
)
@pytest.mark.parametrize("seed", range(3))
def test_reverse_keyed_items_are_rejected_with_remedy(item_count, reversed_items, seed):
    scores = simulate_scores(600, item_count, category_count=5, seed=seed)
    scores[:, reversed_items] = 4 - scores[:, reversed_items]
    names = ",".join(f"item{item_index + 1}" for item_index in reversed_items)
    with pytest.raises(InputError, match=f"--reverse {names}, or .*--signed"):
        validate_responses(read_responses(scores))
    assert not check(scores, reverse=names).refusals
    assert not check(scores, signed=True).refusals


@pytest.mark.parametrize("seed", range(6))
def test_unrelated_item_with_large_variance_does_not_mask_reverse_keying(seed):
    scores = simulate_scores(600, 12, seed=seed)
    scores[:, :4] = 1 - scores[:, :4]
    scores[:, -1] = np.random.default_rng(seed + 99).integers(0, 10, len(scores))
    statistics = ItemStatistics(read_responses(scores))
    assert np.flatnonzero(statistics.item_rest.is_clearly_negative).tolist() == [0, 1, 2, 3]


def test_reversing_a_correctly_keyed_item_is_rejected():
    assert "Omit --reverse" in check(simulate_scores(500, 6), reverse="item2").refusals[0]


def test_anchors_define_the_positive_direction():
    scores = simulate_scores(500, 5)
    scores[:, :3] = 1 - scores[:, :3]
    report = build_validation_report(read_responses(scores), anchor_items=["item4", "item5"])
    assert "--reverse item1,item2,item3," in report.refusals[0]


def test_miskeyed_item_is_reported_with_its_best_distractor():
    options = simulate_multiple_choice()
    assert check(options, key=["A"] * 12).notes == []
    report = check(options, key=["A"] * 11 + ["C"])
    assert len(report.notes) == 1
    assert "'item12' may be miskeyed: option A" in report.notes[0]
    assert "Correct the key" in report.refusals[0]


def test_code_table_is_in_natural_order():
    data = {"q1": ["level10", "level2", ""], "q2": ["level2", "level10", "level2"]}
    codes = check(data, categories="level2,level10").codes
    assert codes["code"].tolist() == ["level2", "level10", "(blank)"]


def test_unselected_key_is_reported():
    notes = check(simulate_multiple_choice(), key=["E"] + ["A"] * 11).notes
    assert "No person selected the key of item1." in notes


def test_booklets_must_share_items_or_anchors():
    scores = simulate_scores(300, 7)
    for booklet_index, booklet_scores in enumerate(np.split(scores, 3)):
        booklet_scores[:, : 2 * booklet_index] = np.nan
        booklet_scores[:, 2 * booklet_index + 3 :] = np.nan
    assert not check(scores).refusals
    scores[200:, 4] = np.nan
    responses = read_responses(scores)
    with pytest.raises(InputError, match=r"share no items.*\[item1, .*\[item6, item7\]"):
        validate_responses(responses)
    assert build_validation_report(responses, anchor_items=["item1"]).refusals
    assert not build_validation_report(responses, anchor_items=["item1", "item7"]).refusals


def test_degenerate_items_and_persons_give_notes_but_no_refusal():
    scores = simulate_scores(30, 8, category_count=4)
    scores[0] = 3
    scores[1] = np.nan
    scores[2:, 0] = 3
    scores[:, 2] = np.nan
    scores[scores[:, 1] == 1, 1] = 2
    item_columns = {f"q{item_index}": column for item_index, column in enumerate(scores.T)}
    data = {"id": ["ann", "bob", "ann", *range(27)], **item_columns}
    notes = "\n".join(validate_responses(read_responses(data)))
    for expected in (
        "identical in q0",
        "responded 1 in q1",
        "no responses to q2",
        "no responses: bob",
        "different persons: ann",
    ):
        assert expected in notes


@pytest.mark.parametrize(
    ("person_count", "item_count", "slope", "missing_rate"),
    [(30, 5, 0.3, 0), (30, 1200, 1, 0), (500, 40, 0, 0), (2000, 170, 1, 0.86), (4, 4, 1, 0.2)],
)
def test_valid_items_are_not_rejected_by_chance(person_count, item_count, slope, missing_rate):
    for seed in range(10):
        scores = simulate_scores(person_count, item_count, slope, seed=seed)
        scores[np.random.default_rng(seed + 99).random(scores.shape) < missing_rate] = np.nan
        assert not check(scores).refusals


def test_selecting_rows_preserves_selected_options():
    options = simulate_multiple_choice()
    data_options = DataOptions(key=["A"] * 11 + ["C"])
    rows = np.arange(0, 800, 2)
    selected_responses = read_responses(options, data_options).select_rows(rows)
    expected = read_responses(options[rows], data_options)
    assert selected_responses.person_ids.tolist() == (rows + 1).tolist()
    assert selected_responses.category_index.tolist() == expected.category_index.tolist()
    assert (
        build_validation_report(selected_responses).notes
        == build_validation_report(expected).notes
        != []
    )


def test_check_command_prints_recoding_and_exits_2_on_refusal():
    scores = simulate_scores(400, 4, category_count=3).astype(int) + 1
    scores[:, 0] = 4 - scores[:, 0]
    scores[0, 1] = 9
    text = "id,age,a,b,c,d\n" + "".join(
        f"p{row_index},20,{','.join(map(str, row))}\n" for row_index, row in enumerate(scores)
    )
    arguments = ["-", "--items", "?", "--missing", "9"]
    assert CliRunner().invoke(check_command, arguments, input=text).exit_code == 2
    result = CliRunner().invoke(check_command, [*arguments, "--reverse", "a"], input=text)
    lines = [" ".join(line.split()) for line in result.output.splitlines()]
    assert result.exit_code == 0
    assert {"Persons: id", "Items: a, b, c, d", "Excluded: age", "9 1 missing"} <= set(lines)
    assert f"1 {(scores == 1).sum()} item score 0; 2 in reverse-scored items" in lines
