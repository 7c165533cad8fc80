"""Detection of second headers and summary rows."""

from pathlib import Path

import pytest

from fastirt.errors import InputError
from tests.readers.helpers import format_patterns

BINARY_ROWS = "a,1,0,1|b,1,1,0|c,0,1,1|d,1,0,0|e,1,1,0"
MULTIPLE_CHOICE_ROWS = "a,A,B,C|b,A,C,C|c,B,B,C|d,A,B,A|e,C,B,C"
KEY_OPTIONS = {"key": {"q1": "A", "q2": "B", "q3": "C"}, "wrong": "other"}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (f"{BINARY_ROWS}|Total,4,3,2", {}, "line 7.*'Total'.*summary"),
        (f"{BINARY_ROWS}|,,,|Summe,4,3,2", {}, "line 8.*totals"),
        (f"all,4,3,2|{BINARY_ROWS}", {}, "line 2.*totals"),
        (
            f"{BINARY_ROWS}|mean,0.8,0.6,0.4|sd,0.45,0.55,0.55",
            {},
            "line 7.*summary.*1 more like it",
        ),
        (f"{'|'.join([BINARY_ROWS] * 40)}|,160,120,80", {}, "line 202.*summary"),
        (
            f"Name,How often?,How much?,Why?|{BINARY_ROWS}",
            {},
            "line 2.*'How often\\?'.*second header",
        ),
        (f",1,2,3|{BINARY_ROWS}", {}, "line 2.*second header"),
        (f"{MULTIPLE_CHOICE_ROWS}|right,3,4,4", KEY_OPTIONS, "line 7.*summary"),
        (
            f",Response,Response,Response|{MULTIPLE_CHOICE_ROWS}",
            KEY_OPTIONS,
            "line 2.*second header",
        ),
        (
            f"{MULTIPLE_CHOICE_ROWS}|id,q1,q2,q3|{MULTIPLE_CHOICE_ROWS}",
            KEY_OPTIONS,
            "line 7.*a repeated header",
        ),
        (f"Answer key,A,D,C|{MULTIPLE_CHOICE_ROWS}", KEY_OPTIONS, "line 2.*differs.*'q2'"),
    ],
)
def test_non_data_row_is_rejected(read_data, rows, options, message):
    with pytest.raises(InputError, match=message):
        read_data(f"id,q1,q2,q3|{rows}", **options)


def test_second_header_in_a_long_file_is_rejected(read_data):
    with pytest.raises(InputError, match=r"line 2.*second header"):
        read_data("p,i,y|Person,Question,Score|a,q1,1|a,q2,0|b,q1,0|b,q2,1", long="p,i,y")
    responses = read_data("p,i,y|ann,q1,1|ann,q2,0|bob,q1,0|bob,q2,1|zoe,q9,1", long="p,i,y")
    assert format_patterns(responses) == "10. 01. ..1"


def test_unusual_response_pattern_is_accepted(read_data):
    def read_last_pattern(text, **options):
        return format_patterns(read_data(f"id,q1,q2,q3|{text}", **options)).split()[-1]

    assert read_last_pattern(f"{BINARY_ROWS}|f,2,2,2") == "222"
    assert read_last_pattern(f"{BINARY_ROWS}|f,4,3,2", categories=range(5)) == "432"
    assert read_last_pattern(f"{BINARY_ROWS}|f,absent,absent,absent", missing="absent") == "..."
    assert read_last_pattern(f"{MULTIPLE_CHOICE_ROWS}|f,AB,B,C", **KEY_OPTIONS) == "011"
    assert read_last_pattern("a,1,0,0|b,0,1,0|c,0,0,1|d,1,1,1") == "111"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("rows", ["f,1e308,0,1", "f,1e308,0,1|g,1e308,0,2"])
def test_huge_value_is_refused_without_overflow(run_command, rows):
    Path("data.csv").write_text(f"id,q1,q2,q3|{BINARY_ROWS}|{rows}".replace("|", "\n"))
    assert "1e308" in run_command("check data.csv", status=2).output
