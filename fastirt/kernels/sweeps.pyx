"""The sampling loop of one chain. A sweep is one iteration: each of the chain's moves, in order."""
cimport cython
from libc.math cimport NAN, isnan
from numpy.random cimport bitgen_t

from fastirt.kernels.gibbs.failure cimport NO_FAILURE_INDEX
from fastirt.kernels.gibbs.interweaving cimport InterweavingMoves
from fastirt.kernels.gibbs.latent_normal cimport NormalLatentState
from fastirt.kernels.gibbs.parameter_blocks cimport BlockConditionals
from fastirt.kernels.gibbs.scale_moves cimport ScaleMoves
from fastirt.kernels.gibbs.theta cimport ThetaConditionals
from fastirt.kernels.marginal.whitened_moves cimport WhitenedMoves
from fastirt.kernels.numerics.random cimport get_bit_generator

import numpy as np

# Two states of WhitenedMoves are encoded as numbers, because run files store them in float arrays.
# As the first element of `whitened_position`, this makes the next sweep recompute the position.
STALE_POSITION = NAN
# As `mean_leapfrog_steps`, this selects elliptical slice moves only.
SLICE_ONLY_STEPS = -1.0

cpdef enum Failure:
    NONE = 0
    THETA = 1      # `failure_index` is the row of responses
    PARAMETER = 2  # `failure_index` is the free parameter
    JOINT = 3      # a move of all parameters failed


@cython.final
cdef class SweepRunner:
    """Applies a chain's moves to its state. A move that is None is skipped.

    Parameters
    ----------
    values
        The chain's vector of values, which is updated in place.
    marginal_moves
        The first move: all parameters, with theta integrated out.
    latent_state, theta_conditionals
        The second move: theta. Without `block_conditionals`, they serve only to record theta.
    block_conditionals
        The third move: the parameters given theta.
    interweaving_moves
        The fourth move: hyperparameters together with their members, given theta.
    scale_moves
        The last move: the location and scale of theta.
    """

    cdef double[::1] values
    cdef WhitenedMoves marginal_moves
    cdef NormalLatentState latent_state
    cdef ThetaConditionals theta_conditionals
    cdef BlockConditionals block_conditionals
    cdef InterweavingMoves interweaving_moves
    cdef ScaleMoves scale_moves
    cdef double[::1] population_sds         # gathered from `values`
    cdef readonly Py_ssize_t failure_index  # see Failure

    def __init__(self, values, *, WhitenedMoves marginal_moves=None,
                 NormalLatentState latent_state=None, ThetaConditionals theta_conditionals=None,
                 BlockConditionals block_conditionals=None,
                 InterweavingMoves interweaving_moves=None, ScaleMoves scale_moves=None):
        self.values = values
        self.marginal_moves = marginal_moves
        self.latent_state = latent_state
        self.theta_conditionals = theta_conditionals
        self.block_conditionals = block_conditionals
        self.interweaving_moves = interweaving_moves
        self.scale_moves = scale_moves
        if latent_state is not None:
            self.population_sds = np.empty(latent_state.sample_sizes.shape[0])

    cdef bint update_marginal(self, bint is_first_sweep, bitgen_t *rng) noexcept nogil:
        """Make the marginal move. Return False on failure."""
        cdef double *values = &self.values[0]
        # The conditionals change the values between two marginal moves.
        cdef bint has_conditionals = self.block_conditionals is not None
        if has_conditionals or isnan(self.marginal_moves.whitened_position[0]):  # STALE_POSITION
            self.marginal_moves.set_position(values)
        if has_conditionals or is_first_sweep:
            if self.marginal_moves.refresh_log_density_ratio() < 0:
                return False
        self.marginal_moves.update_parameters(values, rng)
        return True

    cdef bint update_theta(self, bitgen_t *rng) noexcept nogil:
        """Draw theta given the current values. Return False on failure."""
        cdef const double *values = &self.values[0]
        cdef const double *population_means = values + self.latent_state.parameters.first_mean_index
        cdef Py_ssize_t i
        for i in range(self.population_sds.shape[0]):
            self.population_sds[i] = values[self.latent_state.parameters.sd_value_indices[i]]
        self.failure_index = self.theta_conditionals.update_theta(
            values, population_means, &self.population_sds[0], 1, &self.latent_state.theta[0], rng)
        return self.failure_index == NO_FAILURE_INDEX

    cdef Failure run_sweep(self, bint is_first_sweep, bitgen_t *rng) noexcept nogil:
        cdef double *values = &self.values[0]
        if self.marginal_moves is not None and not self.update_marginal(is_first_sweep, rng):
            return JOINT
        if self.block_conditionals is None:
            return NONE
        # Theta must be drawn first: a marginal move invalidates its previous draw.
        if not self.update_theta(rng):
            return THETA
        self.latent_state.update_statistics()
        self.failure_index = self.block_conditionals.update_parameters(values, rng)
        if self.failure_index != NO_FAILURE_INDEX:
            return PARAMETER
        if self.interweaving_moves is not None:
            self.interweaving_moves.update_parameters(values, rng)
        if self.scale_moves is not None and self.scale_moves.update_parameters(values, rng) < 0:
            return JOINT
        return NONE

    def run_sweeps(self, *, Py_ssize_t thin, const Py_ssize_t[::1] value_indices,
                   double[:, ::1] value_draws, float[:, ::1] theta_draws, generator,
                   theta_generator):
        """Run `thin` sweeps for each row of `value_draws`, and return a `Failure`.

        Parameters
        ----------
        thin
            The number of sweeps for each recorded draw.
        value_indices
            The values to record.
        value_draws
            The output for those values, with a row for each draw.
        theta_draws
            The output for theta, with a row for each draw, or None.
        generator
            The random number generator of the moves.
        theta_generator
            The generator for recording theta in a chain whose moves do not draw it.
        """
        cdef bitgen_t *rng = get_bit_generator(generator)
        cdef bitgen_t *theta_rng = get_bit_generator(theta_generator)
        cdef Py_ssize_t theta_count = 0 if theta_draws is None else theta_draws.shape[1]
        cdef bint needs_theta_draw = theta_count > 0 and self.block_conditionals is None
        cdef Failure failure = NONE
        cdef Py_ssize_t sweep, row, i
        with nogil:
            for sweep in range(value_draws.shape[0] * thin):
                failure = self.run_sweep(sweep == 0, rng)
                if failure != NONE:
                    break
                if (sweep + 1) % thin:
                    continue
                row = sweep // thin
                for i in range(value_indices.shape[0]):
                    value_draws[row, i] = self.values[value_indices[i]]
                if needs_theta_draw and not self.update_theta(theta_rng):
                    failure = THETA
                    break
                for i in range(theta_count):
                    theta_draws[row, i] = <float> self.latent_state.theta[i]
        return failure
