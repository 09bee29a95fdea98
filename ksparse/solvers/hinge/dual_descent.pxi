# Dual coordinate descent for two-class linear SVMs (Hsieh et al., 2008), and for regression.

cdef double OVERSHOOT = 1.3  # Over-relaxation, which saves about a fifth of the passes.
cdef double FIRMNESS = 0.2   # The slope that holds a bound, as a share of the worst one.
# Variables that sit out return when the rest reach this share of `tol`. It is below 1 so
# that the whole pass which follows is likely to be the last.
cdef double LAST_RECALL = 0.7


cdef struct Variable:  # Together, so that a visit costs one cache miss.
    double alpha, sign, target, upper, ridge, step


def dual_descent(X, const double[::1] norms, double[::1] signs,
                 const double[::1] costs, bint squared, double[::1] alpha, double[::1] w,
                 double tol, double max_passes, double seconds, uint64_t seed, checkpoint,
                 const double[::1] y=None, double epsilon=0):
    """Minimise |w|^2 / 2 + sum costs_i max(0, 1 - signs_i <x_i, w>), or its square.

    Here w = sum alpha_i signs_i x_i, and `norms` are the rows' squared norms. It stops
    when the projected gradients of one whole pass span `tol` at most. Variables that
    are firmly at a bound sit out until the rest have gained a digit.

    Given y, the hinge is at signs_i y_i - epsilon in place of 1, and a variable that is 0
    takes the sign of its residual. That is the tube of regression.

    Improves alpha and w in place. Returns that span, and the rows visited, in passes.
    """
    cdef Rows rows
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t n = X.shape[0], n_active = n, k, i
    cdef double[:, ::1] table = np.empty((n, sizeof(Variable) // sizeof(double)))
    cdef Py_ssize_t[::1] order = np.arange(n)
    cdef Variable* variables = <Variable*>&table[0, 0]
    cdef Variable* v
    cdef double ceiling = INFINITY, floor = -INFINITY, span = INFINITY, visits = 0
    cdef double high, low, slope, new, ridge, end = monotonic() + seconds
    cdef bint whole, regresses = y is not None
    cdef const double[::1] targets = y if regresses else signs
    _owner = view_rows(X, &rows)
    with nogil:
        for i in range(n):
            ridge = 0.5 / costs[i] if squared else 0
            variables[i] = Variable(alpha[i], signs[i], targets[i],
                                    INFINITY if squared else costs[i], ridge,
                                    OVERSHOOT / max(norms[i] + ridge, 1e-300))
        while span > tol and visits < max_passes * n and monotonic() < end:
            shuffle(&order[0], n_active, &seed)
            whole, high, low, k = n_active == n, 0, 0, 0
            visits += n_active
            while k < n_active:
                if k % 256 == 0:
                    beat(&pulse)
                look_ahead(&rows, &order[k], n_active - k)
                prefetch(variables + order[min(k + 4, n - 1)])
                i = order[k]
                v = variables + i
                slope = dot_row(&rows, i, &w[0]) - v.target
                if regresses and v.alpha == 0:
                    v.sign = 1 if slope < 0 else -1
                slope = v.sign * slope + epsilon + v.ridge * v.alpha
                if (v.alpha == 0 and slope > ceiling) or (
                    v.alpha == v.upper and slope < floor
                ):
                    n_active -= 1
                    order[k], order[n_active] = order[n_active], i
                    continue
                k += 1
                if (v.alpha == 0 and slope >= 0) or (v.alpha == v.upper and slope <= 0):
                    continue
                high, low = max(high, slope), min(low, slope)
                new = min(max(v.alpha - slope * v.step, 0), v.upper)
                add_row(&rows, i, (new - v.alpha) * v.sign, &w[0])
                v.alpha = new
            ceiling = FIRMNESS * high if high else INFINITY
            floor = FIRMNESS * low if low else -INFINITY
            if whole:
                span = high - low
            elif high - low <= max(LAST_RECALL * tol, 0.1 * span):
                n_active = n
        for i in range(n):
            alpha[i], signs[i] = variables[i].alpha, variables[i].sign
    return span, visits / n
