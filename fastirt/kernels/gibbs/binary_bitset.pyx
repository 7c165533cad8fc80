"""Sums over the correct responses to a complete dichotomous test."""
from fastirt.kernels.numerics.simd cimport (cloned_double, cloned_void, force_to_memory,
                                            prevent_loop_vectorization)

cdef enum:
    MAX_FLOAT_ADDITIONS = 64  # in a single-precision sum, which limits its rounding error

cdef uint32_t BIT_MASKS[WORD_BITS]
BIT_MASKS[:] = [1 << bit_index for bit_index in range(32)]


cdef cloned_double sum_correct_slopes_cloned(const uint32_t *bitset_row, const float *slopes,
                                             Py_ssize_t word_count) noexcept nogil:
    cdef float lane_sums[WORD_BITS]
    cdef float slope
    cdef double total = 0
    cdef Py_ssize_t first_word = 0
    cdef Py_ssize_t word, lane
    while first_word < word_count:
        for lane in range(WORD_BITS):
            lane_sums[lane] = 0
        for word in range(first_word, min(first_word + MAX_FLOAT_ADDITIONS, word_count)):
            prevent_loop_vectorization()
            for lane in range(WORD_BITS):
                slope = slopes[word * WORD_BITS + lane]
                lane_sums[lane] += slope if bitset_row[word] & BIT_MASKS[lane] else 0
        force_to_memory(lane_sums)
        for lane in range(WORD_BITS // 4):
            total += ((lane_sums[lane] + lane_sums[lane + 8])
                      + (lane_sums[lane + 16] + lane_sums[lane + 24]))
        first_word += MAX_FLOAT_ADDITIONS
    return total


cdef double sum_correct_slopes(const uint32_t *bitset_row, const float *slopes,
                               Py_ssize_t word_count) noexcept nogil:
    return sum_correct_slopes_cloned(bitset_row, slopes, word_count)


cdef cloned_void add_correct_thetas(const uint32_t *bitset, const float *theta,
                                    Py_ssize_t person_count, Py_ssize_t word_count,
                                    double *sums) noexcept nogil:
    """Add to `sums` the thetas of at most MAX_FLOAT_ADDITIONS persons."""
    cdef float lane_sums[WORD_BITS]
    cdef float person_theta
    cdef Py_ssize_t word, person, lane
    for word in range(word_count):
        for lane in range(WORD_BITS):
            lane_sums[lane] = 0
        for person in range(person_count):
            prevent_loop_vectorization()
            person_theta = theta[person]
            for lane in range(WORD_BITS):
                lane_sums[lane] += (
                    person_theta if bitset[person * word_count + word] & BIT_MASKS[lane] else 0)
        force_to_memory(lane_sums)
        for lane in range(WORD_BITS):
            sums[word * WORD_BITS + lane] += lane_sums[lane]


cdef void sum_correct_thetas(const uint32_t *bitset, const float *theta, Py_ssize_t person_count,
                             Py_ssize_t word_count, double *sums) noexcept nogil:
    cdef Py_ssize_t first_person = 0
    cdef Py_ssize_t item_index
    for item_index in range(word_count * WORD_BITS):
        sums[item_index] = 0
    while first_person < person_count:
        add_correct_thetas(bitset + first_person * word_count, theta + first_person,
                           min(<Py_ssize_t> MAX_FLOAT_ADDITIONS, person_count - first_person),
                           word_count, sums)
        first_person += MAX_FLOAT_ADDITIONS
