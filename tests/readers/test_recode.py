"""--recode, and the record of the coding rules."""

import pandas as pd
import pytest

from fastirt.data.coding_rules import CodingRules, merge_coding_rules
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.readers.responses.reader import read_responses
from fastirt.validation.check_tables import build_code_table
from tests.readers.helpers import CASE_DIRECTORY, format_patterns, format_score_patterns, read_case

CAST_RULE = "1|2|3=1,4|5|6=0"


def test_cast_codes_become_votes(read_data):
    responses = read_data(
        CASE_DIRECTORY / "cast_codes.csv", long="member,vote,code", recode=CAST_RULE
    )
    codes = read_case("cast_codes.csv").pivot_table("code", "member", "vote", sort=False)
    assert format_patterns(responses) == format_score_patterns(codes <= 3)
    assert set(responses.category_labels) == {("0", "1")}
    table = build_code_table(responses.read_metadata)
    assert dict(zip(table["code"], table["became"], strict=True))["4"] == "item score 0"


def test_missing_codes_refer_to_the_source_and_not_to_new_scores(read_data):
    text = "q1,q2|1,4|6,0|9,"
    assert format_patterns(read_data(text, recode=CAST_RULE, missing="0,9")) == "10 0. .."
    options = {"recode": CAST_RULE, "missing": 0, "wrong": "9,blank"}
    assert format_patterns(read_data(text, **options)) == "10 0. 00"


@pytest.mark.parametrize(
    ("recode", "expected"),
    [
        ("3=2", "00 11 11"),
        ("q2:3=2", "00 11 21"),
        (["q1:1=2,2=1,3=0", "1=0,2|3=1"], "20 11 01"),
        (["3=1", "3=2"], "00 11 11"),
        ("q*:3=missing", "00 11 .."),
        ("q1,q2:3.0=wrong", "00 11 00"),
    ],
)
def test_rules_apply_to_their_items(read_data, recode, expected):
    assert format_patterns(read_data("q1,q2|1,1|2,2|3,3", recode=recode)) == expected


def test_complete_rule_declares_the_categories(read_data):
    responses = read_data("q1,q2|Low,high|low,", recode="low=0,mid=1,high=2,blank=1", reverse="q1")
    assert format_patterns(responses) == "22 21"


def test_rules_apply_before_the_key_and_the_bank(read_data):
    assert format_patterns(read_data("q1|1|2", recode="1=A,2=B", key={"q1": "B"})) == "0 1"
    bank_categories = {"q1": ("0", "1"), "q2": ("0", "1")}
    responses = read_data("q1|5|2", recode=[CAST_RULE, "q2:7=1"], bank_categories=bank_categories)
    assert format_patterns(responses) == "0 1"


@pytest.mark.parametrize(
    ("recode", "message"),
    [
        ("1,2=0", "'1' is not of the form CODE=SCORE"),
        ("1=", "not of the form"),
        ("1=0,1.0=1", "gives '1' two scores"),
        ("q7:1=0", "--recode 'q7' matches none"),
        ({1: 0}, "expected a string"),
    ],
)
def test_invalid_rule_is_rejected(read_data, recode, message):
    with pytest.raises(InputError, match=message):
        read_data("q1,q2|1,1|2,2", recode=recode)


def test_stored_rules_repeat_the_coding(read_data):
    frame = pd.DataFrame(
        {"q1": ["A", "", "X", "B"], "q2": ["B", "8", "", "b"], "essay": [1, 3, 0, 2]}
    )
    options = {
        "missing": 8,
        "wrong": "blank,other",
        "not_reached": "missing",
        "recode": "essay:3=2",
    }
    responses = read_data(frame, key={"q1": "A", "q2": "B"}, **options)
    assert format_patterns(responses) == "111 0.2 000 012"
    rules = CodingRules.from_json(responses.coding_rules.to_json())
    assert rules == responses.coding_rules
    bank_categories = dict(zip(responses.item_names, responses.category_labels, strict=True))
    merged_options = merge_coding_rules(DataOptions(), rules)
    rescored = read_responses(frame, merged_options, bank_categories=bank_categories)
    assert format_patterns(rescored) == format_patterns(responses)
    assert read_data("q1,q2|0,1|1,1").coding_rules is None


def test_explicit_options_override_stored_rules():
    rules = CodingRules(missing=("8",), wrong=("blank", "9"), not_reached="missing")
    options = merge_coding_rules(DataOptions(missing="blank", not_reached="wrong"), rules)
    assert (options.missing, options.wrong, options.not_reached) == (
        ("blank", "8"),
        ("9",),
        "wrong",
    )


@pytest.mark.parametrize("text", ["[]", "{}", '{"key": 3}', "{"])
def test_damaged_rules_are_rejected(text):
    with pytest.raises(ValueError, match=r"invalid coding rules|Expecting"):
        CodingRules.from_json(text)
