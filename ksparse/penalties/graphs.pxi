# Walks over a directed graph, whose children are given as CSR arrays. None recurses.

def topological_order(const Py_ssize_t[::1] starts, const Py_ssize_t[::1] children):
    """The nodes, parents first. Those on or below a cycle are missing."""
    cdef Py_ssize_t n = starts.shape[0] - 1, n_done = 0, n_ready = 0, v, k
    cdef Py_ssize_t[::1] waiting = np.bincount(children, minlength=n)
    cdef Py_ssize_t[::1] order = np.empty(n, np.intp)
    with nogil:
        for v in range(n):
            if not waiting[v]:
                order[n_ready], n_ready = v, n_ready + 1
        while n_done < n_ready:
            v, n_done = order[n_done], n_done + 1
            for k in range(starts[v], starts[v + 1]):
                waiting[children[k]] -= 1
                if not waiting[children[k]]:
                    order[n_ready], n_ready = children[k], n_ready + 1
    return order.base[:n_done]


def spread_maximum(double[::1] values, const Py_ssize_t[::1] starts,
                   const Py_ssize_t[::1] children, const Py_ssize_t[::1] order, bint upward):
    """Give each node the largest value among its descendants, or else its ancestors."""
    cdef Py_ssize_t n = order.shape[0], i, v, k
    with nogil:
        for i in range(n):
            v = order[n - 1 - i if upward else i]
            for k in range(starts[v], starts[v + 1]):
                if upward:
                    values[v] = max(values[v], values[children[k]])
                else:
                    values[children[k]] = max(values[v], values[children[k]])


def leaves_below(const Py_ssize_t[::1] roots, const Py_ssize_t[::1] starts,
                 const Py_ssize_t[::1] children, Py_ssize_t n_leaves, Py_ssize_t most_steps):
    """As CSR arrays, the leaves that each root reaches; None after `most_steps` arcs.

    With n nodes, leaf j is the child n + j.
    """
    cdef Py_ssize_t n = starts.shape[0] - 1, n_found = 0, n_steps = 0, height, i, v, k, child
    cdef Py_ssize_t[::1] seen_by = np.full(n + n_leaves, -1, np.intp)
    cdef Py_ssize_t[::1] stack = np.empty(n, np.intp), ends = np.zeros(len(roots) + 1, np.intp)
    cdef Py_ssize_t[::1] found = np.empty(n_leaves, np.intp)
    for i in range(roots.shape[0]):
        if n_found + n_leaves > found.shape[0]:
            found = np.resize(found, 2 * found.shape[0])
        stack[0], height = roots[i], 1
        while height:
            v, height = stack[height - 1], height - 1
            n_steps += starts[v + 1] - starts[v]
            for k in range(starts[v], starts[v + 1]):
                child = children[k]
                if seen_by[child] == i:
                    continue
                seen_by[child] = i
                if child < n:
                    stack[height], height = child, height + 1
                else:
                    found[n_found], n_found = child - n, n_found + 1
        if n_steps > most_steps:
            return None
        ends[i + 1] = n_found
    return ends.base, found.base[:n_found].copy()
