"""The `summary` command."""

import click

import fastirt
from fastirt.cli.options import define_command


@define_command("fit.h5")
@click.argument("run_path", metavar="RUN")
def summary(run_path: str) -> None:
    """Print the summary of the run file RUN, even during sampling."""
    click.echo(fastirt.load(run_path))
