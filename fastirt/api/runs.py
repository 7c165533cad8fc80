"""Starting, opening and resuming runs."""

import warnings
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastirt.errors import ConvergenceWarning, InputError, RunNotice
from fastirt.jobs.job import Job
from fastirt.options.command_line import replace_command_options
from fastirt.options.resume import ResumeOptions
from fastirt.options.sampling import SamplingSettings
from fastirt.options.signatures import expose_options
from fastirt.options.types import ProgressCallback
from fastirt.report.console import format_convergence_status
from fastirt.results.run import Run
from fastirt.results.run_kinds import get_run_kind
from fastirt.store.destination import (
    DefaultName,
    RunOutput,
    get_partial_path,
    lock_path,
    resolve_symlink,
    validate_destination,
)
from fastirt.store.reader import RunFile
from fastirt.utils.output_paths import PARTIAL_SUFFIX, FileFormat, FilePath, validate_format_suffix
from fastirt.utils.threads import create_thread_pool

_API_DIRECTORY = str(Path(__file__).parent)


def load(path: FilePath) -> Run:
    """Open a run file.

    Parameters
    ----------
    path : str or PathLike
        The run file. If only ``path + ".partial"`` exists, that unfinished run is opened.

    Returns
    -------
    Run
        The run, with the draws that had been committed when it was opened.
    """
    return Run(RunFile.open(path))


@expose_options(ResumeOptions)
def resume(path: FilePath, **keywords: Any) -> Run:
    """Finish an interrupted run, or extend a finished one.

    The draws are identical to those of one uninterrupted run.

    Parameters
    ----------
    {options}

    Returns
    -------
    Run
        The finished run.

    Warns
    -----
    ConvergenceWarning
        If the run has not converged.
    """
    options = ResumeOptions.from_arguments(path=path, **keywords)
    changes = _collect_setting_changes(options)
    with closing(RunFile.open(path)) as run_file:
        final_path = resolve_symlink(Path(str(run_file.path).removesuffix(PARTIAL_SUFFIX)))
        is_finished = run_file.is_finished and not get_partial_path(final_path).exists()
        is_unchanged = is_finished and _update_settings(run_file, changes) == run_file.settings
    if is_unchanged:
        warnings.warn(
            f"{final_path} is already finished. To extend it, increase --ess, --iter or "
            "--max-iter.",
            RunNotice,
            stacklevel=2,
        )
        run = load(final_path)
    else:
        run = _continue_run(final_path, changes, options)
    _warn_if_unconverged(run)
    return run


def validate_run_output(
    output: RunOutput, overwrite: bool, input_sources: Iterable[object]
) -> None:
    """Raise `InputError` if a new run cannot be written to `output`, before any data is read."""
    validate_destination(output, overwrite, input_sources)
    if output is not None and not isinstance(output, DefaultName):
        validate_format_suffix(output, FileFormat.RUN_FILE)


def start_run(
    job: Job,
    output: RunOutput,
    *,
    overwrite: bool,
    thread_count: int | None,
    progress_callback: ProgressCallback | None,
    input_sources: Iterable[object] = (),
) -> Run:
    """Sample `job` into `output`, and issue a `ConvergenceWarning` if it does not converge.

    The run file gets no wider permissions than the files among `input_sources`.
    """
    from fastirt.jobs.runner import run_job

    run_file = run_job(
        job,
        output,
        overwrite=overwrite,
        thread_count=thread_count,
        progress_callback=progress_callback,
        input_sources=input_sources,
    )
    run = Run(run_file, job.compiled_model)
    _warn_if_unconverged(run)
    return run


def _collect_setting_changes(options: ResumeOptions) -> dict[str, Any]:
    values = options.get_values(SamplingSettings)
    changes = {name: value for name, value in values.items() if value is not None}
    if changes and options.iter is None:
        changes["iter"] = None  # The stopping rule replaces a fixed length.
    return changes


def _update_settings(run_file: RunFile, changes: dict[str, Any]) -> SamplingSettings:
    settings = replace(run_file.settings, **changes)
    if settings.max_draw_count < run_file.draw_count:
        raise InputError(
            f"{run_file.path} already has {run_file.draw_count * settings.thin:,} iterations. "
            f"{settings.length_flag} is the total, so it must be at least that."
        )
    return settings


def _continue_run(final_path: Path, changes: dict[str, Any], options: ResumeOptions) -> Run:
    partial_path = get_partial_path(final_path)
    from fastirt.jobs.runner import Runner

    with create_thread_pool(options.threads) as parallel_map, lock_path(final_path):
        is_partial = partial_path.exists()
        with closing(RunFile.open(partial_path if is_partial else final_path)) as previous_run:
            may_overwrite = previous_run.may_overwrite or not is_partial
            if final_path.exists() and not may_overwrite:
                raise InputError(
                    f"Finishing {previous_run.path} would replace {final_path}, which was created "
                    "after the run began. Move or rename that file first."
                )
            job = _restore_job(previous_run, changes)
            runner = Runner(
                job,
                final_path,
                may_overwrite=may_overwrite,
                parallel_map=parallel_map,
                progress_callback=options.progress,
                permission_limit=previous_run.permission_limit,
            )
            return Run(runner.run_to_completion(previous_run), job.compiled_model)


def _restore_job(run_file: RunFile, changes: dict[str, Any]) -> Job:
    kind = get_run_kind(run_file)
    text_attributes = dict(run_file.text_attributes)
    if "command" in text_attributes:
        text_attributes["command"] = replace_command_options(text_attributes["command"], changes)
    return kind.restore_job(run_file, _update_settings(run_file, changes), text_attributes)


def _warn_if_unconverged(run: Run) -> None:
    if not run.converged:
        message = format_convergence_status(run.posterior_view)
        warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(_API_DIRECTORY,))
