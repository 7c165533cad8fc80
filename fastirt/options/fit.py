"""The options of `fit`."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import field
from typing import Annotated

from fastirt.options.banks import ScalingConstant
from fastirt.options.data import DataOptions
from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.sampling import SamplingOptions
from fastirt.options.shared import (
    STRINGS_DESCRIPTION,
    Force,
    Note,
    Progress,
    ResponseData,
    Threads,
    create_run_file_option,
)
from fastirt.options.types import ListArgument, PriorTexts, Source
from fastirt.utils.output_paths import FilePath

DEFAULT_MODELS = "2pl,grm"


@define_options(Heading.ITEMS)
class ItemOptions(Options):
    """The options that define the measurement model."""

    model: Annotated[
        str | Sequence[str] | None,
        Option(
            "The item response model. For dichotomous items: rasch, 1pl, 2pl or 3pl. For any item: "
            "grm (graded response), pcm (partial credit), rsm (rating scale) or gpcm (generalized "
            "partial credit). Give one of each for a mixed-format test. It applies to anchor items "
            "only if their bank names no model. With --anchor, the default is the bank's model.",
            "MODEL",
            implicit_default=DEFAULT_MODELS,
            type_description=STRINGS_DESCRIPTION,
        ),
    ] = None
    prior: Annotated[
        PriorTexts,
        Option(
            "A prior, such as 'slope=lognormal(0,1)', 'guessing=beta(5,17)' or 'sd=halfnormal(2)'; "
            "intercept, theta, mean, coef and dif take normal(MEAN,SD). Several may be given.",
            "PRIOR",
            type_description=STRINGS_DESCRIPTION,
            is_repeatable=True,
        ),
    ] = None
    signed: Annotated[bool, Option("Allow negative discriminations (slopes).")] = False
    positive: Annotated[
        str | None,
        Option(
            "With --signed, the ID of a person at the positive end of the latent trait.",
            "PERSON",
            is_type_checked=False,  # An ID may be given as a number.
        ),
    ] = None
    pool_items: Annotated[bool, Option("Estimate hierarchical priors for the item parameters.")] = (
        False
    )
    anchor: Annotated[
        Source,
        Option(
            "Link to the scale of this item table or run file, with its items as anchors.",
            "BANK",
        ),
    ] = None
    release: Annotated[
        ListArgument, Option("Re-estimate these items of --anchor: names or globs.", "ITEMS")
    ] = None
    keep_drifted: Annotated[
        bool,
        Option("Keep the anchors that have drifted from the bank. By default they are released."),
    ] = False
    fix_anchors: Annotated[
        bool,
        Option(
            "Keep the anchors' posterior as it is in the bank, unchanged by these responses. "
            "Linking error is still included."
        ),
    ] = False
    scaling_constant: ScalingConstant = None


@define_options(Heading.PERSONS)
class ModelOptions(ItemOptions):
    """`ItemOptions` with the options that define the latent population.

    Every field is recorded in the run's command line and is part of a study's fingerprint.
    """

    group: Annotated[
        str | None,
        Option("Fit a multiple-group model, with a latent mean and sd for each group.", "COL"),
    ] = None
    reference: Annotated[
        str | int | None,
        Option(
            "The reference group, which defines the scale.",
            "GROUP",
            implicit_default="the first",
            is_type_checked=False,  # Any value is converted to a string.
        ),
    ] = None
    regress: Annotated[
        ListArgument,
        Option(
            "The covariates of a latent regression: names or globs. COL:factor treats numbers as "
            "categories, and COL:missing=9 declares a missing-value code. Missing values are "
            "imputed; COL:indicator gives them a coefficient instead, as in TIMSS and PISA.",
            "COL,COL",
        ),
    ] = None
    dif: Annotated[
        bool,
        Option(
            "Estimate uniform DIF: differences in item difficulty between the groups of --group."
        ),
    ] = False
    one_population: Annotated[
        bool,
        Option(
            "Calibrate the takers of all test forms as one population, even if they differ. By "
            "default, forms whose takers clearly differ get a mean and sd each."
        ),
    ] = False


@define_options(Heading.PERSONS)
class BatchOptions(Options):
    """The options that split the data into separate fits and distribute them."""

    each: Annotated[
        str | None,
        Option(
            "Fit a separate model, on its own scale, for each value of this column. --out is then "
            "a directory of run files.",
            "COL",
        ),
    ] = None
    executor: Annotated[
        Executor | None,
        Option(
            "Run the fits of `each` on this ``concurrent.futures`` executor.",
            type_description="a concurrent.futures executor",
            has_flag=False,
        ),
    ] = None
    scheduler: Annotated[
        str | None,
        Option(
            "Run the fits of --each on this Dask scheduler. Requires fastirt[cluster].", "ADDRESS"
        ),
    ] = None


@define_options()
class FitOptions(SamplingOptions, DataOptions, BatchOptions, ModelOptions):
    """The arguments of `fastirt.fit`."""

    data: ResponseData = field(kw_only=False)
    threads: Threads = None
    out: Annotated[FilePath | None, create_run_file_option("fit")] = None
    force: Force = False
    progress: Progress = None
    note: Note = None
