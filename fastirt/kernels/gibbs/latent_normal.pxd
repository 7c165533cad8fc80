cimport cython

from fastirt.kernels.model.parameters cimport ParameterMap
from fastirt.kernels.univariate.line_density cimport LineDensity


@cython.final
cdef class NormalLatentState:
    cdef ParameterMap parameters                   # locates the populations' means and sds
    cdef const Py_ssize_t[::1] population_indices  # of each theta
    cdef double[::1] theta                         # the chain's current draw

    # The sufficient statistics of each population.
    cdef double[::1] sample_sizes     # the number of its thetas
    cdef double[::1] sample_means     # their mean
    cdef double[::1] sums_of_squares  # about that mean

    # Recomputes the sufficient statistics from theta.
    cdef void update_statistics(self) noexcept nogil
    # Replaces theta with scale * theta + shift, and updates the statistics.
    cdef void transform_theta(self, double scale, double shift) noexcept nogil
    # Returns the log density of scale * theta under the populations in `values`.
    cdef double compute_log_density(self, const double *values, double scale) noexcept nogil
    # Adds the log density of theta to a `line` on which the values are values + t * direction and
    # each theta increases by t * theta_rate. `direction` may move any means, or else a single sd.
    cdef void add_to_line(self, LineDensity line, const double *values, const double *direction,
                          double theta_rate) noexcept nogil
