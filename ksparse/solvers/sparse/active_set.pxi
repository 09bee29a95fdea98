# Linearly independent columns of a design, known through their Gram matrix G = X'X.

cdef double ROUNDING = 32 * DBL_EPSILON  # Of an inner product, relative to its norms.
# Of a squared norm. Rounding cannot account for a larger remainder, so it needs no check.
cdef double CLEARLY_INDEPENDENT = 1e-5
# Of a squared norm. G gives a smaller remainder to less than half of float64's digits.
cdef double FRAGILE = 1e-8


cdef class GramMatrix:
    """All of G, in memory. Subclasses compute its columns on demand."""

    cdef const double[:, ::1] G
    cdef bint stored

    def __init__(self, G):
        self.G, self.stored = G, True

    cdef int compute(self, Py_ssize_t j, double* out) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef ActiveSet empty_set(self, Py_ssize_t m):
        return ActiveSet(self, m)


cdef class ActiveSet:
    """Some variables, with the Cholesky factor of G + diag(ridge) among them."""

    cdef GramMatrix gram
    cdef Py_ssize_t m, size
    cdef const double* diagonal
    cdef const double* norms  # Set the scale of rounding errors: at least sqrt(diagonal).
    cdef double[::1] ridge
    cdef Factor factor
    cdef Py_ssize_t[::1] member
    cdef unsigned char[::1] contains
    cdef const double** columns  # Of the members; past `size`, spare buffers or NULL.
    cdef bint owns_columns
    cdef double[::1] projection
    cdef double[::1] expansion  # See `remainder`.
    cdef bint orthogonal  # Whether it is an `OrthogonalSet`.
    cdef bint strained  # Whether a member has come in that was close to dependent.

    def __init__(self, GramMatrix gram, Py_ssize_t m):
        self.gram, self.m = gram, m
        self.member, self.contains = np.empty(m + 1, np.intp), np.zeros(m + 1, np.uint8)
        cdef double[:, ::1] block = np.zeros((3, m + 1))
        self.ridge, self.projection, self.expansion = block[0], block[1], block[2]
        self.columns = <const double**>allocate((m + 1) * sizeof(double*))
        memset(self.columns, 0, (m + 1) * sizeof(double*))

    def __dealloc__(self):
        cdef Py_ssize_t k = 0
        while self.owns_columns and self.columns[k]:
            free(<double*>self.columns[k])
            k += 1
        free(self.columns)
        factor_release(&self.factor)

    cdef void clear(self) noexcept nogil:
        while self.size:
            self.size -= 1
            self.contains[self.member[self.size]] = False
        self.factor.size, self.strained = 0, False

    cdef double remainder(self, Py_ssize_t j) noexcept nogil:
        """The squared distance from column j to the members' span.

        It is 0 where rounding could explain it, and `expansion` then holds the
        column's coefficients on the members.
        """
        cdef double* z = &self.projection[0]
        cdef double whole = self.diagonal[j] + self.ridge[j], reach = self.norms[j], rest
        cdef Py_ssize_t k
        for k in range(self.size):
            z[k] = self.columns[k][j]
        factor_forward(&self.factor, z)
        rest = whole - dot(self.size, z, z)
        if rest > CLEARLY_INDEPENDENT * whole:
            return rest
        # Large coefficients magnify the errors in G, so a fixed threshold won't do.
        memcpy(&self.expansion[0], z, self.size * sizeof(double))
        factor_backward(&self.factor, &self.expansion[0])
        for k in range(self.size):
            reach += fabs(self.expansion[k]) * self.norms[self.member[k]]
        return rest if rest > 4 * DBL_EPSILON * reach * reach else 0

    cdef bint is_unresolved(self, Py_ssize_t j) noexcept nogil:
        """Whether column j is too near the members' span to say what it would add."""
        return self.remainder(j) <= FRAGILE * self.diagonal[j]

    cdef int add(self, Py_ssize_t j) except -1 nogil:
        """Make j the last member, unless it depends on the others. Says which."""
        cdef double rest = self.remainder(j)
        if not rest:
            return False
        if self.gram.stored:
            self.columns[self.size] = &self.gram.G[j, 0]
        else:
            if not self.columns[self.size]:
                self.columns[self.size] = <double*>allocate(self.m * sizeof(double))
                self.owns_columns = True
            self.gram.compute(j, <double*>self.columns[self.size])
        self.strained |= rest < FRAGILE * self.diagonal[j]
        return self.append(j, rest)

    cdef inline int append(self, Py_ssize_t j, double rest) except -1 nogil:
        factor_append(&self.factor, &self.projection[0], sqrt(rest))
        self.member[self.size], self.contains[j] = j, True
        self.size += 1
        return True

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        factor_remove(&self.factor, position)
        self.forget(position)

    cdef inline void forget(self, Py_ssize_t position) noexcept nogil:
        cdef const double* spare = self.columns[position]
        cdef Py_ssize_t k
        self.contains[self.member[position]] = False
        self.size -= 1
        for k in range(position, self.size):
            self.member[k], self.columns[k] = self.member[k + 1], self.columns[k + 1]
        self.columns[self.size] = spare

    cdef void respond(self, double* z, double* out) noexcept nogil:
        """Replace z by the members' values v with R v = z. out = (G + diag(ridge)) v."""
        cdef Py_ssize_t k
        factor_backward(&self.factor, z)
        combine_rows(self.columns, z, self.size, self.m, out)
        for k in range(self.size):
            out[self.member[k]] += self.ridge[self.member[k]] * z[k]
