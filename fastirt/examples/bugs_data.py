"""The data and initial values of LSAT and Bones, read from BUGS lists.

The bundled lists are those of the BUGS Examples, volume 1 (Spiegelhalter, Thomas, Best and Gilks).
LSAT: Bock and Lieberman (1970). Bones: items by Roche et al. (1975), grades from Thissen (1986).
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import MISSING_CATEGORY
from fastirt.examples.bugs_parser import BugsList, parse_bugs_list, read_bugs_list
from fastirt.utils.arrays import Array, Floats, Indices
from fastirt.utils.output_paths import FilePath

MAX_STUDENT_COUNT = 2**31 - 1
ROW_MAJOR_HINT = "arrays fill row by row"


class LsatData(NamedTuple):
    """The response patterns of the LSAT example and their frequencies."""

    patterns: NDArray[np.uint8]  # (pattern, item), 0 or 1
    counts: Indices  # the number of students with each pattern; may be 0


class LsatInits(NamedTuple):
    """Initial values of the LSAT example. A field is None if the list omits it; NA is NaN."""

    alpha: Floats | None = None
    beta: float | None = None
    theta: Floats | None = None  # one for each student, in the order of the patterns


class BonesData(NamedTuple):
    """The item parameters and grades of the Bones example."""

    slope: Floats  # one for each item
    thresholds: Floats  # item by item; an item has one fewer than it has categories
    category_counts: Indices  # one for each item
    category_matrix: NDArray[np.uint8]  # (child, item), from 0; MISSING_CATEGORY where missing


def read_lsat_data(path: FilePath | None = None) -> LsatData:
    """Read the list at `path`, or the bundled one.

    It has the patterns `response`, with counts `m`, cumulative counts `culm`, or both.
    """
    bugs_list = _read_bundled_list("lsat.data.txt") if path is None else read_bugs_list(path)
    bugs_list.normalize_names("N", "R", "T", "m", "culm", "response")
    response = bugs_list.get_array("response", (None, None), "patterns by items")
    pattern_count, item_count = response.shape
    _validate_declared_size(bugs_list, "R", pattern_count, "rows of response")
    _validate_declared_size(bugs_list, "T", item_count, "columns of response")
    bugs_list.validate_values("response", (response == 0) | (response == 1), "0 or 1")
    patterns = response.astype(np.uint8)
    _validate_distinct_patterns(bugs_list, patterns)
    counts = _read_pattern_counts(bugs_list, pattern_count)
    _validate_declared_size(bugs_list, "N", int(counts.sum()), "students in the counts")
    return LsatData(patterns, counts)


def _validate_distinct_patterns(bugs_list: BugsList, patterns: NDArray[np.uint8]) -> None:
    first_rows: dict[bytes, int] = {}
    for row, pattern in enumerate(patterns):
        if (first_row := first_rows.setdefault(pattern.tobytes(), row)) != row:
            bugs_list.raise_error(
                bugs_list.entries["response"].value_offsets[row, 0],
                f"row {row + 1} of response repeats row {first_row + 1}. "
                f"Give each pattern once, with its total count ({ROW_MAJOR_HINT}).",
            )


def _read_pattern_counts(bugs_list: BugsList, pattern_count: int) -> Indices:
    def read_counts(name: str, description: str) -> Indices:
        values = bugs_list.get_array(name, (pattern_count,), description)
        is_valid = _is_integer_between(values, 0, MAX_STUDENT_COUNT)
        bugs_list.validate_values(name, is_valid, f"a whole number from 0 to {MAX_STUDENT_COUNT:,}")
        return values.astype(np.intp)

    if "culm" in bugs_list:
        cumulative_counts = read_counts("culm", "a cumulative count for each row of response")
        counts = np.diff(cumulative_counts, prepend=0)
        bugs_list.validate_values(
            "culm", counts >= 0, "no less than the one before, since it is cumulative"
        )
        if "m" in bugs_list:
            is_equal = read_counts("m", "a count for each row of response") == counts
            expected = (
                f"{counts[is_equal.argmin()]}, the difference between consecutive values of culm"
            )
            bugs_list.validate_values("m", is_equal, expected)
    else:
        counts = read_counts(
            "m", "a count for each row of response; or give their cumulative sum as culm"
        )
    if not counts.any():
        bugs_list.raise_error(bugs_list.offset, "every count is 0, so there are no students.")
    return counts


def read_lsat_inits(path: FilePath, data: LsatData) -> LsatInits:
    """Read any of `alpha`, `beta` and `theta` for `data` from the list at `path`.

    `theta.new` is validated but not returned, because each draw of it is independent.
    """
    bugs_list = read_bugs_list(path)
    bugs_list.normalize_names("alpha", "beta", "theta", "theta.new")
    alpha = None
    if "alpha" in bugs_list:
        alpha = bugs_list.get_array("alpha", (data.patterns.shape[1],), "one for each item")
    beta = None
    if "beta" in bugs_list:
        slope = bugs_list.get_array("beta", (1,), "the slope that the items share")
        bugs_list.validate_values("beta", np.isnan(slope) | (slope > 0), "a number above 0")
        beta = float(slope[0])
    theta = None
    if "theta" in bugs_list:
        theta = bugs_list.get_array("theta", (int(data.counts.sum()),), "one for each student")
    if "theta.new" in bugs_list:
        bugs_list.get_array("theta.new", (1,), "a new student's ability")
    return LsatInits(alpha, beta, theta)


def read_bones_data(path: FilePath | None = None) -> BonesData:
    """Read the list at `path`, or the bundled one.

    It has the grades `grade`, on items with slopes `delta`, `ncat` grades and thresholds `gamma`.
    """
    bugs_list = _read_bundled_list("bones.data.txt") if path is None else read_bugs_list(path)
    bugs_list.normalize_names("nChild", "nInd", "gamma", "delta", "ncat", "grade")
    grade = bugs_list.get_array("grade", (None, None), "children by items")
    child_count, item_count = grade.shape
    _validate_declared_size(bugs_list, "nChild", child_count, "rows of grade")
    _validate_declared_size(bugs_list, "nInd", item_count, "columns of grade")
    slope = bugs_list.get_array("delta", (item_count,), "a slope for each column of grade")
    bugs_list.validate_values("delta", slope > 0, "a number above 0")
    category_counts = _read_category_counts(bugs_list, item_count)
    thresholds = _read_thresholds(bugs_list, category_counts)
    _validate_grades(bugs_list, grade, category_counts)
    category_matrix = np.where(np.isnan(grade), MISSING_CATEGORY, grade - 1)
    return BonesData(
        slope, thresholds, category_counts, category_matrix.astype(np.uint8, order="C")
    )


def _read_category_counts(bugs_list: BugsList, item_count: int) -> Indices:
    values = bugs_list.get_array(
        "ncat", (item_count,), "the number of grades for each column of grade"
    )
    is_valid = _is_integer_between(values, 2, MISSING_CATEGORY)
    bugs_list.validate_values("ncat", is_valid, f"a whole number from 2 to {MISSING_CATEGORY}")
    return values.astype(np.intp)


def _read_thresholds(bugs_list: BugsList, category_counts: Indices) -> Floats:
    gamma = bugs_list.get_array(
        "gamma", (len(category_counts), None), "a row of thresholds for each item"
    )
    column_count = gamma.shape[1]
    bugs_list.validate_values(
        "ncat",
        category_counts <= column_count + 1,
        f"at most {column_count + 1}, one more than the columns of gamma",
    )
    is_threshold = np.arange(column_count) < category_counts[:, None] - 1
    rule = f"an item has ncat - 1 thresholds, then NA ({ROW_MAJOR_HINT})"
    bugs_list.validate_values("gamma", ~(is_threshold & np.isnan(gamma)), f"a number: {rule}")
    bugs_list.validate_values("gamma", is_threshold | np.isnan(gamma), f"NA: {rule}")
    is_ordered = ~is_threshold
    is_ordered[:, 0] = True
    is_ordered[:, 1:] |= gamma[:, 1:] > gamma[:, :-1]
    bugs_list.validate_values(
        "gamma", is_ordered, f"more than the threshold before it ({ROW_MAJOR_HINT})"
    )
    thresholds: Floats = gamma[is_threshold]
    return thresholds


def read_bones_inits(path: FilePath, data: BonesData) -> Floats:
    """Read each child's initial `theta` for `data` from the list at `path`; NaN if not given.

    Initial grades are validated but not used.
    """
    return _extract_initial_theta(read_bugs_list(path), data)


def read_bundled_bones_inits(data: BonesData) -> list[Floats]:
    """Read the example's two sets of initial thetas. `data` must be the bundled data."""
    return [
        _extract_initial_theta(_read_bundled_list(file_name), data)
        for file_name in ("bones.inits1.txt", "bones.inits2.txt")
    ]


