"""Empty cells under a key, --not-reached, and scored items beside a key."""

import numpy as np
import pandas as pd
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import format_patterns, format_score_patterns

ITEM_NAMES = [f"q{number}" for number in range(12)]
KEY = dict.fromkeys(ITEM_NAMES, "A")
OPTIONS = pd.DataFrame(np.random.default_rng(1).choice(list("ABC"), (60, 12)), columns=ITEM_NAMES)
ROWS, COLUMNS = np.indices(OPTIONS.shape)
DESIGNS = {
    "rotated blocks": COLUMNS // 4 != ROWS % 3,
    "short and long form": (COLUMNS < 8) | (ROWS % 2 == 0),
    "random forms": np.random.default_rng(2).permuted(COLUMNS, axis=1) < 6,
    "absent person": ROWS != 7,
    "unused item": COLUMNS != 3,
}


@pytest.mark.parametrize("is_administered", DESIGNS.values(), ids=DESIGNS)
def test_blanks_that_the_design_explains_need_no_option(read_data, is_administered):
    responses = read_data(OPTIONS.where(is_administered), key=KEY)
    expected = (OPTIONS == "A").where(is_administered)
    assert format_patterns(responses) == format_score_patterns(expected)


@pytest.mark.parametrize("design", ["rotated blocks", "short and long form"])
def test_wrong_blank_is_not_offered_for_booklets_with_omissions(read_data, design):
    frame = OPTIONS.where(DESIGNS[design] & ((ROWS != 0) | (COLUMNS != 5)))
    with pytest.raises(InputError, match=r"booklets explain only some.*--missing blank") as error:
        read_data(frame, key=KEY)
    assert "--wrong" not in str(error.value)
    expected = (frame == "A").where(frame.notna())
    responses = read_data(frame, key=KEY, missing="blank")
    assert format_patterns(responses) == format_score_patterns(expected)


@pytest.mark.parametrize(
    "is_omitted",
    [(ROWS < 20) & (COLUMNS == 4), (ROWS == 3) & (COLUMNS > 5), COLUMNS >= 12 - ROWS % 4],
    ids=["one hard item", "one person", "time limit"],
)
def test_omissions_are_not_taken_for_booklets(read_data, is_omitted):
    with pytest.raises(InputError, match=r"--wrong blank.*--missing blank"):
        read_data(OPTIONS.mask(is_omitted), key=KEY)


def test_long_file_needs_a_decision_only_for_empty_cells(read_data):
    text = "p,i,y|a,q0,A|a,q1,B|b,q1,A"
    assert format_patterns(read_data(text, long="p,i,y", key=KEY)) == "10 .1"
    with pytest.raises(InputError, match=r"line 5.*--wrong blank"):
        read_data(f"{text}|b,q0,", long="p,i,y", key=KEY)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"wrong": "blank,9", "not_reached": "missing"}, "01.. 10.1 01.. 1..."),
        ({"missing": "8,9", "not_reached": "wrong"}, ".100 1..1 .100 1000"),
        ({"wrong": "9", "not_reached": "missing"}, ".1.. 1..1 01.. 1..."),
    ],
)
@pytest.mark.parametrize("is_long", [False, True])
def test_not_reached_applies_after_the_last_response(read_data, options, expected, is_long):
    rows = [[None, 1, None, None], [1, None, 8, 1], [9, 1, 9, None], [1, None, 8, None]]
    frame = pd.DataFrame(rows, columns=ITEM_NAMES[:4])
    options = {"missing": 8} | options
    if is_long:
        frame = frame.reset_index().melt("index")
        options["long"] = "index,variable,value"
    assert format_patterns(read_data(frame, **options)) == expected


def test_not_reached_follows_the_order_of_the_file_and_not_of_the_bank(read_data):
    options = {"wrong": "blank", "not_reached": "missing"}
    responses = read_data("c,b,a|,1,", bank_categories=dict.fromkeys("abc", 2), **options)
    assert format_patterns(responses) == ".10"


def test_not_reached_decides_trailing_blanks_under_a_key(read_data):
    responses = read_data("q0,q1,q2|A,B,|A,,|B,A,A", key=KEY, not_reached="wrong")
    assert format_patterns(responses) == "100 100 011"
    assert len(responses.read_metadata.selected_options) == 9


def test_not_reached_never_scores_another_booklet_as_wrong(read_data):
    is_administered = DESIGNS["rotated blocks"]
    frame = OPTIONS.where(is_administered)
    with pytest.raises(InputError, match="booklet design"):
        read_data(frame, key=KEY, not_reached="wrong")
    frame.iloc[2, [0, 7]] = "9"
    responses = read_data(frame, key=KEY, missing=9, not_reached="wrong")
    expected = (frame == "A").where(is_administered).astype(float)
    expected.iloc[2, 0] = np.nan
    assert format_patterns(responses) == format_score_patterns(expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("essay", {}),
        ("q2", {}),
        ("marks", {"items": "q*,marks"}),
        ("marks", {"item_info": "item|q0|q1|marks"}),
        ("marks", {"key": "item,key|q0,A|q1,A|marks,"}),
    ],
)
def test_scored_item_passes_through_beside_a_key(read_data, name, options):
    text = f"id,age,q0,q1,{name}|a,11,A,B,0|b,12,A,A,3|c,12,C,A,2|d,11,B,B,1"
    responses = read_data(text, **{"key": {"q0": "A", "q1": "A"}} | options)
    assert format_patterns(responses) == "100 113 012 001"
    assert f"already scored: {name}" in responses.read_metadata.notes[-1]


def test_unkeyed_item_with_option_codes_needs_declared_categories(read_data):
    text = "q0,q1|1,2|2,3|1,1"
    with pytest.raises(InputError, match="no key for q1"):
        read_data(text, key={"q0": 1})
    responses = read_data(text, key={"q0": 1}, item_info="item,categories|q0,|q1,1..3")
    assert format_patterns(responses) == "11 02 10"
