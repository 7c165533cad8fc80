"""Options that occur in several options classes, as annotated type aliases."""

from collections.abc import Sequence
from typing import Annotated

from fastirt.options.declaration import Option
from fastirt.options.types import ListArgument, MessageCallback, ProgressCallback, Source

DEFAULT_CHAIN_COUNT = 4
DEFAULT_LEVEL = 0.95
DEFAULT_PLAUSIBLE_VALUE_COUNT = 10
STRINGS_DESCRIPTION = "a string, or a list of strings"

type ResponseData = Annotated[
    Source,
    Option(
        "The responses: a path, an array, a data frame, a mapping of columns or a list of rows.",
        has_flag=False,
    ),
]
type Categories = Annotated[
    ListArgument,
    Option("The response categories, lowest first: 1,2,3 or never,sometimes,often.", "CODES"),
]
type Header = Annotated[
    int | None,
    Option(
        "The line number of the header, or 0 for no header.", "LINE", implicit_default="detected"
    ),
]
# `DataOptions` converts any value to a string.
type Sheet = Annotated[
    str | None, Option("The sheet of an Excel workbook.", "NAME", is_type_checked=False)
]
type Encoding = Annotated[
    str | None,
    Option(
        "The encoding of a text file, such as cp1251.",
        "NAME",
        implicit_default="UTF-8, UTF-16 or Windows-1252",
    ),
]
type Scale = Annotated[
    str | Sequence[float] | None,
    Option(
        "Report scaled scores, on which the reference population has this mean and sd. T means "
        "T-scores (50,10).",
        "T|MEAN,SD",
        is_type_checked=False,
    ),
]
type Transform = Annotated[
    str | Sequence[float] | None,
    Option("Report ORIGIN + UNIT * theta.", "ORIGIN,UNIT", is_type_checked=False),
]
type Cut = Annotated[
    ListArgument,
    Option(
        "Add each person's probability of being above these cut scores, such as 55,60. They are "
        "on the reporting scale.",
        "SCORES",
        is_repeatable=True,
    ),
]
type Level = Annotated[float, Option("The probability of the credible intervals.", "P")]
type PlausibleValueCount = Annotated[
    int | None,
    Option(
        "Number of plausible values for each person.",
        implicit_default=str(DEFAULT_PLAUSIBLE_VALUE_COUNT),
    ),
]
type Seed = Annotated[
    int | None, Option("Random seed.", implicit_default="generated and recorded", minimum=0)
]
type Threads = Annotated[
    int | None,
    Option("Number of threads. It does not affect the results.", implicit_default="all cores"),
]
type Force = Annotated[bool, Option("Replace --out if it exists.")]
type Progress = Annotated[
    ProgressCallback | None,
    Option("Called as ``progress(stage, done, planned)`` during sampling.", has_flag=False),
]
type Note = Annotated[
    MessageCallback | None,
    Option("Called with each note on the data or the method.", has_flag=False),
]


def create_run_file_option(default_stem: str) -> Option:
    """Return the `out` option of a command whose run file is `default_stem`.h5 by default."""
    return Option(
        "The run file, in HDF5.",
        "FILE",
        implicit_default=f"{default_stem}.h5, or the next free number",
        python_help="The run file, in HDF5. By default the run is kept in memory.",
        is_type_checked=False,
    )
