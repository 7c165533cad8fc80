"""The log posterior with theta summed out over a uniform grid, and its gradient.

With quadrature nodes X[q] and the normalized prior A[q] of a pattern's population,

    P(pattern) = sum over q of A[q] * product over the pattern's table rows r of P(r | X[q]).

The gradient traverses the same products in reverse. Adding each pattern's posterior to each of its
rows gives the expected counts of Bock & Aitkin (1981), and the gradient is that of the
complete-data log-likelihood at those counts. It treats the nodes as constants: they follow the
populations, but that changes only the quadrature error.
"""
cimport cython
from libc.math cimport INFINITY, M_LN2, isfinite, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fastirt.kernels.model.families cimport Item, add_item_gradient, fill_probabilities
from fastirt.kernels.model.latent_density cimport compute_standard_normal_log_density
from fastirt.kernels.model.transforms cimport WORKSPACE_VALUES_PER_PARAMETER
from fastirt.kernels.numerics.alignment cimport allocate_aligned
from fastirt.kernels.numerics.simd cimport (
    DOUBLE_LANES, cast_from_bits, cast_to_bits, cloned_double, cloned_void, compute_exp_nonpositive,
    compute_log_positive, compute_sum, prevent_loop_vectorization, sum_lanes,
)

import numpy as np

cdef enum:
    MAX_NODES = 2048  # the length of the rows on the stack
    ROWS_PER_RESCALE = 12  # multiplications between two rescalings, which prevent underflow
    EXPONENT_BIAS = 1023  # of an IEEE 754 double
    MIN_BIASED_EXPONENT = 60  # at or below it, every term of a sum has lost digits to underflow
    BATCH_SIZE = 16  # patterns, or populations, that go through each stage together

cdef double COVERED_SDS = 3.5  # the grid reaches this far from the mean of a large population

MAX_NODE_COUNT = MAX_NODES
LANE_COUNT = DOUBLE_LANES
WEIGHT_PADDING = BATCH_SIZE

# Pointers to the arrays of MarginalLikelihood with the same names; see likelihood.pxd.
cdef struct Workspace:
    const Py_ssize_t *pattern_offsets
    const int *table_rows
    const unsigned int *population_indices
    const double *weights
    const double *probabilities
    double *expected_counts  # NULL if the gradient is not required
    double *joint
    double *prior
    double *posterior

cdef struct NormalPopulation:
    double mean
    double inverse_sd
    double mean_gradient  # of the log-likelihood
    double sd_gradient  # of the log-likelihood


