"""CSV serialization of columns. Formulas are escaped, and NaN is written as an empty cell."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastirt.table.formula_escaping import escape_formulas
from fastirt.utils.arrays import Array

CELLS_PER_CHUNK = 65_536
MAX_EXACT_DIGITS = 15  # every integer with this many digits is exact in float64
# Semicolons and tabs are included because some spreadsheets split at them too.
_QUOTED_CHARACTERS = re.compile(r'[,;\t"\r\n]')


def generate_csv_chunks(columns: Mapping[str, Array], decimal_places: int | None) -> Iterator[str]:
    """Yield the header line, and then the rows of `columns` in chunks.

    Floats are rounded to `decimal_places`, or written with full precision if that is None.
    """
    yield ",".join(_format_text_cells(list(columns))) + "\n"
    row_count = len(next(iter(columns.values())))
    rows_per_chunk = max(1, CELLS_PER_CHUNK // len(columns))
    for start in range(0, row_count, rows_per_chunk):
        chunk = [column[start : start + rows_per_chunk] for column in columns.values()]
        yield "\n".join(_format_rows(chunk, decimal_places)) + "\n"


def _format_rows(columns: list[Array], decimal_places: int | None) -> Iterable[str]:
    segments = []  # for each column or group of adjacent columns, its text in each row
    for is_fixed_point, adjacent_columns in groupby(
        columns, lambda column: _fits_fixed_point(column, decimal_places)
    ):
        if is_fixed_point:
            segments.append(_format_fixed_point_rows(adjacent_columns, decimal_places or 0))
        else:
            segments.extend(_format_cells(column, decimal_places) for column in adjacent_columns)
    if len(segments) == 1:
        return segments[0]
    return map(",".join, zip(*segments, strict=True))


def _format_cells(column: Array, decimal_places: int | None) -> list[str]:
    if column.dtype.kind != "f":
        return _format_text_cells(column)
    format_spec = "z" if decimal_places is None else f"z.{decimal_places}f"
    # Only NaN differs from itself.
    return [format(value, format_spec) if value == value else "" for value in column.tolist()]


def _format_text_cells(texts: ArrayLike) -> list[str]:
    cells = escape_formulas(texts)
    if not _QUOTED_CHARACTERS.search("".join(cells)):
        return cells
    return [
        '"' + cell.replace('"', '""') + '"' if _QUOTED_CHARACTERS.search(cell) else cell
        for cell in cells
    ]


def _fits_fixed_point(column: Array, decimal_places: int | None) -> bool:
    """Return whether the digits of every value in `column` fit in an exact integer."""
    if column.dtype.kind == "f" and decimal_places is not None:
        return not np.any(np.abs(column) > 10.0 ** (MAX_EXACT_DIGITS - decimal_places))
    limit = 10.0**MAX_EXACT_DIGITS
    return column.dtype.kind in "iu" and -limit < column.min() <= column.max() < limit


def _format_fixed_point_rows(columns: Iterable[Array], decimal_places: int) -> list[str]:
    """Join numeric `columns` with commas, ten times as fast as formatting each cell."""
    characters = np.vstack(
        [
            _encode_fixed_point(column, decimal_places if column.dtype.kind == "f" else 0)
            for column in columns
        ]
    )
    characters[-1] = ord("\n")
    return characters.T.tobytes().translate(None, b"\0").decode().splitlines()


def _encode_fixed_point(column: Array, decimal_places: int) -> NDArray[np.uint8]:
    """Return the ASCII codes of each value and a trailing comma, with shape (character, row).

    The characters are the sign, the digits around a decimal point, and the comma. Unused
    positions are zero bytes.
    """
    is_missing = np.isnan(column)
    scaled_values = np.rint(np.where(is_missing, 0, column).astype(float) * 10.0**decimal_places)
    remaining_digits = np.abs(scaled_values).astype(np.int64)
    digit_count = max(len(str(remaining_digits.max())), decimal_places + 1)
    characters = np.zeros((digit_count + 3, len(column)), np.uint8)
    characters[0] = np.where(scaled_values < 0, ord("-"), 0)
    if decimal_places:
        characters[-2 - decimal_places] = ord(".")
    for digit_index in range(digit_count):  # from the least significant digit
        quotient = remaining_digits // 10
        digits = remaining_digits - 10 * quotient + ord("0")
        if digit_index > decimal_places:
            digits = np.where(remaining_digits > 0, digits, 0)  # omits leading zeros
        position = -2 - digit_index if digit_index < decimal_places else -3 - digit_index
        characters[position] = digits
        remaining_digits = quotient
    characters[:, is_missing] = 0
    characters[-1] = ord(",")
    return characters
