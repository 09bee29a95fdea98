# Loops over some rows of a CSR matrix. `starts` is their part of its indptr.

cdef enum:
    AHEAD = 6  # How many entries early a factor's row is fetched.


cdef inline const double* partner(const double[:, ::1] V, const int32_t[::1] columns,
                                  Py_ssize_t e) noexcept nogil:
    """The row of V that entry e meets."""
    cdef const double* later = &V[columns[min(e + AHEAD, columns.shape[0] - 1)], 0]
    prefetch(later)
    prefetch(later + 8)
    return &V[columns[e], 0]


def sample(const Py_ssize_t[::1] starts, const int32_t[::1] columns,
           const double[:, ::1] U, const double[:, ::1] V, double[::1] out):
    """out = U V', at the stored entries."""
    cdef Py_ssize_t i, e
    with nogil:
        for i in range(U.shape[0]):
            for e in range(starts[i], starts[i + 1]):
                out[e] = dot(U.shape[1], &U[i, 0], partner(V, columns, e))


def multiply(const Py_ssize_t[::1] starts, const int32_t[::1] columns,
             const double[::1] values, const double[:, ::1] V, double[:, ::1] out):
    """out = X V."""
    cdef const double* rows[8]
    cdef Py_ssize_t r = V.shape[1], i, e, j, n
    cdef double total
    with nogil:
        for i in range(out.shape[0]):
            if r == 1:
                total = 0
                for e in range(starts[i], starts[i + 1]):
                    total += values[e] * V[columns[e], 0]
                out[i, 0] = total
                continue
            memset(&out[i, 0], 0, r * sizeof(double))
            for e in range(starts[i], starts[i + 1], 8):
                n = min(8, starts[i + 1] - e)
                for j in range(n):
                    rows[j] = partner(V, columns, e + j)
                add_rows(rows, &values[e], n, r, &out[i, 0])


def regress(const Py_ssize_t[::1] starts, const int32_t[::1] columns,
            const double[::1] values, const double[::1] offsets, double[:, ::1] U,
            const double[:, ::1] V, const double[::1] ridge, const double[::1] spread,
            Py_ssize_t n_steps, checkpoint):
    """Improve each row u of U for sum_j (x_j - offsets_j - u V_j)^2 + sum ridge u^2.

    It takes `n_steps` of conjugate gradients, which go far if the columns of V are
    orthogonal, with mean squares `spread`.
    """
    cdef Py_ssize_t r = U.shape[1], i, e, j
    cdef double[:, ::1] work = np.empty((4, r))
    cdef double* slope = &work[0, 0]
    cdef double* scaled = &work[1, 0]
    cdef double* direction = &work[2, 0]
    cdef double* response = &work[3, 0]
    cdef double* u
    cdef const double* v
    cdef double t, size, previous, first, n_entries
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    with nogil:
        for i in range(U.shape[0]):
            u, n_entries = &U[i, 0], starts[i + 1] - starts[i]
            if n_entries == 0:
                memset(u, 0, r * sizeof(double))
                continue
            for j in range(r):
                slope[j], direction[j] = -ridge[j] * u[j], 0
            for e in range(starts[i], starts[i + 1]):
                v = partner(V, columns, e)
                t = values[e] - offsets[columns[e]] - dot(r, u, v)
                axpy(r, t, v, slope)
            first, previous = 0, INFINITY
            for _ in range(n_steps):
                for j in range(r):
                    scaled[j] = slope[j] / (n_entries * spread[j] + ridge[j])
                size = dot(r, slope, scaled)
                first = max(first, size)
                if size <= 1e-26 * first:
                    break
                t, previous = size / previous, size
                for j in range(r):
                    direction[j] = scaled[j] + t * direction[j]
                    response[j] = ridge[j] * direction[j]
                for e in range(starts[i], starts[i + 1]):
                    v = &V[columns[e], 0]
                    axpy(r, dot(r, direction, v), v, response)
                t = dot(r, direction, response)
                if not t > 0:
                    break
                t = size / t
                axpy(r, t, direction, u)
                axpy(r, -t, response, slope)
            beat(&pulse)


def accumulate(const Py_ssize_t[::1] starts, const int32_t[::1] columns,
               const double[::1] values, const double[:, ::1] R, double[:, ::1] gram,
               double[:, ::1] product):
    """gram += X'X and product += X'R."""
    cdef Py_ssize_t i, e, other
    cdef double* row
    with nogil:
        for i in range(R.shape[0]):
            for e in range(starts[i], starts[i + 1]):
                row = &gram[columns[e], 0]
                for other in range(starts[i], starts[i + 1]):
                    row[columns[other]] += values[e] * values[other]
                axpy(R.shape[1], values[e], &R[i, 0], &product[columns[e], 0])
