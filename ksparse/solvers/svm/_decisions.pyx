"""From kernel values to the decision values of class pairs, and on to votes and probabilities.

Pairs (i, j) with i < j go in row-major order, and a value is positive for i. `rank` is each
class's place in a LIBSVM model file.
"""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.string cimport memset

from ..._core.pulse cimport Pulse, start_pulse
from ..._core.simd cimport exp_negative, larger, smaller
from ..._core.vectors cimport add_rows, axpy, dot
from ...kernels.source cimport Source, source_of
from ...kernels.tiles cimport add_products

cdef double CLIP = 1e-7  # LIBSVM keeps a pair's probability this far from 0 and 1.

cdef enum:
    ROWS_AT_ONCE = 8  # As `add_rows` sums them.


cdef int check_layout(
    const Py_ssize_t[::1] n_support, Py_ssize_t n_vectors, Py_ssize_t n_rows, Py_ssize_t n_columns
) except -1:
    """Of `dual_coef_`, which may come from a damaged file."""
    cdef Py_ssize_t own, total = 0
    cdef bint fits = n_columns == n_vectors
    if n_support is not None:
        for own in range(n_support.shape[0]):
            total, fits = total + n_support[own], fits and 0 <= n_support[own] <= n_vectors
        fits = fits and total == n_vectors and n_support.shape[0] == n_rows + 1
    if not fits:
        raise ValueError("the model's coefficients do not match its support vectors")
    return 0


cdef inline void enter_class(
    const double* sums, Py_ssize_t own, Py_ssize_t n_others, double* values
) noexcept nogil:
    """Add one class's sums against each of the others. Classes must come in order."""
    cdef Py_ssize_t pair = own - 1, j
    for j in range(own):
        values[pair] += sums[j]
        pair += n_others - j - 1
    for j in range(own, n_others):
        values[pair + 1 + j - own] = sums[j]


cdef void weigh_run(
    const double[:, :] A, const double* K, Py_ssize_t first, Py_ssize_t n, double* out
) noexcept nogil:
    """out = A[:, run] @ K[run], for the n support vectors from `first` on."""
    cdef Py_ssize_t k = A.shape[0], end = first + n, r, height
    cdef const double* lines[ROWS_AT_ONCE]
    memset(out, 0, k * sizeof(double))
    if n and A.strides[1] == sizeof(double):
        for r in range(k):
            out[r] = dot(n, K + first, &A[r, first])
        return
    while first < end:
        height = min(ROWS_AT_ONCE, end - first)
        for r in range(height):
            lines[r] = &A[0, first + r]
        add_rows(lines, K + first, height, k, out)
        first += height


