"""Residuals of the responses at one joint draw of the item parameters and of theta.

A respondent is one person with one theta. A row of the responses that has a frequency weight may
represent several respondents.
"""
cimport cython

from fastirt.kernels.model.families cimport Item, ItemSet, fill_probabilities
from fastirt.kernels.numerics.alignment cimport allocate_aligned
from fastirt.kernels.numerics.simd cimport (
    cloned_void, compute_dot_product, compute_log_positive, round_up_to_lanes,
)

import numpy as np

from fastirt.kernels.responses.sparse_reductions import convert_to_csc

cdef enum:
    BATCH_SIZE = 128  # responses to one item
    TILE_SIZE = 2048  # respondents whose sums fit in the cache

# The weighted sums for each item and bin of theta.
cdef enum:
    BIN_WEIGHT
    BIN_THETA
    BIN_OBSERVED_SCORE
    BIN_EXPECTED_SCORE
    BIN_VARIANCE  # of observed minus expected, so it has the squared weight
    BIN_SUM_COUNT

# The weighted sums for each item.
cdef enum:
    ITEM_SQUARED_EXPECTED_SCORE
    ITEM_VARIANCE
    ITEM_SQUARED_RESIDUAL
    ITEM_SQUARED_STANDARDIZED_RESIDUAL
    ITEM_SUM_COUNT

# The sums for each respondent, for the person-fit statistic of Snijders (2001). Expectations are
# over the response categories, given theta.
cdef enum:
    L    # -log P(response), minus its expectation
    S    # slope * residual
    LL   # E[L^2]
    LS   # E[L S]
    SS   # E[S^2]
    LLL  # E[L^3]
    LLS  # E[L^2 S]
    LSS  # E[L S^2]
    SSS  # E[S^3]
    VARIANCE  # of the item score
    SQUARED_RESIDUAL
    SQUARED_STANDARDIZED_RESIDUAL
    RESPONDENT_SUM_COUNT

cdef double MIN_POSITIVE = 1e-100  # bounds probabilities and variances away from 0

# Up to BATCH_SIZE responses to one item.
cdef struct ResponseBatch:
    double theta[BATCH_SIZE]
    double weights[BATCH_SIZE]  # padded with zeros to a multiple of the lane count
    double expected_scores[BATCH_SIZE]
    double terms[RESPONDENT_SUM_COUNT][BATCH_SIZE]  # of the sums for each respondent
    Py_ssize_t size
    const int *respondent_indices
    const unsigned char *category_index


cdef cloned_void compute_batch_residuals(ResponseBatch *batch, const double *probabilities,
                                         Py_ssize_t category_count, float *residuals,
                                         float *variances, double *item_sums) noexcept nogil:
    """Write `residuals` and `variances`, and add to `item_sums`.

    Also fills the expected scores of `batch` and its terms that need no logarithm. The term S is
    not yet multiplied by the slope.
    """
    cdef double squared_expected_scores[BATCH_SIZE]
    cdef const unsigned char *category_index = batch.category_index
    cdef Py_ssize_t size = batch.size
    cdef Py_ssize_t padded_size = round_up_to_lanes(size)
    cdef Py_ssize_t i, category
    for i in range(padded_size):
        batch.expected_scores[i] = 0
        squared_expected_scores[i] = 0
        batch.terms[VARIANCE][i] = 0
        batch.terms[SQUARED_RESIDUAL][i] = 0
        batch.terms[SQUARED_STANDARDIZED_RESIDUAL][i] = 0
    for category in range(1, category_count):
        for i in range(size):
            batch.expected_scores[i] += category * probabilities[category * size + i]
    for category in range(category_count):
        for i in range(size):
            batch.terms[VARIANCE][i] += (probabilities[category * size + i]
                                         * (category - batch.expected_scores[i])
                                         * (category - batch.expected_scores[i]))
    for i in range(size):
        batch.terms[S][i] = category_index[i] - batch.expected_scores[i]
    for i in range(size):
        squared_expected_scores[i] = batch.expected_scores[i] * batch.expected_scores[i]
        batch.terms[SQUARED_RESIDUAL][i] = batch.terms[S][i] * batch.terms[S][i]
        batch.terms[SQUARED_STANDARDIZED_RESIDUAL][i] = (
            batch.terms[SQUARED_RESIDUAL][i] / (batch.terms[VARIANCE][i] + MIN_POSITIVE))
    for i in range(size):
        residuals[i] = batch.terms[S][i]
        variances[i] = batch.terms[VARIANCE][i]
    item_sums[ITEM_SQUARED_EXPECTED_SCORE] += compute_dot_product(
        batch.weights, squared_expected_scores, padded_size)
    item_sums[ITEM_VARIANCE] += compute_dot_product(
        batch.weights, batch.terms[VARIANCE], padded_size)
    item_sums[ITEM_SQUARED_RESIDUAL] += compute_dot_product(
        batch.weights, batch.terms[SQUARED_RESIDUAL], padded_size)
    item_sums[ITEM_SQUARED_STANDARDIZED_RESIDUAL] += compute_dot_product(
        batch.weights, batch.terms[SQUARED_STANDARDIZED_RESIDUAL], padded_size)


