"""The `export` command. Its help is generated from the table registry."""

from typing import Any

import click

import fastirt
from fastirt.analysis.export import BANK_NAME, TABLE_SPECS, list_tables_with_option
from fastirt.cli.options import add_options, define_command, select_set_options
from fastirt.cli.printing import print_message
from fastirt.cli.table_output import TableOutputOptions, resolve_table_path
from fastirt.errors import InputError
from fastirt.options.declaration import format_flag
from fastirt.options.export import TableOptions
from fastirt.utils.output_paths import validate_table_output


def _format_help() -> str:
    name_width = max(map(len, TABLE_SPECS))
    lines = [f"{spec.name:{name_width}}  {spec.description}" for spec in TABLE_SPECS.values()]
    # Click does not rewrap a paragraph that starts with \b.
    introduction = "Write a table of the run file RUN as CSV. TABLE is one of:\n\n\b\n"
    return introduction + "\n".join(lines)


def _build_headings() -> dict[str, str]:
    """Return, for each option that only some tables accept, a heading that names those tables."""
    headings = {}
    for option_name in TableOptions.get_declarations():
        match list_tables_with_option(option_name):
            case [table_name]:
                headings[option_name] = f"For {table_name}"
            case [*leading_names, last_name]:
                headings[option_name] = f"For {', '.join(leading_names)} and {last_name}"
    return headings


@define_command(
    "fit.h5 items --out items.csv",
    "fit.h5 bank --out bank.h5",
    "fit.h5 persons --scale 500,100 --cut 450",
    help_text=_format_help(),
)
@click.argument("run_path", metavar="RUN")
@click.argument("table_name", metavar="TABLE")
@add_options(TableOptions, _build_headings())
@add_options(TableOutputOptions)
def export(run_path: str, table_name: str, out: str | None, force: bool, **values: Any) -> None:
    """Write the table `table_name` of the run file `run_path` as CSV."""
    path = resolve_table_path(out)
    arguments = select_set_options(values)
    if table_name == BANK_NAME:
        _export_bank(run_path, path, force, arguments)
        return
    validate_table_output(path, force, [run_path])
    fastirt.load(run_path).table(table_name, **arguments).to_csv(path, force)


def _export_bank(run_path: str, path: str | None, force: bool, arguments: dict[str, Any]) -> None:
    if unsupported_names := arguments.keys() - {"threads"}:
        raise InputError(f"{format_flag(min(unsupported_names))} does not apply to a bank.")
    if path is None:
        raise InputError("A bank is an HDF5 file. Name it with --out, as in --out bank.h5.")
    with fastirt.load(run_path) as run:
        run.export_bank(path, force)
    print_message(f"Wrote {path}")
