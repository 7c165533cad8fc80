"""`fit --each`: a separate fit for each value of a column."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from fastirt.batch.executors import (
    Outcomes,
    can_start_processes,
    run_on_executor,
    run_on_processes,
    run_sequentially,
)
from fastirt.batch.fit_task import FitResult, FitTask
from fastirt.batch.manifest import StudyManifest, read_existing_fits, reserve_study_directory
from fastirt.data.labels import format_group_name
from fastirt.data.responses import Responses
from fastirt.errors import ConvergenceWarning, InputError, Interrupted, RunNotice, SamplingError
from fastirt.jobs.fit_request import FitRequest
from fastirt.options.fit import FitOptions
from fastirt.results.study import FitSummary, LazyRuns, Study, format_labeled_messages
from fastirt.store.study_directory import StudyDirectory
from fastirt.utils.formatting import format_name_list
from fastirt.utils.notes import Information, deliver_notes
from fastirt.utils.output_paths import read_permission_limit
from fastirt.utils.permissions import PermissionLimit
from fastirt.utils.threads import count_available_cores, create_thread_pool


def fit_each(
    responses: Responses,
    request: FitRequest,
    options: FitOptions,
    *,
    split_column: str,
    input_sources: Sequence[object],
) -> Study:
    """Fit `request` to the rows of `responses` with each value of `split_column`.

    Fits that the output directory `options.out` already contains are reused, and so is their seed
    if `options.seed` is None. No file of `input_sources` is replaced or deleted.
    """
    if options.executor is not None and options.scheduler is not None:
        raise InputError("Give either an executor or --scheduler, not both.")
    subsets = _split_responses(responses, split_column)
    manifest = StudyManifest(
        subsets, request, split_column=split_column, is_seed_generated=options.seed is None
    )
    permission_limit = read_permission_limit(input_sources)
    # The thread pool limits BLAS to one thread throughout, for fits that share this process.
    with (
        create_thread_pool(options.threads),
        reserve_study_directory(
            options.out, options.force, manifest, permission_limit
        ) as directory,
    ):
        if directory:
            directory.validate_inputs_preserved(manifest.file_names.values(), input_sources)
        runner = _StudyRunner(subsets, manifest, directory, options, permission_limit)
        study = runner.run_study(split_column)
    if not study.converged:
        labels = [
            label
            for label in subsets
            if label in study.failures or not study.fit_summaries[label].is_converged
        ]
        message = f"Failed or not converged: {format_name_list(labels)}."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return study


class _StudyRunner:
    """Runs the fits that `directory` lacks, and stores each result as it arrives."""

    def __init__(
        self,
        subsets: Mapping[str, Responses],
        manifest: StudyManifest,
        directory: StudyDirectory | None,
        options: FitOptions,
        permission_limit: PermissionLimit,
    ) -> None:
        self._permission_limit = permission_limit
        self._uses_format_1_model = manifest.uses_format_1_model(directory)
        self._subsets = subsets
        self._directory = directory
        self._options = options
        self._file_names = manifest.file_names
        self._identities = manifest.build_identities(directory)
        self._request = manifest.build_request(directory)
        self._core_count = options.threads or count_available_cores()
        self._summaries: dict[str, FitSummary] = {}
        self._file_images: dict[str, bytes] = {}  # Used only without a directory.
        self._failures: dict[str, str] = {}
        self._messages: dict[str, list[str]] = {}

    def run_study(self, split_column: str) -> Study:
        self._load_existing_fits()
        with _report_interruption(self._directory), closing(self._start_tasks()) as outcomes:
            for label, outcome in outcomes:
                self._record_outcome(label, outcome)
        self._report_messages()
        study = self._create_study(split_column)
        if self._directory:
            summary_table = study.summary() if study.runs else None
            self._directory.finalize_study(self._identities, summary_table)
        return study

    def _load_existing_fits(self) -> None:
        if self._directory is None:
            return
        self._summaries = read_existing_fits(self._directory, self._identities)
        if self._summaries and self._options.note:
            self._options.note(
                f"{self._directory.path} already contains {len(self._summaries):,} of the "
                f"{len(self._subsets):,} fits."
            )
        if self._uses_format_1_model:
            warnings.warn(
                f"An earlier version of fastirt began {self._directory.path}, so all its fits use "
                "that version's default priors and model. To use the current ones, choose another "
                "--out.",
                RunNotice,
                stacklevel=5,
            )

    def _start_tasks(self) -> Outcomes[FitResult]:
        options = self._options
        labels = [label for label in self._subsets if label not in self._summaries]
        if not labels:
            return run_sequentially({})
        if options.executor is not None:
            tasks = self._create_tasks(labels, options.threads or 1)
            return run_on_executor(tasks, options.executor)
        if options.scheduler is not None:
            from fastirt.batch.cluster import run_on_scheduler

            tasks = self._create_tasks(labels, options.threads or 1)
            return run_on_scheduler(tasks, options.scheduler)
        process_count = min(self._core_count, len(labels))
        if process_count > 1 and can_start_processes():
            tasks = self._create_tasks(labels, self._core_count // process_count)
            return run_on_processes(tasks, process_count)
        return run_sequentially(self._create_tasks(labels, self._core_count))

    def _create_tasks(self, labels: Sequence[str], threads_per_task: int) -> dict[str, FitTask]:
        return {
            label: FitTask(
                responses=self._subsets[label],
                request=self._request,
                identity=self._identities[self._file_names[label]],
                thread_count=threads_per_task,
            )
            for label in labels
        }

    def _record_outcome(self, label: str, outcome: FitResult | BaseException) -> None:
        if isinstance(outcome, BaseException):
            self._failures[label] = _format_failure(outcome)
        else:
            self._store_file_image(label, outcome.file_image)
            self._summaries[label] = outcome.summary
            self._messages[label] = outcome.messages
        if self._options.progress:
            completed_count = len(self._summaries) + len(self._failures)
            self._options.progress("fits", completed_count, len(self._subsets))

    def _store_file_image(self, label: str, file_image: bytes) -> None:
        if self._directory:
            file_name = self._file_names[label]
            self._directory.write_fit(file_name, file_image, self._identities[file_name])
        else:
            self._file_images[label] = file_image

    def _report_messages(self) -> None:
        pairs = [
            (label, note)
            for label, notes in self._sort_by_label(self._messages).items()
            for note in notes
            if self._options.note or not isinstance(note, Information)
        ]
        deliver_notes(format_labeled_messages(pairs), self._options.note)

    def _create_study(self, split_column: str) -> Study:
        summaries = self._sort_by_label(self._summaries)
        return Study(
            column=split_column,
            path=self._directory.path if self._directory else None,
            settings=self._request.settings,
            runs=LazyRuns(
                {label: self._get_run_source(label) for label in summaries}, self._permission_limit
            ),
            failures=self._sort_by_label(self._failures),
            fit_summaries=summaries,
            permission_limit=self._permission_limit,
        )

    def _get_run_source(self, label: str) -> Path | bytes:
        if self._directory:
            return self._directory.path / self._file_names[label]
        return self._file_images[label]

    def _sort_by_label[Value](self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Reorder `values` from the order of completion to the labels' order in the data."""
        return {label: values[label] for label in self._subsets if label in values}


def _split_responses(responses: Responses, split_column: str) -> dict[str, Responses]:
    """Split `responses` by label, in order of first appearance. Empty labels become "(blank)"."""
    column = responses.person_columns[split_column]
    subset_indices: dict[str, int] = {}
    subset_of_code = [
        subset_indices.setdefault(format_group_name(label), len(subset_indices))
        for label in column.labels
    ]
    subset_of_row = np.array(subset_of_code)[column.codes]
    boundaries = np.cumsum(np.bincount(subset_of_row))[:-1]
    rows_by_subset = np.split(np.argsort(subset_of_row, kind="stable"), boundaries)
    return {
        label: responses.select_rows(rows)
        for label, rows in zip(subset_indices, rows_by_subset, strict=True)
    }


@contextmanager
def _report_interruption(directory: StudyDirectory | None) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if directory is None:
            raise
        raise Interrupted(
            f"Interrupted. {directory.path} contains the finished fits. Repeat the command to run "
            "the others."
        ) from None


def _format_failure(error: BaseException) -> str:
    if isinstance(error, BrokenExecutor):
        return "The worker process crashed, possibly because it ran out of memory."
    if isinstance(error, InputError | SamplingError):
        return str(error.args[0])
    return f"{type(error).__name__}: {error}"
