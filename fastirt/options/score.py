"""The options of `score` and `sum_scores`."""

from dataclasses import field
from typing import Annotated

from fastirt.options.banks import BankOptions, LoadBankOptions
from fastirt.options.data import DataOptions
from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.sampling import MAX_CHAIN_COUNT
from fastirt.options.shared import (
    DEFAULT_CHAIN_COUNT,
    DEFAULT_LEVEL,
    Cut,
    Force,
    Level,
    Note,
    Scale,
    Seed,
    Threads,
    Transform,
)
from fastirt.options.types import ListArgument, Source
from fastirt.utils.output_paths import FilePath


@define_options(Heading.SCORES)
class ReportingOptions(Options):
    """The options that control how scores are reported."""

    scale: Scale = None
    transform: Transform = None
    cut: Cut = None
    level: Level = DEFAULT_LEVEL


@define_options(Heading.SCORES)
class PersonScoreOptions(ReportingOptions):
    """`ReportingOptions` with the responses, and the options that need them."""

    data: Annotated[
        Source,
        Option(
            "The responses: a path, an array, a data frame, or one person's {item: response}.",
            has_flag=False,
        ),
    ] = field(kw_only=False)
    wle: Annotated[bool, Option("Add Warm's weighted likelihood estimates (WLE).")] = False


@define_options(Heading.SCORE_DRAWS)
class ScoreDrawOptions(Options):
    """The sampling options of `score`, which apply only when `out` is a run file."""

    iter: Annotated[
        int | None,
        Option("Number of draws in each chain.", implicit_default="up to 2000", minimum=1),
    ] = None
    chains: Annotated[
        int | None,
        Option(
            "Number of chains.",
            implicit_default=str(DEFAULT_CHAIN_COUNT),
            minimum=1,
            maximum=MAX_CHAIN_COUNT,
        ),
    ] = None
    seed: Seed = None


@define_options()
class ScoreOptions(ScoreDrawOptions, DataOptions, BankOptions, PersonScoreOptions):
    """The arguments of `fastirt.score`."""

    threads: Threads = None
    out: Annotated[
        FilePath | None,
        Option(
            "The CSV file. If the name ends in .h5, write a run file instead, with posterior draws "
            "of theta and of the missing responses.",
            "FILE",
            implicit_default="-, standard output",
            python_help="A CSV file for the table or, if the name ends in .h5, a run file with "
            "posterior draws of theta and of the missing responses. By default no file is written.",
            is_type_checked=False,
        ),
    ] = None
    force: Force = False
    note: Note = None

    @property
    def input_sources(self) -> tuple[Source, ...]:
        """The arguments that may be input files."""
        return (self.data, self.bank, self.key, self.item_info)


@define_options(Heading.ITEMS)
class SumScoreOptions(ReportingOptions, LoadBankOptions):
    """The arguments of `fastirt.sum_scores`."""

    items: Annotated[
        ListArgument,
        Option(
            "The items of the test form: names or globs.",
            "PATTERN",
            implicit_default="the whole bank",
        ),
    ] = None
