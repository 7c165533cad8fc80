"""Posterior summaries and convergence diagnostics, from one sort for each parameter.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Buerkner (2021).

The draws of a parameter are stored in one row. Each half-chain is followed by zeros, so that lagged
products need no bounds test. The row ends with the middle draws, which are omitted when chains of
odd length are split.
"""
cimport cython
from libc.math cimport (
    INFINITY, M_PI, M_SQRT1_2, NAN, erfc, exp, fabs, frexp, isfinite, ldexp, log10, sqrt
)
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from fastirt.kernels.numerics.simd cimport (
    DOUBLE_LANES, cast_to_bits, cloned_double, cloned_void, round_up_to_lanes, sum_lanes,
)

import numpy as np

cdef enum:
    ACCUMULATOR_COUNT = 4 * DOUBLE_LANES  # enough to hide the latency of an addition
    LAGS_PER_PASS = 4  # autocovariances that are computed while a half-chain is in the cache
    MAX_DIRECT_LAGS = 256  # this many cost about as much as a Fourier transform of all lags
    MIN_DRAW_COUNT = 4  # in a chain, for MCSE, ESS and R-hat
    MAX_HALLEY_STEPS = 50

# The rows of the result of compute_diagnostics.
cdef enum:
    MEAN
    SD
    MCSE  # of the mean
    LOWER_QUANTILE  # at 0.025
    MEDIAN
    UPPER_QUANTILE  # at 0.975
    ESS_BULK
    ESS_TAIL  # the smaller ESS of the quantiles at 0.05 and 0.95
    RHAT  # the larger of the rank-normalized and the folded split R-hat
    STATISTIC_COUNT


cdef double compute_normal_score(double rank, Py_ssize_t rank_count, double z) noexcept nogil:
    """Return Blom's score of the zero-based `rank`, by Halley's method from a nearby `z`."""
    cdef double probability = (rank + 0.625) / (rank_count + 0.25)
    cdef double step
    for _ in range(MAX_HALLEY_STEPS):
        step = (probability - 0.5 * erfc(-z * M_SQRT1_2)) * sqrt(2 * M_PI) * exp(0.5 * z * z)
        z += step / (1 - 0.5 * z * step)
        if fabs(step) < 2e-5:  # the remaining error is of the order of step^3
            break
    return z


