"""Rejection sampling with a normal envelope, usually with one pass over a long sum of terms.

Let Sn be the nth derivative. A logistic term with rate r has |S3| <= |r| S2 and |S4| <= r^2 S2
(self-concordance; Bach 2010), so its S2(t + s) is within a factor exp(|r s|) of S2(t). By Jensen's
inequality, the S2 of the sum S decreases no faster than exp(-R |s|), where R^2 is the mean of r^2
weighted by S2. The derivatives at one point thus give both a normal envelope and a tight squeeze.

In the code, R is `rms_rate`, and s is the signed distance from the center of the expansion. Draws
are exact except in the extreme tails, where the density is below exp(-TAIL_LOG_DECREASE) of its
value at the center and may exceed the envelope.
"""
from libc.math cimport NAN, fabs, sqrt

from fastirt.kernels.numerics.random cimport draw_exponential, draw_normal
from fastirt.kernels.numerics.simd cimport cast_from_bits, cast_to_bits
from fastirt.kernels.univariate.logistic_sums cimport add_logistic_sum, clear_logistic_sum

cdef enum:
    MAX_NEWTON_STEPS = 5
    MAX_ATTEMPTS = 40  # proposals for one draw

# The envelope is valid until the log density has decreased by this much.
cdef double TAIL_LOG_DECREASE = 20
# Above this value of R * sd, adaptive rejection sampling is cheaper.
cdef double MAX_NONNORMALITY = 4
# An expansion is usable within these distances of the mode.
cdef double MAX_DISTANCE_IN_SDS = 1.8
cdef double MAX_DISTANCE_TIMES_RATE = 0.5
cdef double MAX_CACHE_SPACING = 0.125  # between the centers of cached expansions


cdef inline void compute_expansion(TermList term_list, double center,
                                   Expansion *expansion) noexcept nogil:
    expansion.center = center
    clear_logistic_sum(&expansion.sum)
    add_logistic_sum(term_list, center, 3, &expansion.sum)


cdef inline const Expansion *get_expansion(TermList term_list, const ModeEstimate *estimate,
                                           Expansion *cache, Expansion *buffer) noexcept nogil:
    """Return an expansion near estimate.center: an entry of `cache` or, without one, `buffer`.

    Cached centers are multiples of a power of 2, so that similar estimates share an entry.
    """
    if cache == NULL:
        compute_expansion(term_list, <float> estimate.center, buffer)
        return buffer
    # Clearing the mantissa rounds down to a power of 2.
    cdef double spacing = cast_from_bits(
        cast_to_bits(min(2 * estimate.width, MAX_CACHE_SPACING)) >> 52 << 52)
    # Adding 1.5 * 2^52 rounds to an integer, and leaves it in the low bits.
    cdef double shifted = estimate.center / spacing + 6755399441055744.0
    cdef double center = <float> ((shifted - 6755399441055744.0) * spacing)
    cdef Expansion *entry = cache + cast_to_bits(shifted) % EXPANSION_CACHE_SIZE
    if entry.center != center:
        compute_expansion(term_list, center, entry)
    return entry


cdef inline bint is_accepted(TermList term_list, const Expansion *expansion, double rms_rate,
                             double s, double max_excess) noexcept nogil:
    """Return whether S(center + s) exceeds the tangent at the center by at most `max_excess`."""
    cdef double y = expansion.sum.max_rate * fabs(s)
    cdef double quadratic = expansion.sum.second_derivative * s * s / 2
    cdef double cubic = quadratic + expansion.sum.third_derivative * s * s * s * (1 / 6.0)
    # The Taylor remainder is at most
    # fourth_derivative_bound * s^4 (exp(y) - 1 - y - y^2 / 2 - y^3 / 6) / y^4.
    # For y < 4, the quadratic in y below is an upper bound on the last factor.
    cdef double remainder_bound = expansion.sum.fourth_derivative_bound * (s * s) * (s * s) * (
        1 / 24.0 + y * (1 / 120.0 + y * (1 / 340.0)))
    cdef LogisticSum exact_sum
    if y < 4 and fabs(max_excess - cubic) > remainder_bound:
        return cubic < max_excess
    # The excess is at least S2 s^2 / (2 + R |s|).
    if quadratic > max_excess * (1 + rms_rate * fabs(s) / 2):
        return False
    exact_sum.value = 0
    add_logistic_sum(term_list, expansion.center + s, 0, &exact_sum)
    return exact_sum.value - expansion.sum.value - expansion.sum.first_derivative * s <= max_excess


cdef inline double compute_envelope_curvature(double second_derivative, double nonnormality,
                                              double distance) noexcept nogil:
    """Return the curvature c for which the tangent plus c s^2 / 2 is a lower bound on S.

    S exceeds its tangent by at least S2 s^2 / (2 + R |s|), so c = S2 / (1 + nonnormality z / 2) is
    valid within z sds of the center. The log density has decreased by TAIL_LOG_DECREASE at the root
    z of z^2 / (2 + nonnormality z) = TAIL_LOG_DECREASE + distance z.
    """
    cdef double leading_coefficient = 1 - nonnormality * distance
    cdef double half_linear = TAIL_LOG_DECREASE * nonnormality / 2 + distance
    cdef double scaled_root = half_linear + sqrt(  # the root times the leading coefficient
        half_linear * half_linear + 2 * TAIL_LOG_DECREASE * leading_coefficient)
    return leading_coefficient * (
        second_derivative / (leading_coefficient + nonnormality * scaled_root / 2))


cdef double draw_by_normal_rejection(TermList term_list, double linear_coefficient,
                                     double curvature, ModeEstimate *estimate, Expansion *cache,
                                     bitgen_t *rng) noexcept nogil:
    cdef double gradient, variance, sd, rms_rate, nonnormality, distance, envelope_curvature, s
    cdef const Expansion *expansion
    cdef Expansion buffer

    # Take Newton steps until the expansion is close to the mode.
    for _ in range(MAX_NEWTON_STEPS):
        expansion = get_expansion(term_list, estimate, cache, &buffer)
        gradient = (linear_coefficient - curvature * expansion.center
                    - expansion.sum.first_derivative)
        variance = 1 / (expansion.sum.second_derivative + curvature)
        sd = sqrt(variance)
        rms_rate = sqrt(expansion.sum.fourth_derivative_bound / expansion.sum.second_derivative)
        nonnormality = rms_rate * sd
        distance = fabs(gradient) * sd  # from the mode, in sds
        if not nonnormality < MAX_NONNORMALITY:
            return NAN
        estimate.center = expansion.center + gradient * variance
        estimate.width = sd
        if distance < MAX_DISTANCE_IN_SDS and nonnormality * distance < MAX_DISTANCE_TIMES_RATE:
            break
        if nonnormality * distance > 2:  # damp a Newton step that could overshoot
            estimate.center = expansion.center + gradient * variance * 2 / (nonnormality * distance)
    else:
        return NAN

    envelope_curvature = compute_envelope_curvature(expansion.sum.second_derivative, nonnormality,
                                                    distance)
    variance = 1 / (envelope_curvature + curvature)
    sd = sqrt(variance)
    for _ in range(MAX_ATTEMPTS):
        s = gradient * variance + sd * draw_normal(rng)
        if is_accepted(term_list, expansion, rms_rate, s,
                       envelope_curvature * s * s / 2 + draw_exponential(rng)):
            return expansion.center + s
    return NAN
