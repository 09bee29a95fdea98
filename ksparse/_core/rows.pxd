# One view of the rows of a checked matrix: C-ordered float32 or float64, or CSR.

from libc.stdint cimport int32_t

from .vectors cimport axpy, dot


cdef struct Rows:
    Py_ssize_t n_rows, n_features
    const float* singles      # The values of a float32 array, else NULL.
    const double* doubles     # The values of a float64 array or a sparse matrix.
    const Py_ssize_t* starts  # Where each sparse row starts; NULL if dense.
    const int32_t* features   # The column of each sparse value, ascending in a row.


cdef inline object view_rows(X, Rows* rows):
    """Point `rows` at X. The result owns the memory, and must outlive `rows`."""
    cdef const float[:, ::1] singles
    cdef const double[:, ::1] doubles
    cdef const double[::1] values
    cdef const Py_ssize_t[::1] starts
    cdef const int32_t[::1] features
    rows[0] = Rows(X.shape[0], X.shape[1], NULL, NULL, NULL, NULL)
    if hasattr(X, "indptr"):
        if rows.n_features >= 2**31:
            raise ValueError("a sparse matrix must have fewer than 2**31 columns here")
        arrays = (
            X.data,
            X.indptr.astype("intp", copy=False),
            X.indices.astype("int32", copy=False),
        )
        values, starts, features = arrays
        rows.starts = &starts[0]
        if values.shape[0]:
            rows.doubles, rows.features = &values[0], &features[0]
        return arrays
    if X.itemsize == 4:
        singles = X
        rows.singles = &singles[0, 0]
    else:
        doubles = X
        rows.doubles = &doubles[0, 0]
    return X


cdef inline double dense_entry(
    const Rows* X, Py_ssize_t i, Py_ssize_t j
) noexcept nogil:
    if X.singles:
        return X.singles[i * X.n_features + j]
    return X.doubles[i * X.n_features + j]


# The rest is for float64 rows. Given the transpose of a design, it is the one column
# interface for dense and sparse data.

cdef inline double dot_row(const Rows* X, Py_ssize_t i, const double* v) noexcept nogil:
    if not X.starts:
        return dot(X.n_features, X.doubles + i * X.n_features, v)
    cdef Py_ssize_t k = X.starts[i], end = X.starts[i + 1]
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    while k + 4 <= end:
        s0 += X.doubles[k] * v[X.features[k]]
        s1 += X.doubles[k + 1] * v[X.features[k + 1]]
        s2 += X.doubles[k + 2] * v[X.features[k + 2]]
        s3 += X.doubles[k + 3] * v[X.features[k + 3]]
        k += 4
    while k < end:
        s0 += X.doubles[k] * v[X.features[k]]
        k += 1
    return (s0 + s1) + (s2 + s3)


cdef inline void add_row(const Rows* X, Py_ssize_t i, double a, double* v) noexcept nogil:
    """v += a * row i."""
    cdef Py_ssize_t k
    if not X.starts:
        axpy(X.n_features, a, X.doubles + i * X.n_features, v)
        return
    for k in range(X.starts[i], X.starts[i + 1]):
        v[X.features[k]] += a * X.doubles[k]
