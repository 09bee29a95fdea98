# Block coordinate descent on |Y - X W|^2 / 2 + level * sum_g weight_g |W_g|, where W_g
# holds the rows of a group, for one target or several.
#
# Each block is minimised exactly. In the eigenbasis Q of its columns' Gram matrix, with
# eigenvalues e and the correlations b of the residual without it, the solution is
# b h / (e h + threshold), and its norm h solves one scalar equation. Dense columns are
# rotated into that basis once. Sparse ones would fill in, so there each visit rotates, as
# it does on a Gram matrix, where that costs less than the update.

cdef enum:
    # A group and its columns must be larger than these, or the call to BLAS costs more than
    # it saves.
    BLAS_COLUMNS = 3
    BLAS_ROWS = 256


@cython.final
cdef class BlockDescent:
    """Group g has the variables `starts[g]` to `starts[g + 1]`, whose columns are either

    - the rows of an array `columns`, centred already;
    - rows `index` of a sparse `columns`, centred as in `ResidualDescent`, where `view`
      is (index, means, unit); or
    - known through their Gram matrix `columns`, if `yy` gives |Y|^2. Then Y and the
      residual R stand for their correlations with the variables.

    A group's eigenvalues are its range of `spectrum`, 0 for a direction that does nothing,
    and its eigenvectors are the rows of the square at `bases[base_starts[g]]`.
    """

    cdef Rows X
    cdef object owner
    cdef const Py_ssize_t[::1] index, starts
    cdef const double[::1] means, unit, spectrum, bases, weights
    cdef const double[:, ::1] Y
    cdef double[:, ::1] W, R  # A row for each target.
    cdef double[:, ::1] b, past_w, past_r
    cdef double[::1] shift, work, old, energy
    cdef Py_ssize_t[::1] base_starts, visit
    cdef double unit_squared, yy, level, noise
    cdef double scale, cost, aligned, unfinished, slip  # What a sweep saw of the gap.
    cdef Py_ssize_t n_groups, m, n, K
    cdef bint by_gram, rotated
    cdef Pulse pulse
    cdef readonly bint reached  # Whether the last pass over every group saw enough.

    def __init__(self, columns, Y, starts, spectrum, bases, weights, *, view=None, yy=None):
        cdef Py_ssize_t g, size, largest = 1
        self.Y, self.starts = Y, starts
        self.spectrum, self.bases, self.weights = spectrum, bases, weights
        self.n_groups, self.m = len(weights), len(spectrum)
        self.K, self.n = Y.shape
        self.base_starts = np.zeros(self.n_groups + 1, np.intp)
        for g in range(self.n_groups):
            size = self.starts[g + 1] - self.starts[g]
            self.base_starts[g + 1] = self.base_starts[g] + size * size
            largest = max(largest, size)
        self.by_gram, self.rotated = yy is not None, yy is None and view is None
        self.yy = yy if self.by_gram else np.vdot(Y, Y)
        self.noise = ROUNDING * sqrt(self.yy)
        if view is not None:
            self.index, self.means, self.unit = view
            self.unit_squared = dot(self.n, &self.unit[0], &self.unit[0])
        self.owner = view_rows(self.in_eigenbases(columns) if self.rotated else columns, &self.X)
        self.R, self.b = np.empty((self.K, self.n)), np.empty((self.K, largest))
        self.work, self.old, self.energy = np.empty((3, largest))
        self.shift, self.visit = np.zeros(self.K), np.empty(self.n_groups + 1, np.intp)
        self.past_w = np.empty((DEPTH + 1, self.K * self.m))
        self.past_r = np.empty((DEPTH + 1, self.K * self.n))

    cdef in_eigenbases(self, const double[:, ::1] rows):
        cdef double[:, ::1] out = np.empty((self.m, self.n))
        cdef Py_ssize_t g, first, size
        with nogil:
            for g in range(self.n_groups):
                first, size = self.starts[g], self.starts[g + 1] - self.starts[g]
                gemm(False, False, size, self.n, size, <double>1, &self.bases[self.base_starts[g]],
                     size, &rows[first, 0], self.n, 0, &out[first, 0], self.n)
        return out.base

    cdef void rotate(self, Py_ssize_t g, double* x, bint back) noexcept nogil:
        """A group's values into its eigenbasis, or back, in place."""
        cdef Py_ssize_t size = self.starts[g + 1] - self.starts[g], i
        cdef const double* Q = &self.bases[self.base_starts[g]]
        cdef double* work = &self.work[0]
        memset(work, 0, size * sizeof(double))
        for i in range(size):
            if back:
                axpy(size, x[i], Q + i * size, work)
            else:
                work[i] = dot(size, Q + i * size, x)
        memcpy(x, work, size * sizeof(double))

    cdef void rotate_all(self, bint back) noexcept nogil:
        cdef Py_ssize_t g, k
        for k in range(self.K if self.rotated else 0):
            for g in range(self.n_groups):
                self.rotate(g, &self.W[k, self.starts[g]], back)

    def solve(self, double[:, ::1] W, double level, double target, double share,
              Py_ssize_t max_epochs, double seconds, checkpoint):
        """Improve W in place until it seems to pass `is_enough`. Returns the epochs."""
        cdef double deadline = monotonic() + seconds
        cdef LassoProof seen
        cdef Py_ssize_t epochs = 0, n_visited, age, k
        self.W, self.level, self.reached = W, level, False
        self.pulse = start_pulse(<PyObject*>checkpoint)
        with nogil:
            self.rotate_all(False)
            self.R[:] = self.Y
            for k in range(self.K):
                self.subtract(k, 0, self.m, &W[k, 0])
            while epochs < max_epochs and monotonic() < deadline:
                self.sweep(self.select(False), &seen)
                self.reached, epochs = is_enough(&seen, target, share, self.yy), epochs + 1
                if self.reached:
                    break
                n_visited, age = self.select(True), 0
                while epochs + 1 < max_epochs and monotonic() < deadline:
                    self.remember(age)
                    if age == DEPTH:
                        self.extrapolate()
                        age = 0
                        self.remember(age)
                    self.sweep(n_visited, &seen)
                    epochs, age = epochs + 1, age + 1
                    if is_enough(&seen, target / 2, share, self.yy):
                        break
            self.rotate_all(True)
        return epochs

    cdef inline void correlate(
        self, Py_ssize_t k, Py_ssize_t first, Py_ssize_t size, double* out
    ) noexcept nogil:
        """Some variables' columns with target k's residual."""
        cdef Py_ssize_t i
        if self.by_gram:
            for i in range(size):
                out[i] = self.R[k, first + i]
        elif self.X.starts:
            for i in range(size):
                out[i] = dot_row(&self.X, self.index[first + i], &self.R[k, 0])
                out[i] += self.shift[k] * self.unit_squared * self.means[first + i]
        elif size > BLAS_COLUMNS and self.n > BLAS_ROWS:
            gemv(False, size, self.n, 1, self.X.doubles + first * self.n, self.n,
                 &self.R[k, 0], 0, out)
        else:
            for i in range(size):
                out[i] = dot_row(&self.X, first + i, &self.R[k, 0])

    cdef inline void subtract(
        self, Py_ssize_t k, Py_ssize_t first, Py_ssize_t size, const double* amounts
    ) noexcept nogil:
        """Take these amounts of some variables' columns from target k's residual."""
        cdef const double* lines[16]
        cdef double weights[16]
        cdef Py_ssize_t i
        if size > 2 and not self.X.starts:
            for i in range(size):
                lines[i % 16], weights[i % 16] = self.X.doubles + (first + i) * self.n, -amounts[i]
                if i % 16 == 15 or i == size - 1:
                    add_rows(lines, weights, i % 16 + 1, self.n, &self.R[k, 0])
            return
        for i in range(size):
            if amounts[i] != 0 and self.X.starts:
                add_row(&self.X, self.index[first + i], -amounts[i], &self.R[k, 0])
                self.shift[k] += amounts[i] * self.means[first + i]
            elif amounts[i] != 0:
                add_row(&self.X, first + i, -amounts[i], &self.R[k, 0])

    cdef inline double rss(self, const double* W, const double* R) noexcept nogil:
        cdef Py_ssize_t size = self.K * self.n
        if self.by_gram:
            return self.yy - dot(size, W, &self.Y[0, 0]) - dot(size, W, R)
        return dot(size, R, R)

    cdef inline double norm_of(self, const double* W, Py_ssize_t g) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t k, j
        for k in range(self.K):
            for j in range(self.starts[g], self.starts[g + 1]):
                total += W[k * self.m + j] * W[k * self.m + j]
        return sqrt(total)

    cdef Py_ssize_t select(self, bint support_only) noexcept nogil:
        cdef Py_ssize_t g, n = 0
        for g in range(self.n_groups):
            self.visit[n] = g
            n += not support_only or self.norm_of(&self.W[0, 0], g) > 0
        return n

    cdef int sweep(self, Py_ssize_t n_visited, LassoProof* seen) except -1 nogil:
        """One pass over the listed groups, which estimates the gap on its way."""
        cdef double loss
        cdef Py_ssize_t i, k
        self.scale, self.cost, self.aligned, self.unfinished, self.slip = 1, 0, 0, 0, 0
        for i in range(n_visited):
            self.update(self.visit[i])
            if i % 32 == 0:
                beat(&self.pulse)
        for k in range(self.K):
            if self.shift[k] != 0:
                axpy(self.n, self.shift[k], &self.unit[0], &self.R[k, 0])
            self.shift[k] = 0
        loss = self.rss(&self.W[0, 0], &self.R[0, 0]) / 2
        seen.objective, seen.slip = loss + self.cost, self.slip
        seen.gap = max(0, self.cost - self.scale * self.aligned) + self.unfinished + (
            (1 - self.scale) ** 2 * loss
        )
        return 0

    cdef void update(self, Py_ssize_t g) noexcept nogil:
        """Add a group's share to the estimate of the gap, and then minimise over it."""
        cdef Py_ssize_t first = self.starts[g], size = self.starts[g + 1] - first, k, i
        cdef double threshold = self.level * self.weights[g], pull = 0, aligned = 0, error
        cdef double noise = self.noise * sqrt(self.spectrum[first + size - 1])
        cdef double norm = self.norm_of(&self.W[0, 0], g)
        for k in range(self.K):
            self.correlate(k, first, size, &self.b[k, 0])
            for i in range(size):
                pull += self.b[k, i] * self.b[k, i]
                aligned += self.b[k, i] * self.W[k, first + i]
        if threshold and norm:
            # The distance of the correlations from `threshold` times the group's direction.
            error = sqrt(max(0, pull + threshold * (threshold - 2 * aligned / norm))) - noise
            self.slip, self.aligned = max(self.slip, error / threshold), self.aligned + aligned
        pull = sqrt(pull) - noise
        self.cost += threshold * norm
        if threshold and self.scale * pull > threshold:
            self.scale = threshold / pull
        if norm == 0 and pull <= threshold:
            return
        if norm == 0 and threshold:
            self.slip = INFINITY
        if size == 1 and threshold:
            self.shrink_column(first, threshold)
        else:
            self.minimise_block(g, threshold, norm)

    cdef inline void shrink_column(self, Py_ssize_t j, double threshold) noexcept nogil:
        """`minimise_block` in closed form, for a group of one. Its basis is 1."""
        cdef double e = self.spectrum[j], energy = 0, factor, new, change
        cdef Py_ssize_t k
        for k in range(self.K):
            self.b[k, 0] += e * self.W[k, j]
            energy += self.b[k, 0] * self.b[k, 0]
        factor = (1 - threshold / sqrt(energy)) / e if sqrt(energy) > threshold else 0
        for k in range(self.K):
            new = factor * self.b[k, 0] + 0.0  # Not -0.
            change, self.W[k, j] = new - self.W[k, j], new
            self.subtract(k, j, 1, &change)

    cdef void minimise_block(self, Py_ssize_t g, double threshold, double norm) noexcept nogil:
        """`b` holds the group's correlations, and `norm` is its present norm."""
        cdef Py_ssize_t first = self.starts[g], size = self.starts[g + 1] - first, k, i
        cdef const double* e = &self.spectrum[first]
        cdef double* old = &self.old[0]
        cdef double* b
        cdef double h
        memset(&self.energy[0], 0, size * sizeof(double))
        for k in range(self.K):
            b = &self.b[k, 0]
            memcpy(old, &self.W[k, first], size * sizeof(double))
            if not self.rotated:
                self.rotate(g, b, False)
                self.rotate(g, old, False)
            for i in range(0 if threshold else size):
                self.unfinished += b[i] * b[i] / e[i] if e[i] else 0
            for i in range(size):
                b[i] = b[i] + e[i] * old[i] if e[i] else 0
                self.energy[i] += b[i] * b[i]
        h = block_norm(&self.energy[0], e, size, threshold, norm) if threshold else 1
        for k in range(self.K):
            b = &self.b[k, 0]
            for i in range(size):
                b[i] = b[i] * h / (e[i] * h + threshold) + 0.0 if e[i] else 0
            if not self.rotated:
                self.rotate(g, b, True)
            for i in range(size):
                b[i], self.W[k, first + i] = b[i] - self.W[k, first + i], b[i]
            self.subtract(k, first, size, b)

    cdef void remember(self, Py_ssize_t age) noexcept nogil:
        memcpy(&self.past_w[age, 0], &self.W[0, 0], self.K * self.m * sizeof(double))
        memcpy(&self.past_r[age, 0], &self.R[0, 0], self.K * self.n * sizeof(double))

    cdef double past_objective(self, Py_ssize_t age) noexcept nogil:
        cdef double total = self.rss(&self.past_w[age, 0], &self.past_r[age, 0]) / 2
        cdef Py_ssize_t g
        for g in range(self.n_groups):
            total += self.level * self.weights[g] * self.norm_of(&self.past_w[age, 0], g)
        return total

    cdef int extrapolate(self) except -1 nogil:
        cdef double mix[4 * DEPTH]
        if not anderson_mix(self.past_w, self.K * self.m, NULL, NULL, mix):
            return 0
        mix_into_oldest(self.past_w, self.K * self.m, mix)
        mix_into_oldest(self.past_r, self.K * self.n, mix)
        if self.past_objective(0) < self.past_objective(DEPTH):
            memcpy(&self.W[0, 0], &self.past_w[0, 0], self.K * self.m * sizeof(double))
            memcpy(&self.R[0, 0], &self.past_r[0, 0], self.K * self.n * sizeof(double))
        return 0


