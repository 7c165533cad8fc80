"""Sums of logistic terms: the inner loops of all conditional densities.

A block is FLOAT_LANES consecutive terms. A chunk is as many blocks as can share one logarithm:
each lane multiplies its factors, and the log is taken of the product.
"""
from libc.math cimport fabsf, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from fastirt.kernels.numerics.simd cimport (cloned_void, compute_log_positive, force_to_memory,
                                            prevent_loop_vectorization)

# The number of blocks in a chunk. The product of two lanes must fit in a float, and that of all
# lanes in a double.
cdef enum:
    LOGISTIC_CHUNK_BLOCKS = 32    # for factors up to 2
    LOG_SUM_EXP_CHUNK_BLOCKS = 7  # for factors up to 255

# The rows of an array of accumulators, each with one element for each lane.
cdef enum:
    PRODUCT = 0  # of the arguments of the logarithms
    LINEAR_PART = 1
    FIRST_DERIVATIVE = 2
    SECOND_DERIVATIVE = 3
    THIRD_DERIVATIVE = 4
    FOURTH_DERIVATIVE_BOUND = 5
    MAX_SQUARED_RATE = 6
    ACCUMULATOR_COUNT = 7


cdef inline uint32_t cast_float_to_bits(float x) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &x, 4)
    return bits


cdef inline float cast_bits_to_float(uint32_t bits) noexcept nogil:
    cdef float x
    memcpy(&x, &bits, 4)
    return x


cdef inline float compute_exp_negative_abs(float x) noexcept nogil:
    """Return exp(-|x|) in single precision, by the method of compute_exp_nonpositive."""
    cdef float rounding_constant = 12582912  # 1.5 * 2^23
    # Clip |x| at 40. Non-negative floats have the order of their bit patterns, and gcc compiles
    # the minimum of two floats to a branch.
    x = cast_bits_to_float(min(cast_float_to_bits(fabsf(x)), cast_float_to_bits(40)))
    cdef float shifted = x * <float> -1.442695041 + rounding_constant
    cdef float remainder = (rounding_constant - shifted) * <float> 0.693147181 - x
    cdef float square = remainder * remainder
    cdef float low_order = <float> 0.499993721 + <float> 0.16666577 * remainder
    cdef float high_order = <float> 0.0418756445 + <float> 0.00836317307 * remainder
    cdef float polynomial = (<float> 1 + remainder) + square * (low_order + square * high_order)
    return cast_bits_to_float(cast_float_to_bits(polynomial) + (cast_float_to_bits(shifted) << 23))


cdef inline double reduce_sum(const float *lanes) noexcept nogil:
    cdef float partial[4]
    cdef Py_ssize_t i
    for i in range(4):
        partial[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12])
    force_to_memory(partial)
    return <double> (partial[0] + partial[1]) + (partial[2] + partial[3])


cdef inline double reduce_max(const float *lanes) noexcept nogil:
    cdef float partial[4]
    cdef Py_ssize_t i
    for i in range(4):
        partial[i] = max(max(lanes[i], lanes[i + 4]), max(lanes[i + 8], lanes[i + 12]))
    force_to_memory(partial)
    return max(max(partial[0], partial[1]), max(partial[2], partial[3]))


cdef inline double reduce_log_product(const float *lanes) noexcept nogil:
    cdef float partial[8]
    cdef Py_ssize_t i
    for i in range(8):
        partial[i] = lanes[i] * lanes[i + 8]
    force_to_memory(partial)
    return compute_log_positive(
        (<double> partial[0] * partial[1] * (<double> partial[2] * partial[3]))
        * (<double> partial[4] * partial[5] * (<double> partial[6] * partial[7])))


