# One step of the dynamic programme over two graphs.
#
# V[r, s] sums over the pairs of walks that start at node r of one graph and node s of
# the other. Harchaoui and Bach (2007), Image classification with segmentation graph
# kernels.

cdef enum:
    SLACK = 3 * VECTOR_BYTES // 8


cdef struct Edges:
    Py_ssize_t n_nodes
    const Py_ssize_t* starts     # Where each node's edges start.
    const Py_ssize_t* neighbors  # In cyclic order, if there is one.
    const double* weights
    const Py_ssize_t* labels     # Or NULL, if any two edges match.


cdef struct Branching:
    Py_ssize_t arity
    double weight  # For each child after the first.
    bint cyclic
    # For arity above 2 without an order. Subsets of neighbours are numbered so that
    # those of the first d come first. A move is (subset, it without j, j).
    const Py_ssize_t* moves
    const Py_ssize_t* sizes   # Of each subset.
    const Py_ssize_t* counts  # For each degree, its numbers of subsets and of moves.


cdef struct GraphPair:
    Edges g, h
    const double* node_kernel  # n x m, like V.
    void* spare                # For sums over the neighbours of two nodes.
    Pulse* pulse


cdef inline double edge_match(
    const Edges* g, Py_ssize_t e, const Edges* h, Py_ssize_t f
) noexcept nogil:
    return g.weights[e] * h.weights[f] * (g.labels == NULL or g.labels[e] == h.labels[f])


cdef int spread(
    const Edges* g, Py_ssize_t width, const number* V, number* out, Pulse* pulse
) except -1 nogil:
    """out = adjacency @ V. Both need room for SLACK more numbers after them."""
    cdef Py_ssize_t r, e, s, v
    cdef const number* source
    cdef number* row
    cdef doubles sums[3]
    for r in range(g.n_nodes):
        row = out + r * width
        if number is double:
            # Whole vectors spill into the next row, which is written afterwards.
            for s from 0 <= s < width by SLACK:
                for v in range(3):
                    sums[v] = ZERO_DOUBLES
                for e in range(g.starts[r], g.starts[r + 1]):
                    source = V + g.neighbors[e] * width + s
                    for v in range(3):
                        sums[v] += g.weights[e] * (<const doubles*>source)[v]
                for v in range(3):
                    (<doubles*>(row + s))[v] = sums[v]
        else:
            for s in range(width):
                row[s] = widen(0)
            for e in range(g.starts[r], g.starts[r + 1]):
                source = V + g.neighbors[e] * width
                for s in range(width):
                    row[s] = plus(row[s], scaled(source[s], g.weights[e]))
        if width > 256:
            beat(pulse)
    return 0


cdef inline void transpose(
    Py_ssize_t n, Py_ssize_t m, const number* V, number* out
) noexcept nogil:
    cdef Py_ssize_t strip, r, s
    for strip in range(0, n, 64):
        for s in range(m):
            for r in range(strip, min(strip + 64, n)):
                out[s * n + r] = V[r * m + s]


cdef int spread_by_labels(const GraphPair* pair, const number* V, number* out) except -1 nogil:
    """out = the sum over labels of A V B^T, where A and B have only the edges of that label."""
    cdef const Edges* g = &pair.g
    cdef const Edges* h = &pair.h
    cdef Py_ssize_t m = h.n_nodes, r, s, e, f
    cdef number total
    for r in range(g.n_nodes):
        for s in range(m):
            total = like(V[0], 0)
            for e in range(g.starts[r], g.starts[r + 1] if pair.node_kernel[r * m + s] else 0):
                for f in range(h.starts[s], h.starts[s + 1]):
                    total = plus(total, scaled(V[g.neighbors[e] * m + h.neighbors[f]],
                                               edge_match(g, e, h, f)))
            out[r * m + s] = total
        if m > 64:
            beat(pair.pulse)
    return 0


cdef int walk_step(
    const GraphPair* pair, double factor, const number* V, number* out, number* spare
) except -1 nogil:
    """out = factor * node_kernel * (A V B^T). Both products run along rows."""
    cdef Py_ssize_t n = pair.g.n_nodes, m = pair.h.n_nodes, k
    if pair.g.labels:
        spread_by_labels(pair, V, out)
    else:
        spread(&pair.g, m, V, spare, pair.pulse)
        transpose(n, m, spare, out)
        spread(&pair.h, n, out, spare, pair.pulse)
        transpose(m, n, spare, out)
    for k in range(n * m):
        out[k] = scaled(out[k], factor * pair.node_kernel[k])
    return 0


# Each of the next three sums, over the ways to match some of p neighbours with as many
# of q, the product of the matched entries of the p x q matrix M. None subtracts, since
# one entry may dwarf the rest.

