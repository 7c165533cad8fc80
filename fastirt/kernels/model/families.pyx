"""Category probabilities of the two link functions, and the gradients of their logs.

Cumulative:  logit P(y > k)      = slope * theta + intercepts[k], above an optional lower asymptote.
Adjacent:    log P(k + 1) / P(k) = slope * theta + intercepts[k].

Cumulative logits give the 2PL, 3PL and graded response models; adjacent-category logits give the
(generalized) partial credit and rating scale models.

Arrays of probabilities and counts have a row for each category k and a column for each theta i.
"""
from libc.math cimport exp, expm1, fabs

from fastirt.kernels.numerics.simd cimport (cloned_void, compute_dot_product,
                                            compute_exp_nonpositive, compute_sum)

import numpy as np

cdef enum:
    CHUNK_SIZE = 64  # thetas processed at a time, so that temporary rows fit on the stack

# Consecutive columns of the arrays that are passed to add_item_gradient.
cdef struct Chunk:
    Py_ssize_t size              # the number of columns
    Py_ssize_t row_stride        # of `probabilities` and `counts`
    const double *theta          # of each column
    const double *probabilities  # [category, column]
    const double *counts         # [category, column]


cdef class ItemSet:
    """The structure of a test, without its parameter values.

    Parameters
    ----------
    threshold_offsets
        The index of each item's first threshold, followed by the total number of thresholds.
    is_adjacent
        For each item, whether it has adjacent-category logits rather than cumulative logits.
    has_guessing
        For each item, whether it has a lower asymptote.
    """

    def __init__(self, threshold_offsets, is_adjacent, has_guessing):
        self.threshold_offsets = threshold_offsets
        self.is_adjacent = is_adjacent
        self.has_guessing = has_guessing
        self.item_count = len(is_adjacent)
        self.threshold_count = threshold_offsets[self.item_count]
        self.total_category_count = self.item_count + self.threshold_count
        self.max_category_count = np.diff(threshold_offsets).max(initial=1) + 1

    @property
    def max_adjacent_logit_count(self):
        """The most logits per category in any polytomous adjacent-category item; 0 without one."""
        is_adjacent = np.asarray(self.is_adjacent, dtype=bool)
        logit_count = np.diff(self.threshold_offsets)[is_adjacent].max(initial=0)
        return int(logit_count) if logit_count > 1 else 0

    def compute_probabilities(self, const double[::1] values, const double[::1] theta):
        """Return P(category | theta) for the packed item parameters at the start of `values`.

        The result has a row for each category of each item, and a column for each `theta`.
        """
        cdef Py_ssize_t theta_count = theta.shape[0]
        cdef Py_ssize_t item_index
        cdef Item item
        probabilities = np.empty((self.total_category_count, theta_count))
        if theta_count == 0:
            return probabilities
        cdef double[:, ::1] out = probabilities
        with nogil:
            for item_index in range(self.item_count):
                item = self.get_item(&values[0], item_index)
                fill_probabilities(&item, &theta[0], theta_count,
                                   &out[self.get_item_category_index(item_index, 0), 0])
        return probabilities


cdef inline void fill_cumulative_probabilities(const Item *item, const double *theta,
                                               Py_ssize_t theta_count, Py_ssize_t row_stride,
                                               double *out) noexcept nogil:
    # For the logistic function F, F(a) - F(b) = F(a) F(-b) (1 - exp(b - a)). The product has no
    # cancellation, so it is accurate in the tails.
    cdef double survival[CHUNK_SIZE]  # P(y >= k)
    cdef double slope = item.slope
    cdef double intercept, gap_factor, logit, lower_asymptote
    cdef double smaller, larger  # the minimum and the maximum of F(logit) and F(-logit)
    cdef Py_ssize_t i, k
    for i in range(theta_count):
        survival[i] = 1
    for k in range(item.threshold_count):
        intercept = item.intercepts[k]
        gap_factor = -expm1(intercept - item.intercepts[k - 1]) if k else 1
        for i in range(theta_count):
            logit = slope * theta[i] + intercept
            smaller = compute_exp_nonpositive(-fabs(logit))
            larger = 1 / (1 + smaller)
            smaller *= larger
            out[k * row_stride + i] = gap_factor * survival[i] * (smaller if logit > 0 else larger)
            survival[i] = larger if logit > 0 else smaller
    for i in range(theta_count):
        out[item.threshold_count * row_stride + i] = survival[i]
    if item.has_guessing:
        lower_asymptote = exp(item.log_guessing)
        for i in range(theta_count):
            out[i] *= 1 - lower_asymptote
        for i in range(theta_count):
            out[row_stride + i] = lower_asymptote + (1 - lower_asymptote) * survival[i]


