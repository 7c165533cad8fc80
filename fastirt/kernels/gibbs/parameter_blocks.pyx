"""Gibbs updates of the item and population parameters given theta, along one axis at a time.

The step along an axis is drawn exactly by rejection sampling, or by slice sampling if the block's
`uses_slice` is set.
"""
cimport cython
from libc.math cimport fabs, isnan

from fastirt.kernels.gibbs.binary_bitset cimport WORD_BITS, sum_correct_thetas
from fastirt.kernels.gibbs.failure cimport NO_FAILURE_INDEX
from fastirt.kernels.model.families cimport (MAX_CATEGORY_COUNT, Item, Logit, create_logit,
                                             fill_logits)
from fastirt.kernels.model.transforms cimport LOG_GUESSING, POSITIVE
from fastirt.kernels.numerics.densities cimport LOG_BETA, create_density_arguments
from fastirt.kernels.numerics.simd cimport cloned_void, prevent_loop_vectorization
from fastirt.kernels.univariate.ars cimport ModeEstimate
from fastirt.kernels.univariate.logistic_sums cimport (FLOAT_LANES, Term, TermList,
                                                       create_padding_term)

import numpy as np

cdef double SLICE_WIDTH_IN_STEPS = 4  # the initial slice interval, in mean absolute steps
cdef double LEARNING_RATE = 0.1       # of the mean absolute step


cdef cloned_void write_terms(Term *terms, const float *theta, Py_ssize_t count, Logit origin,
                             Logit rate) noexcept nogil:
    """Write the term origin(theta) + rate(theta) * t for each of `count` thetas.

    `count` is rounded up to a multiple of FLOAT_LANES, so both arrays need that much padding.
    """
    cdef float rate_slope = rate.slope
    cdef float rate_intercept = rate.intercept
    cdef float origin_slope = origin.slope
    cdef float origin_intercept = origin.intercept
    cdef float person_theta
    cdef Py_ssize_t i
    for i in range((count + FLOAT_LANES - 1) & -FLOAT_LANES):
        person_theta = theta[i]
        terms[i].rate = rate_slope * person_theta + rate_intercept
        terms[i].offset = origin_slope * person_theta + origin_intercept


