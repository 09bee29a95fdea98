# The walk and tree-walk kernels, from their steps.

cdef enum:
    NODE_BATCH = 512  # The node kernel is asked for about this many columns at once.
    MOST_TERMS = 1000000  # Of a series, as a guard against one that barely converges.

# For `Source.cost`, rough nanoseconds for a pair of graphs, and for a step on a pair of
# nodes; the steps that a series is taken to need; and the factor for branching.
cdef double GRAPHS_COST = 50, STEP_COST = 1.5, SERIES_STEPS = 20, BRANCH_FACTOR = 10


cdef class EqualitySource(TileSource):
    """1 where two labels are equal, and 0 elsewhere."""

    cdef const Py_ssize_t[::1] a, b

    def __init__(self, _checkpoint, a, b):
        self.a, self.b = a, b

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef double b[MAX_SIDE]
        cdef double a
        cdef Py_ssize_t r, c
        for c in range(tile.n_cols):
            b[c] = self.b[tile.cols[c]]
        for r in range(tile.n_rows):
            a = self.a[tile.rows[r]]
            for c in range(tile.n_cols):
                tile.out[r * tile.stride + c] = 1.0 if a == b[c] else 0.0
        return 0


cdef class Graphs:
    """A view of `graph_lists.Packed`."""

    cdef const Py_ssize_t[::1] first, starts, neighbors
    cdef const double[::1] edge_weights, node_weights
    cdef const Py_ssize_t* edge_labels

    def __init__(self, packed):
        self.first, self.starts, self.neighbors = packed.first, packed.starts, packed.neighbors
        self.edge_weights, self.node_weights = packed.edge_weights, packed.node_weights

    cdef inline Py_ssize_t size(self, Py_ssize_t i) noexcept nogil:
        return self.first[i + 1] - self.first[i]

    cdef inline Edges graph(self, Py_ssize_t i) noexcept nogil:
        if not self.neighbors.shape[0]:
            return Edges(self.size(i), &self.starts[self.first[i]], NULL, NULL, NULL)
        return Edges(self.size(i), &self.starts[self.first[i]], &self.neighbors[0],
                     &self.edge_weights[0], self.edge_labels)


cdef int refuse(const char* cause) except -1 nogil:
    with gil:
        raise ValueError(cause.decode())


cdef int refuse_series() except -1 nogil:
    return refuse("the series of walks converges too slowly or not at all: lower decay")


cdef double series_by_terms(const GraphPair* pair, double decay, double* V) except? -1 nogil:
    cdef Py_ssize_t size = pair.g.n_nodes * pair.h.n_nodes, step, k
    cdef double* following = V + size
    cdef double* spare = V + 2 * size
    cdef double total = 0, mass = 0, term
    memcpy(V, pair.node_kernel, size * sizeof(double))
    for step in range(MOST_TERMS):
        total += total_of(size, V)
        for k in range(size):
            spare[k] = fabs(V[k])
        term = total_of(size, spare)
        mass += term
        if not isfinite(mass):
            break
        if term * (step + 1) <= 1e-15 * mass:  # The tail is about term * step / 40.
            return total
        walk_step(pair, decay, V, following, spare)
        V, following = following, V
        beat(pair.pulse)
    return refuse_series()


cdef double series_by_gradients(const GraphPair* pair, double decay, double* P) except? -1 nogil:
    """Conjugate gradients, for undirected graphs and a node kernel D >= 0.

    The series is <D, x> where (I - W) x = D and W is a step, in the inner product
    weighted by 1 / D, for which W is symmetric.
    """
    cdef Py_ssize_t size = pair.g.n_nodes * pair.h.n_nodes, _step, k
    cdef double* Q = P + size
    cdef double* R = P + 2 * size
    cdef double* metric = P + 3 * size
    cdef double* spare = P + 4 * size
    cdef double total = 0, residual, curvature, length, previous
    for k in range(size):
        P[k] = R[k] = pair.node_kernel[k]
        metric[k] = 1 / R[k] if R[k] > 1e-300 else 0
    residual = total_of(size, R)
    for _step in range(MOST_TERMS):
        if residual <= 1e-20 * total:
            return total
        walk_step(pair, decay, P, Q, spare)
        for k in range(size):
            Q[k] = P[k] - Q[k]
            spare[k] = P[k] * metric[k] * Q[k]
        curvature = total_of(size, spare)
        if curvature == 0:  # Nothing is left but entries too small for `metric`.
            return total
        if not curvature > 0:
            break
        length, previous = residual / curvature, residual
        total += length * residual
        for k in range(size):
            R[k] -= length * Q[k]
            spare[k] = R[k] * metric[k] * R[k]
        residual = total_of(size, spare)
        length = residual / previous
        for k in range(size):
            P[k] = R[k] + length * P[k]
        beat(pair.pulse)
    return refuse_series()