cdef inline void sum_by_lane(const double *row, Py_ssize_t node_count,
                             double *lane_sums) noexcept nogil:
    """Reduce `row` to DOUBLE_LANES partial sums in `lane_sums`."""
    cdef Py_ssize_t block, lane
    for lane in range(DOUBLE_LANES):
        lane_sums[lane] = row[lane]
    for block in range(1, node_count // DOUBLE_LANES):
        for lane in range(DOUBLE_LANES):
            lane_sums[lane] += row[block * DOUBLE_LANES + lane]


cdef inline double compute_joint(const Workspace *workspace, Py_ssize_t pattern,
                                 Py_ssize_t node_count, double *joint,
                                 double *lane_sums) noexcept nogil:
    """Write P(pattern, node) / 2^e to `joint` and its partial sums to `lane_sums`; return e."""
    cdef double product[MAX_NODES]
    cdef const double *factor = (
        workspace.prior + workspace.population_indices[pattern] % BATCH_SIZE * node_count)
    cdef double scale
    cdef double total_exponent = 0
    cdef uint64_t exponent
    cdef Py_ssize_t entry = workspace.pattern_offsets[pattern]
    cdef Py_ssize_t end = workspace.pattern_offsets[pattern + 1]
    cdef Py_ssize_t next_rescale, node
    for node in range(node_count):
        product[node] = factor[node]
    while True:
        next_rescale = min(entry + ROWS_PER_RESCALE, end)
        while entry < next_rescale:
            prevent_loop_vectorization()
            factor = workspace.probabilities + workspace.table_rows[entry] * node_count
            for node in range(node_count):
                product[node] *= factor[node]
            entry += 1
        for node in range(node_count):
            joint[node] = product[node]
        if entry == end:
            break
        # Divide by the power of 2 just below the sum, which is exact.
        exponent = cast_to_bits(compute_sum(joint, node_count)) >> 52 & 2047
        scale = (cast_from_bits((2 * EXPONENT_BIAS - exponent) << 52)
                 if exponent > MIN_BIASED_EXPONENT else 0)
        total_exponent += <Py_ssize_t> exponent - EXPONENT_BIAS
        for node in range(node_count):
            product[node] *= scale
    sum_by_lane(product, node_count, lane_sums)
    return total_exponent


cdef inline void add_expected_counts(const Workspace *workspace, Py_ssize_t pattern,
                                     Py_ssize_t node_count, const double *joint,
                                     double scale) noexcept nogil:
    """Add the weighted posterior `joint * scale` to the population and the rows of `pattern`."""
    cdef double posterior[MAX_NODES]
    cdef double *counts = (
        workspace.posterior + workspace.population_indices[pattern] % BATCH_SIZE * node_count)
    cdef Py_ssize_t entry, node
    for node in range(node_count):
        posterior[node] = joint[node] * scale
    for node in range(node_count):
        counts[node] += posterior[node]
    for entry in range(workspace.pattern_offsets[pattern], workspace.pattern_offsets[pattern + 1]):
        prevent_loop_vectorization()
        counts = workspace.expected_counts + workspace.table_rows[entry] * node_count
        for node in range(node_count):
            counts[node] += posterior[node]


cdef inline double evaluate_patterns(const Workspace *workspace, Py_ssize_t first, Py_ssize_t end,
                                     Py_ssize_t node_count) noexcept nogil:
    """Return the log-likelihood of the patterns `first:end`, and add their expected counts.

    Each stage runs for a batch of patterns, because one pattern's stages form a dependency chain.
    """
    cdef double lane_sums[BATCH_SIZE][DOUBLE_LANES]
    cdef double marginals[BATCH_SIZE]  # P(pattern) / 2^e; 1 beyond the last pattern
    cdef double weighted_terms[BATCH_SIZE]  # weight * log(marginal), then weight / marginal
    cdef double log_likelihoods[BATCH_SIZE]
    cdef double total_exponent = 0
    cdef Py_ssize_t pattern_count, k
    for k in range(BATCH_SIZE):
        log_likelihoods[k] = 0
    while first < end:
        pattern_count = min(<Py_ssize_t> BATCH_SIZE, end - first)
        for k in range(pattern_count):
            total_exponent += workspace.weights[first + k] * compute_joint(
                workspace, first + k, node_count, workspace.joint + k * node_count, lane_sums[k])
        for k in range(BATCH_SIZE):
            marginals[k] = 1
        for k in range(pattern_count):
            prevent_loop_vectorization()
            marginals[k] = sum_lanes(lane_sums[k])
        for k in range(BATCH_SIZE):
            weighted_terms[k] = workspace.weights[first + k] * compute_log_positive(marginals[k])
            log_likelihoods[k] += weighted_terms[k] if marginals[k] > 1e-290 else -INFINITY
        if workspace.expected_counts:
            for k in range(BATCH_SIZE):
                weighted_terms[k] = workspace.weights[first + k] / marginals[k]
            for k in range(pattern_count):
                add_expected_counts(workspace, first + k, node_count,
                                    workspace.joint + k * node_count, weighted_terms[k])
        first += pattern_count
    return compute_sum(log_likelihoods, BATCH_SIZE) + total_exponent * M_LN2


cdef inline void fill_priors(const Workspace *workspace, const NormalPopulation *populations,
                             Py_ssize_t population_count, const double *nodes,
                             Py_ssize_t node_count) noexcept nogil:
    """Set `workspace.prior` to the densities of `populations` at `nodes`, each summing to 1."""
    cdef double density[MAX_NODES]
    cdef double lane_sums[BATCH_SIZE][DOUBLE_LANES]
    cdef double normalizers[BATCH_SIZE]
    cdef double z, normalizer
    cdef Py_ssize_t k, node
    for k in range(population_count):
        prevent_loop_vectorization()
        for node in range(node_count):
            z = (nodes[node] - populations[k].mean) * populations[k].inverse_sd
            density[node] = compute_exp_nonpositive(compute_standard_normal_log_density(z))
        for node in range(node_count):
            workspace.prior[k * node_count + node] = density[node]
        sum_by_lane(density, node_count, lane_sums[k])
    for k in range(population_count):
        prevent_loop_vectorization()
        normalizers[k] = 1 / sum_lanes(lane_sums[k])
    for k in range(population_count):
        prevent_loop_vectorization()
        normalizer = normalizers[k]
        for node in range(node_count):
            workspace.prior[k * node_count + node] *= normalizer


cdef inline void backpropagate_priors(const Workspace *workspace, NormalPopulation *populations,
                                      const double *population_sizes, Py_ssize_t population_count,
                                      const double *nodes, Py_ssize_t node_count) noexcept nogil:
    """Set the gradients in `populations`, and reset `workspace.posterior` to 0.

    With the standardized nodes z and excess = posterior - population size * prior, the derivative
    is sum(excess * z) / sd for the mean, and sum(excess * z^2) / sd for the sd.
    """
    cdef double mean_terms[MAX_NODES]
    cdef double sd_terms[MAX_NODES]  # holds z until the second loop over nodes
    cdef double lane_sums[BATCH_SIZE][2][DOUBLE_LANES]
    cdef Py_ssize_t k, node
    for k in range(population_count):
        prevent_loop_vectorization()
        for node in range(node_count):
            sd_terms[node] = (nodes[node] - populations[k].mean) * populations[k].inverse_sd
            mean_terms[node] = (
                workspace.posterior[k * node_count + node]
                - population_sizes[k] * workspace.prior[k * node_count + node]) * sd_terms[node]
        for node in range(node_count):
            sd_terms[node] *= mean_terms[node]
            workspace.posterior[k * node_count + node] = 0
        sum_by_lane(mean_terms, node_count, lane_sums[k][0])
        sum_by_lane(sd_terms, node_count, lane_sums[k][1])
    for k in range(population_count):
        prevent_loop_vectorization()
        populations[k].mean_gradient = sum_lanes(lane_sums[k][0]) * populations[k].inverse_sd
        populations[k].sd_gradient = sum_lanes(lane_sums[k][1]) * populations[k].inverse_sd


cdef inline double evaluate_batch(const Workspace *workspace, NormalPopulation *populations,
                                  const Py_ssize_t *population_offsets,
                                  const double *population_sizes, Py_ssize_t population_count,
                                  const double *nodes, Py_ssize_t node_count) noexcept nogil:
    """Return the log-likelihood of the patterns of up to BATCH_SIZE `populations`."""
    fill_priors(workspace, populations, population_count, nodes, node_count)
    cdef double log_likelihood = evaluate_patterns(
        workspace, population_offsets[0], population_offsets[population_count], node_count)
    if workspace.expected_counts:
        backpropagate_priors(workspace, populations, population_sizes, population_count, nodes,
                             node_count)
    return log_likelihood


cdef cloned_double dispatch_batch(Workspace workspace, NormalPopulation *populations,
                                  const Py_ssize_t *offsets, const double *sizes,
                                  Py_ssize_t population_count, const double *nodes,
                                  Py_ssize_t node_count) noexcept nogil:
    """Call evaluate_batch with a constant `node_count`, which keeps a row in registers."""
    if node_count == 16:
        return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes, 16)
    if node_count == 24:
        return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes, 24)
    if node_count == 32:
        return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes, 32)
    if node_count == 40:
        return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes, 40)
    if node_count == 48:
        return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes, 48)
    if node_count == 56:
        return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes, 56)
    if node_count == 64:
        return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes, 64)
    return evaluate_batch(&workspace, populations, offsets, sizes, population_count, nodes,
                          node_count)


