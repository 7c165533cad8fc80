"""Parsing and formatting of prior specifications."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastirt import InputError
from fastirt.model.priors import Prior, parse_priors


@pytest.mark.parametrize(
    "text",
    ["slope=halfnormal(2)", " Slope ~ Half-Normal( 2.0 ) ", {"slope": "half_normal(2e0)"}],
)
def test_equivalent_spellings_parse_to_one_prior(text):
    assert parse_priors(text) == {"slope": Prior("halfnormal", 0, 2)}


@settings(derandomize=True, max_examples=50)
@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e6))
def test_formatted_prior_parses_to_the_same_parameters(mean, sd):
    _, *parameters = parse_priors(f"intercept={Prior('normal', mean, sd)}")["intercept"]
    assert parameters == pytest.approx([mean, sd], rel=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lognormal(0,1)", "expected the form"),
        ("a=normal(0,1)", "the parameters are slope"),
        ("guessing=normal(0,1)", "guessing takes beta"),
        ("slope=normal(1)", r"expected normal\(MEAN,SD\)"),
        ("slope=halfnormal(0,1)", r"expected halfnormal\(SD\)"),
        ("slope=normal(0,0)", "the sd must lie between"),
        ("slope=normal(0,inf)", "the sd must lie between"),
        ("slope=normal(nan,1)", "the first number"),
        ("slope=lognormal(800,1)", "the first number"),
        ("guessing=beta(0,1)", "both numbers"),
        (["sd=halfnormal(1)", "sd=halfnormal(2)"], "two priors"),
    ],
)
def test_invalid_prior_raises_input_error(text, message):
    with pytest.raises(InputError, match=message):
        parse_priors(text)
