"""Answer keys and score tables, which give the score of each option of each item."""

import re
from collections.abc import Callable, Mapping, Sequence
from string import ascii_lowercase
from typing import Any, NamedTuple

import numpy as np

from fastirt.data.labels import is_blank, normalize_code, normalize_text, parse_integer
from fastirt.data.name_matching import is_item_heading
from fastirt.errors import InputError
from fastirt.kernels.responses.factorizer import format_cell_value
from fastirt.options.types import Source
from fastirt.readers.limits import MAX_CATEGORY_COUNT
from fastirt.readers.tabular.dataframes import is_pandas_series
from fastirt.readers.tabular.text_table import TextTable, read_text_table
from fastirt.utils.formatting import format_name_list, quote_value

type OptionScores = dict[str, int]  # normalized option code -> item score

_DEFAULT_SOURCE_NAME = "the key"
_KEY_HEADING_PATTERN = re.compile(
    r"(answer[\W_]*)?keys?|(correct|right)[\W_]*(answer|option|response)?|answers?"
)
_OPTION_HEADING_PATTERN = re.compile(r"code|option|response|answer|value")
_SCORE_HEADING_PATTERN = re.compile(r"(item[\W_]*)?score|points?|grade|credit")
_OPTION_SEPARATOR_PATTERN = re.compile(r"\s+or\s+|\s*[|,;/]\s*|\s+")
_MIN_IMPLIED_OPTION_COUNT = 5
_MAX_IMPLIED_OPTION_COUNT = 10


class AnswerKey(NamedTuple):
    """The score of each option of each item.

    Attributes
    ----------
    source_name
        The name of the key in messages.
    item_names
        The name of each item, or None if the key is matched to the items by position.
    option_scores
        For each item, the score of each option.
    lists_distractors
        Whether `option_scores` also contains the options that score 0.
    """

    source_name: str
    item_names: tuple[str, ...] | None
    option_scores: list[OptionScores]
    lists_distractors: bool = False

    def infer_options(self) -> set[str]:
        """Return the options that the key implies: 1 to 5 or A to E, or up to its last option."""
        keyed_options = set().union(*self.option_scores)
        nonzero_options = keyed_options - {"0"}
        numbers = [str(number) for number in range(1, _MAX_IMPLIED_OPTION_COUNT + 1)]
        letters = list(ascii_lowercase[:_MAX_IMPLIED_OPTION_COUNT])
        for sequence in (numbers, letters):
            if nonzero_options <= set(sequence):
                option_count = max(
                    (sequence.index(option) + 1 for option in nonzero_options), default=0
                )
                return keyed_options | set(sequence[: max(option_count, _MIN_IMPLIED_OPTION_COUNT)])
        return keyed_options


class _ScoreCell(NamedTuple):
    row: int
    column: int
    option: str


def read_answer_key(source: Source, encoding: str | None = None) -> AnswerKey:
    """Read `source`: a file, a data frame, a mapping from item to key, or keys in item order.

    `encoding` is that of the responses, which a text file may share.
    """
    if is_pandas_series(source):
        has_range_index = hasattr(source.index, "start")
        source = source.to_list() if has_range_index else source.to_dict()
    if isinstance(source, list | tuple | np.ndarray):
        option_scores = [
            _parse_entry(f"{_DEFAULT_SOURCE_NAME}, entry {number}", entry)
            for number, entry in enumerate(source, 1)
        ]
        return AnswerKey(_DEFAULT_SOURCE_NAME, None, option_scores)
    if isinstance(source, Mapping):
        return AnswerKey(
            source_name=_DEFAULT_SOURCE_NAME,
            item_names=tuple(map(format_cell_value, source)),
            option_scores=[
                _parse_entry(f"{_DEFAULT_SOURCE_NAME}, item {item!r}", entry)
                for item, entry in source.items()
            ],
            lists_distractors=all(isinstance(entry, Mapping) for entry in source.values()),
        )
    return _parse_key_table(read_text_table(source, _DEFAULT_SOURCE_NAME, encoding=encoding))


def parse_correct_options(text: str) -> OptionScores:
    """Give the score 1 to each option in `text`.

    ``A|C`` and ``A or C`` are two options each, but ``New York`` is one.
    """
    if is_blank(text):
        return {}
    options = _OPTION_SEPARATOR_PATTERN.split(normalize_text(text))
    is_decimal_number = re.fullmatch(r"[0-9]+,0+", text)
    if is_decimal_number or not all(len(option) == 1 or option == "10" for option in options):
        options = text.split("|")
    return {normalize_code(option): 1 for option in map(str.strip, options) if not is_blank(option)}


