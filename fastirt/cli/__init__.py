"""The command line. Each command parses its options, calls one public function and prints."""

import gc
import io
import os
import signal
import sys
import warnings
from collections import UserDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from fastirt.errors import ConvergenceWarning, InputError, SamplingError
from fastirt.version import VERSION

# Each command's module, in the order of --help.
COMMANDS = {
    "lsat": "examples",
    "bones": "examples",
    "check": "check",
    "fit": "fit",
    "score": "score",
    "summary": "runs",
    "export": "runs",
    "pool": "pool",
    "report": "report",
    "compare": "compare",
    "resume": "runs",
    "simulate": "simulate",
}
BAD_INPUT, GAVE_UP, INTERRUPTED, CLOSED_PIPE = 2, 3, 130, 141


class LazyCommands(UserDict[str, Any]):
    """Holds each command's module, and imports it when the command is asked for."""

    def __getitem__(self, name: str) -> Any:
        return getattr(import_module(f"fastirt.cli.{self.data[name]}"), name)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _plain_warnings():
                try:
                    return super().invoke(ctx)
                finally:
                    sys.stdout.flush()  # so that a closed pipe shows here, and not at exit
        except (InputError, SamplingError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except MemoryError as error:
            click.echo(f"Error: There is not enough memory. {error}".strip(), err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt as interruption:
            click.echo(str(interruption) or "Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            _drop_output()
            ctx.exit(CLOSED_PIPE)
        except OSError as error:
            place = "" if error.filename is None else f"{error.filename}: "
            click.echo(f"Error: {place}{error.strerror or error}.", err=True)
            with suppress(OSError):  # a stream in memory has no descriptor
                _drop_output()
            ctx.exit(BAD_INPUT)


def _drop_output() -> None:
    """What could not be written would be tried again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Ours take one line. Those on convergence are left out, since the table ends with them."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if category is UserWarning or category.__module__.startswith("fastirt."):
            click.echo(" ".join(str(message).splitlines()), err=True)
        else:
            usual(message, category, *place)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _stop_on_signals() -> None:
    """A request to end is taken as Ctrl-C, unless it is being ignored, as under nohup."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)

    def repeat_lost_interruption(lost: sys.UnraisableHookArgs) -> None:
        """Python drops one that lands in a finaliser, and h5py runs many of those."""
        if lost.exc_type is KeyboardInterrupt:
            from threading import Timer

            Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = repeat_lost_interruption


@click.group(
    cls=Commands,
    commands=LazyCommands(COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="fastirt")
def cli() -> None:
    """Fully Bayesian item response theory.

    Try `fastirt lsat` first; `fastirt fit answers.csv` calibrates your own test.

    Exit status: 0 done, 2 bad usage or input, 3 the stopping rule gave up, 130 interrupted.
    """


def main() -> None:
    # BLAS would start a thread for each core as NumPy loads, and they spin; fastirt uses none.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    _stop_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(sys.argv[1:], "fastirt")
    finally:
        gc.freeze()  # spares the last collection
