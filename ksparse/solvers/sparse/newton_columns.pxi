# The columns that a Newton solver works on, and their products with coefficients and gradients.

# Rough nanoseconds: an entry that is read, a multiplication in a product of matrices, an entry
# of a sparse column, and a job that is worth a thread.
cdef double READ_COST = 0.2, PRODUCT_COST = 0.06, SPARSE_COST = 0.7, WORTH_SHARING = 4e5
cdef double LONG_COLUMN = 2000  # Entries. Threads that share shorter ones mostly seek.


cdef class SharedJob:
    """Work whose parts are runs of the samples."""

    cdef object team, checkpoint
    cdef int n_threads, n_parts

    cdef int do_part(self, int part) except -1 nogil:
        return 0

    def run_part(self, int part):
        with nogil:
            self.do_part(part)

    cdef inline int parts_for(self, double work) noexcept nogil:
        return <int>min(<double>self.n_threads, 1 + work / WORTH_SHARING)

    cdef int run(self) except -1 nogil:
        if self.n_parts == 1:
            return self.do_part(0)
        with gil:
            self.team.map(self.run_part, range(self.n_parts))
        return 0


@cython.final
cdef class Columns(SharedJob):
    """Column j is `scales[j]` times that of the data, less `means[j]`. Column q is all ones."""

    cdef Py_ssize_t n, q, K
    cdef Rows X  # The transpose; or the data itself, if it is `by_row`.
    cdef object view, owner
    cdef bint by_row
    cdef const Py_ssize_t[::1] index  # Of each column in X.
    cdef const double[::1] means, scales
    cdef double pass_cost
    # The present job goes to the scores, or from them.
    cdef bint forward
    cdef double* scores
    cdef double[:, :, ::1] by_part

    def __init__(self, view, Py_ssize_t n_outputs, team, checkpoint):
        """A dense X holds just these columns, in order."""
        self.view, self.by_row = view, view.by_row
        if len(view.index):
            self.owner = view_rows(view.X, &self.X)
        self.index, self.means, self.scales = view.index, view.means, view.scales
        self.n, self.q, self.K = view.X.shape[not self.by_row], len(view.index), n_outputs
        self.team, self.checkpoint, self.n_threads = team, checkpoint, team.size
        entry_cost = SPARSE_COST * self.K if self.X.starts else READ_COST + PRODUCT_COST * self.K
        self.pass_cost = view.n_entries * entry_cost
        self.n_parts = self.parts_for(self.pass_cost)
        self.by_part = np.empty((1 if self.X.starts else self.n_parts, self.K, self.q + 1))

    cdef Columns with_outputs(self, Py_ssize_t n_outputs):
        return Columns(self.view, n_outputs, self.team, self.checkpoint)

    cdef Py_ssize_t seek(self, Py_ssize_t j, Py_ssize_t sample) noexcept nogil:
        """The place of a sparse column's first entry from that sample on."""
        cdef Py_ssize_t low = self.X.starts[self.index[j]], high = low + self.length(j), middle
        if sample == 0 or sample == self.n:
            return high if sample else low
        while low < high:
            middle = (low + high) // 2
            if self.X.features[middle] < sample:
                low = middle + 1
            else:
                high = middle
        return low

    cdef inline Py_ssize_t length(self, Py_ssize_t j) noexcept nogil:
        if j == self.q or not self.X.starts:
            return self.n
        return self.X.starts[self.index[j] + 1] - self.X.starts[self.index[j]]

    cdef int times(self, const double* W, double* Z) except -1 nogil:
        cdef Py_ssize_t q = self.q, k, j
        cdef double shift
        for k in range(self.K):
            shift = W[k * (q + 1) + q]
            for j in range(q):
                self.by_part[0, k, j] = W[k * (q + 1) + j] * self.scales[j]
                shift -= W[k * (q + 1) + j] * self.means[j]
            for j in range(self.n):
                Z[k * self.n + j] = shift
        self.forward, self.scores = True, Z
        if self.X.starts and self.pass_cost < LONG_COLUMN * SPARSE_COST * self.K * q:
            return self.add_columns(0, self.n)
        return self.run() if q else 0

    cdef int correlate(self, const double* G, double* C, double sign) except -1 nogil:
        """C = sign times each column's product with each row of G."""
        cdef Py_ssize_t q = self.q, k, j, part
        cdef double total
        self.forward, self.scores = False, <double*>G
        if q:
            self.run()
        for k in range(self.K):
            total = sum_of(self.n, G + k * self.n)
            for part in range(1, self.by_part.shape[0]):
                axpy(q, 1, &self.by_part[part, k, 0], &self.by_part[0, k, 0])
            for j in range(q):
                C[k * (q + 1) + j] = sign * (
                    self.scales[j] * self.by_part[0, k, j] - self.means[j] * total
                )
            C[k * (q + 1) + q] = sign * total
        return 0

    cdef int add_columns(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Sparse ones, to the scores of those samples."""
        cdef Py_ssize_t k, j, at
        cdef double* scores
        cdef double w
        for k in range(self.K):
            scores = self.scores + k * self.n
            for j in range(self.q):
                if w := self.by_part[0, k, j]:
                    for at in range(self.seek(j, first), self.seek(j, last)):
                        scores[self.X.features[at]] += w * self.X.doubles[at]
        return 0

    cdef int do_part(self, int part) except -1 nogil:
        cdef Py_ssize_t n = self.n, q = self.q, K = self.K, k, j
        cdef Py_ssize_t first = n * part // self.n_parts, m = n * (part + 1) // self.n_parts - first
        if self.X.starts and self.forward:
            return self.add_columns(first, first + m)
        if self.X.starts:  # Its parts are turns among the columns.
            for k in range(K):
                j = part
                while j < q:
                    self.by_part[0, k, j] = dot_row(&self.X, self.index[j], self.scores + k * n)
                    j += self.n_parts
            return 0
        cdef Py_ssize_t stride = q if self.by_row else n
        cdef const double* X = self.X.doubles + first * (q if self.by_row else 1)
        cdef double* Z = self.scores + first
        cdef double* W = &self.by_part[0 if self.forward else part, 0, 0]
        if not m:
            memset(&self.by_part[part, 0, 0], 0, (not self.forward) * K * (q + 1) * sizeof(double))
        elif K > 1 and self.forward:
            gemm(False, self.by_row, K, m, q, 1.0, W, q + 1, X, stride, 1.0, Z, n)
        elif K > 1:
            gemm(False, not self.by_row, K, q, m, 1.0, Z, n, X, stride, 0.0, W, q + 1)
        elif self.forward and self.by_row:
            gemv(False, m, q, 1, X, stride, W, 1, Z)
        elif self.forward:
            add_used_rows(X, stride, W, q, m, Z)
        elif self.by_row:
            gemv(True, m, q, 1, X, stride, Z, 0, W)
        else:
            gemv(False, q, m, 1, X, stride, Z, 0, W)
        return 0

    cdef void read_whole(self, Py_ssize_t j, double* out) noexcept nogil:
        cdef Py_ssize_t i
        if j == self.q or not self.X.starts:
            self.read(j, 0, self.n, out)
            return
        for i in range(self.n):
            out[i] = -self.means[j]
        add_row(&self.X, self.index[j], self.scales[j], out)

    cdef void read(self, Py_ssize_t j, Py_ssize_t first, Py_ssize_t n, double* out) noexcept nogil:
        """n entries of a dense column, or of the ones."""
        cdef Py_ssize_t down = self.q if self.by_row else 1, i
        cdef const double* x
        cdef double scale, mean
        if j == self.q:
            for i in range(n):
                out[i] = 1
            return
        x = self.X.doubles + first * down + j * (1 if self.by_row else self.n)
        scale, mean = self.scales[j], self.means[j]
        for i in range(n):
            out[i] = scale * x[i * down] - mean


cdef void add_used_rows(
    const double* X, Py_ssize_t stride, const double* w, Py_ssize_t n_rows, Py_ssize_t n,
    double* out,
) noexcept nogil:
    """out += w X, from the rows whose weight is not 0."""
    cdef const double* rows[8]
    cdef double weights[8]
    cdef Py_ssize_t count = 0, j
    for j in range(n_rows):
        rows[count], weights[count] = X + j * stride, w[j]
        count += w[j] != 0
        if count == 8 or j == n_rows - 1:
            add_rows(rows, weights, count, n, out)
            count = 0


cdef double sum_of(Py_ssize_t n, const double* x) noexcept nogil:
    cdef double sums[16]  # Independent, so that they vectorise.
    cdef double total = 0
    cdef Py_ssize_t i, lane
    memset(sums, 0, sizeof(sums))
    for i in range(n // 16):
        for lane in range(16):
            sums[lane] += x[16 * i + lane]
    for i in range(n - n % 16, n):
        total += x[i]
    for lane in range(16):
        total += sums[lane]
    return total
