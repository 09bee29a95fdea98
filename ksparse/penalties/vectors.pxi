# Operators that need no groups.

def sum_of_squares(const double[::1] u):
    """Without BLAS, whose threads would go on spinning beside the prox."""
    return dot(u.shape[0], &u[0], &u[0])


cdef inline double shrunk(double u, double threshold) noexcept nogil:
    return copysign(fabs(u) - threshold, u) if fabs(u) > threshold else 0


def soft_threshold(const double[:] u, const double[:] thresholds, double scale):
    """scale * sign(u) * max(|u| - thresholds, 0)."""
    cdef double[::1] w = np.empty(u.shape[0])
    cdef Py_ssize_t j
    with nogil:
        for j in range(u.shape[0]):
            w[j] = scale * shrunk(u[j], thresholds[j])
    return w.base


def hard_threshold(const double[:] u, double threshold):
    cdef double[::1] w = np.empty(u.shape[0])
    cdef Py_ssize_t j
    with nogil:
        for j in range(u.shape[0]):
            w[j] = u[j] if fabs(u[j]) > threshold else 0
    return w.base


cdef double level_for(double* sizes, Py_ssize_t n, double budget) noexcept nogil:
    """The t >= 0 above which `sizes` hold `budget` in all; it reorders them.

    Michelot's iteration: the level of a superset is too low, and rules more out.
    """
    cdef double level = 0, total, size
    cdef Py_ssize_t n_before, k
    cdef bint above
    while True:
        n_before, n, total = n, 0, 0
        for k in range(n_before):  # Without a branch, which would be a coin toss.
            size = sizes[n] = sizes[k]
            above = size > level
            total, n = total + above * size, n + above
        if n == 0 or (total - budget) / n <= level:
            return level
        level = (total - budget) / n


def l1_ball_threshold(const double[:] u, double radius):
    """The soft threshold that projects u on the l1 ball."""
    cdef double[::1] sizes = np.abs(u)
    cdef double level
    with nogil:
        level = level_for(&sizes[0], sizes.shape[0], radius)
    return level


cdef struct Knot:
    double place, slope, offset  # The last two are jumps.


cdef void fuse(
    Py_ssize_t n, const double* u, double threshold, double* w, double* work
) noexcept nogil:
    """For threshold * sum |w[k + 1] - w[k]|, with 7 n of `work`. Johnson (2013).

    Going right, the derivative of the best cost so far, as a function of the last
    value, is piecewise linear. The penalty clips it to +-threshold, so knots come and
    go only at its two ends. Going left, each value is its successor, clipped.
    """
    cdef Py_ssize_t first = n, last = n - 1, k
    cdef double* ceiling = work
    cdef Knot* knots = <Knot*>(work + n)
    cdef double left_slope, left, right_slope, right, bound = 0, goal
    for k in range(n):
        left_slope, left, right_slope, right = 1, -bound - u[k], 1, bound - u[k]
        bound, goal = threshold, -threshold if k < n - 1 else 0
        while first <= last and left_slope * knots[first].place + left < goal:
            left_slope, left = left_slope + knots[first].slope, left + knots[first].offset
            first += 1
        w[k] = (goal - left) / left_slope
        if k == n - 1:
            break
        while first <= last and right_slope * knots[last].place + right > bound:
            right_slope, right = right_slope - knots[last].slope, right - knots[last].offset
            last -= 1
        ceiling[k] = (bound - right) / right_slope
        first, last = first - 1, last + 1
        knots[first] = Knot(w[k], left_slope, left + bound)
        knots[last] = Knot(ceiling[k], -right_slope, bound - right)
    for k in range(n - 2, -1, -1):
        w[k] = min(max(w[k + 1], w[k]), ceiling[k])


def total_variation(const double[:, ::1] U, double threshold):
    """Of each row."""
    cdef double[:, ::1] W = np.empty((U.shape[0], U.shape[1]))
    cdef double[::1] work = np.empty(7 * U.shape[1])
    cdef Py_ssize_t i
    with nogil:
        for i in range(U.shape[0]):
            fuse(U.shape[1], &U[i, 0], threshold, &W[i, 0], &work[0])
    return W.base
