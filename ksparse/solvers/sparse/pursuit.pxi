# What the homotopy and greedy selection share: their state, their limits, their output.

cdef enum Outcome:
    RUNNING
    FINISHED
    OUT_OF_STEPS
    OUT_OF_TIME

cdef tuple OUTCOMES = (None, "finished", "steps", "time")

# Of an inner product with an orthogonal residual, relative to its norms. It can be tight,
# since a column that passes it by chance is then found to depend on the members.
cdef double FINE_ROUNDING = 2 * DBL_EPSILON
cdef double NOTHING_LEFT = 1e-13  # Of y'y. The running rss resolves no less.


def aligned_zeros(Py_ssize_t n_rows, Py_ssize_t n_columns):
    """A matrix that starts a cache line: a vector that straddles two loads slowly."""
    block = np.zeros(n_rows * n_columns + 8)
    cdef double[::1] view = block
    cdef Py_ssize_t skip = <double*>aligned(&view[0]) - &view[0]
    return block[skip:skip + n_rows * n_columns].reshape(n_rows, n_columns)


cdef class GramOfAtoms(GramMatrix):
    """G from a dictionary D with one atom a column, on the features a signal has."""

    cdef const double[:, ::1] D
    cdef const unsigned char* observed  # NULL for all.

    def __init__(self, D):
        self.D = D

    cdef int compute(self, Py_ssize_t j, double* out) except -1 nogil:
        self.correlate(&self.D[0, j], self.D.shape[1], out)
        return 0

    cdef void correlate(self, const double* x, Py_ssize_t stride, double* out) noexcept nogil:
        """out = D'x."""
        cdef const double* rows[64]
        cdef double values[64]
        cdef Py_ssize_t i, n = 0
        memset(out, 0, self.D.shape[1] * sizeof(double))
        for i in range(self.D.shape[0]):
            if not self.observed or self.observed[i]:
                rows[n], values[n] = &self.D[i, 0], x[i * stride]
                n += 1
            if n == 64 or i == self.D.shape[0] - 1:
                add_rows(rows, values, n, self.D.shape[1], out)
                n = 0


cdef class GramOfFunction(GramMatrix):
    """Column j of G is `function(j)`."""

    cdef object function

    def __init__(self, function):
        self.function = function

    cdef int compute(self, Py_ssize_t j, double* out) except -1 nogil:
        with gil:
            self.call(j, out)
        return 0

    cdef call(self, Py_ssize_t j, double* out):
        cdef const double[::1] column = self.function(j)
        memcpy(out, &column[0], column.shape[0] * sizeof(double))


@cython.final
cdef class Records:
    """A growing list of sparse solutions, each with two numbers."""

    cdef Py_ssize_t n_rows
    cdef Py_ssize_t[::1] starts, indices
    cdef double[::1] values, levels, residuals

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t usual_size=8):
        self.starts = np.zeros(n_rows + 1, np.intp)
        self.indices = np.empty(usual_size * n_rows + 128, np.intp)
        self.values = np.empty(usual_size * n_rows + 128)
        self.levels, self.residuals = np.empty(n_rows + 1), np.empty(n_rows + 1)

    cdef int append(self, ActiveSet A, const double* w, double level,
                    double rss) except -1 nogil:
        cdef Py_ssize_t n = self.starts[self.n_rows], k
        if self.n_rows + 1 == self.starts.shape[0] or n + A.size > self.values.shape[0]:
            with gil:
                self.grow(n + A.size)
        for k in range(A.size):
            if w[A.member[k]] != 0:
                self.indices[n], self.values[n] = A.member[k], w[A.member[k]]
                n += 1
        self.levels[self.n_rows], self.residuals[self.n_rows] = level, rss
        self.n_rows += 1
        self.starts[self.n_rows] = n
        return 0

    cdef void sort_last(self) noexcept nogil:
        """By insertion, which costs less than the steps that made the row."""
        cdef Py_ssize_t first = self.starts[self.n_rows - 1], k, place, index
        cdef double value
        for k in range(first + 1, self.starts[self.n_rows]):
            index, value, place = self.indices[k], self.values[k], k
            while place > first and self.indices[place - 1] > index:
                self.indices[place] = self.indices[place - 1]
                self.values[place] = self.values[place - 1]
                place -= 1
            self.indices[place], self.values[place] = index, value

    cdef grow(self, Py_ssize_t n_entries):
        if n_entries > self.values.shape[0]:
            self.indices = np.resize(self.indices, 2 * n_entries)
            self.values = np.resize(self.values, 2 * n_entries)
        if self.n_rows + 1 == self.starts.shape[0]:
            self.starts = np.resize(self.starts, 2 * self.n_rows + 2)
            self.levels = np.resize(self.levels, 2 * self.n_rows + 2)
            self.residuals = np.resize(self.residuals, 2 * self.n_rows + 2)

    cdef tuple arrays(self):
        """CSR arrays, with each row in order of entry; then the two numbers."""
        cdef Py_ssize_t k = self.n_rows, n = self.starts[k]
        return (
            self.values.base[:n], self.indices.base[:n], self.starts.base[:k + 1],
            self.levels.base[:k], self.residuals.base[:k],
        )


