"""The simplex method for a sum of kinked lines, with long steps. See `vertices.py`."""

import numpy as np

cimport cython
from cpython.object cimport PyObject
from cpython.time cimport monotonic
from libc.math cimport fabs, sqrt

from ..._core.blas cimport gemv
from ..._core.pulse cimport Pulse, beat, start_pulse
from ..._core.vectors cimport axpy, dot

cdef double FLAT = 1e-11  # Of the slopes' sum. An edge that falls more gently may be rounding.


cdef struct Crossing:
    double length, rise  # The step at which a term meets its kink, and what the slope gains.
    Py_ssize_t term


cdef inline void sift(Crossing* heap, Py_ssize_t at, Py_ssize_t size) noexcept nogil:
    """Let that entry sink until the nearest crossing is on top."""
    cdef Crossing moved = heap[at]
    cdef Py_ssize_t child
    while (child := 2 * at + 1) < size:
        child += child + 1 < size and heap[child + 1].length < heap[child].length
        if not heap[child].length < moved.length:
            break
        heap[at], at = heap[child], child
    heap[at] = moved


@cython.final
cdef class EdgeDescent:
    """Minimises the sum of max(low r, high r) over the terms, by changing w in place.

    The first n terms are the samples, whose r is w A - y, and the last q are the entries of w.
    The basis has q places, and a term in it stays at its kink. An empty place holds some
    direction still, until that direction is tried, so any w will do as a start.
    """

    cdef const double[:, ::1] A
    cdef const double[::1] low, high
    cdef double[::1] w, r, slopes, gradient, rates, effects
    cdef double[:, ::1] edges  # Row k raises place k's residual by 1, and keeps the others.
    cdef Py_ssize_t[::1] basis
    cdef unsigned char[::1] is_held, heap_room
    cdef Py_ssize_t n, q
    cdef double flat

    def __init__(self, A, y, low, high, w):
        self.A, self.low, self.high, self.w = A, low, high, w
        self.q, self.n = A.shape
        r = self.r = np.r_[w @ A - y, w]
        held = np.r_[np.zeros(self.n, bool), w == 0]
        slopes = self.slopes = np.where(r < 0, low, high) * ~held
        self.gradient = A @ slopes[:self.n] + slopes[self.n:]
        self.basis = np.where(w == 0, self.n + np.arange(self.q), -1)
        self.is_held, self.edges = held.view(np.uint8), np.eye(self.q)
        self.rates, self.effects = np.empty(len(r)), np.empty(self.q)
        self.heap_room = np.empty(len(r) * sizeof(Crossing), np.uint8)
        self.flat = FLAT * (high - low)[:self.n].sum()

    cdef inline double multiplier(self, Py_ssize_t k) noexcept nogil:
        """The slope that place k's term would need, for the gradient to vanish."""
        return -dot(self.q, &self.edges[k, 0], &self.gradient[0])

    cdef Py_ssize_t steepest(self, double* fall) noexcept nogil:
        """The place to leave, or -1. The sign of `fall` says to which side."""
        cdef Py_ssize_t best = -1, k, term
        cdef double top = self.flat, excess, steepness
        for k in range(self.q):
            term, excess = self.basis[k], self.multiplier(k)
            if term >= 0:
                excess -= min(max(excess, self.low[term]), self.high[term])
            if excess:
                steepness = fabs(excess) / sqrt(dot(self.q, &self.edges[k, 0], &self.edges[k, 0]))
                if steepness > top:
                    best, top, fall[0] = k, steepness, excess
        return best

    cdef void set_slope(self, Py_ssize_t term, double slope) noexcept nogil:
        cdef double change = slope - self.slopes[term]
        cdef Py_ssize_t j
        self.slopes[term] = slope
        if term >= self.n:
            self.gradient[term - self.n] += change
        for j in range(self.q if term < self.n else 0):
            self.gradient[j] += change * self.A[j, term]

    cdef Py_ssize_t list_crossings(self, Crossing* heap) noexcept nogil:
        """Of the terms that move towards their kink."""
        cdef Py_ssize_t size = 0, i
        cdef double rate, rise
        for i in range(self.n + self.q):
            rate = self.rates[i]
            rise = rate * ((self.high[i] if rate > 0 else self.low[i]) - self.slopes[i])
            heap[size] = Crossing(-self.r[i] / rate, rise, i)
            size += (rise > 0) & (not self.is_held[i])
        for i in range(size // 2 - 1, -1, -1):
            sift(heap, i, size)
        return size

    cdef bint follow(self, Py_ssize_t k, double fall) noexcept nogil:
        """Go to the lowest point of place k's edge. False if rounding has left it none."""
        cdef Crossing* heap = <Crossing*>&self.heap_room[0]
        cdef Crossing met
        cdef double side = 1 if fall > 0 else -1, left = fabs(fall)
        cdef Py_ssize_t n = self.n, q = self.q, leaving = self.basis[k], size, j
        gemv(True, q, n, side, &self.A[0, 0], n, &self.edges[k, 0], 0, &self.rates[0])
        for j in range(q):
            self.rates[n + j] = side * self.edges[k, j]
        if not (size := self.list_crossings(heap)):
            return False
        while True:
            met, size = heap[0], size - 1
            left -= met.rise
            if left <= 0 or not size:
                break
            j = met.term
            self.set_slope(j, self.high[j] if self.rates[j] > 0 else self.low[j])
            heap[0] = heap[size]
            sift(heap, 0, size)
        axpy(n + q, met.length, &self.rates[0], &self.r[0])
        if leaving >= 0:
            self.is_held[leaving] = False
            self.set_slope(leaving, self.high[leaving] if side > 0 else self.low[leaving])
        self.hold(k, met.term)
        return True

    cdef void hold(self, Py_ssize_t k, Py_ssize_t term) noexcept nogil:
        """Put that term in place k."""
        cdef Py_ssize_t q = self.q, other, j
        cdef double* edge = &self.edges[k, 0]
        cdef double* row = &self.effects[0]
        self.set_slope(term, 0)
        self.basis[k], self.is_held[term], self.r[term] = term, True, 0
        for j in range(q):
            row[j] = self.A[j, term] if term < self.n else <double>(j == term - self.n)
        cdef double pivot = dot(q, row, edge)
        for j in range(q):
            edge[j] /= pivot
        for other in range(q):
            if other != k:
                axpy(q, -dot(q, row, &self.edges[other, 0]), edge, &self.edges[other, 0])

    def descend(self, Py_ssize_t max_steps, double seconds, checkpoint):
        """Returns the steps taken, and the samples' slopes, which are then a dual point."""
        cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
        cdef double deadline = monotonic() + seconds, fall = 0
        cdef Py_ssize_t n_steps = 0, k
        with nogil:
            while n_steps < max_steps and monotonic() < deadline:
                if (k := self.steepest(&fall)) < 0 or not self.follow(k, fall):
                    break
                n_steps += 1
                beat(&pulse)
            for k in range(self.q):
                self.w[k] = 0 if self.is_held[self.n + k] else self.r[self.n + k]
                if self.basis[k] >= 0:
                    self.slopes[self.basis[k]] = self.multiplier(k)
        return n_steps, np.asarray(self.slopes)[:self.n]
