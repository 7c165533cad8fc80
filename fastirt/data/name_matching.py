"""Lookup of columns and items by name or glob pattern, and classification of column names."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import translate

from fastirt.data.labels import normalize_text
from fastirt.errors import InputError
from fastirt.utils.formatting import format_name_list, quote_value

# Group 1 is the stem: the text before the first digit, such as "q" in "q12".
STEM_PATTERN = re.compile(r"(\D*)\d")

_ID_WORDS = (
    "person|subject|student|pupil|respondent|participant|examinee|candidate|patient|user|case|row"
    "|rownames|index|name|model"
)
_ID_NAME_PATTERN = re.compile(rf"(?i:|unnamed: 0|(.*[\W_])?id|({_ID_WORDS})(id)?)|.*[a-z]I[Dd]")
_ITEM_HEADING_PATTERN = re.compile(r"(?i)(item|question|variable)[\W_]*(id|name)?")
_NUMBERED_NAME_PATTERN = re.compile(r"(\D+)0*([0-9]+)")
# The names of constructed-response items.
_MARKED_ITEM_PATTERN = (
    r"(?i)(?<![a-z])(essay|open|constructed|free.?response|short.?answer|written|writing|frq|cr)"
    r"(?![a-z])"
)


def is_id_name(name: str) -> bool:
    """Return whether `name` is typical of an ID column. R and pandas leave that column unnamed."""
    return _ID_NAME_PATTERN.fullmatch(name) is not None


def is_item_heading(name: str) -> bool:
    """Return whether `name` is typical of a column that contains item names."""
    return _ITEM_HEADING_PATTERN.fullmatch(name) is not None


def is_marked_item_name(name: str) -> bool:
    """Return whether `name` is typical of an item that a rater scores, such as an essay."""
    return re.search(_MARKED_ITEM_PATTERN, name) is not None


def extract_stem(name: str) -> str | None:
    """Return the case-folded text before the first digit of `name`, or None if it has no digit."""
    match = STEM_PATTERN.match(name)
    return match[1].casefold() if match else None


def flag_numbered_names(names: Sequence[str]) -> list[bool]:
    """Return whether each of `names` shares its stem with another, as q1 does with q2."""
    stems = list(map(extract_stem, names))
    stem_counts = Counter(stems)
    return [stem is not None and stem_counts[stem] > 1 for stem in stems]


def flag_series_members(names: Sequence[str], item_names: Sequence[str]) -> list[bool]:
    """Return whether each of `names` continues a numbered series (q1, q2, ...) of `item_names`."""
    stems = set(map(extract_stem, item_names)) - {None}
    return [extract_stem(name) in stems for name in names]


def find_name_indices(names: Sequence[str], requested_name: str) -> list[int]:
    """Return the indices of `requested_name` in `names`.

    Exact matches take precedence over matches after `normalize_text`.
    """
    if exact_indices := [index for index, name in enumerate(names) if name == requested_name]:
        return exact_indices
    normalized_name = normalize_text(requested_name)
    return [index for index, name in enumerate(names) if normalize_text(name) == normalized_name]


def find_column_index(
    source_name: str, header: Sequence[str], column_name: str, option: str = ""
) -> int:
    """Return the index of `column_name` in `header`.

    Raises `InputError`, which names `source_name` and `option`, unless exactly one column matches.
    """
    indices = find_name_indices(header, column_name)
    if len(indices) == 1:
        return indices[0]
    purpose = f" for {option}" if option else ""
    if indices:
        raise InputError(
            f"{source_name}: {len(indices)} columns are named {quote_value(column_name)}{purpose}."
        )
    raise InputError(
        f"{source_name}: there is no column {quote_value(column_name)}{purpose}. "
        f"The columns are {format_name_list(header, 20)}."
    )


def select_name_indices(
    source_name: str, names: Sequence[str], patterns: Sequence[str], option: str
) -> list[int]:
    """Return the sorted indices of the `names` that match one of the names or globs `patterns`.

    Raises `InputError`, which names `source_name` and `option`, if a pattern matches nothing.
    """
    indices_by_name: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        indices_by_name.setdefault(name, []).append(index)
    selected_indices: set[int] = set()
    for pattern in patterns:
        indices = (
            indices_by_name.get(pattern)
            or find_name_indices(names, pattern)
            or _find_glob_indices(names, pattern)
        )
        if not indices:
            raise InputError(
                f"{source_name}: {option} {quote_value(pattern)} matches none of "
                f"{format_name_list(names, 20)}."
            )
        selected_indices.update(indices)
    return sorted(selected_indices)


def find_pattern_indices(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """Return the result of `select_name_indices`, but ignore the `patterns` that match nothing."""
    selected_indices: set[int] = set()
    for pattern in patterns:
        with suppress(InputError):
            selected_indices.update(select_name_indices("", names, [pattern], ""))
    return sorted(selected_indices)


def _find_glob_indices(names: Sequence[str], pattern: str) -> list[int]:
    # Case-sensitive matches take precedence, so that `A*` selects A1 to A5 and not `age`.
    for flags in (re.NOFLAG, re.IGNORECASE):
        expression = re.compile(translate(pattern), flags)
        if indices := [index for index, name in enumerate(names) if expression.match(name)]:
            return indices
    return []


def match_names(names: Sequence[str], known_names: Sequence[str]) -> list[tuple[int, str]]:
    """Return (index in `names`, known name) for each match, in the order of `known_names`.

    A known name that has no exact match is compared after `normalize_text`.
    """
    ranks = {name: rank for rank, name in enumerate(known_names)}
    matches = [(ranks[name], index) for index, name in enumerate(names) if name in ranks]
    if len(matches) < len(names):
        present_names = set(names)
        unmatched_ranks = {
            normalize_text(name): rank for name, rank in ranks.items() if name not in present_names
        }
        for index, name in enumerate(names):
            if name not in ranks and normalize_text(name) in unmatched_ranks:
                matches.append((unmatched_ranks[normalize_text(name)], index))
    return [(index, known_names[rank]) for rank, index in sorted(matches)]


def match_item_names(names: Sequence[str], known_names: Sequence[str]) -> list[tuple[int, str]]:
    """Return the result of `match_names`, or else match `names` by their numbers.

    If no name matches, a single series such as q1, q2, ... matches the `known_names` 1, 2, ...
    """
    if matches := match_names(names, known_names):
        return matches
    parsed_names = [_NUMBERED_NAME_PATTERN.fullmatch(name) for name in names]
    numbers = [parsed[2] if parsed else "" for parsed in parsed_names]
    stems = {parsed[1].casefold() for parsed in parsed_names if parsed}
    if len(stems) == 1 and set(numbers) <= {*known_names, ""}:
        return match_names(numbers, known_names)
    return []


def match_bank_items(
    source_name: str, names: Sequence[str], bank_items: Sequence[str]
) -> list[tuple[int, str]]:
    """Return the result of `match_item_names`, or raise `InputError` if it is empty.

    The matches are in the order of `bank_items`, so that the column order of the data cannot
    affect the rounding of a score.
    """
    matches = match_item_names(names, bank_items)
    if not matches:
        raise InputError(
            f"{source_name}: none of {format_name_list(names)} is an item of the bank, which has "
            f"{format_name_list(bank_items)}. Items are matched by name."
        )
    return matches
