"""Running a job: sampling on threads, committing batches of draws, and checking convergence."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from fastirt.errors import InputError, Interrupted, RunNotice
from fastirt.jobs.job import Job, ProgressCallback
from fastirt.jobs.memory_estimate import estimate_memory, format_byte_count, validate_memory
from fastirt.sampling.diagnostics import Diagnostics, compute_diagnostics
from fastirt.sampling.stopping_rule import generate_checkpoints, has_converged, is_still_unconverged
from fastirt.store.destination import (
    RunOutput,
    format_resume_command,
    get_partial_path,
    reserve_output_path,
)
from fastirt.store.reader import RunFile
from fastirt.store.schema import WARMUP_RESULT_DEFAULTS, SamplerSizes, Stage
from fastirt.store.writer import RunWriter
from fastirt.utils.arrays import Array
from fastirt.utils.output_paths import read_permission_limit
from fastirt.utils.permissions import NO_PERMISSION_LIMIT, PermissionLimit
from fastirt.utils.threads import ParallelMap, create_thread_pool

# A run of unknown length allocates this multiple of the draws at its next checkpoint, and at least
# MIN_CAPACITY_BYTES.
CAPACITY_GROWTH_FACTOR = 2
MIN_CAPACITY_BYTES = 2_000_000
# Commits are skipped so that they take at most this proportion of the time, up to this interval.
MAX_COMMIT_TIME_PROPORTION = 0.02
MAX_COMMIT_INTERVAL_SECONDS = 5.0
LARGE_FILE_BYTES = 250e6  # from this size, a notice states the size before sampling
MAX_THETA_CHUNK_VALUES = 4_000_000  # values read and drawn at once for the retained thetas


def run_job(
    job: Job,
    output: RunOutput = None,
    *,
    overwrite: bool = False,
    thread_count: int | None = None,
    progress_callback: ProgressCallback | None = None,
    input_sources: Iterable[object] = (),
) -> RunFile:
    """Run `job` on `thread_count` threads, and return the finished run.

    The run is written to `output`, or kept in memory if that is None. `overwrite` permits replacing
    an existing file. `progress_callback` is called after each batch of iterations. The file
    gets no wider permissions than the files among `input_sources`.
    """
    with (
        create_thread_pool(thread_count) as parallel_map,
        reserve_output_path(output, overwrite) as path,
    ):
        runner = Runner(
            job,
            path,
            may_overwrite=overwrite,
            parallel_map=parallel_map,
            progress_callback=progress_callback,
            permission_limit=read_permission_limit(input_sources),
        )
        return runner.run_to_completion()


class Runner:
    """Samples one job into its run file.

    Parameters
    ----------
    job : Job
        What to sample and store.
    path : Path or None
        The output path, whose lock the caller holds. None keeps the run in memory.
    may_overwrite : bool
        Whether the finished run may replace an existing file at `path`.
    parallel_map : callable
        The thread pool's mapping function.
    progress_callback : callable, optional
        Called after each batch of iterations.
    permission_limit : PermissionLimit, optional
        The widest permissions of the run file.
    """

    def __init__(
        self,
        job: Job,
        path: Path | None,
        *,
        may_overwrite: bool,
        parallel_map: ParallelMap,
        progress_callback: ProgressCallback | None = None,
        permission_limit: PermissionLimit = NO_PERMISSION_LIMIT,
    ) -> None:
        self._job = job
        self._path = path
        self._parallel_map = parallel_map
        self._report_progress = progress_callback or (lambda stage, completed, planned: None)
        self._sampler = job.sampler
        self._settings = job.schema.settings
        result_defaults = WARMUP_RESULT_DEFAULTS | job.schema.result_defaults
        self._schema = replace(job.schema, result_defaults=result_defaults)
        self._values_per_draw = sum(
            variable.size for variable in self._schema.list_stored_variables(Stage.SAMPLING)
        )
        self._first_checkpoint = next(generate_checkpoints(self._settings))
        self._validate_memory(self._first_checkpoint)
        sampler_sizes = SamplerSizes(
            adaptation_length=len(self._sampler.get_adaptation()),
            state_length=self._sampler.get_state().shape[1],
        )
        self._writer = RunWriter(self._schema, path, sampler_sizes, may_overwrite, permission_limit)

    def run_to_completion(self, previous_run: RunFile | None = None) -> RunFile:
        """Sample from the start, or from the last commit of `previous_run`, and return the run."""
        source = previous_run if previous_run and self._can_continue(previous_run) else None
        if previous_run and not source:
            previous_run.close()  # Windows cannot replace an open file
        draw_count = max(self._first_checkpoint, source.draw_count if source else 0)
        self._warn_if_large(draw_count)
        self._allocate_capacity(draw_count, source)
        try:
            self._initialize_sampler()
            return self._finish_run(self._sample_until_converged())
        except BaseException as error:
            saved_draw_count = self._writer.abort_run()
            if self._path is None or saved_draw_count is None:
                raise
            advice = _format_resume_advice(self._path, saved_draw_count)
            if isinstance(error, KeyboardInterrupt):
                raise Interrupted(f"Interrupted. {advice}") from None
            if not saved_draw_count and isinstance(error, Exception):
                get_partial_path(self._path).unlink()  # resuming would raise the same error
            elif isinstance(error, InputError):
                raise InputError(f"{error.args[0]} {advice}") from None
            raise

    def _can_continue(self, previous_run: RunFile) -> bool:
        """Return whether `previous_run` can be continued, and warn if it unexpectedly cannot."""
        if self._writer.can_continue(previous_run):
            return True
        # A finished run has no transient variables, so sampling it again is expected.
        is_expected = previous_run.is_finished and self._schema.has_transient_variables
        if previous_run.draw_count and not is_expected:
            warnings.warn(
                f"The chains in {previous_run.path} are damaged or from another version of "
                "fastirt, so the run is sampled again from its seed.",
                RunNotice,
                stacklevel=5,
            )
        return False

    def _warn_if_large(self, draw_count: int) -> None:
        file_bytes = self._writer.estimate_file_bytes(draw_count, Stage.FINISHED)
        if file_bytes >= LARGE_FILE_BYTES:
            suffix = "" if self._settings.iter else ", and more if convergence needs more draws"
            warnings.warn(
                f"{self._path or 'In memory, the run'} will take about "
                f"{format_byte_count(file_bytes)} for {draw_count:,} draws of each chain{suffix}.",
                RunNotice,
                stacklevel=5,
            )

    def _validate_memory(self, draw_count: int) -> None:
        in_memory_file_bytes = 0
        if self._path is None:
            in_memory_file_bytes = max(
                self._schema.estimate_file_bytes(draw_count, stage) for stage in Stage
            )
        sampler_memory = self._sampler.estimate_memory()
        validate_memory(
            estimate_memory(self._schema, sampler_memory, draw_count, in_memory_file_bytes)
        )

    def _allocate_capacity(self, draw_count: int, source: RunFile | None) -> None:
        """Allocate a file for at least `draw_count` draws, with those committed in `source`."""
        stage = Stage.SAMPLING
        capacity = draw_count
        if self._settings.iter is None:
            min_capacity = MIN_CAPACITY_BYTES // self._schema.count_bytes_per_draw(stage)
            capacity = max(CAPACITY_GROWTH_FACTOR * draw_count, min_capacity)
            capacity = min(capacity, self._settings.max_draw_count)
            self._validate_memory(capacity)
        elif not self._schema.has_transient_variables:
            stage = Stage.FINISHED  # the length and variables are final, so no copy is needed
        required_bytes = self._writer.estimate_file_bytes(capacity, stage)
        if stage is not Stage.FINISHED:  # the final file will be a copy that exists beside this one
            required_bytes += self._writer.estimate_file_bytes(capacity, Stage.FINISHED)
        self._writer.validate_disk_space(required_bytes)
        self._writer.allocate_file(capacity, stage, source)

    def _initialize_sampler(self) -> None:
        """Restore the sampler's saved state, or else run and commit the warm-up."""
        if (saved_state := self._writer.run_file.read_sampler_state()) is not None:
            self._sampler.set_state(saved_state.adaptation, saved_state.state)
            return
        completed_count = 0

        def report_iterations(iteration_count: int, planned_count: int) -> None:
            nonlocal completed_count
            completed_count += iteration_count
            self._report_progress("warm-up", completed_count, planned_count)

        results = self._sampler.run_warmup(self._parallel_map, report_iterations)
        self._writer.write_warmup(results, self._sampler.get_adaptation())
        self._writer.commit_draws(0, self._sampler.get_state())

    def _sample_until_converged(self) -> dict[str, Diagnostics]:
        """Sample to the first checkpoint that has converged, or the last; return its summary."""
        min_ess = self._settings.ess
        summary: dict[str, Diagnostics] = {}
        for checkpoint in generate_checkpoints(self._settings):
            if checkpoint < self._writer.run_file.draw_count:
                continue
            if checkpoint > self._writer.capacity:
                self._allocate_capacity(checkpoint, self._writer.run_file)
            self._draw_until(checkpoint)
            is_last = checkpoint == self._settings.max_draw_count
            if not is_last and is_still_unconverged(summary, min_ess, self._diagnose_parameter):
                continue
            summary = self._compute_summary()
            if has_converged(summary, min_ess):
                break
        return summary

    def _compute_summary(self) -> dict[str, Diagnostics]:
        draws = self._writer.run_file.posterior
        return {
            variable.name: draws.compute_diagnostics(variable.name, self._parallel_map)
            for variable in self._schema.summarized_variables
        }

    def _diagnose_parameter(self, name: str, parameter_index: int) -> Diagnostics:
        parameter_slice = slice(parameter_index, parameter_index + 1)
        draws = self._writer.run_file.posterior
        return compute_diagnostics(draws.read_parameters(name, parameter_slice))

    def _draw_until(self, target_count: int) -> None:
        """Sample each chain to `target_count` draws, writing a batch while the next is drawn."""
        batch_size = self._sampler.compute_batch_size(self._values_per_draw)
        thin = self._settings.thin
        committed_count = self._writer.run_file.draw_count
        pending_batches = self._submit_batches(committed_count, batch_size, target_count)
        next_commit_time = 0.0
        for start in range(committed_count, target_count, batch_size):
            batches = list(pending_batches)
            stop = min(start + batch_size, target_count)
            # The state must be copied before the next batch changes it.
            copy_start_time = perf_counter()
            is_commit_due = copy_start_time >= next_commit_time or stop == target_count
            state = self._sampler.get_state() if is_commit_due else None
            copy_seconds = perf_counter() - copy_start_time
            pending_batches = self._submit_batches(stop, batch_size, target_count)
            self._writer.write_draws(start, batches)
            if state is not None:
                commit_start_time = perf_counter()
                self._writer.commit_draws(stop, state)
                commit_seconds = copy_seconds + perf_counter() - commit_start_time
                interval = commit_seconds / MAX_COMMIT_TIME_PROPORTION
                next_commit_time = commit_start_time + min(interval, MAX_COMMIT_INTERVAL_SECONDS)
            self._report_progress("sampling", stop * thin, target_count * thin)

    def _submit_batches(
        self, first_draw: int, batch_size: int, target_count: int
    ) -> Iterable[dict[str, Array]]:
        """Start each chain's next batch on the thread pool. Iterating the result waits for them."""
        draw_count = min(batch_size, target_count - first_draw)
        if draw_count <= 0:
            return ()

        def draw_variables(chain_index: int) -> dict[str, Array]:
            batch = self._sampler.draw_batch(chain_index, first_draw, draw_count)
            return self._job.extract_variables(chain_index, first_draw, batch)

        return self._parallel_map(draw_variables, range(self._settings.chains))

    def _finish_run(self, summary: dict[str, Diagnostics]) -> RunFile:
        run_file = self._writer.run_file
        run_file.set_summary(summary)
        statistics = self._job.compute_run_statistics(run_file, self._parallel_map)
        return self._writer.finish_run(summary, statistics, self._generate_theta_chunks(run_file))

    def _generate_theta_chunks(self, run_file: RunFile) -> Iterator[Array]:
        """Yield the retained thetas as consecutive (chain, draw, person) arrays."""
        retained_draws = self._schema.select_retained_draws(run_file.draw_count)
        chain_count = self._settings.chains
        person_count = self._schema.inputs.responses.person_count
        chunk_values_per_draw = chain_count * (self._values_per_draw + person_count)
        chunk_length = max(1, MAX_THETA_CHUNK_VALUES // chunk_values_per_draw)
        for start in range(0, len(retained_draws), chunk_length):
            draw_indices = retained_draws[start : start + chunk_length]
            thetas = self._job.draw_retained_theta(run_file, draw_indices, self._parallel_map)
            yield np.array(list(thetas), np.float32).reshape(chain_count, -1, person_count)


def _format_resume_advice(path: Path, draw_count: int) -> str:
    contents = f"{draw_count:,} draws of each chain" if draw_count else "no draws yet"
    return (
        f"{get_partial_path(path)} holds {contents}; {format_resume_command(path)} finishes the "
        "run."
    )
