"""Every exception and warning class. The command line prints them without a traceback.

Messages are written with flags, such as `--missing 9`. Outside the command line they are shown with
Python keywords, such as `missing=9`.
"""

from fastirt.option_names import format_for_caller


class _OptionMessage(Exception):
    def __str__(self) -> str:
        return format_for_caller(super().__str__())


class InputError(_OptionMessage, ValueError):
    """A file, table or option is invalid. The message gives the location, cause and remedy."""


class LockHeldError(InputError):
    """Another process holds the lock on an output path."""


class SamplingError(_OptionMessage, RuntimeError):
    """A sampler cannot draw from a posterior or conditional density."""


class GridError(SamplingError):
    """No quadrature grid within the node limit integrates the likelihood accurately."""


class Interrupted(KeyboardInterrupt):
    """The user pressed Ctrl-C. The message states which results were saved."""


class ConvergenceWarning(_OptionMessage, UserWarning):
    """A run ended before it met its convergence criteria."""


class ComparisonWarning(ConvergenceWarning):
    """The posterior draws do not give a reliable model comparison."""


class DimensionWarning(_OptionMessage, UserWarning):
    """The items are not unidimensional, so a single theta summarizes them poorly."""


class RunNotice(_OptionMessage, UserWarning):
    """An informational message about a run, such as that it is unfinished or its file is large."""


class DataWarning(_OptionMessage, UserWarning):
    """Part of the input was dropped, or looks wrong."""
