"""Array type aliases and index arithmetic."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Booleans = NDArray[np.bool_]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]


def compute_offsets(sizes: Array) -> Indices:
    """Return the start offset of each consecutive segment in `sizes`, followed by the total."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.intp)])


def concatenate_ranges(starts: Array, sizes: Array) -> Indices:
    """Return the ranges from `starts[i]` up to `starts[i] + sizes[i]`, concatenated."""
    offsets = compute_offsets(sizes)
    indices: Indices = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    return indices


def join_indices(keys: Indices, queries: Indices) -> tuple[Indices, Indices]:
    """Return the inner join of `queries` with `keys`, as query indices and key indices.

    The result has every pair (i, k) with `queries[i] == keys[k]`, in ascending order of i.
    """
    key_order = np.argsort(keys, kind="stable")
    sorted_keys = keys[key_order]
    match_starts = np.searchsorted(sorted_keys, queries, "left")
    match_counts = np.searchsorted(sorted_keys, queries, "right") - match_starts
    query_indices = np.repeat(np.arange(len(queries)), match_counts)
    return query_indices, key_order[concatenate_ranges(match_starts, match_counts)]


def select_spaced_indices(
    count: int, total: int, alignment: Literal["start", "center", "end"] = "center"
) -> Indices:
    """Return `count` evenly spaced indices into a sequence of length `total`.

    The sequence is divided into `count` equal intervals, and `alignment` selects the first,
    middle or last index of each interval.
    """
    intervals = np.arange(count)
    match alignment:
        case "start":
            return intervals * total // count
        case "center":
            return (2 * intervals + 1) * total // (2 * count)
        case "end":
            return (intervals + 1) * total // count - 1
