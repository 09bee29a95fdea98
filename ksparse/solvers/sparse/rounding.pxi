# What rounding can hide from a duality gap.
#
# A gap forgives each correlation an error of noise * norm_j, and so it is the gap of a
# problem whose minimum may differ by noise * sum_j norm_j |w*_j|. That sum, the optimum's
# reach, is unknown. The penalty bounds it, and so does the columns' independence.

cdef double NEGLIGIBLE = 1e-9  # Of the objective. The bounds are worst cases, seldom neared.


def rounding_doubts(
    const double[:, :] W, const Py_ssize_t[::1] columns, const double[::1] norms,
    const double[::1] block_norms, const double[::1] weights, const double[::1] l1,
    const double[::1] l2, const double[::1] objectives, const double[::1] gaps,
    const double[::1] y_norms, double free_gain, double whole_gain, bint by_gram,
):
    """The gaps, widened by that and by the objectives' own error. None if none changes.

    W is a `SparsePath`'s, and `weights` go with `block_norms`. A gain bounds the reach of
    a fit of norm 1: on the blocks of weight 0, and on all of them. It may be infinite.
    `y_norms` has one entry, or one for each level.
    """
    cdef Py_ssize_t n_levels = l1.shape[0], n_targets = W.shape[0] // n_levels, i, k, j
    cdef double steepest = 0, total = 0, reach, noise, furthest, hidden, error, least, y_norm
    cdef double[::1] widened = None
    with nogil:
        for j in range(weights.shape[0]):
            if block_norms[j] > steepest * weights[j] and weights[j] > 0:
                steepest = block_norms[j] / weights[j]
        for j in range(weights.shape[0] if l2[0] > 0 else 0):
            total += block_norms[j] * block_norms[j] / weights[j] if weights[j] > 0 else 0
    for i in range(n_levels):
        reach = y_norm = y_norms[min(i, y_norms.shape[0] - 1)]
        for k in range(i * n_targets, (i + 1) * n_targets):
            for j in range(columns.shape[0]):
                reach += norms[columns[j]] * fabs(W[k, j])
        # The error that was forgiven, and as much again that the correlation may have.
        noise, furthest = 2 * ROUNDING * reach, INFINITY
        if l1[i] > 0:
            furthest = objectives[i] * steepest / l1[i]
        if l2[i] > 0:
            furthest = min(furthest, sqrt(2 * objectives[i] * total / l2[i]))
        if free_gain:  # The unpenalised columns fit y and cancel the others, at the most.
            furthest += free_gain * (2 * y_norm + furthest)
        hidden = noise * min(furthest, 2 * y_norm * whole_gain)
        if l2[i] > 0 and not free_gain:  # A ridge makes the error count only as its square.
            least = noise * noise * total / (2 * l2[i])
            hidden = min(hidden, least + 2 * sqrt(least * gaps[i]))
        error = reach * (ROUNDING * reach if by_gram else DBL_EPSILON * sqrt(objectives[i]) / 2)
        if hidden + error > NEGLIGIBLE * objectives[i] and gaps[i] < INFINITY:
            if widened is None:
                widened = np.array(gaps)
            widened[i] = min(gaps[i] + hidden, objectives[i]) + error
    return None if widened is None else widened.base
