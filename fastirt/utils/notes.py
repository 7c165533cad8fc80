"""Delivery of notes on the data to the caller."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from fastirt.errors import DataWarning
from fastirt.option_names import format_for_caller

PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class Information(str):
    """A note that only states a count or an assumption, and so is never a warning."""


def deliver_notes(notes: Iterable[str], callback: Callable[[str], object] | None) -> None:
    """Pass each of `notes` to `callback`. Without one, warn of all but the `Information`."""
    for note in notes:
        if callback is not None:
            callback(format_for_caller(note))
        elif not isinstance(note, Information):
            warn_about_data(note)


def warn_about_data(message: str) -> None:
    """Issue `message` as a `DataWarning`, attributed to the user's own code."""
    warnings.warn(message, DataWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))
