"""Parsers for option values that several commands share."""

import csv
import math
from collections.abc import Iterable

from fastirt.errors import InputError
from fastirt.options.type_checks import validate_type
from fastirt.options.types import ListArgument

MIN_LEVEL = 0.5
MAX_LEVEL = 0.9999


def parse_list_option(value: ListArgument) -> tuple[str, ...]:
    """Return the entries of the list option `value` as stripped strings.

    A string is split at commas; an entry that contains a comma must be in double quotes.
    """
    if value is None:
        return ()
    if isinstance(value, str):
        value = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True)) or [""]
    elif not isinstance(value, Iterable):
        value = [value]
    return tuple([str(entry).strip() for entry in value])


def parse_cuts(cut: ListArgument) -> list[float]:
    """Return the cut scores that the option `cut` lists, which must be finite numbers."""
    try:
        cut_scores = list(map(float, parse_list_option(cut)))
    except ValueError:
        pass
    else:
        if all(map(math.isfinite, cut_scores)):
            return cut_scores
    raise InputError(f"--cut is {cut!r}; expected cut scores, such as 55,60.")


def validate_level(level: float) -> None:
    """Raise `InputError` unless `level` is a supported probability for a credible interval."""
    if type(level) is not float:  # The exact test is faster, which matters for one person.
        validate_type("level", level, float)
    if not MIN_LEVEL <= level <= MAX_LEVEL:
        raise InputError(
            f"--level is {level}; expected a probability from {MIN_LEVEL} to {MAX_LEVEL}, such as "
            "0.9."
        )
