"""Matching of anchor items and their categories to response data."""

import pytest

from fastirt.api.banks import load_item_parameters
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.readers.banks.anchor_matching import match_anchors
from fastirt.readers.responses.reader import read_responses
from tests.support.cohorts import GRADED_ITEM_TABLE

LABELED_ITEM_TABLE = GRADED_ITEM_TABLE | {"categories": ["1|2|3|4"] * 3}


def read_matched_responses(data, item_table, **options):
    bank = load_item_parameters(item_table, model="grm")
    data_options = DataOptions(**options)
    responses, _ = match_anchors(read_responses(data, data_options), bank, data_options)
    return responses


def list_scores_by_item(responses):
    return responses.category_index.reshape(responses.person_count, -1).T.tolist()


def test_anchors_keep_categories_that_the_cohort_did_not_use():
    data = {"Q2": [2, 3, 3], "q1": [3, 2, 2], "q9": [2, 3, 2]}
    responses = read_matched_responses(data, LABELED_ITEM_TABLE)
    assert responses.item_names == ("Q2", "q1", "q9")
    assert responses.category_counts.tolist() == [4, 4, 2]
    assert list_scores_by_item(responses) == [[1, 2, 2], [2, 1, 1], [0, 1, 0]]


def test_bank_without_labels_requires_declared_categories():
    data = {"q1": [1, 2, 3, 4], "q2": [2, 3, 3, 1]}
    with pytest.raises(InputError, match="--categories 1,2,3,4"):
        read_matched_responses(data, GRADED_ITEM_TABLE)
    responses = read_matched_responses(data, GRADED_ITEM_TABLE, categories="1,2,3,4")
    assert list_scores_by_item(responses) == [[0, 1, 2, 3], [1, 2, 2, 0]]
    responses = read_matched_responses(data, GRADED_ITEM_TABLE, categories="1,2,3,4", reverse="q2")
    assert list_scores_by_item(responses)[1] == [2, 1, 1, 3]


@pytest.mark.parametrize("reverse", [None, "q2"])
def test_anchor_that_is_reversed_in_the_bank_is_reversed_once(reverse):
    item_table = GRADED_ITEM_TABLE | {"categories": ["1|2|3|4", "4|3|2|1", "1|2|3|4"]}
    data = {"q1": [1, 2, 3], "q2": [3, 2, 1]}
    responses = read_matched_responses(data, item_table, reverse=reverse)
    assert list_scores_by_item(responses)[1] == [1, 2, 3]


def test_wrong_codes_map_only_to_the_lowest_anchor_category():
    data = {"q1": [2, 3, 9], "q2": [3, 2, 2]}
    with pytest.raises(InputError, match="--categories 1,2,3,4"):
        read_matched_responses(data, LABELED_ITEM_TABLE, wrong="9")
    responses = read_matched_responses(data, LABELED_ITEM_TABLE, wrong="9", categories="1,2,3,4")
    assert list_scores_by_item(responses)[0] == [1, 2, 0]


def test_response_outside_the_anchor_categories_is_rejected():
    with pytest.raises(InputError, match="Person 3, item 'q1': found '5'"):
        read_matched_responses({"q1": [3, 4, 5], "q2": [3, 2, 1]}, LABELED_ITEM_TABLE)


def test_new_binary_items_remain_binary_with_a_mixed_bank():
    item_table = {"item": ["q1", "q2"], "a": [1, 1], "b1": [0, 0], "b2": [1, None]}
    data = {"q1": [0, 1, 1], "q2": [0, 1, 1], "q3": [1, 0, 1], "q4": [0, 1, 2]}
    responses = read_matched_responses(data, item_table, categories="0,1,2")
    assert responses.category_counts.tolist() == [3, 2, 2, 3]


def test_item_info_declares_the_categories_of_each_anchor():
    data = {"q1": [1, 2, 4], "q2": [0, 1, 3], "q3": [2, 3, 4]}
    item_info = {
        "item": ["q1", "q2", "q3"],
        "categories": ["1|2|3|4", "0|1|2|3", "1|2|3|4"],
        "reversed": [0, 0, 1],
    }
    responses = read_matched_responses(data, GRADED_ITEM_TABLE, item_info=item_info)
    assert list_scores_by_item(responses) == [[0, 1, 3], [0, 1, 3], [2, 1, 0]]
