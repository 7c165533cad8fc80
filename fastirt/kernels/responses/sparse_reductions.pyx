"""Passes over responses in compressed sparse row (CSR) format.

Row r, a person or a response pattern, has the entries row_offsets[r]:row_offsets[r + 1], and
`column_indices` gives the column of each entry: an item, or a category of an item.

Where a function accepts `category_index` and `category_offsets`, they make the columns item
categories without a temporary array: `column_indices` then holds items, and the column of an
entry is category_offsets[item] + category_index[entry].
"""
from libc.stdint cimport int32_t, uint8_t, uint64_t

import numpy as np

cdef enum:
    EMPTY_BUCKET = -1

cdef uint64_t GOLDEN_MULTIPLIER = 0x9e3779b97f4a7c15ULL  # 2^64 divided by the golden ratio

# The arguments of the same names, as pointers.
cdef struct SparseRows:
    const Py_ssize_t *row_offsets
    const int32_t *column_indices
    const uint8_t *category_index  # NULL if column_indices holds the columns themselves
    const Py_ssize_t *category_offsets


cdef SparseRows create_sparse_rows(const Py_ssize_t[::1] row_offsets,
                                   const int32_t[::1] column_indices,
                                   const uint8_t[::1] category_index,
                                   const Py_ssize_t[::1] category_offsets) except *:
    """Return pointers to the arrays, which the caller keeps alive. The last two may be None."""
    if (category_index is None) != (category_offsets is None):
        raise TypeError("category_index and category_offsets must be passed together")
    cdef SparseRows rows = SparseRows(&row_offsets[0], NULL, NULL, NULL)
    if column_indices.shape[0]:
        rows.column_indices = &column_indices[0]
        if category_index is not None:
            rows.category_index = &category_index[0]
            rows.category_offsets = &category_offsets[0]
    return rows


cdef inline Py_ssize_t get_column(SparseRows rows, Py_ssize_t entry) noexcept nogil:
    """Return the column of `entry`. The compiler moves the test out of the caller's loop."""
    if rows.category_index == NULL:
        return rows.column_indices[entry]
    return rows.category_offsets[rows.column_indices[entry]] + rows.category_index[entry]


def compute_item_category_index(const Py_ssize_t[::1] row_offsets, const int32_t[::1] item_index,
                                const uint8_t[::1] category_index,
                                const Py_ssize_t[::1] category_offsets,
                                const Py_ssize_t[::1] row_shifts=None):
    """Return category_offsets[item] + category + row_shifts[row] for each response."""
    result = np.empty(item_index.shape[0], dtype=np.int32)
    cdef int32_t[::1] item_category_index = result
    cdef bint has_shifts = row_shifts is not None
    cdef Py_ssize_t row, entry, shift
    with nogil:
        for row in range(row_offsets.shape[0] - 1):
            shift = row_shifts[row] if has_shifts else 0
            for entry in range(row_offsets[row], row_offsets[row + 1]):
                item_category_index[entry] = (
                    category_offsets[item_index[entry]] + category_index[entry] + shift)
    return result


def sum_by_column(const Py_ssize_t[::1] row_offsets, const int32_t[::1] column_indices,
                  const double[::1] row_values, Py_ssize_t column_count, *,
                  const uint8_t[::1] category_index=None,
                  const Py_ssize_t[::1] category_offsets=None):
    """Return, for each of `column_count` columns, the sum of `row_values` over its entries."""
    cdef SparseRows rows = create_sparse_rows(row_offsets, column_indices, category_index,
                                              category_offsets)
    result = np.zeros(column_count)
    cdef double[::1] sums = result
    cdef double value
    cdef Py_ssize_t row, entry
    with nogil:
        for row in range(row_offsets.shape[0] - 1):
            value = row_values[row]
            if value != 0:
                for entry in range(row_offsets[row], row_offsets[row + 1]):
                    sums[get_column(rows, entry)] += value
    return result


def sum_by_row(const Py_ssize_t[::1] row_offsets, const int32_t[::1] column_indices,
               const double[::1] column_values):
    """Return, for each row, the sum of `column_values` over its entries."""
    result = np.empty(row_offsets.shape[0] - 1)
    cdef double[::1] sums = result
    cdef double total
    cdef Py_ssize_t row, entry
    with nogil:
        for row in range(row_offsets.shape[0] - 1):
            total = 0
            for entry in range(row_offsets[row], row_offsets[row + 1]):
                total += column_values[column_indices[entry]]
            sums[row] = total
    return result


