"""The options that select the sampler and the length of a run."""

import secrets
from dataclasses import replace
from typing import Annotated, Self

from fastirt.errors import InputError
from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.shared import DEFAULT_CHAIN_COUNT, Seed

SAMPLER_NAMES = ("auto", "gibbs", "marginal", "hybrid")
MAX_CHAIN_COUNT = 1000
GENERATED_SEED_LIMIT = 2**31  # Keeps a generated seed short enough to type.

SAMPLER_OPTION = Option(
    "The MCMC algorithm. It affects the speed, but not the posterior.",
    default_note="which chooses from the data",
    choices=SAMPLER_NAMES,
)


@define_options(Heading.SAMPLING)
class ChainOptions(Options):
    """The sampling options of every command that runs MCMC. None selects a value automatically."""

    iter: Annotated[
        int | None,
        Option(
            "Iterations after burn-in, in each chain.",
            implicit_default="until converged",
            minimum=1,
        ),
    ] = None
    burn: Annotated[
        int | None,
        Option("Burn-in iterations.", implicit_default="chosen from the data", minimum=0),
    ] = None
    thin: Annotated[int, Option("Thinning interval: keep every Nth iteration.", minimum=1)] = 1
    chains: Annotated[
        int,
        Option(f"Number of chains, at most {MAX_CHAIN_COUNT}.", minimum=1, maximum=MAX_CHAIN_COUNT),
    ] = DEFAULT_CHAIN_COUNT
    seed: Seed = None
    sampler: Annotated[str, SAMPLER_OPTION] = "auto"
    keep_theta: Annotated[
        int | str | None,
        Option(
            "Number of theta draws to keep in each chain.",
            "N|all",
            implicit_default="up to 100",
            minimum=0,
            choices=("all",),
        ),
    ] = None


@define_options(Heading.SAMPLING)
class SamplingOptions(ChainOptions):
    """`ChainOptions` with the stopping rule, which applies when `iter` is None."""

    ess: Annotated[
        int,
        Option(
            "Convergence requires this effective sample size, and R-hat below 1.01, for every "
            "parameter.",
            minimum=1,
        ),
    ] = 400
    max_iter: Annotated[
        int, Option("Stop after this many iterations, even if not converged.", minimum=1)
    ] = 20_000


@define_options()
class SamplingSettings(SamplingOptions):
    """The sampling options of one run, whose seed is always known."""

    seed: int = 0
    # A stored run can have more than `MAX_CHAIN_COUNT`.
    chains: Annotated[int, Option("Number of chains.", minimum=1)] = DEFAULT_CHAIN_COUNT

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SamplingSettings) and vars(self) == vars(other)

    @classmethod
    def from_options(cls, options: ChainOptions) -> Self:
        """Create settings from `options`, generating a seed if `options.seed` is None."""
        values = options.get_values(cls)
        seed = values.pop("seed")
        return cls(**values).with_seed(seed)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_draw_count < 1:
            raise InputError(
                f"--thin {self.thin} is more than {self.length_flag}, so no draw would be kept."
            )

    @property
    def max_draw_count(self) -> int:
        """The maximum number of draws that a chain can keep."""
        return (self.iter or self.max_iter) // self.thin

    @property
    def length_flag(self) -> str:
        """The flag of the option that limits the number of iterations."""
        return "--max-iter" if self.iter is None else "--iter"

    def with_seed(self, seed: int | None) -> Self:
        """Return a copy with `seed`, or with a generated seed if `seed` is None."""
        return replace(self, seed=generate_seed() if seed is None else seed)


def generate_seed() -> int:
    """Return a random seed from the operating system's entropy."""
    return secrets.randbelow(GENERATED_SEED_LIMIT)
