# The kernel from all of A to a few new rows, with nothing prepared and nothing packed.
#
# A is read once for each row, as it lies in memory. Dense Gaussians come from differences,
# which need neither a centre nor norms.

cdef inline double squared_difference(
    Py_ssize_t n, const double* a, const double* x
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // 8, n_vectors = n // lanes, k = 0
    cdef doubles even = ZERO_DOUBLES, odd = ZERO_DOUBLES, step
    cdef double total = 0
    while k + 2 <= n_vectors:
        step = (<const doubles*>a)[k] - (<const doubles*>x)[k]
        even += step * step
        step = (<const doubles*>a)[k + 1] - (<const doubles*>x)[k + 1]
        odd += step * step
        k += 2
    if k < n_vectors:
        step = (<const doubles*>a)[k] - (<const doubles*>x)[k]
        even += step * step
    even += odd
    for k in range(lanes):
        total += (<double*>&even)[k]
    for k in range(n_vectors * lanes, n):
        total += square(a[k] - x[k])
    return total


cdef inline double sparse_excess(const Rows* A, Py_ssize_t i, const double* x) noexcept nogil:
    """|a - x|^2 - |x|^2."""
    cdef Py_ssize_t k = A.starts[i], end = A.starts[i + 1]
    cdef double even = 0, odd = 0
    while k + 2 <= end:
        even += A.doubles[k] * (A.doubles[k] - 2 * x[A.features[k]])
        odd += A.doubles[k + 1] * (A.doubles[k + 1] - 2 * x[A.features[k + 1]])
        k += 2
    if k < end:
        even += A.doubles[k] * (A.doubles[k] - 2 * x[A.features[k]])
    return even + odd


cdef void fill_row(
    const Formula* kernel, const double* x, double squared_length, double* out
) noexcept nogil:
    cdef const Rows* A = &kernel.pair.a
    cdef Py_ssize_t d = A.n_features, n = A.n_rows, i
    cdef double gamma = kernel.gamma
    if kernel.form == GAUSSIAN:
        for i in range(n):
            if A.starts:
                out[i] = larger(squared_length + sparse_excess(A, i, x), 0)
            else:
                out[i] = squared_difference(d, A.doubles + i * d, x)
        for i in range(n):
            out[i] = exp_negative(-gamma * out[i])
        return
    for i in range(n):
        out[i] = dot_row(A, i, x)
    i = 0
    while i < n:
        if kernel.form == POLYNOMIAL:
            polynomial(kernel, out + i, min(MAX_SIDE, n - i))
        elif kernel.form == SIGMOID:
            sigmoid(kernel, out + i, min(MAX_SIDE, n - i))
        i += MAX_SIDE


def to_few_rows(A, X, str form, double gamma=1, double coef0=0, int degree=1):
    """k(X, A), or None if a distance could overflow, or a sparse one cancel.

    A is float64. If it is sparse, the two may differ in width.
    """
    cdef Formula kernel
    cdef Rows* new = &kernel.pair.b
    _owners = view_rows(A, &kernel.pair.a), view_rows(X, new)
    kernel.form, kernel.gamma, kernel.coef0, kernel.degree = FORMS[form], gamma, coef0, degree
    cdef double[:, ::1] K = np.empty((new.n_rows, kernel.pair.a.n_rows))
    cdef double[::1] x = np.zeros(max(new.n_features, kernel.pair.a.n_features))
    cdef double squared_length
    cdef Py_ssize_t i, k
    cdef bint is_safe = form != "gaussian" or 1 / GAMMA_RANGE < gamma < GAMMA_RANGE
    with nogil:
        for i in range(new.n_rows):
            if new.starts:
                add_row(new, i, 1, &x[0])
                squared_length = squared_norm(new, i, NULL, 1)
            else:
                for k in range(new.n_features):
                    x[k] = dense_entry(new, i, k)
                squared_length = dot(new.n_features, &x[0], &x[0])
            if kernel.form == GAUSSIAN and kernel.pair.a.starts:
                is_safe &= gamma * squared_length <= FAR_DOUBLE
            if not is_safe:
                break
            fill_row(&kernel, &x[0], squared_length, &K[i, 0])
            if new.starts:
                add_row(new, i, -1, &x[0])
    return K.base if is_safe else None
