# Norms over the descendant sets of a forest, where each entry has one owner at most.
# Disjoint groups are a forest without edges.
#
# Shrinking each node's descendants in turn, children first, is exact (Jenatton, Mairal,
# Obozinski and Bach, 2011). No set is stored: sums go up, and factors come down.

cdef struct Heap:
    # A node of a pairing heap: `count` entries that share a magnitude.
    double size, count
    Py_ssize_t child, sibling


cdef inline Py_ssize_t meld(Heap* heap, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    if a < 0 or b < 0:
        return max(a, b)
    if heap[b].size > heap[a].size:
        a, b = b, a
    heap[b].sibling, heap[a].child = heap[a].child, b
    return a


cdef inline Py_ssize_t pop(Heap* heap, Py_ssize_t root) noexcept nogil:
    """The heap without its root: meld the children in pairs, then from the last."""
    cdef Py_ssize_t rest = heap[root].child, pairs = -1, a, b
    while rest >= 0:
        a, b = rest, heap[rest].sibling
        rest = heap[b].sibling if b >= 0 else -1
        a = meld(heap, a, b)
        heap[a].sibling, pairs = pairs, a
    while pairs >= 0:
        a, pairs = pairs, heap[pairs].sibling
        rest = meld(heap, rest, a)
    return rest


@cython.final
cdef class Forest:
    """Node v owns the entries `members[starts[v]:starts[v + 1]]`; a root's parent is -1.

    `order` lists parents first. None, for it or for `members`, stands for a range.
    """

    cdef const Py_ssize_t[::1] starts, members, parent, order
    cdef const double[::1] weights
    cdef bint in_order, contiguous, disjoint, linf, counting
    cdef Py_ssize_t n, n_entries
    cdef double[::1] state, work
    cdef Py_ssize_t[::1] roots

    def __init__(self, starts, members, parent, order, weights, n_entries, norm, disjoint):
        self.starts, self.members, self.parent, self.order = starts, members, parent, order
        self.weights, self.n, self.n_entries = weights, len(weights), n_entries
        self.in_order, self.contiguous = order is None, members is None
        self.linf, self.counting = norm == "linf", norm == "l0"
        self.disjoint = disjoint and not self.counting
        self.state, self.roots = np.empty(self.n + 1), np.empty(self.n + 1, np.intp)
        self.work = np.empty(4 * (starts[self.n] + 1) * self.linf)

    def prox(self, const double[::1] u, double step):
        cdef double[::1] w = np.empty(self.n_entries)
        with nogil:
            self.apply(&u[0], step, &w[0])
        return w.base

    cdef int apply(self, const double* u, double step, double* w) noexcept nogil:
        if self.starts[self.n] < self.n_entries:  # Some have no owner.
            memcpy(w, u, self.n_entries * sizeof(double))
        if self.disjoint:
            self.prox_disjoint(u, step, w)
        elif self.linf:
            self.prox_linf(u, step, w)
        else:
            self.prox_l2(u, step, w)
        return 0

    cdef inline Py_ssize_t node(self, Py_ssize_t i) noexcept nogil:
        return i if self.in_order else self.order[i]

    cdef inline Py_ssize_t entry(self, Py_ssize_t k) noexcept nogil:
        return k if self.contiguous else self.members[k]

    cdef inline double own_squares(self, const double* u, Py_ssize_t v) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t k
        for k in range(self.starts[v], self.starts[v + 1]):
            total += u[self.entry(k)] * u[self.entry(k)]
        return total

    def squared_norms(self, const double[::1] w):
        """Of w on each node's descendants."""
        cdef double[::1] totals = np.zeros(self.n + 1)  # The last is the roots' parent's.
        cdef Py_ssize_t i, v
        with nogil:
            for i in range(self.n - 1, -1, -1):
                v = self.node(i)
                totals[v] += self.own_squares(&w[0], v)
                totals[self.above(v)] += totals[v]
        return totals.base[:self.n]

    cdef inline Py_ssize_t above(self, Py_ssize_t v) noexcept nogil:
        return self.parent[v] if self.parent[v] >= 0 else self.n

    cdef void prox_disjoint(self, const double* u, double step, double* w) noexcept nogil:
        """Without edges, each group is finished while it is in the cache."""
        cdef double* sizes = &self.work[0] if self.linf else NULL
        cdef double threshold, scale, level
        cdef Py_ssize_t v, k, j, first, last
        for v in range(self.n):
            first, last, threshold = self.starts[v], self.starts[v + 1], step * self.weights[v]
            scale, level = 1, INFINITY
            if threshold and self.linf:
                for k in range(first, last):
                    sizes[k - first] = fabs(u[self.entry(k)])
                level = level_for(sizes, last - first, threshold)
            elif threshold:
                scale = larger(0.0, 1 - threshold / sqrt(self.own_squares(u, v)))
            for k in range(first, last):
                j = self.entry(k)
                w[j] = larger(-level, smaller(level, scale * u[j])) + 0.0

    cdef void prox_l2(self, const double* u, double step, double* w) noexcept nogil:
        """With `counting`, a set costs its weight if it is non-zero, whatever its norm."""
        cdef double* state = &self.state[0]
        cdef double energy, threshold, scale
        cdef Py_ssize_t i, v, k
        memset(state, 0, (self.n + 1) * sizeof(double))
        for i in range(self.n - 1, -1, -1):  # What the children leave becomes a factor.
            v = self.node(i)
            energy, threshold = state[v] + self.own_squares(u, v), step * self.weights[v]
            if self.counting:
                energy -= 2 * threshold
                scale = energy > 0 or threshold == 0
            else:
                scale = max(0, 1 - threshold / sqrt(energy)) if threshold else 1
            state[v] = scale
            state[self.above(v)] += energy * scale * scale
        state[self.n] = 1
        for i in range(self.n):
            v = self.node(i)
            scale = state[v] = state[v] * state[self.above(v)]
            for k in range(self.starts[v], self.starts[v + 1]):
                w[self.entry(k)] = scale * u[self.entry(k)] + 0.0

    cdef void prox_linf(self, const double* u, double step, double* w) noexcept nogil:
        """Each node clips its descendants to one level. Clipped entries merge in a heap
        of magnitudes, so the time is O(p log p) at any depth."""
        cdef double* levels = &self.state[0]
        cdef Py_ssize_t* roots = &self.roots[0]
        cdef Heap* heap = <Heap*>&self.work[0]
        cdef double mass, count, level
        cdef Py_ssize_t i, v, k, root, top = 0
        memset(roots, -1, self.n * sizeof(Py_ssize_t))
        for i in range(self.n - 1, -1, -1):
            v = self.node(i)
            root, level = roots[v], INFINITY
            for k in range(self.starts[v], self.starts[v + 1]):
                heap[k] = Heap(fabs(u[self.entry(k)]), 1, -1, -1)
                root = meld(heap, root, k)
            mass, count = -step * self.weights[v], 0
            if mass and root >= 0:
                while root >= 0 and heap[root].size * count > mass:
                    top = root
                    mass += heap[top].size * heap[top].count
                    count += heap[top].count
                    root = pop(heap, top)
                level = max(0, mass / count)
                if level:
                    heap[top] = Heap(level, count, -1, -1)
                    root = meld(heap, root, top)
            levels[v] = level
            if self.parent[v] >= 0:
                roots[self.parent[v]] = meld(heap, roots[self.parent[v]], root)
        levels[self.n] = INFINITY
        for i in range(self.n):
            v = self.node(i)
            level = levels[v] = min(levels[v], levels[self.above(v)])
            for k in range(self.starts[v], self.starts[v + 1]):
                w[self.entry(k)] = max(-level, min(level, u[self.entry(k)])) + 0.0
