"""The `pool` command."""

from typing import Any

import click

import fastirt
from fastirt.cli.options import add_options, define_command, select_set_options
from fastirt.cli.printing import print_message
from fastirt.cli.table_output import TableOutputOptions, resolve_table_path
from fastirt.options.pool import PoolOptions
from fastirt.utils.output_paths import validate_table_output


@define_command(
    "run.h5 --by female --data pupils.csv --jackknife JKZONE,JKREP",
    "pisa.csv --pv 'PV*MATH' --by CNT --weight W_FSTUWT --replicates 'W_FSTURWT*' --method fay",
)
@click.argument("source")
@add_options(PoolOptions)
@add_options(TableOutputOptions)
def pool(out: str | None, force: bool, **values: Any) -> None:
    """Pool plausible values into group means, sds and quantiles.

    SOURCE is a run file, or a table that contains plausible values. The result is CSV, with
    standard errors by Rubin's rules.
    """
    path = resolve_table_path(out)
    validate_table_output(path, force, [values["source"], values["data"]])
    fastirt.pool(**select_set_options(values), note=print_message).to_csv(path, force)
