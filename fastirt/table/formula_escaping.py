"""Escaping of text that a spreadsheet would evaluate as a formula (CSV injection).

Such text is prefixed with an apostrophe. Text that already looks escaped is prefixed too, which
makes `unescape_formula` an exact inverse. Negative numbers are not formulas and are unchanged.
"""

import re

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import ArrayLike

_OPERATORS = "=+-@\uff1d\uff0b\uff0d\uff20"  # with their full-width forms
_FORMULA_PREFIXES = _OPERATORS + "\t\r\n"
_FORMULA_PATTERN = rf"[' ]*(?!-[0-9]+(\.[0-9]+)?\Z)[{re.escape(_FORMULA_PREFIXES)}]"
_SEPARATORS = ";\t\r\n"
_AFTER_SEPARATOR = f"(?<=[{_SEPARATORS}])"
_BEFORE_OPERATOR = rf"(?=['\" ]*[{re.escape(_OPERATORS)}])"


def escape_formulas(texts: ArrayLike) -> list[str]:
    """Return `texts` as strings that are safe to write to a CSV file."""
    text_array = np.asarray(texts, dtype=StringDType())
    escaped_texts: list[str] = text_array.tolist()
    first_code_points = text_array.astype("U1").view(np.uint32)
    prefixes = list(map(ord, _FORMULA_PREFIXES + "' "))
    is_candidate = np.isin(first_code_points, prefixes, kind="table")  # "sort" imports numpy.ma
    for index in np.flatnonzero(is_candidate):
        if re.match(_FORMULA_PATTERN, escaped_texts[index]):
            escaped_texts[index] = "'" + escaped_texts[index]
    # A spreadsheet that splits at semicolons or tabs honors quotes only in the first column, so
    # in other columns a separator inside a text starts a new cell.
    joined_text = "".join(escaped_texts)
    if any(separator in joined_text for separator in _SEPARATORS):
        return [re.sub(_AFTER_SEPARATOR + _BEFORE_OPERATOR, "'", text) for text in escaped_texts]
    return escaped_texts


def unescape_formula(text: str) -> str:
    """Return `text` without the apostrophes that `escape_formulas` inserted."""
    if "'" not in text:
        return text
    text = re.sub(f"{_AFTER_SEPARATOR}'{_BEFORE_OPERATOR}", "", text)
    return text[1:] if text.startswith("'") and re.match(_FORMULA_PATTERN, text) else text
