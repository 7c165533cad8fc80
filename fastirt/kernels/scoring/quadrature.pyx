"""Moments and quantiles of densities whose logarithms are known on a coarse grid.

However narrow a posterior is, its logarithm is as smooth as the log-likelihood of one item. So the
logarithm is interpolated to a grid as fine as that person requires, and only then exponentiated
and summed.

A window of `step_count` + STENCIL_SIZE coarse nodes has `step_count` steps that can be
interpolated, and each is divided into `refinement` parts. An array on this fine grid has part r of
step i at index r * step_count + i, so that each part is vectorized over the steps.
"""
cimport cython
from libc.math cimport ceil, fabs, floor, sqrt
from libc.stdlib cimport calloc, free

from fastirt.kernels.numerics.simd cimport (
    DOUBLE_LANES, cloned_double, cloned_void, compute_dot_product, compute_exp_nonpositive,
    compute_log_positive, compute_sum, prevent_loop_vectorization, round_up_to_lanes, sum_lanes,
)

import numpy as np

cdef enum:
    STENCIL_SIZE = 8  # the nodes of an interpolating polynomial
    STENCIL_OFFSET = 3  # how many of them precede the step that it covers
    STEPS_PER_SD = 3  # in summarize_density; quantiles are then accurate to about 0.0001 sd
    MAX_REFINEMENT = 4096
    BATCH_SIZE = 16  # quantiles that go through each stage together
    NEWTON_STEP_COUNT = 3  # from a linear interpolation that is within a few hundredths of a step
    EDGE_TOLERANCE = 8  # by which the log drop at a window's edge may be less than max_log_drop

# The columns of a summary.
cdef enum:
    MEAN
    SD
    LOWER_QUANTILE
    UPPER_QUANTILE
    FIRST_CUT  # the probabilities above the cut points start here

cdef struct Window:
    Py_ssize_t start  # the first coarse node
    Py_ssize_t width  # the number of coarse nodes, including those that interpolation reads
    Py_ssize_t refinement  # fine steps in each coarse step

# [p][k] is the weight of node k in the coefficient of t^p, where t runs from 0 to 1 over the step.
cdef double LAGRANGE_WEIGHTS[STENCIL_SIZE][STENCIL_SIZE]
# The same for the mean of that polynomial over t +- 1/2, which converts cumulative sums to an
# integral.
cdef double AVERAGED_WEIGHTS[STENCIL_SIZE][STENCIL_SIZE]


cdef void fill_weight_tables() noexcept:
    """Compute LAGRANGE_WEIGHTS and AVERAGED_WEIGHTS."""
    cdef Py_ssize_t k, m, p
    cdef double term
    for k in range(STENCIL_SIZE):
        LAGRANGE_WEIGHTS[0][k] = 1
        for m in range(STENCIL_SIZE):
            if m != k:  # multiply by Lagrange's factor (t - node m) / (node k - node m)
                for p in range(STENCIL_SIZE - 1, -1, -1):
                    term = LAGRANGE_WEIGHTS[p - 1][k] if p else 0
                    LAGRANGE_WEIGHTS[p][k] = (
                        (term - (m - STENCIL_OFFSET) * LAGRANGE_WEIGHTS[p][k]) / (k - m))
        # The mean of t^p is the sum over even m of choose(p, m) t^(p - m) / (2^m (m + 1)).
        for p in range(STENCIL_SIZE):
            term = LAGRANGE_WEIGHTS[p][k]
            for m in range(0, p + 1, 2):
                AVERAGED_WEIGHTS[p - m][k] += term
                term *= (p - m) * (p - m - 1) / (4.0 * (m + 2) * (m + 3))


fill_weight_tables()


cdef inline void fill_interpolation_weights(double t, double *weights) noexcept nogil:
    """Write the `weights` of the stencil's nodes at the fraction `t` of the step."""
    cdef Py_ssize_t k, p
    for k in range(STENCIL_SIZE):
        weights[k] = LAGRANGE_WEIGHTS[STENCIL_SIZE - 1][k]
    for p in range(STENCIL_SIZE - 2, -1, -1):
        for k in range(STENCIL_SIZE):
            weights[k] = weights[k] * t + LAGRANGE_WEIGHTS[p][k]


