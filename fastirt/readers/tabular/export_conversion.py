"""Conversion of a platform's export to a table with one row for each person."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastirt.data.labels import is_blank, normalize_code, parse_float
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option
from fastirt.readers.tabular.column_metadata import ColumnMetadata
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.readers.tabular.export_formats import (
    MOODLE_QUESTION_PATTERN,
    ExportFormat,
    RowRule,
    find_matching_columns,
)
from fastirt.utils.formatting import format_count, format_name_list
from fastirt.utils.notes import Information

_QUALTRICS_QUESTION_PATTERN = r'\{"ImportId":"([0-9A-Za-z]+_)?QID[^"]*(?<!_TEXT)(?<!_DO)".*'
_MOODLE_OMITTED_MARK = "-"
_UNGRADED_MARKS = ("Requires grading", "--")
_GOOGLE_SCORE_SUFFIX = " [Score]"
_MAX_MARK_STEPS = 10
_MARK_TOLERANCE = 0.011  # a mark and its maximum are each rounded to two decimals


class _MarkedQuestion(NamedTuple):
    """A question's column of marks, its maximum mark, and its column of answers if it has one."""

    mark_column: int
    max_mark: float
    answer_column: int | None = None


def convert_export(
    table: EncodedTable, export_format: ExportFormat, options: DataOptions
) -> EncodedTable:
    """Leave out the rows of `table` that are not responses, and declare the roles of its columns.

    `table` may be modified.
    """
    non_item_columns = set(find_matching_columns(table.header, export_format.metadata_pattern))
    layout = export_format.question_layout
    if layout == "import_ids":
        non_item_columns |= _find_qualtrics_non_questions(table)
    notes: list[str] = []
    for rule in export_format.excluded_rows:
        table = _exclude_rows(table, rule, notes)
    if layout in _QUESTION_FINDERS and (questions := _QUESTION_FINDERS[layout](table)):
        item_columns = _select_question_columns(table, questions, options, notes)
        non_item_columns = set(range(len(table.header))) - item_columns
    id_column = _find_id_column(table, export_format)
    if id_column is not None:
        table.id_column_name = table.header[id_column]
        non_item_columns.add(id_column)
    names = [table.header[column] for column in sorted(non_item_columns)]
    table.non_item_names = frozenset(names)
    summary = (
        f"The data are read as a {export_format.name} export, in which these columns "
        f"are not items: {format_name_list(names)}."
    )
    table.notes = (*table.notes, Information(summary), *notes)
    return table


def _exclude_rows(table: EncodedTable, rule: RowRule, notes: list[str]) -> EncodedTable:
    """Return `table` without the rows of `rule`, and append their number to `notes`."""
    expression = re.compile(rule.text_pattern)
    is_excluded = np.zeros(table.row_count, bool)
    for column in find_matching_columns(table.header, rule.column_pattern):
        is_match = [bool(expression.fullmatch(text)) for text in table.distinct_texts[column]]
        is_excluded |= np.array(is_match)[table.get_column_codes(column)]
    # A file that has nothing but previews is a trial of the survey, and is meant to be read.
    if not is_excluded.any() or (rule.is_person and is_excluded.all()):
        return table
    line_numbers = [str(table.get_line_number(row)) for row in np.flatnonzero(is_excluded).tolist()]
    note = (
        f"Excluded {format_count(len(line_numbers), 'row')} ({rule.description}): "
        f"{'row' if table.line_numbers is None else 'line'} {format_name_list(line_numbers)}."
    )
    notes.append(note if rule.is_person else Information(note))
    return table.filter_rows(np.flatnonzero(~is_excluded))


def _find_id_column(table: EncodedTable, export_format: ExportFormat) -> int | None:
    has_cells = table.codes.any(axis=1)
    for pattern in export_format.id_patterns:
        for column in find_matching_columns(table.header, pattern):
            if table.codes[has_cells, column].all():
                return column
    return None


def _find_qualtrics_non_questions(table: EncodedTable) -> set[int]:
    """Return the columns that the row of import IDs shows to be embedded data, scores or text."""
    columns = set()
    for column, texts in enumerate(table.distinct_texts):
        for text in texts[1:3]:
            if text.startswith('{"ImportId"') and not re.match(_QUALTRICS_QUESTION_PATTERN, text):
                columns.add(column)
    return columns


def _find_moodle_questions(table: EncodedTable) -> list[_MarkedQuestion]:
    return [
        _MarkedQuestion(column, parse_float(match[1]) or 0)
        for column, name in enumerate(table.header)
        if (match := re.fullmatch(MOODLE_QUESTION_PATTERN, name))
    ]


