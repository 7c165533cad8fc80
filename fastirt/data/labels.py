"""Parsing, normalization and ordering of cell texts and group labels."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import normalize

import numpy as np

from fastirt.data.categorical import CategoricalColumn
from fastirt.utils.arrays import Indices

NA_SPELLINGS = frozenset(["", ".", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#null!"])
BLANK_GROUP_NAME = "(blank)"
MAX_GROUP_COUNT = 1000

_FLOAT_PATTERN = re.compile(r"[+-]?([0-9]++([.,][0-9]*+)?|[.,][0-9]++)([eE][+-]?[0-9]++)?")
_INTEGER_PATTERN = re.compile(r"-?[0-9]{1,15}")
_BOOLEAN_CODES = {"false": "0", "true": "1"}


def parse_float(text: str) -> float | None:
    """Parse `text` as a number with a decimal point or comma. Return None if it is invalid."""
    text = normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if _FLOAT_PATTERN.fullmatch(text) else None


def parse_integer(text: str) -> int | None:
    """Parse `text` as an integer, such as ``3`` or ``3.0``. Return None if it is invalid."""
    code = normalize_code(text)
    return int(code) if _INTEGER_PATTERN.fullmatch(code) else None


def normalize_text(text: str) -> str:
    """Normalize the letter case, the whitespace and the Unicode form (NFKC) of `text`."""
    return " ".join(normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=4096)
def normalize_code(text: str) -> str:
    """Return the canonical spelling of the code `text`: ``1.0``, ``01`` and ``TRUE`` give ``1``."""
    value = parse_float(text)
    if value is None:
        word = normalize_text(text)
        return _BOOLEAN_CODES.get(word, word)
    return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)


def is_blank(text: str) -> bool:
    """Return whether `text` is empty or one of `NA_SPELLINGS`, in any letter case."""
    return text.casefold() in NA_SPELLINGS


def collect_codes(texts: Iterable[str]) -> set[str]:
    """Return the result of `normalize_code` for each of `texts` that is not blank."""
    return {normalize_code(text) for text in texts if not is_blank(text)}


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Sort `labels` in natural order.

    Numbers come first, by value; then words, with ``wave2`` before ``wave10``; then the empty
    label.
    """
    return sorted(labels, key=_compute_natural_sort_key)


def _compute_natural_sort_key(label: str) -> tuple[bool, bool, float, list[int | str], str]:
    # Splitting on a capture group puts the digit sequences at the odd indices.
    parts = re.split("([0-9]{1,15})", normalize_text(label))
    tokens = [int(part) if index % 2 else part for index, part in enumerate(parts)]
    value = parse_float(label)
    return not label, value is None, value or 0, tokens, label


def format_group_name(label: str) -> str:
    """Return the display name of the group with this `label`, which may be empty."""
    return label or BLANK_GROUP_NAME


def encode_groups(column: CategoricalColumn) -> tuple[tuple[str, ...], Indices]:
    """Return the group names of `column` in the order of `sort_labels`, and each row's group."""
    sorted_labels = sort_labels(column.labels)
    label_ranks = {label: rank for rank, label in enumerate(sorted_labels)}
    group_indices = np.array([label_ranks[label] for label in column.labels], dtype=np.intp)
    return tuple(map(format_group_name, sorted_labels)), group_indices[column.codes]


def find_group_index(group_names: Sequence[str], reference: str) -> int | None:
    """Return the index of `reference` in `group_names`, or None unless exactly one matches.

    An exact match takes precedence over a match after `normalize_code`.
    """
    indices = [index for index, name in enumerate(group_names) if name == reference]
    if not indices:
        code = normalize_code(reference)
        indices = [index for index, name in enumerate(group_names) if normalize_code(name) == code]
    return indices[0] if len(indices) == 1 else None