cdef double block_norm(
    const double* energy, const double* e, Py_ssize_t size, double threshold, double guess
) noexcept nogil:
    """The h with sum energy / (e h + threshold)^2 = 1, or 0 if that sum starts below 1.

    Newton's method on the sum to the power -1/2, which is concave and nearly linear. A
    last step of 1e-4 leaves an error of 1e-8, and the next visit starts from there.
    """
    cdef double total = 0, lowest, h, slope, inverse, change
    cdef Py_ssize_t i
    for i in range(size):
        total += energy[i]
    if sqrt(total) <= threshold:
        return 0
    lowest = (sqrt(total) - threshold) / e[size - 1]
    h = max(lowest, guess)
    for _ in range(100):
        total = slope = 0
        for i in range(size):
            inverse = 1 / (e[i] * h + threshold)
            total += energy[i] * inverse * inverse
            slope += energy[i] * inverse * inverse * (e[i] * inverse)
        change = total * (sqrt(total) - 1) / slope
        h = max(lowest, h + change)
        if fabs(change) <= 1e-4 * h or h == lowest:
            break
    return h


def group_norms(const double[:, ::1] W, const Py_ssize_t[::1] starts,
                const Py_ssize_t[::1] members=None):
    """Of the groups of W's columns, which are consecutive unless `members` lists them."""
    cdef double[::1] norms = np.empty(starts.shape[0] - 1)
    cdef Py_ssize_t g, k, i
    cdef double total, value
    with nogil:
        for g in range(norms.shape[0]):
            total = 0
            for k in range(W.shape[0]):
                for i in range(starts[g], starts[g + 1]):
                    value = W[k, i if members is None else members[i]]
                    total += value * value
            norms[g] = sqrt(total)
    return norms.base


def dual_norm(const double[::1] pulls, const double[::1] weights, const double[::1] reach,
              double noise):
    """The largest (pull - noise * reach) / weight among the penalised groups, or 0."""
    cdef double largest = 0
    cdef Py_ssize_t g
    for g in range(pulls.shape[0]):
        if weights[g] and pulls[g] - noise * reach[g] > largest * weights[g]:
            largest = (pulls[g] - noise * reach[g]) / weights[g]
    return largest
