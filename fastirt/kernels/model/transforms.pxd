cimport cython

cdef enum:
    WORKSPACE_VALUES_PER_PARAMETER = 3  # the size of a `jacobian_workspace`

# The support of a free parameter.
cpdef enum Constraint:
    REAL = 0
    POSITIVE = 1
    LOG_GUESSING = 2    # negative; the next two free parameters are its item's slope and intercept
    BELOW_PREVIOUS = 3  # less than the preceding free parameter

# How a free parameter relates to the pooled location and scale.
cpdef enum PopulationRole:
    UNRELATED = 0
    MEAN = 1         # a group's mean
    SD = 2           # a group's sd
    COEFFICIENT = 3  # a coefficient of the latent regression

# The location and scale of theta over all groups, weighted by their proportions of persons.
cdef struct PooledLocationScale:
    double mean  # the arithmetic mean of the groups' means
    double sd    # the geometric mean of the groups' sds


@cython.final
cdef class ParameterTransform:
    cdef Py_ssize_t free_count                      # the length of each array below
    cdef const unsigned char[::1] constraints       # the Constraint of each free parameter
    cdef const unsigned char[::1] intercept_counts  # that follow an item-specific slope; else 0
    cdef const unsigned char[::1] population_roles  # the PopulationRole of each free parameter
    cdef const double[::1] person_proportions       # in the group of a MEAN or an SD
    cdef PooledLocationScale reference  # the mean and sd of groups whose parameters are fixed

    cdef PooledLocationScale compute_pooled_location_scale(
        self, const double *free_parameters) noexcept nogil
    # Returns the log Jacobian, and fills `jacobian_workspace` for backpropagate_gradient.
    cdef double constrain_parameters(self, const double *unconstrained, double *free_parameters,
                                     double *jacobian_workspace) noexcept nogil
    cdef void unconstrain_parameters(self, const double *free_parameters,
                                     double *unconstrained) noexcept nogil
    # Converts a `gradient` with respect to the free parameters into one with respect to the
    # unconstrained coordinates, and adds the gradient of the log Jacobian.
    cdef void backpropagate_gradient(self, const double *free_parameters,
                                     const double *jacobian_workspace,
                                     double *gradient) noexcept nogil
