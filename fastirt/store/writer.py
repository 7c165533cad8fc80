"""Writing a run so that SIGKILL at any moment leaves the committed draws readable.

A commit overwrites only storage that is already allocated, and updates the commit record last. To
change its size, the file is copied and the copy renamed, so a file that a reader has open never
shrinks. A file is closed before it is renamed, as Windows requires.
"""

import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from fastirt.errors import InputError
from fastirt.sampling.diagnostics import Diagnostics
from fastirt.store.checksums import compute_array_checksum, compute_draw_checksums
from fastirt.store.destination import get_partial_path
from fastirt.store.hdf5 import (
    convert_attribute,
    create_file,
    open_file,
    reopen_for_writing,
    write_hyperslab,
)
from fastirt.store.inputs import ItemLabels
from fastirt.store.reader import RunFile, RunMetadata
from fastirt.store.schema import (
    ADAPTATION_PATH,
    COMMIT_RECORD_PATH,
    DRAW_CHECKSUM_PATH,
    RETAINED_THETA_PATH,
    STATE_PATH,
    STATE_SLOT_COUNT,
    CommitRecord,
    RunSchema,
    SamplerSizes,
    Stage,
    compute_checksum,
    create_datasets,
    encode_diagnostics,
)
from fastirt.store.verified_file import VerifiedFile
from fastirt.utils.arrays import Array, Floats
from fastirt.utils.output_paths import replace_durably, sync_path
from fastirt.utils.permissions import PermissionLimit

TEMPORARY_SUFFIX = ".partial-copy"


class WritableRunFile(RunFile):
    """A run file that is being written. Its readable view follows each commit.

    `contents`, `path` and `metadata` are as for `RunFile`. The file has no commit yet.
    """

    def __init__(self, contents: VerifiedFile, path: Path | None, metadata: RunMetadata) -> None:
        super().__init__(contents, path, metadata)
        self._dataset_ids: dict[str, h5py.h5d.DatasetID] = {}
        self._adaptation_checksum = 0

    def reopen_file(self, path: Path) -> None:
        """Continue to write the file, which was closed and renamed to `path`."""
        self.file = reopen_for_writing(path)
        self.contents.file = self.file
        self._dataset_ids.clear()
        self._datasets_by_group.clear()

    def write_values(self, dataset_path: str, offsets: tuple[int, ...], values: Array) -> None:
        """Write `values` to the dataset `dataset_path`, starting at the index `offsets`."""
        if dataset_path not in self._dataset_ids:
            self._dataset_ids[dataset_path] = h5py.h5d.open(self.file.id, dataset_path.encode())
        write_hyperslab(self._dataset_ids[dataset_path], offsets, values)

    def write_draws(
        self,
        dataset_path: str,
        offsets: tuple[int, int],
        values: Array,
        checksums: Array | None = None,
    ) -> None:
        """Write the (chain, draw, ...) `values` and their `checksums` at `offsets` of a variable.

        `values` must have the type of the dataset `dataset_path`. By default the checksums are
        computed from them.
        """
        assert self.contents.manifest is not None
        row = self.contents.manifest.draw_paths.index(dataset_path)
        if checksums is None:
            checksums = compute_draw_checksums(values)
        self.write_values(dataset_path, offsets, values)
        self.write_values(DRAW_CHECKSUM_PATH, (row, *offsets), checksums[None])

    def write_chunks(
        self, dataset_path: str, chunks: Iterable[Array], checksums: Array | None = None
    ) -> None:
        """Fill `dataset_path` from draw 0 with consecutive `chunks` of (chain, draw, ...).

        `checksums` is (chain, draw). By default it is computed from the chunks.
        """
        start = 0
        for chunk in chunks:
            stop = start + chunk.shape[1]
            chunk_checksums = None if checksums is None else checksums[:, start:stop]
            self.write_draws(dataset_path, (0, start), chunk, chunk_checksums)
            start = stop

    def write_results(self, results: Mapping[str, float]) -> None:
        """Overwrite the existing root attributes that `results` names."""
        for name, value in results.items():
            self.file.attrs.modify(name, value)
            self.attrs[name] = convert_attribute(self.file.attrs[name])  # in its stored type

    def write_adaptation(self, adaptation: Floats) -> None:
        """Write the sampler's `adaptation`, which every later checksum covers."""
        self.write_values(ADAPTATION_PATH, (), adaptation)
        self._adaptation_checksum = zlib.crc32(adaptation.data)

    def set_summary(self, summary: dict[str, Diagnostics]) -> None:
        """Use `summary`, the diagnostics of all committed draws, instead of computing it again."""
        self.summary = summary

    def commit_empty(self) -> None:
        """Record that warm-up has not ended."""
        self._write_commit_record(CommitRecord())

    def commit_draws(self, draw_count: int, state: NDArray[np.uint64]) -> None:
        """Commit the first `draw_count` draws, after which the chains' state is `state`."""
        state_slot = (self._commit_record.state_slot + 1) % STATE_SLOT_COUNT
        self.write_values(STATE_PATH, (state_slot,), state[None])
        checksum = compute_checksum(draw_count, state, self._adaptation_checksum)
        self._write_commit_record(CommitRecord(draw_count, state_slot, checksum=checksum))

    def commit_summary(self, summary: Mapping[str, Diagnostics]) -> None:
        """Write `summary` and mark the run as finished."""
        arrays = []
        for name, dataset in self._get_datasets("summary").items():
            arrays.append(encode_diagnostics(summary[name]).reshape(dataset.shape).astype(float))
            write_hyperslab(dataset.id, (), arrays[-1])
        checksum = compute_array_checksum(arrays)
        self._write_commit_record(
            self._commit_record._replace(is_finished=True, summary_checksum=checksum)
        )

    def _read_commit_record(self) -> CommitRecord:
        return CommitRecord()

    def _write_commit_record(self, record: CommitRecord) -> None:
        checksum = record.compute_results_checksum(self.contents.select_results())
        record = record._replace(results_checksum=checksum)
        self.file.flush()
        self.write_values(COMMIT_RECORD_PATH, (), record.to_array())
        self.file.flush()
        self._commit_record = record


