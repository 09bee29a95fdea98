# One step down a hierarchy of patterns. See patterns.py.

ctypedef fused step:
    signed char
    int32_t


cdef inline void measure(
    const int32_t* owners, Py_ssize_t n_sites, const double* residual, Py_ssize_t n_outputs,
    int32_t* counts, double* sums, double* gain, double* bound,
) noexcept nogil:
    """The norm of the residual's product with the roots of the counts, and the most that lower
    counts could give. `counts` is zero before and after."""
    cdef Py_ssize_t k, i, c
    cdef double value
    for c in range(2 * n_outputs):
        sums[c] = 0
    for k in range(n_sites):
        counts[owners[k]] += 1
    for k in range(n_sites):
        i = owners[k]
        value, counts[i] = sqrt(counts[i]), 0
        for c in range(n_outputs):
            sums[2 * c] += value * residual[i * n_outputs + c]
            sums[2 * c + 1] += value * fabs(residual[i * n_outputs + c])
    gain[0] = bound[0] = 0
    for c in range(n_outputs):
        gain[0] += sums[2 * c] ** 2
        bound[0] += ((fabs(sums[2 * c]) + sums[2 * c + 1]) / 2) ** 2  # Those of one sign.
    gain[0], bound[0] = sqrt(gain[0]), sqrt(bound[0])


def extend_patterns(const step[::1] steps, const int32_t[::1] owners, const Py_ssize_t[::1] low,
                    const Py_ssize_t[::1] high, const double[:, ::1] residual, checkpoint):
    """Split runs of sites by their next step. Returns the arrays of `patterns._Level`."""
    cdef int32_t[::1] counts = np.zeros(residual.shape[0], np.int32)
    cdef double[::1] sums = np.empty(2 * residual.shape[1])
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Py_ssize_t n = 0, parent, first, end
    with nogil:
        for parent in range(low.shape[0]):
            n += 1
            for end in range(low[parent] + 1, high[parent]):
                n += steps[end] != steps[end - 1]
    cdef Py_ssize_t[:, ::1] places = np.empty((3, n), np.intp)
    cdef double[:, ::1] values = np.empty((2, n))
    n = 0
    with nogil:
        for parent in range(low.shape[0]):
            first = low[parent]
            for end in range(first + 1, high[parent] + 1):
                if end < high[parent] and steps[end] == steps[first]:
                    continue
                if steps[first] >= 0:
                    places[0, n], places[1, n], places[2, n] = first, end, parent
                    measure(&owners[first], end - first, &residual[0, 0], residual.shape[1],
                            &counts[0], &sums[0], &values[0, n], &values[1, n])
                    n += 1
                first = end
            if parent % 256 == 0 or high[parent] - low[parent] > 4096:
                beat(&pulse)
    return *places.base[:, :n], *values.base[:, :n]
