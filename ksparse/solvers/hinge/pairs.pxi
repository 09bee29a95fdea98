# Sums over the pairs of a query in O(n log n), without listing them (Lee and Lin, 2014).

def sums_over_pairs(const Py_ssize_t[::1] order, const Py_ssize_t[::1] starts,
                    const Py_ssize_t[::1] grades, const double[::1] z, double margin,
                    const double[::1] v):
    """Sum v over each sample's partners: those of lower grade, and those of higher.

    A pair counts when its higher grade leads in z by less than `margin`. Query q is
    order[starts[q]:starts[q + 1]], by rising z, and its grades count up from 0.
    """
    cdef Py_ssize_t n = z.shape[0], q, side, first, step, size, top, a, b, i, node
    cdef double[:, ::1] sums = np.zeros((2, n))
    cdef double[::1] tree = np.empty(n + 1)  # Fenwick's, over the grades.
    with nogil:
        for q in range(starts.shape[0] - 1):
            size, top = starts[q + 1] - starts[q], 0
            for a in range(starts[q], starts[q + 1]):
                top = max(top, grades[order[a]])
            for side in range(2):  # The second side is the mirror image of the first.
                first, step = starts[q] if side else starts[q + 1] - 1, 2 * side - 1
                tree[:top + 1] = 0
                b = 0
                for a in range(size):
                    i = order[first + step * a]
                    while b < size and step * (z[order[first + step * b]] - z[i]) < margin:
                        node = grades[order[first + step * b]]
                        node = 1 + (top - node if side else node)
                        while node <= top:
                            tree[node] += v[order[first + step * b]]
                            node += node & -node
                        b += 1
                    node = top - grades[i] if side else grades[i]
                    while node:
                        sums[side, i] += tree[node]
                        node -= node & -node
    return sums.base
