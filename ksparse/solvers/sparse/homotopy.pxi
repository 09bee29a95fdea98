# The exact path of |y - X w|^2 / 2 + sum_j weight_j (level |w_j| + ridge w_j^2 / 2)
# as the level falls. Osborne, Presnell and Turlach (2000); Efron et al. (2004).
#
# Between knots the members keep c_j = sign_j weight_j level, where c is X'(y - X w)
# less the ridge's gradient, so w moves along (G + ridge)^-1 (sign weight).
#
# Where several variables are due at once, the direction solves a small complementarity
# problem. Switching the lowest-numbered one at a time (Murty's rule) solves it in
# finitely many steps of length zero. A column that depends on the members stays on its
# bound with them, and need never enter. No threshold here depends on the data's scale.

cdef double TIE = 1e-11  # Relative difference in level below which knots coincide.
cdef double HARMLESS = 1e-7  # Of a bound. A pull may pass it by so much without a doubt.


@cython.final
cdef class Homotopy(Pursuit):
    """Ends at `min_level`, `max_norm` (weighted) or `max_rss`, or where a column would
    enter beside `max_size` others, whichever comes first.

    Without `may_leave` it is least-angle regression.
    """

    cdef double[::1] weights, sign
    cdef double ridge
    cdef bint positive, may_leave, arrived, any_barred
    cdef double noise  # Rounding error of X w, from here down to level 0.

    def __init__(self, gram, Py_ssize_t rank, weights, double ridge, bint positive,
                 bint may_leave):
        cdef const double[::1] given = weights
        super().__init__(gram, len(weights), len(weights) if ridge else rank)
        self.ridge, self.positive, self.may_leave = ridge, positive, may_leave
        self.weights, self.sign = np.zeros(self.m + 1), np.zeros(self.m + 1)
        if self.m:
            self.reweigh(&given[0])

    cdef void reweigh(self, const double* weights) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.m):
            self.weights[j], self.A.ridge[j] = weights[j], self.ridge * weights[j]

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t j
        cdef double norm = 0
        for j in range(self.m):
            if self.w[j] != 0:
                self.c[j] -= self.A.ridge[j] * self.w[j]
                self.sign[j] = copysign(1, self.w[j] if self.may_leave else self.c[j])
                norm += self.weights[j] * fabs(self.w[j])
                self.barrier[j] = INFINITY
                self.A.add(j)
                beat(&self.pulse)
        if self.level < 0:
            for j in range(self.m):
                self.score[j] = (
                    (self.c[j] if self.positive else fabs(self.c[j])) / self.weights[j]
                    if self.weights[j] > 0 and self.barrier[j] < INFINITY else 0
                )
            self.level = largest(self.m, &self.score[0])
        self.any_barred, self.noise = False, 0
        self.arrived = norm >= self.max_norm or self.rss <= self.max_rss > 0
        return 0

    cdef bint is_finished(self) noexcept nogil:
        return self.arrived or self.level <= self.min_level

    cdef void aim(self) noexcept nogil:
        cdef Py_ssize_t k, j
        for k in range(self.A.size):
            j = self.A.member[k]
            self.direction[k] = self.sign[j] * self.weights[j]
        factor_forward(&self.A.factor, &self.direction[0])
        self.A.respond(&self.direction[0], &self.response[0])
        self.noise = self.y_norm
        for k in range(self.A.size):
            j = self.A.member[k]
            self.noise += self.A.norms[j] * (
                fabs(self.w[j]) + self.level * fabs(self.direction[k])
            )
        self.noise *= ROUNDING

    cdef inline double pull_noise(self) noexcept nogil:
        """Rounding error of a correlation, for a column of norm 1."""
        return FINE_ROUNDING * self.y_norm if self.A.orthogonal else self.noise

    cdef bint hides_a_column(self) noexcept nogil:
        cdef const double* c = &self.c[0]
        cdef double noise = self.pull_noise(), level = self.level * (1 + HARMLESS), pull
        cdef Py_ssize_t j
        for j in range(self.m):
            pull = (c[j] if self.positive else fabs(c[j])) + noise * self.A.norms[j]
            if pull > level * self.weights[j] and not self.A.contains[j]:
                if self.A.diagonal[j] > 0 and self.A.is_unresolved(j):
                    return True
        return False

    cdef void schedule(self) noexcept nogil:
        """Set `score` to the level at which each variable switches, or to 0."""
        cdef const double* c = &self.c[0]
        cdef const double* response = &self.response[0]
        cdef const double* weights = &self.weights[0]
        cdef const double* barrier = &self.barrier[0]
        cdef double* score = &self.score[0]
        cdef double level = self.level, per_level = 1 / level, final, size, rate
        cdef double noise = self.pull_noise() if self.A.size < self.rank else INFINITY
        cdef double lowest = 0 if self.positive else -INFINITY
        cdef Py_ssize_t k, j
        for j in range(self.m):
            # c[j] is bound for `final` at level 0, so it can only leave on that side.
            final = c[j] - level * response[j]
            size = fabs(larger(final, lowest))
            rate = weights[j] - (response[j] if final > 0 else -response[j])
            rate = larger(rate, size * per_level)
            score[j] = size / rate if size > noise * barrier[j] else 0
        for k in range(self.A.size if self.may_leave else 0):
            j = self.A.member[k]
            final = self.sign[j] * (self.w[j] + level * self.direction[k])
            if final * self.A.norms[j] < -self.noise and self.has_kink(j):
                score[j] = level + self.w[j] / self.direction[k]

    cdef inline bint has_kink(self, Py_ssize_t j) noexcept nogil:
        return self.may_leave and (self.positive or self.weights[j] > 0)

    cdef int switch(self, Py_ssize_t j, bint for_good) except -1 nogil:
        cdef Py_ssize_t k = 0
        if not self.A.contains[j]:
            self.sign[j] = 1 if self.positive else copysign(1, self.c[j])
            self.barrier[j] = INFINITY
            self.any_barred |= not self.A.add(j)
            return 0
        while self.A.member[k] != j:
            k += 1
        self.A.remove(k)
        self.w[j] = 0
        if for_good:
            self.any_barred = True
        elif self.any_barred:  # They may no longer depend on the members.
            self.lift_barriers()
            self.any_barred = False
        else:
            self.barrier[j] = self.A.norms[j]
        return 0

    cdef int step(self) except -1 nogil:
        cdef double knot, now = self.level * (1 - TIE)
        cdef Py_ssize_t n_switches = 0, j
        while True:
            self.aim()
            self.schedule()
            knot = largest(self.m, &self.score[0])
            j = first_reaching(self.m, &self.score[0], min(now, knot))
            if knot > 0 and not self.A.contains[j]:
                if self.A.size >= self.max_size and knot >= now:
                    return False
                if knot < now and not self.A.remainder(j):
                    self.barrier[j], self.any_barred = INFINITY, True  # No knot there.
                    continue
            if knot < now:
                break
            # Should rounding defeat Murty's rule, forbid re-entry to end the cycle.
            self.switch(j, for_good=n_switches > 4 * self.m + 100)
            n_switches += 1
            beat(&self.pulse)
        self.descend_to(max(knot, self.min_level))
        if not self.is_finished():
            self.arrived = self.A.size >= self.max_size and not self.A.contains[j]
            self.switch(j, for_good=False)
        return True

    cdef void descend_to(self, double level) noexcept nogil:
        """Follow the direction down to `level`, or to a limit on the way."""
        cdef double length = self.level - level, norm = 0, growth = 0, d, excess
        cdef double fall = 0, bend = 0  # The rss changes by t (bend t - 2 fall).
        cdef Py_ssize_t k, j
        for k in range(self.A.size):
            j, d = self.A.member[k], self.direction[k]
            norm += self.weights[j] * fabs(self.w[j])
            growth += self.weights[j] * self.sign[j] * d
            fall += self.A.ridge[j] * self.w[j] * d
            bend -= self.A.ridge[j] * d * d
        fall, bend = fall + self.level * growth, bend + growth
        if norm + length * growth > self.max_norm:
            length, self.arrived = (self.max_norm - norm) / growth, True
        if self.max_rss > 0 and self.rss + length * (bend * length - 2 * fall) < self.max_rss:
            excess = self.rss - self.max_rss
            length = min(length, excess / (fall + sqrt(max(0, fall * fall - bend * excess))))
            self.arrived = True
        self.rss = max(0, self.rss + length * (bend * length - 2 * fall))
        self.level = self.level - length if self.arrived else level
        axpy(self.m, -length, &self.response[0], &self.c[0])
        for k in range(self.A.size):
            j = self.A.member[k]
            self.w[j] += length * self.direction[k]
            # What rounding, or a tie, leaves of a coefficient that has reached zero.
            if self.score[j] > self.level * (1 - TIE) or (
                self.has_kink(j)
                and self.sign[j] * self.w[j] * self.A.norms[j] <= self.noise / 8
            ):
                self.w[j] = 0
