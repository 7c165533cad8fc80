"""The linear map from a model's free parameters to its values, and the prior on those values.

The values are one vector of all item parameters, population parameters and parameters of priors,
whether free, derived or constant.

`fastirt.model.parameter_layout` compiles a model into the flat arrays that are read here.
"""
cimport cython
from cython cimport floating
from libc.string cimport memcpy, memset

from fastirt.kernels.numerics.densities cimport evaluate_log_density
from fastirt.kernels.numerics.simd cimport (DOUBLE_LANES, cloned_double, cloned_void, compute_sum,
                                            force_to_memory, prevent_loop_vectorization)

import numpy as np

cdef enum:
    ACCUMULATOR_COUNT = 4 * DOUBLE_LANES


cdef cloned_void add_scaled_weights(double *values, const floating *weights, double delta,
                                    Py_ssize_t count) noexcept nogil:
    """Add delta * weights to the first `count` of `values`."""
    cdef Py_ssize_t i
    for i in range(count):
        values[i] += delta * weights[i]


cdef cloned_double compute_weighted_sum(const double *values, const floating *weights,
                                        Py_ssize_t count) noexcept nogil:
    """Return the dot product of `values` and `weights`, for any `count`."""
    cdef double accumulators[ACCUMULATOR_COUNT]
    cdef double remainder_sum = 0
    cdef Py_ssize_t block, i
    for i in range(ACCUMULATOR_COUNT):
        accumulators[i] = 0
    for block in range(count // ACCUMULATOR_COUNT):
        prevent_loop_vectorization()
        for i in range(ACCUMULATOR_COUNT):
            accumulators[i] += (values[block * ACCUMULATOR_COUNT + i]
                                * weights[block * ACCUMULATOR_COUNT + i])
    force_to_memory(accumulators)
    for i in range(count - count % ACCUMULATOR_COUNT, count):
        remainder_sum += values[i] * weights[i]
    return remainder_sum + compute_sum(accumulators, ACCUMULATOR_COUNT)


@cython.final
cdef class ParameterMap:
    """Computes a model's values and log prior from its free parameters. Threads may share one.

    Each constructor argument sets the field of the same name, which parameters.pxd describes.
    """

    def __init__(self, *, ParameterTransform transform, constants, free_value_indices, link_offsets,
                 link_targets, weight_offsets, weights, prior_densities, prior_value_indices,
                 design_matrix, first_coefficient_index, first_mean_index, sd_value_indices):
        self.transform = transform
        self.constants = constants
        self.free_value_indices = free_value_indices
        self.link_offsets = link_offsets
        self.link_targets = link_targets
        self.weight_offsets = weight_offsets
        self.weights = weights
        self.prior_densities = prior_densities
        self.prior_value_indices = prior_value_indices
        self.design_matrix = design_matrix
        self.first_coefficient_index = first_coefficient_index
        self.first_mean_index = first_mean_index
        self.sd_value_indices = sd_value_indices
        self.value_count = len(constants)
        self.free_count = len(free_value_indices)

    cdef void add_links(self, Py_ssize_t free_index, double delta, double *values) noexcept nogil:
        cdef Py_ssize_t link, first_weight
        for link in range(self.link_offsets[free_index], self.link_offsets[free_index + 1]):
            first_weight = self.weight_offsets[link]
            add_scaled_weights(values + self.link_targets[link], &self.weights[first_weight],
                               delta, self.weight_offsets[link + 1] - first_weight)
        if self.is_coefficient(free_index):
            add_scaled_weights(values + self.first_mean_index,
                               &self.design_matrix[free_index - self.first_coefficient_index, 0],
                               delta, self.design_matrix.shape[1])

    cdef void clear_links(self, Py_ssize_t free_index, double *values) noexcept nogil:
        cdef Py_ssize_t link
        for link in range(self.link_offsets[free_index], self.link_offsets[free_index + 1]):
            memset(values + self.link_targets[link], 0,
                   (self.weight_offsets[link + 1] - self.weight_offsets[link]) * sizeof(double))
        if self.is_coefficient(free_index):
            memset(values + self.first_mean_index, 0, self.design_matrix.shape[1] * sizeof(double))

    cdef void fill_values(self, const double *free_parameters, double *values) noexcept nogil:
        cdef Py_ssize_t free_index
        memcpy(values, &self.constants[0], self.value_count * sizeof(double))
        for free_index in range(self.free_count):
            self.add_parameter(free_index, free_parameters[free_index], values)

    cdef double compute_log_prior(self, const double *values,
                                  double *value_gradient) noexcept nogil:
        cdef double log_prior = 0
        cdef DensityArguments gradient
        cdef const Py_ssize_t *indices
        cdef Py_ssize_t prior_index
        for prior_index in range(self.prior_densities.shape[0]):
            log_prior += evaluate_log_density(self.prior_densities[prior_index],
                                              self.get_prior_arguments(prior_index, values),
                                              &gradient)
            if value_gradient == NULL:
                continue
            indices = &self.prior_value_indices[prior_index, 0]
            value_gradient[indices[0]] += gradient.x
            value_gradient[indices[1]] += gradient.first
            value_gradient[indices[2]] += gradient.second
            if indices[3] >= 0:
                value_gradient[indices[3]] += gradient.x * values[indices[4]]
                value_gradient[indices[4]] += gradient.x * values[indices[3]]
        return log_prior

    cdef void backpropagate_gradient(self, const double *value_gradient,
                                     double *free_gradient) noexcept nogil:
        cdef Py_ssize_t free_index, link, first_weight, row
        for free_index in range(self.free_count):
            free_gradient[free_index] = value_gradient[self.free_value_indices[free_index]]
            for link in range(self.link_offsets[free_index], self.link_offsets[free_index + 1]):
                first_weight = self.weight_offsets[link]
                free_gradient[free_index] += compute_weighted_sum(
                    value_gradient + self.link_targets[link], &self.weights[first_weight],
                    self.weight_offsets[link + 1] - first_weight)
        for row in range(self.design_matrix.shape[0]):
            free_gradient[self.first_coefficient_index + row] += compute_weighted_sum(
                value_gradient + self.first_mean_index, &self.design_matrix[row, 0],
                self.design_matrix.shape[1])

    def compute_values(self, const double[::1] free_parameters):
        """Return the vector of all values that `free_parameters` imply."""
        values = np.empty(self.value_count)
        cdef double[::1] out = values
        self.fill_values(&free_parameters[0], &out[0])
        return values
