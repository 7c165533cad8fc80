cdef enum:
    MAX_CATEGORY_COUNT = 255

# The parameters of one item.
cdef struct Item:
    Py_ssize_t threshold_count  # the number of response categories, minus 1
    bint is_adjacent            # adjacent-category logits if true, otherwise cumulative logits
    bint has_guessing           # a dichotomous item with a lower asymptote
    double slope                # the discrimination
    const double *intercepts    # one for each threshold
    double log_guessing         # the log of the lower asymptote; used only if has_guessing


cdef class ItemSet:
    cdef readonly Py_ssize_t item_count            # the number of items
    cdef readonly Py_ssize_t threshold_count       # summed over items
    cdef readonly Py_ssize_t total_category_count  # summed over items
    cdef readonly Py_ssize_t max_category_count    # of any one item
    cdef const Py_ssize_t[::1] threshold_offsets   # each item's first threshold, then the total
    cdef const unsigned char[::1] is_adjacent      # for each item; see Item
    cdef const unsigned char[::1] has_guessing     # for each item; see Item

    # A vector of values starts with the packed item parameters: all slopes, all intercepts, then
    # all log lower asymptotes. Only the next three methods depend on that order.
    cdef inline Py_ssize_t get_slope_index(self, Py_ssize_t item_index) noexcept nogil:
        return item_index

    cdef inline Py_ssize_t get_intercept_index(self, Py_ssize_t item_index) noexcept nogil:
        """Return the index of the first intercept of the item `item_index`."""
        return self.item_count + self.threshold_offsets[item_index]

    cdef inline Py_ssize_t get_log_guessing_index(self, Py_ssize_t item_index) noexcept nogil:
        return self.item_count + self.threshold_count + item_index

    cdef inline Item get_item(self, const double *values, Py_ssize_t item_index) noexcept nogil:
        """Return the parameters of the item `item_index`. The result points into `values`."""
        cdef Item item
        item.threshold_count = (self.threshold_offsets[item_index + 1]
                                - self.threshold_offsets[item_index])
        item.is_adjacent = self.is_adjacent[item_index]
        item.has_guessing = self.has_guessing[item_index]
        item.slope = values[self.get_slope_index(item_index)]
        item.intercepts = values + self.get_intercept_index(item_index)
        item.log_guessing = values[self.get_log_guessing_index(item_index)]
        return item

    cdef inline Py_ssize_t get_item_category_index(self, Py_ssize_t item_index,
                                                   Py_ssize_t category_index) noexcept nogil:
        """Return the index of an item's category among the categories of all items."""
        return self.threshold_offsets[item_index] + item_index + category_index


# Sets out[k * theta_count + i] = P(category k | theta[i]), with full relative precision down to
# probabilities of 1e-260.
cdef void fill_probabilities(const Item *item, const double *theta, Py_ssize_t theta_count,
                             double *out) noexcept nogil

# Adds the gradient of sum(counts * log(probabilities)) to the last three arguments. `probabilities`
# is the output of fill_probabilities, and `theta_count` is a multiple of DOUBLE_LANES.
cdef void add_item_gradient(const Item *item, const double *theta, Py_ssize_t theta_count,
                            const double *probabilities, const double *counts,
                            double *slope_gradient, double *intercept_gradient,
                            double *log_guessing_gradient) noexcept nogil


# The linear function z = slope * theta + intercept.
cdef struct Logit:
    double slope      # the coefficient of theta
    double intercept  # the value at theta = 0


cdef inline Logit create_logit(double slope, double intercept) noexcept nogil:
    """Return the struct with the fields `slope` and `intercept`."""
    cdef Logit logit
    logit.slope = slope
    logit.intercept = intercept
    return logit


cdef inline Py_ssize_t fill_adjacent_logits(const Item *item, Py_ssize_t category_index,
                                            Logit *logits) noexcept nogil:
    """Write log(P(k) / P(category_index)) for every other category k; see fill_logits."""
    cdef Py_ssize_t k
    cdef Py_ssize_t logit_count = 0
    cdef double intercept = 0
    for k in range(category_index, item.threshold_count):
        intercept += item.intercepts[k]
        logits[logit_count] = create_logit((k + 1 - category_index) * item.slope, intercept)
        logit_count += 1
    intercept = 0
    for k in range(category_index - 1, -1, -1):
        intercept -= item.intercepts[k]
        logits[logit_count] = create_logit((k - category_index) * item.slope, intercept)
        logit_count += 1
    return logit_count


cdef inline Py_ssize_t fill_cumulative_logits(const Item *item, Py_ssize_t category_index,
                                              Logit *logits) noexcept nogil:
    """Write the logits of the thresholds below and above `category_index`; see fill_logits."""
    cdef Py_ssize_t logit_count = 0
    if category_index > 0:
        logits[logit_count] = create_logit(-item.slope, -item.intercepts[category_index - 1])
        logit_count += 1
    if category_index < item.threshold_count:
        logits[logit_count] = create_logit(item.slope, item.intercepts[category_index])
        logit_count += 1
    elif item.has_guessing:
        logits[logit_count] = create_logit(-item.slope, item.log_guessing - item.intercepts[0])
        logit_count += 1
    return logit_count


cdef inline Py_ssize_t fill_logits(const Item *item, Py_ssize_t category_index,
                                   Logit *logits) noexcept nogil:
    """Write the `logits` z that determine log P(category_index), and return their number.

    Adjacent:    log P = -log(1 + sum(exp(z)))
    Cumulative:  log P = -sum(log(1 + exp(z))); with guessing, the second term has a plus sign.

    Factors that do not depend on theta are omitted: 1 - exp(difference of consecutive intercepts)
    and 1 - guessing. The logits are linear in the parameters, so `item` may also be a direction.
    """
    if item.is_adjacent:
        return fill_adjacent_logits(item, category_index, logits)
    return fill_cumulative_logits(item, category_index, logits)
