"""Type aliases for option values."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

# A path, "-" for standard input, an array, a data frame, a mapping or a list of rows.
type Source = Any
# One comma-separated string, one number, or a list of either.
type ListArgument = str | float | Iterable[str | float] | None
# One specification such as "slope=lognormal(0,1)", a list of them, or {parameter: distribution}.
type PriorTexts = str | Iterable[str] | Mapping[str, str] | None
# Receives the stage ("warm-up", "sampling" or "fits"), the completed count and the planned count.
type ProgressCallback = Callable[[str, int, int], None]
type MessageCallback = Callable[[str], object]