cdef inline void add_logistic_chunk(const Term *terms, Py_ssize_t block_count, float t, int order,
                                    LogisticSum *total) noexcept nogil:
    # log(1 + exp(z)) = max(z, 0) + log(1 + exp(-|z|)). With p = logistic(z), its derivatives with
    # respect to t are rate p, rate^2 p (1 - p) and rate^3 p (1 - p) (1 - 2 p).
    # Two short loops have more instruction-level parallelism than one long dependency chain.
    cdef float rates[LOGISTIC_CHUNK_BLOCKS * FLOAT_LANES]
    cdef float logits[LOGISTIC_CHUNK_BLOCKS * FLOAT_LANES]
    cdef float exponentials[LOGISTIC_CHUNK_BLOCKS * FLOAT_LANES]  # exp(-|z|)
    cdef float sums[ACCUMULATOR_COUNT][FLOAT_LANES]
    cdef float z, exponential, rate, squared_rate, first_derivative, second_derivative
    cdef float zero = 0  # a literal would be a double
    cdef float one = 1
    cdef Py_ssize_t block, lane, i
    for block in range(block_count):
        prevent_loop_vectorization()
        for lane in range(FLOAT_LANES):
            i = block * FLOAT_LANES + lane
            rates[i] = terms[i].rate
            logits[i] = terms[i].rate * t + terms[i].offset
            exponentials[i] = compute_exp_negative_abs(logits[i])
    for lane in range(FLOAT_LANES):
        sums[PRODUCT][lane] = one
        sums[LINEAR_PART][lane] = zero
        sums[FIRST_DERIVATIVE][lane] = zero
        sums[SECOND_DERIVATIVE][lane] = zero
        sums[THIRD_DERIVATIVE][lane] = zero
        sums[FOURTH_DERIVATIVE_BOUND][lane] = zero
        sums[MAX_SQUARED_RATE][lane] = zero
    for block in range(block_count):
        prevent_loop_vectorization()
        for lane in range(FLOAT_LANES):
            i = block * FLOAT_LANES + lane
            rate = rates[i]
            z = logits[i]
            exponential = exponentials[i]
            sums[PRODUCT][lane] *= one + exponential
            # This is 2 max(z, 0); gcc does not always vectorize a maximum.
            sums[LINEAR_PART][lane] += z + fabsf(z)
            if order > 0:
                first_derivative = rate * ((one if z > zero else exponential) / (one + exponential))
                sums[FIRST_DERIVATIVE][lane] += first_derivative
            if order > 1:
                second_derivative = first_derivative * (rate - first_derivative)
                sums[SECOND_DERIVATIVE][lane] += second_derivative
                sums[THIRD_DERIVATIVE][lane] += second_derivative * (
                    rate - first_derivative - first_derivative)
                squared_rate = rate * rate
                sums[FOURTH_DERIVATIVE_BOUND][lane] += second_derivative * squared_rate
                sums[MAX_SQUARED_RATE][lane] = max(sums[MAX_SQUARED_RATE][lane], squared_rate)
    force_to_memory(sums)
    total.value += reduce_sum(sums[LINEAR_PART]) / 2 + reduce_log_product(sums[PRODUCT])
    if order > 0:
        total.first_derivative += reduce_sum(sums[FIRST_DERIVATIVE])
    if order > 1:
        total.second_derivative += reduce_sum(sums[SECOND_DERIVATIVE])
        total.third_derivative += reduce_sum(sums[THIRD_DERIVATIVE])
        total.fourth_derivative_bound += reduce_sum(sums[FOURTH_DERIVATIVE_BOUND])
        total.max_rate = max(total.max_rate, sqrt(reduce_max(sums[MAX_SQUARED_RATE])))


cdef cloned_void add_logistic_sum_cloned(TermList term_list, float t, int order,
                                         LogisticSum *total) noexcept nogil:
    cdef Py_ssize_t block_count = (term_list.count + FLOAT_LANES - 1) // FLOAT_LANES
    cdef Py_ssize_t first_block = 0
    cdef Py_ssize_t chunk_blocks
    cdef const Term *terms
    while first_block < block_count:
        chunk_blocks = min(<Py_ssize_t> LOGISTIC_CHUNK_BLOCKS, block_count - first_block)
        terms = term_list.terms + first_block * FLOAT_LANES
        # A constant order lets the compiler specialize the inlined loops.
        if order == 0:
            add_logistic_chunk(terms, chunk_blocks, t, 0, total)
        elif order == 1:
            add_logistic_chunk(terms, chunk_blocks, t, 1, total)
        else:
            add_logistic_chunk(terms, chunk_blocks, t, 3, total)
        first_block += LOGISTIC_CHUNK_BLOCKS


