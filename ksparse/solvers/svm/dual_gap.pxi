# The dual of `dual.py` as compiled code sees it: its feasible points and its certificate.

# Indexed by whether a variable may move, in place of a branch that nothing predicts.
cdef double[2] BARRED = [INFINITY, 0]

# The share of a lenient multiplier by which it clears the slopes. It covers the rounding
# of scores that are summed in another order.
cdef double CLEARANCE = 1e-12


cdef struct DualView:
    Py_ssize_t n, n_points
    const Py_ssize_t* points
    const Py_ssize_t* column
    const double* target
    const double* lower
    const double* upper
    Py_ssize_t split
    bint lenient


cdef struct Proof:
    double multipliers[2]
    double violation, dual, gap


cdef int view_dual(problem, DualView* P) except -1:
    """P is valid for as long as `problem` lives."""
    cdef const Py_ssize_t[::1] points = problem.points, column = problem.column
    cdef const double[::1] target = problem.target
    cdef const double[::1] lower = problem.lower, upper = problem.upper
    P[0] = DualView(
        len(column), len(points), &points[0], &column[0], &target[0], &lower[0], &upper[0],
        problem.split, problem.lenient,
    )
    return 0


cdef inline int count_groups(const DualView* P) noexcept nogil:
    return 1 if P.split == P.n else 2


cdef inline Py_ssize_t group_start(const DualView* P, int group) noexcept nogil:
    """The start of one group is the end of the one before."""
    return 0 if group == 0 else P.split if group == 1 else P.n


cdef inline bint is_free(const DualView* P, const double* beta, Py_ssize_t v) noexcept nogil:
    return (P.lower[v] < beta[v]) & (beta[v] < P.upper[v])


cdef void sum_by_point(const DualView* P, const double* beta, double* sums) noexcept nogil:
    cdef Py_ssize_t v
    memset(sums, 0, P.n_points * sizeof(double))
    for v in range(P.n):
        sums[P.column[v]] += beta[v]


cdef void make_feasible(const DualView* P, double* beta, const double* sums) noexcept nogil:
    """Put beta within its bounds, and change it in few places to give each group its sum."""
    cdef Py_ssize_t v
    cdef int group, turn
    cdef double blur, missing, sign, size, goal, room, tolerance
    for v in range(P.n):
        blur = 4 * DBL_EPSILON * fabs(beta[v])
        if beta[v] >= P.upper[v] - blur:
            beta[v] = P.upper[v]
        elif beta[v] <= P.lower[v] + blur:
            beta[v] = P.lower[v]
    for group in range(count_groups(P)):
        missing, size, tolerance = sums[group], 0, 0
        for v in range(group_start(P, group), group_start(P, group + 1)):
            missing, size = missing - beta[v], size + fabs(beta[v])
        sign, missing = copysign(1, missing), fabs(missing)
        # Free variables go first; then undo those of the wrong sign; and only then create
        # support vectors. Mere rounding must not free a variable.
        for turn in range(3):
            for v in range(group_start(P, group), group_start(P, group + 1)):
                if missing <= tolerance:
                    break
                if turn == 2 or (sign * beta[v] < 0 if turn else is_free(P, beta, v)):
                    goal = P.upper[v] if sign > 0 else P.lower[v]
                    room = fabs(goal - beta[v])
                    beta[v] = goal if room <= missing else beta[v] + sign * missing
                    missing -= room
            tolerance = 1e-12 * size


cdef Proof prove(
    const DualView* P, const double* beta, const double* f, const double* doubt,
    const double* given, double* slack,
) noexcept nogil:
    """See `dual.certify`. `doubt` and the `given` multipliers may be NULL."""
    cdef Proof proof
    cdef Py_ssize_t first, last, v, n_free
    cdef double g, up, down, top, bottom, level, error = 0
    cdef double violation = 0, dual = 0, gap = 0, allowance = 0
    cdef bint rises, falls
    cdef int group
    if doubt:  # The error of beta . f, half of which is in the dual.
        sum_by_point(P, beta, slack)
        for v in range(P.n_points):
            allowance += fabs(slack[v]) * doubt[v]
    for group in range(count_groups(P)):
        first, last = group_start(P, group), group_start(P, group + 1)
        top, bottom, level, n_free = -INFINITY, INFINITY, 0, 0
        for v in range(first, last):
            slack[v] = g = P.target[v] - f[P.column[v]]
            rises, falls = beta[v] < P.upper[v], beta[v] > P.lower[v]
            top = larger(g - BARRED[rises], top)
            bottom = smaller(g + BARRED[falls], bottom)
            level, n_free = level + (rises & falls) * g, n_free + (rises & falls)
            dual += beta[v] * (P.target[v] + g) / 2
        violation = larger(top - bottom, violation)
        # Free variables have the multiplier as their slope. With none, it may lie
        # anywhere between the two ends.
        if given:
            level = given[group]
        elif n_free:
            level /= n_free
        elif isfinite(top) and isfinite(bottom):
            level = (top + bottom) / 2
        else:
            level = top if isfinite(top) else bottom if isfinite(bottom) else 0
        if P.lenient:
            for v in range(first, last):
                g = slack[v] + (doubt[P.column[v]] if doubt else 0)
                level = larger(g - BARRED[beta[v] < P.upper[v]], level)
            level += CLEARANCE * fabs(level) + DBL_MIN
        proof.multipliers[group] = level
        for v in range(first, last):
            g = slack[v] - level
            if doubt:
                error = doubt[P.column[v]] + DBL_EPSILON * fabs(P.target[v])
                allowance += 2 * DBL_EPSILON * fabs(beta[v] * P.target[v])
            up, down = P.upper[v] - beta[v], beta[v] - P.lower[v]
            slack[v] = fabs(g) if (up if g > 0 else down) == 0 else 0
            # Infinite room times a slope of 0 is NaN, which `larger` drops.
            gap += larger(up * (g + error), larger(down * (error - g), 0))
    proof.violation, proof.dual, proof.gap = violation, dual - allowance / 2, gap + allowance
    return proof


cdef tuple proof_fields(const DualView* P, const Proof* proof):
    """As `Certificate` takes them."""
    multipliers = proof.multipliers[0], proof.multipliers[1]
    return multipliers[:count_groups(P)], proof.violation, proof.dual, proof.gap


def certificate(problem, const double[::1] beta, const double[::1] f,
                const double[::1] doubt, const double[::1] given):
    cdef DualView P
    view_dual(problem, &P)
    cdef double[::1] slack = np.empty(max(P.n, P.n_points))
    cdef Proof proof = prove(
        &P, &beta[0], &f[0], NULL if doubt is None else &doubt[0],
        NULL if given is None else &given[0], &slack[0],
    )
    return proof_fields(&P, &proof)


def project(problem, double[::1] beta, const double[::1] sums):
    cdef DualView P
    view_dual(problem, &P)
    make_feasible(&P, &beta[0], &sums[0])
