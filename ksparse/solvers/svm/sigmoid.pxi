# Platt's sigmoid, P(positive) = 1 / (1 + exp(A score + B)), fitted by Newton's method.

cdef enum:
    FEW_ROWS = 50  # On so few, held-out scores can run against the labels by chance.
    SIGMOID_WORDS = 5  # Of work space, for each row.

cdef double FAINT = 1e-3  # Log-odds across the training scores: enough to keep their order.


cdef struct Platt:
    double A, B


cdef struct Scored:
    # Rows with a centred and scaled score, a target, and a weight. The weights sum to 1.
    Py_ssize_t n
    double* score
    double* target
    double* weight
    double* pull  # The weighted derivative of each row's loss in its log-odds,
    double* bend  # and the second derivative times the score.


cdef void differentiate(const Scored* rows, double a, double b, double* out) noexcept nogil:
    """The loss's gradient in a and b, and then the entries aa, ab and bb of its Hessian."""
    cdef Py_ssize_t n = rows.n, k
    cdef double z, odds, rarer, total = 0, flat = 0, curved = 0
    for k in range(n):
        z = a * rows.score[k] + b
        odds = exp_negative(-fabs(z))
        rarer = odds / (1 + odds)
        rows.pull[k] = rows.weight[k] * (rows.target[k] - (rarer if z > 0 else 1 - rarer))
        rows.bend[k] = rows.weight[k] * rarer * (1 - rarer)
    for k in range(n):
        total, flat = total + rows.pull[k], flat + rows.bend[k]
        rows.bend[k] *= rows.score[k]
        curved += rows.bend[k]
    out[0], out[1] = dot(n, rows.pull, rows.score), total
    out[2], out[3], out[4] = dot(n, rows.bend, rows.score), curved, flat


cdef Platt minimise_log_loss(const Scored* rows, double b) noexcept nogil:
    """Steps are judged by slopes, which cost no logarithms."""
    cdef double at[5]
    cdef double halfway[5]
    cdef double a = 0, da, db, determinant, length, slope
    differentiate(rows, a, b, at)
    for _ in range(100):
        at[2], at[4] = at[2] + 1e-14, at[4] + 1e-14
        determinant = at[2] * at[4] - at[3] * at[3]
        da = (at[3] * at[1] - at[4] * at[0]) / determinant
        db = (at[3] * at[0] - at[2] * at[1]) / determinant
        if not at[0] * da + at[1] * db < -1e-15:
            break
        length = 1
        differentiate(rows, a + da, b + db, at)
        # The loss is convex, so it has fallen if its slopes halfway and at the end sum below 0.
        while at[0] * da + at[1] * db > 0 and length > 1e-10:
            slope = at[0] * da + at[1] * db
            differentiate(rows, a + length * da / 2, b + length * db / 2, halfway)
            if slope + halfway[0] * da + halfway[1] * db <= 0:
                break
            length /= 2
            memcpy(at, halfway, sizeof(at))
        a, b = a + length * da, b + length * db
    return Platt(a, b)


cdef Platt fit_sigmoid(
    Py_ssize_t n, const double* scores, const double* signs, const double* weights, double* work
) noexcept nogil:
    """On the rows whose score is not NaN. A is NaN unless they have both signs.

    The targets are pulled away from 0 and 1 as in Platt (2000), so that the optimum is
    finite on separable scores.
    """
    cdef Scored rows = Scored(0, work, work + n, work + 2 * n, work + 3 * n, work + 4 * n)
    cdef double up = 0, down = 0, low = INFINITY, high = -INFINITY, total, centre, scale
    cdef Py_ssize_t k, m = 0
    for k in range(n):
        if scores[k] == scores[k]:
            rows.score[m], rows.target[m], rows.weight[m] = scores[k], signs[k], weights[k]
            up, down = up + weights[k] * (signs[k] > 0), down + weights[k] * (signs[k] < 0)
            low, high, m = smaller(scores[k], low), larger(scores[k], high), m + 1
    if up == 0 or down == 0:
        return Platt(NAN, 0)
    rows.n, total = m, up + down
    # Shrinking by counts of weight would swamp weights that were scaled to sum to 1.
    up, down = up / min(1, total / m), down / min(1, total / m)
    centre = dot(m, rows.weight, rows.score) / total
    # Scores that only rounding tells apart count as equal.
    scale = 1 / (high - low) if high - low > max(1e-12 * fabs(centre), DBL_MIN) else 0
    for k in range(m):
        rows.score[k], rows.weight[k] = scale * (rows.score[k] - centre), rows.weight[k] / total
        rows.target[k] = (up + 1) / (up + 2) if rows.target[k] > 0 else 1 / (down + 2)
    cdef Platt found = minimise_log_loss(&rows, log((down + 1) / (up + 1)))
    return Platt(scale * found.A, found.B - scale * found.A * centre)


cdef Platt fall_back(
    Platt held_out, Py_ssize_t n, double* scores, const double* signs,
    const double* weights, double* work,
) noexcept nogil:
    """A falling sigmoid from the training scores, where the `held_out` one is not.

    On many rows, held-out scores that run against the labels mean no signal, and the
    training scores would promise far too much. The scores are overwritten.
    """
    cdef Platt found
    if held_out.A != held_out.A or n <= FEW_ROWS:
        found = fit_sigmoid(n, scores, signs, weights, work)
        if found.A < 0:
            return found
    cdef double A = -FAINT / max(1, largest_size(n, scores))
    memset(scores, 0, n * sizeof(double))
    return Platt(A, fit_sigmoid(n, scores, signs, weights, work).B)


def sigmoid_of(const double[::1] scores, const double[::1] signs, const double[::1] weights):
    """A and B. See `fit_sigmoid`."""
    cdef double[::1] work = np.empty(SIGMOID_WORDS * len(scores))
    cdef Platt found = fit_sigmoid(len(scores), &scores[0], &signs[0], &weights[0], &work[0])
    return found.A, found.B


def sigmoid_instead(double held_out_A, double[::1] scores, const double[::1] signs,
                    const double[::1] weights):
    """A and B. See `fall_back`."""
    cdef double[::1] work = np.empty(SIGMOID_WORDS * len(scores))
    cdef Platt found = fall_back(
        Platt(held_out_A, 0), len(scores), &scores[0], &signs[0], &weights[0], &work[0]
    )
    return found.A, found.B
