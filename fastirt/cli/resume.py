"""The `resume` command."""

from typing import Any

import click

import fastirt
from fastirt.cli.options import add_options, define_command
from fastirt.cli.printing import sample_and_print
from fastirt.options.resume import ResumeOptions


@define_command("fit.h5", "fit.h5 --ess 1000")
@click.argument("path", metavar="RUN")
@add_options(ResumeOptions)
def resume(**values: Any) -> None:
    """Finish an interrupted RUN, or extend a finished one.

    It continues from RUN.partial if that exists, and writes the result to RUN. The draws are
    identical to those of an uninterrupted run.
    """
    sample_and_print(fastirt.resume, values)