def sum_rest_scores(const Py_ssize_t[::1] row_offsets, const int32_t[::1] item_index,
                    const uint8_t[::1] category_index, const Py_ssize_t[::1] frequency_weights,
                    const Py_ssize_t[::1] category_offsets, const double[::1] category_scores):
    """Return, for each item category, the sums of 1, rest and rest^2 over its respondents.

    A person's rest score is the mean of `category_scores` over their other responses, so a person
    with one response is excluded. Each row counts `frequency_weights[row]` times.
    """
    cdef SparseRows rows = create_sparse_rows(row_offsets, item_index, category_index,
                                              category_offsets)
    result = np.zeros((category_scores.shape[0], 3))
    cdef double[:, ::1] sums = result
    cdef Py_ssize_t row, entry, column, response_count
    cdef double total_score, inverse_rest_count, rest_score, weight
    with nogil:
        for row in range(frequency_weights.shape[0]):
            response_count = row_offsets[row + 1] - row_offsets[row]
            if response_count < 2:
                continue
            inverse_rest_count = 1.0 / (response_count - 1)
            weight = frequency_weights[row]
            total_score = 0
            for entry in range(row_offsets[row], row_offsets[row + 1]):
                total_score += category_scores[get_column(rows, entry)]
            for entry in range(row_offsets[row], row_offsets[row + 1]):
                column = get_column(rows, entry)
                rest_score = (total_score - category_scores[column]) * inverse_rest_count
                sums[column, 0] += weight
                sums[column, 1] += weight * rest_score
                sums[column, 2] += weight * rest_score * rest_score
    return result


def gather_rows(const Py_ssize_t[::1] row_offsets, const int32_t[::1] column_indices,
                const Py_ssize_t[::1] selected_rows):
    """Return the concatenated `column_indices` of `selected_rows`."""
    result = np.empty(np.diff(row_offsets)[selected_rows].sum(), dtype=np.int32)
    cdef int32_t[::1] gathered = result
    cdef Py_ssize_t write_index = 0
    cdef Py_ssize_t position, row, entry
    with nogil:
        for position in range(selected_rows.shape[0]):
            row = selected_rows[position]
            for entry in range(row_offsets[row], row_offsets[row + 1]):
                gathered[write_index] = column_indices[entry]
                write_index += 1
    return result


def convert_to_csc(const Py_ssize_t[::1] row_offsets, const int32_t[::1] column_indices,
                   const Py_ssize_t[::1] selected_rows, Py_ssize_t column_count, *,
                   const Py_ssize_t[::1] groups=None, Py_ssize_t group_count=1,
                   const uint8_t[::1] entry_values=None):
    """Convert `selected_rows`, which may repeat, to compressed sparse column (CSC) format.

    Parameters
    ----------
    groups : ndarray, optional
        The group of each selected row. Each of the `column_count` columns is then split into
        `group_count` consecutive columns.
    entry_values : ndarray, optional
        A value for each entry, to reorder with it.

    Returns
    -------
    column_offsets : ndarray
        The first entry of each column, then the total.
    row_indices : ndarray
        Each entry's position in `selected_rows`, ascending within a column.
    values : ndarray
        The reordered `entry_values`; empty if there are none.
    """
    cdef bint has_groups = groups is not None
    cdef bint has_values = entry_values is not None
    cdef Py_ssize_t position, row, group, entry, column, write_index
    cdef Py_ssize_t[::1] entry_counts = np.zeros(column_count * group_count + 1, np.intp)
    with nogil:
        for position in range(selected_rows.shape[0]):
            row = selected_rows[position]
            group = groups[position] if has_groups else 0
            for entry in range(row_offsets[row], row_offsets[row + 1]):
                entry_counts[column_indices[entry] * group_count + group + 1] += 1
    column_offsets = np.cumsum(entry_counts)
    entry_count = column_offsets[column_count * group_count]
    row_index_array = np.empty(entry_count, np.int32)
    value_array = np.empty(entry_count if has_values else 0, np.uint8)
    cdef Py_ssize_t[::1] write_indices = column_offsets.copy()
    cdef int32_t[::1] row_indices = row_index_array
    cdef uint8_t[::1] values = value_array
    with nogil:
        for position in range(selected_rows.shape[0]):
            row = selected_rows[position]
            group = groups[position] if has_groups else 0
            for entry in range(row_offsets[row], row_offsets[row + 1]):
                column = column_indices[entry] * group_count + group
                write_index = write_indices[column]
                write_indices[column] = write_index + 1
                row_indices[write_index] = position
                if has_values:
                    values[write_index] = entry_values[entry]
    return column_offsets, row_index_array, value_array


cdef inline uint64_t hash_integer(uint64_t value) noexcept nogil:
    """Return the SplitMix64 output for `value`. Distinct values have distinct hashes."""
    value = (value + 1) * GOLDEN_MULTIPLIER
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL
    value = (value ^ value >> 27) * 0x94d049bb133111ebULL
    return value ^ value >> 31


cdef hash_columns(column_indices, column_keys, category_offsets):
    """Return the hash of each column's key, which is the column if `column_keys` is None."""
    if column_keys is None:
        if category_offsets is None:
            column_count = np.asarray(column_indices).max(initial=-1) + 1
        else:
            column_count = category_offsets[len(category_offsets) - 1]
        column_keys = np.arange(column_count)
    result = np.array(column_keys, dtype=np.uint64)
    cdef uint64_t[::1] hashes = result
    cdef Py_ssize_t column
    for column in range(hashes.shape[0]):
        hashes[column] = hash_integer(hashes[column])
    return result


