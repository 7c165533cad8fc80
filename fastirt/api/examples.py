"""`lsat` and `bones`: the two BUGS examples."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastirt.api.runs import start_run, validate_run_output
from fastirt.errors import InputError
from fastirt.jobs.job import Job
from fastirt.options.command_line import format_command_line
from fastirt.options.examples import BONES_SAMPLER, LSAT_SAMPLER, BonesOptions, LsatOptions
from fastirt.options.sampling import SamplingSettings
from fastirt.options.signatures import expose_options
from fastirt.results.run import Run
from fastirt.utils.output_paths import FilePath, convert_to_path

# Takes the data file, the files of initial values, the settings and the text attributes.
type ExampleJobFactory = Callable[
    [FilePath | None, list[FilePath], SamplingSettings, dict[str, str]], Job
]


@expose_options(LsatOptions)
def lsat(data: FilePath | None = None, **keywords: Any) -> Run:
    """Sample the BUGS example LSAT: a Rasch model for 1,000 examinees and five items.

    Parameters
    ----------
    {options}

    Returns
    -------
    Run
        The posterior of the item difficulties `alpha` and the common slope `beta`.
    """
    from fastirt.examples.lsat import create_lsat_job

    options = LsatOptions.from_arguments(data=data, **keywords)
    return _run_example("lsat", options, LSAT_SAMPLER, create_lsat_job)


@expose_options(BonesOptions)
def bones(data: FilePath | None = None, **keywords: Any) -> Run:
    """Sample the BUGS example Bones: the skeletal ages of 13 boys, from 34 graded indicators.

    Parameters
    ----------
    {options}

    Returns
    -------
    Run
        The posterior of the ages `theta` and of the missing grades.
    """
    from fastirt.examples.bones import create_bones_job

    options = BonesOptions.from_arguments(data=data, **keywords)
    return _run_example("bones", options, BONES_SAMPLER, create_bones_job)


def _run_example(
    command_name: str,
    options: LsatOptions | BonesOptions,
    default_sampler: str,
    create_job: ExampleJobFactory,
) -> Run:
    settings = SamplingSettings.from_options(options)
    if settings.sampler == "auto":
        settings = replace(settings, sampler=default_sampler)
    inits = options.inits
    inits_paths: list[FilePath] = [inits] if isinstance(inits, str | os.PathLike) else list(inits)
    if len(inits_paths) > settings.chains:
        raise InputError(
            f"--inits is given {len(inits_paths)} times, but --chains is {settings.chains}."
        )
    input_paths = inits_paths if options.data is None else [options.data, *inits_paths]
    validate_run_output(options.out, options.force, list(map(convert_to_path, input_paths)))
    command_line = format_command_line(
        command_name,
        type(options),
        data=None,
        values={"data": options.data, "inits": inits_paths},
        settings=settings,
    )
    return start_run(
        create_job(options.data, inits_paths, settings, {"command": command_line}),
        options.out,
        overwrite=options.force,
        input_sources=input_paths,
        thread_count=options.threads,
        progress_callback=options.progress,
    )
