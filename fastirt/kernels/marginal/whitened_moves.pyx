"""Joint moves of all parameters on the marginal posterior, whitened to be nearly N(0, I).

Both moves follow the ellipses that leave N(0, I) invariant, so acceptance depends only on the log
density ratio log(posterior / N(0, I)). They are elliptical slice sampling (Murray, Adams & MacKay
2010) and split Hamiltonian Monte Carlo with the rotate-kick-rotate integrator (Shahbaba et al.
2014; Casas, Sanz-Serna & Shaw 2022).

Notation: x is the unconstrained position, z the whitened position, and x = center + factor @ z.
"""
cimport cython
from libc.math cimport M_PI, cos, exp, isfinite, sin
from libc.string cimport memcpy, memset

from fastirt.kernels.numerics.random cimport draw_exponential, draw_normal, draw_uniform
from fastirt.kernels.numerics.simd cimport (
    cloned_double, cloned_void, compute_dot_product, round_up_to_lanes,
)

import numpy as np

cdef enum:
    MAX_SHRINK_COUNT = 200  # of the bracket in one slice move

# A slice move has no rejection step, so it moves the chain even in a tail where every Hamiltonian
# proposal is rejected.
cdef double SLICE_MOVE_PROBABILITY = 1 / 16.0


cdef cloned_double unwhiten_position(const double *factor, const double *center, const double *z,
                                     Py_ssize_t size, double *x) noexcept nogil:
    """Set x = center + factor @ z, and return z . z."""
    cdef Py_ssize_t stride = round_up_to_lanes(size)
    cdef Py_ssize_t i
    for i in range(size):
        x[i] = center[i] + compute_dot_product(factor + i * stride, z, round_up_to_lanes(i + 1))
    return compute_dot_product(z, z, stride)


cdef cloned_void whiten_position(const double *factor, const double *center, const double *x,
                                 Py_ssize_t size, double *z) noexcept nogil:
    """Solve x = center + factor @ z for z, by forward substitution."""
    cdef Py_ssize_t stride = round_up_to_lanes(size)
    cdef Py_ssize_t i
    memset(z, 0, stride * sizeof(double))
    for i in range(size):
        z[i] = ((x[i] - center[i]
                 - compute_dot_product(factor + i * stride, z, round_up_to_lanes(i + 1)))
                / factor[i * stride + i])


cdef cloned_void add_whitened_gradient(const double *factor, const double *x_gradient,
                                       Py_ssize_t size, double *z_gradient) noexcept nogil:
    """Add factor.T @ x_gradient to `z_gradient`."""
    cdef Py_ssize_t stride = round_up_to_lanes(size)
    cdef Py_ssize_t i, k
    cdef double derivative
    for i in range(size):
        derivative = x_gradient[i]
        for k in range(round_up_to_lanes(i + 1)):
            z_gradient[k] += derivative * factor[i * stride + k]


cdef inline void rotate_phase_space(double *z, double *momentum, Py_ssize_t size,
                                    double angle) noexcept nogil:
    """Follow the exact Hamiltonian flow of N(0, I) for the time `angle`."""
    cdef double cosine = cos(angle)
    cdef double sine = sin(angle)
    cdef double rotated_z, rotated_momentum
    cdef Py_ssize_t i
    for i in range(size):
        rotated_z = cosine * z[i] + sine * momentum[i]
        rotated_momentum = cosine * momentum[i] - sine * z[i]
        z[i] = rotated_z
        momentum[i] = rotated_momentum


cdef inline double compute_normal_energy(const double *z, const double *momentum,
                                         Py_ssize_t size) noexcept nogil:
    """Return (z . z + momentum . momentum) / 2, the Hamiltonian of N(0, I)."""
    cdef Py_ssize_t padded_size = round_up_to_lanes(size)
    return (compute_dot_product(z, z, padded_size)
            + compute_dot_product(momentum, momentum, padded_size)) / 2


