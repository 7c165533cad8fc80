"""The `report` command."""

from os.path import lexists
from pathlib import Path
from typing import Annotated

import click

import fastirt
from fastirt.cli.options import add_options, define_command
from fastirt.cli.printing import print_message
from fastirt.options.declaration import Option, Options, define_options
from fastirt.options.shared import Force
from fastirt.utils.output_paths import PARTIAL_SUFFIX


@define_options()
class _ReportOutputOptions(Options):
    out: Annotated[
        str | None, Option("The HTML file.", "FILE", implicit_default="RUN's name, with .html")
    ] = None
    force: Force = False
    show_ids: Annotated[
        bool, Option("Identify persons by their IDs, and files by their paths.")
    ] = False


@define_command("fit.h5")
@click.argument("run_path", metavar="RUN")
@add_options(_ReportOutputOptions)
def report(run_path: str, out: str | None, force: bool, show_ids: bool) -> None:
    """Write a self-contained HTML report on RUN.

    It starts with an overview, followed by item characteristic curves, information
    functions, trace plots and tables. It names no person and no file
    unless you pass --show-ids.
    """
    with fastirt.load(run_path) as run:
        report_path = _choose_report_path(run_path, force) if out is None else out
        run.report(report_path, force, show_ids=show_ids)
    print_message(f"Wrote {report_path}")


def _choose_report_path(run_path: str, overwrite: bool) -> Path:
    """Return `run_path` with the suffix .html, numbered if it exists and `overwrite` is unset."""
    from fastirt.store.destination import DefaultName

    stem = run_path.removesuffix(PARTIAL_SUFFIX).removesuffix(".h5")
    candidates = DefaultName(stem).generate_candidates(".html")
    return next(path for path in candidates if overwrite or not lexists(path))