cdef inline void gather_theta(const float *theta, const int *indices, Py_ssize_t count,
                              float *out) noexcept nogil:
    cdef Py_ssize_t group, i
    for group in range(count // 8):  # unrolled, because the loop overhead is significant
        prevent_loop_vectorization()
        for i in range(8):
            out[8 * group + i] = theta[indices[8 * group + i]]
    for i in range(count - count % 8, count):
        out[i] = theta[indices[i]]


cdef inline void add_log_complement(LineDensity line, double origin, double rate,
                                    Py_ssize_t response_count) noexcept nogil:
    """Add response_count * log(1 - exp(origin + rate * t)) to `line`, and restrict its support."""
    line.restrict_support(origin, rate)
    if response_count:  # the term is LOG_BETA with alpha = 0 and beta = response_count + 1
        line.add_factor(LOG_BETA, create_density_arguments(origin, 0, response_count + 1),
                        create_density_arguments(rate, 0, 0))


cdef inline void add_category(LineDensity line, const Item *item, const Item *direction,
                              Py_ssize_t category_index, const float *theta,
                              Py_ssize_t response_count) noexcept nogil:
    """Add the log-likelihood of the responses in one category, at item + t * direction."""
    cdef Logit origins[MAX_CATEGORY_COUNT]
    cdef Logit rates[MAX_CATEGORY_COUNT]
    cdef TermList *term_list
    cdef Py_ssize_t k
    cdef Py_ssize_t logit_count = fill_logits(item, category_index, origins)
    fill_logits(direction, category_index, rates)

    if item.is_adjacent and logit_count > 1:
        term_list = &line.log_sum_exp
        for k in range(line.row_count):
            if k >= logit_count:
                origins[k] = create_logit(0, create_padding_term().offset)
                rates[k] = create_logit(0, 0)
            write_terms(term_list.terms + k * line.row_stride + term_list.count, theta,
                        response_count, origins[k], rates[k])
        term_list.count += response_count
        return

    for k in range(logit_count):
        if rates[k].slope != 0 or rates[k].intercept != 0:
            term_list = &line.convex if item.has_guessing and k > 0 else &line.concave
            write_terms(term_list.terms + term_list.count, theta, response_count, origins[k],
                        rates[k])
            term_list.count += response_count
    # The factors that fill_logits omits: 1 - guessing, or 1 - exp(difference of intercepts).
    if item.has_guessing and category_index == 0:
        add_log_complement(line, item.log_guessing, direction.log_guessing, response_count)
    elif 0 < category_index < item.threshold_count:
        add_log_complement(
            line, item.intercepts[category_index] - item.intercepts[category_index - 1],
            direction.intercepts[category_index] - direction.intercepts[category_index - 1],
            response_count)


@cython.final
cdef class BlockConditionals:
    """One chain's workspace for updating the free parameters, block by block.

    Parameters
    ----------
    items
        The structure of the test.
    parameters
        The values and priors of the free parameters.
    latent_state
        The thetas to condition on.
    blocks
        The responses and the blocks, as attributes that parameter_blocks.pxd describes, and
        `max_response_count`, the largest number of responses to the items of one block.
    axes
        For each block of n parameters, n directions of length n, concatenated.
    mode_estimates
        A center and a width for each axis. The array is updated in place.
    always_use_ars
        Whether to use adaptive rejection sampling even for nearly normal conditionals.
    """

    def __init__(self, *, ItemSet items, ParameterMap parameters, NormalLatentState latent_state,
                 blocks, axes, mode_estimates, always_use_ars=False):
        self.items = items
        self.parameters = parameters
        self.latent_state = latent_state
        self.respondent_offsets = blocks.respondent_offsets
        self.respondent_indices = blocks.respondent_indices
        self.correct_bitset = blocks.correct_bitset
        self.parameter_offsets = blocks.parameter_offsets
        self.item_offsets = blocks.item_offsets
        self.item_indices = blocks.item_indices
        self.prior_offsets = blocks.prior_offsets
        self.prior_indices = blocks.prior_indices
        self.uses_slice = blocks.uses_slice
        self.moves_population = blocks.moves_population
        self.axes = axes
        self.mode_estimates = mode_estimates
        self.always_use_ars = always_use_ars

        self.direction = np.zeros(parameters.value_count)
        self.float_theta = np.zeros(latent_state.theta.shape[0] + FLOAT_LANES, dtype=np.float32)
        self.response_theta = np.zeros(blocks.max_response_count + FLOAT_LANES, dtype=np.float32)
        self.correct_theta_sums = np.zeros(items.item_count + WORD_BITS)
        self.line = LineDensity(
            max_response_count=blocks.max_response_count,
            row_count=items.max_adjacent_logit_count,
            max_factor_count=items.threshold_count + len(parameters.prior_densities) + 1)

    cdef void gather_response_theta(self, Py_ssize_t block) noexcept nogil:
        """Fill `response_theta` for the items of `block`, in order of item and category."""
        cdef float *out = &self.response_theta[0]
        cdef Py_ssize_t i, item_index, start, end
        for i in range(self.item_offsets[block], self.item_offsets[block + 1]):
            item_index = self.item_indices[i]
            start = self.respondent_offsets[self.items.get_item_category_index(item_index, 0)]
            end = self.respondent_offsets[self.items.get_item_category_index(item_index + 1, 0)]
            gather_theta(&self.float_theta[0], &self.respondent_indices[0] + start, end - start,
                         out)
            out += end - start

    cdef void add_bitset_item(self, Py_ssize_t item_index, const double *values) noexcept nogil:
        """Add the responses to the item `item_index` to the line; see binary_bitset.pxd."""
        cdef Item item = self.items.get_item(values, item_index)
        cdef Item direction = self.items.get_item(&self.direction[0], item_index)
        cdef Logit origin = create_logit(item.slope, item.intercepts[0])
        cdef Logit rate = create_logit(direction.slope, direction.intercepts[0])
        cdef Py_ssize_t person_count = self.correct_bitset.shape[0]
        cdef Py_ssize_t correct_column = self.items.get_item_category_index(item_index, 1)
        cdef Py_ssize_t correct_count = (self.respondent_offsets[correct_column + 1]
                                         - self.respondent_offsets[correct_column])
        write_terms(self.line.concave.terms + self.line.concave.count, &self.float_theta[0],
                    person_count, origin, rate)
        self.line.concave.count += person_count
        self.line.linear_coefficient += (rate.slope * self.correct_theta_sums[item_index]
                                         + rate.intercept * correct_count)

    cdef const float *add_item(self, Py_ssize_t item_index, const double *values,
                               const float *theta) noexcept nogil:
        """Add the responses to the item `item_index` to the line.

        Their thetas start at `theta`; the result points to those of the next item.
        """
        cdef Item item = self.items.get_item(values, item_index)
        cdef Item direction = self.items.get_item(&self.direction[0], item_index)
        cdef Py_ssize_t category_index, column, response_count
        for category_index in range(item.threshold_count + 1):
            column = self.items.get_item_category_index(item_index, category_index)
            response_count = self.respondent_offsets[column + 1] - self.respondent_offsets[column]
            add_category(self.line, &item, &direction, category_index, theta, response_count)
            theta += response_count
        return theta

    cdef void build_line(self, Py_ssize_t block, const double *values) noexcept nogil:
        """Set the line to the log posterior at values + t * direction, for an axis of `block`."""
        cdef const double *direction = &self.direction[0]
        cdef const float *theta = &self.response_theta[0]
        cdef Py_ssize_t i, value_index, prior_index
        self.line.clear_terms()
        for i in range(self.parameter_offsets[block], self.parameter_offsets[block + 1]):
            value_index = self.parameters.free_value_indices[i]
            if self.parameters.transform.constraints[i] == POSITIVE:
                self.line.restrict_support(-values[value_index], -direction[value_index])
            elif self.parameters.transform.constraints[i] == LOG_GUESSING:
                self.line.restrict_support(values[value_index], direction[value_index])
        for i in range(self.item_offsets[block], self.item_offsets[block + 1]):
            if self.correct_bitset is None:
                theta = self.add_item(self.item_indices[i], values, theta)
            else:
                self.add_bitset_item(self.item_indices[i], values)
        for i in range(self.prior_offsets[block], self.prior_offsets[block + 1]):
            prior_index = self.prior_indices[i]
            self.line.add_factor(self.parameters.prior_densities[prior_index],
                                 self.parameters.get_prior_arguments(prior_index, values),
                                 self.parameters.get_prior_rates(prior_index, values, direction))
        if self.moves_population[block]:
            self.latent_state.add_to_line(self.line, values, direction, 0)

    cdef double draw_step(self, Py_ssize_t block, Py_ssize_t axis_index,
                          bitgen_t *rng) noexcept nogil:
        """Return a step t on the line, or NaN on failure, and update the axis's mode estimate."""
        cdef ModeEstimate *estimate = <ModeEstimate *> &self.mode_estimates[axis_index, 0]
        cdef double t
        if self.uses_slice[block]:
            t = self.line.draw_slice_step(SLICE_WIDTH_IN_STEPS * estimate.width, rng)
            if self.is_adapting:
                estimate.width += LEARNING_RATE * (fabs(t) - estimate.width)
            return t
        t = self.line.draw_exact_step(estimate, self.always_use_ars, rng)
        estimate.center -= t
        return t

    cdef Py_ssize_t update_parameters(self, double *values, bitgen_t *rng) noexcept nogil:
        cdef const double *axis = &self.axes[0]
        cdef Py_ssize_t block, first_parameter, block_size, axis_index, i
        cdef double t
        for i in range(self.latent_state.theta.shape[0]):
            self.float_theta[i] = <float> self.latent_state.theta[i]
        if self.correct_bitset is not None:
            sum_correct_thetas(&self.correct_bitset[0, 0], &self.float_theta[0],
                               self.correct_bitset.shape[0], self.correct_bitset.shape[1],
                               &self.correct_theta_sums[0])
        for block in range(self.uses_slice.shape[0]):
            first_parameter = self.parameter_offsets[block]
            block_size = self.parameter_offsets[block + 1] - first_parameter
            if self.correct_bitset is None:
                self.gather_response_theta(block)
            for axis_index in range(first_parameter, first_parameter + block_size):
                for i in range(block_size):
                    self.parameters.add_parameter(first_parameter + i, axis[i], &self.direction[0])
                self.build_line(block, values)
                t = self.draw_step(block, axis_index, rng)
                if isnan(t):
                    return axis_index
                for i in range(block_size):
                    self.parameters.add_parameter(first_parameter + i, t * axis[i], values)
                    self.parameters.clear_parameter(first_parameter + i, &self.direction[0])
                axis += block_size
        return NO_FAILURE_INDEX
