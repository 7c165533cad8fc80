"""Exact draws of each person's theta, given the item and population parameters."""
cimport cython
from libc.math cimport NAN, isnan
from libc.string cimport memcpy

from fastirt.kernels.gibbs.binary_bitset cimport WORD_BITS, sum_correct_slopes
from fastirt.kernels.gibbs.failure cimport NO_FAILURE_INDEX
from fastirt.kernels.model.families cimport MAX_CATEGORY_COUNT, Item, Logit, fill_logits
from fastirt.kernels.numerics.random cimport get_bit_generator
from fastirt.kernels.numerics.simd cimport prevent_loop_vectorization
from fastirt.kernels.univariate.ars cimport ModeEstimate, draw_from_hull, update_mode_estimate
from fastirt.kernels.univariate.logistic_sums cimport Term, create_padding_term, create_term

import numpy as np

NO_FAILURE = NO_FAILURE_INDEX

# The lists of a LineDensity that a category's terms belong to.
cdef enum TermKind:
    CONCAVE             # all terms are concave
    CONCAVE_AND_CONVEX  # a correct response to an item with guessing: one term of each kind
    LOG_SUM_EXP         # the terms form one column of the log-sum-exp matrix


cdef inline TermKind get_term_kind(const Item *item, Py_ssize_t category_index,
                                   Py_ssize_t term_count) noexcept nogil:
    if item.is_adjacent and term_count > 1:
        return LOG_SUM_EXP
    if item.has_guessing and category_index > 0:
        return CONCAVE_AND_CONVEX
    return CONCAVE


