"""The command line that reproduces a call, which the run file records."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import fields

from fastirt.options.declaration import Declaration, Options, format_flag
from fastirt.options.sampling import SamplingSettings
from fastirt.options.types import ListArgument


def format_command_line(
    command_name: str,
    options_class: type[Options],
    *,
    data: object,
    values: Mapping[str, object],
    settings: SamplingSettings,
) -> str:
    """Return the shell command that repeats a call.

    Parameters
    ----------
    command_name : str
        The subcommand, such as "fit".
    options_class : type
        The class that declares the command's options.
    data : object
        The command's positional argument, or None. In-memory data is written as DATA.
    values : mapping
        The options to record, in order. Unset values are omitted.
    settings : SamplingSettings
        Those that differ from their defaults are recorded last, followed by the seed.
    """
    declarations = {**settings.get_declarations(), **options_class.get_declarations()}
    arguments = ["fastirt", command_name]
    if data is not None:
        arguments.append(_format_value(data, "DATA"))
    for name, value in {**values, **_select_recorded_settings(settings)}.items():
        arguments += _format_option(declarations[name], value)
    return shlex.join(arguments)


def select_keywords(
    keywords: Mapping[str, object], options_class: type[Options]
) -> dict[str, object]:
    """Return the `keywords` that `options_class` declares, in the caller's order and spelling."""
    declarations = options_class.get_declarations()
    return {name: value for name, value in keywords.items() if name in declarations}


def replace_command_options(command_line: str, changes: Mapping[str, int | None]) -> str:
    """Return `command_line` with the options in `changes` set, or removed where they are None."""
    arguments = shlex.split(command_line)
    for name, value in changes.items():
        flag = format_flag(name)
        index = arguments.index(flag) if flag in arguments else len(arguments)
        arguments[index : index + 2] = [] if value is None else [flag, str(value)]
    return shlex.join(arguments)


def _select_recorded_settings(settings: SamplingSettings) -> dict[str, object]:
    recorded = {
        member.name: getattr(settings, member.name)
        for member in fields(settings)
        if getattr(settings, member.name) != member.default
    }
    for name in ("keep_theta", "seed"):  # These end the line, as in released run files.
        recorded.pop(name, None)
        recorded[name] = getattr(settings, name)
    return recorded


def _format_option(declaration: Declaration, value: object) -> list[str]:
    flag = format_flag(declaration.name)
    placeholder = declaration.name.upper()
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if not isinstance(value, list | tuple):
        return [flag, _format_value(value, placeholder)]
    if declaration.option.is_repeatable and declaration.annotation is not ListArgument:
        return [text for entry in value for text in (flag, _format_value(entry, placeholder))]
    return [flag, _join_entries(value)] if value else []


def _format_value(value: object, placeholder: str) -> str:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    return str(value) if isinstance(value, str | int | float) else placeholder


def _join_entries(entries: Iterable[object]) -> str:
    return ",".join(f'"{entry}"' if "," in str(entry) else str(entry) for entry in entries)
