"""Reading a run file, whether it is finished, interrupted or still being written."""

import copy
import itertools
import os
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from fastirt.data.coding_rules import CodingRules
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.model.spec import ModelSpec
from fastirt.sampling.diagnostics import Diagnostics
from fastirt.store.checksums import compute_array_checksum
from fastirt.store.destination import format_resume_command, get_partial_path, resolve_symlink
from fastirt.store.draws import FIRST_PARAMETER_AXIS, Draws
from fastirt.store.file_validation import translate_read_errors
from fastirt.store.hdf5 import open_image
from fastirt.store.inputs import (
    ItemLabels,
    RunInputs,
    read_bank,
    read_initial_values,
    read_item_labels,
    read_model_spec,
    read_response_description,
    read_responses,
)
from fastirt.store.schema import (
    ADAPTATION_PATH,
    BANK_KIND,
    COMMIT_RECORD_PATH,
    STATE_PATH,
    STATE_SLOT_COUNT,
    STATE_VERSION,
    TEXT_ATTRIBUTE_NAMES,
    THETA_NAME,
    CommitRecord,
    compute_checksum,
    decode_diagnostics,
    decode_settings,
)
from fastirt.store.verified_file import VerifiedFile
from fastirt.utils.arrays import Array, Floats
from fastirt.utils.output_paths import (
    PARTIAL_SUFFIX,
    FilePath,
    convert_to_path,
    read_permission_limit,
)


class SavedSamplerState(NamedTuple):
    """The sampler at the last commit."""

    adaptation: Floats  # shared by the chains, and constant after warm-up
    state: NDArray[np.uint64]  # (chain, word)


class RunMetadata(NamedTuple):
    """What the writer of a file already knows, so that it need not be read back."""

    item_labels: ItemLabels
    model_spec: ModelSpec | None
    summary_axes: dict[str, dict[str, Array]]


