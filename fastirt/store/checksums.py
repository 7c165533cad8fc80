"""Checksums of values. They do not depend on how HDF5 stores the values.

A run that xarray has saved again, perhaps compressed or in another byte order, has the same ones.
"""

import json
import math
import zlib
from collections.abc import Iterable
from dataclasses import field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Array
from fastirt.utils.records import define_record

WORD_BYTES = 4


class DatasetEntry(NamedTuple):
    """What a file's manifest records about one dataset."""

    type_code: str  # from `format_type_code`
    shape: tuple[int, ...]
    is_labels: bool = False
    checksum: int | None = None  # None for draws, summaries and the sampler's state
    constant_value: float | None = None


@define_record
class Manifest:
    """The datasets and attributes that a file was created with.

    Parameters
    ----------
    datasets : dict of str to DatasetEntry
        The datasets by path, in order of creation.
    attributes : dict of str to dict
        For each group, the checksum of each attribute. It is None for a result, which the commit
        record covers.
    draw_paths : list of str
        The dataset that each row of the table of draw checksums covers.
    """

    datasets: dict[str, DatasetEntry] = field(default_factory=dict)
    attributes: dict[str, dict[str, int | None]] = field(default_factory=dict)
    draw_paths: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, text: str) -> Manifest:
        """Parse the `text` that `to_json` returned."""
        stored_values = json.loads(text)
        datasets = {
            path: DatasetEntry(type_code, tuple(shape), *remainder)
            for path, (type_code, shape, *remainder) in stored_values["datasets"].items()
        }
        return cls(datasets, stored_values["attributes"], stored_values["draws"])

    def to_json(self) -> str:
        """Return the manifest as JSON text."""
        values = {
            "datasets": self.datasets,
            "attributes": self.attributes,
            "draws": self.draw_paths,
        }
        return json.dumps(values, separators=(",", ":"))


def format_type_code(dtype: np.dtype[Any]) -> str:
    """Return a code such as "f8" for `dtype`, without its byte order, or "text"."""
    return "text" if dtype.kind in "OSTU" else f"{dtype.kind}{dtype.itemsize}"


def compute_array_checksum(arrays: Iterable[Array]) -> int:
    """Return the CRC-32 of the elements of `arrays`. Texts are in UTF-8, separated by NUL."""
    checksum = 0
    for values in arrays:
        if values.dtype.kind in "TU":
            checksum = zlib.crc32("\0".join(values.ravel().tolist()).encode(), checksum)
        else:
            checksum = zlib.crc32(_convert_to_canonical(values).data, checksum)
    return checksum


def compute_attribute_checksum(value: object) -> int:
    """Return the CRC-32 of `value`, which consists of Python's types, as JSON."""
    return zlib.crc32(json.dumps(value).encode())


def compute_draw_checksums(values: Array) -> NDArray[np.uint32]:
    """Return a checksum for each chain and draw of `values`, which is (chain, draw, ...).

    Readers select single draws, and a call of `zlib.crc32` for each would slow a small fit. This
    is the multilinear hash of Lemire and Kaser (2014): the upper half of a 64-bit weighted sum of
    32-bit words, which misses a change with probability 2^-32.
    """
    rows = _convert_to_canonical(values).reshape(*values.shape[:2], math.prod(values.shape[2:]))
    words = rows.view(f"<u{min(rows.itemsize, WORD_BYTES)}")
    weights = _generate_weights(words.shape[2] + 1)
    sums = np.einsum("cdw,w->cd", words, weights[1:]) + weights[0]
    checksums: NDArray[np.uint32] = (sums >> 32).astype(np.uint32)
    return checksums


def _convert_to_canonical(values: Array) -> Array:
    """Return `values` in C order and little-endian, with one bit pattern for all NaNs."""
    if values.dtype.kind == "f" and (is_nan := np.isnan(values)).any():
        values = np.where(is_nan, values.dtype.type(np.nan), values)
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<"))


@lru_cache(maxsize=16)
def _generate_weights(count: int) -> NDArray[np.uint64]:
    """Return the first `count` outputs of SplitMix64 with seed 0."""
    weights = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    weights = (weights ^ (weights >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    weights = (weights ^ (weights >> 27)) * np.uint64(0x94D049BB133111EB)
    return weights ^ (weights >> 31)