cdef inline void fill_adjacent_probabilities(const Item *item, const double *theta,
                                             Py_ssize_t theta_count, Py_ssize_t row_stride,
                                             double *out) noexcept nogil:
    # The softmax over k of k * slope * theta + sum(intercepts[:k]).
    cdef double max_logits[CHUNK_SIZE]
    cdef double normalizers[CHUNK_SIZE]
    cdef double category_slope, logit
    cdef double category_intercept = 0
    cdef Py_ssize_t i, k
    for i in range(theta_count):
        max_logits[i] = 0
        normalizers[i] = 0
    for k in range(item.threshold_count + 1):
        category_slope = k * item.slope
        category_intercept += item.intercepts[k - 1] if k else 0
        for i in range(theta_count):
            logit = category_slope * theta[i] + category_intercept
            out[k * row_stride + i] = logit
            max_logits[i] = logit if logit > max_logits[i] else max_logits[i]
    for k in range(item.threshold_count + 1):
        for i in range(theta_count):
            out[k * row_stride + i] = compute_exp_nonpositive(out[k * row_stride + i]
                                                              - max_logits[i])
            normalizers[i] += out[k * row_stride + i]
    for i in range(theta_count):
        normalizers[i] = 1 / normalizers[i]
    for k in range(item.threshold_count + 1):
        for i in range(theta_count):
            out[k * row_stride + i] *= normalizers[i]


cdef cloned_void fill_probabilities_cloned(const Item *item, const double *theta,
                                           Py_ssize_t theta_count, double *out) noexcept nogil:
    cdef Py_ssize_t start = 0
    cdef Py_ssize_t chunk_size
    while start < theta_count:
        chunk_size = min(<Py_ssize_t> CHUNK_SIZE, theta_count - start)
        if item.is_adjacent:
            fill_adjacent_probabilities(item, theta + start, chunk_size, theta_count, out + start)
        else:
            fill_cumulative_probabilities(item, theta + start, chunk_size, theta_count, out + start)
        start += CHUNK_SIZE


cdef void fill_probabilities(const Item *item, const double *theta, Py_ssize_t theta_count,
                             double *out) noexcept nogil:
    fill_probabilities_cloned(item, theta, theta_count, out)


# In the next three functions, `derivatives` holds those of the log-likelihood with respect to the
# logit of one threshold, at each theta.
cdef inline void add_guessing_gradient(const Item *item, Chunk chunk, double *slope_gradient,
                                       double *intercept_gradient,
                                       double *log_guessing_gradient) noexcept nogil:
    cdef double derivatives[CHUNK_SIZE]
    cdef double residuals[CHUNK_SIZE]  # count(1) * P(0) / P(1) - count(0)
    cdef double lower_asymptote = exp(item.log_guessing)
    cdef double logistic, residual
    cdef Py_ssize_t i, correct_index
    for i in range(chunk.size):
        correct_index = chunk.row_stride + i
        logistic = (chunk.probabilities[correct_index] - lower_asymptote) / (1 - lower_asymptote)
        residual = (chunk.counts[correct_index] * chunk.probabilities[i]
                    / chunk.probabilities[correct_index] - chunk.counts[i])
        derivatives[i] = residual * logistic
        residuals[i] = residual
    log_guessing_gradient[0] += (compute_sum(residuals, chunk.size) * lower_asymptote
                                 / (1 - lower_asymptote))
    intercept_gradient[0] += compute_sum(derivatives, chunk.size)
    slope_gradient[0] += compute_dot_product(derivatives, chunk.theta, chunk.size)