def _find_canvas_questions(table: EncodedTable) -> list[_MarkedQuestion]:
    """Return each "ID: text" column with the next one, whose name is the maximum mark."""
    questions = []
    for column in find_matching_columns(table.header[:-4], "[0-9]+:.*"):
        max_mark = re.match(r"[0-9]+([.,][0-9]+)?", table.header[column + 1])
        questions.append(
            _MarkedQuestion(column + 1, (max_mark and parse_float(max_mark[0])) or 0, column)
        )
    return questions


def _find_google_questions(table: EncodedTable) -> list[_MarkedQuestion]:
    """Return the questions of a quiz, and reduce their cells from "1.00 / 2" to the mark."""
    questions = []
    for column, name in enumerate(table.header[1:], start=1):
        is_score = name == table.header[column - 1] + _GOOGLE_SCORE_SUFFIX
        if is_score and not table.exceeds_code_limit(column):
            parts = [text.partition(" / ") for text in table.distinct_texts[column]]
            max_mark = max(parse_float(maximum) or 0 for _, _, maximum in parts)
            table.replace_texts(column, [mark for mark, _, _ in parts])
            questions.append(_MarkedQuestion(column, max_mark, column - 1))
    return questions


_QUESTION_FINDERS: dict[str | None, Callable[[EncodedTable], list[_MarkedQuestion]]] = {
    "marks": _find_moodle_questions,
    "mark_after": _find_canvas_questions,
    "mark_suffix": _find_google_questions,
}


def _select_question_columns(
    table: EncodedTable, questions: list[_MarkedQuestion], options: DataOptions, notes: list[str]
) -> set[int]:
    """Return the item columns of `questions`, and give each the name of its question.

    They are the marks, or the answers if there is a key or if no question carries a mark.
    """
    answer_columns = {question.answer_column for question in questions} - {None}
    has_marks = any(question.max_mark for question in questions)
    uses_answers = bool(answer_columns) and (options.key is not None or not has_marks)
    item_columns = set()
    omitted_count = 0
    for mark_column, max_mark, answer_column in questions:
        if answer_column is not None:
            name = table.header[answer_column]
            table.header[mark_column] = name + _GOOGLE_SCORE_SUFFIX
            if uses_answers and (max_mark or not has_marks):
                item_columns.add(answer_column)
            elif max_mark:
                table.header[answer_column] = f"{name} [Answer]"
                table.header[mark_column] = name
        if max_mark and not uses_answers:
            item_columns.add(mark_column)
            if not table.exceeds_code_limit(mark_column):
                omitted_count += _score_omitted_marks(table, mark_column, options)
                table.column_metadata[table.header[mark_column]] = _describe_marks(
                    table.distinct_texts[mark_column], max_mark
                )
    if omitted_count:
        notes.append(
            Information(
                f"The mark '-' of an unanswered question counts as 0, as in the quiz's grade "
                f"({format_count(omitted_count, 'cell')}). To treat it as a missing response, "
                "pass --missing=-."
            )
        )
    return item_columns


def _score_omitted_marks(table: EncodedTable, column: int, options: DataOptions) -> int:
    """Replace Moodle's "-" in `column` with 0 unless --missing names it. Return how many."""
    texts = list(table.distinct_texts[column])
    is_declared = _MOODLE_OMITTED_MARK in parse_list_option(options.missing)
    if is_declared or _MOODLE_OMITTED_MARK not in texts:
        return 0
    code = texts.index(_MOODLE_OMITTED_MARK)
    cell_count = int(np.count_nonzero(table.codes[:, column] == code))
    texts[code] = next((text for text in texts if parse_float(text) == 0), "0")
    table.replace_texts(column, texts)
    return cell_count


def _describe_marks(texts: tuple[str, ...], max_mark: float) -> ColumnMetadata:
    """Return the categories of a question whose cells have `texts`.

    They are the fewest equal steps from 0 to `max_mark` that include every mark, or else the marks
    that occur. The labels are marks and not ranks, so that they mean the same in another file.
    """
    missing_codes = frozenset(texts).intersection(_UNGRADED_MARKS)
    labels = {
        mark: normalize_code(text)
        for text in texts
        if not is_blank(text) and (mark := parse_float(text)) is not None
    }
    for step_count in range(1, _MAX_MARK_STEPS + 1):
        steps = np.linspace(0, min(max_mark, 1e9), step_count + 1)
        step_labels = {
            int(abs(steps - mark).argmin()): label
            for mark, label in labels.items()
            if abs(steps - mark).min() < _MARK_TOLERANCE
        }
        if len(step_labels) == len(labels):
            order = [
                step_labels.get(index) or normalize_code(f"{step:.2f}")
                for index, step in enumerate(steps)
            ]
            break
    else:
        order = [label for _, label in sorted(({0.0: "0"} | labels).items())]
    return ColumnMetadata(missing_codes=missing_codes, category_order=tuple(order))