cdef void add_bin_sums(const ResponseBatch *batch, const Py_ssize_t *bin_indices,
                       double *bin_sums) noexcept nogil:
    """Add each response of `batch` to the item's `bin_sums` for its respondent's bin."""
    cdef double *sums
    cdef double weight
    cdef Py_ssize_t i
    for i in range(batch.size):
        weight = batch.weights[i]
        sums = bin_sums + bin_indices[batch.respondent_indices[i]] * BIN_SUM_COUNT
        sums[BIN_WEIGHT] += weight
        sums[BIN_THETA] += weight * batch.theta[i]
        sums[BIN_OBSERVED_SCORE] += weight * batch.category_index[i]
        sums[BIN_EXPECTED_SCORE] += weight * batch.expected_scores[i]
        sums[BIN_VARIANCE] += weight * weight * batch.terms[VARIANCE][i]


cdef cloned_void add_respondent_sums(ResponseBatch *batch, const double *probabilities,
                                     Py_ssize_t category_count, double slope,
                                     double *negative_log_probabilities,
                                     double *respondent_sums) noexcept nogil:
    """Complete the terms of `batch`, and add them to `respondent_sums`.

    `negative_log_probabilities` is scratch space of the size of `probabilities`.
    """
    cdef double entropy[BATCH_SIZE]
    cdef double *sums
    cdef double probability
    cdef double l_value, s_value  # L and S, had the response been `category`
    cdef Py_ssize_t size = batch.size
    cdef Py_ssize_t i, category, term
    for i in range(size):
        entropy[i] = 0
        batch.terms[S][i] *= slope
        batch.terms[SS][i] = slope * slope * batch.terms[VARIANCE][i]
        batch.terms[LL][i] = 0
        batch.terms[LS][i] = 0
        batch.terms[LLL][i] = 0
        batch.terms[LLS][i] = 0
        batch.terms[LSS][i] = 0
        batch.terms[SSS][i] = 0
    for category in range(category_count):
        for i in range(size):
            probability = probabilities[category * size + i]
            negative_log_probabilities[category * size + i] = -compute_log_positive(
                probability if probability > MIN_POSITIVE else MIN_POSITIVE)
            entropy[i] += probability * negative_log_probabilities[category * size + i]
    for category in range(category_count):
        for i in range(size):
            probability = probabilities[category * size + i]
            l_value = negative_log_probabilities[category * size + i] - entropy[i]
            s_value = slope * (category - batch.expected_scores[i])
            batch.terms[LL][i] += probability * l_value * l_value
            batch.terms[LS][i] += probability * l_value * s_value
            batch.terms[LLL][i] += probability * l_value * l_value * l_value
            batch.terms[LLS][i] += probability * l_value * l_value * s_value
            batch.terms[LSS][i] += probability * l_value * s_value * s_value
            batch.terms[SSS][i] += probability * s_value * s_value * s_value
    for i in range(size):
        sums = respondent_sums + <Py_ssize_t> batch.respondent_indices[i] * RESPONDENT_SUM_COUNT
        sums[L] += negative_log_probabilities[batch.category_index[i] * size + i] - entropy[i]
        for term in range(S, RESPONDENT_SUM_COUNT):
            sums[term] += batch.terms[term][i]


