# Block coordinate descent on <F, A F> / 2 - <B, F>, one row of F at a time.

cdef enum:
    CACHED = 3072    # Entries of F that are swept together: 24 kB, within the L1 cache.
    LONG = 100_000   # Multiplications in a row's update that dwarf a look at the clock.


cdef void shrink(Py_ssize_t n, const double* u, double level, double scale, bint positive,
                 double* out) noexcept nogil:
    cdef double lowest = -INFINITY if positive else -level
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = scale * (u[i] - smaller(larger(u[i], lowest), level))


cdef double multiplier(Py_ssize_t n, const double* u, double l2, double l1,
                       bint positive) noexcept nogil:
    """The t with which shrink(u, t l1) / (1 + 2 t l2) projects u on l2 |d|^2 + l1 |d|_1 <= 1.

    On a given support t solves a quadratic. A superset gives too low a t, which
    rules more entries out.
    """
    cdef double t = 0, total, size, q
    cdef Py_ssize_t count = n + 1, before, i
    while True:
        before, count, total = count, 0, 0
        for i in range(n):
            size = u[i] if positive else fabs(u[i])
            total += size * (l2 * size + l1) if size > t * l1 else 0
            count += size > t * l1
        if total <= 1 or count >= before:
            return t
        q = (total - 1) / (count * l1 * l1 + 4 * l2)
        t = 2 * q / (1 + sqrt(1 + 4 * l2 * q))
        if l1 == 0:
            return t


def sweep(double[:, ::1] F, const double[:, ::1] A, const double[:, ::1] B,
          Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_sweeps,
          double l1, double l2, bint positive, bint constrained, prox, checkpoint):
    """Update columns `start` to `stop` of F in place.

    A row f pays l1 |f|_1 + l2 |f|^2 / 2 or, if `constrained`, keeps
    l1 |f|_1 + l2 |f|^2 <= 1. A `prox(u, curvature)` takes the place of both.
    """
    cdef Py_ssize_t k = F.shape[0], width = stop - start, i, j, n, left = start
    cdef bint custom = prox is not None
    if not (constrained or custom):  # Columns are independent: keep a few in the L1 cache.
        width = min(width, max(32, CACHED // k // 16 * 16))
    cdef double[::1] u = np.empty(width), weights = np.empty(k)
    cdef const double[::1] answer
    cdef const double** rows = <const double**>allocate(k * sizeof(double*))
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef double curvature, step, t
    cdef double* f
    try:
        with nogil:
            while left < stop:
                width = min(width, stop - left)
                for _ in range(n_sweeps):
                    for j in range(k):
                        f, curvature = &F[j, left], A[j, j]
                        if curvature > 0:
                            n, step = 0, 1 / curvature
                            for i in range(k):
                                rows[n], weights[n] = &F[i, left], -step * A[j, i]
                                n += i != j and A[j, i] != 0
                            for i in range(width):
                                u[i] = step * B[j, left + i]
                            add_rows(rows, &weights[0], n, width, &u[0])
                        else:  # The loss does not see this row.
                            memcpy(&u[0], f, width * sizeof(double))
                        if custom:
                            with gil:
                                answer = prox(u.base, curvature)
                            memcpy(f, &answer[0], width * sizeof(double))
                        elif constrained:
                            t = multiplier(width, &u[0], l2, l1, positive)
                            shrink(width, &u[0], t * l1, 1 / (1 + 2 * t * l2), positive, f)
                        elif curvature > 0:
                            shrink(width, &u[0], step * l1, 1 / (1 + step * l2), positive, f)
                        else:
                            shrink(width, &u[0], 0, l1 == 0 and l2 == 0, positive, f)
                        if j % 32 == 31 or k * width > LONG:
                            beat(&pulse)
                beat(&pulse)
                left += width
    finally:
        free(rows)
