from numpy.random cimport bitgen_t

cdef enum:
    MAX_POINTS = 48     # abscissae in a hull
    MAX_PROPOSALS = 32  # in one batch

# A log density at an abscissa, as a concave part plus a convex part, which is usually 0.
cdef struct Point:
    double x              # the abscissa
    double concave        # the value of the concave part
    double concave_slope  # its derivative
    double convex         # the value of the convex part
    double convex_slope   # its derivative

# Fills the other fields of `point` from point.x.
ctypedef void (*evaluate_point_t)(Point *point, void *data) noexcept nogil

# The log density to sample from.
cdef struct Target:
    evaluate_point_t evaluate_point  # the log density and its derivative
    void *data                       # passed to evaluate_point
    double lower_bound               # of the support, which is an open interval
    double upper_bound               # of the support
    double left_convex_slope         # the limit of convex_slope at minus infinity
    double right_convex_slope        # the limit of convex_slope at plus infinity

# The approximate location and scale of a density. They affect the cost of a draw, and never its
# distribution.
cdef struct ModeEstimate:
    double center  # the approximate mode
    double width   # the approximate sd

cdef struct Hull:
    Target target             # set by the caller
    int point_count           # the number of `points` in use
    int piece_count           # linear pieces of the upper hull; 0 if that must be rebuilt
    Point points[MAX_POINTS]  # in increasing order of x

    # The upper hull is piecewise linear. Its knots are the two ends, the points, and one
    # intersection of tangents between each pair of consecutive points.
    double knots[2 * MAX_POINTS + 1]            # the abscissae
    double log_envelope[2 * MAX_POINTS + 1]     # the upper hull at each knot
    double envelope[2 * MAX_POINTS + 1]         # exp(log_envelope), up to a constant factor
    double cumulative_mass[2 * MAX_POINTS]      # the envelope's integral to the end of each piece

    # Proposals are generated in batches, whose size doubles while the envelope is unchanged.
    int batch_size                          # of the next batch
    int pending_count                       # the number of proposals not yet used
    double proposals[MAX_PROPOSALS]         # draws from the envelope
    double log_thresholds[MAX_PROPOSALS]    # the log density at which each proposal is accepted
    bint passes_squeeze[MAX_PROPOSALS]      # whether the lower hull reaches that threshold


# Chooses the initial points for hull.target. Returns a negative number on failure.
cdef int initialize_hull(Hull *hull, ModeEstimate estimate) noexcept nogil

# Returns an exact draw that is independent of all other draws from the hull, or NaN on failure.
cdef double draw_from_hull(Hull *hull, bitgen_t *rng) noexcept nogil

# Sets `estimate` to the mode and sd that the derivatives at the hull's points imply.
cdef void update_mode_estimate(const Hull *hull, ModeEstimate *estimate) noexcept nogil