class RunFile:
    """A run as it was when it was opened. Draws that are committed later are not visible.

    Parameters
    ----------
    contents : VerifiedFile
        The open file.
    path : Path or None
        The file's path, or None for a run in memory.
    metadata : RunMetadata, optional
        Values to use instead of reading them from the file.
    """

    def __init__(
        self, contents: VerifiedFile, path: Path | None, metadata: RunMetadata | None = None
    ) -> None:
        self.contents = contents
        self.file = contents.file
        self.path = path
        self.permission_limit = read_permission_limit([path])  # for outputs derived from the run
        self._metadata = metadata
        self._source_name = str(path or "The run")
        self._datasets_by_group: dict[str, dict[str, h5py.Dataset]] = {}
        with self._access_file():
            self.attrs = contents.root_attributes  # in Python's types
            self.kind = str(self.attrs["kind"])
            if self.kind == BANK_KIND:
                raise InputError(
                    f"{path} is an item bank, with no responses and no persons. It serves as the "
                    "--bank or --anchor of other commands; here, give a run file."
                )
            self.settings = decode_settings(self.attrs["settings"])
            self._commit_record = self._read_commit_record()

    @classmethod
    def open(cls, path: FilePath) -> RunFile:
        """Open and validate `path`, or PATH.partial if only that exists."""
        final_path = convert_to_path(path)
        if os.path.isdir(final_path):
            raise InputError(f"{path} is a directory; give the name of a run file.")
        # The final path is tried again because the run may be renamed between the first two tries.
        for candidate in (final_path, get_partial_path(resolve_symlink(final_path)), final_path):
            if not os.path.isfile(candidate):
                continue
            try:
                return cls._open_validated(candidate)
            except InputError, FileNotFoundError:
                if os.path.exists(candidate):
                    raise
        raise InputError(f"{path}: there is no such file.")

    @classmethod
    def from_image(cls, image: bytes) -> RunFile:
        """Open a run in memory from `image`, which `get_image` returned."""
        return cls(VerifiedFile.from_file(open_image(image)), None)

    def get_image(self) -> bytes:
        """Return the bytes of the file."""
        return bytes(self.file.id.get_file_image())

    def close(self) -> None:
        """Close the file."""
        self.file.close()

    @property
    def draw_count(self) -> int:
        """The number of committed draws in each chain."""
        return self._commit_record.draw_count or 0

    @property
    def is_finished(self) -> bool:
        """Whether sampling has ended and the summary is stored."""
        return self._commit_record.is_finished

    @property
    def may_overwrite(self) -> bool:
        """Whether the run was started with permission to replace a file of its name."""
        return bool(self._read_sampler_attribute("may_replace"))

    @cached_property
    def person_count(self) -> int:
        """The number of persons that the rows represent, counting frequency weights."""
        with self._access_file():
            if "observed_data/count" in self.contents:
                return int(self.contents.read_array("observed_data/count").sum())
            return len(self.contents.open_dataset("observed_data/person"))

    @property
    def has_sampling_weights(self) -> bool:
        """Whether the responses have sampling weights."""
        with self._access_file():
            return "observed_data/weight" in self.contents

    @cached_property
    def coding_rules(self) -> CodingRules | None:
        """The rules that converted codes to item scores. This does not read the responses."""
        with self._access_file():
            rules: CodingRules | None = read_response_description(self.contents)["coding_rules"]
            return rules

    @property
    def text_attributes(self) -> dict[str, str]:
        """The root attributes that the job was created with."""
        return {name: str(self.attrs[name]) for name in TEXT_ATTRIBUTE_NAMES if name in self.attrs}

    @property
    def posterior(self) -> Draws:
        """The committed draws of the parameters."""
        return self.get_draws("posterior")

    @property
    def posterior_predictive(self) -> Draws:
        """The committed draws of the missing responses."""
        return self.get_draws("posterior_predictive")

    @property
    def posterior_persons(self) -> Draws:
        """The retained draws of theta; empty until the run is finished."""
        datasets = self._get_datasets("posterior_persons") if self.is_finished else {}
        return Draws(self.contents, "posterior_persons", datasets, None, self._source_name)

    def get_draws(self, group_name: str) -> Draws:
        """Return the committed draws of the group `group_name`, which stores every draw."""
        datasets = self._get_datasets(group_name)
        return Draws(self.contents, group_name, datasets, self.draw_count, self._source_name)

    @cached_property
    def responses(self) -> Responses:
        """The responses."""
        with self._access_file():
            return read_responses(self.contents)

    @property
    def item_names(self) -> tuple[str, ...]:
        """The names of the items. This does not read the responses."""
        return self._item_labels.item_names

    @property
    def category_labels(self) -> tuple[tuple[str, ...], ...]:
        """The labels of each item's categories. This does not read the responses."""
        return self._item_labels.category_labels

    @cached_property
    def model_spec(self) -> ModelSpec | None:
        """The model, or None if the items are fixed."""
        if self._metadata is not None:
            return self._metadata.model_spec
        with self._access_file():
            return read_model_spec(self.contents)

    @cached_property
    def bank(self) -> Bank | None:
        """The items that the run was given: all of its items, its anchors, or None."""
        with self._access_file():
            bank = read_bank(self.contents)
            if bank is not None:
                counts_by_item = dict(
                    zip(self.item_names, map(len, self.category_labels), strict=True)
                )
                expected_counts = [counts_by_item.get(item_name) for item_name in bank.items]
                if bank.category_counts.tolist() != expected_counts:
                    raise ValueError("its bank does not match its items")
            return bank

    def read_inputs(self) -> RunInputs:
        """Read the inputs from which the run's job can be created again."""
        bank = self.bank if self.model_spec is None else None
        with self._access_file():
            return RunInputs(
                self.responses, self.model_spec, bank, read_initial_values(self.contents)
            )

    def read_sampler_state(self) -> SavedSamplerState | None:
        """Read the sampler's state at the last commit.

        Return None during warm-up, for another `STATE_VERSION`, or if the checksum does not match.
        """
        record = self._commit_record
        with self._access_file():
            if record.draw_count is None:
                return None
            if self._read_sampler_attribute("state_version") != STATE_VERSION:
                return None
            adaptation = self.contents.open_dataset(ADAPTATION_PATH)[:]
            state = self.contents.open_dataset(STATE_PATH)[record.state_slot]
        if compute_checksum(record.draw_count, state, zlib.crc32(adaptation)) != record.checksum:
            return None
        return SavedSamplerState(adaptation, state)

    @property
    def summary_variable_names(self) -> list[str]:
        """The names of the variables in the summary."""
        return list(self._get_datasets("summary"))

    @cached_property
    def summary(self) -> dict[str, Diagnostics]:
        """The diagnostics of each summarized variable, with its parameters flattened in C order.

        A finished run stores them; otherwise they are computed from the committed draws.
        """
        if self.is_finished:
            return self._read_stored_summary()
        if not self.draw_count:
            raise InputError(
                f"{self._source_name} holds no draws yet. If the run has stopped, "
                f"{format_resume_command(Path(self._source_name))} finishes it."
            )
        posterior = self.posterior
        return {name: posterior.compute_diagnostics(name) for name in self.summary_variable_names}

    @cached_property
    def summary_axes(self) -> dict[str, dict[str, Array]]:
        """For each summarized variable, the labels of its parameter axes by dimension name."""
        if self._metadata is not None:
            return self._metadata.summary_axes
        with self._access_file():
            return {
                name: self.contents.read_axis_labels("summary", dataset, first_axis=1)
                for name, dataset in self._get_datasets("summary").items()
            }

    def format_parameter_names(self, name: str) -> list[str]:
        """Return a name such as "slope[q1]" or "slope[q1,F1]" for each entry of `summary[name]`."""
        axis_labels = [labels.tolist() for labels in self.summary_axes[name].values()]
        if not axis_labels:
            return [name]
        combinations = itertools.product(*(map(str, labels) for labels in axis_labels))
        return [f"{name}[{','.join(combination)}]" for combination in combinations]

    def create_relabeled_view(
        self, person_ids: Array, model_spec: ModelSpec | None, text_attributes: Mapping[str, str]
    ) -> RunFile:
        """Return this run with no path, and other `person_ids`, `model_spec` and `text_attributes`.

        The view shares the open file, so it must not be closed.
        """
        view = copy.copy(self)
        view.path = None
        view.attrs = {**self.attrs, **text_attributes}
        view.responses = replace(self.responses, person_ids=person_ids)
        view.model_spec = model_spec
        view.summary_axes = {
            name: axes | {"person": person_ids} if "person" in axes else axes
            for name, axes in self.summary_axes.items()
        }
        return view

    def validate_kind(self, kind_names: Collection[str]) -> None:
        """Raise `InputError` unless the run's kind is in `kind_names`."""
        with translate_read_errors(self._source_name):
            if self.kind not in kind_names:
                raise ValueError(f"there is no kind of run called {self.kind!r}")

    def validate_variable_shapes(self, expected_shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Raise `InputError` unless each variable in `expected_shapes` has draws of that shape."""
        with self._access_file():
            for name, expected_shape in expected_shapes.items():
                self._validate_variable_shape(name, expected_shape)

    @classmethod
    def _open_validated(cls, path: Path) -> RunFile:
        if path.suffix == PARTIAL_SUFFIX:
            # A commit between reading the attributes and reading the record looks like damage.
            with suppress(InputError):
                return cls._open_once(path)
        return cls._open_once(path)

    @classmethod
    def _open_once(cls, path: Path) -> RunFile:
        contents = VerifiedFile.open(path)
        try:
            run_file = cls(contents, path)
            with translate_read_errors(path):
                run_file._validate_structure()
        except BaseException:
            contents.close()
            raise
        return run_file

    def _read_commit_record(self) -> CommitRecord:
        has_checksums = self.contents.manifest is not None
        values = self.contents.open_dataset(COMMIT_RECORD_PATH)[:]
        record = CommitRecord.from_array(values, has_checksums=has_checksums)
        if has_checksums:
            checksum = record.compute_results_checksum(self.contents.select_results())
            if checksum != record.results_checksum:
                raise ValueError("its attributes do not match their checksum")
        return record

    def _read_stored_summary(self) -> dict[str, Diagnostics]:
        with self._access_file():
            arrays = {name: dataset[()] for name, dataset in self._get_datasets("summary").items()}
            checksum = compute_array_checksum(arrays.values())
            if self.contents.manifest and checksum != self._commit_record.summary_checksum:
                raise ValueError("its summary does not match its checksum")
            return {name: decode_diagnostics(values) for name, values in arrays.items()}

    def _validate_structure(self) -> None:
        """Check that the datasets agree in shape, which the kernels rely on."""
        summary = self._get_datasets("summary")
        posterior = self._get_datasets("posterior")
        has_valid_slot = self._commit_record.state_slot in range(STATE_SLOT_COUNT)
        if not summary or not has_valid_slot or "burn" not in self.attrs:
            raise ValueError("a part of it is missing")
        for name, dataset in (posterior | self._get_datasets("posterior_predictive")).items():
            if dataset.shape[0] != self.settings.chains or dataset.shape[1] < self.draw_count:
                raise ValueError(f"it lacks draws of {name}")
        _ = self._item_labels  # reading them validates them
        for name, dataset in summary.items():
            is_thinned_theta = name == THETA_NAME and self.is_finished and name not in posterior
            if not is_thinned_theta:
                self._validate_variable_shape(name, dataset.shape[1:])

    def _validate_variable_shape(self, name: str, expected_shape: tuple[int, ...]) -> None:
        dataset = self._get_datasets("posterior").get(name)
        if dataset is None or dataset.shape[FIRST_PARAMETER_AXIS:] != expected_shape:
            raise ValueError(f"its draws of {name} are missing or of the wrong size")

    @cached_property
    def _item_labels(self) -> ItemLabels:
        if self._metadata is not None:
            return self._metadata.item_labels
        with self._access_file():
            return read_item_labels(self.contents)

    def _read_sampler_attribute(self, name: str) -> Any:
        with self._access_file():
            return self.contents.read_attribute("sampler", name)

    def _get_datasets(self, group_name: str) -> dict[str, h5py.Dataset]:
        if group_name not in self._datasets_by_group:
            with self._access_file():
                self._datasets_by_group[group_name] = self.contents.open_variables(group_name)
        return self._datasets_by_group[group_name]

    @contextmanager
    def _access_file(self) -> Iterator[None]:
        if not self.file:
            raise InputError(f"{self._source_name} has been closed.")
        with translate_read_errors(self._source_name):
            yield
