# The loops of `dual.certify` and of `rounding.py`.

# Indexed by whether a variable may move, in place of a branch that nothing predicts.
cdef double[2] BARRED = [INFINITY, 0]

# The share of a lenient multiplier by which it clears the slopes. It covers the rounding
# of scores that are summed in another order.
cdef double CLEARANCE = 1e-12


cdef double* sum_by_point(
    const Py_ssize_t[::1] column, const double[::1] beta, Py_ssize_t n_points
) except NULL:
    """As `Dual.by_point`, in memory that the caller frees."""
    cdef double* sums = <double*>allocate(n_points * sizeof(double))
    cdef Py_ssize_t v
    memset(sums, 0, n_points * sizeof(double))
    for v in range(beta.shape[0]):
        sums[column[v]] += beta[v]
    return sums


def certificate(problem, const double[::1] beta, const double[::1] f,
                const double[::1] doubt, given):
    """The multipliers, the violation, the slacks, the dual and the gap."""
    cdef const Py_ssize_t[::1] column = problem.column
    cdef const double[::1] target = problem.target
    cdef const double[::1] lower = problem.lower, upper = problem.upper
    cdef double[::1] slack = np.empty(beta.shape[0])
    cdef Py_ssize_t first, last, v, n_free
    cdef double g, up, down, top, bottom, level, error = 0
    cdef double violation = 0, dual = 0, gap = 0, allowance = 0
    cdef double* coefficients
    cdef bint rises, falls, exact = doubt is None
    multipliers = []
    for group in problem.groups:
        first, last = group.start, group.stop
        top, bottom, level, n_free = -INFINITY, INFINITY, 0, 0
        for v in range(first, last):
            slack[v] = g = target[v] - f[column[v]]
            rises, falls = beta[v] < upper[v], beta[v] > lower[v]
            top = larger(g - BARRED[rises], top)
            bottom = smaller(g + BARRED[falls], bottom)
            level, n_free = level + (rises & falls) * g, n_free + (rises & falls)
            dual += beta[v] * (target[v] + g) / 2
        violation = larger(top - bottom, violation)
        # Free variables have the multiplier as their slope. With none, it may lie
        # anywhere between the two ends.
        if given:
            level = given[len(multipliers)]
        elif n_free:
            level /= n_free
        elif isfinite(top) and isfinite(bottom):
            level = (top + bottom) / 2
        else:
            level = top if isfinite(top) else bottom if isfinite(bottom) else 0
        if problem.lenient:
            for v in range(first, last):
                g = slack[v] + (0 if exact else doubt[column[v]])
                level = larger(g - BARRED[beta[v] < upper[v]], level)
            level += CLEARANCE * fabs(level) + DBL_MIN
        multipliers.append(level)
        for v in range(first, last):
            g = slack[v] - level
            if not exact:
                error = doubt[column[v]] + DBL_EPSILON * fabs(target[v])
                allowance += 2 * DBL_EPSILON * fabs(beta[v] * target[v])
            up, down = upper[v] - beta[v], beta[v] - lower[v]
            slack[v] = fabs(g) if (up if g > 0 else down) == 0 else 0
            # Infinite room times a slope of 0 is NaN, which `larger` drops.
            gap += larger(up * (g + error), larger(down * (error - g), 0))
    if not exact:  # The error of beta . f, half of which is in the dual.
        coefficients = sum_by_point(column, beta, f.shape[0])
        for v in range(f.shape[0]):
            allowance += fabs(coefficients[v]) * doubt[v]
        free(coefficients)
    return tuple(multipliers), violation, slack.base, dual - allowance / 2, gap + allowance


def slope_noise(problem, const double[::1] beta, const double[::1] diagonal):
    cdef const Py_ssize_t[::1] column = problem.column
    cdef const double[::1] target = problem.target
    cdef const double[::1] lower = problem.lower, upper = problem.upper
    cdef double[::1] mass = np.zeros(diagonal.shape[0])
    cdef double squares = 0, widest = 0, tallest = 0, shortest = INFINITY
    cdef Py_ssize_t v, c
    for v in range(beta.shape[0]):
        mass[column[v]] += fabs(beta[v])
        # An outlying target is far from the margin, where its rounding is harmless.
        shortest = smaller(fabs(target[v]), shortest)
        tallest = larger(fabs(target[v]) * (lower[v] < beta[v] < upper[v]), tallest)
    for c in range(mass.shape[0]):
        squares += mass[c] * diagonal[c] * mass[c]
        widest = larger(diagonal[c], widest)
    return 2 * DBL_EPSILON * (sqrt(squares) * sqrt(widest) + larger(tallest, shortest))


def score_doubt(problem, const double[::1] beta, const double[::1] sizes,
                const double[::1] units):
    cdef double[::1] doubt = np.empty(sizes.shape[0])
    cdef double* coefficients = sum_by_point(problem.column, beta, sizes.shape[0])
    cdef double mass, plain = 0, weighted = 0
    cdef Py_ssize_t c
    for c in range(sizes.shape[0]):
        mass = coefficients[c] * sizes[c]
        plain += mass * mass
        mass *= units[c]
        weighted += mass * mass
    free(coefficients)
    plain, weighted = sqrt(plain), sqrt(weighted)
    for c in range(sizes.shape[0]):
        doubt[c] = sizes[c] * (units[c] * plain + weighted)
    return doubt.base
