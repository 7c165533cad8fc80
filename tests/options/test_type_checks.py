"""An argument of the wrong type raises one `InputError` that names it, before any file changes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest

import fastirt
from fastirt.options.type_checks import validate_type
from fastirt.options.types import ListArgument, Source
from fastirt.utils.output_paths import FilePath


@pytest.fixture
def read_files(tmp_path, monkeypatch):
    """Write the input files, and return a function that reads every file's contents."""
    monkeypatch.chdir(tmp_path)
    responses = fastirt.simulate(persons=200, items=5, seed=1)
    responses.to_csv("a.csv")
    responses.items.to_csv("bank.csv")
    for name in ("key.csv", "fit.h5", "other.h5"):
        Path(name).write_text("user data")
    return lambda: {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("function_name", "arguments", "keywords", "message"),
    [
        ("lsat", [], {"inits": 3}, "inits is 3"),
        ("lsat", [{"R": 32}], {}, "path of a file, not dict"),
        ("bones", [], {"threads": "2"}, "threads is '2'"),
        ("bones", [], {"out": 3}, "path of a file, not int"),
        ("load", [None], {}, "path of a file"),
        ("fit", ["a.csv"], {"modle": "2pl"}, "no option 'modle'"),
        ("fit", ["a.csv"], {"out": "fit.h5", "force": "no"}, "force is 'no'"),
        ("fit", ["a.csv"], {"note": True}, "expected a function"),
        ("score", ["a.csv", "bank.csv"], {"level": "90%"}, "level is '90%'"),
        ("score", ["a.csv", "bank.csv"], {"out": "key.csv", "force": "no"}, "force is 'no'"),
        ("check", ["a.csv"], {"signed": "no"}, "signed is 'no'"),
        ("check", ["a.csv"], {"header": "1"}, "header is '1'"),
        ("check", ["a.csv"], {"repeats": True}, "--repeats is True; choose from first, last"),
        ("check", ["a.csv"], {"repeats": "all"}, "--repeats is 'all'; choose from first, last"),
        ("check", ["a.csv"], {"item": "item1"}, "no option 'item'"),
        ("compare", [["fit.h5", "other.h5"]], {}, "as separate arguments"),
        ("simulate", [], {"blank": "a"}, "blank is 'a'"),
        ("pool", ["fit.h5"], {"values": "3"}, "values is '3'"),
    ],
)
def test_wrong_type_raises_input_error(read_files, function_name, arguments, keywords, message):
    original_files = read_files()
    with pytest.raises(fastirt.InputError, match=message):
        getattr(fastirt, function_name)(*arguments, **keywords)
    assert read_files() == original_files


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (bool, np.True_),
        (bool, None),
        (int, np.int32(3)),
        (float, 1),
        (float, np.float32(0.5)),
        (str | Sequence[str], np.array(["2pl"])),
        (FilePath | None, Path("a.csv")),
        (ListArgument, range(3)),
        (Source, object()),
    ],
)
def test_conforming_value_is_accepted(annotation, value):
    validate_type("argument", value, annotation)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (bool, 1, "True or False"),
        (int | None, 1.5, "a whole number"),
        (float, None, "a number"),
        (FilePath, 3, "a string, or a path"),
        (Callable[[str], object] | None, "print", "a function"),
        (Path, 3, "an instance of Path"),
    ],
)
def test_error_describes_the_annotation(annotation, value, expected):
    with pytest.raises(fastirt.InputError) as error:
        validate_type("argument", value, annotation)
    assert str(error.value) == f"argument is {value!r}; expected {expected}."
