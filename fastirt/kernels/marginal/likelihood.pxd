cimport cython

from fastirt.kernels.model.families cimport ItemSet
from fastirt.kernels.model.parameters cimport ParameterMap


@cython.final
cdef class MarginalLikelihood:
    cdef ItemSet items  # the categories and the link of each item
    cdef ParameterMap parameters  # from free parameters to values, with the priors

    # The likelihood of pattern p is the product of the rows of `probabilities` that are listed in
    # table_rows[pattern_offsets[p]:pattern_offsets[p + 1]].
    cdef const Py_ssize_t[::1] pattern_offsets  # of each pattern in table_rows, then the total
    cdef const int[::1] table_rows  # item categories or product rows
    cdef const int[:, ::1] product_factors  # the two earlier rows that each product row multiplies
    cdef const double[::1] weights  # persons with each pattern, then WEIGHT_PADDING zeros
    cdef const unsigned int[::1] population_indices  # of each pattern, in ascending order
    cdef const Py_ssize_t[::1] population_offsets  # each population's first pattern, then the total
    cdef const double[::1] population_sizes  # the total weight of each population
    # If patterns with equal raw scores were merged, the log-likelihood also has the term
    # intercept_corrections . intercepts. Otherwise this is empty.
    cdef const double[::1] intercept_corrections

    # nodes = reference mean + compute_grid_scale() * grid, so the nodes follow the populations.
    cdef const double[::1] grid  # evenly spaced, in standard units
    cdef Py_ssize_t reference_mean_index  # in `values`
    cdef Py_ssize_t reference_sd_index  # in `values`
    cdef double[::1] nodes  # the quadrature nodes on the theta scale

    # Workspaces with one column for each node.
    cdef double[:, ::1] probabilities  # P(row | node): item categories, then product rows
    cdef double[:, ::1] expected_counts  # persons expected at each row and node
    cdef double[:, ::1] joint  # P(pattern, node), for a batch of patterns
    cdef double[:, ::1] prior  # P(node), for a batch of populations
    cdef double[:, ::1] posterior  # persons expected at each node, for a batch of populations

    # The point that was evaluated last.
    cdef double[::1] free_parameters  # on their constrained scale
    cdef double[::1] jacobian_workspace  # passed from the transform to its backpropagation
    cdef double[::1] values  # item parameters, population parameters and constants
    cdef double[::1] value_gradient  # of the log posterior with respect to `values`

    # The log posterior at the unconstrained `position`, or -inf. Fills `values`, and `gradient`
    # unless it is NULL.
    cdef double evaluate_log_density(self, const double *position, double *gradient) noexcept nogil
    # The log-likelihood at `values`. If `with_gradient`, adds its gradient to `value_gradient`.
    cdef double evaluate_log_likelihood(self, bint with_gradient) noexcept nogil
