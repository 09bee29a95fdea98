# Kernels that sum a term over the bins that two sparse rows share.
#
# Bins that many rows occupy are laid out densely, a strip of columns at a time, and
# the rest are joined through an index. Both sweep the bins in windows that stay in
# the L1 cache, so neither needs memory for all the bins.

cdef enum BinTerm:
    PRODUCT
    MINIMUM
    HARMONIC  # a b / (a + b), from rows that hold 1 / a and 1 / b.

cdef enum:
    DENSE_WINDOW = 128   # Common bins laid out at a time, in a table that stays in cache.
    INDEX_WINDOW = 4096  # Rare bins indexed at a time, for the same reason.

# Rough nanoseconds a bin, for `Source.cost`. The cap on an entry's cost keeps tiles
# wide enough to repay their index.
cdef double COMMON_COST = 0.06, HARMONIC_COST = 0.4, RARE_COST = 0.1, MOST_COST = 1000

# The cap on a reciprocal, which lets four sums of them be multiplied.
cdef double EMPTY = 1e70


cdef struct Posting:
    double value
    int32_t column
    int32_t previous  # The last posting of the same bin, or 0.


cdef inline double combine(BinTerm term, double a, double b) noexcept nogil:
    if term == PRODUCT:
        return a * b
    return smaller(a, b) if term == MINIMUM else 1 / (a + b)


cdef inline Py_ssize_t add_to_strip(
    BinTerm term, const Rows* A, Py_ssize_t k, Py_ssize_t end, Py_ssize_t low,
    const double* table, double* out,
) noexcept nogil:
    """Add the entries from k on that lie in the window, and return the next."""
    cdef double sums[STRIP]
    cdef const double* lines[4]
    cdef double four[4]
    cdef const double* line
    cdef double a, w, x, y, z
    cdef Py_ssize_t c
    for c in range(STRIP):
        sums[c] = 0
    while term == HARMONIC and k + 4 <= end and A.features[k + 3] < low + DENSE_WINDOW:
        for c in range(4):
            four[c] = A.doubles[k + c]
            lines[c] = table + (A.features[k + c] - low) * STRIP
        for c in range(STRIP):  # Four terms share one division.
            w, x = four[0] + lines[0][c], four[1] + lines[1][c]
            y, z = four[2] + lines[2][c], four[3] + lines[3][c]
            sums[c] += ((w + x) * (y * z) + (y + z) * (w * x)) / ((w * x) * (y * z))
        k += 4
    while k < end and A.features[k] < low + DENSE_WINDOW:
        a, line = A.doubles[k], table + (A.features[k] - low) * STRIP
        for c in range(STRIP):
            sums[c] += combine(term, a, line[c])
        k += 1
    for c in range(STRIP):
        out[c] += sums[c]
    return k


