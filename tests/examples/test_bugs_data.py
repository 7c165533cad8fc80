"""The BUGS data and inits lists of LSAT and Bones, both bundled and user-supplied."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fastirt.data.responses import MISSING_CATEGORY
from fastirt.errors import InputError
from fastirt.examples import bugs_data
from tests.support.monte_carlo import REFERENCE_DIRECTORY

BUNDLED_DIRECTORY = Path(bugs_data.__file__).parent
LSAT_DATA = """list(N = 9, R = 3, T = 2, m = c(4, 0, 5), culm = c(4, 4, 9),
response = structure(.Data = c(0, 0, 0, 1, 1, 1), .Dim = c(3, 2)))"""
LSAT_INITS = "list(alpha = c(0.5, NA), beta = 2, theta = 1:9, theta.new = 0)"
BONES_DATA = """list(nChild = 2, nInd = 2, delta = c(0.5, 1.5), ncat = c(2, 3),
gamma = structure(.Data = c(7, NA, 4, 6), .Dim = c(2, 2)),
grade = structure(.Data = c(1, 3, NA, 2), .Dim = c(2, 2)))"""
BONES_INITS = "list(theta = c(5, NA), grade = structure(.Data = c(NA, NA, 2, NA), .Dim = c(2, 2)))"
READERS = {
    LSAT_DATA: bugs_data.read_lsat_data,
    LSAT_INITS: bugs_data.read_lsat_inits,
    BONES_DATA: bugs_data.read_bones_data,
    BONES_INITS: bugs_data.read_bones_inits,
}
DATA_FOR_INITS = {LSAT_INITS: LSAT_DATA, BONES_INITS: BONES_DATA}


@pytest.fixture
def read_list(tmp_path):
    """Return a function that reads one of the four lists above, with `old` replaced by `new`."""

    def read_edited_list(text, old="", new=""):
        assert old in text
        arguments = [read_edited_list(DATA_FOR_INITS[text])] if text in DATA_FOR_INITS else []
        path = tmp_path / "list.txt"
        path.write_text(text.replace(old, new, 1))
        return READERS[text](path, *arguments)

    return read_edited_list


def test_bundled_lsat_data_match_the_reference():
    table = np.loadtxt(REFERENCE_DIRECTORY / "exact_lsat_patterns.csv", delimiter=",", skiprows=1)
    data = bugs_data.read_lsat_data()
    np.testing.assert_array_equal(data.patterns, table[:, :5].astype(np.uint8), strict=True)
    np.testing.assert_array_equal(data.counts, table[:, 5].astype(np.intp), strict=True)


def test_bundled_bones_data_match_the_reference():
    data = bugs_data.read_bones_data()
    imputed = np.loadtxt(REFERENCE_DIRECTORY / "exact_bones_imputed.csv", delimiter=",", skiprows=1)
    missing_cells = np.unique(imputed[:, :2], axis=0) - 1
    np.testing.assert_array_equal(
        np.argwhere(data.category_matrix == MISSING_CATEGORY), missing_cells
    )
    assert data.category_matrix.shape == (13, 34)
    assert data.category_matrix[0, -6:].tolist() == [1, 0, 0, 1, 0, 0]
    assert data.category_counts.tolist() == [2] * 19 + [3] * 8 + [4] + [5] * 6
    assert data.thresholds[18:23].tolist() == [10.7483, 0.3887, 1.0153, 3.2573, 7.0421]
    assert data.slope[19] == 8.1123
    first_inits, second_inits = bugs_data.read_bundled_bones_inits(data)
    assert first_inits.tolist() == [0.5, 1, 2, 3, 5, 6, 7, 8, 9, 12, 13, 16, 18]
    assert second_inits.tolist() == list(range(1, 14))


def test_explicit_paths_to_bundled_files_give_the_defaults():
    bones_data = bugs_data.read_bones_data(BUNDLED_DIRECTORY / "bones.data.txt")
    lsat_data = bugs_data.read_lsat_data(BUNDLED_DIRECTORY / "lsat.data.txt")
    initial_ages = bugs_data.read_bones_inits(BUNDLED_DIRECTORY / "bones.inits1.txt", bones_data)
    np.testing.assert_equal(bones_data, bugs_data.read_bones_data())
    np.testing.assert_equal(lsat_data, bugs_data.read_lsat_data())
    np.testing.assert_equal(initial_ages, bugs_data.read_bundled_bones_inits(bones_data)[0])


def test_reading_bundled_data_does_not_import_the_encoding_detector():
    code = (
        "import sys; from fastirt.examples.bugs_data import *; "
        "read_lsat_data(); read_bundled_bones_inits(read_bones_data()); "
        "sys.exit('charset_normalizer' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "omitted_text", ["", "m = c(4, 0, 5),", "culm = c(4, 4, 9),", "N = 9, R = 3,"]
)
def test_custom_lsat_data_may_omit_redundant_fields(read_list, omitted_text):
    np.testing.assert_equal(
        read_list(LSAT_DATA, omitted_text), ([[0, 0], [0, 1], [1, 1]], [4, 0, 5])
    )


def test_custom_lsat_inits_are_read(read_list):
    np.testing.assert_equal(read_list(LSAT_INITS), ([0.5, np.nan], 2, np.arange(1, 10)))
    assert np.isnan(read_list(LSAT_INITS, "beta = 2", "beta = NA").beta)
    assert read_list(LSAT_INITS, LSAT_INITS, "list()") == (None, None, None)


def test_custom_bones_lists_are_read(read_list):
    expected = ([0.5, 1.5], [7, 4, 6], [2, 3], [[0, 2], [MISSING_CATEGORY, 1]])
    np.testing.assert_equal(read_list(BONES_DATA), expected)
    np.testing.assert_equal(read_list(BONES_DATA, "ncat", "nCat"), expected)
    np.testing.assert_equal(read_list(BONES_INITS), [5, np.nan])
    np.testing.assert_equal(read_list(BONES_INITS, "theta = c(5, NA),"), [np.nan, np.nan])


INVALID_EDITS = [
    (LSAT_DATA, "N = 9", "N = 10", "line 1, column 10: N is 10, expected 9,"),
    (LSAT_DATA, "N = 9", "N = c(9, 9)", "N has 2 values, expected 1 value"),
    (LSAT_DATA, "R = 3", "R = 4", "R is 4, expected 3,"),
    (LSAT_DATA, "T = 2", "T = NA", "T is NA, expected 2,"),
    (LSAT_DATA, "T = 2", "K = 2", "found K, expected one of N, R, T, m, culm, response"),
    (LSAT_DATA, "T = 2", "n = 9", "n is given twice"),
    (LSAT_DATA, "4, 0, 5", "4, 1, 4", "m[2] is 1, expected 0,"),
    (LSAT_DATA, "4, 0, 5", "4, -1, 6", "m[2] is -1, expected a whole number"),
    (LSAT_DATA, "4, 0, 5", "4, 0, 1e30", "m[3] is 1e+30, expected a whole number"),
    (LSAT_DATA, "4, 0, 5", "4, 5", "m has 2 values, expected 3 values"),
    (LSAT_DATA, "4, 4, 9", "4, 4.5, 9", "culm[2] is 4.5, expected a whole number"),
    (LSAT_DATA, "4, 4, 9", "4, 0, 5", "culm[2] is 0, expected no less than"),
    (LSAT_DATA, "m = c(4, 0, 5), culm = c(4, 4, 9),", "", "the list has no m"),
    (LSAT_DATA, "c(4, 0, 5), culm = c(4, 4, 9)", "c(0, 0, 0)", "no students"),
    (LSAT_DATA, "1, 1, 1", "1, 2, 1", "line 2, column 44: response[3, 1] is 2, expected 0 or 1"),
    (LSAT_DATA, "1, 1, 1", "1, 1, NA", "response[3, 2] is NA"),
    (LSAT_DATA, "1, 1, 1", "1, 0, 0", "row 3 of response repeats row 1"),
    (LSAT_DATA, "c(3, 2)", "6", "response has 6 values, expected n x n values"),
    (LSAT_INITS, "beta = 2", "beta = 0", "beta is 0, expected a number above 0"),
    (LSAT_INITS, "0.5, NA", "0,5, NA", "alpha has 3 values, expected 2 values"),
    (LSAT_INITS, "1:9", "1:3", "theta has 3 values, expected 9 values"),
    (LSAT_INITS, "alpha", "a", "found a, expected one of alpha"),
    (BONES_DATA, "nChild = 2", "nChild = 3", "nChild is 3, expected 2,"),
    (BONES_DATA, "nInd = 2", "nInd = 3", "nInd is 3, expected 2,"),
    (BONES_DATA, "delta = c(0.5, 1.5),", "", "the list has no delta"),
    (BONES_DATA, "1.5", "-1.5", "delta[2] is -1.5, expected a number above 0"),
    (BONES_DATA, "1.5", "NA", "delta[2] is NA"),
    (BONES_DATA, "c(2, 3)", "c(1, 3)", "ncat[1] is 1, expected a whole number from 2"),
    (BONES_DATA, "c(2, 3)", "c(2, 4)", "ncat[2] is 4, expected at most 3"),
    (BONES_DATA, "c(2, 3)", "c(2, 2)", "gamma[2, 2] is 6, expected NA"),
    (BONES_DATA, "7, NA, 4, 6", "7, NA, NA, 6", "gamma[2, 1] is NA, expected a number"),
    (BONES_DATA, "7, NA, 4, 6", "7, 4, NA, 6", "arrays fill row by row"),
    (BONES_DATA, "4, 6", "4, 4", "gamma[2, 2] is 4, expected more than the threshold before"),
    (
        BONES_DATA,
        "1, 3, NA",
        "0, 3, NA",
        "grade[1, 1] is 0, expected NA or a whole number from 1 to 2",
    ),
    (
        BONES_DATA,
        "1, 3, NA",
        "1, 4, NA",
        "grade[1, 2] is 4, expected NA or a whole number from 1 to 3",
    ),
    (BONES_INITS, "NA, NA, 2", "1, NA, 2", "grade[1, 1] is 1, expected NA, since the data"),
    (BONES_INITS, "NA, NA, 2", "NA, NA, 3", "grade[2, 1] is 3, expected NA or a whole number"),
    (BONES_INITS, "c(2, 2)", "c(1, 4)", "grade has 1 x 4 values, expected 2 x 2 values"),
    (BONES_INITS, "c(5, NA)", "5", "theta has 1 value, expected 2 values"),
]


@pytest.mark.parametrize(
    ("text", "old", "new", "message"), INVALID_EDITS, ids=[edit[3] for edit in INVALID_EDITS]
)
def test_invalid_list_is_rejected(read_list, text, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_list(text, old, new)
