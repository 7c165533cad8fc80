cimport cython
from numpy.random cimport bitgen_t

from fastirt.kernels.gibbs.latent_normal cimport NormalLatentState
from fastirt.kernels.model.families cimport ItemSet
from fastirt.kernels.model.parameters cimport ParameterMap
from fastirt.kernels.univariate.line_density cimport LineDensity

# How a free parameter changes when theta increases by t. A rule that is not negative is the value
# index of a slope, and the parameter decreases by t times that slope.
cpdef enum ShiftRule:
    UNCHANGED = -1
    WITH_THETA = -2          # it increases by t
    AGAINST_MEAN_SLOPE = -3  # it decreases by t times the mean slope


@cython.final
cdef class ScaleMoves:
    cdef ItemSet items                   # locates the slopes
    cdef ParameterMap parameters         # the values and priors of the free parameters
    cdef NormalLatentState latent_state  # the thetas, which the moves change

    # The shift move.
    cdef const Py_ssize_t[::1] shift_rules  # for each free parameter; None disables the move
    cdef double[::1] direction              # the change of the values for a shift of 1
    cdef LineDensity line                   # the density of the shift

    # The scale move, which multiplies each free parameter by a power of theta's factor.
    cdef const signed char[::1] scale_exponents  # -1, 0 or 1 for each; None disables the move
    cdef double jacobian_exponent                # the Jacobian is this power of the factor
    cdef double slice_width                      # for the log of the factor
    cdef double[::1] initial_parameters          # the free parameters before the move
    cdef double[::1] scaled_parameters           # the free parameters for a candidate factor
    cdef double[::1] scaled_values               # the values for a candidate factor

    # Makes each enabled move. Returns a negative number on failure.
    cdef int update_parameters(self, double *values, bitgen_t *rng) noexcept nogil

    cdef void fill_shift_direction(self, const double *values) noexcept nogil
    cdef void run_shift_move(self, double *values, bitgen_t *rng) noexcept nogil
    cdef double fill_scaled_values(self, double log_scale, double *values) noexcept nogil
    cdef double evaluate_scale_density(self, double log_scale) noexcept nogil
    cdef int run_scale_move(self, double *values, bitgen_t *rng) noexcept nogil
