# The elastic net on a Gram matrix: coordinate descent, then exact steps.

cdef enum:
    MOST_IDLE_ROUNDS = 3  # Exact ones in a row that gain nothing. Only rounding is then left.
    # Sweeps, and multiplications, that the factor may cost beyond what descent has spent. It
    # serves the rest of the path, and a small one takes no longer than the call from Python.
    SWEEPS_ON_CREDIT = 20
    PRODUCTS_ON_CREDIT = 100000
    # Members. A smaller factor is sooner made again than corrected for another ridge.
    FEWEST_TO_KEEP = 48
    MOST_CORRECTIONS = 16  # A factor that needs more is made again at the next penalty.

cdef double STALEST_RIDGE = 100  # The factor's ridge may be so many times the problem's.
cdef double CORRECTED = 1e-4  # Of a step's gain. The last correction may gain this much.


@cython.final
cdef class GramDescent:
    """Minimises P(w) of `lasso_gap.pxi`, given G = X'X, b = X'y and y'y.

    Sweeps of coordinate descent come first. Once they have cost as much as updating
    the support's Cholesky factor, a round instead minimises exactly over the support
    with its signs fixed, and lets the violators in. That ends in finitely many
    rounds however correlated the columns are, and the factor serves the rest of a
    path. Where the ridge falls along that path, it serves several penalties as the
    preconditioner of conjugate gradients. A column whose norm is given as 0 is left out.
    """

    cdef ActiveSet A
    cdef const double[:, ::1] G
    cdef const double[::1] b, norms, weights
    cdef double[::1] diagonal, step, slope
    cdef double[:, ::1] work  # For `solve_by_stale_factor`.
    cdef double factored_l2  # The ridge that is in the factor.
    cdef bint worn  # Whether the factor has become a poor preconditioner.
    cdef readonly double[::1] c  # b - G w.
    cdef double yy, spent  # Multiplications in sweeps since the last exact step.
    cdef public double share  # See `is_enough`.
    cdef double* w
    cdef LassoPenalty penalty
    cdef Py_ssize_t m
    cdef Pulse pulse

    def __init__(self, G, b, double yy, norms, weights, bint positive):
        self.G, self.b, self.yy, self.norms, self.weights = G, b, yy, norms, weights
        self.m, self.share = len(b), INFINITY
        self.penalty = LassoPenalty(0, 0, &self.weights[0], positive)
        self.diagonal = G.diagonal() * (norms > 0)
        self.c, self.step, self.slope = np.empty((3, self.m + 1))
        self.work = np.empty((4, self.m + 1))
        self.A = ActiveSet(GramMatrix(G), self.m)
        self.A.diagonal, self.A.norms = &self.diagonal[0], &self.norms[0]

    def inherit(self, GramDescent other, const Py_ssize_t[::1] positions):
        """Take over the factor of a solver whose variable j is our `positions[j]`, or -1."""
        cdef Py_ssize_t k, j
        for k in range(other.A.size - 1, -1, -1):
            if positions[other.A.member[k]] < 0:
                other.A.remove(k)
        self.set_penalty(other.penalty.l1, other.factored_l2)
        self.A.factor, other.A.factor = other.A.factor, self.A.factor
        self.A.size, other.A.size, self.spent = other.A.size, 0, other.spent
        for k in range(self.A.size):
            j = positions[other.A.member[k]]
            self.A.member[k], self.A.contains[j], self.A.columns[k] = j, True, &self.G[j, 0]

    def solve(self, double[:, ::1] W, const double[::1] l1, const double[::1] l2,
              const double[::1] targets, Py_ssize_t[::1] epochs, Py_ssize_t max_epochs,
              double seconds, checkpoint):
        """Solve for each row of W in turn, starting from the row before it.

        The first row is its own start. Each solve ends when its gap reaches its
        target or rounding stops it, and adds to `epochs`. Returns the objectives
        and the gaps.
        """
        cdef double[:, ::1] results = np.empty((2, W.shape[0]))
        cdef double deadline = monotonic() + seconds
        cdef LassoProof proof
        cdef Py_ssize_t i
        self.pulse = start_pulse(<PyObject*>checkpoint)
        with nogil:
            for i in range(W.shape[0]):
                self.w = &W[i, 0]
                if i:
                    memcpy(self.w, &W[i - 1, 0], self.m * sizeof(double))
                else:
                    self.correlate()
                self.set_penalty(l1[i], l2[i])
                self.minimise(targets[i], &epochs[i], max_epochs, deadline, &proof)
                results[0, i], results[1, i] = proof.objective, proof.gap
        return results.base

    def solve_targets(self, double[:, ::1] W, const double[:, ::1] B, const double[::1] yy,
                      double l1, double l2, const double[::1] targets, Py_ssize_t[::1] epochs,
                      Py_ssize_t max_epochs, double seconds, checkpoint):
        """As `solve`, where each row of W is its own start, with its own b and y'y."""
        cdef double[:, ::1] results = np.empty((2, W.shape[0]))
        cdef double deadline = monotonic() + seconds
        cdef double[::1] b = np.empty(self.m)
        cdef LassoProof proof
        cdef Py_ssize_t i
        self.pulse, self.b = start_pulse(<PyObject*>checkpoint), b
        with nogil:
            self.set_penalty(l1, l2)
            for i in range(W.shape[0]):
                memcpy(&b[0], &B[i, 0], self.m * sizeof(double))
                self.w, self.yy, self.spent = &W[i, 0], yy[i], 0
                self.A.clear()
                self.correlate()
                self.minimise(targets[i], &epochs[i], max_epochs, deadline, &proof)
                results[0, i], results[1, i] = proof.objective, proof.gap
        return results.base

    cdef void set_penalty(self, double l1, double l2) noexcept nogil:
        cdef Py_ssize_t j
        cdef bint serves = l2 <= self.factored_l2 <= STALEST_RIDGE * l2 and not self.worn
        if l2 != self.factored_l2 and not (serves and self.A.size >= FEWEST_TO_KEEP):
            self.A.clear()
            self.factored_l2, self.spent, self.worn = l2, self.spent / 2, False
            for j in range(self.m):
                self.A.ridge[j] = l2 * self.weights[j]
        self.penalty.l1, self.penalty.l2 = l1, l2

    cdef int minimise(self, double target, Py_ssize_t* epochs, Py_ssize_t max_epochs,
                      double deadline, LassoProof* proof) except -1 nogil:
        cdef double lowest = INFINITY, rss, value
        cdef int n_idle = 0
        cdef bint exact = self.A.size > 0 and epochs[0] < max_epochs, first = True, enough
        cdef bint stale = self.factored_l2 != self.penalty.l2
        while True:
            if exact:
                self.solve_on_support()
            rss = self.yy - dot(self.m, self.w, &self.b[0]) - dot(self.m, self.w, &self.c[0])
            proof[0] = certify(&self.penalty, self.m, self.w, &self.c[0], &self.norms[0],
                               max(rss, 0), sqrt(self.yy))
            value = proof.objective + min(rss, 0) / 2
            n_idle = 0 if value < lowest else n_idle + exact
            lowest = min(lowest, value)
            if epochs[0] >= max_epochs or monotonic() >= deadline or n_idle > MOST_IDLE_ROUNDS:
                return 0
            # One sweep is cheap, and makes sure that a loose target is not met idly.
            enough = is_enough(proof, target, self.share, self.yy)
            if enough and not first:
                return 0
            if not self.sweep(skip_members=exact) and (enough or (exact and not stale)):
                epochs[0] += first
                return 0
            epochs[0] += 1
            exact, first = self.factor_is_due(), False
            beat(&self.pulse)

    cdef bint factor_is_due(self) noexcept nogil:
        """Whether sweeps have cost as much as bringing the factor up to date would."""
        cdef double k = 0, n_changes = 0, price
        cdef Py_ssize_t j
        for j in range(self.m):
            k += self.w[j] != 0
            n_changes += (self.w[j] != 0) != self.A.contains[j]
        self.spent += k * self.m
        # A change costs k^2, and a whole new factor k^3 / 6.
        price = min(n_changes, k / 6 + self.A.size) * k * k
        if price > self.spent + SWEEPS_ON_CREDIT * k * self.m + PRODUCTS_ON_CREDIT:
            return False
        self.spent = 0
        return True

    cdef Py_ssize_t sweep(self, bint skip_members) noexcept nogil:
        """One pass of coordinate descent. Returns how many coefficients changed."""
        cdef Py_ssize_t j, n_changed = 0
        cdef double new, noise = ROUNDING * sqrt(self.yy)
        for j in range(self.m):
            if skip_members and self.A.contains[j]:
                continue
            new = best_coordinate(
                &self.penalty, j, self.w[j], self.c[j], self.diagonal[j], noise * self.norms[j]
            )
            if new != self.w[j]:
                axpy(self.m, self.w[j] - new, &self.G[j, 0], &self.c[0])
                self.w[j], n_changed = new, n_changed + 1
        return n_changed

    cdef void correlate(self) noexcept nogil:
        """c = b - G w, afresh."""
        cdef const double* rows[64]
        cdef double values[64]
        cdef Py_ssize_t j, n = 0
        memcpy(&self.c[0], &self.b[0], self.m * sizeof(double))
        for j in range(self.m):
            if self.w[j] != 0:
                rows[n], values[n] = &self.G[j, 0], -self.w[j]
                n += 1
            if n == 64 or j == self.m - 1:
                add_rows(rows, values, n, self.m, &self.c[0])
                n = 0

    cdef inline double descent(self, Py_ssize_t j) noexcept nogil:
        """Minus the derivative of P along a non-zero coefficient."""
        return self.c[j] - self.weights[j] * (
            copysign(self.penalty.l1, self.w[j]) + self.penalty.l2 * self.w[j]
        )

    cdef inline double room(self, Py_ssize_t j, double step) noexcept nogil:
        """The multiple of `step` that takes w[j] to a kink of the penalty."""
        if not (self.penalty.positive or self.penalty.l1 * self.weights[j] > 0):
            return INFINITY
        return -self.w[j] / step if (step < 0) != (self.w[j] < 0) and step != 0 else INFINITY

    cdef double advance(self, double length) noexcept nogil:
        """Move the members by up to `length` steps, stopping at the first kink."""
        cdef Py_ssize_t k, j
        for k in range(self.A.size):
            length = min(length, self.room(self.A.member[k], self.step[k]))
        for k in range(self.A.size if length < INFINITY else 0):
            j = self.A.member[k]
            if self.room(j, self.step[k]) <= length * (1 + ROUNDING):
                self.w[j] = 0
            else:
                self.w[j] += length * self.step[k]
        return length

    cdef Py_ssize_t drop_zeros(self) except -1 nogil:
        cdef Py_ssize_t k, n_before = self.A.size
        for k in range(n_before - 1, -1, -1):
            if self.w[self.A.member[k]] == 0:
                self.A.remove(k)
                beat(&self.pulse)
        return n_before - self.A.size

    cdef int admit(self, Py_ssize_t j) except -1 nogil:
        """Add j to the factor. While it depends on the members, the fit is flat along
        a line, so follow the penalty down that line until a coefficient vanishes."""
        cdef double slope, size, sign, length
        cdef Py_ssize_t k
        # A coefficient that has overflowed would never come down to zero.
        while 0 < fabs(self.w[j]) < INFINITY and not self.A.add(j):
            beat(&self.pulse)
            slope, size = self.descent(j), self.norms[j]
            for k in range(self.A.size):
                slope -= self.A.expansion[k] * self.descent(self.A.member[k])
                size += fabs(self.A.expansion[k]) * self.norms[self.A.member[k]]
            sign = copysign(1, self.w[j])
            if sign * slope > ROUNDING * size * sqrt(self.yy):
                for k in range(self.A.size):
                    self.step[k] = -sign * self.A.expansion[k]
                length = self.advance(INFINITY)
                if length < INFINITY:
                    self.w[j] += sign * length
                    self.drop_zeros()
                    continue
            for k in range(self.A.size):
                self.step[k] = sign * self.A.expansion[k]
            self.w[j] -= sign * self.advance(fabs(self.w[j]))
            self.drop_zeros()
        return beat(&self.pulse)

    cdef int solve_on_support(self) except -1 nogil:
        """Newton steps with the signs fixed, dropping each coefficient that reaches 0."""
        cdef Py_ssize_t j, k
        cdef double length = 0
        self.drop_zeros()
        for j in range(self.m):
            if self.w[j] != 0 and not self.A.contains[j]:
                self.admit(j)
        for k in range(self.A.size):
            self.slope[self.A.member[k]] = self.descent(self.A.member[k])
        while length < 1:
            for k in range(self.A.size):
                self.slope[self.A.member[k]] *= 1 - length
                self.step[k] = self.slope[self.A.member[k]]
            if self.factored_l2 == self.penalty.l2:
                factor_solve(&self.A.factor, &self.step[0])
            else:
                self.solve_by_stale_factor()
            length = self.advance(1)
            self.drop_zeros()
        self.correlate()
        return 0

    cdef void solve_by_stale_factor(self) noexcept nogil:
        """`factor_solve` on the step, nearly, for a ridge below that of the factor's M.

        The matrix is M less a diagonal, and M p follows from the recurrence for p. So an
        iteration of conjugate gradients costs one solve, and no product with G.
        """
        cdef Py_ssize_t n = self.A.size, k
        cdef double* x = &self.step[0]
        cdef double* r = &self.work[0, 0]
        cdef double* z = &self.work[1, 0]
        cdef double* p = &self.work[2, 0]
        cdef double* Mp = &self.work[3, 0]
        cdef double fall = self.factored_l2 - self.penalty.l2
        cdef double first = 0, last = INFINITY, gain, curvature
        for k in range(n):
            r[k], x[k], p[k], Mp[k] = x[k], 0, 0, 0
        for _ in range(MOST_CORRECTIONS):
            memcpy(z, r, n * sizeof(double))
            factor_solve(&self.A.factor, z)
            gain = dot(n, r, z)
            first = max(first, gain)
            if not gain > CORRECTED * first:
                axpy(n, 1, z, x)
                return
            for k in range(n):
                p[k], Mp[k] = z[k] + gain / last * p[k], r[k] + gain / last * Mp[k]
                z[k] = Mp[k] - fall * self.weights[self.A.member[k]] * p[k]
            last, curvature = gain, dot(n, p, z)
            if not curvature > 0:
                break
            axpy(n, gain / curvature, p, x)
            axpy(n, -gain / curvature, z, r)
        self.worn = True
