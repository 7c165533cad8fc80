"""Unconstrained coordinates for the free parameters, in which their posterior is nearly normal.

Three steps map the coordinates to the parameters:

1. A softplus imposes the sign and order constraints; a group's sd uses the exponential instead.
2. Each item's coordinates are mapped to its parameters, as in item_transforms.pxd.
3. The result is unstandardized. Until this step, theta is measured in the pooled location and
   scale of all groups, because the responses determine an item far more precisely relative to all
   respondents than relative to a small reference group or to uncertain anchors.

A `jacobian_workspace` holds two derivatives of step 1 for each parameter (that of the parameter's
magnitude, then that of the log Jacobian), followed by the parameters after step 2.
"""
cimport cython
from libc.math cimport exp, expm1, fabs, log, log1p, sqrt
from libc.string cimport memcpy

from fastirt.kernels.model.item_transforms cimport (backpropagate_guessing, backpropagate_slope,
                                                    constrain_guessing, constrain_slope,
                                                    unconstrain_guessing, unconstrain_slope)

import numpy as np

# Below the knot, the argument of the softplus is x - TAIL_CURVATURE * (x - TAIL_KNOT)^2.
cdef double TAIL_KNOT = -0.5
cdef double TAIL_CURVATURE = 0.25


cdef inline double get_softplus_width(ParameterTransform transform, Py_ssize_t i) noexcept nogil:
    """Return the width of the softplus for the free parameter `i`.

    The posterior of a slope is nearly normal even close to 0, unless its item has guessing.
    """
    if not transform.intercept_counts[i] or i > 0 and transform.constraints[i - 1] == LOG_GUESSING:
        return 1
    return 0.2


cdef inline double constrain_positive(double x, double width, double *magnitude,
                                      double *derivatives) noexcept nogil:
    """Map `x` to a positive `magnitude`, set two `derivatives`, and return the log Jacobian.

    A softplus leaves a well-determined slope or intercept gap nearly normal, but gives one that may
    be 0 an exponential tail, in which a chain mixes slowly. Its argument is therefore quadratic
    below TAIL_KNOT.
    """
    x /= width
    cdef double tail_distance = min(x - TAIL_KNOT, 0.0)
    cdef double argument = x - TAIL_CURVATURE * tail_distance * tail_distance
    cdef double argument_derivative = 1 - 2 * TAIL_CURVATURE * tail_distance
    cdef double exponential = exp(-fabs(argument))
    cdef double logistic = (1 if argument > 0 else exponential) / (1 + exponential)
    cdef double softplus = max(argument, 0.0) + (
        log1p(exponential) if exponential < 1e-3 else log(1 + exponential))
    magnitude[0] = width * softplus
    derivatives[0] = logistic * argument_derivative
    derivatives[1] = (
        (1 - logistic) * argument_derivative
        - (2 * TAIL_CURVATURE / argument_derivative if tail_distance < 0 else 0)) / width
    return argument - softplus + (log(argument_derivative) if tail_distance < 0 else 0)


cdef inline double unconstrain_positive(double magnitude, double width) noexcept nogil:
    """Return the `x` that constrain_positive maps to `magnitude`."""
    cdef double argument = magnitude / width + log(-expm1(-magnitude / width))
    if argument > TAIL_KNOT:
        return width * argument
    return width * (TAIL_KNOT + (1 - sqrt(1 + 4 * TAIL_CURVATURE * (TAIL_KNOT - argument)))
                    / (2 * TAIL_CURVATURE))


cdef inline double apply_constraints(ParameterTransform transform, const double *unconstrained,
                                     double *parameters, double *derivatives) noexcept nogil:
    """Apply step 1, set two `derivatives` for each parameter, and return the log Jacobian."""
    cdef double magnitude
    cdef double log_jacobian = 0
    cdef Py_ssize_t i
    for i in range(transform.free_count):
        if transform.constraints[i] == REAL:
            parameters[i] = unconstrained[i]
            derivatives[2 * i] = 1
            derivatives[2 * i + 1] = 0
        elif transform.population_roles[i] == SD:
            # The coordinate is log(sd), so that the log of the pooled sd is linear in it.
            parameters[i] = exp(unconstrained[i])
            derivatives[2 * i] = parameters[i]
            derivatives[2 * i + 1] = 1
            log_jacobian += unconstrained[i]
        else:
            log_jacobian += constrain_positive(unconstrained[i], get_softplus_width(transform, i),
                                               &magnitude, derivatives + 2 * i)
            if transform.constraints[i] == POSITIVE:
                parameters[i] = magnitude
            else:
                parameters[i] = get_bound(transform, parameters, i) - magnitude
    return log_jacobian


cdef inline void invert_constraints(ParameterTransform transform,
                                    double *parameters) noexcept nogil:
    """Invert step 1 in place."""
    cdef Py_ssize_t i
    for i in range(transform.free_count - 1, -1, -1):
        if transform.population_roles[i] == SD:
            parameters[i] = log(parameters[i])
        elif transform.constraints[i] != REAL:
            parameters[i] = unconstrain_positive(
                fabs(parameters[i] - get_bound(transform, parameters, i)),
                get_softplus_width(transform, i))


