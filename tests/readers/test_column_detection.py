"""Detection of the ID column and the item columns of a wide table."""

import numpy as np
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import decode_person_column, format_patterns, generate_likert_frame


def test_ids_are_not_normalized(read_data):
    responses = read_data("id,g,q1,q2|007,B,1,0|7,A,0,0|010,b,,|NA,A,1,1", person_columns=["g"])
    assert responses.person_ids.tolist() == ["007", "7", "010", "NA"]
    assert decode_person_column(responses, "g") == ["B", "A", "B", "A"]
    assert responses.response_counts.tolist() == [2, 2, 0, 2]


@pytest.mark.parametrize("name", ["Student ID", "subjectId", "prosettaid", "who", "", "V1"])
@pytest.mark.parametrize("label", ["{}", "s{}"])
def test_id_column_is_detected(read_data, name, label):
    frame = generate_likert_frame()
    ids = [label.format(number) for number in range(1, 61)]
    frame.insert(0, name, ids)
    responses = read_data(frame.to_csv(index=False))
    assert responses.person_ids.tolist() == ids
    assert len(responses.item_names) == 6


def test_names_that_end_in_id_can_be_items(read_data):
    assert read_data("afraid,timid,sad|1,2,3|2,3,3|3,1,1").item_names == ("afraid", "timid", "sad")


def test_unique_responses_are_not_detected_as_ids(read_data):
    labels = "never,rarely,often,always"
    assert format_patterns(read_data("a,b|never,often|rarely,always", categories=labels)) == "02 13"
    assert format_patterns(read_data("a,b|yes,no")) == "10"
    slider_responses = np.random.default_rng(1).permutation(60).reshape(20, 3)
    assert len(read_data(slider_responses, categories=range(101)).item_names) == 3


def test_items_in_rows_are_not_read_as_persons(read_data):
    with pytest.raises(InputError, match="--items-in-rows"):
        read_data("item,ann,bob|q1,0,1|q2,1,1")


def test_id_column_takes_precedence_over_r_row_names(read_data):
    responses = read_data('"","id","q1","q2"|"1","x",1,0|"2","y",0,1')
    assert responses.person_ids.tolist() == ["x", "y"]
    assert responses.item_names == ("q1", "q2")
    assert read_data('"q1" "q2"|"x" 1 0|"y" 0 NA').person_ids.tolist() == ["x", "y"]


@pytest.mark.parametrize("column_name", ["female", "treated", "wave1", "nr", "freq"])
def test_non_item_column_is_an_item_only_on_request(read_data, column_name):
    text = f"q1,q2,q3,{column_name}|1,0,1,1|0,0,1,0|1,1,1,1"
    with pytest.raises(InputError, match=rf"{column_name} does not look like.*--items 'q\*'"):
        read_data(text)
    assert (
        read_data(text, items="q*").item_names
        == read_data(text, person_columns=[column_name]).item_names
        == ("q1", "q2", "q3")
    )
    assert len(read_data(text, items="*").item_names) == 4


def test_non_item_column_is_detected_among_unnumbered_items(read_data):
    frame = generate_likert_frame(item_count=3).set_axis(["calm", "tense", "rested"], axis=1)
    for name, values in {"Gender": [1, 2] * 30, "town": ["A", "B"] * 30, "kg": range(60)}.items():
        with pytest.raises(InputError, match=f"{name} does not.*--items calm,tense,rested"):
            read_data(frame.assign(**{name: values}))


def test_suggested_pattern_selects_exactly_the_items(read_data):
    text = "q1,q2,q3,quarter|1,0,1,1|0,0,1,0"
    with pytest.raises(InputError, match=r"--items 'q\[0-9\]\*'"):
        read_data(text)
    assert read_data(text, items="q[0-9]*").item_names == ("q1", "q2", "q3")


def test_item_without_responses_is_kept_and_empty_column_is_dropped(read_data):
    assert read_data("q1,,q2,q3,Notes|1,,,0,|0,,,1,").item_names == ("q1", "q2", "q3")


def test_empty_row_is_a_person_only_without_ids(read_data):
    assert format_patterns(read_data("a,b|1,0|,||0,1|,|,|")) == "10 .. 01"
    assert format_patterns(read_data("id,a,b|x,1,0|,,|y,0,1|,,")) == "10 01"


@pytest.mark.parametrize(
    "options", [{}, {"items": "q*"}, {"items": "*"}, {"bank_categories": {"q1": 2}}]
)
@pytest.mark.parametrize(("row_separator", "suffix"), [("|", "|,,,|,,,"), ("|,,,|", "")])
def test_ids_are_detected_despite_empty_rows(read_data, options, row_separator, suffix):
    rows = [f"{100 + row},{row % 2},{row // 4},1" for row in range(8)]
    responses = read_data("nr,q1,q2,q3|" + row_separator.join(rows) + suffix, **options)
    assert responses.person_ids.tolist() == [str(100 + row) for row in range(8)]


@pytest.mark.parametrize("name", ["person", "nr"])
def test_ids_may_repeat_across_studies(read_data, name):
    frame = generate_likert_frame()
    frame.insert(0, name, np.arange(60) % 20 + 1)
    frame.insert(0, "site", np.arange(60) // 20)
    responses = read_data(frame, person_columns=["site"], split_column="site")
    assert responses.person_ids.tolist() == frame[name].tolist()
    assert len(responses.item_names) == 6


def test_row_numbers_are_not_an_item_in_a_short_table(read_data):
    frame = generate_likert_frame(8, 3) % 2
    responses = read_data(np.column_stack([np.arange(1, 9), frame]))
    assert responses.category_counts.tolist() == [2, 2, 2]
    with pytest.raises(InputError, match="q4 does not look like"):
        read_data(frame.assign(q4=range(8)))


def test_item_named_like_an_id_is_not_dropped(read_data):
    frame = (generate_likert_frame(item_count=3) % 2).set_axis(
        ["has_car", "has_id", "has_job"], axis=1
    )
    with pytest.raises(InputError, match="has_id does not look like"):
        read_data(frame)
    assert read_data(frame, items="*").item_names == tuple(frame)


@pytest.mark.parametrize("options", [{"repeats": "last"}, {"categories": {"lo", "hi"}}, {"id": 0}])
def test_inapplicable_options_are_rejected(read_data, options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        read_data(generate_likert_frame(), **options)
