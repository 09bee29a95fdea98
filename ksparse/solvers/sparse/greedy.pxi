# Least squares on a set of columns that grows one column at a time.
#
# Each change moves the fit along one unit vector u = X direction, orthogonal to the
# smaller of the two sets. Its correlations X'u update everything in O(m).

cdef class Greedy(Pursuit):
    """Ends at `max_size` columns, at `max_rss`, or when no column gains `min_level`.

    A column's gain is what it takes from half the squared residual.

    "omp" takes the column at the smallest angle to the residual, and "product" that with the
    largest product with it. "forward" takes the one that lowers the refitted residual most.
    "forward-backward" then drops columns that cost at most half of that gain, as in Zhang (2008).
    """

    cdef double[::1] remainders  # By column: its squared distance from the members' span.
    cdef double[::1] leverage    # By column: a member's entry on the diagonal of G^-1.
    cdef double[::1] gains       # By size: what the step to that size gained.
    cdef bint by_angle, by_product, may_leave

    def __init__(self, gram, Py_ssize_t m, Py_ssize_t rank, str method):
        super().__init__(gram, m, rank)
        self.by_angle, self.may_leave = method == "omp", method == "forward-backward"
        self.by_product = method == "product"
        cdef double[:, ::1] block = aligned_zeros(3, m + 8 - m % 8)
        self.remainders, self.leverage, self.gains = block[0], block[1], block[2]

    cdef int begin(self) except -1 nogil:
        memcpy(&self.remainders[0], self.A.diagonal, self.m * sizeof(double))
        self.level = 0
        return 0

    cdef bint is_finished(self) noexcept nogil:
        if self.cheapest_member() >= 0:
            return False
        return self.A.size >= min(self.max_size, self.rank) or self.rss <= self.max_rss > 0

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t position = self.cheapest_member(), j
        if position >= 0:
            self.move(position, leaving=True)
            return True
        if self.A.orthogonal:
            self.measure_small_remainders()
        while True:
            j = self.best_column()
            if j < 0:
                return False
            if self.min_level > 0 and self.c[j] * self.c[j] <= (
                2 * self.min_level * self.A.remainder(j)
            ):
                return False
            self.barrier[j] = INFINITY
            if self.A.add(j):
                self.move(self.A.size - 1, leaving=False)
                return True
            self.remainders[j] = 0

    cdef bint hides_a_column(self) noexcept nogil:
        cdef const double* remainders = &self.remainders[0]
        cdef const double* diagonal = self.A.diagonal
        cdef const unsigned char* contains = &self.A.contains[0]
        cdef double least = DBL_EPSILON ** 2 if self.A.orthogonal else FRAGILE
        cdef Py_ssize_t j, n_hidden = 0
        for j in range(self.m):
            n_hidden += (remainders[j] < least * diagonal[j]) & (contains[j] == 0)
        return n_hidden > 0

    cdef int measure_small_remainders(self) except -1 nogil:
        """Updates by subtraction leave nothing of them."""
        cdef Py_ssize_t j
        for j in range(self.m):
            if self.barrier[j] < INFINITY and self.remainders[j] < FRAGILE * self.A.diagonal[j]:
                self.remainders[j] = self.A.remainder(j)
                if not self.remainders[j]:
                    self.barrier[j] = INFINITY
                beat(&self.pulse)
        return 0

    cdef Py_ssize_t best_column(self) noexcept nogil:
        cdef const double* c = &self.c[0]
        cdef const double* barrier = &self.barrier[0]
        cdef const double* diagonal = self.A.diagonal
        cdef const double* length = diagonal if self.by_angle else &self.remainders[0]
        cdef double* score = &self.score[0]
        cdef double noise = self.y_norm, least = ROUNDING, gain, best
        cdef Py_ssize_t j
        for j in range(self.A.size):
            noise += self.A.norms[self.A.member[j]] * fabs(self.w[self.A.member[j]])
        noise *= ROUNDING
        if self.A.orthogonal:
            noise, least = FINE_ROUNDING * self.y_norm, 0
        for j in range(self.m):
            gain = c[j] / larger(length[j], least * diagonal[j]) * c[j]
            score[j] = gain if fabs(c[j]) > noise * barrier[j] else 0
        for j in range(self.m if self.by_product else 0):
            score[j] = fabs(c[j]) if score[j] else 0
        best = largest(self.m, score)
        return first_reaching(self.m, score, best * (1 - ROUNDING)) if best > 0 else -1

    cdef Py_ssize_t cheapest_member(self) noexcept nogil:
        """The position of a member that should leave, or -1."""
        cdef double cost, lowest = self.gains[self.A.size] / 2
        cdef Py_ssize_t k, j, cheapest = -1
        for k in range(self.A.size if self.may_leave else 0):
            j = self.A.member[k]
            cost = self.w[j] / self.leverage[j] * self.w[j]
            if cost <= lowest:
                lowest, cheapest = cost, k
        return cheapest

    cdef void move(self, Py_ssize_t position, bint leaving) noexcept nogil:
        """Refit with, or without, the member at `position`."""
        cdef Py_ssize_t j = self.A.member[position], k, i
        cdef double* direction = &self.direction[0]
        cdef double* c = &self.c[0]
        cdef double* response = &self.response[0]
        cdef double* remainders = &self.remainders[0]
        cdef double side = -1 if leaving else 1, scale, length
        cdef bint more_to_choose = self.may_leave or self.A.size < self.max_size
        memset(direction, 0, self.A.size * sizeof(double))
        direction[position] = 1
        if leaving:
            factor_forward(&self.A.factor, direction)
            scale = 1 / sqrt(dot(self.A.size, direction, direction))
            for k in range(self.A.size):
                direction[k] *= scale
        if more_to_choose:
            self.A.respond(direction, response)
        else:
            factor_backward(&self.A.factor, direction)
        if leaving:
            length = -self.w[j] / direction[position]
        else:
            length, self.leverage[j] = self.c[j] * direction[position], 0
            self.gains[self.A.size] = length * length
        if more_to_choose:
            for i in range(self.m):
                c[i] -= length * response[i]
                remainders[i] -= side * response[i] * response[i]
        for k in range(self.A.size):
            self.w[self.A.member[k]] += length * direction[k]
            self.leverage[self.A.member[k]] += side * direction[k] * direction[k]
        self.rss = max(0, self.rss - side * length * length)
        if leaving:
            self.w[j] = 0
            self.A.remove(position)
            self.lift_barriers()
