# Newton's step for a loss on each sample, whose curvature is a constant or 0.

cdef enum:
    PANEL_ROWS = 128  # That BLAS adds to a Hessian at once.
    MOST_CG_STEPS = 500

# A truncated step cuts its residual to this share. More would be spent on a quadratic
# model that the next step replaces.
cdef double CG_ACCURACY = 0.1
# A small share of the diagonal evens out scales, and spares text (Hsia et al., 2018).
cdef double DIAGONAL_SHARE = 0.01
# Of its peak. A diagonal entry that removals leave below this has lost too many digits.
cdef double CANCELLED = 1e-6
# Work is counted in multiplications. One by BLAS is worth this share, and a row this many more.
cdef double BLAS_SHARE = 0.15, VISIT_WORK = 10
WORK_BY_BLAS, WORK_A_VISIT = BLAS_SHARE, VISIT_WORK


cdef inline void add_square(
    const Rows* X, Py_ssize_t i, double weight, double* H
) noexcept nogil:
    """Add weight x x' to the lower triangle of H, for a sparse row x."""
    cdef Py_ssize_t a, b
    cdef double value
    cdef double* line
    for a in range(X.starts[i], X.starts[i + 1]):
        line, value = H + X.features[a] * X.n_features, weight * X.doubles[a]
        for b in range(X.starts[i], a + 1):
            line[X.features[b]] += value * X.doubles[b]


def sparse_normal_matrix(X, const double[::1] weights, checkpoint):
    """X' diag(weights) X."""
    cdef Rows rows
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t i
    cdef double[:, ::1] H = np.zeros((X.shape[1], X.shape[1]))
    _owner = view_rows(X, &rows)
    with nogil:
        for i in range(rows.n_rows):
            if i % 64 == 0:
                beat(&pulse)
            if weights[i] != 0:
                add_square(&rows, i, weights[i], &H[0, 0])
    return H.base + np.tril(H.base, -1).T


