"""Non-centered Metropolis updates of hyperparameters, given theta (Yu & Meng 2011).

If the responses say little about each item, the items' parameters determine the center and spread
of their prior far more precisely than the data do, and the conditional updates mix slowly. These
moves change a hyperparameter while each member of the hierarchy keeps its quantile in the prior.
A member moves along its Gibbs axis, so the other parameters of its item follow it.
"""
cimport cython
from libc.math cimport exp, expm1, log, log1p
from libc.string cimport memcpy

from fastirt.kernels.model.transforms cimport POSITIVE
from fastirt.kernels.numerics.densities cimport (LOGISTIC, LOGIT_NORMAL, DensityArguments,
                                                 compute_logistic_rate)
from fastirt.kernels.numerics.random cimport draw_exponential, draw_normal

import numpy as np

cdef double TARGET_ACCEPTANCE = 0.44  # optimal for a random walk in one dimension
cdef double LEARNING_RATE = 0.2       # of the log of the proposal's sd


cdef inline double map_logistic_quantile(DensityArguments current, DensityArguments proposed,
                                         double *x) noexcept nogil:
    cdef double current_rate = compute_logistic_rate(current.first, current.second)
    cdef double proposed_rate = compute_logistic_rate(proposed.first, proposed.second)
    # The probabilities above the member, under the distributions before their truncation at 0.
    cdef double current_tail = 1 / (1 + exp((current.x - current.first) * current_rate))
    cdef double proposed_tail = (current_tail * (1 + exp(-current.first * current_rate))
                                 / (1 + exp(-proposed.first * proposed_rate)))
    x[0] = proposed.first + log(1 / proposed_tail - 1) / proposed_rate
    return log(current_rate * (1 - current_tail) / (proposed_rate * (1 - proposed_tail)))


cdef inline double map_quantile(int density, DensityArguments current, DensityArguments proposed,
                                double *x) noexcept nogil:
    """Set `x` to the point whose quantile under `proposed` is that of current.x under `current`.

    Return the log Jacobian. `density` is LOGISTIC, LOGIT_NORMAL or NORMAL.
    """
    if density == LOGISTIC:
        return map_logistic_quantile(current, proposed, x)
    cdef double sd_ratio = proposed.second / current.second
    if density != LOGIT_NORMAL:
        x[0] = proposed.first + sd_ratio * (current.x - current.first)
        return log(sd_ratio)
    cdef double complement = -expm1(current.x)
    cdef double logit = proposed.first + sd_ratio * (current.x - log(complement) - current.first)
    x[0] = -log1p(exp(-logit))
    return log(sd_ratio * -expm1(x[0]) / complement)


@cython.final
cdef class InterweavingMoves:
    """One chain's workspace for the moves. interweaving.pxd describes the arguments.

    `log_step_sds` is updated in place while `conditionals` is adapting.
    """

    def __init__(self, *, BlockConditionals conditionals, moves, log_step_sds):
        self.conditionals = conditionals
        self.parameters = conditionals.parameters
        self.moves = moves
        self.log_step_sds = log_step_sds
        free_indices = np.zeros(self.parameters.value_count, dtype=np.intp)
        free_indices[self.parameters.free_value_indices] = np.arange(self.parameters.free_count)
        self.free_indices = free_indices
        block_sizes = np.diff(conditionals.parameter_offsets)
        self.block_indices = np.repeat(np.arange(len(block_sizes)), block_sizes)
        axis_lengths = np.repeat(block_sizes, block_sizes)
        self.axis_offsets = np.cumsum(axis_lengths) - axis_lengths
        self.moved_values = np.zeros(self.parameters.value_count)
        self.proposed_values = np.zeros(self.parameters.value_count)

    cdef double move_member(self, Py_ssize_t free_index, double delta,
                            const double *values) noexcept nogil:
        """Add `delta` to a member in `moved_values`, and return the change of the log posterior."""
        cdef Py_ssize_t block = self.block_indices[free_index]
        cdef Py_ssize_t first_parameter = self.conditionals.parameter_offsets[block]
        cdef Py_ssize_t block_size = (self.conditionals.parameter_offsets[block + 1]
                                      - first_parameter)
        cdef const double *axis = &self.conditionals.axes[self.axis_offsets[free_index]]
        cdef double *direction = &self.conditionals.direction[0]
        cdef double t = delta / axis[free_index - first_parameter]
        cdef Py_ssize_t i
        if self.conditionals.correct_bitset is None:
            self.conditionals.gather_response_theta(block)
        for i in range(block_size):
            self.parameters.add_parameter(first_parameter + i, axis[i], direction)
        self.conditionals.build_line(block, values)
        for i in range(block_size):
            self.parameters.clear_parameter(first_parameter + i, direction)
            self.parameters.add_parameter(first_parameter + i, t * axis[i], &self.moved_values[0])
        return self.conditionals.line.evaluate_step(t) - self.conditionals.line.evaluate_step(0)

    cdef double propose_move(self, Py_ssize_t move, double step,
                             const double *values) noexcept nogil:
        """Fill `proposed_values`, and return the log acceptance ratio, which may be NaN."""
        cdef Py_ssize_t byte_count = self.parameters.value_count * sizeof(double)
        cdef Py_ssize_t free_index = self.moves[move, 0]
        cdef double *moved_values = &self.moved_values[0]
        cdef double *proposed_values = &self.proposed_values[0]
        cdef double delta = step
        cdef double log_ratio = 0
        cdef double member
        cdef DensityArguments current
        cdef Py_ssize_t term
        if self.parameters.transform.constraints[free_index] == POSITIVE:  # a step of its log
            delta = values[self.parameters.free_value_indices[free_index]] * expm1(step)
            log_ratio = step
        memcpy(moved_values, values, byte_count)
        memcpy(proposed_values, values, byte_count)
        self.parameters.add_parameter(free_index, delta, proposed_values)
        # No two members share an item or a prior term, so their changes add up.
        for term in range(self.moves[move, 1], self.moves[move, 2]):
            current = self.parameters.get_prior_arguments(term, values)
            log_ratio += map_quantile(self.parameters.prior_densities[term], current,
                                      self.parameters.get_prior_arguments(term, proposed_values),
                                      &member)
            log_ratio += self.move_member(
                self.free_indices[self.parameters.prior_value_indices[term, 0]],
                member - current.x, values)
        memcpy(proposed_values, moved_values, byte_count)
        self.parameters.add_parameter(free_index, delta, proposed_values)
        return (log_ratio + self.parameters.compute_log_prior(proposed_values, NULL)
                - self.parameters.compute_log_prior(moved_values, NULL))

    cdef void update_parameters(self, double *values, bitgen_t *rng) noexcept nogil:
        """Make each move. `conditionals` must have been updated since theta last changed."""
        cdef double log_ratio
        cdef bint is_accepted
        cdef Py_ssize_t move
        for move in range(self.moves.shape[0]):
            log_ratio = self.propose_move(move, exp(self.log_step_sds[move]) * draw_normal(rng),
                                          values)
            is_accepted = log_ratio > -draw_exponential(rng)
            if is_accepted:
                memcpy(values, &self.proposed_values[0],
                       self.parameters.value_count * sizeof(double))
            if self.conditionals.is_adapting:
                self.log_step_sds[move] += LEARNING_RATE * (is_accepted - TARGET_ACCEPTANCE)
