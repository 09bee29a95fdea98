# The loops of `dual.certify` and `dual.slope_noise`.

# Indexed by whether a variable may move, in place of a branch that nothing predicts.
cdef double[2] BARRED = [INFINITY, 0]


def certificate(problem, const double[::1] beta, const double[::1] f, double error):
    """The multipliers, the violation, the slacks, the dual and the gap."""
    cdef const Py_ssize_t[::1] column = problem.column
    cdef const double[::1] target = problem.target
    cdef const double[::1] lower = problem.lower, upper = problem.upper
    cdef double[::1] slack = np.empty(beta.shape[0])
    cdef Py_ssize_t first, last, v, n_free
    cdef double g, room, top, bottom, level, violation = 0, dual = 0, gap = 0
    cdef bint rises, falls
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
        if n_free:
            level /= n_free
        elif isfinite(top) and isfinite(bottom):
            level = (top + bottom) / 2
        else:
            level = top if isfinite(top) else bottom if isfinite(bottom) else 0
        multipliers.append(level)
        for v in range(first, last):
            g = slack[v] - level
            room = upper[v] - beta[v] if g > 0 else beta[v] - lower[v]
            room = room if g != 0 else 0  # It may be infinite.
            slack[v] = 0 if room > 0 else fabs(g)
            gap += room * (fabs(g) + error)
    return tuple(multipliers), violation + 4 * error, slack.base, dual, gap


def slope_noise(problem, const double[::1] beta, const double[::1] diagonal):
    cdef const Py_ssize_t[::1] column = problem.column
    cdef const double[::1] target = problem.target
    cdef double[::1] mass = np.zeros(diagonal.shape[0])
    cdef double squares = 0, widest = 0, tallest = 0
    cdef Py_ssize_t v, c
    for v in range(beta.shape[0]):
        mass[column[v]] += fabs(beta[v])
        tallest = larger(fabs(target[v]), tallest)
    for c in range(mass.shape[0]):
        squares += mass[c] * diagonal[c] * mass[c]
        widest = larger(diagonal[c], widest)
    return 2 * DBL_EPSILON * (sqrt(squares) * sqrt(widest) + tallest)
