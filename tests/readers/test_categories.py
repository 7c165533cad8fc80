"""Inference and declaration of response categories, missing codes and reverse scoring."""

import numpy as np
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import FIVE_POINT_LABELS, format_patterns, generate_likert_frame


def test_declared_categories_are_kept_when_unused(read_data):
    responses = read_data("a|2|3|4|2|3", categories="1,2,3,4")
    assert responses.category_labels == (("1", "2", "3", "4"),)
    assert format_patterns(responses) == "1 2 3 1 2"


@pytest.mark.parametrize("categories", [None, [1, 2, 3, 4]])
def test_categories_are_not_renumbered_around_a_gap(read_data, categories):
    responses = read_data("a|1|2|4|4", categories=categories)
    assert responses.category_labels == (FIVE_POINT_LABELS[:4],)
    assert format_patterns(responses) == "0 1 3 3"


def test_items_share_the_lowest_category_but_not_the_highest(read_data):
    responses = read_data("a,b|1,2|2,2|3,3|4,2|5,3")
    assert responses.category_labels == (FIVE_POINT_LABELS, FIVE_POINT_LABELS[:3])
    assert format_patterns(responses) == "01 11 22 31 42"


def test_one_based_ratings_mix_with_binary_items(read_data):
    responses = read_data("q1,q2,q3,q4|0,1,1,2|1,1,3,1|1,1,2,3")
    assert responses.category_labels == (
        ("0", "1"),
        ("0", "1"),
        FIVE_POINT_LABELS[:3],
        FIVE_POINT_LABELS[:3],
    )


def test_all_correct_responses_get_the_highest_category(read_data):
    assert format_patterns(read_data("a,b|1,1|1,1")) == "11 11"


@pytest.mark.parametrize("pair", [("FALSE", "True"), ("no", "YES"), ("0.0", "1.00"), ("n", "Y")])
def test_common_binary_labels_are_recognized(read_data, pair):
    assert format_patterns(read_data("a,b|{0},{1}|{1},{1}".format(*pair))) == "01 11"


def test_fractions_are_never_truncated(read_data):
    with pytest.raises(
        InputError, match=r"line 3, column 'a': found '0\.5'.*--categories 0,0\.5,1\.5"
    ):
        read_data("a|0|0.5|1.5")
    assert format_patterns(read_data("a;b|0;0,5|1,5;0", categories="0,0.5,1,1.5")) == "01 30"


@pytest.mark.parametrize("code", [9, 99, -9, -1, 7, 0, "x"])
def test_outlying_code_is_rejected_with_a_missing_hint(read_data, code):
    frame = generate_likert_frame()
    frame.iloc[[4, 9], 2] = code
    with pytest.raises(InputError, match=f"line 6, column 'q3': found '{code}'.*--missing {code}"):
        read_data(frame.to_csv(index=False))
    responses = read_data(frame, missing=code)
    assert set(responses.category_labels) == {FIVE_POINT_LABELS}
    assert np.flatnonzero(responses.response_counts == 5).tolist() == [4, 9]


def test_nine_is_rejected_even_if_another_item_has_the_intermediate_categories(read_data):
    frame = generate_likert_frame()
    frame["q1"] = np.arange(60) % 10 + 1
    frame.iloc[7, 3] = 9
    with pytest.raises(InputError, match=r"row 8, column 'q4'.*--recode q4:9=missing"):
        read_data(frame)


def test_missing_and_wrong_codes_follow_their_options(read_data):
    text = "q1,q2,q3,q4|1,,9,6|0,NA,1,1"
    assert format_patterns(read_data(text, missing="6", wrong="9")) == "1.0. 0.11"
    assert format_patterns(read_data(text, wrong="6,9")) == "1.00 0.11"
    assert format_patterns(read_data(text, missing=[6, 9], wrong="blank")) == "10.. 0011"
    with pytest.raises(InputError, match="both --missing and --wrong"):
        read_data(text, missing="9", wrong="9.0")


def test_word_labels_require_declared_categories(read_data):
    text = "a,b|Mild,none|SEVERE, mild |None,N/A"
    with pytest.raises(InputError, match=r"line 2, column 'a'.*--categories none,mild,severe"):
        read_data(text)
    assert format_patterns(read_data(text, categories="none, mild, severe")) == "10 21 0."
    assert format_patterns(read_data(text, categories="n/a,none,mild,severe")) == "21 32 10"
    with pytest.raises(InputError, match=r"line 3, column 'a': found 'SEVERE'.*none, mild"):
        read_data(text, categories="none,mild")


def test_reverse_scoring_uses_the_range_of_the_scale(read_data):
    text = "a,b|1,2|4,3|2,2|3,3"
    responses = read_data(text, reverse="b", categories=FIVE_POINT_LABELS)
    assert responses.category_labels[1] == FIVE_POINT_LABELS[::-1]
    assert format_patterns(responses) == "03 32 13 22"
    assert format_patterns(read_data(text, reverse="B")) == "02 31 12 21"
    with pytest.raises(InputError, match="--reverse 'c' matches none of a, b"):
        read_data(text, reverse="c")


@pytest.mark.parametrize("code", [0, 8, 9])
def test_outlying_code_is_rejected_despite_an_item_with_more_categories(read_data, code):
    frame = generate_likert_frame(120).assign(q7=np.arange(120) % 10 + 1)
    frame.iloc[0, :6] = code
    with pytest.raises(InputError, match=rf"row 1, column 'q1': found '{code}'.*missing response"):
        read_data(frame)


def test_large_gap_is_rejected_in_a_small_sample(read_data):
    with pytest.raises(InputError, match="--missing 5"):
        read_data("q1,q2|0,1|1,5|1,0")


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("a|level10|level2|level1", None, "are level1, level2, level10"),
        ("a|0|1|m10|m2|0|1", None, "--missing m2,m10 "),
        ("a|o2|x", {"a": {"o10": 1, "o2": 0}}, r"implies \(o2, o10\)"),
    ],
)
def test_errors_list_codes_in_natural_order(read_data, text, key, message):
    with pytest.raises(InputError, match=message):
        read_data(text, key=key, items="a", header=1)
