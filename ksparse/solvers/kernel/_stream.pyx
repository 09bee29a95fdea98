"""One pass over a block of rows: scores, losses and gradients, from tiles that are not kept.

A tile is the kernel from some rows to all the centres. It is made once, and serves every
machine's scores and gradient while it is in the cache. See `terms.py` for the tables.
"""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport exp, fabs, isnan, log, log1p
from libc.stdlib cimport free

from ..._core.blas cimport gemm
from ..._core.memory cimport aligned, allocate
from ..._core.pulse cimport Pulse, start_pulse
from ..._core.simd cimport VECTOR_BYTES, ZERO_FLOATS, floats, larger, real, smaller
from ..._core.vectors cimport add_rows, dot
from ...kernels.source cimport Block, Source, fill_packed, source_of, whole_packets

cdef enum:
    SQUARE, HINGE, TUBE, LOGISTIC, SOFTMAX

cdef enum:
    # Rows of a tile. Few stay in the L2 cache. More repay BLAS, or centres that are not packed.
    FEW_ROWS = 48
    MANY_ROWS = 240

cdef double LEAST_EXPONENT = -600  # So that every class flows into every other.

cdef double FADING = 10  # A quarter of a row's curvature is left one part in this beyond a kink.
cdef double LEAST_SINGLE_PULL = 1e-11  # A product with less could be subnormal, and slow.


cdef struct TermRow:  # As `terms.Term` orders them.
    double kind, width, column, positive, negative, positive_cost, negative_cost
    double stiffness, epsilon, pivot


cdef struct TotalsRow:  # As `terms.Totals` orders them.
    double risk, unrounded, slack, height, up, down, reach, curvature, squares


