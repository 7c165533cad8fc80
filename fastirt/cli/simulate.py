"""The `simulate` command."""

import os
from typing import Any

import click

import fastirt
from fastirt.cli.options import add_options, define_command, select_set_options
from fastirt.cli.printing import print_message
from fastirt.cli.table_output import TableOutputOptions, resolve_table_path
from fastirt.options.simulate import SimulateOptions
from fastirt.utils.output_paths import validate_table_output


@define_command(
    "--persons 500 --items 10 --grades 5 --out responses.csv",
    "--bank fit.h5 --prior 'theta=normal(0.5,1)' --blank 0.2",
)
@add_options(SimulateOptions)
@add_options(TableOutputOptions)
@click.option(
    "--true-items", metavar="FILE", help="Also write the true item parameters, as a bank."
)
@click.option("--true-theta", metavar="FILE", help="Also write each person's true theta.")
def simulate(
    out: str | None, true_items: str | None, true_theta: str | None, force: bool, **values: Any
) -> None:
    """Simulate responses to a bank's items or random items, as CSV."""
    from fastirt.options.sampling import generate_seed

    paths = {"responses": resolve_table_path(out)}
    for table_name, argument in (("items", true_items), ("theta", true_theta)):
        if argument is not None:
            paths[table_name] = resolve_table_path(argument)
    if len({path and os.path.realpath(path) for path in paths.values()}) < len(paths):
        raise click.UsageError("--out, --true-items and --true-theta must name different files.")
    for path in paths.values():
        validate_table_output(path, force, [values["bank"]])
    seed = generate_seed() if values["seed"] is None else values["seed"]
    simulation = fastirt.simulate(**select_set_options(values | {"seed": seed}))
    if values["seed"] is None:
        print_message(f"Seed {seed}")
    tables = {
        "responses": simulation,
        "items": simulation.items,
        "theta": fastirt.Table({"person": simulation["person"], "theta": simulation.theta}),
    }
    for table_name, path in paths.items():
        tables[table_name].to_csv(path, force)
