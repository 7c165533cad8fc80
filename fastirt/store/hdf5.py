"""Datasets with named dimensions, which is all that netCDF, xarray and ArviZ require of HDF5.

This module uses h5py's low-level API, because the high-level API would take a large proportion of
a small run's time.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5ds, h5f, h5p, h5s, h5t
from numpy.dtypes import StringDType
from numpy.typing import DTypeLike

from fastirt.store.checksums import (
    DatasetEntry,
    Manifest,
    compute_array_checksum,
    compute_attribute_checksum,
    format_type_code,
)
from fastirt.utils.arrays import Array

# The scale name by which netCDF recognizes a dimension without labels.
UNLABELED_DIMENSION_NAME = "This is a netCDF dimension but not a netCDF variable."
# HDF5 reads this many bytes around each short row. Its default of 64 kB makes column reads slow.
SIEVE_BUFFER_BYTES = 4096
ROOT_GROUP = "/"
# Another process holds HDF5's lock only while it opens the file; see `_open_unlocked`.
LOCK_TIMEOUT_SECONDS = 2.0
LOCK_RETRY_SECONDS = 0.01

# For each dimension name, in axis order: its labels, or its length if it has no labels.
type Dimensions = dict[str, Array | int]


def create_file(path: Path | None) -> h5py.File:
    """Create a file in the empty file `path`, or in memory if `path` is None.

    HDF5's own lock is not taken, so that other processes can read the file while it is written.
    """
    access_properties = _create_access_properties(use_locking=False)
    if path is None:
        access_properties.set_fapl_core(backing_store=False)
    creation_properties = h5p.create(h5p.FILE_CREATE)
    # Unless creation order is tracked, netCDF can read a file but not modify it.
    creation_properties.set_link_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
    creation_properties.set_attr_creation_order(h5p.CRT_ORDER_TRACKED | h5p.CRT_ORDER_INDEXED)
    creation_properties.set_obj_track_times(False)
    file_name = os.fsencode(path or os.urandom(16).hex())
    return h5py.File(h5f.create(file_name, h5f.ACC_TRUNC, creation_properties, access_properties))


def open_file(path: Path, *, prefer_locking: bool) -> h5py.File:
    """Open `path` for reading, first with HDF5's locking set to `prefer_locking`, then inverted.

    Reading needs no lock, but all handles to a file in one process must use the same setting. The
    second attempt also serves file systems without locks.
    """
    try:
        return _open_read_only(path, use_locking=prefer_locking)
    except OSError:
        return _open_read_only(path, use_locking=not prefer_locking)


def reopen_for_writing(path: Path) -> h5py.File:
    """Open `path` for writing, such that other processes can still read it."""
    access_properties = _create_access_properties(use_locking=False)
    return _open_unlocked(lambda: h5f.open(os.fsencode(path), h5f.ACC_RDWR, access_properties))


def open_image(image: bytes) -> h5py.File:
    """Open a read-only file in memory from its bytes, `image`."""
    access_properties = _create_access_properties()
    access_properties.set_fapl_core(backing_store=False)
    access_properties.set_file_image(image)
    return h5py.File(h5f.open(os.urandom(16).hex().encode(), h5f.ACC_RDONLY, access_properties))


def _open_read_only(path: Path, *, use_locking: bool) -> h5py.File:
    access_properties = _create_access_properties(use_locking=use_locking)

    def open_identifier() -> h5f.FileID:
        return h5f.open(os.fsencode(path), h5f.ACC_RDONLY, access_properties)

    return h5py.File(open_identifier()) if use_locking else _open_unlocked(open_identifier)


def _open_unlocked(open_identifier: Callable[[], h5f.FileID]) -> h5py.File:
    """Open a file and release its lock, which HDF5_USE_FILE_LOCKING=TRUE forces HDF5 to take."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            identifier = open_identifier()
            break
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(LOCK_RETRY_SECONDS)
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # a file system without locks
            fcntl.flock(identifier.get_vfd_handle(), fcntl.LOCK_UN)
    return h5py.File(identifier)


def _create_access_properties(*, use_locking: bool = True) -> h5p.PropFAID:
    access_properties = h5p.create(h5p.FILE_ACCESS)
    if not use_locking:
        access_properties.set_file_locking(False, False)
    # Later format versions flag a file as open, so it could not be reopened after SIGKILL.
    access_properties.set_libver_bounds(h5f.LIBVER_EARLIEST, h5f.LIBVER_LATEST)
    access_properties.set_sieve_buf_size(SIEVE_BUFFER_BYTES)
    return access_properties


