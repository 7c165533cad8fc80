"""The log posterior along one line in parameter space, as a function of the step t.

Every conditional has this form, whether the line moves a theta, an intercept or a slope: each
response contributes logistic terms whose logits are linear in t.
"""
cimport cython
from libc.math cimport INFINITY, NAN

from fastirt.kernels.numerics.densities cimport create_density_arguments, evaluate_log_density
from fastirt.kernels.univariate.ars cimport (Point, draw_from_hull, initialize_hull,
                                             update_mode_estimate)
from fastirt.kernels.univariate.logistic_sums cimport (FLOAT_LANES, LogisticSum, Term,
                                                       add_log_sum_exp, add_logistic_sum,
                                                       create_padding_term)
from fastirt.kernels.univariate.normal_rejection cimport draw_by_normal_rejection
from fastirt.kernels.univariate.slice cimport run_slice_update

import numpy as np

cdef enum:
    MIN_NORMAL_REJECTION_TERMS = 8  # with fewer terms, the density is unlikely to be near normal


cdef inline void pad_terms(Term *terms, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t lane
    if count:
        for lane in range(FLOAT_LANES):
            terms[count + lane] = create_padding_term()


cdef inline void pad_term_lists(LineDensity line) noexcept nogil:
    cdef Py_ssize_t row
    pad_terms(line.concave.terms, line.concave.count)
    pad_terms(line.convex.terms, line.convex.count)
    for row in range(line.row_count):
        pad_terms(line.log_sum_exp.terms + row * line.row_stride, line.log_sum_exp.count)


cdef inline void evaluate_line(LineDensity line, Point *point, int order) noexcept nogil:
    """Fill `point` from point.x.

    Its slopes are valid only if `order` is 1 and no factor's second parameter depends on t.
    """
    cdef double t = point.x
    cdef const Factor *factor
    cdef DensityArguments arguments, gradient
    cdef LogisticSum concave_sum  # subtracted from the log density
    cdef LogisticSum convex_sum   # added to it
    cdef Py_ssize_t i
    line.evaluation_count += 1
    concave_sum.value = 0
    concave_sum.first_derivative = 0
    convex_sum.value = 0
    convex_sum.first_derivative = 0
    if line.concave.count:
        add_logistic_sum(line.concave, t, order, &concave_sum)
    if line.log_sum_exp.count:
        add_log_sum_exp(line.log_sum_exp, line.row_count, line.row_stride, t, &concave_sum)
    if line.convex.count:
        add_logistic_sum(line.convex, t, order, &convex_sum)
    point.convex = convex_sum.value
    point.convex_slope = convex_sum.first_derivative
    point.concave = t * (line.linear_coefficient - line.curvature * t / 2) - concave_sum.value
    point.concave_slope = (line.linear_coefficient - line.curvature * t
                           - concave_sum.first_derivative)
    for i in range(line.factor_count):
        factor = &line.factors[i]
        arguments = create_density_arguments(factor.origin.x + factor.rate.x * t,
                                             factor.origin.first + factor.rate.first * t,
                                             factor.origin.second + factor.rate.second * t)
        point.concave += evaluate_log_density(factor.density, arguments, &gradient)
        point.concave_slope += gradient.x * factor.rate.x + gradient.first * factor.rate.first


cdef void evaluate_ars_target(Point *point, void *line) noexcept nogil:
    evaluate_line(<LineDensity> line, point, 1)


cdef double evaluate_slice_target(double t, void *line) noexcept nogil:
    cdef Point point
    if not (<LineDensity> line).lower_bound < t < (<LineDensity> line).upper_bound:
        return -INFINITY
    point.x = t
    evaluate_line(<LineDensity> line, &point, 0)
    return point.concave + point.convex


cdef inline bint supports_normal_rejection(LineDensity line) noexcept nogil:
    return (line.concave.count >= MIN_NORMAL_REJECTION_TERMS
            and not (line.convex.count or line.log_sum_exp.count or line.factor_count))


@cython.final
cdef class LineDensity:
    """A reusable univariate log density, which the caller assembles from terms and factors.

    Parameters
    ----------
    max_response_count
        The number of responses to allocate terms for.
    row_count
        The number of logits of each response to an adjacent-category item.
    max_factor_count
        The number of factors to allocate.
    """

    def __init__(self, *, Py_ssize_t max_response_count, Py_ssize_t row_count,
                 Py_ssize_t max_factor_count):
        self.row_count = row_count
        self.row_stride = max_response_count + 2 * FLOAT_LANES
        # Two rows of concave terms, one of convex terms, then the log-sum-exp matrix. Pages that a
        # model never writes to, such as the convex terms of a 2PL, use no physical memory.
        cdef float[:, ::1] term_buffer = np.empty((3 + row_count, 2 * self.row_stride),
                                                  dtype=np.float32)
        cdef double[:, ::1] factor_buffer = np.empty((max_factor_count + 1,
                                                      sizeof(Factor) // sizeof(double)))
        self.buffers = (term_buffer, factor_buffer)
        self.concave.terms = <Term *> &term_buffer[0, 0]
        self.convex.terms = <Term *> &term_buffer[2, 0]
        self.log_sum_exp.terms = self.convex.terms + self.row_stride
        self.factors = <Factor *> &factor_buffer[0, 0]
        self.hull.target.evaluate_point = evaluate_ars_target
        self.hull.target.data = <void *> self

    cdef int prepare_hull(self, ModeEstimate estimate) noexcept nogil:
        cdef double left_convex_slope = 0
        cdef double right_convex_slope = 0
        cdef double rate
        cdef Py_ssize_t i
        pad_term_lists(self)
        for i in range(self.convex.count):
            rate = self.convex.terms[i].rate
            left_convex_slope += min(rate, 0.0)
            right_convex_slope += max(rate, 0.0)
        self.hull.target.left_convex_slope = left_convex_slope
        self.hull.target.right_convex_slope = right_convex_slope
        self.hull.target.lower_bound = self.lower_bound
        self.hull.target.upper_bound = self.upper_bound
        return initialize_hull(&self.hull, estimate)

    cdef double draw_exact_step(self, ModeEstimate *estimate, bint always_use_ars,
                                bitgen_t *rng) noexcept nogil:
        cdef double t
        if not always_use_ars and supports_normal_rejection(self):
            pad_term_lists(self)
            t = draw_by_normal_rejection(self.concave, self.linear_coefficient, self.curvature,
                                         estimate, self.expansion_cache, rng)
            if self.lower_bound < t < self.upper_bound:  # false for NaN
                return t
        if self.prepare_hull(estimate[0]) < 0:
            return NAN
        t = draw_from_hull(&self.hull, rng)
        update_mode_estimate(&self.hull, estimate)
        return t

    cdef double draw_slice_step(self, double width, bitgen_t *rng) noexcept nogil:
        pad_term_lists(self)
        return run_slice_update(evaluate_slice_target, <void *> self, width, rng)

    cdef double evaluate_step(self, double t) noexcept nogil:
        pad_term_lists(self)
        return evaluate_slice_target(t, <void *> self)