@cython.final
cdef class SampleHessian:
    """I + stiffness * the sum of costs_i x_i x_i' over the rows that are bent.

    If `exact`, that sum is kept, and only the rows that changed are added or removed.
    """

    cdef Rows X
    cdef bint exact
    cdef double work  # Multiplications, where those of BLAS count for less.
    cdef const double[::1] costs
    cdef unsigned char[::1] held
    cdef Py_ssize_t[::1] listed
    cdef double[:, ::1] total, factor, panel, vectors
    cdef double[::1] peaks, means
    cdef object owner

    def __init__(self, X, costs, bint exact):
        cdef Py_ssize_t n = X.shape[0], d = X.shape[1], i, k
        self.owner, self.costs, self.exact = view_rows(X, &self.X), costs, exact
        self.listed = np.empty(n, np.intp)
        if exact:
            self.total, self.factor = np.zeros((d, d)), np.empty((d, d))
            self.panel, self.peaks = np.empty((PANEL_ROWS, d)), np.zeros(d)
            self.held = np.zeros(n, np.uint8)
            return
        self.vectors, self.means = np.empty((4, d)), np.zeros(d)
        with nogil:
            for k in range(self.X.starts[n] if self.X.starts else 0):
                self.means[self.X.features[k]] += self.X.doubles[k] ** 2 / n
            for i in range(0 if self.X.starts else n):
                for k in range(d):
                    self.means[k] += self.X.doubles[i * d + k] ** 2 / n

    cdef int move(
        self, const unsigned char* bent, bint entering, Pulse* pulse
    ) except -1 nogil:
        """Add the bent rows that the sum lacks, or else remove those that are straight."""
        cdef int d = self.X.n_features, count
        cdef Py_ssize_t n_listed = 0, start = 0, i, j, k
        cdef double sign = 1 if entering else -1, one = 1, root
        for i in range(self.X.n_rows):
            self.listed[n_listed] = i
            n_listed += (bent[i] == entering) & (self.held[i] != entering)
        while start < n_listed:
            beat(pulse)
            count = min(PANEL_ROWS, n_listed - start)
            for k in range(count):
                i = self.listed[start + k]
                self.held[i] = entering
                if self.X.starts:
                    add_square(&self.X, i, sign * self.costs[i], &self.total[0, 0])
                    self.work += (self.X.starts[i + 1] - self.X.starts[i]) ** 2
                    continue
                root = sqrt(self.costs[i])
                for j in range(d):
                    self.panel[k, j] = root * self.X.doubles[i * d + j]
            if not self.X.starts:
                dsyrk("U", "N", &d, &count, &sign, &self.panel[0, 0], &d, &one,
                      &self.total[0, 0], &d)
                self.work += BLAS_SHARE * count * d * d / 2
            start += count
        return 0

    cdef int update(
        self, const unsigned char* bent, double floor, Pulse* pulse
    ) except -1 nogil:
        """Errors that are small beside `floor` do not matter."""
        cdef Py_ssize_t d = self.X.n_features, n_bent = 0, n_changed = 0, i
        for i in range(self.X.n_rows):
            n_bent += bent[i]
            n_changed += bent[i] != self.held[i]
        cdef bint anew = n_bent < n_changed
        if not anew:
            self.move(bent, True, pulse)
            for i in range(d):
                self.peaks[i] = max(self.peaks[i], self.total[i, i])
            self.move(bent, False, pulse)
            for i in range(d):
                anew |= self.total[i, i] + floor < CANCELLED * self.peaks[i]
        if anew:
            memset(&self.total[0, 0], 0, d * d * sizeof(double))
            memset(&self.peaks[0], 0, d * sizeof(double))
            memset(&self.held[0], 0, self.X.n_rows)
            self.move(bent, True, pulse)
        return 0

    cdef void solve_exactly(self, double stiffness, double* x) noexcept nogil:
        cdef int d = self.X.n_features, one = 1, failed = 1, i, j
        cdef double damping = 0
        while failed and damping <= 10:
            for i in range(d):
                for j in range(i):
                    self.factor[i, j] = stiffness * self.total[i, j]
                self.factor[i, i] = (1 + stiffness * fabs(self.total[i, i])) * (1 + damping)
            dpotrf("U", &d, &self.factor[0, 0], &d, &failed)
            self.work += BLAS_SHARE * d * d * d / 3
            # On huge columns, rounding can hide the penalty's curvature.
            damping = max(1e-15, 10 * damping)
        if not failed:
            dpotrs("U", &d, &one, &self.factor[0, 0], &d, x, &d, &failed)

    cdef int solve_roughly(
        self, const unsigned char* bent, double stiffness, double* x, Pulse* pulse
    ) except -1 nogil:
        """By conjugate gradients."""
        cdef Py_ssize_t d = self.X.n_features, n_listed = 0, entries = d, turn, i, j, k
        cdef double* residual = &self.vectors[0, 0]
        cdef double* direction = &self.vectors[1, 0]
        cdef double* response = &self.vectors[2, 0]
        cdef double* inverse = &self.vectors[3, 0]
        cdef double mass = 0, size, first, previous, curvature, pull
        for i in range(self.X.n_rows):
            if bent[i]:
                self.listed[n_listed], mass = i, mass + self.costs[i]
                n_listed += 1
                entries += self.X.starts[i + 1] - self.X.starts[i] if self.X.starts else d
        for j in range(d):
            inverse[j] = 1 / (1 + DIAGONAL_SHARE * stiffness * mass * self.means[j])
            residual[j], direction[j], x[j] = x[j], inverse[j] * x[j], 0
        size = first = dot(d, residual, direction)
        for turn in range(MOST_CG_STEPS):
            memcpy(response, direction, d * sizeof(double))
            for k in range(n_listed):
                if k % 256 == 0:
                    beat(pulse)
                i = self.listed[k]
                pull = stiffness * self.costs[i] * dot_row(&self.X, i, direction)
                add_row(&self.X, i, pull, response)
            self.work += 2 * entries + VISIT_WORK * n_listed
            curvature = dot(d, direction, response)
            if not curvature > 1e-14 * size:
                axpy(0 if turn else d, 1, direction, x)
                break
            for j in range(d):
                x[j] += size / curvature * direction[j]
                residual[j] -= size / curvature * response[j]
                response[j] = inverse[j] * residual[j]
            size, previous = dot(d, residual, response), size
            if size <= CG_ACCURACY**2 * first:
                break
            for j in range(d):
                direction[j] = response[j] + size / previous * direction[j]
        return 0

    cdef int solve(
        self, const unsigned char* bent, double stiffness, double* x, Pulse* pulse
    ) except -1 nogil:
        """Replace x by the inverse times x."""
        if not self.exact:
            return self.solve_roughly(bent, stiffness, x, pulse)
        self.update(bent, 1 / stiffness, pulse)
        self.solve_exactly(stiffness, x)
        return 0
