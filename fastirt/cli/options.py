"""Click commands and options, generated from the option declarations."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING
from types import NoneType
from typing import Any

import click

from fastirt.options.declaration import Declaration, Heading, Options, format_flag
from fastirt.options.type_checks import list_member_classes
from fastirt.options.types import ListArgument

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class SectionOption(click.Option):
    """An option that --help lists under `heading`."""

    def __init__(self, *arguments: Any, heading: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.heading = heading


class SectionCommand(click.Command):
    """A command whose --help groups the options by heading and ends with `examples`."""

    def __init__(self, *arguments: Any, examples: list[str], **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.examples = [f"fastirt {self.name} {example}".strip() for example in examples]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the options of `ctx` and the examples to `formatter`."""
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                heading = (
                    parameter.heading if isinstance(parameter, SectionOption) else Heading.GENERAL
                )
                sections.setdefault(heading, []).append(record)
        sections[Heading.GENERAL] = sections.pop(Heading.GENERAL)  # Moves the section to the end.
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in self.examples))


def define_command(
    *examples: str, help_text: str | None = None
) -> Callable[[Callable[..., Any]], SectionCommand]:
    """Return a decorator that creates a command.

    Each of `examples` holds the arguments that follow the command's name. `help_text` replaces the
    function's docstring.
    """
    return click.command(cls=SectionCommand, examples=list(examples), help=help_text)


def add_options(
    options_class: type[Options], headings: Mapping[str, str] | None = None
) -> Decorator:
    """Return a decorator that adds a Click option for each field of `options_class` with a flag.

    `headings` overrides the headings of the fields that it names. An unset option reaches the
    command as None, False or (); `select_set_options` removes these, so that the public function
    applies its own defaults.
    """

    def add_click_options(function: Callable[..., Any]) -> Callable[..., Any]:
        for name, declaration in reversed(list(options_class.get_declarations().items())):
            if declaration.option.has_flag:
                heading = (headings or {}).get(name, declaration.heading)
                function = _create_click_option(declaration, heading)(function)
        return function

    return add_click_options


def select_set_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `values` that the user set on the command line."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and value is not False and value != ()
    }


def _create_click_option(declaration: Declaration, heading: str) -> Decorator:
    option = declaration.option
    attributes: dict[str, Any] = {
        "metavar": option.metavar,
        "multiple": option.is_repeatable,
        "required": declaration.default is MISSING,
    }
    classes = set(list_member_classes(declaration.annotation)) - {NoneType}
    if classes == {bool}:
        attributes["is_flag"] = True
    elif classes == {int}:
        attributes |= {"type": int, "metavar": option.metavar or "N"}
    elif classes == {float}:
        attributes["type"] = float
    elif option.choices and int in classes:
        attributes["callback"] = _parse_integer_or_choice
    elif option.choices:
        attributes["type"] = click.Choice(option.choices, case_sensitive=False)
    elif option.is_repeatable and declaration.annotation is ListArgument:
        attributes["callback"] = _join_repeated_values
    return click.option(
        format_flag(declaration.name),
        cls=SectionOption,
        heading=heading,
        help=_format_help(declaration),
        **attributes,
    )


def _format_help(declaration: Declaration) -> str:
    option = declaration.option
    if option.default_note:
        default_text = f"{declaration.default}, {option.default_note}"
    elif declaration.default and declaration.default is not MISSING:
        default_text = str(declaration.default)
    else:
        default_text = option.implicit_default
    return f"{option.help}  [default: {default_text}]" if default_text else option.help


def _parse_integer_or_choice(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> int | str | None:
    if value is None:
        return None
    return int(value) if value.isdecimal() else value.lower()


def _join_repeated_values(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> str | None:
    return ",".join(values) or None
