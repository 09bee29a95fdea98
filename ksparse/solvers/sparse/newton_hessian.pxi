# The loss's Hessian among some coefficients, as a matrix, and its Cholesky factor.

# Of the diagonal. What is added to it grows from the first by the second, until a factor exists.
cdef double LEAST_JITTER = 1e-14, JITTER_GROWTH = 100
# Nanoseconds to list an entry of a sparse row, and to add the product of two.
cdef double LISTING_COST = 4, PAIR_COST = 1.2

cdef enum:
    LISTED_AT_ONCE = 8192  # Entries of sparse rows, on average. They stay in the L2 cache.
    BENT_AT_ONCE = 32  # Columns that go through one product of matrices.


cdef struct RowEntry:
    int32_t variable, output
    double value


cdef inline void enter(
    RowEntry* entries, Py_ssize_t* ends, Py_ssize_t row, RowEntry entry
) noexcept nogil:
    """Place it, or without `entries` count it."""
    if entries:
        entries[ends[row]] = entry
    ends[row + (entries == NULL)] += 1


@cython.final
cdef class LossHessian(SharedJob):
    """A variable is a place in W. They rise, so an output's are together."""

    cdef Columns X
    cdef Columns bundle  # The same, for several vectors of scores.
    cdef SmoothLoss loss
    cdef Py_ssize_t size
    cdef Py_ssize_t[::1] variables
    cdef double[:, ::1] H
    cdef double[:, :, ::1] by_part
    cdef const double* diagonal  # Of the Hessian in the scores, with any damping.

    def __init__(self, Columns X, SmoothLoss loss):
        self.X, self.loss, self.team, self.checkpoint = X, loss, X.team, X.checkpoint
        self.n_threads = X.n_threads

    cdef double price(self, const Py_ssize_t* variables, Py_ssize_t m) noexcept nogil:
        """Rough nanoseconds on one thread."""
        cdef double n = self.X.n, entries = 0, unlinked = 1 if self.loss.links_outputs else self.X.K
        cdef Py_ssize_t v
        if self.loss.links_samples:
            return m * (self.X.pass_cost / (1 if self.X.X.starts else 3) + 5 * n)
        if not self.X.X.starts:
            return n * m * (1 + PRODUCT_COST * m / 2 / unlinked) + 2.0 * m * m
        for v in range(m):
            entries += self.X.length(variables[v] % (self.X.q + 1))
        return entries * (LISTING_COST + PAIR_COST * entries / n / 2 / unlinked) + 2.0 * m * m

    cdef int form(
        self, const Py_ssize_t* variables, Py_ssize_t m, const double* h, const double* diagonal
    ) except -1 nogil:
        """Both triangles. Until it returns, `size` is 0."""
        cdef Py_ssize_t a, b
        self.size, self.diagonal = 0, diagonal
        self.n_parts = 1 if self.loss.links_samples else self.parts_for(self.price(variables, m))
        with gil:
            self.variables = np.array(<Py_ssize_t[:m]><Py_ssize_t*>variables)
            self.by_part = np.zeros((self.n_parts, m, m))
            self.H = self.by_part[0]
        if self.loss.links_samples:
            self.form_by_products(h)
        else:
            self.run()
        for a in range(1, self.n_parts):
            axpy(m * m, 1, &self.by_part[a, 0, 0], &self.H[0, 0])
        for a in range(m):
            for b in range(a):
                self.H[b, a] = self.H[a, b]
        if self.X.X.starts and not self.loss.links_samples:
            self.centre()
        self.size = m
        return 0

    cdef int do_part(self, int part) except -1 nogil:
        cdef Py_ssize_t n = self.X.n
        cdef Py_ssize_t first = n * part // self.n_parts, last = n * (part + 1) // self.n_parts
        if self.X.X.starts:
            return self.add_sparse_rows(first, last, &self.by_part[part, 0, 0])
        return self.add_dense_rows(first, last, &self.by_part[part, 0, 0])

    cdef int add_dense_rows(self, Py_ssize_t first, Py_ssize_t last, double* H) except -1 nogil:
        """A chunk at a time. Softmax's links between classes are one more product."""
        cdef Py_ssize_t m = self.variables.shape[0], n = self.X.n, width = self.X.q + 1
        cdef Py_ssize_t height = min(CHUNK, last - first), size, v, top, k, i
        cdef bint linked = self.loss.links_outputs
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        cdef double* own = <double*>allocate((m * (1 + linked) * height + linked * m * m) * 8)
        cdef double* shared = own + m * height
        cdef double* links = shared + m * height
        cdef double roots[CHUNK]
        cdef double odds[CHUNK]
        memset(links, 0, linked * m * m * sizeof(double))
        try:
            while first < last:
                size, top = min(height, last - first), 0
                for v in range(m):
                    k = self.variables[v] // width
                    for i in range(size if v == top else 0):
                        roots[i] = sqrt(self.diagonal[k * n + first + i])
                    for i in range(size if v == top and linked else 0):
                        odds[i] = sqrt(self.loss.weights[0, first + i])
                        odds[i] *= (<SoftmaxLoss>self.loss).P[k, first + i]
                    self.X.read(self.variables[v] % width, first, size, own + v * size)
                    for i in range(size if linked else 0):
                        shared[v * size + i] = own[v * size + i] * odds[i]
                    for i in range(size):
                        own[v * size + i] *= roots[i]
                    if v + 1 == m or self.variables[v + 1] // width != k:
                        syrk(v + 1 - top, size, own + top * size, size, 1.0, H + top * (m + 1), m)
                        top = v + 1
                if linked:
                    syrk(m, size, shared, size, 1.0, links, m)
                first += size
                beat(&pulse)
            for v in range(m if linked else 0):
                for i in range(v):
                    if self.variables[i] // width != self.variables[v] // width:
                        H[v * m + i] = -links[v * m + i]
        finally:
            free(own)
        return 0

    cdef RowEntry* list_by_row(
        self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t* cursors, Py_ssize_t* ends
    ) except NULL nogil:
        """The variables' entries in those samples, by sample. Each column's start at its cursor."""
        cdef const Rows* X = &self.X.X
        cdef Py_ssize_t width = self.X.q + 1, turn, v, j, k, end, i
        cdef RowEntry* entries = NULL
        cdef RowEntry entry
        memset(ends, 0, (last - first + 1) * sizeof(Py_ssize_t))
        for turn in range(2):  # The first one counts.
            for v in range(self.variables.shape[0]):
                entry, j = RowEntry(v, self.variables[v] // width, 1), self.variables[v] % width
                if j == self.X.q:
                    for i in range(last - first):
                        enter(entries, ends, i, entry)
                    continue
                k, end = cursors[v], X.starts[self.X.index[j] + 1]
                while k < end and X.features[k] < last:
                    entry.value = X.doubles[k]
                    enter(entries, ends, X.features[k] - first, entry)
                    k += 1
                cursors[v] = k if turn else cursors[v]
            if not turn:
                for i in range(last - first):
                    ends[i + 1] += ends[i]
                entries = <RowEntry*>allocate(ends[last - first] * sizeof(RowEntry))
        return entries

    cdef int add_sparse_rows(self, Py_ssize_t first, Py_ssize_t last, double* H) except -1 nogil:
        """Of the columns as they are, without their means."""
        cdef Py_ssize_t m = self.variables.shape[0], n_entries = 1, height, size, start, v, j, i
        for v in range(m):
            n_entries += self.X.length(self.variables[v] % (self.X.q + 1))
        height = min(last - first, 1 + max(LISTED_AT_ONCE, 16 * m) * self.X.n // n_entries)
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        cdef Py_ssize_t* cursors = <Py_ssize_t*>allocate((m + height + 1) * sizeof(Py_ssize_t))
        cdef Py_ssize_t* ends = cursors + m
        cdef RowEntry* entries
        for v in range(m):
            j = self.variables[v] % (self.X.q + 1)
            cursors[v] = self.X.seek(j, first) if j < self.X.q else 0
        try:
            while first < last:
                size, start = min(height, last - first), 0
                entries = self.list_by_row(first, first + size, cursors, ends)
                for i in range(size):
                    self.add_pairs(first + i, entries + start, ends[i] - start, H)
                    start = ends[i]
                free(entries)
                first += size
                beat(&pulse)
        finally:
            free(cursors)
        return 0

    cdef inline void add_pairs(
        self, Py_ssize_t i, const RowEntry* row, Py_ssize_t size, double* H
    ) noexcept nogil:
        """Of sample i's entries."""
        cdef Py_ssize_t m = self.variables.shape[0], n = self.X.n, own = 0, a, b
        cdef const double* P
        cdef double* line
        cdef double x
        for a in range(size):
            own, line = a if row[a].output != row[own].output else own, H + row[a].variable * m
            x = row[a].value * self.diagonal[row[a].output * n + i]
            for b in range(own, a + 1):
                line[row[b].variable] += x * row[b].value
            if self.loss.links_outputs:
                P = &(<SoftmaxLoss>self.loss).P[0, i]
                x = row[a].value * self.loss.weights[0, i] * P[row[a].output * n]
                for b in range(own):
                    line[row[b].variable] -= x * row[b].value * P[row[b].output * n]

    cdef void centre(self) noexcept nogil:
        """Take from each variable its mean times its output's intercept, which follows it."""
        cdef Py_ssize_t m = self.variables.shape[0], width = self.X.q + 1, turn, v, j, i
        cdef Py_ssize_t intercept = 0
        for turn in range(2):
            for v in range(m - 1, -1, -1):
                j = self.variables[v] % width
                if j == self.X.q:
                    intercept = v
                elif self.X.means[j] and not turn:
                    axpy(m, -self.X.means[j], &self.H[intercept, 0], &self.H[v, 0])
                elif self.X.means[j]:
                    for i in range(m):
                        self.H[i, v] -= self.X.means[j] * self.H[i, intercept]
        for v in range(m):
            self.H[v, v] = larger(self.H[v, v], 0.0)

    cdef int form_by_products(self, const double* h) except -1 nogil:
        cdef Py_ssize_t m = self.variables.shape[0], n = self.X.n, width = self.X.q + 1
        cdef Py_ssize_t count = min(m, BENT_AT_ONCE), first = 0, v, i
        cdef Pulse pulse = start_pulse(<PyObject*>self.checkpoint)
        with gil:
            self.bundle = self.X.with_outputs(count)
        cdef double* column = <double*>allocate((n + count * (width + n)) * sizeof(double))
        cdef double* bent = column + n
        cdef double* lines = bent + count * n
        try:
            while first < m:
                for v in range(min(count, m - first)):
                    self.X.read_whole(self.variables[first + v], column)
                    self.loss.times(h, column, bent + v * n)
                    for i in range(n):
                        bent[v * n + i] += (self.diagonal[i] - h[i]) * column[i]
                self.bundle.correlate(bent, lines, 1)
                for v in range(first, min(first + count, m)):
                    for i in range(v + 1):
                        self.H[v, i] = lines[(v - first) * width + self.variables[i]]
                    self.H[v, v] = larger(self.H[v, v], 0.0)
                first += count
                beat(&pulse)
        finally:
            free(column)
        return 0

    cdef int factor(self) except -1 nogil:
        """Replace the lower triangle by its factor, nearly. `size` becomes 0 if there is none."""
        cdef int m = self.size, failed = 1
        cdef double jitter = LEAST_JITTER * m
        cdef double* diagonal = <double*>allocate(m * sizeof(double))
        cdef Py_ssize_t a, b
        for a in range(m):
            diagonal[a] = self.H[a, a] if self.H[a, a] > 0 else INFINITY
        while failed and jitter < 1:
            for a in range(m):
                self.H[a, a] = smaller(diagonal[a] * (1 + jitter), 1e300)
                for b in range(a):
                    self.H[a, b] = self.H[b, a]
            dpotrf("U", &m, &self.H[0, 0], &m, &failed)
            jitter *= JITTER_GROWTH
        free(diagonal)
        self.size = 0 if failed else m
        return 0

    cdef void solve(self, const double* R, double* out, double* work) noexcept nogil:
        """By the factor, on the variables' places in R and `out`. The others are left alone."""
        cdef int m = self.size, one = 1, failed
        cdef Py_ssize_t v
        for v in range(m):
            work[v] = R[self.variables[v]]
        dpotrs("U", &m, &one, &self.H[0, 0], &m, work, &m, &failed)
        for v in range(m):
            out[self.variables[v]] = work[v]
