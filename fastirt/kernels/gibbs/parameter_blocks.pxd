cimport cython
from libc.stdint cimport uint32_t
from numpy.random cimport bitgen_t

from fastirt.kernels.gibbs.latent_normal cimport NormalLatentState
from fastirt.kernels.model.families cimport ItemSet
from fastirt.kernels.model.parameters cimport ParameterMap
from fastirt.kernels.univariate.line_density cimport LineDensity


@cython.final
cdef class BlockConditionals:
    cdef ItemSet items                   # the structure of the test
    cdef ParameterMap parameters         # the values and priors of the free parameters
    cdef NormalLatentState latent_state  # the thetas to condition on

    # The responses, as a CSC matrix with a column for each item category.
    cdef const Py_ssize_t[::1] respondent_offsets  # each column's first response, then the total
    cdef const int[::1] respondent_indices         # the index in theta of each response
    cdef const uint32_t[:, ::1] correct_bitset     # replaces them unless None; binary_bitset.pxd

    # A block is a range of free parameters, with the items and prior terms that depend on them.
    cdef const Py_ssize_t[::1] parameter_offsets    # each block's first parameter, then the total
    cdef const Py_ssize_t[::1] item_offsets         # each block's range of item_indices
    cdef const Py_ssize_t[::1] item_indices         # the items of all blocks
    cdef const Py_ssize_t[::1] prior_offsets        # each block's range of prior_indices
    cdef const Py_ssize_t[::1] prior_indices        # the prior terms of all blocks
    cdef const unsigned char[::1] uses_slice        # whether each block is slice sampled
    cdef const unsigned char[::1] moves_population  # whether it changes a population's mean or sd

    cdef const double[::1] axes         # for each block of n parameters, n directions of length n
    cdef double[:, ::1] mode_estimates  # each axis's ModeEstimate, relative to the current point
    cdef public bint is_adapting        # whether the slice widths adapt
    cdef bint always_use_ars            # whether rejection from a normal envelope is disabled

    # Workspaces.
    cdef double[::1] direction           # the current axis, as a change of the values
    cdef float[::1] float_theta          # all thetas, in single precision
    cdef float[::1] response_theta       # the theta of each response to the current block's items
    cdef double[::1] correct_theta_sums  # for each item; used only with correct_bitset
    cdef LineDensity line                # the conditional along the current axis

    # Moves `values` along every axis of every block. Returns NO_FAILURE_INDEX, or the index of the
    # axis, and thus of a free parameter in the same block, whose draw failed.
    cdef Py_ssize_t update_parameters(self, double *values, bitgen_t *rng) noexcept nogil

    cdef void gather_response_theta(self, Py_ssize_t block) noexcept nogil
    cdef void add_bitset_item(self, Py_ssize_t item_index, const double *values) noexcept nogil
    cdef const float *add_item(self, Py_ssize_t item_index, const double *values,
                               const float *theta) noexcept nogil
    cdef void build_line(self, Py_ssize_t block, const double *values) noexcept nogil
    cdef double draw_step(self, Py_ssize_t block, Py_ssize_t axis_index,
                          bitgen_t *rng) noexcept nogil
