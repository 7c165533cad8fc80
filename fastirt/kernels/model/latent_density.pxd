# The normal log density of theta, in the forms that the kernels need. All omit -log(2 pi) / 2.


cdef inline double compute_normal_log_density(double theta, double mean, double half_precision,
                                              double log_sd) noexcept nogil:
    """Return the log density of `theta` under normal(mean, sd).

    The caller computes `half_precision` = 1 / (2 sd^2) and `log_sd` outside its loop.
    """
    return -(log_sd + half_precision * (theta - mean) * (theta - mean))


cdef inline double compute_standard_normal_log_density(double z) noexcept nogil:
    """Return the log density of the standardized theta `z`."""
    return z * z * -0.5


cdef inline double compute_normal_sample_log_density(double count, double sum_of_squares, double sd,
                                                     double log_sd) noexcept nogil:
    """Return the joint log density of `count` thetas from one population.

    `sum_of_squares` is about the population mean, and `log_sd` is the log of `sd`.
    """
    return -(count * log_sd + sum_of_squares / (2 * sd * sd))
