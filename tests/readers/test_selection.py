"""--exclude, --where, --item-info, compound names and response strings."""

import pandas as pd
import pytest

import fastirt
from fastirt.errors import InputError
from tests.readers.helpers import CASE_DIRECTORY, extract_contents, format_patterns, read_case

WIDE_TEXT = "site,q1,q2,q3|A,1,0,1|B,9,9,9|a,0,0,1|C,1,1,0|,0,1,0"
LONG_TEXT = "p,w,i,y|x,1,q1,9|b,2,q2,1|b,2,q1,0|a,2,q1,1|a,1,q1,0"


def test_excluded_columns_are_not_read(read_data):
    responses = read_data(WIDE_TEXT, exclude="site,q2", missing=9)
    assert responses.item_names == ("q1", "q3")
    assert responses.read_metadata.notes == []
    assert read_data(WIDE_TEXT, items="q*", exclude="q[12]", missing=9).item_names == ("q3",)
    responses = read_data(LONG_TEXT, long="p,i,y", exclude="q1")
    assert format_patterns(responses) == ". 1 ."
    with pytest.raises(InputError, match="--exclude 'q4' matches none"):
        read_data(WIDE_TEXT, exclude="q4")


@pytest.mark.parametrize(
    ("where", "row_numbers", "patterns"),
    [
        ("site=A", [1, 3], "101 001"),
        ("Site = A|C", [1, 3, 4], "101 001 110"),
        ("site!=B", [1, 3, 4, 5], "101 001 110 010"),
        ("site=", [5], "010"),
        (["site!=B", "q1=1.0"], [1, 4], "101 110"),
    ],
)
def test_where_keeps_rows_with_their_numbers(read_data, where, row_numbers, patterns):
    responses = read_data(WIDE_TEXT, where=where)
    assert responses.person_ids.tolist() == row_numbers
    assert format_patterns(responses) == patterns


def test_where_reports_the_dropped_rows_of_a_long_file(read_data):
    responses = read_data(LONG_TEXT, long="p,i,y", where="w=2")
    assert extract_contents(responses) == (["b", "a"], ["q2", "q1"], [[1, 0], [None, 1]])
    assert responses.read_metadata.notes == ["--where 'w=2' dropped 2 of 5 rows."]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site=D", "leaves no rows. The column has A, a, B, C"),
        ("town=A", "no column 'town' for --where"),
        ("q1>=1", "expected COLUMN=VALUE"),
        ("site", "expected COLUMN=VALUE"),
    ],
)
def test_invalid_condition_is_rejected(read_data, where, message):
    with pytest.raises(InputError, match=message):
        read_data(WIDE_TEXT, where=where)


def test_item_info_selects_reverses_and_declares_categories(read_data):
    item_info = "item,Reversed,categories,scale|c,,no~maybe~yes,y|A,yes,1..4,x|b,0,,x|zz,,,y"
    responses = read_data("age,a,b,c|31,1,0,yes|45,3,1,no", item_info=item_info)
    assert responses.category_labels == (("4", "3", "2", "1"), ("0", "1"), ("no", "maybe", "yes"))
    assert format_patterns(responses) == "302 110"
    assert responses.item_info["scale"] == ("x", "x", "y")
    assert "not in the data: zz" in responses.read_metadata.notes[-1]
    responses = read_data(LONG_TEXT, long="p,i,y", item_info={"item": ["q2"], "unit": ["u"]})
    assert (responses.item_names, responses.item_info) == (("q2",), {"unit": ("u",)})


def test_item_info_gives_one_item_its_categories_in_a_bank(read_data):
    item_info = "item,categories|a,2~3~4|b,"
    options = {"categories": "1,2,3,4", "bank_categories": {"a": 3, "b": 4}}
    assert format_patterns(read_data("a,b|2,2|4,4", item_info=item_info, **options)) == "01 23"


