# One view of the rows of a checked matrix: C-ordered float32 or float64, or CSR.

from libc.stdint cimport int32_t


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
        rows.doubles, rows.starts, rows.features = &values[0], &starts[0], &features[0]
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
