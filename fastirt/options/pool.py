"""The options of `pool`."""

from dataclasses import field
from typing import Annotated

from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.shared import (
    Encoding,
    Header,
    Note,
    PlausibleValueCount,
    Scale,
    Sheet,
    Threads,
    Transform,
)
from fastirt.options.types import ListArgument, Source


@define_options(Heading.STATISTICS)
class StatisticOptions(Options):
    """The options that select the pooled statistics."""

    by: Annotated[
        ListArgument,
        Option(
            "Report each group of these columns, and its difference from the reference group.",
            "COL,COL",
        ),
    ] = None
    reference: Annotated[
        str | None,
        Option(
            "The reference group.",
            "GROUP",
            implicit_default="the first",
            is_type_checked=False,  # A label may be given as a number.
        ),
    ] = None
    quantiles: Annotated[
        ListArgument, Option("Add these quantiles, such as 0.1,0.5,0.9.", "P,P")
    ] = None
    scale: Scale = None
    transform: Transform = None


@define_options(Heading.SURVEY_DESIGN)
class SurveyDesignOptions(Options):
    """The options that describe the sampling design."""

    weight: Annotated[
        str | None,
        Option(
            "The column of sampling weights.",
            "COL",
            implicit_default="the run's, or a table's column weight",
        ),
    ] = None
    jackknife: Annotated[
        ListArgument,
        Option("The columns of the jackknife zone and of the half within it.", "ZONE,HALF"),
    ] = None
    replicates: Annotated[
        ListArgument, Option("The columns of replicate weights: names or globs.", "PATTERN")
    ] = None
    method: Annotated[
        str | float | None,
        Option(
            "The variance estimator. For --jackknife: timss2015 (the default) or timss2011. For "
            "--replicates: fay, jk1, jk2, brr, or the multiplier of the sum of squares.",
            "METHOD",
        ),
    ] = None
    samples: Annotated[
        ListArgument,
        Option(
            "The columns that identify independent samples, such as countries or years, each with "
            "its own zones or replicates; none if the data is one sample.",
            "COL,COL",
            implicit_default="a country column of --by",
        ),
    ] = None


@define_options(Heading.RUN_SOURCE)
class RunSourceOptions(Options):
    """The options that apply only when the plausible values are drawn from a run."""

    data: Annotated[
        Source, Option("The data that was fitted, for columns that the run does not store.", "FILE")
    ] = None
    id: Annotated[str | None, Option("The column of person IDs in --data.", "COL")] = None
    values: PlausibleValueCount = None
    unmodelled: Annotated[
        bool, Option("Allow --by columns, weights or a population that the run's model lacks.")
    ] = False


@define_options()
class PoolOptions(RunSourceOptions, SurveyDesignOptions, StatisticOptions):
    """The arguments of `fastirt.pool`."""

    source: Annotated[
        Source,
        Option(
            "A run, whose plausible values are drawn, or a table that contains plausible values.",
            has_flag=False,
        ),
    ] = field(kw_only=False)
    pv: Annotated[
        ListArgument,
        Option(
            "The columns of plausible values in a table: names or globs.",
            "PATTERN",
            implicit_default="pv1, pv2, ...",
        ),
    ] = None
    missing: Annotated[
        ListArgument,
        Option("Codes for a missing plausible value in a table, such as 9997.", "CODES"),
    ] = None
    header: Header = None
    sheet: Sheet = None
    encoding: Encoding = None
    threads: Threads = None
    note: Note = None