def _extract_initial_theta(bugs_list: BugsList, data: BonesData) -> Floats:
    bugs_list.normalize_names("theta", "grade")
    child_count = len(data.category_matrix)
    if "grade" in bugs_list:
        grade = bugs_list.get_array(
            "grade", data.category_matrix.shape, "children by items, as in the data"
        )
        is_allowed = np.isnan(grade) | (data.category_matrix == MISSING_CATEGORY)
        bugs_list.validate_values("grade", is_allowed, "NA, since the data give this grade")
        _validate_grades(bugs_list, grade, data.category_counts)
    if "theta" in bugs_list:
        return bugs_list.get_array("theta", (child_count,), "one for each child")
    return np.full(child_count, np.nan)


def _validate_grades(bugs_list: BugsList, grade: Floats, category_counts: Indices) -> None:
    is_valid = np.isnan(grade) | _is_integer_between(grade, 1, category_counts)
    first_invalid_item = is_valid.argmin() % len(category_counts)
    max_grade = category_counts[first_invalid_item]
    bugs_list.validate_values(
        "grade", is_valid, f"NA or a whole number from 1 to {max_grade}, this item's ncat"
    )


def _validate_declared_size(bugs_list: BugsList, name: str, size: int, counted_noun: str) -> None:
    """The entry `name` is optional, since the arrays determine `size`, but it must agree."""
    if name in bugs_list:
        description = f"the number of {counted_noun}"
        declared_size = bugs_list.get_array(name, (1,), description)
        bugs_list.validate_values(name, declared_size == size, f"{size}, {description}")


def _is_integer_between(values: Floats, minimum: int, maximum: int | Indices) -> Array:
    return np.asarray((values >= minimum) & (values <= maximum) & (values == np.floor(values)))


def _read_bundled_list(file_name: str) -> BugsList:
    text = Path(__file__).with_name(file_name).read_text(encoding="utf-8")
    return parse_bugs_list(text, file_name)