cdef inline void backpropagate_constraints(ParameterTransform transform, const double *derivatives,
                                           double *gradient) noexcept nogil:
    """Apply the chain rule of step 1 to `gradient`, in place."""
    cdef double total_gradient
    cdef double dependent_gradient = 0  # of the following parameters that this one bounds
    cdef Py_ssize_t i
    for i in range(transform.free_count - 1, -1, -1):
        total_gradient = gradient[i] + dependent_gradient
        dependent_gradient = total_gradient if transform.constraints[i] == BELOW_PREVIOUS else 0
        if transform.constraints[i] == LOG_GUESSING or transform.constraints[i] == BELOW_PREVIOUS:
            total_gradient = -total_gradient
        gradient[i] = total_gradient * derivatives[2 * i] + derivatives[2 * i + 1]


cdef inline double get_bound(ParameterTransform transform, const double *parameters,
                             Py_ssize_t i) noexcept nogil:
    """Return the finite end of the support of the constrained parameter `i`."""
    return parameters[i - 1] if transform.constraints[i] == BELOW_PREVIOUS else 0


cdef inline bint is_location(ParameterTransform transform, Py_ssize_t i) noexcept nogil:
    """Return whether the parameter `i` is a group mean or a regression coefficient."""
    return transform.population_roles[i] == MEAN or transform.population_roles[i] == COEFFICIENT


cdef inline double get_origin(ParameterTransform transform, Py_ssize_t i) noexcept nogil:
    """Return the value of the location parameter `i` at which its coordinate is 0."""
    return transform.reference.mean if transform.population_roles[i] == MEAN else 0


cdef inline double unstandardize_parameters(ParameterTransform transform,
                                            double *parameters) noexcept nogil:
    """Apply step 3 in place, and return the log Jacobian."""
    cdef PooledLocationScale pooled = transform.compute_pooled_location_scale(parameters)
    cdef Py_ssize_t sd_exponent = 0  # of the pooled sd in the Jacobian
    cdef Py_ssize_t i, k
    for i in range(transform.free_count):
        if is_location(transform, i):
            parameters[i] = parameters[i] * pooled.sd + get_origin(transform, i)
            sd_exponent += 1
    # The pooled mean is valid only now that the group means are unstandardized.
    pooled = transform.compute_pooled_location_scale(parameters)
    for i in range(transform.free_count):
        if transform.intercept_counts[i]:
            parameters[i] /= pooled.sd
            for k in range(i + 1, i + 1 + transform.intercept_counts[i]):
                parameters[k] -= parameters[i] * pooled.mean
            sd_exponent -= 1
    return sd_exponent * log(pooled.sd)


cdef inline void standardize_parameters(ParameterTransform transform,
                                        double *parameters) noexcept nogil:
    """Invert step 3 in place."""
    cdef PooledLocationScale pooled = transform.compute_pooled_location_scale(parameters)
    cdef Py_ssize_t i, k
    for i in range(transform.free_count):
        if is_location(transform, i):
            parameters[i] = (parameters[i] - get_origin(transform, i)) / pooled.sd
        elif transform.intercept_counts[i]:
            for k in range(i + 1, i + 1 + transform.intercept_counts[i]):
                parameters[k] += parameters[i] * pooled.mean
            parameters[i] *= pooled.sd


cdef inline void backpropagate_standardization(ParameterTransform transform,
                                               const double *parameters,
                                               double *gradient) noexcept nogil:
    """Apply the chain rule of step 3 to `gradient`, in place."""
    cdef PooledLocationScale pooled = transform.compute_pooled_location_scale(parameters)
    cdef double mean_gradient = 0
    cdef double log_sd_gradient = 0
    cdef Py_ssize_t i, k
    for i in range(transform.free_count):
        if transform.intercept_counts[i]:
            for k in range(i + 1, i + 1 + transform.intercept_counts[i]):
                mean_gradient -= gradient[k] * parameters[i]
                gradient[i] -= gradient[k] * pooled.mean
            log_sd_gradient -= gradient[i] * parameters[i] + 1
            gradient[i] /= pooled.sd
    for i in range(transform.free_count):
        if is_location(transform, i):
            gradient[i] += mean_gradient * transform.person_proportions[i]
            log_sd_gradient += gradient[i] * (parameters[i] - get_origin(transform, i)) + 1
            gradient[i] *= pooled.sd
    for i in range(transform.free_count):
        if transform.population_roles[i] == SD:
            gradient[i] += log_sd_gradient * transform.person_proportions[i] / parameters[i]


cdef bint has_valid_successors(ParameterTransform transform, Py_ssize_t i) noexcept:
    """Return whether the parameter `i` is followed by those that item_transforms.pxd expects."""
    cdef Py_ssize_t k
    if transform.constraints[i] == LOG_GUESSING:
        return i + 1 < transform.free_count and transform.intercept_counts[i + 1] == 1
    for k in range(i + 1, i + 1 + transform.intercept_counts[i]):
        if (k >= transform.free_count
                or transform.intercept_counts[k]
                or transform.population_roles[k] != UNRELATED
                or transform.constraints[k] not in (REAL, BELOW_PREVIOUS)):
            return False
    return True