def compute_normal_scores(Py_ssize_t rank_count):
    """Return the normal score of each of `rank_count` ranks."""
    result = np.zeros(rank_count)
    cdef double[::1] scores = result
    cdef double z = 0
    cdef Py_ssize_t rank
    with nogil:
        for rank in range(rank_count // 2 - 1, -1, -1):
            z = compute_normal_score(rank, rank_count, z)
            scores[rank] = z
            scores[rank_count - 1 - rank] = -z
    return result


cdef inline uint64_t convert_to_sortable_bits(double value) noexcept nogil:
    """Return an integer that sorts in the same order as `value`."""
    cdef uint64_t bits = cast_to_bits(value)
    return bits ^ (<uint64_t> (<int64_t> bits >> 63) | 1ULL << 63)


cdef cloned_void fill_sort_keys(const double *row, Py_ssize_t start, Py_ssize_t count,
                                uint64_t index_mask, uint64_t *keys) noexcept nogil:
    """Write `keys` for row[start:start + count], with each index in the bits of `index_mask`.

    Sorting such keys is three times as fast as argsort.
    """
    cdef Py_ssize_t i
    for i in range(count):
        keys[i] = convert_to_sortable_bits(row[start + i]) & ~index_mask | <uint64_t> (start + i)


cdef int compare_keys(const void *left, const void *right) noexcept nogil:
    """Compare two keys for qsort."""
    cdef uint64_t left_key = (<const uint64_t *> left)[0]
    cdef uint64_t right_key = (<const uint64_t *> right)[0]
    return (left_key > right_key) - (left_key < right_key)


cdef void gather_sorted_draws(const double *row, uint64_t *keys, Py_ssize_t count,
                              uint64_t index_mask, double *sorted_draws) noexcept nogil:
    """Write the draws of `row` to `sorted_draws` in the order of the sorted `keys`.

    Draws that differ only in the bits of `index_mask` may be out of order, and are sorted again.
    """
    cdef Py_ssize_t end = 0
    cdef Py_ssize_t i, start
    cdef uint64_t prefix, low_bits
    for i in range(count):
        sorted_draws[i] = row[keys[i] & index_mask]
    i = 1
    while i < count:
        if sorted_draws[i] < sorted_draws[i - 1]:
            prefix = keys[i] | index_mask
            start = i
            while start > end and keys[start - 1] | index_mask == prefix:
                start -= 1
            end = start
            while end < count and keys[end] | index_mask == prefix:
                low_bits = convert_to_sortable_bits(sorted_draws[end]) & index_mask
                keys[end] = low_bits << 32 | keys[end] & index_mask
                end += 1
            qsort(keys + start, end - start, sizeof(uint64_t), compare_keys)
            for i in range(start, end):
                sorted_draws[i] = row[keys[i] & index_mask]
        i += 1


cdef inline double compute_quantile(const double *sorted_draws, Py_ssize_t count,
                                    double probability) noexcept nogil:
    """Return the quantile of `sorted_draws` at `probability`, by linear interpolation."""
    cdef double position = (count - 1) * probability
    cdef Py_ssize_t index = <Py_ssize_t> position
    cdef double lower = sorted_draws[index]
    cdef double upper = sorted_draws[min(index + 1, count - 1)]
    return lower + (upper - lower) * (position - index)


cdef inline double sum_accumulators(double *sums) noexcept nogil:
    """Return the total of ACCUMULATOR_COUNT `sums`, overwriting them."""
    cdef Py_ssize_t lane
    for lane in range(DOUBLE_LANES):
        sums[lane] += (sums[lane + DOUBLE_LANES] + sums[lane + 2 * DOUBLE_LANES]
                       + sums[lane + 3 * DOUBLE_LANES])
    return sum_lanes(sums)


cdef cloned_double sum_deviations(const double *values, Py_ssize_t count, double origin,
                                  double scale, bint is_squared) noexcept nogil:
    """Return the sum of (values - origin) * scale, or of its squares if `is_squared`."""
    cdef double sums[ACCUMULATOR_COUNT]
    cdef double deviation
    cdef Py_ssize_t block_count = count // ACCUMULATOR_COUNT
    cdef Py_ssize_t block, lane
    for lane in range(ACCUMULATOR_COUNT):
        sums[lane] = 0
    for block in range(block_count):
        for lane in range(ACCUMULATOR_COUNT):
            deviation = (values[block * ACCUMULATOR_COUNT + lane] - origin) * scale
            sums[lane] += deviation * deviation if is_squared else deviation
    for lane in range(count - block_count * ACCUMULATOR_COUNT):
        deviation = (values[block_count * ACCUMULATOR_COUNT + lane] - origin) * scale
        sums[lane] += deviation * deviation if is_squared else deviation
    return sum_accumulators(sums)


cdef inline double compute_mean(const double *values, Py_ssize_t count,
                                double scale) noexcept nogil:
    """Return the mean of `values`, with one of them as origin so that a constant's is exact."""
    cdef double origin = values[count // 2]
    return origin + sum_deviations(values, count, origin, scale, False) / count / scale


cdef cloned_void standardize_values(double *values, Py_ssize_t count, double origin,
                                    double scale) noexcept nogil:
    """Replace `values` by (values - origin) * scale."""
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = (values[i] - origin) * scale


cdef cloned_double sum_lagged_products(const double *values, Py_ssize_t count,
                                       Py_ssize_t lag) noexcept nogil:
    """Return the sum of values[i] * values[i + lag]. ACCUMULATOR_COUNT zeros follow `values`."""
    cdef double sums[ACCUMULATOR_COUNT]
    cdef const double *lagged = values + lag
    cdef Py_ssize_t block, lane
    for lane in range(ACCUMULATOR_COUNT):
        sums[lane] = 0
    for block in range((count - lag + ACCUMULATOR_COUNT - 1) // ACCUMULATOR_COUNT):
        for lane in range(ACCUMULATOR_COUNT):
            sums[lane] += (values[block * ACCUMULATOR_COUNT + lane]
                           * lagged[block * ACCUMULATOR_COUNT + lane])
    return sum_accumulators(sums)


@cython.final
cdef class DiagnosticsWorkspace:
    """One thread's workspace for up to `max_parameter_count` parameters at a time.

    There are `chain_count` chains of `draw_count` draws. `normal_scores` is the result of
    compute_normal_scores for the number of draws in all half-chains.
    """

    cdef Py_ssize_t chain_count
    cdef Py_ssize_t draw_count  # in each chain
    cdef Py_ssize_t total_count  # draws in all chains
    cdef Py_ssize_t half_count  # the number of half-chains
    cdef Py_ssize_t half_length  # draws in each half-chain
    cdef Py_ssize_t half_stride  # from one half-chain to the next in a row
    cdef Py_ssize_t split_count  # draws in all half-chains
    cdef uint64_t index_mask  # the bits of a sort key that hold an index of the row
    cdef object rows  # [parameter, element]
    cdef object sort_keys  # [parameter, draw]
    cdef const double[::1] normal_scores

    # The current parameter.
    cdef double *row  # overwritten by each series that is derived from the draws
    cdef uint64_t *keys  # its sort keys, in ascending order
    cdef double[::1] sorted_draws

    # The current series.
    cdef double[::1] half_means
    cdef double[::1] lagged_products  # summed over half-chains, for each lag
    cdef double within_variance  # W: the mean variance within a half-chain
    cdef double pooled_variance  # var+: the variance within and between half-chains

    def __init__(self, Py_ssize_t chain_count, Py_ssize_t draw_count,
                 Py_ssize_t max_parameter_count, normal_scores):
        self.chain_count = chain_count
        self.draw_count = draw_count
        self.total_count = chain_count * draw_count
        self.half_count = 2 * chain_count
        self.half_length = draw_count // 2
        self.half_stride = round_up_to_lanes(self.half_length + ACCUMULATOR_COUNT)
        self.split_count = self.half_count * self.half_length
        row_size = round_up_to_lanes(self.half_count * self.half_stride + chain_count)
        if self.total_count < 1 or row_size >= 2 ** 32:
            raise ValueError(f"chain_count * draw_count is {self.total_count}; expected 1 to 2^32")
        if len(normal_scores) != self.split_count:
            raise ValueError(
                f"normal_scores has length {len(normal_scores)}; expected {self.split_count}")
        self.index_mask = (1 << row_size.bit_length()) - 1
        self.normal_scores = normal_scores
        self.rows = np.zeros((max_parameter_count, row_size))
        self.sort_keys = np.empty((max_parameter_count, self.total_count), np.uint64)
        self.sorted_draws = np.empty(self.total_count)
        self.half_means = np.empty(self.half_count)
        self.lagged_products = np.empty(self.half_stride)

    def compute_diagnostics(self, draws):
        """Return the array [statistic, parameter] for draws[chain, draw, parameter]."""
        cdef Py_ssize_t parameter_count = draws.shape[2]
        cdef Py_ssize_t parameter
        self.split_chains(draws)
        self.sort_draws(parameter_count)
        result = np.full((parameter_count, STATISTIC_COUNT), NAN)
        cdef double[:, ::1] statistics = result
        cdef double[:, ::1] rows = self.rows
        cdef uint64_t[:, ::1] sort_keys = self.sort_keys
        with nogil:
            for parameter in range(parameter_count):
                self.row = &rows[parameter, 0]
                self.keys = &sort_keys[parameter, 0]
                self.fill_statistics(&statistics[parameter, 0])
        return result.T

    cdef split_chains(self, draws):
        """Copy draws[chain, draw, parameter] to the rows."""
        cdef Py_ssize_t parameter_count = draws.shape[2]
        cdef Py_ssize_t middle_start = self.half_count * self.half_stride
        rows = self.rows[:parameter_count]
        chains = draws.transpose(2, 0, 1)
        halves = rows[:, :middle_start].reshape(parameter_count, self.chain_count, 2,
                                                self.half_stride)
        halves[:, :, 0, :self.half_length] = chains[:, :, :self.half_length]
        halves[:, :, 1, :self.half_length] = chains[:, :, self.draw_count - self.half_length:]
        if self.draw_count % 2:
            rows[:, middle_start:middle_start + self.chain_count] = chains[:, :, self.half_length]

    cdef sort_draws(self, Py_ssize_t parameter_count):
        """Fill and sort the keys of the first `parameter_count` rows."""
        cdef double[:, ::1] rows = self.rows
        cdef uint64_t[:, ::1] sort_keys = self.sort_keys
        cdef Py_ssize_t parameter, half
        with nogil:
            for parameter in range(parameter_count):
                for half in range(self.half_count):
                    fill_sort_keys(&rows[parameter, 0], half * self.half_stride, self.half_length,
                                   self.index_mask, &sort_keys[parameter, half * self.half_length])
                fill_sort_keys(&rows[parameter, 0], self.half_count * self.half_stride,
                               self.total_count - self.split_count, self.index_mask,
                               &sort_keys[parameter, 0] + self.split_count)
        self.sort_keys[:parameter_count].sort()

    cdef int fill_statistics(self, double *statistics) except -1 nogil:
        """Write those `statistics` that are defined for the current parameter."""
        cdef double *sorted_draws = &self.sorted_draws[0]
        cdef Py_ssize_t count = self.total_count
        gather_sorted_draws(self.row, self.keys, count, self.index_mask, sorted_draws)
        if not (isfinite(sorted_draws[0]) and isfinite(sorted_draws[count - 1])):
            return 0  # NaN sorts to one end, as infinities do
        # Deviations are in units of the range, so that no square overflows or underflows.
        cdef int exponent
        frexp(sorted_draws[count - 1] - sorted_draws[0], &exponent)
        cdef double scale = ldexp(1, -max(exponent, -1000))
        cdef double sum_of_squares
        statistics[MEAN] = compute_mean(sorted_draws, count, scale)
        if count > 1:
            sum_of_squares = sum_deviations(sorted_draws, count, statistics[MEAN], scale, True)
            statistics[SD] = sqrt(sum_of_squares / (count - 1)) / scale
        statistics[LOWER_QUANTILE] = compute_quantile(sorted_draws, count, 0.025)
        statistics[MEDIAN] = compute_quantile(sorted_draws, count, 0.5)
        statistics[UPPER_QUANTILE] = compute_quantile(sorted_draws, count, 0.975)
        if self.draw_count >= MIN_DRAW_COUNT:
            self.fill_convergence_statistics(scale, statistics)
        return 0

    cdef int fill_convergence_statistics(self, double scale, double *statistics) except -1 nogil:
        """Write the MCSE, ESS and R-hat to `statistics`, which already has the SD."""
        cdef double lower_tail = compute_quantile(&self.sorted_draws[0], self.total_count, 0.05)
        cdef double upper_tail = compute_quantile(&self.sorted_draws[0], self.total_count, 0.95)
        if self.total_count > self.split_count:
            self.drop_middle_draws()
        self.center_half_chains(scale)
        statistics[MCSE] = statistics[SD] / sqrt(self.compute_ess())
        statistics[ESS_TAIL] = min(self.compute_quantile_ess(lower_tail),
                                   self.compute_quantile_ess(upper_tail))
        self.normalize_ranks()
        self.center_half_chains(1)
        statistics[ESS_BULK] = self.compute_ess()
        if self.pooled_variance == 0:
            statistics[RHAT] = 1
            return 0
        cdef double bulk_rhat = self.compute_rhat()
        self.normalize_folded_ranks()
        self.center_half_chains(1)
        statistics[RHAT] = max(bulk_rhat, self.compute_rhat())
        return 0

    cdef void drop_middle_draws(self) noexcept nogil:
        """Keep only the draws of the half-chains in `keys` and `sorted_draws`."""
        cdef uint64_t middle_start = self.half_count * self.half_stride
        cdef Py_ssize_t kept_count = 0
        cdef Py_ssize_t rank
        for rank in range(self.total_count):
            if self.keys[rank] & self.index_mask < middle_start:
                self.keys[kept_count] = self.keys[rank]
                self.sorted_draws[kept_count] = self.sorted_draws[rank]
                kept_count += 1

    cdef inline void fill_ranks(self, Py_ssize_t start, Py_ssize_t end,
                                double value) noexcept nogil:
        """Set the elements of the row that have the ranks `start:end` to `value`."""
        cdef Py_ssize_t rank
        for rank in range(start, end):
            self.row[self.keys[rank] & self.index_mask] = value

    cdef inline double compute_tied_score(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        """Return the normal score of the mean of the ranks `start:end`."""
        cdef Py_ssize_t middle = (start + end) // 2
        if (end - start) % 2:
            return self.normal_scores[middle]
        cdef double initial_z = 0.5 * (self.normal_scores[middle - 1] + self.normal_scores[middle])
        return compute_normal_score(middle - 0.5, self.split_count, initial_z)

    cdef void normalize_ranks(self) noexcept nogil:
        """Set the row to the normal scores of the ranks of the draws."""
        cdef const double *sorted_draws = &self.sorted_draws[0]
        cdef Py_ssize_t start = 0
        cdef Py_ssize_t end
        while start < self.split_count:
            end = start + 1
            while end < self.split_count and sorted_draws[end] == sorted_draws[start]:
                end += 1
            self.fill_ranks(start, end, self.compute_tied_score(start, end))
            start = end

    cdef void normalize_folded_ranks(self) noexcept nogil:
        """Set the row to the normal scores of the ranks of |draw - median|.

        The sorted draws are merged from both ends, so the ranks are assigned in descending order.
        """
        cdef const double *draws = &self.sorted_draws[0]
        cdef Py_ssize_t count = self.split_count
        cdef Py_ssize_t low = 0  # the draws from low to high, inclusive, have no score yet
        cdef Py_ssize_t high = count - 1
        cdef Py_ssize_t next_low, next_high, is_low_farther, farthest
        cdef double median = 0.5 * (draws[count // 2 - 1] + draws[count // 2])
        cdef double distance = max(median - draws[low], draws[high] - median)
        cdef double next_distance, score
        while low <= high:
            if low < high:
                # The case without a tie. It avoids a branch on the side, which is unpredictable.
                is_low_farther = median - draws[low] > draws[high] - median
                next_low = low + is_low_farther
                next_high = high - 1 + is_low_farther
                next_distance = max(median - draws[next_low], draws[next_high] - median)
                if next_distance < distance:
                    farthest = high - is_low_farther * (high - low)
                    self.row[self.keys[farthest] & self.index_mask] = self.normal_scores[high - low]
                    low = next_low
                    high = next_high
                    distance = next_distance
                    continue
            next_low = low
            next_high = high
            while next_low <= next_high and median - draws[next_low] == distance:
                next_low += 1
            while next_low <= next_high and draws[next_high] - median == distance:
                next_high -= 1
            score = self.compute_tied_score(next_high + 1 - next_low, high + 1 - low)
            self.fill_ranks(low, next_low, score)
            self.fill_ranks(next_high + 1, high + 1, score)
            low = next_low
            high = next_high
            if low <= high:
                distance = max(median - draws[low], draws[high] - median)

    cdef double compute_quantile_ess(self, double quantile) except -1 nogil:
        """Return the ESS of the indicator draw <= `quantile`, which equals its complement's."""
        cdef Py_ssize_t count = self.split_count
        cdef Py_ssize_t tail_count = 0
        memset(self.row, 0, self.half_count * self.half_stride * sizeof(double))
        if quantile < self.sorted_draws[count // 2]:
            while self.sorted_draws[tail_count] <= quantile:
                tail_count += 1
            self.fill_ranks(0, tail_count, 1)
        else:
            while self.sorted_draws[count - 1 - tail_count] > quantile:
                tail_count += 1
            self.fill_ranks(count - tail_count, count, 1)
        self.center_half_chains(1)
        return self.compute_ess()

    cdef void center_half_chains(self, double scale) noexcept nogil:
        """Subtract each half-chain's mean, multiply by `scale`, and compute the two variances."""
        cdef double *means = &self.half_means[0]
        cdef double *series
        cdef double within_squares = 0
        cdef Py_ssize_t half
        for half in range(self.half_count):
            series = self.row + half * self.half_stride
            means[half] = compute_mean(series, self.half_length, scale)
            standardize_values(series, self.half_length, means[half], scale)
            within_squares += sum_deviations(series, self.half_length, 0, 1, True)
        cdef double grand_mean = compute_mean(means, self.half_count, scale)
        cdef double between_squares = sum_deviations(means, self.half_count, grand_mean, scale,
                                                     True)
        self.within_variance = within_squares / (self.split_count - self.half_count)
        self.pooled_variance = (within_squares / self.split_count
                                + between_squares / (self.half_count - 1))

    cdef double compute_rhat(self) noexcept nogil:
        """Return the split R-hat of the current series, or 0 if the series is constant."""
        if self.within_variance > 0:
            return sqrt(self.pooled_variance / self.within_variance)
        return INFINITY if self.pooled_variance > 0 else 0

    cdef double compute_ess(self) except -1 nogil:
        """Return the ESS of the current series, by Geyer's (1992) initial monotone sequence.

        Autocorrelations are computed only as far as the sequence needs them.
        """
        if self.pooled_variance == 0:
            return self.split_count
        cdef Py_ssize_t lag = 0
        cdef Py_ssize_t lag_count = self.extend_lagged_products(0)
        cdef double even_correlation = 1
        cdef double odd_correlation = self.compute_autocorrelation(1)
        cdef double pair_sum = INFINITY
        cdef double autocorrelation_time = -1
        while lag < self.half_length - 4 and even_correlation + odd_correlation > 0:
            pair_sum = min(pair_sum, even_correlation + odd_correlation)
            autocorrelation_time += 2 * pair_sum
            lag += 2
            if lag == lag_count:
                lag_count = self.extend_lagged_products(lag_count)
            even_correlation = self.compute_autocorrelation(lag)
            odd_correlation = self.compute_autocorrelation(lag + 1)
        # This last term reduces the variance of the estimate for antithetic chains.
        if even_correlation > 0 or even_correlation + odd_correlation >= 0:
            autocorrelation_time += even_correlation
        # The ESS of S draws is capped at S log10(S).
        return self.split_count / max(autocorrelation_time, 1 / log10(self.split_count))

    cdef inline double compute_autocorrelation(self, Py_ssize_t lag) noexcept nogil:
        """Return the autocorrelation at `lag`, combined over the half-chains."""
        return 1 - ((self.within_variance - self.lagged_products[lag] / self.split_count)
                    / self.pooled_variance)

    cdef Py_ssize_t extend_lagged_products(self, Py_ssize_t lag_count) except -1 nogil:
        """Compute lagged products beyond the first `lag_count`, and return their new count."""
        cdef Py_ssize_t half, lag
        cdef const double *series
        # An autocorrelation above 0.7 at this lag is likely to be positive at MAX_DIRECT_LAGS.
        cdef bint decays_slowly = (lag_count >= MAX_DIRECT_LAGS // 8
                                   and self.compute_autocorrelation(lag_count - 1) > 0.7)
        if ((decays_slowly or lag_count >= MAX_DIRECT_LAGS)
                and self.half_length > 4 * MAX_DIRECT_LAGS):
            with gil:
                self.compute_lagged_products_by_fft()
            return self.half_length
        memset(&self.lagged_products[lag_count], 0, LAGS_PER_PASS * sizeof(double))
        for half in range(self.half_count):
            series = self.row + half * self.half_stride
            for lag in range(lag_count, lag_count + LAGS_PER_PASS):
                self.lagged_products[lag] += sum_lagged_products(series, self.half_length, lag)
        return lag_count + LAGS_PER_PASS

    cdef compute_lagged_products_by_fft(self):
        """Compute the lagged products at all lags from the power spectrum."""
        halves = np.asarray(<double[:self.half_count, :self.half_stride]> self.row)
        # Padding to twice the length prevents wrap-around; small factors keep the transform fast.
        min_size = 2 * self.half_length - 1
        size = min([factor << (min_size // factor).bit_length() for factor in (1, 3, 5, 9, 15, 25)])
        power = np.zeros(size // 2 + 1)
        for half in halves:
            spectrum = np.fft.rfft(half[:self.half_length], size)
            power += spectrum.real ** 2 + spectrum.imag ** 2
        lagged_products = np.fft.irfft(power, size)
        np.asarray(self.lagged_products)[:self.half_length] = lagged_products[:self.half_length]
