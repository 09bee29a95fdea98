# The dual of the linear one-class SVM, by steps on pairs of variables that keep their sum.
# One look at the scores chooses many pairs, as in Chou, Lin and Lin (2020), Proc. SDM.

cdef double PAIRED_SHARE = 0.1  # Of the active rows, after which the scores are stale.
cdef Py_ssize_t LEAST_PAIRS = 8


cdef struct Candidate:
    double key
    Py_ssize_t row


cdef int by_key(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Candidate*>a).key, second = (<const Candidate*>b).key
    return (first > second) - (first < second)


cdef void sort_lowest(Candidate* items, Py_ssize_t n, Py_ssize_t wanted) noexcept nogil:
    """Put at least so many of the lowest keys first, in order."""
    cdef Py_ssize_t k, n_below
    cdef double mean
    while n > 2 * wanted:  # Each cut at the mean spares the sort about half its work.
        mean, n_below = 0, 0
        for k in range(n):
            mean += items[k].key
        mean /= n
        for k in range(n):
            if items[k].key <= mean:
                items[k], items[n_below] = items[n_below], items[k]
                n_below += 1
        if not wanted <= n_below < n:
            break
        n = n_below
    qsort(items, n, sizeof(Candidate), by_key)


cdef inline double rows_dot(const Rows* X, Py_ssize_t i, Py_ssize_t j,
                            double* zeros) noexcept nogil:
    cdef double product
    cdef Py_ssize_t k
    if not X.starts:
        return dot_row(X, i, X.doubles + j * X.n_features)
    add_row(X, j, 1, zeros)
    product = dot_row(X, i, zeros)
    for k in range(X.starts[j], X.starts[j + 1]):
        zeros[X.features[k]] = 0
    return product


def pair_descent(X, const double[::1] norms, double[::1] alpha, double[::1] w, double tol,
                 double max_passes, checkpoint):
    """Minimise |w|^2 / 2, where w = sum alpha_i x_i, with alpha in [0, 1] and a fixed sum.

    It stops when no row that may fall scores more than `tol` above one that may rise. Rows
    that are firmly at a bound sit out until the rest have gained a digit.

    Improves alpha and w in place. Returns that excess, and the rows visited, in passes.
    """
    cdef Rows rows
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t n = X.shape[0], n_active = n, n_rising, n_falling, n_pairs, k, i, j
    cdef Py_ssize_t[::1] order = np.arange(n)
    cdef double[::1] scores = np.empty(n), zeros = np.zeros(X.shape[1])
    cdef double[:, ::1] table = np.empty((2 * n, sizeof(Candidate) // sizeof(double)))
    cdef Candidate* rising = <Candidate*>&table[0, 0]
    cdef Candidate* falling = rising + n
    cdef double excess = INFINITY, visits = 0, high, low, slope, bend, move
    _owner = view_rows(X, &rows)
    with nogil:
        while True:
            high, low, visits = -INFINITY, INFINITY, visits + n_active
            for k in range(n_active):
                if k % 4096 == 0:
                    beat(&pulse)
                i = order[k]
                scores[i] = dot_row(&rows, i, &w[0])
                high = larger(high, scores[i] if alpha[i] > 0 else -INFINITY)
                low = smaller(low, scores[i] if alpha[i] < 1 else INFINITY)
            if n_active == n:
                excess = high - low
                if excess <= tol or visits >= max_passes * n:
                    break
            elif high - low <= max(LAST_RECALL * tol, 0.1 * excess) or visits >= max_passes * n:
                n_active = n
                for k in range(n):
                    order[k] = k
                continue
            n_rising = n_falling = j = 0
            for k in range(n_active):
                i = order[k]
                if alpha[i] < 1 and scores[i] < high:
                    rising[n_rising], n_rising = Candidate(scores[i], i), n_rising + 1
                if alpha[i] > 0 and scores[i] > low:
                    falling[n_falling], n_falling = Candidate(-scores[i], i), n_falling + 1
                order[j] = i
                j += (alpha[i] > 0 or scores[i] <= high) and (alpha[i] < 1 or scores[i] >= low)
            n_active = j
            n_pairs = max(LEAST_PAIRS, <Py_ssize_t>(PAIRED_SHARE * n_active))
            n_pairs = min(n_pairs, n_rising, n_falling)
            sort_lowest(rising, n_rising, n_pairs)
            sort_lowest(falling, n_falling, n_pairs)
            for k in range(n_pairs):
                if rising[k].key + falling[k].key >= 0:
                    break
                i, j = rising[k].row, falling[k].row
                slope = dot_row(&rows, j, &w[0]) - dot_row(&rows, i, &w[0])
                if slope > 0:
                    bend = norms[i] + norms[j] - 2 * rows_dot(&rows, i, j, &zeros[0])
                    move = min(slope / larger(bend, 1e-300), 1 - alpha[i], alpha[j])
                    alpha[i] = 1 if move == 1 - alpha[i] else alpha[i] + move
                    alpha[j] -= move
                    add_row(&rows, i, move, &w[0])
                    add_row(&rows, j, -move, &w[0])
    return max(0, excess), visits / n