cdef inline void interpolate_window(const double *coarse, Py_ssize_t step_count,
                                    Py_ssize_t refinement, double *fine) noexcept nogil:
    """Set fine[r * step_count + i] to `coarse` at STENCIL_OFFSET + i + r / refinement."""
    cdef double weights[STENCIL_SIZE]
    cdef double sums[DOUBLE_LANES]
    cdef Py_ssize_t step, part, block, lane, k
    for step in range(step_count):
        fine[step] = coarse[STENCIL_OFFSET + step]
    for part in range(1, refinement):
        fill_interpolation_weights(part / <double> refinement, weights)
        for block in range(step_count // DOUBLE_LANES):
            prevent_loop_vectorization()
            for lane in range(DOUBLE_LANES):
                sums[lane] = 0
            for k in range(STENCIL_SIZE):
                for lane in range(DOUBLE_LANES):
                    sums[lane] += weights[k] * coarse[block * DOUBLE_LANES + k + lane]
            for lane in range(DOUBLE_LANES):
                fine[part * step_count + block * DOUBLE_LANES + lane] = sums[lane]


cdef inline double find_maximum(const double *values, Py_ssize_t count) noexcept nogil:
    """Return the maximum of `values`. `count` is a multiple of DOUBLE_LANES."""
    cdef double maxima[DOUBLE_LANES]
    cdef Py_ssize_t block, lane
    for lane in range(DOUBLE_LANES):
        maxima[lane] = values[lane]
    for block in range(1, count // DOUBLE_LANES):
        prevent_loop_vectorization()
        for lane in range(DOUBLE_LANES):
            maxima[lane] = max(maxima[lane], values[block * DOUBLE_LANES + lane])
    for lane in range(1, DOUBLE_LANES):
        maxima[0] = max(maxima[0], maxima[lane])
    return maxima[0]


cdef cloned_void find_window(const double *log_density, Py_ssize_t node_count, double max_log_drop,
                             Py_ssize_t margin, double steps_per_sd, Window *window) noexcept nogil:
    """Set `window` to cover the nodes within `max_log_drop` of the peak, and `margin` more."""
    cdef double threshold = find_maximum(log_density, node_count) - max_log_drop
    cdef double curvature = 0  # the largest second difference: (step / sd)^2 for a normal density
    cdef Py_ssize_t low = 1
    cdef Py_ssize_t high = node_count - 2
    cdef Py_ssize_t node
    while low < high and log_density[low] < threshold:
        low += 1
    while high > low and log_density[high] < threshold:
        high -= 1
    for node in range(low, high + 1):
        curvature = max(curvature,
                        fabs(log_density[node - 1] - 2 * log_density[node] + log_density[node + 1]))
    window.refinement = <Py_ssize_t> max(
        1.0, min(ceil(steps_per_sd * sqrt(curvature)), <double> MAX_REFINEMENT))
    low = max(low - 1 - margin - STENCIL_OFFSET, 0)
    high += margin + STENCIL_SIZE - STENCIL_OFFSET
    window.width = max(min(round_up_to_lanes(high - low), node_count),
                       <Py_ssize_t> (STENCIL_SIZE + DOUBLE_LANES))
    window.start = min(max(low - (window.width - (high - low)) // 2, 0), node_count - window.width)


cdef cloned_double add_normalized_density(const double *log_density, Py_ssize_t step_count,
                                          Py_ssize_t refinement, double *scratch,
                                          double *mass) noexcept nogil:
    """Add exp(log_density), normalized on the fine grid, to `mass`; return its log integral."""
    cdef Py_ssize_t fine_count = step_count * refinement
    cdef Py_ssize_t i
    interpolate_window(log_density, step_count, refinement, scratch)
    cdef double log_peak = find_maximum(scratch, fine_count)
    for i in range(fine_count):
        scratch[i] = compute_exp_nonpositive(scratch[i] - log_peak)
    cdef double normalizer = 1 / compute_sum(scratch, fine_count)
    for i in range(fine_count):
        mass[i] += normalizer * scratch[i]
    return log_peak - compute_log_positive(normalizer * refinement)


cdef cloned_void compute_moments(const double *theta, const double *mass, Py_ssize_t step_count,
                                 Py_ssize_t refinement, double total_mass, double *fine_theta,
                                 double *summary) noexcept nogil:
    """Write the MEAN and SD of `summary`. `fine_theta` is scratch space."""
    cdef double lane_sums[DOUBLE_LANES]
    cdef Py_ssize_t block_count = step_count * refinement // DOUBLE_LANES
    cdef Py_ssize_t block, lane
    cdef double mean, deviation
    interpolate_window(theta, step_count, refinement, fine_theta)
    mean = compute_dot_product(mass, fine_theta, step_count * refinement) / total_mass
    for lane in range(DOUBLE_LANES):
        lane_sums[lane] = 0
    for block in range(block_count):
        prevent_loop_vectorization()
        for lane in range(DOUBLE_LANES):
            deviation = fine_theta[block * DOUBLE_LANES + lane] - mean
            lane_sums[lane] += mass[block * DOUBLE_LANES + lane] * deviation * deviation
    summary[MEAN] = mean
    summary[SD] = sqrt(sum_lanes(lane_sums) / total_mass)


cdef inline double accumulate_mass(const double *mass, Py_ssize_t step_count, Py_ssize_t refinement,
                                   double *cumulative) noexcept nogil:
    """Set cumulative[m] to the `mass` up to and including fine node m, and return the total.

    Fine nodes are in ascending order here. STENCIL_SIZE elements of padding are written before
    `cumulative` and after its end.
    """
    cdef double total_mass = 0
    cdef Py_ssize_t step, part, k
    for k in range(STENCIL_SIZE):
        cumulative[k - STENCIL_SIZE] = 0
    for step in range(step_count):
        for part in range(refinement):
            total_mass += mass[part * step_count + step]
            cumulative[step * refinement + part] = total_mass
    for k in range(STENCIL_SIZE):
        cumulative[step_count * refinement + k] = total_mass
    return total_mass


cdef inline void fill_cdf_polynomial(const double *cumulative, double *coefficients) noexcept nogil:
    """Write the mass below m + 1/2 + t as a polynomial in t; `cumulative` points to fine node m."""
    cdef Py_ssize_t k, p
    for p in range(STENCIL_SIZE):
        coefficients[p] = 0
        for k in range(STENCIL_SIZE):
            coefficients[p] += AVERAGED_WEIGHTS[p][k] * cumulative[k - STENCIL_OFFSET]


cdef inline double evaluate_polynomial(const double *coefficients, double t,
                                       double *derivative) noexcept nogil:
    """Return the polynomial at `t` and write its `derivative`, by Horner's method."""
    cdef double value = coefficients[STENCIL_SIZE - 1]
    cdef Py_ssize_t p
    derivative[0] = 0
    for p in range(STENCIL_SIZE - 2, -1, -1):
        derivative[0] = derivative[0] * t + value
        value = value * t + coefficients[p]
    return value


cdef cloned_void find_quantiles(const double *theta, const double *cumulative,
                                Py_ssize_t step_count, Py_ssize_t refinement,
                                const double *target_masses, Py_ssize_t quantile_count,
                                double *quantiles) noexcept nogil:
    """Write the theta below which each of up to BATCH_SIZE `target_masses` lies.

    Each stage runs for all quantiles, because one quantile's stages form a dependency chain.
    """
    cdef double coefficients[BATCH_SIZE][STENCIL_SIZE]
    # A quantile is at m + 1/2 + t on the fine grid.
    cdef double t[BATCH_SIZE]
    cdef Py_ssize_t m[BATCH_SIZE]
    cdef double derivative, error, position
    cdef Py_ssize_t search_width = step_count * refinement
    cdef Py_ssize_t k, half_width, step
    for k in range(quantile_count):
        m[k] = -1
    while search_width > 1:  # a branchless binary search for the last node below the target
        half_width = search_width // 2
        for k in range(quantile_count):
            prevent_loop_vectorization()
            m[k] += half_width * (cumulative[m[k] + half_width] < target_masses[k])
        search_width -= half_width
    for k in range(quantile_count):
        prevent_loop_vectorization()
        fill_cdf_polynomial(cumulative + m[k], coefficients[k])
        t[k] = (target_masses[k] - cumulative[m[k]]) / (cumulative[m[k] + 1] - cumulative[m[k]])
    for _ in range(NEWTON_STEP_COUNT):
        for k in range(quantile_count):
            prevent_loop_vectorization()
            error = evaluate_polynomial(coefficients[k], t[k], &derivative) - target_masses[k]
            if derivative > 0:
                t[k] = min(max(t[k] - error / derivative, -0.5), 1.5)
    for k in range(quantile_count):
        prevent_loop_vectorization()
        position = (m[k] + 0.5 + t[k]) / refinement
        step = min(max(<Py_ssize_t> position, 0), step_count - 1)
        fill_interpolation_weights(position - step, coefficients[k])
        quantiles[k] = compute_dot_product(coefficients[k], theta + step, STENCIL_SIZE)


cdef double compute_mass_below(const double *cumulative, Py_ssize_t fine_count,
                               double position) noexcept nogil:
    """Return the mass below `position` on the fine grid."""
    cdef double coefficients[STENCIL_SIZE]
    cdef double derivative
    cdef double node = floor(position - 0.5)
    if not 0 <= node < fine_count - 1:
        return 0 if node < 0 else cumulative[fine_count - 1]
    fill_cdf_polynomial(cumulative + <Py_ssize_t> node, coefficients)
    return evaluate_polynomial(coefficients, position - 0.5 - node, &derivative)


cdef void fill_summary(const double *theta, const double *mass, Window window,
                       double tail_probability, const double[::1] cut_positions, double *scratch,
                       double *summary) noexcept nogil:
    """Write the `summary` of `mass`. `scratch` has 2 * (fine nodes + STENCIL_SIZE) elements."""
    cdef Py_ssize_t step_count = window.width - STENCIL_SIZE
    cdef Py_ssize_t fine_count = step_count * window.refinement
    cdef double *cumulative = scratch + fine_count + STENCIL_SIZE
    cdef double total_mass = accumulate_mass(mass, step_count, window.refinement, cumulative)
    cdef double target_masses[2]
    cdef double fine_position, mass_below
    cdef Py_ssize_t cut
    compute_moments(theta + window.start, mass, step_count, window.refinement, total_mass, scratch,
                    summary)
    target_masses[0] = tail_probability * total_mass
    target_masses[1] = (1 - tail_probability) * total_mass
    find_quantiles(theta + window.start, cumulative, step_count, window.refinement, target_masses,
                   2, summary + <Py_ssize_t> LOWER_QUANTILE)
    for cut in range(cut_positions.shape[0]):
        fine_position = (cut_positions[cut] - window.start - STENCIL_OFFSET) * window.refinement
        mass_below = compute_mass_below(cumulative, fine_count, fine_position)
        summary[FIRST_CUT + cut] = min(max(1 - mass_below / total_mass, 0.0), 1.0)


@cython.final
cdef class PosteriorMixtures:
    """For each person, a mixture of normalized densities on a window of the coarse grid.

    Parameters
    ----------
    pilot_log_density : ndarray, shape (person, node)
        Determines the windows. The node count is a multiple of DOUBLE_LANES, and at least twice it.
    max_log_drop : float
        A window covers the nodes where `pilot_log_density` is within this distance of its peak.
    margin : int
        Additional nodes on each side of a window.
    steps_per_sd : float
        The resolution of the fine grid.

    Attributes
    ----------
    window_starts, window_widths : ndarray
        Each person's window, including the nodes that interpolation reads.
    is_clipped : ndarray
        For each person, whether an added density was not negligible at an edge of the window.
    """

    cdef readonly object window_starts
    cdef readonly object window_widths
    cdef readonly object is_clipped
    cdef Py_ssize_t[::1] starts  # a view of window_starts
    cdef Py_ssize_t[::1] widths  # a view of window_widths
    cdef unsigned char[::1] clipped_flags  # a view of is_clipped
    cdef Py_ssize_t[::1] refinements  # of each window
    cdef Py_ssize_t[::1] mass_offsets  # each person's first element of `mass`, then the total
    cdef double[::1] mass  # the sum of the added densities on the fine grids
    cdef double[::1] scratch
    cdef double min_edge_drop  # from the log integral to the log density at a window's edge

    def __init__(self, const double[:, ::1] pilot_log_density, double max_log_drop,
                 Py_ssize_t margin, double steps_per_sd):
        cdef Py_ssize_t person_count = pilot_log_density.shape[0]
        cdef Py_ssize_t max_fine_count = 0
        cdef Py_ssize_t person, fine_count
        cdef Window window
        self.window_starts = np.empty(person_count, np.intp)
        self.window_widths = np.empty(person_count, np.intp)
        self.is_clipped = np.zeros(person_count, np.uint8)
        self.starts = self.window_starts
        self.widths = self.window_widths
        self.clipped_flags = self.is_clipped
        self.refinements = np.empty(person_count, np.intp)
        self.mass_offsets = np.zeros(person_count + 1, np.intp)
        self.min_edge_drop = max_log_drop - EDGE_TOLERANCE
        with nogil:
            for person in range(person_count):
                find_window(&pilot_log_density[person, 0], pilot_log_density.shape[1], max_log_drop,
                            margin, steps_per_sd, &window)
                self.starts[person] = window.start
                self.widths[person] = window.width
                self.refinements[person] = window.refinement
                fine_count = (window.width - STENCIL_SIZE) * window.refinement
                self.mass_offsets[person + 1] = self.mass_offsets[person] + fine_count
                max_fine_count = max(max_fine_count, fine_count)
        self.mass = np.zeros(self.mass_offsets[person_count])
        self.scratch = np.empty(2 * (max_fine_count + STENCIL_SIZE))

    cdef inline Window get_window(self, Py_ssize_t person) noexcept nogil:
        return Window(self.starts[person], self.widths[person], self.refinements[person])

    def add_densities(self, const double[:, ::1] log_density, double[::1] log_integrals):
        """Add exp(log_density[person]), normalized, to each mixture.

        `log_integrals` receives the log of each density's integral, in units of the coarse step.
        """
        cdef Py_ssize_t person, step_count
        cdef const double *coarse
        cdef double edge_log_density
        with nogil:
            for person in range(log_density.shape[0]):
                coarse = &log_density[person, self.starts[person]]
                step_count = self.widths[person] - STENCIL_SIZE
                log_integrals[person] = add_normalized_density(
                    coarse, step_count, self.refinements[person], &self.scratch[0],
                    &self.mass[self.mass_offsets[person]])
                edge_log_density = max(coarse[STENCIL_OFFSET], coarse[STENCIL_OFFSET + step_count])
                if edge_log_density > log_integrals[person] - self.min_edge_drop:
                    self.clipped_flags[person] = True

    def compute_quantiles(self, const double[:, ::1] log_density, const double[::1] theta,
                          const Py_ssize_t[::1] row_starts, const Py_ssize_t[::1] row_ends,
                          const float[:, :] levels, float[:, :] out):
        """Write quantiles of the single densities `log_density`, not of the mixtures, to `out`.

        Person i has the rows row_starts[i]:row_ends[i] of `levels` and `out`.
        """
        cdef double[::1] mass_buffer = np.empty(self.scratch.shape[0])
        cdef double *mass = &mass_buffer[0]
        cdef double *cumulative = &self.scratch[STENCIL_SIZE]
        cdef double target_masses[BATCH_SIZE]
        cdef double quantiles[BATCH_SIZE]
        cdef double total_mass
        cdef Py_ssize_t person, step_count, row, batch, first_level, level_count, k
        cdef Window window
        with nogil:
            for person in range(log_density.shape[0]):
                window = self.get_window(person)
                step_count = window.width - STENCIL_SIZE
                for k in range(step_count * window.refinement):
                    mass[k] = 0
                add_normalized_density(&log_density[person, window.start], step_count,
                                       window.refinement, cumulative, mass)
                total_mass = accumulate_mass(mass, step_count, window.refinement, cumulative)
                for row in range(row_starts[person], row_ends[person]):
                    for batch in range((levels.shape[1] + BATCH_SIZE - 1) // BATCH_SIZE):
                        first_level = batch * BATCH_SIZE
                        level_count = min(levels.shape[1] - first_level, <Py_ssize_t> BATCH_SIZE)
                        for k in range(level_count):
                            target_masses[k] = levels[row, first_level + k] * total_mass
                        find_quantiles(&theta[window.start], cumulative, step_count,
                                       window.refinement, target_masses, level_count, quantiles)
                        for k in range(level_count):
                            out[row, first_level + k] = quantiles[k]

    def compute_summaries(self, const double[::1] theta, double tail_probability,
                          const double[::1] cut_positions):
        """Return a row for each mixture on the coarse grid `theta`.

        The columns are the mean, the sd, the quantiles at `tail_probability` and its complement,
        and the probability above each of `cut_positions`, which are fractional indices of `theta`.
        """
        result = np.empty((self.starts.shape[0], FIRST_CUT + cut_positions.shape[0]))
        cdef double[:, ::1] summaries = result
        cdef Py_ssize_t person
        with nogil:
            for person in range(summaries.shape[0]):
                fill_summary(&theta[0], &self.mass[self.mass_offsets[person]],
                             self.get_window(person), tail_probability, cut_positions,
                             &self.scratch[0], &summaries[person, 0])
        return result


def summarize_density(const double[::1] log_density, const double[::1] theta, double max_log_drop,
                      double tail_probability, const double[::1] cut_positions):
    """Return the row of PosteriorMixtures.compute_summaries for one `log_density`, as a list.

    It avoids the overhead of creating arrays.
    """
    cdef Window window
    find_window(&log_density[0], theta.shape[0], max_log_drop, 0, STEPS_PER_SD, &window)
    cdef Py_ssize_t padded_fine_count = window.width * window.refinement
    cdef Py_ssize_t column_count = FIRST_CUT + cut_positions.shape[0]
    cdef double *summary = <double *> calloc(column_count + 3 * padded_fine_count, sizeof(double))
    if not summary:
        raise MemoryError
    cdef double *mass = summary + column_count
    cdef double *scratch = mass + padded_fine_count
    try:
        add_normalized_density(&log_density[window.start], window.width - STENCIL_SIZE,
                               window.refinement, scratch, mass)
        fill_summary(&theta[0], mass, window, tail_probability, cut_positions, scratch, summary)
        return [value for value in summary[:column_count]]
    finally:
        free(summary)
