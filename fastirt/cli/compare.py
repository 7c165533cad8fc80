"""The `compare` command."""

import warnings
from typing import TYPE_CHECKING, Annotated, Any

import click

import fastirt
from fastirt.cli.options import add_options, define_command, select_set_options
from fastirt.cli.printing import print_message
from fastirt.cli.table_output import TableOutputOptions, resolve_table_path
from fastirt.options.compare import CompareOptions
from fastirt.options.declaration import Option, define_options
from fastirt.utils.output_paths import STANDARD_STREAM, validate_table_output

if TYPE_CHECKING:
    from fastirt.table.table import Table

DECIMAL_PLACES = {"elpd": 1, "se": 1, "difference": 1, "difference_se": 1, "p_loo": 1, "max_k": 2}
# Thresholds on the elpd difference between the two best runs, in standard errors and in absolute
# terms. Below MIN_ELPD_DIFFERENCE, the standard error is itself unreliable.
MIN_STANDARD_ERROR_COUNT = 2
MIN_ELPD_DIFFERENCE = 4


@define_options()
class _ComparisonOutputOptions(TableOutputOptions):
    out: Annotated[
        str | None, Option("Also write the table to this CSV file; - prints it as CSV.", "FILE")
    ] = None


@define_command("2pl.h5 3pl.h5")
@click.argument("runs", metavar="RUN RUN...", nargs=-1)
@add_options(CompareOptions)
@add_options(_ComparisonOutputOptions)
def compare(runs: tuple[str, ...], out: str | None, force: bool, **values: Any) -> None:
    """Compare models of the same data by cross-validation.

    The method is leave-one-person-out PSIS-LOO. The columns are:

    \b
    elpd        expected log predictive density, summed over persons
    difference  elpd minus that of the best run, with its standard error
    p_loo       the effective number of parameters
    max_k       the largest Pareto k; high_k counts the persons whose k is too high
    """
    path = resolve_table_path(out)
    validate_table_output(path, force, runs)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as recorded:
        table = fastirt.compare(*runs, **select_set_options(values))
    conclusion = _format_conclusion(table, has_warnings=bool(recorded))
    if out == STANDARD_STREAM:
        print_message(conclusion)
    else:
        click.echo(f"{table.text(DECIMAL_PLACES)}\n\n{conclusion}")
    for warning in recorded:
        print_message(f"Warning: {warning.message}")
    if out is not None:
        table.to_csv(path, force)


def _format_conclusion(table: Table, has_warnings: bool) -> str:
    best_name, second_name = table["run"][:2]
    elpd_difference = -table["difference"][1]
    threshold = max(MIN_STANDARD_ERROR_COUNT * table["difference_se"][1], MIN_ELPD_DIFFERENCE)
    suffix = ", but see the warnings." if has_warnings else "."
    if elpd_difference > threshold:
        return f"{best_name} predicts best{suffix}"
    return f"The data cannot distinguish {best_name} from {second_name}{suffix}"