cdef sum_column_hashes(SparseRows rows, Py_ssize_t row_count, const uint64_t[::1] column_hashes):
    """Return, for each of `rows`, the sum of `column_hashes` over its entries, modulo 2^64."""
    result = np.empty(row_count, dtype=np.uint64)
    cdef uint64_t[::1] row_hashes = result
    cdef uint64_t row_hash
    cdef Py_ssize_t row, entry
    with nogil:
        for row in range(row_count):
            row_hash = 0
            for entry in range(rows.row_offsets[row], rows.row_offsets[row + 1]):
                row_hash += column_hashes[get_column(rows, entry)]
            row_hashes[row] = row_hash
    return result


def hash_rows(row_offsets, column_indices, column_keys=None, *, category_index=None,
              category_offsets=None):
    """Return a 64-bit hash of each row's `column_keys` that does not depend on their order.

    Hashes from two data sets are comparable if equal keys mean the same response in both. By
    default the key of a column is its index.
    """
    cdef SparseRows rows = create_sparse_rows(row_offsets, column_indices, category_index,
                                              category_offsets)
    column_hashes = hash_columns(column_indices, column_keys, category_offsets)
    return sum_column_hashes(rows, len(row_offsets) - 1, column_hashes)


cdef inline bint have_equal_keys(SparseRows rows, const uint64_t[::1] column_hashes, Py_ssize_t row,
                                 Py_ssize_t other_row) noexcept nogil:
    """Return whether `row` and `other_row` have the same sequence of keys.

    The comparison is exact, because `column_hashes` is a one-to-one function of the keys.
    """
    cdef Py_ssize_t start = rows.row_offsets[row]
    cdef Py_ssize_t other_start = rows.row_offsets[other_row]
    cdef Py_ssize_t entry_count = rows.row_offsets[row + 1] - start
    cdef Py_ssize_t k
    if rows.row_offsets[other_row + 1] - other_start != entry_count:
        return False
    for k in range(entry_count):
        if (column_hashes[get_column(rows, start + k)]
                != column_hashes[get_column(rows, other_start + k)]):
            return False
    return True


def find_class_representatives(row_offsets, column_indices, column_keys=None,
                               const Py_ssize_t[::1] row_labels=None, *, category_index=None,
                               category_offsets=None):
    """Return, for each row, the first row with the same label and the same sequence of keys.

    By default the key of a column is its index and all `row_labels` are equal, so the classes are
    the distinct response patterns.
    """
    cdef SparseRows rows = create_sparse_rows(row_offsets, column_indices, category_index,
                                              category_offsets)
    cdef Py_ssize_t row_count = len(row_offsets) - 1
    cdef const uint64_t[::1] column_hashes = hash_columns(column_indices, column_keys,
                                                          category_offsets)
    cdef uint64_t[::1] row_hashes = sum_column_hashes(rows, row_count, column_hashes)
    # A hash table of representatives with linear probing, at most half full.
    cdef int bucket_bits = int(2 * row_count).bit_length()
    cdef Py_ssize_t[::1] buckets = np.full(<Py_ssize_t> 1 << bucket_bits, EMPTY_BUCKET, np.intp)
    result = np.empty(row_count, dtype=np.intp)
    cdef Py_ssize_t[::1] representatives = result
    cdef bint has_labels = row_labels is not None
    cdef Py_ssize_t row, candidate, bucket
    with nogil:
        # The multiplier is odd, so rows with equal keys and equal hashes also have equal labels.
        if has_labels:
            for row in range(row_count):
                row_hashes[row] += <uint64_t> row_labels[row] * GOLDEN_MULTIPLIER
        for row in range(row_count):
            bucket = row_hashes[row] >> (64 - bucket_bits)
            while buckets[bucket] != EMPTY_BUCKET:
                candidate = buckets[bucket]
                if (row_hashes[candidate] == row_hashes[row]
                        and have_equal_keys(rows, column_hashes, row, candidate)):
                    break
                bucket = (bucket + 1) & (buckets.shape[0] - 1)
            else:
                buckets[bucket] = row
            representatives[row] = buckets[bucket]
    return result


cdef inline Py_ssize_t find_root(Py_ssize_t *parents, Py_ssize_t node) noexcept nogil:
    """Return the root of `node` in the union-find forest `parents`."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]  # path halving (Tarjan & van Leeuwen 1984)
        node = parents[node]
    return node


def find_connected_items(const Py_ssize_t[::1] row_offsets, const int32_t[::1] item_index,
                         Py_ssize_t item_count):
    """Return, for each item, the first item that is connected to it through common persons."""
    result = np.arange(item_count)
    cdef Py_ssize_t[::1] parents = result
    cdef Py_ssize_t component_count = item_count
    cdef Py_ssize_t row, entry, item, root, other_root
    with nogil:
        for row in range(row_offsets.shape[0] - 1):
            if component_count == 1:
                break
            for entry in range(row_offsets[row] + 1, row_offsets[row + 1]):
                root = find_root(&parents[0], item_index[entry - 1])
                other_root = find_root(&parents[0], item_index[entry])
                if root != other_root:
                    parents[max(root, other_root)] = min(root, other_root)
                    component_count -= 1
        for item in range(item_count):
            parents[item] = find_root(&parents[0], item)
    return result
