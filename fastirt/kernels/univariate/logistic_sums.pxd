cdef enum:
    FLOAT_LANES = 16  # floats in the widest register

# The logit z = rate * t + offset, as a function of the position t on a line. Single precision
# doubles the speed; sums over terms are accumulated in double precision.
cdef struct Term:
    float rate    # dz / dt
    float offset  # z at t = 0

cdef struct TermList:
    Term *terms       # padded with create_padding_term() to a multiple of FLOAT_LANES
    Py_ssize_t count  # the number of terms, excluding the padding

# A sum S(t) over terms, and its derivatives with respect to t.
cdef struct LogisticSum:
    double value                    # S
    double first_derivative         # S'
    double second_derivative        # S''
    double third_derivative         # S'''
    double fourth_derivative_bound  # the sum of rate^2 times each term's second derivative
    double max_rate                 # the largest |rate|


# Adds sum(log(1 + exp(z))) to `total`, with its derivatives up to `order`, which is 0, 1 or 3.
cdef void add_logistic_sum(TermList term_list, double t, int order,
                           LogisticSum *total) noexcept nogil

# Adds log(1 + sum(exp(z))) over each column of a matrix of terms to `total`, with its first
# derivative. `first_row` is the first of `row_count` rows, which are `row_stride` terms apart.
cdef void add_log_sum_exp(TermList first_row, Py_ssize_t row_count, Py_ssize_t row_stride, double t,
                          LogisticSum *total) noexcept nogil


cdef inline Term create_term(float rate, float offset) noexcept nogil:
    """Return the struct with the fields `rate` and `offset`."""
    cdef Term term
    term.rate = rate
    term.offset = offset
    return term


cdef inline Term create_padding_term() noexcept nogil:
    """Return a term that contributes 0 to every sum."""
    return create_term(0, -1e30)


cdef inline void clear_logistic_sum(LogisticSum *total) noexcept nogil:
    """Set all fields of `total` to 0."""
    total.value = 0
    total.first_derivative = 0
    total.second_derivative = 0
    total.third_derivative = 0
    total.fourth_derivative_bound = 0
    total.max_rate = 0
