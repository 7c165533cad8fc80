"""A parser for the list syntax in which BUGS takes data and initial values.

    list(n = 2, v = c(1, NA), m = structure(.Data = c(1, 2, 3, 4), .Dim = c(2, 2)))

BUGS fills arrays in row-major order. R's `dput` writes almost the same text, without `.Data =`,
and means column-major order.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from fastirt.errors import InputError
from fastirt.utils.arrays import Array, Floats, Indices
from fastirt.utils.output_paths import FilePath

# A comment, a number (group 1), a word, or any other non-whitespace character.
TOKEN_PATTERN = re.compile(
    r"#[^\r\n]*|([-+]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]+)?)L?(?![\w.])|[\w.]+|\S"
)
NA_WORDS = ("na", "na_real_", "na_integer_")
END_OF_TEXT = ""
MAX_RANGE_LENGTH = 10**6
MAX_DIMENSION_COUNT = 32
MAX_QUOTED_TOKEN_LENGTH = 40


class ListEntry(NamedTuple):
    """A named value of a list, and its character offsets in the text."""

    values: Floats  # NaN for NA; a single number has shape (1,)
    value_offsets: Indices  # with the shape of `values`
    name_offset: int


@dataclass
class BugsList:
    """The entries of a list, with validation whose errors give a line and column of its text."""

    source_name: str
    text: str
    offset: int  # of the word "list"
    entries: dict[str, ListEntry]

    def __contains__(self, name: str) -> bool:
        return name in self.entries

    def raise_error(self, offset: int, cause: str) -> NoReturn:
        """Raise `InputError` with the message `cause`, located at the character `offset`."""
        lines = re.split(r"\r\n?|\n", self.text[:offset])
        column_number = len(lines[-1]) + 1
        raise InputError(f"{self.source_name}, line {len(lines)}, column {column_number}: {cause}")

    def normalize_names(self, *allowed_names: str) -> None:
        """Rename the entries to `allowed_names`, ignoring case, and reject any other name."""
        canonical_names = {name.lower(): name for name in allowed_names}
        entries: dict[str, ListEntry] = {}
        for name, entry in self.entries.items():
            canonical_name = canonical_names.get(name.lower())
            if canonical_name is None:
                expected = ", ".join(allowed_names)
                self.raise_error(entry.name_offset, f"found {name}, expected one of {expected}.")
            if canonical_name in entries:
                self.raise_error(entry.name_offset, f"{name} is given twice.")
            entries[canonical_name] = entry
        self.entries = entries

    def get_array(self, name: str, shape: tuple[int | None, ...], description: str) -> Floats:
        """Return the entry `name`, which must exist and have `shape`, where None is any length.

        `description` explains the entry in error messages.
        """
        if name not in self:
            self.raise_error(self.offset, f"the list has no {name} ({description}).")
        values, _, name_offset = self.entries[name]
        if values.ndim != len(shape) or any(
            expected not in (None, actual)
            for expected, actual in zip(shape, values.shape, strict=True)
        ):
            self.raise_error(
                name_offset,
                f"{name} has {_format_shape(values.shape)}, expected {_format_shape(shape)} "
                f"({description}).",
            )
        return values

    def validate_values(self, name: str, is_valid: Array, expected: str) -> None:
        """Reject the first value of the entry `name` where `is_valid` is false.

        `expected` describes a valid value in the error message.
        """
        if is_valid.all():
            return
        values, value_offsets, _ = self.entries[name]
        index = tuple(np.argwhere(~is_valid)[0])
        subscripts = ", ".join(str(axis_index + 1) for axis_index in index)
        label = f"{name}[{subscripts}]" if values.size > 1 else name
        actual = "NA" if np.isnan(values[index]) else f"{values[index]:.15g}"
        self.raise_error(value_offsets[index], f"{label} is {actual}, expected {expected}.")


def _format_shape(shape: tuple[int | None, ...]) -> str:
    lengths = " x ".join("n" if length is None else str(length) for length in shape)
    return "1 value" if shape == (1,) else f"{lengths} values"


def read_bugs_list(path: FilePath) -> BugsList:
    """Parse the single list in the text file at `path`."""
    from fastirt.readers.tabular.decoding import decode_text  # the bundled lists need no reader

    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    decoded = decode_text(content)
    if decoded is None:
        raise InputError(f"{path}: not a text file. Save the list as plain text in UTF-8.")
    return parse_bugs_list(decoded.text, str(path))


def parse_bugs_list(text: str, source_name: str) -> BugsList:
    """Parse the single list in `text`, which may have a title before it and notes after it.

    `source_name` identifies the text in error messages.
    """
    # Lists copied from typeset pages contain minus signs and zero-width spaces.
    text = text.replace("\u2212", "-").replace("\u200b", " ")
    return _Parser(text, source_name).parse_list()


class _Parser:
    """A recursive descent parser. Values are returned with the character offset of each."""

    def __init__(self, text: str, source_name: str) -> None:
        self._list = BugsList(source_name, text, offset=0, entries={})
        self._tokens = [token for token in TOKEN_PATTERN.finditer(text) if token[0][0] != "#"]
        # The padding permits two tokens of lookahead.
        self._words = [token[0].lower() for token in self._tokens] + [END_OF_TEXT, END_OF_TEXT]
        self._index = 0  # of the next token

    def parse_list(self) -> BugsList:
        if not self._skip_to_list():
            self._list.raise_error(
                0,
                "found no list(name = value, ...). From R, save one with dput(list(...), file).",
            )
        self._list.offset = self._offset
        self._accept_words("list", "(")
        while not self._accept_words(")"):
            name = self._parse_entry()
            if self._word != ")":
                self._expect_word(",", f"',' or ')' after {name}")
        self._validate_trailing_text()
        return self._list

    @property
    def _word(self) -> str:
        return self._words[self._index]

    @property
    def _offset(self) -> int:
        if self._word == END_OF_TEXT:
            return self._tokens[-1].end()
        return self._tokens[self._index].start()

    def _matches_words(self, *words: str) -> bool:
        return tuple(self._words[self._index : self._index + len(words)]) == words

    def _accept_words(self, *words: str) -> bool:
        """Consume `words` if they are the next tokens, and return whether they were."""
        if not self._matches_words(*words):
            return False
        self._index += len(words)
        return True

    def _expect_word(self, word: str, expected: str) -> None:
        if not self._accept_words(word):
            self._raise_unexpected_token(expected)

    def _raise_unexpected_token(self, expected: str) -> NoReturn:
        if self._word == END_OF_TEXT:
            actual = "the end of the file"
        else:
            actual = repr(self._tokens[self._index][0][:MAX_QUOTED_TOKEN_LENGTH])
        self._list.raise_error(self._offset, f"found {actual}, expected {expected}.")

    def _skip_to_list(self) -> bool:
        """Advance to the next `list(`, and return whether there is one."""
        while self._word != END_OF_TEXT:
            if self._matches_words("list", "("):
                return True
            self._index += 1
        return False

    def _validate_trailing_text(self) -> None:
        closing_offset = self._tokens[self._index - 1].start()
        while self._accept_words(")"):
            pass
        if self._word == "," or self._words[self._index + 1] == "=":
            self._list.raise_error(
                closing_offset,
                "this ')' ends the list, but more entries follow. Check the parentheses.",
            )
        if self._skip_to_list():
            self._list.raise_error(
                self._offset, "a second list begins here. Give each list its own file."
            )

    def _parse_entry(self) -> str:
        """Parse `name = value`, add it to the list, and return the name."""
        name_offset = self._offset
        if not self._word[:1].isalpha():
            self._raise_unexpected_token("a name")
        name = self._tokens[self._index][0]
        if name in self._list:
            self._list.raise_error(name_offset, f"{name} is given twice.")
        self._index += 1
        self._expect_word("=", f"'=' after {name}")
        if self._accept_words("structure", "("):
            values, value_offsets = self._parse_structure(name)
        else:
            values, value_offsets = self._parse_vector(name)
        self._list.entries[name] = ListEntry(values, value_offsets, name_offset)
        return name

    def _parse_structure(self, name: str) -> tuple[Floats, Indices]:
        """Parse the arguments of `structure(`, through the closing parenthesis."""
        data_offset = self._offset
        is_row_major = self._accept_words(".data", "=")
        values, value_offsets = self._parse_vector(name)
        self._expect_word(",", f"', .Dim = c(...)' after the values of {name}")
        has_r_keyword = not is_row_major and self._accept_words("dim", "=")
        if not (has_r_keyword or self._accept_words(".dim", "=")):
            self._raise_unexpected_token(f"'.Dim = c(...)' for {name}")
        first_length_index = self._index
        lengths_offset = self._offset
        lengths, _ = self._parse_vector(f"the dimensions of {name}")
        # Before version 4, R also wrote .Dim, but always as integers: c(2L, 5L) or 2:3.
        length_words = self._words[first_length_index : self._index]
        has_r_integers = any(word.endswith(("l", ":")) for word in length_words)
        if not (is_row_major or has_r_keyword or has_r_integers):
            self._list.raise_error(
                data_offset,
                f"{name} could fill by row, as in BUGS, or by column, as in R. "
                "Write '.Data =' here, and give the values row by row.",
            )
        shape = self._convert_to_shape(name, lengths, lengths_offset, len(values))
        self._expect_word(")", f"')' after the dimensions of {name}")
        indices = np.arange(len(values)).reshape(shape, order="C" if is_row_major else "F")
        return values[indices], value_offsets[indices]

    def _convert_to_shape(
        self, name: str, lengths: Floats, offset: int, value_count: int
    ) -> tuple[int, ...]:
        if len(lengths) > MAX_DIMENSION_COUNT or not ((lengths >= 1) & (lengths % 1 == 0)).all():
            self._list.raise_error(
                offset,
                f"the dimensions of {name} must be at most {MAX_DIMENSION_COUNT} positive whole "
                "numbers.",
            )
        shape = tuple(map(int, lengths))
        if math.prod(shape) != value_count:
            self._list.raise_error(
                offset,
                f"{name} has {_format_shape((value_count,))}, but its dimensions require "
                f"{_format_shape(shape)}.",
            )
        return shape

    def _parse_vector(self, name: str) -> tuple[Floats, Indices]:
        """Parse a number, a range such as 1:5, or c(...) of numbers."""
        is_concatenation = self._accept_words("c", "(")
        first_index = self._index
        values = [self._parse_number(name)]
        if not is_concatenation and self._accept_words(":"):
            return self._parse_range_end(name, values[0], self._tokens[first_index].start())
        while is_concatenation and self._word == ",":
            self._index += 1
            values.append(self._parse_number(name))
        offsets = [token.start() for token in self._tokens[first_index : self._index : 2]]
        if is_concatenation:
            self._expect_word(")", f"',' or ')' in {name}")
        return np.array(values), np.array(offsets, dtype=np.intp)

    def _parse_range_end(self, name: str, start: float, offset: int) -> tuple[Floats, Indices]:
        """Parse the number after the colon of the range that begins with `start` at `offset`."""
        difference = self._parse_number(name) - start
        if not abs(difference) < MAX_RANGE_LENGTH:  # NaN fails this comparison too
            self._list.raise_error(
                offset, f"a range has two numbers, less than {MAX_RANGE_LENGTH:,} apart."
            )
        values = start + np.copysign(np.arange(int(abs(difference)) + 1), difference)
        return values, np.full(len(values), offset, dtype=np.intp)

    def _parse_number(self, name: str) -> float:
        word = self._word
        if word in NA_WORDS:
            value = math.nan
        elif word == END_OF_TEXT or not (digits := self._tokens[self._index][1]):
            self._raise_unexpected_token(f"a number or NA in {name}")
        elif math.isinf(value := float(digits)):
            self._raise_unexpected_token(f"a number below 1e308 in {name}")
        self._index += 1
        return value
