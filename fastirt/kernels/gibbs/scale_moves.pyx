"""Generalized Gibbs moves on the location and the scale of theta (Liu & Sabatti 2000).

One move shifts all thetas against the intercepts, and the other scales them against the slopes. The
likelihood is invariant under both, so their densities involve only the priors. Updates of one
conditional at a time mix slowly in these two directions.

A group element g is drawn with the density posterior(g(x)) * |Jacobian of g| with respect to the
group's Haar measure, which is uniform in the shift and in the log of the scale. The state x then
becomes g(x).
"""
cimport cython
from libc.math cimport exp, isnan, sqrt

from fastirt.kernels.numerics.random cimport draw_normal
from fastirt.kernels.univariate.slice cimport run_slice_update

import numpy as np


cdef double evaluate_slice_target(double log_scale, void *moves) noexcept nogil:
    return (<ScaleMoves> moves).evaluate_scale_density(log_scale)


@cython.final
cdef class ScaleMoves:
    """One chain's workspace for the shift move and the scale move.

    Parameters
    ----------
    items
        The structure of the test.
    parameters
        The values and priors of the free parameters.
    latent_state
        The thetas, which the moves change.
    shift_rules
        For each free parameter, a `ShiftRule` or the value index of its slope; or None if the
        likelihood is not invariant under a shift.
    scale_exponents
        For each free parameter, the power (-1, 0 or 1) of theta's factor that multiplies it; or
        None if the likelihood is not invariant under scaling.
    """

    def __init__(self, *, ItemSet items, ParameterMap parameters, NormalLatentState latent_state,
                 shift_rules, scale_exponents):
        theta_count = len(latent_state.theta)
        self.items = items
        self.parameters = parameters
        self.latent_state = latent_state

        self.shift_rules = shift_rules
        self.direction = np.zeros(parameters.value_count)
        self.line = LineDensity(max_response_count=0, row_count=0, max_factor_count=0)

        self.scale_exponents = scale_exponents
        if scale_exponents is not None:
            self.jacobian_exponent = theta_count + scale_exponents.sum()
        self.slice_width = 3 / sqrt(theta_count)
        self.initial_parameters = np.zeros(parameters.free_count)
        self.scaled_parameters = np.zeros(parameters.free_count)
        self.scaled_values = np.zeros(parameters.value_count)

    cdef void fill_shift_direction(self, const double *values) noexcept nogil:
        """Set `direction` by the shift rules, for the slopes in `values`."""
        cdef double mean_slope = 0
        cdef double rate
        cdef Py_ssize_t item_index, free_index, rule
        for item_index in range(self.items.item_count):
            mean_slope += values[self.items.get_slope_index(item_index)] / self.items.item_count
        self.direction[:] = 0
        for free_index in range(self.parameters.free_count):
            rule = self.shift_rules[free_index]
            if rule == UNCHANGED:
                continue
            if rule == WITH_THETA:
                rate = 1
            elif rule == AGAINST_MEAN_SLOPE:
                rate = -mean_slope
            else:
                rate = -values[rule]
            self.parameters.add_parameter(free_index, rate, &self.direction[0])

    cdef void run_shift_move(self, double *values, bitgen_t *rng) noexcept nogil:
        # Every parameter that moves has a normal prior, so the density of the shift is normal.
        cdef const double *direction = &self.direction[0]
        cdef double shift
        cdef Py_ssize_t prior_index, value_index
        self.fill_shift_direction(values)
        self.line.clear_terms()
        for prior_index in range(self.parameters.prior_densities.shape[0]):
            self.line.add_factor(self.parameters.prior_densities[prior_index],
                                 self.parameters.get_prior_arguments(prior_index, values),
                                 self.parameters.get_prior_rates(prior_index, values, direction))
        self.latent_state.add_to_line(self.line, values, direction, 1)
        shift = (self.line.linear_coefficient / self.line.curvature
                 + draw_normal(rng) / sqrt(self.line.curvature))
        for value_index in range(self.parameters.value_count):
            values[value_index] += shift * direction[value_index]
        self.latent_state.transform_theta(1, shift)

    cdef double fill_scaled_values(self, double log_scale, double *values) noexcept nogil:
        """Fill `values` from the scaled `initial_parameters`, and return exp(log_scale)."""
        cdef double powers[3]  # for the exponents -1, 0 and 1
        cdef Py_ssize_t i
        powers[0] = exp(-log_scale)
        powers[1] = 1
        powers[2] = exp(log_scale)
        for i in range(self.parameters.free_count):
            self.scaled_parameters[i] = (self.initial_parameters[i]
                                         * powers[self.scale_exponents[i] + 1])
        self.parameters.fill_values(&self.scaled_parameters[0], values)
        return powers[2]

    cdef double evaluate_scale_density(self, double log_scale) noexcept nogil:
        """Return the log density of `log_scale`, up to a constant."""
        cdef double *values = &self.scaled_values[0]
        cdef double scale = self.fill_scaled_values(log_scale, values)
        return (self.parameters.compute_log_prior(values, NULL)
                + self.latent_state.compute_log_density(values, scale)
                + self.jacobian_exponent * log_scale)

    cdef int run_scale_move(self, double *values, bitgen_t *rng) noexcept nogil:
        cdef double log_scale
        self.parameters.extract_free_parameters(values, &self.initial_parameters[0])
        log_scale = run_slice_update(evaluate_slice_target, <void *> self, self.slice_width, rng)
        if isnan(log_scale):
            return -1
        self.latent_state.transform_theta(self.fill_scaled_values(log_scale, values), 0)
        return 0

    cdef int update_parameters(self, double *values, bitgen_t *rng) noexcept nogil:
        if self.shift_rules is not None:
            self.run_shift_move(values, rng)
        if self.scale_exponents is not None:
            return self.run_scale_move(values, rng)
        return 0
