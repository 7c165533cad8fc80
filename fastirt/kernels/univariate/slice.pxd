from numpy.random cimport bitgen_t

# Returns the log density at `t`, or minus infinity outside its support.
ctypedef double (*log_density_t)(double t, void *data) noexcept nogil

# Makes one slice update from t = 0, and returns the new t, or NaN on failure. `width` is that of
# the initial interval, and must not depend on the current state.
cdef double run_slice_update(log_density_t log_density, void *data, double width,
                             bitgen_t *rng) noexcept nogil
