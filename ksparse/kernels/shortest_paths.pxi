# Breadth-first searches that list the kinds of shortest paths.

cdef class PathFinder:
    """A path that starts or ends with edge e has the end `leaving[e]` or `arriving[e]`.

    `arrivals[e]` numbers the pair of e's target and `arriving[e]`, which a search counts once.
    """

    cdef Graphs graphs
    cdef const Py_ssize_t[::1] leaving, arriving, arrivals
    cdef Py_ssize_t[::1] counted_by, queue, distances
    cdef unsigned char[::1] reached  # By a shortest path with the search's first end.
    cdef Py_ssize_t graph
    cdef object checkpoint

    def __init__(self, packed, leaving, arriving, arrivals, n_arrivals, checkpoint):
        self.graphs, self.checkpoint = Graphs(packed), checkpoint
        self.leaving, self.arriving, self.arrivals = leaving, arriving, arrivals
        self.counted_by = np.full(n_arrivals, -1, np.intp)
        self.queue, self.distances = np.full((2, packed.sizes.max()), -1, np.intp)
        self.reached = np.zeros(packed.sizes.max(), np.uint8)

    def list_paths(self, const Py_ssize_t[:, ::1] searches, Py_ssize_t done, Py_ssize_t enough,
                   int64_t[:, ::1] out):
        """Go on with searches (node, first end), in order of their nodes, until `enough` paths.

        `out` needs room for a graph's edges more. Returns the searches done, and the paths.
        """
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        cdef Py_ssize_t n_paths = 0
        with nogil:
            while done < searches.shape[0] and n_paths < enough:
                while self.graphs.first[self.graph + 1] <= searches[done, 0]:
                    self.graph += 1
                n_paths += self.search(done, searches[done, 0], searches[done, 1], &out[n_paths, 0])
                done += 1
                if done % 64 == 0:
                    beat(&pulse)
        return done, n_paths

    cdef Py_ssize_t search(
        self, Py_ssize_t number, Py_ssize_t node, int64_t first_end, int64_t* out
    ) noexcept nogil:
        cdef Edges g = self.graphs.graph(self.graph)
        cdef Py_ssize_t* queue = &self.queue[0]
        cdef Py_ssize_t* distances = &self.distances[0]
        cdef unsigned char* reached = &self.reached[0]
        cdef Py_ssize_t n_queued = 1, n_paths = 0, k = 0, e, r, s, length
        queue[0] = node - self.graphs.first[self.graph]
        distances[queue[0]], reached[queue[0]] = 0, True
        while k < n_queued:
            r, length = queue[k], distances[queue[k]] + 1
            for e in range(g.starts[r], g.starts[r + 1]):
                s = g.neighbors[e]
                if distances[s] < 0:
                    queue[n_queued], distances[s] = s, length
                    n_queued += 1
                if distances[s] != length or not reached[r]:
                    continue
                if k == 0 and self.leaving[e] != first_end:
                    continue
                reached[s] = True
                if self.counted_by[self.arrivals[e]] != number:
                    self.counted_by[self.arrivals[e]] = number
                    out[2 * n_paths] = <int64_t>self.graph << 32 | length
                    out[2 * n_paths + 1] = first_end << 32 | self.arriving[e]
                    n_paths += 1
            k += 1
        for k in range(n_queued):
            distances[queue[k]], reached[queue[k]] = -1, False
        return n_paths
