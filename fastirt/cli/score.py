"""The `score` command."""

from typing import Any

import click

import fastirt
from fastirt.cli.options import SectionOption, add_options, define_command, select_set_options
from fastirt.cli.printing import print_message
from fastirt.cli.table_output import resolve_table_path
from fastirt.options.declaration import Heading, format_flag
from fastirt.options.score import ScoreOptions, SumScoreOptions
from fastirt.utils.notes import deliver_notes
from fastirt.utils.output_paths import FileFormat, has_format_suffix, validate_table_output


@define_command(
    "late.csv --bank exam.h5 --scale 500,100",
    "responses.csv --bank bank.csv --model grm --categories 1,2,3,4,5",
    "--sum-scores --bank mood.h5 --scale T",
)
@click.argument("data", required=False)
@add_options(ScoreOptions)
@click.option(
    "--sum-scores",
    cls=SectionOption,
    heading=Heading.SCORES,
    is_flag=True,
    help="Write the conversion table from sum (raw) scores to scaled scores; takes no DATA.",
)
def score(data: str | None, sum_scores: bool, out: str | None, force: bool, **values: Any) -> None:
    """Compute EAP estimates for DATA from calibrated items.

    DATA is a file, or - for standard input. Its columns are matched to the bank's items by name.
    A run or bank file supplies its categories, reverse-scored items, key, codes and rule for
    omitted responses; the options override them.
    """
    path = resolve_table_path(out)
    arguments = select_set_options(values)
    if sum_scores:
        _validate_sum_score_arguments(data, arguments)
        validate_table_output(path, force, [arguments["bank"]])
        table = fastirt.sum_scores(**arguments)
        deliver_notes(table.notes, print_message)
        table.to_csv(path, force)
        return
    if data is None:
        raise click.UsageError("Give DATA to score, or pass --sum-scores.")
    table = fastirt.score(data, out=path, force=force, note=print_message, **arguments)
    wrote_draws = has_format_suffix(path, FileFormat.RUN_FILE)
    if wrote_draws:
        print_message(f"Wrote {path}")
    if wrote_draws or path is None:
        table.to_csv()


def _validate_sum_score_arguments(data: str | None, arguments: dict[str, Any]) -> None:
    if data is not None:
        raise click.UsageError("--sum-scores takes no DATA; choose the form's items with --items.")
    if unsupported_names := arguments.keys() - SumScoreOptions.get_declarations():
        raise click.UsageError(f"--sum-scores takes no {format_flag(min(unsupported_names))}.")