cdef inline void rewind(
    const Rows* X, const Py_ssize_t* items, Py_ssize_t n, Py_ssize_t* cursors
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        cursors[k] = X.starts[items[k]]


cdef int add_by_strips(
    BinTerm term, const Rows* A, const Rows* B, const GramTile* tile
) except -1 nogil:
    cdef double* table = <double*>tile.scratch
    cdef double* out
    cdef Py_ssize_t a_next[MAX_SIDE]
    cdef Py_ssize_t b_next[MAX_SIDE]
    cdef Py_ssize_t strip, low, r, c, k, end
    rewind(B, tile.cols, tile.n_cols, b_next)
    for strip from 0 <= strip < tile.n_cols by STRIP:
        rewind(A, tile.rows, tile.n_rows, a_next)
        for low from 0 <= low < A.n_features by DENSE_WINDOW:
            for k in range(STRIP * min(DENSE_WINDOW, A.n_features - low)):
                table[k] = EMPTY if term == HARMONIC else 0
            for c in range(strip, min(strip + STRIP, tile.n_cols)):
                k, end = b_next[c], B.starts[tile.cols[c] + 1]
                while k < end and B.features[k] < low + DENSE_WINDOW:
                    table[(B.features[k] - low) * STRIP + c - strip] = B.doubles[k]
                    k += 1
                b_next[c] = k
            for r in range(tile.n_rows):
                k, end = a_next[r], A.starts[tile.rows[r] + 1]
                out = tile.out + r * tile.stride + strip
                # A constant term gives each call a loop of its own, in registers.
                if term == PRODUCT:
                    a_next[r] = add_to_strip(PRODUCT, A, k, end, low, table, out)
                elif term == MINIMUM:
                    a_next[r] = add_to_strip(MINIMUM, A, k, end, low, table, out)
                else:
                    a_next[r] = add_to_strip(HARMONIC, A, k, end, low, table, out)
            beat(tile.pulse)
    return 0


cdef int add_by_index(
    BinTerm term, const Rows* A, const Rows* B, const GramTile* tile
) except -1 nogil:
    cdef Posting* postings = <Posting*>tile.scratch
    cdef int32_t latest[INDEX_WINDOW]
    cdef Py_ssize_t a_next[MAX_SIDE]
    cdef Py_ssize_t b_next[MAX_SIDE]
    cdef Py_ssize_t low = 0, following, r, c, k, end
    cdef int32_t p
    cdef double a
    cdef double* out
    rewind(A, tile.rows, tile.n_rows, a_next)
    rewind(B, tile.cols, tile.n_cols, b_next)
    while low < B.n_features:
        memset(latest, 0, sizeof(int32_t) * min(INDEX_WINDOW, B.n_features - low))
        p, following = 0, B.n_features
        for c in range(tile.n_cols):
            k, end = b_next[c], B.starts[tile.cols[c] + 1]
            while k < end and B.features[k] < low + INDEX_WINDOW:
                p += 1
                postings[p] = Posting(B.doubles[k], c, latest[B.features[k] - low])
                latest[B.features[k] - low] = p
                k += 1
            b_next[c] = k
            if k < end:
                following = min(following, B.features[k])
        for r in range(tile.n_rows):
            k, end = a_next[r], A.starts[tile.rows[r] + 1]
            out = tile.out + r * tile.stride
            while k < end and A.features[k] < low:
                k += 1
            while k < end and A.features[k] < low + INDEX_WINDOW:
                p, a = latest[A.features[k] - low], A.doubles[k]
                while p:
                    out[postings[p].column] += combine(term, a, postings[p].value)
                    p = postings[p].previous
                k += 1
            a_next[r] = k
        low = following
        beat(tile.pulse)
    return 0


cdef class BinSource(TileSource):
    """The sum of `term` over shared bins. Each side is a pair (common, rare) of CSR."""

    cdef BinTerm term
    cdef Rows a[2]
    cdef Rows b[2]

    def __init__(self, _checkpoint, str term, A, B):
        self.term = {"product": PRODUCT, "minimum": MINIMUM, "harmonic": HARMONIC}[term]
        for part in range(2):
            self.owners += [view_rows(A[part], &self.a[part]), view_rows(B[part], &self.b[part])]
        common, rare = [X.nnz / X.shape[0] for X in A]
        each = HARMONIC_COST if self.term == HARMONIC else COMMON_COST
        self.source.cost = min(1 + each * common + RARE_COST * rare, MOST_COST)

    cdef size_t scratch_bytes(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t most = max(longest(self.b[0].starts, block.cols, block.n_cols),
                                   longest(self.b[1].starts, block.cols, block.n_cols))
        return max(sizeof(double) * STRIP * DENSE_WINDOW,
                   sizeof(Posting) * (1 + block.n_cols * min(most, INDEX_WINDOW)))

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        if tile.n_cols > 2:
            add_by_strips(self.term, &self.a[0], &self.b[0], tile)
        else:  # Nearly every lane would be idle.
            add_by_index(self.term, &self.a[0], &self.b[0], tile)
        return add_by_index(self.term, &self.a[1], &self.b[1], tile)


cdef double chi_square(
    const Rows* A, Py_ssize_t i, const Rows* B, Py_ssize_t j
) noexcept nogil:
    """The sum of (a - b)^2 / (a + b), from differences, which do not cancel."""
    cdef Py_ssize_t p = A.starts[i], p_end = A.starts[i + 1]
    cdef Py_ssize_t q = B.starts[j], q_end = B.starts[j + 1]
    cdef double total = 0, a, b
    while p < p_end or q < q_end:
        if q == q_end or (p < p_end and A.features[p] < B.features[q]):
            total, p = total + A.doubles[p], p + 1
        elif p == p_end or B.features[q] < A.features[p]:
            total, q = total + B.doubles[q], q + 1
        else:
            a, b, p, q = A.doubles[p], B.doubles[q], p + 1, q + 1
            total += (a - b) * ((a - b) / (a + b)) if a != b else 0
    return total


cdef reciprocals(X):
    values = np.maximum(X.data, 1 / EMPTY)
    return type(X)((np.reciprocal(values, out=values), X.indices, X.indptr), X.shape)


cdef class ChiSquareSource(BinSource):
    """Uses (a - b)^2 / (a + b) = a + b - 4 a b / (a + b), to skip empty bins."""

    cdef Rows a_whole, b_whole
    cdef const double[::1] a_mass, b_mass
    cdef double gamma

    def __init__(self, checkpoint, A, B, split, a_mass, b_mass, double gamma):
        a_inverse = reciprocals(A)
        super().__init__(checkpoint, "harmonic",
                         *split(a_inverse, a_inverse if B is A else reciprocals(B)))
        self.owners += [view_rows(A, &self.a_whole), view_rows(B, &self.b_whole)]
        self.a_mass, self.b_mass, self.gamma = a_mass, b_mass, gamma

    cdef int compute(self, const GramTile* tile) except -1 nogil:
        cdef Py_ssize_t r, c, i, j
        cdef double mass, gamma = self.gamma
        cdef double* out
        BinSource.compute(self, tile)
        for r in range(tile.n_rows):
            i, out = tile.rows[r], tile.out + r * tile.stride
            for c in range(tile.n_cols):
                j = tile.cols[c]
                mass = self.a_mass[i] + self.b_mass[j]
                out[c] = mass - 4 * out[c]
                # It cancels for neighbours, and the reciprocals have a limited range.
                if out[c] < 1e-4 * mass or not 1e-45 < mass < 1e70:
                    out[c] = chi_square(&self.a_whole, i, &self.b_whole, j)
            for c in range(tile.n_cols):
                out[c] = exp_negative(-gamma * out[c])
            beat(tile.pulse)
        return 0
