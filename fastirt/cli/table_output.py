"""The `--out` and `--force` options of commands that write a table which Python returns."""

from typing import Annotated

from fastirt.options.declaration import Option, Options, define_options
from fastirt.options.shared import Force
from fastirt.utils.output_paths import STANDARD_STREAM


@define_options()
class TableOutputOptions(Options):
    """Where a command writes its table."""

    out: Annotated[
        str | None, Option("The CSV file.", "FILE", implicit_default="-, standard output")
    ] = None
    force: Force = False


def resolve_table_path(argument: str | None) -> str | None:
    """Return the path that the command-line `argument` names, or None for standard output."""
    return None if argument == STANDARD_STREAM else argument