class RunWriter:
    """Allocates, fills, resizes and finally renames the file of one run.

    Parameters
    ----------
    schema : RunSchema
        What the file contains.
    path : Path or None
        The final path, whose lock the caller holds. None keeps the run in memory.
    sampler_sizes : SamplerSizes
        The lengths of the sampler's saved vectors.
    may_overwrite : bool
        Whether the finished run may replace an existing file at `path`.
    permission_limit : PermissionLimit
        The widest permissions of the file.
    """

    def __init__(
        self,
        schema: RunSchema,
        path: Path | None,
        sampler_sizes: SamplerSizes,
        may_overwrite: bool,
        permission_limit: PermissionLimit,
    ) -> None:
        self._permission_limit = permission_limit
        self._schema = schema
        self._path = path
        self._sampler_sizes = sampler_sizes
        self._may_overwrite = may_overwrite
        self._temporary_path = path.with_name(path.name + TEMPORARY_SUFFIX) if path else None
        self._metadata = _extract_metadata(schema)
        self._run_file: WritableRunFile | None = None
        self._stage = Stage.SAMPLING
        self.capacity = 0  # the number of draws allocated in each chain

    @property
    def run_file(self) -> WritableRunFile:
        """The current file. It exists after the first call of `allocate_file`."""
        assert self._run_file is not None
        return self._run_file

    def estimate_file_bytes(self, capacity: int, stage: Stage) -> int:
        """Estimate the size of a file with `capacity` draws in each chain at `stage`."""
        adaptation_length, state_length = self._sampler_sizes
        state_word_count = STATE_SLOT_COUNT * self._schema.settings.chains * state_length
        sampler_bytes = 8 * (adaptation_length + state_word_count)
        return self._schema.estimate_file_bytes(capacity, stage) + sampler_bytes

    def validate_disk_space(self, required_bytes: int) -> None:
        """Raise `InputError` unless the output's file system has `required_bytes` free."""
        if self._temporary_path is None:
            return
        with self._translate_disk_errors():
            self._temporary_path.unlink(missing_ok=True)  # SIGKILL can leave one
            usage = shutil.disk_usage(self._temporary_path.parent)
        if usage.total and usage.free < required_bytes:  # some file systems report no size
            raise InputError(
                f"{self._path} cannot be written: it needs {required_bytes / 1e6:,.1f} MB, and the "
                f"disk has {usage.free / 1e6:,.1f} MB free."
            )

    def can_continue(self, previous_run: RunFile) -> bool:
        """Return whether `previous_run` has the state and draws that the sampler needs."""
        saved_state = previous_run.read_sampler_state()
        if saved_state is None:
            return False
        if (len(saved_state.adaptation), saved_state.state.shape[1]) != self._sampler_sizes:
            return False
        try:
            for variable in self._schema.list_stored_variables(Stage.SAMPLING):
                draws = previous_run.get_draws(variable.group)
                if variable.name not in draws:
                    return False
                draws.verify_variable(variable.name)
        except InputError:  # after a power cut, a commit can be on the disk without its draws
            return False
        return True

    def allocate_file(self, capacity: int, stage: Stage, source: RunFile | None = None) -> None:
        """Start a file for `capacity` draws at `stage`, with what `source` has committed.

        `source` is closed afterwards.
        """
        with self._replace_file(capacity, stage, source):
            pass
        if self._path is not None:
            with self._translate_disk_errors():
                self.run_file.reopen_file(get_partial_path(self._path))

    def write_warmup(self, results: Mapping[str, float], adaptation: Floats) -> None:
        """Write the root attributes `results` and the `adaptation` that warm-up produced."""
        self.run_file.write_results(results)
        self.run_file.write_adaptation(adaptation)

    def write_draws(self, first_draw: int, batches: Sequence[Mapping[str, Array]]) -> None:
        """Write each chain's entry of `batches`, by variable name, starting at `first_draw`.

        Readers ignore these draws until `commit_draws` is called.
        """
        for variable in self._schema.list_stored_variables(Stage.SAMPLING):
            values = np.array([batch[variable.name] for batch in batches], variable.dtype)
            shape = (len(batches), -1, *variable.shape)
            self.run_file.write_draws(variable.path, (0, first_draw), values.reshape(shape))

    def commit_draws(self, draw_count: int, state: NDArray[np.uint64]) -> None:
        """Commit the first `draw_count` draws, after which the chains' state is `state`."""
        self.run_file.commit_draws(draw_count, state)

    def finish_run(
        self,
        summary: Mapping[str, Diagnostics],
        results: Mapping[str, float],
        theta_chunks: Iterable[Array],
    ) -> RunFile:
        """Complete the file, give it its final name and return it.

        `summary` has the diagnostics of each summarized variable, `results` the values of root
        attributes, and `theta_chunks` the retained draws as (chain, draw, person) arrays.
        """
        with self._prepare_final_file():
            self.run_file.write_results(results)
            self.run_file.write_chunks(RETAINED_THETA_PATH, theta_chunks)
            self.run_file.commit_summary(summary)
        if self._path is None:
            return self.run_file
        self.run_file.close()
        if os.path.lexists(self._path) and not self._may_overwrite:
            raise InputError(f"{self._path} was created after the run began. Move or rename it.")
        with self._translate_disk_errors():
            replace_durably(get_partial_path(self._path), self._path)
        file = open_file(self._path, prefer_locking=True)
        contents = VerifiedFile(file, self.run_file.contents.manifest, is_trusted=True)
        contents.root_attributes = self.run_file.attrs
        return RunFile(contents, self._path, self._metadata)

    def abort_run(self) -> int | None:
        """Close the file and, if there is space for a copy, truncate it to its committed draws.

        Return their number, or None if no partial file exists. An interrupt can arrive between any
        two statements, so this relies only on what is on the disk.
        """
        if self._run_file is not None:
            self._run_file.close()
        if self._path is None or not get_partial_path(self._path).exists():
            return None
        partial_run = RunFile.open(get_partial_path(self._path))
        if partial_run.draw_count and not partial_run.is_finished:
            with suppress(InputError, OSError, KeyboardInterrupt):
                self.allocate_file(partial_run.draw_count, Stage.SAMPLING, partial_run)
                self.run_file.close()
        partial_run.close()
        return partial_run.draw_count

    @contextmanager
    def _prepare_final_file(self) -> Iterator[None]:
        draw_count = self.run_file.draw_count
        if self.capacity == draw_count and self._stage is Stage.FINISHED:
            yield
        else:
            with self._replace_file(draw_count, Stage.FINISHED, self.run_file):
                yield

    @contextmanager
    def _replace_file(self, capacity: int, stage: Stage, source: RunFile | None) -> Iterator[None]:
        """Direct the block's writes to a new file, which then replaces the partial file.

        Unless the run is in memory, the new file is closed afterwards.
        """
        file = None
        try:
            with self._translate_disk_errors():
                self.validate_disk_space(self.estimate_file_bytes(capacity, stage))
                self._create_temporary_file()
                file = create_file(self._temporary_path)
                self._initialize_file(file, capacity, stage)
                self._copy_committed_draws(source)
                yield
                if source is not None:
                    source.close()
                if self._temporary_path is not None and self._path is not None:
                    file.close()
                    if self.run_file.draw_count:  # a power cut must not lose the draws of `source`
                        sync_path(self._temporary_path)
                    os.replace(self._temporary_path, get_partial_path(self._path))
        except BaseException:
            if file is not None:
                with suppress(OSError, RuntimeError):  # on a full disk, closing fails too
                    file.close()
            if self._temporary_path is not None:
                with suppress(OSError):
                    self._temporary_path.unlink()
            if source is not None:
                source.close()
            raise

    def _initialize_file(self, file: h5py.File, capacity: int, stage: Stage) -> None:
        manifest = create_datasets(
            file,
            self._schema,
            capacity=capacity,
            stage=stage,
            sampler_sizes=self._sampler_sizes,
            may_overwrite=self._may_overwrite,
        )
        contents = VerifiedFile(file, manifest, is_trusted=True)
        self._run_file = WritableRunFile(contents, self._path, self._metadata)
        self._run_file.permission_limit = self._permission_limit
        self.capacity = capacity
        self._stage = stage

    def _copy_committed_draws(self, source: RunFile | None) -> None:
        if source is None or (saved_state := source.read_sampler_state()) is None:
            self.run_file.commit_empty()
            return
        results = {
            name: source.attrs.get(name, default)
            for name, default in self._schema.result_defaults.items()
        }
        self.write_warmup(results, saved_state.adaptation)
        for variable in self._schema.list_stored_variables(self._stage):
            chunks = source.get_draws(variable.group).iterate_chunks(variable.name)
            checksums = None
            if source.contents.is_trusted:  # new checksums would hide damage to its draws
                checksums = source.contents.read_draw_checksums(variable.path)
            self.run_file.write_chunks(variable.path, chunks, checksums)
        self.commit_draws(source.draw_count, saved_state.state)

    def _create_temporary_file(self) -> None:
        """Give the new file the mode of the file it replaces, so a private file stays private."""
        if self._temporary_path is not None and self._path is not None:
            replaced_paths = (self._path, get_partial_path(self._path))
            self._permission_limit.create_file(self._temporary_path, replaced_paths)

    @contextmanager
    def _translate_disk_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RuntimeError) as error:
            # The type of h5py's exception depends on the call, but its message has the errno.
            match = re.search(r"errno = (\d+)", str(error))
            error_number = int(match[1]) if match else getattr(error, "errno", None)
            if not error_number or isinstance(error, InputError):
                raise
            reason = os.strerror(error_number)
            raise InputError(f"{self._path} cannot be written: {reason}.") from None


def _extract_metadata(schema: RunSchema) -> RunMetadata:
    responses = schema.inputs.responses
    return RunMetadata(
        ItemLabels(responses.item_names, responses.category_labels),
        schema.inputs.model_spec,
        {variable.name: dict(variable.axes) for variable in schema.summarized_variables},
    )
