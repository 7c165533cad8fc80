"""The registry of commands. Each is imported on first use, so start-up loads only one."""

from collections import UserDict
from typing import Any

import click

# In the order of --help.
COMMAND_NAMES = (
    "lsat",
    "bones",
    "check",
    "fit",
    "score",
    "summary",
    "export",
    "pool",
    "report",
    "compare",
    "resume",
    "simulate",
)


class LazyCommands(UserDict[str, Any]):
    """A mapping for `click.Group` whose keys are `COMMAND_NAMES` and whose values load lazily."""

    def __init__(self) -> None:
        super().__init__(dict.fromkeys(COMMAND_NAMES))

    def __getitem__(self, name: str) -> click.Command:
        return _import_command(name)


def _import_command(name: str) -> click.Command:
    match name:
        case "lsat":
            from fastirt.cli.examples import lsat as command
        case "bones":
            from fastirt.cli.examples import bones as command
        case "check":
            from fastirt.cli.check import check as command
        case "fit":
            from fastirt.cli.fit import fit as command
        case "score":
            from fastirt.cli.score import score as command
        case "summary":
            from fastirt.cli.summary import summary as command
        case "export":
            from fastirt.cli.export import export as command
        case "pool":
            from fastirt.cli.pool import pool as command
        case "report":
            from fastirt.cli.report import report as command
        case "compare":
            from fastirt.cli.compare import compare as command
        case "resume":
            from fastirt.cli.resume import resume as command
        case "simulate":
            from fastirt.cli.simulate import simulate as command
        case _:
            raise KeyError(name)
    return command