cdef inline number match_runs(
    const Branching* rule, const number* M, Py_ssize_t p, Py_ssize_t q
) noexcept nogil:
    """Runs of consecutive neighbours, matched in order."""
    cdef Py_ssize_t i, j, x, y, _size
    cdef number total = like(M[0], 0), weight = like(M[0], rule.weight), product
    for i in range(p):
        for j in range(q):
            x, y, product = i, j, M[i * q + j]
            total = plus(total, product)
            for _size in range(1, min(rule.arity, p, q)):
                x, y = x + 1 if x + 1 < p else 0, y + 1 if y + 1 < q else 0
                product = times(product, times(weight, M[x * q + y]))
                total = plus(total, product)
    return total


cdef inline number match_two(
    const Branching* rule, const number* M, Py_ssize_t p, Py_ssize_t q, number* above
) noexcept nogil:
    """One or two neighbours. `above` gets the sums of the columns over earlier rows."""
    cdef number zero = like(M[0], 0)
    cdef number ones = zero, twos = zero, left, above_left
    cdef Py_ssize_t i, j
    for j in range(q):
        above[j] = zero
    for i in range(p):
        left = above_left = zero
        for j in range(q):
            twos = plus(twos, plus(times(M[i * q + j], above_left), times(above[j], left)))
            left, above_left = plus(left, M[i * q + j]), plus(above_left, above[j])
            above[j] = plus(above[j], M[i * q + j])
        ones = plus(ones, left)
    return plus(ones, scaled(twos, rule.weight))


cdef inline number match_subsets(
    const Branching* rule, const number* M, Py_ssize_t p, Py_ssize_t q, number* sums
) noexcept nogil:
    """Any neighbours. `sums` has, for each subset of the shorter side, its matchings."""
    cdef Py_ssize_t degree = min(p, q), n_subsets = rule.counts[2 * degree], i, k, _size
    cdef Py_ssize_t line = q if q <= p else 1, entry = 1 if q <= p else q
    cdef const Py_ssize_t* move
    cdef number total = like(M[0], 0)
    for k in range(n_subsets):
        sums[k] = like(M[0], k == 0)
    for i in range(max(p, q)):
        for k in range(rule.counts[2 * degree + 1] - 1, -1, -1):
            move = rule.moves + 3 * k
            sums[move[0]] = plus(
                sums[move[0]], times(sums[move[1]], M[i * line + move[2] * entry])
            )
    for k in range(1, n_subsets):
        for _size in range(1, rule.sizes[k]):
            sums[k] = scaled(sums[k], rule.weight)
        total = plus(total, sums[k])
    return total


cdef int tree_step(
    const GraphPair* pair, const Branching* rule, const number* V, number* out
) except -1 nogil:
    cdef const Edges* g = &pair.g
    cdef const Edges* h = &pair.h
    cdef Py_ssize_t m = h.n_nodes, r, s, p, q, i, j, e, f
    cdef number* M = <number*>pair.spare
    cdef number total
    for r in range(g.n_nodes):
        e, p = g.starts[r], g.starts[r + 1] - g.starts[r]
        for s in range(m):
            f, q = h.starts[s], h.starts[s + 1] - h.starts[s]
            if p == 0 or q == 0 or pair.node_kernel[r * m + s] == 0:
                out[r * m + s] = like(V[0], 0)
                continue
            for i in range(p):
                for j in range(q):
                    M[i * q + j] = scaled(V[g.neighbors[e + i] * m + h.neighbors[f + j]],
                                          edge_match(g, e + i, h, f + j))
            if rule.cyclic:
                total = match_runs(rule, M, p, q)
            elif rule.arity == 2 or min(p, q) <= 2:
                total = match_two(rule, M, p, q, M + p * q)
            else:
                total = match_subsets(rule, M, p, q, M + p * q)
            out[r * m + s] = scaled(total, pair.node_kernel[r * m + s])
            if p * q > 100:
                beat(pair.pulse)
        if m > 256:
            beat(pair.pulse)
    return 0


cdef inline number total_of(Py_ssize_t n, const number* V) noexcept nogil:
    cdef number partial[8]  # Independent sums, which vectorise.
    cdef Py_ssize_t k, lane
    for lane in range(8):
        partial[lane] = like(V[0], 0)
    for k in range(n // 8):
        for lane in range(8):
            partial[lane] = plus(partial[lane], V[8 * k + lane])
    for k in range(n // 8 * 8, n):
        partial[0] = plus(partial[0], V[k])
    for lane in range(1, 8):
        partial[0] = plus(partial[0], partial[lane])
    return partial[0]
