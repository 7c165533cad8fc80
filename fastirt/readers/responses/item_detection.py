"""Checks that the columns of a wide table are the items of one test when --items is not given."""

import re
from collections import Counter
from collections.abc import Sequence
from glob import escape

from fastirt.data.labels import collect_codes, normalize_text
from fastirt.data.name_matching import (
    STEM_PATTERN,
    extract_stem,
    find_pattern_indices,
    flag_numbered_names,
    is_id_name,
    is_marked_item_name,
)
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.readers.responses.derived_columns import find_derived_columns
from fastirt.readers.responses.id_detection import (
    MAX_TYPICAL_CATEGORY_COUNT,
    compute_lower_median,
    has_repeated_ids,
    has_row_numbers,
)
from fastirt.readers.responses.layout_checks import format_long_hint
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value

_FREQUENCY_NAMES = ("count", "freq", "frequency", "n")
_BACKGROUND_NAME_PATTERN = (
    "age|booklet|class|cohort|condition|country|date|education|ethnicity|female|form|gender|grade"
    "|group|language|male|race|region|school|score|sex|site|sum|theta|time|total|treatment|wave"
    "|weight|year|" + "|".join(_FREQUENCY_NAMES)
)
_SCORE_WORD_PATTERN = (
    "(free|short)?(answer|response)|ended|free|grade|item|marks?|part|points?|pts|question|rating"
    "|score|short|task"
)
_PREFIX_PATTERN = re.compile(r"([^\W_]+[\W_])")  # such as "anx_" in "anx_sleep"
_DIGITS = frozenset("0123456789")
_MIN_RATING_CODE_COUNT = 4
_MIN_DOMINANT_PROPORTION = 0.75  # a stem or prefix is dominant if this many of the names share it


def validate_wide_format(
    table: EncodedTable, id_column: int, item_names: Sequence[str], split_column: str | None
) -> None:
    """Reject a `table` that may be long: its IDs repeat, and `item_names` are not all numbered."""
    if has_repeated_ids(table, id_column, split_column) and not all(
        flag_numbered_names(item_names)
    ):
        raise InputError(
            f"{table.source_name}: the IDs in {quote_value(table.header[id_column])} repeat. "
            f"{format_long_hint(table, id_column, None)} Otherwise name the items with --items."
        )


def is_rater_score_name(name: str) -> bool:
    """Return whether `name` denotes the score of an essay, and not its topic, rater or length."""
    if not is_marked_item_name(name):
        return False
    return all(
        len(word) == 1 or is_marked_item_name(word) or re.fullmatch(_SCORE_WORD_PATTERN, word)
        for word in re.findall(r"[^\W\d_]+", name.casefold())
    )


def validate_item_columns(
    table: EncodedTable, columns: Sequence[int], options: DataOptions
) -> None:
    """Reject `columns` unless all resemble items, and suggest an --items for those that do."""
    names = [table.header[column] for column in columns]
    series_flags = flag_numbered_names(names)
    name_flags = _flag_atypical_names(names, series_flags)
    column_texts = [table.distinct_texts[column] for column in columns]
    value_flags = _flag_atypical_values(column_texts, series_flags)
    item_names = []
    non_item_names = []
    for index, column in enumerate(columns):
        is_row_number = len(columns) > 1 and has_row_numbers(table, column)
        has_atypical_name = name_flags[index] and not is_rater_score_name(names[index])
        if has_atypical_name or value_flags[index] or is_row_number:
            non_item_names.append(names[index] or f"column {column + 1}")
        else:
            item_names.append(names[index])
    if not non_item_names:
        return
    # Totals are excluded later, so they need no option.
    if derived_columns := find_derived_columns(table, columns, options):
        validate_item_columns(
            table, [column for column in columns if column not in derived_columns], options
        )
    else:
        raise _build_non_item_error(table, item_names, non_item_names)


