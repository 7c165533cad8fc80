"""The `fastirt` program: process setup, and the conversion of exceptions to exit statuses."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from fastirt.cli.commands import COMMAND_NAMES, LazyCommands
from fastirt.cli.exit_status import EXIT_BROKEN_PIPE, EXIT_INTERRUPTED, EXIT_INVALID_INPUT
from fastirt.errors import ConvergenceWarning, InputError, SamplingError
from fastirt.option_names import use_flags
from fastirt.utils.blas import SINGLE_THREAD_ENVIRONMENT
from fastirt.version import VERSION

GC_ALLOCATION_THRESHOLD = 100_000  # Imports allocate many objects and produce no garbage.
INTERRUPT_RETRY_SECONDS = 0.01


class CommandGroup(click.Group):
    """A group that reports an expected exception in one line, with its exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the command names in their declared order, whatever `ctx`."""
        return list(COMMAND_NAMES)

    @use_flags()
    def invoke(self, ctx: click.Context) -> Any:
        """Run the command that `ctx` selects."""
        try:
            with _format_warnings():
                try:
                    return super().invoke(ctx)
                finally:
                    sys.stdout.flush()  # A broken pipe must raise here, and not at exit.
        except (InputError, SamplingError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(EXIT_INVALID_INPUT)
        except MemoryError as error:
            click.echo(f"Error: There is not enough memory. {error}".strip(), err=True)
            ctx.exit(EXIT_INVALID_INPUT)
        except KeyboardInterrupt as interruption:
            click.echo(str(interruption) or "Interrupted.", err=True)
            ctx.exit(EXIT_INTERRUPTED)
        except BrokenPipeError:
            _discard_standard_output()
            ctx.exit(EXIT_BROKEN_PIPE)
        except OSError as error:
            location = "" if error.filename is None else f"{error.filename}: "
            click.echo(f"Error: {location}{error.strerror or error}.", err=True)
            with suppress(OSError):  # An in-memory stream has no file descriptor.
                _discard_standard_output()
            ctx.exit(EXIT_INVALID_INPUT)


@click.group(
    cls=CommandGroup,
    commands=LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="fastirt")
def cli() -> None:
    """Fully Bayesian item response theory.

    Try `fastirt lsat` first; `fastirt fit responses.csv` calibrates your own test.

    Exit status: 0 success, 2 invalid usage or input, 3 not converged at the iteration limit,
    130 interrupted.
    """


def main() -> None:
    """Configure the process and run the command in `sys.argv`."""
    # OpenBLAS would start a busy-waiting thread for each core when NumPy loads; none is used.
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    _install_signal_handlers()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack characters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    exit_statuses: list[int] = []
    atexit.register(_skip_teardown, exit_statuses)  # The first handler to register runs last.
    try:
        cli(sys.argv[1:], "fastirt")
    except SystemExit as request:
        if isinstance(request.code, int):
            exit_statuses.append(request.code)
        raise


def _skip_teardown(exit_statuses: list[int]) -> None:
    """Exit without deallocating every module, which is 5% of a short command.

    Output files are closed by now. `exit_statuses` is empty after an unexpected exception.
    """
    for status in exit_statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def _discard_standard_output() -> None:
    """Redirect standard output to the null device, or the failed write is retried at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _format_warnings() -> Iterator[None]:
    """Print this package's warnings in one line each.

    Convergence warnings are suppressed, because a printed run ends with the same text.
    """
    show_default_warning = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *location: Any) -> None:
        if category is UserWarning or category.__module__.startswith("fastirt."):
            click.echo(" ".join(str(message).splitlines()), err=True)
        else:
            show_default_warning(message, category, *location)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.showwarning = show_warning  # type: ignore[assignment]
        yield


def _install_signal_handlers() -> None:
    """Raise `KeyboardInterrupt` on SIGTERM and SIGHUP, unless they are ignored, as under nohup."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    sys.unraisablehook = _repeat_discarded_interrupt


def _repeat_discarded_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
    """Signal again if `KeyboardInterrupt` was raised in a finalizer, where Python discards it.

    h5py runs many finalizers, so this is common.
    """
    if unraisable.exc_type is KeyboardInterrupt:
        from threading import Timer

        Timer(INTERRUPT_RETRY_SECONDS, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(unraisable)
