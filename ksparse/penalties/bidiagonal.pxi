# The steps of LAPACK's singular value decomposition, for `decomposition.py`.
# Arrays are row-major, so LAPACK sees the wide A as its tall transpose.

def reflect_panel(double[:, ::1] A, int start, int count, double[:, ::1] terms):
    """`count` more pairs of Householder steps of the reduction to bidiagonal form.

    The rows of `terms` are the two diagonals, and the left and right reflectors' scales.
    """
    cdef int stride = A.shape[1], m = stride - start, n = A.shape[0] - start
    cdef int end = start + count
    cdef double[:, ::1] X = np.empty((count, m)), Y = np.empty((count, n))
    cdef double one = 1
    with nogil:
        dlabrd(&m, &n, &count, &A[start, start], &stride, &terms[0, start],
               &terms[1, start], &terms[2, start], &terms[3, start],
               &X[0, 0], &m, &Y[0, 0], &n)
        if n > count:
            gemm(True, False, n - count, m - count, count, -one, &Y[0, count], n,
                 &A[start, end], stride, one, &A[end, end], stride)
            gemm(False, False, n - count, m - count, count, -one, &A[end, start], stride,
                 &X[0, count], m, one, &A[end, end], stride)


def bidiagonal_svd(double[::1] diagonal, double[::1] above, bint with_vectors):
    """The right vectors as columns, if wanted. `diagonal` becomes the singular values."""
    cdef int n = diagonal.shape[0], side = n if with_vectors else 1, info
    cdef char mode = c"I" if with_vectors else c"N"
    cdef double[:, ::1] U = np.empty((side, side)), V = np.empty((side, side))
    cdef double[::1] reals = np.empty(3 * U.size + 8 * n)
    cdef int[::1] ints = np.empty(8 * n, np.intc)
    with nogil:
        dbdsdc("U", &mode, &n, &diagonal[0], &above[0], &U[0, 0], &side, &V[0, 0], &side,
               NULL, NULL, &reals[0], &ints[0], &info)
    if info:
        raise np.linalg.LinAlgError("the singular values did not converge")
    return V.base
