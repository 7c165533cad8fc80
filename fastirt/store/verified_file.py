"""Reading the values of a run or bank file, each verified against its checksum when it is read.

A mismatch raises `ValueError`, which `translate_read_errors` reports as damage.
"""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5ds

from fastirt.store.checksums import (
    Manifest,
    compute_array_checksum,
    compute_attribute_checksum,
    compute_draw_checksums,
    format_type_code,
)
from fastirt.store.file_validation import (
    open_validated_file,
    translate_read_errors,
    validate_storage,
)
from fastirt.store.hdf5 import ROOT_GROUP, convert_attribute, open_variables, read_array
from fastirt.store.schema import CHECKSUM_GROUP, DRAW_CHECKSUM_PATH, MANIFEST_ATTRIBUTE
from fastirt.utils.arrays import Array, Indices


class VerifiedFile:
    """The datasets and attributes of an open file.

    Parameters
    ----------
    file : h5py.File
        The open file.
    manifest : Manifest or None
        Its contents, or None for format 1, which has no checksums. What another program has added
        to the file is not in the manifest, and is ignored.
    is_trusted : bool, default False
        Whether this process has just written the file, so that nothing needs verification.
    """

    def __init__(
        self, file: h5py.File, manifest: Manifest | None, *, is_trusted: bool = False
    ) -> None:
        self.file = file
        self.manifest = manifest
        self.is_trusted = is_trusted
        self.verified_draw_paths: set[str] = set()  # variables whose draws have all been verified
        self._expected = None if is_trusted else manifest
        self._draw_checksums: dict[str, Array] = {}

    @classmethod
    def from_file(cls, file: h5py.File) -> VerifiedFile:
        """Read the manifest of `file`."""
        if convert_attribute(file.attrs["format_version"]) == 1 and CHECKSUM_GROUP not in file:
            return cls(file, None)
        text = convert_attribute(file[CHECKSUM_GROUP].attrs[MANIFEST_ATTRIBUTE])
        return cls(file, Manifest.from_json(text))

    @classmethod
    def open(cls, path: Path) -> VerifiedFile:
        """Open and validate the file `path`, and read its manifest."""
        file = open_validated_file(path)
        try:
            with translate_read_errors(path):
                return cls.from_file(file)
        except BaseException:
            file.close()
            raise

    def close(self) -> None:
        """Close the file."""
        self.file.close()

    def __contains__(self, path: str) -> bool:
        # A dataset that damage has unlinked must fail when it is read, and not seem optional.
        return path in (self.file if self.manifest is None else self.manifest.datasets)

    @cached_property
    def root_attributes(self) -> dict[str, Any]:
        """The root attributes. The caller verifies the results among them."""
        names = self.file.attrs if self.manifest is None else self.manifest.attributes[ROOT_GROUP]
        return {name: self.read_attribute(ROOT_GROUP, name) for name in names}

    def select_results(self) -> Mapping[str, float]:
        """Return the root attributes that are written after the file is created."""
        assert self.manifest is not None
        checksums = self.manifest.attributes[ROOT_GROUP]
        return {name: self.root_attributes[name] for name in checksums if checksums[name] is None}

    def read_attribute(self, group_name: str, name: str, default: Any = None) -> Any:
        """Read the attribute `name` of `group_name`, or return `default` if it never had one."""
        attributes = self.file[group_name].attrs
        if name not in (
            attributes if self.manifest is None else self.manifest.attributes[group_name]
        ):
            return default
        value = convert_attribute(attributes[name])
        checksum = None if self._expected is None else self._expected.attributes[group_name][name]
        if checksum not in (None, compute_attribute_checksum(value)):
            raise ValueError(f"its attribute {name} does not match its checksum")
        return value

    def open_dataset(self, path: str) -> h5py.Dataset:
        """Open the dataset `path`, and verify its type and shape."""
        dataset = h5py.Dataset(h5d.open(self.file.id, path.encode()))
        self._verify_layout(path, dataset)
        return dataset

    def open_variables(self, group_name: str) -> dict[str, h5py.Dataset]:
        """Open the datasets of `group_name` other than labels, by name."""
        if self.manifest is None:
            return open_variables(self.file.get(group_name))
        prefix = f"{group_name}/"
        return {
            path.removeprefix(prefix): self.open_dataset(path)
            for path, entry in self.manifest.datasets.items()
            if path.startswith(prefix) and not entry.is_labels
        }

    def read_array(self, path: str) -> Array:
        """Read all of the dataset `path`, which was written when the file was created."""
        return self._read_verified_array(path, self.open_dataset(path))

    def read_axis_labels(
        self, group_name: str, dataset: h5py.Dataset, first_axis: int
    ) -> dict[str, Array]:
        """Read the labels of the axes of `dataset` from `first_axis` on, by dimension name."""
        axis_labels = {}
        for axis in range(first_axis, dataset.ndim):
            scale = dataset.dims[axis][0]
            validate_storage(scale.id)  # a reference can point to a dataset that has no link
            dimension_name = h5ds.get_scale_name(scale.id).decode()
            if scale.shape != (dataset.shape[axis],) or dimension_name in axis_labels:
                raise ValueError(f"the labels of {dataset.name} do not match it")
            path = f"{group_name}/{dimension_name}"
            self._verify_layout(path, scale)
            axis_labels[dimension_name] = self._read_verified_array(path, scale)
        return axis_labels

    def read_draw_checksums(self, path: str) -> Array:
        """Read the checksums of the variable `path`, as (chain, draw)."""
        assert self.manifest is not None
        row = self.manifest.draw_paths.index(path)
        return np.asarray(self.open_dataset(DRAW_CHECKSUM_PATH)[row])

    def needs_draw_verification(self, path: str) -> bool:
        """Return whether the variable `path` has checksums that have not all been compared yet."""
        return self._expected is not None and path not in self.verified_draw_paths

    def verify_draws(self, path: str, draw_indices: Indices | slice, values: Array) -> None:
        """Verify `values`, which are the draws `draw_indices` of every chain of `path`."""
        if self._expected is None or path in self.verified_draw_paths:
            return
        if (constant_value := self._expected.datasets[path].constant_value) is not None:
            is_intact = bool(np.all(values == constant_value))
        else:
            if path not in self._draw_checksums:
                self._draw_checksums[path] = self.read_draw_checksums(path)
            expected_checksums = self._draw_checksums[path][:, draw_indices]
            is_intact = np.array_equal(compute_draw_checksums(values), expected_checksums)
        if not is_intact:
            raise ValueError(f"the draws of {path} do not match their checksums")

    def _verify_layout(self, path: str, dataset: h5py.Dataset) -> None:
        if self._expected is not None:
            entry = self._expected.datasets[path]
            if (format_type_code(dataset.dtype), dataset.shape) != (entry.type_code, entry.shape):
                raise ValueError(f"{path} has another type or size than it was written with")

    def _read_verified_array(self, path: str, dataset: h5py.Dataset) -> Array:
        values = read_array(dataset)
        expected = self._expected
        if expected and compute_array_checksum([values]) != expected.datasets[path].checksum:
            raise ValueError(f"{path} does not match its checksum")
        return values