class GroupWriter:
    """Creates the group `name` in `file`, and records its contents in `manifest`.

    Its datasets share one scale for each dimension name.
    """

    def __init__(self, file: h5py.File, name: str, manifest: Manifest) -> None:
        self._name = name
        self._group = file if name == ROOT_GROUP else file.create_group(name, track_order=True)
        self._manifest = manifest
        self._attribute_checksums = manifest.attributes.setdefault(name, {})
        self._scales: dict[str, h5d.DatasetID] = {}

    def write_attribute(self, name: str, value: str | float) -> None:
        """Set the group's attribute `name` to `value`."""
        self._group.attrs[name] = value
        self._attribute_checksums[name] = compute_attribute_checksum(convert_attribute(value))

    def allocate_attribute(self, name: str, initial_value: float) -> None:
        """Create the attribute `name`, whose `initial_value` will be overwritten."""
        self._group.attrs[name] = initial_value
        self._attribute_checksums[name] = None

    def write_array(self, name: str, dimensions: Dimensions, values: Array) -> None:
        """Store `values` as the dataset `name`, whose axes are `dimensions`."""
        self._attach_scales(self._create_filled_dataset(name, values), dimensions)

    def write_constant(
        self, name: str, dimensions: Dimensions, dtype: DTypeLike, value: float
    ) -> None:
        """Create the dataset `name` with every element equal to `value`. It uses no storage."""
        dataset = self._create_dataset(name, _compute_shape(dimensions), dtype, fill_value=value)
        self._record_dataset(name, dtype, _compute_shape(dimensions), constant_value=value)
        self._attach_scales(dataset, dimensions)

    def allocate_dataset(self, name: str, dimensions: Dimensions, dtype: DTypeLike) -> None:
        """Create the dataset `name` with its storage allocated, so that writes change no metadata.

        Until written, elements are NaN if `dtype` is floating-point and 0 otherwise.
        """
        fill_value = np.nan if np.dtype(dtype).kind == "f" else 0
        dataset = self._create_dataset(
            name, _compute_shape(dimensions), dtype, fill_value=fill_value, allocate_early=True
        )
        self._record_dataset(name, dtype, _compute_shape(dimensions))
        self._attach_scales(dataset, dimensions)

    def _record_dataset(
        self, name: str, dtype: DTypeLike, shape: tuple[int, ...], **details: Any
    ) -> None:
        entry = DatasetEntry(format_type_code(np.dtype(dtype)), shape, **details)
        self._manifest.datasets[f"{self._name}/{name}"] = entry

    def _create_dataset(
        self,
        name: str,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        *,
        fill_value: float | None = None,
        allocate_early: bool = False,
    ) -> h5d.DatasetID:
        type_id, creation_properties = _create_dataset_properties(
            np.dtype(dtype), fill_value, allocate_early
        )
        dataspace = h5s.create_simple(shape)
        return h5d.create(self._group.id, name.encode(), type_id, dataspace, creation_properties)

    def _create_filled_dataset(
        self, name: str, values: Array, *, is_labels: bool = False
    ) -> h5d.DatasetID:
        checksum = compute_array_checksum([values])
        self._record_dataset(
            name, values.dtype, values.shape, is_labels=is_labels, checksum=checksum
        )
        if values.dtype.kind == "U":
            values = values.astype(StringDType())
        dataset = self._create_dataset(name, values.shape, values.dtype)
        dataset.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(values))
        return dataset

    def _attach_scales(self, dataset: h5d.DatasetID, dimensions: Dimensions) -> None:
        for axis, (name, labels) in enumerate(dimensions.items()):
            if name not in self._scales:
                self._scales[name] = self._create_scale(name, labels)
            h5ds.attach_scale(dataset, self._scales[name], axis)

    def _create_scale(self, name: str, labels: Array | int) -> h5d.DatasetID:
        if isinstance(labels, int):
            scale = self._create_dataset(name, (labels,), "f4")
            scale_name = f"{UNLABELED_DIMENSION_NAME}{labels:10d}"
        else:
            scale = self._create_filled_dataset(name, labels, is_labels=True)
            scale_name = name
        h5ds.set_scale(scale, scale_name.encode())
        return scale


@cache
def _create_dataset_properties(
    dtype: np.dtype[np.generic], fill_value: float | None, allocate_early: bool
) -> tuple[h5t.TypeID, h5p.PropDCID]:
    creation_properties = h5p.create(h5p.DATASET_CREATE)
    creation_properties.set_obj_track_times(False)
    if fill_value is not None:
        creation_properties.set_fill_value(np.array(fill_value, dtype))
    if allocate_early:
        creation_properties.set_alloc_time(h5d.ALLOC_TIME_EARLY)
    stored_dtype = h5py.string_dtype() if dtype.kind == "T" else dtype
    return h5t.py_create(stored_dtype, logical=True), creation_properties


def _compute_shape(dimensions: Dimensions) -> tuple[int, ...]:
    return tuple(axis if isinstance(axis, int) else len(axis) for axis in dimensions.values())


def write_hyperslab(dataset: h5d.DatasetID, offsets: tuple[int, ...], values: Array) -> None:
    """Write `values`, which has as many axes as `dataset`, starting at the index `offsets`.

    The offset is 0 on trailing axes that `offsets` omits.
    """
    dataspace = dataset.get_space()
    dataspace.select_hyperslab(offsets + (0,) * (values.ndim - len(offsets)), values.shape)
    dataset.write(h5s.create_simple(values.shape), dataspace, np.ascontiguousarray(values))


def read_array(dataset: h5py.Dataset) -> Array:
    """Read all of `dataset`. Text is returned as `StringDType`."""
    if h5py.check_string_dtype(dataset.dtype):
        # `dataset.astype(StringDType())` would not validate the UTF-8.
        return np.array(dataset.asstr()[()], dtype=StringDType())
    return np.asarray(dataset[()], dataset.dtype.newbyteorder("="))


def convert_attribute(value: object) -> Any:
    """Return the attribute `value` in Python's types. netCDF stores a number as an array of one."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, h5py.Empty):
        return ""
    return value.decode() if isinstance(value, bytes) else value


def open_variables(group: h5py.Group | None) -> dict[str, h5py.Dataset]:
    """Open the datasets of `group` that are not dimension scales, by name."""
    if group is None:
        return {}
    dataset_ids = {name: h5d.open(group.id, name.encode()) for name in group}
    return {
        name: h5py.Dataset(dataset_id)
        for name, dataset_id in dataset_ids.items()
        if not h5ds.is_scale(dataset_id)
    }