def _parse_entry(location: str, entry: Any) -> OptionScores:
    """Parse one item's `entry`: an option, several options, or a mapping from option to score."""
    if isinstance(entry, Mapping):
        return {
            normalize_code(format_cell_value(option)): _parse_score(
                location, format_cell_value(score)
            )
            for option, score in entry.items()
        }
    values = entry if isinstance(entry, list | tuple | set) else [entry]
    return {
        option: 1 for value in values for option in parse_correct_options(format_cell_value(value))
    }


def _parse_score(location: str, text: str) -> int:
    score = parse_integer(text)
    if score is None or not 0 <= score < MAX_CATEGORY_COUNT:
        raise InputError(
            f"{location}: found {quote_value(text)}, expected an integer item score from 0 to "
            f"{MAX_CATEGORY_COUNT - 1}."
        )
    return score


def _parse_key_table(table: TextTable) -> AnswerKey:
    """Parse `table` in the first layout that it matches, trying the most specific first."""
    if not table.rows:
        return _parse_header_as_keys(table)
    item_column = _find_column(table, _is_item_or_id_heading)
    key_column = _find_column(table, _KEY_HEADING_PATTERN.fullmatch)
    column_count = len(table.header)
    if key := _parse_long_score_table(table, item_column or 0, key_column):
        return key
    if column_count == 1 and (key_column is not None or not table.has_header):
        option_scores = [parse_correct_options(row[0]) for row in table.rows]
        return AnswerKey(table.source_name, None, option_scores)
    if key_column is not None:
        item_column = item_column or (1 if key_column == 0 else 0)
        _validate_cells_have_label(table, key_column, item_column)
        _validate_single_form(table, item_column, key_column)
        entries = [(row[item_column], row[key_column]) for row in table.rows]
        return _build_key(table.source_name, entries)
    has_label_column = item_column is not None or not table.header[0]
    if key := _parse_single_row(table, has_label_column):
        return key
    if column_count == 2:
        return _parse_two_columns(table, has_label_column)
    if not table.has_header or column_count == 1:
        first_row = table.header if table.has_header else table.rows[0]
        raise InputError(
            f"{table.source_name}: expected the columns item and key, or item and a column of "
            f"scores for each option. Found {format_name_list(first_row)}."
        )
    return _parse_wide_score_table(table, item_column or 0)


def _find_column(table: TextTable, predicate: Callable[[str], object]) -> int | None:
    names = map(normalize_text, table.header if table.has_header else [])
    return next((column for column, name in enumerate(names) if predicate(name)), None)


def _is_item_or_id_heading(name: str) -> bool:
    return is_item_heading(name) or name in ("id", "name")


def _parse_header_as_keys(table: TextTable) -> AnswerKey:
    """Parse a file of one line, such as ``C,A,B``, which was detected as a header."""
    if len(table.header) > 1 and all(len(cell) == 1 for cell in table.header):
        return AnswerKey(table.source_name, None, list(map(parse_correct_options, table.header)))
    raise InputError(f"{table.source_name} contains no keys. Provide the columns item and key.")


def _parse_long_score_table(
    table: TextTable, item_column: int, key_column: int | None
) -> AnswerKey | None:
    """Parse the columns item, option and score. Return None if `table` has another layout."""
    option_column = _find_column(table, _OPTION_HEADING_PATTERN.fullmatch)
    score_column = _find_column(table, _SCORE_HEADING_PATTERN.fullmatch)
    if option_column is None or score_column is None or len(table.header) <= 2:
        return None
    # With one row per item, a column named `answer` is the key, and `points` is ignored.
    has_repeated_items = len({row[item_column] for row in table.rows}) < len(table.rows)
    if key_column is not None and not (key_column == option_column and has_repeated_items):
        return None
    _validate_cells_have_label(
        table, score_column, option_column, "option", "For omitted responses, see --wrong blank."
    )
    score_cells = [
        _ScoreCell(row, score_column, cells[option_column]) for row, cells in enumerate(table.rows)
    ]
    return _build_score_key(table, item_column, score_cells)


