from numpy.random cimport bitgen_t

from fastirt.kernels.univariate.ars cimport ModeEstimate
from fastirt.kernels.univariate.logistic_sums cimport LogisticSum, TermList

cdef enum:
    EXPANSION_CACHE_SIZE = 512

# A Taylor expansion of a sum of logistic terms.
cdef struct Expansion:
    double center    # the point of expansion; NaN in an empty cache entry
    LogisticSum sum  # the sum and its derivatives at `center`


# Returns a draw from exp(linear_coefficient * t - curvature * t^2 / 2 - S(t)), where S is
# sum(log(1 + exp(z))) over `term_list`, and updates `estimate`. Returns NaN if the density is too
# far from normal for the method to be efficient; any other sampler may then be used instead.
# `cache` is NULL, or holds the expansions that earlier draws computed for the same terms.
cdef double draw_by_normal_rejection(TermList term_list, double linear_coefficient,
                                     double curvature, ModeEstimate *estimate, Expansion *cache,
                                     bitgen_t *rng) noexcept nogil
