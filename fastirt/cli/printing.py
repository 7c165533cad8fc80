"""Console output: messages, the progress bar, and a run with its exit status."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

from fastirt.cli.exit_status import EXIT_INVALID_INPUT, EXIT_NOT_CONVERGED
from fastirt.cli.options import select_set_options
from fastirt.options.types import ProgressCallback

if TYPE_CHECKING:
    from fastirt.results.run import Run
    from fastirt.results.study import Study

PROGRESS_BAR_DELAY_SECONDS = 1.0
PROGRESS_BAR_FORMAT = (
    "{desc}: {percentage:3.0f}%|{bar}| {n:,}/{total:,} {unit} [{elapsed}<{remaining}]"
)


def print_message(message: str) -> None:
    """Print `message` to standard error."""
    click.echo(message, err=True)


def sample_and_print(
    function: Callable[..., Run | Study], values: Mapping[str, Any], default_stem: str | None = None
) -> None:
    """Call `function` with the option `values`, print its result, and exit with its status.

    `default_stem` is the stem of the default output name; it is None when a run is resumed.
    """
    from fastirt.results.run import Run
    from fastirt.store.destination import DefaultName

    arguments = select_set_options(values)
    if default_stem is not None:
        arguments.setdefault("out", DefaultName(default_stem))
    with create_progress_bar() as progress_callback:
        result = function(**arguments, progress=progress_callback)
    click.echo(result)
    if isinstance(result, Run) or result.runs:
        print_message(f"{'Wrote' if default_stem else 'The run is in'} {result.path}")
    if not isinstance(result, Run) and result.failures:
        raise click.exceptions.Exit(EXIT_INVALID_INPUT)
    settings = result.file.settings if isinstance(result, Run) else result.settings
    if settings.iter is None and not result.converged:
        raise click.exceptions.Exit(EXIT_NOT_CONVERGED)


@contextmanager
def create_progress_bar() -> Iterator[ProgressCallback | None]:
    """Yield a callback that updates a progress bar, or None if standard error is not a TTY.

    The bar is created only after a delay, because importing tqdm would slow down a short run.
    """
    display_time = monotonic() + PROGRESS_BAR_DELAY_SECONDS
    bar = None

    def update_progress(stage: str, completed_count: int, planned_count: int) -> None:
        nonlocal bar
        unit = "done" if stage == "fits" else "iterations"
        if bar is not None:
            bar.desc = stage
            bar.total = planned_count
            bar.unit = unit
            bar.update(completed_count - bar.n)
        elif monotonic() >= display_time:
            from tqdm import tqdm

            bar = stack.enter_context(
                tqdm(
                    desc=stage,
                    total=planned_count,
                    initial=completed_count,
                    unit=unit,
                    bar_format=PROGRESS_BAR_FORMAT,
                    leave=False,
                    miniters=0,
                )
            )

    with ExitStack() as stack:
        yield update_progress if sys.stderr.isatty() else None
