# The scalar log densities that priors are composed of, up to additive constants.
from libc.math cimport INFINITY, exp, expm1, fabs, log

# Each density has a variate `x` and two parameters, `first` and `second`.
cpdef enum Density:
    NORMAL = 0         # the parameters are the mean and the sd
    LOGNORMAL = 1      # the parameters are the median and the sd of log(x)
    LOG_BETA = 2       # x is the log of a beta(first, second) variable
    NORMAL_SD = 3      # x is the sd of `first` normal deviations whose squares sum to `second`
    GAMMA = 4          # the parameters are the shape and the rate
    LOGIT_NORMAL = 5   # x is the log of a probability whose logit is normal(first, second)
    LOGISTIC = 6       # x > 0; the center, and the sd before truncation divided by the center
    LOGISTIC_SD = 7    # normalizes `second` LOGISTIC terms with center `first` and relative sd x

# One number for each argument of a density: its value, its rate of change or a partial derivative.
cdef struct DensityArguments:
    double x       # the variate
    double first   # the first parameter
    double second  # the second parameter


cdef inline DensityArguments create_density_arguments(double x, double first,
                                                      double second) noexcept nogil:
    """Return the struct with the fields `x`, `first` and `second`."""
    cdef DensityArguments arguments
    arguments.x = x
    arguments.first = first
    arguments.second = second
    return arguments


cdef inline double evaluate_normal(double x, double mean, double sd,
                                   DensityArguments *gradient) noexcept nogil:
    cdef double inverse_sd = 1 / sd
    cdef double z = (x - mean) * inverse_sd
    gradient.x = -z * inverse_sd
    gradient.first = z * inverse_sd
    gradient.second = z * z * inverse_sd
    return -z * z / 2


cdef inline double evaluate_lognormal(double x, double median, double log_scale_sd,
                                      DensityArguments *gradient) noexcept nogil:
    cdef double log_x = log(x)
    cdef double z = (log_x - log(median)) / log_scale_sd
    gradient.x = -(z / log_scale_sd + 1) / x
    gradient.first = z / (log_scale_sd * median)
    gradient.second = z * z / log_scale_sd
    return -z * z / 2 - log_x


cdef inline double evaluate_log_beta(double x, double alpha, double beta,
                                     DensityArguments *gradient) noexcept nogil:
    cdef double complement = -expm1(x)  # 1 - exp(x)
    gradient.x = alpha - (beta - 1) * (1 - complement) / complement
    return alpha * x + (beta - 1) * log(complement)


cdef inline double evaluate_normal_sd(double sd, double count, double sum_of_squares,
                                      DensityArguments *gradient) noexcept nogil:
    cdef double chi_square = sum_of_squares / (sd * sd)
    gradient.x = (chi_square - count) / sd
    return -count * log(sd) - chi_square / 2


cdef inline double evaluate_gamma(double x, double shape, double rate,
                                  DensityArguments *gradient) noexcept nogil:
    gradient.x = (shape - 1) / x - rate
    return (shape - 1) * log(x) - rate * x


cdef inline double evaluate_logit_normal(double x, double mean, double sd,
                                         DensityArguments *gradient) noexcept nogil:
    cdef double complement = -expm1(x)  # 1 - exp(x)
    cdef double log_complement = log(complement)
    cdef double log_density = evaluate_normal(x - log_complement, mean, sd, gradient)
    gradient.x = (gradient.x + 1 - complement) / complement
    return log_density - log_complement


cdef inline double compute_logistic_rate(double center, double relative_sd) noexcept nogil:
    """Return 1 / scale of the logistic distribution whose sd is `center` * `relative_sd`."""
    return 1.8137993642342178 / (center * relative_sd)  # pi / sqrt(3)


cdef inline double evaluate_logistic(double x, double center, double relative_sd,
                                     DensityArguments *gradient) noexcept nogil:
    cdef double rate = compute_logistic_rate(center, relative_sd)
    cdef double z = (x - center) * rate
    cdef double exponential = exp(-fabs(z))
    cdef double z_gradient = (1 if z < 0 else -1) * (1 - exponential) / (1 + exponential)
    gradient.x = z_gradient * rate
    gradient.first = -z_gradient * rate * x / center
    gradient.second = -z_gradient * z / relative_sd
    return -fabs(z) - 2 * log(1 + exponential)


cdef inline double evaluate_logistic_sd(double relative_sd, double center, double count,
                                        DensityArguments *gradient) noexcept nogil:
    cdef double center_z = compute_logistic_rate(1, relative_sd)  # the center in units of scale
    cdef double truncated_odds = exp(-center_z)
    gradient.x = count * (center_z * truncated_odds / (1 + truncated_odds) - 1) / relative_sd
    gradient.first = -count / center
    return count * log((1 + truncated_odds) / (center * relative_sd))


cdef inline double evaluate_log_density(int density, DensityArguments arguments,
                                        DensityArguments *gradient) noexcept nogil:
    """Return the log of the Density `density` at `arguments`, and fill `gradient`.

    NORMAL, LOGNORMAL and LOGIT_NORMAL omit the term -log(sd), so a free sd needs a NORMAL_SD term
    of its own. Likewise, LOGISTIC needs a LOGISTIC_SD term. LOG_BETA, NORMAL_SD and GAMMA treat
    their parameters as constants.
    """
    gradient[0] = create_density_arguments(0, 0, 0)
    if density == NORMAL:
        return evaluate_normal(arguments.x, arguments.first, arguments.second, gradient)
    if density == LOG_BETA or density == LOGIT_NORMAL:
        if arguments.x >= 0:
            return -INFINITY
        if density == LOGIT_NORMAL:
            return evaluate_logit_normal(arguments.x, arguments.first, arguments.second, gradient)
        return evaluate_log_beta(arguments.x, arguments.first, arguments.second, gradient)
    if arguments.x <= 0:
        return -INFINITY
    if density == LOGISTIC:
        return evaluate_logistic(arguments.x, arguments.first, arguments.second, gradient)
    if density == LOGISTIC_SD:
        return evaluate_logistic_sd(arguments.x, arguments.first, arguments.second, gradient)
    if density == GAMMA:
        return evaluate_gamma(arguments.x, arguments.first, arguments.second, gradient)
    if density == NORMAL_SD:
        return evaluate_normal_sd(arguments.x, arguments.first, arguments.second, gradient)
    return evaluate_lognormal(arguments.x, arguments.first, arguments.second, gradient)
