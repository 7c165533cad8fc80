"""Parsing of groups, covariates, frequency weights and sampling weights."""

import pytest

from fastirt.errors import InputError
from tests.readers.helpers import decode_person_column, format_patterns


def test_frequency_and_sampling_weights_are_parsed(read_data):
    responses = read_data("a;b;n;w|1;0;3;0,5|1;1;0;1|0;0;2,0;1,25", count="n", weight="W")
    assert responses.frequency_weights.tolist() == [3, 2]
    assert responses.sampling_weights.tolist() == [0.5, 1.25]
    assert responses.person_ids.tolist() == [1, 3]
    assert format_patterns(responses) == "10 00"


@pytest.mark.parametrize(
    ("option", "cell"),
    [("count", "1.5"), ("count", ""), ("weight", "-1"), ("weight", "x"), ("weight", '"1,234"')],
)
def test_invalid_weights_are_rejected(read_data, option, cell):
    with pytest.raises(InputError, match="line 3, column 'n'"):
        read_data(f"a,b,n|1,0,2|0,1,{cell}", **{option: "n"})


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "NA", "2,0"], ["1.5", "", "2"]),
        (["1.234,5", "2.000", "0,5"], ["1234.5", "2000", "0.5"]),
        (["1,234.5", "2,000", "3"], ["1234.5", "2000", "3"]),
        (["DE", "NA", "ZA"], ["DE", "NA", "ZA"]),
        (["North", "NA", "NORTH"], ["North", "", "North"]),
    ],
)
def test_person_columns_are_normalized(read_data, cells, expected):
    text = "a;x|" + "|".join(f"1;{cell}" for cell in cells)
    assert decode_person_column(read_data(text, person_columns=["x"]), "x") == expected


@pytest.mark.parametrize(
    "text",
    [
        "a;x|1;2.775|0;850",
        "a;x|1;2.775|0;0,5",
        "a;x;class|1;2.775;5.1|0;0,5;5.2",
        "a\tx\tw|1\t2.775\t1,5|0\t850\t2",
    ],
)
@pytest.mark.parametrize("options", [{"person_columns": ["x"]}, {"weight": "x"}, {"count": "x"}])
def test_ambiguous_point_is_rejected(read_data, text, options):
    with pytest.raises(
        InputError, match=r"line 2, column 'x': the point in 2\.775 could be a thousands separator"
    ):
        read_data(text, items="a", **options)


@pytest.mark.parametrize(
    "text",
    ["a;x|1;2.775|0;0.125", "a;x;w|1;2.775;1.5|0;3;2", "a,x|1,2.775|0,3", "a\tx|1\t2.775|0\t3"],
)
def test_decimal_point_is_inferred_from_the_file(read_data, text):
    assert read_data(text, items="a", weight="x").sampling_weights[0] == 2.775


@pytest.mark.parametrize("text", ["a\tn|1\t2.000|0\t850", "a;n;w|1;2.000;1.5|0;850;2"])
def test_count_with_a_thousands_separator_is_rejected(read_data, text):
    with pytest.raises(InputError, match=r"line 2, column 'n'.*plain digits"):
        read_data(text, items="a", count="n")
