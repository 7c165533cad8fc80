"""Python wrappers of C-level kernel functions, so that tests can apply them to any target.

setup.py compiles this module in editable and in-place builds only.
"""
from numpy.random cimport bitgen_t

from fastirt.kernels.numerics.random cimport get_bit_generator
from fastirt.kernels.numerics.simd cimport compute_exp_nonpositive, compute_log_positive
from fastirt.kernels.univariate.ars cimport (Hull, ModeEstimate, Point, draw_from_hull,
                                             initialize_hull, update_mode_estimate)
from fastirt.kernels.univariate.slice cimport run_slice_update

import numpy as np


cdef void call_ars_target(Point *point, void *target) noexcept with gil:
    point.concave, point.concave_slope, point.convex, point.convex_slope = (
        (<object> target)(point.x))


cdef double call_slice_target(double t, void *log_density) noexcept with gil:
    return (<object> log_density)(t)


def draw_by_ars(target, *, support, convex_slopes, mode_estimate, Py_ssize_t draw_count, generator):
    """Return `draw_count` draws from one hull, and the updated `mode_estimate`.

    `target` maps x to the concave part, its slope, the convex part and its slope. All draws are NaN
    if the hull cannot be initialized.
    """
    cdef bitgen_t *rng = get_bit_generator(generator)
    cdef Hull hull
    cdef ModeEstimate estimate
    hull.target.evaluate_point = call_ars_target
    hull.target.data = <void *> target
    hull.target.lower_bound, hull.target.upper_bound = support
    hull.target.left_convex_slope, hull.target.right_convex_slope = convex_slopes
    estimate.center, estimate.width = mode_estimate
    if initialize_hull(&hull, estimate) < 0:
        return np.full(draw_count, np.nan), mode_estimate
    draws = np.array([draw_from_hull(&hull, rng) for _ in range(draw_count)])
    update_mode_estimate(&hull, &estimate)
    return draws, (estimate.center, estimate.width)


def draw_by_slice(log_density, double width, generator):
    """Return the result of one slice update of `log_density` from 0."""
    return run_slice_update(call_slice_target, <void *> log_density, width,
                            get_bit_generator(generator))


def compute_exp(values):
    """Apply the kernels' exponential function to each of `values`."""
    return np.array([compute_exp_nonpositive(value) for value in values])


def compute_log(values):
    """Apply the kernels' logarithm to each of `values`."""
    return np.array([compute_log_positive(value) for value in values])
