cimport cython

from fastirt.kernels.model.transforms cimport ParameterTransform
from fastirt.kernels.numerics.densities cimport DensityArguments, create_density_arguments


@cython.final
cdef class ParameterMap:
    cdef readonly Py_ssize_t value_count           # the length of a vector of values
    cdef readonly Py_ssize_t free_count            # the number of free parameters
    cdef readonly ParameterTransform transform     # from unconstrained coordinates
    cdef const double[::1] constants               # the values when all free parameters are 0
    cdef const Py_ssize_t[::1] free_value_indices  # each free parameter's index in the values

    # A link adds a free parameter, times consecutive weights, to consecutive values.
    cdef const Py_ssize_t[::1] link_offsets    # each free parameter's first link, then the total
    cdef const Py_ssize_t[::1] link_targets    # the index of each link's first value
    cdef const Py_ssize_t[::1] weight_offsets  # each link's first weight, then the total
    cdef const double[::1] weights             # of all links

    # A prior term is a density of one value, with two other values as its parameters. If its
    # indices `slope` and `theta` are not negative, the variate is x + slope * theta.
    cdef const unsigned char[::1] prior_densities      # the Density of each term
    cdef const Py_ssize_t[:, ::1] prior_value_indices  # [term, (x, first, second, slope, theta)]

    cdef Py_ssize_t first_mean_index             # the population means are consecutive values
    cdef const Py_ssize_t[::1] sd_value_indices  # the index of each population's sd in the values

    # The latent regression: free parameter first_coefficient_index + k, which also has links, adds
    # row k of the design matrix to the population means. Reading the rows takes most of the time
    # of a large regression, and single precision halves it.
    cdef const float[:, ::1] design_matrix   # [coefficient, population]
    cdef Py_ssize_t first_coefficient_index  # among the free parameters

    cdef void add_links(self, Py_ssize_t free_index, double delta, double *values) noexcept nogil
    cdef void clear_links(self, Py_ssize_t free_index, double *values) noexcept nogil
    cdef void fill_values(self, const double *free_parameters, double *values) noexcept nogil
    # Adds the gradient of the log prior to `value_gradient`, unless that is NULL.
    cdef double compute_log_prior(self, const double *values, double *value_gradient) noexcept nogil
    # Applies the chain rule from the values to the free parameters.
    cdef void backpropagate_gradient(self, const double *value_gradient,
                                     double *free_gradient) noexcept nogil

    cdef inline bint is_coefficient(self, Py_ssize_t free_index) noexcept nogil:
        return 0 <= free_index - self.first_coefficient_index < self.design_matrix.shape[0]

    cdef inline void extract_free_parameters(self, const double *values,
                                             double *free_parameters) noexcept nogil:
        """Fill `free_parameters` from `values`: the inverse of fill_values."""
        cdef Py_ssize_t free_index
        for free_index in range(self.free_count):
            free_parameters[free_index] = values[self.free_value_indices[free_index]]

    cdef inline void add_parameter(self, Py_ssize_t free_index, double delta,
                                   double *values) noexcept nogil:
        """Update `values` for an increase of the parameter `free_index` by `delta`."""
        values[self.free_value_indices[free_index]] += delta
        if self.link_offsets[free_index] < self.link_offsets[free_index + 1]:
            self.add_links(free_index, delta, values)

    cdef inline void clear_parameter(self, Py_ssize_t free_index, double *values) noexcept nogil:
        """Set to 0 all `values` that depend on the parameter `free_index`."""
        values[self.free_value_indices[free_index]] = 0
        if self.link_offsets[free_index] < self.link_offsets[free_index + 1]:
            self.clear_links(free_index, values)

    cdef inline DensityArguments get_prior_arguments(self, Py_ssize_t prior_index,
                                                     const double *values) noexcept nogil:
        """Return the arguments of the prior term `prior_index` at `values`."""
        cdef const Py_ssize_t *indices = &self.prior_value_indices[prior_index, 0]
        cdef double x = values[indices[0]]
        if indices[3] >= 0:
            x += values[indices[3]] * values[indices[4]]
        return create_density_arguments(x, values[indices[1]], values[indices[2]])

    cdef inline DensityArguments get_prior_rates(self, Py_ssize_t prior_index, const double *values,
                                                 const double *direction) noexcept nogil:
        """Return the derivatives of the term's arguments along `direction` from `values`.

        The arguments are linear along it, because no direction moves both `slope` and `theta`.
        """
        cdef const Py_ssize_t *indices = &self.prior_value_indices[prior_index, 0]
        cdef double x = direction[indices[0]]
        if indices[3] >= 0:
            x += (direction[indices[3]] * values[indices[4]]
                  + values[indices[3]] * direction[indices[4]])
        return create_density_arguments(x, direction[indices[1]], direction[indices[2]])
