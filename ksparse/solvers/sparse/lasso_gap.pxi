# The duality gap of
#     P(w) = |r|^2 / 2 + sum_j weight_j (l1 |w_j| + l2 w_j^2 / 2),   r = y - X w,
# from the correlations c = X'r.

cdef struct LassoPenalty:
    double l1, l2
    const double* weights
    bint positive


cdef struct LassoProof:
    double objective, gap
    double scale  # The dual point is this multiple of r.
    # The largest error in a non-zero coefficient's condition of optimality, as a share of
    # its bound. It is infinite if a zero coefficient fails its own.
    double slip


cdef double FINEST_SLIP = 1e-5  # A finer goal for the gap needs no help from the slip.


cdef inline bint is_enough(
    const LassoProof* proof, double target, double share, double yy
) noexcept nogil:
    """Whether the gap is within `target`, and also the gap and the slip within `share`.

    One large coefficient can make the gap small while the others are still wrong.
    """
    if share == INFINITY or not proof.gap <= target:
        return proof.gap <= target
    return (
        proof.gap <= max(share * proof.objective, ROUNDING * yy / 2)
        and proof.slip <= max(share, FINEST_SLIP)
    )


cdef inline double pull(const LassoPenalty* penalty, double c) noexcept nogil:
    """How hard a correlation draws a coefficient away from zero."""
    return c if penalty.positive else fabs(c)


cdef inline double best_coordinate(
    const LassoPenalty* penalty, Py_ssize_t j, double w, double c, double curvature, double noise
) noexcept nogil:
    """The best value of coefficient j, now w, by soft thresholding.

    A zero stays zero if its correlation is within `noise` of its bound.
    """
    c += curvature * w
    cdef double excess = pull(penalty, c) - penalty.l1 * penalty.weights[j]
    if excess <= (noise if w == 0 else 0) or curvature <= 0:
        return 0
    return copysign(excess, c) / (curvature + penalty.l2 * penalty.weights[j])


cdef LassoProof certify(
    const LassoPenalty* penalty, Py_ssize_t m, const double* w, const double* c,
    const double* norms, double rss, double y_norm,
) noexcept nogil:
    """The better of two dual points: r shrunk until it is feasible for the Lasso on
    rows augmented by the ridge, and r itself with the elastic net's conjugate.

    A correlation within its rounding error of a bound counts as on it. Otherwise
    an unpenalised column, whose bound is zero, would admit no dual point at all. What
    that can hide is for `rounding_doubts` to add.
    """
    cdef double l1_term = 0, l2_term = 0, aligned = 0, conjugate = 0, scale = 1
    cdef double noise = y_norm, bound, ridge, excess, shrunk, direct, slip = 0
    cdef Py_ssize_t j
    for j in range(m):
        if w[j] != 0:
            l1_term += penalty.l1 * penalty.weights[j] * fabs(w[j])
            l2_term += penalty.l2 * penalty.weights[j] * w[j] * w[j]
            aligned += w[j] * c[j]
            noise += norms[j] * fabs(w[j])
    noise *= ROUNDING
    for j in range(m):
        bound = penalty.l1 * penalty.weights[j]
        if (w[j] == 0 and pull(penalty, c[j]) <= bound) or norms[j] == 0:
            continue
        ridge = penalty.l2 * penalty.weights[j]
        excess = pull(penalty, c[j] - ridge * w[j]) - noise * norms[j]
        if excess > bound:
            scale = min(scale, bound / excess)
        if w[j] != 0 and bound > 0:
            excess = fabs(c[j] - ridge * w[j] - copysign(bound, w[j])) - noise * norms[j]
            if excess > slip * bound:
                slip = excess / bound
        elif w[j] == 0 and excess > bound:
            slip = INFINITY
        excess = pull(penalty, c[j]) - bound
        if ridge > 0 and excess > 0:
            conjugate += excess * excess / (2 * ridge)
        elif excess > noise * norms[j]:
            conjugate = INFINITY
    shrunk = (1 - scale) ** 2 * (rss + l2_term) / 2 + l1_term - scale * (aligned - l2_term)
    direct = l1_term + l2_term / 2 + conjugate - aligned
    return LassoProof(
        (rss + l2_term) / 2 + l1_term,
        max(0, min(shrunk, direct)),
        scale if shrunk <= direct else 1,
        slip,
    )
