"""The draws of a run, read in chunks so that memory use does not grow with their number."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import h5py
import numpy as np

from fastirt.errors import InputError
from fastirt.sampling.diagnostics import Diagnostics, compute_diagnostics
from fastirt.store.file_validation import translate_read_errors
from fastirt.store.verified_file import VerifiedFile
from fastirt.utils.arrays import Array, Indices
from fastirt.utils.threads import ParallelMap

MAX_CHUNK_BYTES = 2**24
# Requested draws within this many bytes are read in one call, with the draws between them.
MAX_COALESCED_BYTES = 2**18
FIRST_PARAMETER_AXIS = 2  # after chain and draw


class Draws(Mapping[str, Array]):
    """The variables of one group of a run file. `draws[name]` reads a (chain, draw, ...) array.

    A variable has any number of labeled parameter axes after chain and draw. A flat parameter
    index counts the elements of those axes in C order. Draws are verified against their checksums
    as they are read.

    Parameters
    ----------
    file : VerifiedFile
        The run file.
    group_name : str
        The group.
    datasets : dict of str to h5py.Dataset
        The variables, by name.
    draw_count : int or None
        The number of committed draws in each chain, or None if all stored draws are valid.
    source_name : str
        The name of the run in error messages.
    """

    def __init__(
        self,
        file: VerifiedFile,
        group_name: str,
        datasets: dict[str, h5py.Dataset],
        draw_count: int | None,
        source_name: str,
    ) -> None:
        self._file = file
        self._group_name = group_name
        self._datasets = datasets
        self._draw_count = draw_count
        self._source_name = source_name

    def __getitem__(self, name: str) -> Array:
        with self._access_variable(name) as (dataset, draw_count):
            return self._read_draw_range(name, dataset, slice(draw_count))

    def __contains__(self, name: object) -> bool:
        return name in self._datasets

    def __iter__(self) -> Iterator[str]:
        return iter(self._datasets)

    def __len__(self) -> int:
        return len(self._datasets)

    def __repr__(self) -> str:
        return f"<draws of {', '.join(self) or 'nothing'}>"

    def labels(self, name: str) -> Array | None:
        """Return the labels along a variable's last axis.

        Parameters
        ----------
        name : str
            The variable.

        Returns
        -------
        ndarray or None
            The labels, or None for a scalar variable.
        """
        return next(reversed(self.get_axis_labels(name).values()), None)

    def get_axis_labels(self, name: str) -> dict[str, Array]:
        """Return the labels along each of a variable's axes after chain and draw.

        Parameters
        ----------
        name : str
            The variable.

        Returns
        -------
        dict of str to ndarray
            The labels by dimension name, in axis order; empty for a scalar variable.
        """
        with self._access_variable(name) as (dataset, _):
            return self._file.read_axis_labels(self._group_name, dataset, FIRST_PARAMETER_AXIS)

    def read_draws(self, name: str, draw_indices: Indices) -> Array:
        """Read selected draws of every chain.

        Parameters
        ----------
        name : str
            The variable.
        draw_indices : ndarray
            The draws to read, in ascending order.

        Returns
        -------
        ndarray
            The values, with shape (chain, len(draw_indices), ...).
        """
        with self._access_variable(name) as (dataset, _):
            chain_count, _, *parameter_shape = dataset.shape
            values = np.empty((chain_count, len(draw_indices), *parameter_shape), dataset.dtype)
            max_span = max(1, MAX_COALESCED_BYTES // _count_bytes_per_draw(dataset))
            start = 0
            while start < len(draw_indices):
                first_draw = draw_indices[start]
                stop = int(np.searchsorted(draw_indices, first_draw + max_span))
                chunk = dataset[:, first_draw : draw_indices[stop - 1] + 1]
                values[:, start:stop] = chunk[:, draw_indices[start:stop] - first_draw]
                start = stop
            self._file.verify_draws(self._get_path(name), draw_indices, values)
        return values

    def read_parameters(self, name: str, parameter_slice: slice) -> Array:
        """Read all draws of a range of a variable's parameters.

        Parameters
        ----------
        name : str
            The variable.
        parameter_slice : slice
            A contiguous range of flat parameter indices.

        Returns
        -------
        ndarray
            The values, with shape (chain, draw, parameter).
        """
        with self._access_variable(name) as (dataset, draw_count):
            self.verify_variable(name)
            return _read_parameter_range(dataset, draw_count, parameter_slice)

    def iterate_chunks(self, name: str) -> Iterator[Array]:
        """Read all draws of a variable in order, at most `MAX_CHUNK_BYTES` at a time.

        Parameters
        ----------
        name : str
            The variable.

        Yields
        ------
        ndarray
            Consecutive draws, with shape (chain, draw, ...).
        """
        with self._access_variable(name) as (dataset, draw_count):
            chunk_length = max(1, MAX_CHUNK_BYTES // _count_bytes_per_draw(dataset))
            for start in range(0, draw_count, chunk_length):
                draw_slice = slice(start, min(start + chunk_length, draw_count))
                yield self._read_draw_range(name, dataset, draw_slice)
            self._file.verified_draw_paths.add(self._get_path(name))

    def verify_variable(self, name: str) -> None:
        """Raise `InputError` unless all draws of a variable match their checksums.

        A checksum covers a whole draw, so this precedes any read of only some parameters.

        Parameters
        ----------
        name : str
            The variable.
        """
        if self._file.needs_draw_verification(self._get_path(name)):
            for _ in self.iterate_chunks(name):
                pass

    def compute_mean(self, name: str) -> Array:
        """Compute a variable's mean over chains and draws.

        Parameters
        ----------
        name : str
            The variable.

        Returns
        -------
        ndarray
            The means, with the shape of one draw.
        """
        with self._access_variable(name) as (dataset, draw_count):
            total = sum(chunk.sum(axis=(0, 1), dtype=float) for chunk in self.iterate_chunks(name))
            return np.asarray(total / (len(dataset) * draw_count))

    def compute_diagnostics(self, name: str, parallel_map: ParallelMap = map) -> Diagnostics:
        """Compute the summaries, ESS and R-hat of each of a variable's parameters.

        Parameters
        ----------
        name : str
            The variable.
        parallel_map : callable
            The mapping function that distributes the work over threads.

        Returns
        -------
        Diagnostics
            One value of each statistic for each flat parameter index.
        """
        with self._access_variable(name) as (dataset, draw_count):
            self.verify_variable(name)
            parameter_count = _count_parameters(dataset)
            is_constant = not dataset.id.get_storage_size()
            if parameter_count == 1 or is_constant:
                first_parameter = _read_parameter_range(dataset, draw_count, slice(1))
                diagnostics = compute_diagnostics(first_parameter)
                return Diagnostics(*np.repeat(diagnostics, parameter_count, axis=1))
            bytes_per_parameter = dataset.dtype.itemsize * len(dataset) * max(draw_count, 1)
            chunk_width = max(1, MAX_CHUNK_BYTES // bytes_per_parameter)
            chunk_diagnostics = [
                compute_diagnostics(
                    _read_parameter_range(dataset, draw_count, slice(start, start + chunk_width)),
                    parallel_map,
                )
                for start in range(0, parameter_count, chunk_width)
            ]
            return Diagnostics(*np.hstack(chunk_diagnostics))

    def _get_path(self, name: str) -> str:
        return f"{self._group_name}/{name}"

    def _read_draw_range(self, name: str, dataset: h5py.Dataset, draw_slice: slice) -> Array:
        values = np.asarray(dataset[:, draw_slice])
        self._file.verify_draws(self._get_path(name), draw_slice, values)
        return values

    @contextmanager
    def _access_variable(self, name: str) -> Iterator[tuple[h5py.Dataset, int]]:
        """Yield the dataset `name` and its number of valid draws, and translate read errors."""
        if name not in self:
            raise KeyError(f"{name!r} is not among the variables: {', '.join(self) or 'none'}")
        if not (dataset := self._datasets[name]):
            raise InputError(f"{self._source_name} has been closed.")
        with translate_read_errors(self._source_name):
            yield dataset, dataset.shape[1] if self._draw_count is None else self._draw_count


def _count_parameters(dataset: h5py.Dataset) -> int:
    return int(math.prod(dataset.shape[FIRST_PARAMETER_AXIS:]))


def _count_bytes_per_draw(dataset: h5py.Dataset) -> int:
    return max(1, int(dataset.nbytes // dataset.shape[1]))


def _read_parameter_range(dataset: h5py.Dataset, draw_count: int, parameter_slice: slice) -> Array:
    """Read the rows of the first parameter axis that cover `parameter_slice`, and trim them."""
    if dataset.ndim == FIRST_PARAMETER_AXIS:
        return np.asarray(dataset[:, :draw_count])[:, :, None][:, :, parameter_slice]
    start, stop, _ = parameter_slice.indices(_count_parameters(dataset))
    row_size = math.prod(dataset.shape[FIRST_PARAMETER_AXIS + 1 :])
    first_row = start // row_size
    stop_row = math.ceil(stop / row_size)
    rows = np.asarray(dataset[:, :draw_count, first_row:stop_row])
    values = rows.reshape(len(dataset), draw_count, (stop_row - first_row) * row_size)
    offset = first_row * row_size
    return values[:, :, start - offset : stop - offset]
