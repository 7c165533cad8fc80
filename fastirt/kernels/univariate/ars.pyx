"""Adaptive rejection sampling (Gilks & Wild 1992).

Tangents bound the concave part of a log density from above (the upper hull, whose exponential is
the envelope), and chords bound it from below (the lower hull, or squeeze). For a convex part, which
a lower asymptote adds, tangents and chords exchange their roles (Görür & Teh 2011).

In the notation of Gilks & Wild, `points` is T_k, the interior `knots` with even indices are the
z_j, `log_envelope` is u_k, and evaluate_squeeze computes l_k. A proposal x is accepted if its log
threshold, u_k(x) + log(w) for a standard uniform w, is at most l_k(x) or the log density.
"""
from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt

from fastirt.kernels.numerics.random cimport draw_exponential, draw_uniform
from fastirt.kernels.numerics.simd cimport (cloned_void, compute_exp_nonpositive,
                                            compute_log_positive, prevent_loop_vectorization)

cdef enum:
    MAX_OUTWARD_STEPS = 22  # on each side, each four times as long as the previous one
    MAX_ATTEMPTS = 1000     # proposals for one draw
    SUFFICIENT_POINTS = 10  # with more points, only rejected proposals are added to the hull

cdef double TAIL_LOG_DECREASE = 500   # a tail is truncated where its log has decreased by this much
cdef double FLAT_TOLERANCE = 1e-6     # a piece whose log changes by less is treated as constant
cdef double MIN_STEP_DECREASE = 0.25  # of the log of a tail, over one outward step


cdef inline double get_log_density(const Point *point) noexcept nogil:
    return point.concave + point.convex


cdef inline double get_derivative(const Point *point) noexcept nogil:
    return point.concave_slope + point.convex_slope


cdef inline double get_left_decay_rate(const Hull *hull) noexcept nogil:
    """Return the rate of the envelope's exponential tail to the left of the first point."""
    return hull.points[0].concave_slope + hull.target.left_convex_slope


cdef inline double get_right_decay_rate(const Hull *hull) noexcept nogil:
    """Return the rate of the envelope's exponential tail to the right of the last point."""
    return -(hull.points[hull.point_count - 1].concave_slope + hull.target.right_convex_slope)


cdef inline double estimate_log_excess_mass(const Point *left, const Point *right) noexcept nogil:
    """Estimate the log of the mass between envelope and squeeze, from `left` to `right`."""
    cdef double length = right.x - left.x
    cdef double gap = length * (left.concave_slope - right.concave_slope
                                + right.convex_slope - left.convex_slope)
    return (max(get_log_density(left), get_log_density(right)) + gap / 4
            + compute_log_positive(fabs(gap) * length + 1e-300))


cdef inline void evict_point(Hull *hull) noexcept nogil:
    """Remove the interior point whose removal leaves the smallest excess mass.

    The first and last points are never removed, because they bound the tails.
    """
    cdef double excess
    cdef double min_excess = INFINITY
    cdef int i
    cdef int evicted_index = 1
    for i in range(1, hull.point_count - 1):
        excess = estimate_log_excess_mass(&hull.points[i - 1], &hull.points[i + 1])
        if excess < min_excess:
            evicted_index = i
            min_excess = excess
    hull.point_count -= 1
    for i in range(evicted_index, hull.point_count):
        hull.points[i] = hull.points[i + 1]


cdef inline Point evaluate_target(Hull *hull, double x) noexcept nogil:
    cdef Point point
    point.x = x
    hull.target.evaluate_point(&point, hull.target.data)
    return point


cdef inline bint insert_point(Hull *hull, Point point) noexcept nogil:
    """Insert `point` in order if it is finite, and return whether it is."""
    cdef int i
    if not isfinite(get_log_density(&point) + get_derivative(&point)):
        return False
    if hull.point_count == MAX_POINTS:
        evict_point(hull)
    i = hull.point_count
    while i > 0 and hull.points[i - 1].x > point.x:
        hull.points[i] = hull.points[i - 1]
        i -= 1
    hull.points[i] = point
    hull.point_count += 1
    hull.piece_count = 0
    return True


cdef inline bint bound_left_tail(Hull *hull, double step) noexcept nogil:
    """Add points until the left tail decays or reaches its bound. Return False on failure."""
    cdef double x
    for _ in range(MAX_OUTWARD_STEPS):
        x = hull.points[0].x - step
        if get_left_decay_rate(hull) * step >= MIN_STEP_DECREASE or x <= hull.target.lower_bound:
            return True
        if not insert_point(hull, evaluate_target(hull, x)):
            return False
        step *= 4
    return False


cdef inline bint bound_right_tail(Hull *hull, double step) noexcept nogil:
    """Add points until the right tail decays or reaches its bound. Return False on failure."""
    cdef double x
    for _ in range(MAX_OUTWARD_STEPS):
        x = hull.points[hull.point_count - 1].x + step
        if get_right_decay_rate(hull) * step >= MIN_STEP_DECREASE or x >= hull.target.upper_bound:
            return True
        if not insert_point(hull, evaluate_target(hull, x)):
            return False
        step *= 4
    return False


