# The l-infinity norm on overlapping groups or a DAG, exactly, by repeated minimum cuts.
# Mairal, Jenatton, Obozinski and Bach (2011), JMLR 12.
#
# Each group supplies step * weight, which flows down arcs of unlimited capacity to the
# entries, and lowers their magnitudes. Suppose that a part of the graph ends at one
# level, so that each entry demands its excess over that level. If the supply can meet
# the demands, it does. Otherwise a minimum cut divides the part into what must end
# higher and the rest. The flow stays from cut to cut, and from call to call.

cdef enum:
    # Waves between two exact measures of the distances. A measure visits every arc, and
    # between them the distances go stale.
    WAVES = 6


@cython.final
cdef class Flow:
    """Nodes are the groups, then the entries. Arc a goes to `heads[a]`.

    Node x has the arcs `out_starts[x]` to `out_starts[x + 1]`. For k in its range of
    `in_starts`, arc `in_arcs[k]` comes to it from `tails[k]`.
    """

    cdef const int32_t[::1] out_starts, heads, in_starts, tails, in_arcs
    cdef const double[::1] weights
    cdef double[::1] flow, balance, demand, sizes
    cdef int32_t[::1] nodes, distance, queue, part, part_end, connected
    cdef int32_t n_groups, n_nodes
    cdef double step, tiny

    def __init__(self, out_starts, heads, in_starts, tails, in_arcs, weights):
        self.out_starts, self.heads, self.weights = out_starts, heads, weights
        self.in_starts, self.tails, self.in_arcs = in_starts, tails, in_arcs
        self.n_groups, self.n_nodes = len(weights), len(in_starts) - 1
        self.flow = np.zeros(len(heads))
        self.balance, self.demand, self.sizes = np.zeros((3, self.n_nodes))
        # A part is a range of `nodes`, and is named by where that starts.
        self.nodes, self.distance, self.queue, self.part, self.part_end, self.connected = (
            np.zeros((6, self.n_nodes + 1), np.int32)
        )

    def prox(self, const double[::1] u, double step, checkpoint):
        cdef double[::1] w = np.empty(u.shape[0])
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        with nogil:
            self.apply(&u[0], step, &w[0], &pulse)
        return w.base

    cdef int apply(self, const double* u, double step, double* w, Pulse* pulse) except -1 nogil:
        cdef int32_t first = 0, last, n_high, k, x
        cdef double level
        self.restart(step)
        while first < self.n_nodes:  # The parts before `first` are finished.
            last = self.part_end[first]
            if not self.connected[first]:
                self.split_components(first, last)
                continue
            level, n_high = self.set_demands(u, first, last), 0
            if self.tiny < INFINITY:
                n_high = self.saturate(first, last, pulse)
            if 0 < n_high < last - first:
                self.split_at_cut(first, last, n_high)
                continue
            for k in range(first, last):
                x = self.nodes[k] - self.n_groups
                if x >= 0:
                    w[x] = max(-level, min(level, u[x])) + 0.0
            first = last
            beat(pulse)
        return 0

    cdef void restart(self, double step) noexcept nogil:
        cdef double rescale = step / self.step if self.step else 0
        cdef int32_t x, a
        self.step = step
        for x in range(self.n_nodes):
            self.nodes[x], self.part[x], self.demand[x] = x, 0, 0
            self.balance[x] = step * self.weights[x] if x < self.n_groups else 0
        for x in range(self.n_groups):
            for a in range(self.out_starts[x], self.out_starts[x + 1]):
                self.flow[a] *= rescale
                self.balance[x] -= self.flow[a]
                self.balance[self.heads[a]] += self.flow[a]
        self.part_end[0], self.connected[0] = self.n_nodes, False

    cdef void split_components(self, int32_t first, int32_t last) noexcept nogil:
        cdef int32_t n_found = first, done = first, start, k, a, x, y
        for k in range(first, last):
            self.queue[k], self.distance[self.nodes[k]] = self.nodes[k], -1
        for k in range(first, last):
            x, start = self.queue[k], n_found
            if self.distance[x] >= 0:
                continue
            self.nodes[n_found], self.distance[x], n_found = x, 0, n_found + 1
            while done < n_found:
                x, done = self.nodes[done], done + 1
                for a in range(self.out_starts[x], self.out_starts[x + 1]):
                    y = self.heads[a]
                    if self.distance[y] < 0:  # Only this part's nodes are marked so.
                        self.nodes[n_found], self.distance[y], n_found = y, 0, n_found + 1
                for a in range(self.in_starts[x], self.in_starts[x + 1]):
                    y = self.tails[a]
                    if self.distance[y] < 0:
                        self.nodes[n_found], self.distance[y], n_found = y, 0, n_found + 1
                self.part[x] = start
            self.part_end[start], self.connected[start] = n_found, True

    cdef double set_demands(self, const double* u, int32_t first, int32_t last) noexcept nogil:
        """Returns the part's level. Sets `tiny` to infinity if no cut is possible."""
        cdef double supply = 0, largest = 0, level, wanted
        cdef int32_t n = 0, k, x
        cdef bint trivial
        for k in range(first, last):
            x = self.nodes[k]
            if x < self.n_groups:
                supply += self.step * self.weights[x]
            else:
                self.sizes[n] = fabs(u[x - self.n_groups])
                largest, n = max(largest, self.sizes[n]), n + 1
        level = level_for(&self.sizes[0], n, supply) if supply else INFINITY
        for k in range(first, last):
            x = self.nodes[k]
            if x >= self.n_groups:
                wanted = max(0, fabs(u[x - self.n_groups]) - level)
                self.balance[x] += self.demand[x] - wanted
                self.demand[x] = wanted
        trivial = last - first - n < 2 or not supply or not largest
        self.tiny = INFINITY if trivial else 64 * DBL_EPSILON * largest
        return level

    cdef int32_t measure(self, int32_t first, int32_t last) noexcept nogil:
        """Set each node's distance to an unmet demand, or the part's size if it has none.

        Returns how many have one. They fill `queue`, nearest first.
        """
        cdef int32_t size = last - first, n = 0, done = 0, k, a, x, y, further
        for k in range(first, last):
            x = self.nodes[k]
            self.distance[x] = 0 if self.balance[x] < -self.tiny else size
            self.queue[n] = x
            n += self.distance[x] == 0
        while done < n:
            x, done = self.queue[done], done + 1
            further = self.distance[x] + 1
            for a in range(self.in_starts[x], self.in_starts[x + 1]):
                y = self.tails[a]
                if self.distance[y] == size and self.part[y] == first:
                    self.distance[y], self.queue[n], n = further, y, n + 1
            for a in range(self.out_starts[x], self.out_starts[x + 1]):
                y = self.heads[a]
                if self.flow[a] > 0 and self.distance[y] == size and self.part[y] == first:
                    self.distance[y], self.queue[n], n = further, y, n + 1
        return n

    cdef int32_t saturate(self, int32_t first, int32_t last, Pulse* pulse) except -1 nogil:
        """Push surplus toward unmet demands until none can reach one, by waves of
        push-relabel steps. Returns how many nodes can still reach one."""
        cdef int32_t n, k, x
        cdef bint busy
        while True:
            n, busy = self.measure(first, last), False
            for _ in range(WAVES):
                for k in range(n - 1, -1, -1):
                    x = self.queue[k]
                    if self.balance[x] > self.tiny and self.distance[x] < last - first:
                        self.discharge(x, first, last - first)
                        busy = True
                if not busy:
                    return n
            beat(pulse)

    cdef inline void discharge(self, int32_t x, int32_t part, int32_t size) noexcept nogil:
        cdef double surplus = self.balance[x], amount
        cdef int32_t nearest, a, k, y
        while surplus > 0 and self.distance[x] < size:
            nearest = size - 1
            for a in range(self.out_starts[x], self.out_starts[x + 1]):
                y = self.heads[a]
                if self.part[y] != part:
                    continue
                if self.distance[y] < self.distance[x]:
                    # Give an unmet demand only what it lacks: others may be waiting.
                    amount = min(surplus, -self.balance[y]) if self.balance[y] < 0 else surplus
                    self.flow[a] += amount
                    self.balance[y] += amount
                    surplus -= amount
                    if surplus <= 0:
                        break
                nearest = min(nearest, self.distance[y])
            for k in range(self.in_starts[x], self.in_starts[x + 1]):
                a, y = self.in_arcs[k], self.tails[k]
                if surplus <= 0:
                    break
                if self.flow[a] <= 0 or self.part[y] != part:
                    continue
                if self.distance[y] < self.distance[x]:
                    amount = min(surplus, self.flow[a])
                    self.flow[a] -= amount
                    self.balance[y] += amount
                    surplus -= amount
                if self.flow[a] > 0:
                    nearest = min(nearest, self.distance[y])
            if surplus > 0:
                self.distance[x] = nearest + 1
        self.balance[x] = surplus

    cdef void split_at_cut(self, int32_t first, int32_t last, int32_t n_high) noexcept nogil:
        cdef int32_t middle = first + n_high, n = n_high, k
        for k in range(first, last):
            if self.distance[self.nodes[k]] == last - first:
                self.queue[n], self.part[self.nodes[k]], n = self.nodes[k], middle, n + 1
        for k in range(last - first):
            self.nodes[first + k] = self.queue[k]
        self.part_end[first], self.part_end[middle] = middle, last
        self.connected[first] = self.connected[middle] = False
