# The nearest point to y in the convex hull of the columns. Wolfe (1976), Math. Program. 11.
#
#     minimise |y - X w|^2 with w >= 0 and sum(w) = 1
#
# X must have a constant row. That changes no solution, and makes G definite on columns
# that are affinely independent. Between steps, w is optimal on its members' affine hull,
# so they share one correlation with the residual. A column that beats it lies off that
# hull, and may enter.

@cython.final
cdef class Simplex(Pursuit):
    """It starts from zero. `c` stays X'y, and `score` holds X'(y - X w)."""

    cdef double[::1] ones  # Solves R' ones = 1.
    cdef double largest_norm

    def __init__(self, gram, Py_ssize_t m, Py_ssize_t rank):
        super().__init__(gram, m, rank)
        self.ones = np.empty(m + 1)

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t j, nearest = 0
        for j in range(self.m):
            self.score[j] = 2 * self.c[j] - self.A.diagonal[j]
            if self.score[j] > self.score[nearest]:
                nearest = j
        self.A.add(nearest)
        self.w[nearest], self.barrier[nearest] = 1, INFINITY
        self.largest_norm, self.level = largest(self.m, self.A.norms), 0
        return 0

    cdef bint is_finished(self) noexcept nogil:
        return False

    cdef int count_doubts(self) noexcept nogil:
        """The weights are at most 1, so nothing magnifies the errors in G."""
        return 0

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t j
        self.measure_gains()
        while True:
            j = first_reaching(self.m, &self.score[0], largest(self.m, &self.score[0]))
            if not self.score[j] > 0:
                return False
            self.barrier[j], self.score[j] = INFINITY, 0
            if self.A.add(j):
                self.settle(j)
                return True

    cdef void measure_gains(self) noexcept nogil:
        """Set `score` to how far each column beats the members, beyond rounding."""
        cdef const double* c = &self.c[0]
        cdef const double* response = &self.response[0]
        cdef const double* barrier = &self.barrier[0]
        cdef double* score = &self.score[0]
        cdef double bar = ROUNDING * self.largest_norm * (self.largest_norm + self.y_norm)
        cdef Py_ssize_t k, j
        for k in range(self.A.size):
            self.direction[k] = self.w[self.A.member[k]]
        combine_rows(self.A.columns, &self.direction[0], self.A.size, self.m, &self.response[0])
        for k in range(self.A.size):
            j = self.A.member[k]
            bar += self.w[j] * (c[j] - response[j])
        for j in range(self.m):
            score[j] = larger(c[j] - response[j] - bar, 0) if barrier[j] < INFINITY else 0

    cdef void aim(self) noexcept nogil:
        """Set `direction` to the weights that are optimal on the members' affine hull."""
        cdef Py_ssize_t n = self.A.size, k
        cdef double* target = &self.direction[0]
        cdef double* ones = &self.ones[0]
        for k in range(n):
            target[k], ones[k] = self.c[self.A.member[k]], 1
        factor_forward(&self.A.factor, target)
        factor_forward(&self.A.factor, ones)
        axpy(n, (1 - dot(n, ones, target)) / dot(n, ones, ones), ones, target)
        factor_backward(&self.A.factor, target)

    cdef void settle(self, Py_ssize_t newcomer) noexcept nogil:
        """Move towards that optimum, dropping each member whose weight reaches zero."""
        cdef Py_ssize_t k, j, blocking
        cdef double length, w, total
        while True:
            self.aim()
            length, blocking, total = 1, -1, 0
            for k in range(self.A.size):
                w = self.w[self.A.member[k]]
                if self.direction[k] < 0 and w <= length * (w - self.direction[k]):
                    length, blocking = w / (w - self.direction[k]), k
            for k in range(self.A.size):
                j = self.A.member[k]
                w = self.w[j] + length * (self.direction[k] - self.w[j])
                self.w[j] = 0 if k == blocking else larger(w, 0)
                total += self.w[j]
            for k in range(self.A.size):
                self.w[self.A.member[k]] /= total
            if blocking < 0:
                return
            j = self.A.member[blocking]
            self.A.remove(blocking)
            # Only rounding can turn the newcomer away. It stays barred, or it would cycle.
            if j != newcomer:
                self.barrier[j] = self.A.norms[j]