# The next three functions copy the terms of one person's responses, given as the indices
# `item_categories`, from the table to the line. They return the number of concave terms.
cdef inline Py_ssize_t copy_single_terms(ThetaConditionals conditionals,
                                         const int *item_categories,
                                         Py_ssize_t response_count) noexcept nogil:
    cdef const Term *table = <Term *> &conditionals.term_table[0, 0]
    cdef Term *concave = conditionals.line.concave.terms
    cdef Py_ssize_t start = 0
    cdef Py_ssize_t i
    for _ in range(response_count // 4):  # unrolled, because the loop overhead is significant
        prevent_loop_vectorization()
        for i in range(4):
            memcpy(concave + start + i, table + item_categories[start + i], sizeof(Term))
        start += 4
    for i in range(start, response_count):
        concave[i] = table[item_categories[i]]
    return response_count


cdef inline Py_ssize_t copy_concave_terms(ThetaConditionals conditionals,
                                          const int *item_categories,
                                          Py_ssize_t response_count) noexcept nogil:
    cdef const Term *table = <Term *> &conditionals.term_table[0, 0]
    cdef const unsigned char *term_counts = &conditionals.term_counts[0]
    cdef Term *concave = conditionals.line.concave.terms
    cdef Py_ssize_t concave_count = 0
    cdef Py_ssize_t i
    for i in range(response_count):
        # Always copying two terms avoids a branch; the next response overwrites a padding term.
        memcpy(concave + concave_count, table + 2 * item_categories[i], 2 * sizeof(Term))
        concave_count += term_counts[item_categories[i]]
    return concave_count


cdef inline Py_ssize_t copy_mixed_terms(ThetaConditionals conditionals, const int *item_categories,
                                        Py_ssize_t response_count) noexcept nogil:
    cdef const Term *table = <Term *> &conditionals.term_table[0, 0]
    cdef const unsigned char *term_counts = &conditionals.term_counts[0]
    cdef Term *concave = conditionals.line.concave.terms
    cdef const Term *terms
    cdef Term *column
    cdef Py_ssize_t concave_count = 0
    cdef Py_ssize_t convex_count, i, k
    for i in range(response_count):
        terms = table + conditionals.terms_per_category * item_categories[i]
        if conditionals.term_kinds[item_categories[i]] == LOG_SUM_EXP:
            column = conditionals.line.log_sum_exp.terms + conditionals.line.log_sum_exp.count
            for k in range(conditionals.line.row_count):
                column[k * conditionals.line.row_stride] = terms[k]
            conditionals.line.log_sum_exp.count += 1
            continue
        # Writing the second term to both lists avoids a branch; only one of them counts it.
        concave[concave_count] = terms[0]
        concave[concave_count + 1] = terms[1]
        convex_count = 1 if conditionals.term_kinds[item_categories[i]] == CONCAVE_AND_CONVEX else 0
        conditionals.line.convex.terms[conditionals.line.convex.count] = terms[1]
        conditionals.line.convex.count += convex_count
        concave_count += term_counts[item_categories[i]] - convex_count
    return concave_count


@cython.final
cdef class ThetaConditionals:
    """One thread's workspace for drawing theta from its conditional distributions.

    Parameters
    ----------
    items
        The structure of the test.
    classes
        The responses and the equivalence classes, as attributes that theta.pxd describes.
    mode_estimates
        A center and a width for each class. The array is updated in place after each draw.
    """

    def __init__(self, ItemSet items, classes, mode_estimates):
        self.items = items
        self.row_offsets = classes.row_offsets
        self.item_category_indices = classes.item_category_indices
        self.correct_bitset = classes.correct_bitset
        self.representative_rows = classes.representative_rows
        self.population_indices = classes.population_indices
        self.member_offsets = classes.member_offsets
        self.member_indices = classes.member_indices
        self.mode_estimates = mode_estimates

        adjacent_logit_count = items.max_adjacent_logit_count
        self.has_only_concave_terms = adjacent_logit_count == 0 and not np.any(items.has_guessing)
        self.has_only_single_terms = self.has_only_concave_terms and items.max_category_count == 2
        self.terms_per_category = 1 if self.has_only_single_terms else max(2, adjacent_logit_count)
        self.term_table = np.zeros((items.total_category_count, 2 * self.terms_per_category),
                                   dtype=np.float32)
        self.term_counts = np.zeros(items.total_category_count, dtype=np.uint8)
        self.term_kinds = np.zeros(items.total_category_count, dtype=np.uint8)

        self.slopes = np.zeros(items.item_count + WORD_BITS, dtype=np.float32)
        self.line = LineDensity(max_response_count=items.item_count, row_count=adjacent_logit_count,
                                max_factor_count=0)
        if self.correct_bitset is not None:
            self.line.expansion_cache = self.expansion_cache

    @property
    def evaluation_count(self):
        """The number of density evaluations that adaptive rejection sampling has made."""
        return self.line.evaluation_count

    cdef void tabulate_terms(self, const double *values) noexcept nogil:
        """Compute the terms of every item category from the item parameters in `values`."""
        cdef Logit logits[MAX_CATEGORY_COUNT]
        cdef Item item
        cdef Term *terms
        cdef Py_ssize_t item_index, category_index, table_row, term_count, k
        for item_index in range(self.items.item_count):
            item = self.items.get_item(values, item_index)
            self.slopes[item_index] = <float> item.slope
            for category_index in range(item.threshold_count + 1):
                table_row = self.items.get_item_category_index(item_index, category_index)
                term_count = fill_logits(&item, category_index, logits)
                terms = <Term *> &self.term_table[table_row, 0]
                for k in range(self.terms_per_category):
                    if k < term_count:
                        terms[k] = create_term(logits[k].slope, logits[k].intercept)
                    else:
                        terms[k] = create_padding_term()
                self.term_counts[table_row] = term_count
                self.term_kinds[table_row] = get_term_kind(&item, category_index, term_count)
        if self.correct_bitset is not None:
            # All persons share the terms of incorrect responses; see binary_bitset.pxd.
            for item_index in range(self.items.item_count):
                terms = <Term *> &self.term_table[2 * item_index, 0]
                self.line.concave.terms[item_index] = terms[0]
            for k in range(EXPANSION_CACHE_SIZE):
                self.expansion_cache[k].center = NAN

    cdef void add_responses(self, Py_ssize_t row) noexcept nogil:
        """Add the log-likelihood of the responses in `row` to the line."""
        cdef Py_ssize_t first_response = self.row_offsets[row]
        cdef Py_ssize_t response_count = self.row_offsets[row + 1] - first_response
        if response_count == 0:
            return
        cdef const int *item_categories = &self.item_category_indices[first_response]
        if self.correct_bitset is not None:
            self.line.linear_coefficient += sum_correct_slopes(
                &self.correct_bitset[first_response // response_count, 0], &self.slopes[0],
                self.correct_bitset.shape[1])
            self.line.concave.count = response_count
        elif self.has_only_single_terms:
            self.line.concave.count = copy_single_terms(self, item_categories, response_count)
        elif self.has_only_concave_terms:
            self.line.concave.count = copy_concave_terms(self, item_categories, response_count)
        else:
            self.line.concave.count = copy_mixed_terms(self, item_categories, response_count)

    cdef bint draw_class(self, Py_ssize_t class_index, Py_ssize_t draw_count, double *theta,
                         bitgen_t *rng) noexcept nogil:
        """Draw from the line for the members of `class_index`. Return False on failure."""
        cdef ModeEstimate *estimate = <ModeEstimate *> &self.mode_estimates[class_index, 0]
        cdef Py_ssize_t first_member = self.member_offsets[class_index]
        cdef Py_ssize_t end_member = self.member_offsets[class_index + 1]
        cdef Py_ssize_t member
        cdef double draw
        if draw_count == 1 and end_member == first_member + 1:
            draw = self.line.draw_exact_step(estimate, False, rng)
            theta[self.member_indices[first_member]] = draw
            return not isnan(draw)
        if self.line.prepare_hull(estimate[0]) < 0:
            return False
        for _ in range(draw_count):
            for member in range(first_member, end_member):
                draw = draw_from_hull(&self.line.hull, rng)
                if isnan(draw):
                    return False
                theta[self.member_indices[member]] = draw
            theta += self.member_indices.shape[0]
        update_mode_estimate(&self.line.hull, estimate)
        return True

    cdef Py_ssize_t update_theta(self, const double *values, const double *mean, const double *sd,
                                 Py_ssize_t draw_count, double *theta,
                                 bitgen_t *rng) noexcept nogil:
        cdef Py_ssize_t class_index, population
        self.tabulate_terms(values)
        for class_index in range(self.representative_rows.shape[0]):
            population = self.population_indices[class_index]
            # On this line, t is theta itself.
            self.line.clear_terms()
            self.line.add_normal(-mean[population], 1, 1 / (sd[population] * sd[population]))
            self.add_responses(self.representative_rows[class_index])
            if not self.draw_class(class_index, draw_count, theta, rng):
                return self.representative_rows[class_index]
        return NO_FAILURE_INDEX

    def draw_theta(self, const double[::1] values, const double[::1] mean, const double[::1] sd,
                   double[:, ::1] theta, generator):
        """Fill theta[draw, member] with independent draws from `generator`.

        `values` starts with the packed item parameters, and `mean` and `sd` have an element for
        each population. The result is NO_FAILURE, or the row of responses whose draw failed.
        """
        cdef bitgen_t *rng = get_bit_generator(generator)
        cdef Py_ssize_t failed_row
        with nogil:
            failed_row = self.update_theta(&values[0], &mean[0], &sd[0], theta.shape[0],
                                           &theta[0, 0], rng)
        return failed_row
