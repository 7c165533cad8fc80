"""The options of `lsat` and `bones`."""

from collections.abc import Sequence
from dataclasses import field
from typing import Annotated

from fastirt.options.declaration import Heading, Option, define_options
from fastirt.options.sampling import SAMPLER_OPTION, ChainOptions
from fastirt.options.shared import Force, Progress, Threads, create_run_file_option
from fastirt.utils.output_paths import FilePath

# The samplers that "auto" selects.
LSAT_SAMPLER = "hybrid"
BONES_SAMPLER = "gibbs"


def _create_data_option(variable_names: str) -> Option:
    return Option(
        f"Your own data, as a BUGS list of any size: {variable_names}.",
        "FILE",
        is_type_checked=False,
    )


def _create_inits_option(variable_names: str) -> Option:
    return Option(
        f"A BUGS list of initial values: {variable_names}. Give one for each chain.",
        "FILE",
        type_description="a path, or a list of paths",
        is_repeatable=True,
    )


def _create_sampler_option(default_sampler: str) -> Option:
    return SAMPLER_OPTION._replace(default_note=f"which means {default_sampler}")


@define_options()
class ExampleOptions(ChainOptions):
    """The options that the BUGS examples share. Their runs have a fixed length by default."""

    iter: int | None = 2000
    burn: int | None = 1000
    keep_theta: int | str | None = "all"
    threads: Threads = None
    force: Force = False
    progress: Progress = None


@define_options(Heading.FILES)
class LsatOptions(ExampleOptions):
    """The arguments of `fastirt.lsat`."""

    data: Annotated[FilePath | None, _create_data_option("response, and m or culm")] = field(
        default=None, kw_only=False
    )
    inits: Annotated[FilePath | Sequence[FilePath], _create_inits_option("alpha and beta")] = ()
    out: Annotated[FilePath | None, create_run_file_option("lsat")] = None
    sampler: Annotated[str, _create_sampler_option(LSAT_SAMPLER)] = "auto"


@define_options(Heading.FILES)
class BonesOptions(ExampleOptions):
    """The arguments of `fastirt.bones`."""

    data: Annotated[FilePath | None, _create_data_option("grade, delta, gamma and ncat")] = field(
        default=None, kw_only=False
    )
    inits: Annotated[FilePath | Sequence[FilePath], _create_inits_option("theta")] = ()
    out: Annotated[FilePath | None, create_run_file_option("bones")] = None
    sampler: Annotated[str, _create_sampler_option(BONES_SAMPLER)] = "auto"