cdef inline double score_of(Py_ssize_t n, const real* x, const real* y) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // 4, n_fours = n // (4 * lanes), k
    cdef const floats* a = <const floats*>x
    cdef const floats* b = <const floats*>y
    cdef floats s0 = ZERO_FLOATS, s1 = ZERO_FLOATS, s2 = ZERO_FLOATS, s3 = ZERO_FLOATS
    cdef double total = 0
    if real is double:
        return dot(n, x, y)
    else:
        for k in range(n_fours):
            s0, s1 = s0 + a[4 * k] * b[4 * k], s1 + a[4 * k + 1] * b[4 * k + 1]
            s2, s3 = s2 + a[4 * k + 2] * b[4 * k + 2], s3 + a[4 * k + 3] * b[4 * k + 3]
        for k in range(4 * n_fours, n // lanes):
            s0 += a[k] * b[k]
        s0 += s1 + (s2 + s3)
        for k in range(n // lanes * lanes, n):
            total += x[k] * y[k]
        for k in range(lanes):
            total += (<float*>&s0)[k]
        return total


cdef inline double side_of(const TermRow* term, double value) noexcept nogil:
    """1 or -1 for a row of the two classes, 0 for another row, and 1 without classes."""
    if isnan(term.positive) or value == term.positive:
        return 1
    return -1 if isnan(term.negative) or value == term.negative else 0


cdef inline double add_kink(
    double stiffness, double excess, double cost, TotalsRow* totals, double* loss, double* curvature
) noexcept nogil:
    """max(0, excess), rounded evenly about its kink. Returns its slope."""
    cdef double wish = stiffness * excess + 0.5, share = smaller(larger(wish, 0), 1)
    cdef double slack = larger(excess, 0) - share * excess
    # A row that is near the rounded part may soon enter it, and keeps some curvature.
    cdef double remoteness = 1 + FADING * fabs(wish - share)
    curvature[0] += stiffness / (remoteness * remoteness)
    loss[0] += larger(excess, 0)
    totals.slack += cost * slack
    totals.risk += cost * (share * (1 - share) / (2 * stiffness) - slack)
    return share


cdef inline double add_scalar(
    const TermRow* term, double value, double weight, double length, double* z, TotalsRow* totals
) noexcept nogil:
    """Replace the score by the row's pull. Returns its curvature."""
    cdef double side = side_of(term, value), share, loss = 0, curvature = 0, odds, pull
    cdef double cost = weight * (term.positive_cost if side > 0 else term.negative_cost)
    cdef double r = value - z[0] if isnan(term.positive) else 1 - side * z[0]
    if term.kind == <int>SQUARE:
        share, loss, curvature = 2 * r, r * r, 2
    elif term.kind == <int>LOGISTIC:
        odds = exp(-fabs(z[0]))
        share = (odds if side * z[0] > 0 else 1) / (1 + odds)
        loss = log1p(odds) + larger(-side * z[0], 0)
        curvature = odds / ((1 + odds) * (1 + odds))
    else:
        share = add_kink(term.stiffness, r - term.epsilon, cost, totals, &loss, &curvature)
        if term.kind == <int>TUBE:
            share -= add_kink(term.stiffness, -r - term.epsilon, cost, totals, &loss, &curvature)
    totals.risk, totals.unrounded = totals.risk + cost * loss, totals.unrounded + cost * loss
    totals.height += cost * (loss - term.pivot * r)
    pull = cost * (side * share - term.pivot)
    totals.up, totals.down = totals.up + larger(pull, 0), totals.down + larger(-pull, 0)
    totals.reach += fabs(pull) * length
    z[0] = cost * side * share
    return cost * curvature


cdef inline double add_softmax(
    const TermRow* term, Py_ssize_t own, double cost, double length, double* z, TotalsRow* totals,
    double* flows,
) noexcept nogil:
    """Likewise for a score for each class. The curvature is the mean over the classes."""
    cdef Py_ssize_t n = <Py_ssize_t>term.width, k
    cdef double top = z[0], others = 0, spread = 0, lag, total
    for k in range(n):
        top = larger(z[k], top)
    lag = top - z[own]
    for k in range(n):
        z[k] = exp(larger(z[k] - top, LEAST_EXPONENT))
        others += z[k] if k != own else 0
    total = others + z[own]
    cdef double loss = cost * (lag + log(total) if lag else log1p(others))
    totals.risk, totals.height = totals.risk + loss, totals.height + loss
    totals.unrounded += loss
    for k in range(n):
        spread += z[k] * (others if k == own else total - z[k])
        z[k] *= -cost / total
        flows[own * n + k] -= z[k]
    z[own] = cost * others / total
    totals.reach += 2**0.5 * z[own] * length
    return cost * spread / (total * total * n)


def add_block(owner, const Py_ssize_t[::1] rows, const double[:, :] Y, const double[:] weights,
              const double[::1] lengths, const double[:, ::1] table, const real[:, ::1] A,
              const double[::1] intercepts, bint by_blas, double[:, ::1] sums,
              double[:, :, ::1] pulled, double[::1] flows, double[:, ::1] curvatures, checkpoint):
    """Add those rows of the source, whose columns are the centres.

    A has a row of coefficients for each output. A row of `pulled[0]` gets the sum of its positive
    pulls, and then their products with the kernel; `pulled[1]` is for the negative ones. BLAS does
    not tell the products apart. `pulled` may be None. So may `curvatures`, which has a row for
    each of `rows` and a column for each output.
    """
    cdef const Source* source = source_of(owner)
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t n_outputs = A.shape[0], m = A.shape[1], stride = (m + 15) // 16 * 16 + 16
    cdef Py_ssize_t most = MANY_ROWS if by_blas or not source.pack else FEW_ROWS
    cdef Py_ssize_t top = 0, height, machine, first, width, n_lines, side, i, r, k
    cdef const Py_ssize_t[::1] cols = np.arange(m)
    cdef double[:, ::1] Z = np.empty((most, n_outputs))
    cdef real[:, ::1] narrow = np.empty((most, n_outputs), f"f{sizeof(real)}")
    cdef real[:, ::1] products = np.empty((n_outputs if by_blas else 1, m), narrow.base.dtype)
    cdef const real* lines[MANY_ROWS]
    cdef double factors[MANY_ROWS]
    cdef const TermRow* term
    cdef TotalsRow* totals
    cdef double* flow
    cdef double* total
    cdef double value, cost, curvature
    cdef double least = LEAST_SINGLE_PULL if sizeof(real) == 4 else 0
    cdef Block columns
    cdef bint pulls = pulled is not None, reports = curvatures is not None
    cdef Py_ssize_t n_packed = whole_packets(m) * source.depth if source.pack else 0
    cdef void* memory = allocate((most * stride + n_packed) * sizeof(real))
    cdef real* tile = <real*>aligned(memory)
    cdef real* packed = tile + most * stride if n_packed else NULL
    try:
        with nogil:
            if packed:
                columns = Block(NULL, 0, &cols[0], m, packed, 0, sizeof(real) == 4, NULL)
                source.pack(source.owner, &columns)
            while top < rows.shape[0]:
                height = min(most, rows.shape[0] - top)
                fill_packed(source, &rows[top], height, &cols[0], m, packed, tile, stride, &pulse)
                if by_blas:
                    gemm(False, True, height, n_outputs, m, <real>1, tile, stride, &A[0, 0], m,
                         <real>0, &narrow[0, 0], n_outputs)
                for r in range(height):
                    i, first, flow = rows[top + r], 0, &flows[0]
                    for machine in range(table.shape[0]):
                        term = <const TermRow*>&table[machine, 0]
                        totals = <TotalsRow*>&sums[machine, 0]
                        value = Y[i, <Py_ssize_t>term.column] if term.column >= 0 else 0
                        width, first = <Py_ssize_t>term.width, first + <Py_ssize_t>term.width
                        if not side_of(term, value):
                            Z[r, first - 1] = 0
                            continue
                        for k in range(first - width, first):
                            Z[r, k] = intercepts[k] + (
                                narrow[r, k] if by_blas
                                else score_of(m, tile + r * stride, &A[k, 0])
                            )
                        if term.kind == <int>SOFTMAX:
                            cost = weights[i] * term.positive_cost
                            curvature = add_softmax(term, <Py_ssize_t>value, cost, lengths[i],
                                                    &Z[r, first - width], totals, flow)
                            flow += width * width
                        else:
                            curvature = add_scalar(
                                term, value, weights[i], lengths[i], &Z[r, first - 1], totals
                            )
                        totals.curvature += curvature
                        totals.squares += curvature * curvature
                        if reports and term.kind == <int>SOFTMAX:
                            for k in range(first - width, first):  # The pull is cost times p.
                                value = fabs(Z[r, k])
                                curvatures[top + r, k] = value * (1 - value / cost)
                        elif reports:
                            curvatures[top + r, first - 1] = curvature
                for k in range(n_outputs if pulls else 0):
                    for side in range(2):
                        n_lines, total = 0, &pulled[side, k, 0]
                        for r in range(height):
                            lines[n_lines], factors[n_lines] = tile + r * stride, Z[r, k]
                            n_lines += (-Z[r, k] if side else Z[r, k]) > least
                        for r in range(n_lines):
                            total[0] += factors[r]
                        if not by_blas:
                            add_rows(lines, factors, n_lines, m, total + 1)
                if pulls and by_blas:
                    for r in range(height):
                        for k in range(n_outputs):
                            narrow[r, k] = <real>(Z[r, k] if fabs(Z[r, k]) > least else 0)
                    gemm(True, False, n_outputs, m, height, <real>1, &narrow[0, 0], n_outputs,
                         tile, stride, <real>0, &products[0, 0], m)
                    for k in range(n_outputs):
                        for i in range(m):
                            pulled[0, k, 1 + i] += products[k, i]
                top += height
    finally:
        free(memory)
