"""The options of `resume`."""

from dataclasses import field
from typing import Annotated

from fastirt.options.declaration import Option, Options, define_options
from fastirt.options.shared import Progress, Threads
from fastirt.utils.output_paths import FilePath


@define_options()
class ResumeOptions(Options):
    """The arguments of `fastirt.resume`. A sampling option that is None keeps its stored value."""

    path: Annotated[
        FilePath,
        Option("The run file, with or without .partial.", is_type_checked=False, has_flag=False),
    ] = field(kw_only=False)
    iter: Annotated[
        int | None, Option("Continue to this total number of iterations after burn-in.", minimum=1)
    ] = None
    ess: Annotated[
        int | None,
        Option("Continue until every parameter has this effective sample size.", minimum=1),
    ] = None
    max_iter: Annotated[
        int | None,
        Option("Stop at this total number of iterations, even if not converged.", minimum=1),
    ] = None
    threads: Threads = None
    progress: Progress = None
