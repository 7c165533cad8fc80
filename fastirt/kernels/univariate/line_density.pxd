cimport cython
from libc.math cimport INFINITY
from numpy.random cimport bitgen_t

from fastirt.kernels.numerics.densities cimport (LOGISTIC, NORMAL, DensityArguments,
                                                 compute_logistic_rate)
from fastirt.kernels.univariate.ars cimport Hull, ModeEstimate
from fastirt.kernels.univariate.logistic_sums cimport TermList
from fastirt.kernels.univariate.normal_rejection cimport Expansion

# A scalar density whose arguments are origin + rate * t.
cdef struct Factor:
    int density              # a Density
    DensityArguments origin  # the arguments at t = 0
    DensityArguments rate    # their derivatives with respect to t


@cython.final
cdef class LineDensity:
    cdef TermList concave            # each term adds -log(1 + exp(z))
    cdef TermList convex             # each term adds +log(1 + exp(z))
    cdef TermList log_sum_exp        # a matrix's first row; each column adds -log(1 + sum(exp(z)))
    cdef Py_ssize_t row_count        # of that matrix
    cdef Py_ssize_t row_stride       # of that matrix, in terms
    cdef Factor *factors             # each adds its log density
    cdef Py_ssize_t factor_count     # the number of factors in use
    cdef double linear_coefficient   # adds linear_coefficient * t
    cdef double curvature            # adds -curvature * t^2 / 2
    cdef double lower_bound          # of the support of t, which is an open interval
    cdef double upper_bound          # of the support of t
    cdef Hull hull                   # the workspace of adaptive rejection sampling
    cdef Expansion *expansion_cache  # NULL, unless consecutive densities share their concave terms
    cdef long long evaluation_count  # by adaptive rejection and slice sampling
    cdef object buffers              # the arrays that own the terms and factors

    # The samplers, to be called after the last term is added.
    # Prepares `hull` for any number of draws. Returns a negative number on failure.
    cdef int prepare_hull(self, ModeEstimate estimate) noexcept nogil
    # Returns one exact draw, or NaN on failure, and updates `estimate`.
    cdef double draw_exact_step(self, ModeEstimate *estimate, bint always_use_ars,
                                bitgen_t *rng) noexcept nogil
    # Returns the result of one slice update from t = 0, or NaN on failure.
    cdef double draw_slice_step(self, double width, bitgen_t *rng) noexcept nogil
    # Returns the log density at `t`, up to a constant.
    cdef double evaluate_step(self, double t) noexcept nogil

    cdef inline void clear_terms(self) noexcept nogil:
        """Reset the log density to 0 on the whole real line."""
        self.concave.count = 0
        self.convex.count = 0
        self.log_sum_exp.count = 0
        self.factor_count = 0
        self.linear_coefficient = 0
        self.curvature = 0
        self.lower_bound = -INFINITY
        self.upper_bound = INFINITY

    cdef inline void add_normal(self, double deviation, double rate,
                                double precision) noexcept nogil:
        """Add -precision * (deviation + rate * t)^2 / 2, up to a constant."""
        self.linear_coefficient -= precision * deviation * rate
        self.curvature += precision * rate * rate

    cdef inline void add_logistic(self, double deviation, double rate,
                                  double inverse_scale) noexcept nogil:
        """Add the logistic log density of z = inverse_scale * (deviation + rate * t).

        It is -log(1 + exp(z)) - log(1 + exp(-z)), so it has the form of two responses.
        """
        cdef int sign
        for sign in range(-1, 2, 2):
            self.concave.terms[self.concave.count].offset = sign * inverse_scale * deviation
            self.concave.terms[self.concave.count].rate = sign * inverse_scale * rate
            self.concave.count += 1

    cdef inline void add_factor(self, int density, DensityArguments origin,
                                DensityArguments rate) noexcept nogil:
        """Add the log of `density` at origin + rate * t, unless it is constant in t."""
        cdef Factor *factor = &self.factors[self.factor_count]
        if density == NORMAL and rate.second == 0:
            self.add_normal(origin.x - origin.first, rate.x - rate.first,
                            1 / (origin.second * origin.second))
        elif density == LOGISTIC and rate.x != 0 and rate.first == 0 and rate.second == 0:
            self.add_logistic(origin.x - origin.first, rate.x,
                              compute_logistic_rate(origin.first, origin.second))
        elif rate.x != 0 or rate.first != 0 or rate.second != 0:
            factor.density = density
            factor.origin = origin
            factor.rate = rate
            self.factor_count += 1

    cdef inline void restrict_support(self, double origin, double rate) noexcept nogil:
        """Restrict t to origin + rate * t < 0."""
        if rate > 0:
            self.upper_bound = min(self.upper_bound, -origin / rate)
        elif rate < 0:
            self.lower_bound = max(self.lower_bound, -origin / rate)
