"""Arbitrary input either is read or raises InputError."""

import contextlib
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt import check
from fastirt.errors import InputError
from fastirt.readers.tabular.text_table import read_text_table
from tests.readers.helpers import DETERMINISTIC_SETTINGS

CSV_FRAGMENTS = [
    *'01239,,,;\t\n\n\n\r" .-aé{}[]:',
    "id",
    "q1",
    "q2",
    "NA",
    "1e999",
    "item",
    "key",
    "9" * 30,
]
JSON_FRAGMENTS = [
    '{"subject_id":',
    '{"responses":',
    '{"q1":',
    '"a":',
    "1",
    "null",
    "[]",
    "{}",
    "}",
    ",",
    "\n",
]
OPTION_SETS = [
    {},
    {"items": "*", "pad_rows": True},
    {"items_in_rows": True},
    {"long": "id,q1,q2", "pad_rows": True},
    {"header": 0, "count": "item1"},
    {"header": 2, "wrong": "blank", "reverse": "*"},
    {"key": {"q1": 1, "q2": 2}, "weight": "id"},
]


def generate_file_contents(fragments, prefixes):
    body = st.lists(st.sampled_from(fragments), max_size=30).map("".join)
    return st.builds(lambda prefix, text: (prefix + text).encode(), st.sampled_from(prefixes), body)


@settings(DETERMINISTIC_SETTINGS, max_examples=400)
@given(
    st.one_of(
        st.binary(),
        generate_file_contents(CSV_FRAGMENTS, ["", "id,q1,q2\n", "q1,q2\n1,"]),
        generate_file_contents(JSON_FRAGMENTS, [""]),
    )
)
def test_arbitrary_bytes_are_read_or_raise_input_error(content):
    for options in OPTION_SETS:
        with contextlib.suppress(InputError):
            report = check(io.BytesIO(content), **options)
            responses = report.statistics.responses
            assert report.text()
            assert (
                responses.category_index < responses.category_counts[responses.item_index]
            ).all()
            assert len(responses.person_ids) == len(responses.response_counts)
    with contextlib.suppress(InputError):
        table = read_text_table(io.BytesIO(content))
        assert all(len(row) == len(table.header) for row in table.rows)
    with contextlib.suppress(InputError):
        assert check({"q1": [1, 2], "q2": [2, 1]}, key=io.BytesIO(content)).text()
