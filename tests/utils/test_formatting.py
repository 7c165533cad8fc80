"""Formatting of lists and counts in messages."""

from fastirt.utils.formatting import format_count, format_name_list, format_shell_argument


def test_name_list_is_truncated_and_quotes_unprintable_names():
    assert format_name_list(["a", "b"], max_count=2) == "a, b"
    assert format_name_list(["", "x\n", *["c"] * 1200], max_count=2) == "'', 'x\\n' and 1,200 more"


def test_count_is_singular_only_for_one():
    texts = [format_count(count, "item") for count in (0, 1, 1200)]
    assert texts == ["0 items", "1 item", "1,200 items"]
    assert format_count(2, "category", "categories") == "2 categories"


def test_shell_argument_quotes_entries_with_commas():
    assert format_shell_argument(["a", "b,c"]) == "'a,\"b,c\"'"
