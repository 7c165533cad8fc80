cimport cython
from numpy.random cimport bitgen_t

from fastirt.kernels.marginal.likelihood cimport MarginalLikelihood


@cython.final
cdef class WhitenedMoves:
    # The target. An unconstrained position is x = center + cholesky_factor @ z.
    cdef const Py_ssize_t[::1] decoupled_indices  # coordinates that gradient-free moves hold fixed
    cdef MarginalLikelihood likelihood  # evaluates the log posterior at x
    cdef Py_ssize_t parameter_count  # the length of x
    cdef const double[::1] center  # the approximate posterior mean of x
    cdef const double[:, ::1] cholesky_factor  # lower triangular; rows are padded to whole lanes

    # The state of the chain.
    cdef double[::1] whitened_position  # z, padded with zeros to whole lanes
    cdef double log_density_ratio  # log(posterior / standard normal) at z

    # Tuning parameters and counters, which warm-up reads and sets.
    cdef public double gradient_move_probability  # that a Hamiltonian move takes leapfrog steps
    cdef public double mean_leapfrog_steps  # in such a move; negative selects slice moves only
    cdef public double acceptance_sum  # of the acceptance probabilities of such moves
    cdef public Py_ssize_t proposal_count  # the number of such moves

    # Workspaces.
    cdef double[::1] proposal  # the proposed z
    cdef double[::1] momentum  # also the auxiliary normal vector of a slice move
    cdef double[::1] ratio_gradient  # of the log density ratio with respect to z
    cdef double[::1] position  # x at the point that was evaluated last
    cdef double[::1] position_gradient  # of the log posterior with respect to x

    # Sets `whitened_position` to the point that `values` describes.
    cdef void set_position(self, const double *values) noexcept nogil
    # Computes `log_density_ratio` at `whitened_position`. Returns -1 if it is not finite, else 0.
    cdef int refresh_log_density_ratio(self) noexcept nogil
    # One transition. An accepted point is written to `whitened_position` and `values`.
    cdef void update_parameters(self, double *values, bitgen_t *rng) noexcept nogil

    cdef double evaluate_log_ratio(self, const double *z, double *gradient) noexcept nogil
    cdef void accept_proposal(self, double log_density_ratio, double *values) noexcept nogil
    cdef void run_elliptical_slice_move(self, double *values, bitgen_t *rng) noexcept nogil
    cdef void run_hamiltonian_move(self, double *values, bitgen_t *rng) noexcept nogil
