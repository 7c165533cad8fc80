"""Parsers for the columns that describe persons: IDs, groups, covariates and weights."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.dtypes import StringDType

from fastirt.data.categorical import CategoricalColumn
from fastirt.data.labels import is_blank, normalize_text, parse_float
from fastirt.errors import InputError
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Array, Floats, Indices
from fastirt.utils.formatting import format_name_list, quote_value
from fastirt.utils.notes import warn_about_data

# In 1,234 and 1.234 the punctuation could be a thousands separator or a decimal separator.
_AMBIGUOUS_NUMBER_PATTERN = r"-?[1-9][0-9]{0,2}[.,][0-9]{3}"
# Matches a line with a number that is not ambiguous. Group 1 is its decimal separator.
_DECIMAL_SEPARATOR_PATTERN = (
    rf"(?m)^(?!{_AMBIGUOUS_NUMBER_PATTERN}$)-?[0-9]*([.,])[0-9]+(?:[eE][+-]?[0-9]+)?$"
)
_ZERO_FRACTION_PATTERN = r"(?m)\.(?<=[0-9]\.)0+$"
# Matches lines that each contain a number with a decimal point, NA or nothing.
_PLAIN_NUMBERS_PATTERN = r"(?:\n(?:-?[0-9]++(?:\.[0-9]++)?(?:e[+-][0-9]++)?|NA)?)*+"
_SAMPLE_TEXT_COUNT = 50  # texts per column from which the file's decimal separator is inferred
_MAX_FREQUENCY_WEIGHT = 10**12


def parse_id_column(table: EncodedTable, column: int) -> Array:
    """Return the text of each cell of `column`, unchanged, as a ``StringDType`` array.

    The numeric IDs of a data frame are returned as int64 if all of them have that type's values,
    so that results can be joined to the frame.
    """
    row_ids: Array = np.array(_get_valid_texts(table, column), dtype=StringDType())
    codes = table.get_column_codes(column)
    has_unique_ids = np.array_equal(codes, np.arange(1, len(row_ids)))  # which need no copy
    row_ids = row_ids[1:] if has_unique_ids else row_ids[codes]
    if table.get_column_metadata(column).is_numeric:
        with suppress(ValueError, OverflowError):
            return row_ids.astype(np.int64)
    return row_ids


def parse_categorical_column(table: EncodedTable, column: int) -> CategoricalColumn:
    """Return `column` with the labels of `normalize_column_texts`, merging those that are equal."""
    metadata = table.get_column_metadata(column)
    if labeled_codes := sorted(metadata.missing_codes.intersection(metadata.value_labels)):
        descriptions = [f"{code} ({metadata.value_labels[code]})" for code in labeled_codes]
        warn_about_data(
            f"{table.source_name}: in column {quote_value(table.header[column])}, these codes are "
            f"read as missing values: {format_name_list(descriptions)}."
        )
    labels = normalize_column_texts(table, column)
    codes = table.get_column_codes(column)
    if len(set(labels)) < len(labels):
        merged_codes = {label: code for code, label in enumerate(labels)}
        codes = np.array([merged_codes[label] for label in labels]).take(codes)
    return CategoricalColumn.from_codes(labels, codes)


def parse_weight_column(table: EncodedTable, column: int) -> Floats:
    """Parse `column` as sampling weights, which must be finite, non-negative and not all 0."""
    weights = _parse_numbers(table, column)
    _validate_cells(table, column, (weights >= 0) & (weights < math.inf), "--weight", "number")
    if not weights.any():
        raise InputError(f"{table.source_name}: every --weight is 0.")
    return weights


def parse_count_column(table: EncodedTable, column: int) -> Indices:
    """Parse `column` as frequency weights, which must be non-negative integers and not all 0."""
    counts = _parse_numbers(table, column)
    is_valid = (counts >= 0) & (counts <= _MAX_FREQUENCY_WEIGHT) & (counts == np.floor(counts))
    if _may_use_decimal_comma(table):  # 2.000 may then mean two thousand
        is_valid &= ~np.strings.endswith(parse_id_column(table, column), ".000")
    _validate_cells(table, column, is_valid, "--count", "integer in plain digits")
    if not counts.any():
        raise InputError(f"{table.source_name}: every --count is 0.")
    return counts.astype(np.intp)


def normalize_column_texts(table: EncodedTable, column: int) -> list[str]:
    """Return the distinct texts of `column` in canonical form, one for each code.

    NA and the column's missing codes become the empty string, numbers get a decimal point and lose
    their thousands separators, and words that differ only in letter case or whitespace take the
    spelling of the first.
    Raises `InputError` if a number's separator is ambiguous.
    """
    texts = _get_valid_texts(table, column)
    # A column of measurements has as many texts as rows, so they are processed as one string.
    lines = "\n".join(texts)
    if re.fullmatch(_PLAIN_NUMBERS_PATTERN, lines) and lines.count("\n") == len(texts) - 1:
        _validate_decimal_points(table, column, lines)
        normalized_lines = re.sub(_ZERO_FRACTION_PATTERN, "", lines.replace("NA", ""))
        return list(texts) if normalized_lines == lines else normalized_lines.split("\n")
    if len(texts) > 2 and all(re.fullmatch("[A-Z]{2}", text) for text in texts[1:]):
        return list(texts)  # these are country codes, among which NA is Namibia
    values = _remove_thousands_separators(["" if is_blank(text) else text for text in texts])
    if any(value and parse_float(value) is None for value in values):
        first_spellings: dict[str, str] = {}
        return [first_spellings.setdefault(normalize_text(value), value) for value in values]
    _validate_decimal_points(table, column, "\n".join(values))
    _validate_decimal_commas(table, column, values)
    return [re.sub(_ZERO_FRACTION_PATTERN, "", value.replace(",", ".")) for value in values]


def _get_valid_texts(table: EncodedTable, column: int) -> Sequence[str]:
    """Return the distinct texts of `column`, with the empty string for each missing code."""
    texts = table.distinct_texts[column]
    if missing_codes := table.get_column_metadata(column).missing_codes:
        return ["" if text in missing_codes else text for text in texts]
    return texts


def _may_use_decimal_comma(table: EncodedTable) -> bool:
    return table.separator not in ("", ",")


def _validate_decimal_points(table: EncodedTable, column: int, lines: str) -> None:
    """Reject a number such as 2.775 in `lines` if its point may be a thousands separator.

    This applies to a file with semicolons or decimal commas, unless it has a number like 2.5.
    """
    if not _may_use_decimal_comma(table) or "." not in lines:
        return
    decimal_separators = set()
    for match in re.finditer(_DECIMAL_SEPARATOR_PATTERN, lines):
        if match[1] == ".":
            return
        decimal_separators.add(match[1])
    if not decimal_separators:  # evidence from the column itself takes precedence
        sample = "\n".join(
            text for texts in table.distinct_texts for text in texts[:_SAMPLE_TEXT_COUNT]
        )
        decimal_separators = set(re.findall(_DECIMAL_SEPARATOR_PATTERN, sample))
    if "." not in decimal_separators and (decimal_separators or table.separator == ";"):
        for code, text in enumerate(table.distinct_texts[column]):
            if "." in text and re.fullmatch(_AMBIGUOUS_NUMBER_PATTERN, text):
                raise InputError(
                    f"{table.format_first_location(column, code)}: the point in {text} could "
                    "be a thousands separator or a decimal point. Write numbers with a decimal "
                    "comma and no thousands separator, or save the file as comma-separated values "
                    "with decimal points."
                )


def _validate_decimal_commas(table: EncodedTable, column: int, values: list[str]) -> None:
    """Reject `values` if each of their commas may be a thousands separator."""
    comma_values = [value for value in values if "," in value]
    if not comma_values or table.separator == ";":
        return
    if all(re.fullmatch(_AMBIGUOUS_NUMBER_PATTERN, value) for value in comma_values):
        code = table.distinct_texts[column].index(comma_values[0])
        raise InputError(
            f"{table.format_first_location(column, code)}: the comma in {comma_values[0]} could "
            "be a thousands separator or a decimal comma. Write numbers with a decimal point and "
            "no thousands separator."
        )


def _remove_thousands_separators(texts: list[str]) -> list[str]:
    """Remove the thousands separator from `texts` if one of them, like 1,234.5, identifies it."""
    for thousands, decimal in ((",", r"\."), (r"\.", ","), (r"\s", "[.,]")):
        if thousands == r"\s":  # whitespace is never a decimal separator
            evidence_pattern = thousands
        else:
            evidence_pattern = rf"{thousands}[0-9]{{3}}({decimal}|{thousands})"
        number_pattern = re.compile(
            rf"(-?([0-9]+|[0-9]{{1,3}}({thousands}[0-9]{{3}})+)({decimal}[0-9]+)?)?"
        )
        has_evidence = re.search(evidence_pattern, "|".join(texts))
        if has_evidence and all(map(number_pattern.fullmatch, texts)):
            return [re.sub(thousands, "", text) for text in texts]
    return texts


def _parse_numbers(table: EncodedTable, column: int) -> Floats:
    """Return the value of each cell of `column`, with NaN for a cell that is not a number."""
    texts = normalize_column_texts(table, column)
    distinct_values = np.array(list(map(parse_float, texts)), dtype=np.float64)
    values: Floats = distinct_values[table.get_column_codes(column)]
    return values


def _validate_cells(
    table: EncodedTable, column: int, is_valid: Array, option: str, expected: str
) -> None:
    if not is_valid.all():
        row = int(np.argmin(is_valid))
        text = quote_value(table.get_cell_text(row, column))
        raise InputError(
            f"{table.format_location(row, column)}: found {text}, but {option} requires a "
            f"non-negative {expected}."
        )