cdef int initialize_hull(Hull *hull, ModeEstimate estimate) noexcept nogil:
    cdef double lower_bound = hull.target.lower_bound
    cdef double upper_bound = hull.target.upper_bound
    cdef double width = min(estimate.width, (upper_bound - lower_bound) / 4)
    cdef double center = min(max(estimate.center, lower_bound + 1.5 * width),
                             upper_bound - 1.5 * width)
    hull.point_count = 0
    hull.batch_size = 1
    if (insert_point(hull, evaluate_target(hull, center - width))
            and insert_point(hull, evaluate_target(hull, center + width))
            and bound_left_tail(hull, width)
            and bound_right_tail(hull, width)):
        return 0
    return -1


cdef inline double compute_tail_length(double decay_rate, double distance_to_bound) noexcept nogil:
    if decay_rate > 0 and decay_rate * distance_to_bound > TAIL_LOG_DECREASE:
        return TAIL_LOG_DECREASE / decay_rate
    return distance_to_bound


cdef inline void compute_interior_knots(Hull *hull) noexcept nogil:
    """Set the knots at the points (odd indices) and at their tangents' intersections (even)."""
    cdef const Point *left
    cdef const Point *right
    cdef double length, slope_decrease, fraction
    cdef int i
    for i in range(hull.point_count):
        hull.knots[2 * i + 1] = hull.points[i].x
        hull.log_envelope[2 * i + 1] = get_log_density(&hull.points[i])
    for i in range(1, hull.point_count):
        left = &hull.points[i - 1]
        right = &hull.points[i]
        length = right.x - left.x
        slope_decrease = left.concave_slope - right.concave_slope
        # The tangents intersect at this fraction of the interval; rounding can move it outside.
        fraction = 0.5
        if slope_decrease * length > 0:
            fraction = ((right.concave - left.concave - right.concave_slope * length)
                        / (slope_decrease * length))
            fraction = min(max(fraction, 0.0), 1.0)
        hull.knots[2 * i] = left.x + fraction * length
        hull.log_envelope[2 * i] = left.convex + fraction * (right.convex - left.convex) + max(
            left.concave + left.concave_slope * fraction * length,
            right.concave - right.concave_slope * (1 - fraction) * length)


cdef inline void compute_tail_knots(Hull *hull) noexcept nogil:
    """Set the first and last knots, where the tails are truncated."""
    cdef int last = 2 * hull.point_count
    cdef double length = compute_tail_length(get_left_decay_rate(hull),
                                             hull.knots[1] - hull.target.lower_bound)
    hull.knots[0] = hull.knots[1] - length
    hull.log_envelope[0] = hull.log_envelope[1] - get_left_decay_rate(hull) * length
    length = compute_tail_length(get_right_decay_rate(hull),
                                 hull.target.upper_bound - hull.knots[last - 1])
    hull.knots[last] = hull.knots[last - 1] + length
    hull.log_envelope[last] = hull.log_envelope[last - 1] - get_right_decay_rate(hull) * length


cdef cloned_void build_envelope(Hull *hull) noexcept nogil:
    """Compute the knots, the envelope and its cumulative mass from the hull's points."""
    cdef double max_log_envelope, log_increase, mean_height
    cdef double total_mass = 0
    cdef int i
    compute_interior_knots(hull)
    compute_tail_knots(hull)
    hull.piece_count = 2 * hull.point_count
    max_log_envelope = hull.log_envelope[0]
    for i in range(1, hull.piece_count + 1):
        max_log_envelope = max(max_log_envelope, hull.log_envelope[i])
    for i in range(hull.piece_count + 1):
        hull.envelope[i] = compute_exp_nonpositive(hull.log_envelope[i] - max_log_envelope)
    for i in range(hull.piece_count):
        log_increase = hull.log_envelope[i + 1] - hull.log_envelope[i]
        if fabs(log_increase) > FLAT_TOLERANCE:
            mean_height = (hull.envelope[i + 1] - hull.envelope[i]) / log_increase
        else:
            mean_height = hull.envelope[i]
        total_mass += mean_height * (hull.knots[i + 1] - hull.knots[i])
        hull.cumulative_mass[i] = total_mass


cdef inline double evaluate_squeeze(const Point *left, const Point *right, double x) noexcept nogil:
    """Return the lower hull at `x`, which lies between the points `left` and `right`."""
    return (left.concave + (right.concave - left.concave) * (x - left.x) / (right.x - left.x)
            + max(left.convex + left.convex_slope * (x - left.x),
                  right.convex + right.convex_slope * (x - right.x)))