@cython.final
cdef class ParameterTransform:
    """The bijection between unconstrained coordinates and free parameters.

    Parameters
    ----------
    constraints
        The `Constraint` of each free parameter.
    intercept_counts
        For an item-specific slope, the number of intercepts that follow it; otherwise 0.
    population_roles
        The `PopulationRole` of each free parameter.
    person_proportions
        For a group's mean or sd, the proportion of all persons who are in that group.
    reference_mean, reference_sd
        The mean and sd of the groups whose parameters are fixed.
    """

    def __init__(self, *, constraints, intercept_counts, population_roles, person_proportions,
                 reference_mean, reference_sd):
        cdef Py_ssize_t i
        self.free_count = len(constraints)
        self.constraints = constraints
        self.intercept_counts = intercept_counts
        self.population_roles = population_roles
        self.person_proportions = person_proportions
        self.reference.mean = reference_mean
        self.reference.sd = reference_sd
        for i in range(self.free_count):
            if not has_valid_successors(self, i):
                raise ValueError(
                    f"Free parameter {i} is not followed by the other parameters of its item. "
                    "The expected order is log guessing, slope, intercepts."
                )

    cdef PooledLocationScale compute_pooled_location_scale(
            self, const double *free_parameters) noexcept nogil:
        cdef PooledLocationScale pooled = self.reference
        cdef double log_sd_ratio = 0
        cdef Py_ssize_t i
        for i in range(self.free_count):
            if self.population_roles[i] == MEAN:
                pooled.mean += self.person_proportions[i] * (free_parameters[i]
                                                             - self.reference.mean)
            elif self.population_roles[i] == SD:
                log_sd_ratio += self.person_proportions[i] * log(free_parameters[i]
                                                                 / self.reference.sd)
        pooled.sd *= exp(log_sd_ratio)
        return pooled

    cdef double constrain_parameters(self, const double *unconstrained, double *free_parameters,
                                     double *jacobian_workspace) noexcept nogil:
        cdef double log_jacobian = apply_constraints(self, unconstrained, free_parameters,
                                                     jacobian_workspace)
        cdef Py_ssize_t i
        for i in range(self.free_count):
            if self.constraints[i] == LOG_GUESSING:
                log_jacobian += constrain_guessing(free_parameters + i)
            elif self.intercept_counts[i]:
                log_jacobian += constrain_slope(free_parameters + i, self.intercept_counts[i])
        memcpy(jacobian_workspace + 2 * self.free_count, free_parameters,
               self.free_count * sizeof(double))
        return log_jacobian + unstandardize_parameters(self, free_parameters)

    cdef void unconstrain_parameters(self, const double *free_parameters,
                                     double *unconstrained) noexcept nogil:
        cdef Py_ssize_t i
        memcpy(unconstrained, free_parameters, self.free_count * sizeof(double))
        standardize_parameters(self, unconstrained)
        for i in range(self.free_count - 1, -1, -1):
            if self.constraints[i] == LOG_GUESSING:
                unconstrain_guessing(unconstrained + i)
            elif self.intercept_counts[i]:
                unconstrain_slope(unconstrained + i, self.intercept_counts[i])
        invert_constraints(self, unconstrained)

    cdef void backpropagate_gradient(self, const double *free_parameters,
                                     const double *jacobian_workspace,
                                     double *gradient) noexcept nogil:
        cdef const double *standardized = jacobian_workspace + 2 * self.free_count
        cdef Py_ssize_t i
        backpropagate_standardization(self, free_parameters, gradient)
        for i in range(self.free_count - 1, -1, -1):
            if self.constraints[i] == LOG_GUESSING:
                backpropagate_guessing(standardized + i, gradient + i)
            elif self.intercept_counts[i]:
                backpropagate_slope(standardized + i, self.intercept_counts[i], gradient + i)
        backpropagate_constraints(self, jacobian_workspace, gradient)

    def constrain_point(self, const double[::1] unconstrained):
        """Return the free parameters at the coordinates `unconstrained`."""
        free_parameters = np.empty(self.free_count)
        cdef double[::1] out = free_parameters
        cdef double[::1] workspace = np.empty(WORKSPACE_VALUES_PER_PARAMETER * self.free_count)
        self.constrain_parameters(&unconstrained[0], &out[0], &workspace[0])
        return free_parameters

    def unconstrain_points(self, const double[:, ::1] free_parameters):
        """Return the unconstrained coordinates of each row of `free_parameters`."""
        unconstrained = np.empty_like(free_parameters)
        cdef double[:, ::1] out = unconstrained
        cdef Py_ssize_t row
        for row in range(free_parameters.shape[0]):
            self.unconstrain_parameters(&free_parameters[row, 0], &out[row, 0])
        return unconstrained
