# How far the scores f = K beta can be from the truth. `rounding.py` gives the `sizes` and
# `units` of the Gram matrix's rows: an entry is within (u_a + u_b) s_a s_b of its value.

cdef void add_drift(
    const DualView* P, const double* travel, const double* sizes, const double* units,
    double* drift,
) noexcept nogil:
    """The most that each score can lose while each point's coefficient travels so far."""
    cdef double mass, plain = 0, weighted = 0
    cdef Py_ssize_t c
    for c in range(P.n_points):
        mass = travel[c] * sizes[P.points[c]]
        plain, weighted = plain + mass, weighted + mass * units[P.points[c]]
    for c in range(P.n_points):
        drift[c] += sizes[P.points[c]] * (units[P.points[c]] * plain + weighted)


cdef void fresh_doubt(
    const DualView* P, const double* beta, const double* sizes, const double* units,
    double* doubt,
) noexcept nogil:
    """The error of each score, when it is freshly computed.

    Every entry is taken at its worst, and their errors add as squares.
    """
    cdef double mass, plain = 0, weighted = 0
    cdef Py_ssize_t c
    sum_by_point(P, beta, doubt)
    for c in range(P.n_points):
        mass = doubt[c] * sizes[P.points[c]]
        plain += mass * mass
        mass *= units[P.points[c]]
        weighted += mass * mass
    plain, weighted = sqrt(plain), sqrt(weighted)
    for c in range(P.n_points):
        doubt[c] = sizes[P.points[c]] * (units[P.points[c]] * plain + weighted)


cdef double usual_noise(
    const DualView* P, const double* beta, const double* sizes, double* work
) noexcept nogil:
    """The usual size of the largest such error, which no violation can go below."""
    cdef double mass, squares = 0, widest = 0, tallest = 0, shortest = INFINITY
    cdef Py_ssize_t v, c
    memset(work, 0, P.n_points * sizeof(double))
    for v in range(P.n):
        work[P.column[v]] += fabs(beta[v])
        # An outlying target is far from the margin, where its rounding is harmless.
        shortest = smaller(fabs(P.target[v]), shortest)
        tallest = larger(fabs(P.target[v]) * is_free(P, beta, v), tallest)
    for c in range(P.n_points):
        mass = work[c] * sizes[P.points[c]]
        squares += mass * mass
        widest = larger(sizes[P.points[c]], widest)
    return 2 * DBL_EPSILON * (sqrt(squares) * widest + larger(tallest, shortest))


def slope_noise(problem, const double[::1] beta, const double[::1] sizes):
    cdef DualView P
    view_dual(problem, &P)
    cdef double[::1] work = np.empty(P.n_points)
    return usual_noise(&P, &beta[0], &sizes[0], &work[0])


def score_doubt(problem, const double[::1] beta, const double[::1] travel,
                const double[::1] sizes, const double[::1] units):
    cdef DualView P
    view_dual(problem, &P)
    cdef double[::1] doubt = np.empty(P.n_points)
    fresh_doubt(&P, &beta[0], &sizes[0], &units[0], &doubt[0])
    if travel is not None:
        add_drift(&P, &travel[0], &sizes[0], &units[0], &doubt[0])
    return doubt.base
