# SimpleSVM (Vishwanathan, Smola and Murty, 2003): drive the worst violator toward the
# margin while the basis stays level, and drop whichever variable meets a bound first.
# Along a direction without curvature this is a step of the simplex method.

@cython.final
cdef class MarginDescent(MarginBasis):
    """Updates `beta` and `slope` in place. A variable may be neither basic nor bound."""

    cdef double[::1] beta, slope
    cdef const double[::1] lower, upper
    cdef readonly Py_ssize_t n_steps

    def __init__(self, source, diagonal, problem, beta, slope, basis, checkpoint):
        self.start(source, problem.points[problem.column], diagonal, problem.split, basis,
                   checkpoint)
        self.beta, self.slope, self.lower, self.upper = beta, slope, problem.lower, problem.upper

    def run(self, double tol, Py_ssize_t max_steps, double seconds):
        """Until no slope is `tol` from its pivot's. False if the dual has no maximum."""
        cdef double deadline = monotonic() + seconds
        cdef bint bounded = True
        cdef Py_ssize_t j
        with nogil:
            self.settle(max_steps, deadline)
            while bounded and self.n_steps < max_steps and monotonic() < deadline:
                j = self.worst_violator(tol)
                if j < 0:
                    break
                bounded = self.drive(j, max_steps)
                self.unload(j)
        return bounded

    cdef int settle(self, Py_ssize_t max_steps, double deadline) except -1 nogil:
        """Newton steps that level the basis."""
        cdef Py_ssize_t blocker = 0
        while blocker >= 0 and self.factor.size and self.n_steps < max_steps:
            self.balance(&self.slope[0])
            blocker = self.advance(1)
            if blocker >= 0:
                self.leave(blocker)
            if monotonic() >= deadline:
                break
        return 0

    cdef Py_ssize_t worst_violator(self, double tol) noexcept nogil:
        cdef Py_ssize_t worst = -1, v
        cdef double r
        for v in range(self.n):
            r = self.slope[v] - self.slope[self.pivot_of(v)]
            r = larger(r * (self.beta[v] < self.upper[v]), -r * (self.beta[v] > self.lower[v]))
            if r > tol and not self.basic[v]:
                worst, tol = v, r
        return worst

    cdef int drive(self, Py_ssize_t j, Py_ssize_t max_steps) except -1 nogil:
        """Until j is on the margin or on a bound. False if nothing would stop it."""
        cdef double first = self.slope[j] - self.slope[self.pivot_of(j)], r = first, curvature
        cdef Py_ssize_t blocker
        while r * copysign(1, first) > 0 and self.n_steps < max_steps:
            curvature = self.probe(j)
            if curvature <= self.flat and self.is_endless(r):
                return False
            blocker = self.advance(max(-1e300, min(1e300, r / max(curvature, self.flat))))
            if blocker < 0 and curvature > self.flat:
                self.join(j, curvature)
            if blocker < 0 or blocker == j:
                break
            self.leave(blocker)
            if self.pivot_of(j) < 0:
                self.join(j, 0)
            r = self.slope[j] - self.slope[self.pivot_of(j)]
        return True

    cdef bint is_endless(self, double sign) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_movers):
            if fabs(self.amounts[k]) > 1e-9 and isfinite(self.bound_ahead(k, sign)):
                return False
        return True

    cdef inline double bound_ahead(self, Py_ssize_t k, double sign) noexcept nogil:
        cdef Py_ssize_t v = self.movers[k]
        return self.upper[v] if (self.amounts[k] > 0) == (sign > 0) else self.lower[v]

    cdef Py_ssize_t advance(self, double step) except -2 nogil:
        """Take the step, or as much as the bounds allow. Returns who stopped it, or -1."""
        cdef Py_ssize_t blocker = -1, k, v
        cdef double length = fabs(step), room, bound, change
        for k in range(self.n_movers):
            room = fabs(self.bound_ahead(k, step) - self.beta[self.movers[k]])
            if room <= length * fabs(self.amounts[k]) and self.amounts[k]:
                length, blocker = room / fabs(self.amounts[k]), self.movers[k]
        for k in range(self.n_movers):
            v, bound = self.movers[k], self.bound_ahead(k, step)
            change = copysign(length, step) * self.amounts[k]
            room = fabs(bound - self.beta[v]) - 8 * DBL_EPSILON * fabs(self.beta[v])
            if v == blocker or (change and fabs(change) >= room):
                self.beta[v] = bound
            else:
                self.beta[v] += change
        self.push(copysign(length, step), &self.slope[0])
        self.n_steps += 1
        beat(&self.pulse)
        return blocker
