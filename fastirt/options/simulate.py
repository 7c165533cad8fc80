"""The options of `simulate`."""

import math
from collections.abc import Sequence
from dataclasses import field
from typing import Annotated

from fastirt.options.banks import ScalingConstant
from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.shared import STRINGS_DESCRIPTION
from fastirt.options.types import PriorTexts, Source

DEFAULT_ITEM_COUNT = 20
DEFAULT_CATEGORY_COUNT = 4


@define_options(Heading.ITEMS)
class SimulatedItemOptions(Options):
    """The options that define the simulated items."""

    bank: Annotated[
        Source, Option("An item table or run file.", "BANK", implicit_default="random items")
    ] = field(default=None, kw_only=False)
    items: Annotated[
        int | None,
        Option("Number of random items.", implicit_default=str(DEFAULT_ITEM_COUNT), minimum=1),
    ] = None
    model: Annotated[
        str | Sequence[str] | None,
        Option(
            "The item response model, as in `fit`. Two models alternate between items.",
            "MODEL",
            implicit_default="2pl, or grm with --grades",
            type_description=STRINGS_DESCRIPTION,
        ),
    ] = None
    scaling_constant: ScalingConstant = None
    grades: Annotated[
        int | None,
        Option(
            "Number of response categories of polytomous items.",
            implicit_default=str(DEFAULT_CATEGORY_COUNT),
            minimum=2,
        ),
    ] = None


@define_options(Heading.PERSONS)
class SimulatedPersonOptions(Options):
    """The options that define the simulated persons."""

    persons: Annotated[int, Option("Number of persons.", minimum=1)] = 1000
    prior: Annotated[
        PriorTexts,
        Option(
            "The population distribution: 'theta=normal(MEAN,SD)'.",
            "PRIOR",
            type_description=STRINGS_DESCRIPTION,
            is_repeatable=True,
        ),
    ] = None
    blank: Annotated[
        float, Option("The proportion of responses that are missing completely at random.", "P")
    ] = 0.0


@define_options()
class SimulateOptions(SimulatedPersonOptions, SimulatedItemOptions):
    """The arguments of `fastirt.simulate`."""

    seed: Annotated[
        int | None,
        Option(
            "Random seed.",
            implicit_default="generated and printed",
            python_help="Random seed. By default every call gives different responses.",
            minimum=0,
            maximum=math.inf,  # The seed is not stored.
        ),
    ] = None