cdef inline void find_pieces(const Hull *hull, const double *masses, int count,
                             int *pieces) noexcept nogil:
    """Write the piece that contains each of `count` cumulative `masses` to `pieces`.

    `pieces` must be all 0. The binary search is branch-free, because its outcomes are random.
    """
    cdef int i, half
    cdef int candidate_count = hull.piece_count
    while candidate_count > 1:
        prevent_loop_vectorization()
        half = candidate_count >> 1
        for i in range(count):
            prevent_loop_vectorization()
            pieces[i] += half * (hull.cumulative_mass[pieces[i] + half - 1] <= masses[i])
        candidate_count -= half


cdef cloned_void generate_proposals(Hull *hull, bitgen_t *rng) noexcept nogil:
    """Draw a batch of proposals from the envelope by inversion, and apply the squeeze test.

    Each stage is a loop over the batch, so that the processor can overlap independent proposals.
    """
    cdef double fractions[MAX_PROPOSALS]  # a cumulative mass, then a fraction of one piece's mass
    cdef double decreases[MAX_PROPOSALS]  # envelope(x) / envelope(high knot), then minus its log
    cdef int pieces[MAX_PROPOSALS]
    cdef int high_knots[MAX_PROPOSALS]  # the end of the piece at which the envelope is higher
    cdef double preceding_mass, piece_decrease, x
    cdef int i, piece, high_knot, low_knot, right_point
    cdef int count = hull.batch_size
    for i in range(count):
        fractions[i] = draw_uniform(rng) * hull.cumulative_mass[hull.piece_count - 1]
        pieces[i] = 0
        hull.log_thresholds[i] = draw_exponential(rng)
    find_pieces(hull, fractions, count, pieces)
    for i in range(count):
        prevent_loop_vectorization()
        piece = pieces[i]
        preceding_mass = hull.cumulative_mass[piece - 1] if piece else 0
        fractions[i] = ((fractions[i] - preceding_mass)
                        / (hull.cumulative_mass[piece] - preceding_mass))
        # Invert from the high knot, where nothing underflows.
        high_knot = piece + (hull.log_envelope[piece + 1] > hull.log_envelope[piece])
        low_knot = 2 * piece + 1 - high_knot
        high_knots[i] = high_knot
        decreases[i] = 1 - fractions[i] * (1 - hull.envelope[low_knot] / hull.envelope[high_knot])
    for i in range(count):
        decreases[i] = -compute_log_positive(decreases[i] if decreases[i] > 1e-300 else 1e-300)
    for i in range(count):
        prevent_loop_vectorization()
        high_knot = high_knots[i]
        low_knot = 2 * pieces[i] + 1 - high_knot
        right_point = (pieces[i] + 1) // 2
        piece_decrease = hull.log_envelope[high_knot] - hull.log_envelope[low_knot]
        x = hull.knots[high_knot] + (hull.knots[low_knot] - hull.knots[high_knot]) * (
            decreases[i] / piece_decrease if piece_decrease > FLAT_TOLERANCE else fractions[i])
        hull.proposals[i] = x
        hull.log_thresholds[i] = (hull.log_envelope[high_knot] - decreases[i]
                                  - hull.log_thresholds[i])
        hull.passes_squeeze[i] = (
            0 < right_point < hull.point_count
            and hull.log_thresholds[i] <= evaluate_squeeze(&hull.points[right_point - 1],
                                                           &hull.points[right_point], x))
    hull.pending_count = count
    hull.batch_size = min(2 * count, <int> MAX_PROPOSALS)


cdef double draw_from_hull(Hull *hull, bitgen_t *rng) noexcept nogil:
    cdef double x
    cdef bint is_accepted
    cdef Point point
    for _ in range(MAX_ATTEMPTS):
        if hull.piece_count == 0:
            build_envelope(hull)
            hull.pending_count = 0
            hull.batch_size = max(1, min(hull.point_count - 3, hull.batch_size))
        if hull.pending_count == 0:
            generate_proposals(hull, rng)
        hull.pending_count -= 1
        x = hull.proposals[hull.pending_count]
        if hull.passes_squeeze[hull.pending_count]:
            return x
        if not hull.target.lower_bound < x < hull.target.upper_bound:
            continue
        point = evaluate_target(hull, x)
        is_accepted = hull.log_thresholds[hull.pending_count] <= get_log_density(&point)
        # In a large hull, an accepted point does not justify the cost of a new envelope.
        if not is_accepted or hull.point_count <= SUFFICIENT_POINTS:
            insert_point(hull, point)
        if is_accepted:
            return x
    return NAN


cdef void update_mode_estimate(const Hull *hull, ModeEstimate *estimate) noexcept nogil:
    # Fit a normal density to the derivatives at the two points that bracket the mode.
    cdef const Point *left
    cdef const Point *right
    cdef double variance
    cdef int i = 1
    while i < hull.point_count - 1 and get_derivative(&hull.points[i]) > 0:
        i += 1
    left = &hull.points[i - 1]
    right = &hull.points[i]
    variance = (right.x - left.x) / (get_derivative(left) - get_derivative(right))
    if 0 < variance < 1e12:
        estimate.center = min(max(left.x + get_derivative(left) * variance, left.x), right.x)
        estimate.width = sqrt(variance)
