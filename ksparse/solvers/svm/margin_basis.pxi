# The variables on the margin, whose slopes are held equal within each group.
#
# One of each group is its pivot, and takes up whatever keeps the group's sum. The others
# are measured from it: H_ab = <phi_a - phi_pivot(a), phi_b - phi_pivot(b)>. A variable
# joins only if H stays definite, so repeated rows and low-rank kernels need no ridge. A
# pivot may sit on a bound, which is how an empty margin is represented.

cdef class MarginBasis:
    cdef const Source* source
    cdef object owner, checkpoint
    cdef const Py_ssize_t[::1] points
    cdef const double[::1] diagonal
    cdef Py_ssize_t n, split
    cdef Pulse pulse

    cdef Py_ssize_t pivot[2]          # -1 while the group has none.
    cdef Py_ssize_t[::1] others       # In the order of `factor`, which is of H.
    cdef unsigned char[::1] basic
    cdef Factor factor
    cdef double** rows                # Of the kernel, by variable; NULL unless in use.

    # A direction: `movers` change by `amounts`. `others` come first, then the pivots.
    cdef Py_ssize_t n_movers
    cdef Py_ssize_t[::1] movers
    cdef double[::1] amounts, weights, z, field
    cdef const double** lines
    cdef double flat                  # The rounding error of the last probe's curvature.

    cdef start(self, source, points, diagonal, Py_ssize_t split, basis, checkpoint):
        """`basis` holds the pivots, the others, and the lower Cholesky factor of H."""
        cdef const double[:, ::1] L = basis.factor
        cdef Py_ssize_t n = len(points), k, v
        self.owner, self.source, self.checkpoint = source, source_of(source), checkpoint
        self.points, self.diagonal, self.split = points, diagonal, split
        self.pulse = start_pulse(<PyObject*>checkpoint)
        self.others, self.movers = np.empty((2, n + 3), np.intp)
        self.amounts, self.weights, self.z, self.field = np.empty((4, n + 3))
        self.basic = np.zeros(n, np.uint8)
        self.lines = <const double**>allocate((n + 3) * sizeof(double*))
        self.rows = <double**>allocate(n * sizeof(double*))
        memset(self.rows, 0, n * sizeof(double*))
        self.n, self.pivot = n, [*basis.pivots, -1][:2]
        for k in basis.pivots:
            self.basic[k] = True
            self.load(k)
        for k, v in enumerate(basis.others):
            self.others[k], self.basic[v] = v, True
            self.load(v)
            factor_append(&self.factor, &L[k, 0], L[k, k])

    def __dealloc__(self):
        cdef Py_ssize_t v
        for v in range(self.n):
            free(self.rows[v])
        free(self.rows)
        free(self.lines)
        factor_release(&self.factor)

    @property
    def members(self):
        return np.flatnonzero(self.basic)

    @cython.final
    cdef inline Py_ssize_t pivot_of(self, Py_ssize_t v) noexcept nogil:
        return self.pivot[v >= self.split]

    @cython.final
    cdef int load(self, Py_ssize_t v) except -1 nogil:
        if not self.rows[v]:
            self.rows[v] = <double*>allocate(self.n * sizeof(double))
            fill_block(self.source, &self.points[v], 1, &self.points[0], self.n, self.rows[v],
                       self.n, &self.pulse)
        return 0

    @cython.final
    cdef void unload(self, Py_ssize_t v) noexcept nogil:
        if not self.basic[v]:
            free(self.rows[v])
            self.rows[v] = NULL

    @cython.final
    cdef double balance(self, const double* slopes) noexcept nogil:
        """Aim at the change of the basis that levels `slopes`. Returns its curvature."""
        cdef Py_ssize_t m = self.factor.size, k, v
        for k in range(m):
            v = self.movers[k] = self.others[k]
            self.z[k] = slopes[v] - slopes[self.pivot_of(v)]
        factor_forward(&self.factor, &self.z[0])
        memmove(&self.amounts[0], &self.z[0], m * sizeof(double))
        factor_backward(&self.factor, &self.amounts[0])
        self.n_movers = m + 1 + (self.split < self.n)
        self.movers[m], self.movers[m + 1] = self.pivot[0], self.pivot[1]
        self.amounts[m] = self.amounts[m + 1] = 0
        for k in range(m):
            self.amounts[m + (self.others[k] >= self.split)] -= self.amounts[k]
        return dot(m, &self.z[0], &self.z[0])

    @cython.final
    cdef double probe(self, Py_ssize_t j) except? -1 nogil:
        """Aim at raising j by 1 with the basis kept level. Returns the curvature that way."""
        cdef Py_ssize_t p = self.pivot_of(j), k
        cdef double curvature
        self.load(j)
        for k in range(self.n):
            self.field[k] = self.rows[p][k] - self.rows[j][k]
        curvature = self.field[p] - self.field[j] - self.balance(&self.field[0])
        self.amounts[self.factor.size + (j >= self.split)] -= 1
        self.movers[self.n_movers], self.amounts[self.n_movers] = j, 1
        self.n_movers += 1
        self.flat = 0
        for k in range(self.n_movers):
            self.flat += self.amounts[k] * self.amounts[k] * self.diagonal[self.movers[k]]
        self.flat = 32 * DBL_EPSILON * self.flat + 1e-300
        return curvature

    @cython.final
    cdef void push(self, double step, double* slopes) noexcept nogil:
        """What a step in the present direction does to `slopes`."""
        cdef Py_ssize_t k
        for k in range(self.n_movers):
            self.lines[k], self.weights[k] = self.rows[self.movers[k]], -step * self.amounts[k]
        add_rows(self.lines, &self.weights[0], self.n_movers, self.n, slopes)

    @cython.final
    cdef int join(self, Py_ssize_t j, double curvature) except -1 nogil:
        """After `probe(j)`; or after `load(j)`, if its group has no pivot."""
        cdef Py_ssize_t k
        self.basic[j] = True
        if self.pivot_of(j) < 0:
            self.pivot[j >= self.split] = j
            return 0
        for k in range(self.factor.size):
            self.z[k] = -self.z[k]
        self.others[self.factor.size] = j
        return factor_append(&self.factor, &self.z[0], sqrt(curvature))

    @cython.final
    cdef bint is_alone(self, Py_ssize_t v) noexcept nogil:
        return self.place_of(v) == self.factor.size

    @cython.final
    cdef Py_ssize_t place_of(self, Py_ssize_t v) noexcept nogil:
        """In `others`; for a pivot, its heir's place, or their number if it has none."""
        cdef Py_ssize_t k
        for k in range(self.factor.size):
            if self.others[k] == v or self.pivot_of(self.others[k]) == v:
                return k
        return self.factor.size

    @cython.final
    cdef void leave(self, Py_ssize_t v) noexcept nogil:
        cdef Py_ssize_t m = self.factor.size, place = self.place_of(v), i, k
        cdef double* row
        if self.pivot_of(v) == v:
            # Measure the group from its first other member. The factor stays triangular.
            for i in range(place + 1 if place < m else 0):
                row = self.factor.R + i * self.factor.capacity
                for k in range(place + 1, m):
                    row[k] -= row[place] if self.pivot_of(self.others[k]) == v else 0
            self.pivot[v >= self.split] = self.others[place] if place < m else -1
        if place < m:
            factor_remove(&self.factor, place)
            memmove(&self.others[place], &self.others[place + 1],
                    (m - place - 1) * sizeof(Py_ssize_t))
        self.basic[v] = False
        self.unload(v)