cdef int sum_steps(
    const GraphPair* pair, const Branching* rule, Py_ssize_t n_steps, double decay, number* V,
    number* total,
) except -1 nogil:
    """A negative `decay` keeps the last step alone."""
    cdef Py_ssize_t size = pair.g.n_nodes * pair.h.n_nodes, step, k
    cdef number* following = V + size
    cdef number* spare = V + 2 * size
    cdef number weight = like(total[0], 1)
    for k in range(size):
        V[k] = like(weight, pair.node_kernel[k])
    total[0] = total_of(size, V)
    for step in range(n_steps):
        if rule.arity == 1:  # Linear, so V can take the decay, and stay in range.
            walk_step(pair, fabs(decay), V, following, spare)
        else:
            tree_step(pair, rule, V, following)
            weight = scaled(weight, fabs(decay))
        V, following = following, V
        if decay >= 0:
            total[0] = plus(total[0], times(weight, total_of(size, V)))
        elif step == n_steps - 1:
            total[0] = total_of(size, V)
        if size > 4096 or step % 16 == 15:
            beat(pair.pulse)
    return 0


cdef double cosine(Wide ab, Wide aa, Wide bb, bint branches) except? -2 nogil:
    """ab / sqrt(aa bb)."""
    if ab.digits == 0 or aa.digits <= 0 or bb.digits <= 0:
        return 0
    cdef double ratio = ab.digits / sqrt(aa.digits * bb.digits)
    cdef double bits = 128 * ((ab.place - aa.place) + (ab.place - bb.place))
    # Branching multiplies a count's rounding error as it does its logarithm.
    cdef double doubt = 1e-13 * (fabs(aa.place) + fabs(bb.place)) if branches else 0
    if doubt < 1e-4 or (ratio == 1 and bits == 0):
        return ratio * exp2(bits)
    if not log2(fabs(ratio)) + bits + doubt < -60:
        refuse("tree walks this deep cannot be compared in float64: lower n_steps")
    return 0


