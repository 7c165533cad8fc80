"""The public names, with their signatures and NumPy-style docstrings."""

import inspect
import re
import subprocess
import sys

import pytest

import fastirt
from fastirt.api.simulate import Simulation
from fastirt.items.bank import Bank
from fastirt.store.draws import Draws
from fastirt.validation.report import ValidationReport

# Classes that users receive from the public functions, but do not import.
RESULT_CLASSES = [Bank, Draws, Simulation, ValidationReport]
SECTION_PATTERN = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def list_public_objects():
    """Return every public function, class, method and property by its qualified name."""
    exported = [getattr(fastirt, name) for name in fastirt.__all__]
    plot_functions = [
        function
        for name, function in inspect.getmembers(fastirt.plots, inspect.isfunction)
        if function.__module__ == "fastirt.plots" and not name.startswith("_")
    ]
    objects = {}
    for value in filter(callable, [*exported, *plot_functions, *RESULT_CLASSES]):
        objects[value.__qualname__] = value
        if inspect.isclass(value):
            for name, member in vars(value).items():
                is_documentable = inspect.isroutine(member) or isinstance(member, property)
                if is_documentable and not name.startswith("_"):
                    objects[f"{value.__qualname__}.{name}"] = getattr(value, name)
    return objects


def list_parameter_names(value):
    is_exception = inspect.isclass(value) and issubclass(value, BaseException)
    if is_exception or not callable(value):
        return []
    return [name for name in inspect.signature(value).parameters if name != "self"]


def parse_documented_names(docstring):
    """Return the names in the Parameters section of `docstring` that have a description."""
    _, *parts = SECTION_PATTERN.split(docstring)
    section = dict(zip(parts[::2], parts[1::2], strict=True)).get("Parameters", "")
    entries = re.findall(r"^(\S[^:\n]*?)(?: :.*)?\n +\S", section, re.MULTILINE)
    return [name.lstrip("*") for entry in entries for name in entry.split(", ")]


PUBLIC_OBJECTS = list_public_objects()


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_documents_exactly_the_parameters(name):
    value = PUBLIC_OBJECTS[name]
    docstring = inspect.cleandoc(value.__doc__ or "")
    assert docstring.partition("\n")[0].endswith(".")
    assert sorted(parse_documented_names(docstring)) == sorted(list_parameter_names(value))


def test_signatures_can_be_evaluated():
    classes = filter(inspect.isclass, PUBLIC_OBJECTS.values())
    members = [member for cls in classes for member in vars(cls).values()]
    functions = filter(inspect.isfunction, [*PUBLIC_OBJECTS.values(), *members])
    signatures = {function.__name__: inspect.signature(function) for function in functions}
    assert "each" in signatures["fit"].parameters
    assert {"traces", "summary"} <= signatures.keys()


@pytest.mark.parametrize(
    ("name", "expected_names"),
    [
        ("bones", ["data"]),
        ("check", ["data"]),
        ("fit", ["data"]),
        ("load_bank", ["bank"]),
        ("lsat", ["data"]),
        ("pool", ["source"]),
        ("resume", ["path"]),
        ("score", ["data", "bank"]),
        ("simulate", ["bank"]),
        ("sum_scores", ["bank"]),
    ],
)
def test_generated_signature_has_the_positional_parameters_of_the_function(name, expected_names):
    function = getattr(fastirt, name)
    parameters = inspect.signature(function).parameters.values()
    positional_names = [entry.name for entry in parameters if entry.kind < entry.KEYWORD_ONLY]
    code = function.__code__
    assert positional_names == list(code.co_varnames[: code.co_argcount]) == expected_names


@pytest.mark.parametrize("name", ["ComparisonWarning", "DimensionWarning", "RunNotice"])
def test_warnings_are_public(name):
    assert issubclass(getattr(fastirt, name), UserWarning)


def test_plots_need_no_separate_import():
    subprocess.run([sys.executable, "-c", "import fastirt; fastirt.plots.traces"], check=True)
