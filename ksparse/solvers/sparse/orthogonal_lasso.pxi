# The elastic net of `lasso_gap.pxi` by an active set on orthogonal factors, after Lawson
# and Hanson (1974) and Osborne, Presnell and Turlach (2000).
#
# With the members' signs fixed, let R'z be their signed bounds. Their best values solve
# R w = Q'y - z, and leave the residual (y - Q Q'y) + Q z. That is the dual point. It owes
# nothing to w, whose terms may cancel by twelve digits.

cdef enum:
    MOST_ENTRIES = 50  # For each variable. Only a cycle, caused by rounding, takes more.


@cython.final
cdef class OrthogonalLasso:
    """No column may be zero. The factors serve from one `solve` to the next."""

    cdef OrthogonalSet A
    cdef const double[::1] y, weights
    cdef double[::1] norms, c, sign, score  # By column.
    cdef unsigned char[::1] barred  # It was tried in vain, and no member has left since.
    cdef double[::1] z, step  # By member.
    cdef double[::1] dual
    cdef double* w
    cdef double l1, l2, noise  # The last is of a correlation, for a column of norm 1.
    cdef bint positive
    cdef Py_ssize_t m
    cdef Pulse pulse

    def __init__(self, ExactAtoms atoms, y, weights, bint positive):
        self.y, self.weights, self.positive, self.m = y, weights, positive, len(weights)
        self.A, self.norms = OrthogonalSet(atoms, self.m), np.linalg.norm(atoms.D, axis=0)
        self.c, self.sign, self.score, self.z, self.step = np.zeros((5, self.m + 1))
        self.barred, self.dual = np.zeros(self.m, np.uint8), np.empty(self.A.length)

    def solve(self, double[::1] w, double l1, double l2, checkpoint):
        """Replace w by the minimiser. Returns the gap, or infinity if it has no proof."""
        cdef double gap = INFINITY
        cdef Py_ssize_t j
        self.w, self.l1, self.pulse = &w[0], l1, start_pulse(<PyObject*>checkpoint)
        with nogil:
            self.begin(l2)
            for _ in range(MOST_ENTRIES * self.m):
                self.solve_on_members()
                j = self.worst_violator()
                if j < 0:
                    gap = INFINITY if self.is_blind() else self.distance_to_dual()
                    break
                self.admit(j)
        return gap

    cdef int begin(self, double l2) except -1 nogil:
        """Make the members the support of w."""
        cdef Py_ssize_t j
        if l2 != self.l2:
            self.A.clear()
            for j in range(self.m):
                self.A.ridge[j] = l2 * self.weights[j]
        self.l2 = l2
        self.drop_zeros()
        for j in range(self.m):
            self.sign[j], self.barred[j] = copysign(1, self.w[j]), False
            if self.w[j] != 0 and not self.A.contains[j]:
                if not self.A.add(j):
                    self.w[j] = 0
                beat(&self.pulse)
        return 0

    cdef inline double bound(self, Py_ssize_t j) noexcept nogil:
        return self.l1 * self.weights[j]

    cdef inline double pull(self, Py_ssize_t j) noexcept nogil:
        return self.c[j] if self.positive else fabs(self.c[j])

    cdef inline double room(self, Py_ssize_t k) noexcept nogil:
        """The multiple of its step that takes member k to a kink of the penalty."""
        cdef Py_ssize_t j = self.A.member[k]
        if (self.positive or self.bound(j) > 0) and self.sign[j] * self.step[k] < 0:
            return -self.w[j] / self.step[k]
        return INFINITY

    cdef double advance(self, double length) noexcept nogil:
        """Move the members by up to `length` steps, stopping at the first kink."""
        cdef Py_ssize_t k
        for k in range(self.A.size):
            length = min(length, self.room(k))
        for k in range(self.A.size if length < INFINITY else 0):
            if self.room(k) <= length * (1 + ROUNDING):
                self.w[self.A.member[k]] = 0
            else:
                self.w[self.A.member[k]] += length * self.step[k]
        return length

    cdef int drop_zeros(self) except -1 nogil:
        cdef Py_ssize_t k
        for k in range(self.A.size - 1, -1, -1):
            if self.w[self.A.member[k]] == 0:
                self.A.remove(k)
                beat(&self.pulse)
        return 0

    cdef void aim(self) noexcept nogil:
        """Set z, and the step to the members' best values. `dual` is y - Q Q'y."""
        cdef Py_ssize_t k, j
        memset(&self.dual[0], 0, self.A.length * sizeof(double))
        memcpy(&self.dual[0], &self.y[0], self.A.n * sizeof(double))
        self.A.project(&self.dual[0], &self.step[0])
        for k in range(self.A.size):
            j = self.A.member[k]
            self.z[k] = self.sign[j] * self.bound(j)
        factor_forward(&self.A.factor, &self.z[0])
        axpy(self.A.size, -1, &self.z[0], &self.step[0])
        factor_backward(&self.A.factor, &self.step[0])
        for k in range(self.A.size):
            self.step[k] -= self.w[self.A.member[k]]

    cdef int solve_on_members(self) except -1 nogil:
        """Drop each coefficient that reaches 0 on the way. Then set `dual` and c."""
        cdef Py_ssize_t size = -1
        while size != self.A.size:
            size = self.A.size
            self.aim()
            if 0 < self.advance(1) < 1:
                memset(&self.barred[0], 0, self.m)
            self.drop_zeros()
        self.A.add_basis(&self.z[0], &self.dual[0])
        self.A.correlate(&self.dual[0], &self.c[0])
        self.noise = FINE_ROUNDING * sqrt(dot(self.A.length, &self.dual[0], &self.dual[0]))
        return beat(&self.pulse)

    cdef Py_ssize_t worst_violator(self) except -2 nogil:
        """The column furthest beyond its bound that can gain anything, or -1."""
        cdef double worst
        cdef Py_ssize_t j
        for j in range(self.m):
            self.score[j] = (self.pull(j) - self.bound(j)) / self.norms[j]
            if self.A.contains[j] or self.barred[j]:
                self.score[j] = 0
        while True:
            worst = largest(self.m, &self.score[0])
            if not worst > self.noise:
                return -1
            j = first_reaching(self.m, &self.score[0], worst)
            self.sign[j], self.barred[j], self.score[j] = copysign(1, self.c[j]), True, 0
            if self.A.remainder(j) or self.is_cheaper_than_members(j):
                return j
            beat(&self.pulse)

    cdef bint is_cheaper_than_members(self, Py_ssize_t j) noexcept nogil:
        """After `remainder`: whether their copy of column j costs more than it does."""
        cdef double cost = self.sign[j] * dot(self.A.size, &self.A.projection[0], &self.z[0])
        cdef double reach = self.A.atoms.sizes[j] ** 2
        cdef Py_ssize_t k
        for k in range(self.A.size):
            reach += (self.A.expansion[k] * self.A.atoms.sizes[self.A.member[k]]) ** 2
        return cost - self.bound(j) > ROUNDING * sqrt(
            reach * dot(self.A.size, &self.z[0], &self.z[0])
        )

    cdef int admit(self, Py_ssize_t j) except -1 nogil:
        """While j depends on the members, it takes over their work until one vanishes."""
        cdef double length
        cdef Py_ssize_t k
        while not self.A.add(j):
            for k in range(self.A.size):
                self.step[k] = -self.sign[j] * self.A.expansion[k]
            length = self.advance(INFINITY)
            if length == INFINITY:
                self.w[j] = 0
                break
            self.w[j] += self.sign[j] * length
            self.drop_zeros()
            memset(&self.barred[0], 0, self.m)
        return 0

    cdef int is_blind(self) except -1 nogil:
        """Whether the rank is unclear, and a column's fate hangs on it."""
        cdef double noise = self.noise * ROUNDING / FINE_ROUNDING
        cdef Py_ssize_t j
        for j in range(self.m if self.A.strained else 0):
            if self.pull(j) + noise * self.norms[j] > self.bound(j) * (1 + HARMLESS):
                if not self.A.contains[j] and self.A.is_unresolved(j):
                    return True
                beat(&self.pulse)
        return False

    cdef double distance_to_dual(self) noexcept nogil:
        """Half the squared distance from w's own residual to the dual point: the gap."""
        cdef double* d = &self.dual[0]
        cdef Py_ssize_t i, j
        for i in range(self.A.n):
            d[i] -= self.y[i] - dot(self.m, &self.A.atoms.D[i, 0], self.w)
        for j in range(self.A.length - self.A.n):
            d[self.A.n + j] += sqrt(self.A.ridge[j]) * self.w[j]
        return dot(self.A.length, d, d) / 2
