"""Draws of responses from their categorical distributions, for imputation and simulation."""
from fastirt.kernels.model.families cimport Item, ItemSet, fill_probabilities

import numpy as np

cdef enum:
    CHUNK_SIZE = 256  # rows processed at a time


cdef inline Py_ssize_t invert_cdf(const double *probabilities, Py_ssize_t stride,
                                  Py_ssize_t threshold_count, double uniform) noexcept nogil:
    """Return the number of cumulative sums of `probabilities` that do not exceed `uniform`."""
    cdef Py_ssize_t category_index = 0
    cdef Py_ssize_t k
    for k in range(threshold_count):
        uniform -= probabilities[k * stride]
        category_index += uniform >= 0  # branch-free, because the outcome is random
    return category_index


def draw_categories(ItemSet items, const double[::1] values, const Py_ssize_t[::1] item_indices,
                    const Py_ssize_t[::1] theta_columns, const double[:, :] theta,
                    const double[:, :] uniforms):
    """Draw a category index for each element of `uniforms`, by inversion.

    Parameters
    ----------
    items
        The structure of the test.
    values
        The packed item parameters.
    item_indices
        The item of each column of `uniforms`.
    theta_columns
        The column of `theta` for each column of `uniforms`.
    theta
        Has a row for each row of `uniforms`.
    uniforms
        Standard uniform variates, in the shape of the result.
    """
    cdef Py_ssize_t row_count = uniforms.shape[0]
    category_indices = np.empty((row_count, uniforms.shape[1]), dtype=np.uint8)
    cdef unsigned char[:, ::1] out = category_indices
    cdef double[::1] probabilities = np.empty(items.max_category_count * CHUNK_SIZE)
    cdef double chunk_theta[CHUNK_SIZE]
    cdef Item item
    cdef Py_ssize_t first_row = 0
    cdef Py_ssize_t chunk_size, column, i
    with nogil:
        while first_row < row_count:
            chunk_size = min(<Py_ssize_t> CHUNK_SIZE, row_count - first_row)
            for column in range(item_indices.shape[0]):
                item = items.get_item(&values[0], item_indices[column])
                for i in range(chunk_size):
                    chunk_theta[i] = theta[first_row + i, theta_columns[column]]
                fill_probabilities(&item, chunk_theta, chunk_size, &probabilities[0])
                for i in range(chunk_size):
                    out[first_row + i, column] = invert_cdf(&probabilities[i], chunk_size,
                                                            item.threshold_count,
                                                            uniforms[first_row + i, column])
            first_row += CHUNK_SIZE
    return category_indices
