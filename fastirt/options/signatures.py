"""Python signatures and docstring parameters, generated from an options class."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import MISSING, fields
from inspect import Parameter
from types import NoneType
from typing import Any, cast

from fastirt.options.declaration import Declaration, Options
from fastirt.options.type_checks import list_member_classes

PLACEHOLDER = "{options}"
DOCSTRING_WIDTH = 88
_FLAG_PATTERN = re.compile(r"--([a-z][a-z-]*)")


def expose_options[**Parameters, Result](
    options_class: Callable[Parameters, Options],
) -> Callable[[Callable[..., Result]], Callable[Parameters, Result]]:
    """Return `document_options(options_class)`, typed so that checkers see the class's fields."""
    return document_options(cast("type[Options]", options_class))


def document_options[Function: Callable[..., Any]](
    options_class: type[Options],
) -> Callable[[Function], Function]:
    """Return a decorator that shows the fields of `options_class` as a function's parameters.

    The fields replace `**keywords` in the function's signature, and `{options}` in its docstring.
    The function is not wrapped, so a call costs nothing extra; its body creates the options.
    """

    def update_metadata(function: Function) -> Function:
        declarations = options_class.get_declarations()
        # Positional parameters keep the constructor's order; keywords follow the order of --help.
        ordered = [declarations[field.name] for field in fields(options_class) if not field.kw_only]
        ordered += [entry for entry in declarations.values() if not entry.is_positional]
        signature = inspect.signature(function)
        parameters = [
            parameter
            for name, parameter in signature.parameters.items()
            if name not in declarations and parameter.kind is not Parameter.VAR_KEYWORD
        ]
        parameters += map(_create_parameter, ordered)
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        if function.__doc__:  # `python -OO` removes docstrings.
            entries = "\n".join(map(_format_docstring_entry, ordered))
            function.__doc__ = function.__doc__.replace(PLACEHOLDER, entries)
        return function

    return update_metadata


def _create_parameter(declaration: Declaration) -> Parameter:
    return Parameter(
        declaration.name,
        Parameter.POSITIONAL_OR_KEYWORD if declaration.is_positional else Parameter.KEYWORD_ONLY,
        default=Parameter.empty if declaration.default is MISSING else declaration.default,
        annotation=declaration.annotation,
    )


def _format_docstring_entry(declaration: Declaration) -> str:
    classes = list_member_classes(declaration.annotation)
    type_text = " or ".join(cls.__name__ for cls in classes if cls is not NoneType)
    if declaration.default in (None, ()):
        type_text += ", optional"
    elif declaration.default is not MISSING:
        type_text += f", default {declaration.default!r}"
    description = "    " + _format_description(declaration)
    if len(description) > DOCSTRING_WIDTH:
        description = textwrap.fill(
            description, DOCSTRING_WIDTH, subsequent_indent="    ", break_on_hyphens=False
        )
    return f"{declaration.name} : {type_text}\n{description}"


def _format_description(declaration: Declaration) -> str:
    option = declaration.option
    if option.python_help:
        return option.python_help
    sentences = [_replace_flags(option.help)]
    if option.choices and option.minimum is None:
        sentences.append(f"One of {', '.join(map(repr, option.choices))}.")
    elif option.choices:
        sentences.append(f"A number, or {' or '.join(map(repr, option.choices))}.")
    if option.default_note:
        sentences.append(f"Default: {declaration.default!r}, {option.default_note}.")
    elif option.implicit_default and not declaration.default:
        sentences.append(f"Default: {_replace_flags(option.implicit_default)}.")
    return " ".join(sentences)


def _replace_flags(text: str) -> str:
    """Return `text` with each flag, such as --max-iter, replaced by its Python keyword."""
    return _FLAG_PATTERN.sub(lambda match: f"`{match[1].replace('-', '_')}`", text)