cdef class WalkSource(TileSource):
    """Walks of `n_steps` edges, or of any length if that is negative.

    `nodes` is the source of the node kernel, between all the nodes of the two sides.
    """

    cdef Graphs a, b
    cdef const Source* nodes
    cdef Py_ssize_t n_steps, n_spare
    cdef double decay
    cdef bint undirected, normalise
    cdef Branching rule
    cdef const double[:, ::1] a_own, b_own
    cdef Wide* own

    def __init__(self, _checkpoint, a, b, nodes, n_steps, decay, undirected):
        self.a, self.b, self.nodes = Graphs(a), Graphs(b), source_of(nodes)
        self.owners.append(nodes)
        self.n_steps, self.decay, self.undirected = n_steps, decay, undirected
        self.rule.arity = 1
        self.source.cost = GRAPHS_COST + np.diff(a.first).mean() * np.diff(b.first).mean() * (
            self.nodes.cost + STEP_COST * (n_steps if n_steps >= 0 else SERIES_STEPS)
        )

    def branch(self, arity, weight, cyclic, n_spare, const Py_ssize_t[:, ::1] moves,
               const Py_ssize_t[::1] sizes, const Py_ssize_t[:, ::1] counts):
        """Count tree walks instead."""
        self.owners += [moves, sizes, counts]
        self.rule = Branching(arity, weight, cyclic, NULL, &sizes[0], &counts[0, 0])
        if moves.shape[0]:
            self.rule.moves = &moves[0, 0]
        self.n_spare = n_spare
        self.source.cost *= BRANCH_FACTOR

    def label_edges(self, const Py_ssize_t[::1] a_labels, const Py_ssize_t[::1] b_labels):
        """Match only edges with equal labels. Each side must have some."""
        self.owners += [a_labels, b_labels]
        self.a.edge_labels, self.b.edge_labels = &a_labels[0], &b_labels[0]

    def wide_diagonal(self):
        """The kernel of each graph with itself, as rows (digits, place)."""
        cdef double[:, ::1] own = np.zeros((self.a.first.shape[0] - 1, 2))
        self.own = <Wide*>&own[0, 0]
        try:
            self.diagonal(own.shape[0])
        finally:
            self.own = NULL
        return own.base

    def divide_by(self, a_own, b_own):
        """Normalise, by each side's `wide_diagonal`."""
        self.a_own, self.b_own, self.normalise = a_own, b_own, True

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t n = longest(&self.a.first[0], block.rows, block.n_rows)
        cdef Py_ssize_t m = longest(&self.b.first[0], block.cols, block.n_cols)
        cdef Py_ssize_t width = max(m, <Py_ssize_t>NODE_BATCH)
        return 8 * (n + (n + 1) * width + 7 * n * m + 2 * self.n_spare + SLACK)

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef Py_ssize_t r, start, stop, width
        for r in range(tile.n_rows):
            start = 0
            while start < tile.n_cols and self.a.size(tile.rows[r]):
                stop, width = start + 1, self.b.size(tile.cols[start])
                while stop < tile.n_cols and width + self.b.size(tile.cols[stop]) <= NODE_BATCH:
                    stop, width = stop + 1, width + self.b.size(tile.cols[stop])
                self.batch(tile, r, start, stop, width)
                start = stop
        return 0

    cdef int batch(
        self, const GramTile* tile, Py_ssize_t row, Py_ssize_t start, Py_ssize_t stop,
        Py_ssize_t width,
    ) except -1 nogil:
        """One graph against those of columns start to stop, which have `width` nodes."""
        cdef Py_ssize_t i = tile.rows[row], n = self.a.size(i), done = 0, c, j, m, r, s
        cdef Py_ssize_t* a_nodes = <Py_ssize_t*>tile.scratch
        cdef Py_ssize_t* b_nodes = a_nodes + n
        cdef double* values = <double*>(b_nodes + width)
        cdef double* weighted = values + n * width
        cdef const double* b_weights
        cdef double a_weight
        cdef GraphPair pair
        for r in range(n):
            a_nodes[r] = self.a.first[i] + r
        for c in range(start, stop):
            for s in range(self.b.first[tile.cols[c]], self.b.first[tile.cols[c] + 1]):
                b_nodes[done] = s
                done += 1
        fill_block(self.nodes, a_nodes, n, b_nodes, width, values, width, tile.pulse)
        for c in range(start, stop):
            j = tile.cols[c]
            m = self.b.size(j)
            if m == 0:
                continue
            b_weights = &self.b.node_weights[self.b.first[j]]
            for r in range(n):
                a_weight = self.a.node_weights[a_nodes[r]]
                for s in range(m):
                    weighted[r * m + s] = values[r * width + s] * (a_weight * b_weights[s])
            values += m
            pair = GraphPair(self.a.graph(i), self.b.graph(j), weighted, weighted + 7 * n * m,
                             tile.pulse)
            tile.out[row * tile.stride + c] = self.entry(&pair, i, j, weighted + n * m)
        return 0

    cdef double entry(
        self, const GraphPair* pair, Py_ssize_t i, Py_ssize_t j, double* work
    ) except? -2 nogil:
        cdef double value = 0
        cdef Wide wide, aa, bb
        cdef bint small_matters = self.own != NULL, surely_large = False
        if self.normalise:
            aa, bb = (<Wide*>&self.a_own[i, 0])[0], (<Wide*>&self.b_own[j, 0])[0]
            if aa.digits == 0 or bb.digits == 0:
                return 0
            small_matters, surely_large = min(aa.place, bb.place) < -1, aa.place + bb.place > 10
        if self.n_steps < 0:
            value = self.series(pair, work)
        elif not surely_large:
            sum_steps(pair, &self.rule, self.n_steps, self.decay, work, &value)
        if not (self.normalise or self.own):
            if not isfinite(value):
                refuse("the count of walks overflows: use the kernel's normalized() form")
            return value
        wide = widen(value)
        if self.n_steps >= 0 and (
            surely_large or not isfinite(value) or (small_matters and fabs(value) < 1e-200)
        ):
            sum_steps(pair, &self.rule, self.n_steps, self.decay, <Wide*>work, &wide)
        if not isfinite(wide.digits) or wide.place == INFINITY:
            refuse("the count of walks overflows: lower n_steps, or the weights")
        if self.own:
            self.own[i] = wide
            return 0
        return cosine(wide, aa, bb, self.rule.arity > 1)

    cdef double series(self, const GraphPair* pair, double* work) except? -1 nogil:
        cdef Py_ssize_t n_negative = 0, k
        for k in range(pair.g.n_nodes * pair.h.n_nodes):
            n_negative += pair.node_kernel[k] < 0
        if self.undirected and n_negative == 0:
            return series_by_gradients(pair, self.decay, work)
        return series_by_terms(pair, self.decay, work)