@cython.final
cdef class WhitenedMoves:
    """The transition of one chain. Its arguments are described in whitened_moves.pxd.

    The caller's `whitened_position` is updated in place, so that the chain can resume exactly.
    """

    def __init__(self, *, MarginalLikelihood likelihood, center, cholesky_factor, whitened_position,
                 double gradient_move_probability, double mean_leapfrog_steps,
                 decoupled_indices):
        self.likelihood = likelihood
        self.parameter_count = len(center)
        self.center = center
        self.cholesky_factor = cholesky_factor
        self.decoupled_indices = decoupled_indices
        self.whitened_position = whitened_position
        self.gradient_move_probability = gradient_move_probability
        self.mean_leapfrog_steps = mean_leapfrog_steps
        workspace = np.zeros((5, len(whitened_position)))
        self.proposal = workspace[0]
        self.momentum = workspace[1]
        self.ratio_gradient = workspace[2]
        self.position = workspace[3]
        self.position_gradient = workspace[4]

    cdef void set_position(self, const double *values) noexcept nogil:
        cdef double *free_parameters = &self.likelihood.free_parameters[0]
        self.likelihood.parameters.extract_free_parameters(values, free_parameters)
        self.likelihood.parameters.transform.unconstrain_parameters(free_parameters,
                                                                    &self.position[0])
        whiten_position(&self.cholesky_factor[0, 0], &self.center[0], &self.position[0],
                        self.parameter_count, &self.whitened_position[0])

    cdef int refresh_log_density_ratio(self) noexcept nogil:
        self.log_density_ratio = self.evaluate_log_ratio(&self.whitened_position[0], NULL)
        return 0 if isfinite(self.log_density_ratio) else -1

    cdef void update_parameters(self, double *values, bitgen_t *rng) noexcept nogil:
        cdef bint is_slice_only = self.mean_leapfrog_steps < 0
        if is_slice_only or draw_uniform(rng) < SLICE_MOVE_PROBABILITY:
            self.run_elliptical_slice_move(values, rng)
        if not is_slice_only:
            self.run_hamiltonian_move(values, rng)

    cdef double evaluate_log_ratio(self, const double *z, double *gradient) noexcept nogil:
        """Return the log density ratio at `z`, and fill its `gradient` unless that is NULL."""
        cdef const double *factor = &self.cholesky_factor[0, 0]
        cdef double squared_norm = unwhiten_position(factor, &self.center[0], z,
                                                     self.parameter_count, &self.position[0])
        cdef double log_posterior = self.likelihood.evaluate_log_density(
            &self.position[0], &self.position_gradient[0] if gradient else NULL)
        if gradient:
            memcpy(gradient, z, self.parameter_count * sizeof(double))
            add_whitened_gradient(factor, &self.position_gradient[0], self.parameter_count,
                                  gradient)
        return log_posterior + squared_norm / 2

    cdef void accept_proposal(self, double log_density_ratio, double *values) noexcept nogil:
        """Move to `self.proposal`, which must be the point that was evaluated last."""
        self.log_density_ratio = log_density_ratio
        memcpy(&self.whitened_position[0], &self.proposal[0], self.parameter_count * sizeof(double))
        memcpy(values, &self.likelihood.values[0],
               self.likelihood.parameters.value_count * sizeof(double))

    cdef void run_elliptical_slice_move(self, double *values, bitgen_t *rng) noexcept nogil:
        """Take one elliptical slice step, with the density ratio as the likelihood."""
        cdef double log_threshold = self.log_density_ratio - draw_exponential(rng)
        cdef double angle = 2 * M_PI * draw_uniform(rng)
        cdef double min_angle = angle - 2 * M_PI
        cdef double max_angle = angle
        cdef double log_ratio, cosine, sine
        cdef Py_ssize_t i
        for i in range(self.parameter_count):
            self.momentum[i] = draw_normal(rng)
        for _ in range(MAX_SHRINK_COUNT):
            cosine = cos(angle)
            sine = sin(angle)
            for i in range(self.parameter_count):
                self.proposal[i] = cosine * self.whitened_position[i] + sine * self.momentum[i]
            log_ratio = self.evaluate_log_ratio(&self.proposal[0], NULL)
            if log_ratio >= log_threshold:
                self.accept_proposal(log_ratio, values)
                return
            if angle < 0:
                min_angle = angle
            else:
                max_angle = angle
            angle = min_angle + (max_angle - min_angle) * draw_uniform(rng)

    cdef void run_hamiltonian_move(self, double *values, bitgen_t *rng) noexcept nogil:
        """Propose a rotation by 0.5 pi to 0.62 pi, divided into zero or more leapfrog steps.

        Without steps, a rotation by pi / 2 proposes an independent draw from N(0, I), except
        in the decoupled coordinates, whose non-normality would lower the acceptance of the others.
        The step count is jittered by 30% about `mean_leapfrog_steps`, and rounded at random.
        """
        cdef double *z = &self.proposal[0]
        cdef double *momentum = &self.momentum[0]
        cdef Py_ssize_t size = self.parameter_count
        cdef Py_ssize_t step_count = 0
        cdef Py_ssize_t i, index, step
        if draw_uniform(rng) < self.gradient_move_probability:
            step_count = <Py_ssize_t> (
                self.mean_leapfrog_steps * (0.7 + 0.6 * draw_uniform(rng)) + draw_uniform(rng))
        cdef double step_angle = M_PI * (0.5 + 0.12 * draw_uniform(rng)) / max(step_count, 1)
        # With this size in place of step_angle, a step is exact if the log ratio is linear in z.
        cdef double kick_size = 2 * sin(step_angle / 2)
        for i in range(size):
            z[i] = self.whitened_position[i]
            momentum[i] = draw_normal(rng)
        # The Hamiltonian at the start, from which that at the end is subtracted.
        cdef double log_acceptance = (compute_normal_energy(z, momentum, size)
                                      - self.log_density_ratio)
        if step_count > 0:
            self.proposal_count += 1

        rotate_phase_space(z, momentum, size, step_angle / 2 if step_count else step_angle)
        if step_count == 0:
            for i in range(self.decoupled_indices.shape[0]):
                index = self.decoupled_indices[i]
                # Undo the rotation. The momentum keeps the coordinate's energy unchanged.
                momentum[index] = sin(step_angle) * z[index] + cos(step_angle) * momentum[index]
                z[index] = self.whitened_position[index]
        for step in range(step_count):
            if not isfinite(self.evaluate_log_ratio(z, &self.ratio_gradient[0])):
                return
            for i in range(size):
                momentum[i] += kick_size * self.ratio_gradient[i]
            rotate_phase_space(z, momentum, size,
                               step_angle if step + 1 < step_count else step_angle / 2)

        cdef double log_ratio = self.evaluate_log_ratio(z, NULL)
        log_acceptance += log_ratio - compute_normal_energy(z, momentum, size)
        if not isfinite(log_acceptance):
            return
        if step_count > 0:
            self.acceptance_sum += exp(min(log_acceptance, 0.0))
        if log_acceptance > -draw_exponential(rng):
            self.accept_proposal(log_ratio, values)
