"""The design matrix of a latent regression, from the columns of a source and --regress."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt import InputError
from fastirt.model.latent.design_matrix import build_design_matrix
from fastirt.model.latent.regression_terms import list_regression_columns
from fastirt.model.spec import ModelSpec
from fastirt.readers.responses.reader import read_responses
from tests.support.surveys import write_columns

PERSON_COUNT = 60
ROWS = np.arange(PERSON_COUNT)
AGE = 20.0 + ROWS % 17
BOOKS = 1 + ROWS % 5


def read_design(source, terms, group_indices=None, frequencies=None):
    """Return each regressor's value for each person. A mapping `source` is given two items."""
    if isinstance(source, dict):
        source = source | {"q1": ROWS % 2, "q2": ROWS // 2 % 2}
    if group_indices is None:
        group_indices = np.zeros(PERSON_COUNT, dtype=np.intp)
    if frequencies is None:
        frequencies = np.ones(PERSON_COUNT)
    responses = read_responses(source, covariates=list_regression_columns(terms))
    covariates, representative_rows, population_indices = build_design_matrix(
        responses, ModelSpec((), regress=tuple(terms)), group_indices, group_indices, frequencies
    )
    assert np.array_equal(group_indices[representative_rows][population_indices], group_indices)
    return dict(zip(covariates.names, covariates.matrix[population_indices].T, strict=True))


def test_term_modifiers_select_the_coding():
    books = np.where(ROWS < 2, 9, 2 * BOOKS - 6)
    assert list(read_design({"b": BOOKS}, ["b"])) == ["b"]
    assert list(read_design({"b": 3 * BOOKS}, ["B:Factor"])) == ["b=6", "b=9", "b=12", "b=15"]
    assert list(read_design({"b": BOOKS}, ["b:base=3"])) == ["b=1", "b=2", "b=4", "b=5"]
    assert list(read_design({"b": books}, ["b:number"])) == ["b"]
    assert list(read_design({"b": books}, ["b:missing=9"])) == ["b"]
    assert list(read_design({"b": books}, ["b:missing=9:indicator"])) == ["b", "b:missing"]
    assert list(read_design({"b": ["1", ""] * 30}, ["b:factor"])) == ["b:missing"]
    assert list(read_design({"x1": AGE, "x2": BOOKS % 2}, ["x*", "x2:factor"])) == ["x1", "x2=1"]
    design = read_design({"b": BOOKS}, ["b:base=3"])
    np.testing.assert_allclose(design["b=4"], (BOOKS == 4) - 0.2)


def test_decimal_commas_and_na_spellings_are_parsed(tmp_path):
    age = [f"{value:.1f}".replace(".", ",") for value in AGE + 0.5]
    age[:3] = ["NA", ".", "#N/A"]
    sex = ["Girl", "boy", "girl ", "BOY"] * 15
    columns = {"age": age, "sex": sex, "q1": BOOKS % 2, "q2": BOOKS // 4}
    design = read_design(
        write_columns(tmp_path / "data.csv", columns, ";"), ["age:indicator", "sex"]
    )
    assert list(design) == ["age", "sex=Girl", "age:missing"]
    np.testing.assert_allclose(design["age"], np.r_[0, 0, 0, AGE[3:] - AGE[3:].mean()], atol=1e-12)


def test_covariates_with_the_same_missing_pattern_share_an_indicator():
    missing_mask = np.where(ROWS < 7, np.nan, 0)
    design = read_design(
        {"a": AGE + missing_mask, "b": BOOKS + missing_mask}, ["a:indicator", "b:indicator"]
    )
    assert list(design) == ["a", "b", "a:missing"]


def test_value_that_only_nonrespondents_have_gets_no_coefficient():
    columns = {"a": np.r_[np.nan, AGE[1:]], "k": ["z", *"xy" * 29, "x"]}
    design = read_design(columns, ["a", "k"], frequencies=np.where(ROWS > 0, 1.0, 0.0))
    first_row = {name: values[0] for name, values in design.items()}
    assert first_row == pytest.approx({"a": 0, "k=y": 0})


@pytest.mark.parametrize(
    ("column", "term", "message"),
    [
        (np.full(PERSON_COUNT, 3), "x", "'x' is constant"),
        (["a"] * PERSON_COUNT, "x", "'x' is constant"),
        (["1", ""] * 30, "x", "x:factor to compare it with the missing values"),
        ([""] * PERSON_COUNT, "x", "'x' is missing for all persons"),
        (2 * AGE - BOOKS + 1, "x", "'x' is collinear with age, books, so"),
        (ROWS // 30, "x", "'x' is collinear with the groups"),
        (AGE + ROWS // 30, "x", "'x' is collinear with age and the groups"),
        (BOOKS, "x:factor", "'x=5' is collinear with books, x=2, x=3, x=4"),
        (np.r_[9, BOOKS[1:]], "x", "9 is far from .* x:missing=9"),
        (np.r_[-99, 998, AGE[2:]], "x", "x:missing=-99:missing=998"),
        (["refused", *map(str, AGE[1:])], "x", "'refused' among numbers"),
        (["inf", *map(str, AGE[1:])], "x", "'inf' among numbers"),
        (["1e999", *map(str, AGE[1:])], "x", "too large"),
        ([f"name{row}" for row in ROWS], "x", "60 different values"),
        (BOOKS % 2, "x:base=7", "no person with responses has the base level '7'"),
        (AGE, "y", "--regress 'y' matches none"),
    ],
)
def test_errors_name_the_invalid_column(column, term, message):
    columns = {"age": AGE, "books": BOOKS, "x": column}
    with pytest.raises(InputError, match=message):
        read_design(columns, ["age", "books", term], ROWS // 30)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 2**32), st.floats(0, 0.4), st.sampled_from([1e-6, 1, 1e6]), st.booleans())
def test_matrix_is_centered_and_has_full_rank(seed, missing_rate, unit, is_imputed):
    rng = np.random.default_rng(seed)
    covariates = rng.integers(1, 4, (3, PERSON_COUNT)) * [[unit], [1.0], [1.0]]
    covariates[rng.random(covariates.shape) < missing_rate] = np.nan
    frequencies = rng.uniform(0.5, 2, PERSON_COUNT)
    columns = dict(zip("abc", covariates, strict=True))
    terms = [term if is_imputed else f"{term}:indicator" for term in ("a", "b:factor", "c")]
    design = read_design(columns, terms, frequencies=frequencies)
    matrix = np.array([values / values.std() for values in design.values()])
    np.testing.assert_allclose(matrix @ frequencies, 0, atol=1e-9)
    assert np.linalg.matrix_rank(matrix) == len(matrix)
    if not is_imputed:
        offsets = (columns["a"] - design["a"])[~np.isnan(columns["a"])]
        np.testing.assert_allclose(offsets, offsets[0])
