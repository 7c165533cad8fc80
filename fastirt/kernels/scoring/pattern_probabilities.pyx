"""Marginal probabilities of complete response patterns, for each posterior draw."""
from fastirt.kernels.model.families cimport Item, ItemSet, fill_probabilities
from fastirt.kernels.model.latent_density cimport compute_standard_normal_log_density
from fastirt.kernels.numerics.simd cimport (
    DOUBLE_LANES, cloned_void, compute_exp_nonpositive, compute_sum, round_up_to_lanes,
)

import numpy as np

cdef double GRID_HALF_WIDTH = 6.5  # in population sds


cdef inline void fill_normal_grid(double mean, double sd, Py_ssize_t node_count, double *theta,
                                  double *weights) noexcept nogil:
    """Write evenly spaced nodes `theta` for normal(`mean`, `sd`), and `weights` that sum to 1."""
    cdef double z
    cdef Py_ssize_t node
    for node in range(node_count):
        z = GRID_HALF_WIDTH * (2.0 * node / (node_count - 1) - 1)
        theta[node] = mean + sd * z
        weights[node] = compute_exp_nonpositive(compute_standard_normal_log_density(z))
    cdef double total_weight = compute_sum(weights, node_count)
    for node in range(node_count):
        weights[node] /= total_weight


cdef cloned_void sum_pattern_products(const double *probabilities, const double *weights,
                                      Py_ssize_t node_count, const int *item_category_index,
                                      Py_ssize_t pattern_count, Py_ssize_t item_count,
                                      double *out) noexcept nogil:
    """Set out[pattern] to the weighted sum over nodes of its product of `probabilities`."""
    cdef double product[DOUBLE_LANES]
    cdef const double *row
    cdef Py_ssize_t pattern, block, item, lane
    for pattern in range(pattern_count):
        out[pattern] = 0
        for block in range(node_count // DOUBLE_LANES):
            for lane in range(DOUBLE_LANES):
                product[lane] = weights[block * DOUBLE_LANES + lane]
            for item in range(item_count):
                row = (probabilities + item_category_index[pattern * item_count + item] * node_count
                       + block * DOUBLE_LANES)
                for lane in range(DOUBLE_LANES):
                    product[lane] *= row[lane]
            out[pattern] += compute_sum(product, DOUBLE_LANES)


def integrate_patterns(ItemSet items, const double[:, ::1] values, const double[::1] mean,
                       const double[::1] sd, const Py_ssize_t[::1] node_counts,
                       const int[:, ::1] item_category_index):
    """Return P[draw, pattern] for theta ~ normal(mean[draw], sd[draw]).

    Parameters
    ----------
    items : ItemSet
        The structure of the test.
    values : ndarray, shape (draw, value)
        The packed parameters of `items`.
    mean, sd : ndarray, shape (draw,)
        The parameters of the population.
    node_counts : ndarray, shape (draw,)
        The minimum number of quadrature nodes.
    item_category_index : ndarray, shape (pattern, item)
        The responses of each pattern.
    """
    cdef Py_ssize_t max_node_count = round_up_to_lanes(np.max(node_counts))
    cdef double[::1] probabilities = np.empty(items.total_category_count * max_node_count)
    cdef double[::1] theta = np.empty(max_node_count)
    cdef double[::1] weights = np.empty(max_node_count)
    cdef Py_ssize_t draw, node_count, item_index, first_row
    cdef Item item
    result = np.empty((values.shape[0], item_category_index.shape[0]))
    cdef double[:, ::1] out = result
    with nogil:
        for draw in range(values.shape[0]):
            node_count = round_up_to_lanes(node_counts[draw])
            fill_normal_grid(mean[draw], sd[draw], node_count, &theta[0], &weights[0])
            for item_index in range(items.item_count):
                item = items.get_item(&values[draw, 0], item_index)
                first_row = items.get_item_category_index(item_index, 0)
                fill_probabilities(&item, &theta[0], node_count,
                                   &probabilities[first_row * node_count])
            sum_pattern_products(&probabilities[0], &weights[0], node_count,
                                 &item_category_index[0, 0], item_category_index.shape[0],
                                 item_category_index.shape[1], &out[draw, 0])
    return result
