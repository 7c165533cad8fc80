"""Exports of Qualtrics, Moodle, Canvas, Google Forms and REDCap."""

import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import build_category_matrix, decode_person_column, format_patterns
from tests.readers.tabular.helpers import FILE_DIRECTORY, join_notes, read_sample

MOODLE_TEXT = (
    "Surname,Email address,Grade/5.00,Q. 1 /2.00,Q. 2 /1.00,Q. 3 /2.00,Q. 4 /0.00|"
    "Lee,a@x.org,2.33,2.00,0.33,-,-|Roy,b@x.org,Not yet graded,0.00,1.00,Requires grading,-|"
    "Kim,c@x.org,-,-,-,-,-|Fox,d@x.org,4.00,2.00,0.00,2.00,-|Group average,,2,1.33,0.44,1,-|"
    "Overall average,,2,1.33,0.44,1,-"
)
CANVAS_TEXT = (
    "name,id,section,1: Sum?,{0},2: Name?,0.0,3: Prime?,{0},n correct,n incorrect,score|"
    "Lee,7,a,2,{0},1,0.0,1,0.0,1,1,2|Roy,8,b,1,0.0,2,0.0,,,0,1,0|Kim,9,b,2,{0},1,0.0,2,{0},2,0,4"
)


@pytest.mark.parametrize(
    ("file_name", "id_name", "person_rows", "item_columns", "lowest_code"),
    [
        ("qualtrics.csv", "ResponseId", slice(2, None), slice(14, 20), 1),
        ("moodle.csv", "Email address", slice(-1), slice(8, 14), 0),
        ("canvas.csv", "id", slice(None), slice(7, 18, 2), 0),
        ("google_forms.csv", "Email Address", slice(None), slice(2, 8), 1),
        ("redcap.csv", "record_id", slice(None), slice(1, 7), 0),
    ],
)
@pytest.mark.parametrize("is_frame", [False, True])
def test_export_is_read_as_it_comes(
    read_data, file_name, id_name, person_rows, item_columns, lowest_code, is_frame
):
    frame = pd.read_csv(FILE_DIRECTORY / file_name, dtype=str)
    responses = read_data(frame) if is_frame else read_sample(file_name)
    codes = frame.iloc[person_rows, item_columns].replace("-", "0").to_numpy(float)
    assert codes.shape == (40, 6)
    assert responses.person_ids.tolist() == frame[id_name].iloc[person_rows].tolist()
    np.testing.assert_equal(build_category_matrix(responses, -1), codes - lowest_code)
    assert "export, in which these columns are not items" in join_notes(responses)


def test_qualtrics_previews_and_embedded_data_are_excluded(read_data):
    import_ids = ["startDate", "status", "_recordId", "QID1", "QID2", "QID2_4_TEXT", "SC_1", "arm"]
    text = "|".join(
        [
            "StartDate,Status,ResponseId,Q1,Q2,Q2_4_TEXT,SC0,arm",
            'Start Date,Response Type,Response ID,"Sad,|or low?",Tired?,Other,Score,arm',
            ",".join(f'"{{""ImportId"":""{name}""}}"' for name in import_ids),
            "2026,1,R_1,2,2,,4,1|2026,0,R_2,1,2,x,3,2|2026,0,R_3,2,1,,3,1|2026,0,R_4,3,3,,6,1",
        ]
    )
    responses = read_data(text)
    assert responses.item_names == ("Q1", "Q2")
    assert format_patterns(responses) == "01 10 22"
    assert "Excluded 1 row (preview or test response): line 5." in join_notes(responses)
    assert decode_person_column(read_data(text, person_columns=["arm"]), "arm") == ["2", "1", "1"]


def test_large_export_keeps_every_id(read_data):
    rows = [f"{row},R_{row},{row % 2},{row // 2 % 2}" for row in range(300)]
    text = "|".join(["StartDate,ResponseId,Q1,Q2", "Start Date,Response ID,Sad?,Tired?", *rows])
    assert read_data(text).person_ids.tolist() == [f"R_{row}" for row in range(300)]


def test_moodle_marks_become_categories(read_data):
    responses = read_data(MOODLE_TEXT)
    assert responses.person_ids.tolist() == ["a@x.org", "b@x.org", "d@x.org"]
    assert responses.category_labels == (("0", "2"), ("0", "0.33", "0.67", "1"), ("0", "2"))
    assert format_patterns(responses) == "110 03. 101"
    assert "Excluded 1 row (unfinished attempt): line 4." in join_notes(responses)
    assert "--missing=-" in join_notes(responses)
    assert format_patterns(read_data(MOODLE_TEXT, missing="-")) == "11. 03. 101"


def test_marks_mean_the_same_in_another_file(read_data):
    responses = read_data(MOODLE_TEXT)
    bank_categories = dict(zip(responses.item_names, responses.category_labels, strict=True))
    text = MOODLE_TEXT.split("|")[0] + "|Lin,e@x.org,3.00,2.00,1.00,0.00,-"
    assert format_patterns(read_data(text, bank_categories=bank_categories)) == "130"


def test_canvas_items_are_marks_unless_there_is_a_key_or_no_mark(read_data):
    responses = read_data(CANVAS_TEXT.format("2.0"))
    assert responses.item_names == ("1: Sum?", "3: Prime?")
    assert format_patterns(responses) == "10 0. 11"
    key = {"1: Sum?": 1, "3: Prime?": 1}
    responses = read_data(CANVAS_TEXT.format("2.0"), key=key, missing="blank")
    assert format_patterns(responses) == "01 1. 00"
    assert format_patterns(read_data(CANVAS_TEXT.format("0.0"))) == "100 01. 101"


def test_google_quiz_items_are_its_scores(read_data):
    responses = read_data(
        "Timestamp,Username,Total score,Name,Name [Score],Name [Feedback],Sum?,Sum? [Score],"
        "Sum? [Feedback],Essay,Essay [Score],Essay [Feedback]|"
        "2026/1/1,a@x.org,2.00 / 3,Lee,-- / 0,,4,1.00 / 1,,Text,1.00 / 2,Good|"
        "2026/1/2,b@x.org,0.00 / 3,Roy,-- / 0,,5,0.00 / 1,,More,-- / 2,"
    )
    assert responses.person_ids.tolist() == ["a@x.org", "b@x.org"]
    assert responses.item_names == ("Sum?", "Essay")
    assert format_patterns(responses) == "11 0."


def test_options_override_the_roles_of_columns():
    responses = read_sample("canvas.csv", id="sis_id", person_columns=["section"])
    assert responses.person_ids[0] == "A0000"
    assert responses.person_columns["section"].labels == ["Bio 1"]
    assert "phq_complete" not in read_sample("redcap.csv", items="phq_*").item_names
    assert "phq_complete" in read_sample("redcap.csv", items="phq_sad,phq_complete").item_names
