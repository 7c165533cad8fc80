"""The `check` command."""

from typing import Any

import click

import fastirt
from fastirt.cli.exit_status import EXIT_INVALID_INPUT
from fastirt.cli.options import add_options, define_command, select_set_options
from fastirt.options.check import CheckOptions

MAX_LISTED_ITEM_COUNT = 200


@define_command(
    "exam.csv --key key.csv --wrong blank", "mood.csv --items 'q*' --missing 9 --reverse q2"
)
@click.argument("data")
@add_options(CheckOptions)
@click.option(
    "--all",
    "lists_all_items",
    is_flag=True,
    help=f"List every item, not only the first {MAX_LISTED_ITEM_COUNT}.",
)
def check(lists_all_items: bool, **values: Any) -> None:
    """Show how DATA is read, with an item analysis and any problems.

    DATA has a row for each person and a column for each item, unless --long is given. It is CSV or
    other delimited text, JSON lines, or - for standard input; with fastirt[formats], also Excel,
    Parquet, SPSS or Stata. The exit status is 2 if `fit` would reject the data.
    """
    report = fastirt.check(**select_set_options(values))
    click.echo(report.text(None if lists_all_items else MAX_LISTED_ITEM_COUNT))
    if report.refusals:
        raise click.exceptions.Exit(EXIT_INVALID_INPUT)