def _build_non_item_error(
    table: EncodedTable, item_names: list[str], non_item_names: list[str]
) -> InputError:
    verb = "do" if len(non_item_names) > 1 else "does"
    prefix = f"{table.source_name}: {format_name_list(non_item_names)} {verb} not look like"
    id_columns = [column for column, name in enumerate(table.header) if name and is_id_name(name)]
    has_series = any(flag_numbered_names(item_names))
    if id_columns and not has_series and has_repeated_ids(table, id_columns[0], None):
        return InputError(
            f"{prefix} items. {format_long_hint(table, id_columns[0], None)} Otherwise name the "
            "items with --items."
        )
    if not item_names:
        return InputError(f"{prefix} items. Name the items with --items.")
    suggested_options = (
        f"--items {format_shell_argument(_suggest_item_patterns(table.header, item_names))}"
    )
    frequency_names = [name for name in non_item_names if normalize_text(name) in _FREQUENCY_NAMES]
    if frequency_names:
        count_argument = format_shell_argument(frequency_names[:1])
        return InputError(
            f"{prefix} the other {len(item_names):,} columns. If {frequency_names[0]} is the "
            f"number of persons in each row, pass {suggested_options} --count {count_argument}. "
            f"If it is not, pass {suggested_options}. If every column is an item, pass "
            "--items '*'."
        )
    return InputError(
        f"{prefix} the other {len(item_names):,} columns. To use only those as items, pass "
        f"{suggested_options}. If every column is an item, pass --items '*'."
    )


def _flag_atypical_names(names: Sequence[str], series_flags: Sequence[bool]) -> list[bool]:
    """Return whether each of `names` departs from the naming scheme of the others."""
    min_dominant_count = _MIN_DOMINANT_PROPORTION * len(names)
    if 2 * sum(series_flags) >= len(names):
        stems = list(map(extract_stem, names))
        stem_counts = Counter(stem for stem in stems if stem is not None)
        has_dominant_series = max(stem_counts.values()) >= min_dominant_count
        return [
            stem is None or (has_dominant_series and not is_in_series)
            for stem, is_in_series in zip(stems, series_flags, strict=True)
        ]
    matches = [_PREFIX_PATTERN.match(normalize_text(name)) for name in names]
    prefixes = [match[1] if match else None for match in matches]
    modal_prefix, modal_count = Counter(prefixes).most_common(1)[0]
    has_dominant_prefix = modal_prefix is not None and modal_count >= min_dominant_count
    return [
        not name
        or bool(re.fullmatch(_BACKGROUND_NAME_PATTERN, normalize_text(name)))
        or is_id_name(name)
        or (has_dominant_prefix and prefix != modal_prefix)
        for name, prefix in zip(names, prefixes, strict=True)
    ]


def _flag_atypical_values(
    column_texts: Sequence[tuple[str, ...]], series_flags: Sequence[bool]
) -> list[bool]:
    """Return whether each column has far more or fewer codes than the median, or unshared ones."""
    codes_by_texts = {texts: collect_codes(texts) for texts in set(column_texts)}
    median_code_count = compute_lower_median([len(codes_by_texts[texts]) for texts in column_texts])
    column_counts_by_code: Counter[str] = Counter()
    for texts, column_count in Counter(column_texts).items():
        column_counts_by_code.update(dict.fromkeys(codes_by_texts[texts], column_count))

    def is_atypical(codes: set[str], is_in_series: bool) -> bool:
        code_limit = 2 * MAX_TYPICAL_CATEGORY_COUNT if is_in_series else MAX_TYPICAL_CATEGORY_COUNT
        if len(codes) > max(3 * median_code_count, code_limit):
            return True
        if not is_in_series and len(codes) <= 2 and median_code_count >= _MIN_RATING_CODE_COUNT:
            return True  # a status or a flag among ratings
        unshared_codes = [
            code for code in codes if column_counts_by_code[code] == 1 and code not in _DIGITS
        ]
        return not is_in_series and len(column_texts) > 2 and 2 * len(unshared_codes) > len(codes)

    return [
        is_atypical(codes_by_texts[texts], is_in_series)
        for texts, is_in_series in zip(column_texts, series_flags, strict=True)
    ]


def _suggest_item_patterns(header: Sequence[str], item_names: Sequence[str]) -> list[str]:
    """Return a short list of globs and names that selects exactly `item_names` from `header`."""
    names_by_stem: dict[str, list[str]] = {}
    for name in item_names:
        match = STEM_PATTERN.match(name) or _PREFIX_PATTERN.match(name)
        names_by_stem.setdefault(match[1] if match else name, []).append(name)
    patterns = []
    for stem, names in names_by_stem.items():
        glob = _find_exact_glob(header, stem, names) if len(names) > 1 else None
        patterns += names if glob is None else [glob]
    return patterns


def _find_exact_glob(header: Sequence[str], stem: str, names: list[str]) -> str | None:
    for suffix in ("*", "[0-9]*"):
        glob = escape(stem) + suffix
        if [header[column] for column in find_pattern_indices(header, [glob])] == names:
            return glob
    return None