def values_of_rows(const double[:, ::1] K, const double[:, :] coefficients,
                   const Py_ssize_t[::1] n_support):
    """A row for each row of K, and a column for each machine, without the intercepts.

    `coefficients` are contiguous, in either order. With `n_support` they are laid out for
    class pairs, and otherwise they have a row for each machine.
    """
    cdef Py_ssize_t k = coefficients.shape[0], first, own, i
    cdef bint paired = n_support is not None
    check_layout(n_support, K.shape[1], k, coefficients.shape[1])
    cdef double[:, ::1] values = np.empty((K.shape[0], k * (k + 1) // 2 if paired else k))
    cdef double[::1] sums = np.empty(k)
    with nogil:
        for i in range(K.shape[0]):
            if not paired:
                weigh_run(coefficients, &K[i, 0], 0, K.shape[1], &values[i, 0])
                continue
            first = 0
            for own in range(k + 1):
                weigh_run(coefficients, &K[i, 0], first, n_support[own], &sums[0])
                enter_class(&sums[0], own, k, &values[i, 0])
                first += n_support[own]
    return values.base


def values_of_pairs(owner, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] cols,
                    const double[:, ::1] by_vector, const Py_ssize_t[::1] n_support, checkpoint):
    """The same for a source's columns, in tiles. `by_vector` is the coefficients' transpose."""
    cdef const Source* source = source_of(owner)
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t m = cols.shape[0], k = by_vector.shape[1], first = 0, own, i
    check_layout(n_support, rows.shape[0], k, by_vector.shape[0])
    cdef double[:, ::1] values = np.empty((m, k * (k + 1) // 2)), sums = np.empty((m, k))
    with nogil:
        for own in range(k + 1):
            memset(&sums[0, 0], 0, m * k * sizeof(double))
            if n_support[own]:
                add_products(source, &rows[first], n_support[own], &cols[0], m,
                             &by_vector[first, 0], k, &sums[0, 0], False, &pulse)
            for i in range(m):
                enter_class(&sums[i, 0], own, k, &values[i, 0])
            first += n_support[own]
    return values.base


cdef void count_votes(
    const double* values, const Py_ssize_t* rank, Py_ssize_t k, Py_ssize_t* votes
) noexcept nogil:
    """A pair votes for its earlier class in the file only on a strictly favourable value."""
    cdef Py_ssize_t i, j, wins, total, own
    memset(votes, 0, k * sizeof(Py_ssize_t))
    for i in range(k - 1):
        total, own = 0, rank[i]
        for j in range(i + 1, k):
            wins = (values[j - i - 1] > 0) | ((values[j - i - 1] == 0) & (rank[j] < own))
            total += wins
            votes[j] += 1 - wins
        votes[i] += total
        values += k - 1 - i


def winners(const double[:, ::1] values, const Py_ssize_t[::1] rank):
    """Tied votes go to the class of lower rank."""
    cdef Py_ssize_t m = values.shape[0], k = rank.shape[0], row, j, best
    cdef Py_ssize_t[::1] found = np.empty(m + k, np.intp)
    cdef Py_ssize_t* votes = &found[m]
    if k == 1:  # LIBSVM writes such models, which have no pairs.
        return np.zeros(m, np.intp)
    with nogil:
        for row in range(m):
            count_votes(&values[row, 0], &rank[0], k, votes)
            best = 0
            for j in range(1, k):
                if k * votes[j] - rank[j] > k * votes[best] - rank[best]:
                    best = j
            found[row] = best
    return found.base[:m]


def class_scores(const double[:, ::1] values, const Py_ssize_t[::1] rank):
    """Votes, plus a term below 1/3 that grows with the summed decision values."""
    cdef Py_ssize_t k = rank.shape[0], row, i, j
    cdef double[:, ::1] scores = np.zeros((values.shape[0], k))
    cdef Py_ssize_t[::1] votes = np.empty(k, np.intp)
    cdef double[::1] ones = np.ones(k)
    cdef const double* against
    with nogil:
        for row in range(values.shape[0]):
            against = &values[row, 0]
            count_votes(against, &rank[0], k, &votes[0])
            for i in range(k - 1):
                scores[row, i] += dot(k - 1 - i, against, &ones[0])
                axpy(k - 1 - i, -1, against, &scores[row, i + 1])
                against += k - 1 - i
            for j in range(k):
                scores[row, j] = votes[j] + scores[row, j] / (3 * (fabs(scores[row, j]) + 1))
    return scores.base


cdef void minimise_on_simplex(const double* Q, Py_ssize_t k, double* p, double* Qp) noexcept nogil:
    """Coordinate steps on p'Q p. They stop by LIBSVM's rule, so that one model file gives
    the same probabilities in both programs."""
    cdef Py_ssize_t t, j
    cdef double pQp, worst, step, shrink
    for t in range(k):
        p[t] = 1.0 / k
    for _ in range(max(100, k)):
        worst = 0
        for t in range(k):
            Qp[t] = dot(k, Q + t * k, p)
        pQp = dot(k, p, Qp)
        for t in range(k):
            worst = larger(fabs(Qp[t] - pQp), worst)
        if worst < 0.005 / k:
            return
        for t in range(k):
            step = (pQp - Qp[t]) / Q[t * k + t]
            p[t] += step
            shrink = 1 / (1 + step)
            pQp = (pQp + step * (step * Q[t * k + t] + 2 * Qp[t])) * shrink * shrink
            for j in range(k):
                Qp[j] = (Qp[j] + step * Q[t * k + j]) * shrink
                p[j] *= shrink


def coupled(const double[:, ::1] values, const double[::1] A, const double[::1] B,
            const Py_ssize_t[::1] rank):
    """Class probabilities, from P(i | i or j) = 1 / (1 + exp(A value + B)).

    This is the second method of Wu, Lin and Weng (2004), JMLR 5.
    """
    cdef Py_ssize_t k = rank.shape[0], row, i, j, pair
    cdef double[:, ::1] probabilities = np.empty((values.shape[0], k))
    cdef double[:, ::1] Q = np.empty((k + 2, k))  # Its last two rows are work space.
    cdef double[::1] chances = np.empty(A.shape[0])
    cdef double z, odds, chance
    with nogil:
        for row in range(values.shape[0]):
            for pair in range(A.shape[0]):
                z = A[pair] * values[row, pair] + B[pair]
                odds = exp_negative(-fabs(z))
                chance = (odds if z > 0 else 1) / (1 + odds)
                chances[pair] = smaller(larger(chance, CLIP), 1 - CLIP)
            pair = 0
            for i in range(k):
                Q[i, i] = 0
            for i in range(k):
                for j in range(i + 1, k):
                    chance, pair = chances[pair], pair + 1
                    Q[rank[i], rank[j]] = Q[rank[j], rank[i]] = chance * (chance - 1)
                    Q[rank[i], rank[i]] += (1 - chance) * (1 - chance)
                    Q[rank[j], rank[j]] += chance * chance
            minimise_on_simplex(&Q[0, 0], k, &Q[k, 0], &Q[k + 1, 0])
            for i in range(k):
                probabilities[row, i] = Q[k, rank[i]]
    return probabilities.base