cdef class Pursuit:
    cdef ActiveSet A
    cdef Py_ssize_t m, rank
    cdef double[::1] w, c
    cdef double[::1] direction  # By member.
    cdef double[::1] response   # (G + ridge) direction.
    cdef double[::1] score
    cdef double[::1] barrier    # A column's norm while it may enter, else infinity.
    cdef double rss, y_norm
    cdef double level  # The homotopy's lambda. Greedy methods leave it at 0.
    cdef Pulse pulse
    # Limits. Those that a method does not know are ignored.
    cdef public double min_level, max_norm, max_rss
    cdef public Py_ssize_t max_size, max_steps
    # Of the last path: one if a member was close to dependent, and one if rounding hid
    # whether another column should enter. Through G, either may have spoiled it. With both,
    # the rank is unclear, and no method in float64 can vouch for the end.
    cdef readonly int n_doubts

    def __init__(self, GramMatrix gram, Py_ssize_t m, Py_ssize_t rank):
        """No more than `rank` of the m columns are independent."""
        self.A, self.m, self.rank = gram.empty_set(m), m, min(m, rank)
        cdef double[:, ::1] block = aligned_zeros(6, m + 8 - m % 8)
        self.w, self.c, self.direction = block[0], block[1], block[2]
        self.response, self.score, self.barrier = block[3], block[4], block[5]
        self.max_norm, self.max_size, self.max_steps = INFINITY, m + 1, 2**62

    cdef int begin(self) except -1 nogil:
        """Prepare to step from w, c and rss, with A empty."""
        return 0

    cdef void reweigh(self, const double* weights) noexcept nogil:
        """Give the columns these weights in the penalty, if there is one."""

    cdef int step(self) except -1 nogil:
        """Move to the next point of the path. False if there is none."""
        return False

    cdef void load(self, const double* c, double rss, double y_norm, const double* diagonal,
                   const double* norms) noexcept nogil:
        self.A.clear()
        self.A.diagonal, self.A.norms = diagonal, norms
        memcpy(&self.c[0], c, self.m * sizeof(double))
        self.rss, self.y_norm = rss, y_norm
        self.lift_barriers()

    cdef void lift_barriers(self) noexcept nogil:
        cdef const double* norms = self.A.norms
        cdef const double* diagonal = self.A.diagonal
        cdef double* barrier = &self.barrier[0]
        cdef double norm
        cdef Py_ssize_t j
        for j in range(self.m):
            norm = norms[j]
            barrier[j] = norm if diagonal[j] > 0 else INFINITY
        for j in range(self.A.size):
            barrier[self.A.member[j]] = INFINITY

    cdef int run(self, Records path, double deadline) except -1 nogil:
        cdef Py_ssize_t n_steps = 0
        self.begin()
        while True:
            if path is not None:
                path.append(self.A, &self.w[0], self.level, self.rss)
                if monotonic() >= deadline and not self.is_finished():
                    return OUT_OF_TIME
            if n_steps >= self.max_steps:
                return FINISHED if self.is_finished() else OUT_OF_STEPS
            if self.is_finished() or not self.step():
                return FINISHED
            n_steps += 1
            if self.m * self.A.size > 20000 or n_steps % 16 == 0:
                beat(&self.pulse)

    cdef bint is_finished(self) noexcept nogil:
        return True

    cdef bint hides_a_column(self) noexcept nogil:
        return False

    cdef int count_doubts(self) noexcept nogil:
        if self.A.size >= self.rank or self.rss <= NOTHING_LEFT * self.y_norm * self.y_norm:
            return self.A.strained
        return self.A.strained + self.hides_a_column()

    def path(self, const double[::1] w, const double[::1] c, double rss, double level,
             double y_norm, const double[::1] diagonal, const double[::1] norms,
             double seconds, checkpoint):
        """Every point from w on, where c = X'(y - X w), and why the path ended.

        `level` is the homotopy's lambda at w; if negative, that of the first knot.
        """
        cdef Records points = Records(32)
        cdef int outcome
        self.pulse = start_pulse(<PyObject*>checkpoint)
        with nogil:
            self.load(&c[0], rss, y_norm, &diagonal[0], &norms[0])
            memcpy(&self.w[0], &w[0], self.m * sizeof(double))
            self.level = level
            outcome = self.run(points, monotonic() + seconds)
            self.n_doubts = self.count_doubts()
        return points.arrays(), OUTCOMES[outcome]

    def encode(self, const double[:, ::1] C, const double[::1] energies,
               const double[:, ::1] diagonals, const double[:, ::1] norms,
               const double[:, ::1] limits, const unsigned char[:, ::1] masks,
               const double[:, ::1] weights, checkpoint):
        """The end point for each signal, whether it ran out of steps, and its `n_doubts`.

        A row of `limits` is min_level, max_norm, max_rss and max_size. With `masks`
        the Gram matrix is a `GramOfAtoms`, and `diagonals` has a row for each signal.
        So may `weights`, for a homotopy. Each code is sorted by column.
        """
        cdef Records codes = Records(C.shape[0])
        cdef Py_ssize_t i, row = 0
        cdef unsigned char[:, ::1] flags = np.empty((2, C.shape[0]), np.uint8)
        cdef bint masked = masks is not None, weighted = weights is not None
        self.pulse = start_pulse(<PyObject*>checkpoint)
        with nogil:
            for i in range(C.shape[0]):
                if masked:
                    (<GramOfAtoms>self.A.gram).observed, row = &masks[i, 0], i
                if weighted:
                    self.reweigh(&weights[i, 0])
                self.load(&C[i, 0], energies[i], sqrt(energies[i]), &diagonals[row, 0],
                          &norms[row, 0])
                memset(&self.w[0], 0, self.m * sizeof(double))
                self.min_level, self.max_norm = limits[i, 0], limits[i, 1]
                self.max_rss, self.max_size = limits[i, 2], <Py_ssize_t>limits[i, 3]
                self.level = -1
                flags[0, i] = self.run(None, INFINITY) == OUT_OF_STEPS
                flags[1, i] = self.count_doubts()
                codes.append(self.A, &self.w[0], self.level, self.rss)
                codes.sort_last()
                beat(&self.pulse)
        return codes.arrays(), (flags.base[0], flags.base[1])
