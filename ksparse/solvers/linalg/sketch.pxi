# The loops of `sketch.py`. Codes lie in strips: see `strips.pxd`.

cdef enum:
    LANES = STRIP_BYTES // 4
    RUN = 96  # Rows that are decoded at a time, and summed in float32.

STRIP_WIDTH, RUN_LENGTH, N_DIRECTIONS = LANES, RUN, STRIP_ROWS


def encode(const real[:, :] X, const double[::1] means, const double[::1] unit,
           const double[::1] per_norm, int8_t[:, :, ::1] codes, double[::1] steps,
           double[::1] errors, Py_ssize_t first, Py_ssize_t last):
    """Write per_norm * unit * (x - mean) as step * code + e, for each column x of a range
    of strips. `errors` gets the norms of e."""
    cdef Py_ssize_t n = X.shape[0], s, i, c, j, width
    cdef float[:, ::1] strip = np.zeros((n, LANES), np.float32)
    cdef float scale[LANES]
    cdef float lost[LANES]
    with nogil:
        for s in range(first, last):
            j = s * LANES
            width = min(<Py_ssize_t>LANES, X.shape[1] - j)
            read_strip(X, j, width, &means[j], &unit[0], &per_norm[j], &strip[0, 0])
            for c in range(LANES):
                scale[c], lost[c] = 1e-30, 0
            for i in range(n):
                for c in range(LANES):
                    scale[c] = larger(fabsf(strip[i, c]), scale[c])
            for c in range(LANES):
                scale[c] = 127 / scale[c]
            for i in range(n):
                round_line(&strip[i, 0], scale, lost, &codes[s, i, 0])
            for c in range(width):
                steps[j + c], errors[j + c] = 1.0 / scale[c], sqrt(lost[c]) / scale[c]


cdef inline void round_line(
    const float* values, const float* scale, float* lost, int8_t* codes
) noexcept nogil:
    cdef int32_t whole[LANES]
    cdef float level
    cdef Py_ssize_t c
    for c in range(LANES):
        level = values[c] * scale[c]
        whole[c] = <int32_t>(level + <float>127.5) - 127
        lost[c] += (level - whole[c]) * (level - whole[c])
    for c in range(LANES):
        codes[c] = <int8_t>whole[c]


cdef void read_strip(
    const real[:, :] X, Py_ssize_t j, Py_ssize_t width, const double* means,
    const double* unit, const double* per_norm, float* strip,
) noexcept nogil:
    cdef Py_ssize_t n = X.shape[0], top = 0, size, i, c
    cdef float piece[LANES][64]
    cdef const real* x
    if X.strides[1] == sizeof(real):
        for i in range(n):
            x = &X[i, j]
            for c in range(width):
                strip[i * LANES + c] = <float>((x[c] - means[c]) * unit[i] * per_norm[c])
        return
    memset(piece, 0, sizeof(piece))
    while top < n:
        size = min(64, n - top)
        for c in range(width):
            x = &X[top, j + c]
            for i in range(8):
                prefetch(<void*>(<size_t>x + LANES * X.strides[1] + 64 * i))
            for i in range(size):
                piece[c][i] = <float>((x[i] - means[c]) * unit[top + i] * per_norm[c])
        for i in range(size):
            for c in range(LANES):
                strip[(top + i) * LANES + c] = piece[c][i]
        top += size


cdef inline void project_strip(
    const int8_t* codes, Py_ssize_t n, const float* basis, double* totals
) noexcept nogil:
    """totals = basis times a strip. `basis` is stored a RUN of columns at a time."""
    cdef float memory[RUN * LANES + 64]
    cdef float* strip = <float*>aligned(memory)
    cdef float products[STRIP_ROWS * LANES]
    cdef Py_ssize_t i
    memset(totals, 0, STRIP_ROWS * LANES * sizeof(double))
    while n > 0:
        for i in range(min(n, RUN) * LANES):
            strip[i] = codes[i]
        for i in range(RUN * LANES // 64):
            prefetch(<void*>(<size_t>codes + RUN * LANES + 64 * i))
        multiply_strip(strip, basis, min(n, RUN), &products[0], LANES, STRIP_ROWS, LANES)
        for i in range(STRIP_ROWS * LANES):
            totals[i] += products[i]
        n, codes, basis = n - RUN, codes + min(n, RUN) * LANES, basis + min(n, RUN) * STRIP_ROWS


def estimate(const int8_t[:, :, ::1] codes, const double[:, ::1] columns,
             const float[::1] basis, const double[:, ::1] mixes, const double[:, ::1] rows,
             const double[::1] weights, double[:, ::1] out, unsigned char[::1] in_doubt,
             Py_ssize_t first, Py_ssize_t last):
    """Correlate a range of strips with `mixes @ basis`, and mark the columns in doubt.

    `columns` holds their steps, errors and norms. `rows` holds, for each residual, what
    multiplies the errors, what multiplies the norms, and the level.
    """
    cdef Py_ssize_t s, i, c, j, width
    cdef double totals[STRIP_ROWS][LANES]
    cdef double excess[LANES]
    cdef double values[LANES]
    cdef double value
    with nogil:
        for s in range(first, last):
            j = s * LANES
            width = min(<Py_ssize_t>LANES, out.shape[1] - j)
            project_strip(&codes[s, 0, 0], codes.shape[1], &basis[0], &totals[0][0])
            for c in range(LANES):
                excess[c] = -1
            for i in range(out.shape[0]):
                for c in range(LANES):
                    values[c] = (
                        mixes[i, 0] * totals[0][c] + mixes[i, 1] * totals[1][c]
                        + mixes[i, 2] * totals[2][c] + mixes[i, 3] * totals[3][c]
                        + mixes[i, 4] * totals[4][c] + mixes[i, 5] * totals[5][c]
                    )
                for c in range(width):
                    values[c] *= columns[0, j + c]
                    value = columns[1, j + c] * rows[0, i] + columns[2, j + c] * rows[1, i]
                    value += fabs(values[c]) - weights[j + c] * rows[2, i]
                    excess[c] = larger(value, excess[c])
                memcpy(&out[i, j], values, width * sizeof(double))
            for c in range(width):
                in_doubt[j + c] |= excess[c] >= 0 and columns[2, j + c] > 0


def correlate_columns(const real[:, :] X, const Py_ssize_t[::1] columns,
                      const double[:, ::1] R, double[:, ::1] out):
    """out[:, columns] = R X[:, columns]."""
    cdef Py_ssize_t n = X.shape[0], k, i, j
    cdef double[::1] x = np.empty(n)
    with nogil:
        for k in range(columns.shape[0]):
            j = columns[k]
            for i in range(n):
                x[i] = X[i, j]
            for i in range(R.shape[0]):
                out[i, j] = dot(n, &R[i, 0], &x[0])
