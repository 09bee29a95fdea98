# The elastic net by cyclic coordinate descent on the residual, for supports too large
# for a Gram matrix.

cdef enum:
    EXTRA_VISITS = 3  # A sweep, of the columns under half the mean length. Each is cheap.


@cython.final
cdef class ResidualDescent:
    """Minimises P(w) of `lasso_gap.pxi` over the rows `index` of `columns`.

    Column j of the design is that row minus means[j] * unit, so that sparse columns
    are centred without being filled in. The residual is `r + shift * unit`.
    """

    cdef Rows X
    cdef object owner
    cdef const Py_ssize_t[::1] index
    cdef const double[::1] means, unit, y, curvatures, norms, weights
    cdef double[::1] r, seen_w, seen_c
    cdef double[:, ::1] past_w, past_r
    cdef Py_ssize_t[::1] visit, brief
    cdef public double share  # See `is_enough`.
    cdef double target
    cdef double* w
    cdef double shift, unit_squared, y_norm
    cdef LassoPenalty penalty
    cdef Py_ssize_t m, n
    cdef Pulse pulse

    def __init__(self, columns, index, means, unit, y, curvatures, norms, weights,
                 bint positive):
        self.owner = view_rows(columns, &self.X)
        self.index, self.means, self.unit, self.y = index, means, unit, y
        self.curvatures, self.norms, self.weights = curvatures, norms, weights
        self.m, self.n, self.share = len(index), len(y), INFINITY
        self.unit_squared = dot(self.n, &self.unit[0], &self.unit[0])
        self.y_norm = sqrt(dot(self.n, &self.y[0], &self.y[0]))
        self.penalty = LassoPenalty(0, 0, &self.weights[0], positive)
        self.seen_w, self.seen_c = np.empty((2, self.m))
        self.past_w, self.past_r = np.empty((DEPTH + 1, self.m)), np.empty((DEPTH + 1, self.n))
        self.visit, self.brief = np.empty((2, self.m + 1), np.intp)

    def solve(self, double[::1] w, double[::1] r, double l1, double l2, double target,
              Py_ssize_t max_epochs, double seconds, checkpoint):
        """Improve w in place and write its residual to r.

        Returns the epochs used and whether the gap seemed to reach `target`. It is
        judged from the correlations met during a sweep, so the caller must check.
        """
        cdef double deadline = monotonic() + seconds
        cdef bint enough = False
        cdef Py_ssize_t epochs = 0, n_visited, age
        self.w, self.r, self.pulse = &w[0], r, start_pulse(<PyObject*>checkpoint)
        self.penalty.l1, self.penalty.l2, self.target = l1, l2, target
        with nogil:
            self.restart()
            while epochs < max_epochs and monotonic() < deadline:
                # After the support has settled, only the zeros need another look.
                enough = self.sweep(self.select(zeros=True, support=epochs == 0))
                epochs += epochs == 0
                if enough:
                    break
                n_visited, age = self.select(zeros=False, support=True), 0
                while not enough and epochs < max_epochs and monotonic() < deadline:
                    if age == DEPTH:
                        self.remember(age, n_visited)
                        self.extrapolate(n_visited)
                        age = 0
                    self.remember(age, n_visited)
                    enough = self.sweep(n_visited)
                    epochs, age = epochs + 1, age + 1
        return epochs, enough

    cdef inline void subtract(self, Py_ssize_t j, double amount) noexcept nogil:
        add_row(&self.X, self.index[j], -amount, &self.r[0])
        self.shift += amount * self.means[j]

    cdef inline void settle(self) noexcept nogil:
        if self.shift != 0:
            axpy(self.n, self.shift, &self.unit[0], &self.r[0])
        self.shift = 0

    cdef void restart(self) noexcept nogil:
        cdef Py_ssize_t j
        memcpy(&self.r[0], &self.y[0], self.n * sizeof(double))
        for j in range(self.m):
            self.seen_w[j] = self.seen_c[j] = 0
            if self.w[j] != 0:
                self.subtract(j, self.w[j])
        self.settle()

    cdef Py_ssize_t select(self, bint zeros, bint support) noexcept nogil:
        """List the variables to visit, and forget what was seen of the zeros."""
        cdef Py_ssize_t j, n = 0
        for j in range(self.m):
            if self.w[j] == 0:
                self.seen_w[j] = self.seen_c[j] = 0
            if (zeros if self.w[j] == 0 else support):
                self.visit[n] = j
                n += 1
        return n

    cdef inline Py_ssize_t length(self, Py_ssize_t j) noexcept nogil:
        return self.X.starts[self.index[j] + 1] - self.X.starts[self.index[j]]

    cdef int update(self, const Py_ssize_t* variables, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t k, j
        cdef double c, new, noise = ROUNDING * self.y_norm
        for k in range(count):
            j = variables[k]
            c = dot_row(&self.X, self.index[j], &self.r[0])
            c += self.shift * self.unit_squared * self.means[j]
            self.seen_w[j], self.seen_c[j] = self.w[j], c
            new = best_coordinate(
                &self.penalty, j, self.w[j], c, self.curvatures[j], noise * self.norms[j]
            )
            if new != self.w[j]:
                self.subtract(j, new - self.w[j])
                self.w[j] = new
            if k % 256 == 0:
                beat(&self.pulse)
        return 0

    cdef int sweep(self, Py_ssize_t n_visited) except -1 nogil:
        """One pass over the listed variables. Says whether what it saw was enough."""
        cdef LassoProof seen
        cdef Py_ssize_t k, total = 0, n_short = 0
        if self.X.starts:
            # Short columns are the worst determined and cost least: visit them more.
            for k in range(n_visited):
                total += self.length(self.visit[k])
            for k in range(n_visited):
                self.brief[n_short] = self.visit[k]
                n_short += 2 * self.length(self.visit[k]) * n_visited < total
            for _ in range(EXTRA_VISITS):
                self.update(&self.brief[0], n_short)
        self.update(&self.visit[0], n_visited)
        self.settle()
        seen = certify(
            &self.penalty, self.m, &self.seen_w[0], &self.seen_c[0], &self.norms[0],
            dot(self.n, &self.r[0], &self.r[0]), self.y_norm,
        )
        return is_enough(&seen, self.target, self.share, self.y_norm * self.y_norm)

    cdef void remember(self, Py_ssize_t age, Py_ssize_t n_visited) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(n_visited):
            self.past_w[age, k] = self.w[self.visit[k]]
        memcpy(&self.past_r[age, 0], &self.r[0], self.n * sizeof(double))

    cdef double past_objective(self, Py_ssize_t age, Py_ssize_t n_visited) noexcept nogil:
        cdef double total = dot(self.n, &self.past_r[age, 0], &self.past_r[age, 0]) / 2, w
        cdef Py_ssize_t k
        for k in range(n_visited):
            w = fabs(self.past_w[age, k])
            total += self.weights[self.visit[k]] * w * (
                self.penalty.l1 + self.penalty.l2 * w / 2
            )
        return total

    cdef int extrapolate(self, Py_ssize_t n_visited) except -1 nogil:
        cdef double mix[4 * DEPTH]  # Longer than needed, or GCC warns of the vector loop.
        cdef double mixed
        cdef Py_ssize_t k, j
        if not anderson_mix(self.past_w, n_visited, &self.norms[0], &self.visit[0], mix):
            return 0
        mix_into_oldest(self.past_w, n_visited, mix)
        mix_into_oldest(self.past_r, self.n, mix)
        for k in range(n_visited):
            j, mixed = self.visit[k], self.past_w[0, k]
            if mixed != 0 and (self.w[j] == 0 or (mixed < 0) != (self.w[j] < 0)):
                # Across a kink the trend says nothing, so stop at zero.
                add_row(&self.X, self.index[j], mixed, &self.past_r[0, 0])
                self.shift -= mixed * self.means[j]
                self.past_w[0, k] = 0
        axpy(self.n, self.shift, &self.unit[0], &self.past_r[0, 0])
        self.shift = 0
        if self.past_objective(0, n_visited) < self.past_objective(DEPTH, n_visited):
            for k in range(n_visited):
                self.w[self.visit[k]] = self.past_w[0, k]
            memcpy(&self.r[0], &self.past_r[0, 0], self.n * sizeof(double))
        return 0
