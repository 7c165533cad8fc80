# Complete dichotomous responses to items without guessing are stored as a bitset of correct
# responses, with a row of words for each person. Since log P(correct) = z + log P(incorrect), the
# conditionals depend on the responses only through the two sums below.
from libc.stdint cimport uint32_t

cdef enum:
    WORD_BITS = 32  # items in a word


# Returns the sum of the `slopes` of the items that are set in one person's `bitset_row`. `slopes`
# is padded to word_count * WORD_BITS elements.
cdef double sum_correct_slopes(const uint32_t *bitset_row, const float *slopes,
                               Py_ssize_t word_count) noexcept nogil

# Sets each item's element of `sums` to the sum of `theta` over the persons with a correct
# response to that item. `sums` is padded to word_count * WORD_BITS elements.
cdef void sum_correct_thetas(const uint32_t *bitset, const float *theta, Py_ssize_t person_count,
                             Py_ssize_t word_count, double *sums) noexcept nogil
