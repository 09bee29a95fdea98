# Minus the log of Cox's partial likelihood, less its infimum. See `risk_sets.py`.

@cython.final
cdef class CoxLoss(SmoothLoss):
    """Step s adds the samples from `starts[s]` on to the risk set, and those from `events[s]`
    on have their event. Sums are in units of the set's highest hazard, so that none
    overflows or vanishes: `ratios` convert them from one step to the next."""

    cdef const Py_ssize_t[::1] order, starts, events
    cdef const unsigned char[::1] opens  # Whether a step is its stratum's first.
    cdef const double[::1] sorted_weights, totals
    cdef bint efron
    cdef double floor
    cdef double[::1] hazards, expected, ratios, tops, work
    # By step: its terms' parts for those who go on and for its events, and their curvatures.
    cdef double[:, ::1] parts, bends

    def __init__(self, sets):
        self.order, self.starts, self.events = sets.order, sets.starts, sets.events
        self.opens, self.totals = sets.opens.view(np.uint8), sets.totals
        self.weights, self.sorted_weights = sets.weights[None], sets.weights[sets.order]
        self.efron, self.floor, self.links_samples = sets.efron, sets.floor, True
        self.K, self.n = 1, len(sets.weights)
        self.hazards, self.expected, self.work = np.empty((3, len(sets.order)))
        self.ratios, self.tops = np.empty((2, len(sets.events)))
        self.parts, self.bends = np.empty((len(sets.events), 2)), np.empty((len(sets.events), 3))

    cdef double rescale(self, const double* z) noexcept nogil:
        """Set the hazards. Returns the weighted sum of the events' scores below their tops."""
        cdef double* x = &self.hazards[0]
        cdef double top = 0, last, total = 0
        cdef Py_ssize_t s, i
        for s in range(self.events.shape[0]):
            top = last = -INFINITY if self.opens[s] else top
            for i in range(self.starts[s], self.starts[s + 1]):
                x[i] = z[self.order[i]]
                top = larger(top, x[i])
            self.ratios[s], self.tops[s] = last - top, top
            for i in range(self.starts[s], self.starts[s + 1]):
                x[i] -= top
            for i in range(self.events[s], self.starts[s + 1]):
                total -= self.sorted_weights[i] * x[i]
        for i in range(self.order.shape[0]):
            x[i] = self.sorted_weights[i] * exp_negative(x[i])
        x = &self.ratios[0]
        for s in range(self.events.shape[0]):
            x[s] = exp_negative(x[s])
        return total

    cdef double evaluate(self, const double* z, double* g, double* h) noexcept nogil:
        cdef double total = self.rescale(z), at_risk = 0, tied, size, share, per_sum
        cdef Py_ssize_t s, i, n_terms
        for s in range(self.events.shape[0]):
            at_risk = self.ratios[s] * at_risk + self.sum_of(&self.hazards[0], s, False)
            tied = self.sum_of(&self.hazards[0], s, True)
            n_terms = self.starts[s + 1] - self.events[s] if self.efron else 1
            self.parts[s, 0] = self.parts[s, 1] = 0
            self.bends[s, 0] = self.bends[s, 1] = self.bends[s, 2] = 0
            for i in range(n_terms):  # Efron lets the tied events leave by equal shares.
                size, share = self.totals[s] / n_terms, 1 - <double>i / n_terms
                per_sum = 1 / (at_risk + share * tied)
                total -= size * log(per_sum)
                size *= per_sum
                self.parts[s, 0] += size
                self.parts[s, 1] += size * share
                size *= per_sum
                self.bends[s, 0] += size
                self.bends[s, 1] += size * share
                self.bends[s, 2] += size * share * share
            at_risk += tied
        self.share_out(&self.expected[0])
        memset(h, 0, self.n * sizeof(double))
        for i in range(self.order.shape[0]):
            h[self.order[i]] = self.expected[i]
        memcpy(g, h, self.n * sizeof(double))
        for s in range(self.events.shape[0]):
            for i in range(self.events[s], self.starts[s + 1]):
                g[self.order[i]] -= self.sorted_weights[i]
        return total - self.floor

    cdef inline double sum_of(self, const double* x, Py_ssize_t s, bint events) noexcept nogil:
        """Over a step's events, or else over its other samples."""
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.events[s] if events else self.starts[s],
                       self.starts[s + 1] if events else self.events[s]):
            total += x[i]
        return total

    cdef void share_out(self, double* out) noexcept nogil:
        """Each sample's hazard times the `parts` of all the risk sets that hold it."""
        cdef double later = 0
        cdef Py_ssize_t s, i
        for s in range(self.events.shape[0] - 1, -1, -1):
            for i in range(self.events[s], self.starts[s + 1]):
                out[i] = self.hazards[i] * (later + self.parts[s, 1])
            later += self.parts[s, 0]
            for i in range(self.starts[s], self.events[s]):
                out[i] = self.hazards[i] * later
            later *= self.ratios[s]

    cdef void times(self, const double* h, const double* v, double* out) noexcept nogil:
        cdef double* x = &self.work[0]
        cdef double at_risk = 0, tied
        cdef Py_ssize_t s, i
        for i in range(self.order.shape[0]):
            x[i] = self.hazards[i] * v[self.order[i]]
        for s in range(self.events.shape[0]):
            at_risk = self.ratios[s] * at_risk + self.sum_of(x, s, False)
            tied = self.sum_of(x, s, True)
            self.parts[s, 0] = self.bends[s, 0] * at_risk + self.bends[s, 1] * tied
            self.parts[s, 1] = self.bends[s, 1] * at_risk + self.bends[s, 2] * tied
            at_risk += tied
        self.share_out(x)
        memset(out, 0, self.n * sizeof(double))
        for i in range(self.order.shape[0]):
            out[self.order[i]] = self.expected[i] * v[self.order[i]] - x[i]

    cdef double overshoot(self, const double* h, const double* dz, const double* u) noexcept nogil:
        """A sample's share of a risk set changes by the factor 1 + dz - the set's mean of dz."""
        cdef double low = INFINITY, high = -INFINITY
        cdef Py_ssize_t i
        for i in range(self.order.shape[0]):
            low, high = smaller(low, dz[self.order[i]]), larger(high, dz[self.order[i]])
        return 0 if high - low <= 1 else INFINITY

    def value_at(self, const double[::1] z):
        cdef double[:, ::1] derivatives = np.empty((2, self.n))
        return self.evaluate(&z[0], &derivatives[0, 0], &derivatives[1, 0])

    def log_increments(self, z):
        """By step, of the baseline's cumulative hazard."""
        self.value_at(z)
        return np.log(np.asarray(self.parts)[:, 0]) - self.tops