cdef inline void add_cumulative_gradient(const Item *item, Chunk chunk, double *slope_gradient,
                                         double *intercept_gradient) noexcept nogil:
    cdef double derivatives[CHUNK_SIZE]
    cdef double survival[CHUNK_SIZE]  # P(y >= k)
    cdef double gap_gradient
    cdef Py_ssize_t i, k
    for i in range(chunk.size):
        survival[i] = 0
    for k in range(item.threshold_count, 0, -1):
        for i in range(chunk.size):
            survival[i] += chunk.probabilities[k * chunk.row_stride + i]
        for i in range(chunk.size):
            derivatives[i] = (chunk.counts[k * chunk.row_stride + i] * (1 - survival[i])
                              - chunk.counts[(k - 1) * chunk.row_stride + i] * survival[i])
        if k < item.threshold_count:  # P(k) has the factor 1 - exp(gap between its thresholds)
            gap_gradient = (compute_sum(chunk.counts + k * chunk.row_stride, chunk.size)
                            / expm1(item.intercepts[k - 1] - item.intercepts[k]))
            intercept_gradient[k - 1] += gap_gradient
            intercept_gradient[k] -= gap_gradient
        intercept_gradient[k - 1] += compute_sum(derivatives, chunk.size)
        slope_gradient[0] += compute_dot_product(derivatives, chunk.theta, chunk.size)


cdef inline void add_adjacent_gradient(const Item *item, Chunk chunk, double *slope_gradient,
                                       double *intercept_gradient) noexcept nogil:
    cdef double derivatives[CHUNK_SIZE]
    cdef double survival[CHUNK_SIZE]      # P(y >= k)
    cdef double upper_counts[CHUNK_SIZE]  # of the categories from k up
    cdef double total_counts[CHUNK_SIZE]  # of all categories
    cdef Py_ssize_t i, k
    for i in range(chunk.size):
        survival[i] = 0
        upper_counts[i] = 0
        total_counts[i] = 0
    for k in range(item.threshold_count + 1):
        for i in range(chunk.size):
            total_counts[i] += chunk.counts[k * chunk.row_stride + i]
    for k in range(item.threshold_count, 0, -1):
        for i in range(chunk.size):
            survival[i] += chunk.probabilities[k * chunk.row_stride + i]
        for i in range(chunk.size):
            upper_counts[i] += chunk.counts[k * chunk.row_stride + i]
            derivatives[i] = upper_counts[i] - total_counts[i] * survival[i]
        intercept_gradient[k - 1] += compute_sum(derivatives, chunk.size)
        slope_gradient[0] += compute_dot_product(derivatives, chunk.theta, chunk.size)


cdef cloned_void add_item_gradient_cloned(const Item *item, const double *theta,
                                          Py_ssize_t theta_count, const double *probabilities,
                                          const double *counts, double *slope_gradient,
                                          double *intercept_gradient,
                                          double *log_guessing_gradient) noexcept nogil:
    cdef Chunk chunk
    cdef Py_ssize_t start = 0
    chunk.row_stride = theta_count
    while start < theta_count:
        chunk.size = min(<Py_ssize_t> CHUNK_SIZE, theta_count - start)
        chunk.theta = theta + start
        chunk.probabilities = probabilities + start
        chunk.counts = counts + start
        if item.has_guessing:
            add_guessing_gradient(item, chunk, slope_gradient, intercept_gradient,
                                  log_guessing_gradient)
        elif item.is_adjacent:
            add_adjacent_gradient(item, chunk, slope_gradient, intercept_gradient)
        else:
            add_cumulative_gradient(item, chunk, slope_gradient, intercept_gradient)
        start += CHUNK_SIZE


cdef void add_item_gradient(const Item *item, const double *theta, Py_ssize_t theta_count,
                            const double *probabilities, const double *counts,
                            double *slope_gradient, double *intercept_gradient,
                            double *log_guessing_gradient) noexcept nogil:
    add_item_gradient_cloned(item, theta, theta_count, probabilities, counts, slope_gradient,
                             intercept_gradient, log_guessing_gradient)
