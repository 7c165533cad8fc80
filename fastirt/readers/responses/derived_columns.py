"""Detection, from their values, of columns that are totals, means or pass/fail classifications."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from fastirt.data.labels import normalize_code, parse_float
from fastirt.data.name_matching import extract_stem, flag_numbered_names
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option
from fastirt.readers.recoding.categories import BINARY_LABEL_PAIRS
from fastirt.readers.recoding.missing_codes import MissingCodeMap, build_missing_code_map
from fastirt.readers.responses.id_detection import compute_lower_median
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Floats, select_spaced_indices

_MAX_SAMPLE_ROW_COUNT = 400
_MAX_CANDIDATE_COUNT = 20
_MAX_REGRESSOR_COUNT = 200
_MIN_ROW_COUNT = 5
_MIN_RESIDUAL_DEGREES = 10  # distinct rows beyond the number of coefficients
_MAX_RELATIVE_RESIDUAL = 0.02  # of the column's sd; enough for a mean rounded to two decimals
_MIN_COEFFICIENT = 1e-3
_MAX_MISMATCH_PROPORTION = 0.05  # of the non-zero totals, some of which may be added up wrongly
_CUT_SCORE_WINDOW = 0.5  # in sds of the total, on each side of a cut score
_MIN_CUT_SCORE_PATTERNS = 20  # distinct response patterns within that window
_MIN_CUT_SCORE_SIDE_PATTERNS = 5
_BINARY_SCORES = {label: score for pair in BINARY_LABEL_PAIRS for score, label in enumerate(pair)}


def find_derived_columns(
    table: EncodedTable, columns: Sequence[int], options: DataOptions
) -> list[int]:
    """Return those of `columns` that are linear functions of at least two of the others.

    These include the total of all items or of a subscale, with or without reverse scoring. A
    binary column that a cut score on the total determines is returned too. The codes of --missing
    and --wrong in `options` count as empty cells.
    """
    if len(columns) < 3 or table.row_count < _MIN_ROW_COUNT:
        return []
    missing_code_map = build_missing_code_map(
        parse_list_option(options.missing), parse_list_option(options.wrong)
    )

    @cache
    def parse_texts(texts: tuple[str, ...], missing_texts: frozenset[str]) -> Floats:
        return np.array(
            [
                np.nan if text in missing_texts else _parse_score(text, missing_code_map)
                for text in texts
            ]
        )

    # A total has more distinct values than an item, which spares most tables the regression.
    text_counts = [len(table.distinct_texts[column]) for column in columns]
    names = [table.header[column] for column in columns]
    candidates = _select_candidates(names, text_counts)
    binary_candidates = _select_binary_candidates(names, text_counts)
    if not candidates and not binary_candidates:
        return []
    rows = select_spaced_indices(min(table.row_count, _MAX_SAMPLE_ROW_COUNT), table.row_count)
    codes = table.codes[rows]
    values = np.full((len(rows), len(columns)), np.nan)
    value_counts = np.array(text_counts)
    for index, column in enumerate(columns):
        if not table.exceeds_code_limit(column):
            missing_texts = table.get_column_metadata(column).missing_codes
            scores = parse_texts(table.distinct_texts[column], missing_texts)
            values[:, index] = scores[codes[:, column]]
            value_counts[index] = np.count_nonzero(~np.isnan(scores))
    is_regressor = ~np.isnan(values).all(axis=0)
    derived_indices = []
    for index in candidates:
        is_narrower = is_regressor & (value_counts < value_counts[index])
        has_value = ~np.isnan(values[:, index])
        if _is_derived(values[has_value, index], values[has_value][:, is_narrower]):
            derived_indices.append(index)
    is_regressor[derived_indices] = False
    scores = np.where(is_regressor, np.nan_to_num(values), 0)
    totals = scores.sum(axis=1)
    derived_indices += [
        index
        for index in binary_candidates
        if is_regressor[index]
        and value_counts[index] == 2
        and _is_classification(values[:, index], totals - scores[:, index], scores)
    ]
    return sorted(columns[index] for index in derived_indices)


def _select_binary_candidates(names: Sequence[str], text_counts: list[int]) -> list[int]:
    """Return the indices of the columns outside a numbered series that may have two values."""
    if len(names) > _MAX_REGRESSOR_COUNT:
        return []
    # The texts are the empty one, two values and at most one missing-value code.
    return [
        index
        for index, is_in_series in enumerate(flag_numbered_names(names))
        if not is_in_series and 3 <= text_counts[index] <= 4
    ]


def _is_classification(target: Floats, rest_scores: Floats, scores: Floats) -> bool:
    """Return whether a cut score on `rest_scores` determines the binary `target`.

    An item can also separate a small sample, or a Guttman scale. It cannot separate many distinct
    rows of `scores` near the cut score, where either response to it is probable.
    """
    low_rows = np.flatnonzero(target == np.nanmin(target))
    high_rows = np.flatnonzero(target > np.nanmin(target))
    if not len(high_rows):
        return False
    if rest_scores[low_rows[0]] > rest_scores[high_rows[0]]:
        rest_scores = -rest_scores  # the higher value of `target` denotes failure
    gap_start = rest_scores[low_rows].max()
    gap_end = rest_scores[high_rows].min()
    if gap_start >= gap_end:
        return False
    distances = np.abs(rest_scores - (gap_start + gap_end) / 2)
    is_near = distances <= _CUT_SCORE_WINDOW * rest_scores.std()
    pattern_counts = [
        len({row.tobytes() for row in scores[rows[is_near[rows]]]})
        for rows in (low_rows, high_rows)
    ]
    return (
        sum(pattern_counts) >= _MIN_CUT_SCORE_PATTERNS
        and min(pattern_counts) >= _MIN_CUT_SCORE_SIDE_PATTERNS
    )


def _select_candidates(names: Sequence[str], text_counts: list[int]) -> list[int]:
    """Return the indices of the columns that may be totals, in decreasing `text_counts`."""
    median_count = compute_lower_median(text_counts)
    candidates = [index for index, count in enumerate(text_counts) if count > median_count]
    if not candidates:
        return []
    # In a numbered series of items, one with a few more categories is common, and a total is not.
    stems = list(map(extract_stem, names))
    item_stems = {
        stem for stem, count in zip(stems, text_counts, strict=True) if count <= median_count
    } - {None}
    candidates = [
        index
        for index in candidates
        if stems[index] not in item_stems or text_counts[index] > 2 * median_count
    ]
    return sorted(candidates, key=lambda index: -text_counts[index])[:_MAX_CANDIDATE_COUNT]


def _parse_score(text: str, missing_code_map: MissingCodeMap) -> float:
    """Return the number that `text` adds to a total, or NaN if it is no numeric response."""
    code = normalize_code(text)
    value = None if code in missing_code_map else _BINARY_SCORES.get(code, parse_float(text))
    return value if value is not None and abs(value) < 1e9 else np.nan


def _is_derived(target: Floats, regressors: Floats) -> bool:
    """Return whether `target` is a linear function of at least two columns of `regressors`."""
    if len(target) < _MIN_ROW_COUNT or regressors.shape[1] < 2 or np.ptp(target) == 0:
        return False
    filled_regressors = np.nan_to_num(regressors)
    mismatch_count = np.count_nonzero(~np.isclose(filled_regressors.sum(axis=1), target))
    if mismatch_count <= _MAX_MISMATCH_PROPORTION * np.count_nonzero(target):
        return True
    if regressors.shape[1] > _MAX_REGRESSOR_COUNT:
        return False
    # A total may count an empty cell as 0, or be prorated, which leaves only complete rows exact.
    is_complete = ~np.isnan(regressors).any(axis=1)
    return (
        _is_sum_of_adjacent_columns(target, filled_regressors)
        or _fits_exactly(target, filled_regressors)
        or (not is_complete.all() and _fits_exactly(target[is_complete], regressors[is_complete]))
    )


def _is_sum_of_adjacent_columns(target: Floats, regressors: Floats) -> bool:
    """Return whether `target` sums 3 or more adjacent columns; it needs fewer rows than a fit."""
    if len({row.tobytes() for row in regressors}) < _MIN_RESIDUAL_DEGREES:
        return False
    # Equal columns have equal projections on `weights`, so only the matches need a comparison.
    weights = np.cos(np.arange(len(target)))
    prefix_sums = np.concatenate([[0], np.cumsum(weights @ regressors)])
    is_match = np.isclose(prefix_sums - prefix_sums[:, None], weights @ target)
    return any(
        np.allclose(regressors[:, start:stop].sum(axis=1), target)
        for start, stop in np.argwhere(np.triu(is_match, 3))
    )


def _fits_exactly(target: Floats, regressors: Floats) -> bool:
    min_row_count = regressors.shape[1] + _MIN_RESIDUAL_DEGREES
    if len({row.tobytes() for row in regressors}) < min_row_count:
        return False
    centered_regressors = regressors - regressors.mean(axis=0)
    centered_target = target - target.mean()
    gram_matrix = centered_regressors.T @ centered_regressors + 1e-8 * np.eye(regressors.shape[1])
    coefficients = np.linalg.solve(gram_matrix, centered_regressors.T @ centered_target)
    residuals = centered_target - centered_regressors @ coefficients
    is_exact = residuals.std() < _MAX_RELATIVE_RESIDUAL * target.std()
    return bool(is_exact and np.count_nonzero(np.abs(coefficients) > _MIN_COEFFICIENT) >= 2)