cdef void add_logistic_sum(TermList term_list, double t, int order,
                           LogisticSum *total) noexcept nogil:
    add_logistic_sum_cloned(term_list, <float> t, order, total)


cdef inline void add_log_sum_exp_chunk(const Term *first_row, Py_ssize_t block_count,
                                       Py_ssize_t row_count, Py_ssize_t row_stride, float t,
                                       LogisticSum *total) noexcept nogil:
    # With m = max(0, z_1, z_2, ...), log(1 + sum(exp(z))) = m + log(exp(-m) + sum(exp(z - m))).
    cdef float max_logits[LOG_SUM_EXP_CHUNK_BLOCKS * FLOAT_LANES]
    cdef float normalizers[LOG_SUM_EXP_CHUNK_BLOCKS * FLOAT_LANES]
    cdef float derivatives[LOG_SUM_EXP_CHUNK_BLOCKS * FLOAT_LANES]
    cdef float sums[FIRST_DERIVATIVE + 1][FLOAT_LANES]
    cdef const Term *terms
    cdef float z, weight
    cdef Py_ssize_t column_count = block_count * FLOAT_LANES
    cdef Py_ssize_t row, block, lane, i
    for i in range(column_count):
        max_logits[i] = 0
        derivatives[i] = 0
    for row in range(row_count):
        terms = first_row + row * row_stride
        for i in range(column_count):
            z = terms[i].rate * t + terms[i].offset
            max_logits[i] = z if z > max_logits[i] else max_logits[i]
    for i in range(column_count):
        normalizers[i] = compute_exp_negative_abs(max_logits[i])
    for row in range(row_count):
        terms = first_row + row * row_stride
        for i in range(column_count):
            weight = compute_exp_negative_abs(max_logits[i] - (terms[i].rate * t + terms[i].offset))
            normalizers[i] += weight
            derivatives[i] += weight * terms[i].rate
    for i in range(column_count):
        derivatives[i] /= normalizers[i]
    for lane in range(FLOAT_LANES):
        sums[PRODUCT][lane] = 1
        sums[LINEAR_PART][lane] = 0
        sums[FIRST_DERIVATIVE][lane] = 0
    for block in range(block_count):
        for lane in range(FLOAT_LANES):
            i = block * FLOAT_LANES + lane
            sums[PRODUCT][lane] *= normalizers[i]
            sums[LINEAR_PART][lane] += max_logits[i]
            sums[FIRST_DERIVATIVE][lane] += derivatives[i]
        force_to_memory(sums)
    total.value += reduce_sum(sums[LINEAR_PART]) + reduce_log_product(sums[PRODUCT])
    total.first_derivative += reduce_sum(sums[FIRST_DERIVATIVE])


cdef cloned_void add_log_sum_exp_cloned(TermList first_row, Py_ssize_t row_count,
                                        Py_ssize_t row_stride, float t,
                                        LogisticSum *total) noexcept nogil:
    cdef Py_ssize_t block_count = (first_row.count + FLOAT_LANES - 1) // FLOAT_LANES
    cdef Py_ssize_t first_block = 0
    while first_block < block_count:
        add_log_sum_exp_chunk(first_row.terms + first_block * FLOAT_LANES,
                              min(<Py_ssize_t> LOG_SUM_EXP_CHUNK_BLOCKS, block_count - first_block),
                              row_count, row_stride, t, total)
        first_block += LOG_SUM_EXP_CHUNK_BLOCKS


cdef void add_log_sum_exp(TermList first_row, Py_ssize_t row_count, Py_ssize_t row_stride, double t,
                          LogisticSum *total) noexcept nogil:
    add_log_sum_exp_cloned(first_row, row_count, row_stride, <float> t, total)
