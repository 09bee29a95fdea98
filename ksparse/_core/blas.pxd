# SciPy's BLAS for either precision, with arguments by value.

from scipy.linalg.cython_blas cimport dgemm, dgemv, dsyrk, sgemm, ssyrk

from .simd cimport real


cdef inline void gemm(
    bint transpose_a, bint transpose_b, int m, int n, int k, real alpha,
    const real* A, int lda, const real* B, int ldb, real beta, real* C, int ldc,
) noexcept nogil:
    """C = alpha op(A) op(B) + beta C, for a row-major m x n matrix C."""
    cdef char op_a = c"T" if transpose_a else c"N"
    cdef char op_b = c"T" if transpose_b else c"N"
    # Column-major BLAS sees the transposes, so the factors swap.
    if real is float:
        sgemm(&op_b, &op_a, &n, &m, &k, &alpha, <float*>B, &ldb, <float*>A, &lda,
              &beta, C, &ldc)
    else:
        dgemm(&op_b, &op_a, &n, &m, &k, &alpha, <double*>B, &ldb, <double*>A, &lda,
              &beta, C, &ldc)


cdef inline void syrk(
    int n, int k, const real* A, int lda, real beta, real* C, int ldc
) noexcept nogil:
    """The lower triangle of C = A A' + beta C, for a row-major n x k matrix A."""
    cdef real one = 1
    if real is float:
        ssyrk("U", "T", &n, &k, &one, <float*>A, &lda, &beta, C, &ldc)
    else:
        dsyrk("U", "T", &n, &k, &one, <double*>A, &lda, &beta, C, &ldc)


cdef inline void gemv(
    bint transpose, int m, int n, double alpha, const double* A, int lda, const double* x,
    double beta, double* y,
) noexcept nogil:
    """y = alpha op(A) x + beta y, for a row-major m x n matrix A."""
    cdef char op = c"N" if transpose else c"T"
    cdef int one = 1
    dgemv(&op, &n, &m, &alpha, <double*>A, &lda, <double*>x, &one, &beta, y, &one)
