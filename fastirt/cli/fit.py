"""The `fit` command."""

import re
from typing import Any

import click

import fastirt
from fastirt.cli.options import add_options, define_command
from fastirt.cli.printing import print_message, sample_and_print
from fastirt.options.fit import FitOptions


@define_command(
    "exam.csv --key key.csv --wrong blank --model 3pl --out exam.h5",
    "mood.csv --items 'q*' --categories 1,2,3,4,5 --reverse q2",
    "pupils.csv --items 'M*' --weight TOTWGT --regress female,books:factor",
    "this_year.csv --anchor last_year.h5",
)
@click.argument("data")
@add_options(FitOptions)
def fit(**values: Any) -> None:
    """Calibrate the test in DATA, a table of persons by items.

    It samples until the chains converge, prints the item parameters and writes the run file, from
    which `fastirt export` builds person scores and other tables. DATA is a file, or - for standard
    input; `fastirt check` shows how it is read.
    """
    values["note"] = print_message if values["each"] else _print_message_without_counts
    sample_and_print(fastirt.fit, values, default_stem="fit")


def _print_message_without_counts(message: str) -> None:
    """Print `message` without the counts of persons and items, which the run's title has."""
    print_message(re.sub(r"^[\d,]+ persons, [\d,]+ items, ", "Responses: ", message))
