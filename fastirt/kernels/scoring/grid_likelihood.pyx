"""Log-likelihoods of responses on a grid of theta.

The log probabilities of a block of items are tabulated once, and each person's log-likelihood is a
sum of rows of that table. Person i needs only the window of `window_widths[i]` nodes that begins
at `window_starts[i]`.
"""
cimport cython
from libc.stdint cimport int32_t

from fastirt.kernels.model.families cimport Item, ItemSet, fill_probabilities
from fastirt.kernels.model.latent_density cimport compute_normal_log_density
from fastirt.kernels.numerics.alignment cimport allocate_aligned
from fastirt.kernels.numerics.simd cimport (
    DOUBLE_LANES, cloned_void, compute_log_positive, prevent_loop_vectorization, round_up_to_lanes,
)

import numpy as np

cdef enum:
    MAX_TABLE_SIZE = 40960  # doubles tabulated at a time, so that they stay in the level 2 cache
    MAX_CHUNK_WIDTH = 56  # nodes that are summed in one pass over a person's responses

# The items whose log probabilities are in the table, and the nodes at which they were evaluated.
cdef struct TableBlock:
    Py_ssize_t first_item
    Py_ssize_t end_item
    Py_ssize_t first_node
    Py_ssize_t node_count


cdef cloned_void convert_to_logs(double *probabilities, Py_ssize_t count) noexcept nogil:
    """Replace `probabilities` by their logarithms, after clipping them at 1e-300."""
    cdef Py_ssize_t i
    for i in range(count):
        probabilities[i] = compute_log_positive(
            probabilities[i] if probabilities[i] > 1e-300 else 1e-300)


cdef inline void sum_row_chunk(const double *table, Py_ssize_t stride, const int32_t *rows,
                               Py_ssize_t row_count, Py_ssize_t first_row, const double *initial,
                               double *out, Py_ssize_t width) noexcept nogil:
    """Compute sum_table_rows for a constant `width`, which keeps the sums in registers."""
    cdef double sums[MAX_CHUNK_WIDTH]
    cdef const double *row
    cdef Py_ssize_t node, k
    for node in range(width):
        sums[node] = initial[node]
    for k in range(row_count):
        prevent_loop_vectorization()
        row = table + (rows[k] - first_row) * stride
        for node in range(width):
            sums[node] += row[node]
    for node in range(width):
        out[node] = sums[node]


cdef cloned_void sum_table_rows(const double *table, Py_ssize_t stride, const int32_t *rows,
                                Py_ssize_t row_count, Py_ssize_t first_row, const double *initial,
                                double *out, Py_ssize_t width) noexcept nogil:
    """Set out = initial + the sum of `rows` of `table`, which begins with the row `first_row`.

    `width`, the number of nodes, is a multiple of DOUBLE_LANES.
    """
    while width >= MAX_CHUNK_WIDTH:
        sum_row_chunk(table, stride, rows, row_count, first_row, initial, out, MAX_CHUNK_WIDTH)
        table += <Py_ssize_t> MAX_CHUNK_WIDTH
        initial += <Py_ssize_t> MAX_CHUNK_WIDTH
        out += <Py_ssize_t> MAX_CHUNK_WIDTH
        width -= MAX_CHUNK_WIDTH
    if width == 48:
        sum_row_chunk(table, stride, rows, row_count, first_row, initial, out, 48)
    elif width == 40:
        sum_row_chunk(table, stride, rows, row_count, first_row, initial, out, 40)
    elif width == 32:
        sum_row_chunk(table, stride, rows, row_count, first_row, initial, out, 32)
    elif width == 24:
        sum_row_chunk(table, stride, rows, row_count, first_row, initial, out, 24)
    elif width == 16:
        sum_row_chunk(table, stride, rows, row_count, first_row, initial, out, 16)
    elif width == 8:
        sum_row_chunk(table, stride, rows, row_count, first_row, initial, out, 8)


