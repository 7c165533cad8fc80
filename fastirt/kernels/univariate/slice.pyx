"""Univariate slice sampling, by stepping out and shrinkage (Neal 2003, figures 3 and 5)."""
from libc.math cimport NAN, isfinite

from fastirt.kernels.numerics.random cimport draw_exponential, draw_uniform

cdef enum:
    MAX_STEPS = 100  # Neal's m; dividing it at random between the sides keeps the move reversible
    MAX_SHRINKAGE_STEPS = 1000


cdef double run_slice_update(log_density_t log_density, void *data, double width,
                             bitgen_t *rng) noexcept nogil:
    cdef double log_level = log_density(0, data) - draw_exponential(rng)
    cdef double left = -width * draw_uniform(rng)
    cdef double right = left + width
    cdef int max_left_steps = <int> (MAX_STEPS * draw_uniform(rng))
    cdef double t
    if not isfinite(log_level):
        return NAN

    # Stepping out (figure 3). The negated comparisons also stop at a log density of NaN.
    for _ in range(max_left_steps):
        if not log_density(left, data) >= log_level:
            break
        left -= width
    for _ in range(MAX_STEPS - 1 - max_left_steps):
        if not log_density(right, data) >= log_level:
            break
        right += width

    # Shrinkage (figure 5).
    for _ in range(MAX_SHRINKAGE_STEPS):
        t = left + draw_uniform(rng) * (right - left)
        if log_density(t, data) >= log_level:
            return t
        if t < 0:
            left = t
        else:
            right = t
    return NAN
