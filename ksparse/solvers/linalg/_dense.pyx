"""Dense factorisations in pieces that threads can share and Ctrl-C can interrupt.

Arrays are row-major, so LAPACK sees a lower triangle as an upper one.
"""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport fabs, sqrt
from scipy.linalg.cython_blas cimport dsyr2k, dsyrk, dtrsm, ssyrk, strsm
from scipy.linalg.cython_lapack cimport dlatrd, dormqr, dpotrf, dstedc, spotrf

from ..._core.blas cimport gemm
from ..._core.pulse cimport Pulse, start_pulse
from ..._core.simd cimport VECTOR_BYTES, ZERO_DOUBLES, doubles, real
from ..._core.vectors cimport axpy, dot
from ...kernels.source cimport Source, fill_block, source_of

cdef enum:
    RUN = 512  # Columns of four rows, which stay in the L1 cache while each vector meets them.


cdef inline void add_four_rows(
    const double* A, Py_ssize_t stride, Py_ssize_t n, const double* x, const double* own,
    double* sums, double* mirrored,
) noexcept nogil:
    """sums += A x and mirrored += A' own, for a 4 x n matrix A."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // 8, c = 0, r
    cdef doubles s0 = ZERO_DOUBLES, s1 = ZERO_DOUBLES, s2 = ZERO_DOUBLES, s3 = ZERO_DOUBLES
    cdef doubles a0, a1, a2, a3, v
    cdef double w0 = own[0], w1 = own[1], w2 = own[2], w3 = own[3]
    while c + lanes <= n:
        a0, a1 = (<const doubles*>(A + c))[0], (<const doubles*>(A + stride + c))[0]
        a2 = (<const doubles*>(A + 2 * stride + c))[0]
        a3, v = (<const doubles*>(A + 3 * stride + c))[0], (<const doubles*>(x + c))[0]
        s0, s1, s2, s3 = s0 + a0 * v, s1 + a1 * v, s2 + a2 * v, s3 + a3 * v
        v = (<doubles*>(mirrored + c))[0]
        (<doubles*>(mirrored + c))[0] = v + a0 * w0 + a1 * w1 + a2 * w2 + a3 * w3
        c += lanes
    for r in range(lanes):
        sums[0], sums[1] = sums[0] + (<double*>&s0)[r], sums[1] + (<double*>&s1)[r]
        sums[2], sums[3] = sums[2] + (<double*>&s2)[r], sums[3] + (<double*>&s3)[r]
    for r in range(4 if c < n else 0):
        sums[r] += dot(n - c, A + r * stride + c, x + c)
        axpy(n - c, own[r], A + r * stride + c, mirrored + c)


def add_symmetric(const double[:, ::1] panel, const double[:, ::1] V, double[:, ::1] out):
    """Add to each row of `out` that row of V times a panel and its mirror image.

    Both products share one pass over the lower triangle, which BLAS would copy twice.
    """
    cdef Py_ssize_t end = panel.shape[1], start = end - panel.shape[0], top = start
    cdef Py_ssize_t first, n, done, i, j
    with nogil:
        while top < end:
            first, done = 0, top if top + 4 <= end else 0
            while first < done:
                n = min(<Py_ssize_t>RUN, done - first)
                for j in range(V.shape[0]):
                    add_four_rows(&panel[top - start, first], end, n, &V[j, first], &V[j, top],
                                  &out[j, top], &out[j, first])
                first += n
            for i in range(top, min(top + 4, end)):
                for j in range(V.shape[0]):
                    out[j, i] += dot(i + 1 - done, &panel[i - start, done], &V[j, done])
                    axpy(i - done, V[j, i], &panel[i - start, done], &out[j, done])
            top += 4


def eliminate(real[:, ::1] panel, real[:, ::1] above):
    """Finish the columns of a Cholesky panel that the earlier panel `above` ends in."""
    cdef int m = panel.shape[0], width = panel.shape[1], r, c
    cdef int n = above.shape[0], end = above.shape[1], start = end - n
    cdef real one = 1
    cdef real* L = &above[0, start]
    cdef real* out = &panel[0, start]
    with nogil:
        gemm(False, True, m, n, start, -one, &panel[0, 0], width, &above[0, 0], end,
             one, out, width)
        if real is double:
            dtrsm("L", "U", "T", "N", &n, &m, &one, L, &end, out, &width)
        else:
            strsm("L", "U", "T", "N", &n, &m, &one, L, &end, out, &width)
            # Products of these would be subnormal, and slow. The diagonal is near 1.
            for r in range(m):
                for c in range(start, end):
                    panel[r, c] = panel[r, c] if fabs(panel[r, c]) > 1e-15 else 0


def factor_corner(real[:, ::1] panel):
    """Finish the square at the end of a panel. Returns whether it is definite."""
    cdef int n = panel.shape[0], end = panel.shape[1], start = end - n, info
    cdef real one = 1, minus = -1
    cdef real* L = &panel[0, start]
    with nogil:
        if real is double:
            dsyrk("U", "T", &n, &start, &minus, &panel[0, 0], &end, &one, L, &end)
            dpotrf("U", &n, L, &end, &info)
        else:
            ssyrk("U", "T", &n, &start, &minus, &panel[0, 0], &end, &one, L, &end)
            spotrf("U", &n, L, &end, &info)
    return info == 0


def choose_pivots(const double[:, ::1] S, const double[::1] bars, Py_ssize_t most,
                  bint greedy):
    """Cholesky steps on S, taking a pivot only if it then exceeds its bar.

    Candidates come in their order or, if `greedy`, largest first. Returns those
    taken, and their lower-triangular factor.
    """
    cdef Py_ssize_t n = S.shape[0], n_taken = 0, turn, i, j
    cdef double[:, ::1] R = np.empty((min(n, most), n))
    cdef double[::1] left = np.diagonal(S).copy()
    cdef Py_ssize_t[::1] taken = np.empty(n, np.intp)
    cdef double root
    with nogil:
        for turn in range(n):
            i = turn
            if greedy:
                for j in range(n - 1, -1, -1):
                    i = j if left[j] >= left[i] else i
            if n_taken == most or not left[i] > bars[i]:
                left[i] = 0
                continue
            R[n_taken, :] = S[i, :]
            for j in range(n_taken):
                axpy(n, -R[j, i], &R[j, 0], &R[n_taken, 0])
            root = sqrt(left[i])
            for j in range(n):
                R[n_taken, j] /= root
                left[j] -= R[n_taken, j] * R[n_taken, j]
            R[n_taken, i], left[i], taken[n_taken] = root, 0, i
            n_taken += 1
    chosen = np.asarray(taken[:n_taken])
    return chosen, np.ascontiguousarray(np.tril(np.asarray(R)[:n_taken, chosen].T))


def extend_factor(owner, const Py_ssize_t[::1] pivots, const double[:, ::1] L,
                  double[:, ::1] F, double[::1] residual, const double[::1] weights,
                  Py_ssize_t first, Py_ssize_t stop, checkpoint):
    """Add a row to F for each of the new `pivots`, in the columns first:stop.

    F'F approximates the source, and `residual` is the diagonal of the difference. L
    holds the pivots' rows of the triangular factor. Returns what each new row takes
    from the weighted sum of `residual`.
    """
    cdef const Source* source = source_of(owner)
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef int b = L.shape[0], end = L.shape[1], start = end - b, n = stop - first, r, c
    cdef int stride = F.shape[1]
    cdef const Py_ssize_t[::1] cols = np.arange(first, stop)
    cdef double[::1] gains = np.empty(b), squares = np.empty(n)
    cdef double one = 1
    cdef double* out = &F[start, first]
    with nogil:
        fill_block(source, &pivots[0], b, &cols[0], n, out, stride, &pulse)
        gemm(False, False, b, n, start, -one, &L[0, 0], end, &F[0, first], stride,
             one, out, stride)
        dtrsm("R", "U", "N", "N", &n, &b, &one, <double*>&L[0, start], &end, out, &stride)
        for r in range(b):
            for c in range(n):
                squares[c] = F[start + r, first + c] * F[start + r, first + c]
            axpy(n, -1, &squares[0], &residual[first])
            gains[r] = dot(n, &squares[0], &weights[first])
    return gains.base


def reflect(double[:, ::1] A, int start, int count, double[::1] below, double[::1] tau):
    """`count` more Householder steps of LAPACK's reduction to tridiagonal form."""
    cdef int stride = A.shape[0], n = stride - start, rest = n - count
    cdef double[:, ::1] W = np.empty((count, n))
    cdef double one = 1, minus = -1
    with nogil:
        dlatrd("L", &n, &count, &A[start, start], &stride, &below[start], &tau[start],
               &W[0, 0], &n)
        if rest:
            dsyr2k("L", "N", &rest, &count, &minus, &A[start, start + count], &stride,
                   &W[0, count], &n, &one, &A[start + count, start + count], &stride)


