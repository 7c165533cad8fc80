"""Fixed-width text, in which spaces align the columns and a gap is an empty cell."""

from typing import NamedTuple

import numpy as np

from fastirt.data.labels import parse_float
from fastirt.data.name_matching import find_name_indices
from fastirt.options.data import DataOptions
from fastirt.readers.tabular.row_validation import split_lines
from fastirt.utils.arrays import Array, Booleans, Indices
from fastirt.utils.notes import Information

FIXED_WIDTH_NOTE = Information("The columns have fixed widths, and a gap is an empty cell.")

_SPACE = ord(" ")
_MAX_PADDING_RATIO = 64  # of the padded lines' size to the text's; beyond it they are not a table


class _Alignment(NamedTuple):
    """The columns of some lines, which are the runs of positions at which any line has text."""

    starts: Indices
    ends: Indices
    word_counts: Array  # with shape (line, column)


def convert_fixed_width_text(text: str, detected_line: int, options: DataOptions) -> str | None:
    """Return `text` with tabs between its aligned columns, and its lines where they were.

    Returns None if the columns are not aligned, or if splitting at spaces gives the same cells.
    The table starts at its first line that is not a comment, or else at `detected_line`.
    """
    if '"' in text or "\t" in text or not (options.response_string or _may_have_gaps(text)):
        return None
    lines = split_lines(text)
    line_indices = [index for index, line in enumerate(lines) if line.strip()]
    if len(line_indices) * max(map(len, lines)) > _MAX_PADDING_RATIO * len(text):
        return None
    first_index = next((index for index in line_indices if lines[index][0] != "#"), 0)
    detected_index = detected_line - 1
    for start_index in sorted({detected_index if options.header else first_index, detected_index}):
        table_indices = [index for index in line_indices if index >= start_index]
        table_lines = [lines[index] for index in table_indices]
        if len(table_lines) > 1 and (rows := _convert_table(table_lines, options)):
            for index, row in zip(table_indices, rows, strict=True):
                lines[index] = row
            return "\n".join(lines)
    return None


def _may_have_gaps(text: str) -> bool:
    """Return False for most padded texts that have no empty cell, without splitting their lines."""
    body_start = text.find("\n") + 1
    width = text.find("\n", body_start) + 1 - body_start
    if width > 0 and (len(text) - body_start) % width == 0:
        body = np.frombuffer(text.encode("ascii", "replace"), np.uint8, offset=body_start)
        characters = body.reshape(-1, width)
        if (characters[:, -1] == ord("\n")).all():
            starts = np.flatnonzero(np.diff(characters.max(axis=0) > _SPACE, prepend=False))[::2]
            # A column is full if it has a position at which every line has text.
            is_full = np.logical_or.reduceat(characters.min(axis=0) > _SPACE, starts)
            if is_full.all() and len(starts) == len(text[:body_start].split()):
                return False
    # An empty cell is at least one space, with another on each side unless it begins a line.
    return "   " in text or "\n  " in text or "\r  " in text or text.startswith("  ")


def _convert_table(lines: list[str], options: DataOptions) -> list[str] | None:
    """Return `lines` as tab-separated rows, or None. A header need not be aligned."""
    if options.response_string:
        return _convert_response_strings(lines, options.response_string)
    names = lines[0].split()
    has_header = options.header != 0 and (
        bool(options.header)
        or (all(parse_float(name) is None for name in names) and max(map(len, names[-2:])) > 1)
    )
    alignment = _find_alignment(lines)
    if _has_aligned_gaps(alignment) and (not has_header or alignment.word_counts[0, 1:].all()):
        return _insert_tabs(_build_character_matrix(lines), alignment)
    if has_header:
        alignment = _find_alignment(lines[1:])
        unnamed_count = len(alignment.starts) - len(names)  # R names no column of row names
        has_row_names = unnamed_count == 1 and alignment.word_counts.all(axis=1).any()
        if _has_aligned_gaps(alignment) and (has_row_names or unnamed_count == 0):
            header = "\t" * unnamed_count + "\t".join(names)
            return [header, *_insert_tabs(_build_character_matrix(lines[1:]), alignment)]
    return None


def _convert_response_strings(lines: list[str], column_name: str) -> list[str] | None:
    """Convert `lines`, and write "." for each space in the response strings of `column_name`."""
    names = lines[0].split()
    named_columns = [] if column_name.isdecimal() else find_name_indices(names, column_name)
    header = ["\t".join(names)] if named_columns else []
    body = lines[len(header) :]
    alignment = _find_alignment(body)
    column_count = len(alignment.starts)
    if header:
        column = named_columns[0]
    else:
        numbers = [str(number) for number in range(1, column_count + 1)]
        number = column_name.casefold().removeprefix("item")
        column = numbers.index(number) if number in numbers else column_count
    if column >= column_count or (header and len(names) != column_count):
        return None
    characters = _build_character_matrix(body)
    strings = characters[:, alignment.starts[column] : alignment.ends[column]]
    is_space = strings == _SPACE
    # Strings that follow IDs of different lengths overlap the IDs, or start at different positions.
    if is_space[:, [0, -1]].any(axis=1).all() or (column_count == 1 and is_space.any(axis=1).all()):
        return None
    strings[is_space] = ord(".")
    return header + _insert_tabs(characters, alignment)


def _find_alignment(lines: list[str]) -> _Alignment:
    width = max(map(len, lines)) + 1
    padded_text = "".join([line.ljust(width) for line in lines]).encode("ascii", "replace")
    has_text: Booleans = np.frombuffer(padded_text, np.uint8).reshape(-1, width) != _SPACE
    edges = np.flatnonzero(np.diff(has_text.any(axis=0), prepend=False))
    is_word_start = has_text.copy()
    is_word_start[:, 1:] &= ~has_text[:, :-1]
    word_counts = np.add.reduceat(is_word_start, edges[::2], axis=1, dtype=np.int32)
    return _Alignment(edges[::2], edges[1::2], word_counts)


def _has_aligned_gaps(alignment: _Alignment) -> bool:
    """Return whether no cell has several words, and an empty cell precedes one that has a word."""
    word_counts = alignment.word_counts
    # Among rows of equal length, a column that only one row uses comes from stray spaces in it.
    if np.ptp(word_counts.sum(axis=1)) == 0 and word_counts.sum(axis=0).min() == 1:
        return False
    return bool(word_counts.max() == 1 and (word_counts[:, 1:] > word_counts[:, :-1]).any())


def _build_character_matrix(lines: list[str]) -> Array:
    """Return the code points of `lines`, padded with spaces to the shape (line, position)."""
    characters = np.array(lines).view(np.uint32).reshape(len(lines), -1)
    characters[characters == 0] = _SPACE
    return characters


def _insert_tabs(characters: Array, alignment: _Alignment) -> list[str]:
    characters[:, alignment.ends[:-1]] = ord("\t")
    rows: list[str] = characters.view(f"U{characters.shape[1]}").ravel().tolist()
    return rows
