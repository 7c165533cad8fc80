"""Passes over a table of codes[row, column], in which `column_indices` are the items.

Arrays with an element for each code of each item have item j's at code_offsets[j] + code.
"""
from libc.stdint cimport int32_t, uint8_t

import numpy as np


def count_codes(const uint8_t[:, ::1] codes, const Py_ssize_t[::1] column_indices,
                const Py_ssize_t[::1] code_offsets):
    """Return the frequency of each code in each of `column_indices`."""
    result = np.zeros(code_offsets[column_indices.shape[0]], np.intp)
    cdef Py_ssize_t[::1] frequencies = result
    cdef Py_ssize_t row, item
    with nogil:
        for row in range(codes.shape[0]):
            for item in range(column_indices.shape[0]):
                frequencies[code_offsets[item] + codes[row, column_indices[item]]] += 1
    return result


def pack_responses(const uint8_t[:, ::1] codes, const Py_ssize_t[::1] column_indices,
                   const Py_ssize_t[::1] code_offsets, const Py_ssize_t[::1] code_frequencies,
                   const uint8_t[::1] code_categories, uint8_t missing_category):
    """Return the responses in CSR format, as (row_offsets, item_index, category_index).

    `code_categories` maps each code to a category; cells that map to `missing_category` are
    omitted. `code_frequencies` is the result of count_codes.
    """
    cdef Py_ssize_t response_count = 0
    cdef Py_ssize_t code, row, item
    for code in range(code_frequencies.shape[0]):
        if code_categories[code] != missing_category:
            response_count += code_frequencies[code]
    row_offset_array = np.zeros(codes.shape[0] + 1, np.intp)
    # With one extra element, the loop can write every cell and advance without a branch.
    item_array = np.empty(response_count + 1, np.int32)
    category_array = np.empty(response_count + 1, np.uint8)
    cdef Py_ssize_t[::1] row_offsets = row_offset_array
    cdef int32_t[::1] item_index = item_array
    cdef uint8_t[::1] category_index = category_array
    cdef uint8_t category
    cdef Py_ssize_t entry = 0
    with nogil:
        for row in range(codes.shape[0]):
            for item in range(column_indices.shape[0]):
                category = code_categories[code_offsets[item] + codes[row, column_indices[item]]]
                item_index[entry] = <int32_t> item
                category_index[entry] = category
                entry += category != missing_category
            row_offsets[row + 1] = entry
    return row_offset_array, item_array[:entry], category_array[:entry]
