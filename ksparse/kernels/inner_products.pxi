# Blocks of inner products <s (a - shift), s (b - shift)> between two sets of rows.
#
# Rows are shifted, scaled and rounded to `real` as they are read, so that no copy
# of the data is kept. A strip of columns is transposed into a table with one line a
# feature, and each row adds up its features' lines in registers. Only long dense
# rows go to BLAS, and only if their strips were not packed beforehand.

# Enough sums at once to hide the latency of FMA, in lines that suit the L1 cache.
cdef extern from *:
    enum:
        SPARSE_VECTORS "(KS_VECTOR_BYTES == 64 ? 4 : 8)"

cdef enum:
    SPARSE_BYTES = SPARSE_VECTORS * VECTOR_BYTES
    SHORT_ROW = 48     # Up to here the strips beat BLAS and its packing.
    PACK_DEPTH = 64    # Features transposed at a time.
    GEMM_DEPTH = 512   # Features a BLAS call. Bounds the scratch memory.


cdef enum Summand:
    PRODUCTS
    SQUARES  # Of differences, as are the sizes. See `distances.pxi`.
    SIZES


cdef struct Operands:
    Rows a, b
    const double* shift  # Dense rows only.
    double scale


cdef inline void read_dense(
    const Operands* pair, const Rows* X, Py_ssize_t i, Py_ssize_t first, Py_ssize_t n,
    real* out,
) noexcept nogil:
    """Write `n` features of row i, from `first` on."""
    cdef Py_ssize_t k, start = i * X.n_features + first
    cdef const double* shift = pair.shift + first
    cdef double scale = pair.scale
    if X.singles:
        for k in range(n):
            out[k] = <real>((X.singles[start + k] - shift[k]) * scale)
    else:
        for k in range(n):
            out[k] = <real>((X.doubles[start + k] - shift[k]) * scale)


