"""The options that control how an item bank is read."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated

from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.shared import STRINGS_DESCRIPTION, Categories
from fastirt.options.types import PriorTexts, Source

ScalingConstant = Annotated[
    float | None,
    Option(
        "The constant D that multiplies the slopes of an item table: 1.7 for the normal metric.",
        "D",
    ),
]


@define_options(Heading.ITEMS)
class BankOptions(Options):
    """The bank, and the options of every function that reads one for scoring."""

    bank: Annotated[
        Source,
        Option(
            "A run file, or an item table with the columns item,a,b1,b2,... Tables from mirt, TAM, "
            "PROMIS, NAEP, TIMSS, flexMIRT, Winsteps and py-irt are read too.",
            "BANK",
            python_help="A `Run`, a run file, a bank from `load_bank`, or an item table with the "
            "columns item,a,b1,b2,... Tables from mirt, TAM, PROMIS, NAEP, TIMSS, flexMIRT, "
            "Winsteps and py-irt are read too.",
        ),
    ] = field(kw_only=False)
    model: Annotated[
        str | Sequence[str] | None,
        Option(
            "The item response model, if the table names none: grm, gpcm, pcm, rsm, rasch, ...",
            "MODEL",
            type_description=STRINGS_DESCRIPTION,
        ),
    ] = None
    prior: Annotated[
        PriorTexts,
        Option(
            "The population distribution, replacing the bank's: 'theta=normal(MEAN,SD)'.",
            "PRIOR",
            type_description=STRINGS_DESCRIPTION,
            is_repeatable=True,
        ),
    ] = None
    scaling_constant: ScalingConstant = None


@define_options(Heading.ITEMS)
class LoadBankOptions(BankOptions):
    """The arguments of `fastirt.load_bank`."""

    categories: Categories = None
