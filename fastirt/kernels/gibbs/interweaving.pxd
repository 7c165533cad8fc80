cimport cython
from numpy.random cimport bitgen_t

from fastirt.kernels.gibbs.parameter_blocks cimport BlockConditionals
from fastirt.kernels.model.parameters cimport ParameterMap


@cython.final
cdef class InterweavingMoves:
    cdef BlockConditionals conditionals  # evaluates the posterior along each member's axis
    cdef ParameterMap parameters         # the values and priors of the free parameters

    # A move changes one hyperparameter, and the variates of a range of prior terms: its members.
    cdef const Py_ssize_t[:, ::1] moves      # [move, (free index, first term, end term)]
    cdef double[::1] log_step_sds            # of each move's proposal
    cdef const Py_ssize_t[::1] free_indices  # of each value that is a free parameter
    cdef const Py_ssize_t[::1] block_indices  # of each free parameter
    cdef const Py_ssize_t[::1] axis_offsets  # of each free parameter's axis in conditionals.axes

    # Workspaces.
    cdef double[::1] moved_values     # the proposed members with the current hyperparameters
    cdef double[::1] proposed_values  # the proposed members and hyperparameters

    cdef void update_parameters(self, double *values, bitgen_t *rng) noexcept nogil

    cdef double move_member(self, Py_ssize_t free_index, double delta,
                            const double *values) noexcept nogil
    cdef double propose_move(self, Py_ssize_t move, double step,
                             const double *values) noexcept nogil
