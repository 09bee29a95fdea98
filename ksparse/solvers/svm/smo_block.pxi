# SMO on one working set, whose kernel block is in cache.
#
# Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005), JMLR 6.
# Both searches are plain integer maxima over `search_key`, which vectorise.

cdef enum:
    MAX_SET = 1024  # A power of two: positions fill the low bits of a key.


cdef struct SmoSet:
    Py_ssize_t size
    Py_ssize_t variable[MAX_SET]
    Py_ssize_t point[MAX_SET]  # The variable's index in the Gram matrix.
    int group[MAX_SET]
    double beta[MAX_SET]
    double lower[MAX_SET]
    double upper[MAX_SET]
    double slope[MAX_SET]  # Shifted and scaled so that the violators span [-1, 1].


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + 15) // 16 * 16


cdef inline int32_t search_key(float value, int32_t position) noexcept nogil:
    """Orders like `value`, to nearly four digits, and ends in `position`."""
    cdef int32_t bits = float_bits(value)
    bits ^= (bits >> 31) & 0x7FFFFFFF
    return (bits & -<int32_t>MAX_SET) | position


cdef inline int32_t step_and_find_riser(
    real* g, const real* Ki, const real* Kj, real step, const real* cap, int32_t n
) noexcept nogil:
    """Apply a step to the slopes g, and find the steepest variable that may rise."""
    cdef int32_t k, key, best = INT32_MIN
    cdef real slope
    for k in range(n):
        slope = g[k] - step * (Ki[k] - Kj[k])
        g[k] = slope
        key = search_key(<float>smaller(slope, cap[k]), k)
        best = key if key > best else best
    return best & (MAX_SET - 1)


cdef inline int32_t find_faller(
    const real* g, const real* floor, const real* Ki, const real* half_diagonal,
    int32_t i, real scale, int32_t n, float tol,
) noexcept nogil:
    """The partner that gains most with i, or -1 if no pair violates by `tol`."""
    cdef int32_t k, key, bits, best = 0, worst = 0
    cdef real gi = g[i], half_Kii = half_diagonal[i], excess, curvature
    cdef real flat = scale * <real>(1e-7 if real is float else 1e-15)
    for k in range(n):
        excess = larger(gi - larger(g[k], floor[k]), <real>0)
        curvature = larger(half_Kii + half_diagonal[k] - Ki[k], flat)
        key = float_bits(<float>(excess * excess * scale / curvature))
        key = (key & -<int32_t>MAX_SET) | k
        best = key if key > best else best
        bits = float_bits(<float>excess)
        worst = bits if bits > worst else worst
    return best & (MAX_SET - 1) if worst > float_bits(tol) else -1


cdef inline double move(
    double beta, double step, double bound, double size
) noexcept nogil:
    """beta + step, exactly on `bound` if only rounding would keep it off."""
    if fabs(bound - beta) - fabs(step) <= 2 * DBL_EPSILON * size:
        return bound
    return beta + step


cdef Py_ssize_t solve_block(
    SmoSet* W, const real* K, Py_ssize_t stride, int n_groups, double unit,
    double tol, Py_ssize_t max_steps,
) noexcept nogil:
    """Improve `W.beta` until no pair violates by `tol`; return the steps taken.

    `unit` is the slope that `W.slope` and `tol` call 1. The rows of K are zero
    from `W.size` up to its padded size.
    """
    cdef real g[MAX_SET]
    cdef real half_diagonal[MAX_SET]
    cdef real cap[2][MAX_SET]    # +inf if the variable may rise in this group, or -inf.
    cdef real floor[2][MAX_SET]  # -inf if it may fall in this group, or +inf.
    cdef int32_t n = padded(W.size), i, j, k
    cdef int group = 0, n_settled = 0
    cdef Py_ssize_t n_steps = 0
    cdef real scale = 0
    cdef double step = 0, curvature, size, per_unit = 1 / unit
    cdef const real* Ki = K
    cdef const real* Kj = K

    for k in range(n):
        g[k] = half_diagonal[k] = 0
        cap[0][k] = cap[1][k] = -INFINITY
        floor[0][k] = floor[1][k] = INFINITY
    for k in range(W.size):
        g[k], half_diagonal[k] = <real>W.slope[k], K[k * stride + k] / 2
        scale = larger(<real>fabs(half_diagonal[k]), scale)
        mark_directions(W, k, cap[W.group[k]], floor[W.group[k]])
    scale = scale or 1

    while n_steps < max_steps and n_settled < n_groups:
        group = n_groups - 1 - group
        i = step_and_find_riser(g, Ki, Kj, <real>(step * per_unit), cap[group], n)
        Ki, step, j = K + i * stride, 0, -1
        if cap[group][i] > 0:
            j = find_faller(g, floor[group], Ki, half_diagonal, i, scale, n, tol)
        if j < 0 or floor[group][j] > 0 or not g[i] > g[j]:
            n_settled += 1
            continue
        Kj = K + j * stride
        curvature = (<double>Ki[i] - Ki[j]) + (<double>Kj[j] - Kj[i])
        step = min(W.upper[i] - W.beta[i], W.beta[j] - W.lower[j])
        if curvature > 0:
            step = min(step, (g[i] - g[j]) * unit / curvature)
        size = max(fabs(W.beta[i]), fabs(W.beta[j]), step)
        W.beta[i] = move(W.beta[i], step, W.upper[i], size)
        W.beta[j] = move(W.beta[j], -step, W.lower[j], size)
        mark_directions(W, i, cap[group], floor[group])
        mark_directions(W, j, cap[group], floor[group])
        n_steps, n_settled = n_steps + 1, 0
    return n_steps


cdef inline void mark_directions(
    const SmoSet* W, int32_t k, real* cap, real* floor
) noexcept nogil:
    cap[k] = INFINITY if W.beta[k] < W.upper[k] else -INFINITY
    floor[k] = -INFINITY if W.beta[k] > W.lower[k] else INFINITY