@pytest.mark.filterwarnings("ignore::fastirt.errors.ConvergenceWarning")
def test_item_info_gives_each_item_its_model():
    item_info = pd.DataFrame(
        {
            "item": ["q1", "q2", "q4", "q6"],
            "model": ["3PL", None, "gpcm", None],
            "categories": [None, None, "0|0.5|1", None],
        }
    )
    data = CASE_DIRECTORY / "half_points.csv"
    run = fastirt.fit(data, item_info=item_info, iter=20, chains=1, seed=1)
    assert list(run.table("items")["model"]) == ["3pl", "2pl", "gpcm", "grm"]


@pytest.mark.parametrize(
    ("item_info", "message"),
    [
        ("name,reversed|q1,1", "requires a column named item"),
        ("item,reversed|q1,1|q1,0", "2 rows are named 'q1'"),
        ("item,reversed|q1,1|,0", "line 3.*names no item"),
        ("item,reversed|q1,-1", "line 2, column 'reversed': found '-1'"),
        ("item,categories|q1,3", "line 2, column 'categories': found '3'"),
        ("item,categories|q1,0~1~1", "repeated"),
        ("item,model|q1,5pl", "line 2, column 'model': '5pl' is unknown"),
        ("item,model|q2,rasch", "categories 0, 1, 2. Write pcm"),
        ("item|x1", "none of q1, q2 is an item of --item-info"),
    ],
)
def test_invalid_item_info_is_rejected(read_data, item_info, message):
    with pytest.raises(InputError, match=message):
        read_data("q1,q2|0,2|1,1|0,0", item_info=item_info)


def test_compound_names_join_their_parts(read_data):
    responses = read_data(LONG_TEXT, long="p+w,i,y", missing=9)
    assert responses.person_ids.tolist() == ["x+1", "b+2", "a+2", "a+1"]
    assert read_data(LONG_TEXT, long="p,w+i,y", missing=9).item_names == ("1+q1", "2+q2", "2+q1")
    assert read_data("p,a+b,y|x,q1,1", long="p,a+b,y").item_names == ("q1",)
    with pytest.raises(InputError, match="this response has no item"):
        read_data("p,a,b,y|x,1,1,1|x,,2,0", long="p,a+b,y")
    with pytest.raises(InputError, match="two different combinations"):
        read_data("p,a,b,y|x,u+v,w,1|x,u,v+w,0", long="p,a+b,y")


@pytest.mark.parametrize(
    ("file_name", "options"),
    [
        ("winsteps.txt", {"response_string": 2}),
        ("winsteps.txt", {"response_string": "item2", "id": "item1"}),
        ("option_strings.csv", {"response_string": "responses", "key": CASE_DIRECTORY / "key.csv"}),
    ],
)
def test_response_strings_are_read_with_their_ids(read_data, file_name, options):
    person_ids, _, scores = extract_contents(read_data(CASE_DIRECTORY / file_name, **options))
    expected = read_case("clean.csv", index_col="id")
    assert (person_ids, scores) == (expected.index.tolist(), expected.to_numpy().tolist())


def test_response_strings_take_names_by_position(read_data):
    text = "id,r,age|a,1.0,9|b,0 1,8|c,,9"
    responses = read_data(text, response_string="r", item_info="item|x|y|z", exclude="y")
    assert (responses.item_names, format_patterns(responses)) == (("x", "z"), "10 01 ..")
    responses = read_data(text, response_string="r", bank_categories=dict.fromkeys("uvw", 2))
    assert format_patterns(responses) == "1.0 0.1 ..."
    with pytest.raises(InputError, match="3 characters, but the bank has 2 items"):
        read_data(text, response_string="r", bank_categories=dict.fromkeys("uv", 2))


def test_strings_that_lost_leading_zeros_are_rejected(read_data):
    with pytest.raises(InputError, match=r"row 3.*found 2 characters") as error:
        read_data(pd.DataFrame({"r": [101, 110, 11]}), response_string="r")
    assert "--pad-rows" not in str(error.value)
