# Dual coordinate descent for logistic regression. Yu, Huang and Lin (2011), Mach. Learn. 85.
#
# A multiplier is its cost times expit(t). The logit t resolves both ends of its range, and at
# the optimum it is minus the sample's margin.

cdef double ROUGH_LOGIT = 0.05  # Of a logit's move so far. A smaller step ends its update.
cdef int MOST_LOGIT_STEPS = 60


cdef inline double expit(double t) noexcept nogil:
    return 1 / (1 + exp(-t))


cdef inline double best_logit(double start, double share, double margin,
                              double stiffness) noexcept nogil:
    """Roughly solve t + margin + stiffness (expit(t) - share) = 0, for share = expit(start)."""
    cdef double low = min(start, -margin), high = max(start, -margin)
    cdef double t = start, p = share, excess, step
    for _ in range(MOST_LOGIT_STEPS):
        excess = t + margin + stiffness * (p - share)
        if excess > 0:
            high = t
        else:
            low = t
        step = -excess / (1 + stiffness * p * (1 - p))
        if not low <= t + step <= high:
            step = (low + high) / 2 - t
        t += step
        if fabs(step) <= ROUGH_LOGIT * min(1, fabs(t - start)):
            break
        p = expit(t)
    return t


def logistic_pass(X, const double[::1] norms, const double[::1] signs, const double[::1] costs,
                  double[::1] logits, double[::1] w, uint64_t seed, checkpoint):
    """Visit each row once, where w = sum costs_i expit(logits_i) signs_i x_i.

    Improves the logits and w in place. Returns about the duality gap that the visits met.
    """
    cdef Rows rows
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t n = X.shape[0], k, i
    cdef Py_ssize_t[::1] order = np.arange(n)
    cdef double gap = 0, margin, share
    _owner = view_rows(X, &rows)
    with nogil:
        shuffle(&order[0], n, &seed)
        for k in range(n):
            if k % 256 == 0:
                beat(&pulse)
            look_ahead(&rows, &order[k], n - k)
            i = order[k]
            margin, share = signs[i] * dot_row(&rows, i, &w[0]), expit(logits[i])
            gap += costs[i] * (share - expit(-margin)) * (logits[i] + margin) / 2
            logits[i] = best_logit(logits[i], share, margin, costs[i] * norms[i])
            add_row(&rows, i, signs[i] * costs[i] * (expit(logits[i]) - share), &w[0])
    return gap
