"""Products of item residuals, for the checks of local dependence and dimensionality.

Item j has the responses item_offsets[j]:item_offsets[j + 1], and `respondent_indices` gives the
respondent of each.
"""
from libc.stdint cimport uint64_t

from fastirt.kernels.numerics.simd cimport cloned_void

import numpy as np

cdef enum:
    SIGNATURE_WORDS = 4  # of 64 bits each

# The sums for a pair of items with the residuals x and y.
cdef enum:
    PERSON_COUNT
    SUM_XY
    SUM_XX
    SUM_YY
    EMPIRICAL_VARIANCE  # of SUM_XY
    MODEL_VARIANCE  # of SUM_XY
    PAIR_SUM_COUNT

# A respondent's response to the first item of a pair; all zeros if there is none.
cdef struct FirstResponse:
    float weight
    float residual
    float weighted_variance  # weight^2 * variance
    float person_count


cdef cloned_void sum_one_pair(const FirstResponse *first_responses, const int *respondent_indices,
                              const float *residuals, const float *variances,
                              Py_ssize_t response_count, double *sums) noexcept nogil:
    """Write the `sums` of a pair, given `response_count` responses to its second item."""
    cdef double person_count = 0
    cdef double sum_xy = 0
    cdef double sum_xx = 0
    cdef double sum_yy = 0
    cdef double empirical_variance = 0
    cdef double model_variance = 0
    cdef double weighted_x, y
    cdef const FirstResponse *first
    cdef Py_ssize_t i
    for i in range(response_count):
        first = first_responses + respondent_indices[i]
        y = residuals[i]
        weighted_x = first.weight * first.residual
        person_count += first.person_count
        sum_xy += weighted_x * y
        sum_xx += weighted_x * first.residual
        sum_yy += first.weight * y * y
        empirical_variance += (weighted_x * y) * (weighted_x * y)
        model_variance += first.weighted_variance * variances[i]
    sums[PERSON_COUNT] = person_count
    sums[SUM_XY] = sum_xy
    sums[SUM_XX] = sum_xx
    sums[SUM_YY] = sum_yy
    sums[EMPIRICAL_VARIANCE] = empirical_variance
    sums[MODEL_VARIANCE] = model_variance


def sum_pair_products(const Py_ssize_t[::1] item_offsets, const int[::1] respondent_indices,
                      const float[::1] residuals, const float[::1] variances,
                      const double[::1] weights, const double[::1] person_counts,
                      const Py_ssize_t[::1] first_items, const Py_ssize_t[::1] second_items):
    """Return six sums for each pair (first_items[k], second_items[k]), over common respondents.

    With the residuals x and y, they are the sum of `person_counts`; the sums of xy, xx and yy under
    `weights`; and the empirical and the model-implied variance of the sum of xy.
    """
    cdef Py_ssize_t pair_count = first_items.shape[0]
    result = np.empty((pair_count, PAIR_SUM_COUNT))
    cdef double[:, ::1] sums = result
    cdef float[:, ::1] buffer = np.zeros(
        (weights.shape[0], sizeof(FirstResponse) // sizeof(float)), np.float32)
    cdef FirstResponse *first_responses = <FirstResponse *> &buffer[0, 0]
    cdef Py_ssize_t pair = 0
    cdef Py_ssize_t first_item, entry, respondent, start, end
    with nogil:
        while pair < pair_count:
            # Consecutive pairs with the same first item share its responses in dense form.
            first_item = first_items[pair]
            for entry in range(item_offsets[first_item], item_offsets[first_item + 1]):
                respondent = respondent_indices[entry]
                first_responses[respondent] = FirstResponse(
                    weights[respondent], residuals[entry],
                    weights[respondent] * weights[respondent] * variances[entry],
                    person_counts[respondent])
            while pair < pair_count and first_items[pair] == first_item:
                start = item_offsets[second_items[pair]]
                end = item_offsets[second_items[pair] + 1]
                sum_one_pair(first_responses, &respondent_indices[0] + start, &residuals[0] + start,
                             &variances[0] + start, end - start, &sums[pair, 0])
                pair += 1
            for entry in range(item_offsets[first_item], item_offsets[first_item + 1]):
                first_responses[respondent_indices[entry]] = FirstResponse(0, 0, 0, 0)
    return result


def sum_by_respondent(const Py_ssize_t[::1] item_offsets, const int[::1] respondent_indices,
                      const float[::1] response_values, const double[:, ::1] loadings,
                      const Py_ssize_t[::1] partition_indices):
    """Return each respondent's sum of `response_values` * loadings[item, partition].

    `partition_indices` gives the partition of each respondent.
    """
    result = np.zeros(partition_indices.shape[0])
    cdef double[::1] sums = result
    cdef Py_ssize_t item, entry, respondent
    with nogil:
        for item in range(loadings.shape[0]):
            for entry in range(item_offsets[item], item_offsets[item + 1]):
                respondent = respondent_indices[entry]
                sums[respondent] += (response_values[entry]
                                     * loadings[item, partition_indices[respondent]])
    return result


def sum_by_item(const Py_ssize_t[::1] item_offsets, const int[::1] respondent_indices,
                const float[::1] response_values, const double[::1] scores,
                const Py_ssize_t[::1] partition_indices, Py_ssize_t partition_count):
    """Return the sums[item, partition] of `response_values` * scores[respondent].

    `partition_indices` assigns each respondent to one of `partition_count` partitions.
    """
    result = np.zeros((item_offsets.shape[0] - 1, partition_count))
    cdef double[:, ::1] sums = result
    cdef Py_ssize_t item, entry, respondent
    with nogil:
        for item in range(sums.shape[0]):
            for entry in range(item_offsets[item], item_offsets[item + 1]):
                respondent = respondent_indices[entry]
                sums[item, partition_indices[respondent]] += (response_values[entry]
                                                              * scores[respondent])
    return result


cdef inline uint64_t count_bits(uint64_t word) noexcept nogil:
    """Return the number of set bits in `word`. Compilers replace this idiom by one instruction."""
    word -= (word >> 1) & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL)
    return (((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL) >> 56


cdef cloned_void find_most_correlated_item(const uint64_t *signatures, Py_ssize_t item,
                                           Py_ssize_t item_count, Py_ssize_t *out) noexcept nogil:
    """Write the result of find_most_correlated_items for `item` to out[0]."""
    cdef Py_ssize_t best_item = item + 1
    cdef Py_ssize_t max_squared_excess = -1
    cdef Py_ssize_t excess  # the Hamming distance minus its expectation under independence
    cdef Py_ssize_t other_item, word
    for other_item in range(item + 1, item_count):
        excess = -32 * SIGNATURE_WORDS
        for word in range(SIGNATURE_WORDS):
            excess += count_bits(signatures[item * SIGNATURE_WORDS + word]
                                 ^ signatures[other_item * SIGNATURE_WORDS + word])
        if excess * excess > max_squared_excess:
            max_squared_excess = excess * excess
            best_item = other_item
    out[0] = best_item


def find_most_correlated_items(const uint64_t[:, ::1] signatures,
                               const Py_ssize_t[::1] item_indices):
    """Return, for each of `item_indices`, the later item with the most correlated signature.

    `signatures` has 256 bits for each item. The correlation may be positive or negative.
    """
    result = np.empty(item_indices.shape[0], np.intp)
    cdef Py_ssize_t[::1] best_items = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(item_indices.shape[0]):
            find_most_correlated_item(&signatures[0, 0], item_indices[i], signatures.shape[0],
                                      &best_items[i])
    return result
