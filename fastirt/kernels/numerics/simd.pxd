# Support for vectorized loops: run-time selection of the instruction set, and implementations of
# exp and log in plain arithmetic, because a call to libm prevents vectorization.
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(FASTIRT_PLAIN)
    #define CLONED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
    #pragma GCC diagnostic ignored "-Wattributes"
    /* Both optimizations make short loops over lanes slower. */
    #pragma GCC optimize("no-loop-unroll-and-jam", "no-tree-loop-distribute-patterns")
    #else
    #define CLONED
    #endif
    #define cloned_void CLONED void
    #define cloned_double CLONED double
    #if defined(__GNUC__)
    /* A clone's instruction set applies only to callees that are inlined before cloning. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #define prevent_loop_vectorization() __asm__ volatile("")
    #define force_to_memory(array) __asm__("" : "+m"(array))
    #else
    #define prevent_loop_vectorization()
    #define force_to_memory(array)
    #endif
    """
    # A function with one of these return types is compiled for AVX-512, AVX2 and baseline x86-64.
    # Other modules call it through a wrapper with an ordinary return type.
    ctypedef void cloned_void
    ctypedef double cloned_double
    # Applies to the enclosing loop only. In a loop over rows of lanes, it stops gcc from
    # vectorizing across rows with shuffle instructions.
    void prevent_loop_vectorization() noexcept nogil
    # Makes gcc fill a small local array with vector instructions, not split it into scalars.
    void force_to_memory(void *array) noexcept nogil

cdef enum:
    DOUBLE_LANES = 8  # doubles in the widest register, and accumulators in a sum


cdef inline uint64_t cast_to_bits(double x) noexcept nogil:
    """Return the IEEE 754 representation of `x`."""
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double cast_from_bits(uint64_t bits) noexcept nogil:
    """Return the double whose IEEE 754 representation is `bits`."""
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline Py_ssize_t round_up_to_lanes(Py_ssize_t count) noexcept nogil:
    """Round `count` up to a multiple of DOUBLE_LANES."""
    return (count + DOUBLE_LANES - 1) // DOUBLE_LANES * DOUBLE_LANES


cdef inline double sum_lanes(const double *lanes) noexcept nogil:
    """Sum the DOUBLE_LANES elements of `lanes`, in the same order on every processor."""
    cdef double pair[2]
    cdef Py_ssize_t i
    for i in range(2):
        pair[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 2] + lanes[i + 6])
    force_to_memory(pair)
    return pair[0] + pair[1]


cdef inline double compute_exp_nonpositive(double x) noexcept nogil:
    """Return exp(x) for x <= 0, with a relative error below 1e-13.

    `x` is clipped at -600, so that no result is subnormal.
    """
    x = x if x > -600 else -600
    # Write x = n log(2) + remainder. Adding 1.5 * 2^52 rounds x / log(2) to the integer n, and
    # leaves n in the low bits.
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0
    cdef double remainder = x - (shifted - 6755399441055744.0) * 0.6931471805599453
    # A Chebyshev approximation of exp on |remainder| <= log(2) / 2, by Horner's method.
    cdef double polynomial = 2.7625102005388108e-06
    polynomial = polynomial * remainder + 2.4876164022625967e-05
    polynomial = polynomial * remainder + 0.0001984120875699232
    polynomial = polynomial * remainder + 0.0013888821677630362
    polynomial = polynomial * remainder + 0.008333333353717156
    polynomial = polynomial * remainder + 0.041666666890957
    polynomial = polynomial * remainder + 0.16666666666648303
    polynomial = polynomial * remainder + 0.49999999999797934
    polynomial = polynomial * remainder + 1.0
    polynomial = polynomial * remainder + 1
    return cast_from_bits(cast_to_bits(polynomial) + (cast_to_bits(shifted) << 52))


cdef inline double compute_log_positive(double x) noexcept nogil:
    """Return log(x), to 1e-15, for a positive `x` that is not subnormal."""
    # Write x = 2^exponent * mantissa, with the mantissa in [sqrt(1/2), sqrt(2)). Then
    # log(mantissa) = 2 atanh(s) for s = (mantissa - 1) / (mantissa + 1), a series in z = s^2.
    cdef uint64_t biased_exponent = (cast_to_bits(x) + 0x00095f619980c433ULL) >> 52
    cdef double mantissa = cast_from_bits(cast_to_bits(x) - ((biased_exponent - 1023) << 52))
    cdef double exponent = (cast_from_bits(biased_exponent | 0x4330000000000000ULL)
                            - (4503599627370496.0 + 1023))
    cdef double s = (mantissa - 1) / (mantissa + 1)
    cdef double z = s * s
    cdef double series = 2.0 / 11 + z * (2.0 / 13 + z * (2.0 / 15 + z * (2.0 / 17)))
    series = 2 + z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * series))))
    return exponent * 0.6931471805599453 + s * series


cdef inline double compute_dot_product(const double *left, const double *right,
                                       Py_ssize_t count) noexcept nogil:
    """Return the dot product of `left` and `right`. `count` is a multiple of DOUBLE_LANES."""
    cdef double lane_sums[DOUBLE_LANES]
    cdef Py_ssize_t block, lane
    for lane in range(DOUBLE_LANES):
        lane_sums[lane] = 0
    for block in range(count // DOUBLE_LANES):
        prevent_loop_vectorization()
        for lane in range(DOUBLE_LANES):
            lane_sums[lane] += (left[block * DOUBLE_LANES + lane]
                                * right[block * DOUBLE_LANES + lane])
    force_to_memory(lane_sums)
    return sum_lanes(lane_sums)


cdef inline double compute_sum(const double *values, Py_ssize_t count) noexcept nogil:
    """Return the sum of `values`. `count` is a multiple of DOUBLE_LANES."""
    cdef double lane_sums[DOUBLE_LANES]
    cdef Py_ssize_t block, lane
    for lane in range(DOUBLE_LANES):
        lane_sums[lane] = 0
    for block in range(count // DOUBLE_LANES):
        prevent_loop_vectorization()
        for lane in range(DOUBLE_LANES):
            lane_sums[lane] += values[block * DOUBLE_LANES + lane]
    force_to_memory(lane_sums)
    return sum_lanes(lane_sums)