def _parse_wide_score_table(table: TextTable, item_column: int) -> AnswerKey:
    """Parse a table with one row per item and one column of scores per option."""
    score_cells = [
        _ScoreCell(row, column, option)
        for row in range(len(table.rows))
        for column, option in enumerate(table.header)
        if column != item_column and option
    ]
    return _build_score_key(table, item_column, score_cells)


def _parse_single_row(table: TextTable, has_label_column: bool) -> AnswerKey | None:
    """Parse one row of keys with a column per item. Return None if `table` has another layout."""
    cells = table.rows[0]
    if len(table.rows) > 1:
        return None
    if has_label_column and not _KEY_HEADING_PATTERN.fullmatch(normalize_text(cells[0])):
        return None
    first_column = 1 if has_label_column else 0
    item_names = tuple(table.header[first_column:]) if table.has_header else None
    if len(cells) == 2 and len(cells[0]) > len(cells[1]):
        has_item_header = item_names and len(item_names[-1]) > 1
        if not has_item_header:  # the row is an item and its key, such as q2,A
            return None
    option_scores = list(map(parse_correct_options, cells[first_column:]))
    return AnswerKey(table.source_name, item_names, option_scores)


def _parse_two_columns(table: TextTable, has_label_column: bool) -> AnswerKey:
    """Parse a column of item names and a column of keys that have no recognized headings."""
    _validate_cells_have_label(table, 1, 0)
    rows = table.rows
    # A first row whose key occurs in no other row is mistaken for a header.
    if table.has_header and not has_label_column and len(table.header[1]) == 1:
        rows = [table.header, *rows]
    return _build_key(table.source_name, [(item_name, text) for item_name, text in rows])


def _validate_cells_have_label(
    table: TextTable,
    value_column: int,
    label_column: int,
    label_name: str = "item",
    hint: str = "Name the item in every row.",
) -> None:
    """Reject a row with a value but no label. Merged cells are saved in their first row only."""
    for row, cells in enumerate(table.rows):
        if not cells[label_column] and not is_blank(cells[value_column]):
            raise InputError(
                f"{table.format_location(row, value_column)}: {quote_value(cells[value_column])} "
                f"has no {label_name}. {hint}"
            )


def _validate_single_form(table: TextTable, item_column: int, key_column: int) -> None:
    """Reject rows that give one item different keys and also differ in another column.

    Such rows belong to different test forms. Otherwise two rows give an item two correct options.
    """
    first_rows: dict[str, list[str]] = {}
    for row, cells in enumerate(table.rows):
        first_cells = first_rows.setdefault(cells[item_column], cells)
        differing_columns = [
            column
            for column, text in enumerate(cells)
            if text != first_cells[column] and column != key_column
        ]
        key = cells[key_column]
        first_key = first_cells[key_column]
        if differing_columns and normalize_code(key) != normalize_code(first_key):
            column = differing_columns[0]
            raise InputError(
                f"{table.format_location(row, column)}: {quote_value(cells[item_column])} has "
                f"a different key here than for {quote_value(first_cells[column])}. Keep the rows "
                f"of one form or, if both options are correct, write {first_key}|{key} in one row."
            )


def _build_key(source_name: str, entries: Sequence[tuple[str, str]]) -> AnswerKey:
    """Build a key from `entries`, which are pairs of an item name and its correct options."""
    scores_by_item: dict[str, OptionScores] = {}
    for item_name, text in entries:
        scores_by_item.setdefault(item_name, {}).update(parse_correct_options(text))
    return AnswerKey(source_name, tuple(scores_by_item), list(scores_by_item.values()))


def _build_score_key(
    table: TextTable, item_column: int, score_cells: Sequence[_ScoreCell]
) -> AnswerKey:
    """Build a key from `score_cells`. A blank cell means that the item lacks that option."""
    for column in sorted({cell.column for cell in score_cells}):
        _validate_cells_have_label(table, column, item_column)
    scores_by_item: dict[str, OptionScores] = {cells[item_column]: {} for cells in table.rows}
    for row, column, option in score_cells:
        text = table.rows[row][column]
        if is_blank(text):
            continue
        location = table.format_location(row, column)
        score = _parse_score(location, text)
        item_scores = scores_by_item[table.rows[row][item_column]]
        if item_scores.setdefault(normalize_code(option), score) != score:
            raise InputError(f"{location}: {quote_value(option)} has two different scores.")
    return AnswerKey(
        table.source_name,
        tuple(scores_by_item),
        list(scores_by_item.values()),
        lists_distractors=True,
    )
