cimport cython
from libc.stdint cimport uint32_t
from numpy.random cimport bitgen_t

from fastirt.kernels.model.families cimport ItemSet
from fastirt.kernels.univariate.line_density cimport LineDensity
from fastirt.kernels.univariate.normal_rejection cimport EXPANSION_CACHE_SIZE, Expansion


@cython.final
cdef class ThetaConditionals:
    cdef ItemSet items  # the structure of the test

    # The responses, as a CSR matrix.
    cdef const Py_ssize_t[::1] row_offsets      # each row's first response, then the total
    cdef const int[::1] item_category_indices   # of each response
    cdef const uint32_t[:, ::1] correct_bitset  # of the non-empty rows, or None; binary_bitset.pxd

    # Persons whose thetas have the same conditional distribution form an equivalence class.
    cdef const Py_ssize_t[::1] representative_rows  # one row of responses for each class
    cdef const Py_ssize_t[::1] population_indices   # of each class
    cdef const Py_ssize_t[::1] member_offsets       # each class's first member, then the total
    cdef const Py_ssize_t[::1] member_indices       # the index in theta of each member
    cdef double[:, ::1] mode_estimates              # a ModeEstimate for each class

    # The terms that a response in each item category adds to a conditional.
    cdef float[:, ::1] term_table        # a row of `terms_per_category` Terms for each category
    cdef Py_ssize_t terms_per_category   # including padding
    cdef unsigned char[::1] term_counts  # for each category, excluding padding
    cdef unsigned char[::1] term_kinds   # the TermKind of each category
    cdef bint has_only_concave_terms     # every response adds one or two concave terms
    cdef bint has_only_single_terms      # every response adds one concave term

    cdef Expansion expansion_cache[EXPANSION_CACHE_SIZE]  # used only with correct_bitset
    cdef float[::1] slopes  # of the items, padded for sum_correct_slopes
    cdef LineDensity line   # the conditional of the current class

    # Fills theta[draw, member] for all classes, given each population's `mean` and `sd`. Returns
    # NO_FAILURE_INDEX, or the row of responses whose draw failed.
    cdef Py_ssize_t update_theta(self, const double *values, const double *mean, const double *sd,
                                 Py_ssize_t draw_count, double *theta, bitgen_t *rng) noexcept nogil

    cdef void tabulate_terms(self, const double *values) noexcept nogil
    cdef void add_responses(self, Py_ssize_t row) noexcept nogil
    cdef bint draw_class(self, Py_ssize_t class_index, Py_ssize_t draw_count, double *theta,
                         bitgen_t *rng) noexcept nogil
