"""Long tables, which have one row for each response."""

import numpy as np
import pandas as pd
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import decode_person_column, format_patterns

LONG_TEXT = "p,i,y,g,w|ann,q2,1,A,2|bob,q1,0,B,3|ann,Q1,1,a,2|cy,,,B,1|bob,q2,NA,B,3"


def test_long_file_is_grouped_by_person(read_data):
    responses = read_data(LONG_TEXT, long="p,i,y", person_columns=["g"], weight="w")
    assert responses.item_names == ("q2", "q1")
    assert format_patterns(responses) == "11 .0 .."
    assert responses.person_ids.tolist() == ["ann", "bob", "cy"]
    assert decode_person_column(responses, "g") == ["A", "B", "B"]
    assert responses.sampling_weights.tolist() == [2, 3, 1]
    assert format_patterns(read_data(LONG_TEXT, long="p,i,y", items="q1")) == "1 0 ."


def test_repeated_responses_require_the_repeats_option(read_data):
    text = LONG_TEXT + "|ann,q2,0,B,2"
    with pytest.raises(
        InputError, match=r"line 7.*'ann' already has a response to 'q2'.*line 2.*--repeats"
    ):
        read_data(text, long="p,i,y")
    assert format_patterns(read_data(text, long="p,i,y", repeats="first")) == "11 .0 .."
    assert format_patterns(read_data(text, long="p,i,y", repeats="last")) == "01 .0 .."
    with pytest.raises(InputError, match=r"line 7, column 'g': found 'B'.*'A' on line 2"):
        read_data(text, long="p,i,y", repeats="last", person_columns=["g"])
    split_responses = read_data(text, long="p,i,y", person_columns=["g"], split_column="g")
    assert split_responses.person_ids.tolist() == ["ann", "bob", "cy", "ann"]
    assert format_patterns(split_responses) == "11 .0 .. 0."


def test_long_file_is_detected_by_its_item_column(read_data):
    for text in ("id,item,resp|1,1,0|1,2,1|2,1,1|2,2,1", "id,item,resp|a,q1,0|a,q2,1|b,q1,1"):
        with pytest.raises(InputError, match="--long id,item,resp"):
            read_data(text)


def test_sparse_responses_to_many_items(read_data):
    rng = np.random.default_rng(2)
    person, item = np.divmod(rng.choice(700 * 900, 5000, replace=False), 900)
    category_index = rng.integers(3, size=5000)
    columns = {
        "p": person,
        "i": item,
        "y": [f"{index}-{score}" for index, score in zip(item, category_index, strict=True)],
    }
    key = {index: {f"{index}-{score}": score for score in range(3)} for index in range(900)}
    responses = read_data(pd.DataFrame(columns).to_csv(index=False), long="p,i,y", key=key)
    person_ids = np.repeat(responses.person_ids, responses.response_counts).astype(int)
    actual_responses = zip(
        person_ids,
        np.array(responses.item_names, int)[responses.item_index],
        responses.category_index,
        strict=True,
    )
    assert set(actual_responses) == set(zip(person, item, category_index, strict=True))


def test_long_file_is_detected_by_its_repeated_ids(read_data):
    rows = "|".join(f"{row // 3},{row % 3},{row % 2}" for row in range(30))
    with pytest.raises(InputError, match="--long"):
        read_data("student_id,task,response|" + rows)
    assert len(read_data("student_id,q1,q2|" + rows).person_ids) == 30