def tridiagonal_eigenvectors(double[::1] diagonal, double[::1] below):
    """The eigenvectors as rows. `diagonal` becomes the eigenvalues, in rising order."""
    cdef int n = diagonal.shape[0], info, n_reals = 1 + n * (n + 4), n_ints = 3 + 5 * n
    cdef double[:, ::1] V = np.empty((n, n))
    cdef double[::1] reals = np.empty(n_reals)
    cdef int[::1] ints = np.empty(n_ints, np.intc)
    with nogil:
        dstedc("I", &n, &diagonal[0], &below[0], &V[0, 0], &n, &reals[0], &n_reals,
               &ints[0], &n_ints, &info)
    if info:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return V.base


def reflect_back(double[:, ::1] A, int start, int count, double[::1] tau,
                 double[:, ::1] V):
    """Undo `count` steps of `reflect` on the rows of V."""
    cdef int stride = A.shape[0], n = stride - start - 1, m = V.shape[0], info
    cdef double[::1] work = np.empty(64 * (m + 65) + 64)
    cdef int n_work = work.shape[0]
    # LAPACK may write to the reflectors while it works, and threads share them.
    cdef double[:, ::1] own = A[start:start + count, start + 1:].copy()
    with nogil:
        dormqr("L", "N", &n, &m, &count, &own[0, 0], &n, &tau[start], &V[0, start + 1],
               &stride, &work[0], &n_work, &info)


def keep_nearest(const double[:, ::1] K, const double[::1] norms, Py_ssize_t first,
                 double[:, ::1] keys, Py_ssize_t[:, ::1] indices):
    """Merge norms[r] - 2 K[r, c], as sample first + r, into column c's sorted list."""
    cdef Py_ssize_t last = keys.shape[1] - 1, r, c, k
    cdef double key
    with nogil:
        for r in range(K.shape[0]):
            for c in range(K.shape[1]):
                key, k = norms[r] - 2 * K[r, c], min(last, first + r)
                if key >= keys[c, k]:
                    continue
                while k and key < keys[c, k - 1]:
                    keys[c, k], indices[c, k] = keys[c, k - 1], indices[c, k - 1]
                    k -= 1
                keys[c, k], indices[c, k] = key, first + r
