"""Value labels, declared missing codes, ordered categoricals and the type of IDs."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import fastirt
from fastirt.errors import DataWarning, InputError
from fastirt.readers.tabular.nonresponse_labels import find_nonresponse_codes
from fastirt.readers.tabular.text_table import read_text_table
from tests.readers.helpers import (
    FIVE_POINT_LABELS,
    build_category_matrix,
    decode_person_column,
    format_patterns,
)
from tests.readers.tabular.helpers import FILE_DIRECTORY, join_notes, read_sample

FREQUENCY_LABELS = ("never", "rarely", "often", "always")


@pytest.fixture
def write_spss(tmp_path):
    def write_file(columns, **declarations):
        pyreadstat.write_sav(pd.DataFrame(columns), tmp_path / "data.sav", **declarations)
        return tmp_path / "data.sav"

    return write_file


@pytest.mark.parametrize("file_name", ["spss_six.sav", "stata_six.dta"])
def test_code_labeled_not_applicable_is_missing(file_name):
    codes = pyreadstat.read_sav(FILE_DIRECTORY / "spss_six.sav")[0].to_numpy()[:, 1:]
    responses = read_sample(file_name)
    assert set(responses.category_labels) == {FIVE_POINT_LABELS}
    np.testing.assert_equal(
        build_category_matrix(responses, -1), np.where(codes == 6, 0, codes) - 1
    )
    assert "6 (Not applicable)" in join_notes(responses)
    responses = read_sample(file_name, categories="1,2,3,4,5,6")
    np.testing.assert_equal(build_category_matrix(responses, -1), codes - 1)


@pytest.mark.parametrize(
    ("labels", "expected_codes"),
    [
        (["No", "Yes", "Don\u2019t know", "REFUSED"], {"2", "3"}),
        (["No", "Yes", "2. Don't know/No answer"], {"2"}),
        (["Disagree", "Don't know", "Agree"], set()),
        (["Does not apply", "Applies", "Missing my family", "Never skipped"], set()),
    ],
)
def test_nonresponse_labels_are_recognized(labels, expected_codes):
    value_labels = {str(code): label for code, label in enumerate(labels)}
    assert find_nonresponse_codes(value_labels) == expected_codes


def test_wrong_applies_to_items_and_not_to_covariates(read_data, write_spss):
    columns = {"q1": [9, 1, 0], "q2": [1, 9, 1], "books": [4, 9, 7]}
    path = write_spss(columns, missing_ranges={name: [9] for name in columns})
    responses = read_data(path, person_columns=["books"], wrong=9)
    assert format_patterns(responses) == "01 10 01"
    assert decode_person_column(responses, "books") == ["4", "", "7"]


def test_labeled_nonresponse_in_a_covariate_is_missing_and_reported(read_data, write_spss):
    columns = {"q1": [0, 1, 0], "q2": [1, 0, 1], "age": [40, 99, 17]}
    path = write_spss(columns, variable_value_labels={"age": {99: "Refused"}})
    with pytest.warns(DataWarning, match=r"'age'.*99 \(Refused\)"):
        responses = read_data(path, person_columns=["age"])
    assert decode_person_column(responses, "age") == ["40", "", "17"]


@pytest.mark.parametrize(
    ("file_name", "options"),
    [
        ("declared_missing.csv", {"missing": 9}),
        ("declared_missing.sav", {"missing": 9}),
        ("declared_missing.sav", {}),
    ],
)
def test_declared_missing_code_is_not_a_blank(file_name, options):
    responses = read_sample(file_name, items="q*", wrong="blank", **options)
    assert format_patterns(responses) == "101 .11 0.0 010"


@pytest.mark.parametrize(("wrong", "pattern"), [((), ".11"), (".a", "011"), ("blank", ".11")])
def test_tagged_missing_value_is_a_code(wrong, pattern):
    responses = read_sample("tagged_missing.dta", wrong=wrong)
    assert format_patterns(responses) == f"101 {pattern} 010 101"


def test_stata_system_missing_value_is_a_blank(read_data, tmp_path):
    frame = pd.DataFrame({"q1": [1, None], "q2": [0, 1], "wave": [None, 2]})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    responses = read_data(tmp_path / "a.dta", person_columns=["wave"], wrong="blank")
    assert format_patterns(responses) == "10 01"
    assert decode_person_column(responses, "wave") == ["", "2"]


def test_missing_range_applies_in_every_layout(read_data, write_spss):
    missing_range = [{"lo": 7, "hi": 9}]
    columns = {"item": ["q1", "q2"], "ann": [1, 8], "bob": [7, 0], "cy": [0, 1]}
    path = write_spss(columns, missing_ranges={"ann": missing_range, "bob": missing_range})
    assert format_patterns(read_data(path, items_in_rows=True)) == "1. .0 01"
    assert format_patterns(read_data(path, items_in_rows=True, wrong=8)) == "10 .0 01"
    assert read_text_table(path).rows == [["q1", "1", "", "0"], ["q2", "", "0", "1"]]
    columns = {"id": [1, 1, 2, 2], "item": list("abab"), "score": [1, 8, 0, 1]}
    path = write_spss(columns, missing_ranges={"score": missing_range})
    assert format_patterns(read_data(path, long="id,item,score")) == "1. 01"
    path = write_spss(columns | {"id": [1, 1, 2, 9]}, missing_ranges={"id": missing_range})
    with pytest.raises(InputError, match="row 4, column 'id'"):
        read_data(path, long="id,item,score", missing=8)


@pytest.mark.parametrize("container", ["pandas", "polars", "arrow", "mapping", "parquet"])
def test_ordered_categorical_gives_the_categories(read_data, tmp_path, container):
    columns = {"q1": ["often", "never", None], "q2": ["always", "Not applicable", "never"]}
    categories = [*FREQUENCY_LABELS, "Not applicable"]
    frame = pd.DataFrame(columns).astype(pd.CategoricalDtype(categories, ordered=True))
    frame.to_parquet(tmp_path / "a.parquet")
    enum_frame = pl.DataFrame(columns).cast(pl.Enum(categories))
    sources = {
        "pandas": frame,
        "polars": enum_frame,
        "arrow": enum_frame.to_arrow(),
        "mapping": {"q1": frame["q1"], "q2": enum_frame["q2"]},
        "parquet": tmp_path / "a.parquet",
    }
    responses = read_data(sources[container])
    assert responses.category_labels == (FREQUENCY_LABELS, FREQUENCY_LABELS)
    assert format_patterns(responses) == "23 0. .0"


def test_order_of_numeric_categories_is_kept(read_data):
    frame = pd.DataFrame({"q1": [1, 2, 3], "q2": [3, 3, 1]})
    descending_frame = frame.astype(pd.CategoricalDtype([3, 2, 1], ordered=True))
    assert format_patterns(read_data(descending_frame)) == "20 10 02"
    assert format_patterns(read_data(frame.astype(pd.CategoricalDtype([3, 2, 1])))) == "02 12 20"


@pytest.mark.filterwarnings("ignore::fastirt.errors.DataWarning")
def test_scores_join_back_to_an_integer_index():
    frame = pd.DataFrame({"q1": [0, 1, 1], "q2": [0, 1, 0]}, index=[61617, 7, 300])
    bank = {"item": ["q1", "q2"], "a": [1.2, 0.8], "b": [0.0, 0.5]}
    scores = pd.DataFrame(fastirt.score(frame, bank=bank).columns).set_index("person")
    assert frame.join(scores, how="inner").sort_values("theta").index.tolist() == [61617, 300, 7]


def test_polars_128_bit_integers_are_read(read_data):
    columns = {"id": [2**100, 5], "q1": [0, 1], "q2": [1, None]}
    responses = read_data(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.Int128)))
    assert responses.person_ids.tolist() == [str(2**100), "5"]
    assert format_patterns(responses) == "01 1."
