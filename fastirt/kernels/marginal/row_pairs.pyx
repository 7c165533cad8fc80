"""Pairs of consecutive table rows in response patterns, which one product row can replace.

Pattern p is table_rows[pattern_offsets[p]:pattern_offsets[p + 1]]. Two rows form a pair if they
have the same parent block, pairing[row, 0], which is -1 for a row that is not to be merged. The
index of the pair is the sum of pairing[row, 1] over its two rows.
"""
import numpy as np

cdef enum:
    NO_PAIR = -1


cdef inline Py_ssize_t get_pair_index(const int *rows, const int[:, ::1] pairing) noexcept nogil:
    """Return the index of the pair that rows[0] and rows[1] form, or NO_PAIR."""
    if pairing[rows[0], 0] < 0 or pairing[rows[0], 0] != pairing[rows[1], 0]:
        return NO_PAIR
    return pairing[rows[0], 1] + pairing[rows[1], 1]


def count_pairs(const Py_ssize_t[::1] pattern_offsets, const int[::1] table_rows,
                const int[:, ::1] pairing, Py_ssize_t pair_count):
    """Return the number of occurrences of each of `pair_count` pairs in `table_rows`."""
    result = np.zeros(pair_count, dtype=np.intp)
    cdef Py_ssize_t[::1] frequencies = result
    cdef Py_ssize_t pattern, entry, pair
    with nogil:
        for pattern in range(pattern_offsets.shape[0] - 1):
            entry = pattern_offsets[pattern]
            while entry < pattern_offsets[pattern + 1] - 1:
                pair = get_pair_index(&table_rows[entry], pairing)
                if pair != NO_PAIR:
                    frequencies[pair] += 1
                    entry += 1
                entry += 1
    return result


def merge_pairs(Py_ssize_t[::1] pattern_offsets, int[::1] table_rows, const int[:, ::1] pairing,
                const int[::1] product_rows):
    """Replace each pair by product_rows[pair], in place in `table_rows` and `pattern_offsets`."""
    cdef Py_ssize_t pattern, end, pair
    cdef Py_ssize_t read_index = 0
    cdef Py_ssize_t write_index = 0
    with nogil:
        for pattern in range(pattern_offsets.shape[0] - 1):
            end = pattern_offsets[pattern + 1]
            while read_index < end:
                pair = NO_PAIR
                if read_index + 1 < end:
                    pair = get_pair_index(&table_rows[read_index], pairing)
                if pair != NO_PAIR:
                    table_rows[write_index] = product_rows[pair]
                    read_index += 2
                else:
                    table_rows[write_index] = table_rows[read_index]
                    read_index += 1
                write_index += 1
            pattern_offsets[pattern + 1] = write_index