@cython.final
cdef class ResponsesByItem:
    """The responses of some respondents, ordered by item, DIF group and respondent.

    Parameters
    ----------
    responses : Responses
        The responses of all persons, in CSR format.
    respondent_rows : ndarray
        Each respondent's row of `responses`. A row may occur more than once.
    dif_groups : ndarray
        Which of the `dif_group_count` sets of item parameters applies to each respondent.
    weights : ndarray
        Each respondent's weight.

    Attributes
    ----------
    respondent_indices : ndarray
        The respondent of each response.
    item_offsets : ndarray
        The first response to each item, then the total.
    """

    cdef readonly object respondent_indices
    cdef readonly object item_offsets
    # Column item * dif_group_count + group holds one group's responses to one item.
    cdef const Py_ssize_t[::1] column_offsets
    cdef const int[::1] respondents  # a view of respondent_indices
    cdef const unsigned char[::1] category_index  # of each response
    cdef const double[::1] weights
    cdef Py_ssize_t item_count
    cdef Py_ssize_t dif_group_count

    def __init__(self, responses, *, respondent_rows, dif_groups, Py_ssize_t dif_group_count,
                 weights):
        self.item_count = responses.item_count
        self.dif_group_count = dif_group_count
        self.weights = weights
        column_offsets, self.respondent_indices, self.category_index = convert_to_csc(
            responses.row_offsets, responses.item_index, respondent_rows, self.item_count,
            groups=dif_groups, group_count=dif_group_count, entry_values=responses.category_index)
        self.column_offsets = column_offsets
        self.item_offsets = column_offsets[::dif_group_count].copy()
        self.respondents = self.respondent_indices

    cdef inline void load_batch(self, ResponseBatch *batch, Py_ssize_t start, Py_ssize_t end,
                                const double[::1] theta) noexcept nogil:
        """Fill `batch` with as many of the responses `start:end` as it can hold."""
        cdef Py_ssize_t i
        batch.size = min(<Py_ssize_t> BATCH_SIZE, end - start)
        batch.respondent_indices = &self.respondents[start]
        batch.category_index = &self.category_index[start]
        for i in range(batch.size):
            batch.theta[i] = theta[batch.respondent_indices[i]]
            batch.weights[i] = self.weights[batch.respondent_indices[i]]
        for i in range(batch.size, round_up_to_lanes(batch.size)):
            batch.weights[i] = 0

    def compute_residuals(self, *, ItemSet items, const double[::1] values, const double[::1] theta,
                          const Py_ssize_t[::1] bin_indices, Py_ssize_t bin_count,
                          float[:, ::1] out, bint include_respondent_sums):
        """Write each response's residual to out[0] and its variance to out[1], and return sums.

        Parameters
        ----------
        values : ndarray
            The packed parameters of `items`, which lists all items once for each DIF group.
        theta, bin_indices : ndarray
            Each respondent's theta, and which of the `bin_count` bins contains it.

        Returns
        -------
        bin_sums : ndarray, shape (item, bin, BIN_SUM_COUNT)
        item_sums : ndarray, shape (item, ITEM_SUM_COUNT)
        respondent_sums : ndarray, shape (respondent, RESPONDENT_SUM_COUNT)
            Has no rows unless `include_respondent_sums`.
        """
        cdef Py_ssize_t respondent_count = theta.shape[0]
        result = (
            np.zeros((self.item_count, bin_count, BIN_SUM_COUNT)),
            np.zeros((self.item_count, ITEM_SUM_COUNT)),
            np.zeros((respondent_count if include_respondent_sums else 0, RESPONDENT_SUM_COUNT)),
        )
        cdef double[:, :, ::1] bin_sums = result[0]
        cdef double[:, ::1] item_sums = result[1]
        cdef double[:, ::1] respondent_sums = result[2]
        cdef double[:, ::1] tables = np.empty((2, items.max_category_count * BATCH_SIZE))
        cdef double *probabilities = &tables[0, 0]
        cdef double *scratch = &tables[1, 0]
        cdef double[::1] batch_buffer = allocate_aligned(
            np.empty, sizeof(ResponseBatch) // sizeof(double) + 1)
        cdef ResponseBatch *batch = <ResponseBatch *> &batch_buffer[0]
        cdef Py_ssize_t[::1] next_entries = np.array(self.column_offsets)
        cdef Py_ssize_t column_count = self.item_count * self.dif_group_count
        # Respondents are processed one tile at a time, so that their sums stay in the cache.
        cdef Py_ssize_t tile_count = 1 + min(respondent_count // TILE_SIZE,
                                             out.shape[1] // (column_count * BATCH_SIZE))
        cdef Py_ssize_t tile, tile_end, column, item_index, group, entry, column_end
        cdef Item item
        with nogil:
            for tile in range(tile_count):
                tile_end = (tile + 1) * respondent_count // tile_count
                for column in range(column_count):
                    item_index = column // self.dif_group_count
                    group = column % self.dif_group_count
                    item = items.get_item(&values[0], group * self.item_count + item_index)
                    entry = next_entries[column]
                    column_end = self.column_offsets[column + 1]
                    while entry < column_end and self.respondents[entry] < tile_end:
                        self.load_batch(batch, entry, column_end, theta)
                        fill_probabilities(&item, batch.theta, batch.size, probabilities)
                        compute_batch_residuals(batch, probabilities, item.threshold_count + 1,
                                                &out[0, entry], &out[1, entry],
                                                &item_sums[item_index, 0])
                        add_bin_sums(batch, &bin_indices[0], &bin_sums[item_index, 0, 0])
                        if include_respondent_sums:
                            add_respondent_sums(batch, probabilities, item.threshold_count + 1,
                                                item.slope, scratch, &respondent_sums[0, 0])
                        entry += batch.size
                    next_entries[column] = entry
        return result
