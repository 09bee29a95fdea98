# The l2 norm on overlapping groups, by block coordinate steps on a part for each group.
# The parts stay between calls, as a warm start.

@cython.final
cdef class Overlap:
    """Group g holds the entries `members[starts[g]:starts[g + 1]]`; weights are positive."""

    cdef const Py_ssize_t[::1] starts, members
    cdef const double[::1] weights
    cdef double[::1] parts
    cdef unsigned char[::1] inside  # Whether the group was within its ball at the last visit.
    cdef double step

    def __init__(self, starts, members, weights):
        self.starts, self.members, self.weights = starts, members, weights
        self.parts, self.inside = np.zeros(len(members)), np.zeros(len(weights), np.uint8)

    cdef inline double norm_on(self, const double* w, Py_ssize_t g) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t k
        for k in range(self.starts[g], self.starts[g + 1]):
            total += w[self.members[k]] * w[self.members[k]]
        return sqrt(total)

    def norms(self, const double[::1] w):
        cdef double[::1] out = np.empty(self.weights.shape[0])
        # There are no entries when every feature is free.
        cdef const double* entries = &w[0] if w.shape[0] else NULL
        cdef Py_ssize_t g
        with nogil:
            for g in range(out.shape[0]):
                out[g] = self.norm_on(entries, g)
        return out.base

    cdef void subtract_parts(self, double* rest, double rescale) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.parts.shape[0]):
            self.parts[k] *= rescale
            rest[self.members[k]] -= self.parts[k]

    cdef void sweep(self, double* rest, bint latent) noexcept nogil:
        """Split what each group sees into its projection on the group's ball and the
        excess. The part is the projection; or, if `latent`, the excess."""
        cdef Py_ssize_t g, k, j
        cdef double total, radius, share, z
        for g in range(self.weights.shape[0]):
            total, radius = 0, self.step * self.weights[g]
            for k in range(self.starts[g], self.starts[g + 1]):
                z = rest[self.members[k]] + self.parts[k]
                total += z * z
            self.inside[g] = total <= radius * radius
            share = 1 if self.inside[g] else radius / sqrt(total)
            share = 1 - share if latent else share
            for k in range(self.starts[g], self.starts[g + 1]):
                j = self.members[k]
                z = rest[j] + self.parts[k]
                self.parts[k] = share * z
                rest[j] = z - self.parts[k]

    cdef double round_off(
        self, const double* rest, Py_ssize_t n, double* w, double small
    ) noexcept nogil:
        """Set w to `rest`, less the groups that are inside or `small`. Returns its gap."""
        cdef Py_ssize_t g, k, j
        cdef double gap = 0
        memcpy(w, rest, n * sizeof(double))
        for g in range(self.weights.shape[0]):
            if self.inside[g] or (small and self.norm_on(rest, g) <= small):
                for k in range(self.starts[g], self.starts[g + 1]):
                    w[self.members[k]] = 0
        for j in range(n):
            gap += (w[j] - rest[j]) ** 2 / 2
        for g in range(self.weights.shape[0]):
            if not self.inside[g]:
                gap += self.step * self.weights[g] * self.norm_on(w, g)
                for k in range(self.starts[g], self.starts[g + 1]):
                    gap -= self.parts[k] * w[self.members[k]]
        return gap

    def prox(self, const double[::1] u, double step, double goal, Py_ssize_t max_sweeps,
             checkpoint):
        """For the sum of the groups' norms. Returns w, u less a point of the dual ball
        (which is w at the optimum), and the duality gap."""
        cdef double[::1] rest = np.array(u), w = np.empty(u.shape[0])
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        cdef double gap
        with nogil:
            gap = self.solve(&rest[0], w.shape[0], step, goal, max_sweeps, &w[0], &pulse)
        return w.base, rest.base, gap

    cdef double solve(self, double* rest, Py_ssize_t n, double step, double goal,
                      Py_ssize_t max_sweeps, double* w, Pulse* pulse) except? -1 nogil:
        """`rest` starts as u."""
        cdef double gap = INFINITY, small, rounded
        cdef Py_ssize_t n_sweeps = 0, due = 2
        self.subtract_parts(rest, step / self.step if self.step else 0)
        self.step = step
        while gap > goal and n_sweeps < max_sweeps:
            self.sweep(rest, False)
            n_sweeps += 1
            if n_sweeps == min(due, max_sweeps):
                gap, due = self.round_off(rest, n, w, 0), due + 2 + due // 4
            beat(pulse)
        # The optimum is within sqrt(2 gap), so a smaller group may be zero there.
        small = sqrt(2 * max(gap, 0))
        for _ in range(3):
            rounded = self.round_off(rest, n, w, small)
            if rounded <= max(gap, goal):
                return rounded
            small /= 100
        return self.round_off(rest, n, w, 0)

    def latent_prox(self, const double[::1] u, double step, double goal,
                    Py_ssize_t max_sweeps, checkpoint):
        """For the cheapest sum of parts. Returns w, those parts' cost, and the duality gap."""
        cdef double[::1] rest = np.array(u), w = np.zeros(u.shape[0])
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        cdef double gap = INFINITY, cost = 0
        cdef Py_ssize_t n_sweeps = 0, due = 2, k
        with nogil:
            self.subtract_parts(&rest[0], 1)
            self.step = step
            while gap > goal and n_sweeps < max_sweeps:
                self.sweep(&rest[0], True)
                n_sweeps += 1
                if n_sweeps == min(due, max_sweeps):
                    gap, due = self.latent_gap(rest, &cost), due + 2 + due // 4
                beat(&pulse)
            for k in range(self.parts.shape[0]):
                w[self.members[k]] += self.parts[k]
        return w.base, cost, gap

    cdef double latent_gap(self, const double[::1] rest, double* cost) noexcept nogil:
        cdef double scale = 1, aligned = 0, squares = 0, total, norm
        cdef Py_ssize_t g, k
        cost[0] = 0
        for g in range(self.weights.shape[0]):
            total, norm = 0, self.norm_on(&rest[0], g)
            for k in range(self.starts[g], self.starts[g + 1]):
                total += self.parts[k] * self.parts[k]
                aligned += self.parts[k] * rest[self.members[k]]
            cost[0] += self.weights[g] * sqrt(total)
            if scale * norm > self.step * self.weights[g]:
                scale = self.step * self.weights[g] / norm
        for k in range(rest.shape[0]):
            squares += rest[k] * rest[k]
        return (1 - scale) ** 2 * squares / 2 + self.step * cost[0] - scale * aligned
