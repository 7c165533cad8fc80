"""Parses the entries of --regress, and converts each one's column to numbers or factor levels."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.data.categorical import CategoricalColumn
from fastirt.data.labels import normalize_code, parse_float, sort_labels
from fastirt.data.name_matching import select_name_indices
from fastirt.errors import InputError
from fastirt.utils.arrays import Booleans, Floats
from fastirt.utils.formatting import format_shell_argument, quote_value

MAX_COEFFICIENT_COUNT = 1000
MAX_COVARIATE_MAGNITUDE = 1e100

_MODIFIER_PATTERN = r"(?i)(.+):\s*(factor|number|indicator|base\s*=[^:]*|missing\s*=[^:]*)\s*"
_MISSING_CODE_PATTERN = r"9|9+[5-9]|-9+|-([78])\1+|([78])\2\2+"


class RegressionTerm(NamedTuple):
    """A parsed entry such as `books:factor:missing=9`."""

    column: str  # a name or a glob
    kind: str = ""  # "factor" or "number", if the entry specifies it
    base: str | None = None  # the reference level of a factor
    missing_codes: tuple[str, ...] = ()
    has_indicator: bool = False  # whether missing values have indicator coding, and are not imputed


class Regressor(NamedTuple):
    """A person column, as numbers or as the levels of a factor."""

    column: str
    levels: tuple[str, ...]  # a factor's levels, with the base first; empty for a numeric column
    values: Floats  # for each distinct label, its number or level index; NaN if missing
    codes: NDArray[np.int32]  # for each row, the index of its label


def parse_regression_term(entry: str) -> RegressionTerm:
    """Parse `entry`, a column name followed by any number of colon-separated modifiers."""
    match = re.fullmatch(_MODIFIER_PATTERN, entry)
    if match is None:
        return RegressionTerm(entry)
    term = parse_regression_term(match[1].strip())
    modifier, _, value = (part.strip() for part in match[2].partition("="))
    modifier = modifier.lower()
    if modifier == "missing":
        return term._replace(missing_codes=(*term.missing_codes, normalize_code(value)))
    if modifier == "indicator":
        return term._replace(has_indicator=True)
    if modifier == "base":
        return term._replace(kind="factor", base=value)
    return term._replace(kind=modifier)


def list_regression_columns(entries: Sequence[str]) -> list[str]:
    """Return the column names and globs in `entries`, which the reader has to retain."""
    return [parse_regression_term(entry).column for entry in entries]


def resolve_regression_terms(
    entries: Sequence[str], column_names: Sequence[str]
) -> list[RegressionTerm]:
    """Return a term for each of `column_names` that `entries` matches. The last match applies."""
    terms = {
        column_names[index]: term._replace(column=column_names[index])
        for term in map(parse_regression_term, entries)
        for index in select_name_indices("the data", column_names, [term.column], "--regress")
    }
    return list(terms.values())


def format_level_name(column_name: str, level: str) -> str:
    """Return the name of the coefficient of `level` in the factor `column_name`."""
    return f"{column_name}={level}"


def read_regressor(
    term: RegressionTerm,
    column: CategoricalColumn,
    is_included: Booleans,
    stored_coefficient_names: Sequence[str],
) -> Regressor:
    """Convert `column` as `term` specifies.

    Only the rows for which `is_included` holds, those in the likelihood, define a factor's levels.
    The levels are in the order of `stored_coefficient_names`, or in natural order if it is empty.
    """
    values = None if term.kind == "factor" else _parse_plain_numbers(column.labels)
    if values is None:
        labels = [
            "" if normalize_code(label) in term.missing_codes else label for label in column.labels
        ]
        if _is_factor(term, labels):
            return _build_factor(term, labels, column.codes, is_included, stored_coefficient_names)
        values = np.array(list(map(parse_float, labels)), dtype=float)
    for code in term.missing_codes:
        values[values == parse_float(code)] = np.nan
    if np.any(np.abs(values) > MAX_COVARIATE_MAGNITUDE):
        raise InputError(
            f"--regress {quote_value(term.column)} has numbers that are too large to use."
        )
    if not term.kind:
        _validate_no_missing_codes(term, np.unique(values[~np.isnan(values)]))
    return Regressor(term.column, (), values, column.codes)


def _parse_plain_numbers(labels: list[str]) -> Floats | None:
    """Parse a numeric column with the built-in `float`, which is fast; None if that is not safe."""
    try:
        values = np.array([float(label) if label else np.nan for label in labels])
    except ValueError:
        return None
    # `float` also accepts `inf`, `nan` and `1_2`, which are not numbers here.
    blank_count = 1 if "" in labels else 0
    if np.count_nonzero(~np.isfinite(values)) != blank_count or "_" in "".join(labels):
        return None
    return values


def _is_factor(term: RegressionTerm, labels: list[str]) -> bool:
    """Return whether `labels` are levels. Raise `InputError` if they mix words and numbers."""
    if term.kind == "factor":
        return True
    nonblank_labels = [label for label in labels if label]
    words = [label for label in nonblank_labels if parse_float(label) is None]
    if words and (len(words) < len(nonblank_labels) or term.kind == "number"):
        raise InputError(
            f"--regress {quote_value(term.column)}: found {quote_value(words[0])} among numbers. "
            f"If it is a missing code, write {_format_entry(term, f'missing={words[0]}')}; if "
            f"the values are categories, {_format_entry(term, 'factor')}."
        )
    return bool(words)


def _build_factor(
    term: RegressionTerm,
    labels: list[str],
    codes: NDArray[np.int32],
    is_included: Booleans,
    stored_coefficient_names: Sequence[str],
) -> Regressor:
    label_counts = np.bincount(codes[is_included], minlength=len(labels))
    labels_by_code = {
        normalize_code(label): label
        for label, count in zip(labels, label_counts, strict=True)
        if count and label
    }
    if len(labels_by_code) > min(MAX_COEFFICIENT_COUNT, max(int(is_included.sum()) // 2, 32)):
        raise InputError(
            f"--regress {quote_value(term.column)} has {len(labels_by_code):,} different values, "
            "too many to be categories. Omit it, or merge them."
        )
    levels = _sort_levels(term.column, labels_by_code.values(), stored_coefficient_names)
    if term.base is not None:
        base_label = labels_by_code.get(normalize_code(term.base))
        if base_label is None:
            raise InputError(
                f"--regress {quote_value(term.column)}: no person with responses has the base "
                f"level {quote_value(term.base)}."
            )
        levels.remove(base_label)
        levels.insert(0, base_label)
    level_indices = {normalize_code(label): index for index, label in enumerate(levels)}
    values = [level_indices.get(normalize_code(label), np.nan) for label in labels]
    return Regressor(term.column, tuple(levels), np.array(values, dtype=float), codes)


def _sort_levels(
    column_name: str, levels: Iterable[str], stored_coefficient_names: Sequence[str]
) -> list[str]:
    """Sort `levels` as a stored run did, because some format 1 runs have them alphabetically."""
    ranks = {name: rank for rank, name in enumerate(stored_coefficient_names)}
    # The base level has no coefficient, so it sorts first. The sort is stable, so without stored
    # names the natural order remains.
    return sorted(
        sort_labels(levels), key=lambda level: ranks.get(format_level_name(column_name, level), -1)
    )


def _validate_no_missing_codes(term: RegressionTerm, distinct_values: Floats) -> None:
    """Reject outliers such as 9 after 1 to 5, or 999 among ages, which dominate a coefficient."""
    extremes = (*distinct_values[:5].tolist(), *distinct_values[-5:].tolist())
    integer_codes = {value: normalize_code(repr(value)) for value in extremes if value.is_integer()}
    candidates = {
        value: code
        for value, code in integer_codes.items()
        if re.fullmatch(_MISSING_CODE_PATTERN, code)
    }
    if not candidates:
        return
    other_values = distinct_values[~np.isin(distinct_values, list(candidates))]
    if len(other_values) < 2:
        return
    minimum = other_values[0]
    maximum = other_values[-1]
    max_gap = max(2, (maximum - minimum) / 2)
    outliers = [
        code
        for value, code in candidates.items()
        if max(minimum - value, value - maximum) > max_gap
    ]
    if outliers:
        modifiers = ":".join(f"missing={code}" for code in outliers)
        raise InputError(
            f"--regress {quote_value(term.column)}: {outliers[0]} is far from the other "
            f"values, {minimum:g} to {maximum:g}. If it is a missing code, write "
            f"{_format_entry(term, modifiers)}; if the values are categories, "
            f"{_format_entry(term, 'factor')}; if it is a valid number, "
            f"{_format_entry(term, 'number')}."
        )


def _format_entry(term: RegressionTerm, modifier: str) -> str:
    modifiers = [f"missing={code}" for code in term.missing_codes]
    if term.has_indicator:
        modifiers.append("indicator")
    return format_shell_argument([":".join([term.column, *modifiers, modifier])])
