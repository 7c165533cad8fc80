"""Recoding of responses with the categories of an item bank."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import FIVE_POINT_LABELS, format_patterns

BANK_CATEGORIES = dict.fromkeys("ABC", FIVE_POINT_LABELS)


@pytest.mark.parametrize(
    "person",
    [
        "C,id,A|3,x,4",
        {"c": 3.0, "A": "4"},
        [{"A": 4, "B": None, "C": 3}],
        [4, None, 3],
        np.array([4, np.nan, 3]),
        np.ma.array([4, 0, 3], mask=[0, 1, 0]),
        pd.Series({"C": 3, "A": 4}),
        pd.DataFrame({"C": [3], "B": pd.array([None], "Int8"), "A": [4]}),
        pl.DataFrame({"C": [3], "A": [4.0]}),
    ],
    ids=lambda person: type(person).__name__,
)
def test_single_person_is_recoded_in_the_order_of_the_bank(read_data, person):
    responses = read_data(person, bank_categories=BANK_CATEGORIES)
    item_responses = [
        (responses.item_names[index], score)
        for index, score in zip(responses.item_index, responses.category_index, strict=True)
    ]
    assert item_responses == [("A", 3), ("C", 2)]
    assert set(responses.category_labels) == {FIVE_POINT_LABELS}


def test_bank_without_labels_requires_declared_categories(read_data):
    bank = dict.fromkeys("ABC", 5)
    for text in ("A,B,C|3,3,3", "A,B,C|0,4,2"):
        with pytest.raises(InputError, match="--categories 1,2,3,4,5 or --categories 0,1,2,3,4"):
            read_data(text, bank_categories=bank)
    assert (
        format_patterns(read_data("A,B,C|3,3,3", bank_categories=bank, categories="1,2,3,4,5"))
        == "222"
    )
    assert (
        format_patterns(read_data("A,B,C|3,3,3", bank_categories=bank, categories=range(5)))
        == "333"
    )
    assert format_patterns(read_data("A,B|1,1", bank_categories={"A": 2, "B": 2})) == "11"
    with pytest.raises(InputError, match="column 'A': found '3'"):
        read_data("A,B|3,3", bank_categories={"A": 2, "B": 5}, categories=range(5))
    with pytest.raises(InputError, match="item 'A' has 2 response categories, and does not say"):
        read_data("A,B|2,3", bank_categories={"A": 2, "B": 5}, categories=FIVE_POINT_LABELS)


def test_item_without_the_lowest_category_keeps_its_position_when_relabeled(read_data):
    bank = {"A": ("2", "3", "4"), "B": ("1", "2", "3", "4"), "C": ("4", "3", "2")}
    responses = read_data("A,B,C|x,x,x", bank_categories=bank, categories="w,x,y,z")
    assert format_patterns(responses) == "012"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("A,B|5,5", {}),
        ("A,B|5,5", {"reverse": "B"}),
        ("A,B|5,5", {"reverse": "B", "categories": FIVE_POINT_LABELS}),
        ("A,B|5,5", {"categories": FIVE_POINT_LABELS}),
        ("A,B|4,4", {"categories": range(5)}),
    ],
)
def test_item_reversed_in_the_bank_is_reversed_once(read_data, text, options):
    bank_categories = {"A": FIVE_POINT_LABELS, "B": FIVE_POINT_LABELS[::-1]}
    assert format_patterns(read_data(text, bank_categories=bank_categories, **options)) == "40"


def test_columns_that_do_not_match_the_bank_are_reported(read_data):
    with pytest.raises(InputError, match="none of x, y is an item of the bank"):
        read_data("x,y|1,1", bank_categories=BANK_CATEGORIES)
    with pytest.raises(InputError, match="2 columns without names, and the bank has 3"):
        read_data(np.ones((1, 2)), bank_categories=BANK_CATEGORIES)
    assert (
        "not in the bank and are excluded: Bb"
        in read_data("A,Bb|1,1", bank_categories=BANK_CATEGORIES).read_metadata.notes[-1]
    )
