# Dual block ascent for the joint multi-class SVMs, a sample at a time.
#
# A sample has a multiplier beta_k >= 0 for each wrong class k, whose slope is
# 1 + f_k - f_y. Its coefficient is -beta_k in f_k, and the sum of beta in f_y. The sum
# form bounds each multiplier by the sample's cost, and the max form bounds their sum.

# Settled samples sit out until the violation of the rest is this share of the last whole
# pass's. A lower share saves whole passes, and polishes a set that may be the wrong one.
cdef double JOINT_RECALL = 0.3


cdef inline double joint_violation(
    Py_ssize_t n_classes, Py_ssize_t y, const double* f, const double* beta,
    double cost, bint max_form,
) noexcept nogil:
    """The steepest slope along a feasible move of one multiplier, or between two."""
    cdef double rise = 0, fall = INFINITY, total = 0, slope
    cdef Py_ssize_t k
    for k in range(n_classes):
        if k != y:
            slope, total = 1 + f[k] - f[y], total + beta[k]
            if max_form or beta[k] < cost:
                rise = max(rise, slope)
            if beta[k] > 0:
                fall = min(fall, slope)
    if not max_form:
        return max(rise, -fall)
    return rise - (min(fall, 0) if total < cost * (1 - 1e-12) else fall)


cdef inline double level_of_max_form(
    Py_ssize_t n, const double* u, double cost
) noexcept nogil:
    """The t at which the sum of max(u - t, 0) is min(t, cost), from below."""
    cdef double t = 0, total, better
    cdef Py_ssize_t k, m
    while True:
        total, m = 0, 0
        for k in range(n):
            if u[k] > t:
                total, m = total + u[k], m + 1
        better = max(total / (m + 1), (total - cost) / max(m, 1))
        if not better > t:
            return t
        t = better


cdef inline double level_of_sum_form(
    Py_ssize_t n, const double* u, double cost, double t
) noexcept nogil:
    """The t that equals the sum of clip(u - t, 0, cost), by guarded Newton steps."""
    cdef double low = 0, high = n * cost, excess
    cdef Py_ssize_t k, m
    for _ in range(100):
        excess, m = -t, 1
        for k in range(n):
            if u[k] > t:
                excess, m = excess + min(u[k] - t, cost), m + (u[k] - t < cost)
        if fabs(excess) <= 1e-15 * m * t:
            break
        low, high = (t, high) if excess > 0 else (low, t)
        t += excess / m
        if not low < t < high:
            t = (low + high) / 2
    return t


cdef inline void joint_step(
    Py_ssize_t n_classes, Py_ssize_t y, double* f, double* beta, double norm,
    double cost, bint max_form,
) noexcept nogil:
    """Give a sample its best multipliers. f becomes the change in its coefficients."""
    cdef double total = 0, own = f[y], change = 0, level, new
    cdef double reciprocal = 1 / max(norm, 1e-3 / cost)  # A shorter step is safe.
    cdef Py_ssize_t k
    for k in range(n_classes):
        total += beta[k]
    for k in range(n_classes):
        f[k] = beta[k] + (1 + f[k] - own) * reciprocal + total
    f[y] = -1
    if max_form:
        level = level_of_max_form(n_classes, f, cost)
    else:
        level = level_of_sum_form(n_classes, f, cost, total)
    for k in range(n_classes):
        new = min(max(f[k] - level, 0), cost)
        f[k], beta[k] = beta[k] - new, new
        change -= f[k]
    f[y] = change


def joint_violations(const double[:, ::1] scores, const Py_ssize_t[::1] y,
                     const double[:, ::1] beta, const double[::1] costs, bint max_form):
    cdef double[::1] out = np.empty(y.shape[0])
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            out[i] = joint_violation(
                beta.shape[1], y[i], &scores[i, 0], &beta[i, 0], costs[i], max_form
            )
    return out.base


def joint_descent(X, bint is_gram, const double[::1] norms, const Py_ssize_t[::1] y,
                  const double[::1] costs, bint max_form, double[:, ::1] beta,
                  double[:, ::1] W, double tol, double max_passes, double seconds,
                  uint64_t seed, checkpoint):
    """Improve beta and W in place, until a whole pass sees no violation above `tol`.

    W has a row for each class: its weights, or its scores if X is a Gram matrix.
    Returns the last whole pass's violation, and the samples visited, in passes.
    """
    cdef Rows rows
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t n = X.shape[0], n_classes = W.shape[0], n_active = n, turn, i, k
    cdef Py_ssize_t[::1] order = np.arange(n)
    cdef double[::1] f = np.empty(n_classes)
    cdef double overall = INFINITY, visits = 0, end = monotonic() + seconds
    cdef double worst, violation
    cdef bint whole
    _owner = view_rows(X, &rows)
    with nogil:
        while overall > tol and visits < max_passes * n and monotonic() < end:
            shuffle(&order[0], n_active, &seed)
            whole, worst, turn = n_active == n, 0, 0
            visits += n_active
            while turn < n_active:
                if turn % 64 == 0:
                    beat(&pulse)
                    if monotonic() >= end:  # With many classes, a pass is long.
                        whole = False
                        break
                look_ahead(&rows, &order[turn], n_active - turn)
                i = order[turn]
                for k in range(n_classes):
                    f[k] = W[k, i] if is_gram else dot_row(&rows, i, &W[k, 0])
                violation = joint_violation(
                    n_classes, y[i], &f[0], &beta[i, 0], costs[i], max_form
                )
                if violation <= 1e-3 * tol:  # Not 0, where rounding would decide.
                    n_active -= 1
                    order[turn], order[n_active] = order[n_active], i
                    continue
                worst, turn = max(worst, violation), turn + 1
                joint_step(n_classes, y[i], &f[0], &beta[i, 0], norms[i], costs[i], max_form)
                for k in range(n_classes):
                    if f[k] != 0:
                        add_row(&rows, i, f[k], &W[k, 0])
            if whole:
                overall = worst
            elif worst <= max(LAST_RECALL * tol, JOINT_RECALL * overall):
                n_active = n
    return overall, visits / n