cdef inline void prefetch_dense(
    const Rows* X, Py_ssize_t i, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t itemsize = 4 if X.singles else 8, line
    cdef const char* data = <char*>X.singles if X.singles else <char*>X.doubles
    for line in range(n * itemsize // 64 + 1):
        prefetch(data + (i * X.n_features + first) * itemsize + 64 * line)


cdef inline bint is_symmetric(const Operands* pair, const Block* block) noexcept nogil:
    return (
        pair.a.doubles == pair.b.doubles and pair.a.singles == pair.b.singles
        and block.n_rows == block.n_cols
        and not memcmp(block.rows, block.cols, block.n_rows * sizeof(Py_ssize_t))
    )


cdef int products_by_gemm(
    const Operands* pair, const Block* block, real* out
) except -1 nogil:
    cdef Py_ssize_t d = pair.a.n_features, m = block.n_rows, n = block.n_cols
    cdef Py_ssize_t n_passes = (d + GEMM_DEPTH - 1) // GEMM_DEPTH, p, k, first, depth
    cdef Py_ssize_t stride = (d // n_passes + 16) // 16 * 16
    cdef void* scratch = allocate((m + n) * stride * sizeof(real))
    cdef real* left = <real*>aligned(scratch)
    cdef real* right = left + m * stride
    cdef bint symmetric = is_symmetric(pair, block)
    for p in range(n_passes):
        first = d * p // n_passes
        depth = d * (p + 1) // n_passes - first
        for k in range(m):
            prefetch_dense(&pair.a, block.rows[min(k + 1, m - 1)], first, depth)
            read_dense(pair, &pair.a, block.rows[k], first, depth, left + k * stride)
        if symmetric:
            syrk(m, depth, left, stride, <real>(p > 0), out, block.stride)
            continue
        for k in range(n):
            prefetch_dense(&pair.b, block.cols[min(k + 1, n - 1)], first, depth)
            read_dense(pair, &pair.b, block.cols[k], first, depth, right + k * stride)
        gemm(False, True, m, n, depth, <real>1, left, stride, right, stride,
             <real>(p > 0), out, block.stride)
    for p in range(m if symmetric else 0):
        for k in range(p):
            out[k * block.stride + p] = out[p * block.stride + k]
    free(scratch)
    return 0


cdef void pack_strips(
    const Operands* pair, const Py_ssize_t* cols, Py_ssize_t n_cols, real* out
) noexcept nogil:
    """Write the tables of consecutive strips. Zeros fill the last."""
    cdef Py_ssize_t lanes = STRIP_BYTES // sizeof(real), d = pair.b.n_features
    cdef Py_ssize_t width, first, depth, c, k
    cdef real piece[STRIP_BYTES * PACK_DEPTH]
    while n_cols > 0:
        width, first = min(lanes, n_cols), 0
        while first < d:
            depth = min(PACK_DEPTH, d - first)
            for c in range(width):
                prefetch_dense(&pair.b, cols[c], first + depth, min(depth, d - first - depth))
                read_dense(pair, &pair.b, cols[c], first, depth, piece + c * PACK_DEPTH)
            memset(piece + width * PACK_DEPTH, 0, (lanes - width) * PACK_DEPTH * sizeof(real))
            for k in range(depth):
                for c in range(lanes):
                    out[k * lanes + c] = piece[c * PACK_DEPTH + k]
            out, first = out + depth * lanes, first + depth
        cols, n_cols = cols + lanes, n_cols - lanes


cdef int sum_strips(
    const Operands* pair, const Block* block, real* out, Summand summand
) except -1 nogil:
    cdef Py_ssize_t lanes = STRIP_BYTES // sizeof(real), d = pair.a.n_features
    # As many strips at a time as stay in the L1 cache, so that rows are written in runs.
    cdef Py_ssize_t run = lanes * max(1, 16384 // (d * STRIP_BYTES))
    cdef Py_ssize_t m = block.n_rows, first = 0, width, r, c
    cdef void* scratch = allocate((run + m + STRIP_ROWS) * d * sizeof(real))
    cdef real* strips = <real*>aligned(scratch)
    cdef real* rows = strips + run * d
    cdef real* corner
    for r in range(m):
        read_dense(pair, &pair.a, block.rows[r], 0, d, rows + r * d)
    memset(rows + m * d, 0, STRIP_ROWS * d * sizeof(real))
    while first < block.n_cols:
        width = min(run, block.n_cols - first)
        if block.packed:
            strips = <real*>block.packed + first * d
        else:
            pack_strips(pair, block.cols + first, width, strips)
        r = 0
        while r < m:
            c = 0
            while c < width:
                corner = out + r * block.stride + first + c
                if summand == PRODUCTS:
                    multiply_strip(strips + c * d, rows + r * d, d, corner, block.stride,
                                   m - r, width - c)
                else:
                    measure_strip(strips + c * d, rows + r * d, d, corner, block.stride,
                                  m - r, width - c, summand == SIZES)
                c += lanes
            r += STRIP_ROWS
        first += run
    free(scratch)
    return 0


cdef inline void sum_vectors(
    const vector* table, const int32_t* lines, const real* weights, Py_ssize_t n_terms,
    vector* out, vector zero,
) noexcept nogil:
    cdef vector s0 = zero, s1 = zero, s2 = zero, s3 = zero
    cdef vector s4 = zero, s5 = zero, s6 = zero, s7 = zero
    cdef const vector* line
    cdef real w
    cdef Py_ssize_t k
    if (real is float and vector is floats) or (real is double and vector is doubles):
        for k in range(n_terms):
            line, w = table + SPARSE_VECTORS * <Py_ssize_t>lines[k], weights[k]
            s0, s1 = s0 + line[0] * w, s1 + line[1] * w
            s2, s3 = s2 + line[2] * w, s3 + line[3] * w
            if SPARSE_VECTORS == 8:
                s4, s5 = s4 + line[4] * w, s5 + line[5] * w
                s6, s7 = s6 + line[6] * w, s7 + line[7] * w
    out[0], out[1], out[2], out[3] = s0, s1, s2, s3
    if SPARSE_VECTORS == 8:
        out[4], out[5], out[6], out[7] = s4, s5, s6, s7


cdef inline void sum_lines(
    const real* table, const int32_t* lines, const real* weights, Py_ssize_t n_terms,
    real* out, Py_ssize_t width,
) noexcept nogil:
    """out[:width] = the sum over k of weights[k] * table[lines[k], :width]."""
    cdef real spill[SPARSE_BYTES]
    cdef void* target = out if width * sizeof(real) == SPARSE_BYTES else &spill[0]
    if real is float:
        sum_vectors[floats, float](
            <floats*>table, lines, weights, n_terms, <floats*>target, ZERO_FLOATS
        )
    else:
        sum_vectors[doubles, double](
            <doubles*>table, lines, weights, n_terms, <doubles*>target, ZERO_DOUBLES
        )
    if target != out:
        memcpy(out, spill, width * sizeof(real))


cdef inline Py_ssize_t count_entries(
    const Rows* X, const Py_ssize_t* rows, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t total = 0, r
    for r in range(n):
        total += X.starts[rows[r] + 1] - X.starts[rows[r]]
    return total


cdef inline void write_strip(
    const Rows* X, const Py_ssize_t* cols, Py_ssize_t width, const int32_t* line_of,
    double scale, volatile real* table, bint erase,
) noexcept nogil:
    # `volatile` keeps the compiler from AVX-512's scatters, which are slower.
    cdef Py_ssize_t lanes = SPARSE_BYTES // sizeof(real), c, k
    for c in range(width):
        for k in range(X.starts[cols[c]], X.starts[cols[c] + 1]):
            table[line_of[X.features[k]] * lanes + c] = (
                0 if erase else <real>(X.doubles[k] * scale)
            )


cdef int products_of_sparse_rows(
    const Operands* pair, const Block* block, real* out
) except -1 nogil:
    """The table has lines only for the features that the block's rows use."""
    cdef Py_ssize_t lanes = SPARSE_BYTES // sizeof(real), d = pair.a.n_features
    cdef Py_ssize_t nnz = count_entries(&pair.a, block.rows, block.n_rows)
    cdef Py_ssize_t first = 0, n = 0, width, r, k
    cdef Py_ssize_t starts[MAX_SIDE + 1]
    cdef int32_t n_lines = 1, feature  # Line 0 takes the other features, unread.
    cdef void* scratch = allocate(
        (min(d, nnz) + 1) * SPARSE_BYTES + nnz * sizeof(real) + (nnz + d) * 4
    )
    cdef real* table = <real*>aligned(scratch)
    cdef real* weights = table + (min(d, nnz) + 1) * lanes
    cdef int32_t* lines = <int32_t*>(weights + nnz)
    cdef int32_t* line_of = lines + nnz
    memset(line_of, 0, d * 4)
    starts[0] = 0
    for r in range(block.n_rows):
        for k in range(pair.a.starts[block.rows[r]], pair.a.starts[block.rows[r] + 1]):
            feature = pair.a.features[k]
            if not line_of[feature]:
                line_of[feature] = n_lines
                n_lines += 1
            lines[n] = line_of[feature]
            weights[n] = <real>(pair.a.doubles[k] * pair.scale)
            n += 1
        starts[r + 1] = n
    memset(table, 0, <size_t>n_lines * SPARSE_BYTES)
    while first < block.n_cols:
        width = min(lanes, block.n_cols - first)
        write_strip(&pair.b, block.cols + first, width, line_of, pair.scale, table, False)
        for r in range(block.n_rows):
            sum_lines(table, lines + starts[r], weights + starts[r],
                      starts[r + 1] - starts[r], out + r * block.stride + first, width)
        write_strip(&pair.b, block.cols + first, width, line_of, pair.scale, table, True)
        first += lanes
    free(scratch)
    return 0


cdef int inner_products(
    const Operands* pair, const Block* block, real* out
) except -1 nogil:
    if pair.a.starts:
        return products_of_sparse_rows(pair, block, out)
    if block.packed or pair.a.n_features <= SHORT_ROW:
        return sum_strips(pair, block, out, PRODUCTS)
    return products_by_gemm(pair, block, out)
