# An active set that never forms X'X, whose rounding swallows a column within 1e-8 of the
# others' span. It keeps X = Q R among the members, and resolves one within 1e-14.

# Of a column's size. After so close a member, a column that seems to depend on the others
# is more likely the next of a series, such as the powers of a year, than a true repeat.
cdef double BARELY_INDEPENDENT = 1e-10


@cython.final
cdef class ExactAtoms(GramOfAtoms):
    """`sizes` set the rounding of the atoms' entries: their norms before any centring.

    `ridged` says that the set will have a ridge.
    """

    cdef const double[::1] sizes
    cdef bint ridged

    def __init__(self, D, sizes, bint ridged):
        self.D, self.sizes, self.ridged = D, sizes, ridged

    cdef ActiveSet empty_set(self, Py_ssize_t m):
        return OrthogonalSet(self, m)


@cython.final
cdef class OrthogonalSet(ActiveSet):
    """A ridge lengthens the columns by m entries, of which column j has the j-th."""

    cdef ExactAtoms atoms
    cdef double[:, ::1] Q  # A row for each member, and then the last remainder.
    cdef double[::1] work
    cdef Py_ssize_t n, length

    def __init__(self, ExactAtoms atoms, Py_ssize_t m):
        super().__init__(atoms, m)
        self.atoms, self.n, self.orthogonal = atoms, atoms.D.shape[0], True
        self.length = self.n + m if atoms.ridged else self.n
        self.Q, self.work = np.empty((min(m, self.length) + 1, self.length)), np.empty(self.length)

    cdef void project(self, double* x, double* z) noexcept nogil:
        """Take Q z from x, which leaves it orthogonal. Cancellation needs a second pass."""
        cdef Py_ssize_t k
        cdef double amount
        memset(z, 0, self.size * sizeof(double))
        for _ in range(2):
            for k in range(self.size):
                amount = dot(self.length, &self.Q[k, 0], x)
                axpy(self.length, -amount, &self.Q[k, 0], x)
                z[k] += amount

    cdef double remainder(self, Py_ssize_t j) noexcept nogil:
        cdef double* x = &self.Q[self.size, 0]
        cdef double reach = self.atoms.sizes[j] ** 2, rest
        cdef Py_ssize_t i, k
        memset(x, 0, self.length * sizeof(double))
        for i in range(self.n):
            if not self.atoms.observed or self.atoms.observed[i]:
                x[i] = self.atoms.D[i, j]
        if self.atoms.ridged:
            x[self.n + j] = sqrt(self.ridge[j])
        self.project(x, &self.projection[0])
        memcpy(&self.expansion[0], &self.projection[0], self.size * sizeof(double))
        factor_backward(&self.factor, &self.expansion[0])
        for k in range(self.size):
            reach += (self.expansion[k] * self.atoms.sizes[self.member[k]]) ** 2
        rest = dot(self.length, x, x) if self.size < self.length else 0
        return rest if rest > ROUNDING * ROUNDING * reach else 0

    cdef bint is_unresolved(self, Py_ssize_t j) noexcept nogil:
        return not self.remainder(j)

    cdef int add(self, Py_ssize_t j) except -1 nogil:
        cdef double rest = self.remainder(j), distance = sqrt(rest)
        cdef Py_ssize_t i
        if not rest:
            return False
        for i in range(self.length):
            self.Q[self.size, i] /= distance
        self.strained |= distance < BARELY_INDEPENDENT * self.atoms.sizes[j]
        return self.append(j, rest)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        cdef double cosine, sine
        cdef Py_ssize_t k
        factor_drop_column(&self.factor, position)
        for k in range(position, self.factor.size):
            factor_rotate(&self.factor, k, &cosine, &sine)
            rotate_pair(self.length, cosine, sine, &self.Q[k, 0], &self.Q[k + 1, 0])
        self.forget(position)

    cdef void add_basis(self, const double* z, double* x) noexcept nogil:
        """x += Q z."""
        cdef Py_ssize_t k
        for k in range(self.size):
            axpy(self.length, z[k], &self.Q[k, 0], x)

    cdef void correlate(self, const double* x, double* out) noexcept nogil:
        cdef Py_ssize_t j
        self.atoms.correlate(x, 1, out)
        for j in range(self.length - self.n):
            out[j] += sqrt(self.ridge[j]) * x[self.n + j]

    cdef void respond(self, double* z, double* out) noexcept nogil:
        memset(&self.work[0], 0, self.length * sizeof(double))
        self.add_basis(z, &self.work[0])
        self.correlate(&self.work[0], out)
        factor_backward(&self.factor, z)
