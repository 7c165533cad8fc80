"""One field yields the keyword, the docstring entry, the validation and the Click option."""

import inspect
from dataclasses import field
from typing import Annotated

import click
import numpy as np
import pytest
from click.testing import CliRunner

from fastirt import InputError
from fastirt.cli.options import add_options, define_command, select_set_options
from fastirt.options.command_line import format_command_line
from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.sampling import SamplingSettings
from fastirt.options.signatures import expose_options


@define_options(Heading.ITEMS)
class RotationOptions(Options):
    data: Annotated[str, Option("The responses.", has_flag=False)] = field(kw_only=False)
    factor_count: Annotated[int, Option("Number of factors.", minimum=1)] = 2
    rotation: Annotated[str, Option("The criterion.", choices=("oblimin", "varimax"))] = "oblimin"
    normalize: Annotated[bool, Option("Apply Kaiser normalization before --rotation.")] = False
    target: Annotated[str | list[str] | None, Option("A loading.", is_repeatable=True)] = None


@expose_options(RotationOptions)
def rotate_loadings(data, **keywords):
    """Return the options.

    Parameters
    ----------
    {options}
    """
    return RotationOptions.from_arguments(data=data, **keywords)


@define_command("a.csv")
@click.argument("data")
@add_options(RotationOptions)
def print_options(**values):
    click.echo(select_set_options(values))


def test_signature_shows_every_field_with_its_default():
    assert str(inspect.signature(rotate_loadings)) == (
        "(data: str, *, factor_count: int = 2, rotation: str = 'oblimin', normalize: bool = False, "
        "target: str | list[str] | None = None)"
    )


def test_docstring_has_an_entry_for_every_field():
    docstring = rotate_loadings.__doc__
    assert "\ndata : str\n    The responses.\n" in docstring
    assert "\nfactor_count : int, default 2\n    Number of factors.\n" in docstring
    assert "\n    The criterion. One of 'oblimin', 'varimax'.\n" in docstring
    assert "\n    Apply Kaiser normalization before `rotation`.\n" in docstring
    assert "\ntarget : str or list, optional\n" in docstring


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"factor_count": 0}, "--factor-count is 0; it must be a whole number of at least 1."),
        ({"factor_count": None}, "--factor-count is None; it must be a whole number"),
        ({"rotation": "promax"}, "--rotation is 'promax'; choose from oblimin, varimax."),
        ({"normalize": "no"}, "normalize is 'no'; expected True or False."),
        ({"factors": 2}, "There is no option 'factors'."),
    ],
)
def test_invalid_value_is_rejected(keywords, message):
    with pytest.raises(InputError, match=message):
        rotate_loadings("a.csv", **keywords)


def test_numpy_integer_is_converted():
    assert type(rotate_loadings("a.csv", factor_count=np.int64(3)).factor_count) is int


def test_click_options_are_parsed_by_type_and_recorded_in_the_same_syntax():
    arguments = "a.csv --factor-count 3 --rotation varimax --normalize --target a --target b"
    values = {"factor_count": 3, "rotation": "varimax", "normalize": True, "target": ("a", "b")}
    output = CliRunner().invoke(print_options, arguments).stdout
    assert output == f"{values | {'data': 'a.csv'}}\n"
    command_line = format_command_line(
        "rotate", RotationOptions, data="a.csv", values=values, settings=SamplingSettings(thin=2)
    )
    assert command_line == f"fastirt rotate {arguments} --thin 2 --seed 0"


def test_help_shows_the_heading_and_the_default():
    help_text = " ".join(CliRunner().invoke(print_options, "--help").stdout.split())
    assert "Items: --factor-count N Number of factors. [default: 2]" in help_text
    assert "--data" not in help_text


def test_subclass_inherits_the_metadata_of_a_field_whose_default_it_changes():
    @define_options()
    class ThreeFactorOptions(RotationOptions):
        factor_count: int = 3

    expected = RotationOptions.get_declarations()["factor_count"]._replace(default=3)
    assert ThreeFactorOptions.get_declarations()["factor_count"] == expected


def test_field_without_metadata_is_an_error():
    @define_options()
    class IncompleteOptions(Options):
        factor_count: int = 3

    with pytest.raises(TypeError, match="factor_count is not annotated with an Option"):
        IncompleteOptions()
