# Coordinates in which an item's posterior is nearly normal. Its parameters are correlated
# nonlinearly, because the data determine the category proportions far more precisely.
#
#   asinh(slope)            similar to Fisher's z of the item's factor loading
#   m = intercept / scale   approximately the logit of the proportion above that threshold
#
# With a lower asymptote, the coordinates are log(guessing / p) and logit(p), where
# p = guessing + (1 - guessing) logistic(m) approximates the proportion correct.
#
# All functions work in place. `constrain_*` maps coordinates to parameters and returns the log
# Jacobian, and `unconstrain_*` is its inverse. `backpropagate_*` converts a gradient with respect
# to the parameters into one with respect to the coordinates, and adds that of the log Jacobian.
from libc.math cimport asinh, exp, expm1, fabs, log, log1p, sinh, sqrt

# The `*_slope` functions take a slope followed by its intercepts. The `*_guessing` functions take
# three consecutive elements with these indices. ParameterTransform validates both orders.
cdef enum:
    GUESSING_OFFSET = 0
    SLOPE_OFFSET = 1
    INTERCEPT_OFFSET = 2


cdef inline double compute_intercept_scale(double slope) noexcept nogil:
    """Return the ratio of an intercept to its marginal logit, for a standard normal theta."""
    return sqrt(1 + 0.35 * slope * slope)  # 0.35 is about 1 / 1.7^2


cdef inline double constrain_slope(double *item, Py_ssize_t intercept_count) noexcept nogil:
    item[0] = sinh(item[0])
    cdef double scale = compute_intercept_scale(item[0])
    cdef Py_ssize_t k
    for k in range(1, intercept_count + 1):
        item[k] *= scale
    return intercept_count * log(scale) + log(1 + item[0] * item[0]) / 2


cdef inline void unconstrain_slope(double *item, Py_ssize_t intercept_count) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(1, intercept_count + 1):
        item[k] /= compute_intercept_scale(item[0])
    item[0] = asinh(item[0])


cdef inline void backpropagate_slope(const double *item, Py_ssize_t intercept_count,
                                     double *gradient) noexcept nogil:
    cdef double slope = item[0]
    cdef double scale = compute_intercept_scale(slope)
    cdef double sinh_derivative = sqrt(1 + slope * slope)
    cdef double log_scale_gradient = intercept_count
    cdef Py_ssize_t k
    for k in range(1, intercept_count + 1):
        log_scale_gradient += gradient[k] * item[k]
        gradient[k] *= scale
    gradient[0] = ((gradient[0] + log_scale_gradient * 0.35 * slope / (scale * scale))
                   * sinh_derivative + slope / sinh_derivative)


cdef inline double compute_softplus(double x) noexcept nogil:
    """Return log(1 + exp(x)) without overflow."""
    return max(x, 0.0) + log1p(exp(-fabs(x)))


cdef inline double compute_proportion_correct(double log_guessing, double m) noexcept nogil:
    return exp(log_guessing) - expm1(log_guessing) / (1 + exp(-m))


cdef inline double constrain_guessing(double *item) noexcept nogil:
    """Map log(guessing / p) and logit(p) to log(guessing) and m.

    m = logit(p) + log(1 - guessing / p), and the Jacobian is (1 - guessing) / (1 - guessing / p).
    """
    cdef double log_complement = log(-expm1(item[GUESSING_OFFSET]))  # log(1 - guessing / p)
    item[GUESSING_OFFSET] -= compute_softplus(-item[INTERCEPT_OFFSET])
    item[INTERCEPT_OFFSET] += log_complement
    return log(-expm1(item[GUESSING_OFFSET])) - log_complement


cdef inline void unconstrain_guessing(double *item) noexcept nogil:
    cdef double log_guessing = item[GUESSING_OFFSET]
    cdef double m = item[INTERCEPT_OFFSET]
    cdef double log_p = log(compute_proportion_correct(log_guessing, m))
    item[INTERCEPT_OFFSET] = log_p - log(-expm1(log_guessing)) + compute_softplus(m)
    item[GUESSING_OFFSET] = min(log_guessing - log_p, -1e-300)


cdef inline void backpropagate_guessing(const double *item, double *gradient) noexcept nogil:
    """`item` holds the parameters after constrain_slope, so its intercept is not m."""
    cdef double m = item[INTERCEPT_OFFSET] / compute_intercept_scale(item[SLOPE_OFFSET])
    cdef double guessing_odds = -exp(item[GUESSING_OFFSET]) / expm1(item[GUESSING_OFFSET])
    cdef double log_guessing_gradient = gradient[GUESSING_OFFSET] - guessing_odds
    gradient[GUESSING_OFFSET] = (log_guessing_gradient
                                 + guessing_odds * (1 + exp(-m)) * (1 - gradient[INTERCEPT_OFFSET]))
    gradient[INTERCEPT_OFFSET] += log_guessing_gradient * (
        1 - compute_proportion_correct(item[GUESSING_OFFSET], m))