cdef cloned_void fill_product_rows(const int *factors, Py_ssize_t first_row, Py_ssize_t end_row,
                                   double *probabilities, Py_ssize_t node_count) noexcept nogil:
    """Set each of the rows `first_row:end_row` to the product of its two `factors`."""
    cdef double product[DOUBLE_LANES]
    cdef const double *left
    cdef const double *right
    cdef Py_ssize_t row, block, lane
    for row in range(first_row, end_row):
        left = probabilities + factors[0] * node_count
        right = probabilities + factors[1] * node_count
        factors += 2
        for block in range(node_count // DOUBLE_LANES):
            for lane in range(DOUBLE_LANES):
                product[lane] = (left[block * DOUBLE_LANES + lane]
                                 * right[block * DOUBLE_LANES + lane])
            for lane in range(DOUBLE_LANES):
                probabilities[row * node_count + block * DOUBLE_LANES + lane] = product[lane]


cdef cloned_void backpropagate_product_rows(const int *factors, Py_ssize_t first_row,
                                            Py_ssize_t end_row, double *expected_counts,
                                            Py_ssize_t node_count) noexcept nogil:
    """Add the counts of the rows `first_row:end_row` to those of their `factors`, last first."""
    cdef double counts[DOUBLE_LANES]
    cdef double *left
    cdef double *right
    cdef Py_ssize_t row, block, lane
    for row in range(end_row - 1, first_row - 1, -1):
        left = expected_counts + factors[2 * (row - first_row)] * node_count
        right = expected_counts + factors[2 * (row - first_row) + 1] * node_count
        for block in range(node_count // DOUBLE_LANES):
            for lane in range(DOUBLE_LANES):
                counts[lane] = expected_counts[row * node_count + block * DOUBLE_LANES + lane]
            for lane in range(DOUBLE_LANES):
                left[block * DOUBLE_LANES + lane] += counts[lane]
            for lane in range(DOUBLE_LANES):
                right[block * DOUBLE_LANES + lane] += counts[lane]


cdef double compute_grid_scale(MarginalLikelihood likelihood) noexcept nogil:
    """Return the reference sd, or more if the persons of a population would lie beyond the grid.

    A population that the grid truncates has the same likelihood with any larger sd or more distant
    mean, so a chain that entered that region would not leave it.
    """
    cdef const double *values = &likelihood.values[0]
    cdef double scale = values[likelihood.reference_sd_index]
    cdef double grid_min = likelihood.grid[0]
    cdef double grid_max = likelihood.grid[likelihood.grid.shape[0] - 1]
    cdef double offset, sd, size, half_range
    cdef Py_ssize_t population
    for population in range(likelihood.population_sizes.shape[0]):
        offset = (values[likelihood.parameters.first_mean_index + population]
                  - values[likelihood.reference_mean_index])
        sd = values[likelihood.parameters.sd_value_indices[population]]
        if (offset - COVERED_SDS * sd < scale * grid_min
                or offset + COVERED_SDS * sd > scale * grid_max):
            # A small population has a smaller range, and its poorly determined sd must not
            # coarsen the grid for all populations.
            size = likelihood.population_sizes[population]
            half_range = sd * min(sqrt(3 * log(max(size, 1.0))), COVERED_SDS)
            scale = max(scale, (offset - half_range) / grid_min, (offset + half_range) / grid_max)
    return scale


cdef inline const int *get_product_factors(MarginalLikelihood likelihood) noexcept nogil:
    """Return the address of `likelihood.product_factors`, or NULL if there are none."""
    return &likelihood.product_factors[0, 0] if likelihood.product_factors.shape[0] else NULL


cdef void tabulate_probabilities(MarginalLikelihood likelihood) noexcept nogil:
    """Set `likelihood.nodes` and `likelihood.probabilities` from `likelihood.values`."""
    cdef const double *values = &likelihood.values[0]
    cdef double *nodes = &likelihood.nodes[0]
    cdef double *probabilities = &likelihood.probabilities[0, 0]
    cdef double scale = compute_grid_scale(likelihood)
    cdef Py_ssize_t node_count = likelihood.grid.shape[0]
    cdef Py_ssize_t node, item_index, first_row
    cdef Item item
    for node in range(node_count):
        nodes[node] = values[likelihood.reference_mean_index] + scale * likelihood.grid[node]
    for item_index in range(likelihood.items.item_count):
        item = likelihood.items.get_item(values, item_index)
        first_row = likelihood.items.get_item_category_index(item_index, 0)
        fill_probabilities(&item, nodes, node_count, probabilities + first_row * node_count)
    fill_product_rows(get_product_factors(likelihood), likelihood.items.total_category_count,
                      likelihood.probabilities.shape[0], probabilities, node_count)


cdef inline Workspace create_workspace(MarginalLikelihood likelihood,
                                       bint with_gradient) noexcept nogil:
    """Return pointers to the arrays of `likelihood`."""
    cdef Workspace workspace
    workspace.pattern_offsets = &likelihood.pattern_offsets[0]
    workspace.table_rows = &likelihood.table_rows[0]
    workspace.population_indices = &likelihood.population_indices[0]
    workspace.weights = &likelihood.weights[0]
    workspace.probabilities = &likelihood.probabilities[0, 0]
    workspace.expected_counts = &likelihood.expected_counts[0, 0] if with_gradient else NULL
    workspace.joint = &likelihood.joint[0, 0]
    workspace.prior = &likelihood.prior[0, 0]
    workspace.posterior = &likelihood.posterior[0, 0]
    return workspace


cdef double evaluate_populations(MarginalLikelihood likelihood, bint with_gradient) noexcept nogil:
    """Return the log-likelihood of all patterns.

    If `with_gradient`, accumulate the expected counts and the gradient of the means and sds.
    """
    cdef Workspace workspace = create_workspace(likelihood, with_gradient)
    cdef NormalPopulation populations[BATCH_SIZE]
    cdef const double *values = &likelihood.values[0]
    cdef double *gradient = &likelihood.value_gradient[0]
    cdef const Py_ssize_t *sd_indices = &likelihood.parameters.sd_value_indices[0]
    cdef Py_ssize_t first_mean_index = likelihood.parameters.first_mean_index
    cdef Py_ssize_t population_count = likelihood.population_sizes.shape[0]
    cdef Py_ssize_t first = 0
    cdef Py_ssize_t batch_size, k
    cdef double log_likelihood = 0
    while first < population_count:
        batch_size = min(<Py_ssize_t> BATCH_SIZE, population_count - first)
        for k in range(batch_size):
            populations[k].mean = values[first_mean_index + first + k]
            populations[k].inverse_sd = 1 / values[sd_indices[first + k]]
        log_likelihood += dispatch_batch(
            workspace, populations, &likelihood.population_offsets[first],
            &likelihood.population_sizes[first], batch_size, &likelihood.nodes[0],
            likelihood.grid.shape[0])
        if with_gradient:
            for k in range(batch_size):
                gradient[first_mean_index + first + k] += populations[k].mean_gradient
                gradient[sd_indices[first + k]] += populations[k].sd_gradient
        first += batch_size
    return log_likelihood


cdef void add_item_gradients(MarginalLikelihood likelihood) noexcept nogil:
    """Add the gradient of the item parameters, from `likelihood.expected_counts`."""
    cdef const double *probabilities = &likelihood.probabilities[0, 0]
    cdef double *expected_counts = &likelihood.expected_counts[0, 0]
    cdef double *gradient = &likelihood.value_gradient[0]
    cdef Py_ssize_t node_count = likelihood.grid.shape[0]
    cdef Py_ssize_t item_index, offset
    cdef Item item
    backpropagate_product_rows(
        get_product_factors(likelihood), likelihood.items.total_category_count,
        likelihood.expected_counts.shape[0], expected_counts, node_count)
    for item_index in range(likelihood.items.item_count):
        item = likelihood.items.get_item(&likelihood.values[0], item_index)
        offset = likelihood.items.get_item_category_index(item_index, 0) * node_count
        add_item_gradient(&item, &likelihood.nodes[0], node_count, probabilities + offset,
                          expected_counts + offset,
                          gradient + likelihood.items.get_slope_index(item_index),
                          gradient + likelihood.items.get_intercept_index(item_index),
                          gradient + likelihood.items.get_log_guessing_index(item_index))


cdef allocate_aligned_rows(Py_ssize_t row_count, Py_ssize_t node_count):
    """Return a matrix of zeros whose rows start on cache lines."""
    return allocate_aligned(np.zeros, row_count * node_count).reshape(row_count, node_count)


@cython.final
cdef class MarginalLikelihood:
    """One thread's workspace for the marginal posterior of `parameters`.

    Parameters
    ----------
    items : ItemSet
        The structure of the test.
    parameters : ParameterMap
        The values and priors of the free parameters.
    patterns : CompressedPatterns
        Its attributes are described in likelihood.pxd.
    grid : ndarray
        Evenly spaced nodes in standard units: a multiple of LANE_COUNT, at most MAX_NODE_COUNT.
    reference_mean_index, reference_sd_index : int
        The indices of the values that locate and scale the grid.
    """

    def __init__(self, *, ItemSet items, ParameterMap parameters, patterns, grid,
                 Py_ssize_t reference_mean_index, Py_ssize_t reference_sd_index):
        node_count = len(grid)
        if node_count % DOUBLE_LANES or node_count > MAX_NODES:
            raise ValueError(f"grid has {node_count} nodes; expected a multiple of {LANE_COUNT} "
                             f"up to {MAX_NODE_COUNT}")
        self.items = items
        self.parameters = parameters

        self.pattern_offsets = patterns.pattern_offsets
        self.table_rows = patterns.table_rows
        self.product_factors = patterns.product_factors
        self.weights = patterns.weights
        self.population_indices = patterns.population_indices
        self.population_offsets = patterns.population_offsets
        self.population_sizes = patterns.population_sizes
        self.intercept_corrections = patterns.intercept_corrections

        self.grid = grid
        self.reference_mean_index = reference_mean_index
        self.reference_sd_index = reference_sd_index
        self.nodes = allocate_aligned_rows(1, node_count)[0]

        row_count = items.total_category_count + len(patterns.product_factors)
        self.probabilities = allocate_aligned_rows(row_count, node_count)
        self.expected_counts = allocate_aligned_rows(row_count, node_count)
        batch_rows = allocate_aligned_rows(3 * BATCH_SIZE, node_count)
        self.joint = batch_rows[:BATCH_SIZE]
        self.prior = batch_rows[BATCH_SIZE:2 * BATCH_SIZE]
        self.posterior = batch_rows[2 * BATCH_SIZE:]

        self.free_parameters = np.zeros(parameters.free_count)
        self.jacobian_workspace = np.zeros(WORKSPACE_VALUES_PER_PARAMETER * parameters.free_count)
        self.values = np.zeros(parameters.value_count)
        self.value_gradient = np.zeros(parameters.value_count)

    cdef double evaluate_log_likelihood(self, bint with_gradient) noexcept nogil:
        cdef const double *intercepts = &self.values[self.items.get_intercept_index(0)]
        cdef double *intercept_gradient = &self.value_gradient[self.items.get_intercept_index(0)]
        cdef Py_ssize_t threshold
        tabulate_probabilities(self)
        if with_gradient:
            memset(&self.expected_counts[0, 0], 0,
                   self.expected_counts.shape[0] * self.grid.shape[0] * sizeof(double))
        cdef double log_likelihood = evaluate_populations(self, with_gradient)
        for threshold in range(self.intercept_corrections.shape[0]):
            log_likelihood += self.intercept_corrections[threshold] * intercepts[threshold]
            intercept_gradient[threshold] += self.intercept_corrections[threshold]
        if with_gradient:
            add_item_gradients(self)
        return log_likelihood

    cdef double evaluate_log_density(self, const double *position, double *gradient) noexcept nogil:
        cdef double *free_parameters = &self.free_parameters[0]
        cdef double *jacobian_workspace = &self.jacobian_workspace[0]
        cdef double *values = &self.values[0]
        cdef double *value_gradient = &self.value_gradient[0]
        # The sum of the log Jacobian, the log prior and the log-likelihood.
        cdef double log_density = self.parameters.transform.constrain_parameters(
            position, free_parameters, jacobian_workspace)
        self.parameters.fill_values(free_parameters, values)
        memset(value_gradient, 0, self.parameters.value_count * sizeof(double))
        log_density += self.parameters.compute_log_prior(values,
                                                         value_gradient if gradient else NULL)
        log_density += self.evaluate_log_likelihood(gradient != NULL)
        if gradient:
            self.parameters.backpropagate_gradient(value_gradient, gradient)
            self.parameters.transform.backpropagate_gradient(free_parameters, jacobian_workspace,
                                                             gradient)
        return log_density if isfinite(log_density) else -INFINITY

    def evaluate_log_densities(self, const double[:, ::1] positions, double[:, ::1] gradients=None):
        """Return the log posterior at each row of `positions`, and fill `gradients` if given."""
        result = np.empty(positions.shape[0])
        cdef double[::1] log_densities = result
        cdef bint with_gradient = gradients is not None
        cdef Py_ssize_t row
        with nogil:
            for row in range(positions.shape[0]):
                log_densities[row] = self.evaluate_log_density(
                    &positions[row, 0], &gradients[row, 0] if with_gradient else NULL)
        return result