cdef Py_ssize_t find_lower_bound(const int32_t *sorted_values, Py_ssize_t low, Py_ssize_t high,
                                 Py_ssize_t limit) noexcept nogil:
    """Return the first index in `low:high` whose value is at least `limit`, or else `high`."""
    cdef Py_ssize_t middle
    if low == high or sorted_values[high - 1] < limit:
        return high
    while low < high:
        middle = (low + high) // 2
        if sorted_values[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return low


@cython.final
cdef class ResponseLikelihood:
    """The likelihood of some persons' responses to `items` at the nodes `theta`.

    Person i has the responses item_category_index[row_offsets[i]:row_offsets[i + 1]], in ascending
    order. The length of `theta` is a multiple of DOUBLE_LANES.
    """

    cdef ItemSet items
    cdef const double[::1] theta
    cdef const Py_ssize_t[::1] row_offsets
    cdef const int32_t[::1] item_category_index
    cdef unsigned char[::1] is_observed  # for each item category, in these persons' responses
    cdef Py_ssize_t[::1] next_entries  # each person's first response that has not been added
    cdef double[::1] table  # log P(item category | node) for one TableBlock

    def __init__(self, ItemSet items, theta, row_offsets, item_category_index):
        cdef Py_ssize_t node_count = len(theta)
        cdef Py_ssize_t entry
        self.items = items
        self.theta = theta
        self.row_offsets = row_offsets
        self.item_category_index = item_category_index
        self.is_observed = np.zeros(items.total_category_count, np.uint8)
        self.next_entries = np.empty(len(row_offsets), np.intp)
        table_size = max(items.max_category_count * node_count,
                         min(<Py_ssize_t> MAX_TABLE_SIZE, items.total_category_count * node_count))
        self.table = allocate_aligned(np.empty, table_size)
        with nogil:
            for entry in range(self.item_category_index.shape[0]):
                self.is_observed[self.item_category_index[entry]] = True

    def evaluate_log_density(self, const double[::1] values, const double[::1] log_prior,
                             const Py_ssize_t[::1] window_starts,
                             const Py_ssize_t[::1] window_widths, double[:, ::1] out):
        """Write `log_prior` + the log-likelihood at `values` to each person's window of `out`.

        Nodes next to a window may be overwritten. Each sum runs in the order of the item
        categories, so its rounding does not depend on the other persons.
        """
        cdef Py_ssize_t person_count = out.shape[0]
        cdef Py_ssize_t first_node = self.theta.shape[0]
        cdef Py_ssize_t end_node = 0
        cdef Py_ssize_t person
        cdef TableBlock block
        with nogil:
            for person in range(person_count):
                first_node = min(first_node, window_starts[person])
                end_node = max(end_node, window_starts[person] + window_widths[person])
                self.next_entries[person] = self.row_offsets[person]
            block.first_node = first_node - first_node % DOUBLE_LANES
            block.node_count = round_up_to_lanes(end_node) - block.first_node
            block.end_item = 0
            while person_count and block.end_item < self.items.item_count:
                self.tabulate_next_block(&values[0], &block)
                self.add_block(block, log_prior, window_starts, window_widths, out)

    cdef inline void tabulate_next_block(self, const double *values,
                                         TableBlock *block) noexcept nogil:
        """Advance `block` to as many further items as fit in the table, and tabulate them."""
        cdef Py_ssize_t first_row = self.items.get_item_category_index(block.end_item, 0)
        cdef Py_ssize_t start, end
        block.first_item = block.end_item
        while block.end_item < self.items.item_count:
            start = self.items.get_item_category_index(block.end_item, 0) - first_row
            end = self.items.get_item_category_index(block.end_item + 1, 0) - first_row
            if end * block.node_count > self.table.shape[0]:
                break
            self.tabulate_item(values, block.end_item, &self.theta[block.first_node],
                               block.node_count, &self.table[start * block.node_count])
            block.end_item += 1

    cdef void tabulate_item(self, const double *values, Py_ssize_t item_index, const double *theta,
                            Py_ssize_t node_count, double *out) noexcept nogil:
        """Write log P(category | theta) to `out` for the observed categories of one item."""
        cdef Item item = self.items.get_item(values, item_index)
        cdef const unsigned char *is_observed = &self.is_observed[
            self.items.get_item_category_index(item_index, 0)]
        cdef bint has_probabilities = False
        cdef Py_ssize_t category
        for category in range(item.threshold_count + 1):
            if is_observed[category]:
                if not has_probabilities:
                    fill_probabilities(&item, theta, node_count, out)
                    has_probabilities = True
                convert_to_logs(out + category * node_count, node_count)

    cdef inline void add_block(self, TableBlock block, const double[::1] log_prior,
                               const Py_ssize_t[::1] window_starts,
                               const Py_ssize_t[::1] window_widths,
                               double[:, ::1] out) noexcept nogil:
        """Add the responses to the items of `block` to `out`; the first block adds `log_prior`."""
        cdef const int32_t *rows = (
            &self.item_category_index[0] if self.item_category_index.shape[0] else NULL)
        cdef Py_ssize_t first_row = self.items.get_item_category_index(block.first_item, 0)
        cdef Py_ssize_t end_row = self.items.get_item_category_index(block.end_item, 0)
        cdef bint is_first_block = block.first_item == 0
        cdef Py_ssize_t person, start, end, first_node, width
        cdef double *window
        for person in range(out.shape[0]):
            start = self.next_entries[person]
            # A person has at most one response to each item.
            end = min(self.row_offsets[person + 1], start + block.end_item - block.first_item)
            end = find_lower_bound(rows, start, end, end_row)
            if end > start or is_first_block:
                first_node = window_starts[person] - window_starts[person] % DOUBLE_LANES
                width = (round_up_to_lanes(window_starts[person] + window_widths[person])
                         - first_node)
                window = &out[person, first_node]
                sum_table_rows(
                    &self.table[first_node - block.first_node], block.node_count, rows + start,
                    end - start, first_row,
                    &log_prior[first_node] if is_first_block else <const double *> window, window,
                    width)
            self.next_entries[person] = end


cdef cloned_void add_normal_log_prior(const double *theta, Py_ssize_t node_count, double mean,
                                      double sd, double *out) noexcept nogil:
    """Add the log density of normal(`mean`, `sd`) at `theta` to `out`."""
    cdef double half_precision = 0.5 / (sd * sd)
    cdef double log_sd = compute_log_positive(sd)
    cdef Py_ssize_t node
    for node in range(node_count):
        out[node] += compute_normal_log_density(theta[node], mean, half_precision, log_sd)


def add_normal_log_priors(const double[::1] theta, const double[::1] mean, const double[::1] sd,
                          const Py_ssize_t[::1] window_starts, const Py_ssize_t[::1] window_widths,
                          double[:, ::1] out):
    """Add the log density of normal(mean[i], sd[i]) at `theta` to person i's window of `out`.

    The constant -log(2 pi) / 2 is omitted.
    """
    cdef Py_ssize_t person, start
    with nogil:
        for person in range(out.shape[0]):
            start = window_starts[person]
            add_normal_log_prior(&theta[start], window_widths[person], mean[person], sd[person],
                                 &out[person, start])
