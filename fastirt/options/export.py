"""The options of `export` and `Run.table`."""

from typing import Annotated

from fastirt.options.declaration import Option, Options, define_options
from fastirt.options.shared import (
    DEFAULT_LEVEL,
    Cut,
    Level,
    PlausibleValueCount,
    Scale,
    Threads,
    Transform,
)
from fastirt.options.types import ListArgument


@define_options()
class TableOptions(Options):
    """The options of all tables. Each `TableSpec` names those that its table accepts."""

    scale: Scale = None
    transform: Transform = None
    cut: Cut = None
    level: Level = DEFAULT_LEVEL
    values: PlausibleValueCount = None
    persons: Annotated[
        ListArgument,
        Option("The persons to compare with all others.", "IDS", implicit_default="all"),
    ] = None
    threads: Threads = None
