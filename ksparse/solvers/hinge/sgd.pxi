# Stochastic gradient steps that cost the non-zeros of a row, averaging included.

cdef enum Loss:
    HINGE
    LOG_LOSS
    SQUARED_HINGE
    MODIFIED_HUBER
    PERCEPTRON
    SQUARED_ERROR
    HUBER
    EPSILON_INSENSITIVE
    SQUARED_EPSILON_INSENSITIVE

SGD_LOSSES = (
    "hinge", "log_loss", "squared_hinge", "modified_huber", "perceptron", "squared_error",
    "huber", "epsilon_insensitive", "squared_epsilon_insensitive",
)

# Below this factor on the weights, it is multiplied in. That is a pass over all of them,
# but the running sum for the average loses as many digits as the factor has lost.
cdef double LEAST_SCALE = 1e-5


cdef inline double pull_at(Loss loss, double epsilon, double margin) noexcept nogil:
    """Minus the derivative of the loss in the margin."""
    cdef double r = 1 - margin, inner = min(max(r, -epsilon), epsilon)
    if loss == HINGE:
        return r >= 0
    if loss == LOG_LOSS:
        return 1 / (1 + exp(margin))
    if loss == SQUARED_HINGE:
        return 2 * max(r, 0)
    if loss == MODIFIED_HUBER:
        return 2 * min(max(r, 0), 2)
    if loss == PERCEPTRON:
        return margin <= 0
    if loss == SQUARED_ERROR:
        return r
    if loss == HUBER:
        return inner
    if loss == EPSILON_INSENSITIVE:
        return <double>(r > epsilon) - <double>(r < -epsilon)
    return 2 * (r - inner)


cdef inline double loss_at(
    Loss loss, double epsilon, double margin, double pull
) noexcept nogil:
    cdef double r = 1 - margin
    if loss == HINGE:
        return pull * r
    if loss == LOG_LOSS:
        return log1p(exp(-fabs(margin))) - min(margin, 0)
    if loss == PERCEPTRON:
        return -pull * margin
    if loss == SQUARED_ERROR or loss == HUBER:
        return pull * (r - pull / 2)
    if loss == EPSILON_INSENSITIVE:
        return pull * r - fabs(pull) * epsilon
    if loss == MODIFIED_HUBER:
        return pull * (r - pull / 4)
    return pull * pull / 4


def blend_tangents(rule, const double[::1] margins, const double[::1] shares,
                   double[:, ::1] lines, double amount):
    """Move each line this part of the way to its loss's tangent at the margin.

    Line i is lines[1, i] - lines[0, i] * margin. Returns the sum of shares * losses.
    """
    cdef Loss loss = SGD_LOSSES.index(rule.loss)
    cdef double epsilon = rule.epsilon, total = 0, pull, value
    cdef Py_ssize_t i
    with nogil:
        for i in range(margins.shape[0]):
            pull = pull_at(loss, epsilon, margins[i])
            value = loss_at(loss, epsilon, margins[i], pull)
            total += shares[i] * value
            lines[0, i] += amount * (pull - lines[0, i])
            lines[1, i] += amount * (value + pull * margins[i] - lines[1, i])
    return total


@cython.final
cdef class Iterate:
    """w = scale * v, and the sum of the past iterates is credit * v + sums."""

    cdef double[::1] v, sums, paid
    cdef double scale, credit, owed

    cdef void settle(self, Py_ssize_t d) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(d):
            if self.credit:
                self.sums[j] += self.credit * self.v[j]
            self.v[j] *= self.scale
        self.scale, self.credit = 1, 0

    cdef void truncate(self, const Rows* X, Py_ssize_t i) noexcept nogil:
        """Charge a row's features the l1 penalty they owe (Tsuruoka et al., 2009)."""
        cdef Py_ssize_t first = X.starts[i] if X.starts else i * X.n_features, k, j
        cdef double old
        for k in range(first, X.starts[i + 1] if X.starts else first + X.n_features):
            j = X.features[k] if X.starts else k - first
            old = self.v[j]
            if old > 0 and X.doubles[k]:
                self.v[j] = max(0, old - (self.owed + self.paid[j]) / self.scale)
            elif old < 0 and X.doubles[k]:
                self.v[j] = min(0, old + (self.owed - self.paid[j]) / self.scale)
            self.paid[j] += self.scale * (self.v[j] - old)
            if self.credit:
                self.sums[j] -= self.credit * (self.v[j] - old)


def sgd_pass(X, const Py_ssize_t[::1] order, const double[::1] signs,
             const double[::1] weights, const double[::1] longest, rule, state,
             double[::1] margins, checkpoint):
    """A step on each row in `order`. Updates `state`, and notes the margins met.

    `longest` bounds the size of each row's step, unless it is empty.
    """
    cdef Rows rows
    cdef Pulse pulse = start_pulse(<PyObject*>checkpoint)
    cdef Loss loss = SGD_LOSSES.index(rule.loss)
    cdef double l1 = rule.l1, l2 = rule.l2, epsilon = rule.epsilon, rate = rule.rate
    cdef double delay = rule.delay, power = rule.power, average_from = rule.average_from
    cdef double intercept_rate = rule.intercept_rate, t = state.t, eta, step
    cdef double n_summed = state.n_summed
    cdef Py_ssize_t d = X.shape[1], n = order.shape[0], turn, i
    cdef Iterate w = Iterate()
    w.v, w.sums, w.paid, w.owed, w.scale = state.w, state.sums, state.paid, state.owed, 1
    _owner = view_rows(X, &rows)
    with nogil:
        for turn in range(n):
            if turn % 256 == 0:
                beat(&pulse)
            look_ahead(&rows, &order[turn], n - turn)
            i = order[turn]
            eta = rate / (t + delay if power == 1 else pow(t + delay, power))
            if longest.shape[0]:
                eta = min(eta, longest[i])
            margins[i] = signs[i] * (w.scale * dot_row(&rows, i, &w.v[0]) + w.v[d])
            step = eta * weights[i] * signs[i] * pull_at(loss, epsilon, margins[i])
            w.scale *= max(0, 1 - eta * l2)
            if w.scale < LEAST_SCALE:
                w.settle(d)
            if step != 0:
                add_row(&rows, i, step / w.scale, &w.v[0])
                w.v[d] += intercept_rate * step
                if w.credit:
                    add_row(&rows, i, -w.credit * step / w.scale, &w.sums[0])
            if l1:
                w.owed += eta * l1
                w.truncate(&rows, i)
            if t >= average_from:
                w.credit += w.scale
                w.sums[d] += w.v[d]
                n_summed += 1
            t += 1
        w.settle(d)
    state.t, state.n_summed, state.owed = t, n_summed, w.owed
