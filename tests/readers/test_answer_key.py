"""Answer keys and score tables in each supported layout."""

import pandas as pd
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import format_patterns


@pytest.mark.parametrize(
    "key",
    [
        "item,key|q1,C|q2,A",
        "Key;Item;Topic|a;Q2;x|c;Q1;y",
        "q1,C|q2,A",
        "q2,q1|A,C",
        "item,q1,q2|key,C,A",
        "key|C|A",
        "C,A",
        "item,answer,points|q1,C,2|q2,A,2",
        "item,A,B,C|q1,0,0,1|q2,1,0,0",
        ",item,A,B,C|1,q1,0,0,1|2,q2,1,0,0",
        "item,option,score|q1,A,0|q1,B,0|q1,C,1|q2,A,1|q2,B,0",
        {"q2": "a", "q1": "c"},
        ["C", "A"],
        pd.DataFrame({"item": ["q1", "q2"], "key": ["C", "A"]}),
        pd.Series({"q1": "C", "q2": "A"}),
    ],
    ids=lambda key: key if isinstance(key, str) else type(key).__name__,
)
def test_key_is_read_in_every_layout(read_data, key):
    responses = read_data("id,q1,q2|ann,C,a|bob,B,A|cy,c,|di,A,B", key=key, missing="blank")
    assert format_patterns(responses) == "11 01 1. 00"


def test_numeric_key_is_scored(read_data):
    assert format_patterns(read_data("q|1|3|5|3", key="item,key|q,3")) == "0 1 0 1"


@pytest.mark.parametrize("key", ["q,A~C", 'q,"A, C"', "q,A or C", "q,a/c", "q,A|q,C"])
def test_each_of_several_correct_options_is_scored(read_data, key):
    assert format_patterns(read_data("q|A|B|C", key=f"item,key|{key}")) == "1 0 1"


def test_score_table_gives_partial_credit(read_data):
    key = "item,1,2,3|q1,0,2,1|q2,1,0,"
    responses = read_data("q1,q2|1,1|2,2|3,1", key=key)
    assert responses.category_counts.tolist() == [3, 2]
    assert format_patterns(responses) == "01 20 11"
    with pytest.raises(InputError, match="line 2, column 'q2': found '3'"):
        read_data("q1,q2|1,3", key=key)
    with pytest.raises(InputError, match=r"key\.csv, line 2, column '2': found '0\.5'"):
        read_data("q1|1", key="item,1,2,3|q1,0,0.5,1")


@pytest.mark.parametrize(
    ("correct_option", "code"), [("3", "8"), ("3", "0"), ("C", "X"), ("C", "3")]
)
def test_undeclared_option_is_rejected(read_data, correct_option, code):
    text = f"q|{correct_option}|{code}"
    key = {"q": correct_option}
    with pytest.raises(InputError, match=f"line 3, column 'q'.*--missing {code}.*--categories"):
        read_data(text, key=key)
    assert format_patterns(read_data(text, key=key, missing=code)) == "1 ."
    assert format_patterns(read_data(text, key=key, wrong=code)) == "1 0"
    assert format_patterns(read_data(text, key=key, wrong="other")) == "1 0"
    assert format_patterns(read_data(text, key=key, categories=[correct_option, code])) == "1 0"


def test_item_without_a_key_is_rejected(read_data):
    with pytest.raises(InputError, match="no key for q2"):
        read_data("q1,q2,age|A,B,9", key={"q1": "A"})
    assert read_data("q1,q2,age|A,B,9", key={"q1": "A", "q2": "B"}).item_names == ("q1", "q2")


@pytest.mark.parametrize(
    ("key", "response", "message"),
    [
        ("item,key|q1,N/A|q2,B", "A", "no key for q1"),
        ("item,key|q1,1/2|q2,B", "1/2", "several correct options"),
        ('item,key|q1,"A,C"|q2,B', '"C,A"', "several correct options"),
        ("form,item,key|1,q1,A|1,q2,B|2,q1,C|2,q2,B", "A", "rows of one form"),
        ("item,key|q1,A|,C|q2,B", "A", "line 3, column 'key': 'C' has no item"),
        ("q1,A|,C|q2,B", "A", "'C' has no item"),
        ("item,option,score|q1,A,1|,C,2|q2,B,1", "A", "line 3, column 'score': '2' has no item"),
        ("item,A,B,C|q1,1,0,0|,0,0,1|q2,0,1,0", "A", "line 3, column 'A': '0' has no item"),
        ("item,option,score|q1,A,1|q1,,0|q2,B,1", "A", "line 3, .* no option.*--wrong blank"),
    ],
)
def test_ambiguous_key_is_rejected(read_data, key, response, message):
    with pytest.raises(InputError, match=message):
        read_data(f"q1,q2|{response},B|C,A", key=key, wrong="other")


def test_score_table_accepts_a_compound_response(read_data):
    key = 'item,option,score|q1,"A,C",1|q2,B,1'
    assert format_patterns(read_data('q1,q2|"A,C",B|C,A', key=key, wrong="other")) == "11 00"


def test_numbered_key_matches_a_numbered_series(read_data):
    assert format_patterns(read_data("id,q2,q1|x,B,C|y,A,A", key="item,key|1,A|2,B")) == "10 01"
