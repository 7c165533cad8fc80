"""A chain's thetas, and their joint density under normal populations."""
cimport cython
from libc.math cimport log

from fastirt.kernels.model.latent_density cimport compute_normal_sample_log_density
from fastirt.kernels.numerics.densities cimport NORMAL_SD, create_density_arguments

import numpy as np


@cython.final
cdef class NormalLatentState:
    """Holds the array `theta`, which is updated in place, and its sufficient statistics.

    `population_indices` gives each theta's population, whose mean and sd `parameters` locates.
    """

    def __init__(self, ParameterMap parameters, population_indices, theta):
        population_count = len(parameters.sd_value_indices)
        self.parameters = parameters
        self.population_indices = population_indices
        self.theta = theta
        self.sample_sizes = np.bincount(population_indices,
                                        minlength=population_count).astype(float)
        self.sample_means = np.zeros(population_count)
        self.sums_of_squares = np.zeros(population_count)

    cdef void update_statistics(self) noexcept nogil:
        # Each run of consecutive thetas from one population is summed in registers.
        cdef double run_sum = 0
        cdef double run_sum_of_squares = 0
        cdef Py_ssize_t last_index = self.theta.shape[0] - 1
        cdef Py_ssize_t i, population
        self.sample_means[:] = 0
        self.sums_of_squares[:] = 0
        for i in range(last_index + 1):
            run_sum += self.theta[i]
            run_sum_of_squares += self.theta[i] * self.theta[i]
            population = self.population_indices[i]
            if i == last_index or self.population_indices[i + 1] != population:
                self.sample_means[population] += run_sum
                self.sums_of_squares[population] += run_sum_of_squares
                run_sum = 0
                run_sum_of_squares = 0
        for population in range(self.sample_sizes.shape[0]):
            self.sample_means[population] /= max(self.sample_sizes[population], 1.0)
            self.sums_of_squares[population] = max(
                self.sums_of_squares[population]
                - self.sample_sizes[population] * self.sample_means[population] ** 2, 0.0)

    cdef void transform_theta(self, double scale, double shift) noexcept nogil:
        cdef Py_ssize_t i, population
        for i in range(self.theta.shape[0]):
            self.theta[i] = scale * self.theta[i] + shift
        for population in range(self.sample_sizes.shape[0]):
            self.sample_means[population] = scale * self.sample_means[population] + shift
            self.sums_of_squares[population] *= scale * scale

    cdef double compute_log_density(self, const double *values, double scale) noexcept nogil:
        cdef double log_density = 0
        cdef double sd = 1
        cdef double log_sd = 0  # recomputed only when the sd changes, as many populations share one
        cdef double sample_size, deviation, sum_of_squares
        cdef Py_ssize_t population
        for population in range(self.sample_sizes.shape[0]):
            if values[self.parameters.sd_value_indices[population]] != sd:
                sd = values[self.parameters.sd_value_indices[population]]
                log_sd = log(sd)
            sample_size = self.sample_sizes[population]
            deviation = (scale * self.sample_means[population]
                         - values[self.parameters.first_mean_index + population])
            sum_of_squares = (scale * scale * self.sums_of_squares[population]
                              + sample_size * deviation * deviation)
            log_density += compute_normal_sample_log_density(sample_size, sum_of_squares, sd,
                                                             log_sd)
        return log_density

    cdef void add_to_line(self, LineDensity line, const double *values, const double *direction,
                          double theta_rate) noexcept nogil:
        # The pooled statistics of the populations whose sd `direction` moves, and that sd's index.
        cdef double sample_size = 0
        cdef double sum_of_squares = 0
        cdef Py_ssize_t moving_sd_index = -1
        cdef double deviation, sd_ratio
        cdef Py_ssize_t population, mean_index, sd_index
        for population in range(self.sample_sizes.shape[0]):
            mean_index = self.parameters.first_mean_index + population
            sd_index = self.parameters.sd_value_indices[population]
            deviation = self.sample_means[population] - values[mean_index]
            if direction[sd_index] == 0:
                line.add_normal(
                    deviation, theta_rate - direction[mean_index],
                    self.sample_sizes[population] / (values[sd_index] * values[sd_index]))
            else:
                # The sds that move together are constant multiples of the first.
                if moving_sd_index < 0:
                    moving_sd_index = sd_index
                sd_ratio = values[moving_sd_index] / values[sd_index]
                sample_size += self.sample_sizes[population]
                sum_of_squares += sd_ratio * sd_ratio * (
                    self.sums_of_squares[population]
                    + self.sample_sizes[population] * deviation * deviation)
        if moving_sd_index >= 0:
            line.add_factor(
                NORMAL_SD,
                create_density_arguments(values[moving_sd_index], sample_size, sum_of_squares),
                create_density_arguments(direction[moving_sd_index], 0, 0))
